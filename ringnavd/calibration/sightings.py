"""The table that the fit explains: some cells of each view, and where a few other views saw them."""

from functools import lru_cache

import numpy as np

from ringnavd.calibration.collector import Collector
from ringnavd.calibration.matching import Match
from ringnavd.calibration.warping import Warper
from ringnavd.common.arrays import Floats
from ringnavd.heading.tracking.picture import Picture

NEIGHBOURS = (1, -1, 2, -2, 3, -3)  # what each slot holds at first
REVISIT_SLOTS = (4, 5)  # these give way to views of the same place from another time
SLOTS = len(NEIGHBOURS)
CELLS = 96  # the better of every two: neighbouring cells overlap, so the other adds little
NOISE_FLOOR_PX = 0.15


class Sightings:
    """Each array is (view, slot, cell), after its own first axis. An empty slot names its own view."""

    def __init__(self, collector: Collector) -> None:
        self.views, self.camera, self._matcher = collector.views, collector.camera, collector.match
        count = len(self.views)
        self._picture = lru_cache(maxsize=12)(lambda index: Picture(collector.views[index].grey))
        self.others = np.repeat(np.arange(count)[:, None], SLOTS, axis=1)
        self.places_px = np.zeros((4, count, SLOTS, CELLS), np.float32)  # x and y here, then in the other view
        self.skews_px_per_s = np.zeros_like(self.places_px)  # how each moves for a second of the shutter's readout
        self.whiteners = np.zeros((3, count, SLOTS, CELLS), np.float32)  # xx, xy and yy of a triangular matrix
        self._chosen = np.zeros((count, CELLS), int)
        for view in range(count):
            self.fill(view, self._first_matches(view))

    def match(self, view: int, other: int) -> Match | None:
        return self._matcher(self._picture(view), self._picture(other))

    def match_warped(self, view: int, other: int, warper: Warper, other_from_view: Floats) -> Match | None:
        """Its `flow` is what that rotation leaves unexplained."""
        redrawn, grid = warper.warp(self.views[other].grey, other_from_view)
        match = self._matcher(self._picture(view), Picture(redrawn))
        return match and warper.unwarp(match, grid)

    def neighbour(self, view: int, slot: int) -> int | None:
        other = view + NEIGHBOURS[slot]
        return other if 0 <= other < len(self.views) and self.views[other].stretch == self.views[view].stretch else None

    def fill(self, view: int, found: dict[int, tuple[int, Match]]) -> None:
        """Replace a view's slots with these other views and their matches. Its cells are chosen once."""
        if not self._chosen[view].any():
            merit = np.zeros(2 * CELLS)
            for _, match in found.values():
                xx, xy, yy = match.cells[4:]
                merit += np.log1p(np.maximum(xx + yy + xx * yy - xy * xy, 0))
            self._chosen[view] = 2 * np.arange(CELLS) + merit.reshape(CELLS, 2).argmax(axis=1)
        self.others[view], self.whiteners[:, view] = view, 0
        for slot, (other, match) in found.items():
            self.put(view, slot, other, match)

    def put(self, view: int, slot: int, other: int, match: Match) -> None:
        x, y, dx, dy, xx, xy, yy = match.cells[:, self._chosen[view]].astype(float)
        here, there = np.array([x, y]), np.array([x + dx, y + dy])
        self.others[view, slot] = other
        self.places_px[:, view, slot] = *here, *there
        self.skews_px_per_s[:, view, slot] = *self._skew(view, here), *self._skew(other, there)
        # Add the floor to the covariance, without inverting a matrix that is singular for an edge.
        floored = NOISE_FLOOR_PX**2 * np.maximum(xx * yy - xy * xy, 0)
        xx, xy, yy = np.array([xx + floored, xy, yy + floored]) / (1 + NOISE_FLOOR_PX**2 * (xx + yy + floored))
        shear = xy / np.sqrt(xx + 1e-9)
        self.whiteners[:, view, slot] = np.sqrt(xx), shear, np.sqrt(np.maximum(yy - shear * shear, 0))

    def _first_matches(self, view: int) -> dict[int, tuple[int, Match]]:
        found = {}
        for slot in range(min(REVISIT_SLOTS)):
            if (other := self.neighbour(view, slot)) is not None and (match := self.match(view, other)):
                # The frames in between say roughly where it must be, which rules out a slip along a repeating pattern.
                expected_px = self.views[other].pan_px - self.views[view].pan_px
                if np.linalg.norm(match.shift_px - expected_px) < 15 + 0.35 * np.linalg.norm(expected_px):
                    found[slot] = other, match
        return found

    def _skew(self, view: int, places_px: Floats) -> Floats:
        """A sensor is read line by line across its short side, whichever way up the picture is shown."""
        axis = int(self.camera.height <= self.camera.width)
        lateness = places_px[axis] / (2 * self._matcher.middle_px[axis]) - 0.5
        return np.asarray(self.views[view].flow_per_s.T @ self._matcher.terms(places_px) * lateness)
