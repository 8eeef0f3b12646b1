"""How far each sighting is from where the lens, the poses and its cell's nearness put it, and the slopes of that."""

import numpy as np

from ringnavd.calibration.lens_model import (
    BEND,
    BEND_MORE,
    CX,
    CY,
    LENS_SIZE,
    LOG_ASPECT,
    LOG_FOCAL,
    READOUT_S,
    focals_px,
    forward_part,
)
from ringnavd.calibration.sightings import Sightings
from ringnavd.common.arrays import Floats

MIN_FACING = 0.05  # a point that is further round than this from where it was seen is behind the camera


class Projection:
    """For a few views at a time, which keeps the arrays small. They are (..., view, slot, cell).

    A miss has two parts, each in standard deviations of the tracker's error.
    """

    def __init__(self, sightings: Sightings, views: slice, lens: Floats, other_from_view: Floats) -> None:
        fx, fy = focals_px(lens)
        focals = np.array([fx, fy, fx, fy])[:, None, None, None]
        self._lens, self._focals = lens, (fx, fy)
        self._skews = sightings.skews_px_per_s[:, views] / focals
        centred = sightings.places_px[:, views] - lens[[CX, CY, CX, CY], None, None, None]
        places = centred / focals - lens[READOUT_S] * self._skews
        self._here, self._there = places[:2], places[2:]
        self._squares = np.square(self._here).sum(axis=0), np.square(self._there).sum(axis=0)
        self._here_slope, self._there_slope = (
            2 * (lens[BEND] + 2 * lens[BEND_MORE] * square) * place
            for square, place in zip(self._squares, (self._here, self._there), strict=True)
        )
        # The lens is taken as flat about the pixel where the cell was seen, so projecting needs no iteration.
        self._height = forward_part(lens, self._squares[1]) - (self._there_slope * self._there).sum(axis=0)
        ray = np.array([*self._here, forward_part(lens, self._squares[0])])
        self._length = np.sqrt(np.square(ray).sum(axis=0))
        self._rotation = np.moveaxis(other_from_view[..., :3, :3], (2, 3), (0, 1))[..., None]
        self._turned = sum(self._rotation[:, axis] * ray[axis] for axis in range(3))
        self._step = np.moveaxis(other_from_view[..., :3, 3], 2, 0)[..., None] * self._length
        self._whitener = sightings.whiteners[:, views] * np.array([fx, fy, fy])[:, None, None, None]

    def misses(self, nearness: Floats) -> tuple[Floats, Floats]:
        """The misses for this nearness (view, cell), and their slopes with it."""
        self._nearness = nearness[:, None]
        self._point = point = self._turned + self._nearness * self._step
        depth = np.maximum(point[2] - (self._there_slope * point[:2]).sum(axis=0), MIN_FACING)
        self._flat, scale = point[:2] / depth, self._height / depth
        self._landed = self._flat * self._height
        self._whitened_flat = along = self._whiten(*self._flat)
        first, shear, second = self._whitener
        x_slope, y_slope = self._there_slope
        self._by_point = scale * np.array(
            [
                [first + along[0] * x_slope, along[1] * x_slope],
                [shear + along[0] * y_slope, second + along[1] * y_slope],
                -along,
            ]
        )
        return self._whiten(*(self._landed - self._there)), (self._by_point * self._step[:, None]).sum(axis=0)

    def step_slopes(self) -> Floats:
        """Of the last misses, with the step of a cell whose nearness is 1."""
        return np.asarray(self._by_point * self._length)

    def slopes(self) -> Floats:
        """Of the last misses: with a spin and a step of the point in the other view's axes, then with the lens."""
        by_point, point = self._by_point, self._point
        out = np.empty((6 + LENS_SIZE, *by_point.shape[1:]))
        for axis in range(3):
            after, before = (axis + 1) % 3, (axis + 2) % 3
            out[axis] = point[after] * by_point[before] - point[before] * by_point[after]
        out[3:6] = self.step_slopes() * self._nearness
        by_ray = [sum(by_point[row] * self._rotation[row, axis] for row in range(3)) for axis in range(3)]
        by_x, by_y = (by_ray[axis] + by_ray[2] * self._here_slope[axis] for axis in range(2))
        # The tangent turns with the lens and with the pixel. That is slight, but the fit slides away without it.
        beyond, (here, there), lens = self._landed - self._there, self._squares, self._lens
        outward, flat = (beyond * self._there).sum(axis=0), self._whitened_flat
        tilt = 2 * (lens[BEND] + 2 * lens[BEND_MORE] * there) * beyond + 8 * lens[BEND_MORE] * outward * self._there
        first, shear, second = self._whitener
        by_there = [flat * tilt[0] - np.array([first, 0 * first]), flat * tilt[1] - np.array([shear, second])]
        by_lens = out[6:]
        by_lens[LOG_ASPECT] = self._whiten(0 * first, beyond[1]) - by_y * self._here[1] - by_there[1] * self._there[1]
        by_lens[LOG_FOCAL] = self._whiten(beyond[0], 0 * first) - by_x * self._here[0] - by_there[0] * self._there[0]
        by_lens[LOG_FOCAL] += by_lens[LOG_ASPECT]
        by_lens[CX] = -(by_x + by_there[0]) / self._focals[0]
        by_lens[CY] = -(by_y + by_there[1]) / self._focals[1]
        by_lens[BEND] = by_ray[2] * here + flat * (there + 2 * outward)
        by_lens[BEND_MORE] = by_ray[2] * here**2 + flat * there * (there + 4 * outward)
        by_lens[READOUT_S] = -sum(by * skew for by, skew in zip([by_x, by_y, *by_there], self._skews, strict=True))
        return out

    def _whiten(self, x: Floats, y: Floats) -> Floats:
        first, shear, second = self._whitener
        return np.array([first * x + shear * y, second * y])
