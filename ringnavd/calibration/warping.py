"""Redraws one view as another would have seen it, so that the tracker has only parallax left to measure.

The tracker is made for neighbouring frames. Across a wide lens, or a large roll, it is several times less accurate.
"""

from dataclasses import replace

import numpy as np

from ringnavd.calibration.matching import Match
from ringnavd.common.arrays import Floats, Pixels
from ringnavd.heading.lens.camera import Camera

GRID_PX = 5
EDGE_PX = 7  # a cell this near the other view's edge holds pixels that were made up


class Warper:
    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        columns, rows = (np.arange(0.0, side + GRID_PX, GRID_PX) for side in (camera.width, camera.height))
        self._grid_rays = camera.rays(np.dstack(np.meshgrid(columns, rows)))
        self._across, self._down = (
            np.maximum(1 - np.abs(np.arange(side)[:, None] - knots) / GRID_PX, 0).astype(np.float32)
            for side, knots in ((camera.width, columns), (camera.height, rows))
        )
        self._last_px = np.array([camera.width, camera.height]) - 1.001

    def warp(self, other: Pixels, other_from_view: Floats) -> tuple[Pixels, Floats]:
        """The redrawn picture, and where in `other` each point of a coarse grid came from."""
        rays = self._grid_rays @ other_from_view.T
        rays[..., 2] = np.maximum(rays[..., 2], 0.05)
        grid = self._camera.pixels(rays).clip(-1000, 1000)
        x, y = (
            (self._down @ grid[..., axis].astype(np.float32) @ self._across.T).clip(0, float(self._last_px[axis]))
            for axis in range(2)
        )
        left, top, width = np.floor(x), np.floor(y), self._camera.width
        first, flat = (top * width + left).astype(np.intp), other.ravel().astype(np.float32)
        corners = [flat[offset:].take(first) for offset in (0, 1, width, width + 1)]
        x -= left
        above, below = (west + (east - west) * x for west, east in (corners[:2], corners[2:]))
        return (above + (below - above) * (y - top) + 0.5).astype(np.uint8), grid

    def unwarp(self, match: Match, grid: Floats) -> Match:
        """A match with the redrawn picture, as one with the original."""
        x, y, dx, dy, xx, xy, yy = match.cells.astype(float)
        seen = (np.array([x + dx, y + dy]).clip(0, self._last_px[:, None]) / GRID_PX).T
        (column, row), (right, down) = seen.astype(int).T, (seen % 1).T[..., None]
        corner = grid[row, column]
        by_x, by_y = grid[row, column + 1] - corner, grid[row + 1, column] - corner
        twist = grid[row + 1, column + 1] - corner - by_x - by_y
        places = corner + by_x * right + by_y * down + twist * right * down
        area = np.maximum(by_x[:, 0] * by_y[:, 1] - by_x[:, 1] * by_y[:, 0], 1e-3)
        back = (np.array([[by_y[:, 1], -by_x[:, 1]], [-by_y[:, 0], by_x[:, 0]]]) * GRID_PX / area).T
        certainty = back.swapaxes(1, 2) @ np.array([[xx, xy], [xy, yy]]).T @ back
        inside = ((places > EDGE_PX) & (places < self._last_px - EDGE_PX)).all(axis=1) & (area > 1)
        places = np.where(inside, places.T, [x, y])
        cells = [x, y, *(places - [x, y]), *(certainty[:, [0, 0, 1], [0, 1, 1]].T * inside)]
        return replace(match, cells=np.array(cells, np.float32))
