"""Source to estimator to feed, one frame a pass."""

from dataclasses import replace
from functools import partial
from typing import Self

from ringnavd.calibration.live import LiveCalibration
from ringnavd.calibration.saved import SavedLenses
from ringnavd.common.text import printable
from ringnavd.config import Config
from ringnavd.daemon.controls import Controls, RefusedError
from ringnavd.daemon.estimators import new_estimator
from ringnavd.daemon.feed import Feed
from ringnavd.daemon.frame_step import FrameStep, setup_of
from ringnavd.daemon.loop import LONGEST_PASS_S, Loop
from ringnavd.errors import InputError
from ringnavd.heading.lens.camera import Camera
from ringnavd.places.keeper import PlaceKeeper
from ringnavd.sources import open_source
from ringnavd.sources.address import without_secrets
from ringnavd.sources.base import Capture, NoCameraError
from ringnavd.sources.lens import Lens


class CameraLoop(Loop):
    """Making one checks the source, the lens and the model."""

    def __init__(self, config: Config) -> None:
        source = self._source = open_source(config)
        self._config, self._source_lens = config, source.lens
        self._chosen_lens: Lens | None = None  # from set_lens; it outlasts the camera's reopening
        self._saved_lenses = SavedLenses(config.data_dir, config.source or "")
        lens = source.lens and self._saved_lenses.instead_of(source.lens, source.notes.append)
        self._own_lens = lens  # the source's, or its saved calibration
        # A camera's lens is known only with its first frame. Any will do to check the model now.
        estimator = new_estimator(config, lens.camera if lens else Camera.from_fov(320, 240, 60), source.mount)
        name, origin = without_secrets(config.source or ""), lens.origin if lens else ""
        setup = setup_of(estimator, name, source.kind, source.live, origin)
        setup = replace(setup, camera=lens.camera if lens else None, drift_correction=config.drift_correction)
        super().__init__(Feed(setup))
        self.places = PlaceKeeper(config.data_dir, config.place, partial(self.feed.report, "place"), live=source.live)
        self._frames = FrameStep(self.feed, estimator, self.places.observe)

    def __enter__(self) -> Self:
        for note in self._source.notes:
            self._warn(note)
        if self._own_lens:
            self._report_lens(self._own_lens)
        self._source.start(self._frames.estimator.wants_colour, self._warn)
        return self

    def __exit__(self, *_: object) -> None:
        self._source.close()

    def step(self) -> None:
        try:
            capture = self._source.read(LONGEST_PASS_S)
        except NoCameraError as problem:
            with self._lock:
                self._frames.go_blind(printable(problem))
            return
        if capture:
            with self._lock:
                self._process(capture)

    def set_lens(self, camera: Camera, origin: str) -> None:
        with self._lock:
            if self._source_lens is None:
                raise RefusedError("the lens cannot be changed before the camera has given a frame")
            size = self._source_lens.camera
            lens = Lens(camera, origin).resized(size.width, size.height)
            self._frames.estimator.set_lens(lens.camera)
            self._chosen_lens = lens
            self._publish_lens(lens)

    def new_calibration(self, controls: Controls) -> LiveCalibration:
        return LiveCalibration(self.feed, controls, self._saved_lenses)

    def _set_north(self, heading_deg: float) -> None:
        self._frames.estimator.set_heading(heading_deg)

    def _confirm_north(self) -> None:
        self._frames.estimator.confirm_north()

    def _process(self, capture: Capture) -> None:
        if capture.lens != self._source_lens:
            self._source_lens = capture.lens
            self._own_lens = self._saved_lenses.instead_of(capture.lens, self._warn)
            self._start_over(self._lens_for(capture))
        elif capture.starts_over:
            self._start_over(self._lens_for(capture))
        frame = capture.frame
        self._frames.take(
            frame.pixels,
            frame.t,
            capture.captured_s,
            recorded_tilt=frame.tilt,
            dropped=capture.dropped,
            true_yaw_deg=capture.true_yaw_deg,
        )

    def _lens_for(self, capture: Capture) -> Lens:
        if self._chosen_lens:
            try:
                self._chosen_lens = self._chosen_lens.resized(capture.lens.camera.width, capture.lens.camera.height)
            except InputError as misfit:
                self._chosen_lens = None
                self._warn(str(misfit))
        return self._chosen_lens or self._own_lens or capture.lens

    def _start_over(self, lens: Lens) -> None:
        """A new estimator, whose yaw starts at 0."""
        self._frames.start_over(new_estimator(self._config, lens.camera, self._source.mount))
        self._publish_lens(lens)

    def _publish_lens(self, lens: Lens) -> None:
        """A new Setup, even an equal one, marks a break for the recorder."""
        before = self.feed.setup
        self.feed.setup = replace(before, camera=lens.camera, lens_origin=printable(lens.origin))
        if self.feed.setup != before:
            self._report_lens(lens)

    def _report_lens(self, lens: Lens) -> None:
        camera = lens.camera
        self.feed.report(
            "lens", f"Lens from {lens.origin}: {camera.width}x{camera.height}, {camera.fov_deg:.1f}° wide."
        )

    def _warn(self, note: str) -> None:
        self.feed.report("source", note, "warning")
