"""Follows the frames, and keeps a view each time that the picture has moved far enough."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ringnavd.common.arrays import Floats, Pixels
from ringnavd.heading.estimate import Estimate, State
from ringnavd.heading.estimator import HeadingEstimator
from ringnavd.heading.lens.camera import GUESS_SIGMAS, Camera

MAX_VIEWS = 160
SPACING = 0.1  # between views, in picture widths: over a shorter step, sliding passes for turning
FIRST_VIEWS, FIRST_SPACING = 10, 0.035  # so that a short clip gives a few pairs
TERM_REACHES = np.array([[1.0], [0.35], [0.35]])  # a roll or an approach counts by its flow this far from the middle


class View(NamedTuple):
    grey: Pixels
    stretch: int  # views of one stretch were followed from one to the next without a break
    pan: Floats  # how far the middle of the picture has slid across and down since the start, in picture widths


def sweep(views: Sequence[View]) -> Floats:
    """The widest unbroken pan across, and the widest down. It does not depend on the lens."""
    stretches = (np.array([view.pan for view in group]) for _, group in groupby(views, lambda view: view.stretch))
    return np.asarray(np.max([np.ptp(pans, axis=0) for pans in stretches], axis=0))


class Collector:
    """`views` are those of the widest sweep so far. Memory does not grow with the footage."""

    def __init__(self, guess: Camera, roll_deg: float = 0.0) -> None:
        """The guess serves to follow the frames. Only their size and the shape of their pixels reach the result."""
        self.estimator = HeadingEstimator(replace(guess, sigmas=GUESS_SIGMAS), mount=(roll_deg, 0, 0))
        self.views: list[View] = []
        self.newest: View | None = None
        self.frames = self.unfollowed_frames = 0
        self._recent: deque[View] = deque(maxlen=MAX_VIEWS)
        self._stretch, self._pan, self._widest = 0, np.zeros(2), 0.0
        self._flow_since_view = np.zeros((3, 2))

    @property
    def has_plenty(self) -> bool:
        """The views are nearly all of one long turn, so more footage could not do better."""
        return len(self.views) == MAX_VIEWS and self._widest > 0.7 * SPACING * MAX_VIEWS

    def add(self, frame: Pixels, t: float) -> Estimate:
        estimator = self.estimator
        last, before = estimator.estimate, estimator.sight
        estimate, sight = estimator.update(frame, t), estimator.sight
        self.frames += 1
        self.unfollowed_frames += estimate.state in (State.DARK, State.LOST)
        if last and before and sight and sight is not before:
            if last.state is not State.TRACKING and estimate.epoch != last.epoch:
                self._stretch += 1
                self._keep(sight.picture.grey)
            else:
                if self.newest is None and last.state is State.STARTING:
                    self._keep(before.picture.grey)
                self._follow(sight.picture.grey)
        return estimate

    def _follow(self, grey: Pixels) -> None:
        camera, cells = self.estimator.picture_camera, self.estimator.cell_motion()
        places = (cells[:, :2] - (camera.width / 2, camera.height / 2)) / camera.width
        terms, weights = np.column_stack([np.ones(len(cells)), places]), cells[:, 4:]
        flow = TERM_REACHES * np.linalg.lstsq(terms * weights, cells[:, 2:4] * weights / camera.width, rcond=1e-3)[0]
        self._pan = self._pan + flow[0]
        self._flow_since_view += flow
        # Half a step ahead, so that the spacing is right on average at any frame rate.
        moved = np.linalg.norm(self._flow_since_view + flow / 2)
        if moved > (FIRST_SPACING if len(self._recent) < FIRST_VIEWS else SPACING):
            self._keep(grey)

    def _keep(self, grey: Pixels) -> None:
        self.newest, self._flow_since_view = View(grey, self._stretch, self._pan), np.zeros((3, 2))
        self._recent.append(self.newest)
        if (width := float(sweep(self._recent).max())) >= self._widest:
            self.views, self._widest = list(self._recent), width
