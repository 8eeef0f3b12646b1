"""Source to estimator to feed, one frame a pass."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import Self

from ringnavd.calibration.saved import SavedLenses
from ringnavd.config import Config
from ringnavd.daemon.controls import RefusedError
from ringnavd.daemon.estimators import new_estimator
from ringnavd.daemon.feed import Feed, Setup
from ringnavd.daemon.publisher import Publisher
from ringnavd.errors import InputError
from ringnavd.heading.lens.camera import Camera
from ringnavd.sources import open_source
from ringnavd.sources.address import without_secrets
from ringnavd.sources.base import Capture, NoCameraError
from ringnavd.sources.lens import Lens
from ringnavd.sources.stale import StaleCycle

LONGEST_PASS_S = 0.25
PAPER_NEVER_FORWARDS = "the paper's model cannot tell when it is blind, and is too inaccurate to steer by"


class FrameLoop:
    """Making one checks the source, the lens and the model. `step` belongs to one thread, the setters to any."""

    def __init__(self, config: Config) -> None:
        self._config, self._source = config, open_source(config)
        self._source_lens = self._source.lens
        self._chosen_lens: Lens | None = None  # from set_lens; it outlasts the camera's reopening
        self._true_zero_deg: float | None = None
        self._lock, self._stale = threading.Lock(), StaleCycle()
        self.saved_lenses = SavedLenses(config.data_dir, config.source or "")
        lens = self._source_lens and self.saved_lenses.instead_of(self._source_lens, self._source.notes.append)
        self._own_lens = lens  # the source's, or its saved calibration
        # A camera's lens is known only with its first frame. Any will do to check the model now.
        camera = lens.camera if lens else Camera.from_fov(320, 240, 60)
        self._estimator = new_estimator(config, camera, self._source.mount)
        setup = Setup(
            source=without_secrets(config.source or ""),
            kind=self._source.kind,
            live=self._source.live,
            model=Path(config.model).name,
            model_sha256=self._estimator.model_sha256,
            camera=lens.camera if lens else None,
            lens_origin=lens.origin if lens else "",
            mount=self._source.mount,
            drift_correction=config.drift_correction,
            never_forward=PAPER_NEVER_FORWARDS if self._estimator.wants_colour else None,
        )
        self.feed = Feed(setup)
        self._publisher = Publisher(self.feed)

    def __enter__(self) -> Self:
        for note in self._source.notes:
            self._warn(note)
        if self._own_lens:
            self._report_lens(self._own_lens)
        self._source.start(self._estimator.wants_colour, self._warn)
        return self

    def __exit__(self, *_: object) -> None:
        self._source.close()

    def step(self) -> None:
        """Publish one reading, or none if no frame is due. Returns within a quarter of a second."""
        try:
            capture = self._source.read(LONGEST_PASS_S)
        except NoCameraError as problem:
            with self._lock:
                self._publisher.publish_blind(self._estimator.estimate, str(problem))
            return
        if capture:
            with self._lock:
                self._process(capture)

    def set_heading(self, heading_deg: float) -> None:
        with self._lock:
            if self._estimator.estimate is None:
                raise RefusedError("the heading cannot be set before the camera has given a frame")
            self._estimator.set_heading(heading_deg)
            seq = self._publisher.seq
        self.feed.wait(seq, timeout_s=1.0)  # so that whoever asked reads back what they set

    def set_lens(self, camera: Camera, origin: str) -> None:
        with self._lock:
            if self._source_lens is None:
                raise RefusedError("the lens cannot be changed before the camera has given a frame")
            size = self._source_lens.camera
            self._chosen_lens = Lens(camera, origin).resized(size.width, size.height)
            self._start_over(self._chosen_lens)

    def _process(self, capture: Capture) -> None:
        if capture.lens != self._source_lens:
            self._source_lens = capture.lens
            self._own_lens = self.saved_lenses.instead_of(capture.lens, self._warn)
            self._start_over(self._lens_for(capture))
        elif capture.starts_over:
            self._start_over(self._lens_for(capture))
        estimator, frame = self._estimator, capture.frame
        tilt = self.feed.tilt.at(capture.captured_s) if self._source.live else frame.tilt
        pixels = self._stale.steadied(frame.pixels) if self._source.live else frame.pixels
        estimate = estimator.update(pixels, frame.t, *(tilt or ()))
        self._publisher.publish(
            estimate,
            capture.captured_s,
            dropped=capture.dropped,
            tilt=tilt,
            true_yaw_deg=self._from_our_zero(capture.true_yaw_deg, estimate.yaw_deg),
            picture=estimator.picture,
            picture_camera=estimator.picture_camera,
            cells=estimator.cell_motion(),
            views=tuple(estimator.remembered_views()),
        )

    def _from_our_zero(self, true_yaw_deg: float | None, yaw_deg: float) -> float | None:
        """The truth is aligned with each estimator's yaw once, at the first frame that has both."""
        if true_yaw_deg is None:
            return None
        if self._true_zero_deg is None:
            self._true_zero_deg = true_yaw_deg - yaw_deg
        return true_yaw_deg - self._true_zero_deg

    def _lens_for(self, capture: Capture) -> Lens:
        if self._chosen_lens:
            try:
                self._chosen_lens = self._chosen_lens.resized(capture.lens.camera.width, capture.lens.camera.height)
            except InputError as misfit:
                self._chosen_lens = None
                self._warn(str(misfit))
        return self._chosen_lens or self._own_lens or capture.lens

    def _start_over(self, lens: Lens) -> None:
        """A new estimator, whose yaw starts at 0 in a new epoch. The new Setup marks the break for the recorder."""
        self._estimator = new_estimator(self._config, lens.camera, self._source.mount)
        self._publisher.start_epoch()
        self._true_zero_deg = None
        before = self.feed.setup
        self.feed.setup = replace(before, camera=lens.camera, lens_origin=lens.origin)
        if self.feed.setup != before:
            self._report_lens(lens)

    def _report_lens(self, lens: Lens) -> None:
        camera = lens.camera
        self.feed.report(
            "lens", f"Lens from {lens.origin}: {camera.width}x{camera.height}, {camera.fov_deg:.1f}° wide."
        )

    def _warn(self, note: str) -> None:
        self.feed.report("source", note, "warning")
