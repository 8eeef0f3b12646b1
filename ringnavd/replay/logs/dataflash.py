"""ArduPilot's .bin log."""

import math
import mmap
from pathlib import Path
from typing import Any

import numpy as np
from pymavlink.DFReader import DFReader_binary

from ringnavd.replay.logs.flight_log import EulerSamples, OnProgress, Readings, cut_short_note

MESSAGE_START = b"\xa3"
PROGRESS_EVERY_BYTES = 1 << 20


class _StreamingReader(DFReader_binary):  # type: ignore[misc]
    """pymavlink would first index every message, at 40 bytes each, and follow the time, the mode and the parameters."""

    def _skip(self, *arguments: Any, **options: Any) -> None:
        pass

    init_arrays = init_arrays_fast = init_clock = _add_msg = _skip


def read(path: Path, on_progress: OnProgress) -> Readings:
    found = {"ATT": EulerSamples(), "ANG": EulerSamples()}
    with _StreamingReader(str(path)) as reader:
        end = shown = 0
        while (message := reader.recv_msg()) is not None:
            if (samples := found.get(message.fmt.name)) is not None:
                at_s = message.TimeUS / 1e6 if "TimeUS" in message.fmt.colhash else message.TimeMS / 1e3
                samples.add(at_s, *map(math.radians, (message.Roll, message.Pitch, message.Yaw)))
            if (end := reader.offset) - shown > PROGRESS_EVERY_BYTES:
                reader.data_map.madvise(mmap.MADV_DONTNEED)  # or the whole file comes to count as our memory
                on_progress(shown := end)
        is_cut = reader.data_map[end : end + 1] == MESSAGE_START
    # ANG is the same attitude, logged more often since 4.6. A quadplane logs it only while it hovers.
    seconds = {name: len(np.unique(samples.times_s // 1)) for name, samples in found.items()}
    readings = found["ANG" if seconds["ANG"] > 0.95 * seconds["ATT"] else "ATT"].readings()
    if is_cut:
        readings.notes.append(cut_short_note(path))
    return readings
