"""Reads a run's tables into arrays, leaving out the rows that a power cut or a bad card has damaged."""

import csv
import math
import shutil
import sys
import tarfile
import tempfile
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.errors import InputError
from ringnavd.telemetry.runs import FORMAT, FORMAT_VERSION, HEADER_FILE, RUN_FILES, Run

MAX_TABLE_MB = 200  # four times what the daemon lets a run grow to
MAX_ARCHIVE_MEMBERS = 100
MAX_MAGNITUDE = 1e12
MAX_LINE_CHARACTERS = 100_000
DAMAGED_LINE = "?"


@dataclass(frozen=True)
class Table:
    """An empty cell, or a column that this version of the format lacks, is NaN or empty text."""

    times_s: Floats  # never falling
    numbers: dict[str, Floats]
    texts: dict[str, list[str]]
    damaged_rows: int
    longest_row_s: float = 2.0  # after a longer pause between rows, nothing is known about the time in between


@dataclass(frozen=True)
class LoggedRun:
    run: Run
    headings: Table
    stats: Table
    links: Table
    events: Table

    @property
    def damaged_rows(self) -> int:
        return sum(table.damaged_rows for table in (self.headings, self.stats, self.links, self.events))


@contextmanager
def unpacked_run(archive_path: Path) -> Iterator[Path]:
    """A run as the dashboard downloads it. Only a run's own files are taken out, and never by the archive's paths."""
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, archive_path.stem.lstrip("."))).mkdir(exist_ok=True)  # it names the run
        try:
            with tarfile.open(archive_path, "r:") as archive:
                for member in islice(archive, MAX_ARCHIVE_MEMBERS):
                    name = PurePosixPath(member.name).name
                    if name in RUN_FILES and member.isfile() and (packed := archive.extractfile(member)):
                        _check_size(name, member.size)
                        if (folder / name).exists():
                            raise InputError(f"{archive_path} holds several runs: unpack it, and name one")
                        with (folder / name).open("wb") as file:
                            shutil.copyfileobj(packed, file)
        except tarfile.TarError as error:
            raise InputError(f"{archive_path} is not a whole tar file: {error}") from None
        if not (folder / HEADER_FILE).exists():
            raise InputError(f"{archive_path} is not a run's log: it has no {HEADER_FILE}")
        yield folder


def read_run(run: Run) -> LoggedRun:
    if run.header.get("format") != FORMAT:
        raise InputError(f"{run.folder} is not a run's log: its {HEADER_FILE} is missing, damaged or unreadable")
    if (version := run.header.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"{run.folder} is in log format {version}, and this ringnavd reads {FORMAT_VERSION}. Upgrade")
    headings = ("yaw_deg", "heading_deg", "rate_dps", "sigma_deg", "epoch", "latency_ms", "dropped", "true_yaw_deg")
    stats = (
        *("camera_fps", "processed_fps", "dropped_fps", "latency_median_ms", "latency_p99_ms", "rss_mb", "peak_rss_mb"),
        *("cpu_percent", "free_memory_mb", "free_disk_mb", "temperature_c", "throttled", "under_voltage"),
    )
    links = ("connected", "sending", "vehicle_yaw_deg", "our_yaw_deg")
    return LoggedRun(
        run,
        _read_table(run, "headings", headings, ["state"]),
        _read_table(run, "stats", stats, []),
        _read_table(run, "links", links, ["name"]),
        _read_table(run, "events", [], ["level", "kind", "message", "exact"]),
    )


def _read_table(run: Run, name: str, number_names: Sequence[str], text_names: Sequence[str]) -> Table:
    path = run.folder / f"{name}.csv"
    numbers, texts, damaged_rows = array("d"), list[str](), 0
    try:
        _check_size(path, path.stat().st_size)
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            # Only in a run that was cut short does a missing line end mean a half-written row.
            lines = (line for line in file if line.strip() and (line[-1] == "\n" or run.header.get("ended")))
            columns = [column.replace('"', "").strip() for column in next(lines, "uptime_s").split(",")]
            if "uptime_s" not in columns:
                raise InputError(f"{path} is not a table of this log: it has no comma-separated uptime_s column")
            number_places = [_place(columns, column) for column in ("uptime_s", *number_names)]
            text_places = [_place(columns, column) for column in text_names]
            for row in csv.reader(DAMAGED_LINE if _would_spoil_other_rows(line) else line for line in lines):
                row.append("")
                values = _parse(row, number_places) if len(row) == len(columns) + 1 else None
                if values:
                    numbers.extend(values)
                    texts.extend(sys.intern(row[place].strip()) for place in text_places)
                else:
                    damaged_rows += 1
    except (OSError, csv.Error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None

    if damaged_rows > 1 and not numbers:
        raise InputError(f"no row of {path} can be read: use the file as the daemon wrote it, with plain numbers")
    times_s, *value_columns = np.frombuffer(numbers).reshape(-1, len(number_places)).T
    for column in value_columns:
        column[np.abs(column) > MAX_MAGNITUDE] = np.nan
    return Table(
        np.maximum.accumulate(times_s),
        dict(zip(number_names, value_columns, strict=True)),
        {column: texts[index :: len(text_names)] for index, column in enumerate(text_names)},
        damaged_rows,
    )


def _would_spoil_other_rows(line: str) -> bool:
    """To csv, a stray quote makes one cell of the rest of the file, and a block of zeros is a cell too long to read."""
    return line.count('"') % 2 == 1 or len(line) > MAX_LINE_CHARACTERS


def _check_size(name: object, size_bytes: int) -> None:
    if size_bytes > MAX_TABLE_MB * 1e6:
        raise InputError(f"{name} is over {MAX_TABLE_MB} MB, which no log is")


def _place(columns: list[str], name: str) -> int:
    """A missing column is read from the empty cell that is added to the end of each row."""
    return columns.index(name) if name in columns else -1


def _parse(row: list[str], places: list[int]) -> list[float] | None:
    try:
        values = [float(row[place] or math.nan) for place in places]
    except ValueError:
        return None
    return values if abs(values[0]) < MAX_MAGNITUDE else None
