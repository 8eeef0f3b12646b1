"""Turns estimates into the feed's readings and events: their numbers, their epochs, and what is said while blind."""

import random
import time
from dataclasses import replace
from typing import Any

from ringnavd.daemon.feed import Feed, Level, Reading
from ringnavd.heading.estimate import UNKNOWN_SIGMA_DEG, Estimate, State
from ringnavd.heading.north import NorthFix

REPORT_STATE_AFTER_S = 0.5  # a flickering state would flood the events
STATE_EVENTS: dict[State, tuple[str, Level]] = {
    State.TRACKING: ("Tracking.", "info"),
    State.FROZEN: ("The picture is frozen, so the heading is held.", "warning"),
    State.DARK: ("It is too dark to track, so the heading is held.", "warning"),
    State.LOST: ("There is nothing to track in the picture, so the heading is held.", "warning"),
}
BEFORE_ANY_FRAME = Estimate(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, UNKNOWN_SIGMA_DEG, State.STARTING, 0, False)


class Publisher:
    """The one place that numbers epochs: a producer only marks its breaks. Call it from one thread."""

    def __init__(self, feed: Feed) -> None:
        self.seq = 0
        self._feed = feed
        # Every estimator counts from 0. A client must notice a restart all the same, even on a read-only disk and
        # with no clock, so the published epochs and settings of north start at random.
        self._epoch = self._first_north = random.SystemRandom().randrange(1 << 30)
        self._estimator_epoch: int | None = None
        self._corrected_deg = 0.0
        self._state, self._state_since_s = State.STARTING, 0.0
        self._reported: State | str = State.STARTING

    def start_epoch(self) -> None:
        """The estimates come from a new estimator from now on."""
        self._estimator_epoch = None

    def continues(self, estimate: Estimate) -> bool:
        """Whether its yaw follows on from that of the last one published."""
        return estimate.epoch == self._estimator_epoch

    def publish(self, estimate: Estimate, captured_s: float, north: NorthFix | None = None, **details: Any) -> None:
        """`details` are further fields of the Reading."""
        if not self.continues(estimate):
            self._epoch, self._estimator_epoch = self._epoch + 1, estimate.epoch
        self.seq += 1
        self._corrected_deg += estimate.correction_deg
        reading = Reading(
            self.seq,
            estimate.in_epoch(self._epoch),
            captured_s,
            time.monotonic(),
            corrected_deg=self._corrected_deg,
            north=north and north._replace(serial=self._first_north + north.serial),
            **details,
        )
        self._feed.publish(reading)
        self._report_state(reading)

    def publish_blind(self, last: Estimate | None, problem: str) -> None:
        """Yaw holds, but the vehicle may be turning unseen, so its uncertainty is total."""
        held = replace(
            last or BEFORE_ANY_FRAME,
            rate_dps=0.0,
            turn_deg=0.0,
            turn_sigma_deg=UNKNOWN_SIGMA_DEG,
            correction_deg=0.0,
            sigma_deg=UNKNOWN_SIGMA_DEG,
            state=State.NO_CAMERA,
            north_set=False,
        )
        self.publish(held, time.monotonic(), problem=problem)

    def _report_state(self, reading: Reading) -> None:
        state = reading.estimate.state
        if state != self._state:
            self._state, self._state_since_s = state, reading.published_s
        settled = reading.published_s - self._state_since_s >= REPORT_STATE_AFTER_S
        if reading.problem:
            if reading.problem != self._reported:
                self._reported = reading.problem
                self._feed.report("camera", f"No camera: {reading.problem}.", "error")
        elif settled and state != self._reported and state in STATE_EVENTS:
            self._reported = state
            self._feed.report("state", *STATE_EVENTS[state])
