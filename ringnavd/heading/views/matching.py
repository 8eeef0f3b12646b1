"""Measures the turn from an earlier frame whose yaw the filter holds, and says how it differs from the filter's."""

import math
from typing import NamedTuple

from ringnavd.heading.angles import wrap_deg
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.sight import NO_MATCH, Sight, Turn
from ringnavd.heading.tracking.turn_model import TurnModel
from ringnavd.heading.yaw_filter import YawFilter

REACH_SHARE, MAX_REACH_DEG = 0.4, 30.0  # of the field of view: frames further apart overlap too little to match well
SEARCH_REACHES = 1.3  # within this, the expected turn is worth starting the search from
MAX_SIGMA_DEG = 1.5
SIGMA_FLOOR_DEG = 0.05  # matches with one frame share errors that the model cannot see, such as its rolling shutter
ADRIFT_SIGMA_DEG = 12.0  # a frame whose direction is less sure than this has to be searched for
MAX_UNEXPECTED_DEG = 20.0  # a lens a few percent off gives this after one circle; a look-alike wall gives more
SECOND_OPINION_SIGMAS = 1.5
HIDDEN_SLIDE = 12.0  # on a flat wall, a false turn can be this many times the parallax that shows
SLIDE_DOUBT = 0.3  # the share of an innovation that such a slide is then taken to explain
GATE_SIGMAS = 3.5


class Match(NamedTuple):
    slot: int
    turn: Turn
    innovation_deg: float  # the measured turn, less the filter's
    sigma_deg: float  # of the measurement
    innovation_sigma_deg: float

    @property
    def gate_deg(self) -> float:
        return GATE_SIGMAS * self.innovation_sigma_deg


class Matcher:
    def __init__(self, model: TurnModel, camera: Camera, yaw: YawFilter) -> None:
        self.reach_deg = min(REACH_SHARE * camera.fov_deg, MAX_REACH_DEG)
        self._model, self._yaw = model, yaw

    def match(self, slot: int, earlier: Sight, sight: Sight, min_confidence: float) -> Match | None:
        """`earlier` is the frame in this slot of the filter. The model keeps the pair."""
        yaw = self._yaw
        expected_deg, variance = yaw.yaw_deg - yaw.view_yaws_deg.item(slot), yaw.variances_from_views().item(slot)
        in_sight = variance < ADRIFT_SIGMA_DEG**2 and abs(wrap_deg(expected_deg)) < SEARCH_REACHES * self.reach_deg
        turn = self._model.turn(earlier, sight, expected_deg if in_sight else None)
        if turn.confidence < min_confidence:
            return None
        innovation_deg = wrap_deg(yaw.true_turn_deg(turn.turn_deg) - expected_deg)
        if in_sight and SECOND_OPINION_SIGMAS * turn.sigma_deg < abs(innovation_deg) < MAX_UNEXPECTED_DEG:
            other = self._model.second_opinion(-innovation_deg)  # a slide along a flat wall has two readings
            if other is not NO_MATCH:
                turn, innovation_deg = other, wrap_deg(yaw.true_turn_deg(other.turn_deg) - expected_deg)
        if turn.confidence < min_confidence or turn.sigma_deg > MAX_SIGMA_DEG:
            return None
        sigma_deg = math.hypot(turn.sigma_deg, SIGMA_FLOOR_DEG)
        if abs(innovation_deg) < HIDDEN_SLIDE * turn.parallax_deg:
            sigma_deg = math.hypot(sigma_deg, SLIDE_DOUBT * innovation_deg)
        return Match(slot, turn, innovation_deg, sigma_deg, math.sqrt(variance + sigma_deg**2))

    def apply(self, match: Match) -> None:
        self._yaw.correct(match.slot, match.turn.turn_deg, match.innovation_deg, match.sigma_deg)
