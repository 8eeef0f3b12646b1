"""Turns pixels of more than 8 bits into 8, so that the scene keeps its contrast."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Pixels

SENSOR_DEPTHS_BITS = (8, 10, 12, 14, 16)
NARROW_GREY_LEVELS = 64
LEAST_SPAN_COUNTS = 32
SAMPLED_SIDE_PX = 128

Counts = NDArray[np.integer[Any]]  # a frame as it was stored


class ToneMap:
    """A 16-bit file often holds a sensor's 10 or 12 bits. A thermal camera's counts lie in a narrow, drifting range."""

    def __init__(self, least_bits: int = 8) -> None:
        self._bits, self._span = least_bits, 0.0

    def learn(self, sample: Counts) -> None:
        brightest = int(sample.max())
        self._bits = max(self._bits, next((bits for bits in SENSOR_DEPTHS_BITS if brightest < 1 << bits), 16))
        self._span = max(self._span, _range(sample)[1])

    def applied(self, counts: Counts, colour: bool) -> Pixels:
        """With `colour`, a grey frame gets three equal channels."""
        pixels = cast(Pixels, counts) if counts.dtype == np.uint8 else self._grey(counts)
        return np.dstack([pixels] * 3) if colour and pixels.ndim == 2 else pixels

    def _grey(self, counts: Counts) -> Pixels:
        shift = self._bits - 8
        if self._span >= NARROW_GREY_LEVELS << shift:
            grey = counts >> shift
            return grey.clip(0, 255, out=grey).astype(np.uint8)
        # The gain is never raised for one frame, or a closed shutter's noise would fill the scale.
        middle, span = _range(counts)
        light = counts.astype(np.float32)
        light -= middle
        light *= 224 / max(span, self._span, LEAST_SPAN_COUNTS)
        light += 128
        return light.clip(0, 255, out=light).astype(np.uint8)


def _range(counts: Counts) -> tuple[float, float]:
    """The middle and the width of the range that the scene fills, without dead pixels and small hot spots."""
    step = max(1, max(counts.shape) // SAMPLED_SIDE_PX)
    low, high = np.percentile(counts[::step, ::step], [2, 98]).tolist()
    return (low + high) / 2, high - low
