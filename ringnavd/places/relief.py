"""Counts the matches on things that stand in a room. A room with the same walls and other furniture has none."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Floats, Singles
from ringnavd.places.matching.bundle_adjustment import Bundle
from ringnavd.places.pausing import Steps

MIN_POINTS = 12
FITS_SIGMAS, CLOSE_FIT_SIGMAS = 2.0, 1.2
ONE_VIEW_WORTH = 0.5  # a false match on the epipolar line fits one view, but seldom two
SAME_SPOT_RAD = 0.022  # one corner is found at several scales, and counts once
BESIDE_RAD, LEAST_RISE, MOST_RISE = 0.15, 0.025, 0.3  # between two points of one upright face
FACE_POINTS = 3
WALL_NORMALS = np.array([(math.cos(angle), math.sin(angle)) for angle in np.radians(range(0, 360, 4))])
GRAZING = math.sin(math.radians(15))  # a wall seen at less than this gives few matches
CLEARANCE = 0.055  # from a wall, as a share of the typical distance
WITNESSES, WITNESS_SHARE = 4, 0.025  # points behind a plane, to show that it is no wall. Fewer may be false matches
MAIN_WITNESSES, MAIN_WITNESS_SHARE = 8, 0.2  # the same for the plane with most points
SPREAD_TRIPLES = np.arange(1, 49)[:, None] * np.sqrt([2, 3, 5]) % 1  # as good as random, without importing a generator
SUSPECT_WEIGHT, RECHECK_TOLERANCES = 0.03, (4, 3, 2)


class Points(NamedTuple):
    """In axes with z up and the seen picture at the origin."""

    rays: Floats
    inverse_depths: Floats
    own_sigmas: Floats  # of each inverse depth
    shared_sigmas: Floats  # what the doubt about the views and the lens adds to it
    sure: NDArray[np.bool_]  # only these can witness. A pattern matched one repeat along seems far behind the wall

    def only(self, chosen: NDArray[np.bool_]) -> "Points":
        rays, inverse_depths, own, shared, sure = self
        return Points(rays[chosen], inverse_depths[chosen], own[chosen], shared[chosen], sure[chosen])


def relief(bundle: Bundle, usable: NDArray[np.bool_]) -> Steps[float]:
    """About how many spots of the seen picture matched on furniture. It leaves the bundle fitted to the rest."""
    axes = _upright_axes(bundle.rotations)
    points = Points(
        bundle.rays @ axes.T, bundle.inverse_depths.astype(float), *bundle.depth_sigmas(), bundle.unmistakable
    )
    found = usable[bundle.seen_ids] & (bundle.confirmations(FITS_SIGMAS) > 0) & (points.inverse_depths > 0.05)
    yield
    found[found] = yield from standing(points.only(found), bundle.positions @ axes.T)
    if not found.any():
        return 0.0
    # Other furniture with the same pattern can nearly fit, and the views then bend to it. So let the rest decide them.
    rays, inverse_depths = points.rays[found], points.inverse_depths[found]
    beside = points.rays @ rays.T > math.cos(BESIDE_RAD)
    suspect = (beside & (np.abs(points.inverse_depths[:, None] - inverse_depths) < 0.15 * inverse_depths)).any(axis=1)
    yield from bundle.adjust(RECHECK_TOLERANCES, np.where(suspect, SUSPECT_WEIGHT, 1))
    views = bundle.confirmations(CLOSE_FIT_SIGMAS)
    found &= views > 0
    rays = points.rays[found]
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    same, worth = rays @ rays.T > math.cos(SAME_SPOT_RAD), np.where(views[found] > 1, 1, ONE_VIEW_WORTH)
    return float(((same * worth).max(axis=1, initial=0) / same.sum(axis=1)).sum())


def standing(points: Points, cameras: Floats) -> Steps[NDArray[np.bool_]]:
    """Which points are on an upright face that cannot be a wall. The floor and the ceiling say nothing either way."""
    lower, upper = _one_above_another(points)
    yield

    def with_company(chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
        company = np.bincount(np.r_[lower, upper], chosen[np.r_[upper, lower]], len(chosen))
        return np.asarray(chosen & (company >= FACE_POINTS))

    found = with_company(np.ones(len(points.rays), bool))
    if (found & points.sure).sum() < MIN_POINTS:
        return np.zeros_like(found)
    upright = points.only(found)
    inside = _inside_the_walls(upright, cameras)
    yield
    found[found] = inside & _clear_of_the_main_wall(upright)
    return with_company(found)


def _upright_axes(rotations: Singles) -> Floats:
    """By the stored views' vertical. At a start without tilt, the seen picture's is still a guess."""
    up = rotations[:, 2].mean(axis=0, dtype=float)
    forward = np.cross([0, 1, 0], up)
    axes = np.array([forward, np.cross(up, forward), up])
    return np.asarray(axes / np.linalg.norm(axes, axis=1, keepdims=True))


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
    sigmas = np.hypot(1.5 * points.own_sigmas, points.shared_sigmas)
    inverse_depths, facing = points.inverse_depths, (points.rays[:, :2] @ WALL_NORMALS.T).astype(np.float32)
    near, far = (
        facing / np.maximum(inverse_depths + one, 1e-3, dtype=np.float32)[:, None] for one in (sigmas, -sigmas)
    )
    least, most = np.minimum(near, far), np.maximum(near, far, out=far)
    witnesses = max(WITNESSES, int(WITNESS_SHARE * points.sure.sum()))
    walls = np.maximum(np.sort(least[points.sure], axis=0)[-witnesses], (cameras[:, :2] @ WALL_NORMALS.T).max(axis=0))
    grazed = facing < GRAZING * np.hypot(points.rays[:, :1], points.rays[:, 1:2])
    return np.asarray((grazed | (most < walls - CLEARANCE / np.median(inverse_depths))).all(axis=1))


def _clear_of_the_main_wall(points: Points) -> NDArray[np.bool_]:
    """The plane with most points is a wall, even if it seems to lean, unless much is seen behind it."""
    rays, inverse_depths = points.rays, points.inverse_depths
    slack = 2 * points.own_sigmas + 0.02 * inverse_depths
    triples = (SPREAD_TRIPLES * len(rays)).astype(int)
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
