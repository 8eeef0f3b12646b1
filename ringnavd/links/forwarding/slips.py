"""Disagreements between our turns and the gyro that are too short or too slow to show in a whole turn."""

import math
from collections import deque
from itertools import takewhile
from typing import NamedTuple

from ringnavd.heading.angles import limited_deg
from ringnavd.links.forwarding.vehicle import CALM_DPS, TIMING_S

STEP_S = 0.095
SLIP_WINDOW_S = 2.0
SLIP_DEG = 5.0
SLIP_SHARE = 0.15

CREEP_DEG, CREEP_OVER_DEG = 5.0, 2.0
CREEP_SHARE = 0.1
FASTEST_CREEP_DPS = 8.0  # anything faster is a slip

RATCHET_COUNT, RATCHET_WITHIN_S = 3, 180.0


class Turned(NamedTuple):
    """Two running sums, at one frame's time."""

    at_s: float
    ours_deg: float  # without corrections
    gyro_deg: float
    rate_dps: float


class Slip(NamedTuple):
    ours_deg: float
    gyro_deg: float


class SlipWatch:
    """Notices a few degrees of disagreement within two seconds."""

    def __init__(self) -> None:
        self._recent: deque[Turned] = deque(maxlen=math.ceil(SLIP_WINDOW_S / STEP_S))

    def interrupt(self) -> None:
        self._recent.clear()

    def add(self, now: Turned) -> Slip | None:
        slip = None
        for then in takewhile(lambda then: now.at_s - then.at_s <= SLIP_WINDOW_S, reversed(self._recent)):
            ours_deg, gyro_deg = now.ours_deg - then.ours_deg, now.gyro_deg - then.gyro_deg
            allowed_deg = SLIP_DEG + SLIP_SHARE * abs(gyro_deg) + TIMING_S * abs(now.rate_dps - then.rate_dps)
            if abs(ours_deg - gyro_deg) > allowed_deg:
                slip = Slip(ours_deg, gyro_deg)
                break
        if slip:
            self._recent.clear()
        if not self._recent or now.at_s - self._recent[-1].at_s >= STEP_S:
            self._recent.append(now)
        return slip


class CreepWatch:
    """Sums, each way, what we have gained on the gyro beyond what the gyro may drift: a CUSUM test.

    A creep lasts until its sum has drained, which it cannot do while the picture goes on creeping.
    """

    def __init__(self) -> None:
        self.direction = 0  # 1 or -1 during a creep
        self._excess_deg = {1: 0.0, -1: 0.0}

    def add(self, then: Turned, now: Turned, gyro_drift_dps: float) -> bool:
        """Takes each step. Returns whether a creep has just begun."""
        ours_deg, gyro_deg, step_s = now.ours_deg - then.ours_deg, now.gyro_deg - then.gyro_deg, now.at_s - then.at_s
        gained_deg, allowed_deg = 0.0, gyro_drift_dps * step_s
        if max(abs(then.rate_dps), abs(now.rate_dps)) <= CALM_DPS:
            gained_deg = limited_deg(ours_deg - gyro_deg, FASTEST_CREEP_DPS * step_s)
            allowed_deg += CREEP_SHARE * min(abs(ours_deg), abs(gyro_deg))
        before = self.direction
        for sign, excess_deg in self._excess_deg.items():
            self._excess_deg[sign] = excess_deg = min(max(excess_deg + sign * gained_deg - allowed_deg, 0.0), CREEP_DEG)
            if excess_deg == CREEP_DEG:
                self.direction = sign
            elif sign == self.direction and excess_deg < CREEP_OVER_DEG:
                self.direction = 0
        return self.direction not in (0, before)


class Ratchet:
    """Each new alignment forgives a disagreement. Several the same way would turn the vehicle without limit."""

    def __init__(self) -> None:
        self.tripped = False
        self._times_s = {way: deque[float](maxlen=RATCHET_COUNT) for way in (False, True)}

    def add(self, at_s: float, gained_deg: float) -> None:
        times_s = self._times_s[gained_deg > 0]
        times_s.append(at_s)
        self.tripped |= len(times_s) == RATCHET_COUNT and at_s - times_s[0] < RATCHET_WITHIN_S
