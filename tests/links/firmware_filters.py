"""What each firmware's filter does with the yaw that it is sent. Each method returns the change of its yaw."""

import math

from ringnavd.links.forwarding import vehicle


class ArduPilotFilter:
    """Fitted to ArduCopter 4.7 in software-in-the-loop: see test_firmware_filters.py."""

    kind = vehicle.ARDUPILOT
    NATURAL_RATE_PER_S, SAMPLE_S, LEAST_SIGMA_DEG = 0.09, 0.1, math.degrees(0.2)

    def __init__(self, deaf_for_s=0.0):
        self.deaf_for_s = deaf_for_s  # until it has found the vertical
        self.aligned = False
        self.learnt_bias_dps = 0.0

    def coast(self, yaw_deg, step_s):
        self.deaf_for_s -= step_s
        return -self.learnt_bias_dps * step_s

    def fuse(self, innovation_deg, sigma_deg, resets):
        if self.deaf_for_s > 0:
            return 0.0
        if not self.aligned:  # only the first sample sets the heading; the reset counter does not
            self.aligned = True
            return innovation_deg
        weighed_deg = innovation_deg * self.SAMPLE_S * min(self.LEAST_SIGMA_DEG / sigma_deg, 1) ** 2
        self.learnt_bias_dps -= self.NATURAL_RATE_PER_S**2 * weighed_deg
        return 2 * self.NATURAL_RATE_PER_S * weighed_deg


class Px4Filter:
    """The reset is from PX4's source. The gain is a guess, and is high, so that any fault of ours shows at once."""

    kind = vehicle.PX4

    def __init__(self, gain=0.2):
        self.gain, self.learnt_bias_dps = gain, 0.0
        self._resets = None

    def coast(self, yaw_deg, step_s):
        return -self.learnt_bias_dps * step_s

    def fuse(self, innovation_deg, sigma_deg, resets):
        reset, self._resets = resets != self._resets, resets
        return innovation_deg * (1 if reset and self.gain else self.gain)


class CrazyflieFilter:
    """As measured with firmware 2026.08 in software-in-the-loop."""

    kind = vehicle.CRAZYFLIE
    GAIN_TIMES_SIGMA = 0.033 * 0.03
    PULL_PER_S = 0.1  # of the quaternion towards its first, while not flying

    def __init__(self, flying=True):
        self.flying, self.attitude_sigma = flying, 0.03

    def coast(self, yaw_deg, step_s):
        return 0.0 if self.flying else -math.degrees(2 * self.PULL_PER_S * math.sin(math.radians(yaw_deg) / 2)) * step_s

    def fuse(self, innovation_deg, sigma_deg=None, resets=None):
        return innovation_deg * self.GAIN_TIMES_SIGMA / self.attitude_sigma
