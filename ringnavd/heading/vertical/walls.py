"""Reads a pair again where it shows little but one wall of a building whose axes are known.

Flight towards a flat wall has two readings, in which the direction of travel and the wall's normal change places. Their
turns differ by up to 30°/s, and two frames cannot choose between them. The wall's bearing can.
"""

import math
from typing import NamedTuple

from ringnavd.heading.sight import Sight, Turn
from ringnavd.heading.tracking.turn_model import TurnModel
from ringnavd.heading.vertical.wall_fit import WallFit

MIN_SIGMA_DEG = 0.07  # a surer pair has seen depth, unless it follows one that showed a wall
MAX_MORE_MISFITS = 5.0  # in cells, over the model's own reading
MAX_OFF_SHARE = 0.33  # noise alone puts about 0.15 of the cells off the wall
NO_WALL_SHARE, REST_FRAMES = 0.42, 4  # a wall takes longer than this to fill a view that had none
# The fit's sigma leaves out the errors that cells share, and what is off the wall. Both were measured in simulation.
SIGMA_TIMES, OFF_TIMES = 2.0, 2.5
LENS_TIMES = 2.0  # the fit tells a turn by how its flow bends, which goes with the square of the focal length


class Reading(NamedTuple):
    more_deg: float  # than the model's turn
    sigma_deg: float


class Walls:
    def __init__(self, model: TurnModel) -> None:
        self._model, self.fit = model, WallFit()
        self._rest, self._in_view = 0, False

    def reread(self, before: Sight, after: Sight, turn: Turn, bearing_deg: float, lens_sigma: float) -> Reading | None:
        """`bearing_deg` is that of the axes, seen from `before`. The model must just have measured this pair."""
        model, rotation, translation = self._model, turn.rotation, turn.translation
        self._rest -= 1
        if self._rest >= 0 or not (self._in_view or turn.sigma_deg > MIN_SIGMA_DEG):
            return None
        assert rotation is not None and translation is not None
        if model.measured_in_reverse:
            sign, second, rotation, translation = -1, before, rotation.T, -translation @ rotation
        else:
            sign, second, bearing_deg = 1, after, bearing_deg - turn.turn_deg
        self.fit.take(model.matches(), model.matched_rays(), rotation, translation, second.level_from_camera)
        more_deg, sigma_deg, more_misfits, off_share = self.fit.fit(bearing_deg)
        self._in_view = more_misfits < MAX_MORE_MISFITS and off_share < MAX_OFF_SHARE
        if not self._in_view:
            self._rest = REST_FRAMES if off_share > NO_WALL_SHARE else 0
            return None
        sigma_deg = math.hypot(
            SIGMA_TIMES * sigma_deg, OFF_TIMES * off_share**2 * turn.sigma_deg, LENS_TIMES * lens_sigma * turn.turn_deg
        )
        share = 1 / (1 + (sigma_deg / turn.sigma_deg) ** 2)
        return Reading(sign * share * more_deg, min(sigma_deg, turn.sigma_deg))
