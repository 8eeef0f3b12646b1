"""Carries our yaw into the vehicle's reference, and keeps count of how far it may have drifted since."""

import math
from dataclasses import dataclass

from ringnavd.heading.angles import wrap_deg
from ringnavd.heading.estimate import UNKNOWN_SIGMA_DEG, Estimate

SCALE_SIGMA = 0.005  # neighbouring turns share this much of their error, so it grows with the net turn
EASE_DPS = 2.0
SORT_EVERY_S, SORT_AT_LAST_S = 1.0, 3.0
ARRIVING_DEG = 0.04  # a frame


@dataclass(slots=True)
class Drift:
    """The error gained over a run of frames. `sigma_deg` cannot tell: it stays at 180 after a gap."""

    noise_variance: float = 0.0
    net_turn_deg: float = 0.0

    @property
    def variance(self) -> float:
        return self.noise_variance + (SCALE_SIGMA * self.net_turn_deg) ** 2

    def add(self, estimate: Estimate) -> None:
        self.noise_variance += estimate.turn_sigma_deg**2
        self.net_turn_deg += estimate.turn_deg

    def limit(self, variance: float) -> None:
        if variance < self.variance:
            share_left = variance / self.variance
            self.noise_variance *= share_left
            self.net_turn_deg *= math.sqrt(share_left)


class Alignment:
    """Holds within one epoch. It starts at `yaw_deg` on the frame of `estimate`.

    The vehicle never had the error made before then, so a correction of that error must not turn it. Corrections are
    therefore kept from it at first, and sorted about once a second, when `sigma_deg` shows what they mended.
    """

    def __init__(self, estimate: Estimate, yaw_deg: float, epoch_variance: float) -> None:
        self.drift = Drift()
        self.held_back_deg = 0.0  # what the vehicle has still to be eased through
        self._offset_deg = yaw_deg - estimate.yaw_deg
        self._estimate = estimate
        self._earlier_variance = estimate.sigma_deg**2  # of the error made before this alignment
        self._epoch_variance = epoch_variance  # the part of that which was made in this epoch
        self._unsorted_deg, self._sorted_t = 0.0, estimate.t

    @property
    def yaw_deg(self) -> float:
        return self._estimate.yaw_deg + self._offset_deg - self._unsorted_deg - self.held_back_deg

    def resume_from(self, yaw_deg: float) -> None:
        """Keep the reference, but start where the vehicle is."""
        self.held_back_deg += wrap_deg(self.yaw_deg - yaw_deg)

    def follow(self, estimate: Estimate) -> None:
        """Takes every tracked frame, in order."""
        step_s, self._estimate = estimate.t - self._estimate.t, estimate
        self.drift.add(estimate)
        self.held_back_deg -= math.copysign(min(abs(self.held_back_deg), EASE_DPS * step_s), self.held_back_deg)
        self._unsorted_deg += estimate.correction_deg
        # The estimator spreads a correction over several frames, and `sigma_deg` settles only after the last.
        still_arriving = abs(estimate.correction_deg) > ARRIVING_DEG
        if estimate.t - self._sorted_t >= (SORT_AT_LAST_S if still_arriving else SORT_EVERY_S):
            later_deg = self._later_part_deg(estimate.sigma_deg) if self._unsorted_deg else 0.0
            self._offset_deg -= self._unsorted_deg - later_deg
            self.held_back_deg += later_deg
            self._unsorted_deg, self._sorted_t = 0.0, estimate.t

    def _later_part_deg(self, sigma_deg: float) -> float:
        """How much of the unsorted correction mends error made since the alignment.

        Seeing a view again removes the error made since it was stored. So `sigma_deg` falls below what it was at the
        alignment only for a view that is older than that, and by as much as it has mended of the earlier error.
        """
        later = self.drift.variance
        if sigma_deg >= UNKNOWN_SIGMA_DEG:
            earlier = self._epoch_variance
        else:
            earlier = max(self._earlier_variance - sigma_deg**2, 0.0)
            self._earlier_variance -= earlier
            self.drift.limit(max(sigma_deg**2 - self._earlier_variance, 0.0))
        later_deg = self._unsorted_deg * later / (later + earlier) if earlier else self._unsorted_deg
        plausible_deg = 1 + 3 * math.sqrt(later)
        return max(-plausible_deg, min(plausible_deg, later_deg))
