"""Random things that are fixed to a camera. All but the display are an opacity for each pixel, from 0 to 1."""

import math
import string

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from ringnavd.common.arrays import Pixels, Singles
from ringnavd.simulation.textures import log_uniform

Size = tuple[int, int]


def grime(size: Size, rng: np.random.Generator) -> Singles:
    across = int(log_uniform(rng, 4, 20))
    field = Image.fromarray(rng.standard_normal((across * 3 // 4, across), np.float32))
    depth = np.asarray(field.resize(size, Image.Resampling.BICUBIC)) - np.float32(rng.uniform(0.1, 1.3))
    return np.asarray((depth * log_uniform(rng, 1.5, 25)).clip(0, 1) * min(rng.uniform(0.5, 1.3), 1), np.float32)


def blots(size: Size, rng: np.random.Generator) -> Singles:
    """Splashes of mud, or drops."""
    sheet, largest_px = Image.new("L", size), log_uniform(rng, 12, 55)
    for middle in rng.random((rng.integers(3, 24), 2)) * size:
        radii = largest_px * rng.uniform(0.3, 1) * rng.uniform(0.7, 1, 2)
        ImageDraw.Draw(sheet).ellipse([*(middle - radii), *(middle + radii)], 255)
    return _opacity(sheet, log_uniform(rng, 0.6, 5), min(rng.uniform(0.6, 1.3), 1))


def airframe(size: Size, rng: np.random.Generator) -> Singles:
    """Struts, propeller guards, and black bars at the sides."""
    sheet = Image.new("L", size)
    draw = ImageDraw.Draw(sheet)
    for kind in rng.choice(["strut", "guard", "guard", "bars"], rng.integers(1, 4)):
        rim, width_px = rng.permutation(np.array([rng.integers(2), rng.random()])) * size, int(log_uniform(rng, 3, 18))
        if kind == "strut":
            draw.line([*rim, *(rim + rng.normal(0, 70, 2))], 255, width_px)
        elif kind == "guard":
            radii = rng.uniform(40, 100, 2)
            draw.ellipse([*(rim - radii), *(rim + radii)], None, 255, width_px)
        else:
            for x in (0, size[0]):
                draw.line([x, 0, x, size[1]], 255, 5 * width_px)
    return _opacity(sheet, log_uniform(rng, 0.3, 2), 1.0)


def shadow(size: Size, rng: np.random.Generator) -> Singles:
    """The vehicle's own, on the ground below it."""
    sheet, middle, arm_px = Image.new("L", size), rng.uniform(0.2, 0.8, 2) * size, rng.uniform(20, 90)
    draw = ImageDraw.Draw(sheet)
    for angle in np.arange(4) * math.pi / 2 + rng.uniform(0, 7):
        tip = middle + arm_px * np.array([math.cos(angle), math.sin(angle)])
        draw.ellipse([*(tip - arm_px / 2), *(tip + arm_px / 2)], 100)
        draw.line([*middle, *tip], 255, int(arm_px / 6))
    return _opacity(sheet, log_uniform(rng, 0.6, 4), rng.uniform(0.3, 0.85))


def dots(size: Size, rng: np.random.Generator) -> Singles:
    """What a depth camera projects."""
    lit = rng.random(size[::-1]) < log_uniform(rng, 0.002, 0.03)
    spots = _opacity(Image.fromarray(lit.astype(np.uint8) * 255), rng.uniform(0.5, 1.2), 1.0)
    return np.asarray(np.minimum(spots / spots.max() * rng.uniform(0.3, 1.5), 1), np.float32)


class Display:
    """On-screen text, in which the last figure of some words changes at every frame."""

    def __init__(self, size: Size, rng: np.random.Generator) -> None:
        self._rng, self._font = rng, ImageFont.load_default(int(rng.integers(9, 20)))
        letters = list(string.ascii_uppercase + string.digits)
        self._words = [
            (
                tuple(rng.random(2) * size - [20, 8]),
                "".join(rng.choice(letters, rng.integers(2, 9))),
                rng.random() < 0.5,
            )
            for _ in range(rng.integers(2, 11))
        ]

    def over(self, frame: Pixels) -> Pixels:
        picture = Image.fromarray(frame).copy()
        draw = ImageDraw.Draw(picture)
        for place, word, changing in self._words:
            text = f"{word}{self._rng.integers(10)}" if changing else word
            draw.text(place, text, 250, self._font, stroke_width=1, stroke_fill=0)
        return np.array(picture)


def _opacity(sheet: Image.Image, blur_px: float, most: float) -> Singles:
    return np.asarray(sheet.filter(ImageFilter.GaussianBlur(blur_px)), np.float32) * np.float32(most / 255)
