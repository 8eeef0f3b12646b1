"""A vehicle and a camera to test the links with, free of threads and clocks."""

import math

import numpy as np

from ringnavd.daemon.feed import Setup
from ringnavd.heading.angles import attitude_matrix, wrap_deg
from ringnavd.heading.estimate import Estimate, State
from ringnavd.heading.lens.camera import Camera

LIVE = Setup("picamera", "picamera", True, "default", "0" * 64, Camera.from_fov(320, 240, 70))


def body_rates_dps(before, after, step_s):
    """What a gyro reads between two attitudes (roll, pitch, yaw): about forward, left and up."""
    turn = attitude_matrix(*before).T @ attitude_matrix(*after)
    return tuple(np.degrees([turn[2, 1] - turn[1, 2], turn[0, 2] - turn[2, 0], turn[1, 0] - turn[0, 1]]) / 2 / step_s)


def turning(*moves, yaw_deg=0.0):
    """Yaw over time, from smooth moves of (start_s, duration_s, degrees)."""

    def yaw_at(t):
        shares = [min(max((t - start_s) / duration_s, 0), 1) for start_s, duration_s, _ in moves]
        return yaw_deg + sum(move[2] * (1 - math.cos(math.pi * s)) / 2 for move, s in zip(moves, shares, strict=True))

    return yaw_at


class ScriptedEye:
    """Stands in for the estimator, with faults to order."""

    def __init__(self, scale=1.0):
        self.scale = scale
        self.state = State.TRACKING
        self.drift_dps = 0.0
        self.turn_sigma_deg = 0.02
        self.sigma_deg = 0.0
        self.yaw_deg = 0.0
        self.epoch = 0
        self._north_deg = None
        self._correction = None
        self._last = None

    def set_heading(self, heading_deg):
        self._north_deg = heading_deg + self.yaw_deg

    def correct(self, correction_deg, sigma_deg):
        self._correction = correction_deg, sigma_deg

    def lose_the_thread(self):
        """As after a gap that could not be bridged."""
        self.epoch, self.sigma_deg, self._last, self._north_deg = self.epoch + 1, 180.0, None, None

    def look(self, t, true_yaw_deg):
        turn_deg = correction_deg = 0.0
        if self.state == State.TRACKING:
            last_t, last_deg = self._last or (t, true_yaw_deg)
            turn_deg = self.scale * (true_yaw_deg - last_deg) + self.drift_dps * (t - last_t)
            self._last = t, true_yaw_deg
            self.sigma_deg = min(180.0, math.hypot(self.sigma_deg, self.turn_sigma_deg))
            if self._correction:
                (correction_deg, self.sigma_deg), self._correction = self._correction, None
        self.yaw_deg += turn_deg + correction_deg
        heading_deg = ((self._north_deg or 0) - self.yaw_deg) % 360
        numbers = t, self.yaw_deg, heading_deg, 0.0, turn_deg, self.turn_sigma_deg, correction_deg, self.sigma_deg
        return Estimate(*numbers, self.state, self.epoch, self._north_deg is not None)


class Airframe:
    """Moved by hand, on `time.monotonic()`. Its yaw estimate is the truth plus an error, which fusing reduces."""

    def __init__(self, yaw_deg=0.0, roll_deg=0.0, pitch_deg=0.0, gain=0.3):
        self.motion = lambda t: (roll_deg, pitch_deg, yaw_deg)
        self.error_deg = 0.0
        self.gain = gain

    def turn(self, start_s, duration_s, degrees):
        before, yaw_at = self.motion, turning((start_s, duration_s, degrees))
        self.motion = lambda t: (*before(t)[:2], before(t)[2] + yaw_at(t))

    def true_yaw_deg(self, t):
        return self.motion(t)[2]

    def attitude_deg(self, t):
        roll_deg, pitch_deg, yaw_deg = self.motion(t)
        return roll_deg, pitch_deg, wrap_deg(yaw_deg + self.error_deg)

    def gyro_dps(self, t):
        motion = self.motion
        return body_rates_dps(motion(t - 0.001), motion(t + 0.001), 0.002)

    def fuse(self, t, yaw_deg):
        """Returns the innovation."""
        innovation_deg = wrap_deg(yaw_deg - self.attitude_deg(t)[2])
        self.error_deg += self.gain * innovation_deg
        return innovation_deg
