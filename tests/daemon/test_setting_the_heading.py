"""A heading is applied to the reading that the operator saw, or refused. The real estimator follows the simulator."""

from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

from ringnavd.config import load_config
from ringnavd.daemon.camera_loop import CameraLoop
from ringnavd.daemon.controls import RefusedError
from ringnavd.heading.angles import wrap_deg
from ringnavd.simulation.simulator import Simulator
from ringnavd.sources.base import STRAIGHT_AHEAD, Capture, Frame, NoCameraError
from ringnavd.sources.lens import Lens

SIMULATOR = Simulator()


class Vehicle:
    """A camera at 20 Hz, on a vehicle that the test turns. It is also the loop's source."""

    kind, live, mount = "device", True, STRAIGHT_AHEAD
    lens = Lens(SIMULATOR.camera, "a calibration")

    def __init__(self, folder, monkeypatch):
        monkeypatch.setattr("ringnavd.daemon.camera_loop.open_source", lambda _: self)
        self.notes, self.t, self.yaw_deg, self.trouble = [], 0.0, 0.0, None
        self.loop, self.noise = CameraLoop(load_config(overrides={"data_dir": folder})), np.random.default_rng(0)
        self.turn(0, frames=3)

    def read(self, timeout_s):
        if self.trouble == "no-camera":
            raise NoCameraError("the cable is loose")
        if self.trouble == "dark":
            self.pixels = np.zeros_like(self.pixels)
        elif self.trouble != "frozen":
            pixels = SIMULATOR.render(SIMULATOR.tour(0)._replace(yaw_deg=self.yaw_deg))
            self.pixels = pixels ^ self.noise.integers(0, 8, pixels.shape, np.uint8)
        return Capture(Frame(self.pixels, self.t), self.lens, self.t)

    def turn(self, left_deg, frames=1):
        for _ in range(frames):
            self.t, self.yaw_deg = self.t + 0.05, self.yaw_deg + left_deg / frames
            self.loop.step()
        return self.loop.feed.newest

    def set_heading(self, heading_deg, seen_seq=None):
        with ThreadPoolExecutor() as operator:
            setting = operator.submit(self.loop.set_heading, heading_deg, seen_seq)
            while not wait([setting], 0.03).done:
                self.turn(0)
            setting.result()
        return self.loop.feed.newest


@pytest.fixture
def vehicle(tmp_path, monkeypatch):
    return Vehicle(tmp_path, monkeypatch)


def test_a_heading_that_was_held_up_allows_for_the_turn_since(vehicle):
    seen = vehicle.turn(0)
    for left_deg in (1, 2, 3, 4, 4, 4, 4, 3, 2, 1.5, 1, 0.5):
        vehicle.turn(left_deg)
    assert wrap_deg(vehicle.set_heading(10, seen.seq).estimate.heading_deg) == pytest.approx(-20, abs=1)


@pytest.mark.parametrize("trouble", ["no-camera", "dark", "frozen"])
def test_a_heading_is_refused_unless_tracking(vehicle, trouble):
    vehicle.trouble = trouble  # the newest reading is still a tracking one
    if trouble == "frozen":
        vehicle.turn(0, frames=2)  # a camera may repeat a picture for a moment
    with pytest.raises(RefusedError, match=f"only while tracking, and the state is {trouble}"):
        vehicle.set_heading(90)
    seen = vehicle.turn(20, frames=4)
    vehicle.trouble = None
    assert vehicle.turn(0, frames=3).estimate.state == "tracking"
    with pytest.raises(RefusedError, match="interrupted"):
        vehicle.set_heading(90, seen.seq)
    assert vehicle.turn(0).north is None


def test_a_heading_is_refused_if_it_may_have_been_given_during_an_unseen_turn(vehicle):
    seen = vehicle.turn(0)
    vehicle.t += 0.4
    vehicle.turn(10)
    with pytest.raises(RefusedError, match="too uncertain"):
        vehicle.set_heading(90, seen.seq)


def test_a_heading_that_is_too_old_overtaken_or_from_another_run_is_refused(vehicle):
    first, second = vehicle.turn(0), vehicle.turn(0)
    vehicle.set_heading(310, second.seq)
    vehicle.set_heading(310, second.seq)  # a double tap
    with pytest.raises(RefusedError, match="after a newer one"):
        vehicle.set_heading(120, first.seq)
    vehicle.t += 6
    for seq in (second.seq, 10_000, -1):
        with pytest.raises(RefusedError, match="too late"):
            vehicle.set_heading(120, seq)


def test_each_reading_says_which_setting_its_heading_rests_on(vehicle):
    readings = []
    vehicle.loop.feed.on_reading.add(readings.append)
    serials = {vehicle.set_heading(heading_deg).north.serial: heading_deg for heading_deg in (120, 310)}
    assert len(serials) == 2
    for reading in readings:
        assert reading.estimate.north_set == (reading.north is not None)
        if reading.north:
            assert reading.estimate.heading_deg == pytest.approx(serials[reading.north.serial], abs=1)
    vehicle.trouble = "no-camera"
    assert vehicle.turn(0).north is None
