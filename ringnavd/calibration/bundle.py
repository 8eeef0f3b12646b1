"""Bundle adjustment: one lens, a pose for each view and a nearness for each cell, by robust least squares.

Nearness is inverse distance, in a unit that makes it about 1. Without it, the parallax of a camera that is swung at
arm's length would pass for a longer focal length.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringnavd.calibration.lens_model import LENS_SIZE, LOG_FOCAL, rays
from ringnavd.calibration.projection import Projection
from ringnavd.calibration.sightings import CELLS, SLOTS, Sightings
from ringnavd.common.arrays import Floats
from ringnavd.heading.angles import rotation_matrices

VIEWS_AT_A_TIME = 8
LOCAL_SIZE = 6 * SLOTS + LENS_SIZE
OUTLIER_SIGMAS = 2.0
NEARNESS_SIGMA = 0.35
NEARNESS_RANGE = (-0.5, 8.0)
STEP_SIGMA = 0.2  # between views that see the same things, in distances to those things
FIXED = 1e-6
LENS_SIGMAS = np.array([1.0, 30.0, 30.0, 0.3, 0.03, FIXED, 0.02])
LARGEST_LENS_STEP = np.array([0.25, 15.0, 15.0, 0.15, 0.05, 0.1, 0.05])
SETTLED_LENS_STEP = np.array([2e-4, 0.05, 0.05, 1e-3, 1e-3, 2e-4, 2e-4])


@dataclass
class Equations:
    """The normal equations, with every nearness eliminated. The poses come first, then the lens."""

    matrix: Floats
    pulls: Floats  # (view, unknown): each view's share of the right-hand side
    miss_squares: Floats  # (view, slot, cell); NaN where nothing was seen
    cost: float = 0.0  # twice the negative log-likelihood, less a constant that depends on the noise


class Snapshot(NamedTuple):
    lens: Floats
    poses: Floats
    nearness: Floats
    noise: float


class Bundle:
    def __init__(self, sightings: Sightings, lens: Floats, stepped: Callable[[], object]) -> None:
        self.sightings, self.lens, self._stepped = sightings, lens.copy(), stepped
        self.count = len(sightings.views)
        self.lens_sigmas, self._usual_lens = LENS_SIGMAS.copy(), lens.copy()
        self.poses = np.tile(np.eye(4), (self.count, 1, 1))  # world from camera
        self.nearness = np.ones((self.count, CELLS))
        self.noise = 10.0  # the typical miss, in the tracker's standard deviations
        for view in range(1, self.count):
            self.poses[view, :3, :3] = self.poses[view - 1, :3, :3] @ self._turn_from_previous(view)

    def adjust(
        self, steps: int, arm: float | None = None, hold_lens: bool = False, pulling: NDArray[np.bool_] | None = None
    ) -> None:
        """Given `arm`, the camera only swings about a point that far behind it. Otherwise it moves freely.

        Slots that are `pulling` are believed however far they miss.
        """
        moving = arm is None
        for _ in range(steps):
            if arm is not None:
                self.poses[:, :3, 3] = arm * self.poses[:, :3, 2]
            equations = self.equations(moving, pulling)
            if hold_lens:
                equations.matrix[-LENS_SIZE:, -LENS_SIZE:] += np.eye(LENS_SIZE) / FIXED**2
            change = np.linalg.solve(equations.matrix, equations.pulls.sum(axis=0))
            change /= max(1.0, np.abs(change[-LENS_SIZE:] / LARGEST_LENS_STEP).max())
            self.lens += change[-LENS_SIZE:]
            self.poses = _motions(change[:-LENS_SIZE].reshape(-1, 6)) @ self.poses
            seen = equations.miss_squares[np.isfinite(equations.miss_squares)]
            noise, self.noise = self.noise, float(np.sqrt(np.median(seen))) + 0.05 if seen.size else self.noise
            del equations  # the largest thing in memory, so never two at once
            self._stepped()
            if (np.abs(change[-LENS_SIZE:]) < SETTLED_LENS_STEP).all() and abs(self.noise / noise - 1) < 0.02:
                return

    def snapshot(self) -> Snapshot:
        return Snapshot(self.lens.copy(), self.poses.copy(), self.nearness.copy(), self.noise)

    def restore(self, snapshot: Snapshot) -> None:
        self.lens, self.poses, self.nearness = (array.copy() for array in snapshot[:3])
        self.noise = snapshot.noise

    def motions(self) -> tuple[Floats, Floats]:
        """The spin and the step from each view to the next, in its own axes. Zero across a break."""
        joined = (np.diff([view.stretch for view in self.sightings.views]) == 0)[:, None]
        moves = np.linalg.inv(self.poses[:-1]) @ self.poses[1:]
        sines = (moves - moves.swapaxes(1, 2))[:, [2, 0, 1], [1, 2, 0]] / 2
        angles = np.arcsin(np.minimum(np.linalg.norm(sines, axis=1, keepdims=True), 1))
        return sines / np.sinc(angles / np.pi) * joined, moves[:, :3, 3] * joined

    def equations(self, moving: bool = True, pulling: NDArray[np.bool_] | None = None) -> Equations:
        """Also moves each nearness to its best value for the present lens and poses."""
        size = 6 * self.count + LENS_SIZE
        out = Equations(np.zeros((size, size)), np.zeros((self.count, size)), np.empty((self.count, SLOTS, CELLS)))
        pulling = np.zeros((self.count, SLOTS), bool) if pulling is None else pulling
        for start in range(0, self.count, VIEWS_AT_A_TIME):
            self._add_views(slice(start, start + VIEWS_AT_A_TIME), moving, pulling, out)
        # The slight hold on every pose only pins down where the world's origin is.
        holds = np.concatenate([np.full(6 * self.count, 1e-2), self.lens_sigmas**-2])
        out.matrix[np.diag_indices(size)] += holds
        out.pulls[:, -LENS_SIZE:] += (self._usual_lens - self.lens) * holds[-LENS_SIZE:] / self.count
        return out

    def _add_views(self, views: slice, moving: bool, pulling: NDArray[np.bool_], out: Equations) -> None:
        others = self.sightings.others[views]
        other_from_world = np.asarray(np.linalg.inv(self.poses[others]), float)
        other_from_view = other_from_world @ self.poses[views, None]
        projection = Projection(self.sightings, views, self.lens, other_from_view)
        nearness, pulled = self.nearness[views], pulling[views, :, None]
        self._settle_nearness(nearness, *projection.misses(nearness), ~pulled)
        misses, by_nearness = projection.misses(nearness)
        squares = np.square(misses).sum(axis=0)
        out.miss_squares[views] = np.where(self.sightings.whiteners[:, views].any(axis=0), squares, np.nan)
        roots = np.sqrt(self._weights(np.where(pulled, 0, squares)))

        # Columns: the slot's spin and step, the lens, and the miss. Rows: two for each cell.
        rows = np.concatenate([projection.slopes(), -misses[None]]) * roots
        by_nearness *= roots
        count, last = len(others), LOCAL_SIZE
        stacked = rows.transpose(2, 3, 0, 1, 4).reshape(count, SLOTS, len(rows), -1)
        products = stacked @ stacked.swapaxes(2, 3)
        shared = (rows * by_nearness).sum(axis=1).transpose(1, 2, 0, 3)
        local = np.zeros((count, last + 1, last + 1))
        firmness = np.square(by_nearness).sum(axis=(0, 2)) + NEARNESS_SIGMA**-2
        # Any step lets the nearnesses soak up noise. Integrating over them, not just fitting them, charges for that.
        out.cost += np.log(firmness).sum() + np.square((nearness - 1) / NEARNESS_SIGMA).sum()
        out.cost += OUTLIER_SIGMAS**2 * np.log1p(squares / (OUTLIER_SIGMAS * self.noise) ** 2).sum()
        doubt = projection.step_slopes() * (roots / np.sqrt(firmness)[:, None])
        doubt = doubt.transpose(2, 3, 0, 1, 4).reshape(count, SLOTS, 3, -1)
        holds = doubt @ doubt.swapaxes(2, 3) + np.eye(3) * (STEP_SIGMA if moving else FIXED) ** -2
        for slot in range(SLOTS):
            columns = np.r_[6 * slot : 6 * slot + 6, 6 * SLOTS : last + 1]
            local[:, columns[:, None], columns] += products[:, slot]
            step = slice(6 * slot + 3, 6 * slot + 6)
            local[:, step, step] += holds[:, slot]
            local[:, step, last:] -= moving * holds[:, slot] @ other_from_view[:, slot, :3, 3:]
        coupling = np.concatenate([shared[:, :, :6].reshape(count, -1, CELLS), shared[:, :, 6:].sum(axis=1)], axis=1)
        coupling[:, last] += (1 - nearness) / NEARNESS_SIGMA**2
        free = (nearness > NEARNESS_RANGE[0]) & (nearness < NEARNESS_RANGE[1])
        local -= coupling * (free / firmness)[:, None] @ coupling.swapaxes(1, 2)

        # A slot's motion is its view's less the other's, each taken in the world's axes.
        spread = np.zeros((count, last, 6 + last))
        spread[:, -LENS_SIZE:, -LENS_SIZE:] = np.eye(LENS_SIZE)
        for slot, adjoint in enumerate(_adjoints(other_from_world).swapaxes(0, 1)):
            spread[:, 6 * slot : 6 * slot + 6, :6] = adjoint
            spread[:, 6 * slot : 6 * slot + 6, 6 * slot + 6 : 6 * slot + 12] = -adjoint
        own = np.arange(self.count)[views, None]
        unknowns = (6 * np.hstack([own, others])[..., None] + np.arange(6)).reshape(count, -1)
        unknowns = np.hstack([unknowns, np.tile(6 * self.count + np.arange(LENS_SIZE), (count, 1))])
        half = spread.swapaxes(1, 2) @ local[:, :last]
        np.add.at(out.matrix, (unknowns[:, :, None], unknowns[:, None]), half[..., :last] @ spread)
        np.add.at(out.pulls, (own, unknowns), half[..., last])

    def _settle_nearness(self, nearness: Floats, misses: Floats, slopes: Floats, counted: NDArray[np.bool_]) -> None:
        square, product, firmness = ((a * b).sum(axis=0) for a, b in [(misses,) * 2, (misses, slopes), (slopes,) * 2])
        change = np.zeros_like(nearness)
        for _ in range(3):
            weights = counted * self._weights(square + change[:, None] * (2 * product + change[:, None] * firmness))
            pull = (1 - nearness) / NEARNESS_SIGMA**2 - (weights * product).sum(axis=1)
            change = pull / ((weights * firmness).sum(axis=1) + NEARNESS_SIGMA**-2)
        np.clip(nearness + change, *NEARNESS_RANGE, out=nearness)

    def _weights(self, miss_squares: Floats) -> Floats:
        return np.asarray(1 / (self.noise**2 + miss_squares / OUTLIER_SIGMAS**2))

    def _turn_from_previous(self, view: int) -> Floats:
        """From the frames in between, which were followed even where the two views themselves do not match."""
        before, after = self.sightings.views[view - 1 : view + 1]
        if self.sightings.others[view - 1, 0] == view:
            trust = np.square(self.sightings.whiteners[:, view - 1, 0]).sum(axis=0)
            return best_rotation(self.lens, self.sightings.places_px[:, view - 1, 0].astype(float), trust)
        across, down = (after.pan_px - before.pan_px) / np.exp(self.lens[LOG_FOCAL]) * (before.stretch == after.stretch)
        return rotation_matrices(np.array([down, -across, 0]))


def best_rotation(lens: Floats, places_px: Floats, certainty: Floats) -> Floats:
    """The first view's axes from the second's, for cells at x and y in the first, then x and y in the second."""
    first, second = rays(lens, *places_px[:2]), rays(lens, *places_px[2:])
    weights = trust = certainty / (certainty + 4)
    for _ in range(3):
        left, _, right = np.linalg.svd(first * weights @ second.T)
        rotation = left * [1, 1, np.linalg.det(left @ right)] @ right
        weights = trust / (1 + np.square(first - rotation @ second).sum(axis=0) / 0.02**2)
    return np.asarray(rotation)


def _adjoints(poses: Floats) -> Floats:
    """Each takes a spin and a step into the pose's axes."""
    rotations, out = poses[..., :3, :3], np.zeros((*poses.shape[:-2], 6, 6))
    out[..., :3, :3] = out[..., 3:, 3:] = rotations
    out[..., 3:, :3] = np.cross(poses[..., :3, 3:], rotations, axis=-2)
    return out


def _motions(twists: Floats) -> Floats:
    out = np.tile(np.eye(4), (len(twists), 1, 1))
    out[:, :3, :3] = rotation_matrices(twists[:, :3])
    out[:, :3, 3:] = rotation_matrices(twists[:, :3] / 2) @ twists[:, 3:, None]
    return out
