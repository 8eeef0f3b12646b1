"""Runs the whole daemon for a short while, and measures the processor time that all its threads spend on a frame."""

import http.client
import logging
import shutil
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ringnavd.config import Config
from ringnavd.daemon.feed import Reading
from ringnavd.daemon.service import Daemon
from ringnavd.links.settings import LinkSettings
from ringnavd.server.settings import ServerSettings
from ringnavd.sources.live import OPENING

CAMERA_OPENS_WITHIN_S = 10.0
SERVER_STARTS_WITHIN_S = 60.0


class DaemonTiming(NamedTuple):
    frame_ms: float | None  # None if no frames came
    status: dict[str, Any]  # the last, as /api/status gives it


def time_daemon(config: Config, frame_count: int, longest_s: float) -> DaemonTiming:
    """With its server, log and buffer, but no link. It works in a scratch folder, and leaves the real one alone."""
    logging.getLogger("ringnavd").addHandler(logging.NullHandler())
    with tempfile.TemporaryDirectory() as scratch:
        with suppress(OSError):
            shutil.copytree(config.data_dir / "lenses", Path(scratch, "lenses"))
        harmless = {"data_dir": Path(scratch), "server": ServerSettings(port=0), "links": LinkSettings(), "loop": True}
        daemon = Daemon(config.model_copy(update=harmless))
        stopwatch = _Stopwatch(frame_count, longest_s)
        daemon.feed.on_reading.add(stopwatch.count)
        daemon.run(stopwatch.stop_reason, stopwatch.start_when_serving)
        return DaemonTiming(stopwatch.frame_ms, daemon.status())


class _Stopwatch:
    def __init__(self, frame_count: int, longest_s: float) -> None:
        self.frame_ms: float | None = None
        self._wanted_frames, self._longest_s = frame_count, longest_s
        self._frames, self._start_cpu_s = 0, 0.0
        self._end_s = time.monotonic() + SERVER_STARTS_WITHIN_S
        self._no_camera_s = time.monotonic() + CAMERA_OPENS_WITHIN_S
        self._serving = threading.Event()

    def start_when_serving(self, url: str) -> None:
        """The server loads on a thread of its own, and that is no part of a frame's cost."""

        def wait() -> None:
            connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=SERVER_STARTS_WITHIN_S)
            with suppress(OSError, http.client.HTTPException), closing(connection):
                connection.request("GET", "/healthz")
                connection.getresponse().read()
            self._serving.set()

        threading.Thread(target=wait, daemon=True).start()

    def count(self, reading: Reading) -> None:
        if reading.problem:
            if reading.problem != OPENING or reading.published_s > self._no_camera_s:
                self._end_s = reading.published_s
        elif self._serving.is_set():
            if self._frames:
                self.frame_ms = 1000 * (time.process_time() - self._start_cpu_s) / self._frames
            else:
                self._start_cpu_s, self._end_s = time.process_time(), reading.published_s + self._longest_s
            self._frames += 1

    def stop_reason(self) -> str | None:
        return "the end of the trial" if self._frames > self._wanted_frames or time.monotonic() > self._end_s else None
