"""Whether two matched frames show the same place, and not only the same kind of place.

Tiles, bricks, railings and painted lines match as well from another direction. What gives them away is that they also
match themselves: shifted, or turned half round, which perspective does not hide. A landmark is a patch that matches the
other frame clearly better than it does anything near it in its own.

A building's corridors share their floor and ceiling, landmarks and all. Their walls differ, so the horizon must agree.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.sight import Sight
from ringnavd.heading.tracking.turn_model import TurnModel
from ringnavd.heading.views.rivals import Rivals

NEAREST_TWIN_DEG = 60.0  # hexagonal tiles; square ones and square rooms repeat after 90°
SUDDEN_RATE_DPS = 150.0  # how much faster than before a vehicle may turn while nothing is seen
MIN_LIKENESS = 0.7
# Chosen on panoramas seen from opposite sides. Floors are laid in patterns and painted with symmetric marks, whose
# twins are often out of the picture, so a landmark on the ground must lead its rivals by more, and counts for less.
LEAD, GROUND_LEAD = 0.12, 0.15
GROUND_WORTH = 0.3
GROUND_BELOW_DEG = 8.0
RIVALS_WITHIN = 31  # pixels of the band. On the ground they are sought everywhere, since a mark may fill the picture
# The two ends of a symmetric hall share real landmarks, but much else differs, and that lowers the model's confidence.
CONFIDENCES, ENOUGH_LANDMARKS = (0.96, 0.99), (12.0, 3.5)
# Near the horizon, a patch that differs cancels this much of one that agrees, and one that is plain in both this much.
HORIZON_DEG, DIFFERENT_COST, PLAIN_COST = 10.0, 0.6, 0.2
PLAIN_SHARE, PATCH_SIDE = 0.3, 13  # of the contrast of a picture's upper quartile; in pixels of the band
BAND, BAND_SCALE = 1, 2  # the half-size band, which blur and noise spoil less than the full one


def could_reach_a_twin(turn_deg: float, last_rate_dps: float, gap_s: float) -> bool:
    """Whether the vehicle may in truth have turned to a look-alike of the direction that was measured."""
    return abs(turn_deg - last_rate_dps * gap_s) + SUDDEN_RATE_DPS * gap_s > NEAREST_TWIN_DEG


def shares_landmarks(model: TurnModel, camera: Camera, before: Sight, after: Sight, confidence: float) -> bool:
    """`model` must just have measured this pair with this confidence, and keeps its measurement."""
    first, second = (after, before) if model.measured_in_reverse else (before, after)
    matches = model.matches().astype(np.float64)
    places, flows, weights = matches[:2].T, matches[2:4].T, matches[7]
    sharpness = matches[4] + matches[6]
    trust = (weights * np.sqrt(sharpness / (sharpness + 1)))[:, None] + 1e-3
    terms = np.c_[places, np.ones(len(places))]
    slopes = np.linalg.lstsq(terms * trust, flows * trust, rcond=None)[0]
    warp = np.eye(2) + slopes[:2].T
    elevations_deg = np.degrees(np.arcsin((camera.rays(places) @ first.level_from_camera[2]).clip(-1, 1)))
    on_ground = elevations_deg < -GROUND_BELOW_DEG

    band, other = first.picture.bands[BAND], second.picture.bands[BAND]
    margin = (band.shape[1] - camera.width // BAND_SCALE) // 2
    starts = (places / BAND_SCALE).round().astype(int) + margin
    rivals = Rivals(band)
    pairs = zip(starts.tolist(), (starts + flows / BAND_SCALE).tolist(), strict=True)
    likenesses = np.array([rivals.likeness(x, y, other, to_x, to_y, warp) for (x, y), (to_x, to_y) in pairs])
    alike = likenesses > MIN_LIKENESS

    expected = places + terms @ slopes  # the flow of a cell that did not match means nothing
    rim_px = BAND_SCALE * PATCH_SIDE // 2
    shared = ((expected > rim_px) & (expected < np.subtract((camera.width, camera.height), rim_px))).all(axis=1)
    if (level := np.abs(elevations_deg[shared]) < HORIZON_DEG).any():
        ends = (expected[shared] / BAND_SCALE).astype(int) + margin
        plain = _are_plain(band, starts[shared]) & _are_plain(other, ends)
        if np.where(alike[shared], 1, -np.where(plain, PLAIN_COST, DIFFERENT_COST))[level].sum() < -1:
            return False

    worth, enough = 0.0, np.interp(confidence, CONFIDENCES, ENOUGH_LANDMARKS)
    order = np.lexsort((-sharpness, on_ground))
    for cell in order[(alike & (weights > 0.1))[order]]:
        lead, reach = (GROUND_LEAD, max(band.shape)) if on_ground[cell] else (LEAD, RIVALS_WITHIN)
        x, y = starts[cell]
        if not rivals.any_as_like(x, y, likenesses[cell] - lead, reach):
            worth += GROUND_WORTH if on_ground[cell] else 1.0
            if worth >= enough:
                return True
    return False


def _are_plain(band: NDArray[np.int16], centres: NDArray[np.intp]) -> NDArray[np.bool_]:
    left, top = (centres - PATCH_SIDE // 2).T
    contrasts = sliding_window_view(band, (PATCH_SIDE, PATCH_SIDE))[top, left].std(axis=(1, 2))
    return np.asarray(contrasts < PLAIN_SHARE * np.sort(contrasts)[len(contrasts) * 3 // 4])
