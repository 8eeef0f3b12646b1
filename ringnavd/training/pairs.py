"""Labelled pairs: the network's inputs for two frames of a clip, with the correction that it should find."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Floats
from ringnavd.heading.angles import rotation_matrices
from ringnavd.heading.tracking.inputs import CALIBRATED_LENS_SIGMA, CELLS
from ringnavd.heading.tracking.mask import Mask, Tally
from ringnavd.heading.tracking.pair_geometry import PairGeometry
from ringnavd.heading.tracking.picture import Picture
from ringnavd.training.clips import Clip
from ringnavd.training.wrong_lenses import WrongLens

UNREPORTED_TILT_RAD = 0.2  # how far the vertical is from the mount's, when no flight controller says
WRONG_LENS_SHARE = 0.4  # of the clips
MASKED_SHARE, EMPTIED_SHARE = 0.65, 0.4  # of those with something fixed to the camera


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
    """Every pair within each clip of one world, and one between each clip and the next, which seldom overlap.

    Where something is fixed to the camera, there is also a pair in which the scene has gone from behind it.
    """
    inputs, labels = [], []
    geometry, stranger = None, None
    for clip in clips:
        camera = clip.camera
        if geometry is None:
            geometry = PairGeometry(camera)
            rays = camera.rays(geometry.lens_grid_px)
        lens = WrongLens(camera, rng) if rng.random() < WRONG_LENS_SHARE else None
        if lens:
            geometry.set_lens(lens.rays(rays).astype(np.float32), lens.focal_px, lens.sigma)
        else:
            geometry.set_lens(rays.astype(np.float32), camera.focal_px, CALIBRATED_LENS_SIGMA)
        views = list(_views(clip, rng))
        first, pairs = views[0], list(itertools.combinations(views, 2))
        if stranger:  # with one tilt for both, so that only the pictures can tell
            stranger = stranger._replace(level_from_camera=first.level_from_camera, tilt_known=first.tilt_known)
            pairs.append((first, stranger))
        stranger = views[-1]
        if clip.sensor.obstructed and rng.random() < EMPTIED_SHARE:
            nothing = np.full_like(clip.light, rng.choice([0.0, rng.uniform(0.1, 0.8)]))
            pairs.append(
                (first, first._replace(picture=Picture(clip.sensor.capture(nothing, np.zeros(2))), blank=True))
            )
        mask = _learned_mask(clip, rng) if clip.sensor.obstructed and rng.random() < MASKED_SHARE else None
        for a, b in pairs:
            if not a.picture.precedes(b.picture):
                a, b = b, a
            geometry.measure(a.picture, b.picture, a.level_from_camera, b.level_from_camera, a.tilt_known, None, mask)
            inputs.append(geometry.packed.clip(-6e4, 6e4).astype(np.float16))
            labels.append(_label(geometry, a, b, lens))
    return Pairs(np.array(inputs, np.float16), np.array(labels, np.float32))


def _views(clip: Clip, rng: np.random.Generator) -> Iterator[_View]:
    guess = clip.world_from_camera[0] @ rotation_matrices(rng.normal(0, UNREPORTED_TILT_RAD, 3))
    for index, frame in enumerate(clip.frames):
        level = guess if clip.reported is None else clip.reported[index]
        yield _View(Picture(frame), clip.world_from_camera[index], level, clip.reported is not None, clip.blank)


def _learned_mask(clip: Clip, rng: np.random.Generator) -> Mask | None:
    """From a few other views through the same sensor, so it is as patchy as a real one."""
    shifts_px = rng.integers(-100, 100, (rng.integers(3, 8), 2))
    lights = (np.roll(clip.light, shift_px, (1, 0)) for shift_px in shifts_px)
    pictures = [Picture(clip.sensor.capture(light, np.zeros(2))) for light in lights]
    tally = Tally(pictures[0])
    for (a, b), flow_px in zip(itertools.pairwise(pictures), np.diff(shifts_px, axis=0), strict=True):
        tally.add_movement(a, b, np.repeat(flow_px[:, None], CELLS, 1).astype(np.float32))
    return tally.mask(pictures[0])


def _label(geometry: PairGeometry, a: _View, b: _View, lens: WrongLens | None) -> list[float]:
    truth = b.world_from_camera.T @ a.world_from_camera
    truth = lens.apparent(truth) if lens else truth
    miss = truth @ geometry.rotation.T
    unit_deg, textured = math.degrees(geometry.unit_rad), not (a.blank or b.blank)
    return [*np.degrees(spin_rad(miss)), *b.world_from_camera[2], unit_deg, rotation_size_deg(truth), textured]


def spin_rad(rotation: Floats) -> Floats:
    """Along its axis, twice the tangent of half its angle: the form in which the solvers give a rotation."""
    return np.asarray(2 * (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]] / max(1 + np.trace(rotation), 1e-3))


def rotation_size_deg(rotation: Floats) -> float:
    return math.degrees(math.acos(min(max((np.trace(rotation) - 1) / 2, -1), 1)))
