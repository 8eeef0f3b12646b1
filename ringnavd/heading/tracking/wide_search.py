# cython: language_level=3
"""Finds large jumps between two frames, on their smallest band. Compiled by Cython.

Each block of one picture is compared with every place in the other. The blocks then vote on a shift, roll and zoom.
"""

import cython
import numpy as np
from cython import const_float, const_int, declare, pointer
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython.cimports.libc.math import sqrtf
from cython.cimports.libc.string import memset
from cython.cimports.ringnavd.heading.tracking.bands import Band, band_of
from cython.cimports.ringnavd.heading.tracking.linear import at_least
from cython.cimports.ringnavd.heading.tracking.patches import (
    MODEL_UNIT_PX,
    SHIFT_X,
    SHIFT_Y,
    X_BY_X,
    X_BY_Y,
    Y_BY_X,
    Y_BY_Y,
    nearest,
)
from cython.cimports.ringnavd.heading.tracking.wide_search import (
    BLOCK,
    BLOCK_AREA,
    BLOCK_COLUMNS,
    BLOCK_ROWS,
    BLOCKS,
    LANES,
)

SCALE = declare(const_int, 8)  # picture pixels to a pixel of this band
BLANK_ENERGY = declare(const_float, 60000)
ROLLS_AND_ZOOMS = np.array(
    [(roll, 0) for roll in (0, 0.13, -0.13, 0.27, -0.27, 0.42, -0.42)]
    + [(0, zoom) for zoom in (0.13, -0.13, 0.28, -0.28)]
    + [(roll, zoom) for roll in (0.13, -0.13) for zoom in (0.15, -0.15)],
    np.float32,
)


def likely_jumps(small_a: cython.short[:, ::1], small_b: cython.short[:, ::1], models: f32[:, ::1]) -> float:
    """Fill `models`, which are zero, with flow models, likeliest first. Returns the first one's score."""
    a: Band = band_of(small_a)
    b: Band = band_of(small_b)
    places_x: i32 = b.width - BLOCK + 1
    places_y: i32 = b.height - BLOCK + 1
    padded_x: i32 = (places_x + LANES - 1) & -LANES
    span: i32 = (b.width + LANES - 1) & -LANES
    memory: f32[:, ::1] = np.zeros((BLOCKS + 3, span * (b.height + 1)), np.float32)
    there: p_f32 = cython.address(memory[BLOCKS, 0])
    gains: p_f32 = cython.address(memory[BLOCKS + 1, 0])
    spare: p_f32 = cython.address(memory[BLOCKS + 2, 0])
    columns: i32 = BLOCK_COLUMNS if a.width >= a.height else BLOCK_ROWS
    lefts = declare(i32[BLOCKS])
    tops = declare(i32[BLOCKS])
    block: i32
    x: i32
    y: i32
    i: i32
    measure_places(cython.address(b), span, there, spare, gains)
    for block in range(BLOCKS):
        lefts[block] = (block % columns) * (places_x - 1) // (columns - 1)
        tops[block] = (block // columns) * (places_y - 1) // (BLOCKS // columns - 1)
        block_votes: p_f32 = cython.address(memory[block, 0])
        compare_block(cython.address(a), lefts[block], tops[block], span, there, gains, spare, block_votes)

    # The tables have a place for every shift that any block can vote for.
    reach_x: i32 = places_x * 3 // 2
    reach_y: i32 = places_y * 3 // 4
    row_length: i32 = 2 * reach_x + 2 * LANES
    size: i32 = row_length * (2 * reach_y + 1)
    tables: f32[:, ::1] = np.zeros((3, size), np.float32)
    votes: p_f32 = cython.address(tables[0, 0])
    best: p_f32 = cython.address(tables[1, 0])
    best_warp: p_f32 = cython.address(tables[2, 0])
    warps: f32[:, ::1] = ROLLS_AND_ZOOMS
    warp: i32
    for warp in range(warps.shape[0]):
        roll: f32 = warps[warp, 0]
        zoom: f32 = warps[warp, 1]
        memset(votes, 0, size * cython.sizeof(f32))
        for block in range(BLOCKS):
            off_x: f32 = lefts[block] - (places_x - 1) * 0.5
            off_y: f32 = tops[block] - (places_y - 1) * 0.5
            left: i32 = min(
                max(reach_x - lefts[block] - nearest(zoom * off_x - roll * off_y), 0), row_length - padded_x
            )
            top: i32 = reach_y - tops[block] - nearest(zoom * off_y + roll * off_x)
            for y in range(max(0, -top), min(places_y, 2 * reach_y + 1 - top)):
                add(cython.address(memory[block, y * span]), padded_x, votes + (top + y) * row_length + left)
        favour: f32 = 1 - 0.5 * (abs(roll) + abs(zoom))
        for i in range(size):
            vote: f32 = votes[i] * favour
            holder: f32 = best_warp[i]
            best_warp[i] = warp if vote > best[i] else holder
            best[i] = max(vote, best[i])

    top_score: f32 = 0
    for rank in range(models.shape[0]):
        peak: f32 = 0
        for i in range(size):
            peak = max(peak, best[i])
        if peak == 0:
            break
        top_score = max(top_score, peak)
        i = 0
        while best[i] < peak:
            i += 1
        warp = cython.cast(i32, best_warp[i])
        model: p_f32 = cython.address(models[rank, 0])
        model[SHIFT_X] = (i % row_length - reach_x) * SCALE
        model[SHIFT_Y] = (i // row_length - reach_y) * SCALE
        model[X_BY_X] = model[Y_BY_Y] = MODEL_UNIT_PX * warps[warp, 1]
        model[X_BY_Y] = -MODEL_UNIT_PX * warps[warp, 0]
        model[Y_BY_X] = MODEL_UNIT_PX * warps[warp, 0]
        for y in range(max(0, i // row_length - 2), min(2 * reach_y + 1, i // row_length + 3)):
            for x in range(max(0, i % row_length - 3), min(row_length, i % row_length + 4)):
                best[y * row_length + x] = 0
    return float(top_score)


@cython.cfunc
@cython.inline
def add(source: p_f32, count: i32, target: p_f32) -> cython.void:
    kept = declare(f32[LANES])
    x: i32
    k: i32
    vector: i32
    for vector in range(count // LANES):
        x = vector * LANES
        for k in range(LANES):
            kept[k] = target[x + k] + source[x + k]
        for k in range(LANES):
            target[x + k] = kept[k]


@cython.cfunc
def measure_places(b: pointer[Band], span: i32, there: p_f32, spare: p_f32, gains: p_f32) -> cython.void:
    """Copy the band, and find what would give the block at each place unit energy."""
    x: i32
    y: i32
    k: i32
    for y in range(b.height):
        for x in range(b.width):
            there[y * span + x] = b.origin[y * b.stride + x]
    for y in range(b.height - BLOCK + 1):
        for x in range(b.width):
            energy: f32 = 0
            for k in range(BLOCK):
                energy += there[(y + k) * span + x] * there[(y + k) * span + x]
            spare[x] = energy
        for x in range(b.width - BLOCK + 1):
            energy = BLANK_ENERGY
            for k in range(BLOCK):
                energy += spare[x + k]
            gains[y * span + x] = 1 / sqrtf(energy)


@cython.cfunc
def compare_block(
    a: pointer[Band], left: i32, top: i32, span: i32, there: p_f32, gains: p_f32, spare: p_f32, votes: p_f32
) -> cython.void:
    """How much one block favours each place. A block that fits everywhere favours nowhere."""
    block = declare(f32[BLOCK_AREA])
    places: i32 = (a.width - BLOCK + 1) * (a.height - BLOCK + 1)
    size: i32 = span * (a.height - BLOCK + 1)
    energy: f32 = BLANK_ENERGY
    total: f32 = 0
    i: i32
    for i in range(BLOCK_AREA):
        block[i] = a.origin[(top + i // BLOCK) * a.stride + left + i % BLOCK]
        energy += block[i] * block[i]
    if energy < 1.2 * BLANK_ENERGY:
        return
    gain: f32 = 1 / sqrtf(energy)
    for i in range(BLOCK):
        correlate(block + i * BLOCK, there + i * span, size, votes)
    fits: p_f32 = spare + span + 1
    memset(spare, 0, (size + 2 * span + 2) * cython.sizeof(f32))
    for i in range(size):
        likeness: f32 = max(votes[i] * gain * gains[i], 0)
        fits[i] = likeness * likeness * likeness * likeness
        total += fits[i]
    mean: f32 = total / places
    weight: f32 = 1 / sqrtf(mean + 0.01)
    # Each vote counts for its neighbours too, since parallax moves a block a little from where the rest put it.
    for i in range(size):
        near: f32 = max(max(fits[i - 1], fits[i + 1]), max(fits[i - span], fits[i + span]))
        vote: f32 = (at_least(fits[i], 0.8 * near) - 1.6 * mean) * weight
        votes[i] = vote if gains[i] > 0 else 0


@cython.cfunc
def correlate(taps: p_f32, line: p_f32, count: i32, sums: p_f32) -> cython.void:
    kept = declare(f32[BLOCK])
    x: i32
    k: i32
    for k in range(BLOCK):
        kept[k] = taps[k]
    for x in range(count):
        total: f32 = sums[x]
        for k in range(BLOCK):
            total += kept[k] * line[x + k]
        sums[x] = total
