"""More clips of what an AI-deck meets indoors and gets most wrong: one near, plain wall, seen by a Himax sensor."""

import math
from collections.abc import Iterator

import numpy as np

from ringnavd.deck import layout
from ringnavd.heading.angles import VEHICLE_FROM_LEVEL_CAMERA, attitude_matrix, rotation_matrices
from ringnavd.heading.lens.camera import Camera
from ringnavd.simulation.scene import Paint, Renderer, Scene, SceneBuilder
from ringnavd.simulation.textures import log_uniform
from ringnavd.training.clips import CLIPS_A_WORLD, Clip
from ringnavd.training.sensor import Sensor
from ringnavd.training.worlds import Wallpapers

STEPS = np.array([-2.0, -1, 0, 2])  # the frames' times, in periods
PATTERNED_SHARE = 0.4  # of the sensors, whose columns and pixels each have an offset of their own


def wall_clips(wallpapers: Wallpapers, seed: int, index: int) -> Iterator[Clip]:
    """As `world_clips`. The wall is one unit ahead."""
    rng, size = np.random.default_rng([seed, index, 2]), (layout.FRAME_WIDTH, layout.FRAME_HEIGHT)
    focal_px, (cx, cy) = rng.uniform(150, 260), rng.normal([162, 140], 18).clip(100, 190)
    renderer = Renderer(Camera(*size, focal_px, focal_px, cx, cy, "equidistant", (rng.uniform(0.1, 0.33),)))
    for _ in range(CLIPS_A_WORLD):
        scene, sensor = _wall(wallpapers, rng), Sensor(*size, rng)
        if rng.random() < PATTERNED_SHARE:
            pattern = rng.normal(0, rng.random(), size[0]) + sensor.grain() * rng.random()
            sensor.overlay += (pattern * log_uniform(rng, 0.5, 4) / max(sensor.white, 100)).astype(np.float32)
        facing = attitude_matrix(*rng.normal([0, 5, 0], [5, 13, 25])) @ VEHICLE_FROM_LEVEL_CAMERA
        rotation = rng.normal(0, [0.4, 0.4, 1]) * math.radians(log_uniform(rng, 0.1, 4))
        translation = (rng.normal(0, [0.3, 1, 0.3]) * log_uniform(rng, 0.004, 0.12)).clip(-0.2, 0.2)
        attitudes = rotation_matrices(STEPS[:, None] * rotation) @ facing
        lights = [renderer.picture(scene, step * translation, at) for step, at in zip(STEPS, attitudes, strict=True)]
        frames = [sensor.compress(sensor.capture(light, np.zeros(2))) for light in lights]
        yield Clip(renderer.camera, frames, attitudes, None, False, sensor, lights[-1])


def _wall(wallpapers: Wallpapers, rng: np.random.Generator) -> Scene:
    def paint(bare_share: float) -> Paint:
        patterns_from = wallpapers.photograph_count * (rng.random() < 0.6)
        contrast = 0.1 * rng.random() ** 2 if rng.random() < bare_share else rng.uniform(0.2, 1)
        texture, repeat = int(rng.integers(patterns_from, len(wallpapers.atlas))), log_uniform(rng, 1.2, 8)
        return Paint(texture, repeat, rng.uniform(0.2, 0.6), contrast, (rng.random(), rng.random()))

    builder, floor = SceneBuilder(wallpapers.atlas), -log_uniform(rng, 0.4, 2.5)
    builder.box([-3, 0, floor + 2], [8, 24, 4], 0, [*[paint(0.45)] * 4, paint(0.2), paint(0.5)])
    for _ in range(rng.integers(0, 7)):  # sockets, frames, rails and skirting
        width, height = rng.permutation([log_uniform(rng, 0.02, 0.4), log_uniform(rng, 0.1, 4)])
        builder.box([1, rng.uniform(-2, 2), rng.uniform(-1, 1)], [0.03, width, height], 0, [paint(0.6)] * 6)
    return builder.build()
