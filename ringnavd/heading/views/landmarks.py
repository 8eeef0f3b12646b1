"""Whether two matched frames show the same place, and not only the same kind of place.

Tiles, bricks, railings and painted lines match as well from another direction. What gives them away is that they also
match themselves: shifted, or turned half round, which perspective does not hide. A landmark is a patch that matches the
other frame clearly better than it does anything near it in its own.
"""

import math

import numpy as np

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
    slopes = np.linalg.lstsq(np.c_[places, np.ones(len(places))] * trust, flows * trust, rcond=None)[0]
    warp = np.eye(2) + slopes[:2].T
    on_ground = camera.rays(places) @ first.level_from_camera[2] < -math.sin(math.radians(GROUND_BELOW_DEG))

    band, other = first.picture.bands[BAND], second.picture.bands[BAND]
    margin = (band.shape[1] - camera.width // BAND_SCALE) // 2
    starts = (places / BAND_SCALE).round().astype(int) + margin
    ends = starts + flows / BAND_SCALE
    rivals, worth, enough = Rivals(band), 0.0, np.interp(confidence, CONFIDENCES, ENOUGH_LANDMARKS)
    for cell in np.lexsort((-sharpness, on_ground)):
        (x, y), (other_x, other_y) = starts[cell], ends[cell]
        likeness = rivals.likeness(x, y, other, other_x, other_y, warp) if weights[cell] > 0.1 else 0.0
        lead, reach = (GROUND_LEAD, max(band.shape)) if on_ground[cell] else (LEAD, RIVALS_WITHIN)
        if likeness > MIN_LIKENESS and not rivals.any_as_like(x, y, likeness - lead, reach):
            worth += GROUND_WORTH if on_ground[cell] else 1.0
            if worth >= enough:
                return True
    return False
