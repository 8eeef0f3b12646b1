# cython: language_level=3
"""The normal equations of a bundle adjustment. Compiled by Cython.

A point is a direction `a` and an inverse depth `q`, which a view with rotation R and travel t sees along R a + q t.
The unknowns are a small rotation and a change of travel for each view, and then the three terms of the lens.
"""

from typing import Any

import cython
import numpy as np
from cython import double as f64
from cython import float as f32
from cython import int as i32
from cython import p_double as p_f64
from cython import p_float as p_f32
from cython.cimports.libc.math import expf, sqrtf
from cython.cimports.libc.string import memset
from cython.cimports.ringnavd.places.matching.vectors import Vector, at, cross, dot, plus, rotated, unit, unrotated

MIDDLE_SQUARE = cython.declare(cython.const[cython.float], 0.15)  # where in the picture a bend changes nothing
DEPTH_PULL = cython.declare(cython.const[cython.double], 0.02)  # towards 1, to set the unit. More flattens the scene
RAY_WEIGHT = cython.declare(cython.const[cython.double], 1e5)  # keeps the length of a ray as it is
# An equation has a point's four unknowns, a view's six, the lens's three and the right-hand side, padded for vectors.
TERMS = cython.declare(cython.const[cython.int], 16)


def reduced_equations(
    ids: cython.int[:, ::1],
    sightings: cython.float[:, ::1],
    views: cython.float[:, :, ::1],
    points: cython.float[:, ::1],
    lens: cython.float[::1],
    pulls: cython.double[::1],
    tolerance: f32,
) -> Any:
    """The equations of the views and the lens, with the points eliminated. Each ends with its right-hand side.

    Then come each sighting's error in sigmas, how each point's four unknowns follow the others (its own step is last),
    and the variance of each inverse depth.

    A sighting has the ids of its point and its view, then its ray in that camera's axes and its sigma in radians.
    They are in order of their points. A view has the rows of R, t, and the rows of its level_from_camera. `pulls`
    weigh each point in the equations.
    """
    shared: i32 = 6 * views.shape[0]  # where the lens's columns start
    used: i32 = shared + 4
    width: i32 = (used + 7) // 8 * 8
    results = (
        np.zeros((used, width)),
        np.empty(ids.shape[0], np.float32),
        np.empty((len(points), 4, used), np.float32),
        np.empty(len(points)),
    )
    equations: cython.double[:, ::1] = results[0]
    errors: cython.float[::1] = results[1]
    followers: cython.float[:, :, ::1] = results[2]
    variances: cython.double[::1] = results[3]
    of_views: cython.double[:, :, ::1] = np.zeros((views.shape[0], 10, TERMS))
    links: cython.double[:, ::1] = np.empty((4, width))
    follow: cython.double[:, ::1] = np.empty((4, width))
    rows = cython.declare(cython.double[32])
    own = cython.declare(cython.double[4][4])
    memset(rows, 0, cython.sizeof(rows))
    i: i32 = 0
    point: i32
    view: i32
    j: i32
    k: i32
    for point in range(points.shape[0]):
        place: p_f32 = cython.address(points[point, 0])
        memset(cython.address(links[0, 0]), 0, 4 * width * cython.sizeof(f64))
        for j in range(4):
            for k in range(4):
                own[j][k] = (j == k) + RAY_WEIGHT * place[j] * place[k] if max(j, k) < 3 else DEPTH_PULL * (j == k)
        links[3, used - 1] = DEPTH_PULL * (1 - place[3])
        while i < ids.shape[0] and ids[i, 0] == point:
            view = ids[i, 1]
            motion, sighting = cython.address(views[view, 0, 0]), cython.address(sightings[i, 0])
            errors[i] = linearise(sighting, place, motion, cython.address(lens[0]), view == 0, tolerance, rows)
            for j in range(4):
                for k in range(4):
                    own[j][k] += rows[j] * rows[k] + rows[TERMS + j] * rows[TERMS + k]
                    links[j, shared + k] += rows[j] * rows[10 + k] + rows[TERMS + j] * rows[TERMS + 10 + k]
                for k in range(6):
                    links[j, 6 * view + k] = rows[j] * rows[4 + k] + rows[TERMS + j] * rows[TERMS + 4 + k]
            for j in range(10):
                sums: p_f64 = cython.address(of_views[view, j, 0])
                first: f64 = pulls[point] * rows[4 + j]
                second: f64 = pulls[point] * rows[TERMS + 4 + j]
                for k in range(TERMS):
                    sums[k] += first * rows[k] + second * rows[TERMS + k]
            i += 1
        invert(own[0])
        variances[point] = own[3][3]
        for j in range(4):
            memset(cython.address(follow[j, 0]), 0, width * cython.sizeof(f64))
            add_mixture(own[j], cython.address(links[0, 0]), width, cython.address(follow[j, 0]))
            for k in range(used):
                followers[point, j, k] = follow[j, k]
        for j in range(6, used - 1):  # the seen picture's axes are held, so its equations are not needed
            if links[0, j] != 0 or links[1, j] != 0 or links[2, j] != 0:
                for k in range(4):
                    own[0][k] = -pulls[point] * links[k, j]
                add_mixture(own[0], cython.address(follow[0, 0]), width, cython.address(equations[j, 0]))
    for view in range(views.shape[0]):
        for j in range(10):
            row: i32 = 6 * view + j if j < 6 else shared + j - 6
            for k in range(10):
                equations[row, 6 * view + k if k < 6 else shared + k - 6] += of_views[view, j, 4 + k]
    return results[0][6 : used - 1, 6:used], results[1], results[2][:, :, 6:], results[3]


def lens_gains(rays: Any, lens: cython.float[::1], zoomed: f32) -> Any:
    """What the lens's terms multiply the x, y and z of these unit rays by."""
    bent = 1 - rays[..., 2:] ** 2 - MIDDLE_SQUARE
    return np.exp((zoomed * lens[0] + lens[1] + bent * lens[2]) * np.array([1, 1, 0]))


@cython.cfunc
@cython.inline
def linearise(sighting: p_f32, point: p_f32, view: p_f32, lens: p_f32, zoomed: f32, tolerance: f32, rows: p_f64) -> f32:
    """Fills in a sighting's two weighted equations, and returns its error in sigmas."""
    level: p_f32 = view + 12
    t: Vector = at(view, 3)
    q: f32 = point[3]
    seen: Vector = at(sighting, 0)
    turned: Vector = rotated(view, at(point, 0))
    d: Vector = unrotated(level, plus(turned, q, t))
    bent: f32 = 1 - seen.z * seen.z - MIDDLE_SQUARE
    gain: f32 = expf(min(zoomed * lens[0] + lens[1] + bent * lens[2], 2))
    d = Vector(gain * d.x, gain * d.y, d.z)
    nearness: f32 = 1 / sqrtf(dot(d, d) + 1e-6)
    d = unit(d)
    miss: Vector = plus(d, -1, seen)
    sigmas: f32 = sqrtf(dot(miss, miss)) / sighting[3]
    weight: f32 = 1 / (sighting[3] * sqrtf(1 + sigmas * sigmas / (tolerance * tolerance)))
    across: Vector = unit(Vector(seen.z, 0, -seen.x))
    axis: i32
    for axis in range(2):
        along: Vector = cross(seen, across) if axis else across
        error: f32 = dot(along, d)
        along = plus(along, -error, d)
        by_gain: f32 = weight * (along.x * d.x + along.y * d.y)
        slope: Vector = rotated(level, Vector(gain * along.x, gain * along.y, along.z))
        slope = plus(Vector(0, 0, 0), weight * nearness, slope)
        by_point: Vector = unrotated(view, slope)
        by_rotation: Vector = cross(turned, slope)
        row: p_f64 = rows + axis * TERMS
        row[0], row[1], row[2], row[3] = by_point.x, by_point.y, by_point.z, dot(slope, t)
        row[4], row[5], row[6] = by_rotation.x, by_rotation.y, by_rotation.z
        row[7], row[8], row[9] = q * slope.x, q * slope.y, q * slope.z
        row[10], row[11], row[12], row[13] = zoomed * by_gain, by_gain, bent * by_gain, -weight * error
    return sigmas


@cython.cfunc
@cython.inline
def add_mixture(shares: p_f64, rows: p_f64, width: i32, sums: p_f64) -> cython.void:
    """Of four rows."""
    a, b, c, d = shares[0], shares[1], shares[2], shares[3]
    k: i32
    for k in range(width):
        sums[k] += a * rows[k] + b * rows[width + k] + c * rows[2 * width + k] + d * rows[3 * width + k]


@cython.cfunc
@cython.inline
def invert(matrix: p_f64) -> cython.void:
    """One of 4x4 that is positive definite, in place."""
    pivot: i32
    j: i32
    k: i32
    for pivot in range(4):
        scale: f64 = 1 / matrix[5 * pivot]
        matrix[5 * pivot] = 1
        for k in range(4):
            matrix[4 * pivot + k] *= scale
        for j in range(4):
            if j != pivot:
                factor: f64 = matrix[4 * j + pivot]
                matrix[4 * j + pivot] = 0
                for k in range(4):
                    matrix[4 * j + k] -= factor * matrix[4 * pivot + k]
