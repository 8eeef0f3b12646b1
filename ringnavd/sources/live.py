"""Keeps a real camera open on a thread of its own, and hands over only its newest frame."""

import logging
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing

from ringnavd.errors import InputError
from ringnavd.sources.base import STRAIGHT_AHEAD, Capture, Frame, NoCameraError
from ringnavd.sources.lens import Lens
from ringnavd.sources.settings import DEFAULT_FPS, SourceSettings

REOPEN_AFTER_S = 1.0
STUCK_AFTER_S = 60.0
CLOSE_WAIT_S = 2.0
SMALLEST_STEP_S = 1e-3
OPENING = "waiting for the camera to open"

# Opens the camera, in colour or not, and yields its frames, timed by any clock. It raises InputError when it fails.
Connect = Callable[[bool], Generator[Capture]]

log = logging.getLogger("ringnavd")


def frame_timeout_s(settings: SourceSettings) -> float:
    """How long a working camera may take over one frame."""
    return max(1.0, 3 / (settings.fps or DEFAULT_FPS))


class LiveCamera:
    live = True
    lens: Lens | None = None

    def __init__(self, kind: str, connect: Connect, settings: SourceSettings) -> None:
        self.kind, self.mount = kind, settings.mount or STRAIGHT_AHEAD
        self.notes: list[str] = []
        self._connect, self._overdue_after_s = connect, frame_timeout_s(settings)
        self._arrived = threading.Condition()
        self._closing = threading.Event()
        self._thread: threading.Thread | None = None
        self._newest: Capture | None = None
        self._problem: str | None = None
        self._started_s = self._last_frame_s = self._last_progress_s = time.monotonic()
        self._last_t: float | None = None
        self._last_captured_s = 0.0

    def start(self, colour: bool, warn: Callable[[str], None]) -> None:
        self._started_s = self._last_frame_s = self._last_progress_s = time.monotonic()
        self._thread = threading.Thread(target=self._keep_open, args=[colour], name="camera", daemon=True)
        self._thread.start()

    def read(self, timeout_s: float) -> Capture | None:
        with self._arrived:
            if self._arrived.wait_for(lambda: self._newest, timeout_s):
                capture, self._newest = self._newest, None
                return capture
            problem, now_s = self._problem, time.monotonic()
        if now_s - self._last_progress_s > STUCK_AFTER_S + self._overdue_after_s:
            # Nothing in this process can free a thread that is stuck in a driver. A new process may.
            raise InputError(f"the camera's driver has not answered for {STUCK_AFTER_S:g} s: restart, or else reboot")
        if problem:
            raise NoCameraError(problem)
        if now_s - self._last_frame_s > self._overdue_after_s:
            raise NoCameraError(OPENING if self._last_t is None else "no frames are arriving")
        return None

    def close(self) -> None:
        self._closing.set()
        if self._thread:
            self._thread.join(CLOSE_WAIT_S)

    def _keep_open(self, colour: bool) -> None:
        while not self._closing.is_set():
            try:
                self._relay(colour)
            except InputError as error:
                self._problem = str(error)
            except Exception as error:  # camera libraries raise all kinds, and reopening is the cure for most
                problem = f"the camera failed: {type(error).__name__}: {error}"
                if problem != self._problem:
                    log.exception("the camera failed")
                self._problem = problem
            self._last_progress_s = time.monotonic()
            self._closing.wait(REOPEN_AFTER_S)

    def _relay(self, colour: bool) -> None:
        """One connection. The camera's clock gives the steps in time, and ours bridges its restarts and jumps."""
        offset_s: float | None = None
        with closing(self._connect(colour)) as captures:
            for capture in captures:
                if self._closing.is_set():
                    return
                t = self._next_t(capture, offset_s)
                offset_s, frame = t - capture.frame.t, Frame(capture.frame.pixels, t)
                with self._arrived:
                    unread = self._newest.dropped + 1 if self._newest else 0
                    self._newest = Capture(frame, capture.lens, capture.captured_s, capture.dropped + unread)
                    self._problem, self._last_t, self._last_captured_s = None, t, capture.captured_s
                    self._last_frame_s = self._last_progress_s = time.monotonic()
                    self._arrived.notify()

    def _next_t(self, capture: Capture, offset_s: float | None) -> float:
        if self._last_t is None:
            return max(0.0, capture.captured_s - self._started_s)
        # Not by arrival: the last frame before a stream's silence comes out only when the silence ends.
        elapsed_s = capture.captured_s - self._last_captured_s
        if offset_s is not None:
            t = capture.frame.t + offset_s
            if self._last_t < t < self._last_t + elapsed_s + self._overdue_after_s:
                return t
        return self._last_t + max(elapsed_s, SMALLEST_STEP_S)
