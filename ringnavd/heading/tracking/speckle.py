"""Takes out the bright dots that a depth camera projects. They lie too close together for a mask."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Pixels

REACH_PX = 3  # a dot, or two that touch, are narrower than twice this
DOT_GREY = 16  # above what lies behind
MIN_DOT_SHARE = 0.01  # of the pixels. The mask copes with fewer
MIN_EXCESS = 3  # of bright detail over dark. Noise and most scenes have as much of each
ACROSS, DOWN, DIAGONALS = (0, 1), (1, 0), [(1, 1), (1, -1)]


def without_dots(grey: Pixels, full_band: NDArray[np.int16]) -> Pixels | None:
    """None unless the picture is strewn with them."""
    sample, level = full_band[::4], 16 * DOT_GREY
    bright = np.count_nonzero(sample > level)
    if bright < MIN_DOT_SHARE * sample.size or bright < MIN_EXCESS * np.count_nonzero(sample < -2 * level):
        return None
    # A thin bright line is narrow too, but it is long one way.
    lines = np.maximum.reduce([_opened(grey, [way]) for way in (ACROSS, DOWN, *DIAGONALS)])
    opened = _opened(grey, [ACROSS, DOWN])
    dots, narrow = (np.count_nonzero(grey - without > DOT_GREY) for without in (lines, opened))
    return opened if dots > max(MIN_DOT_SHARE * grey.size, narrow / 2) else None


def _opened(grey: Pixels, ways: list[tuple[int, int]]) -> Pixels:
    """A morphological opening: the darkest nearby, then the brightest of that."""
    padded = np.pad(grey, 2 * REACH_PX, mode="edge")
    flat = padded.ravel()
    picks: list[Callable[..., object]] = [np.minimum, np.maximum]
    for pick in picks:
        for down, across in ways * REACH_PX:
            step, last = down * padded.shape[1] + across, flat
            flat = last.copy()
            pick(flat[step:], last[:-step], out=flat[step:])
            pick(flat[:-step], last[step:], out=flat[:-step])
    return np.ascontiguousarray(flat.reshape(padded.shape)[2 * REACH_PX : -2 * REACH_PX, 2 * REACH_PX : -2 * REACH_PX])
