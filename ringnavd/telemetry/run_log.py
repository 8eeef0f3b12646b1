"""Collects a run's rows in memory, and writes them in batches on a thread of its own."""

import contextlib
import threading
import time
from collections import deque
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ringnavd.common.boot_id import boot_id
from ringnavd.daemon.feed import Feed, Setup
from ringnavd.telemetry import runs
from ringnavd.telemetry.host_health import MEGABYTE, board_name
from ringnavd.telemetry.run_files import RunFiles, settle
from ringnavd.telemetry.tables import COLUMNS, Logged, heading_row
from ringnavd.version import VERSION

BATCH_PERIOD_S = 3.0  # a power cut may cost 5 s, which leaves 2 s for a slow card to finish a write
MAX_WAITING_ROWS = 8192  # a minute of a stalled disk, at 120 frames a second
# A longer run goes on under the next number, so that whole runs can be deleted, and each opens quickly.
RUN_SHARE_OF_CAP = 0.1
MAX_RUN_MB = 50
KEPT_EARLIER_SETUPS = 20
CLOSE_TIMEOUT_S = 5.0


class RunLog:
    """Disk trouble never raises. It shows in `error` and as an event, and each batch tries again."""

    def __init__(self, logs_dir: Path, cap_mb: float, feed: Feed, config: dict[str, Any], started_s: float) -> None:
        self.run: runs.Run | None = None
        self.error: str | None = None
        self._logs_dir, self._cap_bytes = logs_dir, cap_mb * MEGABYTE
        self._max_run_bytes = min(cap_mb * RUN_SHARE_OF_CAP, MAX_RUN_MB) * MEGABYTE
        self._feed, self._config, self._started_s = feed, config, started_s
        self._waiting: deque[tuple[str, str | Logged]] = deque(maxlen=MAX_WAITING_ROWS)
        self._files: RunFiles | None = None
        self._logged_setup: Setup | None = None
        self._logged_until_s = started_s
        self._ended = ""
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_writing, name="run-log", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def add(self, table: str, row: str | Logged) -> None:
        """From any thread. Never waits. A reading becomes text later, so that the frame loop does not pay for it."""
        if len(self._waiting) == MAX_WAITING_ROWS:
            self.error = "the disk is too slow"
        self._waiting.append((table, row))

    def close(self, ended: str) -> None:
        self._ended = ended
        self._closing.set()
        self._thread.join(CLOSE_TIMEOUT_S)

    def _keep_writing(self) -> None:
        closing = False
        while True:
            began_s = time.monotonic()
            self._try_batch()
            if closing:
                break
            closing = self._closing.wait(began_s + BATCH_PERIOD_S - time.monotonic())
        self._end_run(self._ended)

    def _try_batch(self) -> None:
        try:
            self._write_batch()
        except OSError as error:
            if isinstance(error, FileNotFoundError):
                self._end_run("its files were removed")
            if (cause := error.strerror or str(error)) != self.error:
                self.error = cause
                self._feed.report("log", f"Cannot log to {self._logs_dir}: {cause}. The heading carries on.", "warning")
        else:
            if self.error:
                self._feed.report("log", f"Logging again, after a gap: {self.error}.", "warning")
                self.error = None

    def _write_batch(self) -> None:
        batch: dict[str, list[str]] = {table: [] for table in COLUMNS}
        taken_s, batch_bytes = time.monotonic(), 0
        for _ in range(len(self._waiting)):
            table, waiting = self._waiting.popleft()
            row = waiting if isinstance(waiting, str) else heading_row(waiting, self._started_s)
            batch[table].append(row)
            batch_bytes += len(row)

        if self._files and self._files.size_bytes + batch_bytes > self._max_run_bytes:
            self._end_run("it reached its size limit, and goes on in the next run")
        files = self._files or self._begin_run()
        self._logged_until_s = taken_s
        for table, rows in batch.items():
            if rows:
                files.append(table, "".join(rows))
        if (setup := self._feed.setup) != self._logged_setup:
            replaced = [files.header["setup"]] if files.header["setup"]["camera"] else []
            earlier = (files.header["earlier_setups"] + replaced)[-KEPT_EARLIER_SETUPS:]
            files.amend_header(setup=setup.as_json(), earlier_setups=earlier)
            self._logged_setup = setup

    def _begin_run(self) -> RunFiles:
        earlier = runs.list_runs(self._logs_dir)
        previous = {"run": earlier[-1].number, "ended": settle(earlier[-1])} if earlier else None
        runs.delete_oldest(earlier, self._cap_bytes - self._max_run_bytes)
        last_number = max((run.number for run in (*earlier, self.run) if run), default=0)
        run = runs.create_run(self._logs_dir, after=last_number)
        self._logged_setup = self._feed.setup
        header = {
            "format": runs.FORMAT,
            "format_version": runs.FORMAT_VERSION,
            "run": run.number,
            "version": VERSION,
            "ended": None,
            "previous_run": previous,
            "started_uptime_s": round(self._logged_until_s - self._started_s, 3),
            "clock": datetime.now(UTC).isoformat(timespec="seconds"),  # a hint for people: a Pi may not know the date
            "boot_id": boot_id(),
            "board": board_name() or None,
            "setup": self._logged_setup.as_json(),
            "earlier_setups": [],
            "config": self._config,
        }
        self._files, self.run = RunFiles(run, header), run
        return self._files

    def _end_run(self, ended: str) -> None:
        if files := self._files:
            self._files = None
            with contextlib.suppress(OSError), contextlib.closing(files):
                files.amend_header(ended=ended)
