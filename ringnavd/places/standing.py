"""Tells the points on things that stand in a room from those on its walls, floor and ceiling."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Floats, Singles
from ringnavd.places.pausing import Steps

MIN_POINTS = 12
SAME_SPOT_RAD = 0.022  # one corner is found at several scales, and counts once
BESIDE_RAD, LEAST_RISE, MOST_RISE = 0.15, 0.025, 0.3  # between two points of one upright face
FACE_POINTS = 3
WALL_NORMALS = np.array([(math.cos(angle), math.sin(angle)) for angle in np.radians(range(0, 360, 4))])
LEANS_RAD = (-0.035, 0, 0.035)  # of a floor or a ceiling, since the vertical is not exact
LEVEL_NORMALS = np.array([(x, y, z) for x in LEANS_RAD for y in LEANS_RAD for z in (-1, 1)])
GRAZING = math.sin(math.radians(15))  # a wall seen at less than this gives few matches
CLEARANCE = 0.05  # from a wall, as a share of the typical distance
FACE_CLEARANCE, TOP_CLEARANCE = 0.01, 0.06  # the same from the floor, for a point on an upright face and for any other
WITNESSES, WITNESS_SHARE = 4, 0.025  # points behind a plane, to show that it is no wall. Fewer may be false matches
LEVEL_WITNESSES = 8  # the same for a floor or a ceiling. A few false ones beneath would make a table of the floor
MAIN_WITNESSES, MAIN_WITNESS_SHARE = 8, 0.2  # and for the plane with most points
SPREAD_TRIPLES = np.arange(1, 49)[:, None] * np.sqrt([2, 3, 5]) % 1  # as good as random, without importing a generator


class Points(NamedTuple):
    """In axes with z up and the seen picture at the origin."""

    rays: Floats  # of unit length
    inverse_depths: Floats
    own_sigmas: Floats  # of each inverse depth
    shared_sigmas: Floats  # what the doubt about the views and the lens adds to it
    sure: NDArray[np.bool_]  # only these can witness. A pattern matched one repeat along seems far behind the wall

    def only(self, chosen: NDArray[np.bool_]) -> "Points":
        rays, inverse_depths, own, shared, sure = self
        return Points(rays[chosen], inverse_depths[chosen], own[chosen], shared[chosen], sure[chosen])


def standing(points: Points, cameras: Floats) -> Steps[NDArray[np.bool_]]:
    """Which points can be on no wall, and are clear of the floor and the ceiling."""
    lower, upper = _one_above_another(points)
    yield
    upright = np.bincount(np.concatenate([lower, upper]), minlength=len(points.rays)) >= FACE_POINTS
    if (upright & points.sure).sum() < MIN_POINTS:
        return np.zeros_like(upright)
    found = upright | (points.sure & (points.rays[:, 2] < 0))  # the rest may be on the top of something
    some = points._replace(sure=points.sure & upright).only(found)
    found[found] = _inside_the_walls(some, cameras) & _clear_of_the_main_wall(some)
    if found.sum() < FACE_POINTS:
        return np.zeros_like(found)
    yield
    return found & (_level_clearances(points) > np.where(upright, FACE_CLEARANCE, TOP_CLEARANCE))


def _one_above_another(points: Points) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Pairs that are equally far away in plan, where on a level surface they would not be."""
    x, y, z = points.rays.T
    flat = np.maximum(np.hypot(x, y), 1e-3)
    bearings, slopes, nearness = np.arctan2(y, x), z / flat, np.log(points.inverse_depths / flat)
    above = (slopes > slopes[:, None] + LEAST_RISE) & (slopes < slopes[:, None] + MOST_RISE)
    lower, upper = np.nonzero(
        above & (bearings < bearings[:, None] + BESIDE_RAD) & (bearings > bearings[:, None] - BESIDE_RAD)
    )
    aside, rise, farther = (np.abs(values[upper] - values[lower]) for values in (bearings, slopes, nearness))
    variances = (points.own_sigmas / points.inverse_depths) ** 2
    noise = 2 * np.sqrt(variances[lower] + variances[upper])
    farther_if_level = (rise - 0.3 * aside) / np.maximum(np.maximum(-slopes[lower], slopes[upper]), 0.05)
    upright = (farther < noise + aside + 0.01) & (farther_if_level > 2 * farther + noise)
    # Among the many pairs on a floor, noise makes a few seem upright. So a point goes by most of its pairs.
    heights = z / points.inverse_depths
    level = (farther > noise / 2) & (
        np.abs(heights[upper] - heights[lower]) < (0.7 * noise + 0.03) * np.abs(heights[upper])
    )
    lying = np.bincount(np.r_[lower, upper], np.tile(np.where(upright, -1, level), 2), len(x)) > 0
    upright &= ~lying[lower] & ~lying[upper]
    return lower[upright], upper[upright]


def _inside_the_walls(points: Points, cameras: Floats) -> NDArray[np.bool_]:
    """A wall has no point and no camera behind it. These points would have, whichever way their wall faced."""
    facing = points.rays[:, :2] @ WALL_NORMALS.T
    least, most = _reaches(points, facing)
    witnesses = max(WITNESSES, int(WITNESS_SHARE * points.sure.sum()))
    # One camera is no witness: a view that matched a pattern one repeat along seems to be outside the room.
    walls = np.maximum(np.sort(least[points.sure], axis=0)[-witnesses], np.sort(cameras[:, :2] @ WALL_NORMALS.T, 0)[-2])
    grazed = facing < GRAZING * np.hypot(points.rays[:, :1], points.rays[:, 1:2])
    return np.asarray((grazed | (most < walls - CLEARANCE / np.median(points.inverse_depths))).all(axis=1))


def _level_clearances(points: Points) -> Floats:
    """How far each point is from the lowest or the highest that have company, as a share of the typical distance."""
    least, most = _reaches(points, points.rays @ LEVEL_NORMALS.T)
    sure = points.only(points.sure)
    rays, inverse_depths = sure.rays.astype(np.float32), sure.inverse_depths.astype(np.float32)
    cosines, slack = rays @ rays.T, (0.08 * inverse_depths + 2 * sure.own_sigmas).astype(np.float32)
    beside = (cosines > math.cos(BESIDE_RAD)) & (cosines < math.cos(SAME_SPOT_RAD))
    in_company = (beside & (np.abs(inverse_depths[:, None] - inverse_depths) < slack)).sum(axis=1) >= 2
    if in_company.sum() < MIN_POINTS:
        return np.zeros(len(points.sure))
    levels = np.maximum(np.sort(least[points.sure][in_company], axis=0)[-LEVEL_WITNESSES], 0)
    return np.asarray((levels - most).min(axis=1) * np.median(points.inverse_depths))


def _reaches(points: Points, facing: Floats) -> tuple[Singles, Singles]:
    """The least and the most that each point may lie along each normal, from its ray's part along them."""
    sigmas, parts = np.hypot(1.5 * points.own_sigmas, points.shared_sigmas), facing.astype(np.float32)
    near, far = (
        parts / np.maximum(points.inverse_depths + one, 1e-3, dtype=np.float32)[:, None] for one in (sigmas, -sigmas)
    )
    return np.minimum(near, far), np.maximum(near, far, out=far)


def _clear_of_the_main_wall(points: Points) -> NDArray[np.bool_]:
    """The plane with most points is a wall, even if it seems to lean, unless much is seen behind it."""
    rays, inverse_depths = points.rays, points.inverse_depths
    slack = 2 * points.own_sigmas + 0.02 * inverse_depths
    triples = np.flatnonzero(points.sure)[(SPREAD_TRIPLES * points.sure.sum()).astype(int)]
    planes = np.linalg.solve(rays[triples] + 1e-6 * np.eye(3), inverse_depths[triples, None])[..., 0]
    on_planes = np.abs(inverse_depths - planes @ rays.T) < slack
    on = on_planes[on_planes.sum(axis=1).argmax()]
    plane = np.linalg.lstsq(rays[on] / slack[on, None], inverse_depths[on] / slack[on], rcond=None)[0]
    nearer = inverse_depths - rays @ plane
    behind = (nearer < -slack - 0.08 * inverse_depths)[points.sure].sum()
    return np.asarray(
        (behind >= max(MAIN_WITNESSES, MAIN_WITNESS_SHARE * on[points.sure].sum()))
        | (nearer > slack + CLEARANCE * inverse_depths)
    )
