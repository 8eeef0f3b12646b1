"""How the camera moved between a stored picture and a seen one, from their features."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Floats, Pixels, Singles
from ringnavd.heading.lens.camera import Camera
from ringnavd.places.matching import descriptors, epipolar
from ringnavd.places.matching.keypoints import Features
from ringnavd.places.pausing import Steps

MIN_MATCHES = 14
FARTHEST = 1050  # between descriptors that may match
PAIRS_A_STEP = 1_000_000
LOOSE_STRETCH, TIGHT_STRETCH = 0.5, 0.9
TOLERANCE_PX = 1.6
SEARCH_TOLERANCES = np.array([8, 6, 4, 3, 2, 1.5, 1, 1], np.float32)
POLISH_TOLERANCES = np.ones(3, np.float32)
FIRST_TRAVELS = np.array(
    [(math.cos(angle), math.sin(angle), 0) for angle in np.radians(range(0, 180, 30))]
    + [(0.5, 0.5, 0.7), (-0.5, 0.5, 0.7), (0.5, -0.5, 0.7), (-0.5, -0.5, 0.7)],
    np.float32,
)
ON_THE_SPOT_SHARE = 0.85  # of the matches, which a rotation alone must explain


class Sighted(NamedTuple):
    """A picture's features, with the direction of each in level axes."""

    pixels: Singles
    descriptors: Pixels
    sizes: Singles
    rays: Singles
    level_from_camera: Floats


@dataclass(frozen=True)
class Pose:
    stored: Sighted
    rotation: Floats  # takes the seen picture's level axes to the stored one's
    travel: Singles | None  # the direction from the stored position to the seen one; None if they show no parallax
    turn_sigma_deg: float
    seen_ids: NDArray[np.int32]  # the features that match
    stored_ids: NDArray[np.int32]
    parallax_rad: Singles
    distinct: NDArray[np.bool_]  # whether each has no rival anywhere in the picture, as a repeating pattern has

    @property
    def usual_parallax_rad(self) -> float:
        return 0.0 if self.travel is None else float(np.sort(self.parallax_rad)[len(self.parallax_rad) * 4 // 5])

    @property
    def turn_deg(self) -> float:
        (xx, xy), (yx, yy) = self.rotation[:2, :2].tolist()
        return math.degrees(math.atan2(yx - xy, xx + yy))


def sighted(features: Features, camera: Camera, level_from_camera: Floats) -> Sighted:
    rays = camera.rays(features.pixels.astype(float)) @ level_from_camera.T
    return Sighted(*features, rays.astype(np.float32), level_from_camera)


def close_pairs(seen: Sighted, stored: Sighted, farthest: int) -> Steps[NDArray[np.int32]]:
    """The seen feature, the stored one and their distance, for each pair that looks alike."""
    blocks, rows = [], PAIRS_A_STEP // max(len(stored.rays), 1)
    for first in range(0, len(seen.rays), rows):
        blocks.append(descriptors.close_pairs(seen.descriptors[first : first + rows], stored.descriptors, farthest))
        blocks[-1][:, 0] += first
        yield
    return np.concatenate(blocks)


def find_pose(seen: Sighted, stored: Sighted, pixel_rad: float, tilt_sigma_deg: float) -> Steps[Pose | None]:
    """`pixel_rad` is the angle of one pixel, and `tilt_sigma_deg` how far the two verticals may differ."""
    if min(len(seen.rays), len(stored.rays)) < MIN_MATCHES:
        return None
    close = yield from close_pairs(seen, stored, FARTHEST)

    def matches(pairs: NDArray[np.int32], stretch: float) -> NDArray[np.int32]:
        pairs = descriptors.distinct_pairs(pairs, stored.pixels)
        ends = seen.pixels.take(pairs[:, 0], axis=0), stored.pixels.take(pairs[:, 1], axis=0)
        return np.asarray(pairs[descriptors.supported(*ends, stretch)])

    def rays(pairs: NDArray[np.int32]) -> tuple[Singles, Singles]:
        return stored.rays.take(pairs[:, 1], axis=0), seen.rays.take(pairs[:, 0], axis=0)

    pairs = matches(close, LOOSE_STRETCH)
    if len(pairs) < MIN_MATCHES:
        return None
    partners = np.full(len(seen.rays), -1)
    partners[pairs[:, 0]] = pairs[:, 1]
    tolerance_rad, tilt_sigma_rad = TOLERANCE_PX * pixel_rad, math.radians(tilt_sigma_deg)
    rotation, travel = _best_motion(*rays(pairs), tolerance_rad, tilt_sigma_rad)
    # With the motion known, a feature has rivals only along its epipolar line, so many more are distinct.
    errors_rad, _ = epipolar.errors(*rays(close), rotation, travel)
    pairs = matches(close.compress(errors_rad < 1.5 * tolerance_rad, axis=0), TIGHT_STRETCH)
    if len(pairs) < MIN_MATCHES:
        return None
    before, after = rays(pairs)
    polish_rad = POLISH_TOLERANCES * tolerance_rad
    _, turn_sigma_rad = epipolar.refine(before, after, rotation[None], travel[None], polish_rad, tilt_sigma_rad)
    errors_rad, parallax_rad = epipolar.errors(before, after, rotation, travel)
    fits = errors_rad < tolerance_rad
    if fits.sum() < MIN_MATCHES:
        return None
    pairs, parallax_rad = pairs[fits], parallax_rad[fits]
    turn, explained = epipolar.rotation_alone(before[fits], after[fits], tolerance_rad)
    on_the_spot = explained >= ON_THE_SPOT_SHARE
    return Pose(
        stored=stored,
        rotation=(turn if on_the_spot else rotation).astype(float),
        travel=None if on_the_spot else travel,
        turn_sigma_deg=math.degrees(tolerance_rad if on_the_spot else turn_sigma_rad),
        seen_ids=pairs[:, 0],
        stored_ids=pairs[:, 1],
        parallax_rad=parallax_rad,
        distinct=partners[pairs[:, 0]] == pairs[:, 1],
    )


def _best_motion(
    stored: Singles, seen: Singles, tolerance_rad: float, tilt_sigma_rad: float
) -> tuple[Singles, Singles]:
    """The fit has local minima, so it starts from several directions of travel."""
    start, _ = epipolar.rotation_alone(stored, seen, 10 * tolerance_rad)
    rotations, travels = start[None].repeat(len(FIRST_TRAVELS), axis=0), FIRST_TRAVELS.copy()
    best, _ = epipolar.refine(stored, seen, rotations, travels, SEARCH_TOLERANCES * tolerance_rad, tilt_sigma_rad)
    return rotations[best], travels[best]
