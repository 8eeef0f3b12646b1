"""The paper's eight degradations. It gives the size of four; the rest, and every detail, are our choice."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ringnavd.common.arrays import Floats, Pixels, Singles
from ringnavd.heading.angles import attitude_matrix, vehicle_from_camera
from ringnavd.sources.base import Footage, Frame

EXPOSURE_SHARE = 0.5  # of the time between frames
MAX_BLUR_SAMPLES = 33
FLICKER_DEPTH = 0.4
DIRTY_SHARE = 0.346
DIRT_GREY = 35
LOW_LIGHT_STOPS = 3
NEAR_DARK_STOPS = 7.64
LOW_CONTRAST_SHARE = 0.2
NOISE_GREY = 1.5
OUTAGE_FRAMES = 24
OUTAGE_START_SHARE = 0.4

Light = NDArray[np.floating[Any]]


class Degrader:
    """Degrades one pass through some footage, the same way each time."""

    def __init__(self, footage: Footage, truth: Callable[[float], float | None]) -> None:
        self._camera, self._truth = footage.lens.camera, truth
        self._vehicle_from_camera = vehicle_from_camera(footage.mount)
        start = int(OUTAGE_START_SHARE * (footage.frame_count or 0))
        self._outage = range(start, start + OUTAGE_FRAMES + 1)  # its first frame is the last good one
        self._rng = np.random.default_rng(0)
        self._previous_attitude: Floats | None = None

    def frames(self, frames: Iterable[Frame], degradation: str) -> Iterator[Frame]:
        changes: dict[str, Callable[[Frame], Pixels]] = {
            "blur": self._blurred,
            "rolling-shutter": self._sheared,
            "flicker": lambda frame: _rounded(frame.pixels * (1 + FLICKER_DEPTH * self._rng.uniform(-1, 1))),
            "dirt": self._dirty,
            "low-light": lambda frame: self._noisy(frame.pixels * 2.0**-LOW_LIGHT_STOPS),
            "low-contrast": self._faded,
        }
        for index, frame in enumerate(frames):
            if degradation in changes:
                pixels = changes[degradation](frame)
            elif degradation == "clean" or index not in self._outage[1:]:
                pixels = frame.pixels
            elif degradation == "near-dark":  # a freeze leaves the pixels as they were
                pixels = self._noisy(frame.pixels * 2.0**-NEAR_DARK_STOPS)
            yield replace(frame, pixels=pixels)

    def _slide_px(self, frame: Frame) -> Floats:
        """How far the true rotation has moved the middle of the picture since the previous frame, right and down."""
        yaw_deg, before = self._truth(frame.t), self._previous_attitude
        roll_deg, pitch_deg = frame.tilt or (0, 0)
        now = None if yaw_deg is None else attitude_matrix(roll_deg, pitch_deg, yaw_deg) @ self._vehicle_from_camera
        self._previous_attitude = now
        if before is None or now is None:
            return np.zeros(2)
        return np.asarray((now.T @ before)[:2, 2] * [self._camera.fx, self._camera.fy])

    def _blurred(self, frame: Frame) -> Pixels:
        smear_px = self._slide_px(frame) * EXPOSURE_SHARE
        count = min(int(np.abs(smear_px).max()) // 2 * 2 + 3, MAX_BLUR_SAMPLES)
        offsets = np.rint(((np.arange(count) + 0.5) / count - 0.5)[:, None] * smear_px).astype(int)
        margin, (height, width) = int(np.abs(offsets).max()), frame.pixels.shape[:2]
        padded, total = _padded(frame.pixels, margin), np.zeros(frame.pixels.shape, np.float32)
        for left, top in offsets + margin:
            total += padded[top : top + height, left : left + width]
        return _rounded(total / count)

    def _sheared(self, frame: Frame) -> Pixels:
        """The rows are read from top to bottom over one frame period, and the middle row is on time."""
        slide_px, (height, width) = self._slide_px(frame), frame.pixels.shape[:2]
        margin, (right, down) = int(np.abs(slide_px).max() / 2) + 1, slide_px.tolist()
        source = (1, -right / height, margin + right / 2, 0, 1 - down / height, margin + down / 2)
        padded = Image.fromarray(_padded(frame.pixels, margin))
        return np.asarray(padded.transform((width, height), Image.Transform.AFFINE, source, Image.Resampling.BILINEAR))

    @cached_property
    def _dirt(self) -> Singles:
        """Opaque blots with soft edges."""
        coarse = Image.fromarray(self._rng.standard_normal((9, 12), np.float32))
        depth = np.asarray(coarse.resize((self._camera.width, self._camera.height), Image.Resampling.BICUBIC))
        return np.asarray((0.5 + 4 * (depth - np.quantile(depth, 1 - DIRTY_SHARE))).clip(0, 1), np.float32)

    def _dirty(self, frame: Frame) -> Pixels:
        dirt = self._dirt if frame.pixels.ndim == 2 else self._dirt[..., None]
        return _rounded(frame.pixels * (1 - dirt) + DIRT_GREY * dirt)

    def _faded(self, frame: Frame) -> Pixels:
        return self._noisy(128 + (frame.pixels - frame.pixels.mean()) * LOW_CONTRAST_SHARE)

    def _noisy(self, light: Light) -> Pixels:
        return with_noise(light, self._rng)


def with_noise(light: Light | Pixels, rng: np.random.Generator) -> Pixels:
    """The same noise in each colour, so that a model that reads grey meets as much as one that reads RGB."""
    noise = rng.standard_normal(light.shape[:2], np.float32) * NOISE_GREY
    return _rounded(light + (noise if light.ndim == 2 else noise[..., None]))


def _rounded(light: Light) -> Pixels:
    return np.rint(light).clip(0, 255).astype(np.uint8)


def _padded(pixels: Pixels, margin: int) -> Pixels:
    return np.pad(pixels, [(margin, margin), (margin, margin), (0, 0)][: pixels.ndim], mode="edge")
