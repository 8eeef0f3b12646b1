# cython: language_level=3
"""Fits the rotation and the direction of travel between two pictures to their matched rays. Compiled by Cython.

A stored ray `a`, a rotated seen ray `c` and the baseline `t` lie in one plane, so the error is t . (a x c), scaled
to the angle across that plane. The angle along the plane is the parallax, which must point away from `t`.
"""

from typing import Any

import cython
import numpy as np
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython.cimports.libc.math import sqrtf
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.ringnavd.heading.tracking.linear import normal_equations, solve
from cython.cimports.ringnavd.places.matching.vectors import Vector, at, cross, dot, plus, rotated, unit

UNKNOWNS = cython.declare(cython.const[cython.int], 6)  # a small rotation, then a change of the baseline
BATCH = cython.declare(cython.const[cython.int], 128)  # of equations, on the stack, where they can be vectorised
MAX_PARALLAX_RAD = cython.declare(cython.const[cython.float], 0.8)
MOST_TILT_COST = cython.declare(cython.const[cython.float], 4)  # in pairs that do not fit


def errors(
    stored: cython.float[:, ::1], seen: cython.float[:, ::1], rotation: cython.float[:, ::1], travel: cython.float[::1]
) -> Any:
    """Two rows, in radians: how far each pair is from any that this motion could give, and its parallax."""
    result = np.empty((2, stored.shape[0]), np.float32)
    out: cython.float[:, ::1] = result
    t: Vector = at(cython.address(travel[0]), 0)
    i: i32
    for i in range(stored.shape[0]):
        a: Vector = at(cython.address(stored[0, 0]), i)
        c: Vector = rotated(cython.address(rotation[0, 0]), at(cython.address(seen[0, 0]), i))
        out[0, i], out[1, i] = sqrtf(square_error(a, c, t)), parallax(a, c, t)
    return result


@cython.cfunc
@cython.inline
def parallax(a: Vector, c: Vector, t: Vector) -> f32:
    toward: f32 = dot(unit(plus(a, 1, c)), t)
    return dot(plus(a, -1, c), t) / sqrtf(max(1 - toward * toward, 1e-6))


@cython.cfunc
@cython.inline
def square_error(a: Vector, c: Vector, t: Vector) -> f32:
    moved: Vector = plus(c, -1, a)
    along: f32 = parallax(a, c, t)
    possible: f32 = min(max(along, 0), MAX_PARALLAX_RAD)
    return max(dot(moved, moved) - possible * (2 * along - possible), 0)


def rotation_alone(stored: cython.float[:, ::1], seen: cython.float[:, ::1], tolerance_rad: f32) -> Any:
    """The rotation that best takes the seen rays to the stored ones, and the share that it brings within tolerance."""
    result = np.eye(3, dtype=np.float32)
    rotation: cython.float[:, ::1] = result
    matrix = cython.declare(cython.float[12])
    step = cython.declare(cython.float[3])
    close: f32 = 0
    i: i32
    k: i32
    for k in range(7):
        strictness: f32 = 0 if k < 4 else 1 / (tolerance_rad * tolerance_rad)  # all pairs count until it is near
        pull: Vector = Vector(0, 0, 0)
        squares: Vector = Vector(0, 0, 0)
        products: Vector = Vector(0, 0, 0)
        close = 0
        for i in range(stored.shape[0]):
            a: Vector = at(cython.address(stored[0, 0]), i)
            c: Vector = rotated(cython.address(rotation[0, 0]), at(cython.address(seen[0, 0]), i))
            miss: f32 = strictness * dot(plus(a, -1, c), plus(a, -1, c))
            trust: f32 = 1 / (1 + miss)
            pull = plus(pull, trust, cross(c, a))
            squares = plus(squares, trust, Vector(1 - c.x * c.x, 1 - c.y * c.y, 1 - c.z * c.z))
            products = plus(products, -trust, Vector(c.x * c.y, c.x * c.z, c.y * c.z))
            close += 1 if miss < 1 else 0
        matrix[0], matrix[5], matrix[10] = squares.x, squares.y, squares.z
        matrix[1], matrix[2], matrix[6] = products.x, products.y, products.z
        matrix[3], matrix[7], matrix[11] = pull.x, pull.y, pull.z
        solve(matrix, 3, step)
        turn(cython.address(rotation[0, 0]), at(step, 0))
    return result, close / stored.shape[0]


def refine(
    stored: cython.float[:, ::1],
    seen: cython.float[:, ::1],
    rotations: cython.float[:, :, ::1],
    travels: cython.float[:, ::1],
    tolerances_rad: cython.float[::1],
    tilt_sigma_rad: f32,
) -> Any:
    """From each start, in place, one robust Gauss-Newton step for each tolerance.

    Returns which ended best, and the sigma of its turn about the vertical, in radians.
    """
    before: p_f32 = cython.address(stored[0, 0])
    after: p_f32 = cython.address(seen[0, 0])
    matrix = cython.declare(cython.float[42])
    spare = cython.declare(cython.float[42])
    step = cython.declare(cython.float[6])
    best: i32 = 0
    least_cost: f32 = 1e30
    variance: f32 = 0
    tolerance: f32 = 1
    start: i32
    i: i32
    k: i32
    for start in range(travels.shape[0]):
        turned: p_f32 = cython.address(rotations[start, 0, 0])
        t: Vector = at(cython.address(travels[0, 0]), start)
        for k in range(tolerances_rad.shape[0]):
            tolerance = tolerances_rad[k]
            ahead: f32 = linearise(before, after, stored.shape[0], turned, t, tolerance, matrix)
            add_priors(turned, t, 1 / (tilt_sigma_rad * tilt_sigma_rad), matrix)
            memcpy(spare, matrix, cython.sizeof(matrix))
            solve(spare, UNKNOWNS, step)
            turn(turned, at(step, 0))
            t = unit(plus(t, 1, at(step, 1)))
            if ahead < 0:
                t = plus(t, -2, t)
        travels[start, 0], travels[start, 1], travels[start, 2] = t.x, t.y, t.z
        cost: f32 = min((1 - turned[8]) / (tilt_sigma_rad * tilt_sigma_rad), MOST_TILT_COST)
        for i in range(stored.shape[0]):
            cost += min(square_error(at(before, i), rotated(turned, at(after, i)), t) / (tolerance * tolerance), 1)
        if cost < least_cost:
            for i in range(UNKNOWNS):
                matrix[i * (UNKNOWNS + 1) + UNKNOWNS] = i == 2
            solve(matrix, UNKNOWNS, step)
            best, least_cost, variance = start, cost, step[2]
    return best, sqrtf(abs(variance))


@cython.cfunc
def linearise(stored: p_f32, seen: p_f32, count: i32, turned: p_f32, t: Vector, tolerance: f32, matrix: p_f32) -> f32:
    """Fills in the normal equations. The result is negative if most points lie behind the cameras."""
    store = cython.declare(cython.float[896])
    rows = cython.declare(p_f32[7])
    part = cython.declare(cython.float[42])
    forward, left, up = at(turned, 0), at(turned, 1), at(turned, 2)
    ahead: f32 = 0
    batch: i32
    i: i32
    for i in range(UNKNOWNS + 1):
        rows[i] = cython.address(store[i * BATCH])
    memset(matrix, 0, cython.sizeof(part))
    memset(part, 0, cython.sizeof(part))
    for batch in range((count + BATCH - 1) // BATCH):
        before: p_f32 = stored + 3 * BATCH * batch
        after: p_f32 = seen + 3 * BATCH * batch
        size: i32 = min(count - BATCH * batch, BATCH)
        if size < BATCH:
            memset(store, 0, cython.sizeof(store))
        for i in range(size):
            a: Vector = at(before, i)
            c: Vector = Vector(dot(forward, at(after, i)), dot(left, at(after, i)), dot(up, at(after, i)))
            middle: Vector = unit(plus(a, 1, c))
            toward: f32 = dot(middle, t)
            scale: f32 = 1 / sqrtf(max(1 - toward * toward, 1e-3))
            normal: Vector = cross(a, c)
            error: f32 = scale * dot(t, normal)
            trust: f32 = 1 / (1 + error * error / (tolerance * tolerance))
            by_rotation: Vector = cross(c, cross(t, a))
            by_travel: Vector = plus(normal, error * scale * toward, plus(middle, -toward, t))
            weight: f32 = trust * scale / tolerance
            rows[0][i], rows[1][i], rows[2][i] = weight * by_rotation.x, weight * by_rotation.y, weight * by_rotation.z
            rows[3][i], rows[4][i], rows[5][i] = weight * by_travel.x, weight * by_travel.y, weight * by_travel.z
            rows[6][i] = -trust * error / tolerance
            ahead += trust if dot(a, t) > dot(c, t) else -trust
        normal_equations(rows[0], UNKNOWNS, BATCH, part)
        for i in range(UNKNOWNS * (UNKNOWNS + 1)):
            matrix[i] += part[i]
    return ahead


@cython.cfunc
def add_priors(turned: p_f32, t: Vector, tilt_weight: f32, matrix: p_f32) -> cython.void:
    """The rays are level, so the rotation should be too. The baseline keeps its length, and its step is damped."""
    stride: i32 = UNKNOWNS + 1
    travel = cython.declare(cython.float[3], [t.x, t.y, t.z])
    j: i32
    k: i32
    matrix[0] += tilt_weight
    matrix[UNKNOWNS] += tilt_weight * turned[5]
    matrix[stride + 1] += tilt_weight
    matrix[stride + UNKNOWNS] -= tilt_weight * turned[2]
    for j in range(3):
        for k in range(3):
            matrix[(3 + j) * stride + 3 + k] += 1e4 * travel[j] * travel[k] + (j == k)


@cython.cfunc
def turn(rotation: p_f32, vector: Vector) -> cython.void:
    """Follows the rotation by a small one, in Cayley's form, which keeps it a rotation."""
    k: i32
    share: f32 = 1 / (1 + dot(vector, vector) / 4)
    for k in range(3):
        column: Vector = Vector(rotation[k], rotation[3 + k], rotation[6 + k])
        swing: Vector = cross(vector, column)
        column = plus(column, share, plus(swing, 0.5, cross(vector, swing)))
        rotation[k], rotation[3 + k], rotation[6 + k] = column.x, column.y, column.z
