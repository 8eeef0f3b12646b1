"""PX4's .ulg log."""

import io
from pathlib import Path

import numpy as np
from pyulog import ULog

from ringnavd.replay.logs.flight_log import SHORTEST_STEP_S, EulerSamples, OnProgress, Readings, cut_short_note
from ringnavd.sources.attitudes import is_unit

MESSAGE_HEADER_BYTES = 3
PROGRESS_EVERY_READS = 10_000


class _WatchedFile(io.BufferedReader):
    """pyulog reads a whole log in one call, and passes over a last message that is cut short in silence."""

    def __init__(self, path: Path, on_progress: OnProgress) -> None:
        super().__init__(io.FileIO(path))
        self.is_cut, self._reads, self._on_progress = False, 0, on_progress

    def read(self, size: int | None = -1, /) -> bytes:
        content = super().read(size)
        self.is_cut |= len(content) < (size or 0) and (bool(content) or size != MESSAGE_HEADER_BYTES)
        self._reads += 1
        if self._reads % PROGRESS_EVERY_READS == 0:
            self._on_progress(self.tell())
        return content


def read(path: Path, on_progress: OnProgress) -> Readings:
    with _WatchedFile(path, on_progress) as file:
        log = ULog(file, ["vehicle_attitude"])
    if not log.data_list:
        return EulerSamples().readings()
    columns = log.data_list[0].data
    # Newer logs also say when the gyro was sampled, which is a little before the estimate was published.
    sampled = "timestamp_sample" in columns and columns["timestamp_sample"].all()
    times_s = columns["timestamp_sample" if sampled else "timestamp"] / 1e6
    kept = np.flatnonzero(np.diff(times_s // SHORTEST_STEP_S, prepend=-1))
    wxyz = np.stack([columns[f"q[{index}]"][kept] for index in range(4)], axis=1, dtype=float)
    sound = is_unit(wxyz)
    notes = [cut_short_note(path)] if file.is_cut else []
    return Readings(times_s[kept][sound], wxyz[sound], notes)
