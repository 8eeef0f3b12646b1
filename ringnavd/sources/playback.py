"""Plays footage at the speed at which it was taken."""

import time
from collections import deque
from collections.abc import Callable, Generator

from ringnavd.errors import InputError
from ringnavd.sources.base import Capture, Footage, Frame, NoCameraError
from ringnavd.sources.lens import Lens
from ringnavd.sources.settings import DEFAULT_FPS, SourceSettings

MAX_CATCH_UP_S = 0.25
# Small frames cost a fraction as much when several are read in a row, while the reader's code is still in the cache.
READ_AHEAD_S, READ_AHEAD_FRAMES = 0.001, 16


class Playback:
    """No frame is ever dropped: on a machine that cannot keep up, the footage plays slowly."""

    live = False

    def __init__(self, footage: Footage, settings: SourceSettings) -> None:
        self.kind, self.mount, self.notes = footage.kind, footage.mount, footage.notes
        self.lens: Lens | None = footage.lens
        self._footage, self._settings, self._truth = footage, settings, footage.truth()
        self._captures: Generator[Capture] | None = None
        self._ahead: deque[Capture | InputError] = deque()
        self._clock_offset_s: float | None = None

    def start(self, colour: bool, warn: Callable[[str], None]) -> None:
        self._captures = self._laps(colour, warn)

    def read(self, timeout_s: float) -> Capture | None:
        if not (self._ahead or self._read_ahead()):
            time.sleep(timeout_s)
            raise NoCameraError("the footage has ended; --loop plays it over and over")
        if isinstance(capture := self._ahead[0], InputError):
            raise capture
        now_s = time.monotonic()
        if self._clock_offset_s is None or now_s - (capture.frame.t + self._clock_offset_s) > MAX_CATCH_UP_S:
            self._clock_offset_s = now_s - capture.frame.t
        wait_s = capture.frame.t + self._clock_offset_s - now_s
        if wait_s > 0:
            time.sleep(min(wait_s, timeout_s))
        if wait_s > timeout_s:
            return None
        self._ahead.popleft()
        return Capture(capture.frame, capture.lens, time.monotonic(), 0, capture.true_yaw_deg, capture.starts_over)

    def close(self) -> None:
        if self._captures:
            self._captures.close()

    def _read_ahead(self) -> bool:
        """False once the footage has ended. A fault waits for its turn, behind the good frames."""
        assert self._captures is not None
        end_s = time.thread_time() + READ_AHEAD_S  # not the clock's time, which a viewer's thread would use up
        try:
            for capture in self._captures:
                self._ahead.append(capture)
                if len(self._ahead) == READ_AHEAD_FRAMES or time.thread_time() > end_s:
                    break
        except InputError as fault:
            self._ahead.append(fault)
        return bool(self._ahead)

    def _laps(self, colour: bool, warn: Callable[[str], None]) -> Generator[Capture]:
        """Time goes on from lap to lap."""
        shift_s, starts_over, skip = 0.0, False, warn if self._settings.skip_bad_frames else None
        while True:
            count, first_t = 0, 0.0
            for count, frame in enumerate(self._footage.frames(colour, skip, warn), start=1):
                true_yaw_deg = self._truth(frame.t) if self._truth else None
                first_t = frame.t if count == 1 else first_t
                shifted = Frame(frame.pixels, frame.t + shift_s, frame.tilt)
                yield Capture(shifted, self._footage.lens, 0.0, 0, true_yaw_deg, starts_over and count == 1)
            if not (self._settings.loop and count):
                return
            shift_s += (frame.t - first_t) * count / (count - 1) if count > 1 else 1 / DEFAULT_FPS
            starts_over = True
