"""What the rule knows of the vehicle: how it is set up, and its attitude in the last few seconds."""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from ringnavd.heading.limits import TUMBLE_DEG

KEPT_SAMPLES = 512
MAX_GAP_S = 0.25  # no gyro is summed, and no yaw guessed, across more than this
TIMING_S = 0.05  # how far apart a frame's time and the vehicle's may really be
CALM_DPS = 20.0  # in a faster turn, that error of timing is over a degree


class Filter(NamedTuple):
    """How a kind of vehicle estimates its yaw."""

    gyro_drift_dps: float  # how far its raw gyro may be from what it read at rest
    learns_bias: bool  # so that it follows us with no lasting lag
    resets_on_request: bool  # a change of the reset counter makes it take our yaw at once


ARDUPILOT = Filter(gyro_drift_dps=0.75, learns_bias=True, resets_on_request=False)
PX4 = Filter(gyro_drift_dps=0.75, learns_bias=True, resets_on_request=True)
CRAZYFLIE = Filter(gyro_drift_dps=2.0, learns_bias=False, resets_on_request=False)


@dataclass(frozen=True, slots=True)
class Vehicle:
    """What the link knows that the rule cannot."""

    armed: bool | None
    refusal: str | None = None  # why this vehicle, as it is set up, must get nothing
    filter: Filter = ARDUPILOT
    needs_north: bool = False
    starting: bool = False  # it has only just booted, and its filter may not be listening yet
    grounded: bool = False  # it does not hold its yaw now: a Crazyflie that is not flying pulls it back to its first


class Attitude(NamedTuple):
    """In our signs and on our clock. Each link converts."""

    at_s: float
    roll_deg: float
    pitch_deg: float
    yaw_deg: float
    gyro_dps: tuple[float, float, float]  # about forward, left and up; raw, so free of any bias learnt from us

    @property
    def finite(self) -> bool:
        return all(map(math.isfinite, (self.at_s, self.roll_deg, self.pitch_deg, self.yaw_deg, *self.gyro_dps)))

    @property
    def steep(self) -> bool:
        up = math.cos(math.radians(self.roll_deg)) * math.cos(math.radians(self.pitch_deg))
        return up < math.cos(math.radians(TUMBLE_DEG))

    @property
    def rate_dps(self) -> float:
        """The gyro's rate about the vertical."""
        roll, pitch = math.radians(self.roll_deg), math.radians(self.pitch_deg)
        forward, left, up = self.gyro_dps
        return math.cos(pitch) * (math.sin(roll) * left + math.cos(roll) * up) - math.sin(pitch) * forward


class VehicleYaw(NamedTuple):
    at_s: float
    yaw_deg: float  # its own estimate, which is partly ours while it fuses what we send
    gyro_deg: float  # its summed gyro, which never is
    rate_dps: float


class VehicleHistory:
    def __init__(self) -> None:
        self.steep_s = -math.inf  # when it was last tilted too far
        self._samples: deque[VehicleYaw] = deque(maxlen=KEPT_SAMPLES)

    @property
    def newest(self) -> VehicleYaw | None:
        return self._samples[-1] if self._samples else None

    def add(self, attitude: Attitude) -> bool:
        """Returns False where this sample does not carry on from the last, and the history starts afresh."""
        last, rate_dps = self.newest, attitude.rate_dps
        if attitude.steep:
            self.steep_s = attitude.at_s
        if last is None or attitude.at_s - last.at_s > MAX_GAP_S:
            self._samples.clear()
            self._samples.append(VehicleYaw(attitude.at_s, attitude.yaw_deg, 0.0, rate_dps))
            return False
        if attitude.at_s > last.at_s:
            gyro_deg = last.gyro_deg + (last.rate_dps + rate_dps) / 2 * (attitude.at_s - last.at_s)
            self._samples.append(VehicleYaw(attitude.at_s, attitude.yaw_deg, gyro_deg, rate_dps))
        return True

    def at(self, at_s: float) -> VehicleYaw | None:
        """None outside the history, which reaches a little past the newest sample.

        The yaw is the newest, carried to that time by the gyro, so that it shows a reset that has happened since.
        """
        after = None
        for before in reversed(self._samples):
            if before.at_s <= at_s:
                break
            after = before
        else:
            return None
        since_s, newest = at_s - before.at_s, self._samples[-1]
        if after is None:
            if since_s > MAX_GAP_S:
                return None
            gyro_deg, rate_dps = before.gyro_deg + before.rate_dps * since_s, before.rate_dps
        else:
            share = since_s / (after.at_s - before.at_s)
            gyro_deg = before.gyro_deg + share * (after.gyro_deg - before.gyro_deg)
            rate_dps = before.rate_dps + share * (after.rate_dps - before.rate_dps)
        return VehicleYaw(at_s, newest.yaw_deg + gyro_deg - newest.gyro_deg, gyro_deg, rate_dps)
