"""Repeating textures: made from a seed, or cut from photographs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Singles

SIDE = 512
FULL_SCALE = 127  # a texel runs from minus this to this

Atlas = NDArray[np.int8]  # a row a texture: its levels of detail end to end


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def atlas(pictures: Sequence[Singles]) -> Atlas:
    rows = []
    for picture in pictures:
        level = picture - picture.mean()
        level = np.clip(level * (FULL_SCALE / (2.5 * level.std() + 0.25 * np.abs(level).max() + 1e-6)), -127, 127)
        levels = [level]
        while len(level) > 1:
            for axis in (0, 1):  # a 1-3-3-1 filter, which wraps round as the texture does
                wide = 3 * (level + np.roll(level, -1, axis)) + np.roll(level, 1, axis) + np.roll(level, -2, axis)
                level = wide.take(np.arange(0, wide.shape[axis], 2), axis) / 8
            levels.append(level)
        rows.append(np.concatenate([level.ravel() for level in levels]).round().astype(np.int8))
    return np.stack(rows)


def clutter(rng: np.random.Generator) -> Singles:
    """Overlapping rectangles and discs of every size, whose statistics are close to a photograph's."""
    picture = np.zeros((SIDE, SIDE), np.float32)
    sizes = np.minimum(rng.uniform(3, 9) / np.sqrt(rng.random(int(log_uniform(rng, 150, 1500)))) ** 1.5, 220)
    for size in np.sort(sizes)[::-1]:
        width, height = (size * rng.uniform(0.4, 1.6, 2)).astype(int) + 1
        x, y = rng.integers(0, SIDE, 2)
        part = picture[y : y + height, x : x + width]
        if rng.random() < 0.7:
            part[:] = rng.normal()
        else:
            rows, columns = np.ogrid[: part.shape[0], : part.shape[1]]
            part[(2 * columns / width - 1) ** 2 + (2 * rows / height - 1) ** 2 < 1] = rng.normal()
    return picture


def plaster(rng: np.random.Generator) -> Singles:
    """Cloudy noise, sometimes drawn out into a grain."""
    down, across = np.fft.fftfreq(SIDE)[:, None], np.fft.rfftfreq(SIDE) * rng.choice([1, 1, 8])
    spectrum = np.fft.rfft2(rng.standard_normal((SIDE, SIDE), np.float32))
    return np.fft.irfft2(spectrum / (np.hypot(down, across) + 0.004) ** rng.uniform(0.8, 1.6)).astype(np.float32)


def tiles(rng: np.random.Generator) -> Singles:
    """Tiles, bricks or planks with thin joints."""
    width, height = rng.choice([32, 64, 128, 256, 512], 2)
    y, x = np.indices((SIDE, SIDE))
    x = (x + y // height % 2 * rng.choice([0, width // 2])) % SIDE
    shades = rng.normal(0, rng.choice([0, 0.03, 0.4]), (16, 16))[y // height, x // width]
    joint = rng.integers(2, 6)
    return np.asarray(np.where((x % width < joint) | (y % height < joint), rng.choice([-1, -1, 1]), shades), np.float32)


def stripes(rng: np.random.Generator) -> Singles:
    period = rng.choice([16, 32, 64, 128])
    return np.tile(np.arange(SIDE) % period < period * rng.uniform(0.1, 0.6), (SIDE, 1)).astype(np.float32)


def fittings(rng: np.random.Generator) -> Singles:
    """A bare surface with a few doors, frames and switches on it."""
    picture = np.zeros((SIDE, SIDE), np.float32)
    for _ in range(rng.integers(2, 12)):
        x, y = rng.integers(0, SIDE - 8, 2)
        width, height, rim = int(log_uniform(rng, 5, 250)), int(log_uniform(rng, 5, 350)), rng.integers(2, 7)
        picture[y : y + height, x : x + width] = rng.normal()
        picture[y + rim : y + max(height - rim, 0), x + rim : x + max(width - rim, 0)] = rng.normal(0, 0.5)
    return picture
