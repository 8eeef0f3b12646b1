"""How wrong the summed turns may be, and the corrections that follow from seeing a remembered view again."""

import math
from collections.abc import Iterable

import numpy as np

from ringnavd.common.arrays import Floats

YAW, GAIN, FIRST_VIEW = 0, 1, 2
GAIN_SIGMA = 0.007  # no focal length is exact, so every turn reads long or short by about this share
ROUGH_GAIN_SIGMA = 0.04  # with a field of view from a data sheet
# Neighbouring pairs see one scene and one motion, so a part of their errors is shared and adds up faster than noise.
SHARED_ERROR = 0.6
SHARED_FOR_S = 1.5
# That allows for rough footage. Good footage drifts by a small share of it, which is learned in flight.
LEAST_DRIFT_SHARE, ROUGH_DRIFT_SHARE = 0.05, 0.4
DRIFT_LEARNING = 0.15
# What was learned does not hold for pairs that are this much less sure than usual, as when the light fails.
WORSE_TIMES, SIGMA_FOLLOWING = 1.5, 0.02
SIGMA_PER_MEAN_SIZE = math.sqrt(math.pi / 2)


class PairErrors:
    """Sums the errors of pairs that follow one another."""

    def __init__(self) -> None:
        self._shared_deg = 0.0

    def added_variance(self, sigma_deg: float, elapsed_s: float) -> float:
        shared_deg = self._shared_deg * math.exp(-elapsed_s / SHARED_FOR_S)
        self._shared_deg = shared_deg + sigma_deg
        return sigma_deg * (sigma_deg + 2 * SHARED_ERROR * shared_deg)


class YawFilter:
    """A Kalman filter over the present yaw, the lens's gain error, and the yaw of each remembered view.

    Between matches only three numbers change, so a frame costs no array work.
    """

    def __init__(self, view_count: int) -> None:
        self.yaw_deg = 0.0
        self.gain = 0.0
        self.view_yaws_deg = np.zeros(view_count)
        self.share_origin = np.zeros(view_count, bool)  # the views whose yaw counts from the same frame as ours
        self.gain_share = 1.0  # of a turn, which the gain acts on: none of one about the optical axis
        self.drift_share = ROUGH_DRIFT_SHARE  # of their sigma, by which the pairs have lately been found wrong
        self._correction_deg, self._revised = 0.0, False
        self._covariance = np.zeros((FIRST_VIEW + view_count,) * 2)
        self._covariance[GAIN, GAIN] = GAIN_SIGMA**2
        self._errors = PairErrors()
        self._usual_sigma_deg = 0.0
        self._lens_from_deg = 0.0  # the yaw at which the present lens came into use
        self._through_lens = np.zeros(view_count, bool)  # the views that were remembered since
        self._settle()

    @property
    def variance(self) -> float:
        yaw, both, gain = self._settled
        return max(yaw + self._turned_deg * (2 * both + self._turned_deg * gain), 0.0) + self._added

    @property
    def gain_variance(self) -> float:
        return self._settled[2]

    def take_correction_deg(self) -> float:
        """How far evidence has moved the yaw since the last call."""
        correction_deg, self._correction_deg = self._correction_deg, 0.0
        return correction_deg

    def take_revised(self) -> bool:
        """Whether evidence may have moved the views since the last call."""
        revised, self._revised = self._revised, False
        return revised

    def advance(self, turn_deg: float, sigma_deg: float, elapsed_s: float, still: bool = False) -> float:
        """Add one pair's turn. Returns the correction for the gain error that full circles have shown.

        A `still` pair has no motion to misread, so its error is only noise, which no other pair shares.
        """
        self._added += sigma_deg**2 if still else self._errors.added_variance(sigma_deg, elapsed_s)
        if sigma_deg > WORSE_TIMES * self._usual_sigma_deg:
            self._learn_drift(ROUGH_DRIFT_SHARE)
        self._usual_sigma_deg += SIGMA_FOLLOWING * (sigma_deg - self._usual_sigma_deg)
        self._turned_deg += turn_deg * self.gain_share
        self.yaw_deg += self.true_turn_deg(turn_deg)
        return turn_deg * self.gain * self.gain_share

    def doubt(self, sigma_deg: float) -> None:
        """The vehicle may have turned by this much, unseen."""
        self._added += sigma_deg**2
        self.drift_share = ROUGH_DRIFT_SHARE

    def note_drift(self, slot: int, innovation_deg: float) -> None:
        """A sharp match found the pairs this wrong since that slot. Call before it corrects them."""
        self._learn_drift(SIGMA_PER_MEAN_SIZE * abs(innovation_deg) / math.sqrt(self.variance_from(slot) + 1e-9))

    def doubt_views(self, slots: Iterable[int], sigma_deg: float) -> None:
        """Each of these views may be this far out, and so may all of them together."""
        views = [FIRST_VIEW + slot for slot in slots]
        self._catch_up()[np.ix_(views, views)] += sigma_deg**2 * (1 + np.eye(len(views)))

    def shift(self, present_deg: float, origin_deg: float) -> None:
        """The present frame faces this much further round than we had it, and so does the one that yaw counts from."""
        self.yaw_deg += present_deg - origin_deg
        self._correction_deg += present_deg - origin_deg
        np.subtract(self.view_yaws_deg, origin_deg, out=self.view_yaws_deg, where=self.share_origin)

    def forget_gain(self, sigma: float) -> None:
        """Turns are measured through another lens from now on, whose gain is this uncertain."""
        covariance = self._catch_up()
        covariance[GAIN] = covariance[:, GAIN] = self.gain = 0.0
        covariance[GAIN, GAIN] = sigma**2
        self._lens_from_deg, self._through_lens[:] = self.yaw_deg, False
        self._settle()

    def revise_gain(self, old: tuple[float, float], new: tuple[float, float]) -> None:
        """Replace the mean and variance that we were told of the gain, and keep what circles have shown."""
        covariance, variance = self._catch_up(), self.gain_variance
        (old_mean, old_variance), (new_mean, new_variance) = old, new
        old_variance = max(old_variance, variance)
        revised = 1 / (1 / variance - 1 / old_variance + 1 / new_variance)
        change = revised * ((new_mean - self.gain) / new_variance - (old_mean - self.gain) / old_variance)
        slopes = covariance[GAIN] / variance
        covariance += np.outer(slopes, slopes * (revised - variance))
        self._move(slopes * change)

    def doubt_lens(self, sigma: float = ROUGH_GAIN_SIGMA) -> None:
        """The focal length is further off than a calibration's would be, and has been since it came into use."""
        views_deg = (self.view_yaws_deg - self._lens_from_deg) * self._through_lens
        reach = sigma * self.gain_share * np.concatenate([[self.yaw_deg - self._lens_from_deg, 0.0], views_deg])
        reach[GAIN] = sigma
        self._catch_up()[:] += np.outer(reach, reach)
        self._settle()

    def remember(self, slot: int, sigma_deg: float = 0.0) -> None:
        """The view in this slot is now the present one, to within this much."""
        covariance, view = self._catch_up(), FIRST_VIEW + slot
        covariance[view] = covariance[YAW]
        covariance[:, view] = covariance[:, YAW]
        covariance[view, view] += sigma_deg**2
        self.view_yaws_deg[slot], self.share_origin[slot] = self.yaw_deg, True
        self._through_lens[slot] = True

    def fade(self, slot: int, towards: int, kept: float, sigma_deg: float) -> None:
        """One slot strays from another by this much. Only the share `kept` of how it strayed so far still holds."""
        covariance, view, other = self._catch_up(), FIRST_VIEW + slot, FIRST_VIEW + towards
        covariance[view] = kept * covariance[view] + (1 - kept) * covariance[other]
        covariance[:, view] = kept * covariance[:, view] + (1 - kept) * covariance[:, other]
        covariance[view, view] += (1 - kept**2) * sigma_deg**2
        self.view_yaws_deg[slot] += (1 - kept) * (self.view_yaws_deg[towards] - self.view_yaws_deg[slot])
        self.share_origin[slot] = self.share_origin[towards]

    def variance_at(self, slot: int) -> float:
        return float(self._covariance.item(FIRST_VIEW + slot, FIRST_VIEW + slot))

    def variance_from(self, slot: int) -> float:
        """Of the turn from one view to now, with no array work."""
        item, view = self._covariance.item, FIRST_VIEW + slot
        shared: float = item(YAW, view) + self._turned_deg * item(GAIN, view)
        return max(self.variance - 2 * shared + float(item(view, view)), 0.0)

    def variances_from_views(self) -> Floats:
        """Of the turn from each view to now."""
        covariance = self._catch_up()
        return np.asarray(np.maximum((covariance.diagonal() - 2 * covariance[YAW])[FIRST_VIEW:] + self._settled[0], 0))

    def true_turn_deg(self, measured_deg: float) -> float:
        return measured_deg * (1 + self.gain * self.gain_share)

    def correct(self, slot: int, turn_deg: float, innovation_deg: float, sigma_deg: float) -> float:
        """The turn from this view is `innovation_deg` more than we had it. Returns the change of yaw."""
        covariance, view = self._catch_up(), FIRST_VIEW + slot
        turn_deg *= self.gain_share
        link = covariance[YAW] - covariance[view] - turn_deg * covariance[GAIN]  # a match has the gain error too
        kalman_gain = link / (link[YAW] - link[view] - turn_deg * link[GAIN] + sigma_deg**2)
        covariance -= np.outer(kalman_gain, link)
        return self._move(kalman_gain * innovation_deg)

    def guess(self, slot: int, innovation_deg: float) -> None:
        """As `correct` does for an exact match with no turn, but nothing becomes surer."""
        covariance, view = self._catch_up(), FIRST_VIEW + slot
        link = covariance[YAW] - covariance[view]
        self._move(link / (link[YAW] - link[view]) * innovation_deg)

    def place(self, slots: list[int], innovation_deg: float, sigma_deg: float) -> None:
        """As `correct` does for the first of these slots, but it moves only them, and so never the yaw."""
        covariance, views = self._catch_up(), np.add(slots, FIRST_VIEW)
        link = covariance[YAW] - covariance[views[0]]
        variance = link[YAW] - link[views[0]] + sigma_deg**2
        kalman_gain = np.zeros_like(link)
        kalman_gain[views] = link[views] / variance
        covariance -= np.outer(kalman_gain, link) + np.outer(link - variance * kalman_gain, kalman_gain)
        self.view_yaws_deg[slots] += kalman_gain[views] * innovation_deg

    def _learn_drift(self, share: float) -> None:
        change = DRIFT_LEARNING * (max(share, LEAST_DRIFT_SHARE) - self.drift_share)
        self.drift_share = min(self.drift_share + change, ROUGH_DRIFT_SHARE)

    def _move(self, change: Floats) -> float:
        self.view_yaws_deg += change[FIRST_VIEW:]
        self.gain += float(change[GAIN])
        self.yaw_deg += float(change[YAW])
        self._correction_deg += float(change[YAW])
        self._revised = True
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
