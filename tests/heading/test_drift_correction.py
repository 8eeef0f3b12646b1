import math
from dataclasses import replace

import numpy as np
import pytest
from heading.flying import Flight, hover

from ringnavd import Camera, HeadingEstimator
from ringnavd.heading.yaw import Yaw
from ringnavd.simulation.rooms import Exhibit, TwinWalls
from ringnavd.simulation.simulator import Simulator


def test_ten_minutes_of_wandering_leave_no_drift():
    flight = Flight(Simulator(seed=120), fps=10)
    while flight.t < 600:
        flight.see(flight.simulator.tour(flight.t), light=0.75 + 0.45 * math.sin(flight.t / 17))
    errors = np.abs(flight.errors_deg)
    minutes = errors[:6000].reshape(10, -1).mean(axis=1)
    print(f"median {np.median(errors):.2f}°, worst {errors.max():.2f}°, by minute {minutes.round(2)}")
    assert np.median(errors) < 0.3
    assert errors.max() < 3
    assert minutes.max() < 0.5
    assert minutes[-3:].mean() < minutes[:3].mean() + 0.1
    assert flight.estimates[-1].epoch == 0
    assert len(flight.estimator.remembered_views()) <= 48


@pytest.mark.parametrize("seed", [132, 133])
def test_circling_a_near_object_is_not_taken_for_turning(seed):
    flight = Flight(Simulator(seed=seed, site=Exhibit))
    flight.tour(6)
    errors = np.array(flight.errors_deg)
    uncorrected = errors - np.cumsum([estimate.correction_deg for estimate in flight.estimates])
    in_4_s, uncorrected_in_4_s = (np.abs(one[120:] - one[:-120]).max() for one in (errors, uncorrected))
    assert in_4_s < min(1.5, uncorrected_in_4_s)


@pytest.mark.parametrize(("pair_sigma_deg", "paid_deg"), [(0.05, 0.2), (0.4, 0.8)])
def test_a_correction_comes_gently_unless_the_pair_itself_is_unsure(pair_sigma_deg, paid_deg):
    yaw = Yaw(0)
    yaw.filter.shift(3.0, 0.0)
    assert (yaw.publish(0.0, 0.0, pair_sigma_deg, 1 / 30), yaw.epoch) == (pytest.approx(paid_deg), 0)


@pytest.mark.parametrize("seed", [121, 122, 123])
def test_after_a_blackout_a_known_direction_gives_the_heading_back(seed):
    flight = Flight(Simulator(seed=seed))
    flight.turn(200, 4)
    flight.estimator.set_heading(0)
    before = flight.turn(-180, 4)[-1]
    assert flight.turn(120, 5, light=0)[-1].sigma_deg == 180
    estimates = flight.turn(0, 1)
    assert abs(flight.errors_deg[-1]) < 2
    assert (estimates[-1].state, estimates[-1].sigma_deg < 2, estimates[-1].north_set) == ("tracking", True, True)
    relock = max(range(len(estimates)), key=lambda index: abs(estimates[index].correction_deg))
    assert estimates[relock].correction_deg == pytest.approx(120, abs=3)
    assert before.epoch < estimates[relock - 1].epoch < estimates[relock].epoch


@pytest.mark.parametrize("seed", [124, 125, 126])
def test_a_new_direction_is_unknown_until_a_known_one_comes_into_view(seed):
    flight = Flight(Simulator(seed=seed), fps=15)
    flight.turn(20, 2)
    flight.turn(120, 5, light=0)
    assert {estimate.sigma_deg for estimate in flight.turn(10, 4)} == {180}
    flight.turn(-140, 5)
    assert flight.turn(0, 2)[-1].sigma_deg < 3
    assert abs(flight.errors_deg[-1]) < 2


@pytest.mark.parametrize(("seed", "must_relock"), [(12, False), (135, True), (136, True), (137, True)])
def test_a_few_views_give_an_honest_relock_from_a_metre_away(seed, must_relock):
    """In the first room the best match is too weak to rule out a look-alike, so the heading may stay unknown."""
    flight = Flight(Simulator(seed=seed), fps=15)

    def fly(yaws_deg, x_m, y_m):
        for yaw_deg in yaws_deg:
            flight.see(hover(flight.t, yaw_deg)._replace(x_m=x_m, y_m=y_m))

    fly(range(0, -30, -2), 0.2, 0.45)
    flight.t += 5
    fly([*range(120, -20, -4), *[-20] * 30], -0.2, -0.45)
    sigmas_deg = np.array([estimate.sigma_deg for estimate in flight.estimates])
    assert (np.abs(flight.errors_deg) < 3 * sigmas_deg + 1).all()
    assert sigmas_deg[-1] < 6 or not must_relock


@pytest.mark.parametrize("unseen_deg", [90, 120, 180])
def test_identical_walls_give_no_false_lock(unseen_deg):
    flight = Flight(Simulator(seed=127, site=TwinWalls), fps=15)
    flight.turn(740, 14)
    assert flight.worst_deg < 3
    flight.turn(unseen_deg, 5, light=0)
    estimates = flight.turn(0, 2) + flight.turn(400, 10)
    assert {estimate.sigma_deg for estimate in estimates} == {180}
    assert max(abs(estimate.correction_deg) for estimate in estimates) < 1


def test_full_circles_take_out_a_wrong_calibration():
    flight = Flight(fps=15)
    flight.estimator = HeadingEstimator(replace(Camera.from_fov(320, 240, 72.5), sigmas=None))
    flight.turn(1100, 20)
    assert sum(estimate.turn_deg for estimate in flight.estimates) < 1090  # so there was an error to take out
    assert np.abs(flight.errors_deg[-60:]).max() < 2


def test_without_it_there_are_no_views_or_corrections_and_the_same_turns():
    plain, corrected = Flight(fps=15, drift_correction=False), Flight(fps=15)
    plain.tour(4)
    for one in plain.estimates:
        other = corrected.see(corrected.simulator.tour(corrected.t))
        # The vertical differs. A pair that skipped the full-size band is another measurement.
        skipped = corrected.estimator.model._shortcut._skipped
        assert other.turn_deg == pytest.approx(one.turn_deg, abs=one.turn_sigma_deg if skipped else 0.02)
    assert not any(estimate.correction_deg for estimate in plain.estimates)
    assert any(estimate.correction_deg for estimate in corrected.estimates)
    assert plain.estimator.remembered_views() == []
    assert any(view.locked_t for view in corrected.estimator.remembered_views())


@pytest.mark.parametrize("while_blind", [False, True])
def test_a_heading_set_after_a_gap_survives_the_relock(while_blind):
    flight = Flight(Simulator(seed=124), fps=15)
    flight.turn(20, 2)
    flight.turn(120, 5, light=0)
    if not while_blind:
        flight.turn(0, 1)
    flight.estimator.set_heading(45)
    last = (flight.turn(0, 0.5) + flight.turn(-130, 5) + flight.turn(0, 2))[-1]
    assert abs(flight.errors_deg[-1]) < 2
    assert (last.heading_deg, last.north_set) == (pytest.approx(175, abs=2), True)
    assert not flight.turn(0, 5, light=0)[-1].north_set


def test_a_short_gap_in_a_spin_is_not_bridged_to_an_identical_wall():
    flight = Flight(Simulator(seed=127, site=TwinWalls), fps=15)
    flight.turn(750, 5)
    flight.turn(80, 8 / 15, light=0)
    last = flight.turn(50, 5 / 15)[-1]
    assert abs(flight.errors_deg[-1]) < 2 * last.sigma_deg


def test_a_sudden_turn_in_a_short_gap_is_doubted_and_then_found():
    flight = Flight(Simulator(seed=121), fps=15)
    flight.turn(400, 5)
    flight.turn(0, 0.5)
    flight.turn(70, 0.4, light=0)
    assert flight.turn(0, 2 / 15)[-1].sigma_deg > 30
    flight.turn(0, 1)
    assert abs(flight.errors_deg[-1]) < 2


def test_a_small_correction_does_not_spoil_a_heading_that_was_just_set():
    flight = Flight(fps=15)
    flight.turn(5, 1)
    flight.turn(0, 0.5)
    flight.turn(5, 0.4, light=0)
    flight.estimator.set_heading(90)
    assert [estimate.heading_deg for estimate in flight.turn(0, 4)] == pytest.approx([90] * 60, abs=1)
    assert abs(flight.errors_deg[-1]) < 1


@pytest.mark.parametrize("seed", [402, 417])
def test_a_passer_by_in_a_recent_view_does_not_pull_the_yaw(seed):
    """It fills a third of the picture, and crosses at 40 pixels a second."""
    flight, figure = Flight(Simulator(seed=seed), fps=15), Simulator(seed=1).render(hover(0, 0))[40:, 100:230]

    def crossed(frame):
        left = round(40 * (flight.t - 3)) - 130
        start, end = np.clip([left, left + 130], 0, 320)
        frame[40:, start:end] = figure[:, max(start - left, 0) : max(end - left, 0)]
        return frame

    flight.tour(11, spoil=crossed)
    assert flight.worst_deg < 12
