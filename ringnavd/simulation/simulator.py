"""A drone's camera in a furnished room. It needs no files, and knows its true pose."""

import math
from typing import NamedTuple

import numpy as np

from ringnavd.common.arrays import Pixels
from ringnavd.heading.angles import Mount, attitude_matrix, vehicle_from_camera
from ringnavd.heading.lens.camera import Camera
from ringnavd.simulation import textures
from ringnavd.simulation.scene import Paint, Renderer, Scene, SceneBuilder

DEFAULT_FOV_DEG = 70.0
ROOM_HEIGHT_M = 2.9
NOISE_GREY = 2.0
NOISE_FRAMES = 4  # of noise are drawn once; each frame takes a random stretch of them


class Pose(NamedTuple):
    """Furniture stands clear of a circle of 1.6 m about the origin."""

    x_m: float
    y_m: float
    z_m: float
    roll_deg: float
    pitch_deg: float
    yaw_deg: float


class Simulator:
    def __init__(
        self, camera: Camera | None = None, mount: Mount = (0, 0, 0), seed: int = 0, identical_walls: bool = False
    ) -> None:
        self.camera = camera or Camera.from_fov(320, 240, DEFAULT_FOV_DEG)
        self._vehicle_from_camera = vehicle_from_camera(mount)
        self._rng = np.random.default_rng(seed)
        self._scene = _room(self._rng, identical_walls)
        self._phases = self._rng.uniform(0, 2 * math.pi, 8).tolist()
        self._renderer = Renderer(self.camera)
        self._pixel_count = self.camera.width * self.camera.height
        self._noise = self._rng.standard_normal(NOISE_FRAMES * self._pixel_count, np.float32) * NOISE_GREY + 0.5

    def render(self, pose: Pose, light: float = 1.0) -> Pixels:
        """A grey frame with sensor noise. `light` scales the brightness of the room."""
        rotation = attitude_matrix(*pose[3:]) @ self._vehicle_from_camera
        picture = self._renderer.picture(self._scene, np.array(pose[:3]), rotation)
        picture *= 255 * light
        start = self._rng.integers((NOISE_FRAMES - 1) * self._pixel_count)
        picture += self._noise[start : start + self._pixel_count].reshape(picture.shape)
        return picture.clip(0, 255, out=picture).astype(np.uint8)

    def tour(self, t_s: float) -> Pose:
        """An endless flight that wanders, hovers and turns both ways. It makes a full turn in its first 20 seconds."""

        def wave(index: int, period_s: float) -> float:
            return math.sin(2 * math.pi * t_s / period_s + self._phases[index])

        sweep = 2 * math.pi * t_s / 56
        yaw_deg = 400 * math.sin(sweep) + 14 * math.sin(2 * math.pi * t_s / 7.3) + 50 * math.sin(sweep / 3.7)
        x_m, y_m = 0.6 * wave(0, 31) + 0.2 * wave(1, 11.3), 0.6 * wave(2, 43) + 0.2 * wave(3, 13.7)
        roll_deg, pitch_deg = 4 * wave(5, 5.1) + wave(6, 1.3), 4 * wave(7, 6.7) + wave(6, 1.7)
        return Pose(x_m, y_m, 1.25 + 0.3 * wave(4, 23), roll_deg, pitch_deg, yaw_deg)


def _room(rng: np.random.Generator, identical_walls: bool) -> Scene:
    patterns = [*[textures.clutter] * 4, textures.fittings, textures.tiles]
    builder = SceneBuilder(textures.atlas([pattern(rng) for pattern in patterns]))

    def paint(texture: int, repeat_m: float, brightness: float) -> Paint:
        return Paint(texture, repeat_m, brightness, rng.uniform(0.6, 0.9), (rng.random(), rng.random()))

    if identical_walls:
        blank = Paint(0, 1, 0.4, 0)
        builder.box([0, 0, ROOM_HEIGHT_M / 2], [6, 6, ROOM_HEIGHT_M], 0, [*[paint(0, 6, 0.5)] * 4, blank, blank])
        return builder.build()
    walls = [paint(side, 6.5, rng.uniform(0.45, 0.6)) for side in range(4)]
    size_m = [*rng.uniform(6.5, 9, 2), ROOM_HEIGHT_M]
    builder.box([0, 0, ROOM_HEIGHT_M / 2], size_m, rng.uniform(0, 7), [*walls, paint(1, 5.3, 0.35), paint(5, 3, 0.7)])
    for bearing in np.linspace(0, 2 * math.pi, 11, endpoint=False) + rng.uniform(0, 0.4, 11):
        distance_m, height_m = rng.uniform(2.3, 3.1), rng.uniform(0.5, 2.0)
        centre = [distance_m * math.cos(bearing), distance_m * math.sin(bearing), height_m / 2]
        texture = int(rng.integers(5))
        paints = [paint(texture, 2.5, rng.uniform(0.25, 0.65)) for _ in range(6)]
        builder.box(centre, [*rng.uniform(0.3, 0.9, 2), height_m], rng.uniform(0, 7), paints)
    return builder.build()
