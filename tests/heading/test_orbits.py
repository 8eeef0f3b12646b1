"""An orbit slides the camera in step with its turn, which mimics another lens."""

import math

import pytest

from ringnavd import Camera, HeadingEstimator
from ringnavd.simulation.simulator import Simulator

FPS, RATE_DPS = 30, 25


def orbit(seed, radius_m, seconds, camera=None):
    """Faces outwards. Returns the estimator, and the last frame's error and sigma."""
    room = Simulator(seed=seed)
    estimator = HeadingEstimator(camera or room.camera)
    for index in range(seconds * FPS):
        t = index / FPS
        bearing = math.radians(RATE_DPS * t)
        x_m, y_m = radius_m * math.cos(bearing), radius_m * math.sin(bearing)
        pose = room.tour(t)._replace(x_m=x_m, y_m=y_m, yaw_deg=RATE_DPS * t)
        estimate = estimator.update(room.render(pose), t, pose.roll_deg, pose.pitch_deg)
    return estimator, abs(estimate.yaw_deg - pose.yaw_deg), estimate.sigma_deg


@pytest.mark.parametrize("seed", [401, 407])
def test_a_good_calibration_outlasts_an_orbit(seed):
    estimator, error_deg, _ = orbit(seed, 1.3, 5)
    assert (estimator.beliefs.lens.origin, error_deg < 3) == ("calibration", True)


def test_an_orbit_past_furniture_teaches_no_false_lens():
    _, error_deg, sigma_deg = orbit(404, 1.3, 6, Camera.from_fov(320, 240, 74))
    assert error_deg < min(10, 2 * sigma_deg)
