"""The rate so far steadies an unsure pair, and must not hide a real turn."""

import numpy as np
import pytest

from ringnavd.heading.vertical.turn_rate import TurnRate

FPS = 30
SURE_DEG, UNSURE_DEG = 0.05, 0.3


def added_deg(sure_turns_deg, unsure_turns_deg):
    """To each of the unsure turns, which come last."""
    rate, added = TurnRate(), []
    pairs = [(one, SURE_DEG) for one in sure_turns_deg] + [(one, UNSURE_DEG) for one in unsure_turns_deg]
    for index, (turn_deg, sigma_deg) in enumerate(pairs):
        rate.expect(index / FPS, (index + 1) / FPS)
        added.append(rate.settle(turn_deg, sigma_deg**2, sigma_deg))
    return np.array(added[len(sure_turns_deg) :])


def test_one_misread_pair_in_a_steady_turn_is_mostly_taken_back():
    assert added_deg([1.0] * 150, [1.9])[0] < -0.75


@pytest.mark.parametrize("acceleration_dps2", [100, 300, 1000, 5000])
def test_a_sudden_turn_among_unsure_pairs_is_not_hidden(acceleration_dps2):
    turns_deg = np.minimum(acceleration_dps2 * np.arange(60) / FPS, 120) / FPS
    assert np.abs(added_deg([0.0] * 150, turns_deg).cumsum()).max() < 2


def test_a_jerky_vehicle_is_hardly_steadied():
    turns_deg = np.random.default_rng(0).normal(0, 1.5, 150).cumsum()
    assert abs(added_deg(turns_deg, [turns_deg[-1] + 0.9])[0]) < 0.1


def test_a_rate_from_long_ago_says_nothing():
    rate = TurnRate()
    for start_t, turn_deg in ((0, 2.0), (5, -2.0)):
        rate.expect(start_t, start_t + 1 / FPS)
        assert rate.settle(turn_deg, UNSURE_DEG**2, UNSURE_DEG) == pytest.approx(0, abs=0.01)
