"""Whether the options say that a place was remembered through the camera, and from the mount, in use now."""

import math

from ringnavd.common.arrays import Floats
from ringnavd.heading.angles import Mount, attitude_matrix, vehicle_from_camera, wrap_deg
from ringnavd.heading.beliefs import TiltOrigin
from ringnavd.heading.estimator import HeadingEstimator
from ringnavd.heading.lens.camera import GUESS_SIGMAS, Camera
from ringnavd.places.survey import Survey

CALIBRATION_SIGMA = 0.01  # of the field of view, as a share of it
SAME_MOUNT_DEG = 1.0
KNOWN_TILT_SIGMA_DEG, GUESSED_TILT_SIGMA_DEG = 2.0, 10.0


def scale_sigma(camera: Camera) -> float:
    return max(camera.sigmas.scale if camera.sigmas else 0.0, CALIBRATION_SIGMA)


def tilt_sigma_deg(both_reported: bool) -> float:
    """How far the verticals of two pictures may differ."""
    return KNOWN_TILT_SIGMA_DEG if both_reported else GUESSED_TILT_SIGMA_DEG


def reported_up(estimator: HeadingEstimator) -> Floats | None:
    """The vertical in the camera's axes, with the bias put back: a moved mount is soon learned as one."""
    tilt = estimator.beliefs.tilt
    if tilt.origin is not TiltOrigin.REPORTED:
        return None
    reported = attitude_matrix(tilt.roll_deg + tilt.bias_deg[0], tilt.pitch_deg + tilt.bias_deg[1])
    up: Floats = reported[2] @ vehicle_from_camera(estimator.mount)
    return up


def tilt_no_longer_fits(survey: Survey, estimator: HeadingEstimator) -> bool:
    """A camera that was knocked far moves unlike the vehicle. One behind a gimbal did so in the survey too."""
    if estimator.beliefs.tilt.origin is not TiltOrigin.SET_ASIDE:
        return False
    return 2 * sum(view.reported_up is not None for view in survey.views) > len(survey.views)


def what_changed(survey: Survey, camera: Camera, mount: Mount) -> str | None:
    """A lens that has been refined or calibrated since is the same lens."""
    old = survey.camera
    if any(abs(wrap_deg(now - then)) > SAME_MOUNT_DEG for now, then in zip(mount, survey.mount, strict=True)):
        return "the mount was {:g},{:g},{:g}, and is now {:g},{:g},{:g}".format(*survey.mount, *mount)
    if (old.width, old.height) != (camera.width, camera.height):
        return f"the pictures were {old.width}x{old.height}, and are now {camera.width}x{camera.height}"
    both_guessed = old.sigmas == camera.sigmas == GUESS_SIGMAS  # then they differ only if someone said so
    sigma = CALIBRATION_SIGMA if both_guessed else math.hypot(scale_sigma(old), scale_sigma(camera))
    if abs(math.log(camera.fov_deg / old.fov_deg)) > 3 * sigma:
        return f"the lens was {old.fov_deg:.0f}° wide, and is now {camera.fov_deg:.0f}°"
    return None
