"""The last seconds, in a ring of pictures that is allocated once."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ringnavd.daemon.feed import Setup
from ringnavd.recorder.shot import Caption, Shot


class Loan(NamedTuple):
    shots: Iterator[Shot]  # oldest first; each picture is good until the next is asked for
    length: int
    setup: Setup


class RecentShots:
    """For one size of picture. The frame loop adds, and one other thread at a time may borrow."""

    def __init__(self, setup: Setup, shape: tuple[int, ...], span_s: float, cap_bytes: float) -> None:
        self.shape, self._setup, self._span_s = shape, setup, span_s
        self._pictures = np.empty((max(int(cap_bytes // np.prod(shape)), 1), *shape), np.uint8)
        # The slot freed last is used first, so those that the span never needs are never touched, and cost no memory.
        self._free = list(reversed(range(len(self._pictures))))
        self._held: deque[tuple[int, Caption]] = deque()
        self._lent: set[int] = set()
        self._freed_on_return: set[int] = set()
        self._added_s = time.monotonic()
        self._lock = threading.Lock()

    def add(self, shot: Shot, setup: Setup) -> None:
        """Never waits. If every slot is still to be saved, the shot is not kept."""
        held, oldest_t = self._held, shot.caption.estimate.t - self._span_s
        with self._lock:
            if setup is not self._setup:  # one recording has one lens
                self._setup, oldest_t = setup, math.inf
            while held and (held[0][1].estimate.t <= oldest_t or not (self._free or held[0][0] in self._lent)):
                slot, _ = held.popleft()
                (self._freed_on_return.add if slot in self._lent else self._free.append)(slot)
            if self._free:
                slot = self._free.pop()
                self._pictures[slot] = shot.picture
                held.append((slot, shot.caption))
                self._added_s = time.monotonic()

    def held_s(self) -> float:
        with self._lock:
            return self._held[-1][1].estimate.t - self._held[0][1].estimate.t if self._held else 0.0

    def age_s(self) -> float:
        """Of the newest shot."""
        return time.monotonic() - self._added_s

    @contextmanager
    def lent(self) -> Iterator[Loan]:
        """What it holds now. Nothing is copied, and the ring goes on filling behind the borrower."""
        with self._lock:
            held, setup = list(self._held), self._setup
            self._lent = {slot for slot, _ in held}

        def shots() -> Iterator[Shot]:
            for slot, caption in held:
                yield Shot(self._pictures[slot], caption)
                self._take_back({slot})

        try:
            yield Loan(shots(), len(held), setup)
        finally:
            self._take_back(set(self._lent))

    def _take_back(self, slots: set[int]) -> None:
        with self._lock:
            self._lent -= slots
            self._free += self._freed_on_return & slots
            self._freed_on_return -= slots
