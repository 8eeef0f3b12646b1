"""Axes and rotations. The vehicle's axes are forward, left, up; the camera's are right, down, forward."""

import math

import numpy as np

from ringnavd.common.arrays import Floats

Mount = tuple[float, float, float]  # the camera's roll, pitch and yaw on the vehicle, in degrees
Direction = tuple[float, float, float]

LEVEL: Direction = (0.0, 0.0, 1.0)  # the vertical in the axes of a level vehicle
VEHICLE_FROM_LEVEL_CAMERA = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])


def wrap_deg(angle_deg: float) -> float:
    """The same direction, from -180 to 180. A negated angle gives exactly the negated result."""
    return math.remainder(angle_deg, 360.0)


def wrapped_deg(angles_deg: Floats) -> Floats:
    """`wrap_deg` for arrays."""
    return (angles_deg + 180) % 360 - 180


def limited_deg(angle_deg: float, limit_deg: float) -> float:
    return min(max(angle_deg, -limit_deg), limit_deg)


def attitude_matrix(roll_deg: float, pitch_deg: float, yaw_deg: float = 0.0) -> Floats:
    """World axes from vehicle axes. Positive pitch is nose down, positive roll is right side down."""
    roll, pitch, yaw = math.radians(roll_deg), math.radians(pitch_deg), math.radians(yaw_deg)
    sr, cr, sp, cp = math.sin(roll), math.cos(roll), math.sin(pitch), math.cos(pitch)
    sy, cy = math.sin(yaw), math.cos(yaw)
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


def attitude_angles_deg(matrix: Floats) -> tuple[float, float, float]:
    """The roll, pitch and yaw that `attitude_matrix` takes to this matrix."""
    return *tilt_deg(tuple(matrix[2].tolist())), math.degrees(math.atan2(matrix[1, 0], matrix[0, 0]))


def up_of(roll_deg: float, pitch_deg: float) -> Direction:
    """The vertical in the axes of a vehicle with this tilt."""
    roll, pitch = math.radians(roll_deg), math.radians(pitch_deg)
    return -math.sin(pitch), math.cos(pitch) * math.sin(roll), math.cos(pitch) * math.cos(roll)


def tilt_deg(up: Direction) -> tuple[float, float]:
    """The roll and pitch that `up_of` takes to this vertical."""
    x, y, z = up
    return math.degrees(math.atan2(y, z)), math.degrees(math.atan2(-x, math.hypot(y, z)))


def from_upright_deg(up: Direction) -> float:
    return math.degrees(math.atan2(math.hypot(up[0], up[1]), up[2]))


def rotation_angle_deg(rotation: Floats) -> float:
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation.tolist()
    return math.degrees(math.atan2(math.hypot(zy - yz, xz - zx, yx - xy), xx + yy + zz - 1))


def vehicle_from_camera(mount: Mount) -> Floats:
    return np.asarray(attitude_matrix(*mount) @ VEHICLE_FROM_LEVEL_CAMERA)


def rotation_matrices(vectors_rad: Floats) -> Floats:
    """The rotations (..., 3, 3) about these axes (..., 3), each by its vector's length."""
    angle = np.linalg.norm(vectors_rad, axis=-1)[..., None, None]
    cross = np.zeros((*vectors_rad.shape[:-1], 3, 3))
    cross[..., [2, 0, 1], [1, 2, 0]] = vectors_rad
    cross[..., [1, 2, 0], [2, 0, 1]] = -vectors_rad
    return np.asarray(np.eye(3) + np.sinc(angle / np.pi) * cross + np.sinc(angle / 2 / np.pi) ** 2 / 2 * cross @ cross)
