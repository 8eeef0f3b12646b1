# cython: language_level=3
# The attributes are declared in edges.pxd, which mypy does not read.
# mypy: disable-error-code="attr-defined"
"""Finds a picture's straight edges, from the blocks that hold one. Compiled by Cython."""

from typing import Any

import cython
import numpy as np
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython import p_short as p_i16
from cython import pointer
from cython.cimports.libc.math import sqrtf
from cython.cimports.libc.string import memset
from cython.cimports.ringnavd.heading.tracking.bands import Band, band_of
from cython.cimports.ringnavd.heading.vertical.edges import BLOCK_PX, MAX_EDGES, Block, PerColumn, dot, normalise
from cython.cimports.ringnavd.heading.vertical.tracing import (
    Crossing,
    Rays,
    Strip,
    Trace,
    follow,
    seek,
    strip_along,
)

MAX_CROSSWISE = cython.declare(cython.const[cython.float], 0.06)  # of the gradient's energy, in a straight edge
NOISE_ENERGY = cython.declare(cython.const[cython.float], 1e5)  # what rounding alone leaves in a block, each way
SAMPLES = cython.declare(cython.const[cython.float], 25)  # independent gradients in a block
FEW_EDGES = cython.declare(cython.const[cython.int], 100)  # then faint ones are sought too, at half size
MIN_SIGMA_RAD = cython.declare(cython.const[cython.float], 0.015)
COARSE_REACH_PX = cython.declare(cython.const[cython.int], 20)  # the half-size band echoes a strong edge this far off
LEAST_POINTS = cython.declare(cython.const[cython.int], 5)
POINTS_A_BLOCK = cython.declare(cython.const[cython.float], 2)
POINT_RAD = cython.declare(cython.const[cython.float], 0.0005)  # however well the points lie on one line
SHARED_TIMES = cython.declare(cython.const[cython.float], 2)  # neighbouring points share their errors


@cython.cclass
class EdgeFinder:
    def __init__(self, width: int, height: int) -> None:
        block_px: int = BLOCK_PX
        columns, rows = (np.arange(side // block_px) * block_px + (block_px - 1) / 2 for side in (width, height))
        middles = np.dstack(np.meshgrid(columns, rows))
        self.pixels = middles[:, :, None] + [(0, 0), (1, 0), (0, 1)]
        crossed: Any = np.empty((len(rows), len(columns)), np.uint8)
        self.crossed = crossed

    def set_lens(self, rays: Any) -> None:
        """The unit direction of each of `pixels`."""
        self.rays = rays

    def find(self, picture: Any, level_from_camera: cython.double[:, :], ignored: Any) -> int:
        """`ignored` is a coarse grid over the picture, which is over 0.5 where edges are not the scene's, or None."""
        trace = cython.declare(Trace)
        i: i32
        band: Band = band_of(picture.full_band)
        count: i32 = self.scan(band, 1, ignored, 0)
        if count < FEW_EDGES:
            count = self.scan(band_of(picture.bands[1]), 2, ignored, count)
        for i in range(9):
            self.level[i // 3][i % 3] = level_from_camera[i // 3, i % 3]
        self.crossed[:, :] = 0
        self.edges.count = 0
        taken: i32 = min(count, MAX_EDGES)
        for i in range(taken):
            block: pointer[Block] = cython.address(self.found[i * count // taken])
            if self.trace_through(band, block, cython.address(trace)):
                self.add(block, cython.address(trace))
        return int(self.edges.count)

    @cython.cfunc
    def trace_through(self, band: Band, block: pointer[Block], trace: pointer[Trace]) -> cython.bint:
        """Returns whether the block's edge is a new one. The trace may have too few points to use."""
        strip: Strip = strip_along(band, block.along_x, block.along_y)
        crossing = cython.declare(Crossing)
        if strip.upright:
            crossing = Crossing(cython.cast(i32, block.y), block.x, block.along_x / block.along_y, 0)
        else:
            crossing = Crossing(cython.cast(i32, block.x), block.y, block.along_y / block.along_x, 0)
        off_px: i32 = -block.reach_px
        while off_px <= block.reach_px:
            if self.is_taken(strip.upright, crossing.at, crossing.place + off_px):
                return False
            off_px += BLOCK_PX
        trace.count = 0
        if seek(cython.address(strip), cython.address(crossing)):
            if self.is_taken(strip.upright, crossing.at, crossing.place):
                return False
            follow(cython.address(strip), crossing, trace)
        return True

    @cython.cfunc
    def add(self, block: pointer[Block], trace: pointer[Trace]) -> cython.void:
        """The whole edge that runs through a block, or else the block alone."""
        along = cython.declare(cython.float[3])
        edges, n = cython.address(self.edges), self.edges.count
        ray: p_f32 = edges.ray[n]
        length: f32 = abs(block.along_x) + abs(block.along_y)
        i: i32
        self.ray_at(block.x, block.y, ray)
        self.ray_at(block.x + block.along_x / length, block.y + block.along_y / length, along)
        for i in range(3):
            along[i] -= ray[i]
        edges.sigma_rad[n], edges.blocks[n] = block.sigma_rad, 1
        if trace.count >= LEAST_POINTS:
            edges.sigma_rad[n], edges.blocks[n] = self.fit(trace, ray, along), trace.count / POINTS_A_BLOCK
            for i in range(trace.count):
                self.crossed_at(trace.x[i], trace.y[i])[0] = True
        square_to(ray, along, edges.normal[n])
        edges.count += 1

    @cython.cfunc
    def fit(self, trace: pointer[Trace], ray: p_f32, along: p_f32) -> f32:
        """Sets the middle of the points' rays, and refines their rough direction. Returns its sigma in radians."""
        rays = cython.declare(Rays)
        normal = cython.declare(cython.float[3])
        total: f32 = 0
        i: i32
        k: i32
        ray[0] = ray[1] = ray[2] = 0
        for i in range(trace.count):
            self.ray_at(trace.x[i], trace.y[i], rays[i])
            total += trace.weight[i]
            for k in range(3):
                ray[k] += trace.weight[i] * rays[i][k]
        normalise(ray)
        outward: f32 = dot(along, ray)
        for k in range(3):
            along[k] -= outward * ray[k]
        normalise(along)
        square_to(ray, along, normal)
        spread: f32 = 1e-12
        skew: f32 = 0
        square: f32 = 0
        for i in range(trace.count):
            far: f32 = dot(rays[i], along)
            off: f32 = dot(rays[i], normal)
            spread += trace.weight[i] * far * far
            skew += trace.weight[i] * far * off
            square += trace.weight[i] * off * off
        for k in range(3):
            along[k] += skew / spread * normal[k]
        left: f32 = max(square - skew * skew / spread, 0) / (trace.count - 2)
        return sqrtf((SHARED_TIMES * left + total / trace.count * POINT_RAD * POINT_RAD) / spread)

    @cython.cfunc
    def is_taken(self, upright: cython.bint, at: i32, place: f32) -> cython.bint:
        return self.crossed_at(place, at)[0] if upright else self.crossed_at(at, place)[0]

    @cython.cfunc
    def crossed_at(self, x: f32, y: f32) -> cython.p_uchar:
        """Whether an edge has been followed through this pixel's block."""
        row: i32 = min(cython.cast(i32, y) // BLOCK_PX, self.crossed.shape[0] - 1)
        return cython.address(self.crossed[row, min(cython.cast(i32, x) // BLOCK_PX, self.crossed.shape[1] - 1)])

    @cython.cfunc
    def ray_at(self, x: f32, y: f32, ray: p_f32) -> cython.void:
        """In level axes."""
        row: i32 = min(cython.cast(i32, y) // BLOCK_PX, self.rays.shape[0] - 1)
        column: i32 = min(cython.cast(i32, x) // BLOCK_PX, self.rays.shape[1] - 1)
        near: p_f32 = cython.address(self.rays[row, column, 0, 0])
        right: f32 = x + 0.5 - (column + 0.5) * BLOCK_PX
        down: f32 = y + 0.5 - (row + 0.5) * BLOCK_PX
        own = cython.declare(cython.float[3])
        k: i32
        for k in range(3):
            own[k] = near[k] + right * (near[3 + k] - near[k]) + down * (near[6 + k] - near[k])
        for k in range(3):
            ray[k] = dot(self.level[k], own)

    @cython.cfunc
    def scan(self, band: Band, size: i32, grid: cython.float[:, :], count: i32) -> i32:
        """Adds to the `count` blocks that were found, and returns their new count. `size` is that of a band's pixel.

        The blocks at the rim are left out, since a picture often ends in a dark line.
        """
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
                found: pointer[Block] = cython.address(self.found[count])
                found.x, found.y = (column + 1.5) * size * BLOCK_PX, (row + 1.5) * size * BLOCK_PX
                found.along_x = -skew if half_gap > 0 else half_gap - radius
                found.along_y = radius + half_gap if half_gap > 0 else skew
                found.reach_px = COARSE_REACH_PX if size > 1 else 0
                found.sigma_rad = sqrtf((mean - radius) / (mean + radius) / SAMPLES + MIN_SIGMA_RAD * MIN_SIGMA_RAD)
                count += 1
        return count


@cython.cfunc
def square_to(a: p_f32, b: p_f32, normal: p_f32) -> cython.void:
    k: i32
    for k in range(3):
        normal[k] = a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3]
    normalise(normal)
