# cython: language_level=3
# The attributes are declared in bands.pxd, which mypy does not read.
# mypy: disable-error-code="attr-defined"
"""Holds a picture's bands of detail, in the form that compiled code reads. Compiled by Cython."""

from typing import Any

import cython
import numpy as np
from cython import int as i32
from cython import p_short as p_i16
from cython.cimports.ringnavd.heading.tracking.bands import (
    BANDS,
    CACHE_LINE,
    MARGIN,
    Band,
    first_value,
    line_start,
    padded_size,
)


@cython.cclass
class Bands:
    """The half-size band is at level 1, and the smaller ones follow. Whoever makes them fills them, margins too."""

    def __init__(self, width: i32, height: i32) -> None:
        """For a picture of this size."""
        total: i32 = 0
        level: i32
        for level in range(1, BANDS):
            band = cython.address(self.levels[level])
            band.width, band.height, band.stride = width >> level, height >> level, (width >> level) + 2 * MARGIN
            total += padded_size(band) + CACHE_LINE
        self.memory = np.empty(total, np.int16)
        view: cython.short[::1] = self.memory
        self.start = cython.address(view[0])
        free: p_i16 = self.start
        for level in range(1, BANDS):
            band = cython.address(self.levels[level])
            band.origin = cython.cast(p_i16, line_start(free + MARGIN * band.stride + MARGIN))
            free = first_value(band) + padded_size(band)

    def __getitem__(self, level: i32) -> Any:
        """A view of one band, with its margin."""
        level += BANDS * (level < 0)
        if not 0 < level < BANDS:
            raise IndexError(f"there is no band at level {level}")
        band = cython.address(self.levels[level])
        start: i32 = first_value(band) - self.start
        return self.memory[start : start + padded_size(band)].reshape(-1, band.stride)


def empty_band(width: i32, height: i32) -> Any:
    return np.empty((height + 2 * MARGIN, width + 2 * MARGIN), np.int16)


@cython.cfunc
def band_of(padded: cython.short[:, ::1]) -> Band:
    band = cython.declare(Band)
    band.origin = cython.address(padded[MARGIN, MARGIN])
    band.stride = padded.shape[1]
    band.width = padded.shape[1] - 2 * MARGIN
    band.height = padded.shape[0] - 2 * MARGIN
    return band
