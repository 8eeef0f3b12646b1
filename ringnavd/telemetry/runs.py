"""The folder of logged runs: what it holds, and how it is kept under its cap. docs/telemetry.md has the format."""

import contextlib
import json
import os
import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ringnavd.common.folder_lock import is_locked
from ringnavd.common.table_span import time_span_s
from ringnavd.errors import InputError

FORMAT = "ringnavd-log"
FORMAT_VERSION = 1
HEADER_FILE = "run.json"
RUN_FILES = (HEADER_FILE, "headings.csv", "stats.csv", "links.csv", "events.csv")
MAX_HEADER_BYTES = 1 << 20
MAX_RUNS = 1000
BLOCK_BYTES = 4096  # the least that a file takes on the disk
RUN_NAME = re.compile(r"run-([0-9]{1,18})")

# What a run that records no end, and that no daemon is writing, is taken to mean. That depends on where it was found.
CUT_SHORT = "cut short, with no clean stop"
COPIED = "no end is recorded: it was copied while running, or stopped without warning"
DOWNLOADED = "still running when it was downloaded"  # each run fills in the end of the one before


@dataclass(frozen=True)
class Run:
    folder: Path
    number: int
    unended: str = CUT_SHORT

    @classmethod
    def at(cls, folder: Path, unended: str = COPIED) -> "Run":
        """A run that may have been copied elsewhere, under any name."""
        number = cls(folder, 0).header.get("run")
        return cls(folder, number if isinstance(number, int) else 0, unended)

    @property
    def name(self) -> str:
        return self.folder.name

    @cached_property
    def header(self) -> dict[str, Any]:
        """run.json, or nothing if it is missing or damaged."""
        with contextlib.suppress(OSError, ValueError, RecursionError), (self.folder / HEADER_FILE).open("rb") as file:
            if isinstance(header := json.loads(file.read(MAX_HEADER_BYTES)), dict):
                return header
        return {}

    @cached_property
    def size_bytes(self) -> int:
        try:
            return BLOCK_BYTES + sum(max(file.stat().st_size, BLOCK_BYTES) for file in self.folder.iterdir())
        except OSError:
            return 0

    @property
    def active(self) -> bool:
        """A daemon is writing it."""
        return is_locked(self.folder)

    @property
    def ended(self) -> str:
        """In words. For a run that could not say so itself, the next run fills this in."""
        return str(self.header.get("ended") or ("still running" if self.active else self.unended))

    @property
    def duration_s(self) -> float | None:
        span_s, started_s = time_span_s(self.folder / "stats.csv"), self.header.get("started_uptime_s", 0)
        return round(max(0, span_s[1] - started_s), 1) if span_s and isinstance(started_s, int | float) else None

    def as_json(self) -> dict[str, Any]:
        setup = self.header.get("setup")
        return {
            "run": self.number,
            "name": self.name,
            "size_bytes": self.size_bytes,
            "active": self.active,
            "duration_s": self.duration_s,
            "ended": self.ended,
            "source": setup.get("source") if isinstance(setup, dict) else None,
            "clock": self.header.get("clock"),
        }


def logs_folder(data_dir: Path) -> Path:
    return data_dir / "logs"


def list_runs(logs_dir: Path, unended: str = CUT_SHORT) -> list[Run]:
    """Oldest first. Anything else that someone keeps in the folder is ignored, and so never deleted."""
    try:
        with os.scandir(logs_dir) as entries:
            names = [RUN_NAME.fullmatch(entry.name) for entry in entries if entry.is_dir(follow_symlinks=False)]
    except FileNotFoundError:
        return []
    runs = (Run(logs_dir / name[0], int(name[1]), unended) for name in names if name)
    return sorted(runs, key=lambda run: run.number)


def create_run(logs_dir: Path, after: int) -> Run:
    logs_dir.mkdir(parents=True, exist_ok=True)
    while True:
        after += 1
        run = Run(logs_dir / f"run-{after:06d}", after)
        with contextlib.suppress(FileExistsError):  # something that is no run has this name
            run.folder.mkdir()
            return run


def delete_run(run: Run) -> None:
    if run.active:
        raise InputError(f"{run.name} is still being written")
    shutil.rmtree(run.folder)


def delete_oldest(runs: list[Run], keep_bytes: float) -> None:
    excess_bytes, excess_runs = sum(run.size_bytes for run in runs) - keep_bytes, len(runs) + 1 - MAX_RUNS
    for run in runs:
        if excess_bytes <= 0 and excess_runs <= 0:
            return
        with contextlib.suppress(InputError, OSError):
            delete_run(run)
            excess_bytes, excess_runs = excess_bytes - run.size_bytes, excess_runs - 1
