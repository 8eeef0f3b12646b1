"""What a cheap camera on a shaking drone does to light before we see it."""

import io
import math
from functools import cache

import numpy as np
from PIL import Image

from ringnavd.common.arrays import Floats, Pixels, Singles
from ringnavd.simulation.textures import log_uniform


class Sensor:
    """One random camera in one random condition. Most are sound, and many have a fault or two."""

    def __init__(self, width: int, height: int, rng: np.random.Generator) -> None:
        self.rng, self.size = rng, (width, height)
        self.x = np.linspace(-1, 1, width, dtype=np.float32)[None]
        self.y = np.linspace(-1, 1, height, dtype=np.float32)[:, None]
        self.softness = rng.choice([0.0, 0.12, 0.25, 0.33])
        self.shake_px = log_uniform(rng, 2, 16) if self.chance(0.15) else 0.0
        self.transmission = 1 - np.float32(rng.choice([0, 0.12, 0.3]) * rng.random()) * (self.x**2 + self.y**2)
        self.overlay: Singles = np.zeros_like(self.transmission)
        if self.chance(0.2):
            self.cover(self.grime(), log_uniform(rng, 0.02, 0.7))
        if self.chance(0.06):
            self.cover(self.airframe(), rng.choice([0.03, 0.2, 1.0]))
        self.propellers = self.chance(0.06)
        self.veil = rng.uniform(0.5, 0.94) if self.chance(0.14) else 0.0
        self.white = 255 * (
            log_uniform(rng, 0.04, 0.3) if self.chance(0.14) and not self.veil else rng.uniform(0.6, 1.6)
        )
        self.exposure_jitter = rng.uniform(0.05, 0.35) if self.chance(0.2) else 0.01
        self.band_depth = rng.uniform(0.02, 0.25) if self.chance(0.14) else 0.0
        self.band_count = log_uniform(rng, 0.7, 7)
        self.noise_grey = log_uniform(rng, 0.25, 3.5 if self.white > 40 else 1.6)
        self.row_noise_grey = self.noise_grey * rng.random() if self.chance(0.1) else 0.0
        if self.chance(0.15):  # noise that is the same in every frame
            self.overlay += self.grain() * (self.noise_grey * rng.uniform(0.1, 0.7) / self.white)
        self.jpeg_quality = int(rng.integers(40, 92)) if self.chance(0.3) else None

    def capture(self, light: Singles, smear_px: Floats) -> Pixels:
        """`smear_px` is how far the picture slides while the shutter is open."""
        rng = self.rng
        light = _smear(light, smear_px + self.shake_px * rng.normal(0, [0.7, 0.4]))
        if self.softness:
            light = _soften(_soften(light, self.softness).T, self.softness).T
        if self.veil:
            light = light * np.float32(1 - self.veil) + np.float32(0.5 * self.veil)
        light = light * self.transmission + self.overlay
        if self.propellers:
            light = light * self.blades()
        bands = 1 + self.band_depth * np.sin(np.pi * self.band_count * self.y + rng.uniform(0, 7))
        grey = light * (bands * self.white * math.exp(rng.normal(0, self.exposure_jitter))).astype(np.float32)
        grey += self.grain() * np.float32(self.noise_grey)
        grey += rng.normal(0.5, self.row_noise_grey, self.y.shape).astype(np.float32)
        frame = np.ascontiguousarray(grey.clip(0, 255), np.uint8)
        if self.jpeg_quality is None:
            return frame
        Image.fromarray(frame).save(packed := io.BytesIO(), "JPEG", quality=self.jpeg_quality)
        return np.array(Image.open(packed))

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def cover(self, opacity: Singles, brightness: float) -> None:
        self.transmission = self.transmission * (1 - opacity)
        self.overlay = self.overlay * (1 - opacity) + opacity * np.float32(brightness)

    def grime(self) -> Singles:
        rng = self.rng
        across = int(log_uniform(rng, 4, 20))
        field = Image.fromarray(rng.standard_normal((across * 3 // 4, across), np.float32))
        depth = np.asarray(field.resize(self.size, Image.Resampling.BICUBIC)) - np.float32(rng.uniform(0.1, 1.3))
        return np.asarray((depth * log_uniform(rng, 1.5, 25)).clip(0, 1) * min(rng.uniform(0.5, 1.3), 1), np.float32)

    def airframe(self) -> Singles:
        """Struts, a lens hood's edge, or an FPV camera's on-screen text."""
        opacity = np.zeros_like(self.transmission)
        for _ in range(self.rng.integers(1, 5)):
            left, top = (self.rng.random(2) * self.size).astype(int)
            part = opacity[top : top + int(log_uniform(self.rng, 6, 80)), left : left + self.rng.integers(10, 120)]
            part[:] = self.rng.random(part.shape[1]) < self.rng.choice([0.5, 1])
        return opacity

    def blades(self) -> Singles:
        """Two blurred propellers reach in from the top corners, at a new angle in every frame."""
        clear = np.ones_like(self.transmission)
        for side in (-1, 1):
            angle, dx, dy = self.rng.uniform(0, math.pi), self.x - side, 2 * self.y + 1.5
            blade = (1 - 7 * np.abs(dx * math.sin(angle) + dy * math.cos(angle))).clip(0, 0.7)
            clear *= 1 - blade * (dx * dx + dy * dy < 0.6)
        return clear

    def grain(self) -> Singles:
        count = self.transmission.size
        start = self.rng.integers(len(_grain()) - count)
        return _grain()[start : start + count].reshape(self.transmission.shape)


@cache
def _grain() -> Singles:
    return np.random.default_rng(0).standard_normal(1 << 22, np.float32)


def _soften(light: Singles, share: float) -> Singles:
    out = light.copy(order="K")
    out[1:-1] += (light[2:] + light[:-2] - 2 * light[1:-1]) * np.float32(share)
    return out


def _smear(light: Singles, smear_px: Floats) -> Singles:
    """Average along a line. Each pass doubles the line, and is symmetric so that the picture stays in place."""
    length_px = float(np.abs(smear_px).max())
    if length_px < 2:
        return light
    height, width = light.shape
    reach = min(length_px, 28) / length_px / 4
    while reach * length_px >= 0.5:
        dx, dy = np.rint(smear_px * reach).astype(int)
        wide = np.pad(light, ((abs(dy),) * 2, (abs(dx),) * 2), mode="edge")
        ahead, behind = (wide[abs(dy) + s * dy :, abs(dx) + s * dx :][:height, :width] for s in (1, -1))
        light = (ahead + behind + light) * np.float32(1 / 3)
        reach /= 2.5
    return light
