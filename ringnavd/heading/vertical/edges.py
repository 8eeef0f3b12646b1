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
FEW_EDGES = cython.declare(cython.const[cython.int], 100)  # then faint ones are sought too, at half size
MIN_SIGMA_RAD = cython.declare(cython.const[cython.float], 0.015)


@cython.cclass
class EdgeFinder:
    def __init__(self, width: int, height: int) -> None:
        """The blocks at the rim are left out, since a picture often ends in a dark line."""
        block_px: int = BLOCK_PX
        columns, rows = (np.arange(1, side // block_px - 1) * block_px + (block_px - 1) / 2 for side in (width, height))
        middles = np.dstack(np.meshgrid(columns, rows))
        self.pixels = middles[:, :, None] + [(0, 0), (1, 0), (0, 1)]
        found: Any = np.empty((2 * len(rows) * len(columns), 5), np.float32)
        self.found = found

    def set_lens(self, rays: Any) -> None:
        """The unit direction of each of `pixels`."""
        self.rays = rays

    def find(self, picture: Any, level_from_camera: cython.double[:, :], ignored: Any) -> int:
        """`ignored` is a coarse grid over the picture, which is over 0.5 where edges are not the scene's, or None."""
        rays = cython.declare(cython.float[9])
        i: i32
        k: i32
        count: i32 = self.scan(band_of(picture.full_band), 1, ignored, 0)
        if count < FEW_EDGES:
            count = self.scan(band_of(picture.bands[1]), 2, ignored, count)
        self.edges.count = min(count, MAX_EDGES)
        for i in range(self.edges.count):
            found: p_f32 = cython.address(self.found[i * count // self.edges.count, 0])
            # A block of the half-size band lies between four of the full one's.
            before: p_f32 = cython.address(self.rays[cython.cast(i32, found[0]), cython.cast(i32, found[1]), 0, 0])
            after: p_f32 = cython.address(
                self.rays[cython.cast(i32, found[0] + 0.5), cython.cast(i32, found[1] + 0.5), 0, 0]
            )
            for k in range(9):
                rays[k] = (before[k] + after[k]) / 2
            place_edge(rays, found[2], found[3], level_from_camera, self.edges.ray[i], self.edges.normal[i])
            self.edges.sigma_rad[i] = found[4]
        return int(self.edges.count)

    @cython.cfunc
    def scan(self, band: Band, size: i32, grid: cython.float[:, :], count: i32) -> i32:
        """Adds to the `count` blocks that were found, and returns their new count. `size` is that of a band's pixel."""
        xx = cython.declare(PerColumn)
        xy = cython.declare(PerColumn)
        yy = cython.declare(PerColumn)
        rows: i32 = band.height // BLOCK_PX - 2
        columns: i32 = band.width // BLOCK_PX - 2
        width: i32 = columns * BLOCK_PX
        stride: i32 = band.stride
        row: i32
        column: i32
        x: i32
        y: i32
        for row in range(rows):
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
            for column in range(columns):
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
                if grid is not None:
                    y = (2 * row + 3) * BLOCK_PX * grid.shape[0] // (2 * band.height)
                    if grid[y, (2 * column + 3) * BLOCK_PX * grid.shape[1] // (2 * band.width)] > 0.5:
                        continue
                found: p_f32 = cython.address(self.found[count, 0])
                found[0], found[1] = (row + 1.5) * size - 1.5, (column + 1.5) * size - 1.5  # in `rays`
                found[2], found[3] = (-skew, radius + half_gap) if half_gap > 0 else (half_gap - radius, skew)
                found[4] = sqrtf((mean - radius) / (mean + radius) / SAMPLES + MIN_SIGMA_RAD * MIN_SIGMA_RAD)
                count += 1
        return count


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
