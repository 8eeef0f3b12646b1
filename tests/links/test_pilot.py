"""The API for pilots' own scripts."""

import json
import random
import time
from dataclasses import replace

import pytest
from links.fake_crazyflie import FakeCrazyflie
from links.world import LIVE, Airframe, ScriptedEye

from ringnavd import HeadingEstimator, InputError
from ringnavd.daemon.feed import Feed, Reading
from ringnavd.daemon.publisher import Publisher
from ringnavd.links.checked import CheckedFolder, optics_name
from ringnavd.links.pilot import CrazyflieForwarder, DaemonFeed, EstimatorFeed, close_crazyflie, open_crazyflie
from ringnavd.links.relay import Relay
from ringnavd.simulation.simulator import Pose, Simulator

pytest.importorskip("cflib")


def test_a_local_estimator_gets_the_vehicles_tilt_and_the_scripts_connection_is_left_as_it_was(tmp_path, wait_until):
    simulator = Simulator()
    feed = EstimatorFeed(HeadingEstimator(simulator.camera), live=True)
    CheckedFolder(tmp_path).add(optics_name(feed.setup))

    def frame_until(condition):
        wait_until(lambda: feed.update(simulator.render(Pose(0, 0, 1, 5, -8, 30)), time.monotonic()) and condition())

    with FakeCrazyflie(Airframe(30, 5, -8), flying=True) as fake, open_crazyflie(fake.uri) as cf:
        with CrazyflieForwarder(cf, feed, forward=True, data_dir=tmp_path):
            frame_until(lambda: fake.poses and feed.newest.tilt)
            assert feed.newest.tilt == pytest.approx((5, -8))
            assert fake.poses[0].yaw_deg == pytest.approx(30, abs=0.5)
        assert fake.params == pytest.approx(fake.params_at_boot)
        wait_until(lambda: not fake.blocks)
        assert cf.is_connected()
        assert not cf.log.log_blocks


def test_a_camera_that_cycles_through_stale_buffers_reads_as_frozen_in_a_script_too():
    simulator = Simulator()
    feed = EstimatorFeed(HeadingEstimator(simulator.camera), live=True)
    buffers = [simulator.render(Pose(0, 0, 1, 0, 0, yaw_deg)) for yaw_deg in range(4)]
    start_s = time.monotonic() - 1
    states = [feed.update(buffers[index % 4], start_s + index / 30).state for index in range(20)]
    assert (states[3], set(states[8:])) == ("tracking", {"frozen"})


@pytest.fixture
def script(bench):
    """The fake, the script's connection, and a forwarder that is sending over it."""
    fake = bench.enter_context(FakeCrazyflie())
    bench.film(fake.airframe)
    cf = bench.enter_context(open_crazyflie(fake.uri))
    forwarder = bench.enter_context(CrazyflieForwarder(cf, bench.feed, forward=True, data_dir=bench.data_dir))
    bench.wait(lambda: fake.poses)
    return fake, cf, forwarder


def test_gives_way_when_the_script_changes_the_estimator_or_a_deviation(bench, script):
    fake, cf, forwarder = script
    cf.param.set_value("locSrv.extQuatStdDev", 0.05)
    bench.wait(lambda: "something else has changed locSrv.extQuatStdDev" in forwarder.status().reason)
    cf.param.set_value("stabilizer.estimator", 1)
    bench.wait(lambda: "Kalman" in forwarder.status().reason)
    assert fake.params["locSrv.extQuatStdDev"] == pytest.approx(0.05)
    assert fake.params["locSrv.extPosStdDev"] == pytest.approx(0.01)


def test_a_hung_link_holds_up_nothing_and_says_so(bench, script):
    _, cf, forwarder = script
    with cf._send_lock:
        bench.wait(lambda: forwarder.status().reason.startswith("the link is not responding"))
        bench.wait_for_frames(5)
        assert (forwarder.status().sending, forwarder.status().armed) == (False, None)
    bench.wait(lambda: forwarder.status().sending)


def test_carries_on_when_the_script_reconnects_after_a_reboot(bench, script):
    fake, cf, _ = script
    close_crazyflie(cf)
    bench.wait_for_frames(3)
    fake.reboot()
    cf.open_link(fake.uri)
    bench.wait_for_more(lambda: fake.poses)


def test_mistakes_are_named():
    simulator = Simulator()
    feed = EstimatorFeed(HeadingEstimator(simulator.camera), live=True)
    with pytest.raises(InputError, match=r"time\.monotonic"):
        feed.update(simulator.render(simulator.tour(0)), time.time())
    with pytest.raises(InputError, match="SyncCrazyflie"):
        CrazyflieForwarder(object(), feed)
    with pytest.raises(InputError, match="cuts off anyone"), open_crazyflie("usb://0"):
        pass
    with pytest.raises(InputError, match="ws://"):
        DaemonFeed("http://localhost:8360")


def test_a_token_may_come_straight_from_its_file_and_is_never_quoted(start_daemon, wait_until):
    daemon = start_daemon("--fps", 5, config="[server]\ntoken_on_loopback = true")
    url, token = f"ws://127.0.0.1:{daemon.port}/ws", (daemon.data_dir / "token").read_text().strip()
    with DaemonFeed(url, f"{token}\r\n") as feed:
        wait_until(lambda: feed.newest and feed.newest.fresh)
    with DaemonFeed(url) as feed:
        wait_until(lambda: feed.newest and "needs its token" in feed.newest.problem)
    for mistake in (f"{url}#token={token}", None), (url, f"{token}\n{token}"), (url, f"{daemon.url}/#token={token}"):
        with pytest.raises(InputError) as refusal:
            DaemonFeed(*mistake)
        assert token not in str(refusal.value)


class TestRelay:
    @staticmethod
    def estimate_message(seq, estimate, corrected_deg=0.0):
        reading = Reading(seq, estimate, 0, 0, corrected_deg=corrected_deg)
        return reading.as_json() | {"type": "estimate", "clock_s": 500 + estimate.t, "age_ms": 20}

    @pytest.fixture
    def relay(self):
        self.feed = Feed(replace(LIVE, live=False))
        relay = Relay(self.feed, Publisher(self.feed))
        relay.take(json.dumps({"type": "status", "clock_s": 500, "setup": LIVE.as_json()}), 70)
        assert self.feed.setup == LIVE
        return relay

    def test_missed_messages_lose_neither_turns_nor_corrections(self, relay):
        eye = ScriptedEye()
        relay.take(json.dumps(self.estimate_message(1, eye.look(0, 0)[0])), 70)
        eye.correct(2, 1)
        eye.look(0.1, 5)
        relay.take(json.dumps(self.estimate_message(5, eye.look(0.2, 12)[0], corrected_deg=2)), 70.2)
        estimate = self.feed.newest.estimate
        assert (estimate.turn_deg, estimate.correction_deg, estimate.turn_sigma_deg) == pytest.approx((12, 2, 0.04))

    def test_north_comes_with_its_reading(self, relay):
        (eye := ScriptedEye()).set_heading(90, place="hangar", sigma_deg=2)
        estimate, north = eye.look(0, 0)
        message = Reading(1, estimate, 0, 0, north=north).as_json() | {"type": "estimate", "clock_s": 500, "age_ms": 9}
        relay.take(json.dumps(message), 70)
        assert self.feed.newest.north[1:] == ("hangar", False, pytest.approx(2, abs=0.01))

    def test_a_message_that_waited_in_the_network_shows_its_real_age(self, relay):
        relay.take(json.dumps(self.estimate_message(1, ScriptedEye().look(0.1, 0)[0])), 72)
        assert self.feed.newest.captured_s == pytest.approx(70.08, abs=0.011)

    def test_damaged_messages_are_refused_or_sound(self, relay):
        rng, refused = random.Random(0), 0
        for seq in range(1, 1000):
            message = self.estimate_message(seq, ScriptedEye().look(seq, 0)[0])
            if seq % 3 == 0:
                message = {"type": "status", "clock_s": 500, "setup": LIVE.as_json()}
            part = message.get("setup", message)
            part[rng.choice(list(part))] = rng.choice([None, "x", "nan", [], {}, float("nan"), 10**400, -1, True])
            try:
                relay.take(json.dumps(message)[: rng.choice([None, None, rng.randrange(200)])], 70 + seq)
            except ValueError:
                refused += 1
            json.dumps(self.feed.newest and self.feed.newest.as_json(), allow_nan=False)
        assert 500 < refused < 999
