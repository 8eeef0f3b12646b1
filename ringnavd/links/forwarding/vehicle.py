"""What the vehicle has said about its own attitude in the last few seconds."""

import math
from collections import deque
from typing import NamedTuple

from ringnavd.heading.angles import wrap_deg

KEPT_SAMPLES = 512
MAX_GAP_S = 0.25  # no gyro is summed, and no yaw guessed, across more than this


class Attitude(NamedTuple):
    """In our signs and on our clock. Each link converts."""

    at_s: float
    roll_deg: float
    pitch_deg: float
    yaw_deg: float
    gyro_dps: tuple[float, float, float]  # about the vehicle's forward, left and up axes

    @property
    def finite(self) -> bool:
        return all(map(math.isfinite, (self.at_s, self.roll_deg, self.pitch_deg, self.yaw_deg, *self.gyro_dps)))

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
        self._samples: deque[VehicleYaw] = deque(maxlen=KEPT_SAMPLES)

    @property
    def newest(self) -> VehicleYaw | None:
        return self._samples[-1] if self._samples else None

    def add(self, attitude: Attitude) -> bool:
        """Returns False where this sample does not carry on from the last, and the history starts afresh."""
        last, rate_dps = self.newest, attitude.rate_dps
        if last is None or attitude.at_s - last.at_s > MAX_GAP_S:
            self._samples.clear()
            self._samples.append(VehicleYaw(attitude.at_s, attitude.yaw_deg, 0.0, rate_dps))
            return False
        if attitude.at_s > last.at_s:
            gyro_deg = last.gyro_deg + (last.rate_dps + rate_dps) / 2 * (attitude.at_s - last.at_s)
            self._samples.append(VehicleYaw(attitude.at_s, attitude.yaw_deg, gyro_deg, rate_dps))
        return True

    def at(self, at_s: float) -> VehicleYaw | None:
        """Interpolated, or carried on a little from the newest by its rate. None outside the history."""
        after = None
        for before in reversed(self._samples):
            if before.at_s <= at_s:
                break
            after = before
        else:
            return None
        since_s = at_s - before.at_s
        if after is None:
            turn_deg = before.rate_dps * since_s
            carried = VehicleYaw(at_s, before.yaw_deg + turn_deg, before.gyro_deg + turn_deg, before.rate_dps)
            return carried if since_s <= MAX_GAP_S else None
        share = since_s / (after.at_s - before.at_s)
        return VehicleYaw(
            at_s,
            before.yaw_deg + share * wrap_deg(after.yaw_deg - before.yaw_deg),
            before.gyro_deg + share * (after.gyro_deg - before.gyro_deg),
            before.rate_dps + share * (after.rate_dps - before.rate_dps),
        )
