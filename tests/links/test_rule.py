"""The forwarding rule, flown in simulated time."""

import math
import random
from dataclasses import replace
from itertools import pairwise

import pytest
from links.firmware_filters import ArduPilotFilter, CrazyflieFilter, Px4Filter
from links.flight import Flight, no_jump, silences_before_alignments, worst
from links.world import LIVE, ScriptedEye, turning

from ringnavd.heading.estimate import State
from ringnavd.links.forwarding.permission import Permission

FIRMWARES = [ArduPilotFilter, Px4Filter, CrazyflieFilter]
SIM = replace(LIVE, kind="sim", live=False)


@pytest.mark.parametrize(
    ("permission", "setup", "reason"),
    [
        (Permission(), LIVE, "not switched on"),
        (Permission(fake_vehicle=True, loopback=True), SIM, "not switched on"),
        (Permission(True, loopback=True), SIM, "--fake-vehicle"),
        (Permission(True, fake_vehicle=True), SIM, "only to loopback"),
        (
            Permission(True),
            replace(LIVE, never_forward="the deck is not calibrated, so calibrate it"),
            "not calibrated",
        ),
    ],
)
def test_without_permission_it_listens_and_shows_our_yaw_beside_the_vehicles(permission, setup, reason):
    flight = Flight(turning((2, 2, 100), yaw_deg=40), permission=permission, setup=setup, gyro_bias_dps=0.2).fly(30)
    assert not flight.sent
    assert reason in flight.rule.reason
    assert flight.rule.alignment.yaw_deg == pytest.approx(flight.true_yaw_deg, abs=0.5)
    assert flight.error_deg > 5


def test_a_simulated_source_forwards_to_a_fake_vehicle_on_loopback():
    assert Flight(permission=Permission(True, True, True), setup=SIM).fly(2).sent


def test_starts_after_a_second_of_tracking_and_sends_each_frame_once():
    flight = Flight(steps_per_frame=10).fly(5)
    assert 1.2 <= flight.sent[0].at_s < 1.5
    captured_s = [sent.yaw.captured_s for sent in flight.sent]
    assert captured_s == sorted(set(captured_s))
    assert len(captured_s) >= 18


@pytest.mark.parametrize("firmware", FIRMWARES)
@pytest.mark.parametrize("direction", [1, -1])
def test_follows_two_whole_circles_from_the_vehicles_own_zero(direction, firmware):
    flight = Flight(turning((2, 8, direction * 720), yaw_deg=-170), firmware=firmware(), latency_s=0.2)
    flight.tilt = lambda t: (10 * math.sin(t), -15 * math.cos(0.7 * t))
    flight.fly(12)
    assert worst(flight.errors_deg) < 1
    assert flight.rule.alignments == 1
    assert max(b.at_s - a.at_s for a, b in pairwise(flight.sent)) < 0.15
    assert all(abs(sent.yaw.yaw_deg) <= 180 for sent in flight.sent)


@pytest.mark.parametrize("state", [State.FROZEN, State.DARK, State.LOST, State.NO_CAMERA, State.STARTING])
def test_sends_nothing_unless_tracking_and_resumes_gently_in_the_same_reference(state):
    flight = Flight(gyro_bias_dps=0.3).fly(3)
    flight.eye.state = state
    flight.fly(8)
    assert not [sent for sent in flight.sent if sent.yaw.captured_s > 3]
    assert state in flight.rule.reason
    assert flight.error_deg > 2
    flight.eye.state = State.TRACKING
    flight.fly(8)
    assert flight.sent_since(3.3)[0].at_s > 12
    assert flight.rule.alignments == 1
    assert no_jump(flight)
    assert abs(flight.error_deg) < 0.6


def test_after_a_long_gap_it_takes_the_vehicles_word():
    flight = Flight(gyro_bias_dps=0.3).fly(3)
    flight.eye.state = State.DARK
    flight.fly(60)
    flight.eye.state = State.TRACKING
    assert flight.fly(5).rule.alignments == 2
    assert no_jump(flight)


@pytest.mark.parametrize(("part", "reason"), [("camera_on", "too old"), ("radio_on", "attitude is late")])
def test_a_dropout_stops_it_within_a_third_of_a_second(part, reason):
    flight = Flight(turning((3, 2, 60))).fly(3)
    setattr(flight, part, False)
    flight.fly(3)
    assert not flight.sent_since(3.3)
    assert reason in flight.rule.reason
    setattr(flight, part, True)
    assert flight.fly(3).rule.sending
    assert no_jump(flight)


def test_late_frames_are_never_sent():
    assert not Flight(latency_s=0.4).fly(5).sent


def test_flickering_tracking_does_not_flap():
    flight = Flight().fly(2)
    for _ in range(10):
        flight.eye.state = State.LOST
        flight.fly(0.1)
        flight.eye.state = State.TRACKING
        flight.fly(0.8)
    assert not flight.sent_since(2.12)


def test_a_new_epoch_means_silence_and_a_new_alignment():
    flight = Flight(turning(yaw_deg=135)).fly(3)
    flight.eye.epoch += 1
    flight.eye.yaw_deg = -77
    flight.fly(3)
    assert flight.rule.alignments == 2
    assert silences_before_alignments(flight)[0] > 1
    assert no_jump(flight)


def test_when_the_vehicle_resets_its_own_yaw_we_follow_and_do_not_fight():
    flight = Flight(turning(yaw_deg=100), steers=False).fly(3)
    flight.believed_deg = 0
    flight.fly(3)
    assert flight.rule.sending
    assert abs(flight.believed_deg) < 0.5
    assert silences_before_alignments(flight)[0] > 1


def test_does_not_align_in_a_fast_turn_but_does_not_wait_for_ever():
    assert 2.4 < Flight(turning((0, 2.6, 200))).fly(5).sent[0].at_s < 3
    assert 4 < Flight(lambda t: 90 * t).fly(5).sent[0].at_s < 4.5


@pytest.mark.parametrize(("sigma_deg", "turn_sigma_deg"), [(0, 0.2), (180, 0.04)])
def test_too_much_uncertainty_costs_a_second_and_never_the_rest_of_the_flight(sigma_deg, turn_sigma_deg):
    flight = Flight(lambda t: 15 * t, steps_per_frame=5)
    flight.eye.sigma_deg, flight.eye.turn_sigma_deg = sigma_deg, turn_sigma_deg
    flight.fly(200)
    assert 4 <= flight.rule.alignments <= 6  # either reaches 5° in about a minute
    assert all(1 < silence_s < 1.3 for silence_s in silences_before_alignments(flight))
    sigmas_deg = [sent.yaw.sigma_deg for sent in flight.sent]
    assert min(sigmas_deg) >= 1
    assert 5 < max(sigmas_deg) <= math.hypot(5, 1)


def test_turning_back_is_drift_too_though_it_lowers_the_estimators_sigma():
    """It aligns after a turn of 100°, with a lens that is 3% uncertain."""
    flight = Flight(turning((2, 4, -100), yaw_deg=100))
    while flight.t < 7:
        flight.eye.sigma_deg = 0.03 * flight.command(flight.t)
        flight.fly(0.04)
    assert flight.rule.alignment.drift_sigma_deg == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("repeated", [{100}, set(range(1, 200, 2)), {*range(100, 105)}])
def test_repeated_frames_do_not_stop_it(repeated):
    flight = Flight(turning((2, 5, 200)))
    for frame in range(200):
        flight.eye.state = State.FROZEN if frame in repeated else State.TRACKING
        assert flight.fly(0.04).rule.sending or flight.t < 1.5
    assert flight.rule.alignments == 1
    assert worst(flight.errors_deg) < 1


@pytest.mark.parametrize("fps", [10, 12.5, 25, 50])
def test_sends_about_ten_a_second_and_often_enough_for_px4(fps):
    flight = Flight(steps_per_frame=round(50 / fps)).fly(12)
    assert 90 <= len(flight.sent_since(2)) <= 110
    assert max(b.at_s - a.at_s for a, b in pairwise(flight.sent)) < 0.2


@pytest.mark.parametrize("sigma_deg", [0.3, 180])
def test_a_correction_of_later_error_is_eased_in(sigma_deg):
    flight = Flight()
    flight.eye.sigma_deg, flight.eye.turn_sigma_deg = sigma_deg, 0.02 if sigma_deg == 180 else 0.1
    flight.fly(2)
    flight.eye.drift_dps = 0.1
    flight.fly(30)
    flight.eye.drift_dps = 0
    assert flight.error_deg > 2.8
    flight.eye.correct(-3, sigma_deg if sigma_deg == 180 else 0.6)
    flight.fly(5)
    steps = [(b.yaw.yaw_deg - a.yaw.yaw_deg) / (b.at_s - a.at_s) for a, b in pairwise(flight.sent_since(32))]
    assert abs(flight.error_deg) < 0.3
    assert flight.rule.alignments == 1
    assert worst(steps) < 6  # the vehicle's own turning comes on top of the 2°/s
    assert no_jump(flight)


@pytest.mark.parametrize(
    ("sigma_deg", "corrections"),
    [(4, [(-4, 0.3)]), (4, [(-2, 2.8), (-1, 2), (-1, 0.3)]), (180, [(-4, 0.5)])],
)
def test_a_correction_of_error_from_before_the_alignment_does_not_turn_the_vehicle(sigma_deg, corrections):
    flight = Flight()
    flight.eye.sigma_deg, flight.eye.yaw_deg = sigma_deg, 4
    flight.fly(5)
    for correction in corrections:
        flight.eye.correct(*correction)
        flight.fly(3)
    assert flight.rule.alignments == 1
    assert worst(flight.errors_deg) < 0.3


@pytest.mark.parametrize("start_s", [3, 3.2, 3.4, 3.6, 3.8])
def test_nor_does_one_that_is_spread_over_frames_while_sigma_counts_what_is_still_owed(start_s):
    flight = Flight()
    flight.eye.sigma_deg, flight.eye.yaw_deg = 2, 5
    flight.fly(start_s)
    for frame in range(1, 21):
        flight.eye.correct(-0.25, math.hypot(0.3, 5 - 0.25 * frame))
        flight.fly(0.04)
    assert worst(flight.fly(5).errors_deg) < 0.3


def test_a_correction_beyond_any_likely_drift_is_mostly_kept_from_the_vehicle():
    flight = Flight().fly(3)
    flight.eye.correct(5.5, 0.2)
    assert worst(flight.fly(6).errors_deg) < 2


def test_corrections_of_the_lenss_gain_reach_the_vehicle():
    flight = Flight(turning((2, 20, 360)), ScriptedEye(1.02))
    flight.eye.sigma_deg = 3
    while flight.t < 25:
        flight.eye.correct(-0.02 * (flight.command(flight.t + 0.04) - flight.command(flight.t)), 3.1)
        flight.fly(0.04)
    assert abs(flight.error_deg) < 0.5


def test_a_correction_of_both_passes_on_only_the_later_part():
    flight = Flight()
    flight.eye.sigma_deg, flight.eye.yaw_deg, flight.eye.turn_sigma_deg = 2, 2, 0.1
    flight.fly(1.2)
    flight.eye.drift_dps = 0.125
    flight.fly(16)  # 400 frames, and so 2° of sigma
    flight.eye.drift_dps = 0
    flight.eye.correct(-4, 0.1)
    assert abs(flight.fly(5).error_deg) < 0.3


def test_readings_that_the_link_missed_break_the_alignment():
    flight = Flight().fly(3)
    flight._seq += 5
    assert flight.fly(3).rule.alignments == 2


@pytest.mark.parametrize("field", ["yaw_deg", "turn_sigma_deg", "sigma_deg"])
def test_an_estimate_that_is_not_finite_is_never_sent(field):
    flight = Flight().fly(2)
    look = flight.eye.look
    flight.eye.look = lambda *args: (replace(look(*args)[0], **{field: math.nan}), None)
    flight.fly(2)
    flight.eye.look = look
    assert flight.fly(3).rule.sending
    assert all(math.isfinite(sent.yaw.yaw_deg + sent.yaw.sigma_deg) for sent in flight.sent)
    assert not [sent for sent in flight.sent if 2.12 < sent.at_s < 5]


@pytest.mark.parametrize("seed", range(8))
def test_whatever_happens_the_vehicle_sees_no_jump_and_forwarding_comes_back(seed):
    rng = random.Random(seed)
    moves = [(rng.uniform(0, 60), rng.uniform(2, 5), rng.uniform(-150, 150)) for _ in range(8)]
    flight = Flight(turning(*moves), gyro_bias_dps=rng.uniform(-0.2, 0.2), latency_s=rng.uniform(0, 0.2))
    eye = flight.eye
    while flight.t < 60:
        eye.state = rng.choice([State.TRACKING] * 6 + [State.FROZEN, State.DARK])
        flight.camera_on, flight.radio_on = rng.random() > 0.1, rng.random() > 0.1
        match rng.randrange(8):
            case 0:
                eye.lose_the_thread()
            case 1:
                eye.epoch += 1
                eye.correct(rng.uniform(-180, 180), 1)
            case 2:
                eye.correct(rng.uniform(-2, 2), rng.uniform(0.2, 1))
            case 3:
                flight.set_heading(rng.uniform(0, 360))
        flight.fly(rng.expovariate(0.7))
    eye.state, flight.camera_on, flight.radio_on = State.TRACKING, True, True
    assert flight.fly(10).rule.sending
    assert worst(sent.innovation_deg for sent in flight.sent) < 2
    assert all(silence_s > 1 for silence_s in silences_before_alignments(flight))
    assert all(sent.at_s - sent.yaw.captured_s <= 0.3 for sent in flight.sent)
