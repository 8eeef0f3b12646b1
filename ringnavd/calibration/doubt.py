"""How well the lens is known.

The equations alone claim a hundredth of a percent, because they take every cell's error as independent. They are not.
"""

import math

import numpy as np

from ringnavd.calibration.bundle import Bundle, Equations
from ringnavd.calibration.lens_model import CX, CY, LENS_SIZE, LOG_FOCAL, focals_px
from ringnavd.common.arrays import Floats

SHARED_ERROR = 3.0  # a cell's error recurs in its other slots and in its neighbours
VIEWS_IN_A_GROUP = 4
# What no fit can see, as shares of the focal length.
FLOOR_WITH_CIRCLE, FLOOR_WITHOUT_CIRCLE, FLOOR_PER_NOISE = 0.0015, 0.003, 0.007
CENTRE_SHARE = 0.75  # of the same doubt, in focal lengths, falls on the principal point
HIDDEN_SWING = 0.006  # a slight swing is underestimated, most of all before flat walls
SWING_DOUBT = 0.1  # of the share of the picture's motion that came from swinging, which passes for focal length


def fit_covariance(equations: Equations) -> Floats:
    """What the equations say, plus how much different parts of the footage disagree."""
    size = len(equations.matrix)
    influence = np.linalg.solve(equations.matrix, np.eye(size, LENS_SIZE, LENS_SIZE - size))
    starts = np.arange(0, len(equations.pulls), VIEWS_IN_A_GROUP)
    wishes = np.add.reduceat(equations.pulls, starts) @ influence
    return np.asarray(SHARED_ERROR**2 * (influence[-LENS_SIZE:] + wishes.T @ wishes))


def lens_covariance(bundle: Bundle, equations: Equations, closed_circle: bool) -> Floats:
    floor = FLOOR_WITH_CIRCLE if closed_circle else FLOOR_WITHOUT_CIRCLE + FLOOR_PER_NOISE * bundle.noise
    swung = swing(bundle)
    unseen = math.hypot(floor, SWING_DOUBT * swung, min(2 * swung, HIDDEN_SWING))
    covariance = fit_covariance(equations)
    covariance[LOG_FOCAL, LOG_FOCAL] += unseen**2
    covariance[[CX, CY], [CX, CY]] += (CENTRE_SHARE * unseen * focals_px(bundle.lens)[0]) ** 2
    return covariance


def swing(bundle: Bundle) -> float:
    """How far the camera was from the axis that it turned about, in distances to what it saw."""
    spins, steps = bundle.motions()
    steps = steps * np.median(bundle.nearness[:-1], axis=1, keepdims=True)
    slides = np.cross(spins, [0, 0, 1])
    return float(abs((slides * steps).sum()) / (np.square(slides).sum() + 1e-9))


def parallax(bundle: Bundle) -> float:
    """How much of the picture's motion came from steps, for each part that came from turning."""
    spins, steps = bundle.motions()
    return float(np.linalg.norm(steps) / (np.linalg.norm(spins[:, :2]) + 1e-9))
