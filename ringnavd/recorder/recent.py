"""The last seconds, in memory."""

import threading
from collections import deque
from typing import Self

from ringnavd.daemon.feed import Setup
from ringnavd.recorder.shot import Shot

PACK_EVERY_S = 0.2


class RecentShots:
    """Inside `with`, a thread packs what the frame loop adds. If it lags, the cap holds fewer seconds."""

    def __init__(self, setup: Setup, span_s: float, cap_bytes: float) -> None:
        self._setup, self._span_s, self._cap_bytes = setup, span_s, cap_bytes
        self._packed: deque[Shot] = deque()  # all older than any in _raw
        self._raw: deque[Shot] = deque()
        self._size_bytes = 0
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._packer = threading.Thread(target=self._keep_packing, name="packer", daemon=True)

    def __enter__(self) -> Self:
        self._packer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._packer.join()

    def add(self, shot: Shot, setup: Setup) -> None:
        if not self._span_s:
            return
        shot = shot.off_heap()
        with self._lock:
            if setup is not self._setup:  # one recording has one lens
                self._setup, self._packed, self._raw, self._size_bytes = setup, deque(), deque(), 0
            self._raw.append(shot)
            self._size_bytes += shot.size_bytes
            while (oldest := self._packed or self._raw) and (
                self._size_bytes > self._cap_bytes or shot.estimate.t - oldest[0].estimate.t >= self._span_s
            ):
                self._size_bytes -= oldest.popleft().size_bytes

    def snapshot(self) -> tuple[list[Shot], Setup]:
        with self._lock:
            return [*self._packed, *self._raw], self._setup

    def held_s(self) -> float:
        with self._lock:
            oldest, newest = self._packed or self._raw, self._raw or self._packed
            return newest[-1].estimate.t - oldest[0].estimate.t if oldest else 0.0

    def _keep_packing(self) -> None:
        while not self._closing.wait(PACK_EVERY_S):
            for _ in range(len(self._raw)):
                self._pack_oldest()

    def _pack_oldest(self) -> None:
        with self._lock:
            if not self._raw:
                return
            shot = self._raw[0]
        packed = shot.packed()
        with self._lock:
            if self._raw and self._raw[0] is shot:
                self._packed.append(packed)
                self._size_bytes += packed.size_bytes - self._raw.popleft().size_bytes
