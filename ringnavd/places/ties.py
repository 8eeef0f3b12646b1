"""Makes the stored headings surer by matching the views with one another.

A view keeps the sigma that the heading had in flight, though a circle may have been closed since.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.heading.angles import wrap_deg, wrapped_deg
from ringnavd.heading.lens.camera import GUESS_SIGMAS
from ringnavd.places.matching.keypoints import Features
from ringnavd.places.matching.pose import find_pose, sighted
from ringnavd.places.pausing import finished
from ringnavd.places.same_camera import scale_sigma, tilt_sigma_deg
from ringnavd.places.survey import PlaceView, Survey

SURE_DEG = 2.0  # a place with no view less sure than this has little to gain
WIDEST_SHARE = 0.35  # of the field of view. With less overlap, a slide along a wall passes for a turn
SAME_PASS_VIEWS = 3
MIN_MATCHES = 80
LEAST_SIGMA_DEG, SIGMA_A_TURN = 0.35, 0.02
OUTLIER_SIGMAS, FITS = 2.0, 5
UNTIED_SIGMA_DEG = 100.0


def tied(survey: Survey, features: Sequence[Features]) -> tuple[PlaceView, ...]:
    """Each heading counts from the one view that makes it surest: the stored ones share their errors."""
    headings_deg, sigmas_deg = np.array([(view.heading_deg, view.sigma_deg) for view in survey.views]).T
    if sigmas_deg.max() <= SURE_DEG or not (ties := list(_ties(survey, features, headings_deg))):
        return survey.views
    # A lens learned on an orbit can be far off yet seem sure, so only ties that close a circle vouch for its scale.
    lens_sigma = max(scale_sigma(survey.camera), GUESS_SIGMAS.scale if survey.camera.sigmas else 0)
    shifts_deg, covariance = _fitted(np.array(ties), len(headings_deg), lens_sigma)
    own = covariance.diagonal()
    variances = sigmas_deg**2 + np.maximum(own + own[:, None] - 2 * covariance, 0)
    tied_deg = np.sqrt(variances.min(axis=1))
    shares = sigmas_deg**2 / (sigmas_deg**2 + tied_deg**2 + 1e-9)
    headings_deg = (headings_deg + shares * (shifts_deg - shifts_deg[variances.argmin(axis=1)])) % 360
    sigmas_deg += shares * (tied_deg - sigmas_deg)  # which holds however alike the two errors are
    surer = zip(survey.views, headings_deg.tolist(), sigmas_deg.tolist(), strict=True)
    return tuple(replace(view, heading_deg=to, sigma_deg=sigma) for view, to, sigma in surer)


def _pairs(headings_deg: Floats, widest_deg: float) -> list[tuple[int, int]]:
    """Each view with the next, and with the one from another pass that faces most nearly the same way."""
    slots = np.arange(len(headings_deg))
    apart_deg = np.abs(wrapped_deg(headings_deg - headings_deg[:, None]))
    others = np.where(np.abs(slots - slots[:, None]) > SAME_PASS_VIEWS, apart_deg, 180).argmin(axis=1).tolist()
    pairs = {(min(pair), max(pair)) for pair in [*enumerate(others), *enumerate(range(1, len(slots)))]}
    return sorted(pair for pair in pairs if pair[0] != pair[1] and apart_deg[pair] < widest_deg)


def _ties(survey: Survey, features: Sequence[Features], headings_deg: Floats) -> Iterator[tuple[float, ...]]:
    """Two slots, the turn between their pictures, how much more their headings differ than that, and its sigma."""
    camera = survey.camera
    for slots in _pairs(headings_deg, WIDEST_SHARE * camera.fov_deg):
        first, second = (survey.views[slot] for slot in slots)
        before, after = (sighted(features[slot], camera, survey.views[slot].level_from_camera) for slot in slots)
        tilt_deg = tilt_sigma_deg(first.reported_up is not None and second.reported_up is not None)
        pose = finished(find_pose(after, before, 1 / camera.focal_px, tilt_deg))
        if pose is None or len(pose.seen_ids) < MIN_MATCHES:
            continue
        miss_deg = wrap_deg(first.heading_deg - second.heading_deg - pose.turn_deg)
        sigma_deg = float(np.linalg.norm([pose.turn_sigma_deg, LEAST_SIGMA_DEG, SIGMA_A_TURN * pose.turn_deg]))
        if abs(miss_deg) < 3 * sigma_deg + 2 * np.sqrt(abs(first.sigma_deg**2 - second.sigma_deg**2)):
            yield *slots, pose.turn_deg, miss_deg, sigma_deg


def _fitted(ties: Floats, count: int, lens_sigma: float) -> tuple[Floats, Floats]:
    """How far each heading should shift, and the covariance. The last unknown is the share by which all turns err."""
    first, second, turns_deg, misses_deg, sigmas_deg = ties.T
    slots = np.arange(count)
    rows = np.c_[(slots == second[:, None]) * 1.0 - (slots == first[:, None]), turns_deg] / sigmas_deg[:, None]
    prior, misses = np.diag(np.r_[[UNTIED_SIGMA_DEG] * count, lens_sigma] ** -2), misses_deg / sigmas_deg
    weights = np.ones(len(ties))
    for _ in range(FITS):
        covariance = np.linalg.inv(rows.T * weights @ rows + prior)
        shifts_deg = covariance @ (rows.T @ (weights * misses))
        weights = 1 / (1 + ((rows @ shifts_deg - misses) / OUTLIER_SIGMAS) ** 2)
    return shifts_deg[:-1], covariance[:-1, :-1]
