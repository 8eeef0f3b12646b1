"""The real pymavlink against a fake autopilot, which fails any test that writes a parameter to it."""

import math
import random
import socket
import threading
import time

import psutil
import pytest

pytest.importorskip("pymavlink")

from links.fake_autopilot import ARDUPILOT, INDOORS, PX4, SYSTEM, FakeAutopilot, mavlink
from links.world import Airframe, names_the_next_step

from ringnavd.heading.angles import wrap_deg
from ringnavd.heading.estimate import State
from ringnavd.links import link
from ringnavd.links.configured import Links
from ringnavd.links.forwarding.true_north import Fed
from ringnavd.links.mavlink import announcer, fed_boot, parameters
from ringnavd.links.mavlink import link as mavlink_link
from ringnavd.links.mavlink.autopilots import AUTOPILOTS
from ringnavd.links.mavlink.fed_boot import FedBoot
from ringnavd.links.settings import LinkSettings

GPS = {"EK3_SRC1_POSXY": 3, "EK3_SRC1_VELXY": 3}


def heading_deg(sample):
    return math.degrees(sample.yaw) % 360


def test_listening_on_udpin_reads_tilt_yaw_and_arming_and_answers_only_the_autopilot(bench):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        ours = probe.getsockname()
    fake = FakeAutopilot(airframe=Airframe(yaw_deg=-120, roll_deg=10, pitch_deg=20))
    fake.peer = ours
    bench.start(fake, forward=False, mavlink=f"udpin:127.0.0.1:{ours[1]}")
    bench.wait(lambda: bench.status["our_yaw_deg"] == pytest.approx(-120))
    assert bench.wait(lambda: bench.feed.tilt.at(time.monotonic())) == pytest.approx((10, 20))
    bench.wait(lambda: bench.links.locked() is None)

    station = bench.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    heartbeat = mavlink.MAVLink_heartbeat_message(mavlink.MAV_TYPE_GCS, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, 0, 3)
    station.sendto(heartbeat.pack(mavlink.MAVLink(None, 255, 190)), ours)
    fake.armed = True
    bench.wait(lambda: bench.status["armed"])
    beat = bench.wait_for_more(lambda: fake.messages("HEARTBEAT"), 1)[0]
    assert (beat.get_srcSystem(), beat.get_srcComponent(), beat.type, beat.autopilot) == (SYSTEM, 197, 18, 8)
    with pytest.raises(BlockingIOError):
        station.recv(300, socket.MSG_DONTWAIT)
    assert not fake.samples
    assert not fake.texts


def test_signs_and_units_round_the_circle_over_a_serial_port(bench):
    airframe = Airframe(yaw_deg=150, roll_deg=10, pitch_deg=-20)
    fake = bench.start(FakeAutopilot(airframe=airframe, serial=True), checked=False)
    bench.wait_for_reason("turn the vehicle")
    bench.turn_until(airframe, 130, lambda: bench.status["gyro_checked"])
    bench.wait(lambda: fake.samples)
    airframe.turn(start_s := time.monotonic(), 2, -360)
    bench.wait(lambda: fake.samples[-1].at_s > start_s + 2)
    for sample in fake.samples:
        assert abs(sample.yaw) <= math.pi + 1e-6
        assert wrap_deg(heading_deg(sample) + airframe.true_yaw_deg(sample.usec / 1e6)) == pytest.approx(0, abs=3)
        assert (sample.x, sample.y, sample.z, sample.roll, sample.pitch, *sample.covariance[:20]) == (0,) * 25
        assert math.radians(1) ** 2 <= sample.covariance[20] < math.radians(3) ** 2
    assert len(fake.samples) <= 2 + 12 * (fake.samples[-1].at_s - fake.samples[0].at_s)
    stamps_us = [sample.usec for sample in fake.samples]
    assert stamps_us == sorted(set(stamps_us))
    bench.leave()
    bench.wait(lambda: fake.texts[-1] == "ringnavd yaw off: exiting")
    assert fake.texts[:2] == ["ringnavd yaw off: reading parameters", "ringnavd yaw on"]


def test_a_frozen_camera_is_announced_and_it_never_resumes_at_zero(bench):
    """Faults that users met: a heading that jumped north after a silence, and bad values just after glare."""
    fake = bench.start(FakeAutopilot(airframe=Airframe(yaw_deg=100)))
    bench.wait(lambda: fake.samples)
    bench.eye.state = State.FROZEN
    bench.wait_for_reason("frozen")
    bench.wait(lambda: fake.texts[-1].startswith("ringnavd yaw off: "))
    last = fake.samples[-1]
    bench.eye.lose_the_thread()
    bench.eye.yaw_deg, bench.eye.state, thawed_s = 0, State.TRACKING, time.monotonic()
    first = bench.wait(lambda: [sample for sample in fake.samples if sample.at_s > last.at_s])[0]
    assert first.at_s - thawed_s > 1
    assert heading_deg(first) == pytest.approx(260, abs=0.01)
    assert first.reset_counter == last.reset_counter + 1
    assert "mavlink (disarmed): sending" in [event.message for event in bench.feed.events()]


def test_an_upside_down_camera_is_named_and_never_sent(bench):
    bench.eye.scale = -1
    fake = bench.start(FakeAutopilot(), checked=False)
    bench.wait_for_reason("turn the vehicle")
    bench.turn_until(fake.airframe, 130, lambda: "upside down" in bench.status["reason"])
    assert not fake.samples


@pytest.mark.parametrize(
    ("kind", "params", "refusal", "needs_north"),
    [
        (ARDUPILOT, {}, None, False),
        (ARDUPILOT, GPS, None, True),
        (ARDUPILOT, {"EK3_SRC2_YAW": 6, "EK3_SRC2_POSXY": 3}, None, True),
        (ARDUPILOT, {"EK3_SRC2_YAW": 1, "EK3_SRC2_POSXY": 3}, None, False),
        *[
            (ARDUPILOT, {name: 6}, f"{name} is 6: our zeros", False)
            for name in ("EK3_SRC1_POSXY", "EK3_SRC1_POSZ", "EK3_SRC2_VELXY", "EK3_SRC3_VELZ")
        ],
        (ARDUPILOT, {"EK3_SRC1_YAW": 1}, "EK3_SRC1_YAW is not 6", False),
        (ARDUPILOT, {"VISO_TYPE": 3}, "VISO_TYPE", False),
        (ARDUPILOT, {"VISO_QUAL_MIN": 1}, "VISO_QUAL_MIN", False),
        (ARDUPILOT, {"VISO_QUAL_MIN": -1}, None, False),
        (ARDUPILOT, {"AHRS_EKF_TYPE": 2}, "AHRS_EKF_TYPE", False),
        (PX4, {}, None, False),
        (PX4, {"EKF2_MAG_TYPE": 0}, None, False),
        (PX4, {"EKF2_MAG_TYPE": 0, "EKF2_GPS_CTRL": 7}, None, False),
        (PX4, {"EKF2_GPS_CTRL": 7}, None, True),
        (PX4, {"EKF2_GPS_CTRL": 7, "EKF2_MAG_TYPE": 0, "SYS_HAS_MAG": 0}, None, True),
        (PX4, {"EKF2_GPS_CTRL": 7, "SYS_HAS_GPS": 0}, None, False),
        (PX4, {"EKF2_GPS_CTRL": 15}, None, False),
        *[(PX4, {"EKF2_EV_CTRL": control}, "our zeros", False) for control in (1, 10, 12, 15)],
        (PX4, {"EKF2_EV_CTRL": 0}, "would not use", False),
        (PX4, {"EKF2_EV_QMIN": 20}, "EKF2_EV_QMIN", False),
    ],
)
def test_each_autopilots_rules(kind, params, refusal, needs_north):
    verdict = AUTOPILOTS[kind].judge(INDOORS[kind] | params)
    assert refusal in verdict.refusal if refusal else verdict.refusal is None
    assert verdict.needs_north == needs_north
    assert not refusal or names_the_next_step(verdict.refusal)


def test_px4_gets_a_zero_position_and_our_clock_and_a_changed_parameter_stops_it(bench, monkeypatch):
    monkeypatch.setattr(parameters, "ASK_AGAIN_EVERY_S", 0.05)
    fake = bench.start(FakeAutopilot(PX4))
    sample = bench.wait(lambda: fake.samples)[0]
    assert (sample.x, sample.y, sample.z) == (0, 0, 0)
    assert all(map(math.isfinite, (sample.roll, sample.pitch, *sample.covariance)))
    with fake.lock:
        asked_ns = time.monotonic_ns()
        fake.mav.timesync_send(0, 1234)
    answer = bench.wait(lambda: fake.messages("TIMESYNC"))[0]
    assert answer.ts1 == 1234
    assert sample.usec * 1000 < asked_ns <= answer.tc1 <= time.monotonic_ns()
    fake.params["EKF2_EV_CTRL"] = 15  # and no announcement of it
    bench.wait_for_reason("EKF2_EV_CTRL is 15")


def test_says_what_the_autopilot_does_not_answer_or_allow(bench, monkeypatch):
    monkeypatch.setattr(parameters, "PATIENCE_S", 0.3)
    fake = FakeAutopilot(params={"VISO_TYPE": None})
    fake.streams = False
    bench.start(fake)
    bench.wait_for_reason("no answer for VISO_TYPE")
    fake.params["VISO_TYPE"] = 1
    bench.wait_for_reason("refuses to send ATTITUDE")
    fake.streams = True
    bench.wait(lambda: fake.samples)
    with fake.lock:
        mavlink.MAVLink(fake, SYSTEM + 1, 1).heartbeat_send(mavlink.MAV_TYPE_QUADROTOR, PX4, 0, 0, 0)
    bench.wait_for_reason("two autopilots")


def test_a_gps_vehicle_starts_from_the_heading_that_was_set_also_after_a_reboot(bench):
    fake = bench.start(FakeAutopilot(params=GPS))
    bench.wait_for_reason("north is not set")
    assert not fake.samples
    bench.eye.set_heading(250)
    bench.wait(lambda: abs(wrap_deg((bench.status["vehicle_yaw_deg"] or 0) + 250)) < 1)
    fake.reboot()
    bench.wait(lambda: bench.status["connections"] == 2)
    bench.wait_for_more(lambda: fake.samples)
    bench.eye.set_heading(120)
    bench.wait_for_reason("reboot")
    bench.wait(lambda: fake.texts[-1] == "ringnavd yaw off: north needs an autopilot reboot")
    assert {round(heading_deg(sample), 2) for sample in fake.samples} == {250}


def test_after_our_own_restart_ardupilot_is_not_even_offered_a_second_north(bench):
    fake = bench.start(FakeAutopilot(params=GPS))
    bench.eye.set_heading(250)
    bench.wait(lambda: bench.status["sending"])
    bench.leave()
    bench.eye.set_heading(75)
    bench.links = bench.enter_context(
        Links(LinkSettings(forward=True, mavlink=fake.address), bench.feed, bench.data_dir)
    )
    bench.wait_for_reason("reboot")
    assert {round(heading_deg(sample)) for sample in fake.samples} == {250}
    fake.reboot()
    bench.wait(lambda: round(heading_deg(fake.samples[-1])) == 75)


@pytest.mark.parametrize(
    ("computer_rebooted", "booted_s", "fed"),
    [
        (False, -4, Fed.NORTH),
        (False, 300, Fed.NOTHING),
        (False, -300, Fed.SOME_YAW),
        (True, -4, Fed.NOTHING),  # a new battery, which gives the same times as the last
        (True, -300, Fed.SOME_YAW),
    ],
)
def test_tells_an_autopilot_that_was_fed_from_one_that_has_booted_since(
    tmp_path, monkeypatch, computer_rebooted, booted_s, fed
):
    assert FedBoot(tmp_path).recall(booted_s) is Fed.NOTHING
    FedBoot(tmp_path).note(-5, took_north=True)
    if computer_rebooted:
        monkeypatch.setattr(fed_boot, "boot_id", lambda: "another")
    assert FedBoot(tmp_path).recall(booted_s) is fed


def test_a_dropout_and_then_a_reboot(bench, monkeypatch):
    monkeypatch.setattr(mavlink_link, "HEARTBEAT_LOST_S", 0.8)
    fake = bench.start(FakeAutopilot(airframe=Airframe(yaw_deg=75)))
    bench.wait(lambda: fake.samples)
    fake.silent = True
    bench.wait(lambda: not bench.status["connected"])
    assert "cannot tell whether" in bench.links.locked()
    bench.wait_for_frames(36)  # so that a search has failed, too
    assert not [event for event in bench.feed.events()[1:] if "address" in event.message]
    assert "gone silent: check its power" in bench.status["reason"]
    fake.reboot()
    fake.silent = False
    assert heading_deg(bench.wait_for_more(lambda: fake.samples)[0]) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("quality", [None, 10])
def test_a_least_quality_stops_it_and_firmware_without_one_does_not(bench, quality):
    fake = bench.start(FakeAutopilot(params={"VISO_QUAL_MIN": quality}))
    if quality:
        bench.wait(lambda: "VISO_QUAL_MIN" in bench.status["reason"] and bench.status["our_yaw_deg"] is not None)
        with fake.lock:
            fake.params["VISO_QUAL_MIN"] = 0
            fake.send_param("VISO_QUAL_MIN")
    bench.wait(lambda: fake.samples)


@pytest.mark.parametrize("kind", [ARDUPILOT, PX4])
def test_a_creep_shows_though_the_autopilot_has_learnt_it_as_bias(bench, kind):
    fake = FakeAutopilot(kind)
    fake.armed, fake.firmware.learnt_bias_dps, bench.eye.drift_dps = True, -4, 4
    bench.start(fake)
    bench.wait_for_reason("against the gyro")


def test_after_a_restart_in_flight_the_ground_station_keeps_hearing_that_yaw_is_off(bench, monkeypatch):
    monkeypatch.setattr(announcer, "REPEAT_S", 0.2)
    fake = FakeAutopilot(params=GPS)
    fake.armed = True
    bench.start(fake)
    bench.wait(lambda: fake.texts.count("ringnavd yaw off: north is not set") > 2)
    assert bench.status["alarm"]
    fake.armed = False
    bench.wait(lambda: not bench.status["alarm"])
    bench.wait_for_frames(3)
    count = len(fake.texts)
    bench.wait_for_frames(15)
    assert len(fake.texts) == count


@pytest.mark.parametrize("checked", [False, True])
def test_a_saved_gyro_check_shows_while_the_autopilot_is_off(bench, checked):
    fake = FakeAutopilot()
    fake.silent = True
    bench.start(fake, checked)
    assert (bench.status["connected"], bench.status["gyro_checked"]) == (False, checked)


def test_a_missed_heartbeat_means_that_it_may_have_armed(bench):
    fake = bench.start(FakeAutopilot(), forward=False)
    bench.wait(lambda: bench.status["armed"] is False)
    fake.mav.heartbeat_send = lambda *_: None
    bench.wait(lambda: bench.status["connected"] and bench.status["armed"] is None)


def test_noise_on_the_line_ends_nothing(bench):
    fake, rng = bench.start(FakeAutopilot(serial=True)), random.Random(0)
    bench.wait(lambda: fake.samples)
    for _ in range(30):
        with fake.lock:
            fake.write(rng.randbytes(rng.randrange(200)))
            fake.mav.attitude_send(round((time.monotonic() - fake.booted_s) * 1000), math.nan, math.inf, 0, 0, 0, 0)
            fake.mav.param_value_send(rng.choice([b"VISO_TYPE", b"\xff\xfe"]), math.nan, 9, 0, 0)
        bench.wait_for_frames(1)
    bench.wait_for_more(lambda: fake.samples)
    assert all(math.isfinite(sample.yaw) for sample in fake.samples)
    assert not [event for event in bench.feed.events() if "failed" in event.message]


def test_100_reconnects_leak_no_thread_and_no_file(bench, monkeypatch):
    monkeypatch.setattr(link, "RETRY_S", 0.001)
    monkeypatch.setattr(mavlink_link, "HEARTBEAT_LOST_S", 0.015)
    fake = bench.enter_context(FakeAutopilot())
    receive = fake.receive
    fake.tick = lambda now_s: None
    fake.receive = lambda datagram: receive(datagram) or fake.peer in greeted or greet()  # one heartbeat a connection
    greeted = set()

    def greet():
        greeted.add(fake.peer)
        fake.mav.heartbeat_send(mavlink.MAV_TYPE_QUADROTOR, ARDUPILOT, 0, 0, 0)

    threads, files = set(threading.enumerate()), psutil.Process().num_fds()
    with Links(LinkSettings(mavlink=fake.address), bench.feed, bench.data_dir) as bench.links:
        bench.wait(lambda: bench.status["connections"] >= 100)
    assert set(threading.enumerate()) <= threads
    assert psutil.Process().num_fds() <= files


def test_a_missing_port_is_retried_at_a_steady_pace_and_reported_once(bench, tmp_path, monkeypatch):
    waits_s = []
    bench.links = Links(LinkSettings(mavlink=str(tmp_path / "ttyNONE")), bench.feed, bench.data_dir)
    stopping = bench.links._links[0].stopping
    monkeypatch.setattr(stopping, "wait", lambda wait_s: waits_s.append(wait_s) or len(waits_s) < 6 or stopping.set())
    with bench.links:
        bench.wait(stopping.is_set)
    assert waits_s == [0.2] * 6
    assert "No such file" in bench.status["reason"]
    assert len(bench.feed.events()) == 1
