"""Rooms to fly in. Their furniture stands clear of a circle of 1.6 m about the origin."""

import math

import numpy as np

from ringnavd.simulation import textures
from ringnavd.simulation.scene import Scene, SceneBuilder
from ringnavd.simulation.site import Pose, Sway, blank_paint, random_paint, side_stream

HEIGHT_M = 2.9
FURNITURE = 11
FURNITURE_DISTANCES_M = (2.3, 3.1)
PATTERNS = [*[textures.clutter] * 4, textures.fittings, textures.tiles]
CEILING_PATTERN = PATTERNS.index(textures.tiles)


class Room:
    """Four square walls and furniture.

    The options change one thing and keep the rest of the seed's room: `moved_share` of the furniture stands elsewhere,
    `relit` changes the light on each surface by up to that share, and `wallpaper_seed` takes another room's patterns.
    """

    def __init__(
        self, rng: np.random.Generator, moved_share: float = 0.0, relit: float = 0.0, wallpaper_seed: int | None = None
    ) -> None:
        changes = side_stream(rng)
        patterns = [pattern(rng) for pattern in PATTERNS]
        if wallpaper_seed is not None:
            other = np.random.default_rng(wallpaper_seed)
            patterns = [pattern(other) for pattern in PATTERNS]
        builder = SceneBuilder(textures.atlas(patterns))
        self._walls(builder, rng)
        self._furniture(builder, rng, changes, moved_share)
        self._scene = builder.build().relit(changes, relit)
        self._sway = Sway(rng)

    def scene(self, pose: Pose) -> Scene:
        return self._scene

    def tour(self, t_s: float) -> Pose:
        return self._sway.wander(t_s)

    def _walls(self, builder: SceneBuilder, rng: np.random.Generator) -> None:
        walls = [random_paint(rng, side, 6.5, rng.uniform(0.45, 0.6)) for side in range(4)]
        size_m, yaw_rad = [*rng.uniform(6.5, 9, 2), HEIGHT_M], rng.uniform(0, 7)
        floor, ceiling = random_paint(rng, 1, 5.3, 0.35), random_paint(rng, CEILING_PATTERN, 3, 0.7)
        builder.box([0, 0, HEIGHT_M / 2], size_m, yaw_rad, [*walls, floor, ceiling])

    def _furniture(
        self, builder: SceneBuilder, rng: np.random.Generator, changes: np.random.Generator, moved_share: float
    ) -> None:
        moved = changes.permutation(FURNITURE) < round(moved_share * FURNITURE)
        bearings = np.linspace(0, 2 * math.pi, FURNITURE, endpoint=False) + rng.uniform(0, 0.4, FURNITURE)
        for bearing, is_moved in zip(bearings, moved, strict=True):
            distance_m, height_m = rng.uniform(*FURNITURE_DISTANCES_M), rng.uniform(0.5, 2.0)
            texture = int(rng.integers(CEILING_PATTERN))
            paints = [random_paint(rng, texture, 2.5, rng.uniform(0.25, 0.65)) for _ in range(6)]
            size_m, yaw_rad = [*rng.uniform(0.3, 0.9, 2), height_m], rng.uniform(0, 7)
            if is_moved:
                bearing, yaw_rad = changes.uniform(0, 2 * math.pi, 2)
                distance_m = changes.uniform(*FURNITURE_DISTANCES_M)
            centre = [distance_m * math.cos(bearing), distance_m * math.sin(bearing), height_m / 2]
            builder.box(centre, size_m, yaw_rad, paints)


class CrookedRoom(Room):
    """Five to seven walls at no common angle, with a floor and a ceiling that show no axes."""

    def _walls(self, builder: SceneBuilder, rng: np.random.Generator) -> None:
        count = int(rng.integers(5, 8))
        bearings = (np.arange(count) + rng.uniform(-0.2, 0.2, count)) * 2 * math.pi / count + rng.uniform(0, 7)
        corners = rng.uniform(4.8, 6.2, (count, 1)) * np.c_[np.cos(bearings), np.sin(bearings), np.zeros(count)]
        for side, corner in enumerate(corners):
            paint = random_paint(rng, side % 4, 6.5, rng.uniform(0.45, 0.6))
            builder.panel(corner, corners[(side + 1) % count] - corner, [0, 0, HEIGHT_M], paint)
        for height_m, brightness in ((0, 0.35), (HEIGHT_M, 0.7)):
            builder.panel([-7, -7, height_m], [14, 0, 0], [0, 14, 0], blank_paint(brightness))


class TwinWalls(Room):
    """An empty square room whose four walls are the same."""

    def _walls(self, builder: SceneBuilder, rng: np.random.Generator) -> None:
        paints = [*[random_paint(rng, 0, 6, 0.5)] * 4, *[blank_paint(0.4)] * 2]
        builder.box([0, 0, HEIGHT_M / 2], [6, 6, HEIGHT_M], 0, paints)

    def _furniture(
        self, builder: SceneBuilder, rng: np.random.Generator, changes: np.random.Generator, moved_share: float
    ) -> None:
        pass


class Exhibit(Room):
    """A stack of boxes in the middle of a room. The tour circles it from 1 m away, facing it."""

    RADIUS_M = 1.35  # the boxes take up the rest

    def _furniture(
        self, builder: SceneBuilder, rng: np.random.Generator, changes: np.random.Generator, moved_share: float
    ) -> None:
        super()._furniture(builder, rng, changes, moved_share)
        self._rate_dps = rng.choice([-1, 1]) * rng.uniform(8, 25)
        bottom_m = 0.0
        for height_m in (rng.uniform(0.7, 0.9), *rng.uniform(0.25, 0.45, 2)):
            paints = [random_paint(rng, int(rng.integers(4)), 1.5, rng.uniform(0.3, 0.65)) for _ in range(6)]
            size_m = [*rng.uniform(0.45, 0.8, 2), height_m]
            builder.box([0, 0, bottom_m + height_m / 2], size_m, rng.uniform(0, 7), paints)
            bottom_m += height_m

    def tour(self, t_s: float) -> Pose:
        bearing_deg = float(self._rate_dps * t_s)
        bearing = math.radians(bearing_deg)
        x_m, y_m = -self.RADIUS_M * math.cos(bearing), -self.RADIUS_M * math.sin(bearing)
        return self._sway.pose(t_s, x_m, y_m, bearing_deg + 3 * math.sin(2 * math.pi * t_s / 4.3))
