"""Decides whether a calibration fits the pictures, and keeps the yaw's sigma honest while that is in doubt."""

from typing import NamedTuple

from ringnavd.heading.sight import Turn
from ringnavd.heading.yaw_filter import YawFilter

# Real footage can put the fit 6% from a good calibration, so pairs alone overrule one only well beyond that.
SUSPECT_GAIN, MISFIT_GAIN, MISFIT_BEND = 0.065, 0.12, 0.45
SUSPECT_SIGMAS, MISFIT_SIGMAS = 2.0, 3.0
FIRST_PAIRS, MISFIT_PAIRS, LASTING_PAIRS = 6, 8, 12
ORBIT_GAIN = 0.22  # an orbit that faces outwards mimics a lens up to so much narrower
GAIN_AHEAD = 0.4  # times the parallax ahead over the turn
MOST_AHEAD = 0.2  # of that ratio, for a pair to make a suspicion last
# A camera that looks down sees flat ground, which fits many lenses: from 18° it shows only a misfit, and from 57° none.
LEVEL_GAIN_SHARE, LEAST_GAIN_SHARE = 0.9, 0.3
SETTLED_GAIN, SETTLED_SIGMA = 0.045, 0.015  # closed circles and axes overrule beyond the first, once this sure


class Departure(NamedTuple):
    """Of the fitted lens from the calibration."""

    gain: float
    gain_sigma: float
    bend: float
    bend_sigma: float

    def sigmas_beyond(self, least_gain: float) -> float:
        """How clear it is, where a gain counts only if it is over this."""
        gain_sigmas = abs(self.gain) / self.gain_sigma if abs(self.gain) > least_gain else 0.0
        return max(gain_sigmas, (abs(self.bend) - MISFIT_BEND) / self.bend_sigma)


class CalibrationCheck:
    """A few pairs can be far out, and so can any number that only slide, so a misfit is at first only suspected.

    A suspicion that lasts becomes a doubt in the filter, where a closed circle or a building's axes can settle it.
    """

    def __init__(self, yaw: YawFilter) -> None:
        self._yaw, self._checked_yaw_deg = yaw, yaw.yaw_deg
        self._pairs = self._suspect_pairs = self._misfit_pairs = 0
        self.suspected_share = 0.0  # of each turn, which the filter has not been told of
        self._told_share = 0.0
        self.is_doubted = False  # the filter has been told, and has not settled it

    @property
    def doubt_deg(self) -> float:
        return self.suspected_share * abs(self._yaw.yaw_deg - self._checked_yaw_deg)

    @property
    def wants_pairs(self) -> bool:
        return self._pairs < FIRST_PAIRS or self.suspected_share > 0 or self.is_doubted

    def overrules(self, off: Departure, turn: Turn, may_orbit: bool) -> bool:
        """Call it for each pair that the fit has taken."""
        yaw = self._yaw
        self._pairs += 1
        if yaw.gain_variance < SETTLED_SIGMA**2:
            self.is_doubted = False
            if abs(yaw.gain) > SETTLED_GAIN:
                return True
        share, mimicked = 0.0, may_orbit and -ORBIT_GAIN < off.gain < 0
        least_gain = MISFIT_GAIN if mimicked or yaw.gain_share < LEVEL_GAIN_SHARE else SUSPECT_GAIN
        if off.sigmas_beyond(least_gain) > SUSPECT_SIGMAS and yaw.gain_share > LEAST_GAIN_SHARE:
            share = max(abs(off.gain), MISFIT_GAIN * (abs(off.bend) > MISFIT_BEND))
        self.suspected_share = share if share > self._told_share + SUSPECT_GAIN else 0.0
        if not self.suspected_share and self._pairs >= FIRST_PAIRS:
            self._checked_yaw_deg = yaw.yaw_deg

        misfit_sigmas = off.sigmas_beyond(MISFIT_GAIN)
        if (self.suspected_share or self.is_doubted) and share and misfit_sigmas > SUSPECT_SIGMAS and not mimicked:
            self._misfit_pairs += misfit_sigmas > MISFIT_SIGMAS and _can_show_a_misfit(turn, off.gain)
        else:
            self._misfit_pairs = 0
        if self._misfit_pairs == MISFIT_PAIRS:
            return True

        turning = turn.ahead_deg < MOST_AHEAD * abs(turn.turn_deg)
        self._suspect_pairs = self._suspect_pairs + turning if self.suspected_share else 0
        if self._suspect_pairs == LASTING_PAIRS:
            yaw.doubt_lens(share)
            self.is_doubted, self._told_share, self.suspected_share, self._suspect_pairs = True, share, 0.0, 0
        return False


def _can_show_a_misfit(turn: Turn, more_gain: float) -> bool:
    """Flying at a wall while turning, as in a corner, mimics a wider lens."""
    turned_deg = abs(turn.turn_deg)
    if turned_deg <= 2 * turn.parallax_deg:
        return False
    return not MISFIT_GAIN < more_gain < MISFIT_GAIN + GAIN_AHEAD * turn.ahead_deg / turned_deg
