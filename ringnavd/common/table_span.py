"""The first and last time of a table that may be large and still growing, without reading what lies between."""

import math
import os
from pathlib import Path

END_BYTES = 4096


def time_span_s(path: Path) -> tuple[float, float] | None:
    """Of a CSV file that has a header, and its times in the first column. None if it has no whole row."""
    try:
        with path.open("rb") as file:
            first_row = file.read(END_BYTES).split(b"\n")[1]
            file.seek(max(0, file.seek(0, os.SEEK_END) - END_BYTES))
            last_whole_row = file.read(END_BYTES).split(b"\n")[-2]
        first_s, last_s = (float(row.partition(b",")[0]) for row in (first_row, last_whole_row))
    except (OSError, IndexError, ValueError):
        return None
    return (first_s, last_s) if math.isfinite(last_s - first_s) else None
