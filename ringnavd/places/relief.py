"""Counts the matches on things that stand in a room. A room with the same walls and other furniture has none."""

import math

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Floats, Singles
from ringnavd.places.matching.bundle_adjustment import Bundle
from ringnavd.places.pausing import Steps
from ringnavd.places.standing import BESIDE_RAD, SAME_SPOT_RAD, Points, standing

LEAST_RELIEF = 3.0  # that can prove a place
FITS_SIGMAS, CLOSE_FIT_SIGMAS = 2.0, 1.2
# A false match on the epipolar line fits one stored view, or several from one spot. It seldom fits views far apart.
ONE_VIEW_WORTH, ONE_SPOT_WORTH, FAR_APART_RAD = 0.3, 0.5, 0.026
COMPANY_RAD, COMPANY_DEPTH, LEAST_COMPANY = 0.2, 0.12, 1.5  # false matches are scattered
SUSPECT_WEIGHT, RECHECK_TOLERANCES = 0.003, (8, 5, 3, 2, 2)
MOST_ZOOM = 0.01
MOST_BENT_DEG, MOST_ROUGH_BENT_DEG = 0.3, 0.6


def relief(bundle: Bundle, usable: NDArray[np.bool_]) -> Steps[float]:
    """About how many spots of the seen picture matched on furniture, or 0. It may leave the bundle fitted anew."""
    zoom, zoom_sigma = bundle.zoom
    if abs(zoom) > MOST_ZOOM + 3 * zoom_sigma:  # another lens, or a fit that has bent to furniture that nearly fits
        return 0.0
    yield
    axes = _upright_axes(bundle.rotations)
    rays = bundle.rays @ axes.T
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    points = Points(rays, bundle.inverse_depths.astype(float), *bundle.depth_sigmas(), bundle.unmistakable)
    views = bundle.confirmations(FITS_SIGMAS)
    found = usable[bundle.seen_ids] & (views > 0) & (points.inverse_depths > 0.05)
    yield
    found[found] = yield from standing(points.only(found), bundle.positions @ axes.T)
    if not found.any():
        return 0.0
    worth = np.where(views > 1, np.where(bundle.stored_parallaxes_rad() > FAR_APART_RAD, 1, ONE_SPOT_WORTH), 0)
    worth = np.maximum(worth, ONE_VIEW_WORTH)
    if _spots(points.only(found), worth[found]) < LEAST_RELIEF:
        return 0.0
    # Other furniture with the same pattern can nearly fit, if the views and the zoom bend to it. So let the rest decide
    # the views, through an unchanged lens. They must stay as they were, and the furniture must still fit.
    inverse_depths, before = points.inverse_depths[found], bundle.rotations.copy()
    beside = rays @ rays[found].T > math.cos(BESIDE_RAD)
    suspect = (beside & (np.abs(points.inverse_depths[:, None] - inverse_depths) < 0.15 * inverse_depths)).any(axis=1)
    bundle.hold_zoom()
    yield from bundle.adjust(RECHECK_TOLERANCES, np.where(suspect, SUSPECT_WEIGHT, 1))
    bent_rad = np.median(np.linalg.norm(bundle.rotations - before, axis=(1, 2))) / math.sqrt(2)
    found &= bundle.confirmations(CLOSE_FIT_SIGMAS) > 0
    most_bent_deg = min(MOST_BENT_DEG * bundle.roughness, MOST_ROUGH_BENT_DEG)
    return _spots(points.only(found), worth[found]) if math.degrees(bent_rad) < most_bent_deg else 0.0


def _spots(points: Points, worth: Floats) -> float:
    """The worth of the points that have others near them in space."""
    cosines, inverse_depths = points.rays @ points.rays.T, points.inverse_depths
    same = cosines > math.cos(SAME_SPOT_RAD)
    worth = (same * worth).max(axis=1, initial=0) / same.sum(axis=1)
    level = np.abs(inverse_depths[:, None] - inverse_depths) < COMPANY_DEPTH * inverse_depths
    company = ((cosines > math.cos(COMPANY_RAD)) & ~same & level) @ worth
    return float(worth[company >= LEAST_COMPANY].sum())


def _upright_axes(rotations: Singles) -> Floats:
    """By the stored views' vertical. At a start without tilt, the seen picture's is still a guess."""
    up = rotations[:, 2].mean(axis=0, dtype=float)
    forward = np.cross([0, 1, 0], up)
    axes = np.array([forward, np.cross(up, forward), up])
    return np.asarray(axes / np.linalg.norm(axes, axis=1, keepdims=True))
