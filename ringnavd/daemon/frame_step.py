"""One frame to one reading. The daemon and a pilot's own script both take this step, so that they cannot differ."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ringnavd.common.arrays import Pixels
from ringnavd.common.text import printable
from ringnavd.daemon.feed import Feed, Setup
from ringnavd.daemon.publisher import Publisher
from ringnavd.heading.estimate import Estimate, RememberedView
from ringnavd.heading.estimator import HeadingEstimator
from ringnavd.sources.stale import StaleCycle
from ringnavd.sources.tilt import Tilt

VIEWS_EVERY_S = 0.4  # the dashboard shows them twice a second


def setup_of(estimator: HeadingEstimator, source: str, kind: str, live: bool, lens_origin: str = "") -> Setup:
    return Setup(
        source=printable(source),
        kind=kind,
        live=live,
        model=printable(Path(estimator.model_name).name),
        model_sha256=estimator.model_sha256,
        camera=estimator.camera,
        lens_origin=printable(lens_origin),
        mount=estimator.mount,
        drift_correction=estimator.drift_correction,
        never_forward=estimator.never_forward,
    )


class FrameStep:
    """Call it from one thread."""

    def __init__(
        self, feed: Feed, estimator: HeadingEstimator, after_frame: Callable[[HeadingEstimator], None] | None = None
    ) -> None:
        """`after_frame` sees each estimate before it is published, and may restore north."""
        self.publisher, self._after_frame = Publisher(feed), after_frame
        self._feed, self._stale = feed, StaleCycle()
        self._warnings: list[str] = []
        self.start_over(estimator)

    def start_over(self, estimator: HeadingEstimator) -> None:
        """Carry on with this estimator, in a new epoch."""
        self.estimator = estimator
        self.publisher.start_epoch()
        self._true_zero_deg: float | None = None
        self._views: tuple[RememberedView, ...] = ()
        self._views_due_t = -math.inf

    def take(
        self,
        pixels: Pixels,
        t: float,
        captured_s: float,
        *,
        recorded_tilt: Tilt | None = None,
        dropped: int = 0,
        true_yaw_deg: float | None = None,
    ) -> Estimate:
        """`t` is on the camera's clock, and `captured_s` is `time.monotonic()`. A live frame gets the link's tilt."""
        feed, estimator, tilt = self._feed, self.estimator, recorded_tilt
        if feed.setup.live:
            tilt = feed.tilt.at(captured_s)
            if isinstance(pixels, np.ndarray) and pixels.ndim:  # the estimator says what is wrong with anything else
                pixels = self._stale.steadied(pixels)
        estimate = estimator.update(pixels, t, *(tilt or ()))
        if self._after_frame:
            self._after_frame(estimator)
            estimate = estimator.estimate or estimate
        if t >= self._views_due_t:
            self._views = tuple(estimator.remembered_views()) if feed.views_demand.is_present() else ()
            self._views_due_t = t + VIEWS_EVERY_S
        beliefs, watched = estimator.beliefs, feed.cells_demand.is_present()
        self.publisher.publish(
            estimate,
            captured_s,
            estimator.north,
            dropped=dropped,
            tilt=tilt,
            true_yaw_deg=self._from_our_zero(true_yaw_deg, estimate.yaw_deg),
            picture=estimator.picture,
            picture_camera=estimator.picture_camera,
            cells=estimator.cell_motion() if watched else None,
            fixed=estimator.fixed_grid if watched else None,
            views=self._views,
            beliefs=beliefs,
        )
        if (warnings := beliefs.warnings) != self._warnings:
            for warning in warnings:
                if warning not in self._warnings:
                    feed.report("estimator", warning, "warning")
            self._warnings = warnings
        return estimate

    def go_blind(self, problem: str) -> None:
        self.publisher.publish_blind(self.estimator.estimate, problem)

    def _from_our_zero(self, true_yaw_deg: float | None, yaw_deg: float) -> float | None:
        """The truth is aligned with each estimator's yaw once, at the first frame that has both."""
        if true_yaw_deg is None:
            return None
        if self._true_zero_deg is None:
            self._true_zero_deg = true_yaw_deg - yaw_deg
        return true_yaw_deg - self._true_zero_deg
