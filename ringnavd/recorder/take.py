"""One recording, written by a thread of its own from a bounded queue."""

import shutil
import threading
from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from ringnavd.daemon.feed import Feed, Setup
from ringnavd.recorder.shelf import MB, NoRoomError, Shelf
from ringnavd.recorder.shot import Shot
from ringnavd.recorder.writer import RecordingWriter

QUEUED_FRAMES = 90
COMMIT_WHEN_IDLE_S = 0.2


class Take:
    def __init__(
        self, folder: Path, setup: Setup, shelf: Shelf, feed: Feed, earlier: Iterable[Shot] = (), remark: str = ""
    ) -> None:
        """`earlier` is written before anything that is offered. `remark` ends the event that reports the result."""
        self.setup, self.accepting, self.lacked_room = setup, True, False
        self.problem: str | None = None
        self._folder, self._shelf, self._feed, self._remark = folder, shelf, feed, remark
        self._writer = RecordingWriter(folder, setup, partial(shelf.spend, folder))
        self._dropped = 0
        self._queue: SimpleQueue[Shot | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._write_all, args=[earlier], name="recorder", daemon=True)
        self._thread.start()

    @property
    def active(self) -> bool:
        return self._thread.is_alive()

    def offer(self, shot: Shot) -> None:
        """Never waits."""
        if self._queue.qsize() < QUEUED_FRAMES:
            self._queue.put(shot)
        else:
            self._dropped += 1

    def finish(self, problem: str | None = None) -> None:
        """Take no more frames, and write those that are queued. Never waits."""
        if self.accepting:
            self.accepting, self.problem = False, problem
            self._queue.put(None)

    def wait(self) -> None:
        self._thread.join()

    def status(self) -> dict[str, Any]:
        return {
            "name": self._folder.name,
            "path": str(self._folder),
            "frames": self._writer.frames,
            "dropped": self._dropped,
            "bytes": self._writer.size_bytes,
            "duration_s": round(self._writer.duration_s, 3),
            "problem": self.problem,
        }

    def _write_all(self, earlier: Iterable[Shot]) -> None:
        self._shelf.save_index()  # so that this name is not given again after a power cut
        try:
            try:
                for shot in chain(earlier, iter(self._next_shot, None)):
                    self._writer.add(shot)
            finally:
                self.accepting = False
                self._writer.commit()
        except NoRoomError as error:
            self.problem, self.lacked_room = str(error), True
        except OSError as error:
            self.problem = f"cannot write to {self._folder}: {error.strerror}"
        self._queue = SimpleQueue()  # frees what was never written
        self._report()
        self._shelf.finish(self._folder, self._writer.size_bytes)

    def _next_shot(self) -> Shot | None:
        try:
            return self._queue.get(timeout=COMMIT_WHEN_IDLE_S)
        except Empty:
            self._writer.commit()
            return self._queue.get()

    def _report(self) -> None:
        writer, name = self._writer, self._folder.name
        if writer.frames:
            outcome = f"Saved recording {name}: {writer.frames} frames, {writer.duration_s:.1f} s, "
            outcome += f"{writer.size_bytes / MB:.1f} MB, {self._dropped} dropped."
        else:
            shutil.rmtree(self._folder, ignore_errors=True)  # our own folder, and nothing in it can be replayed
            self.problem = self.problem or "no frame arrived"
            outcome = f"Recording {name} is empty, and was not kept."
        cause = f" It stopped because {self.problem}." if self.problem else ""
        troubled = self.problem or self._dropped or self._remark
        self._feed.report("recording", outcome + cause + self._remark, "warning" if troubled else "info")
