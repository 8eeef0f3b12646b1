"""Footage of someone turning a camera in the simulator's room, for the tests and the benchmark."""

import math

import numpy as np

from ringnavd import Camera, HeadingEstimator
from ringnavd.simulation.simulator import Pose, Simulator

SAVED_LENSES = "lenses/" + "?" * 10 + ".yaml"  # in a data folder; the learned ones have longer names


def lens(fov_deg, off_centre_px=(0, 0), bend=None, size=(320, 240), aspect=1.0):
    """A pinhole or, given `bend`, an equidistant lens with that first coefficient."""
    width, height = size
    half = math.radians(fov_deg) / 2
    focal_px = width / 2 / (math.tan(half) if bend is None else half * (1 + bend * half**2))
    centre = (width - 1) / 2 + off_centre_px[0], (height - 1) / 2 + off_centre_px[1]
    model = ("plumb_bob", ()) if bend is None else ("equidistant", (bend,))
    return Camera(width, height, focal_px, focal_px * aspect, *centre, *model)


def by_hand(turn_deg=400, duration_s=12, arm_m=0.3, nod_deg=8):
    """The camera is held `arm_m` in front of someone who turns on the spot, unsteadily."""

    def pose(t):
        yaw_deg = turn_deg * t / duration_s + 4 * math.sin(1.7 * t)
        x_m, y_m = arm_m * math.cos(math.radians(yaw_deg)), arm_m * math.sin(math.radians(yaw_deg))
        sway_m = 0.1 * arm_m * np.sin([1.1 * t, 0.7 * t + 1, 1.9 * t])
        tilt_deg = nod_deg / 4 * math.sin(1.3 * t), nod_deg * math.sin(2.3 * t)
        return Pose(*(sway_m + np.array([x_m, y_m, 1.3])), *tilt_deg, yaw_deg)

    return pose


def film(camera, pose, duration_s=12, fps=10, **room):
    """Yields each picture and its time."""
    simulator = Simulator(camera, **room)
    for t in np.arange(0, duration_s, 1 / fps):
        yield simulator.render(pose(t)), t


def full_turn_deg(true_camera, believed_camera):
    """What the estimator reads for 360° on the spot in another room, with no drift correction to help it."""
    estimator, simulator = HeadingEstimator(believed_camera, drift_correction=False), Simulator(true_camera, seed=99)
    for step in range(181):
        estimate = estimator.update(simulator.render(Pose(0, 0, 1.3, 0, 0, 2.0 * step)), step / 30, 0, 0)
    return estimate.yaw_deg
