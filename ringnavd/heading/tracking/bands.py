# cython: language_level=3
# The attributes are declared in bands.pxd, which mypy does not read.
# mypy: disable-error-code="attr-defined"
"""Holds a picture's bands of detail, in the form that compiled code reads. Compiled by Cython."""

from typing import Any

import cython
import numpy as np
from cython import int as i32
from cython import p_short as p_i16
from cython.cimports.ringnavd.heading.tracking.bands import BANDS, CACHE_LINE, MARGIN, Band, line_start


@cython.cclass
class Bands:
    """Whoever makes them fills them, and sets their margins to zero."""

    def __init__(self, width: i32, height: i32, first: i32 = 0) -> None:
        """For a picture of this size. The bands before `first` are left empty."""
        sizes = cython.declare(i32[BANDS])
        total: i32 = 0
        level: i32
        for level in range(BANDS):
            band = cython.address(self.levels[level])
            band.width, band.height = (width >> level) * (level >= first), (height >> level) * (level >= first)
            band.stride = band.width + 2 * MARGIN
            sizes[level] = band.stride * (band.height + 2 * MARGIN)
            total += sizes[level] + CACHE_LINE
        self.memory = np.empty(total, np.int16)
        view: cython.short[::1] = self.memory
        self.start = cython.address(view[0])
        free: p_i16 = self.start
        for level in range(BANDS):
            band = cython.address(self.levels[level])
            above: i32 = MARGIN * band.stride + MARGIN
            band.origin = cython.cast(p_i16, line_start(free + above))
            free = band.origin - above + sizes[level]

    def __getitem__(self, level: i32) -> Any:
        """A view of one band, with its margin."""
        band = cython.address(self.levels[cython.cast(i32, range(BANDS)[level])])
        start: i32 = band.origin - MARGIN * band.stride - MARGIN - self.start
        return self.memory[start : start + band.stride * (band.height + 2 * MARGIN)].reshape(-1, band.stride)


@cython.cfunc
def band_of(padded: cython.short[:, ::1]) -> Band:
    band = cython.declare(Band)
    band.origin = cython.address(padded[MARGIN, MARGIN])
    band.stride = padded.shape[1]
    band.width = padded.shape[1] - 2 * MARGIN
    band.height = padded.shape[0] - 2 * MARGIN
    return band
