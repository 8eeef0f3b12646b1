# cython: language_level=3
"""Draws textured panels through any lens, a tile of pixels at a time. Compiled by Cython.

A panel reaches this module as three vectors. Their dot products with a ray are its inverse distance, and that times
each of the panel's two coordinates. So visibility is linear in the ray, and a whole tile can be ruled out at once.
"""

import cython
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython.cimports.libc.math import fabsf, sqrtf
from cython.cimports.ringnavd.simulation.raster import (
    AREA,
    BRIGHTNESS,
    CONTRAST,
    LAST_LEVEL,
    MIDDLE,
    OFFSET_U,
    OFFSET_V,
    REPEATS_U,
    REPEATS_V,
    SAMPLES,
    SLOPE_U,
    SLOPE_V,
    TEXTURE,
    TEXTURE_SIDE,
    TILE,
    SampleNearness,
    SampleOffsets,
    SampleOwners,
    TileVectors,
)

TINY = cython.declare(cython.const[f32], 1e-6)
CONE_PX = cython.declare(cython.const[f32], 14)  # from a tile's middle to beyond its corners, through any lens


@cython.cfunc
def dot(a: p_f32, b: p_f32) -> f32:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@cython.cfunc
def texel(texture: cython.p_char, level: i32, u: f32, v: f32) -> f32:
    """A bilinear sample of one level of a repeating texture. The levels lie end to end, largest first."""
    side: i32 = TEXTURE_SIDE >> level
    mask: i32 = side - 1
    texture += (TEXTURE_SIDE * TEXTURE_SIDE - side * side) * 4 // 3
    x: f32 = u * side - 0.5 + side
    y: f32 = v * side - 0.5 + side
    column = cython.cast(i32, x)
    row = cython.cast(i32, y)
    x -= column
    y -= row
    left: i32 = column & mask
    right: i32 = (column + 1) & mask
    above = cython.cast(cython.p_schar, texture + (row & mask) * side)
    below = cython.cast(cython.p_schar, texture + ((row + 1) & mask) * side)
    top: f32 = above[left] + (above[right] - above[left]) * x
    bottom: f32 = below[left] + (below[right] - below[left]) * x
    return top + (bottom - top) * y


@cython.cfunc
def shade(form: p_f32, paint: p_f32, textures: cython.p_char, ray: p_f32, step: p_f32) -> f32:
    """The brightness of a panel along a ray. `step` is how the panel's three dot products change with a pixel."""
    distance: f32 = 1.0 / max(dot(form, ray), TINY)
    u: f32 = min(max(dot(form + 3, ray) * distance, 0), 1)
    v: f32 = min(max(dot(form + 6, ray) * distance, 0), 1)
    across: f32 = (fabsf(step[1] - u * step[0]) + fabsf(step[4] - u * step[3])) * paint[REPEATS_U]
    down: f32 = (fabsf(step[2] - v * step[0]) + fabsf(step[5] - v * step[3])) * paint[REPEATS_V]
    footprint: f32 = (across + down) * distance * (TEXTURE_SIDE * 2 // 5)
    level: i32 = 0
    while footprint >= 2 and level < LAST_LEVEL:
        footprint /= 2
        level += 1
    texture: cython.p_char = textures + cython.cast(cython.Py_ssize_t, paint[TEXTURE]) * (
        TEXTURE_SIDE * TEXTURE_SIDE * 4 // 3
    )
    s: f32 = u * paint[REPEATS_U] + paint[OFFSET_U]
    t: f32 = v * paint[REPEATS_V] + paint[OFFSET_V]
    value: f32 = texel(texture, level, s, t)
    if footprint > 1.0:
        value += (texel(texture, level + 1, s, t) - value) * min(footprint - 1, 1)
    return (paint[BRIGHTNESS] + paint[SLOPE_U] * u + paint[SLOPE_V] * v) * (1.0 + paint[CONTRAST] * value)


def draw(
    rays: f32[:, :, ::1],
    row_rotations: f32[:, ::1],
    forms: f32[:, ::1],
    paints: f32[:, ::1],
    textures: cython.schar[:, ::1],
    out: f32[:, ::1],
) -> None:
    """Fill `out`, whose sides are multiples of TILE. Each row has its own rotation, as under a rolling shutter."""
    offsets = cython.declare(SampleOffsets, [-0.375, -0.125, 0.125, -0.375, 0.375, 0.125, -0.125, 0.375])
    world = cython.declare(TileVectors)
    nearest = cython.declare(SampleNearness)
    owner = cython.declare(SampleOwners)
    values = cython.declare(TileVectors)
    centre = cython.declare(f32[3])
    along = cython.declare(f32[6])
    step = cython.declare(f32[6])
    ray = cython.declare(f32[3])
    atlas = cython.cast(cython.p_char, cython.address(textures[0, 0]))
    i: i32
    k: i32
    x: i32
    y: i32
    panel: i32
    sample: i32
    top: i32
    left: i32
    for top in range(0, out.shape[0], 16):
        for left in range(0, out.shape[1], 16):
            for y in range(TILE):
                turn: p_f32 = cython.address(row_rotations[top + y, 0])
                for k in range(3):
                    for x in range(TILE):
                        world[k * AREA + y * TILE + x] = (
                            turn[3 * k] * rays[0, top + y, left + x]
                            + turn[3 * k + 1] * rays[1, top + y, left + x]
                            + turn[3 * k + 2] * rays[2, top + y, left + x]
                        )
            for k in range(3):
                row: p_f32 = world + k * AREA + MIDDLE * TILE
                column: p_f32 = world + k * AREA + MIDDLE
                centre[k] = row[MIDDLE]
                along[k] = (row[TILE - 1] - row[0]) / (TILE - 1)
                along[3 + k] = (column[AREA - TILE] - column[0]) / (TILE - 1)
            reach: f32 = CONE_PX * sqrtf(max(dot(along, along), dot(along + 3, along + 3)))
            for i in range(SAMPLES * AREA):
                nearest[i] = 0
                owner[i] = 0
            for panel in range(forms.shape[0]):
                form: p_f32 = cython.address(forms[panel, 0])
                if misses_tile(form, centre, reach):
                    continue
                pixel_steps(form, along, step)
                for k in range(3):
                    for i in range(AREA):
                        values[k * AREA + i] = (
                            form[3 * k] * world[i]
                            + form[3 * k + 1] * world[AREA + i]
                            + form[3 * k + 2] * world[2 * AREA + i]
                        )
                for sample in range(SAMPLES):
                    for k in range(3):
                        ray[k] = step[k] * offsets[2 * sample] + step[3 + k] * offsets[2 * sample + 1]
                    claim(values, ray, panel, nearest + sample * AREA, owner + sample * AREA)
            stepped: i32 = -1
            for i in range(AREA):
                for k in range(3):
                    ray[k] = world[k * AREA + i]
                uniform: cython.bint = owner[i] == owner[AREA + i] == owner[2 * AREA + i] == owner[3 * AREA + i]
                total: f32 = 0
                for sample in range(1 if uniform else SAMPLES):
                    panel = owner[sample * AREA + i]
                    form = cython.address(forms[panel, 0])
                    if panel != stepped:
                        pixel_steps(form, along, step)
                        stepped = panel
                    total += shade(form, cython.address(paints[panel, 0]), atlas, ray, step)
                out[top + i // TILE, left + i % TILE] = total if uniform else total / SAMPLES


@cython.cfunc
def pixel_steps(form: p_f32, along: p_f32, step: p_f32) -> cython.void:
    k: i32
    for k in range(3):
        step[k] = dot(form + 3 * k, along)
        step[3 + k] = dot(form + 3 * k, along + 3)


@cython.cfunc
def misses_tile(form: p_f32, centre: p_f32, reach: f32) -> cython.bint:
    """Whether the cone of rays about `centre` is wholly outside one of the panel's four edges."""
    edge = cython.declare(f32[3])
    side: i32
    k: i32
    for side in range(4):
        for k in range(3):
            edge[k] = form[3 + 3 * (side & 1) + k] if side < 2 else form[k] - form[3 + 3 * (side & 1) + k]
        inside: f32 = dot(edge, centre)
        if inside < 0 and inside * inside > reach * reach * dot(edge, edge):
            return True
    return False


@cython.cfunc
def claim(values: p_f32, offset: p_f32, panel: i32, nearest: p_f32, owner: cython.p_int) -> cython.void:
    """Give the panel every sample that it covers and is nearest at."""
    near_offset: f32 = offset[0]
    u_offset: f32 = offset[1]
    v_offset: f32 = offset[2]
    i: i32
    for i in range(AREA):
        near: f32 = values[i] + near_offset
        u: f32 = values[AREA + i] + u_offset
        v: f32 = values[2 * AREA + i] + v_offset
        before: f32 = nearest[i]
        margin: f32 = min(min(u, v), min(near - max(u, v), near - before))
        holder: i32 = owner[i]
        owner[i] = panel if margin >= 0 else holder
        nearest[i] = near if margin >= 0 else before
