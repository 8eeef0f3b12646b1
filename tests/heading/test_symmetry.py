"""The paper's promises: exact antisymmetry, a circle that does not wear, and a small network."""

import math

import numpy as np
import pytest
from heading.flying import room_frames

from ringnavd import HeadingEstimator
from ringnavd.heading.angles import VEHICLE_FROM_LEVEL_CAMERA, attitude_matrix
from ringnavd.heading.circle import Circle
from ringnavd.heading.sight import Sight
from ringnavd.heading.tracking.picture import Picture


def turn_between(camera, first, second, mount=(0, 0, 0)):
    estimator = HeadingEstimator(camera, mount=mount, drift_correction=False)
    estimator.update(first[0], 0.0, *first[1:])
    return estimator.update(second[0], 0.1, *second[1:])


def test_identical_frames_give_exactly_zero():
    camera, _, frames = room_frames()
    estimate = turn_between(camera, (frames[0], 1.0, 2.0), (frames[0].copy(), 3.0, -4.0))
    assert (estimate.turn_deg, estimate.yaw_deg, estimate.state) == (0, 0, "frozen")


@pytest.mark.parametrize("index", range(0, 12, 3))
def test_the_model_itself_finds_no_turn_between_identical_frames(index):
    camera, poses, frames = room_frames()
    model = HeadingEstimator(camera, drift_correction=False).model
    level_from_camera = attitude_matrix(*poses[index][3:5]) @ VEHICLE_FROM_LEVEL_CAMERA
    before, after = (Sight(t, Picture(frames[index].copy()), level_from_camera, True) for t in (0.0, 0.1))
    turn = model.turn(before, after)
    assert turn.confidence > 0.9
    assert turn.turn_deg == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_a_reversed_pair_gives_the_negated_turn_bit_for_bit(seed):
    camera, poses, frames = room_frames()
    rng = np.random.default_rng(seed)
    start = rng.integers(len(frames) - 4)
    pair = [
        (frames[index], *(poses[index][3:5] + rng.normal(0, 0.2, 2) if rng.random() < 0.7 else ()))
        for index in (start, start + rng.integers(1, 5))
    ]
    mount = tuple(rng.normal(0, 2, 3))
    forward, backward = turn_between(camera, *pair, mount), turn_between(camera, *pair[::-1], mount)
    assert forward.state == backward.state == "tracking"
    assert abs(forward.turn_deg) > 1
    assert forward.turn_deg.hex() == (-backward.turn_deg).hex()
    assert forward.turn_sigma_deg == backward.turn_sigma_deg


def test_a_reversed_sequence_cancels():
    camera, poses, frames = room_frames()
    estimator = HeadingEstimator(camera, drift_correction=False)
    order = [*range(len(frames)), *range(len(frames) - 2, -1, -1)]
    estimates = [estimator.update(frames[index], step / 15, *poses[index][3:5]) for step, index in enumerate(order)]
    assert max(estimate.yaw_deg for estimate in estimates) > 30
    assert math.fsum(estimate.turn_deg for estimate in estimates) == 0
    assert abs(estimates[-1].yaw_deg) < 1e-4


def test_a_turn_depends_only_on_its_two_frames():
    camera, poses, frames = room_frames()
    estimator = HeadingEstimator(camera, drift_correction=False)
    sights = [(frame, *pose[3:5]) for frame, pose in zip(frames, poses, strict=True)]
    turns = [estimator.update(frame, index / 4, *tilt).turn_deg for index, (frame, *tilt) in enumerate(sights)]
    assert turns[-3:] == [turn_between(camera, *sights[index - 1 : index + 1]).turn_deg for index in (9, 10, 11)]


@pytest.mark.parametrize(("mean_deg", "spread_deg"), [(0, 5), (1.37, 0), (0.003, 0.001), (-20, 30)])
def test_the_circle_is_eight_bytes_and_exact_after_100000_updates(mean_deg, spread_deg):
    circle, turns = Circle(), np.random.default_rng(0).normal(mean_deg, spread_deg, 100_000).tolist()
    for turn_deg in turns:
        circle.turn(turn_deg)
    assert len(circle.point.tobytes()) == 8
    assert abs(math.remainder(circle.angle_deg - math.fsum(turns), 360)) < 0.01
