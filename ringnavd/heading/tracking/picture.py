"""A frame at the estimator's own size, with the work that depends on it alone."""

import math
import zlib
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Pixels
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.tracking import filters
from ringnavd.heading.tracking.bands import Bands
from ringnavd.heading.tracking.speckle import without_dots

USUAL_AREA_PX = 320 * 240
MIN_SIDE_PX, MAX_SIDE_PX = 160, filters.MAX_SIDE_PX
HIGH_GAIN_GREY = 48.0
DOTTED_COARSENESS = 0.85  # only a picture with mostly fine detail is worth searching for projected dots
MIN_SHADING = 0.002  # of the brightness for each pixel, away from the rim. A lens's own vignetting has less
BLOCK = 8  # half-size pixels, whose mean is nearly free of noise


class Picture:
    def __init__(self, grey: Pixels) -> None:
        height, width = grey.shape
        self.grey = grey
        self.bands = Bands(width, height)
        self.half = np.empty((height // 2, width // 2), np.uint16)
        self.cleared: tuple[object, Bands] | None = None  # the last mask, and the bands under it
        self._mended = filters.without_snow(grey)
        self.brightest, coarseness = filters.split_bands(self._mended, self.bands, self.half)
        if coarseness < DOTTED_COARSENESS and (plain := without_dots(grey, self.full_band)) is not None:
            self._mended, self.full_band = plain, filters.full_band(plain)
            self.brightest, coarseness = filters.split_bands(plain, self.bands, self.half)
        # Noise gives 0.5 and most scenes over 1. Thin lines give 0.7, and so do a sensor's columns in the dark.
        self.looks_like_noise = coarseness < (0.8 if self.brightest < HIGH_GAIN_GREY else 0.62)
        self._checksum = zlib.crc32(grey[height // 2].data)

    @cached_property
    def full_band(self) -> NDArray[np.int16]:
        """Made on demand, since a frame whose pairs take the shortcut may never need it."""
        band: NDArray[np.int16] = filters.full_band(self._mended)
        return band

    def same_as(self, other: "Picture") -> bool:
        return self._checksum == other._checksum and np.array_equal(self.grey, other.grey)

    def change_px(self, other: "Picture") -> float:
        """About the largest shift that could hide in the difference of the two pictures' shading."""
        rows, columns = (side // BLOCK for side in self.half.shape)
        a, b = (
            one.half[: rows * BLOCK, : columns * BLOCK].reshape(rows, BLOCK, columns, BLOCK).sum(1).sum(2) + 1.0
            for one in (self, other)
        )
        a, b = a / a.mean(), b / b.mean()
        slopes = np.diff(a + b, axis=1) / (4 * BLOCK)
        if slopes[rows // 5 : -rows // 5, columns // 5 : -columns // 5].std() < MIN_SHADING:
            return math.inf
        return math.sqrt(np.square(a - b).mean() / np.square(slopes).mean())

    def precedes(self, other: "Picture") -> bool:
        """A fixed but arbitrary order. Any bias that depends on which frame comes first gets a random sign."""
        if self._checksum != other._checksum:
            return self._checksum < other._checksum
        return self.grey.tobytes() <= other.grey.tobytes()


class Reducer:
    """Makes a camera's frames grey, and about 320x240 in area. Its own output passes through unchanged."""

    def __init__(self, camera: Camera) -> None:
        excess = math.sqrt(camera.width * camera.height / USUAL_AREA_PX)
        self._factor = max(round(excess), 1)
        self._shape = camera.height // self._factor, camera.width // self._factor
        self._resample = not all(MIN_SIDE_PX <= side <= MAX_SIDE_PX for side in self._shape)
        if self._resample:
            size = [min(max(round(side / excess), MIN_SIDE_PX), MAX_SIDE_PX) for side in (camera.width, camera.height)]
            self._factor, self._shape = 1, (camera.height, camera.width)
            self.camera = camera.scaled(size[0] / camera.width, size[1] / camera.height, *size)
        else:
            self.camera = camera.scaled(1 / self._factor, 1 / self._factor, *self._shape[::-1])

    def __call__(self, frame: Pixels) -> Pixels:
        if frame.ndim == 2 and self._factor == 1:
            grey = frame.copy()
        else:
            grey = np.empty(self._shape, np.uint8)
            filters.average_blocks(np.ascontiguousarray(frame).reshape(*frame.shape[:2], -1), self._factor, grey)
        if self._resample:
            from PIL import Image

            size = self.camera.width, self.camera.height
            return np.asarray(Image.fromarray(grey).resize(size, Image.Resampling.BICUBIC))
        return grey
