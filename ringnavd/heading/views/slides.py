"""Checks a match between frames that may have been taken far apart, for a slide that was read as a turn.

A flat wall seen from two places has two readings, often 10° apart, and the model's fit finds one of them. Between
neighbouring frames, or when the filter knows the turn, it starts near the right one. After a gap it does not.
"""

import math

import numpy as np

from ringnavd.heading.angles import rotation_matrices
from ringnavd.heading.sight import Sight, Turn
from ringnavd.heading.tracking.turn_model import TurnModel
from ringnavd.heading.views.epipolar import level_cells, turn_costs

OFFSETS_DEG = np.arange(-24.0, 25)  # as far as a slide of a metre can mislead, with a wall at two
OFFSETS_RAD = np.radians(OFFSETS_DEG)
CELLS_A_NAT = 1.0  # a reading that fits one more cell is e times likelier; chosen in simulated rooms
GRID_DEG = 0.5  # a spread under this may be no more than the coarseness of the offsets


def allowing_for_slides(model: TurnModel, focal_px: float, before: Sight, after: Sight, turn: Turn) -> Turn:
    """The mean of all the turns that fit, with a sigma that covers them. `model` must just have measured this pair."""
    if turn.rotation is None:
        return turn
    sign, second = (-1, before) if model.measured_in_reverse else (1, after)
    rotation = turn.rotation.T if model.measured_in_reverse else turn.rotation
    level = second.level_from_camera
    costs = turn_costs(*level_cells(model.matches(), model.matched_rays(), rotation, level, focal_px), OFFSETS_RAD)
    chances = np.exp((costs.min() - costs) / CELLS_A_NAT)
    chances /= chances.sum()
    mean_deg, square = float(chances @ OFFSETS_DEG), float(chances @ OFFSETS_DEG**2)
    if square < max(turn.sigma_deg, GRID_DEG) ** 2:
        return turn
    rotation = rotation_matrices(-math.radians(mean_deg) * level[2]) @ rotation
    return turn._replace(
        turn_deg=turn.turn_deg + sign * mean_deg,
        sigma_deg=math.sqrt(turn.sigma_deg**2 + max(square - mean_deg**2, 0)),
        rotation=rotation.T if model.measured_in_reverse else rotation,
    )
