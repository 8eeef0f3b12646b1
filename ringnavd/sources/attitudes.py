"""A vehicle's attitude over time, from a data set's reference or a flight log."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Floats
from ringnavd.heading.angles import attitude_angles_deg, rotation_matrices, wrap_deg
from ringnavd.sources.tilt import Tilt

MAX_GAP_S = 0.25  # motion capture loses its markers now and then, and nothing is known in between
SAME_MOMENT_S = 1e-5
UP_FROM_DOWN = np.diag([1.0, -1, -1])  # forward, left, up from forward, right, down


class Attitude(NamedTuple):
    tilt: Tilt
    yaw_deg: float  # unwrapped


class Attitudes:
    def __init__(self, times_s: Floats, world_from_vehicle: Floats, max_gap_s: float = MAX_GAP_S) -> None:
        """The times must not fall. There is a matrix for each, in a world whose z is up."""
        self.times_s, self.world_from_vehicle, self.max_gap_s = times_s, world_from_vehicle, max_gap_s
        self._yaws_deg = np.degrees(np.unwrap(np.arctan2(world_from_vehicle[:, 1, 0], world_from_vehicle[:, 0, 0])))

    def at(self, t: float) -> Attitude | None:
        """None where the samples do not cover this time."""
        after = int(np.searchsorted(self.times_s, t - SAME_MOMENT_S))
        if after == len(self.times_s):
            return None
        matrix = self.world_from_vehicle[after]
        if (early_s := self.times_s[after] - t) > SAME_MOMENT_S:
            if not after or (gap_s := self.times_s[after] - self.times_s[after - 1]) > self.max_gap_s:
                return None
            # Roll and yaw jump as the nose passes straight down, so it is the matrix that is interpolated.
            left, _, right = np.linalg.svd(matrix + (self.world_from_vehicle[after - 1] - matrix) * early_s / gap_s)
            matrix = left @ right
        roll_deg, pitch_deg, yaw_deg = attitude_angles_deg(matrix)
        near_deg = float(self._yaws_deg[after])
        return Attitude(Tilt(roll_deg, pitch_deg), near_deg + wrap_deg(yaw_deg - near_deg))

    def yaw_deg(self, t: float) -> float | None:
        return attitude.yaw_deg if (attitude := self.at(t)) else None


def quaternion_matrices(wxyz: Floats) -> Floats:
    """The rotations (..., 3, 3) of these quaternions (..., 4)."""
    sines = np.linalg.norm(wxyz[..., 1:], axis=-1, keepdims=True)
    return rotation_matrices(wxyz[..., 1:] / np.maximum(sines, math.ulp(1)) * 2 * np.arctan2(sines, wxyz[..., :1]))


def is_unit(wxyz: Floats) -> NDArray[np.bool_]:
    return np.asarray(np.abs(np.linalg.norm(wxyz, axis=-1) - 1) <= 0.01)


def matrix_quaternion(matrix: Floats) -> Floats:
    """w, x, y and z, with w not negative."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = matrix.tolist()
    products = np.array(  # four times the quaternion's outer product with itself
        [
            [1 + xx + yy + zz, zy - yz, xz - zx, yx - xy],
            [zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx],
            [xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy],
            [yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz],
        ]
    )
    row = products[products.diagonal().argmax()]
    return np.asarray(row / math.copysign(float(np.linalg.norm(row)), row[0]))
