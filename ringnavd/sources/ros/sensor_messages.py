"""The pictures, lenses and orientations in ROS's sensor_msgs."""

import io
import re
from typing import Any

import numpy as np
from PIL import Image

from ringnavd.common.arrays import Floats
from ringnavd.errors import InputError
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.lens.camera_file import intrinsics_from
from ringnavd.sources.attitudes import is_unit, quaternion_matrices
from ringnavd.sources.deep_pixels import Counts
from ringnavd.sources.image_files import MAX_PICTURE_PIXELS, TOO_LARGE, decode_image

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO, IMU = "sensor_msgs/msg/CameraInfo", "sensor_msgs/msg/Imu"
# Each encoding's channels, and which of them hold red, green and blue, or the brightness alone.
LAYOUTS = {
    **dict.fromkeys(["mono", "uc1", "bayer", "nv12", "nv21", "nv24"], (1, [0])),
    **dict.fromkeys(["yuv422", "uyvy"], (2, [1])),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], (2, [0])),
    **dict.fromkeys(["bgr", "uc3"], (3, [2, 1, 0])),
    **dict.fromkeys(["bgra", "uc4"], (4, [2, 1, 0])),
    "rgb": (3, [0, 1, 2]),
    "rgba": (4, [0, 1, 2]),
}
DEPTH = re.compile(r"^(8|16)|(?:_[rgb]{4})?(8|16)$")


def stamp_ns(message: Any) -> int:
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def picture(message: Any, name: str, colour: bool) -> Counts:
    """Of an Image or a CompressedImage. It is grey unless colour is asked for and is there."""
    if hasattr(message, "format"):
        return decode_image(io.BytesIO(message.data), f"{name}, of format {message.format[:40]!r}", colour)
    encoding, width, height, step = message.encoding.lower(), message.width, message.height, message.step
    depth = DEPTH.search(encoding)
    family = DEPTH.sub("", encoding)
    if family not in LAYOUTS:
        raise InputError(
            f"{name} has the encoding {encoding[:40]!r}: use mono, RGB, BGR, Bayer or YUV, of 8 or 16 bits"
        )
    channels, wanted = LAYOUTS[family]
    size = 2 if depth and depth[0].endswith("16") else 1
    if width * height > MAX_PICTURE_PIXELS:
        raise InputError(f"cannot read {name}: {TOO_LARGE}")
    if min(width, height) < 2 or step < width * channels * size or len(message.data) < height * step:
        raise InputError(f"{name} has too few bytes for a {width}x{height} picture")
    kind = np.dtype(f"{'>' if message.is_bigendian else '<'}u{size}")
    counts = np.ndarray((height, width, channels), kind, message.data, strides=(step, channels * size, size))
    if family == "bayer":
        return _without_mosaic(counts[..., 0])
    if len(wanted) == 1 or size == 2:  # of deep colour, green stands for the brightness
        return counts[..., wanted[len(wanted) // 2]].astype(f"u{size}")
    rgb = np.ascontiguousarray(counts[..., wanted])
    return rgb if colour else np.asarray(Image.fromarray(rgb).convert("L"))


def _without_mosaic(counts: Counts) -> Counts:
    """Weights of 1, 2, 1 each way take the same mix of colours at every pixel."""
    padded = np.pad(counts, 1, "reflect").astype(np.uint32)
    rows = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    return np.asarray((rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:] + 8) // 16, f"u{counts.itemsize}")


def camera(info: Any, rectified: bool) -> Camera | None:
    """Of a CameraInfo. None if it is blank, as a driver sends it for a camera that was never calibrated."""
    fields = {name.lower(): value for name, value in vars(info).items()}  # ROS 1 has K, and ROS 2 has k
    matrix = np.array(fields["p"].reshape(3, 4)[:, :3] if rectified else fields["k"].reshape(3, 3))
    if not matrix[0, 0]:
        return None
    matrix[:2, 2] -= info.roi.x_offset, info.roi.y_offset
    lens = {
        "resolution": [info.roi.width or info.width, info.roi.height or info.height],
        "camera_matrix": matrix.tolist(),
        "distortion_model": "none" if rectified else info.distortion_model or "none",
        "distortion_coefficients": [0] if rectified else fields["d"].tolist() or [0],
    }
    return Camera(**vars(intrinsics_from(lens)))


def orientation(imu: Any) -> Floats | None:
    """World axes, with z up, from the IMU's. None if it reports only rates and accelerations."""
    wxyz = np.array([getattr(imu.orientation, part) for part in "wxyz"])
    return quaternion_matrices(wxyz) if imu.orientation_covariance[0] != -1 and is_unit(wxyz) else None
