"""Labelled pairs: the network's inputs for two frames of a clip, with the correction that it should find."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Floats
from ringnavd.heading.angles import rotation_matrices
from ringnavd.heading.tracking.pair_geometry import PairGeometry
from ringnavd.heading.tracking.picture import Picture
from ringnavd.training.clips import Clip

UNREPORTED_TILT_RAD = 0.2  # how far the vertical is from the mount's, when no flight controller says


class Pairs(NamedTuple):
    inputs: NDArray[np.float16]  # a row a pair, as in `PairGeometry.packed`
    # The correction (3) and the true vertical (3), the unit, the turn's size, and 1 unless a frame is blank.
    labels: NDArray[np.float32]


class _View(NamedTuple):
    picture: Picture
    world_from_camera: Floats
    level_from_camera: Floats
    tilt_known: bool
    blank: bool


def labelled_pairs(clips: Iterable[Clip], rng: np.random.Generator) -> Pairs:
    """Every pair within each clip of one world, and one between each clip and the next, which seldom overlap."""
    inputs, labels = [], []
    geometry, stranger = None, None
    for clip in clips:
        geometry = geometry or PairGeometry(clip.camera)
        views = list(_views(clip, rng))
        pairs = list(itertools.combinations(views, 2))
        if stranger:  # with one tilt for both, so that only the pictures can tell
            first = views[0]
            stranger = stranger._replace(level_from_camera=first.level_from_camera, tilt_known=first.tilt_known)
            pairs.append((first, stranger))
        stranger = views[-1]
        for a, b in pairs:
            if not a.picture.precedes(b.picture):
                a, b = b, a
            geometry.measure(a.picture, b.picture, a.level_from_camera, b.level_from_camera, a.tilt_known)
            inputs.append(geometry.packed.clip(-6e4, 6e4).astype(np.float16))
            labels.append(_label(geometry, a, b))
    return Pairs(np.array(inputs, np.float16), np.array(labels, np.float32))


def _views(clip: Clip, rng: np.random.Generator) -> Iterator[_View]:
    guess = clip.world_from_camera[0] @ rotation_matrices(rng.normal(0, UNREPORTED_TILT_RAD, 3))
    for index, frame in enumerate(clip.frames):
        level = guess if clip.reported is None else clip.reported[index]
        yield _View(Picture(frame), clip.world_from_camera[index], level, clip.reported is not None, clip.blank)


def _label(geometry: PairGeometry, a: _View, b: _View) -> list[float]:
    truth = b.world_from_camera.T @ a.world_from_camera
    miss = truth @ geometry.rotation.T
    unit_deg, textured = math.degrees(geometry.unit_rad), not (a.blank or b.blank)
    return [*np.degrees(spin_rad(miss)), *b.world_from_camera[2], unit_deg, rotation_size_deg(truth), textured]


def spin_rad(rotation: Floats) -> Floats:
    """Along its axis, twice the tangent of half its angle: the form in which the solvers give a rotation."""
    return np.asarray(2 * (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]] / max(1 + np.trace(rotation), 1e-3))


def rotation_size_deg(rotation: Floats) -> float:
    return math.degrees(math.acos(min(max((np.trace(rotation) - 1) / 2, -1), 1)))
