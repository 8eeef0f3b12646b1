"""A world of flat panels, and the picture that a camera takes of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ringnavd.common.arrays import Floats, Singles
from ringnavd.heading.lens.camera import Camera
from ringnavd.simulation import raster
from ringnavd.simulation.textures import FULL_SCALE, Atlas

TILE_PX = 16
CORNER_SIGNS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
STILL = (0.0, 0.0, 0.0)
LIGHT = slice(5, 8)  # of a row of `Scene.paints`: the brightness at the corner, and its change along each edge

Vector = Floats | Sequence[float]


class Paint(NamedTuple):
    texture: int  # its row in the atlas
    repeat_m: float
    brightness: float  # 1 is white at the usual exposure
    contrast: float  # 0 is blank
    offset: tuple[float, float] = (0.0, 0.0)  # in repeats
    shading: tuple[float, float] = (0.0, 0.0)  # the change of brightness along each edge, as a share of it


class SceneBuilder:
    def __init__(self, textures: Atlas) -> None:
        self._textures = textures
        self._geometry: list[tuple[Vector, ...]] = []
        self._paints: list[Paint] = []

    def panel(self, corner: Vector, across: Vector, up: Vector, paint: Paint, velocity: Vector = STILL) -> None:
        self._geometry.append((corner, across, up, velocity))
        self._paints.append(paint)

    def box(self, centre: Vector, size: Vector, yaw_rad: float, paints: list[Paint], velocity: Vector = STILL) -> None:
        """Four sides, then the bottom and the top, with a paint for each."""
        half = np.asarray(size) / 2
        cos, sin = math.cos(yaw_rad), math.sin(yaw_rad)
        corners = np.c_[CORNER_SIGNS * half[:2] @ [[cos, sin], [-sin, cos]], np.full(4, -half[2])] + centre
        up = np.array([0, 0, 2 * half[2]])
        for side in range(4):
            self.panel(corners[side], corners[(side + 1) % 4] - corners[side], up, paints[side], velocity)
        for level in range(2):
            across, along = corners[1] - corners[0], corners[3] - corners[0]
            self.panel(corners[0] + level * up, across, along, paints[4 + level], velocity)

    def build(self) -> "Scene":
        corners, across, up, velocities = np.array(self._geometry).transpose(1, 0, 2)
        table = np.array([(*paint[:4], *paint.offset, *paint.shading) for paint in self._paints])
        texture, repeat_m, brightness, contrast = table[:, :4].T
        repeats = np.linalg.norm([across, up], axis=2).T / repeat_m[:, None]
        slopes = table[:, 6:] * brightness[:, None]
        paints = np.c_[texture, repeats, table[:, 4:6], brightness - slopes.sum(1) / 2, slopes, contrast / FULL_SCALE]
        inverses = np.linalg.inv(np.stack([np.cross(across, up), across, up], axis=2))
        return Scene(corners, velocities, inverses, paints.astype(np.float32), self._textures)


@dataclass(frozen=True)
class Scene:
    corners: Floats
    velocities: Floats
    inverses: Floats  # for each panel, takes a vector to its parts along the normal and the two edges
    paints: Singles
    textures: Atlas

    def relit(self, rng: np.random.Generator, share: float) -> "Scene":
        """Under other lamps: each panel is up to this share brighter or darker, and unevenly so."""
        paints = self.paints.copy()
        light = paints[:, LIGHT]
        slopes = light[:, :1] * rng.uniform(-share, share, (len(light), 2)) / 2
        light += np.c_[-slopes.sum(axis=1) / 2, slopes]
        light *= 1 + rng.uniform(-share, share, (len(light), 1))
        return replace(self, paints=paints)

    def joined(self, other: "Scene") -> "Scene":
        """With the panels of another scene that has the same textures."""
        parts = ("corners", "velocities", "inverses", "paints")
        return replace(self, **{name: np.r_[getattr(self, name), getattr(other, name)] for name in parts})

    def forms(self, position_m: Floats, t_s: float) -> Singles:
        """Each panel as `raster` wants it, seen from this position."""
        offsets = self.inverses @ (self.corners + self.velocities * t_s - position_m)[..., None]
        height = np.where(np.abs(offsets[:, :1]) < 1e-9, 1e-9, offsets[:, :1])
        nearness = self.inverses[:, :1] / height
        forms = np.concatenate([nearness, self.inverses[:, 1:] - offsets[:, 1:] * nearness], axis=1)
        return forms.reshape(-1, 9).astype(np.float32)

    def nearness(self, position_m: Floats, directions: Floats) -> Floats:
        """One over the distance to the first panel along each unit direction (n, 3)."""
        near, u, v = (self.forms(position_m, 0).reshape(-1, 3, 3) @ directions.T).transpose(1, 0, 2)
        return np.asarray(np.where((np.minimum(u, v) >= 0) & (np.maximum(u, v) <= near), near, 0).max(axis=0))


class Renderer:
    """Takes pictures through one lens. A picture is light, with 1 for white, before any sensor has seen it."""

    def __init__(self, camera: Camera) -> None:
        self.camera = camera
        columns, rows = (np.arange(float(side + -side % TILE_PX)) for side in (camera.width, camera.height))
        rays = camera.rays(np.dstack(np.meshgrid(columns, rows)))
        self._rays = np.ascontiguousarray(rays.transpose(2, 0, 1), np.float32)

    def picture(self, scene: Scene, position_m: Floats, world_from_camera: Floats, t_s: float = 0.0) -> Singles:
        """`world_from_camera` is one rotation, or one for each row of the frame."""
        rows = np.empty((self._rays.shape[1], 9), np.float32)
        rows[: self.camera.height] = world_from_camera.reshape(-1, 9)
        rows[self.camera.height :] = rows[self.camera.height - 1]
        out = np.empty(self._rays.shape[1:], np.float32)
        raster.draw(self._rays, rows, scene.forms(position_m, t_s), scene.paints, scene.textures, out)
        return out[: self.camera.height, : self.camera.width]
