"""What most misleads a camera, flown through the real estimator and the rule, on a vehicle that needs true north.

The vehicle's own gyro is good, so any error in its yaw is one that we gave it.
"""

import numpy as np
import pytest
from links.firmware_filters import Px4Filter
from links.flight import Flight, worst
from links.rendered_eye import RenderedEye
from links.world import turning

from ringnavd.heading.angles import attitude_matrix, vehicle_from_camera, wrap_deg
from ringnavd.simulation.simulator import Simulator

TROUBLE_FROM_S, TROUBLE_UNTIL_S = 4.0, 6.0


def in_trouble(t):
    return TROUBLE_FROM_S < t < TROUBLE_UNTIL_S


def noisy_stall_in_a_turn(seed):
    eye, rng, held = RenderedEye(seed), np.random.default_rng(seed), {}

    def spoil(t, frame):
        if not in_trouble(t):
            held["frame"] = frame
            return frame
        return (held["frame"] + rng.normal(0.5, 2, frame.shape)).clip(0, 255).astype(np.uint8)

    eye.spoil = spoil
    return eye, turning((3, 4, 130))


def flip(seed):
    eye = RenderedEye(seed)
    pitch_at = turning((TROUBLE_FROM_S, 0.8, 360))
    eye.tilt = lambda t: (0.0, wrap_deg(pitch_at(t)))
    return eye, turning((2, 1.5, 20))


def black_behind_an_overlay(seed):
    eye, rng = RenderedEye(seed), np.random.default_rng(seed)
    text = np.zeros((240, 320), bool)
    for top in 12, 112, 216:
        text[top : top + 12, 16:304] = np.kron(rng.random((6, 144)) < 0.4, np.ones((2, 2), bool))

    def spoil(t, frame):
        return np.where(text, 255, rng.integers(0, 4, frame.shape) if in_trouble(t) else frame).astype(np.uint8)

    eye.spoil = spoil
    return eye, turning((2, 1.5, 30), (TROUBLE_FROM_S, 2, 60))


class TiledFloor(Simulator):
    """A camera that looks straight down at square tiles, which look the same after any quarter turn."""

    MOUNT, TILE_PAIR_M = (0, 90, 0), 0.2  # seen from 1 m

    def render(self, pose, light=1.0):
        rows, columns = np.ogrid[:240, :320]
        right, down = (
            np.float32((columns - self.camera.cx) / self.camera.fx),
            np.float32((rows - self.camera.cy) / self.camera.fy),
        )
        world_from_camera = np.float32(attitude_matrix(0, 0, pose.yaw_deg) @ vehicle_from_camera(self.MOUNT))
        across, along = (
            np.cos(2 * np.pi / self.TILE_PAIR_M * (x * right + y * down)) for x, y, _ in world_from_camera[:2]
        )
        grout = np.square(np.square(np.square([across, along]))).sum(axis=0)
        noise = self._rng.standard_normal(grout.shape, np.float32)
        return (light * (128 + 45 * np.tanh(4 * across * along) + 20 * grout) + 2 * noise).clip(0, 255).astype(np.uint8)


def tiles_after_a_gap(seed):
    eye = RenderedEye(simulator=TiledFloor(seed=seed), mount=TiledFloor.MOUNT)
    eye.tilt = lambda t: (0.0, 0.0)
    eye.spoil = lambda t, frame: frame * (not in_trouble(t))
    return eye, turning((2, 1.5, 25), (TROUBLE_FROM_S, 2, 180))


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("situation", [noisy_stall_in_a_turn, flip, black_behind_an_overlay, tiles_after_a_gap])
def test_the_vehicle_is_not_misled_and_gets_yaw_again(situation, seed):
    eye, command = situation(seed)
    flight = Flight(command, eye, setup=eye.setup, tilt=eye.tilt, firmware=Px4Filter(), steps_per_frame=3)
    flight.armed, flight.needs_north = False, True
    flight.fly(0.5)
    eye.estimator.set_heading(0)
    assert flight.fly(1.5).rule.sending
    flight.armed = True
    flight.fly(10)
    print(f"{situation.__name__}: the vehicle's yaw stayed within {worst(flight.errors_deg):.1f}°")
    assert worst(flight.errors_deg) < 5
    assert flight.rule.sending

    flight.reboot(Px4Filter())  # for the next flight, it must get the true north or none
    flight.steers, rebooted_s = False, flight.t
    for sent in flight.fly(1.5).sent_since(rebooted_s):
        assert abs(wrap_deg(sent.yaw.yaw_deg - flight.true_yaw_deg)) < 5
