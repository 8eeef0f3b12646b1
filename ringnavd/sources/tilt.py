"""The vehicle's recent roll and pitch, so that each frame gets the tilt of its own moment."""

import math
import threading
from collections import deque
from typing import NamedTuple

from ringnavd.heading.angles import wrap_deg

KEPT_SAMPLES = 512
MAX_AGE_S = 0.25


class Tilt(NamedTuple):
    roll_deg: float
    pitch_deg: float


class TiltHistory:
    """Links add samples from their threads, and the frame loop looks them up. Times are `time.monotonic()`."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, Tilt]] = deque(maxlen=KEPT_SAMPLES)
        self._lock = threading.Lock()

    def add(self, at_s: float, roll_deg: float, pitch_deg: float) -> None:
        """A sample that is not finite, or no later than the last, is left out."""
        with self._lock:
            in_order = not self._samples or at_s > self._samples[-1][0]
            if in_order and all(map(math.isfinite, (at_s, roll_deg, pitch_deg))):
                self._samples.append((at_s, Tilt(roll_deg, pitch_deg)))

    def at(self, at_s: float) -> Tilt | None:
        """Interpolated between the samples on either side, else the nearer one. None if none is recent enough."""
        before = after = None
        with self._lock:
            for sample in reversed(self._samples):
                if sample[0] <= at_s:
                    before = sample
                    break
                after = sample
        near = [sample for sample in (before, after) if sample and abs(sample[0] - at_s) <= MAX_AGE_S]
        if len(near) < 2:
            return near[0][1] if near else None
        (start_s, start), (end_s, end) = near
        share = (at_s - start_s) / (end_s - start_s)
        return Tilt(*(wrap_deg(a + share * wrap_deg(b - a)) for a, b in zip(start, end, strict=True)))
