# cython: language_level=3
"""Finds the corners of a picture at one scale, and describes each by the gradients round it. Compiled by Cython."""

from typing import Any

import cython
import numpy as np
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython.cimports.libc.math import cosf, fabsf, sinf, sqrtf

RIM_PX = cython.declare(cython.const[cython.int], 8)
DIRECTIONS = cython.declare(cython.const[cython.int], 8)
SPOTS = cython.declare(
    cython.const[cython.int], 8
)  # a descriptor has a histogram at each, in a square round its corner
SPOT_STEP_PX = cython.declare(cython.const[cython.float], 4.5)  # a wider square would not fit on narrow furniture
EDGE_PENALTY = cython.declare(cython.const[cython.float], 0.04)  # the steps of a slanting edge are no corners
DESCRIPTOR_BYTES = 64


def shrunk(image: cython.float[:, ::1], factor: f32) -> Any:
    """Smaller by a factor of under 2. The image must be smooth already."""
    height = cython.cast(i32, (image.shape[0] - 2) / factor) + 1
    width = cython.cast(i32, (image.shape[1] - 2) / factor) + 1
    result = np.empty((height, width), np.float32)
    out: cython.float[:, ::1] = result
    line: cython.float[::1] = np.empty(image.shape[1], np.float32)
    x: i32
    y: i32
    for y in range(height):
        top = cython.cast(i32, y * factor)
        down: f32 = y * factor - top
        for x in range(image.shape[1]):
            line[x] = image[top, x] + (image[top + 1, x] - image[top, x]) * down
        for x in range(width):
            left = cython.cast(i32, x * factor)
            out[y, x] = line[left] + (line[left + 1] - line[left]) * (x * factor - left)
    return result


def smooth(image: cython.float[:, ::1]) -> None:
    """A 1-2-1 filter each way, in place."""
    lines: cython.float[:, ::1] = np.empty((2, image.shape[1] + 2), np.float32)
    blur(cython.address(image[0, 0]), image.shape[1], image.shape[0], cython.address(lines[0, 0]))


@cython.cfunc
def blur(image: p_f32, width: i32, height: i32, spare: p_f32) -> cython.void:
    """`spare` has room for two rows and two pixels."""
    above: p_f32 = spare
    sums: p_f32 = spare + width + 1
    x: i32
    y: i32
    for x in range(width):
        above[x] = image[x]
    for y in range(height):
        row: p_f32 = image + y * width
        below: p_f32 = image + min(y + 1, height - 1) * width
        for x in range(width):
            sums[x] = above[x] + 2 * row[x] + below[x]
            above[x] = row[x]
        spare[width], sums[width] = sums[0], sums[width - 1]
        for x in range(width):
            row[x] = (sums[x - 1] + 2 * sums[x] + sums[x + 1]) * 0.0625


def find_corners(image: cython.float[:, ::1], cell_px: i32, weakest: f32) -> Any:
    """The x and y of the strongest corner in each cell, by Noble's measure on the structure tensor."""
    height: i32 = image.shape[0]
    width: i32 = image.shape[1]
    planes: cython.float[:, :, ::1] = np.zeros((3, height, width), np.float32)
    spare: cython.float[::1] = np.empty(2 * width + 2, np.float32)
    xx = cython.address(planes[0, 0, 0])
    xy = cython.address(planes[1, 0, 0])
    yy = cython.address(planes[2, 0, 0])
    pixels = cython.address(image[0, 0])
    i: i32
    x: i32
    y: i32
    for i in range(width, width * (height - 1)):
        across: f32 = pixels[i + 1] - pixels[i - 1]
        down: f32 = pixels[i + width] - pixels[i - width]
        xx[i], xy[i], yy[i] = across * across, across * down, down * down
    for i in range(6):
        blur(cython.address(planes[i // 2, 0, 0]), width, height, cython.address(spare[0]))
    strength: p_f32 = xx
    for i in range(width * height):
        trace: f32 = xx[i] + yy[i] + 1e-6
        strength[i] = (xx[i] * yy[i] - xy[i] * xy[i]) / trace - EDGE_PENALTY * trace

    columns: i32 = width // cell_px + 1
    table = np.zeros((columns * (height // cell_px + 1), 3), np.float32)
    best: cython.float[:, ::1] = table
    peaks: p_f32 = cython.address(spare[0])
    for y in range(RIM_PX, height - RIM_PX):
        row: p_f32 = strength + y * width
        for x in range(RIM_PX, width - RIM_PX):
            above: f32 = max(max(row[x - width - 1], row[x - width]), row[x - width + 1])
            below: f32 = max(max(row[x + width - 1], row[x + width]), row[x + width + 1])
            peaks[x] = row[x] - max(max(max(above, below), max(row[x - 1], row[x + 1])), weakest)
        for x in range(RIM_PX, width - RIM_PX):
            if peaks[x] <= 0:
                continue
            i = y // cell_px * columns + x // cell_px
            if row[x] > best[i, 2]:
                best[i, 0] = x + 0.5 * (row[x + 1] - row[x - 1]) / (2 * row[x] - row[x + 1] - row[x - 1])
                best[i, 1] = y + 0.5 * (row[x + width] - row[x - width]) / (
                    2 * row[x] - row[x + width] - row[x - width]
                )
                best[i, 2] = row[x]
    return np.ascontiguousarray(table[table[:, 2] > 0, :2])


def describe(image: cython.float[:, ::1], corners: cython.float[:, ::1], roll_rad: f32) -> Any:
    """A descriptor a corner: the square roots of a ring of gradient histograms, turned upright and of unit length."""
    cos: f32 = cosf(roll_rad)
    sin: f32 = sinf(roll_rad)
    maps: cython.float[:, :, ::1] = gradient_maps(image, cos, sin)
    result = np.empty((corners.shape[0], DESCRIPTOR_BYTES), np.uint8)
    out: cython.uchar[:, ::1] = result
    histograms = cython.declare(cython.float[64])
    width: i32 = maps.shape[2]
    corner: i32
    spot: i32
    k: i32
    for corner in range(corners.shape[0]):
        for spot in range(SPOTS):
            place: i32 = spot + spot // 4  # of nine, without the middle one
            right: f32 = (place % 3 - 1) * SPOT_STEP_PX
            down: f32 = (place // 3 - 1) * SPOT_STEP_PX
            x: f32 = min(max((corners[corner, 0] + cos * right - sin * down - 1.5) / 2, 0), width - 1.01)
            y: f32 = min(max((corners[corner, 1] + sin * right + cos * down - 1.5) / 2, 0), maps.shape[1] - 1.01)
            left = cython.cast(i32, x)
            top = cython.cast(i32, y)
            for k in range(DIRECTIONS):
                near: p_f32 = cython.address(maps[k, top, left])
                upper: f32 = near[0] + (near[1] - near[0]) * (x - left)
                lower: f32 = near[width] + (near[width + 1] - near[width]) * (x - left)
                histograms[spot * DIRECTIONS + k] = upper + (lower - upper) * (y - top)
        total: f32 = 1e-6
        for k in range(SPOTS * DIRECTIONS):
            total += histograms[k]
        for k in range(SPOTS * DIRECTIONS):
            out[corner, k] = cython.cast(i32, min(362 * sqrtf(max(histograms[k], 0) / total), 255))
    return result


@cython.cfunc
def gradient_maps(image: cython.float[:, ::1], cos: f32, sin: f32) -> cython.float[:, :, ::1]:
    """For each direction, how much gradient lies within 45° of it, at half the size and smoothed."""
    stride: i32 = image.shape[1]
    width: i32 = stride // 2 - 1
    height: i32 = image.shape[0] // 2 - 1
    maps: cython.float[:, :, ::1] = np.empty((DIRECTIONS, height, width), np.float32)
    lines: cython.float[:, ::1] = np.empty((4, stride), np.float32)
    along: p_f32 = cython.address(lines[0, 0])
    athwart: p_f32 = cython.address(lines[1, 0])
    x: i32
    y: i32
    k: i32
    for y in range(height):
        above = cython.address(image[2 * y, 0])
        upper = cython.address(image[2 * y + 1, 0])
        lower = cython.address(image[2 * y + 2, 0])
        below = cython.address(image[2 * y + 3, 0])
        for x in range(width):
            across: f32 = upper[2 * x + 3] + upper[2 * x + 2] - upper[2 * x + 1] - upper[2 * x]
            across += lower[2 * x + 3] + lower[2 * x + 2] - lower[2 * x + 1] - lower[2 * x]
            down: f32 = below[2 * x + 1] + lower[2 * x + 1] - upper[2 * x + 1] - above[2 * x + 1]
            down += below[2 * x + 2] + lower[2 * x + 2] - upper[2 * x + 2] - above[2 * x + 2]
            along[x], athwart[x] = cos * across + sin * down, cos * down - sin * across
        for k in range(2):
            split(along, athwart, width, cython.address(maps[k, y, 0]), cython.address(maps[k + 4, y, 0]))
            split(athwart, along, width, cython.address(maps[k + 2, y, 0]), cython.address(maps[k + 6, y, 0]))
            for x in range(width):  # on by 45°
                along[x], athwart[x] = 0.7071 * (along[x] + athwart[x]), 0.7071 * (athwart[x] - along[x])
    for k in range(2 * DIRECTIONS):
        blur(cython.address(maps[k // 2, 0, 0]), width, height, along)
    return maps


@cython.cfunc
def split(along: p_f32, athwart: p_f32, count: i32, forward: p_f32, backward: p_f32) -> cython.void:
    x: i32
    for x in range(count):
        forward[x] = max(along[x] - fabsf(athwart[x]), 0)
        backward[x] = max(-along[x] - fabsf(athwart[x]), 0)
