"""Whatever happens around the setting of the heading, north is right to within its sigma, or is not claimed."""

import math
from dataclasses import replace

import pytest
from heading.flying import Flight

from ringnavd import Camera, HeadingEstimator
from ringnavd.heading.angles import wrap_deg
from ringnavd.simulation.simulator import Pose, Simulator


def calibration(fov_deg):
    return replace(Camera.from_fov(320, 240, fov_deg), sigmas=None)


def face_north(flight):
    flight.estimator.set_heading(0)
    return flight.yaw_deg


def assert_north_holds(flight, north_yaw_deg):
    error_deg = wrap_deg(flight.estimator.estimate.heading_deg - north_yaw_deg + flight.yaw_deg)
    assert abs(error_deg) < 3 * flight.estimator.north.sigma_deg + 1


def test_north_comes_back_at_once_when_only_its_own_view_is_corrected():
    flight = Flight(fps=15)
    flight.turn(20, 1)
    flight.turn(120, 3, light=0)
    flight.turn(10, 1)
    north_yaw_deg = face_north(flight)
    flight.turn(10, 1)
    flight.turn(-150, 3, light=0)
    assert not flight.turn(5, 2)[-1].north_set
    flight.turn(132, 4)
    assert_north_holds(flight, north_yaw_deg)


def test_north_that_is_set_before_the_first_frame_does_not_outlast_darkness():
    flight = Flight(fps=15)
    face_north(flight)
    flight.turn(120, 4, light=0)
    assert not flight.turn(5, 0.3)[-1].north_set


def test_a_turn_in_a_stall_is_not_added_to_a_heading_that_was_set_after_it():
    flight = Flight(fps=20)

    def rock(count, step_deg, **how):
        for _ in range(count):
            pose = Pose(0, 0, 1.2, 8 * math.sin(3 * flight.t), 6 * math.sin(2.3 * flight.t), flight.yaw_deg + step_deg)
            flight.see(pose, **how)
        return pose

    held = rock(30, 0.3)
    rock(20, 1, spoil=lambda _: flight.simulator.render(held))
    north_yaw_deg = face_north(flight)
    rock(10, 0, spoil=lambda _: flight.simulator.render(held))
    assert "tracking" not in {estimate.state for estimate in flight.estimates[40:]}
    rock(30, 0)
    assert_north_holds(flight, north_yaw_deg)


def test_a_misfit_leaves_alone_the_turns_that_an_earlier_lens_measured():
    flight = Flight(fps=15)
    flight.turn(1, 0.2)
    north_yaw_deg = face_north(flight)
    flight.turn(300, 4)
    flight.estimator.set_lens(calibration(90))
    flight.turn(-100, 4)
    assert_north_holds(flight, north_yaw_deg)


def test_the_doubt_in_a_lens_outlasts_its_replacement():
    flight = Flight(fps=15)
    flight.estimator = HeadingEstimator(calibration(95))
    flight.turn(1, 0.2)
    north_yaw_deg = face_north(flight)
    flight.turn(35, 0.45)
    flight.estimator.set_lens(calibration(70))
    flight.turn(0, 1)
    assert_north_holds(flight, north_yaw_deg)


@pytest.mark.parametrize("climbing_frames", [1, 76])
def test_a_wrong_calibration_is_found_out_in_the_first_turn(climbing_frames):
    flight = Flight(Simulator(seed=101))
    flight.estimator = HeadingEstimator(calibration(95))
    for index in range(76 - climbing_frames, 76):
        flight.see(pose := Pose(0, 0.72 * math.sin(index / 20), 0.4 + 0.018 * index, 0, 0, 0))
    north_yaw_deg = face_north(flight)
    for index in range(1, 76):
        flight.see(pose._replace(yaw_deg=2 * index))
    assert_north_holds(flight, north_yaw_deg)


def test_the_papers_model_takes_a_new_lens():
    given, changed = Flight(model="paper"), Flight(model="paper")
    changed.estimator.set_lens(Camera.from_fov(320, 240, 35))
    assert changed.turn(10, 0.2)[-1].yaw_deg < 0.7 * given.turn(10, 0.2)[-1].yaw_deg
