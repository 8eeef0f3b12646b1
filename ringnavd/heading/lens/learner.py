"""Learns a guessed lens in flight, checks a calibrated one, and mends the yaw for what it finds."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ringnavd.common.arrays import Floats, Singles
from ringnavd.heading.beliefs import LensOrigin
from ringnavd.heading.lens.calibration_check import CalibrationCheck, Departure
from ringnavd.heading.lens.camera import GUESS_SIGMAS, Camera
from ringnavd.heading.lens.fitter import LensFitter
from ringnavd.heading.lens.lens_fit import rays_through
from ringnavd.heading.lens.shape import BEND, SCALE, LensShapes
from ringnavd.heading.lens.zoom import MOST_DOUBT, ZoomWatch
from ringnavd.heading.sight import Sight, Turn
from ringnavd.heading.tracking.turn_model import TurnModel
from ringnavd.heading.yaw_filter import GAIN_SIGMA, YawFilter

BASELINE_DEG = 5.0  # of motion between the frames of a pair; less shows little of the lens
FIRST_BASELINE_DEG = 2.5  # while nothing is known, a rough answer soon is worth more
MIN_CONFIDENCE = 0.7
EAGER_PAIRS = 40  # are taken as they come; then the lens is only watched
REST_FRAMES, REST_BETWEEN_CHECKS = 45, 300
LEAST_EXPANSION = 0.002
AHEAD, LEAST_PARALLAX_DEG = 0.8, 0.03  # a pair that moves less, or less straight, is not looked at for a zoom
ANY_LENS = GUESS_SIGMAS._replace(scale=0.25)  # what a calibration is checked against, and all that a zoom leaves known
BEND_AS_GAIN = 0.1  # about what an error in the bend costs a turn, beyond its effect on the scale


class LensInUse:
    """A calibration as it is, or for a guess the likeliest lens that has its field of view."""

    def __init__(self, camera: Camera, yaw: YawFilter) -> None:
        self._given, self._yaw, self._shapes = camera, yaw, LensShapes(camera)
        self.origin = LensOrigin.GUESS if camera.sigmas else LensOrigin.CALIBRATION
        self.make_camera: Callable[[], Camera] = lambda: camera  # a new one for each change, as making it is slow
        self._shape, sigmas = self._shapes.prior(camera, camera.sigmas or ANY_LENS)
        self._covariance = np.diag(sigmas**2)
        self._gain, slopes = self._shapes.log_gain(self._shape)
        self._turning_share = 1.0  # of the filter's variance of the gain, which also allows for slides
        yaw.forget_gain(math.sqrt(slopes @ self._covariance @ slopes) if camera.sigmas else GAIN_SIGMA)

    @property
    def told_origin(self) -> LensOrigin:
        """As users are told it."""
        return self.origin

    @property
    def sigma(self) -> float:
        """About the share by which a turn may be wrong."""
        if self.origin is LensOrigin.CALIBRATION:
            return GAIN_SIGMA
        return math.sqrt(self._turning_share * self._yaw.gain_variance + BEND_AS_GAIN**2 * self._covariance[BEND, BEND])

    @property
    def focal_px(self) -> float:
        if self.origin is LensOrigin.CALIBRATION:
            return self._given.focal_px
        return self._shapes.focal_px(self._shape) * (1 + self._shapes.aspect) / 2

    def rays(self, pixels: Floats) -> Singles:
        if self.origin is LensOrigin.CALIBRATION:
            return self._given.rays(pixels).astype(np.float32)
        rays: Singles = rays_through(*self._shapes.compiled(self._shape), pixels.reshape(-1, 2))
        return rays.reshape(*pixels.shape[:-1], 3)


class LensLearner(LensInUse):
    def __init__(self, camera: Camera, yaw: YawFilter, model: TurnModel) -> None:
        super().__init__(camera, yaw)
        self._model = model
        self._fitter = LensFitter(self._shapes, self._shape, np.sqrt(self._covariance.diagonal()))
        self._told = self._gain, yaw.gain_variance  # what the filter was last told of the log gain
        self.zoom = ZoomWatch()
        self._check = CalibrationCheck(yaw)
        self.rest_frames, self._rest = REST_FRAMES, 0
        self.forget_frames()

    @property
    def told_origin(self) -> LensOrigin:
        return LensOrigin.DOUBTED if self._check.is_doubted else self.origin

    @property
    def doubt_deg(self) -> float:
        """How wrong the yaw is if a zoom or a misfit, which is still only suspected, proves real."""
        return abs(self.zoom.doubt_deg) + self._check.doubt_deg

    def keep_doubts(self) -> None:
        """This lens is being given up, so what is suspected of it can no longer be settled."""
        self._yaw.doubt_lens(self._check.suspected_share)
        self._yaw.doubt(self.zoom.doubt_deg)

    def forget_frames(self) -> None:
        self._key: Sight | None = None

    def observe(self, before: Sight, sight: Sight, turn: Turn) -> float | None:
        """Call it straight after the model has measured this pair. If the lens changes, returns by what share."""
        assert turn.rotation is not None
        expansion, ahead_deg = 0.0, turn.ahead_deg
        if ahead_deg > max(AHEAD * turn.parallax_deg, LEAST_PARALLAX_DEG) and not self.zoom.could_be_flight(ahead_deg):
            reverse = self._model.measured_in_reverse
            expansion = self._fitter.fit.expansion(self._model.matches(), turn.rotation.T if reverse else turn.rotation)
            expansion = math.log1p(max(expansion, -0.5)) * (-1 if reverse else 1)
        self.zoom.follow(expansion, ahead_deg, turn.turn_deg * self._yaw.gain_share)
        if abs(expansion) > LEAST_EXPANSION:  # a pair across a zoom says nothing of the lens on either side
            self._key, self._rest = None, 0 if self.zoom.suspect else self._rest
            return None
        if self._rest > 0:
            self._rest -= 1
            return None
        if self._key is None:
            self._key, self._rotation, self._turn_deg, self._parallax_deg = before, np.eye(3), 0.0, 0.0
        self._rotation = turn.rotation @ self._rotation
        self._turn_deg += turn.turn_deg
        self._parallax_deg += turn.parallax_deg
        angle_deg = math.degrees(math.sqrt(abs(3 - self._rotation.trace())))
        fresh = self._fitter.count < 3 and self.origin is not LensOrigin.CALIBRATION
        if angle_deg + self._parallax_deg < (FIRST_BASELINE_DEG if fresh else BASELINE_DEG):
            return None
        key, self._key = self._key, None
        if self.origin is LensOrigin.CALIBRATION and angle_deg < FIRST_BASELINE_DEG:
            return None  # sliding cannot check a calibration, and must not use up its checks
        if key is not before:
            turn = self._model.turn(key, sight, self._turn_deg)
        if turn.confidence < MIN_CONFIDENCE:
            return None
        gain, shape = self._gain, self._shape
        self._learn(turn, sight.t)
        if self._shape is shape:
            return None
        return abs(self._gain - gain) + BEND_AS_GAIN * float(abs(self._shape[BEND] - shape[BEND]))

    def _learn(self, turn: Turn, t: float) -> None:
        assert turn.rotation is not None and turn.translation is not None
        rotation, translation = turn.rotation, turn.translation * math.radians(turn.parallax_deg)
        if self._model.measured_in_reverse:
            rotation, translation = rotation.T, -translation @ rotation
        innovation, sigma = self._fitter.add(self._model.matches(), rotation, translation, t)
        if self.zoom.is_confirmed_by(innovation, sigma):
            self._start_over()
        check = self._check
        if self.origin is LensOrigin.CALIBRATION and check.overrules(self._departure(), turn, self._fitter.may_orbit):
            # A trusted lens that is this wrong passes part of each turn off as sliding, so no scale can mend those.
            self._yaw.doubt_lens(check.suspected_share)
            self._learn_anew()
        if self.origin is not LensOrigin.CALIBRATION:
            self._adopt()
        checking = self.origin is LensOrigin.CALIBRATION
        eager = self.zoom.suspect or (self._fitter.count < EAGER_PAIRS and (check.wants_pairs or not checking))
        self._rest = 0 if eager else REST_BETWEEN_CHECKS if checking and not check.is_doubted else self.rest_frames

    def _departure(self) -> Departure:
        mean, covariance = self._fitter.mean, self._fitter.covariance
        gain, slopes = self._shapes.log_gain(mean)[0], self._shapes.gain_slopes(mean, self._fitter.slid_share)
        bend = float(mean[BEND] - self._shape[BEND])
        return Departure(
            gain - self._gain, math.sqrt(slopes @ covariance @ slopes), bend, math.sqrt(covariance[BEND, BEND])
        )

    def _start_over(self) -> None:
        """The lens is no longer the one that the older pairs were seen through."""
        mean, zoom = self._shape.copy(), self.zoom
        self._yaw.doubt(zoom.doubt_deg * max(abs(zoom.expansion) / MOST_DOUBT, 1.0))
        mean[SCALE] -= zoom.expansion
        zoom.clear()
        sigmas = np.array([*ANY_LENS, ANY_LENS.centre])
        self._fitter.start_over(self._shapes.limited(mean), sigmas)
        self._shape = self._fitter.mean
        self._gain = self._shapes.log_gain(self._shape)[0]
        self._learn_anew()

    def _learn_anew(self) -> None:
        self._yaw.forget_gain(ANY_LENS.scale)
        self._told = self._gain, ANY_LENS.scale**2
        self.origin, self._check = LensOrigin.MISFIT, CalibrationCheck(self._yaw)

    def _adopt(self) -> None:
        """Tell the filter what the pairs now say of the gain, and take back what closed circles have added to it."""
        mean, covariance = self._fitter.mean, self._fitter.covariance
        gain, turning = self._shapes.log_gain(mean)
        slopes = self._shapes.gain_slopes(mean, self._fitter.slid_share)
        link = covariance @ slopes
        variance = float(slopes @ link)
        self._yaw.revise_gain((self._told[0] - self._gain, self._told[1]), (gain - self._gain, variance))
        self._told = gain, variance
        self._shape = self._shapes.limited(mean + link * (self._gain + self._yaw.gain - gain) / variance)
        self._covariance = covariance - np.outer(link, link) * max(variance - self._yaw.gain_variance, 0) / variance**2
        self._turning_share = min(float(turning @ self._covariance @ turning / (slopes @ self._covariance @ slopes)), 1)
        gain += float(slopes @ (self._shape - mean))
        self._yaw.gain -= gain - self._gain
        self._gain = gain
        if self.origin is LensOrigin.GUESS:
            self.origin = LensOrigin.LEARNED
        self.make_camera = partial(self._shapes.camera, self._shape, self._fitter.sigmas(self._covariance))
