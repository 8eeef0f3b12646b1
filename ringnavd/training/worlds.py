"""Random places to fly in: rooms, corridors, halls and open ground, papered with photographs and patterns."""

import math
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from ringnavd.common.arrays import Singles
from ringnavd.errors import InputError
from ringnavd.simulation import textures
from ringnavd.simulation.scene import Paint, Scene, SceneBuilder
from ringnavd.simulation.textures import log_uniform

PANORAMA_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff"}
PANORAMA_SIZE = (2048, 1024)
MAX_PANORAMAS = 400
CUTS_A_PANORAMA = 3
PATTERNS = [textures.clutter, textures.plaster, textures.tiles, textures.tiles, textures.stripes, textures.fittings]
PATTERN_ROUNDS = 16
CRAMPED_SHARE = 0.12  # of the rooms: little but a near, flat wall, along which sliding looks most like turning


@dataclass(frozen=True)
class Wallpapers:
    atlas: textures.Atlas
    photograph_count: int  # these come first, then the patterns

    @cached_property
    def checksum(self) -> str:
        return f"{zlib.crc32(self.atlas.data):08x}"


def load_wallpapers(folder: Path, seed: int) -> Wallpapers:
    paths = sorted(path for path in folder.glob("*") if path.suffix.lower() in PANORAMA_SUFFIXES)
    if not paths:
        raise InputError(
            f"{folder} holds no panoramas: expected files ending in {', '.join(sorted(PANORAMA_SUFFIXES))}"
        )
    rng = np.random.default_rng(seed)
    chosen = rng.permutation(len(paths))[:MAX_PANORAMAS]
    photographs = [textures.atlas(_cuts(paths[index], rng)) for index in chosen]
    patterns = [textures.atlas([pattern(rng) for pattern in PATTERNS]) for _ in range(PATTERN_ROUNDS)]
    return Wallpapers(np.concatenate(photographs + patterns), len(photographs) * CUTS_A_PANORAMA)


def _cuts(path: Path, rng: np.random.Generator) -> list[Singles]:
    try:
        with Image.open(path) as image:
            grey = np.asarray(image.convert("F").resize(PANORAMA_SIZE, Image.Resampling.BILINEAR))
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the panorama {path}: {error}") from None
    corners = rng.integers((200, 0), (440, PANORAMA_SIZE[0] - textures.SIDE), (CUTS_A_PANORAMA, 2))
    return [grey[top : top + textures.SIDE, left : left + textures.SIDE] for top, left in corners]


def random_world(wallpapers: Wallpapers, rng: np.random.Generator) -> Scene:
    """A scene with free space about the origin, where the camera flies. Up is +z."""
    return _Decorator(wallpapers, rng).world()


class _Decorator:
    def __init__(self, wallpapers: Wallpapers, rng: np.random.Generator) -> None:
        self.wallpapers, self.rng = wallpapers, rng
        self.builder = SceneBuilder(wallpapers.atlas)
        self.blank_share = rng.choice([0.0, 0.15, 0.4, 0.7])
        self.pattern_share = rng.choice([0.15, 0.4, 0.85])
        self.floor_m = -log_uniform(rng, 0.3, 2.0)

    def world(self) -> Scene:
        rng = self.rng
        if rng.random() < 0.8:
            self.room()
        else:
            self.open_ground()
        if rng.random() < 0.2:
            for _ in range(rng.integers(1, 6)):  # people, who walk
                x, y = self.spot(1.0, 5.0)
                walk = [*rng.normal(0, 0.7, 2), 0]
                self.builder.box([x, y, self.floor_m + 0.85], [0.5, 0.3, 1.7], rng.uniform(0, 7), self.paints(1), walk)
        return self.builder.build()

    def room(self) -> None:
        rng = self.rng
        reach = np.array([log_uniform(rng, 0.9, 9) for _ in range(4)])  # ahead, behind, left, right
        if rng.random() < 0.3:
            reach = np.array([rng.uniform(3, 25), rng.uniform(3, 25), rng.uniform(0.6, 1.6), rng.uniform(0.6, 1.6)])
        cramped = rng.random() < CRAMPED_SHARE
        if cramped:
            reach = rng.uniform(0.5, 1.4, 4) * rng.choice([[1, 1, 5, 5], [5, 5, 1, 1]])
        ceiling_m = max(self.floor_m + log_uniform(rng, 2.3, 6), 0.6)
        high, low = np.array([reach[0], reach[2], ceiling_m]), np.array([-reach[1], -reach[3], self.floor_m])
        walls = self.paints(float(np.sqrt(reach.mean())) * 3, alike=rng.random() < 0.3)
        self.builder.box((high + low) / 2, high - low, 0, walls)
        for _ in range(
            rng.integers(0, 4 if cramped else 16)
        ):  # doors, cupboards, beams and lamps, against a wall or the ceiling
            centre, size = rng.uniform(low, high), np.array([log_uniform(rng, 0.2, 2.2) for _ in range(3)])
            axis = rng.integers(3)
            centre[axis] = high[axis] if axis == 2 or rng.random() < 0.5 else low[axis]
            size[axis] = log_uniform(rng, 0.02, 0.6)
            lamp = axis == 2 and rng.random() < 0.6
            self.builder.box(centre, size, 0, [Paint(0, 1, rng.uniform(1, 3), 0)] * 6 if lamp else self.paints(2))
        for _ in range(0 if cramped else rng.choice([0, 3, 8, 16])):
            self.furniture(min(float(reach.max()), 6))

    def open_ground(self) -> None:
        rng = self.rng
        self.floor_m *= rng.choice([1, 1, 8])
        horizon_m = log_uniform(rng, 40, 600)
        paints = self.paints(horizon_m * 1.5)
        paints[4] = self.paint(-6 * self.floor_m, blank=False)
        self.builder.box([0, 0, self.floor_m + horizon_m / 2], [2 * horizon_m, 2 * horizon_m, horizon_m], 0, paints)
        for _ in range(rng.integers(0, 14)):  # buildings and trunks
            x, y = self.spot(2, 40)
            width_m, height_m = math.hypot(x, y) * log_uniform(rng, 0.03, 0.7), log_uniform(rng, 1, 15)
            centre = [x, y, self.floor_m + height_m / 2]
            self.builder.box(centre, [width_m, width_m, height_m], rng.uniform(0, 7), self.paints(math.hypot(x, y)))
        sway_mps = rng.choice([0, 0.1])
        for _ in range(rng.choice([0, 0, 150])):  # leaves
            x, y = self.spot(1.5, 10)
            across, up = rng.normal(0, 0.2, (2, 3))
            self.builder.panel([x, y, rng.uniform(-1, 3)], across, up, self.paint(3), rng.normal(0, sway_mps, 3))

    def furniture(self, reach_m: float) -> None:
        rng, builder = self.rng, self.builder
        x, y = self.spot(0.8, max(reach_m, 1.0))
        yaw_rad, paints = rng.uniform(0, 7), self.paints(1.5)
        width_m, depth_m = np.minimum([log_uniform(rng, 0.04, 1.6) for _ in range(2)], 0.9 * math.hypot(x, y))
        if rng.random() < 0.6:
            height_m = rng.uniform(0.3, 2.3)
            builder.box([x, y, self.floor_m + height_m / 2], [width_m, depth_m, height_m], yaw_rad, paints)
            return
        side_m, top_m = min(1.5, 0.9 * math.hypot(x, y)), self.floor_m + 0.75  # a table with things on it
        builder.box([x, y, top_m], [side_m, side_m, 0.04], yaw_rad, paints)
        for dx, dy in rng.uniform(-side_m / 3, side_m / 3, (3, 2)):
            builder.box([x + dx, y + dy, top_m - 0.38], [0.04, 0.04, 0.75], yaw_rad, paints)
            size = rng.uniform(0.04, 0.35, 3)
            builder.box([x + dy, y - dx, top_m + size[2] / 2], size, rng.uniform(0, 7), self.paints(0.8))

    def spot(self, nearest_m: float, furthest_m: float) -> tuple[float, float]:
        distance_m, bearing = log_uniform(self.rng, nearest_m, furthest_m), self.rng.uniform(0, 2 * math.pi)
        return distance_m * math.cos(bearing), distance_m * math.sin(bearing)

    def paints(self, repeat_m: float, alike: bool = False) -> list[Paint]:
        return [self.paint(repeat_m)] * 6 if alike else [self.paint(repeat_m) for _ in range(6)]

    def paint(self, repeat_m: float, blank: bool | None = None) -> Paint:
        photographs, total = self.wallpapers.photograph_count, len(self.wallpapers.atlas)
        kind, pick, bare, size, brightness, contrast, u, v, slope_u, slope_v = self.rng.random(10).tolist()
        texture = photographs + pick * (total - photographs) if kind < self.pattern_share else pick * photographs
        blank = bare < self.blank_share if blank is None else blank
        return Paint(
            int(texture),
            repeat_m * 0.35 * 4**size,
            0.12 + 0.55 * brightness,
            0.08 * contrast**2 if blank else 0.3 + 0.9 * contrast,
            (u, v),
            (0.8 * slope_u - 0.4, 0.8 * slope_v - 0.4),
        )
