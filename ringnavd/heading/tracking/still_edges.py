# cython: language_level=3
"""Finds the edges that are in the same place in two frames, and takes them out. Compiled by Cython.

Dirt, struts and on-screen text have strong edges that stand still, and in a coarse band each spreads over everything
near it. So they are removed from the gradient, where they are thin, and the bands are made again from what is left.
A plane is an array of the half-size picture's shape, with a pad; `new_planes` makes them.
"""

from typing import Any

import cython
import numpy as np
from cython import const_float, declare
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython import p_short as p_i16
from cython import short as i16
from cython import ushort as u16
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.ringnavd.heading.tracking.bands import BANDS, Band, Bands, first_value, padded_size
from cython.cimports.ringnavd.heading.tracking.filters import even_out
from cython.cimports.ringnavd.heading.tracking.linear import at_least
from cython.cimports.ringnavd.heading.tracking.patches import COLUMNS, ROWS, nearest
from cython.cimports.ringnavd.heading.tracking.still_edges import PAD, Gradient, Grid

# A slope of one grey level a pixel has an energy of about 1000. Fainter edges than this hold no cell back.
EDGE_ENERGY = declare(const_float, 1500)
# Of the squared cosine between two gradients. Unrelated ones seldom pass the first, and one edge reaches the second.
UNLIKE = declare(const_float, 0.5)
ALIKE = declare(const_float, 0.8)
COMPARISON_PLANES = 14
MAX_BAND = declare(const_float, 2000)  # so that a patch's energy fits an integer


def new_planes(count: int, half: Any) -> Any:
    return np.zeros((count, half.shape[0] + 2 * PAD, half.shape[1] + PAD), np.float32)


def inside(plane: Any) -> Any:
    """A view without the pad."""
    return plane[..., PAD:-PAD, :-PAD]


def without_still_edges(half_a: u16[:, ::1], half_b: u16[:, ::1], known: Any) -> tuple[Any, Any]:
    """The bands of both frames. `known` is None, or a plane that is 0 at edges known to be fixed."""
    planes: f32[:, :, ::1] = new_planes(9, half_a)
    grid: Grid = grid_of(half_a)
    keep, spare = plane_at(planes, 6), plane_at(planes, 7)
    a: Gradient = gradient_of(half_a, planes, 0, spare)
    b: Gradient = gradient_of(half_b, planes, 3, spare)
    dot_product(a, b, grid, keep, spare)
    i: i32
    for i in range(grid.count):
        # Squared, since an edge's sign flips when what lies behind the dirt changes from darker to brighter.
        alike: f32 = keep[i] * keep[i] / (a.energy[i] * b.energy[i] + 100)
        keep[i] = min(at_least(2.85 - 3 * alike, 0), 1)
    if known is not None:
        view: f32[:, ::1] = known
        kept: p_f32 = cython.address(view[cython.cast(i32, PAD), 0])
        for i in range(grid.count):
            keep[i] *= kept[i]
    return bands_of(a, keep, grid, spare, plane_at(planes, 8)), bands_of(b, keep, grid, spare, plane_at(planes, 8))


def without_edges(half: u16[:, ::1], keep: f32[:, ::1]) -> Any:
    """The bands of one frame, without its edges where the plane `keep` is 0."""
    planes: f32[:, :, ::1] = new_planes(5, half)
    gradient: Gradient = gradient_of(half, planes, 0, cython.NULL)
    kept: p_f32 = cython.address(keep[cython.cast(i32, PAD), 0])
    return bands_of(gradient, kept, grid_of(half), plane_at(planes, 3), plane_at(planes, 4))


def compare_edges(half_a: u16[:, ::1], half_b: u16[:, ::1], flow_px: f32[:, ::1], room: Any) -> Any:
    """Four planes from 0 to 1, for each place in the first frame.

    They say whether its edge is still there in the second, whether it is also where the cells' flow (2, cells) takes
    it, and whether the first and the second have an edge there at all. A flow out of the picture rules nothing out.
    They are a view of `room`, which is COMPARISON_PLANES from `new_planes`, and serves for comparisons alone.
    """
    planes: f32[:, :, ::1] = room
    grid: Grid = grid_of(half_a)
    spare = plane_at(planes, 9)
    a: Gradient = gradient_of(half_a, planes, 0, spare)
    b: Gradient = gradient_of(half_b, planes, 3, spare)
    moved = Gradient(plane_at(planes, 6), plane_at(planes, 7), plane_at(planes, 8))
    follow(a.across, b.across, flow_px, grid, moved.across)
    follow(a.down, b.down, flow_px, grid, moved.down)
    follow(a.energy, b.energy, flow_px, grid, moved.energy)
    still, follows, edge_a, edge_b = (
        plane_at(planes, 10),
        plane_at(planes, 11),
        plane_at(planes, 12),
        plane_at(planes, 13),
    )
    dot_product(a, b, grid, still, spare)
    dot_product(a, moved, grid, follows, spare)
    i: i32
    for i in range(grid.count):
        edge_a[i] = a.energy[i] > EDGE_ENERGY
    for i in range(grid.count):
        edge_b[i] = b.energy[i] > EDGE_ENERGY
    for i in range(grid.count):
        alike: f32 = still[i] * still[i] / (a.energy[i] * b.energy[i] + 1)
        still[i] = edge_a[i] * edge_b[i] * min(max((alike - UNLIKE) / (ALIKE - UNLIKE), 0), 1)
    for i in range(grid.count):
        # Here the strength must agree too, or a soft edge would seem to have followed a short flow.
        alike = 2 * max(follows[i], 0) / (a.energy[i] + moved.energy[i] + 1)
        follows[i] = min(alike * alike / ALIKE, 1) ** 2
    return room[10:]


@cython.cfunc
def follow(first: p_f32, second: p_f32, flow_px: f32[:, ::1], grid: Grid, out: p_f32) -> cython.void:
    """The second plane, moved back cell by cell. Where that would leave the picture, the first stands in."""
    memcpy(out, first, grid.count * cython.sizeof(f32))
    y: i32
    for row in range(ROWS):
        for column in range(COLUMNS):
            dx: i32 = nearest(min(max(flow_px[0, row * COLUMNS + column] / 2, -grid.width), grid.width))
            dy: i32 = nearest(min(max(flow_px[1, row * COLUMNS + column] / 2, -grid.height), grid.height))
            left: i32 = max(column * grid.width // COLUMNS, -dx)
            right: i32 = min((column + 1) * grid.width // COLUMNS, grid.width - 1 - dx)
            bottom: i32 = min((row + 1) * grid.height // ROWS, grid.height - 1 - dy) if left < right else 0
            for y in range(max(row * grid.height // ROWS, -dy), bottom):
                start: i32 = y * grid.stride + left
                memcpy(out + start, second + start + dy * grid.stride + dx, (right - left) * cython.sizeof(f32))


@cython.cfunc
def grid_of(half: u16[:, ::1]) -> Grid:
    return Grid(half.shape[1], half.shape[0], half.shape[1] + PAD, half.shape[0] * (half.shape[1] + PAD))


@cython.cfunc
def plane_at(planes: f32[:, :, ::1], index: i32) -> p_f32:
    return cython.address(planes[index, cython.cast(i32, PAD), 0])


@cython.cfunc
def gradient_of(half: u16[:, ::1], planes: f32[:, :, ::1], first: i32, spare: p_f32) -> Gradient:
    """It takes up three planes. Without a spare one, the energy is left out."""
    grid: Grid = grid_of(half)
    gradient = Gradient(plane_at(planes, first), plane_at(planes, first + 1), plane_at(planes, first + 2))
    x: i32
    y: i32
    for y in range(grid.height - 1):
        above: cython.p_ushort = cython.address(half[y, 0])
        below: cython.p_ushort = above + grid.width
        for x in range(grid.width - 1):
            falling: i32 = below[x + 1] - above[x]
            rising: i32 = above[x + 1] - below[x]
            gradient.across[y * grid.stride + x] = falling + rising
            gradient.down[y * grid.stride + x] = falling - rising
    if spare:
        dot_product(gradient, gradient, grid, gradient.energy, spare)
    return gradient


@cython.cfunc
def dot_product(a: Gradient, b: Gradient, grid: Grid, out: p_f32, spare: p_f32) -> cython.void:
    i: i32
    for i in range(grid.count):
        out[i] = a.across[i] * b.across[i] + a.down[i] * b.down[i]
    soften(out, grid.stride, grid.count, spare)


@cython.cfunc
def soften(plane: p_f32, stride: i32, count: i32, spare: p_f32) -> cython.void:
    """The mean of three by three samples."""
    i: i32
    for i in range(-1, count + 1):
        spare[i] = plane[i - stride] + plane[i] + plane[i + stride]
    for i in range(count):
        plane[i] = (spare[i - 1] + spare[i] + spare[i + 1]) * (1.0 / 9)


@cython.cfunc
def bands_of(gradient: Gradient, keep: p_f32, grid: Grid, spare: p_f32, other: p_f32) -> Any:
    """A blurred Laplacian is close to a band of detail. The gradient is overwritten."""
    across, down, plane = gradient.across, gradient.down, gradient.energy
    width, height, stride = grid.width, grid.height, grid.stride
    gain: f32 = 1
    bands = Bands(2 * width, 2 * height)
    i: i32
    x: i32
    y: i32
    for i in range(grid.count):
        falling: f32 = (across[i] + down[i]) * keep[i]
        down[i] = (across[i] - down[i]) * keep[i]
        across[i] = falling
    for i in range(grid.count):
        plane[i] = -0.5 * (across[i] - across[i - stride - 1] + down[i - stride] - down[i - 1])
    for level in range(1, BANDS):
        soften(plane, stride, height * stride, spare)
        soften(plane, stride, height * stride, spare)
        band: Band = bands.levels[level]
        memset(first_value(cython.address(band)), 0, padded_size(cython.address(band)) * cython.sizeof(i16))
        for y in range(height):
            row: p_i16 = band.origin + y * band.stride
            for x in range(width):
                row[x] = cython.cast(i16, cython.cast(i32, min(max(plane[y * stride + x] * gain, -MAX_BAND), MAX_BAND)))
        if level >= 2:
            even_out(band)
        width //= 2
        height //= 2
        memset(other - PAD * stride, 0, (height + 2 * PAD) * stride * cython.sizeof(f32))
        for y in range(height):
            for x in range(width):
                other[y * (width + PAD) + x] = plane[2 * y * stride + 2 * x]
        stride = width + PAD
        plane, other = other, plane
        gain *= 4
    return bands
