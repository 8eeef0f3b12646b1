"""The real cflib against a fake Crazyflie, which fails any test that sends it a setpoint or a NaN."""

import math
import threading
import time
from itertools import pairwise

import psutil
import pytest
from links.fake_crazyflie import BRUSHED_FLYING, BRUSHED_ON_THE_GROUND, PARAM, FakeCrazyflie
from links.world import Airframe

from ringnavd.heading.angles import wrap_deg
from ringnavd.links import link
from ringnavd.links.configured import Links
from ringnavd.links.crazyflie import connection
from ringnavd.links.crazyflie import link as crazyflie_link
from ringnavd.links.crazyflie.connection import open_crazyflie
from ringnavd.links.crazyflie.link import LISTEN_FIRST_S
from ringnavd.links.crazyflie.originals import Originals
from ringnavd.links.link import LinkError
from ringnavd.links.settings import LinkSettings

pytest.importorskip("cflib")

DEVIATIONS = "locSrv.extPosStdDev", "locSrv.extQuatStdDev"


def deviations(fake):
    return pytest.approx([fake.params[name] for name in DEVIATIONS])


def test_listening_writes_nothing_and_reads_tilt_yaw_and_arming(bench):
    fake = bench.start(FakeCrazyflie(Airframe(yaw_deg=-120, roll_deg=10, pitch_deg=20), flying=True), forward=False)
    bench.wait(lambda: bench.status["our_yaw_deg"] == pytest.approx(-120))
    assert bench.status["vehicle_yaw_deg"] == pytest.approx(-120)
    assert bench.wait(lambda: bench.feed.tilt.at(time.monotonic())) == pytest.approx((10, 20))
    assert (bench.status["vehicle_heading_deg"], bench.status["our_heading_deg"]) == pytest.approx((120, 120))
    bench.wait(lambda: "link is armed" in (bench.links.locked() or ""))
    assert not bench.status["alarm"]  # nobody has asked for yaw
    fake.supervisor_info = BRUSHED_ON_THE_GROUND
    bench.wait(lambda: bench.links.locked() is None)  # it has armed itself, as brushed ones do, but is on the ground
    bench.leave()
    assert not fake.poses
    assert not fake.writes


def test_poses_have_the_right_signs_and_units_round_the_circle_and_it_leaves_no_trace(bench):
    """Also two faults that users met: take-off had to face +X, and attitude went unstable past 90° of yaw."""
    airframe = Airframe(yaw_deg=150, roll_deg=10, pitch_deg=-20)
    fake = bench.start(FakeCrazyflie(airframe, {DEVIATIONS[1]: 0.008}, flying=True), checked=False)
    bench.wait_for_reason("turn the vehicle")
    bench.turn_until(airframe, -130, lambda: bench.status["gyro_checked"])
    bench.wait(lambda: fake.poses)
    assert bench.status["gyro_ratio"] == pytest.approx(1, abs=0.03)
    for _ in range(6):
        airframe.turn(time.monotonic(), 0.4, 60)
        bench.wait_for_frames(14)
        pose = bench.wait_for_more(lambda: fake.poses, 1)[-1]
        assert wrap_deg(pose.yaw_deg - airframe.true_yaw_deg(pose.at_s)) == pytest.approx(0, abs=3)
        assert (pose.roll_deg, pose.pitch_deg) == pytest.approx((10, -20), abs=0.01)
        assert pose.position_m == fake.position_m
    assert deviations(fake) == [1000, 0.03]
    bench.leave()
    assert deviations(fake) == [0.01, 0.008]
    assert set(fake.writes) == set(DEVIATIONS)


def test_an_error_is_clamped_and_a_large_one_is_gated_until_the_gate_recovers(bench):
    fake = bench.start(FakeCrazyflie(flying=True))
    fake.firmware.GAIN_TIMES_SIGMA = 0
    bench.wait(lambda: fake.poses)

    def nudged():
        fake.airframe.error_deg = 7 + bench.wait(lambda: [bench.status["our_yaw_deg"] or 0])[0]
        return fake.poses[-1].innovation_deg == pytest.approx(-9, abs=0.01)

    bench.wait(nudged)
    with fake.lock:
        fake.airframe.error_deg, count = 60, len(fake.poses)
    bench.wait(lambda: fake.poses[-1].yaw_deg == pytest.approx(60, abs=0.1))
    later = [pose for pose in fake.poses[count:] if pose.yaw_deg > 30]
    assert later[0].at_s - fake.poses[count - 1].at_s > 0.9
    assert max(abs(pose.innovation_deg) for pose in later) < 0.1


@pytest.mark.parametrize(
    ("params", "reason"),
    [
        ({"stabilizer.estimator": 1}, "Kalman estimator is not running"),
        ({"deck.bcLighthouse4": 1}, "Lighthouse"),
        ({"deck.bcFlow2": 0}, "no Flow or Loco deck"),
        ({"locSrv.extQuatStdDev": None}, "has no locSrv.extQuatStdDev"),
    ],
)
def test_refuses_with_the_reason(bench, params, reason):
    fake = bench.start(FakeCrazyflie(params=params))
    bench.wait(lambda: reason in bench.status["reason"] and bench.status["our_yaw_deg"] is not None)
    bench.leave()
    assert not fake.poses
    assert not fake.writes


def test_on_the_ground_it_is_sent_its_own_yaw_and_take_off_aligns(bench):
    fake = bench.start(FakeCrazyflie(Airframe(yaw_deg=150)))
    bench.wait(lambda: fake.poses and fake.poses[-1].yaw_deg < fake.poses[0].yaw_deg - 12)
    with fake.lock:
        fake.supervisor_info, alignments = BRUSHED_FLYING, bench.status["alignments"]
    bench.wait(lambda: bench.status["alignments"] > alignments)
    assert max(abs(pose.innovation_deg) for pose in bench.wait_for_more(lambda: fake.poses, 5)) < 1


@pytest.mark.parametrize(
    ("found", "record", "restored"),
    [
        ((1000.0, 0.03), True, (0.02, 0.008)),
        ((1000.0, 0.008), True, (0.02, 0.008)),
        ((0.01, 0.0045), True, (0.01, 0.0045)),
        ((1000.0, 0.03), False, (0.01, 0.0045)),
        ((1000.0, 0.05), False, (1000, 0.05)),
    ],
)
def test_what_a_crash_left_is_undone_at_the_next_connection_even_by_a_listener(bench, found, record, restored):
    fake = FakeCrazyflie(params=dict(zip(DEVIATIONS, found, strict=True)))
    records = bench.data_dir / "crazyflie-parameters"
    if record:
        Originals(bench.data_dir, fake.uri).save(dict(zip(DEVIATIONS, (0.02, 0.008), strict=True)))
    bench.start(fake, forward=False)
    bench.wait(lambda: bench.status["connected"])
    assert deviations(fake) == list(restored)
    assert not list(records.glob("*"))


def test_a_deviation_that_only_echoes_is_caught_by_reading_it_back(bench):
    fake = FakeCrazyflie()
    fake.stuck_params.add(DEVIATIONS[1])
    bench.start(fake)
    bench.wait_for_reason("does not read back")
    assert deviations(fake) == [0.01, 0.0045]


def test_gives_way_to_motion_capture(bench):
    fake = bench.start(FakeCrazyflie())
    bench.wait(lambda: fake.poses)
    bench.wait(lambda: fake.take_position() or "motion capture" in bench.status["reason"])
    assert deviations(fake) == [0.01, 0.0045]


def test_motion_capture_that_was_there_first_is_never_disturbed(bench, monkeypatch):
    monkeypatch.setattr(crazyflie_link, "LISTEN_FIRST_S", LISTEN_FIRST_S)
    fake = FakeCrazyflie()
    tick = fake.tick
    fake.tick = lambda now_s: fake.take_position() or tick(now_s)
    bench.start(fake)
    bench.wait_for_reason("motion capture")
    assert not fake.poses
    assert not fake.writes


def test_a_nan_from_the_vehicle_never_goes_back_to_it(bench):
    fake = bench.start(FakeCrazyflie())
    bench.wait(lambda: fake.poses)
    fake.position_m = (math.nan, 0, 0)
    bench.wait_for_reason("its own position has run away")
    assert not bench.status["sending"]
    fake.position_m, motion = (1, 2, 3), fake.airframe.motion
    fake.airframe.motion = lambda t: (math.nan, 0, 0)
    bench.wait_for_frames(5)
    fake.airframe.motion = motion
    bench.wait(lambda: fake.poses[-1].position_m == (1, 2, 3))


def test_a_dropout_and_then_a_reboot(bench):
    fake = bench.start(FakeCrazyflie(Airframe(yaw_deg=75), flying=True))
    bench.wait(lambda: fake.poses)
    fake.silent = True
    bench.wait(lambda: not bench.status["connected"])
    assert "cannot tell whether" in bench.links.locked()
    bench.wait_for_reason("cannot connect")
    assert (bench.status["alarm"], "address" in bench.status["reason"]) == (True, False)
    fake.silent = False
    assert bench.wait_for_more(lambda: fake.poses)[-1].yaw_deg == pytest.approx(75, abs=0.1)

    with fake.lock:
        fake.silent = True
        fake.reboot()
    bench.wait_for_reason("attitude")  # booting takes longer than it takes us to notice
    fake.silent = False
    assert bench.wait_for_more(lambda: fake.poses)[0].yaw_deg == pytest.approx(0, abs=0.1)
    bench.leave()
    assert deviations(fake) == [0.01, 0.0045]


def test_one_that_missed_our_greeting_is_soon_greeted_again(bench):
    """It is back in range, and still sends the log of the connection that was lost."""
    fake, greetings_s = FakeCrazyflie(), []
    fake.blocks[1] = {"variables": [("gyro.x", 7)], "period_s": 0.02, "due_s": 0}
    fake.handlers[15, 1] = lambda data: greetings_s.append(time.monotonic())
    bench.start(fake)
    bench.wait(lambda: any(b - a < 1.5 for a, b in pairwise(greetings_s[1:])))


def test_the_log_clock_wraps_after_four_and_a_half_hours(bench):
    fake = bench.start(FakeCrazyflie(), forward=False)
    fake.booted_s = time.monotonic() - (1 << 24) / 1000 + 1
    bench.wait_for_frames(45)
    bench.wait(lambda: bench.status["our_yaw_deg"] is not None)
    assert not [event for event in bench.feed.events() if "clock" in event.message]


def test_100_reconnects_leak_no_thread_and_no_file(bench, monkeypatch):
    monkeypatch.setattr(link, "RETRY_S", 0.001)
    monkeypatch.setattr(crazyflie_link, "SILENT_S", 0.04)
    fake = bench.enter_context(FakeCrazyflie())
    create = fake.handlers[5, 1]
    fake.handlers[5, 1] = lambda data: None if data[0] == 6 else create(data)  # no log, so each connection is given up
    threads, files = set(threading.enumerate()), psutil.Process().num_fds()
    with Links(LinkSettings(crazyflie=fake.uri), bench.feed, bench.data_dir) as bench.links:
        bench.wait(lambda: fake.connections > 100)
        assert threading.active_count() < len(threads) + 10
        fake.handlers[5, 1] = create
        bench.wait(lambda: bench.status["connections"])
    bench.wait(lambda: set(threading.enumerate()) <= threads)
    assert psutil.Process().num_fds() <= files


def test_a_connection_that_stalls_half_way_times_out_and_leaves_no_thread(bench, monkeypatch, wait_until):
    monkeypatch.setattr(connection, "ANSWER_WAIT_S", 0.3)
    fake = bench.enter_context(FakeCrazyflie())
    del fake.handlers[PARAM, 3]
    threads = set(threading.enumerate())
    with pytest.raises(LinkError, match="no answer"), open_crazyflie(fake.uri):
        pass
    wait_until(lambda: set(threading.enumerate()) <= threads)


def test_a_driver_that_never_returns_is_abandoned_once(monkeypatch, wait_until):
    """As cflib's serial driver does when nothing answers."""
    import cflib.crtp

    released, opened = threading.Event(), []
    monkeypatch.setattr(connection, "ANSWER_WAIT_S", 0.1)
    monkeypatch.setattr(cflib.crtp, "get_link_driver", lambda *_: opened.append(released.wait(60)))
    threads = set(threading.enumerate())
    for reason in "no answer", "has never answered":
        with pytest.raises(LinkError, match=reason), open_crazyflie("serial://ttyFAKE", cut_off_radio_pilot=True):
            pass
    released.set()
    wait_until(lambda: set(threading.enumerate()) <= threads)
    assert len(opened) == 1


def test_a_radio_that_is_in_use_gets_advice_and_no_traceback(monkeypatch):
    import cflib.crtp

    def busy(*_):
        raise OSError(16, "Resource busy")

    monkeypatch.setattr(cflib.crtp, "get_link_driver", busy)
    with pytest.raises(LinkError, match=r"Resource busy.*cfclient") as error, open_crazyflie("radio://0/80/2M"):
        pass
    assert "Traceback" not in str(error.value)


def test_a_listener_hears_the_console_from_the_first_packet(bench):
    fake, heard = bench.enter_context(FakeCrazyflie()), []
    greet = fake.handlers[15, 1]
    fake.handlers[15, 1] = lambda data: fake.print("an old line\n") or greet(data)
    bench.links = Links(LinkSettings(crazyflie=fake.uri), bench.feed, bench.data_dir)
    bench.links.crazyflie.before_open.add(lambda cf: cf.console.receivedChar.add_callback(heard.append))
    with bench.links:
        assert bench.wait(lambda: heard)[0] == "an old line\n"


def test_a_cache_that_others_could_write_is_not_used(bench):
    fake, cache = bench.enter_context(FakeCrazyflie()), bench.data_dir / "crazyflie-toc"
    cache.mkdir()
    for mode, files in (0o777, 0), (0o700, 2):
        cache.chmod(mode)
        with open_crazyflie(fake.uri, data_dir=bench.data_dir):
            assert len(list(cache.iterdir())) == files
