"""Footage through the estimator, one step a frame."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ringnavd.common.arrays import Floats, Pixels, Singles
from ringnavd.config import Config
from ringnavd.daemon.estimators import new_footage_estimator
from ringnavd.heading.angles import attitude_matrix
from ringnavd.heading.estimate import Estimate, State
from ringnavd.heading.estimator import HeadingEstimator
from ringnavd.places.keeper import PlaceKeeper
from ringnavd.places.open_place import Phase
from ringnavd.replay.logs.logged_footage import LoggedFootage
from ringnavd.sources.base import Footage, Frame, ShownHeading
from ringnavd.sources.tilt import Tilt


@dataclass(frozen=True, slots=True)
class Step:
    """The reference is the flight log, or else the footage's truth. Its fields are None where it says nothing."""

    estimate: Estimate
    tilt: Tilt | None
    reference_yaw_deg: float | None  # turned so that it starts equal to ours
    reference_heading_deg: float | None  # to show beside ours: a log's own once we have a north, else turned likewise
    log_heading_deg: float | None

    @property
    def has_yaw(self) -> bool:
        """The first usable frame has one by definition."""
        return self.estimate.state in (State.TRACKING, State.STARTING)

    @property
    def world_from_vehicle(self) -> Floats:
        roll_deg, pitch_deg = self.tilt or (0, 0)
        return attitude_matrix(roll_deg, pitch_deg, self.estimate.yaw_deg)


class Replay:
    """Making one loads and checks the model. `steps` may be run once."""

    def __init__(self, footage: Footage, config: Config, warn: Callable[[str], None], use_tilt: bool = True) -> None:
        self.footage, self.config, self._warn, self._use_tilt = footage, config, warn, use_tilt
        self.estimator = new_footage_estimator(config, footage.lens.camera, footage.mount)
        self.has_log, self._truth = isinstance(footage, LoggedFootage), footage.truth()
        self.reference_name = "log" if self.has_log else "true" if self._truth else None
        self._reference_zero_deg: float | None = None
        self._heading_shift_deg, self._has_north = 0.0, False
        self._colour_frames: Iterator[Frame] | None = None
        self._colour_frame: Frame | None = None

    def steps(self, heading_deg: float | None = None, places: PlaceKeeper | None = None) -> Iterator[Step]:
        """North comes from `heading_deg`, else from a place that has been stored, else from the recording."""
        status = places and places.status()
        if heading_deg is not None:
            shown = deque([ShownHeading(-np.inf, heading_deg, True)])
        else:
            shown = deque([] if status and status["phase"] is not Phase.EMPTY else self.footage.shown_headings())
        skip = self._warn if self.config.skip_bad_frames else None
        for frame in self.footage.frames(self.estimator.wants_colour, skip, self._warn):
            tilt = frame.tilt if self._use_tilt else None
            estimate = self.estimator.update(frame.pixels, frame.t, *(tilt or ()))
            while shown and shown[0].t <= frame.t:
                self._start_from(shown.popleft(), estimate)
            if isinstance(self.estimator, HeadingEstimator):
                if places:
                    places.observe(self.estimator)
                estimate = self.estimator.estimate or estimate
            yield self._step(estimate, tilt)

    def colour_pixels(self, t: float) -> Pixels:
        """The frame of the newest step. It is decoded apart, so that asking for it changes no estimate."""
        self._colour_frames = self._colour_frames or self.footage.frames(colour=True, skip=lambda problem: None)
        while self._colour_frame is None or self._colour_frame.t < t:
            self._colour_frame = next(self._colour_frames)
        return self._colour_frame.pixels

    def cells(self) -> Singles:
        """The newest step's `cell_motion`, in pixels of the frame. The AI-deck's model shows none."""
        if not isinstance(self.estimator, HeadingEstimator):
            return np.empty((0, 5), np.float32)
        cells, frame, picture = (
            self.estimator.cell_motion().copy(),
            self.footage.lens.camera,
            self.estimator.picture_camera,
        )
        scale = np.array([frame.width / picture.width, frame.height / picture.height])
        cells[:, :2], cells[:, 2:4] = (cells[:, :2] + 0.5) * scale - 0.5, cells[:, 2:4] * scale
        return cells

    def _start_from(self, shown: ShownHeading, estimate: Estimate) -> None:
        if shown.north_set and isinstance(self.estimator, HeadingEstimator):
            self.estimator.set_heading(shown.heading_deg)
        else:  # the same number, with no claim that it is from north
            self._heading_shift_deg = shown.heading_deg - estimate.heading_deg

    def _step(self, estimate: Estimate, tilt: Tilt | None) -> Step:
        self._has_north |= estimate.north_set
        if self._heading_shift_deg and not self._has_north:
            estimate = replace(estimate, heading_deg=(estimate.heading_deg + self._heading_shift_deg) % 360 % 360)
        true_deg = self._truth(estimate.t) if self._truth else None
        if true_deg is None:
            return Step(estimate, tilt, None, None, None)
        if self._reference_zero_deg is None:
            self._reference_zero_deg = true_deg - estimate.yaw_deg
        yaw_deg = true_deg - self._reference_zero_deg
        log_heading_deg = -true_deg % 360 % 360 if self.has_log else None  # a log's yaw is from north
        turned_deg = (estimate.heading_deg + estimate.yaw_deg - yaw_deg) % 360
        return Step(
            estimate,
            tilt,
            yaw_deg,
            log_heading_deg if self.has_log and self._has_north else turned_deg,
            log_heading_deg,
        )
