"""Starts and stops recordings, and keeps the last seconds in memory so that they can be saved after the fact."""

import math
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from ringnavd.daemon.controls import RefusedError
from ringnavd.daemon.feed import Feed, Reading, Setup
from ringnavd.heading.estimate import State
from ringnavd.recorder.recent import RecentShots
from ringnavd.recorder.settings import OLD_AFTER_S, RecordingSettings
from ringnavd.recorder.shelf import MB, Shelf
from ringnavd.recorder.shot import Caption, Shot
from ringnavd.recorder.take import Take

LOSS_LASTS_S = 0.5  # a shorter one is a glitch
LOSS_SAVES_APART_S = 60.0
LOSS_SHARE_OF_CAP = 0.5  # what is saved unasked must leave room for what is asked for
NOTHING_RECORDED = {"name": None, "path": None, "frames": 0, "dropped": 0, "bytes": 0, "duration_s": 0, "problem": None}


class Recorder:
    """A context manager that listens to the feed. Its public methods are for threads other than the frame loop's."""

    def __init__(self, settings: RecordingSettings, feed: Feed, folder: Path) -> None:
        self._settings, self._feed, self._shelf = settings, feed, Shelf(folder, settings)
        self._recent: RecentShots | None = None
        self._take: Take | None = None
        self._save: tuple[Take, int] | None = None  # while the last seconds are being saved: their take and length
        self._switching, self._saving = threading.Lock(), threading.Lock()
        self._tracked_s: float | None = None
        self._next_loss_save_s = -math.inf
        self._loss_saver: threading.Thread | None = None
        self._listening = ExitStack()

    def __enter__(self) -> Self:
        self._shelf.open()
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
        recording, recent, save = self._take, self._recent, self._save
        if recording and recording.lacked_room and not recording.active and self._shelf.has_room():
            recording = None  # recordings have been deleted since, so its complaint would be untrue
        take, saved = take or recording, save and save[0].status()
        return {
            "active": bool(recording and recording.active),
            "saving": saved and saved["name"],
            "saving_progress": round(saved["frames"] / save[1], 2) if save and saved else None,
            "recent_s": round(recent.held_s(), 2) if recent else 0.0,
            "recent_age_s": round(recent.age_s(), 1) if recent else None,
        } | (take.status() if take else NOTHING_RECORDED)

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
            if (recent := self._recent) is None:
                raise RefusedError("there are no recent pictures to save")
            age_s = recent.age_s()
            remark = f" Its last frame was {age_s:.0f} s old: none has come since." if age_s > OLD_AFTER_S else ""
            with recent.lent() as loan:
                folder = self._shelf.new_folder(suffix, share)
                take = Take(folder, loan.setup, self._shelf, self._feed, loan.shots, remark)
                self._save = take, max(loan.length, 1)
                take.finish()
                take.wait()
            return take
        finally:
            self._save = None
            self._saving.release()

    def _keep(self, reading: Reading) -> None:
        """On the frame loop's thread."""
        if reading.picture is not None and reading.picture_camera is not None:
            lens = reading.beliefs.lens if reading.beliefs else None
            caption = Caption(
                reading.picture_camera, reading.estimate, reading.tilt, reading.true_yaw_deg, reading.north, lens
            )
            shot, setup, take = Shot(reading.picture, caption), self._feed.setup, self._take
            if self._settings.recent_s:
                self._ring_for(setup, shot).add(shot, setup)
            if take and take.setup is not setup:
                take.finish("the lens changed, or the footage started over")
            elif take and take.accepting:
                take.offer(shot)
        if self._settings.save_on_loss and self._settings.recent_s:
            self._watch_for_loss(reading)

    def _ring_for(self, setup: Setup, shot: Shot) -> RecentShots:
        if self._recent is None or self._recent.shape != shot.picture.shape:
            settings = self._settings
            self._recent = RecentShots(setup, shot.picture.shape, settings.recent_s, settings.recent_cap_mb * MB)
        return self._recent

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
