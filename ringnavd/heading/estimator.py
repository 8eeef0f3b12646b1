"""The heading estimator: frames in, estimates out."""

import math
import os
from dataclasses import replace

import numpy as np

from ringnavd.common.arrays import Pixels, Singles
from ringnavd.errors import InputError
from ringnavd.heading.angles import Mount, attitude_matrix, limited_deg, vehicle_from_camera, wrap_deg
from ringnavd.heading.circle import Circle
from ringnavd.heading.estimate import UNKNOWN_SIGMA_DEG, Estimate, RememberedView, State
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.limits import (
    BLIND_ACCELERATION_DPS2,
    BLIND_RATE_DPS,
    DARK_GREY,
    DIM_GREY,
    FROZEN_SHARE,
    LONG_GAP_S,
    MIN_CONFIDENCE,
    MIN_CONFIDENCE_AFTER_LONG_GAP,
)
from ringnavd.heading.models import load_model, model_path
from ringnavd.heading.north import North, NorthFix
from ringnavd.heading.sight import NO_MATCH, Sight, Turn
from ringnavd.heading.tracking.filters import count_changes
from ringnavd.heading.tracking.picture import Picture, Reducer
from ringnavd.heading.tracking.turn_model import TurnModel, cell_motion
from ringnavd.heading.views.view_ring import RELOCK_DEG, ViewRing
from ringnavd.heading.views.view_store import view_capacity
from ringnavd.heading.yaw_filter import GAIN_SIGMA, YawFilter

SUDDEN_RATE_DPS = 150.0
MAX_PULL_DPS = 6.0
TIMING_SIGMA_S = 0.012  # a frame is not one instant: its rows are read one by one, and its time stamp jitters


class HeadingEstimator:
    """Which way a vehicle faces, from its camera's frames. Not thread-safe: call it from one thread, or under a lock.

    `model` is "default", "paper" or an .onnx file. `mount` is the camera's roll, pitch and yaw on the vehicle.
    """

    def __init__(
        self,
        camera: Camera,
        model: str | os.PathLike[str] = "default",
        mount: Mount = (0, 0, 0),
        drift_correction: bool = True,
    ) -> None:
        if len(mount) != 3 or not all(map(math.isfinite, mount)):
            raise InputError(f"the mount must be a roll, a pitch and a yaw in degrees, not {mount!r}")
        self.camera, self.mount, self.model_name = camera, mount, os.fspath(model)
        self._reduce = Reducer(camera)
        self.picture_camera = self._reduce.camera
        self._half_view_deg = min(self.picture_camera.fov_deg / 2, 35.0)
        self._vehicle_from_camera = vehicle_from_camera(mount)
        self.model, self.model_sha256 = load_model(model_path(model), self.picture_camera, self._vehicle_from_camera)
        self.wants_colour = self.model.wants_colour
        self.picture: Pixels | None = None  # the last frame at the estimator's size; replaying these repeats the turns
        self.estimate: Estimate | None = None
        self.north: NorthFix | None = None  # as of `estimate`

        capacity = view_capacity(self.picture_camera.width * self.picture_camera.height) if drift_correction else 0
        self._filter = YawFilter(capacity + 1)
        self._north = North(self._filter, slot=capacity)
        self._ring = None
        if drift_correction and isinstance(self.model, TurnModel):
            self._ring = ViewRing(self.model, self.picture_camera, self._filter, capacity)
        self._circle = Circle()
        self._yaw_deg = self._rate_dps = 0.0
        self._owed_deg = 0.0  # correction that is still to be fed in
        self._epoch = 0
        self._usable: Sight | None = None  # the last frame whose yaw is known
        self._unmatched: Sight | None = None  # the newest frame that did not match it
        self._known_t: float | None = None  # when the yaw was last known; it is 0 until something can be missed
        self._following = False  # whether the usable frame has been in a matched pair
        self._grey: Pixels | None = None
        self._evidence: tuple[Singles, Singles, bool] | None = None

    def update(
        self, frame: Pixels, t: float, roll_deg: float | None = None, pitch_deg: float | None = None
    ) -> Estimate:
        """Take a uint8 frame, grey or RGB, with its time in seconds and, if known, the vehicle's tilt.

        Raises InputError, and changes nothing, if any of them cannot be used.
        """
        self._check(frame, t, roll_deg, pitch_deg)
        if self.wants_colour and frame.ndim == 3:
            self.picture = np.dstack([self._reduce(frame[..., colour]) for colour in range(3)])
            grey = Reducer(self.picture_camera)(self.picture)
        else:
            self.picture = grey = self._reduce(frame)
        t, previous, self._grey, self._evidence = float(t), self._grey, grey, None
        if previous is not None and self.estimate and count_changes(previous, grey) <= FROZEN_SHARE * grey.size:
            return self._hold(t, State.DARK if self.estimate.state is State.DARK else State.FROZEN)
        picture = Picture(grey)
        if picture.brightest < DARK_GREY:
            return self._hold(t, State.DARK)
        level_from_camera = self._vehicle_from_camera
        if roll_deg is not None and pitch_deg is not None:
            level_from_camera = attitude_matrix(roll_deg, pitch_deg) @ level_from_camera
        sight = Sight(t, picture, level_from_camera, roll_deg is not None, self.model.prepare(self.picture))
        if self._usable is None:
            self._usable = sight
            return self._hold(t, State.STARTING)
        if picture.same_as(self._usable.picture):
            return self._hold(t, State.FROZEN)
        turn = self._turn(self._usable, sight)
        if turn is NO_MATCH and self._unmatched and (turn := self._turn(self._unmatched, sight)) is not NO_MATCH:
            start = self._unmatched
            if self._following:  # that the frames on both sides do not match suggests a large turn
                self._filter.doubt(min(self._half_view_deg, SUDDEN_RATE_DPS * (start.t - self._usable.t)))
            self._give_up_gap(start.t)
            self._usable = start
        if turn is NO_MATCH:
            self._unmatched = sight
            return self._hold(t, State.DARK if picture.brightest < DIM_GREY else State.LOST)
        return self._track(self._usable, sight, turn)

    def set_heading(self, heading_deg: float) -> None:
        """Say which way the vehicle faces now, clockwise from north. `yaw_deg` does not change."""
        self.restore_north(heading_deg, 0.0, None)

    def restore_north(self, heading_deg: float, sigma_deg: float, place: str | None) -> None:
        """Set the heading from what was remembered of a place."""
        if not math.isfinite(heading_deg):
            raise InputError(f"the heading must be a finite number of degrees, not {heading_deg}")
        if self.estimate and self.estimate.state is not State.TRACKING:
            if self.estimate.state is not State.STARTING:
                # The turn since the last usable frame is already in this heading, so it must never be added later.
                self._give_up_gap(self.estimate.t)
            self._known_t = self.estimate.t
        self._north.set(heading_deg, self._yaw_deg, self._owed_deg, sigma_deg, place)
        self.north = self._north.fix(self._filter.variance)
        if self.estimate:
            self.estimate = replace(self.estimate, heading_deg=self._north.heading_deg(self._yaw_deg), north_set=True)

    def confirm_north(self) -> None:
        """A person agrees with the heading that was restored."""
        self._north.confirm()
        self.north = self.north and self.north._replace(confirmed=True)

    def set_lens(self, camera: Camera) -> None:
        """Carry on with another lens for the same frames. Yaw, heading and north stay."""
        self.camera = camera.resized(self.camera.width, self.camera.height)
        self.picture_camera = Reducer(self.camera).camera
        if isinstance(self.model, TurnModel):
            rays = self.picture_camera.rays(self.model.lens_grid_px).astype(np.float32)
            self.model.set_lens(rays, (self.picture_camera.fx + self.picture_camera.fy) / 2, GAIN_SIGMA)

    @property
    def never_forward(self) -> str | None:
        """Why this model's estimates must not reach a vehicle."""
        return self.model.never_forward

    @property
    def sight(self) -> Sight | None:
        """The last frame whose yaw is known."""
        return self._usable

    def cell_motion(self) -> Singles:
        """A row for each cell of the last pair: x, y, dx and dy in pixels of `picture`, and trust from 0 to 1."""
        return cell_motion(*self._evidence) if self._evidence else np.empty((0, 5), np.float32)

    def remembered_views(self) -> list[RememberedView]:
        if self._ring is None:
            return []
        pairs = zip(self._filter.view_yaws_deg.tolist(), self._ring.store.views, strict=False)
        return [RememberedView(self._north.heading_deg(yaw_deg), view.locked_t) for yaw_deg, view in pairs]

    def _check(self, frame: Pixels, t: float, roll_deg: float | None, pitch_deg: float | None) -> None:
        if not isinstance(frame, np.ndarray) or frame.dtype != np.uint8:
            raise InputError(f"a frame must be a numpy array of uint8, not {getattr(frame, 'dtype', type(frame))}")
        height, width = self.camera.height, self.camera.width
        if frame.shape != (height, width) and frame.shape != (height, width, 3):
            raise InputError(
                f"the frame has shape {frame.shape}, and this {width}x{height} camera's are ({height}, {width}) "
                f"for grey or ({height}, {width}, 3) for RGB"
            )
        if not math.isfinite(t):
            raise InputError(f"a frame's time must be a finite number of seconds, not {t}")
        if self.estimate and t <= self.estimate.t:
            raise InputError(f"time must advance, and a frame at {t} s follows one at {self.estimate.t} s")
        if roll_deg is None or pitch_deg is None:
            if roll_deg is not pitch_deg:
                raise InputError("give both roll_deg and pitch_deg, or neither")
        elif not math.isfinite(roll_deg + pitch_deg):
            raise InputError(f"roll and pitch must be finite, not {roll_deg} and {pitch_deg}: give None when unknown")

    def _turn(self, before: Sight, after: Sight) -> Turn:
        turn = self.model.turn(before, after)
        gap_s = after.t - before.t
        long_gap = gap_s > LONG_GAP_S
        if turn.confidence < (MIN_CONFIDENCE_AFTER_LONG_GAP if long_gap else MIN_CONFIDENCE):
            return NO_MATCH
        if isinstance(self.model, TurnModel):
            self._evidence = self.model.evidence()
        # After a long gap, or a short one in a spin, a wall that looks like another proves nothing.
        doubtful = long_gap or abs(turn.turn_deg - self._rate_dps * gap_s) > self._half_view_deg
        if doubtful and self._ring and before is self._usable and self._ring.is_ambiguous(after, turn.turn_deg):
            return NO_MATCH
        return turn

    def _give_up_gap(self, t: float) -> None:
        """What happened between the last usable frame and this time will stay unknown."""
        self._filter.doubt(self._blind_sigma_deg(t))
        self._epoch += self._following
        self._known_t = None if self._known_t is None else t
        self._usable, self._unmatched, self._following = None, None, False

    def _track(self, before: Sight, sight: Sight, turn: Turn) -> Estimate:
        elapsed_s = sight.t - before.t
        if not self._following:
            self._filter.doubt(self._blind_sigma_deg(before.t))
            if self._ring:
                self._ring.begin(before)
        self._usable, self._unmatched, self._known_t, self._following = sight, None, sight.t, True
        self._rate_dps = turn.turn_deg / max(elapsed_s, 1e-6)
        if elapsed_s > LONG_GAP_S:  # a long baseline can hide a slide along a wall
            self._filter.doubt(turn.parallax_deg)
        correction_deg = self._filter.advance(turn.turn_deg, turn.sigma_deg, elapsed_s)
        if self._ring:
            limit_deg = MAX_PULL_DPS * min(elapsed_s, 0.25)
            if (change_deg := self._ring.observe(sight, self._rate_dps, elapsed_s)) is not None:
                self._owed_deg += change_deg
                if abs(self._owed_deg) > RELOCK_DEG:
                    self._epoch, limit_deg = self._epoch + 1, math.inf
                self._north.note_correction()
            self._north.follow(limit_deg)
            paid_deg = limited_deg(self._owed_deg, limit_deg)
            self._owed_deg -= paid_deg
            correction_deg += paid_deg
        # The circle is the state. The running yaw only counts its whole turns.
        self._circle.turn(turn.turn_deg + correction_deg)
        self._yaw_deg += wrap_deg(self._circle.angle_deg - self._yaw_deg - turn.turn_deg) + turn.turn_deg
        more_sigma_deg = math.hypot(self._owed_deg, self._rate_dps * min(TIMING_SIGMA_S, elapsed_s))
        return self._publish(sight.t, State.TRACKING, more_sigma_deg, turn, correction_deg)

    def _hold(self, t: float, state: State) -> Estimate:
        return self._publish(t, state, self._blind_sigma_deg(t), Turn(0.0, 0.0, 0.0), 0.0)

    def _blind_sigma_deg(self, t: float) -> float:
        blind_s = 0.0 if self._known_t is None else min(max(t - self._known_t, 0.0), 60.0)
        unseen_deg = (abs(self._rate_dps) + BLIND_RATE_DPS + BLIND_ACCELERATION_DPS2 * blind_s / 2) * blind_s
        return min(unseen_deg, 2 * UNKNOWN_SIGMA_DEG)

    def _publish(self, t: float, state: State, more_sigma_deg: float, turn: Turn, correction_deg: float) -> Estimate:
        variance = self._filter.variance + more_sigma_deg**2
        self.north = self._north.fix(variance)
        self.estimate = Estimate(
            t,
            self._yaw_deg,
            self._north.heading_deg(self._yaw_deg),
            self._rate_dps if state is State.TRACKING else 0.0,
            turn.turn_deg,
            turn.sigma_deg,
            correction_deg,
            min(math.sqrt(variance), UNKNOWN_SIGMA_DEG),
            state,
            self._epoch,
            self.north is not None,
        )
        return self.estimate
