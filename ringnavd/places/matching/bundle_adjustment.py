"""Fits the matched points, the stored views and the lens all together. One pair of pictures leaves too much free."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Floats, Singles
from ringnavd.places.matching import reprojection
from ringnavd.places.matching.pose import Pose, Sighted
from ringnavd.places.pausing import Steps

CORNER_SIGMA_PX = 0.4  # at the finest scale
FIRST_TOLERANCES, LAST_TOLERANCES = (8, 5, 3, 2), (2,)  # in sigmas, one for each step
USUAL_ERROR = 0.6  # the median, in sigmas
LEAST_OVERLAP = 0.1
PICKED_WEIGHT = 0.01
ZOOM_SIGMA, HELD_ZOOM_SIGMA = 0.2, 1e-4
TURN_STEP_RAD, TRAVEL_STEP = 0.1, 0.5  # these only damp a step
HALF_CROSS = np.cross(np.eye(3), np.eye(3)[:, None] / 2).reshape(3, 9)  # from a turn to Cayley's matrix


class Doubts(NamedTuple):
    """Sigmas. Those of the lens are of the logarithm of the focal length, and of its change towards the rim."""

    tilt_rad: float
    focal: float
    bend: float


class Sightings(NamedTuple):
    ids: NDArray[np.intp]  # of each one's point and picture
    rays: Floats  # in that camera's axes
    sigmas_rad: Floats


class Bundle:
    """In the seen picture's level axes. The unit of length is about the distance of a typical point."""

    def __init__(self, seen: Sighted, poses: Sequence[Pose], pixel_rad: float, doubts: Doubts) -> None:
        self.seen_ids = np.unique(np.concatenate([pose.seen_ids for pose in poses]))  # one for each point
        pictures = [
            (seen, self.seen_ids, self.seen_ids),
            *((one.stored, one.stored_ids, one.seen_ids) for one in poses),
        ]
        points = np.searchsorted(self.seen_ids, np.concatenate([seen_ids for _, _, seen_ids in pictures]))
        ids = np.column_stack([points, np.repeat(range(len(pictures)), [len(own) for _, own, _ in pictures])])
        rays = np.concatenate([one.rays.take(own, axis=0) @ one.level_from_camera for one, own, _ in pictures])
        sigmas_rad = CORNER_SIGMA_PX * pixel_rad * np.sqrt(np.concatenate([one.sizes[own] for one, own, _ in pictures]))
        self._take(Sightings(ids, rays, sigmas_rad))
        distinct = np.bincount(
            np.concatenate([pose.seen_ids[pose.distinct] for pose in poses]), minlength=len(seen.rays)
        )
        # Points without a rival in two views, or in one where the stored views hardly overlap.
        self.unmistakable = distinct[self.seen_ids] > ((distinct > 1).sum() >= LEAST_OVERLAP * (distinct > 0).sum())
        travels, inverse_depths = _first_guess(poses, len(seen.rays))
        motions = [(np.eye(3), np.zeros(3)), *zip([pose.rotation for pose in poses], travels, strict=True)]
        views = [np.vstack([*motion, one[0].level_from_camera]) for motion, one in zip(motions, pictures, strict=True)]
        self.views = np.array(views, np.float32)  # as `reprojection` takes them
        self._points = np.c_[seen.rays, inverse_depths].astype(np.float32)[self.seen_ids]
        self._lens = np.zeros(3, np.float32)  # the seen picture's own zoom, then the focal length and bend of all
        # The views share the seen picture's error of tilt, so together they may only count it once.
        of_a_view = [doubts.tilt_rad * math.sqrt(len(poses))] * 2 + [TURN_STEP_RAD] + [TRAVEL_STEP] * 3
        self._prior = np.array([*of_a_view * len(poses), ZOOM_SIGMA, doubts.focal, doubts.bend]) ** -2

    def replace_points(
        self, seen_ids: NDArray[np.intp], points: Singles, unmistakable: NDArray[np.bool_], sightings: Sightings
    ) -> None:
        """Each is a ray and an inverse depth. The views and the lens stay as they were fitted."""
        self.seen_ids, self._points, self.unmistakable = seen_ids, points, unmistakable
        self._take(sightings)

    def _take(self, sightings: Sightings) -> None:
        order = np.argsort(sightings.ids[:, 0], kind="stable")
        self._ids = sightings.ids.astype(np.int32).take(order, axis=0)
        self._sightings = np.column_stack([sightings.rays, sightings.sigmas_rad]).astype(np.float32).take(order, axis=0)

    def fit(
        self, first_tolerances: Sequence[float] = FIRST_TOLERANCES, usual_error: float = USUAL_ERROR
    ) -> Steps[None]:
        yield from self.adjust(first_tolerances)
        # Blur and a rolling shutter move the corners of a real camera by more.
        self.roughness = max(float(np.median(self._errors)) / usual_error, 1)
        self._sightings[:, 3] *= self.roughness
        yield from self.adjust(LAST_TOLERANCES)

    def hold_zoom(self) -> None:
        self._prior[-3] = HELD_ZOOM_SIGMA**-2

    def adjust(self, tolerances: Sequence[float], weights: Floats | float = 1.0) -> Steps[None]:
        """Robust Gauss-Newton steps. `weights` scale each point's pull on the views and the lens."""
        # Any other point was picked for fitting the first estimate, and would hold the fit there, right or wrong.
        pulls = weights * np.where(self.unmistakable, 1, PICKED_WEIGHT)
        for tolerance in tolerances:
            yield
            self._step(pulls, tolerance)
        self._covariance = np.linalg.inv(self._information)

    def _step(self, pulls: Floats, tolerance: float) -> None:
        state = self._ids, self._sightings, self.views, self._points, self._lens, pulls, tolerance
        equations, self._errors, followers, self._depth_variances = reprojection.reduced_equations(*state)
        stored = self.views[1:]
        offsets = np.zeros((len(stored), 6))
        offsets[:, :2] = stored[:, 1::-1, 2] * [-1, 1]
        self._information = equations[:, :-1] + np.diag(self._prior)
        step = np.linalg.solve(self._information, equations[:, -1] - self._prior * np.append(offsets, self._lens))
        self._points -= followers @ np.append(step, -1).astype(np.float32)
        self._lens += step[-3:]
        turns, travels = step[:-3].reshape(-1, 2, 3).transpose(1, 0, 2)
        half = (turns @ HALF_CROSS).reshape(-1, 3, 3)
        stored[:, :3] = np.linalg.solve(np.eye(3) - half, (np.eye(3) + half) @ stored[:, :3])
        stored[:, 3] += travels
        self._depth_followers = followers[:, 3, :-1].copy()

    @property
    def rays(self) -> Singles:
        return np.asarray(self._points[:, :3])

    @property
    def inverse_depths(self) -> Singles:
        return np.asarray(self._points[:, 3])

    @property
    def rotations(self) -> Singles:
        """From the seen picture's level axes to each stored view's."""
        return np.asarray(self.views[1:, :3])

    @property
    def positions(self) -> Singles:
        """Of the seen picture, and then of each stored view."""
        return np.asarray(-(self.views[:, 3:4] @ self.views[:, :3])[:, 0])

    @property
    def zoom(self) -> tuple[float, float]:
        """The logarithm of the seen picture's focal length over the stored ones', and its sigma."""
        return float(self._lens[0]), math.sqrt(self._covariance[-3, -3])

    @property
    def turn_sigmas_deg(self) -> Floats:
        return np.asarray(np.degrees(np.sqrt(self._covariance.diagonal()[2:-3:6])))

    def seen_rays(self, rays: Floats) -> Singles:
        """From the seen camera's axes to its level ones, corrected for the lens as it was fitted."""
        rays = rays / reprojection.lens_gains(rays, self._lens, True)
        return np.asarray(rays / np.linalg.norm(rays, axis=-1, keepdims=True) @ self.views[0, 4:].T, np.float32)

    def through_stored_lens(self, rays: Floats) -> Floats:
        """Where true directions in a stored camera's axes seem to be, by the lens as it was given."""
        return np.asarray(rays * reprojection.lens_gains(rays, self._lens, False))

    def depth_sigmas(self) -> tuple[Floats, Floats]:
        """Of each inverse depth: its own, and what the views and the lens add, apart from a change of unit."""
        of_the_unit = self._depth_followers.sum(axis=0) / self.inverse_depths.sum()
        followers = self._depth_followers - np.outer(self.inverse_depths, of_the_unit)
        return np.sqrt(self._depth_variances), np.sqrt(np.abs((followers @ self._covariance * followers).sum(axis=1)))

    def stored_parallaxes_rad(self) -> Floats:
        """How far apart each point's stored views are, seen from it: the root of the squares about their middle."""
        points, views = self._ids[self._ids[:, 1] > 0].T
        rays, positions = self.rays[points], self.positions[views].astype(float)
        across = positions - rays * (positions * rays).sum(axis=1, keepdims=True)
        squares = sum(np.bincount(points, x * x) - np.bincount(points, x) ** 2 / np.bincount(points) for x in across.T)
        return np.asarray(np.sqrt(np.abs(squares)) * self.inverse_depths)

    def confirmations(self, tolerance: float) -> NDArray[np.intp]:
        """How many stored views show each point, if within this many sigmas; else 0."""
        points = self._ids[:, 0]
        counts = np.bincount(points) - 1
        return np.asarray(counts * (np.bincount(points, self._errors**2) < tolerance**2 * (2 * counts - 1)))


def _first_guess(poses: Sequence[Pose], count: int) -> tuple[Floats, Floats]:
    """Each view's travel and each seen feature's inverse depth, in one unit. A pose has them in its own baseline's."""
    travels, inverse_depths = np.zeros((len(poses), 3)), np.full(count, np.nan)
    for index in np.argsort([-np.minimum(pose.parallax_rad, 0.1).sum() for pose in poses]):
        if (pose := poses[index]).travel is None:
            continue
        baseline = np.sqrt(np.maximum(1 - (pose.stored.rays[pose.stored_ids] @ pose.travel) ** 2, 0.01))
        own, known = np.maximum(np.sin(pose.parallax_rad) / baseline, 1e-3), inverse_depths[pose.seen_ids]
        new = np.isnan(known)
        length = np.median((own / known)[~new] if (~new).sum() > 4 else own)
        travels[index], inverse_depths[pose.seen_ids[new]] = length * pose.travel, own[new] / length
    return travels, np.nan_to_num(inverse_depths, nan=1)
