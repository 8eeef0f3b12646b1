"""What the estimator takes the lens and the tilt to be, where each came from, and how sure it is."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.yaw_filter import GAIN_SIGMA


class LensOrigin(StrEnum):
    CALIBRATION = "calibration"
    DOUBTED = "doubted"  # a calibration that is still in use, though the pictures suggest another lens
    GUESS = "guess"  # as given, with nothing learned yet
    LEARNED = "learned"
    MISFIT = "misfit"  # learned, because the lens that we had did not fit the pictures


class TiltOrigin(StrEnum):
    REPORTED = "reported"
    PICTURES = "pictures"  # none is reported
    SET_ASIDE = "set-aside"  # from the pictures, which disagree with the reports
    MOUNT = "mount"  # none is reported, and nothing is learned


WARNINGS = {
    LensOrigin.DOUBTED: "The calibration may not fit the pictures, so sigma grows with each turn: "
    "turn a full circle on the spot to settle it, and check that the calibration is this camera's.",
    LensOrigin.MISFIT: "The lens does not fit the pictures, so it is being learned from them: "
    "check that the calibration is this camera's, and that nothing zooms or crops.",
    TiltOrigin.SET_ASIDE: "The reported tilt disagrees with the pictures, so it is set aside. "
    "That is right behind a gimbal; otherwise check the mount, and the signs of roll and pitch.",
}


@dataclass(frozen=True)
class LensBelief:
    """The same object is given out until the lens changes."""

    origin: LensOrigin
    make_picture_camera: Callable[[], Camera]
    _given: Camera
    _given_picture: Camera

    @cached_property
    def picture_camera(self) -> Camera:
        """At the size of `HeadingEstimator.picture`."""
        return self.make_picture_camera()

    @cached_property
    def camera(self) -> Camera:
        """At the size of the source's frames. An estimator that is given it starts from what this one knows."""
        given, picture = self._given, self._given_picture
        if self.picture_camera is picture:
            return given
        return self.picture_camera.scaled(given.fx / picture.fx, given.fy / picture.fy, given.width, given.height)

    @cached_property
    def fov_deg(self) -> float:
        return self.camera.fov_deg

    @property
    def fov_sigma_deg(self) -> float:
        return self.fov_deg * (self.camera.sigmas.scale if self.camera.sigmas else GAIN_SIGMA)


@dataclass(frozen=True, slots=True)
class TiltBelief:
    origin: TiltOrigin
    roll_deg: float
    pitch_deg: float
    sigma_deg: float
    bias_deg: tuple[float, float] = (0.0, 0.0)  # of the reported roll and pitch
    delay_s: float = 0.0  # of the reports


@dataclass(frozen=True, slots=True)
class Beliefs:
    lens: LensBelief
    tilt: TiltBelief

    @property
    def warnings(self) -> list[str]:
        """Sentences for the user, which hold for as long as they are listed."""
        return [WARNINGS[origin] for origin in (self.lens.origin, self.tilt.origin) if origin in WARNINGS]

    def as_json(self) -> dict[str, Any]:
        lens, tilt = self.lens, self.tilt
        return {
            "lens": {
                "origin": lens.origin.value,
                "fov_deg": round(lens.fov_deg, 2),
                "fov_sigma_deg": round(lens.fov_sigma_deg, 2),
            },
            "tilt": {
                "origin": tilt.origin.value,
                "roll_deg": round(tilt.roll_deg, 2),
                "pitch_deg": round(tilt.pitch_deg, 2),
                "sigma_deg": round(tilt.sigma_deg, 2),
                "bias_deg": [round(bias_deg, 2) for bias_deg in tilt.bias_deg],
                "delay_s": round(tilt.delay_s, 3),
            },
            "warnings": self.warnings,
        }
