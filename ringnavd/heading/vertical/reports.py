"""Whether the reported tilt moves as the pictures do."""

import math
from collections.abc import Callable

from ringnavd.heading.angles import Direction

WINDOW_S = 0.25  # a shorter change is mostly noise and delay
MEMORY_S = 3.0
# The squared difference of the two changes, over their squares: 0 if they agree, 1 behind a gimbal, 2 for a wrong sign.
AGREES, DISAGREES = 0.3, 0.6
ENOUGH_TO_AGREE_RAD, ENOUGH_TO_DISAGREE_RAD = math.radians(1), math.radians(5)


class Agreement:
    def __init__(self) -> None:
        self.verdict: bool | None = None  # None until the vehicle has tilted enough to tell
        self._difference = self._both = 0.0
        self.interrupt()

    def interrupt(self) -> None:
        self._start: tuple[float, Direction] | None = None

    def follow(self, t: float, reported: Direction, take_seen: Callable[[], Direction]) -> None:
        """`take_seen` gives how far the pictures have moved the vertical since it was last called."""
        if self._start is None:
            self._start = t, reported
            take_seen()
            return
        start_t, start = self._start
        if t - start_t < WINDOW_S:
            return
        seen = take_seen()
        said = [new - old for new, old in zip(reported, start, strict=True)]
        fading = math.exp((start_t - t) / MEMORY_S)
        self._difference = fading * self._difference + math.dist(said, seen) ** 2
        self._both = fading * self._both + math.hypot(*said, *seen) ** 2
        self._start = t, reported
        if self._difference > max(DISAGREES * self._both, ENOUGH_TO_DISAGREE_RAD**2):
            self.verdict = False
        enough_rad = ENOUGH_TO_DISAGREE_RAD if self.verdict is False else ENOUGH_TO_AGREE_RAD
        if self._difference < AGREES * self._both and self._both > enough_rad**2:
            self.verdict = True
