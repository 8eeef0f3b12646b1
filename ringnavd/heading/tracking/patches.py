# cython: language_level=3
"""Compares patches of two bands at whole-pixel shifts. Compiled by Cython; patches.pxd names what it shares.

All cells search together, in rounds of trials. No comparison then waits for the one before, and nothing branches on its
result, so the processor has several under way at once.
"""

import cython
from cython import const_float, const_int, declare, pointer
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython import p_short as p_i16
from cython.cimports.libc.math import sqrtf
from cython.cimports.ringnavd.heading.tracking.bands import Band
from cython.cimports.ringnavd.heading.tracking.patches import (
    FloatPerTrial,
    Matches,
    PerTrial,
    from_middle,
    model_flow,
    nearest,
    propose,
)

PATCH_WIDTH = declare(const_int, 16)
PATCH_HEIGHT = declare(const_int, 12)
ROUNDING_ENERGY = declare(const_float, 400)  # a patch with no more than this is blank
ROUNDING_MERIT = declare(const_float, 1e-6)  # by which two trials of one shift may differ
UNTRIED = declare(const_float, -9)
GOOD_NEIGHBOUR = declare(const_float, 0.6)  # a likeness that chance seldom reaches
MAX_CLIMB = declare(const_int, 8)  # steps, which bounds the time that a cell can take
MAX_FLOW_PX = declare(const_float, 999)  # keeps a wild model within an integer


@cython.cfunc
def begin_matches(
    matches: pointer[Matches], a: Band, b: Band, columns: i32, rows: i32, model: p_f32, scale: i32
) -> cython.void:
    """Start each cell of a grid where the model puts it. `scale` is picture pixels to a band's pixel."""
    flow = declare(f32[2])
    trials = cython.address(matches.trials)
    matches.a, matches.b, matches.columns, matches.count, trials.count = a, b, columns, columns * rows, 0
    row: i32
    column: i32
    for row in range(rows):
        for column in range(columns):
            cell: i32 = row * columns + column
            x: i32 = matches.x[column] if row else (2 * column + 1) * a.width // (2 * columns)
            y: i32 = (2 * row + 1) * a.height // (2 * rows)
            model_flow(model, from_middle(x, a.width, scale), from_middle(y, a.height, scale), flow)
            matches.x[cell], matches.y[cell], matches.merit[cell] = x, y, UNTRIED
            matches.guess_x[cell] = min(max(flow[0], -MAX_FLOW_PX), MAX_FLOW_PX) / scale
            matches.guess_y[cell] = min(max(flow[1], -MAX_FLOW_PX), MAX_FLOW_PX) / scale
            energy: i32 = 0
            products(corner(a, x, y), corner(a, x, y), a.stride, cython.address(energy))
            matches.energy[cell] = energy + ROUNDING_ENERGY
            propose(trials, cell, nearest(matches.guess_x[cell]), nearest(matches.guess_y[cell]), True)
    adopt_best(matches)


@cython.cfunc
def compare(matches: pointer[Matches], likenesses: p_f32) -> cython.void:
    """Use up the trials, and give each one's normalised correlation, from -1 to 1. It is 0 outside the picture."""
    both = declare(PerTrial)
    energies = declare(PerTrial)
    own_energies = declare(FloatPerTrial)
    a, b, trials = matches.a, matches.b, cython.address(matches.trials)
    n: i32
    for n in range(trials.count):
        cell: i32 = trials.cell[n]
        x: i32 = matches.x[cell] + trials.dx[n]
        y: i32 = matches.y[cell] + trials.dy[n]
        inside: i32 = (x >= 0) & (x < b.width) & (y >= 0) & (y < b.height)
        here, there = corner(a, matches.x[cell], matches.y[cell]), corner(b, x * inside, y * inside)
        both[n] = inside * products(here, there, a.stride, energies + n)
        own_energies[n] = matches.energy[cell]
    for n in range(trials.count):
        likenesses[n] = both[n] / sqrtf(own_energies[n] * (energies[n] + ROUNDING_ENERGY))
    trials.count = 0


@cython.cfunc
def adopt_best(matches: pointer[Matches]) -> cython.bint:
    """Use up the trials. Each cell takes its best one, if that is its best so far. Returns whether any did."""
    likenesses = declare(FloatPerTrial)
    astray = declare(FloatPerTrial)
    merits = declare(FloatPerTrial)
    better = declare(PerTrial)
    trials = cython.address(matches.trials)
    tried: i32 = trials.count
    count: i32 = 0
    cell: i32
    n: i32
    compare(matches, likenesses)
    for n in range(tried):
        cell = trials.cell[n]
        astray[n] = abs(trials.dx[n] - matches.guess_x[cell]) + abs(trials.dy[n] - matches.guess_y[cell])
    # Where the picture leaves a choice, the model's guess decides. A poor match is mostly noise, so must win by more.
    for n in range(tried):
        doubt: f32 = (1.02 - likenesses[n]) * 0.6
        merits[n] = likenesses[n] - doubt * astray[n] / (astray[n] + 6)
    for n in range(tried):
        cell = trials.cell[n]
        better[count] = n
        count += merits[n] > matches.merit[cell] + ROUNDING_MERIT
        matches.merit[cell] = max(merits[n], matches.merit[cell])
    for k in range(count):
        n = better[k]
        cell = trials.cell[n]
        matches.dx[cell], matches.dy[cell], matches.likeness[cell] = trials.dx[n], trials.dy[n], likenesses[n]
        matches.climbed[cell] = matches.shared[cell] = False
    return count > 0


@cython.cfunc
def climb(matches: pointer[Matches]) -> cython.void:
    """Each open cell walks uphill a pixel at a time, until no step is better."""
    climbers = declare(PerTrial)
    trials = cython.address(matches.trials)
    cell: i32
    way: i32
    for _ in range(MAX_CLIMB):
        count: i32 = 0
        for cell in range(matches.count):
            climbers[count] = cell
            count += matches.open[cell] & (not matches.climbed[cell])
        for n in range(count):
            cell = climbers[n]
            matches.climbed[cell] = True
            for way in range(-1, 2, 2):
                propose(trials, cell, matches.dx[cell] + way, matches.dy[cell], True)
                propose(trials, cell, matches.dx[cell], matches.dy[cell] + way, True)
        if not adopt_best(matches):
            break


@cython.cfunc
def spread(matches: pointer[Matches], enough: f32, rounds: i32) -> cython.void:
    """Open cells whose likeness is not enough try what their neighbours found beyond the model, and climb from it."""
    steps = declare(i32[4], [-1, 1, -matches.columns, matches.columns])
    cell: i32
    k: i32
    for _ in range(rounds):
        for cell in range(matches.count):
            if matches.shared[cell] | (matches.likeness[cell] <= GOOD_NEIGHBOUR):
                continue
            matches.shared[cell] = True
            for k in range(4):
                other: i32 = min(max(cell + steps[k], 0), matches.count - 1)
                dx: i32 = nearest(matches.dx[cell] - matches.guess_x[cell] + matches.guess_x[other])
                dy: i32 = nearest(matches.dy[cell] - matches.guess_y[cell] + matches.guess_y[other])
                away: i32 = abs(dx - matches.dx[other]) + abs(dy - matches.dy[other])
                wanted: cython.bint = matches.open[other] & (matches.likeness[other] <= enough)
                propose(cython.address(matches.trials), other, dx, dy, wanted & (away > matches.climbed[other]))
        if not adopt_best(matches):
            break
        climb(matches)


@cython.cfunc
@cython.inline
def corner(band: Band, x: i32, y: i32) -> p_i16:
    return band.origin + (y - PATCH_HEIGHT // 2) * band.stride + x - PATCH_WIDTH // 2


@cython.cfunc
@cython.inline
def products(a: p_i16, b: p_i16, stride: i32, b_energy: cython.p_int) -> i32:
    both: i32 = 0
    energy: i32 = 0
    x: i32
    for _ in range(PATCH_HEIGHT):
        for x in range(PATCH_WIDTH):
            both += a[x] * b[x]
            energy += b[x] * b[x]
        a += stride
        b += stride
    b_energy[0] = energy
    return both
