"""Simulated flights through the real estimator."""

from functools import cache

import numpy as np

from ringnavd import HeadingEstimator
from ringnavd.heading.angles import attitude_matrix, vehicle_from_camera
from ringnavd.heading.sight import Sight
from ringnavd.heading.tracking.picture import Picture
from ringnavd.simulation.simulator import Pose, Simulator


@cache
def room_frames(count=12, fps=15):
    simulator = Simulator(seed=100)
    poses = [simulator.tour(index / fps) for index in range(count)]
    return simulator.camera, poses, [simulator.render(pose) for pose in poses]


def hover(t, yaw_deg):
    return Pose(0.1 * np.sin(0.7 * t), 0.1 * np.cos(0.5 * t), 1.2, 2 * np.sin(1.3 * t), 2 * np.cos(1.1 * t), yaw_deg)


def sight_of(room, t, pose):
    return Sight(t, Picture(room.render(pose)), attitude_matrix(*pose[3:5]) @ vehicle_from_camera((0, 0, 0)), True)


class Flight:
    """Carries on from where its last leg ended."""

    def __init__(self, simulator=None, fps=30, **options):
        self.simulator = simulator or Simulator(seed=100, mount=options.get("mount", (0, 0, 0)))
        self.estimator = HeadingEstimator(self.simulator.camera, **options)
        self.fps, self.t, self.yaw_deg = fps, 0.0, 0.0
        self.estimates, self.errors_deg = [], []

    def see(self, pose, light=1.0, spoil=None, tilt=True):
        frame = self.simulator.render(pose, light)
        frame = spoil(frame) if spoil else frame
        estimate = self.estimator.update(frame, self.t, *(pose[3:5] if tilt else ()))
        self.estimates.append(estimate)
        self.errors_deg.append((estimate.yaw_deg - pose.yaw_deg + 180) % 360 - 180)
        self.t, self.yaw_deg = self.t + 1 / self.fps, pose.yaw_deg
        return estimate

    def tour(self, seconds, **how):
        return [self.see(self.simulator.tour(self.t), **how) for _ in range(round(seconds * self.fps))]

    def turn(self, by_deg, seconds, **how):
        if not self.estimates:
            self.see(hover(0, 0), **how)
        count = round(seconds * self.fps)
        return [self.see(hover(self.t, self.yaw_deg + by_deg / count), **how) for _ in range(count)]

    @property
    def worst_deg(self):
        return float(np.abs(self.errors_deg).max())

    @property
    def tracking_share(self):
        return float(np.mean([estimate.state == "tracking" for estimate in self.estimates[1:]]))
