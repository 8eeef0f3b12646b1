"""Finds the black bars that a recorder or a capture card puts round a picture of another shape."""

import math
from collections import Counter, deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ringnavd.common.arrays import Pixels

BRIGHTEST_BAR_GREY = 28  # video black is 16, and an analogue capture adds noise
EDGE_STEPS_GREY = 6, 16  # in a dim scene and a bright one: more than the ringing that compression leaves by a bar
THINNEST_SHARE, THICKEST_SHARE = 0.015, 0.4  # of the frame, for each bar
SAMPLED_LINES = 64
LOOK_EVERY_S = 1.0
AGREEING_LOOKS = 3


class Crop(NamedTuple):
    """How many pixels to take off each side, and off the top and the bottom."""

    across_px: int = 0
    down_px: int = 0

    def size(self, width: int, height: int) -> tuple[int, int]:
        return width - 2 * self.across_px, height - 2 * self.down_px

    def applied(self, pixels: Pixels) -> Pixels:
        if not any(self):
            return pixels
        height, width = pixels.shape[:2]
        return pixels[self.down_px : height - self.down_px, self.across_px : width - self.across_px].copy()


NO_BARS = Crop()


def bars_in(pixels: Pixels) -> Crop | None:
    """What one frame shows. None if it is too dark at its edges to tell."""
    grey = pixels if pixels.ndim == 2 else pixels[..., 1]
    # Bars of the other pair would darken much of each line, so only the middle of the frame is looked at.
    across_px, down_px = (_bar_px(_middle_lines(lines)) for lines in (grey, grey.T))
    return None if across_px is None or down_px is None else Crop(across_px, down_px)


def agreed_bars(sightings: Iterable[Crop | None]) -> Crop:
    """What most frames show, so that neither a title card nor a dark doorway decides."""
    votes = Counter(crop for crop in sightings if crop is not None)
    barred = Counter({crop: count for crop, count in votes.items() if any(crop)})
    return barred.most_common(1)[0][0] if barred.total() > votes[NO_BARS] else NO_BARS


class BarWatch:
    """For a live camera, which may start in the dark or on a menu.

    A change of lens starts the heading afresh, so bars that have been found are kept, whatever is shown on them later.
    """

    def __init__(self) -> None:
        self._shape: tuple[int, ...] = ()
        self._bars, self._looked_s = NO_BARS, -math.inf
        self._sightings: deque[Crop | None] = deque(maxlen=AGREEING_LOOKS)

    def bars(self, pixels: Pixels, now_s: float) -> Crop:
        if pixels.shape != self._shape:
            self._shape, self._bars, self._looked_s = pixels.shape, NO_BARS, -math.inf
            self._sightings.clear()
        if self._bars == NO_BARS and now_s - self._looked_s >= LOOK_EVERY_S:
            self._sightings.append(bars_in(pixels))
            self._looked_s = now_s
            if all(crop is not None and any(crop) for crop in self._sightings):
                self._bars = agreed_bars(self._sightings)
        return self._bars


def _middle_lines(lines: Pixels) -> Pixels:
    quarter = len(lines) // 4
    return lines[quarter : len(lines) - quarter : max(1, 2 * quarter // SAMPLED_LINES)]


def _bar_px(lines: Pixels) -> int | None:
    """The width of the bar at each end of these lines. Bars come in equal pairs, and end in a straight, sharp edge."""
    length = lines.shape[1]
    # The median passes over an on-screen display, which goggles draw on the bars too.
    ends = np.median(lines[:, [0, -1]], axis=0)
    if ends.max() > BRIGHTEST_BAR_GREY:
        return 0
    levels, black = np.median(lines, axis=0), ends.min()
    step = np.clip((np.median(levels) - black) / 4, *EDGE_STEPS_GREY)
    lit = levels > black + step
    if not lit.any():
        return None
    first, last = int(lit.argmax()), int(lit[::-1].argmax())
    if min(first, last) < THINNEST_SHARE * length:
        return 0
    blur_px = 2 + length // 640
    if abs(first - last) > blur_px or max(first, last) > THICKEST_SHARE * length:
        return None
    for side, side_levels, edge in ((lines, levels, first), (lines[:, ::-1], levels[::-1], last)):
        inner, outer = side[:, edge + blur_px].astype(int), side[:, max(0, edge - blur_px - 1)]
        is_flat = np.ptp(side_levels[: max(1, edge - 4 * blur_px)]) <= step / 3
        is_straight = np.mean(outer <= black + step) > 0.75
        if not (is_flat and is_straight and np.median(inner - outer) > step):
            return None
    return max(first, last)
