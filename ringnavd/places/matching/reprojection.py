# cython: language_level=3
"""The normal equations of a bundle adjustment. Compiled by Cython.

A point is a direction `a` and an inverse depth `q`, which a view with rotation R and travel t sees along R a + q t.
The unknowns are a small rotation and a change of travel for each view, and then the three terms of the lens.
"""

from typing import Any

import cython
import numpy as np
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython.cimports.libc.math import expf, sqrtf
from cython.cimports.ringnavd.places.matching.vectors import Vector, at, cross, dot, plus, rotated, unit, unrotated

MIDDLE_SQUARE = cython.declare(cython.const[cython.float], 0.15)  # where in the picture a bend changes nothing


def linearise(
    ids: cython.int[:, ::1],
    sightings: cython.float[:, ::1],
    views: cython.float[:, :, ::1],
    points: cython.float[:, ::1],
    lens: cython.float[::1],
    pulls: cython.double[::1],
    tolerance: f32,
) -> Any:
    """Returns each sighting's error in sigmas, the equations of the views and the lens, and each point's equations.

    A sighting has the ids of its point and its view, then its ray in that camera's axes and its sigma in radians.
    A view has the rows of R, t, and the rows of its level_from_camera. A point's equations start with its own four
    unknowns, and every equation ends with its right-hand side. `pulls` weigh each point in the views' equations.
    """
    unknowns: i32 = 6 * views.shape[0] + 3
    results = (
        np.empty(ids.shape[0], np.float32),
        np.zeros((unknowns + 1,) * 2),
        np.zeros((len(points), 4, unknowns + 5)),
    )
    errors: cython.float[::1] = results[0]
    of_views: cython.double[:, ::1] = results[1]
    of_points: cython.double[:, :, ::1] = results[2]
    row = cython.declare(cython.double[14])
    columns = cython.declare(cython.int[10])
    i: i32
    j: i32
    k: i32
    axis: i32
    for i in range(ids.shape[0]):
        point: i32 = ids[i, 0]
        view: i32 = ids[i, 1]
        rotation: p_f32 = cython.address(views[view, 0, 0])
        level: p_f32 = cython.address(views[view, 4, 0])
        t: Vector = at(rotation, 3)
        q: f32 = points[point, 3]
        seen: Vector = at(cython.address(sightings[i, 0]), 0)
        turned: Vector = rotated(rotation, at(cython.address(points[point, 0]), 0))
        d: Vector = unrotated(level, plus(turned, q, t))
        zoomed: f32 = view == 0
        bent: f32 = 1 - seen.z * seen.z - MIDDLE_SQUARE
        gain: f32 = expf(min(zoomed * lens[0] + lens[1] + bent * lens[2], 2))
        d = Vector(gain * d.x, gain * d.y, d.z)
        nearness: f32 = 1 / sqrtf(dot(d, d) + 1e-6)
        d = unit(d)
        miss: Vector = plus(d, -1, seen)
        errors[i] = sqrtf(dot(miss, miss)) / sightings[i, 3]
        weight: f32 = 1 / (sightings[i, 3] * sqrtf(1 + errors[i] * errors[i] / (tolerance * tolerance)))
        for k in range(10):
            columns[k] = 6 * view + k if k < 6 else unknowns + k - 9
        across: Vector = unit(Vector(seen.z, 0, -seen.x))
        for axis in range(2):
            along: Vector = cross(seen, across) if axis else across
            error: f32 = dot(along, d)
            along = plus(along, -error, d)
            by_gain: f32 = along.x * d.x + along.y * d.y
            slope: Vector = rotated(level, Vector(gain * along.x, gain * along.y, along.z))
            slope = plus(Vector(0, 0, 0), nearness, slope)
            by_point: Vector = unrotated(rotation, slope)
            by_rotation: Vector = cross(turned, slope)
            row[0], row[1], row[2], row[3] = by_point.x, by_point.y, by_point.z, dot(slope, t)
            row[4], row[5], row[6] = by_rotation.x, by_rotation.y, by_rotation.z
            row[7], row[8], row[9] = q * slope.x, q * slope.y, q * slope.z
            row[10], row[11], row[12], row[13] = zoomed * by_gain, by_gain, bent * by_gain, -error
            for j in range(14):
                row[j] *= weight
            for j in range(4):
                for k in range(4):
                    of_points[point, j, k] += row[j] * row[k]
                for k in range(10):
                    of_points[point, j, 4 + columns[k]] += row[j] * row[4 + k]
            for j in range(10):
                for k in range(10):
                    of_views[columns[j], columns[k]] += pulls[point] * row[4 + j] * row[4 + k]
    return results
