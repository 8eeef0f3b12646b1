"""Synthetic windows of 24 frames, as the paper trains on: no degradations and no repeated frames."""

import math
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from ringnavd.common.arrays import Floats, Pixels, Singles
from ringnavd.heading.angles import VEHICLE_FROM_LEVEL_CAMERA, attitude_matrix
from ringnavd.heading.lens.camera import Camera
from ringnavd.simulation.scene import Renderer, Scene
from ringnavd.simulation.textures import log_uniform
from ringnavd.training.worlds import Wallpapers, random_world

FRAMES_A_WINDOW = 24
WINDOWS_A_WORLD = 2
NOISE_GREY = 1.5  # at most; a sound sensor's


@dataclass(frozen=True)
class Windows:
    frames: Pixels  # (windows, 24, side, side), grey
    turns_deg: Singles  # (windows, 23), about the camera's own vertical, counter-clockwise
    fovs_deg: Singles  # (windows,)

    def __len__(self) -> int:
        return len(self.frames)

    def batch(self, size: int, rng: np.random.Generator) -> "Windows":
        """Random windows, each perhaps mirrored, upside down, backwards or in negative."""
        chosen = rng.integers(len(self), size=size)
        frames, turns_deg = [], []
        for index in chosen:
            across, down, onward, shade = rng.choice([1, -1], 4)
            window = self.frames[index, ::onward, ::down, ::across]
            frames.append(window if shade > 0 else ~window)
            turns_deg.append(self.turns_deg[index, ::onward] * np.float32(across * onward))
        return Windows(np.stack(frames), np.stack(turns_deg), self.fovs_deg[chosen])

    def part(self, start: int, stop: int) -> "Windows":
        return Windows(self.frames[start:stop], self.turns_deg[start:stop], self.fovs_deg[start:stop])


def render_windows(wallpapers: Wallpapers, seed: tuple[int, ...], worlds: int, side: int, crop: float = 1) -> Windows:
    """Frames of `side` pixels square. With `crop` under 1 they show only that share of the lens's width."""
    count = worlds * WINDOWS_A_WORLD
    windows = Windows(
        np.empty((count, FRAMES_A_WINDOW, side, side), np.uint8),
        np.empty((count, FRAMES_A_WINDOW - 1), np.float32),
        np.empty(count, np.float32),
    )
    noise = np.random.default_rng(seed).standard_normal(4 * windows.frames[0].size, np.float32)
    for world in tqdm(range(worlds), desc=f"rendering {side}x{side}", unit="world", disable=None):
        rng = np.random.default_rng([*seed, world + 1])
        scene, renderer = random_world(wallpapers, rng), Renderer(_squeezed_camera(side, crop, rng))
        fov_deg = renderer.camera.fov_deg
        for index in range(world * WINDOWS_A_WORLD, (world + 1) * WINDOWS_A_WORLD):
            positions_m, attitudes = max(
                (_flight(scene, rng) for _ in range(2)), key=lambda f: _detail(scene, renderer, *f)
            )
            light = np.stack([renderer.picture(scene, *pose) for pose in zip(positions_m, attitudes, strict=True)])
            light *= np.float32(rng.uniform(80, 140) / (light.mean() + 0.01))
            start = rng.integers(len(noise) - light.size)
            light += noise[start : start + light.size].reshape(light.shape) * np.float32(NOISE_GREY * rng.random())
            windows.frames[index] = light.clip(0, 255, out=light)
            windows.turns_deg[index], windows.fovs_deg[index] = own_turns_deg(attitudes), fov_deg
    return windows


def own_turns_deg(world_from_camera: Floats) -> Floats:
    """The part of each step's rotation vector that lies along the camera's up axis."""
    steps = world_from_camera[:-1].transpose(0, 2, 1) @ world_from_camera[1:]
    angles = np.arccos(((np.trace(steps, axis1=1, axis2=2) - 1) / 2).clip(-1, 1))
    return np.asarray(np.degrees((steps[:, 2, 0] - steps[:, 0, 2]) / 2 / np.sinc(angles / np.pi)))


def _squeezed_camera(side: int, crop: float, rng: np.random.Generator) -> Camera:
    """The lens of a wide frame that has been squeezed into a square."""
    focal_px = side / crop / 2 / math.tan(math.radians(rng.uniform(50, 110)) / 2)
    return Camera(side, side, focal_px, focal_px * rng.uniform(1.2, 1.7), (side - 1) / 2, (side - 1) / 2)


def _flight(scene: Scene, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Positions and attitudes of a camera that runs at 10 to 30 Hz, at a stride of 1 or 2."""
    period_s = log_uniform(rng, 1 / 30, 1 / 10) * rng.choice([1, 2])
    times_s = (np.arange(FRAMES_A_WINDOW) - FRAMES_A_WINDOW / 2) * period_s

    def sway(rate: float) -> Floats:
        """A smooth wander whose rate of change is about `rate`."""
        speeds_radps, phases = np.array([1.0, 3, 8]) * rng.uniform(0.5, 1.5, 3), rng.uniform(0, 7, 3)
        waves = np.sin(times_s[:, None] * speeds_radps + phases) - np.sin(phases)
        return np.asarray(waves @ (rng.normal(0, [0.9, 0.7, 0.4]) * rate / speeds_radps))

    rate_dps = log_uniform(rng, 6, 90)
    tipping_dps = min(rate_dps * log_uniform(rng, 0.1, 0.9), 20)
    yaws_deg = rng.uniform(0, 360) + rng.normal(0, 0.7 * rate_dps) * times_s + sway(0.7 * rate_dps)
    rolls_deg, pitches_deg = rng.normal(0, 4) + sway(tipping_dps), rng.normal(6, 12) + sway(tipping_dps)
    angles_deg = zip(rolls_deg, pitches_deg, yaws_deg, strict=True)
    attitudes = np.array([attitude_matrix(*angles) for angles in angles_deg]) @ VEHICLE_FROM_LEVEL_CAMERA

    ahead = attitudes[:, :, 2] * [1, 1, 0]
    speed_mps = log_uniform(rng, 0.05, 1)
    positions_m = np.cumsum(ahead, axis=0) * period_s * speed_mps * rng.choice([0, 1])
    positions_m += np.stack([sway(share * speed_mps) for share in (0.25, 0.25, 0.12)], axis=1)
    positions_m -= positions_m.mean(axis=0)
    distances_m = np.linalg.norm(positions_m, axis=1) + 1e-9
    to_the_wall = distances_m * scene.nearness(np.zeros(3), positions_m / distances_m[:, None])
    return positions_m * min(1, 0.6 / (to_the_wall.max() + 1e-9)), attitudes


def _detail(scene: Scene, renderer: Renderer, positions_m: Floats, attitudes: Floats) -> float:
    """How much there is to see half way along a flight. Of two flights, the barer is not rendered."""
    picture = renderer.picture(scene, positions_m[FRAMES_A_WINDOW // 2], attitudes[FRAMES_A_WINDOW // 2])
    return float(np.sqrt(np.abs(np.diff(picture[::4, ::4])) / (picture.mean() + 0.01)).mean())
