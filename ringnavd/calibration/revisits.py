"""Finds views of the same place from different times. Those a full circle apart fix the focal length."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringnavd.calibration.bundle import Bundle, best_rotation
from ringnavd.calibration.lens_model import as_camera, focals_px
from ringnavd.calibration.matching import Match
from ringnavd.calibration.sightings import NEIGHBOURS, REVISIT_SLOTS, SLOTS
from ringnavd.calibration.warping import Warper
from ringnavd.common.arrays import Floats

SAME_PLACE_STRENGTH = 12.0
LARGEST_GAP_DEG = 42.0  # by which a circle may fail to close. Under half the angle between a room's walls
AGREEMENT_DEG = 5.0
MIN_WITNESSES = 2
VIEWS_TRIED, PARTNERS_TRIED = 12, 24
REACH = 0.35  # how far apart two views can be matched, in picture sizes
LARGEST_PARALLAX_PX = 25.0


class Witness(NamedTuple):
    """Two views that seem to close a circle."""

    view: int
    other: int
    match: Match
    gap: Floats  # the rotation of the world that would bring the other view to where the match puts it


def close_circle(bundle: Bundle) -> bool:
    """Bend the path until its ends meet, if several pairs of views agree on how."""
    rotations = bundle.poses[:, :3, :3]
    near = _angles_deg(rotations, rotations) < LARGEST_GAP_DEG + _reach_deg(bundle) / 2
    near = np.triu(near & (np.abs(_way_round_deg(bundle) - 360) < 90))
    views = np.flatnonzero(near.any(axis=1))
    found: list[Witness] = []
    for view in _spread(views, VIEWS_TRIED):
        tried = (_witness(bundle, view, other) for other in _spread(np.flatnonzero(near[view]), PARTNERS_TRIED))
        found += sorted(filter(None, tried), key=lambda witness: -witness.match.strength)[: len(REVISIT_SLOTS)]
    if not found:
        return False
    gaps = np.array([witness.gap for witness in found])
    agree = _angles_deg(gaps, gaps) < AGREEMENT_DEG
    group = agree[(agree @ np.array([witness.match.strength for witness in found])).argmax()]
    if group.sum() < MIN_WITNESSES:
        return False
    pulling = np.zeros((bundle.count, SLOTS), bool)
    for view, other, match, _ in (found[index] for index in np.flatnonzero(group)):
        slot = REVISIT_SLOTS[int(pulling[view].any())]
        bundle.sightings.put(view, slot, other, match)
        pulling[view, slot] = True
    bundle.adjust(3, pulling=pulling)
    return True


def match_neighbours(bundle: Bundle) -> None:
    """Measure the pairs anew, through the lens found so far. Revisits are forgotten."""
    warper = _warper(bundle)
    for view in range(bundle.count):
        found = {}
        for slot in range(SLOTS):
            other = bundle.sightings.neighbour(view, slot)
            if other is not None and (match := _match_in_place(bundle, warper, view, other)):
                found[slot] = other, match
        bundle.sightings.fill(view, found)


def match_revisits(bundle: Bundle) -> None:
    """Tie each view to an earlier and a later one that the fit already puts in the same place."""
    warper, rotations, indices = _warper(bundle), bundle.poses[:, :3, :3], np.arange(bundle.count)
    apart_deg = _angles_deg(rotations, rotations)
    near = (apart_deg < _reach_deg(bundle)) & np.isfinite(_way_round_deg(bundle))
    for view in range(bundle.count):
        visits = indices[near[view] & (np.abs(indices - view) > max(NEIGHBOURS) + 1)]
        for slot, side in zip(REVISIT_SLOTS, (visits[visits > view], visits[visits < view]), strict=True):
            if side.size:
                other = int(side[apart_deg[view, side].argmin()])
                if match := _match_in_place(bundle, warper, view, other):
                    bundle.sightings.put(view, slot, other, match)


def circle_ties(bundle: Bundle) -> NDArray[np.bool_]:
    """Which slots join views that are a full circle apart."""
    return np.asarray(np.take_along_axis(_way_round_deg(bundle), bundle.sightings.others, axis=1) > 270)


def turned_deg(bundle: Bundle) -> float:
    """The widest sweep without a break. A roll about the lens's own axis says nothing of its focal length."""
    return float(np.nanmax(_way_round_deg(bundle, with_roll=False)))


def _match_in_place(bundle: Bundle, warper: Warper, view: int, other: int) -> Match | None:
    other_from_view = bundle.poses[other, :3, :3].T @ bundle.poses[view, :3, :3]
    match = bundle.sightings.match_warped(view, other, warper, other_from_view)
    return match if match and np.linalg.norm(match.shift_px) < LARGEST_PARALLAX_PX else None


def _witness(bundle: Bundle, view: int, other: int) -> Witness | None:
    match = bundle.sightings.match(view, other)
    if match is None or match.strength < SAME_PLACE_STRENGTH:
        return None
    x, y, dx, dy, xx, _, yy = match.cells.astype(float)
    view_from_other = best_rotation(bundle.lens, np.array([x, y, x + dx, y + dy]), xx + yy)
    gap = bundle.poses[view, :3, :3] @ view_from_other @ bundle.poses[other, :3, :3].T
    return Witness(view, other, match, gap) if _angles_deg(gap, np.eye(3)).item() < LARGEST_GAP_DEG else None


def _way_round_deg(bundle: Bundle, with_roll: bool = True) -> Floats:
    """How far the camera turned between every two views, counting whole circles. NaN if it was lost in between."""
    spins = bundle.motions()[0] * [1, 1, with_roll]
    path = np.vstack([np.zeros(3), np.cumsum(bundle.poses[:-1, :3, :3] @ spins[..., None], axis=0)[..., 0]])
    stretches = np.array([view.stretch for view in bundle.sightings.views])
    return np.where(stretches == stretches[:, None], np.degrees(np.linalg.norm(path - path[:, None], axis=2)), np.nan)


def _warper(bundle: Bundle) -> Warper:
    return Warper(as_camera(bundle.lens, bundle.sightings.camera.width, bundle.sightings.camera.height))


def _reach_deg(bundle: Bundle) -> float:
    camera = bundle.sightings.camera
    return math.degrees(math.atan(REACH * math.sqrt(camera.width * camera.height) / focals_px(bundle.lens)[0]))


def _angles_deg(these: Floats, those: Floats) -> Floats:
    """Between each of these rotations and each of those."""
    traces = these.reshape(-1, 9) @ those.reshape(-1, 9).T
    return np.asarray(np.degrees(np.arccos(np.clip((traces - 1) / 2, -1, 1))))


def _spread(indices: NDArray[np.intp], most: int) -> list[int]:
    return list(map(int, indices[:: math.ceil(len(indices) / most) or 1]))
