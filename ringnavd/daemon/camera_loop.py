"""Source to estimator to feed, one frame a pass."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Self

from ringnavd.calibration.in_daemon import LiveCalibration
from ringnavd.calibration.saved import SavedLenses
from ringnavd.common.text import printable
from ringnavd.config import Config
from ringnavd.daemon.controls import Controls, RefusedError
from ringnavd.daemon.estimators import new_estimator
from ringnavd.daemon.feed import Feed
from ringnavd.daemon.frame_step import FrameStep, setup_of
from ringnavd.daemon.learned_lens import LearnedLens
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
        self._config = config
        self._source_lens: Lens | None = None  # that of the last frame
        self._chosen_lens: Lens | None = None  # from set_lens; it outlasts the camera's reopening
        self._saved_lenses = SavedLenses(config.data_dir, config.source or "")
        # A camera's lens is known only with its first frame. Any will do to check the model now.
        lens = source.lens and self._saved_lenses.instead_of(source.lens, lambda _: None)
        estimator = new_estimator(config, lens.camera if lens else Camera.from_fov(320, 240, 60), source.mount)
        name, origin = without_secrets(config.source or ""), lens.origin if lens else ""
        setup = setup_of(estimator, name, source.kind, source.live, origin)
        super().__init__(Feed(replace(setup, camera=lens.camera if lens else None)))
        self._learned = LearnedLens(partial(self.feed.report, "lens", level="warning"))
        self.feed.on_reading.add(self._learned.note)
        self.places = PlaceKeeper(config.data_dir, config.place, partial(self.feed.report, "place"), live=source.live)
        self._frames = FrameStep(self.feed, estimator, self.places.observe)

    def __enter__(self) -> Self:
        for note in self._source.notes:
            self._warn(note)
        self._source.start(self._frames.estimator.wants_colour, self._warn)
        self._learned.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._source.close()
        self._learned.close()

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
            self._learned.ignore()
            self._publish_lens(lens)
            self._report_lens(lens)

    def new_calibration(self, controls: Controls) -> LiveCalibration:
        return LiveCalibration(self.feed, controls, self._saved_lenses)

    def _set_north(self, heading_deg: float) -> None:
        self._frames.estimator.set_heading(heading_deg)

    def _confirm_north(self) -> None:
        self._frames.estimator.confirm_north()

    def _process(self, capture: Capture) -> None:
        if capture.lens != self._source_lens or capture.starts_over:
            self._start_over(capture.lens)
        frame = capture.frame
        self._frames.take(
            frame.pixels,
            frame.t,
            capture.captured_s,
            recorded_tilt=frame.tilt,
            dropped=capture.dropped,
            true_yaw_deg=capture.true_yaw_deg,
        )

    def _start_over(self, source_lens: Lens) -> None:
        """A new estimator, whose yaw starts at 0. The Setup names the lens as it was given, whatever is learned."""
        is_news, self._source_lens = source_lens != self._source_lens, source_lens
        lens = start = self._given_lens(source_lens, self._warn if is_news else lambda _: None)
        if lens is not source_lens or not (lens.camera.sigmas and self._config.drift_correction):
            self._learned.ignore()
        elif learned := self._learned.recall(lens, self._saved_lenses.path.with_suffix(".learned.yaml")):
            start = Lens(learned, f"{lens.origin}, as refined in an earlier run")
        self._frames.start_over(new_estimator(self._config, start.camera, self._source.mount))
        self._publish_lens(lens._replace(origin=start.origin))
        if is_news:
            self._report_lens(start)

    def _given_lens(self, source_lens: Lens, warn: Callable[[str], None]) -> Lens:
        """The one that was applied in this run, else a saved calibration, else the source's."""
        own_lens = self._saved_lenses.instead_of(source_lens, warn)
        if self._chosen_lens:
            try:
                self._chosen_lens = self._chosen_lens.resized(source_lens.camera.width, source_lens.camera.height)
            except InputError as misfit:
                self._chosen_lens = None
                warn(str(misfit))
        return self._chosen_lens or own_lens

    def _publish_lens(self, lens: Lens) -> None:
        """A new Setup, even an equal one, marks a break for the recorder."""
        self.feed.setup = replace(self.feed.setup, camera=lens.camera, lens_origin=printable(lens.origin))

    def _report_lens(self, lens: Lens) -> None:
        camera = lens.camera
        self.feed.report(
            "lens", f"Lens from {lens.origin}: {camera.width}x{camera.height}, {camera.fov_deg:.1f}° wide."
        )

    def _warn(self, note: str) -> None:
        self.feed.report("source", note, "warning")
