"""The lens as four numbers that can be learned: its scale, its bend, and the two of its principal point.

A ray that is `angle` off the axis lands `tan(k * angle) / k` focal lengths from the principal point. The bend is k²,
which is 1 for a pinhole and 0 for an equidistant fisheye. The scale is the logarithm of the angle at half the frame's
width, so a field of view gives it whatever the bend. The principal point is in frame widths from the middle.
"""

import math
from dataclasses import replace

import numpy as np

from ringnavd.common.arrays import Floats, Singles
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.lens.intrinsics import LensSigmas

SCALE, BEND, CENTRE_X, CENTRE_Y = range(4)
PARAMETERS = 4
TERMS = 6  # of the polynomial that compiled code uses in place of the tangents
MIN_BEND, MAX_BEND = -0.2, 2.0  # a little past an equisolid fisheye, and a strong pincushion
MIN_HALF_ANGLE_RAD, MAX_HALF_ANGLE_RAD = math.radians(1), math.radians(95)
MAX_OFF_CENTRE = 0.2
# Cheap lenses bend more the wider they are. These are the fields of view, and the usual bend and its spread at each.
USUAL_FOV_DEG, USUAL_BEND, USUAL_BEND_SIGMA = (60, 100, 130, 160), (0.85, 0.55, 0.3, 0.05), (0.5, 0.45, 0.4, 0.25)
TYPICAL_RADIUS = 0.95  # in half widths: the network fits the whole picture, which reads a turn at the scale there
GOOD_FIT_PX = 0.05
STEP = 1e-4  # for derivatives

_NODES = (1 - np.cos(np.pi * (np.arange(TERMS) + 0.5) / TERMS)) / 2  # Chebyshev's, on the squared radius
_THROUGH_NODES = np.linalg.inv(np.vander(_NODES, increasing=True))
_NUDGES = STEP * np.eye(3, 2, -1)


class LensShapes:
    """The lenses that one frame size can have. Each is an array of PARAMETERS."""

    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        self.width = camera.width
        self.aspect = camera.fy / camera.fx
        self._half_diagonal_px = math.hypot(camera.width, camera.height / self.aspect) / 2

    def nearest(self, camera: Camera) -> Floats:
        """The shape that is most like this lens."""
        centre = (camera.cx - (self.width - 1) / 2) / self.width, (camera.cy - (camera.height - 1) / 2) / self.width
        radii_px = np.linspace(0.05, 0.5, 10) * self.width
        rays = camera.rays(np.column_stack([camera.cx + radii_px, np.full(len(radii_px), camera.cy)]))
        angles = np.arctan2(rays[:, 0], rays[:, 2])
        shape = self.limited(np.array([math.log(angles[-1]), 1.0, *centre]))
        for _ in range(4):
            here, *nudged = self._angles(shape[:2] + _NUDGES, radii_px)
            shape[:2] += np.linalg.lstsq((nudged - here).T / STEP, angles - here, rcond=None)[0]
            shape = self.limited(shape)
        return shape

    def prior(self, camera: Camera, sigmas: LensSigmas) -> tuple[Floats, Floats]:
        """The mean and the standard deviations of a guess. One with no distortion says nothing of the bend."""
        shape, bend_sigma = self.nearest(camera), sigmas.bend
        if not any(camera.coefficients) and camera.distortion_model != "equidistant" and camera.sigmas:
            fov_deg = camera.fov_deg
            bend_sigma = min(bend_sigma, float(np.interp(fov_deg, USUAL_FOV_DEG, USUAL_BEND_SIGMA)))
            shape[BEND] += (np.interp(fov_deg, USUAL_FOV_DEG, USUAL_BEND) - shape[BEND]) * (sigmas.bend > 0.2)
        return shape, np.maximum([sigmas.scale, bend_sigma, sigmas.centre, sigmas.centre], STEP)

    def limited(self, shape: Floats) -> Floats:
        scale, bend, *centre = shape.tolist()
        scale = min(max(scale, math.log(MIN_HALF_ANGLE_RAD)), math.log(MAX_HALF_ANGLE_RAD))
        most_bend = min(MAX_BEND, (0.9 * math.pi / 2 / math.exp(scale)) ** 2)  # the tangent's pole is at a right angle
        centre = [min(max(offset, -MAX_OFF_CENTRE), MAX_OFF_CENTRE) for offset in centre]
        return np.array([scale, min(max(bend, MIN_BEND), most_bend), *centre])

    def centre_px(self, shape: Floats) -> tuple[float, float]:
        x, y = (shape[CENTRE_X:] * self.width).tolist()
        return x + (self.width - 1) / 2, y + (self._camera.height - 1) / 2

    def compiled(self, shape: Floats) -> tuple[Singles, tuple[float, float], float, float]:
        """The lens as `lens_fit` takes it."""
        return self._polynomials(shape), self.centre_px(shape), self.width, self.aspect

    def _polynomials(self, shape: Floats) -> Singles:
        """A pixel at (x, y) from the principal point looks along (x, y, depth), a polynomial in x² + y².

        The rows are its coefficients, and their derivatives by the scale and by the bend. Lengths are in frame widths.
        """
        reach = 1.1 * self._half_diagonal_px / self.width + math.hypot(*shape[CENTRE_X:].tolist())
        radii = reach * np.sqrt(_NODES)
        depths = radii / np.tan(self._angles(shape[:2] + _NUDGES, radii * self.width))
        depths[1:] = (depths[1:] - depths[0]) / STEP
        return np.asarray(depths @ _THROUGH_NODES.T / reach ** np.arange(0, 2 * TERMS, 2), np.float32)

    def log_gain(self, shape: Floats) -> tuple[float, Floats]:
        """The logarithm of the angle that a given flow is read as, less a constant, and its gradient."""
        here, by_scale, by_bend = np.log(self._angles(shape[:2] + _NUDGES, np.array([TYPICAL_RADIUS * self.width / 2])))
        return here.item(), np.concatenate([(by_scale - here) / STEP, (by_bend - here) / STEP, [0.0, 0.0]])

    def gain_slopes(self, shape: Floats, slid_share: float) -> Floats:
        """The gradient of the log gain, where this share of the flight is sideways.

        A slide hides the flow along its epipolar lines, so the turn is then read from how the flow across them bends.
        """
        turning = self.log_gain(shape)[1]
        here, *nudged = np.log(self._angles(shape[:2] + _NUDGES, np.array([STEP])))[:, 0]
        sliding = (np.array([*nudged, here, here]) - here) / STEP * (1 - 4 * shape[BEND]) / 3
        sliding[BEND] -= 2 / 3
        return np.asarray(turning + slid_share * (sliding - turning))

    def focal_px(self, shape: Floats) -> float:
        return STEP / self._angles(shape[None, :2], np.array([STEP])).item()

    def camera(self, shape: Floats, sigmas: LensSigmas | None) -> Camera:
        """As `plumb_bob`, which more programs read, unless `equidistant` follows this lens better."""
        focal_px, (cx, cy), height = self.focal_px(shape), self.centre_px(shape), self._camera.height
        corner_px = math.hypot(max(cx, self.width - cx), max(cy, height - cy) / self.aspect)
        radii_px = np.linspace(0.01, 1.03, 50) * corner_px
        (angles,), radii = self._angles(shape[None, :2], radii_px), radii_px / focal_px

        def fitted(base: Floats, count: int) -> tuple[list[float], float]:
            powers = base[:, None] ** np.arange(3, 2 * count + 2, 2)
            coefficients = np.linalg.lstsq(powers, radii - base, rcond=None)[0]
            return coefficients.tolist(), float(np.abs(base + powers @ coefficients - radii).max()) * focal_px

        (k1, k2, k3), flat_miss_px = fitted(np.tan(angles), 3)
        round_coefficients, round_miss_px = fitted(angles, 4)
        flat = flat_miss_px < max(round_miss_px, GOOD_FIT_PX)
        return replace(
            self._camera,
            fx=focal_px,
            fy=focal_px * self.aspect,
            cx=cx,
            cy=cy,
            distortion_model="plumb_bob" if flat else "equidistant",
            coefficients=(k1, k2, 0.0, 0.0, k3) if flat else tuple(round_coefficients),
            sigmas=sigmas,
        )

    def _angles(self, scales_and_bends: Floats, radii_px: Floats) -> Floats:
        """Off the axis, a row for each lens. An imaginary k turns the tangents into hyperbolic ones."""
        half_angle, k = np.exp(scales_and_bends[:, :1]), np.sqrt(scales_and_bends[:, 1:] + 1e-12j)
        return np.asarray((np.arctan(radii_px * (2 / self.width) * np.tan(k * half_angle)) / k).real)
