"""Joins the autopilot's ATTITUDE to its raw gyro, in our signs. The two are separate streams."""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from ringnavd.links.forwarding.vehicle import MAX_GAP_S, Attitude
from ringnavd.links.mavlink.port import Message

ATTITUDE_ID = 30
STREAM_HZ = 30
SAME_MOMENT_S = 0.005


class Rates(NamedTuple):
    at_s: float
    gyro_dps: tuple[float, ...]


def uptime_s(message: Message) -> float:
    return float(message.time_usec / 1e6 if message.get_type() == "RAW_IMU" else message.time_boot_ms / 1e3)


def angles_deg(message: Message) -> tuple[float, float, float]:
    """Roll, pitch and yaw. MAVLink's axes are forward, right, down."""
    return math.degrees(message.roll), -math.degrees(message.pitch), -math.degrees(message.yaw)


class Streams:
    """ATTITUDE has rates of its own, but they include the bias that the autopilot has learnt from our yaw."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[float, tuple[float, float, float]]] = deque(maxlen=STREAM_HZ)
        self._rates: deque[Rates] = deque(maxlen=STREAM_HZ)

    def add_attitude(self, at_s: float, message: Message) -> None:
        self._waiting.append((at_s, angles_deg(message)))

    def add_gyro(self, at_s: float, message: Message) -> None:
        if not self._rates or at_s > self._rates[-1].at_s:
            milliradians = message.xgyro, -message.ygyro, -message.zgyro
            self._rates.append(Rates(at_s, tuple(math.degrees(rate / 1000) for rate in milliradians)))

    def joined(self) -> Iterator[Attitude]:
        """Each attitude that the gyro has reached, with the rates of its own moment."""
        while self._waiting and self._rates and self._waiting[0][0] <= self._rates[-1].at_s + SAME_MOMENT_S:
            at_s, angles = self._waiting.popleft()
            before = next((rates for rates in reversed(self._rates) if rates.at_s < at_s), self._rates[0])
            after = next((rates for rates in self._rates if rates.at_s >= at_s), before)
            if max(abs(before.at_s - at_s), abs(after.at_s - at_s)) <= MAX_GAP_S:
                share = (at_s - before.at_s) / (after.at_s - before.at_s) if after is not before else 0.0
                forward, left, up = (a + share * (b - a) for a, b in zip(before.gyro_dps, after.gyro_dps, strict=True))
                yield Attitude(at_s, *angles, (forward, left, up))
