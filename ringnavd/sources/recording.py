"""Reads the recording format: frames.csv, camera.yaml, and the optional files beside them."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.errors import InputError
from ringnavd.sources.base import ShownHeading
from ringnavd.sources.lens import LensChoice
from ringnavd.sources.pictures import Entry, Pictures
from ringnavd.sources.recording_format import read_manifest
from ringnavd.sources.settings import SourceSettings
from ringnavd.sources.table import Row, timed_rows
from ringnavd.sources.tilt import Tilt

LONGEST_FRAME_PERIOD_S = 5.0
ROUNDING_S = 1e-3  # a spreadsheet keeps fewer digits
MOST_REPEATED_SHARE = 2 / 3
LONGEST_WRAP_S = 0.5  # a truth that jumps by over half a circle in less time has only wrapped round


class Recording(Pictures):
    kind = "recording"

    def __init__(self, table: Path, settings: SourceSettings) -> None:
        super().__init__()
        self._table, self._folder = table, table.parent
        manifest = read_manifest(self._folder)
        self.mount = manifest.mount
        self._check_table()
        # The daemon's own pictures are what its estimator saw, so a replay must see no less.
        self._choose_lens(LensChoice(settings), self._folder, uncropped=manifest.recorded_by.startswith("ringnavd"))
        if settings.fps:
            self.notes.append(f"{table} has its own time stamps, so --fps is not used")

    def entries(self) -> Iterator[Entry]:
        for row in self._rows():
            yield Entry(self._folder / row.cells["file"].replace("\\", "/"), row.t, _tilt(row))

    def truth(self) -> Callable[[float], float | None] | None:
        if not (path := self._folder / "truth.csv").exists():
            return None
        times_s, yaws_deg = read_truth(path)

        def yaw_deg_at(t: float) -> float | None:
            yaw_deg = float(np.interp(t, times_s, yaws_deg, math.nan, math.nan))
            return None if math.isnan(yaw_deg) else yaw_deg

        return yaw_deg_at

    def shown_headings(self) -> list[ShownHeading]:
        shown, first_t = [], next(self._rows()).t
        if (path := self._folder / "estimates.csv").exists():
            # Someone may have cut the first rows out of frames.csv.
            row = next((row for row in timed_rows(path, "heading_deg") if row.t >= first_t - ROUNDING_S), None)
            if row and row.t <= first_t + ROUNDING_S:
                north_set = row.cells.get("north_set", "").lower() in ("true", "1")
                shown.append(ShownHeading(first_t, row.number("heading_deg"), north_set))
        if (path := self._folder / "north.csv").exists():
            rows = (row for row in timed_rows(path, "heading_deg") if row.t >= first_t)
            shown += [ShownHeading(row.t, row.number("heading_deg"), True) for row in rows]
        return shown

    def _rows(self) -> Iterator[Row]:
        return timed_rows(self._table, "file", Tilt._fields)

    def _check_table(self) -> None:
        """Find a bad row now, and not an hour into the job."""
        self.frame_count, previous_t, shortest_s, repeats = 0, -math.inf, math.inf, 0
        for row in self._rows():
            if not row.cells.get("file"):
                raise row.fault("it names no file")
            _tilt(row)
            if row.t == previous_t:
                repeats += 1
            else:
                shortest_s = min(shortest_s, row.t - previous_t)
            self.frame_count, previous_t = self.frame_count + 1, row.t
        if repeats > MOST_REPEATED_SHARE * self.frame_count:
            raise InputError(f"{self._table}: {repeats} of its {self.frame_count} times repeat: give t more digits")
        if LONGEST_FRAME_PERIOD_S < shortest_s < math.inf:
            raise InputError(f"{self._table}: t must be in seconds, and no two frames are under {shortest_s:g} apart")
        if len(given := row.cells.keys() & set(Tilt._fields)) == 1:
            raise InputError(f"{self._table} has a column {given.pop()}: give both roll_deg and pitch_deg, or neither")
        unused = [name for name in row.cells if name.startswith(("roll", "pitch")) and name not in Tilt._fields]
        if unused and not _tilt(row):
            self.notes.append(f"{self._table}: not using {' or '.join(unused)}; tilt is read from roll_deg, pitch_deg")


def read_truth(path: Path) -> tuple[Floats, Floats]:
    """The times and the unwrapped yaws of a truth.csv. A yaw that is not known is NaN."""
    pairs = ((row.t, row.number_if_known("yaw_deg")) for row in timed_rows(path, "yaw_deg"))
    table = np.fromiter(pairs, np.dtype((float, 2)))
    times_s, yaws_deg = table[np.diff(table[:, 0], prepend=-np.inf) > 0].T.copy()
    known = ~np.isnan(yaws_deg)
    yaws_deg[known] = _unwrapped_deg(times_s[known], yaws_deg[known])
    return times_s, yaws_deg


def _unwrapped_deg(times_s: Floats, yaws_deg: Floats) -> Floats:
    steps_deg, steps_s, longest_s = np.diff(yaws_deg), np.diff(times_s), LONGEST_WRAP_S
    if steps_s.size and np.ptp(yaws_deg) < 360 and np.median(np.abs(steps_deg)) < 45:
        longest_s = max(longest_s, 2 * float(np.median(steps_s)))  # slow rows, which move gently and stay on one circle
    yaws_deg[1:] -= 360 * np.cumsum(np.round(steps_deg / 360) * (steps_s < longest_s))
    return yaws_deg


def _tilt(row: Row) -> Tilt | None:
    roll_deg, pitch_deg = row.number_if_known("roll_deg"), row.number_if_known("pitch_deg")
    if roll_deg is None or pitch_deg is None:
        return None
    tilt = Tilt(roll_deg, pitch_deg)
    if max(map(abs, tilt)) > 360:
        raise row.fault(f"a roll of {tilt.roll_deg:g} and a pitch of {tilt.pitch_deg:g} are not degrees")
    return tilt
