"""Notices a camera that has stopped, but goes on handing out the old pictures in its few buffers."""

import zlib
from collections import deque
from itertools import pairwise

from ringnavd.common.arrays import Pixels

MAX_BUFFERS = 8
SAMPLED_ROWS = 16


class StaleCycle:
    """To the estimator that looks like a vehicle that rocks, but a sensor's noise never lets two frames come again."""

    def __init__(self) -> None:
        self._checksums: deque[int] = deque(maxlen=MAX_BUFFERS + 1)  # of the last pictures, without direct repeats
        self._held: Pixels | None = None
        self._cycling = False

    def steadied(self, pixels: Pixels) -> Pixels:
        """The frame itself or, while the camera cycles, the last one before that showed, which reads as frozen."""
        checksum = zlib.crc32(pixels[:: max(len(pixels) // SAMPLED_ROWS, 1)].tobytes())
        if checksum not in self._checksums:
            self._cycling = False
            self._checksums.append(checksum)
        elif not self._cycling and checksum != self._checksums[-1]:
            self._cycling = (self._checksums[-1], checksum) in pairwise(self._checksums)
            self._checksums.append(checksum)
            if self._cycling and self._held is not None:
                self._held = self._held.copy()  # the caller may write the next frame into the same array
        if not self._cycling or self._held is None:
            self._held = pixels
        return self._held
