"""Joins the frame loop to the server, the links, the logs and the recorder, and runs it until told to stop."""

import logging
import math
import shlex
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ringnavd.common.option_files import default_data_dir
from ringnavd.common.table_span import time_span_s
from ringnavd.common.text import printable
from ringnavd.config import Config
from ringnavd.daemon.camera_loop import CameraLoop
from ringnavd.daemon.controls import RefusedError
from ringnavd.daemon.data_folder import owning
from ringnavd.daemon.deck_loop import DeckLoop
from ringnavd.daemon.loop import Loop
from ringnavd.errors import InputError
from ringnavd.heading.lens.camera import Camera
from ringnavd.links.configured import Links
from ringnavd.links.crazyflie.connection import Crazyflie
from ringnavd.recorder.recorder import Recorder
from ringnavd.server.serve import serve
from ringnavd.server.services import Services
from ringnavd.telemetry.monitor import Telemetry
from ringnavd.telemetry.notify import Notifier
from ringnavd.telemetry.runs import Run, logs_folder
from ringnavd.version import VERSION

log = logging.getLogger("ringnavd")


class Daemon:
    """Making one checks the options and starts nothing. It is also the server's `Controls`."""

    def __init__(self, config: Config, fake_vehicle: bool = False, cf: Crazyflie = None) -> None:
        """`cf` is a script's open connection to a Crazyflie."""
        self._config = config
        self._loop = _new_loop(config, cf)
        self.feed = self._loop.feed
        self._links = Links(config.links, self.feed, config.data_dir, fake_vehicle, cf)
        self._loop.use_links(self._links)
        self._telemetry = Telemetry(config.logs, self.feed, config.data_dir, config.as_json(), self._links.statuses)
        self._recorder = Recorder(config.recording, self.feed, config.recordings_dir)

    def run(self, stop_reason: Callable[[], str | None], started: Callable[[str], object] = lambda url: None) -> None:
        """Run the frame loop on this thread, until there is a reason to stop."""
        config, feed, telemetry, notifier = self._config, self.feed, self._telemetry, Notifier()
        calibration, places = self._loop.new_calibration(self), self._loop.places
        services = Services(feed, self, config.data_dir, telemetry.metrics, telemetry.log_in_use, calibration, places)
        feed.on_event.add(lambda event: log.log(logging.getLevelNamesMapping()[event.level.upper()], event.message))
        with ExitStack() as parts:
            if calibration:
                parts.callback(calibration.cancel)
            # A second daemon must fail before it touches the first one's files, links or camera.
            parts.enter_context(owning(config.data_dir))
            if places:
                parts.enter_context(places)
            url = parts.enter_context(serve(config.server, services))
            for part in (telemetry, self._recorder, self._links, self._loop):
                parts.enter_context(part)
            parts.callback(notifier.stopping)
            notifier.ready()
            log.info("Dashboard: %s%s", url, _how_to_sign_in(config))
            started(url)
            while not (reason := stop_reason()):
                self._loop.step()
                newest = feed.newest
                notifier.loop_passed(newest.problem or newest.estimate.state if newest else "starting")
            telemetry.stop_reason = reason
        log.info("Stopped by %s.", reason)

    def status(self) -> dict[str, Any]:
        newest = self.feed.newest
        return {
            "version": VERSION,
            "estimate": newest.as_json() if newest else None,
            "beliefs": newest.beliefs.as_json() if newest and newest.beliefs else None,
            "telemetry": self._telemetry.as_json(),
            "links": self._links.statuses(),
            "setup": self.feed.setup.as_json(),
            "recording": self._recorder.status(),
            "place": self._loop.places and self._loop.places.status(),
            "locked": self._links.locked(),
            "deck": self._loop.deck_status(),
        }

    def set_heading(self, heading_deg: float, seen_seq: int | None = None) -> None:
        if not math.isfinite(heading_deg):
            raise InputError(f"a heading must be a finite number, not {heading_deg}")
        self._refuse_if_locked("heading")
        self._loop.set_heading(heading_deg, seen_seq)
        self.feed.report("heading", f"The heading was set to {heading_deg % 360:g}°.")

    def confirm_north(self, serial: int | None = None) -> None:
        self._refuse_if_locked("heading")
        self._loop.confirm_north(serial)
        self.feed.report("heading", "The restored heading was confirmed.")

    def set_lens(self, camera: Camera, origin: str) -> None:
        self._refuse_if_locked("lens")
        self._loop.set_lens(camera, origin)

    def start_recording(self) -> dict[str, Any]:
        return self._recorder.start()

    def stop_recording(self) -> dict[str, Any]:
        return self._recorder.stop()

    def save_recent(self) -> dict[str, Any]:
        return self._recorder.save_recent()

    def stored_duration_s(self, path: Path) -> float | None:
        if path.parent == logs_folder(self._config.data_dir):
            return Run.at(path).duration_s
        span_s = time_span_s(path / "frames.csv")
        return round(span_s[1] - span_s[0], 1) if span_s else None

    def _refuse_if_locked(self, what: str) -> None:
        if reason := self._links.locked():
            raise RefusedError(f"the {what} cannot be changed now: {reason}")


def _how_to_sign_in(config: Config) -> str:
    elsewhere = "" if config.data_dir == default_data_dir() else f" --data-dir {shlex.quote(str(config.data_dir))}"
    return printable(f" (`ringnavd status --sign-in{elsewhere}` prints its link)") if config.server.needs_token else ""


def _new_loop(config: Config, cf: Crazyflie) -> Loop:
    if config.source != "deck":
        return CameraLoop(config)
    if not (cf or config.links.crazyflie):
        raise InputError("the AI-deck is read through its Crazyflie: give --crazyflie URI")
    if config.camera or config.fov_deg or config.mount or config.model not in ("default", "gap8"):
        raise InputError("the AI-deck's lens, mount and model are in its firmware: give them to `ringnavd deck build`")
    return DeckLoop(cf)
