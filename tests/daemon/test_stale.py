import numpy as np
import pytest

from ringnavd.sources.stale import StaleCycle

PICTURES = list(np.random.default_rng(0).integers(0, 256, (40, 24, 32), np.uint8))


def passed_on(order):
    cycle = StaleCycle()
    return [[one.tobytes() for one in PICTURES].index(cycle.steadied(PICTURES[n]).tobytes()) for n in order]


@pytest.mark.parametrize("buffers", range(2, 9))
@pytest.mark.parametrize("repeats", [1, 2])
def test_a_cycle_is_held_from_its_second_round_until_a_new_picture_comes(buffers, repeats):
    one_round = np.repeat(range(buffers), repeats).tolist()
    assert passed_on([20, 21, *one_round * 4, 22]) == [20, 21, *one_round, *[0] * (3 * len(one_round)), 22]


@pytest.mark.parametrize(
    "order", [[0, 1, 1, 1, 2, 2, 3], [0, 1, 0, 2, 3], [*range(20), *range(18, -1, -1), *range(20)]]
)
def test_repeats_that_are_no_cycle_pass_unchanged(order):
    assert passed_on(order) == order
