"""How wrong the summed turns may be, and the corrections that follow from seeing a remembered view again."""

import math

import numpy as np

from ringnavd.common.arrays import Floats

YAW, GAIN, FIRST_VIEW = 0, 1, 2
GAIN_SIGMA = 0.007  # no focal length is exact, so every turn reads long or short by about this share
ROUGH_GAIN_SIGMA = 0.04  # with a field of view from a data sheet
# Neighbouring pairs see one scene and one motion, so a part of their errors is shared and adds up faster than noise.
SHARED_ERROR = 0.6
SHARED_FOR_S = 1.5


class YawFilter:
    """A Kalman filter over the present yaw, the lens's gain error, and the yaw of each remembered view.

    Between matches only three numbers change, so a frame costs no array work.
    """

    def __init__(self, view_count: int) -> None:
        self.yaw_deg = 0.0
        self._gain = 0.0
        self.view_yaws_deg = np.zeros(view_count)
        self._covariance = np.zeros((FIRST_VIEW + view_count,) * 2)
        self._covariance[GAIN, GAIN] = GAIN_SIGMA**2
        self._shared_deg = 0.0
        self._settle()

    @property
    def variance(self) -> float:
        yaw, both, gain = self._settled
        return max(yaw + self._turned_deg * (2 * both + self._turned_deg * gain), 0.0) + self._added

    def advance(self, turn_deg: float, sigma_deg: float, elapsed_s: float) -> float:
        """Add one pair's turn. Returns the correction for the gain error that full circles have shown."""
        self._shared_deg *= math.exp(-elapsed_s / SHARED_FOR_S)
        self._added += sigma_deg * (sigma_deg + 2 * SHARED_ERROR * self._shared_deg)
        self._shared_deg += sigma_deg
        self._turned_deg += turn_deg
        self.yaw_deg += self.true_turn_deg(turn_deg)
        return turn_deg * self._gain

    def doubt(self, sigma_deg: float) -> None:
        """The vehicle may have turned by this much, unseen."""
        self._added += sigma_deg**2

    def doubt_lens(self) -> None:
        """The focal length is further off than a calibration's would be, and has been since the start."""
        reach = ROUGH_GAIN_SIGMA * np.concatenate([[self.yaw_deg, 1.0], self.view_yaws_deg])
        self._catch_up()[:] += np.outer(reach, reach)
        self._settle()

    def remember(self, slot: int) -> None:
        """The view in this slot is now the present one."""
        covariance, view = self._catch_up(), FIRST_VIEW + slot
        covariance[view] = covariance[YAW]
        covariance[:, view] = covariance[:, YAW]
        self.view_yaws_deg[slot] = self.yaw_deg

    def variances_from_views(self) -> Floats:
        """Of the turn from each view to now."""
        covariance = self._catch_up()
        return np.asarray(np.maximum((covariance.diagonal() - 2 * covariance[YAW])[FIRST_VIEW:] + self._settled[0], 0))

    def true_turn_deg(self, measured_deg: float) -> float:
        return measured_deg * (1 + self._gain)

    def correct(self, slot: int, turn_deg: float, surprise_deg: float, sigma_deg: float) -> float:
        """The turn from this view is `surprise_deg` more than we had it. Returns the change of yaw."""
        covariance, view = self._catch_up(), FIRST_VIEW + slot
        link = covariance[YAW] - covariance[view] - turn_deg * covariance[GAIN]  # a match has the gain error too
        share = link / (link[YAW] - link[view] - turn_deg * link[GAIN] + sigma_deg**2)
        covariance -= np.outer(share, link)
        change = share * surprise_deg
        self.view_yaws_deg += change[FIRST_VIEW:]
        self._gain += float(change[GAIN])
        self.yaw_deg += float(change[YAW])
        self._settle()
        return float(change[YAW])

    def _catch_up(self) -> Floats:
        covariance = self._covariance
        if self._added or self._turned_deg:
            covariance[YAW] += self._turned_deg * covariance[GAIN]
            covariance[:, YAW] += self._turned_deg * covariance[:, GAIN]
            covariance[YAW, YAW] += self._added
            self._settle()
        return covariance

    def _settle(self) -> None:
        self._turned_deg = self._added = 0.0
        item = self._covariance.item
        self._settled: tuple[float, float, float] = item(YAW, YAW), item(YAW, GAIN), item(GAIN, GAIN)
