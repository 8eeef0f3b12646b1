"""Roughly where the vehicle is, and where each view was taken: enough to tell this corridor from an earlier one.

One camera knows no scale, so lengths are in radians of parallax. In a corridor, one of them is about 10 m.
"""

import cmath
import math

from ringnavd.heading.sight import Sight, Turn

NEAR_RAD = 0.7  # the views of a room stay within about half of this
TRAVEL_DOUBT = 0.15  # as a share of the way, since the scale changes with the scene
UNSEEN_RAD_PER_S = 0.15  # how fast the vehicle may travel in a gap


class Whereabouts:
    def __init__(self) -> None:
        self._here = 0j  # in the plan
        self._doubt_rad = 0.0  # it only grows, so a difference is what was gathered meanwhile
        self._tracked_t: float | None = None
        self._views: dict[int, tuple[complex, float]] = {}  # `_here` and `_doubt_rad`, for each slot

    def begin(self, t: float) -> None:
        """Tracking starts, for the first time or after a gap."""
        if self._tracked_t is not None:
            self._doubt_rad += UNSEEN_RAD_PER_S * (t - self._tracked_t)
        self._tracked_t = t

    def follow(self, sight: Sight, turn: Turn, yaw_deg: float) -> None:
        travel = _travel(sight, turn, yaw_deg)
        self._here += travel
        self._doubt_rad += TRAVEL_DOUBT * abs(travel)
        self._tracked_t = sight.t

    def remember(self, slot: int) -> None:
        self._views[slot] = self._here, self._doubt_rad

    def arrive(self, slot: int, sight: Sight, turn: Turn, yaw_deg: float) -> None:
        """The view in this slot has matched, across this turn."""
        self._here = self._views[slot][0] + _travel(sight, turn, yaw_deg)

    def has_left(self, slot: int) -> bool:
        """Whether the vehicle is too far from this view to see it."""
        there, doubt_rad = self._views[slot]
        return abs(self._here - there) > NEAR_RAD + self._doubt_rad - doubt_rad


def _travel(sight: Sight, turn: Turn, yaw_deg: float) -> complex:
    if turn.translation is None:
        return 0j
    ahead, left, _ = sight.level_from_camera.dot(turn.translation).tolist()
    return -complex(ahead, left) * cmath.rect(math.radians(turn.parallax_deg), math.radians(yaw_deg))
