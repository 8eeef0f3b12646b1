"""Measures the turn from an earlier frame whose yaw the filter holds, and says how it differs from the filter's."""

import math
from typing import NamedTuple

from ringnavd.heading.angles import wrap_deg
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.sight import NO_MATCH, Sight, Turn
from ringnavd.heading.tracking.turn_model import TurnModel
from ringnavd.heading.views.slides import allowing_for_slides
from ringnavd.heading.yaw_filter import YawFilter

REACH_SHARE, MAX_REACH_DEG = 0.4, 30.0  # of the field of view: frames further apart overlap too little to match well
SEARCH_REACHES = 1.3  # within this, the expected turn is worth starting the search from
MAX_SIGMA_DEG, ROUGH_SHARE = 1.5, 0.5
SIGMA_FLOOR_DEG = 0.05  # matches with one frame share errors that the model cannot see, such as its rolling shutter
ADRIFT_SIGMA_DEG = 12.0  # a frame whose direction is less sure than this has to be searched for
MAX_UNEXPECTED_DEG = 20.0  # a lens a few percent off gives this after one circle; a look-alike wall gives more
SECOND_OPINION_SIGMAS = 1.5
# Of a guided match's innovation, for a sharp match and a rough one: the larger that is, the likelier a slide is in it.
SLIDE_DOUBT, ROUGH_SLIDE_DOUBT, ROUGH_DEG = 0.3, 1.0, 0.8
# While the filter knows the turn this well, and the match agrees with it, it rules out both a look-alike and the second
# reading of a flat wall. Otherwise the pictures alone must.
GUIDING_SIGMA_DEG = 3.5
GUIDED_CONFIDENCE, UNGUIDED_CONFIDENCE = 0.7, 0.9
LARGE_DEG = 2.5  # a larger innovation is checked for a slide, and believed only when later frames agree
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
        self._model, self._focal_px, self._yaw = model, camera.fx, yaw

    def match(self, slot: int, earlier: Sight, sight: Sight, confirming: bool = False) -> Match | None:
        """`earlier` is the frame in this slot of the filter. The model keeps the pair.

        When `confirming`, a sure match has come just before, and this one will be held against it.
        """
        yaw, model = self._yaw, self._model
        expected_deg = yaw.yaw_deg - yaw.view_yaws_deg.item(slot)
        prior_sigma_deg = math.sqrt(yaw.variance_from(slot))

        def innovation_deg() -> float:
            return wrap_deg(yaw.true_turn_deg(turn.turn_deg) - expected_deg)

        in_sight = prior_sigma_deg < ADRIFT_SIGMA_DEG and abs(wrap_deg(expected_deg)) < SEARCH_REACHES * self.reach_deg
        turn = model.turn(earlier, sight, expected_deg if in_sight else None)
        guided = in_sight and prior_sigma_deg < GUIDING_SIGMA_DEG
        if guided and turn.confidence >= GUIDED_CONFIDENCE:
            if SECOND_OPINION_SIGMAS * turn.sigma_deg < abs(innovation_deg()) < MAX_UNEXPECTED_DEG:
                other = model.second_opinion(-innovation_deg())
                turn = turn if other is NO_MATCH else other
            guided = abs(innovation_deg()) <= LARGE_DEG
        if turn.confidence < (GUIDED_CONFIDENCE if guided or confirming else UNGUIDED_CONFIDENCE):
            return None
        if not guided:
            turn = allowing_for_slides(model, self._focal_px, earlier, sight, turn)
        # A rough match repeats its error each time, so it is taken only where it improves much on what is known.
        if turn.sigma_deg > max(MAX_SIGMA_DEG, ROUGH_SHARE * min(prior_sigma_deg, ADRIFT_SIGMA_DEG)):
            return None
        doubt = SLIDE_DOUBT if turn.sigma_deg < ROUGH_DEG else ROUGH_SLIDE_DOUBT
        sigma_deg = math.hypot(turn.sigma_deg, SIGMA_FLOOR_DEG, doubt * innovation_deg() * guided)
        return Match(slot, turn, innovation_deg(), sigma_deg, math.hypot(prior_sigma_deg, sigma_deg))

    def apply(self, match: Match) -> None:
        self._yaw.correct(match.slot, match.turn.turn_deg, match.innovation_deg, match.sigma_deg)
