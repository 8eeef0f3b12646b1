"""Corridors that go on for ever, round corners, and never come back."""

import bisect
import itertools
import math
from dataclasses import dataclass

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.simulation import textures
from ringnavd.simulation.scene import Scene, SceneBuilder
from ringnavd.simulation.site import Pose, Sway, blank_paint, random_paint, side_stream

UP = np.array([0.0, 0, 1])
SPEED_MPS = 0.8
HEIGHT_M = 2.7
CORNER_M = 1.3  # the tour turns over this distance on each side of a corner
CORNER_CUT = np.linspace(-0.8, 0.8, 9)  # its track is the mean of the middle line at these distances, in metres
WALL_PATTERNS = [textures.clutter, textures.clutter, textures.fittings, textures.fittings, textures.plaster]
PATTERNS = [*WALL_PATTERNS, textures.tiles, textures.tiles]
LEGS_IN_SIGHT = 2  # each way; the rest are not built, so legs that cross far apart do no harm


@dataclass(frozen=True)
class _Leg:
    start_m: Floats
    along_m: float  # the distance flown at its start
    length_m: float
    yaw_deg: float
    seed: int

    @property
    def ahead(self) -> Floats:
        return np.array([math.cos(math.radians(self.yaw_deg)), math.sin(math.radians(self.yaw_deg)), 0])

    @property
    def left(self) -> Floats:
        return np.cross(UP, self.ahead)


class Corridors:
    """Corners turn by 90°, less up to `crooked_deg`. Only poses near the latest one of the tour can be rendered."""

    def __init__(self, rng: np.random.Generator, crooked_deg: float = 0.0) -> None:
        self._atlas = textures.atlas([pattern(rng) for pattern in PATTERNS])
        self._half_width_m, self._crooked_deg = rng.uniform(0.9, 1.4), crooked_deg
        self._sway = Sway(rng)
        self._plan = side_stream(rng)
        self._legs = [_Leg(np.array([-3.0, 0, 0]), -3.0, rng.uniform(12, 30), 0.0, int(rng.integers(2**32)))]
        self._turns_deg = [0.0, 0.0]
        self._present = 0
        self._built: tuple[int, Scene] | None = None

    def tour(self, t_s: float) -> Pose:
        along_m = SPEED_MPS * t_s
        self._present = self._leg_at(along_m)
        legs = self._legs[max(self._present - 1, 0) : self._present + 2]
        yaw_deg = legs[0].yaw_deg
        for before, after in itertools.pairwise(legs):
            share = min(max((along_m - after.along_m) / (2 * CORNER_M) + 0.5, 0), 1)
            yaw_deg += (after.yaw_deg - before.yaw_deg) * share * share * (3 - 2 * share)
        ends_m = np.array([leg.start_m for leg in legs] + [legs[-1].start_m + legs[-1].length_m * legs[-1].ahead])
        marks_m = [leg.along_m for leg in legs] + [legs[-1].along_m + legs[-1].length_m]
        x_m, y_m = (
            float(np.interp(along_m + CORNER_CUT, marks_m, ends_m[:, axis]).mean())
            + 0.2 * self._sway.wave(axis, t_s, 9.1 + axis)
            for axis in range(2)
        )
        glance_deg = 12 * math.sin(2 * math.pi * t_s / 13.1) + 4 * math.sin(2 * math.pi * t_s / 4.7)
        return self._sway.pose(t_s, x_m, y_m, yaw_deg + glance_deg)

    def scene(self, pose: Pose) -> Scene:
        if self._built is None or self._built[0] != self._present:
            self._leg_at(self._legs[self._present].along_m)
            builder = SceneBuilder(self._atlas)
            shown = range(max(self._present - LEGS_IN_SIGHT, 0), self._present + LEGS_IN_SIGHT + 1)
            for index in shown:
                self._build_leg(builder, index, closed=index == shown[0])
            self._built = self._present, builder.build()
        return self._built[1]

    def _leg_at(self, along_m: float) -> int:
        """Plans as many more legs as it takes to build what can be seen from there."""
        while len(self._legs) <= LEGS_IN_SIGHT + 1 or self._legs[-LEGS_IN_SIGHT - 1].along_m <= along_m:
            last, plan = self._legs[-1], self._plan
            side = plan.choice([-1, 1])
            if all(side * turn_deg > 0 for turn_deg in self._turns_deg[-2:]):
                side = -side  # a third corner the same way would cross a leg that is in sight
            self._turns_deg.append(float(side * (90 - plan.uniform(0, self._crooked_deg))))
            start_m, yaw_deg = last.start_m + last.length_m * last.ahead, last.yaw_deg + self._turns_deg[-1]
            seed = int(plan.integers(2**32))
            self._legs.append(_Leg(start_m, last.along_m + last.length_m, plan.uniform(8, 30), yaw_deg, seed))
        return max(bisect.bisect(self._legs, along_m, key=lambda leg: leg.along_m) - 1, 0)

    def _mitre_m(self, index: int) -> Floats:
        """From the middle of a leg's start to where its left wall meets the last leg's."""
        left, before = self._legs[index].left, self._legs[max(index - 1, 0)].left
        return np.asarray(self._half_width_m * (left + before) / (1 + left @ before))

    def _build_leg(self, builder: SceneBuilder, index: int, closed: bool) -> None:
        leg = self._legs[index]
        rng = np.random.default_rng(leg.seed)
        start_mitre, end_mitre = self._mitre_m(index), self._mitre_m(index + 1)
        if closed:
            builder.panel(leg.start_m - start_mitre, 2 * start_mitre, HEIGHT_M * UP, blank_paint(0.4))
        for side in (-1, 1):
            texture = int(rng.integers(len(WALL_PATTERNS)))
            paint = random_paint(rng, texture, rng.uniform(4, 9), rng.uniform(0.4, 0.6))
            across = leg.length_m * leg.ahead + side * (end_mitre - start_mitre)
            wall_m, length_m = leg.start_m + side * start_mitre, float(np.linalg.norm(across))
            builder.panel(wall_m, across, HEIGHT_M * UP, paint)
            for along_m in np.linspace(0.6, length_m - 1.5, 2 + int(length_m / 6)):  # doors and notice boards
                foot_m = wall_m + (along_m + rng.uniform(-0.4, 0.4)) * leg.ahead - side * 0.02 * leg.left
                bottom_m, top_m = (0.0, 2.05) if rng.random() < 0.6 else (1.0, 1.8)
                paint = random_paint(rng, int(rng.integers(len(WALL_PATTERNS))), 2.0, rng.uniform(0.2, 0.8))
                builder.panel(foot_m + bottom_m * UP, 0.9 * leg.ahead, (top_m - bottom_m) * UP, paint)
        lift_m = 0.002 * (index % 2)  # neighbouring legs overlap at their corner
        corner_m = leg.start_m - self._half_width_m * (leg.ahead + leg.left)
        along, across = (leg.length_m + 2 * self._half_width_m) * leg.ahead, 2 * self._half_width_m * leg.left
        for level, (height_m, brightness) in enumerate(((lift_m, 0.35), (HEIGHT_M - lift_m, 0.7))):
            paint = random_paint(rng, len(WALL_PATTERNS) + level, 3, brightness)
            builder.panel(corner_m + height_m * UP, along, across, paint)
