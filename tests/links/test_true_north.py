"""A vehicle that navigates by GPS and has no other yaw, flown in simulated time."""

import math
import random
from itertools import pairwise

import pytest
from links.firmware_filters import ArduPilotFilter, Px4Filter
from links.flight import STEP_S, Flight, silences_before_alignments, worst
from links.world import ScriptedEye, turning

from ringnavd.heading.angles import wrap_deg
from ringnavd.heading.estimate import State
from ringnavd.links.forwarding.true_north import Fed

AUTOPILOTS = [ArduPilotFilter, Px4Filter]
RESTORED = {"place": "hangar", "sigma_deg": 1.5}


def on_the_ground(firmware=ArduPilotFilter, **options):
    return Flight(firmware=firmware(), armed=False, needs_north=True, steers=False, **options).fly(3)


def flying_east(firmware=ArduPilotFilter):
    flight = on_the_ground(firmware).set_heading(90).fly(4)
    flight.armed = True
    return flight.fly(1)


def restarted(flight, remembered=Fed.NOTHING):
    """A new ringnavd, beside a vehicle that has not rebooted."""
    later = Flight(firmware=flight.firmware, armed=flight.armed, needs_north=True, steers=False)
    later.rule.was_fed(remembered)
    later.believed_deg = flight.believed_deg
    return later.fly(3)


def heading_deg(flight):
    return -flight.believed_deg % 360


@pytest.mark.parametrize("firmware", AUTOPILOTS)
def test_sends_nothing_until_the_heading_is_set_and_starts_from_it(firmware):
    assert "north is not set" in on_the_ground().rule.reason
    flight = flying_east(firmware)
    assert flight.sent[0].at_s > 3
    assert [sent.yaw.yaw_deg for sent in flight.sent] == pytest.approx([-90] * len(flight.sent), abs=0.2)
    assert heading_deg(flight) == pytest.approx(90, abs=0.3)
    assert (flight.rule.sending, flight.rule.alignments) == (True, 1)


def test_a_heading_set_in_the_air_does_not_count():
    flight = on_the_ground()
    flight.armed = True
    assert not flight.set_heading(90).fly(5).sent
    assert "land, disarm" in flight.rule.reason


def test_px4_takes_a_second_north_after_a_silence():
    flight = on_the_ground(Px4Filter).set_heading(90).fly(4)
    set_s = flight.t
    flight.set_heading(200).fly(4)
    assert flight.sent_since(set_s + 0.2)[0].at_s > set_s + 1
    assert heading_deg(flight) == pytest.approx(200, abs=0.3)


@pytest.mark.parametrize("second_deg", [120, 20, 265])
def test_ardupilot_is_never_sent_a_second_north_and_must_be_rebooted(second_deg):
    flight = on_the_ground().set_heading(90).fly(4).set_heading(second_deg)
    set_s = flight.t
    assert not flight.fly(20).sent_since(set_s)
    assert "reboot" in flight.rule.reason
    flight.reboot(ArduPilotFilter(deaf_for_s=12))
    flight.starting = True
    assert flight.fly(16).rule.sending
    assert heading_deg(flight) == pytest.approx(second_deg, abs=0.3)
    assert abs(flight.firmware.learnt_bias_dps) < 0.01


def test_a_second_north_within_the_gate_is_eased_in():
    flight = on_the_ground().set_heading(90).fly(4).set_heading(97)
    set_s = flight.t
    sent_deg = [sent.yaw.yaw_deg for sent in flight.fly(60).sent_since(set_s)]
    assert sent_deg[0] == pytest.approx(-90, abs=0.3)
    assert worst(b - a for a, b in pairwise(sent_deg)) < 0.3
    assert silences_before_alignments(flight)[-1] > 1
    assert heading_deg(flight) == pytest.approx(97, abs=0.5)


def test_a_north_that_was_only_offered_counts_as_ardupilots_first():
    """It took the offer, but its answer was lost."""
    flight = on_the_ground()
    flight.eye.set_heading(90)
    while not flight.sent:
        flight.fly(STEP_S)
    flight.radio_on = False
    flight.fly(0.5).set_heading(200).radio_on = True
    assert len(flight.fly(10).sent) == 1
    assert "reboot" in flight.rule.reason


def test_a_different_north_after_a_restart_with_no_record_leaves_ardupilot_as_it_was():
    flight = flying_east()
    flight.armed = False
    flight = restarted(flight).set_heading(265).fly(30)
    assert len(flight.sent) <= 3
    assert "reboot" in flight.rule.reason
    assert heading_deg(flight) == pytest.approx(90, abs=1)
    assert abs(flight.firmware.learnt_bias_dps) < 0.02


@pytest.mark.parametrize("firmware", AUTOPILOTS)
def test_the_gate_holds_while_disarmed(firmware):
    flight = on_the_ground(firmware).set_heading(90).fly(4)
    flight.believed_deg += 25
    moved_s = flight.t
    assert not flight.fly(10).sent_since(moved_s)


def test_a_north_that_has_left_the_vehicles_unseen_is_not_given_again_after_a_reboot():
    """A gap ends in a false lock, at a small sigma."""
    flight = flying_east()
    flight.eye.epoch += 1
    flight.eye.correct(180, 1)
    assert flight.fly(4).rule.sending
    flight.reboot(ArduPilotFilter())
    rebooted_s = flight.t
    assert not flight.fly(5).sent_since(rebooted_s)
    assert "north is in doubt" in flight.rule.reason


def test_nor_is_one_that_false_corrections_moved_while_the_vehicle_carried_its_own():
    flight = flying_east()
    flight.eye.sigma_deg = 8
    flight.fly(3)
    for _ in range(4):
        flight.eye.correct(4, 1)
        flight.fly(2)
    flight.reboot(ArduPilotFilter())
    rebooted_s = flight.t
    assert not flight.fly(5).sent_since(rebooted_s)
    assert "north is in doubt" in flight.rule.reason


def test_no_sample_pairs_an_old_north_with_a_frame_that_had_the_new_one():
    flight, rng = on_the_ground(Px4Filter, steps_per_frame=1), random.Random(0)
    for _ in range(40):
        set_s, north_deg = flight.t, rng.uniform(0, 360)
        flight.eye.set_heading(north_deg)
        for sent in flight.fly(rng.uniform(0.05, 2)).sent_since(set_s):
            assert sent.yaw.captured_s <= set_s or abs(wrap_deg(sent.yaw.yaw_deg + north_deg)) <= 2
    assert len(flight.sent) > 50


def test_in_the_air_the_vehicle_carries_north_across_a_gap_but_not_to_the_next_flight():
    flight = flying_east()
    flight.eye.lose_the_thread()
    flight.eye.yaw_deg = 33
    assert flight.fly(3).rule.sending
    assert flight.sent[-1].yaw.yaw_deg == pytest.approx(-90, abs=0.5)
    flight.armed = False
    assert "north is not set" in flight.fly(1).rule.reason


def test_a_vehicle_that_has_rebooted_has_no_north_to_lend():
    flight = flying_east()
    flight.reboot(ArduPilotFilter())
    flight.armed, rebooted_s = True, flight.t
    assert not flight.fly(4).sent_since(rebooted_s)
    flight.armed = False
    assert heading_deg(flight.fly(4)) == pytest.approx(90, abs=0.3)


def test_drift_while_the_link_was_down_counts_too():
    flight = flying_east()
    flight.eye.sigma_deg, flight.armed = 8, False
    flight.rule.reconnected()
    assert "north has drifted" in flight.fly(3).rule.reason


@pytest.mark.parametrize("firmware", [ArduPilotFilter(deaf_for_s=100), Px4Filter(gain=0)])
def test_a_vehicle_that_armed_without_taking_our_heading_gets_no_jump(firmware):
    flight = on_the_ground(lambda: firmware).set_heading(90).fly(1.5)
    flight.armed, armed_s = True, flight.t
    assert flight.sent
    assert not flight.fly(5).sent_since(armed_s)


def test_the_variance_is_the_estimators_and_keeps_growing_until_the_ground_asks_for_north_again():
    flight = flying_east()
    flight.eye.turn_sigma_deg = 0.3
    flight.fly(8)
    assert flight.sent[-1].yaw.sigma_deg == pytest.approx(math.hypot(1, flight.eye.sigma_deg), abs=0.1)
    flight.fly(32)
    assert flight.rule.alignments > 2
    assert flight.sent[-1].yaw.sigma_deg == pytest.approx(flight.eye.sigma_deg, rel=0.1)
    flight.armed = False
    assert "north has drifted" in flight.fly(1).rule.reason
    assert flight.set_heading(91).fly(2).rule.sending


def test_a_correction_of_the_heading_reaches_the_vehicle_gently():
    flight = flying_east(Px4Filter)
    flight.eye.correct(4, 0.5)
    flight.fly(4)
    assert heading_deg(flight) == pytest.approx(86, abs=0.3)
    assert worst(sent.innovation_deg for sent in flight.sent_since(8)) < 1.3


@pytest.mark.parametrize("armed", [False, True])
@pytest.mark.parametrize(("drift_dps", "duration_s"), [(20, 1), (2, 10)])
def test_a_slip_or_a_creep_is_never_given_to_the_vehicle_as_north(armed, drift_dps, duration_s):
    """Someone walks past the camera, and our heading is 20° out from then on."""
    flight = flying_east()
    flight.armed = armed
    flight.fly(2)
    flight.eye.drift_dps = drift_dps
    flight.fly(duration_s)
    flight.eye.drift_dps = 0
    assert flight.fly(7).rule.sending == armed
    flight.armed, flight.eye.state = False, State.DARK
    flight.fly(1)
    flight.eye.state = State.TRACKING
    assert heading_deg(flight.fly(5)) == pytest.approx(90, abs=6)
    assert "north is in doubt" in flight.rule.reason
    assert flight.set_heading(90).fly(5).rule.sending
    assert flight.sent[-1].yaw.yaw_deg == pytest.approx(-90)


def test_a_turn_that_fails_the_gyro_check_spoils_the_north_set_before_it():
    command = turning((3, 6, 95), (12, 6, 120))
    flight = Flight(command, ScriptedEye(0.88), set(), armed=False, needs_north=True).fly(2).set_heading(90).fly(9)
    flight.eye.scale = 1
    assert not flight.fly(12).sent
    assert "north is in doubt" in flight.rule.reason


def test_a_north_that_comes_back_with_a_relock_is_still_in_doubt():
    flight = flying_east()
    flight.eye.drift_dps = 20
    flight.fly(1)
    flight.eye.drift_dps, flight.armed = 0, False
    flight.eye.lose_the_thread()
    assert "north is not set" in flight.fly(8).rule.reason
    flight.eye.epoch += 1
    flight.eye.correct(-20, 1)
    assert "north is in doubt" in flight.fly(3).rule.reason


@pytest.mark.parametrize("sigma_deg", [0, 60, 400])
def test_a_gap_counts_however_unsure_the_yaw_was_when_north_was_set(sigma_deg):
    flight = on_the_ground()
    eye = flight.eye
    eye.sigma_deg = sigma_deg
    assert flight.set_heading(90).fly(3).rule.sending
    eye.epoch, eye.yaw_deg, eye.sigma_deg = eye.epoch + 1, eye.yaw_deg + 8, math.hypot(eye.sigma_deg, 20)
    assert "north has drifted" in flight.fly(3).rule.reason
    assert heading_deg(flight) == pytest.approx(90, abs=1)


@pytest.mark.parametrize("firmware", AUTOPILOTS)
class TestRestoredNorth:
    def test_waits_for_an_operator_to_confirm_it(self, firmware):
        flight = on_the_ground(firmware).set_heading(130, **RESTORED).fly(10)
        assert not flight.sent
        assert "confirm it" in flight.rule.reason
        flight.eye.confirm_north()
        assert flight.fly(3).rule.sending
        assert heading_deg(flight) == pytest.approx(130, abs=0.3)
        assert flight.sent[-1].yaw.sigma_deg > 1.5

    def test_brings_yaw_back_after_a_restart_in_flight_where_it_agrees(self, firmware):
        flight = restarted(flying_east(firmware))
        assert "land, disarm" in flight.rule.reason
        assert flight.set_heading(96, **RESTORED).fly(1).rule.sending
        assert abs(flight.sent[0].innovation_deg) < 0.3
        assert flight.fly(4).sent[-1].yaw.yaw_deg == pytest.approx(-96)

    @pytest.mark.parametrize("restored_deg", [102, 270])
    def test_is_never_sent_in_flight_where_it_does_not(self, firmware, restored_deg):
        assert not restarted(flying_east(firmware)).set_heading(restored_deg, **RESTORED).fly(10).sent

    def test_a_vehicle_that_drifts_into_agreement_confirms_nothing(self, firmware):
        flight = on_the_ground(firmware, gyro_bias_dps=-0.5).set_heading(20, **RESTORED).fly(40)
        assert heading_deg(flight) == pytest.approx(20, abs=3)
        assert not flight.sent

    @pytest.mark.parametrize("armed_since", [False, True])
    def test_nor_does_the_zero_of_one_that_was_never_given_north(self, firmware, armed_since):
        flight = on_the_ground(firmware)
        flight.armed = armed_since
        assert not flight.set_heading(4, **RESTORED).fly(10).sent

    @pytest.mark.parametrize("remembered", Fed)
    def test_on_the_ground_only_a_vehicle_that_surely_had_north_can_vouch_for_it(self, firmware, remembered):
        flight = flying_east(firmware)
        flight.armed = False
        flight = restarted(flight, remembered).set_heading(94, **RESTORED).fly(3)
        assert bool(flight.sent) == flight.rule.sending == (remembered is Fed.NORTH)

    def test_one_that_is_too_uncertain_is_not_sent_even_if_confirmed(self, firmware):
        flight = on_the_ground(firmware).set_heading(0, place="hangar", sigma_deg=7)
        flight.eye.confirm_north()
        assert not flight.fly(5).sent
