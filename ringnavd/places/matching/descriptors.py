# cython: language_level=3
"""Pairs up the features of two pictures by their descriptors. Compiled by Cython."""

from typing import Any

import cython
import numpy as np
from cython import float as f32
from cython import int as i32
from cython.cimports.libc.stdlib import abs as whole_abs

# Distances are sums of absolute differences. Unrelated descriptors are about 1,700 apart.
CLOSE = cython.declare(cython.const[cython.int], 700)
RIVAL_RATIO = cython.declare(cython.const[cython.float], 0.85)
SAME_SPOT_PX = cython.declare(cython.const[cython.float], 6)  # one corner is often found at several scales
NEIGHBOUR_PX = cython.declare(cython.const[cython.float], 40)
MOST_PAIRS = cython.declare(cython.const[cython.int], 40)  # a feature that is close to more says nothing
LANES = cython.declare(cython.const[cython.int], 128)
COARSE_SLACK = cython.declare(cython.const[cython.int], 48)  # over three sigmas of what rounding adds to a distance
LONGEST_BUCKET = cython.declare(cython.const[cython.int], 48)  # a longer one holds features that say little


@cython.cfunc
@cython.inline
def distance(a: cython.p_uchar, b: cython.p_uchar) -> i32:
    total: i32 = 0
    k: i32
    for k in range(64):
        total += whole_abs(cython.cast(i32, a[k]) - cython.cast(i32, b[k]))
    return total


def count_votes(
    seen: cython.uchar[:, ::1],
    buckets: cython.int[:, :, ::1],
    members: cython.int[::1],
    stored: cython.uchar[:, ::1],
    view_of: cython.uchar[::1],
    view_count: i32,
) -> Any:
    """For each view, how many seen features have a close one in it.

    `buckets` holds, for each seen feature and each hash table, the range of `members` that share its key.
    """
    result = np.zeros(view_count, np.int32)
    votes: cython.int[::1] = result
    last_voter: cython.int[::1] = np.full(view_count, -1, np.int32)
    i: i32
    table: i32
    k: i32
    for i in range(seen.shape[0]):
        for table in range(buckets.shape[1]):
            if buckets[i, table, 1] - buckets[i, table, 0] > LONGEST_BUCKET:
                continue
            for k in range(buckets[i, table, 0], buckets[i, table, 1]):
                view: i32 = view_of[members[k]]
                if last_voter[view] == i:
                    continue
                if distance(cython.address(seen[i, 0]), cython.address(stored[members[k], 0])) < CLOSE:
                    votes[view] += 1
                    last_voter[view] = i
    return result


def close_pairs(seen: cython.uchar[:, ::1], stored: cython.uchar[:, ::1], farthest: i32) -> Any:
    """The seen feature, the stored one and their distance, for each pair that is close. In the seen ones' order."""
    result = np.empty((seen.shape[0] * MOST_PAIRS + stored.shape[0], 3), np.int32)
    out: cython.int[:, ::1] = result
    blocks: cython.uchar[:, :, ::1] = np.zeros(((stored.shape[0] + LANES - 1) // LANES, 64, LANES), np.uint8)
    sums: cython.short[::1] = np.full(blocks.shape[0] * LANES, 10_000, np.int16)  # the padding is far from anything
    coarse = cython.declare(cython.uchar[64])
    flags = cython.declare(cython.ulonglong[16])
    near = cython.cast(cython.p_uchar, flags)
    count: i32 = 0
    i: i32
    k: i32
    block: i32
    word: i32
    for i in range(stored.shape[0]):
        sums[i] = coarsen(cython.address(stored[i, 0]), cython.address(blocks[i // LANES, 0, i % LANES]), LANES)
    for i in range(seen.shape[0]):
        first: i32 = count
        limit: i32 = (farthest + COARSE_SLACK) // 4 - coarsen(cython.address(seen[i, 0]), coarse, 1)
        for block in range(blocks.shape[0]):
            screen(coarse, cython.address(blocks[block, 0, 0]), cython.address(sums[block * LANES]), limit, near)
            for word in range(LANES // 8):
                if flags[word] == 0:
                    continue
                for k in range(block * LANES + 8 * word, block * LANES + 8 * word + 8):
                    if near[k % LANES]:
                        apart: i32 = distance(cython.address(seen[i, 0]), cython.address(stored[k, 0]))
                        out[count, 0], out[count, 1], out[count, 2] = i, k, apart
                        count += apart < farthest
        if count - first > MOST_PAIRS:
            count = first
    return result[:count].copy()


@cython.cfunc
@cython.inline
def coarsen(descriptor: cython.p_uchar, out: cython.p_uchar, stride: i32) -> i32:
    """A quarter of each entry, so that eight of them add up within a byte. Returns their sum."""
    total: i32 = 0
    k: i32
    for k in range(64):
        out[k * stride] = descriptor[k] >> 2
        total += descriptor[k] >> 2
    return total


@cython.cfunc
@cython.inline
def screen(
    one: cython.p_uchar, block: cython.p_uchar, sums: cython.p_short, limit: cython.short, near: cython.p_uchar
) -> cython.void:
    """Marks those of a block that may be close, all side by side, by |a - b| = a + b - 2 min(a, b)."""
    shared = cython.declare(cython.short[128])
    lane: i32
    group: i32
    k: i32
    for lane in range(LANES):
        shared[lane] = 0
    for group in range(8):
        for lane in range(LANES):
            part: cython.uchar = 0
            for k in range(8):
                part += min(one[8 * group + k], block[(8 * group + k) * LANES + lane])
            shared[lane] += part
    for lane in range(LANES):
        near[lane] = cython.cast(cython.short, sums[lane] - 2 * shared[lane]) < limit


def distinct_pairs(pairs: cython.int[:, ::1], stored_px: cython.float[:, ::1]) -> Any:
    """Of each seen feature's pairs, the closest, unless one elsewhere in the stored picture is nearly as close."""
    result = np.empty((pairs.shape[0], 2), np.int32)
    out: cython.int[:, ::1] = result
    count: i32 = 0
    first: i32 = 0
    k: i32
    while first < pairs.shape[0]:
        seen: i32 = pairs[first, 0]
        closest: i32 = first
        end: i32 = first
        while end < pairs.shape[0] and pairs[end, 0] == seen:
            if pairs[end, 2] < pairs[closest, 2]:
                closest = end
            end += 1
        best: i32 = pairs[closest, 1]
        rivalled: cython.bint = False
        for k in range(first, end):
            other: i32 = pairs[k, 1]
            apart_px: f32 = abs(stored_px[other, 0] - stored_px[best, 0]) + abs(
                stored_px[other, 1] - stored_px[best, 1]
            )
            rivalled |= apart_px > SAME_SPOT_PX and RIVAL_RATIO * pairs[k, 2] < pairs[closest, 2]
        if not rivalled:
            out[count, 0], out[count, 1] = seen, best
            count += 1
        first = end
    return result[:count]


def supported(seen_px: cython.float[:, ::1], stored_px: cython.float[:, ::1], stretch: f32) -> Any:
    """For each pair of points, whether two others nearby have moved alike. False matches seldom have company."""
    count: i32 = seen_px.shape[0]
    result = np.empty(count, np.bool_)
    if count == 0:
        return result
    out: cython.uchar[::1] = result.view(np.uint8)
    here, there = cython.address(seen_px[0, 0]), cython.address(stored_px[0, 0])
    i: i32
    k: i32
    for i in range(count):
        company: i32 = 0
        for k in range(count):
            x: f32 = here[2 * k] - here[2 * i]
            y: f32 = here[2 * k + 1] - here[2 * i + 1]
            off_x: f32 = there[2 * k] - there[2 * i] - x
            off_y: f32 = there[2 * k + 1] - there[2 * i + 1] - y
            square: f32 = x * x + y * y
            near: cython.bint = (square > SAME_SPOT_PX * SAME_SPOT_PX) & (square < NEIGHBOUR_PX * NEIGHBOUR_PX)
            company += near & (off_x * off_x + off_y * off_y < stretch * stretch * square + 4)
        out[i] = company >= 2
    return result


def carried(pixels: cython.float[:, ::1], here: cython.float[:, ::1], there: cython.float[:, ::1]) -> Any:
    """The x and the y where each pixel lands, if it moves as the nearest of these matches did."""
    count: i32 = pixels.shape[0]
    result = np.full((3, count), 1e9, np.float32)
    out: cython.float[:, ::1] = result
    points = cython.address(pixels[0, 0])
    i: i32
    k: i32
    for k in range(here.shape[0]):
        from_x, from_y, to_x, to_y = here[k, 0], here[k, 1], there[k, 0], there[k, 1]
        for i in range(count):
            x: f32 = points[2 * i] - from_x
            y: f32 = points[2 * i + 1] - from_y
            if x * x + y * y < out[2, i]:
                out[0, i], out[1, i], out[2, i] = to_x + x, to_y + y, x * x + y * y
    return result[:2]
