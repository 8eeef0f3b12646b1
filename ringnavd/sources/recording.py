"""Reads the recording format: frames.csv, camera.yaml, and optionally recording.toml and truth.csv."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.errors import InputError
from ringnavd.sources.lens import LensChoice
from ringnavd.sources.pictures import Entry, Pictures
from ringnavd.sources.recording_format import read_manifest
from ringnavd.sources.settings import SourceSettings
from ringnavd.sources.table import Row, timed_rows
from ringnavd.sources.tilt import Tilt

LONGEST_FRAME_PERIOD_S = 5.0
LONGEST_WRAP_S = 0.5  # a truth that jumps by over half a circle in less time has only wrapped round


class Recording(Pictures):
    kind = "recording"

    def __init__(self, table: Path, settings: SourceSettings) -> None:
        super().__init__()
        self._table, self._folder = table, table.parent
        self.mount = read_manifest(self._folder).mount
        self._check_table()
        self._choose_lens(LensChoice(settings), self._folder)
        if settings.fps:
            self.notes.append(f"{table} has its own time stamps, so --fps is not used")

    def entries(self) -> Iterator[Entry]:
        for row in self._rows():
            yield Entry(self._folder / row.cells["file"].replace("\\", "/"), row.t, _tilt(row))

    def truth(self) -> Callable[[float], float | None] | None:
        if not (path := self._folder / "truth.csv").exists():
            return None
        times_s, yaws_deg = read_truth(path)
        return lambda t: float(np.interp(t, times_s, yaws_deg)) if times_s[0] <= t <= times_s[-1] else None

    def _rows(self) -> Iterator[Row]:
        return timed_rows(self._table, "file", Tilt._fields)

    def _check_table(self) -> None:
        """Find a bad row now, and not an hour into the job."""
        self.frame_count, previous_t, shortest_s = 0, -math.inf, math.inf
        for row in self._rows():
            if not row.cells.get("file"):
                raise row.fault("it names no file")
            _tilt(row)
            self.frame_count, previous_t, shortest_s = self.frame_count + 1, row.t, min(shortest_s, row.t - previous_t)
        if self.frame_count > 1 and shortest_s > LONGEST_FRAME_PERIOD_S:
            raise InputError(f"{self._table}: t must be in seconds, and no two frames are under {shortest_s:g} apart")
        unused = [name for name in row.cells if name.startswith(("roll", "pitch")) and name not in Tilt._fields]
        if unused and not _tilt(row):
            self.notes.append(f"{self._table}: not using {' or '.join(unused)}; tilt is read from roll_deg, pitch_deg")


def read_truth(path: Path) -> tuple[Floats, Floats]:
    """The times and the unwrapped yaws of a truth.csv."""
    pairs = ((row.t, row.number("yaw_deg")) for row in timed_rows(path, "yaw_deg"))
    times_s, yaws_deg = np.fromiter(pairs, np.dtype((float, 2))).T.copy()
    steps_deg, steps_s, longest_s = np.diff(yaws_deg), np.diff(times_s), LONGEST_WRAP_S
    if steps_s.size and np.ptp(yaws_deg) < 360 and np.median(np.abs(steps_deg)) < 45:
        longest_s = max(longest_s, 2 * float(np.median(steps_s)))  # slow rows, which move gently and stay on one circle
    yaws_deg[1:] -= 360 * np.cumsum(np.round(steps_deg / 360) * (steps_s < longest_s))
    return times_s, yaws_deg


def _tilt(row: Row) -> Tilt | None:
    """Both cells empty means that the tilt was not known."""
    if not (row.cells.get("roll_deg") or row.cells.get("pitch_deg")):
        return None
    tilt = Tilt(row.number("roll_deg"), row.number("pitch_deg"))
    if max(map(abs, tilt)) > 360:
        raise row.fault(f"a roll of {tilt.roll_deg:g} and a pitch of {tilt.pitch_deg:g} are not degrees")
    return tilt
