"""A field with trees and distant hills, where nothing is square."""

import math

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.simulation import textures
from ringnavd.simulation.scene import Scene, SceneBuilder
from ringnavd.simulation.site import Pose, Sway, blank_paint, random_paint

HORIZON_M = 400.0
TOUR_SCALE = 10.0  # times a room's tour; the trees stand clear of it
TREES, HILLS = 22, 14


class OpenGround:
    def __init__(self, rng: np.random.Generator) -> None:
        builder = SceneBuilder(textures.atlas([textures.plaster(rng) for _ in range(3)]))
        sky, ground = blank_paint(0.85), random_paint(rng, 0, 14, 0.35)
        builder.box([0, 0, HORIZON_M / 2], [2 * HORIZON_M, 2 * HORIZON_M, HORIZON_M], 0, [*[sky] * 4, ground, sky])
        for bearing in (np.arange(HILLS) + rng.random(HILLS)) * 2 * math.pi / HILLS:
            out, along = _outward(bearing), _outward(bearing + math.pi / 2 + rng.normal(0, 0.3))
            across = rng.uniform(120, 220) * along + [0, 0, rng.normal(0, 12)]
            up = rng.normal(0, 25) * along + 40 * out + [0, 0, rng.uniform(45, 75)]
            paint = random_paint(rng, 1, 160, rng.uniform(0.4, 0.6))
            builder.panel(rng.uniform(200, 280) * out - across / 2 - [0, 0, 30], across, up, paint)
        for bearing in (np.arange(TREES) + rng.random(TREES)) * 2 * math.pi / TREES:
            foot_m = textures.log_uniform(rng, 1.4 * TOUR_SCALE, 60) * _outward(bearing)
            trunk_m = np.array([*rng.normal(0, 0.4, 2), rng.uniform(3, 7)])
            builder.panel(foot_m, 0.4 * _outward(bearing + math.pi / 2), trunk_m, random_paint(rng, 2, 3, 0.2))
            for across, up in rng.normal(0, 1.8, (3, 2, 3)):  # its crown
                paint = random_paint(rng, 2, 6, rng.uniform(0.2, 0.45))
                builder.panel(foot_m + trunk_m - (across + up) / 2, across, up, paint)
        self._scene, self._sway = builder.build(), Sway(rng)

    def scene(self, pose: Pose) -> Scene:
        return self._scene

    def tour(self, t_s: float) -> Pose:
        pose = self._sway.wander(t_s, TOUR_SCALE)
        return pose._replace(z_m=2 * pose.z_m)


def _outward(bearing_rad: float) -> Floats:
    return np.array([math.cos(bearing_rad), math.sin(bearing_rad), 0])
