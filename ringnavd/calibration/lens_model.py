"""The lens as the fit sees it, and its translation to a ROS model.

A pixel that lies (x, y) focal lengths from the principal point looks along (x, y, 1 + a r² + b r⁴). Those two
coefficients cover everything from a pinhole to a fisheye, where each ROS model needs three or four for half of that.
"""

import math

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.heading.lens.camera import Camera

LOG_FOCAL, CX, CY, BEND, BEND_MORE, LOG_ASPECT, READOUT_S = range(7)
LENS_SIZE = 7
GOOD_FIT_PX = 0.05


def lens_of(camera: Camera) -> Floats:
    """A centred pinhole with this camera's focal lengths."""
    lens = np.zeros(LENS_SIZE)
    lens[[CX, CY]] = (camera.width - 1) / 2, (camera.height - 1) / 2
    lens[[LOG_FOCAL, LOG_ASPECT]] = math.log(camera.fx), math.log(camera.fy / camera.fx)
    return lens


def focals_px(lens: Floats) -> tuple[float, float]:
    return math.exp(lens[LOG_FOCAL]), math.exp(lens[LOG_FOCAL] + lens[LOG_ASPECT])


def forward_part(lens: Floats, radius_squared: Floats) -> Floats:
    return np.asarray(1 + radius_squared * (lens[BEND] + lens[BEND_MORE] * radius_squared))


def rays(lens: Floats, x_px: Floats, y_px: Floats) -> Floats:
    """Unit directions (3, ...)."""
    fx, fy = focals_px(lens)
    x, y = (x_px - lens[CX]) / fx, (y_px - lens[CY]) / fy
    ray = np.array([x, y, forward_part(lens, x * x + y * y)])
    return np.asarray(ray / np.linalg.norm(ray, axis=0))


def fov_deg(lens: Floats, width: int) -> float:
    x, _, z = rays(lens, np.array([-0.5, width - 0.5]), np.full(2, lens[CY]))
    return math.degrees(float(np.ptp(np.arctan2(x, z))))


def as_camera(lens: Floats, width: int, height: int) -> Camera:
    """`plumb_bob`, which more programs read, unless `equidistant` follows this lens better."""
    fx, fy = focals_px(lens)
    corner = math.hypot(max(lens[CX], width - lens[CX]) / fx, max(lens[CY], height - lens[CY]) / fy)
    radii = np.linspace(0.01, 1.03, 100) * corner
    angles = np.arctan2(radii, forward_part(lens, radii**2))

    def fitted(base: Floats, count: int) -> tuple[list[float], float]:
        powers = base[:, None] ** np.arange(3, 2 * count + 2, 2)
        coefficients = np.linalg.lstsq(powers, radii - base, rcond=None)[0]
        return coefficients.tolist(), float(np.abs(base + powers @ coefficients - radii).max()) * fx

    (k1, k2, k3), flat_miss_px = fitted(np.tan(angles), 3)
    round_coefficients, round_miss_px = fitted(angles, 4)
    shape = width, height, fx, fx * round(fy / fx, 6), float(lens[CX]), float(lens[CY])
    if flat_miss_px < max(round_miss_px, GOOD_FIT_PX):
        return Camera(*shape, "plumb_bob", (k1, k2, 0.0, 0.0, k3))
    return Camera(*shape, "equidistant", tuple(round_coefficients))
