"""Tells turning from sliding, by measuring every stretch of the flight again over a longer baseline.

Between neighbouring frames a slide moves near and far things apart by less than the noise, so a part of it is read as
a turn, and that bias has one sign for as long as the slide lasts. Over ten frames the parallax is plain. Each keyframe
is matched just before it would fall out of reach, and is then replaced, so that no stretch is left to the pairs alone.
"""

import math

from ringnavd.heading.sight import Sight, Turn
from ringnavd.heading.views.matching import Matcher
from ringnavd.heading.yaw_filter import YawFilter

MAX_PARALLAX_DEG = 2.5  # summed over the pairs. With twice as much, the tracker loses a third of the matches
MAX_REACHES = 0.55  # a longer turn leaves a narrower overlap, in which a slide looks more like a turn
MAX_INTERVAL_S = 0.62
MIN_FRAMES = 3  # a shorter baseline adds too little to be worth a frame's time,
UNSURE_PAIR_DEG = 0.25  # unless the pairs' own sigmas are over this
KEPT_WITHIN = 0.4  # of those limits; a keyframe that is still this near is kept, so that a hover gathers no error


class Keyframes:
    def __init__(self, matcher: Matcher, yaw: YawFilter, slot: int) -> None:
        self._matcher, self._yaw, self._slot = matcher, yaw, slot
        self._max_angle_deg = MAX_REACHES * matcher.reach_deg

    def begin(self, sight: Sight) -> None:
        """The present frame becomes the keyframe."""
        self._yaw.remember(self._slot)
        self._keyframe, self._up = sight, sight.level_from_camera[2].tolist()
        self._matched_t, self._frames, self._turned_deg, self._parallax_deg = sight.t, 0, 0.0, 0.0
        self._sigmas_deg = 0.0

    def follow(self, sight: Sight, turn: Turn) -> bool:
        """Call for each tracked frame. Returns whether it ended a stretch."""
        self._frames += 1
        self._sigmas_deg += turn.sigma_deg
        self._turned_deg += turn.turn_deg
        self._parallax_deg += turn.parallax_deg
        tilted_deg = math.degrees(math.dist(self._up, sight.level_from_camera[2].tolist()))
        angle_deg = math.hypot(self._turned_deg, tilted_deg)
        if (
            self._parallax_deg + turn.parallax_deg < MAX_PARALLAX_DEG
            and angle_deg + abs(turn.turn_deg) < self._max_angle_deg
            and sight.t - self._matched_t < MAX_INTERVAL_S
        ):
            return False
        unsure = self._sigmas_deg > UNSURE_PAIR_DEG * self._frames
        if unsure and self._frames == 1 and angle_deg < self._max_angle_deg:
            return False
        match = None
        if self._frames >= (2 if unsure else MIN_FRAMES):
            match = self._matcher.match(self._slot, self._keyframe, sight)
        if match and abs(match.innovation_deg) < match.gate_deg:
            self._matcher.apply(match)
            if max(match.turn.parallax_deg / MAX_PARALLAX_DEG, angle_deg / self._max_angle_deg) < KEPT_WITHIN:
                self._matched_t, self._parallax_deg = sight.t, match.turn.parallax_deg
                return True
        self.begin(sight)
        return True
