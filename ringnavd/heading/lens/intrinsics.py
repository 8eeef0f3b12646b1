"""The numbers that describe a lens, checked."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ringnavd.errors import InputError

MIN_SIDE_PX = 32
MAX_SIDE_PX = 8192
COEFFICIENT_COUNTS = {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4}


class LensSigmas(NamedTuple):
    """How far a guessed or learned lens may be from the real one. None of these depends on the frame's size."""

    scale: float  # of the angle that a given part of the picture spans, as a share of it
    bend: float  # on a scale from an equidistant fisheye at 0 to a pinhole at 1
    centre: float  # of the principal point, as a share of the frame's width


@dataclass(frozen=True)
class Intrinsics:
    """A frame size and its lens, as in a ROS camera_info file. The centre of the top left pixel is (0, 0)."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion_model: str = "plumb_bob"
    coefficients: tuple[float, ...] = ()
    sigmas: LensSigmas | None = None  # None for a calibration, which is trusted

    def __post_init__(self) -> None:
        if not all(MIN_SIDE_PX <= side <= MAX_SIDE_PX for side in (self.width, self.height)):
            raise InputError(
                f"a frame of {self.width}x{self.height} is not supported: "
                f"each side must be {MIN_SIDE_PX} to {MAX_SIDE_PX} pixels"
            )
        count = COEFFICIENT_COUNTS.get(self.distortion_model)
        if count is None:
            raise InputError(f"distortion_model is {self.distortion_model!r}; use {' or '.join(COEFFICIENT_COUNTS)}")
        if any(self.coefficients[count:]):
            raise InputError(f"{self.distortion_model} has {count} coefficients, not {len(self.coefficients)}")
        if not all(map(math.isfinite, (self.fx, self.fy, self.cx, self.cy, *self.coefficients))):
            raise InputError("the lens has a value that is not a finite number")
        if not all(0.05 < focal / max(self.width, self.height) < 100 for focal in (self.fx, self.fy)):
            raise InputError(f"a focal length of {self.fx:g} by {self.fy:g} does not fit the frame: give it in pixels")
        if not (0 < self.cx < self.width and 0 < self.cy < self.height):
            raise InputError(
                f"the principal point ({self.cx:g}, {self.cy:g}) is outside the {self.width}x{self.height} frame"
            )
        if self.sigmas and not all(0 <= sigma <= 1 for sigma in self.sigmas):
            raise InputError("each of the lens's sigmas must be from 0 to 1")
        padded = (*map(float, self.coefficients), *[0.0] * count)[:count]
        object.__setattr__(self, "coefficients", padded)
