"""The camera's picture as a JPEG, made only when someone asks and shared between those who do."""

import base64
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import simplejpeg

from ringnavd.common.arrays import Singles
from ringnavd.daemon.feed import Feed

MIN_INTERVAL_S = 1 / 16
POLL_S = 0.02
JPEG_QUALITY = 75
FAINTEST_FIXED = 0.1  # a tint that nobody could see is not worth sending


@dataclass(frozen=True)
class Picture:
    seq: int
    captured_s: float
    encoded_s: float
    jpeg: bytes
    cells: Singles
    fixed: dict[str, Any] | None

    def as_json(self) -> dict[str, Any]:
        age_ms = round((time.monotonic() - self.captured_s) * 1000, 1)
        return {"seq": self.seq, "age_ms": age_ms, "cells": self.cells, "fixed": self.fixed}


class PictureCache:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._last: Picture | None = None

    def newest(self) -> Picture | None:
        """None while the source has no picture: an AI-deck, or a camera that is missing."""
        reading, last, now_s = self._feed.newest, self._last, time.monotonic()
        if reading is None or reading.picture is None:
            return None
        if last is None or (last.seq != reading.seq and now_s - last.encoded_s >= MIN_INTERVAL_S):
            colours = "RGB" if reading.picture.ndim == 3 else "GRAY"
            jpeg = simplejpeg.encode_jpeg(np.atleast_3d(reading.picture), JPEG_QUALITY, colours, fastdct=True)
            cells = np.empty(0, np.float32) if reading.cells is None else reading.cells.round(2)
            fixed = None if reading.fixed is None or reading.fixed.max() < FAINTEST_FIXED else _packed(reading.fixed)
            self._last = Picture(reading.seq, reading.captured_s, now_s, jpeg, cells, fixed)
        return self._last

    def due_in_s(self) -> float:
        """How long to wait before asking again for a newer picture."""
        return max(POLL_S, self._last.encoded_s + MIN_INTERVAL_S - time.monotonic()) if self._last else POLL_S


def _packed(grid: Singles) -> dict[str, Any]:
    """As JSON numbers, its 1,200 squares would cost as much as the JPEG."""
    squares = (grid * 255).astype(np.uint8).tobytes()
    return {"rows": grid.shape[0], "columns": grid.shape[1], "base64": base64.b64encode(squares).decode()}
