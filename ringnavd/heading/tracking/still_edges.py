# cython: language_level=3
"""Takes out of two frames the edges that are in the same place in both. Compiled by Cython.

Dirt, struts and on-screen text have strong edges that stand still, and in a coarse band each spreads over everything
near it. So they are removed from the gradient, where they are thin, and the bands are made again from what is left.
"""

from typing import Any

import cython
import numpy as np
from cython import const_int, declare
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython import p_short as p_i16
from cython.cimports.libc.string import memset
from cython.cimports.ringnavd.heading.tracking.filters import even_out
from cython.cimports.ringnavd.heading.tracking.patches import (
    MARGIN,
)

PAD = declare(const_int, 4)  # of zeros round each plane


def without_still_edges(half_a: cython.ushort[:, ::1], half_b: cython.ushort[:, ::1]) -> tuple[list[Any], list[Any]]:
    """The half, quarter and eighth-size bands of both frames, from their half-size pictures."""
    height: i32 = half_a.shape[0]
    width: i32 = half_a.shape[1]
    stride: i32 = width + PAD
    count: i32 = height * stride
    planes: f32[:, ::1] = np.zeros((8, count + 2 * PAD * stride), np.float32)
    plane = declare(p_f32[8])
    i: i32
    for i in range(8):
        plane[i] = cython.address(planes[i, PAD * stride])
    slopes(cython.address(half_a[0, 0]), width, height, plane[0], plane[1])
    slopes(cython.address(half_b[0, 0]), width, height, plane[2], plane[3])
    for i in range(3):  # the first frame with itself, with the second, and the second with itself
        multiply(plane[i & 2], plane[(i + 1) & 2], plane[(i & 2) + 1], plane[((i + 1) & 2) + 1], count, plane[4 + i])
        soften(plane[4 + i], 1, stride, count, plane[7])
    keep: p_f32 = plane[5]
    energy_a: p_f32 = plane[4]
    energy_b: p_f32 = plane[6]
    for i in range(count):
        # Squared, since an edge's sign flips when what lies behind the dirt changes from darker to brighter.
        alike: f32 = keep[i] * keep[i] / (energy_a[i] * energy_b[i] + 100)
        keep[i] = min(max(2.85 - 3 * alike, 0), 1)
    sides: tuple[list[Any], list[Any]] = [], []
    for frame in range(2):
        divergence(plane[2 * frame], plane[2 * frame + 1], keep, stride, count, plane[4])
        add_bands(plane[4], width, height, plane[6], plane[7], sides[frame])
    return sides


@cython.cfunc
def slopes(level: cython.p_ushort, width: i32, height: i32, across: p_f32, down: p_f32) -> cython.void:
    """The gradient at the corner between each pixel and the three to its right and below."""
    x: i32
    y: i32
    for y in range(height - 1):
        above: cython.p_ushort = level + y * width
        below: cython.p_ushort = above + width
        for x in range(width - 1):
            falling: i32 = below[x + 1] - above[x]
            rising: i32 = above[x + 1] - below[x]
            across[y * (width + PAD) + x] = falling + rising
            down[y * (width + PAD) + x] = falling - rising


@cython.cfunc
def multiply(ax: p_f32, bx: p_f32, ay: p_f32, by: p_f32, count: i32, out: p_f32) -> cython.void:
    i: i32
    for i in range(count):
        out[i] = ax[i] * bx[i] + ay[i] * by[i]


@cython.cfunc
def soften(plane: p_f32, reach: i32, stride: i32, count: i32, spare: p_f32) -> cython.void:
    """The mean of three by three samples that are `reach` apart."""
    i: i32
    for i in range(-reach, count + reach):
        spare[i] = plane[i - reach * stride] + plane[i] + plane[i + reach * stride]
    for i in range(count):
        plane[i] = (spare[i - reach] + spare[i] + spare[i + reach]) * (1.0 / 9)


@cython.cfunc
def divergence(across: p_f32, down: p_f32, keep: p_f32, stride: i32, count: i32, out: p_f32) -> cython.void:
    i: i32
    for i in range(count):
        falling: f32 = (across[i] + down[i]) * keep[i] - (across[i - stride - 1] + down[i - stride - 1]) * keep[
            i - stride - 1
        ]
        rising: f32 = (across[i - stride] - down[i - stride]) * keep[i - stride] - (across[i - 1] - down[i - 1]) * keep[
            i - 1
        ]
        out[i] = -0.5 * (falling + rising)


@cython.cfunc
@cython.exceptval(-1, check=True)
def add_bands(plane: p_f32, width: i32, height: i32, other: p_f32, spare: p_f32, bands: Any) -> i32:
    """A blurred Laplacian is close to a band of detail. `plane` holds the Laplacian, and is overwritten."""
    stride: i32 = width + PAD
    gain: f32 = 1
    x: i32
    y: i32
    for level in range(1, 4):
        soften(plane, 1, stride, height * stride, spare)
        soften(plane, 1, stride, height * stride, spare)
        bands.append(np.zeros((height + 2 * MARGIN, width + 2 * MARGIN), np.int16))
        band: cython.short[:, ::1] = bands[level - 1]
        for y in range(height):
            row: p_i16 = cython.address(band[MARGIN + y, MARGIN])
            for x in range(width):
                row[x] = cython.cast(
                    cython.short, cython.cast(i32, min(max(plane[y * stride + x] * gain, -2000), 2000))
                )
        if level >= 2:
            even_out(cython.address(band[MARGIN, 0]), height * band.shape[1], width * height)
        width //= 2
        height //= 2
        memset(other - PAD * stride, 0, (height + 2 * PAD) * stride * cython.sizeof(f32))
        for y in range(height):
            for x in range(width):
                other[y * (width + PAD) + x] = plane[2 * y * stride + 2 * x]
        stride = width + PAD
        plane, other = other, plane
        gain *= 4
    return 0
