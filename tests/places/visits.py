"""Short flights in simulated rooms, through a PlaceKeeper or a Search."""

import json
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial

import numpy as np

from ringnavd import Camera, HeadingEstimator
from ringnavd.heading.angles import wrap_deg
from ringnavd.places.keeper import PlaceKeeper
from ringnavd.simulation.rooms import Room
from ringnavd.simulation.simulator import Pose, Simulator

SEED = 3
FPS = 8
NORTH_DEG = 40.0  # the heading at yaw 0
CAMERA = replace(Camera.from_fov(320, 240, 70), sigmas=None)
REARRANGED = partial(Room, moved_share=0.25, relit=0.4)


_built = cache(Simulator)


class Keeper(PlaceKeeper):
    def __init__(self, data_dir, name="hall", wait=True, **options):
        self.said = []
        super().__init__(data_dir, name, lambda message, _: self.said.append(message), wait, **options)


def headings(data_dir, name="hall"):
    return [
        view["heading_deg"] for view in json.loads((data_dir / "places" / name / "place.json").read_text())["views"]
    ]


def simulator(seed=SEED, site=Room, camera=CAMERA, mount=(0, 0, 0)):
    """A copy, so that its noise does not depend on which tests ran before."""
    return deepcopy(_built(camera, mount, seed, site))


def film(room, seconds, x_m=0.0, y_m=0.0, yaw_deg=0.0, rate_dps=0.0, speed_mps=0.0, light=1.0, from_t=0.0):
    """Each frame's pixels, time and true heading."""
    for t in np.arange(0, seconds, 1 / FPS).tolist():
        pose = Pose(x_m, y_m + speed_mps * t, 1.25, 0, 0, yaw_deg + rate_dps * t)
        yield room.render(pose, light), from_t + t, NORTH_DEG - pose.yaw_deg


def circle(room):
    return film(room, 4.5, y_m=-0.4, rate_dps=85, speed_mps=0.2)


def fly(observe, frames, estimator=None, set_north=False, tilt=(0, 0)):
    """Returns the estimator, and the error of its last heading."""
    estimator = estimator or HeadingEstimator(CAMERA)
    for index, (pixels, t, heading_deg) in enumerate(frames):
        estimator.update(pixels, t, *tilt)
        if set_north and index == 0:
            estimator.set_heading(heading_deg)
        observe(estimator)
    return estimator, abs(wrap_deg(estimator.estimate.heading_deg - heading_deg))
