"""The corners of a picture at several scales, each with a descriptor that survives a change of light and viewpoint."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ringnavd.common.arrays import Floats, Pixels, Singles
from ringnavd.places.matching import corners
from ringnavd.places.pausing import Steps

SCALE_STEP = math.sqrt(2)
# At each scale, one corner is kept in a cell of this size. Stored ones take memory, so the seen picture has the
# finer cells, in which a stored corner is seldom displaced by a stronger neighbour.
STORED_CELLS_PX, SEEN_CELLS_PX = (14, 13, 12, 11), (9, 9, 9, 9)
ABOVE_NOISE = 0.15  # a corner's least strength, in variances of the sensor's noise
LEAST_NOISE_GREY = 0.7  # compression hides noise, and leaves blocks
STEEP = 0.85  # the sine of the pitch beyond which the picture has no useful "up"


class Features(NamedTuple):
    pixels: Singles  # (n, 2)
    descriptors: Pixels  # (n, 64)
    sizes: Singles  # of a pixel at the scale where each was found


def find_features(grey: Pixels, level_from_camera: Floats, cells_px: Sequence[int]) -> Steps[Features]:
    up_x, up_y, up_z = level_from_camera[2].tolist()
    roll_rad = math.atan2(up_x, -up_y) if abs(up_z) < STEEP else 0.0
    weakest = ABOVE_NOISE * max(_noise_grey(grey), LEAST_NOISE_GREY) ** 2
    image, levels = grey.astype(np.float32), []
    for level, cell_px in enumerate(cells_px):
        if level:
            image = corners.shrunk(image, SCALE_STEP)
        corners.smooth(image)
        found = corners.find_corners(image, cell_px, weakest / SCALE_STEP**level)
        size = np.float32(SCALE_STEP**level)
        levels.append((found * size, corners.describe(image, found, roll_rad), np.full(len(found), size)))
        if level != 2:
            yield
    return Features(*map(np.concatenate, zip(*levels, strict=True)))


def _noise_grey(grey: Pixels) -> float:
    """From the chequered part of 2x2 blocks, which edges hardly reach. Blocks that are clipped have no noise."""
    blocks = [
        grey[down:-1:8, across:-1:8][: len(grey) // 8, : grey.shape[1] // 8] for down in (0, 1) for across in (0, 1)
    ]
    chequer = np.abs(blocks[0].astype(np.float32) - blocks[1] - blocks[2] + blocks[3])
    return float(np.minimum(chequer, 12).mean()) / 1.6
