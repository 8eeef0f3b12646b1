"""Tells whoever turns the camera how far they have got and what to do, and decides when it is enough."""

from ringnavd.calibration.collector import Collector
from ringnavd.heading.estimate import Estimate, State

# Turns are reckoned by the lens that is being learned, which may be far off. Only a view that returns proves a circle.
AIM_DEG = 400.0
LATEST_CIRCLE_DEG = 720.0
PAST_THE_CIRCLE_DEG = 40.0  # the first match is at the edge of the first view; those that follow are better
STARTED_DEG, WORTH_SOLVING_DEG = 5.0, 45.0
TOO_FAST_DPS = 150.0
PAUSE_S, STOPPED_S = 3.0, 8.0
START = "Start turning slowly on the spot, either way."


class Guide:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._view = collector.newest
        self._least_deg = self._most_deg = self._moved_t = self._still_s = 0.0
        self._needed_deg = LATEST_CIRCLE_DEG

    @property
    def finished(self) -> bool:
        has_stopped = self._turned_deg > WORTH_SOLVING_DEG and self._still_s > STOPPED_S
        return self._turned_deg > self._needed_deg or has_stopped or self._collector.has_plenty

    @property
    def progress(self) -> float:
        return min(round(self._turned_deg / AIM_DEG, 2), 0.97)

    def look(self, estimate: Estimate) -> str:
        """Call after each frame. Returns the advice."""
        self._follow(estimate)
        if estimate.state not in (State.STARTING, State.TRACKING):
            return "The picture cannot be followed. Turn more slowly, towards more light and detail."
        if self._still_s > PAUSE_S and self._turned_deg > WORTH_SOLVING_DEG:
            return "Keep turning the same way, or stay still to finish now with a less sure lens."
        if self._still_s > PAUSE_S:
            return f"{START} A camera that looks down must be tipped up to face the walls."
        if abs(estimate.rate_dps) > TOO_FAST_DPS:
            return "Turn more slowly."
        if self._turned_deg > 0.8 * AIM_DEG:
            return "Keep turning, on past the view that you started with."
        if self._view and self._view.stretch:
            return "The picture was lost, so the circle starts again from there. Keep turning the same way."
        return "Keep turning the same way, nodding up and down a little." if self._turned_deg > STARTED_DEG else START

    @property
    def _turned_deg(self) -> float:
        return self._most_deg - self._least_deg

    def _follow(self, estimate: Estimate) -> None:
        last, view = self._view, self._collector.newest
        if view is not last or estimate.state is not State.TRACKING:
            self._view, self._moved_t = view, estimate.t
        self._still_s = estimate.t - self._moved_t
        if view and last and view.stretch != last.stretch:
            self._least_deg = self._most_deg = estimate.yaw_deg
        self._least_deg, self._most_deg = min(self._least_deg, estimate.yaw_deg), max(self._most_deg, estimate.yaw_deg)
        if self._collector.estimator.closed_circle:
            self._needed_deg = min(self._needed_deg, self._turned_deg + PAST_THE_CIRCLE_DEG)
