# cython: language_level=3
"""The work that depends on one frame alone: shrinking it, and splitting it into bands of detail. Compiled by Cython."""

from typing import Any

import cython
import numpy as np
from cython import const_int, declare
from cython import float as f32
from cython import int as i32
from cython import p_short as p_i16
from cython import p_ushort as p_u16
from cython import short as i16
from cython import ushort as u16
from cython.cimports.libc.math import sqrtf
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.ringnavd.heading.tracking.bands import BANDS, MARGIN, Band, Bands, band_of, first_value, line_start
from cython.cimports.ringnavd.heading.tracking.filters import (
    KEPT_ROWS,
    LANES,
    MAX_SIDE,
    STRIP,
    BetweenRows,
    QuarterSize,
    Row,
    Rows,
)

from ringnavd.heading.tracking.bands import empty_band

MAX_SIDE_PX = MAX_SIDE
SIDE_PAD = declare(const_int, 4)  # the reach of the wide blur
SNOW_GREY = declare(const_int, 15)  # how much more than twice the usual a row of snow differs from both neighbours


def average_blocks(frame: cython.const_uchar[:, :, ::1], factor: i32, out: cython.uchar[:, ::1]) -> None:
    """Grey, and smaller by a whole factor."""
    width: i32 = out.shape[1]
    count: i32 = width * factor
    sums_memory: cython.ushort[::1] = np.empty(count, np.uint16)
    sums: p_u16 = cython.address(sums_memory[0])
    share: f32 = 1.0 / (factor * factor)
    x: i32
    y: i32
    k: i32
    for y in range(out.shape[0]):
        memset(sums, 0, count * cython.sizeof(u16))
        for k in range(factor):
            row = cython.address(frame[y * factor + k, 0, 0])
            if frame.shape[2] == 1:
                for x in range(count):
                    sums[x] += row[x]
            else:
                for x in range(count):
                    sums[x] += cython.cast(u16, 77 * row[3 * x] + 150 * row[3 * x + 1] + 29 * row[3 * x + 2] + 128) >> 8
        target = cython.address(out[y, 0])
        # A factor that the compiler knows lets it use vector instructions.
        if factor == 1:
            average_row(sums, 1, share, width, target)
        elif factor == 2:
            average_row(sums, 2, share, width, target)
        else:
            average_row(sums, factor, share, width, target)


@cython.cfunc
@cython.inline
def average_row(sums: p_u16, factor: i32, share: f32, width: i32, out: cython.p_uchar) -> cython.void:
    x: i32
    k: i32
    for x in range(width):
        total: i32 = 0
        for k in range(factor):
            total += sums[x * factor + k]
        out[x] = cython.cast(cython.uchar, cython.cast(i32, total * share + 0.5))


def is_changed(a: cython.const_uchar[:, ::1], b: cython.const_uchar[:, ::1], most_share: f32) -> bool:
    """Whether more than this share of the pixels differ."""
    width: i32 = a.shape[1]
    total: i32 = 0
    x: i32
    y: i32
    for y in range(a.shape[0]):
        first, second = cython.address(a[y, 0]), cython.address(b[y, 0])
        for x in range(width):
            total += first[x] != second[x]
        if total > most_share * width * a.shape[0]:
            return True
    return False


def without_snow(grey: Any) -> Any:
    """A weak analogue link fills a few rows with noise. If there are any, a copy in which they are bridged."""
    picture: cython.const_uchar[:, ::1] = grey
    height: i32 = picture.shape[0]
    width: i32 = picture.shape[1]
    refuse_if_too_large(width, height)
    steps = declare(BetweenRows)  # between each row and the one above
    total: i32 = 0
    x: i32
    y: i32
    for y in range(1, height):
        above, below = cython.address(picture[y - 1, 0]), cython.address(picture[y, 0])
        step: i32 = 0
        for x in range(width):
            step += abs(cython.cast(i32, above[x]) - cython.cast(i32, below[x]))
        steps[y] = step
        total += step
    steps[0] = steps[1]
    steps[height] = steps[height - 1]
    limit: i32 = 2 * total // height + SNOW_GREY * width
    mended = grey
    good: i32 = -1  # the last row that is not snow
    for y in range(height + 1):
        if y < height and min(steps[y], steps[y + 1]) > limit:
            continue
        if y > good + 1:
            mended = grey.copy() if mended is grey else mended
            bridge_rows(mended, good, y)
        good = y
    return mended


@cython.cfunc
@cython.exceptval(-1, check=True)
def refuse_if_too_large(width: i32, height: i32) -> i32:
    if max(width, height) > MAX_SIDE:
        raise ValueError(f"a picture of {width}x{height} must be reduced first")
    return 0


@cython.cfunc
def bridge_rows(picture: cython.uchar[:, ::1], top: i32, bottom: i32) -> cython.void:
    """Blend the rows between these two, one of which may be just outside the picture."""
    above = cython.address(picture[top if top >= 0 else bottom, 0])
    below = cython.address(picture[bottom if bottom < picture.shape[0] else top, 0])
    x: i32
    for y in range(top + 1, bottom):
        share: f32 = cython.cast(f32, y - top) / (bottom - top)
        row = cython.address(picture[y, 0])
        for x in range(picture.shape[1]):
            row[x] = cython.cast(cython.uchar, cython.cast(i32, above[x] + (below[x] - above[x]) * share + 0.5))


def split_bands(picture: cython.const_uchar[:, ::1], bands: Bands, half: cython.ushort[:, ::1]) -> tuple[float, float]:
    """Fill `half` with the picture at half size, and the bands from that.

    The arrays hold sixteenths of a grey level, to keep dim detail. Returns the grey level of the brightest region,
    and the strength of the quarter-size band over the half-size one's.
    """
    refuse_if_too_large(picture.shape[1], picture.shape[0])
    small = declare(QuarterSize)  # each level after `half` overwrites the one before, behind where that is read
    level: p_u16 = cython.address(half[0, 0])
    brightest: u16 = 0
    power = declare(f32[BANDS])
    x: i32
    index: i32
    halve(cython.address(picture[0, 0]), picture.shape[1], picture.shape[0], level)
    for index in range(1, BANDS):
        band: Band = bands.levels[index]
        power[index] = split_level(cython.NULL, level, index, band, small)
        if index >= 2:
            even_out(band)
        level = small
        for x in range((band.width // 2) * (band.height // 2) if index == 2 else 0):
            brightest = max(brightest, level[x])
    return float(brightest) / 16, float(sqrtf(power[2] / (power[1] + 1)))


def full_band(picture: cython.const_uchar[:, ::1]) -> Any:
    """The band of detail at the picture's own size, with its margin."""
    refuse_if_too_large(picture.shape[1], picture.shape[0])
    padded = empty_band(picture.shape[1], picture.shape[0])
    split_level(cython.address(picture[0, 0]), cython.NULL, 0, band_of(padded), cython.NULL)
    return padded


@cython.cfunc
def halve(picture: cython.p_const_uchar, width: i32, height: i32, half: p_u16) -> cython.void:
    """Every other pixel of every other row, after a 3x3 binomial filter."""
    memory = declare(Rows)
    sums = cython.cast(cython.pointer[Row], line_start(memory))
    blurred = sums + STRIP
    y: i32
    for strip in range((height // 2 - 1) // STRIP + 1):
        top: i32 = strip * STRIP
        count: i32 = min(STRIP, height // 2 - top)
        for y in range(count):
            sum_three_rows(picture, cython.NULL, width, height, 2 * (top + y), sums[y] + LANES)
        for y in range(count):
            extend(sums[y] + LANES, width, 1)
        for y in range(count):
            blur_across(sums[y] + LANES, width, blurred[y])
        for y in range(count):
            take_every_other(blurred[y], width // 2, half + (top + y) * (width // 2))


@cython.cfunc
def split_level(picture: cython.p_const_uchar, level: p_u16, index: i32, band: Band, smaller: p_u16) -> f32:
    """Blur `level`, or the picture for the first one, and subtract a much wider blur. That takes away the lighting.

    Only a few rows are held, so that they stay in the nearest cache. Each stage does a strip of them before the next
    begins, which therefore never waits for its stores.

    For the two middle levels, returns the mean square away from the rim.
    """
    memory = declare(Rows)
    rows = cython.cast(cython.pointer[Row], line_start(memory))
    sums = rows + KEPT_ROWS
    width, height = band.width, band.height
    power: f32 = 0
    strip: i32
    y: i32
    memset(first_value(cython.address(band)), 0, (MARGIN * band.stride + MARGIN) * cython.sizeof(i16))
    memset(band.origin + height * band.stride - MARGIN, 0, MARGIN * band.stride * cython.sizeof(i16))
    for strip in range((height + SIDE_PAD - 1) // STRIP + 1):
        top: i32 = strip * STRIP
        bottom: i32 = min(top + STRIP, height)
        for y in range(top, bottom):
            sum_three_rows(picture, level, width, height, y, sums[y - top] + LANES)
        for y in range(top, bottom):
            extend(sums[y - top] + LANES, width, 1)
        for y in range(top, bottom):
            blur_across(sums[y - top] + LANES, width, kept_row(rows, height, y))
        first: i32 = max(top - SIDE_PAD, 0)
        bottom = min(top + STRIP - SIDE_PAD, height)
        for y in range(first, bottom):
            sum_five_rows(rows, width, height, y, sums[y - first] + LANES)
        for y in range(first, bottom):
            extend(sums[y - first] + LANES, width, SIDE_PAD)
        for y in range(first, bottom):
            keep_detail(kept_row(rows, height, y), sums[y - first] + LANES, width, band.origin + y * band.stride)
        for y in range(first, min(bottom, height - 1) if smaller else 0, 2):
            take_every_other(kept_row(rows, height, y), width // 2, smaller + y // 2 * (width // 2))
        for y in range(max(first, 4), min(bottom, height - 4) if 1 <= index <= 2 else 0, 2):
            power += sum_of_squares(band.origin + y * band.stride + 4, width - 8)
        for y in range(first, bottom if index >= 2 else 0):
            remove_banding(band.origin + y * band.stride, kept_row(rows, height, y), width)
    return 2 * power / ((width - 8) * (height - 8))


@cython.cfunc
@cython.inline
def kept_row(rows: cython.pointer[Row], height: i32, y: i32) -> p_u16:
    return rows[min(max(y, 0), height - 1) & (KEPT_ROWS - 1)] + LANES


@cython.cfunc
@cython.inline
def whole_vectors(count: i32) -> i32:
    """A few values too many cost less than a last few that are done one by one."""
    return (count + LANES - 1) & -LANES


@cython.cfunc
def sum_three_rows(
    picture: cython.p_const_uchar, level: p_u16, width: i32, height: i32, y: i32, out: p_u16
) -> cython.void:
    """The first half of a 3x3 binomial filter. `out` has one more value at each end."""
    middle: i32 = y * width
    above: i32 = middle - width * (y > 0)
    below: i32 = middle + width * (y < height - 1)
    count: i32 = whole_vectors(width) if y < height - 2 else width
    x: i32
    if level:
        for x in range(count):
            out[x] = level[above + x] + 2 * level[middle + x] + level[below + x]
    else:
        for x in range(count):
            out[x] = cython.cast(u16, picture[above + x] + 2 * picture[middle + x] + picture[below + x]) << 4


@cython.cfunc
@cython.inline
def extend(row: p_u16, width: i32, count: i32) -> cython.void:
    """Repeat the values at both ends."""
    first: u16 = row[0]
    last: u16 = row[width - 1]
    x: i32
    for x in range(count):
        row[x - count] = first
    for x in range(count):
        row[width + x] = last


@cython.cfunc
def blur_across(sums: p_u16, width: i32, out: p_u16) -> cython.void:
    x: i32
    for x in range(whole_vectors(width)):
        out[x] = cython.cast(u16, sums[x - 1] + 2 * sums[x] + sums[x + 1] + 8) >> 4


@cython.cfunc
def sum_five_rows(rows: cython.pointer[Row], width: i32, height: i32, y: i32, out: p_u16) -> cython.void:
    top: p_u16 = kept_row(rows, height, y - 4)
    above: p_u16 = kept_row(rows, height, y - 2)
    middle: p_u16 = kept_row(rows, height, y)
    below: p_u16 = kept_row(rows, height, y + 2)
    bottom: p_u16 = kept_row(rows, height, y + 4)
    x: i32
    for x in range(whole_vectors(width)):
        out[x] = cython.cast(u16, top[x] + 2 * (above[x] + middle[x] + below[x]) + bottom[x] + 2) >> 2


@cython.cfunc
def keep_detail(smooth: p_u16, sums: p_u16, width: i32, out: p_i16) -> cython.void:
    x: i32
    for x in range(whole_vectors(width)):
        blurred: u16 = sums[x - 4] + 2 * (sums[x - 2] + sums[x] + sums[x + 2]) + sums[x + 4] + 6
        out[x] = smooth[x] - (blurred >> 4)
    memset(out + width, 0, 2 * MARGIN * cython.sizeof(i16))


@cython.cfunc
def take_every_other(row: p_u16, count: i32, out: p_u16) -> cython.void:
    """Through little-endian pairs, since the compiler ends a loop that skips values one value at a time."""
    pair: cython.uint = 0
    x: i32
    for x in range(count):
        memcpy(cython.address(pair), row + 2 * x, cython.sizeof(pair))
        out[x] = cython.cast(u16, pair)


@cython.cfunc
def sum_of_squares(values: p_i16, count: i32) -> i32:
    total: i32 = 0
    x: i32
    for x in range(count):
        total += values[x] * values[x]
    return total


@cython.cfunc
def remove_banding(row: p_i16, brightness: p_u16, width: i32) -> cython.void:
    """A flickering lamp scales each row of a rolling shutter. The row's typical detail shows by how much."""
    share: f32 = 0
    x: i32
    for _ in range(2):
        moment: f32 = 0
        total: f32 = 1e-3
        for x in range(width):
            light: f32 = brightness[x]
            weight: f32 = light / (abs(row[x] - share * light) + 0.01 * light + 4)
            moment += weight * row[x]
            total += weight * light
        share = moment / total
    for x in range(width):
        row[x] -= cython.cast(i16, cython.cast(i32, share * brightness[x]))


@cython.cfunc
def even_out(band: Band) -> cython.void:
    """Compress the band's range, so that one lamp or blot cannot outvote the rest of a large patch."""
    values: p_i16 = band.origin - MARGIN
    count: i32 = band.height * band.stride
    total: i32 = 0
    i: i32
    for i in range(count):
        total += abs(cython.cast(i32, values[i]))
    usual: f32 = cython.cast(f32, total) / (band.width * band.height) + 2
    gain: f32 = 200 / sqrtf(usual)
    for i in range(count):
        value: f32 = values[i]
        even: f32 = value * gain / sqrtf(abs(value) + 0.3 * usual)
        values[i] = cython.cast(i16, cython.cast(i32, min(max(even, -800), 800)))
