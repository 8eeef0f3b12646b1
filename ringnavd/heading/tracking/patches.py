# cython: language_level=3
"""Compares patches of two bands at whole-pixel shifts. Compiled by Cython; patches.pxd names what it shares."""

import cython
from cython import const_float, const_int, declare, pointer
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython import p_short as p_i16
from cython.cimports.libc.math import sqrtf
from cython.cimports.ringnavd.heading.tracking.bands import Band
from cython.cimports.ringnavd.heading.tracking.patches import Match, from_middle, model_flow, nearest

PATCH_WIDTH = declare(const_int, 16)
PATCH_HEIGHT = declare(const_int, 12)
ROUNDING_ENERGY = declare(const_float, 400)  # a patch with no more than this is blank
UNTRIED = declare(const_float, -9)
GOOD_NEIGHBOUR = declare(const_float, 0.6)  # a likeness that chance seldom reaches
MAX_CLIMB = declare(const_int, 24)  # trials, which bounds the time that a cell can take
MAX_FLOW_PX = declare(const_float, 999)  # keeps a wild model within an integer


@cython.cfunc
def begin_match(
    match: pointer[Match],
    a: pointer[Band],
    b: pointer[Band],
    cell: i32,
    columns: i32,
    rows: i32,
    model: p_f32,
    scale: i32,
) -> cython.void:
    """Start looking for one cell of a grid, where the model puts it. `scale` is picture pixels to a band's pixel."""
    flow = declare(f32[2])
    match.a = a
    match.b = b
    match.x = (2 * (cell % columns) + 1) * a.width // (2 * columns)
    match.y = (2 * (cell // columns) + 1) * a.height // (2 * rows)
    model_flow(model, from_middle(match.x, a.width, scale), from_middle(match.y, a.height, scale), flow)
    match.guess_x = min(max(flow[0], -MAX_FLOW_PX), MAX_FLOW_PX) / scale
    match.guess_y = min(max(flow[1], -MAX_FLOW_PX), MAX_FLOW_PX) / scale
    match.merit = UNTRIED
    patch: p_i16 = corner(a, match.x, match.y)
    products(patch, patch, a.stride, cython.address(match.energy))
    consider(match, nearest(match.guess_x), nearest(match.guess_y))


@cython.cfunc
def likeness_at(match: pointer[Match], dx: i32, dy: i32) -> f32:
    """Normalised correlation, from -1 to 1. It is 0 outside the picture."""
    x: i32 = match.x + dx
    y: i32 = match.y + dy
    if x < 0 or y < 0 or x >= match.b.width or y >= match.b.height:
        return 0
    energy: f32 = 0
    both: f32 = products(
        corner(match.a, match.x, match.y), corner(match.b, x, y), match.a.stride, cython.address(energy)
    )
    return both / sqrtf(match.energy * energy)


@cython.cfunc
def consider(match: pointer[Match], dx: i32, dy: i32) -> cython.bint:
    """Take this shift if it is the best so far. Where the picture leaves a choice, the model's guess decides."""
    if match.merit > UNTRIED and dx == match.dx and dy == match.dy:
        return False
    likeness: f32 = likeness_at(match, dx, dy)
    if likeness <= match.merit:
        return False
    astray: f32 = abs(dx - match.guess_x) + abs(dy - match.guess_y)
    # A poor match is mostly noise, so it must win by more.
    merit: f32 = likeness - (1.02 - likeness) * 0.6 * astray / (astray + 6)
    if merit <= match.merit:
        return False
    match.dx = dx
    match.dy = dy
    match.likeness = likeness
    match.merit = merit
    return True


@cython.cfunc
def consider_neighbours(matches: pointer[Match], cell: i32, way: i32, columns: i32, count: i32) -> cython.bint:
    """Try what the cells to the left and above found (`way` -1), or those to the right and below (1)."""
    match = matches + cell
    improved: cython.bint = False
    for vertical in range(2):
        index: i32 = cell + way * (columns if vertical else 1)
        if 0 <= index < count and matches[index].likeness > GOOD_NEIGHBOUR:
            dx: i32 = nearest(matches[index].dx - matches[index].guess_x + match.guess_x)
            dy: i32 = nearest(matches[index].dy - matches[index].guess_y + match.guess_y)
            improved |= consider(match, dx, dy)
    return improved


@cython.cfunc
def climb(match: pointer[Match]) -> cython.void:
    """Walk uphill a pixel at a time, until no neighbour is better."""
    steps = declare(i32[5], [1, 0, -1, 0, 1])
    way: i32 = 0
    untried: i32 = 4
    back: i32 = -1
    for _ in range(MAX_CLIMB):
        if way != back and consider(match, match.dx + steps[way], match.dy + steps[way + 1]):
            untried = 4
            back = (way + 2) & 3
            continue
        untried -= 1
        if untried == 0:
            break
        way = (way + 1) & 3


@cython.cfunc
@cython.inline
def corner(band: pointer[Band], x: i32, y: i32) -> p_i16:
    return band.origin + (y - PATCH_HEIGHT // 2) * band.stride + x - PATCH_WIDTH // 2


@cython.cfunc
def products(a: p_i16, b: p_i16, stride: i32, b_energy: p_f32) -> f32:
    both: i32 = 0
    energy: i32 = 0
    x: i32
    for _ in range(PATCH_HEIGHT):
        for x in range(PATCH_WIDTH):
            both += a[x] * b[x]
            energy += b[x] * b[x]
        a += stride
        b += stride
    b_energy[0] = energy + ROUNDING_ENERGY
    return both
