"""A slide past a flat wall has two readings, and a match across one must allow for both."""

import math

import numpy as np
import pytest
from heading.flying import sight_of

from ringnavd import HeadingEstimator
from ringnavd.heading.angles import attitude_matrix, wrap_deg
from ringnavd.heading.views.epipolar import turn_costs
from ringnavd.heading.views.slides import allowing_for_slides
from ringnavd.simulation.rooms import TwinWalls
from ringnavd.simulation.simulator import Pose, Simulator

TURNS_DEG = np.arange(-20.0, 21)


def costs_of(points_m, turn_deg, step_m, outliers=0):
    """The points are ahead along x, and the camera steps and then turns."""
    first, second = points_m.T, attitude_matrix(0, 0, -turn_deg) @ (points_m - step_m).T
    second[:, :outliers] = second[:, :outliers][:, ::-1]
    rays = [np.ascontiguousarray(one / np.linalg.norm(one, axis=0), np.float32) for one in (first, second)]
    spread = np.repeat(np.float32([[0, 0.001, 0, 0, 0, 0.001]]).T, len(points_m), axis=1)
    return turn_costs(*rays, spread, np.ones(len(points_m), np.float32), np.radians(TURNS_DEG))


@pytest.mark.parametrize("seed", range(8))
def test_the_true_turn_costs_only_the_outliers(seed):
    rng = np.random.default_rng(seed)
    points_m = rng.uniform((2, -1.5, -1), (6, 1.5, 1), (120, 3))
    turn_deg = rng.integers(-15, 16)
    costs = costs_of(points_m, turn_deg, rng.normal(0, 0.3, 3), outliers=6)
    assert (TURNS_DEG[costs.argmin()], costs.min()) == (turn_deg, pytest.approx(6, abs=2))


def test_a_flat_wall_fits_two_turns():
    points_m = np.random.default_rng(0).uniform((2, -1, -0.8), (2, 1, 0.8), (120, 3))
    costs = costs_of(points_m, 0, np.array([0.5, 0.4, 0]))
    dips = TURNS_DEG[1:-1][(costs[1:-1] < costs[:-2]) & (costs[1:-1] < costs[2:]) & (costs[1:-1] < 10)]
    assert dips.tolist() == [0, round(2 * math.degrees(math.atan(0.4 / (2 + 1.5))))]


def test_no_cells_favour_no_turn():
    assert not costs_of(np.empty((0, 3)), 0, np.zeros(3)).any()


def test_matches_across_a_slide_along_a_wall_have_an_honest_sigma_either_way_round():
    room, rng = Simulator(seed=134, site=TwinWalls), np.random.default_rng(0)
    model, rows = HeadingEstimator(room.camera).model, []
    poses = [Pose(*rng.uniform(-0.6, 0.6, 2), 1.3, 0, 0, rng.uniform(-15, 15)) for _ in range(60)]
    for one, other in zip(poses[::2], poses[1::2], strict=True):
        sights = sight_of(room, 0, one), sight_of(room, 9, other)
        raw = model.turn(*sights)
        turn = allowing_for_slides(model, room.camera.fx, *sights, raw)
        back = allowing_for_slides(model, room.camera.fx, *sights[::-1], model.turn(*sights[::-1]))
        assert (back.turn_deg, back.sigma_deg) == (-turn.turn_deg, turn.sigma_deg)
        if raw.confidence > 0.9:
            rows.append((abs(wrap_deg(turn.turn_deg - other.yaw_deg + one.yaw_deg)), turn.sigma_deg))
    errors_deg, sigmas_deg = np.transpose(rows)
    assert len(rows) > 20
    assert (errors_deg < 3 * sigmas_deg + 3).all()
    assert np.median(sigmas_deg) < 3
