"""Checks a match between frames that may have been taken far apart, for a slide that was read as a turn.

A flat wall seen from two places has two readings, often 10° apart, and the model's fit finds one of them. Between
neighbouring frames, or when the filter knows the turn, it starts near the right one. After a gap it does not.
"""

import math

import numpy as np

from ringnavd.common.arrays import Floats, Singles
from ringnavd.heading.angles import rotation_matrices
from ringnavd.heading.sight import Sight, Turn
from ringnavd.heading.tracking.turn_model import TurnModel
from ringnavd.heading.views.epipolar import turn_costs

OFFSETS_DEG = np.arange(-24.0, 25)  # as far as a slide of a metre can mislead, with a wall at two
NOISE_FLOOR_PX = 0.5  # patches change shape over such a baseline, which their own covariance does not show
MAX_NOISE_PX = 7.0  # along an edge
MIN_WEIGHT, MIN_SHARPNESS = 0.5, 1.0  # cells under these say nothing, and are left out to save time
CELLS_A_NAT = 1.0  # a reading that fits one more cell is e times likelier; chosen in simulated rooms
GRID_DEG = 0.5  # a spread under this may be no more than the coarseness of the offsets


def allowing_for_slides(model: TurnModel, focal_px: float, before: Sight, after: Sight, turn: Turn) -> Turn:
    """The mean of all the turns that fit, with a sigma that covers them. `model` must just have measured this pair."""
    if turn.rotation is None:
        return turn
    sign, second = (-1, before) if model.measured_in_reverse else (1, after)
    rotation = turn.rotation.T if model.measured_in_reverse else turn.rotation
    matches, level = model.matches(), second.level_from_camera
    usable = (matches[7] > MIN_WEIGHT) & (matches[4] + matches[6] > MIN_SHARPNESS)
    first_rays, second_rays = model.matched_rays()[..., usable]
    spread = level @ _spread(matches[4:7, usable], second_rays) / focal_px
    parts = level @ rotation @ first_rays, level @ second_rays, np.concatenate(spread), matches[7, usable]
    first_rays, second_rays, spreads, weights = (np.ascontiguousarray(part, np.float32) for part in parts)
    costs = turn_costs(first_rays, second_rays, spreads, weights, np.radians(OFFSETS_DEG))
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


def _spread(information: Singles, rays: Singles) -> Floats:
    """From the flows' inverse covariances, each ray's two principal standard deviations (2, 3, cells), in pixels."""
    xx, xy, yy = information
    radius, angle = np.hypot((xx - yy) / 2, xy), np.arctan2(2 * xy, xx - yy) / 2
    principal = np.maximum((xx + yy) / 2 + np.array([radius, -radius]), 0)
    sigmas_px = np.sqrt(1 / (principal + MAX_NOISE_PX**-2) + NOISE_FLOOR_PX**2)
    cos, sin, none = np.cos(angle), np.sin(angle), np.zeros_like(angle)
    ways = np.array([[cos, sin, none], [-sin, cos, none]])
    return np.asarray((ways - (ways * rays).sum(axis=1, keepdims=True) * rays) * sigmas_px[:, None])
