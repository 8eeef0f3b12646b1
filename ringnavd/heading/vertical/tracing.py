# cython: language_level=3
"""Follows a straight edge from one block to both its ends, to a fraction of a pixel. Compiled by Cython.

A block's gradients give an edge's direction to about 2°. Its ends give it ten times better.
"""

import cython
from cython import const_float, const_int, declare, pointer
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython import p_short as p_i16
from cython.cimports.ringnavd.heading.tracking.bands import Band
from cython.cimports.ringnavd.heading.vertical.tracing import (
    MAX_POINTS,
    SEEK_PX,
    STEP_PX,
    Crossing,
    Section,
    Strip,
    Trace,
)

RIM_PX = declare(const_int, 3)  # a picture often ends in a dark line
MOST_MISSES = declare(const_int, 2)  # steps in a row, as where another edge crosses
LEAST_RISE_SHARE = declare(const_float, 0.3)
GATE_PX = declare(const_float, 0.7)
# A Kalman filter's variances: of a point, of a block's slope, and of the bend that a wide lens gives in one step.
POINT_VARIANCE = declare(const_float, 0.04)
SLOPE_VARIANCE = declare(const_float, 0.003)
BEND_VARIANCE = declare(const_float, 2e-5)


@cython.cfunc
def strip_along(band: Band, along_x: f32, along_y: f32) -> Strip:
    if abs(along_y) > abs(along_x):
        return Strip(band.origin, band.height, band.width, band.stride, 1, True)
    return Strip(band.origin, band.width, band.height, 1, band.stride, False)


@cython.cfunc
def seek(strip: pointer[Strip], crossing: pointer[Crossing]) -> cython.bint:
    """Moves a rough crossing to the steepest edge near it, if there is one."""
    values = declare(Section)
    i: i32
    cross_section(strip, crossing, SEEK_PX + 2, values)
    best: i32 = SEEK_PX + 2
    for i in range(2, 2 * SEEK_PX + 3):
        inside = RIM_PX <= crossing.place + i - SEEK_PX - 2 <= strip.breadth - 1 - RIM_PX
        if inside and abs(values[i + 1] - values[i - 1]) > abs(values[best + 1] - values[best - 1]):
            best = i
    crossing.rise = values[best + 1] - values[best - 1]
    offset_px: f32 = peak_offset_px(values + best - 2)
    crossing.place += best - SEEK_PX - 2 + offset_px
    return abs(offset_px) < GATE_PX


@cython.cfunc
def follow(strip: pointer[Strip], start: Crossing, trace: pointer[Trace]) -> cython.void:
    trace.count = 0
    add_point(strip, start.at, start.place, start.rise, trace)
    start.slope = walk(strip, start, STEP_PX, trace)
    walk(strip, start, -STEP_PX, trace)


@cython.cfunc
def walk(strip: pointer[Strip], here: Crossing, step_px: i32, trace: pointer[Trace]) -> f32:
    """Adds the points on one side. Returns the slope near the start."""
    values = declare(f32[5])
    near_slope: f32 = here.slope
    of_place: f32 = POINT_VARIANCE
    of_both: f32 = 0
    of_slope: f32 = SLOPE_VARIANCE
    misses: i32 = 0
    while misses <= MOST_MISSES and trace.count < MAX_POINTS:
        here.at += step_px
        here.place += step_px * here.slope
        if not (RIM_PX <= here.at < strip.length - RIM_PX and RIM_PX <= here.place <= strip.breadth - 1 - RIM_PX):
            break
        of_place += step_px * (2 * of_both + step_px * of_slope)
        of_both += step_px * of_slope
        of_slope += BEND_VARIANCE
        cross_section(strip, cython.address(here), 2, values)
        rise: f32 = values[3] - values[1]
        offset_px: f32 = peak_offset_px(values)
        if rise * here.rise < LEAST_RISE_SHARE * here.rise * here.rise or abs(offset_px) > GATE_PX:
            misses += 1
            continue
        add_point(strip, here.at, here.place + offset_px, min(abs(rise), abs(here.rise)), trace)
        total: f32 = of_place + POINT_VARIANCE
        here.place += of_place / total * offset_px
        here.slope = max(min(here.slope + of_both / total * offset_px, 2), -2)
        here.rise += (rise - here.rise) / 4
        of_slope -= of_both * of_both / total
        of_both *= POINT_VARIANCE / total
        of_place *= POINT_VARIANCE / total
        misses = 0
        near_slope = here.slope if trace.count < 8 else near_slope
    return near_slope


@cython.cfunc
@cython.inline
def cross_section(strip: pointer[Strip], crossing: pointer[Crossing], reach_px: i32, values: p_f32) -> cython.void:
    """The band at whole steps to each side of a crossing. Its blur makes two samples stand for four pixels."""
    i: i32
    side: i32
    for i in range(2 * reach_px + 1):
        values[i] = 0
    for side in range(-1, 2, 2):
        place: f32 = crossing.place + side * crossing.slope
        whole: i32 = cython.cast(i32, place)
        first: p_i16 = strip.origin + (crossing.at + side) * strip.along + (whole - reach_px) * strip.across
        for i in range(2 * reach_px + 1):
            before: f32 = first[i * strip.across]
            values[i] += before + (place - whole) * (first[(i + 1) * strip.across] - before)


@cython.cfunc
@cython.inline
def peak_offset_px(values: p_f32) -> f32:
    """How far from the middle one of five values the steepest rise or fall is. It is large if there is none."""
    before: f32 = values[2] - values[0]
    middle: f32 = values[3] - values[1]
    after: f32 = values[4] - values[2]
    bend: f32 = 2 * middle - before - after
    return (after - before) / (2 * bend) if bend * middle > 0 else SEEK_PX


@cython.cfunc
@cython.inline
def add_point(strip: pointer[Strip], at: i32, place: f32, rise: f32, trace: pointer[Trace]) -> cython.void:
    trace.x[trace.count] = place if strip.upright else at
    trace.y[trace.count] = at if strip.upright else place
    trace.weight[trace.count] = rise * rise
    trace.count += 1
