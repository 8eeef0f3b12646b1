"""A drone's camera in a furnished room, or at another site. It needs no files, and knows its true pose."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ringnavd.common.arrays import Pixels
from ringnavd.heading.angles import Mount, attitude_matrix, vehicle_from_camera
from ringnavd.heading.lens.camera import Camera
from ringnavd.simulation.rooms import Room
from ringnavd.simulation.scene import Renderer, Scene, SceneBuilder
from ringnavd.simulation.site import Pose, Site, random_paint

__all__ = ["DEFAULT_FOV_DEG", "Pose", "Simulator"]

DEFAULT_FOV_DEG = 70.0
NOISE_GREY = 2.0
PASSER_BY_HEIGHT_M, PASSER_BY_DEPTH_M = 1.8, 0.3
NOISE_FRAMES = 4  # of noise are drawn once; each frame takes a random stretch of them


class Simulator:
    """`site` is a class from `rooms`, `corridors` or `open_ground`. Give it options with `functools.partial`."""

    def __init__(
        self,
        camera: Camera | None = None,
        mount: Mount = (0, 0, 0),
        seed: int = 0,
        site: Callable[[np.random.Generator], Site] = Room,
    ) -> None:
        self.camera = replace(camera or Camera.from_fov(320, 240, DEFAULT_FOV_DEG), sigmas=None)  # exact, not a guess
        self._vehicle_from_camera = vehicle_from_camera(mount)
        self._rng = np.random.default_rng(seed)
        self._site = site(self._rng)
        self._renderer = Renderer(self.camera)
        self._pixel_count = self.camera.width * self.camera.height
        self._noise = self._rng.standard_normal(NOISE_FRAMES * self._pixel_count, np.float32) * NOISE_GREY + 0.5
        self._passer_by: Scene | None = None

    def send_past(self, pose: Pose, t_s: float, distance_m: float, width_m: float, leftward_mps: float) -> None:
        """A textured box of a person's height crosses this far in front of the pose at this time."""
        yaw_rad, builder = math.radians(pose.yaw_deg), SceneBuilder(self._site.scene(pose).textures)
        ahead = np.array([math.cos(yaw_rad), math.sin(yaw_rad), 0])
        velocity = leftward_mps * np.cross([0, 0, 1], ahead)
        centre = [pose.x_m, pose.y_m, PASSER_BY_HEIGHT_M / 2] + (distance_m + PASSER_BY_DEPTH_M / 2) * ahead
        paint = random_paint(self._rng, int(self._rng.integers(4)), 1.5, self._rng.uniform(0.25, 0.65))
        size_m = [PASSER_BY_DEPTH_M, width_m, PASSER_BY_HEIGHT_M]
        builder.box(centre - t_s * velocity, size_m, yaw_rad, [paint] * 6, velocity)
        self._passer_by = builder.build()

    def render(self, pose: Pose, light: float = 1.0, t_s: float = 0.0) -> Pixels:
        """A grey frame with sensor noise. `light` scales the brightness of the scene, and `t_s` places a passer-by."""
        rotation = attitude_matrix(*pose[3:]) @ self._vehicle_from_camera
        scene = self._site.scene(pose)
        scene = scene.joined(self._passer_by) if self._passer_by else scene
        picture = self._renderer.picture(scene, np.array(pose[:3]), rotation, t_s)
        picture *= 255 * light
        start = self._rng.integers((NOISE_FRAMES - 1) * self._pixel_count)
        picture += self._noise[start : start + self._pixel_count].reshape(picture.shape)
        return picture.clip(0, 255, out=picture).astype(np.uint8)

    def tour(self, t_s: float) -> Pose:
        """The site's endless flight, whose yaw starts at 0. In a room it makes a full turn in its first 20 seconds."""
        return self._site.tour(t_s)

    def fly(self, seconds: float, fps: float = 30) -> Iterator[tuple[float, Pose, Pixels]]:
        """The time, the true pose and the picture of each frame of the tour."""
        for index in range(round(seconds * fps)):
            pose = self.tour(index / fps)
            yield index / fps, pose, self.render(pose, t_s=index / fps)
