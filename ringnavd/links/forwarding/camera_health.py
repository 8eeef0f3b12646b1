"""Whether the camera's side is good now: tracking, fresh, and for long enough."""

import math
from dataclasses import replace
from typing import NamedTuple

from ringnavd.daemon.feed import Reading
from ringnavd.heading.estimate import Estimate, State
from ringnavd.heading.limits import REPEAT_SHARE
from ringnavd.links.forwarding.drift import Drift
from ringnavd.links.forwarding.vehicle import TIMING_S

FRESH_S = 0.3
SETTLE_S = 1.0  # yaw is often poor just after glare or a gap
NEXT_STEPS = {
    State.STARTING: "wait for the next frames",
    State.FROZEN: "check the camera and its video link",
    State.DARK: "uncover the lens, or give it more light",
    State.LOST: "point the camera at something with detail",
    State.NO_CAMERA: "check the camera and its cable",
}


class Skipped(NamedTuple):
    turn_deg: float = 0.0
    correction_deg: float = 0.0


class Frames:
    """Takes every reading, in order."""

    def __init__(self) -> None:
        self.tracked: Reading | None = None  # the newest that has a yaw, unless tracking has been lost since
        self.epoch_drift: Drift | None = None
        self._newest: Reading | None = None
        self._tracking_since_s = math.inf
        self._skipped = Skipped()

    def follows_on(self, reading: Reading) -> bool:
        last = self._newest
        return last is not None and last.seq + 1 == reading.seq and last.estimate.epoch == reading.estimate.epoch

    def add(self, reading: Reading) -> Reading | None:
        """Returns it if it shows the yaw of its own moment, with the turns and corrections of any that were skipped."""
        last, self._newest, estimate = self._newest, reading, reading.estimate
        if estimate.state not in (State.TRACKING, State.FROZEN) or not _finite(estimate):
            self.tracked = None
            return None
        turn_deg = self._skipped.turn_deg + estimate.turn_deg
        correction_deg = self._skipped.correction_deg + estimate.correction_deg
        if estimate.state == State.FROZEN or (last and _is_repeat(estimate, last.estimate)):
            self._skipped = Skipped(turn_deg, correction_deg)  # if it is a real stall, `tracked` goes stale
            return None
        if any(self._skipped):
            estimate, self._skipped = replace(estimate, turn_deg=turn_deg, correction_deg=correction_deg), Skipped()
            reading = replace(reading, estimate=estimate)
        if not self.tracked or reading.captured_s - self.tracked.captured_s > FRESH_S:
            self._tracking_since_s = reading.captured_s
        self.tracked = reading
        if self.epoch_drift:
            self.epoch_drift.follow(estimate)
        else:
            self.epoch_drift = Drift(estimate)
        return reading

    def obstacle(self, now_s: float) -> str | None:
        """Why `tracked` must not be used now, if it must not."""
        newest, tracked = self._newest, self.tracked
        if not newest:
            return "no frame yet: wait for the camera to start"
        if tracked and -TIMING_S < now_s - tracked.captured_s <= FRESH_S:
            settled = tracked.captured_s - self._tracking_since_s >= SETTLE_S
            return None if settled else "tracking has just begun: wait for a second of it"
        if step := NEXT_STEPS.get(newest.estimate.state):
            return f"not tracking ({newest.estimate.state}): {step}"
        if not tracked:
            return "the estimate is not a number: restart ringnavd"
        return "the newest frame is too old: check the camera's frame rate and delay, and the computer's load"


def _is_repeat(estimate: Estimate, last: Estimate) -> bool:
    """For a picture that is shown again, the estimator keeps its state and its rate, but the yaw is an old one."""
    return abs(estimate.turn_deg) < REPEAT_SHARE * abs(estimate.rate_dps) * (estimate.t - last.t)


def _finite(estimate: Estimate) -> bool:
    angles_deg = estimate.yaw_deg, estimate.heading_deg, estimate.turn_deg, estimate.correction_deg
    return all(map(math.isfinite, (estimate.t, *angles_deg, estimate.turn_sigma_deg, estimate.sigma_deg)))
