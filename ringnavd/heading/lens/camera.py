"""The lens: which direction each pixel looks in."""

import math
import os
from dataclasses import replace
from typing import Self

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.errors import InputError
from ringnavd.heading.lens.intrinsics import Intrinsics, LensSigmas

SAME_SHAPE_TOLERANCE = 0.01
GUESS_SIGMAS = LensSigmas(scale=0.08, bend=0.5, centre=0.04)


class Camera(Intrinsics):
    """A frame size and its lens, with the direction that each pixel looks in."""

    @classmethod
    def from_fov(cls, width: int, height: int, fov_deg: float) -> Self:
        """A first guess from the horizontal field of view, which the estimator refines: a centred pinhole."""
        if not 5 <= fov_deg <= 165:
            raise InputError(f"a field of view of {fov_deg:g}° is not supported: give 5 to 165, or a calibration")
        focal_px = width / 2 / math.tan(math.radians(fov_deg) / 2)
        return cls(width, height, focal_px, focal_px, (width - 1) / 2, (height - 1) / 2, sigmas=GUESS_SIGMAS)

    @classmethod
    def from_yaml(cls, path: str | os.PathLike[str]) -> Self:
        """Read a ROS camera_info file, or the same fields as OpenCV saves them."""
        from ringnavd.heading.lens.camera_file import read_camera  # which loads PyYAML

        return cls(**vars(read_camera(path)))

    def to_yaml(self) -> str:
        """The text of a ROS camera_info file."""
        from ringnavd.heading.lens.camera_file import camera_text

        return camera_text(self)

    @property
    def fov_deg(self) -> float:
        """The horizontal field of view."""
        edges = self.rays(np.array([[-0.5, self.cy], [self.width - 0.5, self.cy]]))
        return math.degrees(float(np.ptp(np.arctan2(edges[:, 0], edges[:, 2]))))

    @property
    def focal_px(self) -> float:
        """The mean of the two focal lengths."""
        return float(self.fx + self.fy) / 2

    def resized(self, width: int, height: int) -> Self:
        """The same view at another resolution. Another shape means an unknown crop, so it is refused."""
        if abs(width / height * self.height / self.width - 1) > SAME_SHAPE_TOLERANCE:
            raise InputError(
                f"the lens is for {self.width}x{self.height} frames, and these are {width}x{height}, another shape: "
                "calibrate at this size, or give --fov"
            )
        return self.scaled(width / self.width, height / self.height, width, height)

    def scaled(self, across: float, down: float, width: int, height: int) -> Self:
        """The lens of a picture that is scaled about its top left corner, then cut to this size."""
        if (across, down, width, height) == (1, 1, self.width, self.height):
            return self
        cx, cy = (self.cx + 0.5) * across - 0.5, (self.cy + 0.5) * down - 0.5
        return replace(self, width=width, height=height, fx=self.fx * across, fy=self.fy * down, cx=cx, cy=cy)

    def pixels(self, rays: Floats) -> Floats:
        """Where directions (..., 3), in the camera's axes, land in the picture (..., 2)."""
        sideways = np.maximum(np.hypot(rays[..., :1], rays[..., 1:2]), 1e-12)
        flat = rays[..., :2] / sideways * self._radius(np.arctan2(sideways, rays[..., 2:]))
        if self._tangential:
            flat = flat + self._tangential_shift(rays[..., :2] / rays[..., 2:])
        return np.asarray(flat * [self.fx, self.fy] + [self.cx, self.cy])

    def rays(self, pixels: Floats) -> Floats:
        """The unit direction (..., 3) that each pixel (..., 2) looks in."""
        angles = np.linspace(0, math.radians(115 if self.distortion_model == "equidistant" else 88), 8192)
        radii = self._radius(angles)
        # A fitted polynomial often folds back just outside the part that was calibrated. Carry straight on from there.
        slopes = np.diff(radii) / angles[1]
        if (flattening := np.flatnonzero(slopes < 0.3)).size:
            fold = flattening[0]
            radii[fold:] = radii[fold] + 0.3 * (angles[fold:] - angles[fold])

        def undistort(flat: Floats) -> Floats:
            radius = np.maximum(np.hypot(flat[..., :1], flat[..., 1:]), 1e-12)
            angle = np.interp(radius, radii, angles)
            return np.concatenate([flat / radius * np.sin(angle), np.cos(angle)], axis=-1)

        seen = (pixels - [self.cx, self.cy]) / [self.fx, self.fy]
        rays = undistort(seen)
        for _ in range(4 if self._tangential else 0):
            rays = undistort(seen - self._tangential_shift(rays[..., :2] / rays[..., 2:]))
        return rays

    def _radius(self, angle: Floats) -> Floats:
        """How far from the centre, in focal lengths, a ray lands that is this many radians off the axis."""
        if self.distortion_model == "equidistant":
            return np.asarray(angle * np.polyval([*self.coefficients[::-1], 1], angle**2))
        k1, k2, _, _, k3, *below = self.coefficients
        flat = np.tan(angle)
        return np.asarray(flat * np.polyval([k3, k2, k1, 1], flat**2) / np.polyval([*below[::-1], 1], flat**2))

    @property
    def _tangential(self) -> bool:
        return self.distortion_model != "equidistant" and any(self.coefficients[2:4])

    def _tangential_shift(self, flat: Floats) -> Floats:
        p1, p2 = self.coefficients[2:4]
        x, y = flat[..., 0], flat[..., 1]
        return np.stack([2 * p1 * x * y + p2 * (3 * x * x + y * y), 2 * p2 * x * y + p1 * (x * x + 3 * y * y)], -1)
