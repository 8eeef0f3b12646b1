"""Short synthetic clips: a random lens, on a randomly mounted camera, on a random manoeuvre."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ringnavd.common.arrays import Floats, Pixels, Singles
from ringnavd.heading.angles import VEHICLE_FROM_LEVEL_CAMERA, attitude_matrix, rotation_matrices
from ringnavd.heading.lens.camera import Camera
from ringnavd.simulation.scene import Renderer, Scene
from ringnavd.simulation.textures import log_uniform
from ringnavd.training.sensor import Sensor
from ringnavd.training.worlds import Wallpapers, random_world

FRAMES_A_CLIP = 4
CLIPS_A_WORLD = 8
FRAME_SIZES = [(320, 240), (320, 240), (324, 244), (368, 240), (384, 216), (272, 272), (240, 320), (288, 208)]
MANOEUVRES = {
    "forward": 0.24,
    "any": 0.22,
    "hover": 0.09,
    "spin": 0.12,
    "orbit": 0.1,
    "carried": 0.11,
    "slide": 0.05,
    "flip": 0.04,
    "still": 0.03,
}
BLANK_SHARE = 0.03


@dataclass(frozen=True)
class Clip:
    camera: Camera  # as its owner believes it to be: no calibration is exact
    frames: list[Pixels]
    world_from_camera: Floats  # (frames, 3, 3), the truth
    reported: Floats | None  # the same as a flight controller would report it, when there is one
    blank: bool  # nothing of the scene is in the frames
    sensor: Sensor
    light: Singles  # the last frame, before the sensor


def world_clips(wallpapers: Wallpapers, seed: int, index: int) -> Iterator[Clip]:
    """Several clips through one lens in one world. The same arguments give the same clips."""
    rng = np.random.default_rng([seed, index])
    scene, renderer = random_world(wallpapers, rng), Renderer(_random_camera(rng))
    believed = _miscalibrated(renderer.camera, rng)
    viewfinder = Renderer(renderer.camera.scaled(0.2, 0.2, renderer.camera.width // 5, renderer.camera.height // 5))
    for _ in range(CLIPS_A_WORLD):
        for _ in range(6):  # bare views are wanted, but fewer of them than chance gives
            start_m, facing = rng.uniform(-0.12, 0.12, 3), _random_facing(rng)
            preview = viewfinder.picture(scene, start_m, facing)
            exposure = 0.4 / (float(preview.mean()) + 0.01)
            corners = np.abs(np.diff(np.diff(preview, axis=0), axis=1)) * exposure > 0.02
            if corners.mean() > 0.25 * rng.random() ** 2 + 0.005:
                yield _clip(scene, renderer, believed, (start_m, facing, exposure), rng)
                break


def _random_camera(rng: np.random.Generator) -> Camera:
    width, height = FRAME_SIZES[rng.integers(len(FRAME_SIZES))]
    fov_deg = rng.uniform(40, 160) if rng.random() < 0.45 else rng.uniform(50, 95)
    camera = Camera.from_fov(width, height, fov_deg)
    if fov_deg > 118 or rng.random() < 0.35:
        focal_px = max(width, height) / math.radians(fov_deg)
        bend = (rng.uniform(-0.03, 0.3 if fov_deg < 130 else 0.05),)
        camera = replace(camera, fx=focal_px, fy=focal_px, distortion_model="equidistant", coefficients=bend)
    dx, dy = rng.normal(0, rng.choice([3, 3, 22]), 2).clip(-50, 50)
    return replace(camera, cx=camera.cx + dx, cy=camera.cy + dy)


def _miscalibrated(camera: Camera, rng: np.random.Generator) -> Camera:
    zoom, stretch, dx, dy, bend = rng.normal(0, [0.002, 0.001, 0.7, 0.7, 0.004]) * rng.choice([0.3, 1, 1, 4])
    bend *= min(camera.fx / 250, 1) ** 2
    return replace(
        camera,
        fx=camera.fx * (1 + zoom),
        fy=camera.fy * (1 + zoom + stretch),
        cx=camera.cx + dx,
        cy=camera.cy + dy,
        coefficients=(camera.coefficients[0] + bend,),
    )


def _clip(
    scene: Scene, renderer: Renderer, believed: Camera, view: tuple[Floats, Floats, float], rng: np.random.Generator
) -> Clip:
    start_m, facing, exposure = view
    camera = renderer.camera
    period_s = log_uniform(rng, 1 / 120, 1 / 4) if rng.random() < 0.4 else log_uniform(rng, 1 / 30, 1 / 4)
    steps = np.cumsum([0, 1, rng.choice([1, 2]), rng.choice([1, 2, 4])]).astype(float)
    steps -= steps.mean()
    glances = camera.rays(rng.random((24, 2)) * [camera.width, camera.height]) @ facing.T
    nearness = float(scene.nearness(start_m, glances).mean()) + 1e-3
    kind = rng.choice(list(MANOEUVRES), p=list(MANOEUVRES.values()))
    spin, travel = _manoeuvre(kind, rng, facing, nearness, period_s)

    # Keep neighbouring frames in sight of each other, and the camera out of the walls.
    view_rad = 2 * math.atan(camera.width / 2 / camera.fx)
    spin *= min(1, 0.3 * view_rad / (np.linalg.norm(spin) + 1e-9))
    speed = float(np.linalg.norm(travel)) + 1e-9
    in_the_way = scene.nearness(start_m, np.array([travel, -travel]) / speed).max()
    travel *= min(1, 0.55 / (speed * np.abs(steps).max() * in_the_way + 1e-9), 0.16 / (speed * nearness))

    unsteady = log_uniform(rng, 0.03, 0.6)
    turned = steps[:, None] * spin + rng.normal(0, unsteady * 0.5, (FRAMES_A_CLIP, 3)) * np.linalg.norm(spin)
    moved = steps[:, None] * travel + rng.normal(0, unsteady * 0.3, (FRAMES_A_CLIP, 3)) * np.linalg.norm(travel)
    attitudes = rotation_matrices(turned) @ facing
    rates = (spin + rng.normal(0, unsteady * 0.5, (FRAMES_A_CLIP, 3)) * np.linalg.norm(spin)) / period_s

    sensor = Sensor(camera.width, camera.height, rng)
    exposure_s = min(log_uniform(rng, 0.002, 0.04), period_s)
    readout_s = min(rng.uniform(0.008, 0.033), period_s) * (rng.random() < 0.55)
    vibration_rad = log_uniform(rng, 1e-4, 2.5e-3) * (rng.random() < 0.15)
    row_times_s = np.linspace(-0.5, 0.5, camera.height)[:, None] * readout_s
    blank = rng.random() < BLANK_SHARE
    frames = []
    for step, position_m, attitude, rate in zip(steps, start_m + moved, attitudes, rates, strict=True):
        rows = attitude
        if readout_s:
            shake = vibration_rad * np.sin(row_times_s * rng.uniform(300, 1500) + rng.uniform(0, 7, 3))
            rows = rotation_matrices(row_times_s * rate + shake) @ attitude
        if blank:
            light = 0.3 + 0.1 * np.sin(sensor.x + step) * np.cos(sensor.y - step)
        else:
            light = renderer.picture(scene, position_m, rows, step * period_s) * exposure
        about_x, about_y, _ = rate @ attitude * exposure_s * camera.fx
        light = light.astype(np.float32)
        frames.append(sensor.compress(sensor.capture(light, np.array([about_y, -about_x]))))
    return Clip(believed, frames, attitudes, _reported(attitudes, rates, period_s, rng), blank, sensor, light)


def _random_facing(rng: np.random.Generator) -> Floats:
    roll_deg, pitch_deg = rng.normal([0, 9], [7, 16]) * rng.choice([0.2, 1, 1])
    kind = rng.random()
    if kind < 0.08:
        pitch_deg = rng.normal(88, 8)
    elif kind < 0.2:
        roll_deg += rng.choice([90, -90, 180, rng.normal(0, 40)])
    elif kind < 0.3:
        pitch_deg = rng.uniform(-35, 65)
    yaw_deg = rng.uniform(0, 360) if rng.random() < 0.7 else rng.normal(rng.choice([0, 180]), 15)
    return np.asarray(attitude_matrix(roll_deg, pitch_deg, yaw_deg) @ VEHICLE_FROM_LEVEL_CAMERA)


def _manoeuvre(
    kind: str, rng: np.random.Generator, facing: Floats, nearness: float, period_s: float
) -> tuple[Floats, Floats]:
    """The rotation vector and the travel in one frame period, in the world's axes."""
    ahead = facing[:, 2]
    tipping = log_uniform(rng, 0.08, 1)
    rate = rng.standard_normal(3) * [tipping, tipping, 1] * math.radians(log_uniform(rng, 2, 70))
    speed_mps = log_uniform(rng, 0.03, 0.8) / nearness
    velocity = rng.standard_normal(3) * [0.7, 0.7, 0.35] * speed_mps
    if kind == "forward":
        level = ahead * [1, 1, rng.choice([0, 0, 1])]
        velocity = velocity * log_uniform(rng, 0.03, 0.6) + level * speed_mps * 1.5
    elif kind == "hover":
        rate, velocity = rate * 0.3, velocity * 0.15
    elif kind == "spin":
        rate, velocity = rate * 0.3 + [0, 0, rng.choice([-1, 1]) * math.radians(rng.uniform(30, 300))], velocity * 0.3
    elif kind == "orbit":  # circling something while looking at it
        rate = rate * 0.3 + np.cross(velocity, ahead) * nearness * rng.uniform(0.4, 1.5)
    elif kind == "carried":  # on an arm or a head, ahead of the axis that it turns about
        velocity = velocity * 0.3 + np.cross(rate, ahead) * rng.uniform(0.03, 0.35)
    elif kind == "slide":
        sideways = np.cross(ahead, [0, 0, rng.choice([-1, 1])]) * rng.uniform(0.3, 1.5) / nearness
        rate, velocity = rate * 0.3, velocity * 0.1 + sideways
    elif kind == "flip":  # about the camera's axis or across it, by up to about 35 degrees between frames
        rate = rate + facing[:, rng.choice([0, 2, 2])] * rng.choice([-1, 1]) * rng.uniform(0.05, 0.3) / period_s
    elif kind == "still":
        rate, velocity = rate * 1e-3, velocity * 1e-3
    return rate * period_s, velocity * period_s


def _reported(attitudes: Floats, rates: Floats, period_s: float, rng: np.random.Generator) -> Floats | None:
    """A flight controller's tilt is late, noisy and measured on a mount that is never quite as configured."""
    kind = rng.random()
    if kind < 0.25:
        return None
    if kind < 0.29:  # stuck
        return np.repeat(attitudes[:1], len(attitudes), axis=0)
    jitter_s = rng.normal(0, log_uniform(rng, 0.0003, 0.02), (len(rates), 1))
    lateness_s = jitter_s + rng.normal(0, rng.choice([0.001, 0.015]))
    noise = rng.normal(0, math.radians(log_uniform(rng, 0.01, 1.2)) * math.sqrt(period_s), rates.shape)
    mount_error = rng.normal(0, math.radians(log_uniform(rng, 0.1, 3) if kind < 0.98 else 40), 3)
    return np.asarray(rotation_matrices(rates * lateness_s + noise) @ attitudes @ rotation_matrices(mount_error))
