"""Writes one run's files so that a power cut, or a disk that fills, leaves them readable."""

import contextlib
import fcntl
import json
import os
import shutil
from pathlib import Path
from typing import Any

from ringnavd.common.boot_id import boot_id
from ringnavd.common.durable import replace_file, sync_folder
from ringnavd.common.folder_lock import lock_folder
from ringnavd.telemetry.host_health import system_text
from ringnavd.telemetry.runs import BLOCK_BYTES, HEADER_FILE, Run
from ringnavd.telemetry.tables import COLUMNS, row

# The unit's ExecStopPost= leaves systemd's verdict on the last process here.
SERVICE_RESULT_FILE = "last-result"
SERVICE_RESULTS = {
    "watchdog": "killed by the watchdog, because the frame loop hung",
    "oom-kill": "killed for want of memory",
    "timeout": "killed, because it took too long to start or stop",
    "signal": "killed by signal {}",
    "core-dump": "crashed with signal {}",
}
MAX_TORN_BYTES = 1 << 20


class RunFiles:
    """Every method may raise OSError."""

    def __init__(self, run: Run, header: dict[str, Any]) -> None:
        self.run, self.header = run, header
        self.size_bytes = BLOCK_BYTES * (len(COLUMNS) + 2)
        self._lock = lock_folder(run.folder, fcntl.LOCK_EX)
        try:
            for table, columns in COLUMNS.items():
                (run.folder / f"{table}.csv").touch()
                self.append(table, row(columns))
            _save_header(run, header)
            sync_folder(run.folder.parent)
        except OSError:
            self.close()
            shutil.rmtree(run.folder, ignore_errors=True)
            raise

    def append(self, table: str, rows: str) -> None:
        """All of the rows reach the disk, or none. Raises FileNotFoundError if someone has removed the run."""
        content = rows.encode()
        with (self.run.folder / f"{table}.csv").open("r+b", buffering=0) as file:
            size_before = file.seek(0, os.SEEK_END)
            try:
                while file.tell() < size_before + len(content):
                    file.write(content[file.tell() - size_before :])
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size_before)
                raise
        self.size_bytes += len(content)

    def amend_header(self, **changes: Any) -> None:
        _save_header(self.run, self.header | changes)
        self.header |= changes

    def close(self) -> None:
        os.close(self._lock)


def settle(run: Run) -> str:
    """Says how an earlier run ended. If it was cut short, notes the cause in it and drops its half-written rows."""
    if run.active or run.header.get("ended") or not run.header:
        return run.ended
    ended = _cause_of_sudden_end(run)
    with contextlib.suppress(OSError):
        for table in COLUMNS:
            with (run.folder / f"{table}.csv").open("r+b") as file:
                tail_start = file.seek(max(0, file.seek(0, os.SEEK_END) - MAX_TORN_BYTES))
                file.truncate(tail_start + file.read().rfind(b"\n") + 1)
        _save_header(run, run.header | {"ended": ended})
    return ended


def _cause_of_sudden_end(run: Run) -> str:
    if run.header.get("boot_id") != boot_id():
        return "the power was cut, or the computer was reset"
    if runtime_folder := os.environ.get("RUNTIME_DIRECTORY"):
        result, _, status = system_text(Path(runtime_folder, SERVICE_RESULT_FILE)).partition(" ")
        if result in SERVICE_RESULTS:
            return SERVICE_RESULTS[result].format(status)
    return "killed or crashed"


def _save_header(run: Run, header: dict[str, Any]) -> None:
    replace_file(run.folder / HEADER_FILE, json.dumps(header, indent=1).encode())
