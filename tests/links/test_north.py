"""A vehicle that navigates by GPS and has no other yaw, flown in simulated time."""

import math

import pytest
from links.flight import Flight, silences_before_alignments
from links.world import ScriptedEye, turning

from ringnavd.heading.estimate import State
from ringnavd.links.forwarding.rule import Vehicle


def on_the_ground():
    return Flight(vehicle=Vehicle(armed=False, needs_north=True), steers=False).fly(3)


def flying_east():
    flight = on_the_ground()
    flight.set_heading(90)
    flight.fly(4)
    flight.vehicle = Vehicle(armed=True, needs_north=True)
    return flight.fly(1)


def test_sends_nothing_until_the_heading_is_set_and_starts_from_it():
    assert "north is not set" in on_the_ground().rule.reason
    flight = flying_east()
    assert flight.sent[0].at_s > 3
    assert flight.sent[0].yaw.yaw_deg == pytest.approx(-90)
    assert flight.rule.sending
    assert flight.rule.alignments == 1


def test_a_heading_set_in_the_air_does_not_count():
    flight = on_the_ground()
    flight.vehicle = Vehicle(armed=True, needs_north=True)
    flight.set_heading(90)
    assert not flight.fly(5).sent
    assert "land, disarm" in flight.rule.reason


def test_setting_it_again_on_the_ground_is_a_new_alignment_after_a_silence():
    flight = on_the_ground()
    for heading_deg in 90, 200:
        flight.set_heading(heading_deg)
        flight.fly(4)
    assert flight.sent[-1].yaw.yaw_deg == pytest.approx(160)
    assert silences_before_alignments(flight)[0] > 1


def test_in_the_air_the_vehicle_carries_north_across_a_gap_but_not_to_the_next_flight():
    flight = flying_east()
    flight.eye.lose_the_thread()
    flight.eye.yaw_deg = 33
    assert flight.fly(3).rule.sending
    assert flight.sent[-1].yaw.yaw_deg == pytest.approx(-90, abs=0.5)
    flight.vehicle = Vehicle(armed=False, needs_north=True)
    assert "north is not set" in flight.fly(1).rule.reason


def test_a_vehicle_that_has_rebooted_has_no_north_to_lend():
    flight = flying_east()
    flight.rule.rebooted()
    flight.rule.reconnected()
    flight.believed_deg = 0
    rebooted_s = flight.t
    assert not flight.fly(4).sent_since(rebooted_s)
    flight.vehicle = Vehicle(armed=False, needs_north=True)
    assert flight.fly(4).sent[-1].yaw.yaw_deg == pytest.approx(-90)


def test_drift_while_the_link_was_down_counts_too():
    flight = flying_east()
    flight.eye.sigma_deg, flight.vehicle = 8, Vehicle(armed=False, needs_north=True)
    flight.rule.reconnected()
    assert "north has drifted" in flight.fly(3).rule.reason


def test_a_vehicle_that_armed_without_taking_our_heading_gets_no_jump():
    flight = on_the_ground()
    flight.gain = 0
    flight.set_heading(90)
    flight.fly(2)
    flight.vehicle = Vehicle(armed=True, needs_north=True)
    armed_s = flight.t
    assert not flight.fly(5).sent_since(armed_s)


def test_the_variance_keeps_growing_across_alignments_and_the_ground_asks_for_north_again():
    flight = flying_east()
    flight.eye.turn_sigma_deg = 0.3
    flight.fly(40)
    assert flight.rule.alignments > 2
    assert flight.sent[-1].yaw.sigma_deg > 8
    flight.vehicle = Vehicle(armed=False, needs_north=True)
    assert "north has drifted" in flight.fly(1).rule.reason
    flight.set_heading(0)
    assert flight.fly(2).rule.sending


@pytest.mark.parametrize("armed", [False, True])
def test_a_slip_is_never_given_to_the_vehicle_as_north(armed):
    """Someone walks past the camera, and our heading is 20° out from then on."""
    flight = flying_east()
    flight.vehicle = Vehicle(armed, needs_north=True)
    flight.fly(2)
    flight.eye.drift_dps = 20
    flight.fly(1)
    flight.eye.drift_dps = 0
    assert flight.fly(5).rule.sending == armed
    flight.vehicle = Vehicle(armed=False, needs_north=True)
    flight.eye.state = State.DARK
    flight.fly(1)
    flight.eye.state = State.TRACKING
    assert abs(flight.fly(5).believed_deg + 90) < 5
    assert "north is in doubt" in flight.rule.reason
    flight.set_heading(90)
    assert flight.fly(3).rule.sending
    assert flight.sent[-1].yaw.yaw_deg == pytest.approx(-90)


def test_a_turn_that_fails_the_gyro_check_spoils_the_north_set_before_it():
    command = turning((3, 6, 95), (12, 6, 120))
    flight = Flight(command, ScriptedEye(0.88), set(), vehicle=Vehicle(armed=False, needs_north=True)).fly(2)
    flight.set_heading(90)
    flight.fly(9)
    flight.eye.scale = 1
    assert not flight.fly(12).sent
    assert "north is in doubt" in flight.rule.reason


@pytest.mark.parametrize("cause", ["correction", "re-lock", "re-lock after a blackout"])
def test_a_correction_that_moves_north_does_not_pass_for_a_person_setting_it(cause):
    flight = flying_east()
    flight.eye.turn_sigma_deg = 0.3
    flight.fly(20)
    flight.eye.turn_sigma_deg, flight.vehicle = 0.02, Vehicle(armed=False, needs_north=True)
    if "blackout" in cause:
        flight.eye.lose_the_thread()
        assert "north is not set" in flight.fly(2).rule.reason
    flight.eye.epoch += "re-lock" in cause
    flight.eye.set_heading(91)
    assert "north has drifted" in flight.fly(3).rule.reason
    flight.set_heading(91)
    assert flight.fly(3).rule.sending


@pytest.mark.parametrize(("sigma_deg", "relock_first"), [(180, False), (180, True), (60, True)])
def test_a_gap_counts_however_unsure_the_yaw_was_when_north_was_set(sigma_deg, relock_first):
    flight = on_the_ground()
    eye = flight.eye
    eye.sigma_deg = sigma_deg
    flight.set_heading(90)
    assert flight.fly(3).rule.sending
    if relock_first:
        eye.epoch, eye.sigma_deg = eye.epoch + 1, 1
        assert flight.fly(3).rule.sending
    eye.epoch, eye.yaw_deg, eye.sigma_deg = eye.epoch + 1, eye.yaw_deg + 20, min(math.hypot(eye.sigma_deg, 20), 180)
    assert "north has drifted" in flight.fly(3).rule.reason
    assert flight.believed_deg == pytest.approx(-90, abs=1)


def test_a_heading_set_in_the_dark_is_as_old_as_the_darkness():
    flight = on_the_ground()
    flight.eye.state = State.DARK
    flight.set_heading(90)
    flight.eye.state, flight.eye.sigma_deg = State.TRACKING, 18
    assert not flight.fly(3).sent
