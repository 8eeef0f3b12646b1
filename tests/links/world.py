"""A vehicle and a camera to test the links with, free of threads and clocks."""

import math
import re

import numpy as np

from ringnavd.daemon.feed import Setup
from ringnavd.heading.angles import attitude_matrix, wrap_deg
from ringnavd.heading.estimate import UNKNOWN_SIGMA_DEG, Estimate, State
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.north import North
from ringnavd.heading.yaw_filter import YawFilter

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
    """Stands in for the estimator's turns and sigma, with faults to order. Its north is the estimator's own."""

    def __init__(self, scale=1.0):
        self.scale = scale
        self.state = State.TRACKING
        self.drift_dps = 0.0
        self.turn_sigma_deg = 0.02
        self.sigma_deg = 0.0  # it may pass the ceiling of what an estimate says
        self.yaw_deg = 0.0
        self.epoch = 0
        self.beliefs = None
        self._north = North(YawFilter(1), 0)
        self._correction = None
        self._last = None

    def set_heading(self, heading_deg, place=None, sigma_deg=0.0):
        (yaw_filter := YawFilter(1)).doubt(self.sigma_deg)
        north = North(yaw_filter, 0)
        north.set(heading_deg, self.yaw_deg, 0.0, sigma_deg, place)
        self._north = north

    def confirm_north(self):
        self._north.confirm()

    def correct(self, correction_deg, sigma_deg):
        self._correction = correction_deg, sigma_deg

    def lose_the_thread(self):
        """As after a gap that could not be bridged."""
        self.epoch, self.sigma_deg, self._last = self.epoch + 1, math.hypot(self.sigma_deg, 360), None

    def look(self, t, true_yaw_deg):
        """The estimate, and the north that goes with it."""
        turn_deg = correction_deg = 0.0
        if self.state == State.TRACKING:
            last_t, last_deg = self._last or (t, true_yaw_deg)
            turn_deg = self.scale * (true_yaw_deg - last_deg) + self.drift_dps * (t - last_t)
            self._last = t, true_yaw_deg
            self.sigma_deg = math.hypot(self.sigma_deg, self.turn_sigma_deg)
            if self._correction:
                (correction_deg, self.sigma_deg), self._correction = self._correction, None
        self.yaw_deg += turn_deg + correction_deg
        north = self._north  # another thread may be setting it
        fix, sigma_deg = north.fix(self.sigma_deg**2), min(self.sigma_deg, UNKNOWN_SIGMA_DEG)
        numbers = north.heading_deg(self.yaw_deg), 0.0, turn_deg, self.turn_sigma_deg, correction_deg, sigma_deg
        return Estimate(t, self.yaw_deg, *numbers, self.state, self.epoch, fix is not None), fix


class Airframe:
    """Moved by hand, on `time.monotonic()`. Its yaw estimate is the truth plus an error, which its filter changes."""

    def __init__(self, yaw_deg=0.0, roll_deg=0.0, pitch_deg=0.0):
        self.motion = lambda t: (roll_deg, pitch_deg, yaw_deg)
        self.error_deg = 0.0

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


def names_the_next_step(reason):
    """Each part of it says what is wrong and then, after a colon, what to do."""
    steps = "add|calibrate|check|choose|confirm|fit|give|land|open|point|raise|reboot|remove|reset|restart|set|stop"
    step = re.compile(rf": (.*(, |; |so |and |or ))?({steps}|turn|uncover|update|use|wait|build|make)\b")
    return reason in ("sending", "stopped") or all(map(step.search, reason.split("; also, ")))
