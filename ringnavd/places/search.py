"""Looks for a known place, a little in each frame, until north is restored. It has no thread, file or clock."""

import math

from ringnavd.heading.angles import vehicle_from_camera, wrap_deg
from ringnavd.heading.estimate import Estimate, State
from ringnavd.heading.estimator import HeadingEstimator
from ringnavd.heading.sight import Sight
from ringnavd.places.camera_check import CameraCheck
from ringnavd.places.known_place import KnownPlace
from ringnavd.places.look import WEIGHT_POWER, Look, Looker
from ringnavd.places.pausing import Steps
from ringnavd.places.same_camera import reported_up, tilt_no_longer_fits, what_changed
from ringnavd.places.verdict import SAME_NORTH_DEG, Verdict, faces_the_floor

# A step takes up to a millisecond. A look at a strange place takes 5, one at a known place 30, and 55 with its relief.
STEPS_PER_S, MOST_STEPS_A_FRAME = 90, 9
EAGER_FOR_S, EAGER_REST_S = 10.0, 0.25
PATIENT_STEPS_PER_S = 4  # on average, after that
NEW_VIEW_DEG = 30.0  # a turn that cuts the rest between looks to a third
MAX_SIGMA_DEG = 2.5  # of a restored north, so that two sigmas stay within 5°
PROOF_LASTS_S = 3.0
FLOOR_ALONE = "the camera faces the floor, which another room may share, so it is unlikely to be known. Set the heading"
KNOCKED = "the reported tilt no longer fits the pictures, so the camera may have moved. Check it, and set the heading"


class Search:
    """For one estimator, with one given lens. Call `advance` after each of its frames."""

    def __init__(self, place: KnownPlace, name: str, estimator: HeadingEstimator) -> None:
        self.estimator, self.name = estimator, name
        self._given_camera = estimator.camera
        camera = estimator.beliefs.lens.picture_camera
        self.change = what_changed(place.survey, camera, estimator.mount)  # which ends the search
        self._survey, self._floor_alone = place.survey, faces_the_floor(vehicle_from_camera(estimator.mount))
        self._may_be_knocked = False  # which suspends it
        self._looker = Looker(place, camera)
        self._camera, self._verdict, self._epoch = CameraCheck(), Verdict(), -1
        self._work: Steps[None] | None = None
        self._proof: tuple[Look, Estimate] | None = None  # a recent look that proved the place
        self._latest: tuple[Look, Estimate] | None = None  # the last that showed the same camera
        self._started_t: float | None = None
        self._last_t = self._rest_from_t = -math.inf
        self._steps, self._is_promising = 0, False  # of the last look
        self._looked_yaw_deg = 0.0

    @property
    def hindrance(self) -> str | None:
        return KNOCKED if self._may_be_knocked else FLOOR_ALONE if self._floor_alone else None

    def is_for(self, estimator: HeadingEstimator) -> bool:
        return estimator is self.estimator and estimator.camera is self._given_camera

    def advance(self) -> None:
        estimate, sight = self.estimator.estimate, self.estimator.sight
        if self.change or not estimate or not sight or estimate.state is not State.TRACKING:
            return
        self._may_be_knocked = tilt_no_longer_fits(self._survey, self.estimator)
        if self._may_be_knocked:
            self._work = self._proof = self._latest = None
            return
        if estimate.epoch != self._epoch:
            self._verdict, self._epoch = Verdict(), estimate.epoch
            self._work = self._proof = self._latest = None
        elapsed_s, self._last_t = min(estimate.t - self._last_t, 1.0), estimate.t
        if self._work is None:
            if not self._is_rested(estimate):
                return
            self._work, self._steps, self._looked_yaw_deg = self._look(sight, estimate), 0, estimate.yaw_deg
        try:
            for _ in range(min(max(round(elapsed_s * STEPS_PER_S), 1), MOST_STEPS_A_FRAME)):
                self._steps += 1
                next(self._work)
        except StopIteration:
            self._work, self._rest_from_t = None, estimate.t

    def _is_rested(self, estimate: Estimate) -> bool:
        self._started_t = estimate.t if self._started_t is None else self._started_t
        rest_s = self._steps / PATIENT_STEPS_PER_S
        if (self._proof and self._is_promising) or estimate.t - self._started_t < EAGER_FOR_S:
            rest_s = 0.0 if self._is_promising else EAGER_REST_S
        turned = abs(wrap_deg(estimate.yaw_deg - self._looked_yaw_deg)) > NEW_VIEW_DEG
        return estimate.t - self._rest_from_t >= (rest_s / 3 if turned else rest_s)

    def _look(self, sight: Sight, then: Estimate) -> Steps[None]:
        up = reported_up(self.estimator)
        if self._proof and then.t - self._proof[1].t > PROOF_LASTS_S:
            self._proof = None
        look = yield from self._looker.look(sight, wants_relief=self._proof is None)
        self._is_promising = look is not None
        if look is None:
            return
        same = self._camera.check(look, up)
        self.change = self._camera.change
        other = self._proof or self._latest
        self._latest = (look, then) if same else self._latest
        if self._verdict.is_proved(look, then.yaw_deg) and same and look.sigma_deg <= MAX_SIGMA_DEG:
            self._proof = look, then
        # The camera passes only after two looks, and either may be the one that proves the place.
        if self._proof and other and self._camera.has_passed and (now := self.estimator.estimate):
            first_deg, first_sigma_deg = _carried(*other, now)
            second_deg, second_sigma_deg = _carried(look, then, now)
            apart_deg = wrap_deg(second_deg - first_deg)
            share = 1 / (1 + (second_sigma_deg / first_sigma_deg) ** (2 * WEIGHT_POWER))
            sigma_deg = first_sigma_deg + share * (second_sigma_deg - first_sigma_deg)
            if sigma_deg <= MAX_SIGMA_DEG and abs(apart_deg) < SAME_NORTH_DEG:
                self.estimator.restore_north(first_deg + share * apart_deg, sigma_deg, self.name)


def _carried(look: Look, then: Estimate, now: Estimate) -> tuple[float, float]:
    """The heading now by an earlier look, and its sigma."""
    # Where the sigma has fallen, drift correction has moved the yaw by about as much, and that was no turn.
    drift_deg = math.sqrt(abs(now.sigma_deg**2 - then.sigma_deg**2))
    return look.heading_deg - (now.yaw_deg - then.yaw_deg), math.hypot(look.sigma_deg, drift_deg)
