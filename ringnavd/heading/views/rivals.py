# cython: language_level=3
"""Whether a patch has a rival near it in its own picture, upright or turned half round. Compiled by Cython."""

from typing import Any

import cython
import numpy as np
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython.cimports.libc.math import sqrtf

RADIUS = cython.declare(cython.const[cython.int], 6)  # of a patch, in the band's pixels
SIDE = cython.declare(cython.const[cython.int], 13)  # twice the radius, and one
OWN_PEAK = cython.declare(cython.const[cython.int], 2)  # this near, a patch resembles only itself
FIRST_REACH = cython.declare(cython.const[cython.int], 7)  # most rivals are near, so the search widens by steps
REACH_GROWTH = cython.declare(cython.const[cython.int], 5)


@cython.final
@cython.cclass
class Rivals:
    """Places are in the pixels of a band with its margin."""

    band: cython.float[:, ::1]
    gains: cython.float[:, ::1]  # what gives the patch with this top left corner unit energy
    patch: cython.float[::1]
    sums: cython.float[::1]

    def __init__(self, band: Any) -> None:
        self.band = band.astype(np.float32)
        totals = np.pad(np.square(band, dtype=np.float64), (1, 0)).cumsum(axis=0).cumsum(axis=1)
        energies = totals[SIDE:, SIDE:] - totals[:-SIDE, SIDE:] - totals[SIDE:, :-SIDE] + totals[:-SIDE, :-SIDE]
        self.gains = (1 / np.sqrt(energies + SIDE * SIDE)).astype(np.float32)
        self.patch = np.empty(SIDE * SIDE, np.float32)
        self.sums = np.empty(2 * band.shape[1], np.float32)

    def likeness(
        self, x: i32, y: i32, other: cython.short[:, ::1], other_x: f32, other_y: f32, warp: cython.double[:, :]
    ) -> float:
        """The correlation of the patch about (x, y) with its warped match in another band, or 0 past an edge."""
        if not (RADIUS <= x < self.band.shape[1] - RADIUS and RADIUS <= y < self.band.shape[0] - RADIUS):
            return 0.0
        both: f32 = 0
        energy: f32 = SIDE * SIDE
        down: i32
        across: i32
        for down in range(-RADIUS, RADIUS + 1):
            for across in range(-RADIUS, RADIUS + 1):
                at_x: f32 = other_x + warp[0, 0] * across + warp[0, 1] * down
                at_y: f32 = other_y + warp[1, 0] * across + warp[1, 1] * down
                if not (0 <= at_x < other.shape[1] - 1 and 0 <= at_y < other.shape[0] - 1):
                    return 0.0
                column, row = cython.cast(i32, at_x), cython.cast(i32, at_y)
                top: f32 = other[row, column] + (other[row, column + 1] - other[row, column]) * (at_x - column)
                low: f32 = other[row + 1, column] + (other[row + 1, column + 1] - other[row + 1, column]) * (
                    at_x - column
                )
                value: f32 = top + (low - top) * (at_y - row)
                both += value * self.band[y + down, x + across]
                energy += value * value
        return float(both * self.gains[y - RADIUS, x - RADIUS] / sqrtf(energy))

    def any_as_like(self, x: i32, y: i32, likeness: f32, reach: i32) -> bool:
        """Whether anything within `reach` correlates this well with the patch about (x, y), which must be inside."""
        i: i32
        for i in range(SIDE * SIDE):
            self.patch[i] = self.band[y - RADIUS + i // SIDE, x - RADIUS + i % SIDE]
        needed: f32 = likeness / self.gains[y - RADIUS, x - RADIUS]
        near: i32 = min(FIRST_REACH, reach)
        while not self.search(x - RADIUS, y - RADIUS, near, needed):
            if near == reach:
                return False
            near = min(REACH_GROWTH * near, reach)
        return True

    @cython.cfunc
    def search(self, own_left: i32, own_top: i32, reach: i32, needed: f32) -> cython.bint:
        left: i32 = max(own_left - reach, 0)
        count: i32 = min(own_left + reach + 1, self.gains.shape[1]) - left
        upright: p_f32 = cython.address(self.sums[0])
        turned: p_f32 = upright + count
        step: i32
        row: i32
        i: i32
        for step in range(2 * reach + 1):
            top: i32 = own_top + (step // 2 if step % 2 == 0 else -(step + 1) // 2)  # the nearest rows first
            if not 0 <= top < self.gains.shape[0]:
                continue
            for i in range(2 * count):
                upright[i] = 0
            for row in range(SIDE):
                line: p_f32 = cython.address(self.band[top + row, left])
                correlate(cython.address(self.patch[row * SIDE]), 1, line, count, upright)
                correlate(cython.address(self.patch[(SIDE - row) * SIDE - 1]), -1, line, count, turned)
            for i in range(count):
                own: cython.bint = abs(top - own_top) <= OWN_PEAK and abs(left + i - own_left) <= OWN_PEAK
                if (turned[i] if own else max(upright[i], turned[i])) * self.gains[top, left + i] > needed:
                    return True
        return False


@cython.cfunc
def correlate(taps: p_f32, way: i32, line: p_f32, count: i32, sums: p_f32) -> cython.void:
    i: i32
    k: i32
    for i in range(count):
        total: f32 = sums[i]
        for k in range(SIDE):
            total += taps[way * k] * line[i + k]
        sums[i] = total
