"""Counts the matches that lie on things which stand in a room. A room with the same walls cannot give those."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Floats, Singles
from ringnavd.places.matching.pose import Pose

MIN_POINTS = 10
NEARER = 1.07  # than what is behind it, for a point to stand out
WITNESSES, WITNESS_SHARE = 4, 0.04  # points behind it on each side, since a few may be false matches
STEP_NEARER, STEP_WITHIN, STEP_WITNESSES = 1.35, 0.12, 6  # a step in depth, within this many focal lengths
UPRIGHT_RISE = 0.1  # in focal lengths, between points at one depth
CLEARANCE = 0.04  # from the floor and the ceiling, as a share of the point's distance
SAME_DEPTH = 0.04  # as a share of it, between two views
ONE_VIEW_WORTH = 0.2  # a point that has moved along its epipolar line fits one view, but not two


class Depths(NamedTuple):
    """For each seen feature; NaN where it is unknown."""

    inverse: Floats  # in no particular unit
    noise: Floats
    confirmed: NDArray[np.bool_]  # by a second view


def relief(rays: Singles, poses: Sequence[Pose], usable: NDArray[np.bool_], pixel_rad: float) -> float:
    """About how many of the seen features matched on furniture, and not on the walls, the floor or the ceiling."""
    moved = [pose for pose in poses if pose.travel is not None]
    if not moved:
        return 0.0
    depths = _fused_depths(moved, usable, pixel_rad)
    known = np.flatnonzero(np.isfinite(depths.inverse))
    if len(known) < MIN_POINTS:
        return 0.0
    depths = Depths(depths.inverse[known], depths.noise[known], depths.confirmed[known])
    standing = standing_out(rays[known], depths)
    return float(np.where(depths.confirmed[standing], 1, ONE_VIEW_WORTH).sum())


def _fused_depths(poses: Sequence[Pose], usable: NDArray[np.bool_], pixel_rad: float) -> Depths:
    """Each view gives inverse depths in its own baseline's unit, and an error of its turn shifts them all."""
    inverses, noises = np.full((2, len(poses), len(usable)), np.nan)
    distinct = np.zeros(len(usable), bool)
    for inverse, noise, pose in zip(inverses, noises, poses, strict=True):
        assert pose.travel is not None
        baseline = np.sqrt(np.maximum(1 - (pose.stored.rays[pose.stored_ids] @ pose.travel) ** 2, 1e-4))
        inverse[pose.seen_ids], noise[pose.seen_ids] = np.sin(pose.parallax_rad) / baseline, pixel_rad / baseline
        distinct[pose.seen_ids[pose.distinct]] = True
    inverses[:, ~usable] = np.nan
    best, *others = np.argsort(-np.nansum(np.minimum(inverses / noises, 25), axis=1))
    fused, fused_noise = inverses[best], np.where(np.isnan(inverses[best]), np.inf, noises[best])
    agreeing, dissenting = np.zeros((2, len(usable)))
    for inverse, noise in zip(inverses[others], noises[others], strict=True):
        both = np.isfinite(inverse + fused)
        if both.sum() < MIN_POINTS or (scale := np.median(inverse[both] / np.maximum(fused[both], 1e-4))) < 0.05:
            continue
        inverse /= scale
        noise /= scale
        inverse -= np.median((inverse - fused)[both])
        same = np.abs(inverse - fused) < np.hypot(noise, fused_noise) + SAME_DEPTH * fused
        agreeing += same & (np.maximum(noise, fused_noise) < 0.15 * fused)
        dissenting += both & ~same
        better = np.isfinite(inverse) & (noise < fused_noise)
        fused[better], fused_noise[better] = inverse[better], noise[better]
    return Depths(np.where(distinct & (dissenting <= agreeing / 2), fused, np.nan), fused_noise, agreeing > 0)


def standing_out(rays: Singles, depths: Depths) -> NDArray[np.intp]:
    """Seen from inside a bare room, no wall has farther walls to both its left and its right, or ends in a step."""
    ahead = rays[:, :2].mean(axis=0)
    ahead /= np.linalg.norm(ahead) + 1e-6
    forward = np.maximum(rays[:, :2] @ ahead, 0.2)
    across = rays[:, :2] @ [-ahead[1], ahead[0]] / forward
    inverse, noise = np.maximum(depths.inverse / forward, 1e-4), depths.noise / forward
    sure = inverse > 5 * noise
    if sure.sum() < MIN_POINTS:
        return np.empty(0, np.intp)
    height = rays[:, 2] / forward / inverse
    floor, ceiling = np.sort(height[sure])[[sure.sum() // 50, -1 - sure.sum() // 50]]
    found = np.flatnonzero(np.minimum(height - floor, ceiling - height) * inverse > CLEARANCE)
    # Only an upright surface can witness. A row of ceiling tiles, matched one tile along, seems far behind the wall.
    rise = rays[:, 2] / forward
    alike = (np.abs(across - across[:, None]) < 0.15) & (np.abs(inverse - inverse[:, None]) < 0.1 * inverse + noise)
    upright = (alike & (np.abs(rise - rise[:, None]) > UPRIGHT_RISE)).sum(axis=1) >= 2
    nearer = upright * (inverse - noise)[found, None] / (inverse + noise)
    behind, aside = nearer > NEARER, across - across[found, None]
    witnesses = np.minimum((behind & (aside < 0.05)).sum(axis=1), (behind & (aside > -0.05)).sum(axis=1))
    beyond_step = ((nearer > STEP_NEARER) & depths.confirmed & (np.abs(aside) < STEP_WITHIN)).sum(axis=1)
    found = found[(witnesses >= max(WITNESSES, WITNESS_SHARE * len(rays))) | (beyond_step >= STEP_WITNESSES)]

    # A floor whose own height was missed stands out too. Furniture has points above one another.
    across, inverse, height, blur = across[found], inverse[found], height[found], (height * noise / inverse)[found]
    beside = (np.abs(across - across[:, None]) < 0.15) & (np.abs(inverse / inverse[:, None] - 1) < 0.1)
    above = np.abs(height - height[:, None]) > CLEARANCE / inverse + np.hypot(blur, blur[:, None])
    return np.asarray(found[(beside & above).sum(axis=1) >= 2])
