"""The attitude in a flight controller's log, whatever its format."""

from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Floats
from ringnavd.errors import InputError
from ringnavd.heading.angles import rotation_matrices
from ringnavd.sources.attitudes import MAX_GAP_S, UP_FROM_DOWN, Attitudes, quaternion_matrices

SHORTEST_STEP_S = 0.015  # a log may hold 400 attitudes a second, and a film needs far fewer
LONGEST_STEP_S = 1.1
LONGEST_LOG_S = 24 * 3600
BLOCK_SAMPLES = 4096  # converted at a time, since the working takes ten times the memory of the result

OnProgress = Callable[[int], object]  # takes how many bytes have been read so far


@dataclass
class Readings:
    """What a format's reader finds: times, and the attitudes of axes forward, right, down in north, east, down."""

    times_s: Floats
    attitudes: Floats  # each row is roll, pitch and yaw in radians, or a quaternion's w, x, y and z
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FlightLog:
    path: Path
    attitudes: Attitudes  # timed from the first, with yaw counter-clockwise from north
    start_s: float  # of the first attitude, on the log's own clock
    step_s: float
    notes: list[str]

    @classmethod
    def from_readings(cls, path: Path, readings: Readings) -> "FlightLog":
        times_s = readings.times_s
        kept = np.flatnonzero(_in_order(times_s) & (np.abs(readings.attitudes) < 7).all(axis=1))
        if len(kept) < 2:
            raise InputError(f"{path} holds no attitude: it is damaged or cut short, or attitude was not logged")
        start_s = float(times_s[kept[0]])
        times_s = times_s[kept] - start_s
        step_s = float(np.median(np.diff(times_s)))
        if step_s > LONGEST_STEP_S:
            raise InputError(f"{path} has an attitude only every {step_s:.1f} s, and at least one a second is needed")
        if times_s[-1] > LONGEST_LOG_S:
            raise InputError(f"{path} is over the limit of {LONGEST_LOG_S // 3600} hours, or its clock is damaged")
        vehicles = np.empty((len(kept), 3, 3))
        for start in range(0, len(kept), BLOCK_SAMPLES):
            block = slice(start, start + BLOCK_SAMPLES)
            vehicles[block] = UP_FROM_DOWN @ _rotations(readings.attitudes[kept[block]]) @ UP_FROM_DOWN
        return cls(path, Attitudes(times_s, vehicles, max(MAX_GAP_S, 2.5 * step_s)), start_s, step_s, readings.notes)


class EulerSamples:
    """Collects roll, pitch and yaw in radians as a log is read, and keeps no more than are needed."""

    def __init__(self) -> None:
        self._values, self._last_s = array("d"), -np.inf

    def __len__(self) -> int:
        return len(self._values) // 4

    def add(self, at_s: float, roll: float, pitch: float, yaw: float) -> None:
        if not 0 <= at_s - self._last_s < SHORTEST_STEP_S:
            self._values.extend((at_s, roll, pitch, yaw))
            self._last_s = at_s

    @property
    def times_s(self) -> Floats:
        return np.array(self._values[::4])

    def readings(self) -> Readings:
        return Readings(self.times_s, np.frombuffer(self._values).reshape(-1, 4)[:, 1:])


def _rotations(attitudes: Floats) -> Floats:
    if attitudes.shape[1] == 4:
        return quaternion_matrices(attitudes)
    roll, pitch, yaw = (rotation_matrices(attitudes * axis) for axis in np.eye(3))
    return np.asarray(yaw @ pitch @ roll)


def _in_order(times_s: Floats) -> NDArray[np.bool_]:
    """Which times to keep. One damaged time, far in the future or the past, must not take the others with it."""
    if len(times_s) < 3:
        return np.asarray(np.diff(times_s, prepend=-np.inf) > 0)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(times_s, 2, "reflect"), 5)
    sound_s = np.where(np.abs(times_s - np.median(windows, axis=1)) < 4 * LONGEST_STEP_S, times_s, -np.inf)
    return np.asarray(sound_s > np.maximum.accumulate(np.concatenate([[-np.inf], sound_s[:-1]])))


def cut_short_note(path: Path) -> str:
    return f"{path} is cut short in its last message, as is usual when the power goes: all before that is read"
