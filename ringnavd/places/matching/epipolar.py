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
from cython.cimports.ringnavd.heading.tracking.linear import normal_equations, solve
from cython.cimports.ringnavd.places.matching.vectors import Vector, at, cross, dot, plus, rotated, unit

UNKNOWNS = cython.declare(cython.const[cython.int], 6)  # a small rotation, then a change of the baseline
PRIORS = cython.declare(cython.const[cython.int], 6)  # equations: two of tilt, the baseline's length, and its damping
MAX_PARALLAX_RAD = cython.declare(cython.const[cython.float], 0.8)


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
        middle: Vector = unit(plus(a, 1, c))
        moved: Vector = plus(c, -1, a)
        parallax: f32 = -dot(moved, t) / sqrtf(max(1 - dot(middle, t) * dot(middle, t), 1e-6))
        possible: f32 = min(max(parallax, 0), MAX_PARALLAX_RAD)
        out[0, i] = sqrtf(max(dot(moved, moved) - possible * (2 * parallax - possible), 0))
        out[1, i] = parallax
    return result


def refine(
    stored: cython.float[:, ::1],
    seen: cython.float[:, ::1],
    rotation: cython.float[:, ::1],
    travel: cython.float[::1],
    tolerances_rad: cython.float[::1],
    tilt_sigma_rad: f32,
) -> Any:
    """One robust Gauss-Newton step for each tolerance, in place. The rays are level, so the rotation should be too.

    Returns the last step's normal equations, whose upper part is the information about the unknowns.
    """
    count: i32 = stored.shape[0]
    rows: cython.float[:, ::1] = np.zeros((UNKNOWNS + 1, count + PRIORS), np.float32)
    result = np.zeros((UNKNOWNS, UNKNOWNS + 1), np.float32)
    kept: cython.float[:, ::1] = result
    matrix = cython.declare(cython.float[42])
    step = cython.declare(cython.float[6])
    turned: p_f32 = cython.address(rotation[0, 0])
    t: Vector = at(cython.address(travel[0]), 0)
    i: i32
    k: i32
    for k in range(tolerances_rad.shape[0]):
        tolerance: f32 = tolerances_rad[k]
        ahead: f32 = 0
        for i in range(count):
            a: Vector = at(cython.address(stored[0, 0]), i)
            c: Vector = rotated(turned, at(cython.address(seen[0, 0]), i))
            middle: Vector = unit(plus(a, 1, c))
            toward: f32 = dot(middle, t)
            scale: f32 = 1 / sqrtf(max(1 - toward * toward, 1e-3))
            normal: Vector = cross(a, c)
            error: f32 = scale * dot(t, normal)
            trust: f32 = 1 / (1 + error * error / (tolerance * tolerance))
            by_rotation: Vector = cross(c, cross(t, a))
            by_travel: Vector = plus(normal, error * scale * toward, plus(middle, -toward, t))
            weight: f32 = trust * scale / tolerance
            rows[0, i], rows[1, i], rows[2, i] = weight * by_rotation.x, weight * by_rotation.y, weight * by_rotation.z
            rows[3, i], rows[4, i], rows[5, i] = weight * by_travel.x, weight * by_travel.y, weight * by_travel.z
            rows[6, i] = -trust * error / tolerance
            ahead += trust if dot(a, t) > dot(c, t) else -trust
        rows[0, count], rows[6, count] = 1 / tilt_sigma_rad, turned[5] / tilt_sigma_rad
        rows[1, count + 1], rows[6, count + 1] = 1 / tilt_sigma_rad, -turned[2] / tilt_sigma_rad
        rows[3, count + 2], rows[4, count + 2], rows[5, count + 2] = 100 * t.x, 100 * t.y, 100 * t.z
        rows[3, count + 3] = rows[4, count + 4] = rows[5, count + 5] = 1
        normal_equations(cython.address(rows[0, 0]), UNKNOWNS, count + PRIORS, matrix)
        for i in range(UNKNOWNS * (UNKNOWNS + 1)):
            kept[i // (UNKNOWNS + 1), i % (UNKNOWNS + 1)] = matrix[i]
        solve(matrix, UNKNOWNS, step)
        turn(turned, at(step, 0))
        t = unit(plus(t, 1, at(step, 1)))
        if ahead < 0:
            t = plus(t, -2, t)
    travel[0], travel[1], travel[2] = t.x, t.y, t.z
    return result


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
