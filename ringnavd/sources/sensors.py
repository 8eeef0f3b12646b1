"""Raspberry Pi's camera modules, from its published specifications. The angles are good to a few degrees."""

import math
from dataclasses import dataclass

from ringnavd.heading.lens.camera import GUESS_SIGMAS, Camera

Size = tuple[int, int]
Crop = tuple[int, int, int, int]  # x, y, width and height, in unbinned sensor pixels


@dataclass(frozen=True)
class Sensor:
    array_px: Size
    pixel_um: float
    mode_px: Size  # the fastest mode that sees the whole array
    bit_depth: int
    fov_deg: float | None  # None where the user fits the lens

    def focal_px(self, focal_length_mm: float | None) -> float | None:
        """In unbinned pixels, with the user's lens or else the standard one."""
        if focal_length_mm:
            return focal_length_mm * 1000 / self.pixel_um
        return self.array_px[0] / 2 / math.tan(math.radians(self.fov_deg / 2)) if self.fov_deg else None

    def camera(self, focal_px: float, crop: Crop, frame_px: Size) -> Camera:
        """For a frame that shows this part of the array. It is a guess: clones with other lenses share a name."""
        (left, top, crop_width, crop_height), (width, height) = crop, frame_px
        across, down = width / crop_width, height / crop_height
        cx, cy = (self.array_px[0] / 2 - left) * across - 0.5, (self.array_px[1] / 2 - top) * down - 0.5
        return Camera(width, height, focal_px * across, focal_px * down, cx, cy, sigmas=GUESS_SIGMAS)


SENSORS = {
    "ov5647": Sensor((2592, 1944), 1.4, (1296, 972), 10, 53.5),
    "imx219": Sensor((3280, 2464), 1.12, (1640, 1232), 10, 62.2),
    "imx708": Sensor((4608, 2592), 1.4, (2304, 1296), 10, 66),
    "imx708_wide": Sensor((4608, 2592), 1.4, (2304, 1296), 10, 102),
    "imx477": Sensor((4056, 3040), 1.55, (2028, 1520), 12, None),
    "imx296": Sensor((1456, 1088), 3.45, (1456, 1088), 10, None),
}
GLOBAL_SHUTTERS = {"imx296", "ov9281", "ov7251"}  # the other sensors for a Pi expose one row after another


def frame_size(array_px: Size) -> Size:
    """About 320x240 in area, with even sides, in the array's shape: another shape would crop the view."""
    aspect = array_px[0] / array_px[1]
    height = 2 * round(math.sqrt(320 * 240 / aspect) / 2)
    return 2 * round(height * aspect / 2), height
