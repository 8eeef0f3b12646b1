"""A lens that has been guessed or half learned, and the rotation that a pair of frames seems to show through it."""

import math

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.tracking.inputs import MAX_LENS_SIGMA
from ringnavd.simulation.textures import log_uniform

MAX_BEND = 0.5  # a fisheye of 120 degrees that is taken for a pinhole


class WrongLens:
    """Misjudges each ray's angle from the axis: by a gain, by a bend that is 0 at the picture's side, and a shift."""

    def __init__(self, camera: Camera, rng: np.random.Generator) -> None:
        self.sigma = rng.uniform(0.08, MAX_LENS_SIGMA) if rng.random() < 0.4 else log_uniform(rng, 0.009, 0.08)
        self._camera, self._side_rad = camera, math.radians(camera.fov_deg / 2)
        error = self.sigma * log_uniform(rng, 0.4, 1.6)  # what it says of itself is not exact either
        self._gain = float(np.clip(rng.normal(0, 0.7 * error), -0.2, 0.2))
        self._bend = float(np.clip(rng.normal(0, 2 * error * min(self._side_rad, 1.2) ** 2), -MAX_BEND, MAX_BEND))
        self._shift_rad = rng.normal(0, 0.5 * error * self._side_rad, 2)
        self.focal_px = camera.focal_px / math.exp(self._gain + self._bend)
        columns, rows = (np.linspace(0.05, 0.95, 12) * side for side in (camera.width, camera.height))
        self._samples = camera.rays(np.dstack(np.meshgrid(columns, rows)).reshape(-1, 2))

    def rays(self, true_rays: Floats) -> Floats:
        sideways = np.maximum(np.hypot(true_rays[..., :1], true_rays[..., 1:2]), 1e-9)
        place = true_rays[..., :2] / sideways * np.arctan2(sideways, true_rays[..., 2:]) + self._shift_rad
        angle = np.maximum(np.hypot(place[..., :1], place[..., 1:]), 1e-9)
        square = (angle / self._side_rad) ** 2
        believed = angle * np.exp(self._gain + self._bend * (1 - square) / (1 + square))
        return np.concatenate([place / angle * np.sin(believed), np.cos(believed)], axis=-1)

    def apparent(self, rotation: Floats) -> Floats:
        """The rotation that best fits a distant scene, over all that both frames see.

        One pair cannot show the lens's gain, so this is the right answer for it. The estimator learns the rest.
        """
        turned = self._samples @ rotation.T
        ahead = turned[:, 2] > 0.1
        before, after = self._samples[ahead], turned[ahead]
        pixels = self._camera.pixels(after)
        shared = ((pixels >= 0) & (pixels < [self._camera.width, self._camera.height])).all(axis=1)
        if shared.sum() < len(self._samples) // 10:
            return rotation
        left, _, right = np.linalg.svd(self.rays(after[shared]).T @ self.rays(before[shared]))
        return np.asarray(left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right)
