"""Footage through the estimator, one step a frame."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ringnavd.common.arrays import Floats, Pixels, Singles
from ringnavd.config import Config
from ringnavd.daemon.estimators import new_footage_estimator
from ringnavd.errors import InputError
from ringnavd.heading.angles import attitude_matrix
from ringnavd.heading.beliefs import Beliefs, TiltBelief, TiltOrigin
from ringnavd.heading.estimate import Estimate, State
from ringnavd.heading.estimator import HeadingEstimator
from ringnavd.places.keeper import PlaceKeeper
from ringnavd.places.open_place import Phase
from ringnavd.replay.logs.logged_footage import LoggedFootage
from ringnavd.sources.base import Footage, Frame, ShownHeading
from ringnavd.sources.tilt import Tilt

TAKEN_AS_LEVEL = TiltBelief(TiltOrigin.MOUNT, 0.0, 0.0, 30.0)
KEPT_WARNINGS = 2000


@dataclass(frozen=True, slots=True)
class Step:
    """The reference is the flight log, or else the footage's truth. Its fields are None where it says nothing."""

    estimate: Estimate
    tilt: TiltBelief
    heading_sigma_deg: float  # north's once there is one, since the estimate's own is of the yaw since the start
    reference_yaw_deg: float | None  # turned so that it starts equal to ours
    reference_heading_deg: float | None  # to show beside ours: a log's own once we have a north, else turned likewise
    log_heading_deg: float | None

    @property
    def has_yaw(self) -> bool:
        """The first usable frame has one by definition."""
        return self.estimate.state in (State.TRACKING, State.STARTING)

    @property
    def world_from_vehicle(self) -> Floats:
        return attitude_matrix(self.tilt.roll_deg, self.tilt.pitch_deg, self.estimate.yaw_deg)


class Replay:
    """Making one loads and checks the model. `steps` may be run once."""

    def __init__(self, footage: Footage, config: Config, warn: Callable[[str], None], use_tilt: bool = True) -> None:
        self.footage, self.config, self._say, self._use_tilt = footage, config, warn, use_tilt
        self.warnings: list[tuple[float, str]] = []  # each with the time of the frame before it
        self._t, self._told = -np.inf, set[str]()
        self.estimator = new_footage_estimator(config, footage.lens.camera, footage.mount)
        self.has_log, self._truth = isinstance(footage, LoggedFootage), footage.truth()
        self.reference_name = "log" if self.has_log else "true" if self._truth else None
        self._reference_zero_deg: float | None = None
        self._heading_shift_deg, self._has_north = 0.0, False
        self._colour_frames: Iterator[Frame] | None = None
        self._colour_frame: Frame | None = None

    def steps(self, heading_deg: float | None = None, places: PlaceKeeper | None = None) -> Iterator[Step]:
        """North comes from `heading_deg`, else from a place that has been stored, else from the recording."""
        shown = deque(self._headings_to_show(heading_deg, places))
        skip = self._warn if self.config.skip_bad_frames else None
        for frame in self.footage.frames(self.estimator.wants_colour, skip, self._warn):
            self._t, tilt = frame.t, frame.tilt if self._use_tilt else None
            estimate = self.estimator.update(frame.pixels, frame.t, *(tilt or ()))
            while shown and shown[0].t <= frame.t:
                self._start_from(shown.popleft(), estimate)
            if isinstance(self.estimator, HeadingEstimator):
                if places:
                    places.observe(self.estimator)
                estimate = self.estimator.estimate or estimate
                for warning in self.estimator.beliefs.warnings:
                    if warning not in self._told:
                        self._told.add(warning)
                        self._warn(f"At {frame.t:.1f} s: {warning}")
            yield self._step(estimate, self._tilt_used(tilt))

    def beliefs(self) -> Beliefs | None:
        """The AI-deck's model has none."""
        return self.estimator.beliefs if isinstance(self.estimator, HeadingEstimator) else None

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
        frame, picture = self.footage.lens.camera, self.estimator.picture_camera
        cells = self.estimator.cell_motion().copy()
        scale = np.array([frame.width / picture.width, frame.height / picture.height])
        cells[:, :2], cells[:, 2:4] = (cells[:, :2] + 0.5) * scale - 0.5, cells[:, 2:4] * scale
        return cells

    def _warn(self, message: str) -> None:
        self._say(message)
        if len(self.warnings) < KEPT_WARNINGS:
            self.warnings.append((self._t, message))

    def _tilt_used(self, given: Tilt | None) -> TiltBelief:
        if not (beliefs := self.beliefs()):
            return TAKEN_AS_LEVEL
        if given and beliefs.tilt.origin is not TiltOrigin.SET_ASIDE:  # the belief is of the last frame that tracked
            return replace(beliefs.tilt, roll_deg=given.roll_deg, pitch_deg=given.pitch_deg)
        return beliefs.tilt

    def _headings_to_show(self, heading_deg: float | None, places: PlaceKeeper | None) -> list[ShownHeading]:
        if heading_deg is not None:
            return [ShownHeading(-np.inf, heading_deg, True)]
        if places and (status := places.status()) and status["phase"] is not Phase.EMPTY:
            return []
        try:
            return self.footage.shown_headings()
        except InputError as error:  # the pictures are still worth replaying
            self._warn(f"not using the recording's own heading: {error}")
            return []

    def _start_from(self, shown: ShownHeading, estimate: Estimate) -> None:
        if shown.north_set and isinstance(self.estimator, HeadingEstimator):
            self.estimator.set_heading(shown.heading_deg)
        else:  # the same number, with no claim that it is from north
            self._heading_shift_deg = shown.heading_deg - estimate.heading_deg

    def _step(self, estimate: Estimate, tilt: TiltBelief) -> Step:
        self._has_north |= estimate.north_set
        if self._heading_shift_deg and not self._has_north:
            estimate = replace(estimate, heading_deg=(estimate.heading_deg + self._heading_shift_deg) % 360 % 360)
        north = self.estimator.north if isinstance(self.estimator, HeadingEstimator) else None
        heading_sigma_deg = (north or estimate).sigma_deg
        true_deg = self._truth(estimate.t) if self._truth else None
        if true_deg is None:
            return Step(estimate, tilt, heading_sigma_deg, None, None, None)
        if self._reference_zero_deg is None:
            self._reference_zero_deg = true_deg - estimate.yaw_deg
        yaw_deg = true_deg - self._reference_zero_deg
        log_heading_deg = -true_deg % 360 % 360 if self.has_log else None  # a log's yaw is from north
        turned_deg = (estimate.heading_deg + estimate.yaw_deg - yaw_deg) % 360
        beside_ours_deg = log_heading_deg if self.has_log and self._has_north else turned_deg
        return Step(estimate, tilt, heading_sigma_deg, yaw_deg, beside_ours_deg, log_heading_deg)
