"""What the simulator needs of a place to fly in."""

import copy
import math
from typing import NamedTuple, Protocol

import numpy as np

from ringnavd.simulation.scene import Paint, Scene


class Pose(NamedTuple):
    x_m: float
    y_m: float
    z_m: float
    roll_deg: float
    pitch_deg: float
    yaw_deg: float


class Site(Protocol):
    def scene(self, pose: Pose) -> Scene:
        """Everything that can be seen from this pose."""

    def tour(self, t_s: float) -> Pose:
        """An endless flight that keeps clear of the scenery."""


class Sway:
    """Slow waves with random phases, from which the tours are made."""

    WAVES = 8

    def __init__(self, rng: np.random.Generator) -> None:
        self._phases = rng.uniform(0, 2 * math.pi, self.WAVES).tolist()

    def wave(self, index: int, t_s: float, period_s: float) -> float:
        return math.sin(2 * math.pi * t_s / period_s + self._phases[index])

    def pose(self, t_s: float, x_m: float, y_m: float, yaw_deg: float) -> Pose:
        """At this spot, with the height, roll and pitch of a drone in gentle flight."""
        roll_deg = 4 * self.wave(5, t_s, 5.1) + self.wave(6, t_s, 1.3)
        pitch_deg = 4 * self.wave(7, t_s, 6.7) + self.wave(6, t_s, 1.7)
        return Pose(x_m, y_m, 1.25 + 0.3 * self.wave(4, t_s, 23), roll_deg, pitch_deg, yaw_deg)

    def wander(self, t_s: float, scale: float = 1.0) -> Pose:
        """Hovers and turns both ways, within about `scale` metres of the origin. A full turn takes the first 20 s."""
        sweep = 2 * math.pi * t_s / 56
        yaw_deg = 400 * math.sin(sweep) + 14 * math.sin(2 * math.pi * t_s / 7.3) + 50 * math.sin(sweep / 3.7)
        x_m = 0.6 * self.wave(0, t_s, 31) + 0.2 * self.wave(1, t_s, 11.3)
        y_m = 0.6 * self.wave(2, t_s, 43) + 0.2 * self.wave(3, t_s, 13.7)
        return self.pose(t_s, scale * x_m, scale * y_m, yaw_deg)


def side_stream(rng: np.random.Generator) -> np.random.Generator:
    """Other random numbers that follow from the same seed, and take none of its own."""
    return np.random.default_rng(copy.deepcopy(rng).integers(2**63))


def random_paint(rng: np.random.Generator, texture: int, repeat_m: float, brightness: float) -> Paint:
    return Paint(texture, repeat_m, brightness, rng.uniform(0.6, 0.9), (rng.random(), rng.random()))


def blank_paint(brightness: float) -> Paint:
    return Paint(0, 1, brightness, 0)
