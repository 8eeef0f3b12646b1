"""The deck knows only yaw, so the ground side keeps its north, by the estimator's own rule."""

from dataclasses import replace

from ringnavd.daemon.controls import RefusedError
from ringnavd.heading.estimate import UNKNOWN_SIGMA_DEG, Estimate, State
from ringnavd.heading.north import North
from ringnavd.heading.yaw_filter import YawFilter


class DeckNorth:
    """For one boot of the deck. It sums the turns' errors anew: the deck's `sigma_deg` is coarse, and stops at 180."""

    def __init__(self) -> None:
        self._filter = YawFilter(view_count=1)
        self._north = North(self._filter, slot=0)
        self._last: Estimate | None = None

    def set(self, heading_deg: float) -> None:
        # A blind deck's yaw is old, and it may yet add the turn that this heading already includes.
        if self._last is None or self._last.state is not State.TRACKING:
            raise RefusedError("the heading can be set only while the deck is tracking")
        self._north.set(heading_deg, self._last.yaw_deg, owed_deg=0.0)

    def applied(self, estimate: Estimate) -> Estimate:
        """Takes every estimate, in order."""
        last, self._last = self._last or estimate, estimate
        if estimate.epoch != last.epoch:  # with no remembered views, nothing will ever measure what was missed
            self._filter.doubt(UNKNOWN_SIGMA_DEG)
        self._filter.advance(estimate.turn_deg, estimate.turn_sigma_deg, max(estimate.t - last.t, 0.0))
        blind_variance = 0.0 if estimate.state is State.TRACKING else estimate.sigma_deg**2
        holds = self._north.holds(self._filter.variance + blind_variance)
        return replace(estimate, heading_deg=self._north.heading_deg(estimate.yaw_deg), north_set=holds)
