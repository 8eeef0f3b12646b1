"""Situations that could make a heading confidently wrong. In each, a tracked frame's sigma must cover its error."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pytest
from PIL import Image

from ringnavd import Camera, HeadingEstimator
from ringnavd.heading.angles import attitude_angles_deg, attitude_matrix, wrap_deg
from ringnavd.simulation.simulator import Pose, Simulator

FPS = 20
EXACT = replace(Camera.from_fov(320, 240, 75), sigmas=None)
FISHEYE = Camera(320, 240, 140, 140, 165, 115, "equidistant")


def ramp(t, start_s, end_s):
    x = min(max((t - start_s) / (end_s - start_s), 0), 1)
    return x * x * (3 - 2 * x)


def turning(t):
    return 0, 0, 150 * ramp(t, 0.5, 4.5)


def rocking(t):
    return 14 * math.sin(3 * t), 10 * math.sin(2.3 * t), turning(t)[2]


def zoomed(frame, times):
    x, y = 160 / times, 120 / times
    box = 160 - x, 120 - y, 160 + x, 120 + y
    return np.asarray(Image.fromarray(frame).resize((320, 240), Image.Resampling.BICUBIC, box))


@dataclass
class Trap:
    motion: Callable = turning
    seconds: float = 5
    limit_deg: float | None = 4  # on the last error and sigma; None if the heading may end as unknown
    lens: Camera = EXACT
    told_lens: Camera | None = None
    mount: tuple = (0, 0, 0)
    report: Callable = lambda t, tilt_at: tilt_at(t)
    shown_t: Callable = lambda t: t  # the moment that the frame shows
    camera_tilt: Callable = lambda t, roll_deg, pitch_deg: (roll_deg, pitch_deg)
    spoil: Callable = lambda t, frame, last: frame


def no_report(t, tilt_at):
    return ()


def stalling(t):
    return 1.5 if 1.5 < t < 3 else t


TRAPS = {
    "a fisheye from its field of view": Trap(lens=FISHEYE, told_lens=Camera.from_fov(320, 240, 122), limit_deg=6),
    "a field of view 14% too wide": Trap(told_lens=Camera.from_fov(320, 240, 85.5), report=no_report, limit_deg=5),
    "a zoom": Trap(spoil=lambda t, frame, last: zoomed(frame, 1 + 0.5 * ramp(t, 1.5, 2.2)), limit_deg=None),
    "an undeclared mount": Trap(motion=lambda t: (0, 28, turning(t)[2]), report=no_report),
    "a banked turn": Trap(motion=lambda t: (-25 * ramp(t, 0.3, 1), 0, turning(t)[2]), report=no_report),
    "a gimbal": Trap(motion=rocking, camera_tilt=lambda t, roll_deg, pitch_deg: (0, 0)),
    "roll reported backwards": Trap(motion=rocking, report=lambda t, tilt_at: (-tilt_at(t)[0], tilt_at(t)[1])),
    "a report that is stuck": Trap(motion=rocking, report=lambda t, tilt_at: (0, 0)),
    "reports that come and go": Trap(motion=rocking, report=lambda t, tilt_at: tilt_at(t) if 1 < t < 3 else ()),
    "a camera that is knocked down": Trap(camera_tilt=lambda t, roll, pitch: (roll, pitch + 18 * ramp(t, 2, 2.3))),
    "a pitch flip": Trap(motion=lambda t: (0, 360 * ramp(t, 1, 2), 0), seconds=3.5),
    "a pitch flip with no tilt": Trap(
        motion=lambda t: (0, 360 * ramp(t, 1, 2), 0), seconds=3.5, report=no_report, limit_deg=None
    ),
    "a pitch flip that is blind at the pole": Trap(
        motion=lambda t: (0, 360 * ramp(t, 1.024, 2.024), 0),
        seconds=4,
        spoil=lambda t, frame, last: frame * (not 1.22 < t < 1.32),
    ),
    "a roll flip with no tilt": Trap(motion=lambda t: (360 * ramp(t, 1, 1.7), 0, 0), seconds=3.5, report=no_report),
    "a stall with fresh noise": Trap(shown_t=stalling, limit_deg=None),
    "a stall with no tilt": Trap(shown_t=stalling, report=no_report, limit_deg=None),
    "every picture shown twice": Trap(shown_t=lambda t: round(t * FPS) // 2 * 2 / FPS, report=no_report),
    "every other picture black": Trap(spoil=lambda t, frame, last: frame * (round(t * FPS) % 2 == 0), seconds=4.95),
    "a stale lower half": Trap(
        spoil=lambda t, frame, last: np.vstack([frame[:130], last[130:]]) if 2 < t < 2.6 else frame, limit_deg=None
    ),
}


def fly(trap, seed):
    """Each frame's estimate, and its error if it can be judged."""
    simulator, flown, last = Simulator(trap.lens, trap.mount, seed), [], None
    estimator = HeadingEstimator(trap.told_lens or trap.lens, mount=trap.mount)

    def angles_deg(t):
        wobble = attitude_matrix(1.5 * math.sin(2.1 * t), 1.5 * math.sin(1.7 * t), 0.5 * math.sin(1.3 * t))
        return attitude_angles_deg(attitude_matrix(*trap.motion(t)) @ wobble)

    for index in range(round(trap.seconds * FPS)):
        t = index / FPS
        shown_t = trap.shown_t(t)
        *tilt, yaw_deg = angles_deg(shown_t)
        pose = Pose(0.2 * math.sin(0.6 * shown_t), 0.05 * shown_t, 1.3, *trap.camera_tilt(t, *tilt), yaw_deg)
        last = trap.spoil(t, simulator.render(pose), last)
        estimate = estimator.update(last, t, *trap.report(t, lambda at: angles_deg(at)[:2]))
        _, pitch_deg, true_deg = angles_deg(t)
        judged = estimate.state == "tracking" and t - shown_t < 0.1 and abs(pitch_deg) < 70
        flown.append((estimate, abs(wrap_deg(estimate.yaw_deg - true_deg)) if judged else None))
    return estimator, flown


def misleading(flown):
    return [(one.t, error) for one, error in flown if error and error > 3 * one.sigma_deg + 3]


@pytest.mark.parametrize("name", TRAPS)
def test_no_trap_misleads(name):
    trap = TRAPS[name]
    _, flown = fly(trap, seed=300 + len(name))
    assert misleading(flown) == []
    last, error_deg = flown[-1]
    assert last.state == "tracking"
    if trap.limit_deg:
        assert max(error_deg, last.sigma_deg) < trap.limit_deg


def pitch_flip(t):
    return 0, 360 * ramp(t, 1, 2), 120 * ramp(t, 2.3, 4.5)


def back_flip(t):
    return 0, -360 * ramp(t, 1, 2), 120 * ramp(t, 2.3, 4.5)


def roll_flip(t):
    return 360 * ramp(t, 1, 1.7), 0, 120 * ramp(t, 2.3, 4.5)


FLIPS = [(pitch_flip, 0, seed) for seed in (304, 318, 332, 407, 408, 439)]
FLIPS += [(back_flip, 0, 2216), (roll_flip, 0, 302), (pitch_flip, 45, 1250), (roll_flip, 90, 215)]


@pytest.mark.parametrize(("motion", "looking_down_deg", "seed"), FLIPS)
def test_a_turn_after_a_flip_with_no_tilt_is_measured_about_the_true_vertical(motion, looking_down_deg, seed):
    _, flown = fly(Trap(motion=motion, mount=(0, looking_down_deg, 0), report=no_report), seed)
    last, error_deg = flown[-1]
    assert misleading(flown) == []
    assert max(error_deg, last.sigma_deg) < 5


def test_sigma_covers_a_level_axis_that_was_taken_for_the_vertical():
    trap = Trap(motion=lambda t: (0, -40, 200 * ramp(t, 0.5, 3.5)), seconds=4, report=no_report)
    assert misleading(fly(trap, seed=307)[1]) == []


def test_views_that_were_kept_under_a_wrong_vertical_give_no_lock():
    """The camera looks up so steeply that a level direction is nearer to its mount's vertical than the true one."""
    trap = Trap(motion=lambda t: (0, -60, 200 * ramp(t, 0.5, 3.5)), seconds=8, report=no_report)
    _, flown = fly(trap, seed=305)
    last, error_deg = flown[-1]
    assert last.epoch > 0 and error_deg < 3 * last.sigma_deg


def test_a_stall_is_frozen_once_the_reported_tilt_has_moved():
    _, flown = fly(TRAPS["a stall with fresh noise"], seed=301)
    assert {one.state for one, _ in flown if 2.5 < one.t < 3} == {"frozen"}


def test_a_weak_match_does_not_end_a_stall():
    _, flown = fly(replace(TRAPS["a stall with no tilt"], seconds=3.4), seed=608)
    last, error_deg = flown[-1]
    assert error_deg < 3 * last.sigma_deg


def test_a_camera_that_really_stops_keeps_tracking_and_its_sigma():
    trap = Trap(shown_t=lambda t: min(t, 2) + max(t - 3.5, 0), report=no_report)
    _, flown = fly(trap, seed=302)
    assert {one.state for one, _ in flown[1:]} == {"tracking"}
    assert (flown[-1][0].epoch, flown[-1][0].sigma_deg < 2) == (0, True)


def test_repeated_pictures_leave_the_rate_steady():
    trap = replace(TRAPS["every picture shown twice"], motion=lambda t: (0, 0, 40 * t), seconds=2)
    _, flown = fly(trap, seed=303)
    assert [one.rate_dps for one, _ in flown[4:]] == pytest.approx([40] * (len(flown) - 4), abs=4)


@pytest.mark.parametrize("name", ["a gimbal", "roll reported backwards", "a report that is stuck"])
def test_a_report_that_the_pictures_contradict_is_set_aside_with_a_message(name):
    estimator, _ = fly(replace(TRAPS[name], seconds=2), seed=304)
    assert estimator.beliefs.tilt.origin == "set-aside"
    assert "disagrees with the pictures" in estimator.beliefs.warnings[0]


def test_the_bias_and_delay_of_the_reports_are_learned():
    trap = Trap(motion=rocking, report=lambda t, tilt_at: np.add(tilt_at(t - 0.07), (2, -3)))
    estimator, flown = fly(trap, seed=305)
    tilt = estimator.beliefs.tilt
    assert (tilt.origin, estimator.beliefs.warnings) == ("reported", [])
    assert (tilt.bias_deg, tilt.delay_s) == (pytest.approx((2, -3), abs=1), pytest.approx(0.07, abs=0.015))
    assert flown[-1][1] < 1


def test_a_calibration_that_does_not_fit_is_reported_and_replaced():
    estimator, flown = fly(Trap(told_lens=replace(Camera.from_fov(320, 240, 100), sigmas=None)), seed=306)
    lens = estimator.beliefs.lens
    assert (lens.origin, lens.fov_deg) == ("misfit", pytest.approx(75, abs=4))
    assert "does not fit the pictures" in estimator.beliefs.warnings[0]
    last, error_deg = flown[-1]
    assert error_deg < 2 * last.sigma_deg + 1 < 20


def test_what_was_learned_of_a_lens_starts_the_next_flight_well():
    trap = TRAPS["a fisheye from its field of view"]
    first, _ = fly(trap, seed=307)
    assert (first.beliefs.lens.origin, first.camera) == ("learned", trap.told_lens)
    _, flown = fly(replace(trap, told_lens=first.beliefs.lens.camera), seed=308)
    assert max(error for _, error in flown if error is not None) < 3


def test_nothing_is_learned_without_drift_correction():
    simulator, estimator = Simulator(FISHEYE), HeadingEstimator(Camera.from_fov(320, 240, 122), drift_correction=False)
    for t, pose, frame in simulator.fly(2, 10):
        estimate = estimator.update(frame, t)
        assert estimate.correction_deg == 0
        assert abs(estimate.yaw_deg - pose.yaw_deg) < 3 * estimate.sigma_deg + 3
    assert (estimator.beliefs.lens.origin, estimator.beliefs.tilt.origin) == ("guess", "mount")
