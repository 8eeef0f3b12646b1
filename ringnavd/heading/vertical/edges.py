# cython: language_level=3
# The attributes are declared in edges.pxd, which mypy does not read.
# mypy: disable-error-code="attr-defined"
"""Finds the blocks of a picture that hold one straight edge. Compiled by Cython."""

from typing import Any

import cython
import numpy as np
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython import p_short as p_i16
from cython.cimports.libc.math import sqrtf
from cython.cimports.libc.string import memset
from cython.cimports.ringnavd.heading.tracking.bands import Band, band_of
from cython.cimports.ringnavd.heading.vertical.edges import BLOCK_PX, MAX_EDGES, PerColumn

MAX_CROSSWISE = cython.declare(cython.const[cython.float], 0.06)  # of the gradient's energy, in a straight edge
NOISE_ENERGY = cython.declare(cython.const[cython.float], 1e5)  # what rounding alone leaves in a block, each way
SAMPLES = cython.declare(cython.const[cython.float], 25)  # independent gradients in a block
MIN_SIGMA_RAD = cython.declare(cython.const[cython.float], 0.015)


@cython.cclass
class EdgeFinder:
    def __init__(self, width: int, height: int) -> None:
        """The blocks at the rim are left out, since a picture often ends in a dark line."""
        block_px: int = BLOCK_PX
        columns, rows = (np.arange(1, side // block_px - 1) * block_px + (block_px - 1) / 2 for side in (width, height))
        middles = np.dstack(np.meshgrid(columns, rows))
        self.pixels = middles[:, :, None] + [(0, 0), (1, 0), (0, 1)]
        found: Any = np.empty((len(rows) * len(columns), 5), np.float32)
        self.found = found

    def set_lens(self, rays: Any) -> None:
        """The unit direction of each of `pixels`."""
        self.rays = rays

    def find(self, full_band: cython.short[:, ::1], level_from_camera: cython.double[:, :], ignored: Any) -> int:
        """`ignored` is a coarse grid over the picture, which is over 0.5 where edges are not the scene's, or None."""
        band: Band = band_of(full_band)
        xx = cython.declare(PerColumn)
        xy = cython.declare(PerColumn)
        yy = cython.declare(PerColumn)
        grid: cython.float[:, :] = ignored
        width: i32 = self.rays.shape[1] * BLOCK_PX
        stride: i32 = band.stride
        count: i32 = 0
        row: i32
        column: i32
        x: i32
        y: i32
        for row in range(self.rays.shape[0]):
            memset(xx, 0, cython.sizeof(xx))
            memset(xy, 0, cython.sizeof(xy))
            memset(yy, 0, cython.sizeof(yy))
            for y in range(BLOCK_PX):
                here: p_i16 = band.origin + ((row + 1) * BLOCK_PX + y) * stride + BLOCK_PX
                for x in range(width):  # Scharr's weights, which favour no direction
                    falling: i32 = here[x + stride + 1] - here[x - stride - 1]
                    rising: i32 = here[x - stride + 1] - here[x + stride - 1]
                    across: f32 = 3 * (falling + rising) + 10 * (here[x + 1] - here[x - 1])
                    down: f32 = 3 * (falling - rising) + 10 * (here[x + stride] - here[x - stride])
                    xx[x] += across * across
                    xy[x] += across * down
                    yy[x] += down * down
            for column in range(self.rays.shape[1]):
                half_gap: f32 = 0
                skew: f32 = 0
                mean: f32 = NOISE_ENERGY
                for x in range(column * BLOCK_PX, (column + 1) * BLOCK_PX):
                    half_gap += (xx[x] - yy[x]) / 2
                    skew += xy[x]
                    mean += (xx[x] + yy[x]) / 2
                radius: f32 = sqrtf(half_gap * half_gap + skew * skew)
                if mean - radius > MAX_CROSSWISE * (mean + radius):
                    continue
                if ignored is not None:
                    y = (2 * row + 3) * BLOCK_PX * grid.shape[0] // (2 * band.height)
                    if grid[y, (2 * column + 3) * BLOCK_PX * grid.shape[1] // (2 * band.width)] > 0.5:
                        continue
                found: p_f32 = cython.address(self.found[count, 0])
                found[0], found[1] = row, column
                found[2], found[3] = (-skew, radius + half_gap) if half_gap > 0 else (half_gap - radius, skew)
                found[4] = sqrtf((mean - radius) / (mean + radius) / SAMPLES + MIN_SIGMA_RAD * MIN_SIGMA_RAD)
                count += 1
        self.edges.count = min(count, MAX_EDGES)
        for x in range(self.edges.count):
            found = cython.address(self.found[x * count // self.edges.count, 0])
            rays: p_f32 = cython.address(self.rays[cython.cast(i32, found[0]), cython.cast(i32, found[1]), 0, 0])
            place_edge(rays, found[2], found[3], level_from_camera, self.edges.ray[x], self.edges.normal[x])
            self.edges.sigma_rad[x] = found[4]
        return int(self.edges.count)


@cython.cfunc
def place_edge(
    rays: p_f32, along_x: f32, along_y: f32, level_from_camera: cython.double[:, :], ray: p_f32, normal: p_f32
) -> cython.void:
    """`rays` are those of the edge's pixel, the next to the right, and the next below."""
    along = cython.declare(cython.float[3])
    k: i32
    n: i32
    for k in range(3):
        ray[k] = along[k] = 0
        for n in range(3):
            ray[k] += level_from_camera[k, n] * rays[n]
            along[k] += level_from_camera[k, n] * (
                along_x * (rays[3 + n] - rays[n]) + along_y * (rays[6 + n] - rays[n])
            )
    for k in range(3):
        normal[k] = ray[(k + 1) % 3] * along[(k + 2) % 3] - ray[(k + 2) % 3] * along[(k + 1) % 3]
    length: f32 = sqrtf(normal[0] * normal[0] + normal[1] * normal[1] + normal[2] * normal[2]) + 1e-20
    for k in range(3):
        normal[k] /= length
