"""True north, for a vehicle that navigates by GPS and has no other yaw."""

import math

from ringnavd.heading.estimate import UNKNOWN_SIGMA_DEG, Estimate, State


class TrueNorth:
    """Only a person can supply it, and only on the ground. In the air the vehicle carries it through our gaps.

    One of these lasts from one setting of the heading to the next. `when_set` is None before the first.
    """

    def __init__(self, when_set: Estimate | None = None) -> None:
        self.adopted = False  # the vehicle has taken our heading for its own
        self.in_doubt = False  # our yaw has disagreed with the gyro
        self.spent_variance = 0.0  # drift under earlier alignments
        self._was_set = self._holds = when_set is not None
        self._sigma_when_set_deg = self._sigma_deg = when_set.sigma_deg if when_set else 0.0
        self._interrupted = when_set is not None and when_set.state != State.TRACKING
        self._unseen_variance = 0.0  # gained in gaps, and while the link was down

    def interrupt(self) -> None:
        """The vehicle may have turned where no alignment saw it."""
        self._interrupted = True

    def follow(self, estimate: Estimate) -> None:
        """Takes every tracked frame, in order."""
        if self._interrupted:
            # At its ceiling, sigma cannot show what was missed.
            measured = estimate.sigma_deg < UNKNOWN_SIGMA_DEG
            self._unseen_variance += max(estimate.sigma_deg**2 - self._sigma_deg**2, 0.0) if measured else math.inf
        self._holds = self._was_set and estimate.north_set
        self._sigma_deg, self._interrupted = estimate.sigma_deg, False

    def refusal(self, disarmed: bool, drift_variance: float, max_drift_deg: float) -> str | None:
        if not disarmed:
            return None if self.adopted else "north is not set: land, disarm and set the true heading"
        counted = self.spent_variance + drift_variance + self._unseen_variance
        variance = max(counted, self._sigma_deg**2 - self._sigma_when_set_deg**2)
        if self._holds and not self.in_doubt and variance <= max_drift_deg**2:
            return None
        self.adopted = False
        if not self._holds:
            return "north is not set: this vehicle navigates by GPS, so set its true heading"
        if self.in_doubt:
            return "north is in doubt: our yaw has disagreed with the gyro, so set the true heading again"
        return "north has drifted: set the true heading again"
