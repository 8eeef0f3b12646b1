"""Takes a sample of the daemon's health once a second, and hands it, the headings and the events to the run's log."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from ringnavd.daemon.feed import Feed
from ringnavd.telemetry import tables
from ringnavd.telemetry.frames import FrameMeter
from ringnavd.telemetry.host_health import HostMeter
from ringnavd.telemetry.redact import redacted
from ringnavd.telemetry.run_log import RunLog
from ringnavd.telemetry.runs import logs_folder
from ringnavd.telemetry.sample import Sample
from ringnavd.telemetry.settings import LogSettings

SAMPLE_PERIOD_S = 1.0
ALARMS = {
    "throttled": ("The processor is being slowed, by heat or a weak supply.", "The processor is at full speed again."),
    "under_voltage": ("The supply voltage is too low.", "The supply voltage has recovered."),
}


class Telemetry:
    """A context manager. Enter it before the frame loop starts. Leave it last, so that it logs how the run ended."""

    def __init__(
        self,
        settings: LogSettings,
        feed: Feed,
        data_dir: Path,
        config: dict[str, Any],
        link_statuses: Callable[[], Sequence[Mapping[str, Any]]] = tuple,
    ) -> None:
        self.newest = Sample(uptime_s=0.0)
        self.stop_reason = ""  # such as "SIGTERM"
        self._settings, self._feed, self._data_dir = settings, feed, data_dir
        self._config, self._link_statuses = config, link_statuses
        self._started_s = time.monotonic()
        self._frames, self._host = FrameMeter(self._started_s), HostMeter(data_dir)
        self._log: RunLog | None = None
        self._listening = ExitStack()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_sampling, name="telemetry", daemon=True)

    def __enter__(self) -> Self:
        self._listening.callback(self._feed.on_reading.add(self._frames.count))
        if self._settings.enabled:
            self._start_log()
        self._thread.start()
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._stopping.set()
        self._thread.join()
        self._listening.close()
        if self._log:
            stopped = f"stopped ({self.stop_reason})" if self.stop_reason else "stopped"
            failed = isinstance(error, Exception)
            self._log.close(f"failed ({type(error).__name__}: {redacted(str(error))})" if failed else stopped)

    def as_json(self) -> dict[str, Any]:
        """`telemetry` in /api/status."""
        sample = self.newest
        return {name: getattr(sample, name) for name in tables.SAMPLE_FIELDS}

    def metrics(self) -> bytes:
        from ringnavd.telemetry.prometheus import metrics_text  # prometheus_client costs memory, and few use it

        return metrics_text(self.newest, self._feed.newest, self._link_statuses())

    def log_in_use(self) -> Path | None:
        return self._log.run.folder if self._log and self._log.run else None

    def _start_log(self) -> None:
        feed, started_s = self._feed, self._started_s
        log = RunLog(logs_folder(self._data_dir), self._settings.cap_mb, feed, redacted(self._config), started_s)
        for event in feed.events():
            log.add("events", tables.event_row(event, started_s))
        self._listening.callback(feed.on_event.add(lambda event: log.add("events", tables.event_row(event, started_s))))
        self._listening.callback(feed.on_reading.add(lambda reading: log.add("headings", tables.Logged.of(reading))))
        log.start()
        self._log = log

    def _keep_sampling(self) -> None:
        due_s = self._started_s + SAMPLE_PERIOD_S
        while not self._stopping.wait(due_s - time.monotonic()):
            self._take_sample()
            due_s = max(due_s + SAMPLE_PERIOD_S, time.monotonic() + SAMPLE_PERIOD_S / 2)

    def _take_sample(self) -> None:
        now_s, before, log = time.monotonic(), self.newest, self._log
        self.newest = sample = Sample(
            uptime_s=round(now_s - self._started_s, 3),
            run=log.run.number if log and log.run else None,
            log_error=log.error if log else None,
            **self._frames.measure(now_s),
            **self._host.measure(),
        )
        for field, (began, ended) in ALARMS.items():
            if getattr(sample, field) and not getattr(before, field):
                self._feed.report("host", began, "warning")
            elif getattr(before, field) and getattr(sample, field) is False:
                self._feed.report("host", ended)
        if log:
            reading = self._feed.newest
            log.add("stats", tables.stats_row(sample, reading.beliefs if reading else None))
            for status in self._link_statuses():
                log.add("links", tables.link_row(status, sample.uptime_s))
