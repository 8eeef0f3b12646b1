"""The default model: the turn between two frames, from the tracker and the network."""

import math

import numpy as np

from ringnavd.common.arrays import Floats, Pixels, Singles
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.runtime import InferenceSession
from ringnavd.heading.sight import NO_MATCH, Sight, Turn
from ringnavd.heading.tracking.inputs import CALIBRATED_LENS_SIGMA, EQUATIONS, SOLUTION
from ringnavd.heading.tracking.mask import Mask
from ringnavd.heading.tracking.pair_geometry import PairGeometry
from ringnavd.heading.tracking.picture import Picture
from ringnavd.heading.tracking.shortcut import Shortcut

KIND_KEY, KIND = "ringnavd.kind", "cells"
INPUTS_KEY = "ringnavd.inputs"
MIN_DISTINCT_CELLS = 3
# No mask is complete: figures change, and a guard hides against a wall of its own shade. So with a mask, a few cells
# that stand still may be what it missed, and it takes this many to show that the camera is still.
MIN_STILL_CELLS, STILL_PX = 20, 1.5
MIN_MOVING_CELLS = 5  # a figure that changes can pass for a small movement of fewer
BLURRED_CELLS = 8  # dirt in front of a plain wall does not change either, but has more edges than this
AT_REST_PX = 1.0
AT_REST_CONFIDENCE = 0.6  # enough for neighbouring frames, and too little to bridge a long gap
CREEP_PX = 0.1  # noise alone gives a still picture less flow
FIXED_PATTERN_SHARE = 0.25  # of the matched cells
UNSURE_LENS_SIGMA = 0.05  # below this, the network's own predicted error covers the lens's bend
LENS_RESIDUAL = 2.0  # times its sigma: the share of a pure rotation's flow that such a lens may leave unexplained
# A lens fitted to these pictures errs mostly where pairs cannot show it, so its flows fit better than its sigma.
UNFITTED_LENS_SIGMA = 0.09  # about that of a field of view
LEAST_LENS_SHARE = 0.5  # with less, Arm and x86 have read a few pairs 0.1° apart
SIGMA_PER_MEAN_ERROR = math.sqrt(2)


class TurnModel:
    wants_colour = False
    never_forward: str | None = None  # why its heading may not be sent to a vehicle

    def __init__(self, camera: Camera, session: InferenceSession) -> None:
        self.geometry = PairGeometry(camera)
        self.lens_grid_px: Floats = self.geometry.lens_grid_px  # the pixels (rows, columns, 2) for `set_lens`
        self.mask: Mask | None = None  # what to leave out of every picture
        self._focal_px, self._lens_sigma = camera.fx, CALIBRATED_LENS_SIGMA
        self._session, self._shortcut = session, Shortcut()
        self._solution, self._verdict = np.zeros((1, len(SOLUTION)), np.float32), np.zeros((2, 1), np.float32)
        self._trust = np.zeros((1, EQUATIONS), np.float32)
        self.measured_in_reverse = False
        self._binding = session.io_binding()  # bound once to these arrays, so that a run copies nothing
        for name, array in self.geometry.inputs.items():
            self._binding.bind_input(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
        for name, array in {"solution": self._solution, "verdict": self._verdict, "trust": self._trust}.items():
            self._binding.bind_output(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)

    def set_lens(self, rays: Singles, focal_px: float, lens_sigma: float) -> None:
        """Use these unit rays for `lens_grid_px`. `lens_sigma` is about the share by which they may be wrong."""
        self._focal_px, self._lens_sigma = focal_px, lens_sigma
        share = min(max(lens_sigma / UNFITTED_LENS_SIGMA, LEAST_LENS_SHARE), 1.0)
        self.geometry.set_lens(rays, focal_px, share * lens_sigma)

    @property
    def parallax_px(self) -> float:
        """About how much of the last pair's flow no rotation explains."""
        return float(self.geometry.unit_rad * self._focal_px)

    def prepare(self, frame: Pixels) -> None:
        """The picture's bands are all that this model needs."""

    def next_turn(self, before: Sight, after: Sight) -> Turn:
        """As `turn`, for each pair of an unbroken stretch that is measured again. It may be a little less exact."""
        quick = self._shortcut.is_open and self.mask is None and self._lens_sigma < UNSURE_LENS_SIGMA
        turn = self.turn(before, after, quick=quick)
        self._shortcut.follow(turn, after.t - before.t, self.geometry.fine_share)
        return turn

    def turn(self, before: Sight, after: Sight, expected_deg: float | None = None, quick: bool = False) -> Turn:
        """The frames are always measured in one fixed order, so swapping them negates the turn bit for bit."""
        self.measured_in_reverse = not before.picture.precedes(after.picture)
        a, b = (after, before) if self.measured_in_reverse else (before, after)
        level_a = a.level_from_camera if a.tilt_known or not b.tilt_known else b.level_from_camera
        level_b = b.level_from_camera if b.tilt_known or not a.tilt_known else a.level_from_camera
        if expected_deg is not None and self.measured_in_reverse:
            expected_deg = -expected_deg
        tilt_known = a.tilt_known and b.tilt_known
        self.geometry.measure(a.picture, b.picture, level_a, level_b, tilt_known, expected_deg, self.mask, quick)
        return self._judge(a.picture, b.picture)

    def second_opinion(self, by_deg: float) -> Turn:
        """Another reading of the last pair, nearer to a turn that is this much greater, if one fits as well."""
        return self._solve() if self.geometry.reconsider(-by_deg if self.measured_in_reverse else by_deg) else NO_MATCH

    def _judge(self, a: Picture, b: Picture) -> Turn:
        """The network's answer, unless what matched may not be the scene."""
        geometry = self.geometry
        distinct = geometry.distinct_cells(max(a.brightest, b.brightest))
        if a.looks_like_noise and b.looks_like_noise and geometry.still_share() > FIXED_PATTERN_SHARE:
            # A sensor's own fixed pattern stands still, and matches perfectly. Gravel that creeps moves as one.
            flow_px = geometry.rotation_flow()[1]
            if flow_px < max(CREEP_PX, 2 * self.parallax_px):
                return NO_MATCH
        scarce = self.mask is not None and distinct < MIN_STILL_CELLS
        if scarce and (geometry.matched_cells < MIN_MOVING_CELLS or geometry.rotation_flow()[1] < STILL_PX):
            return NO_MATCH
        if geometry.matched_cells < BLURRED_CELLS and not self.mask and (change_px := a.change_px(b)) < AT_REST_PX:
            # A camera that lies on the floor sees only a blur, which few cells can match. But none of it changes.
            sigma_deg = math.degrees(max(change_px, CREEP_PX) / self._focal_px) / 2
            return Turn(0.0, sigma_deg, AT_REST_CONFIDENCE, 0.0, np.eye(3), np.array([0.0, 0.0, 1.0]))
        return self._solve() if distinct >= MIN_DISTINCT_CELLS else NO_MATCH

    def _solve(self) -> Turn:
        self.run_network()
        turn_deg, rotation, translation = self.geometry.corrected_motion(self._solution, self.measured_in_reverse)
        (log_error,), (log_odds,) = self._verdict.tolist()
        if not math.isfinite(turn_deg + log_error + log_odds):
            return NO_MATCH
        sigma_deg = SIGMA_PER_MEAN_ERROR * math.exp(min(log_error, 4.0))
        if self._lens_sigma > UNSURE_LENS_SIGMA:
            sigma_deg = math.hypot(sigma_deg, self._lens_doubt_deg(rotation))
        confidence = (1 + math.tanh(log_odds / 2)) / 2
        return Turn(turn_deg, sigma_deg, confidence, math.degrees(self.geometry.unit_rad), rotation, translation)

    def _lens_doubt_deg(self, rotation: Floats) -> float:
        """A turn through a bent lens has the flow of a slide along a wall, and one pair cannot tell which it was."""
        (first, second), (*_, xx, _, yy, weights) = self.matched_rays(), self.matches()
        weights = weights * (xx + yy) / (xx + yy + 4) * self._trust[0, : len(weights)] + 1e-9
        left, _, right = np.linalg.svd((second * weights) @ first.T)
        pure = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
        flow, rest = (weights @ np.linalg.norm(second - rays, axis=0) for rays in (first, pure @ first))
        chance_of_pure = 1 / (1 + (rest / (LENS_RESIDUAL * self._lens_sigma * flow + 1e-12)) ** 4)
        apart_rad = np.linalg.norm(pure - (rotation.T if self.measured_in_reverse else rotation)) / math.sqrt(2)
        return math.degrees(chance_of_pure * apart_rad)

    def run_network(self) -> None:
        self._session.run_with_iobinding(self._binding)

    def matches(self) -> Singles:
        """The last pair's cells, in the order in which it was measured. They do not depend on the lens or the fit.

        The rows are x, y, dx, dy, the xx, xy and yy of the flow's inverse covariance, and a weight from 0 to 1 for
        being a true match of the scene.
        """
        matches: Singles = self.geometry.matches()
        return matches

    def matched_rays(self) -> Singles:
        """The unit rays (2, 3, cells) of `matches` in its first frame and its second, through the lens in use."""
        rays: Singles = self.geometry.matched_rays()
        return rays

    def evidence(self) -> tuple[Singles, Singles, bool]:
        """A copy of what the last turn rests on, for `cell_motion`."""
        return self.matches(), self._trust.copy(), self.measured_in_reverse
