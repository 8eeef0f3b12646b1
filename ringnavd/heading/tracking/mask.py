"""Where in the picture something is fixed to the camera, and the tally of evidence that this comes from."""

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Singles
from ringnavd.heading.tracking import still_edges
from ringnavd.heading.tracking.bands import Bands
from ringnavd.heading.tracking.inputs import CELLS
from ringnavd.heading.tracking.picture import Picture

Flags = NDArray[np.bool_]

MEMORY = 12.0  # comparisons. More would be surer, and slower to follow a shadow
# An edge is fixed once it has stood still in this share of the comparisons, and this many more to rule out chance.
# The share is low because figures that change are alike only now and then.
FIXED_SHARE, FIXED_MARGIN = 0.25, 1.0
# Chance leaves points and thin lines, and the sharp border of a plain patch is no wider. So a thin edge must lead a
# higher share, and have been there in an older frame too. A lead never falls below zero, so the past does not delay it.
THIN_SHARE, THIN_LEAD, MOST_LEAD = 0.4, 1.5, 4.0
PLAIN_RADIUS = 8  # in half-size pixels
BLANK_WEIGHT = 0.4  # dirt shows no edge against what is as dark as itself, so a place without one says little
VANISHING_WEIGHT = 3.0  # what outlasts a scene that vanishes is fixed, with no second look
MIN_CHANGED_SHARE = 0.25  # of the edges. Noise and a few changing figures account for less
BLACKOUT = 4  # times darker from one frame to another, which no turn to a plain wall makes it
MAX_LEFT, TEXT_LEVEL = 0.18, 16 * 120  # text and guards take less of the picture, and text is brighter, in sixteenths
MIN_AREA = 0.002  # of the picture. A few specks do no harm, and are not worth the time
NO_FLOW = np.zeros((2, CELLS), np.float32)
GRID_STEP = 4  # half-size pixels to a square of `Mask.grid`


class Mask:
    """Never changed once made, so that both frames of a pair are cleared alike."""

    def __init__(self, hidden: Flags, like: Picture) -> None:
        """`hidden` is a plane of `still_edges`."""
        self.keep: Singles = (~hidden).astype(np.float32)
        rows, columns = (side // GRID_STEP for side in like.half.shape)
        squares = still_edges.inside(self.keep)[: rows * GRID_STEP, : columns * GRID_STEP]
        self.grid: Singles = 1 - squares.reshape(rows, GRID_STEP, columns, GRID_STEP).mean(axis=1).mean(axis=2)
        # For the full and the half-size band, 1 where nothing that is hidden reaches.
        self.clear = [np.ones_like(band) for band in (like.full_band, like.bands[1])]
        far, margin = ~still_edges.inside(_grown(hidden)), (len(like.full_band) - len(like.grey)) // 2
        for clear, inner in zip(self.clear, (far.repeat(2, 1).repeat(2, 0), far), strict=True):
            clear[margin:, margin:][: inner.shape[0], : inner.shape[1]] = inner

    def bands(self, picture: Picture) -> Bands:
        """The full-size band is narrow enough to be left as it is, and `clear` steers round what is in it."""
        if picture.cleared is None or picture.cleared[0] is not self:
            picture.cleared = self, still_edges.without_edges(picture.half, self.keep)
        return picture.cleared[1]


class Tally:
    """For each place, how often its edge stood still when it should have moved."""

    def __init__(self, like: Picture) -> None:
        self._stood, self._asked, self._lead = still_edges.new_planes(3, like.half)
        self._room = still_edges.new_planes(still_edges.COMPARISON_PLANES, like.half)

    def add_movement(
        self, a: Picture, b: Picture, flow_px: Singles, older: Picture | None = None, too_soon: bool = False
    ) -> None:
        """The camera turned, by a flow (2, cells). An edge that lies along the flow looks the same either way.

        An object that the camera circles keeps its place between near frames, but not since an `older` one. It is
        `too_soon` while no frame is old enough to show that, and then only the border of a plain patch counts as thin.
        """
        still, follows, before, after = still_edges.compare_edges(a.half, b.half, flow_px, self._room)
        followed = still * follows
        stood, asked = still - followed, (BLANK_WEIGHT + (1 - BLANK_WEIGHT) * before * after) * (1 - followed)
        long_stood = stood * _beside_a_plain_patch(before + after > 0) if too_soon else stood
        if older and stood.mean() > MIN_AREA:
            lasted, _, had_edge, _ = still_edges.compare_edges(older.half, b.half, NO_FLOW, self._room)
            long_stood, stood = long_stood * lasted, stood * (1 - had_edge + lasted)
        np.clip(self._lead + long_stood - THIN_SHARE * asked, 0, MOST_LEAD, out=self._lead)
        self._add(stood, asked)

    def add_vanishing(self, a: Picture, b: Picture) -> bool:
        """If the first frame's detail is mostly gone from the second, the rest is fixed. Returns whether it was."""
        still, _, before, after = still_edges.compare_edges(a.half, b.half, NO_FLOW, self._room)
        if np.count_nonzero(before > after) <= np.count_nonzero(after):
            return False
        # Against black, outlined text has other edges than it had against the scene. But so have noise and hot pixels.
        text_on_black = BLACKOUT * b.half.mean() < a.half.mean() and b.half.max() > TEXT_LEVEL
        fixed = after if text_on_black and still_edges.inside(after).mean() < MAX_LEFT else still
        self._add(VANISHING_WEIGHT * fixed, VANISHING_WEIGHT * fixed)
        return True

    def add_change(self, a: Picture, b: Picture) -> bool:
        """The camera has moved, but it is not known how. Returns whether enough edges changed to bear that out."""
        still, _, before, after = still_edges.compare_edges(a.half, b.half, NO_FLOW, self._room)
        edges = np.maximum(before, after)
        if float((edges - still).sum()) < MIN_CHANGED_SHARE * float(edges.sum()):
            return False
        self._add(still, BLANK_WEIGHT + (1 - BLANK_WEIGHT) * before * after)
        return True

    def mask(self, like: Picture) -> Mask | None:
        fixed = self._stood > FIXED_SHARE * self._asked + FIXED_MARGIN
        cores = ~_grown(~fixed) | (self._lead > THIN_LEAD)
        return Mask(_grown(cores), like) if np.count_nonzero(cores) > MIN_AREA * cores.size else None

    def _add(self, stood: Singles, asked: Singles) -> None:
        kept = 1 - asked / np.float32(MEMORY)
        for tally, news in ((self._stood, stood), (self._asked, asked)):
            tally *= kept
            tally += news


def _beside_a_plain_patch(edges: Flags) -> Flags:
    for _ in range(PLAIN_RADIUS):
        edges = _grown(edges)
    near = ~edges
    for _ in range(PLAIN_RADIUS + 3):
        near = _grown(near)
    return near


def _grown(plane: Flags) -> Flags:
    """By one pixel in every direction. The pad keeps the rows apart."""
    flat = plane.ravel()
    for step in (1, plane.shape[1]):
        grown = flat.copy()
        grown[step:] |= flat[:-step]
        grown[:-step] |= flat[step:]
        flat = grown
    return flat.reshape(plane.shape)
