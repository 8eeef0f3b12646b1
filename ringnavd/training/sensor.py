"""What a cheap camera on a shaking drone does to light before we see it."""

import io
import math
from functools import cache

import numpy as np
from PIL import Image

from ringnavd.common.arrays import Floats, Pixels, Singles
from ringnavd.simulation.textures import log_uniform
from ringnavd.training import obstructions

CODEC_BLOCK_PX = 16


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
        self.obstructed = False  # by something that stands still in the picture
        if self.chance(0.1):
            self.cover(obstructions.grime(self.size, rng), log_uniform(rng, 0.02, 0.7))
        if self.chance(0.09):
            self.cover(obstructions.blots(self.size, rng), log_uniform(rng, 0.02, 0.7))
        if self.chance(0.07):
            self.cover(obstructions.airframe(self.size, rng), rng.choice([0.03, 0.2, 1.0]))
        if self.chance(0.02):
            self.cover(obstructions.shadow(self.size, rng), 0.0)
        if self.chance(0.02):
            self.cover(obstructions.dots(self.size, rng), rng.uniform(0.6, 1.5))
        self.analogue = rng.uniform(0.2, 1.3) if self.chance(0.06) else 0.0  # how weak the link is
        self.display = obstructions.Display(self.size, rng) if self.chance(0.6 if self.analogue else 0.05) else None
        self.obstructed |= self.display is not None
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
        self.skip_grey = 0.0  # a block that changes by less than this is not sent
        self.decoded: Pixels | None = None
        if self.chance(0.07):
            self.jpeg_quality, self.skip_grey = int(log_uniform(rng, 6, 50)), log_uniform(rng, 1, 9) * self.chance(0.7)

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
        frame = self.display.over(frame) if self.display else frame
        return self.transmit(frame) if self.analogue else frame

    def transmit(self, frame: Pixels) -> Pixels:
        """Over an analogue link, rows slip sideways and flicker, and a few are lost in snow."""
        rng, (width, height) = self.rng, self.size
        slips_px = rng.normal(0, 0.6 * self.analogue, (height, 1)).round().astype(int)
        grey = np.take_along_axis(frame, (np.arange(width) + slips_px).clip(0, width - 1), axis=1).astype(np.float32)
        grey += (self.grain() + rng.standard_normal((height, 1), np.float32)) * np.float32(3.5 * self.analogue)
        for top in rng.integers(0, height, rng.poisson(2 * self.analogue)):
            rows = grey[top : top + rng.integers(1, 12)]
            rows += rng.normal(rng.random() * (128 - rows), rng.uniform(10, 70))
        return grey.clip(0, 255).astype(np.uint8)

    def compress(self, frame: Pixels) -> Pixels:
        """Call it for each frame of a clip, in order."""
        if self.jpeg_quality is None:
            return frame
        Image.fromarray(frame).save(packed := io.BytesIO(), "JPEG", quality=self.jpeg_quality)
        decoded = np.array(Image.open(packed))
        if self.skip_grey and self.decoded is not None:
            change = Image.fromarray(np.abs(decoded - self.decoded.astype(np.float32))).reduce(CODEC_BLOCK_PX)
            skipped = (np.asarray(change) < self.skip_grey).repeat(CODEC_BLOCK_PX, 0).repeat(CODEC_BLOCK_PX, 1)
            decoded = np.where(skipped[: frame.shape[0], : frame.shape[1]], self.decoded, decoded)
        self.decoded = decoded
        return decoded

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def cover(self, opacity: Singles, brightness: float) -> None:
        self.obstructed = True
        self.transmission = self.transmission * (1 - opacity)
        self.overlay = self.overlay * (1 - opacity) + opacity * np.float32(brightness)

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
