"""Measures the turn from an earlier frame whose yaw the filter holds, and says how it differs from the filter's."""

import math
from dataclasses import replace
from typing import NamedTuple

from ringnavd.common.arrays import Floats
from ringnavd.heading.angles import Direction, attitude_angles_deg, attitude_matrix, up_of, wrap_deg
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.pace import motion_deg_of
from ringnavd.heading.sight import NO_MATCH, Sight, Turn
from ringnavd.heading.tracking.turn_model import TurnModel
from ringnavd.heading.views.slides import allowing_for_slides
from ringnavd.heading.yaw_filter import GAIN_SIGMA, ROUGH_DRIFT_SHARE, YawFilter

REACH_SHARE, MAX_REACH_DEG = 0.4, 30.0  # of the field of view: frames further apart overlap too little to match well
SEARCH_REACHES = 1.3  # within this, the expected turn is worth starting the search from
MAX_SIGMA_DEG, ROUGH_SHARE = 1.5, 0.5
ROUGHEST_DEG = 2.0  # over a long baseline, a match with a larger sigma is often 10° or 20° wrong
SIGMA_FLOOR_DEG = 0.05  # matches with one frame share errors that the model cannot see, such as its rolling shutter
ADRIFT_SIGMA_DEG = 12.0  # a frame whose direction is less sure than this has to be searched for
MAX_UNEXPECTED_DEG = 20.0  # a lens a few percent off gives this after one circle; a look-alike wall gives more
SECOND_OPINION_SIGMAS = 1.5
# Of a guided match's innovation, for a sharp match and a rough one: the larger that is, the likelier a slide is in it.
SLIDE_DOUBT, ROUGH_SLIDE_DOUBT, ROUGH_DEG = 0.3, 1.0, 0.8
# On good footage, pairs and sharp matches are far better than their sigma, and rough matches are not. Their error goes
# with the square of sigma, and with the innovation once that is over a usual one.
ERROR_PER_CUBIC_DEG, USUAL_INNOVATION_DEG = 0.45, 0.5
# A view also shows the drift that pairs and keyframes have in common, most of all through an unsure lens.
LEAST_VIEW_DRIFT_SHARE, SURE_GAIN_SIGMA = 0.1, 1.5 * GAIN_SIGMA
# While the filter knows the turn this well, and the match agrees with it, it rules out both a look-alike and the second
# reading of a flat wall. Otherwise the pictures alone must.
GUIDING_SIGMA_DEG = 3.5
GUIDED_CONFIDENCE, UNGUIDED_CONFIDENCE = 0.7, 0.9
LARGE_DEG = 2.5  # a larger innovation is checked for a slide, and believed only when later frames agree
GATE_SIGMAS = 3.5
# A vertical sought anew after a gap may have settled on another of a room's axes. A match shows that as a lean.
MAX_LEAN_RAD = math.radians(12)
CARRIED_RAD = math.radians(2)  # what a match adds to the error of the view's vertical
UNSETTLED_RAD = math.radians(5)  # a vertical with a larger sigma gives way to the view's


class Tilt(NamedTuple):
    up: Direction  # in the vehicle's axes
    sigma_rad: float


class Match(NamedTuple):
    slot: int
    turn: Turn
    innovation_deg: float  # the measured turn, less the filter's
    sigma_deg: float  # of the measurement
    innovation_sigma_deg: float
    tilt: Tilt | None = None  # the present one, by the view, if ours must give way to it
    guided: bool = False

    @property
    def gate_deg(self) -> float:
        return GATE_SIGMAS * self.innovation_sigma_deg


class Matcher:
    def __init__(self, model: TurnModel, camera: Camera, vehicle_from_camera: Floats, yaw: YawFilter) -> None:
        self.reach_deg = min(REACH_SHARE * camera.fov_deg, MAX_REACH_DEG)
        self._model, self._focal_px, self._mounted, self._yaw = model, camera.fx, vehicle_from_camera, yaw

    def match(self, slot: int, earlier: Sight, sight: Sight, confirming: bool = False) -> Match | None:
        """`earlier` is the frame in this slot of the filter. The model keeps the pair.

        When `confirming`, a sure match has come just before, and this one will be held against it.
        """
        expected_deg, prior_sigma_deg = self._prior(slot)
        in_sight = prior_sigma_deg < ADRIFT_SIGMA_DEG and abs(wrap_deg(expected_deg)) < SEARCH_REACHES * self.reach_deg
        turn = self._model.turn(earlier, sight, expected_deg if in_sight else None)
        if turn.rotation is None or turn.confidence < GUIDED_CONFIDENCE:
            return None
        carried = earlier.level_from_camera @ turn.rotation.T
        if not self._yaw.share_origin[slot] and math.dist(carried[2], sight.level_from_camera[2]) > MAX_LEAN_RAD:
            return self._match_across_a_lean(slot, earlier, sight, turn, carried, confirming)
        return self._checked(slot, earlier, sight, turn, in_sight and prior_sigma_deg < GUIDING_SIGMA_DEG, confirming)

    def apply(self, match: Match) -> None:
        """Of a view. An unguided match keeps its weight, since it may be all that shows a large error."""
        wary = match.guided and self._yaw.gain_variance < SURE_GAIN_SIGMA**2
        self.apply_against(match, max(self._yaw.drift_share, LEAST_VIEW_DRIFT_SHARE) if wary else ROUGH_DRIFT_SHARE)

    def apply_against(self, match: Match, drift_share: float) -> None:
        """The more the filter's sigma overstates the pairs' drift, the more the match's must overstate its error."""
        turn, innovation_deg = match.turn, match.innovation_deg
        error_deg = ERROR_PER_CUBIC_DEG * turn.sigma_deg**2 * math.hypot(USUAL_INNOVATION_DEG, innovation_deg)
        sigma_deg = math.hypot(match.sigma_deg, error_deg * (1 / drift_share - 1 / ROUGH_DRIFT_SHARE))
        self._yaw.correct(match.slot, turn.turn_deg, innovation_deg, sigma_deg)

    def _prior(self, slot: int) -> tuple[float, float]:
        """The filter's turn from this slot, and its sigma."""
        return self._yaw.yaw_deg - self._yaw.view_yaws_deg.item(slot), math.sqrt(self._yaw.variance_from(slot))

    def _match_across_a_lean(
        self, slot: int, earlier: Sight, sight: Sight, turn: Turn, carried: Floats, confirming: bool
    ) -> Match | None:
        """The two frames' verticals contradict the pictures. `carried` is the present level, by the earlier frame's."""
        if self._yaw.variance_at(slot) >= self._yaw.variance:
            return None
        roll_deg, pitch_deg, turn_deg = attitude_angles_deg(carried @ self._mounted.T)
        if sight.lean_sigma_rad < UNSETTLED_RAD:
            return self._checked(slot, earlier, sight, turn, False, confirming, wrap_deg(turn_deg - turn.turn_deg))
        sight = replace(sight, level_from_camera=attitude_matrix(roll_deg, pitch_deg) @ self._mounted)
        turn = self._model.turn(earlier, sight, turn_deg)
        doubt_deg = earlier.lean_sigma_rad / 2 * motion_deg_of(turn)
        match = self._checked(slot, earlier, sight, turn, False, confirming, doubt_deg)
        tilt = Tilt(up_of(roll_deg, pitch_deg), math.hypot(earlier.lean_sigma_rad, CARRIED_RAD))
        return match and match._replace(tilt=tilt)

    def _checked(
        self, slot: int, earlier: Sight, sight: Sight, turn: Turn, guided: bool, confirming: bool, doubt_deg: float = 0
    ) -> Match | None:
        """Allows for a slide in the pair that the model has just measured, and for this much further error."""
        expected_deg, prior_sigma_deg = self._prior(slot)

        def innovation_deg() -> float:
            return wrap_deg(self._yaw.true_turn_deg(turn.turn_deg) - expected_deg)

        if guided:
            if SECOND_OPINION_SIGMAS * turn.sigma_deg < abs(innovation_deg()) < MAX_UNEXPECTED_DEG:
                other = self._model.second_opinion(-innovation_deg())
                turn = turn if other is NO_MATCH else other
            guided = abs(innovation_deg()) <= LARGE_DEG
        if turn.confidence < (GUIDED_CONFIDENCE if guided or confirming else UNGUIDED_CONFIDENCE):
            return None
        if not guided:
            turn = allowing_for_slides(self._model, self._focal_px, earlier, sight, turn)
            turn = turn._replace(sigma_deg=math.hypot(turn.sigma_deg, doubt_deg))
        # A rough match repeats its error each time, so it is taken only where it improves much on what is known.
        if turn.sigma_deg > min(max(MAX_SIGMA_DEG, ROUGH_SHARE * prior_sigma_deg), ROUGHEST_DEG):
            return None
        slide_doubt = SLIDE_DOUBT if turn.sigma_deg < ROUGH_DEG else ROUGH_SLIDE_DOUBT
        sigma_deg = math.hypot(turn.sigma_deg, SIGMA_FLOOR_DEG, slide_doubt * innovation_deg() * guided)
        return Match(slot, turn, innovation_deg(), sigma_deg, math.hypot(prior_sigma_deg, sigma_deg), guided=guided)
