"""Calibrations that are right and wrong, above all in an orbit, whose slide mimics another lens."""

import math
from dataclasses import replace

import numpy as np
import pytest
from heading.flying import Flight

from ringnavd import Camera, HeadingEstimator
from ringnavd.heading.lens.calibration_check import CalibrationCheck, Departure
from ringnavd.heading.sight import Turn
from ringnavd.heading.views.first_circle import FirstCircle
from ringnavd.heading.views.matching import Match
from ringnavd.heading.yaw_filter import YawFilter
from ringnavd.simulation.simulator import Simulator

RATE_DPS = 25


def orbit(seed, radius_m, seconds, camera=None, fps=30):
    """Faces outwards. Yields the estimator, and its error and sigma, after each of these times."""
    room = Simulator(seed=seed)
    estimator = HeadingEstimator(camera or room.camera)
    for index in range(1, seconds[-1] * fps + 1):
        t = (index - 1) / fps
        bearing = math.radians(RATE_DPS * t)
        x_m, y_m = radius_m * math.cos(bearing), radius_m * math.sin(bearing)
        pose = room.tour(t)._replace(x_m=x_m, y_m=y_m, yaw_deg=RATE_DPS * t)
        estimate = estimator.update(room.render(pose), t, pose.roll_deg, pose.pitch_deg)
        if index / fps in seconds:
            yield estimator, abs(estimate.yaw_deg - pose.yaw_deg), estimate.sigma_deg


@pytest.mark.parametrize("seed", [401, 407])
def test_a_good_calibration_outlasts_an_orbit(seed):
    [(estimator, error_deg, _)] = orbit(seed, 1.3, [5])
    assert (estimator.beliefs.lens.fov_deg, error_deg < 3) == (estimator.camera.fov_deg, True)


def test_an_orbit_past_furniture_teaches_no_false_lens():
    [(_, error_deg, sigma_deg)] = orbit(404, 1.3, [6], Camera.from_fov(320, 240, 74))
    assert error_deg < min(10, 2 * sigma_deg)


def calibration(fov_deg):
    return replace(Camera.from_fov(320, 240, fov_deg), sigmas=None)


def test_a_wrong_calibration_that_an_orbit_could_mimic_is_doubted_and_then_overruled_by_the_circle():
    flight = orbit(402, 0.5, [4, 20], calibration(80), fps=20)
    estimator, error_deg, sigma_deg = next(flight)
    assert estimator.beliefs.lens.origin == "doubted"
    assert "may not fit" in estimator.beliefs.warnings[0]
    assert 5 < error_deg < 2 * sigma_deg
    estimator, error_deg, _ = next(flight)
    assert (estimator.beliefs.lens.origin, error_deg < 3) == ("misfit", True)


def test_a_wrong_calibration_that_an_orbit_hides_is_overruled_when_the_circle_closes_far_out():
    flight = orbit(404, 0.5, [13, 24], calibration(64), fps=15)
    estimator, error_deg, _ = next(flight)
    assert (estimator.beliefs.lens.origin, error_deg > 20) == ("calibration", True)
    estimator, error_deg, sigma_deg = next(flight)
    assert (estimator.beliefs.lens.origin, error_deg < min(8, 3 * sigma_deg)) == ("misfit", True)


def test_a_far_closing_counts_only_once_the_circle_is_overdue_and_a_second_view_agrees():
    yaw = YawFilter(18)
    circle = FirstCircle(yaw)

    def closing(slot, innovation_deg):
        return Match(slot, Turn(0.0, 0.3, 1.0), innovation_deg, 0.3, 4.0)

    for slot in range(18):  # a view every 25°
        yaw.remember(slot)
        assert not circle.overdue_slots(slot + 1)
        yaw.advance(25.1, 0.1, 1)
    assert circle.overdue_slots(18) == [2, 3, 4, 5]
    assert [circle.could_close(closing(*one), 18) for one in [(3, 45), (3, 60), (0, 45)]] == [True, False, False]
    closings = [closing(*one) for one in [(3, 45), (3, 45), (4, -30), (5, -32)]]
    assert list(map(circle.is_seconded, closings)) == [False, False, False, True]
    circle.note(closings[-1])
    assert (circle.is_closed, circle.overdue_slots(18)) == (True, [])


def test_a_calibration_that_is_a_little_wrong_never_misleads_in_a_wander():
    flight = Flight(Simulator(seed=401), fps=20)
    flight.estimator = HeadingEstimator(calibration(76))
    sigmas_deg = np.array([estimate.sigma_deg for estimate in flight.tour(14)])
    errors_deg = np.abs(np.subtract(flight.errors_deg, flight.errors_deg[0]))
    assert (errors_deg < 3 * sigmas_deg + 3).all()
    assert errors_deg[-1] < 3
    assert flight.estimator.beliefs.lens.fov_deg == pytest.approx(70, abs=2)


def test_a_doubt_is_cleared_once_the_filter_finds_no_error():
    yaw = YawFilter(1)
    check, turn = CalibrationCheck(yaw), Turn(5.0, 0.1, 1.0, 0.1, np.eye(3), np.array([1.0, 0, 0]))
    off = Departure(gain=-0.09, gain_sigma=0.02, bend=0.0, bend_sigma=0.1)
    yaw.remember(0)
    assert not any(check.overrules(off, turn, may_orbit=False) for _ in range(20))
    yaw.advance(360, 0.1, 1)
    assert (check.is_doubted, math.sqrt(yaw.variance)) == (True, pytest.approx(0.09 * 360, rel=0.05))
    yaw.correct(0, 0.0, 0.5, 0.3)
    assert not any(check.overrules(off, turn, may_orbit=False) for _ in range(20))
    assert (check.is_doubted, check.doubt_deg, yaw.variance < 1) == (False, 0, True)
