"""The heading estimator: frames in, estimates out."""

import math
import os

import numpy as np

from ringnavd.common.arrays import Pixels, Singles
from ringnavd.errors import InputError
from ringnavd.heading.angles import Mount, up_of, vehicle_from_camera
from ringnavd.heading.beliefs import Beliefs, LensBelief
from ringnavd.heading.estimate import Estimate, RememberedView, State
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.limits import DARK_GREY, FROZEN_SHARE
from ringnavd.heading.models import load_model, model_path
from ringnavd.heading.north import NorthFix
from ringnavd.heading.reckoning import Reckoning
from ringnavd.heading.sight import Sight
from ringnavd.heading.tracking.filters import is_changed
from ringnavd.heading.tracking.pair_geometry import cell_motion
from ringnavd.heading.tracking.picture import Picture, Reducer


class HeadingEstimator:
    """Which way a vehicle faces, from its camera's frames. Not thread-safe: call it from one thread, or under a lock.

    `model` is "default", "paper" or an .onnx file. `mount` is the camera's roll, pitch and yaw on the vehicle.
    `camera` stays the lens that was given, and `beliefs` holds the one in use.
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
        self.drift_correction = drift_correction
        self._reduce = Reducer(camera)
        self.picture_camera = self._reduce.camera
        mounted = vehicle_from_camera(mount)
        self.model, self.model_sha256 = load_model(model_path(model), self.picture_camera, mounted)
        self.wants_colour = self.model.wants_colour
        self.never_forward = self.model.never_forward  # why its estimates must not reach a vehicle
        self.picture: Pixels | None = None  # the last frame at the estimator's size; replaying these repeats the turns
        self._grey: Pixels | None = None
        self._reckoning = Reckoning(self.model, self.picture_camera, mounted, drift_correction)
        self._lens: LensBelief | None = None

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
        t, previous, self._grey, reckoning = float(t), self._grey, grey, self._reckoning
        reported = None if roll_deg is None or pitch_deg is None else up_of(roll_deg, pitch_deg)
        if previous is not None and not is_changed(previous, grey, FROZEN_SHARE):
            return reckoning.repeat(t, reported)
        picture = Picture(grey)
        if picture.brightest < DARK_GREY:
            return reckoning.hold(t, reported, State.DARK)
        return reckoning.see(t, reported, picture, self.model.prepare(self.picture))

    @property
    def estimate(self) -> Estimate | None:
        return self._reckoning.estimate

    @property
    def north(self) -> NorthFix | None:
        """As of `estimate`."""
        return self._reckoning.north

    @property
    def sight(self) -> Sight | None:
        """The last frame whose yaw is known."""
        return self._reckoning.chain.end

    @property
    def beliefs(self) -> Beliefs:
        """The lens and the tilt in use."""
        knowledge = self._reckoning.knowledge
        origin, make_camera = knowledge.lens_in_use()
        if self._lens is None or self._lens.make_picture_camera is not make_camera or self._lens.origin is not origin:
            self._lens = LensBelief(origin, make_camera, self.camera, self.picture_camera)
        return Beliefs(self._lens, knowledge.tilt_in_use())

    def set_heading(self, heading_deg: float) -> None:
        """Say which way the vehicle faces now, clockwise from north. `yaw_deg` does not change."""
        self.restore_north(heading_deg, 0.0, None)

    def restore_north(self, heading_deg: float, sigma_deg: float, place: str | None) -> None:
        """Set the heading from what was remembered of a place."""
        if not math.isfinite(heading_deg):
            raise InputError(f"the heading must be a finite number of degrees, not {heading_deg}")
        self._reckoning.set_north(heading_deg, sigma_deg, place)

    def confirm_north(self) -> None:
        """A person agrees with the heading that was restored."""
        self._reckoning.confirm_north()

    def set_lens(self, camera: Camera) -> None:
        """Carry on with another lens for the same frames. Yaw, heading and north stay."""
        self.camera = camera.resized(self.camera.width, self.camera.height)
        self.picture_camera = Reducer(self.camera).camera
        self._reckoning.knowledge.set_lens(self.picture_camera)

    def study_lens(self) -> None:
        """Learn the present lens from every pair, as a calibration does. In flight it is soon only watched."""
        self._reckoning.knowledge.study_lens()

    @property
    def closed_circle(self) -> bool:
        """Whether a view has been seen again after an unbroken full turn, which is the best evidence of the lens."""
        ring = self._reckoning.knowledge.ring
        return bool(ring and ring.circle.is_closed)

    def cell_motion(self) -> Singles:
        """A row for each cell of the last pair: x, y, dx and dy in pixels of `picture`, and trust from 0 to 1."""
        evidence = self._reckoning.evidence
        rows: Singles = cell_motion(*evidence) if evidence else np.empty((0, 5), np.float32)
        return rows

    @property
    def fixed_grid(self) -> Singles | None:
        """For each square of 8 pixels of `picture`, the share that is fixed to the camera. None while nothing is."""
        fixed = self._reckoning.knowledge.fixed
        return fixed.grid if fixed else None

    def remembered_views(self) -> list[RememberedView]:
        return self._reckoning.remembered_views()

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
