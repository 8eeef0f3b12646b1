"""Tells whoever turns the camera how far they have got and what to do, and decides when it is enough."""

import math

import numpy as np

from ringnavd.calibration.collector import Collector
from ringnavd.calibration.revisits import REACH, SAME_PLACE_STRENGTH
from ringnavd.heading.tracking.picture import Picture

# Turns are reckoned by the lens in use, which may be far off. Only seeing the first views again proves a circle.
AIM_DEG = 400.0
EARLIEST_CIRCLE_DEG = 240.0
LATEST_CIRCLE_DEG = 720.0
FIRST_VIEWS = 3
SIGHTS_OF_THE_START = 4
TOO_FAST_PER_S = 2.0  # picture sizes
STILL_FOR_S = 3.0


class Guide:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._checked_views = self._sights = 0
        self._turned_deg = 0.0

    @property
    def finished(self) -> bool:
        return self._sights >= SIGHTS_OF_THE_START or self._turned_deg > LATEST_CIRCLE_DEG or self._collector.full

    @property
    def progress(self) -> float:
        return min(self._turned_deg / AIM_DEG, 0.97)

    def look(self, t: float) -> str:
        """Call after each frame. Returns the advice."""
        collector, views = self._collector, self._collector.views
        if len(views) > self._checked_views:
            self._check_newest_view()
        self._checked_views = len(views)
        if collector.lost:
            return "The picture cannot be followed. Turn more slowly, towards more light and detail."
        if len(views) < 2:
            return "Start turning slowly on the spot, either way."
        if t - views[-1].t > STILL_FOR_S:
            return "Keep turning the same way. A camera that looks down must be tipped up to face the walls."
        if np.linalg.norm(views[-1].flow_per_s[0]) > TOO_FAST_PER_S * collector.size_px:
            return "Turn more slowly."
        if self._turned_deg > 0.8 * AIM_DEG:
            return "Keep turning, on past the view that you started with."
        if views[0].stretch != views[-1].stretch:
            return "The picture was lost, so the circle starts again from there. Keep turning the same way."
        return "Keep turning the same way, nodding up and down a little."

    def _check_newest_view(self) -> None:
        collector, newest = self._collector, self._collector.views[-1]
        self._turned_deg = math.degrees(math.hypot(*newest.pan_px) / collector.camera.fx)
        if self._turned_deg < EARLIEST_CIRCLE_DEG:
            self._sights = 0
            return
        picture = Picture(newest.grey)
        firsts = [view for view in collector.views if view.stretch == newest.stretch][:FIRST_VIEWS]
        matches = (collector.match(Picture(view.grey), picture) for view in firsts)
        shifts_px = [math.hypot(*match.shift_px) for match in matches if match and match.strength > SAME_PLACE_STRENGTH]
        # The tracker also matches views that share only an edge, and those are too far apart to close a circle.
        self._sights += any(shift_px < REACH * collector.size_px for shift_px in shifts_px)
