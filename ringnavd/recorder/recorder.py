"""Starts and stops recordings, and keeps the last seconds in memory so that they can be saved after the fact."""

import math
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from ringnavd.daemon.controls import RefusedError
from ringnavd.daemon.feed import Feed, Reading
from ringnavd.heading.estimate import State
from ringnavd.recorder.recent import RecentShots
from ringnavd.recorder.settings import RecordingSettings
from ringnavd.recorder.shelf import MB, Shelf
from ringnavd.recorder.shot import Shot
from ringnavd.recorder.take import Take

LOSS_LASTS_S = 0.5  # a shorter one is a glitch
LOSS_SAVES_APART_S = 60.0
LOSS_SHARE_OF_CAP = 0.5  # what is saved unasked must leave room for what is asked for
NOTHING_RECORDED = {"name": None, "path": None, "frames": 0, "dropped": 0, "bytes": 0, "duration_s": 0, "problem": None}


class Recorder:
    """A context manager that listens to the feed. Its public methods are for threads other than the frame loop's."""

    def __init__(self, settings: RecordingSettings, feed: Feed, folder: Path) -> None:
        self._settings, self._feed, self._shelf = settings, feed, Shelf(folder, settings)
        self._recent = RecentShots(feed.setup, settings.recent_s, settings.recent_cap_mb * MB)
        self._take: Take | None = None
        self._saving_name: str | None = None
        self._switching, self._saving = threading.Lock(), threading.Lock()
        self._tracked_s: float | None = None
        self._next_loss_save_s = -math.inf
        self._loss_saver: threading.Thread | None = None
        self._listening = ExitStack()

    def __enter__(self) -> Self:
        self._listening.enter_context(self._recent)
        self._listening.callback(self._feed.on_reading.add(self._keep))
        return self

    def __exit__(self, *_: object) -> None:
        self._listening.close()
        if self._loss_saver:
            self._loss_saver.join()
        with self._switching, self._saving:
            if self._take:
                self._take.finish()
                self._take.wait()

    def status(self, take: Take | None = None) -> dict[str, Any]:
        take = take or self._take
        active = bool(self._take and self._take.active)
        return {"active": active, "saving": self._saving_name, "recent_s": round(self._recent.held_s(), 2)} | (
            take.status() if take else NOTHING_RECORDED
        )

    def start(self) -> dict[str, Any]:
        with self._switching:
            if self._take and self._take.active:
                raise RefusedError(f"recording {self._take.status()['name']} is already running")
            newest = self._feed.newest
            if newest is None or newest.picture is None:
                cause = "an AI-deck sends none" if self._feed.setup.kind == "deck" else newest and newest.problem
                raise RefusedError(f"there are no pictures to record: {cause or 'none has arrived'}")
            folder = self._shelf.new_folder("")
            self._take = Take(folder, self._feed.setup, self._shelf, self._feed)
            self._feed.report("recording", f"Recording to {folder}.")
            return self.status()

    def stop(self) -> dict[str, Any]:
        with self._switching:
            if not (self._take and self._take.active):
                stopped = self._take and self._take.problem
                raise RefusedError("no recording is running" + (f": it stopped because {stopped}" if stopped else ""))
            self._take.finish()
            self._take.wait()
            return self.status()

    def save_recent(self) -> dict[str, Any]:
        return self.status(self._save_recent("-recent", share=1.0))

    def _save_recent(self, suffix: str, share: float) -> Take:
        if not self._saving.acquire(blocking=False):
            raise RefusedError("the last seconds are being saved already")
        try:
            shots, setup = self._recent.snapshot()
            if not shots:
                raise RefusedError("there are no recent pictures to save")
            folder = self._shelf.new_folder(suffix, share)
            self._saving_name = folder.name
            take = Take(folder, setup, self._shelf, self._feed, shots)
            shots.clear()  # each picture is freed as it is written, while the buffer fills with new ones
            take.finish()
            take.wait()
            return take
        finally:
            self._saving_name = None
            self._saving.release()

    def _keep(self, reading: Reading) -> None:
        """On the frame loop's thread."""
        if reading.picture is not None and reading.picture_camera is not None:
            shot = Shot(reading.picture, reading.picture_camera, reading.estimate, reading.tilt, reading.true_yaw_deg)
            setup, take = self._feed.setup, self._take
            self._recent.add(shot, setup)
            if take and take.setup is not setup:
                take.finish("the lens changed, or the footage started over")
            elif take and take.accepting:
                take.offer(shot)
        if self._settings.save_on_loss and self._settings.recent_s:
            self._watch_for_loss(reading)

    def _watch_for_loss(self, reading: Reading) -> None:
        state, now_s = reading.estimate.state, reading.published_s
        if state == State.TRACKING:
            self._tracked_s = now_s
        elif state == State.STARTING or (state == State.NO_CAMERA and not self._feed.setup.live):
            self._tracked_s = None
        elif self._tracked_s is not None and now_s - self._tracked_s >= LOSS_LASTS_S:
            self._tracked_s = None
            if now_s >= self._next_loss_save_s:
                self._next_loss_save_s = now_s + LOSS_SAVES_APART_S
                self._loss_saver = threading.Thread(target=self._save_loss, name="recorder", daemon=True)
                self._loss_saver.start()

    def _save_loss(self) -> None:
        try:
            self._save_recent("-loss", LOSS_SHARE_OF_CAP)
        except RefusedError as refusal:
            self._feed.report("recording", f"The loss of tracking was not saved: {refusal}.", "warning")
