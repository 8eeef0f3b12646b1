"""How far our yaw may have drifted since one frame, by the estimator's own account."""

import math

from ringnavd.heading.estimate import UNKNOWN_SIGMA_DEG, Estimate
from ringnavd.heading.yaw_filter import YawFilter

MAX_SCALE_SIGMA = 0.1  # turning back can lower `sigma_deg` by at most this share of the turn


class Drift:
    """It is the growth of `sigma_deg`. After a gap that may stay at its ceiling, where it shows nothing, and then the
    estimator's filter is run afresh on the same turns. Variances are in degrees squared.
    """

    def __init__(self, start: Estimate) -> None:
        self.variance = 0.0
        self._estimate = start
        self._earlier_variance = start.sigma_deg**2  # of the error made before the start, less what has been mended
        self._lowest_sigma_deg, self._unwound_deg = start.sigma_deg, 0.0
        self._filter = YawFilter(0)

    def follow(self, estimate: Estimate) -> None:
        """Takes every tracked frame, in order."""
        self._filter.advance(estimate.turn_deg, estimate.turn_sigma_deg, max(estimate.t - self._estimate.t, 0.0))
        self._estimate = estimate
        if (fall_deg := self._lowest_sigma_deg - estimate.sigma_deg) > 0:
            # Turning back cancels a lens's error from before the start. The vehicle gets only the turn back.
            self._unwound_deg += min(fall_deg, MAX_SCALE_SIGMA * abs(estimate.turn_deg))
            self._lowest_sigma_deg = estimate.sigma_deg
        if estimate.sigma_deg >= UNKNOWN_SIGMA_DEG:
            self.variance = self._filter.variance
        else:
            self.variance = max(estimate.sigma_deg**2 - self._earlier_variance, 0.0)

    @property
    def sigma_deg(self) -> float:
        return math.sqrt(self.variance + self._unwound_deg**2)

    def take_mended_variance(self) -> float | None:
        """How much of the earlier error corrections have removed since the last call. None if sigma cannot tell.

        Seeing a view again removes the error made since it was stored. So `sigma_deg` falls below what it was at the
        start only for a view that is older than that, and by as much as it has mended of the earlier error.
        """
        if self._estimate.sigma_deg >= UNKNOWN_SIGMA_DEG:
            return None
        mended_variance = max(self._earlier_variance - self._estimate.sigma_deg**2, 0.0)
        self._earlier_variance -= mended_variance
        return mended_variance
