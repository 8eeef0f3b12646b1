# cython: language_level=3, cpow=True
"""How well a pair's matches fit each of several turns, with the best translation for each. Compiled by Cython.

With `a` the first ray after the rotation and `b` the second, a translation `t` must have t . (a x b) = 0. That is
linear in `t`, whose best value is the least eigenvector of a 3 by 3 matrix, and reweighting makes it robust.
"""

from typing import Any

import cython
import numpy as np
from cython import double as f64
from cython import float as f32
from cython import int as i32
from cython.cimports.libc.math import atan2f, cos, cosf, sin, sinf, sqrt, sqrtf

# Patches change shape over a long baseline, which their own covariance does not show.
NOISE_FLOOR_PX = cython.declare(cython.const[cython.float], 0.5)
MAX_NOISE_PX = cython.declare(cython.const[cython.float], 7)  # along an edge
MIN_WEIGHT = cython.declare(cython.const[cython.float], 0.5)  # cells under these two say nothing, and are left out
MIN_SHARPNESS = cython.declare(cython.const[cython.float], 1)
LANES = cython.declare(cython.const[cython.int], 16)  # cells in a vector
OUTLIER = cython.declare(cython.const[cython.float], 4)  # a squared miss, in standard deviations
FIRST_OUTLIER = cython.declare(cython.const[cython.float], 16)  # while the translation is still rough
ROUNDS = cython.declare(cython.const[cython.int], 4)
SQUARINGS = cython.declare(cython.const[cython.int], 4)  # of the adjugate, which leave its largest eigenvector
SMALL_PARALLAX = cython.declare(cython.const[cython.float], 1e-4)  # squared radians; the first round evens out the rest


def level_cells(
    matches: cython.float[:, ::1],
    rays: cython.float[:, :, ::1],
    rotation: cython.double[:, :],
    level: cython.double[:, :],
    focal_px: f32,
) -> tuple[Any, Any, Any, Any]:
    """The first four arguments of `turn_costs`, from a pair's matches and rays, its rotation and its second level."""
    usable = [
        i
        for i in range(matches.shape[1])
        if matches[7, i] > MIN_WEIGHT and matches[4, i] + matches[6, i] > MIN_SHARPNESS
    ]
    count: i32 = len(usable)
    cells = np.zeros((13, (count + LANES - 1) & -LANES), np.float32)
    out: cython.float[:, ::1] = cells
    vectors = cython.declare(cython.float[3][4])
    n: i32
    k: i32
    row: i32
    for n in range(out.shape[1]):
        cell: i32 = usable[n % count]  # the last vector is filled with cells of no weight
        half_gap: f32 = (matches[4, cell] - matches[6, cell]) / 2
        radius: f32 = sqrtf(half_gap * half_gap + matches[5, cell] * matches[5, cell])
        angle: f32 = atan2f(matches[5, cell], half_gap) / 2
        for k in range(3):
            vectors[0][k] = 0
            for row in range(3):
                vectors[0][k] += rotation[k, row] * rays[0, row, cell]
            vectors[1][k] = rays[1, k, cell]
        x: f32 = cosf(angle)
        y: f32 = sinf(angle)
        for way in range(2):
            information: f32 = max((matches[4, cell] + matches[6, cell]) / 2 + (1 - 2 * way) * radius, 0)
            sigma_px: f32 = sqrtf(1 / (information + MAX_NOISE_PX**-2) + NOISE_FLOOR_PX**2)
            outward: f32 = x * vectors[1][0] + y * vectors[1][1]
            for k in range(3):
                vectors[2 + way][k] = (
                    ((x if k == 0 else y if k == 1 else 0) - outward * vectors[1][k]) * sigma_px / focal_px
                )
            x, y = -y, x
        for row in range(12):
            for k in range(3):
                out[row, n] += level[row % 3, k] * vectors[row // 3][k]
        out[12, n] = matches[7, cell] * (n < count)
    return cells[:3], cells[3:6], cells[6:12], cells[12]


def turn_costs(
    first: cython.float[:, ::1],
    second: cython.float[:, ::1],
    spread: cython.float[:, ::1],
    weights: cython.float[::1],
    turns_rad: cython.double[::1],
) -> Any:
    """For each further turn about z, roughly how many cells fit no depth in front of the camera.

    The rays (3, cells) are in level axes. `spread` (6, cells) is two vectors: one standard deviation of the second
    ray along each of its principal directions.
    """
    count: i32 = weights.shape[0]
    costs = np.empty(turns_rad.shape[0])
    turned: cython.float[:, ::1] = np.array(first)
    normals: cython.float[:, ::1] = np.empty_like(first)
    trust: cython.float[::1] = np.empty_like(weights)
    squares: cython.float[::1] = np.empty_like(weights)
    t = cython.declare(cython.float[3])
    i: i32
    k: i32
    for index in range(turns_rad.shape[0]):
        cosine: f32 = cos(turns_rad[index])
        sine: f32 = sin(turns_rad[index])
        for i in range(count):
            turned[0, i] = cosine * first[0, i] + sine * first[1, i]
            turned[1, i] = cosine * first[1, i] - sine * first[0, i]
        for k in range(3):
            one, other = (k + 1) % 3, (k + 2) % 3
            for i in range(count):
                normals[k, i] = turned[one, i] * second[other, i] - turned[other, i] * second[one, i]
        for i in range(count):
            variance: f32 = 0
            for k in range(6):
                variance += spread[k, i] * spread[k, i]
            parallax: f32 = (
                normals[0, i] * normals[0, i] + normals[1, i] * normals[1, i] + normals[2, i] * normals[2, i]
            )
            trust[i] = weights[i] / (variance * (parallax + SMALL_PARALLAX))
        for attempt in range(ROUNDS):
            best_translation(normals, trust, t)
            reweigh(
                turned, normals, spread, weights, t, FIRST_OUTLIER if 2 * attempt < ROUNDS else OUTLIER, trust, squares
            )
        costs[index] = cost_in_front(turned, normals, spread, weights, t, squares)
    return costs


@cython.cfunc
def best_translation(normals: cython.float[:, ::1], trust: cython.float[::1], t: cython.p_float) -> cython.void:
    moments = cython.declare(cython.double[3][3])
    power = cython.declare(cython.double[3][3])
    row: i32
    column: i32
    i: i32
    for row in range(3):
        for column in range(row + 1):
            total: f32 = 0
            for i in range(trust.shape[0]):
                total += trust[i] * normals[row, i] * normals[column, i]
            moments[row][column] = moments[column][row] = total
    for row in range(3):
        for column in range(3):
            a, b, c, d = (row + 1) % 3, (row + 2) % 3, (column + 1) % 3, (column + 2) % 3
            power[row][column] = moments[a][c] * moments[b][d] - moments[a][d] * moments[b][c] + 1e-9 * (row == column)
    for _ in range(SQUARINGS):
        trace: f64 = abs(power[0][0]) + abs(power[1][1]) + abs(power[2][2]) + 1e-30
        for row in range(3):
            for column in range(3):
                moments[row][column] = power[row][column] / trace
        for row in range(3):
            for column in range(3):
                power[row][column] = 0
                for i in range(3):
                    power[row][column] += moments[row][i] * moments[i][column]
    row = 0
    for i in range(3):
        row = i if power[i][i] > power[row][row] else row
    length: f64 = sqrt(power[row][0] ** 2 + power[row][1] ** 2 + power[row][2] ** 2 + 1e-30)
    for i in range(3):
        t[i] = power[row][i] / length


@cython.cfunc
def reweigh(
    rays: cython.float[:, ::1],
    normals: cython.float[:, ::1],
    spread: cython.float[:, ::1],
    weights: cython.float[::1],
    t: cython.p_float,
    outlier: f32,
    trust: cython.float[::1],
    squares: cython.float[::1],
) -> cython.void:
    """`squares` gets each cell's squared distance from its epipolar line, in standard deviations."""
    tx, ty, tz = t[0], t[1], t[2]
    i: i32
    for i in range(weights.shape[0]):
        x: f32 = ty * rays[2, i] - tz * rays[1, i]
        y: f32 = tz * rays[0, i] - tx * rays[2, i]
        z: f32 = tx * rays[1, i] - ty * rays[0, i]
        major: f32 = x * spread[0, i] + y * spread[1, i] + z * spread[2, i]
        minor: f32 = x * spread[3, i] + y * spread[4, i] + z * spread[5, i]
        trust[i] = 1 / (major * major + minor * minor + 1e-12)
    for i in range(weights.shape[0]):
        miss: f32 = tx * normals[0, i] + ty * normals[1, i] + tz * normals[2, i]
        squares[i] = miss * miss * trust[i]
    for i in range(weights.shape[0]):
        inlier: f32 = outlier / (outlier + squares[i])
        trust[i] *= weights[i] * inlier * inlier


@cython.cfunc
def cost_in_front(
    rays: cython.float[:, ::1],
    normals: cython.float[:, ::1],
    spread: cython.float[:, ::1],
    weights: cython.float[::1],
    t: cython.p_float,
    squares: cython.float[::1],
) -> f32:
    """With the translation's better sign. A cell that would lie behind the camera misses by its whole parallax."""
    tx, ty, tz = t[0], t[1], t[2]
    forwards: f32 = 0
    backwards: f32 = 0
    i: i32
    for i in range(weights.shape[0]):
        x, y, z = normals[0, i], normals[1, i], normals[2, i]
        side: f32 = (
            x * (ty * rays[2, i] - tz * rays[1, i])
            + y * (tz * rays[0, i] - tx * rays[2, i])
            + z * (tx * rays[1, i] - ty * rays[0, i])
        )
        # The normal is the parallax turned by a right angle, so the two directions of spread swap their roles.
        major: f32 = x * spread[0, i] + y * spread[1, i] + z * spread[2, i]
        minor: f32 = x * spread[3, i] + y * spread[4, i] + z * spread[5, i]
        major_size: f32 = spread[0, i] * spread[0, i] + spread[1, i] * spread[1, i] + spread[2, i] * spread[2, i]
        minor_size: f32 = spread[3, i] * spread[3, i] + spread[4, i] * spread[4, i] + spread[5, i] * spread[5, i]
        whole: f32 = max((major * major + minor * minor) / (major_size * minor_size * OUTLIER), squares[i])
        in_front: f32 = weights[i] * squares[i] / (squares[i] + OUTLIER)
        behind: f32 = weights[i] * whole / (whole + OUTLIER)
        forwards += behind if side > 0 else in_front
        backwards += in_front if side > 0 else behind
    return min(forwards, backwards)
