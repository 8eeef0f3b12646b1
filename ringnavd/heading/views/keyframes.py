"""Tells turning from sliding, by measuring the flight again over longer baselines.

Between neighbouring frames a slide moves near and far things apart by less than the noise, so a part of it is read as
a turn, and that bias has one sign for as long as the slide lasts. Over ten frames the parallax is plain. Each keyframe
is matched just before it would fall out of reach, and is then replaced, so that the stretches follow without a break.
"""

import math
from dataclasses import dataclass

from ringnavd.heading.sight import Sight, Turn
from ringnavd.heading.views.matching import ROUGH_DEG, Matcher
from ringnavd.heading.yaw_filter import YawFilter

# A stretch ends at the first of these.
MAX_PARALLAX_DEG = 2.5  # summed over the pairs. With twice as much, the tracker loses a third of the matches
MAX_REACHES = 0.55  # a longer turn leaves a narrower overlap, in which a slide looks more like a turn
MAX_SIGMAS_DEG, USUAL_S = 1.4, 0.62  # the sum of the pairs' sigmas, but for this alone no sooner than that
HOVER_DEG, HOVER_SIGMAS_DEG, HOVER_S = 0.25, 0.15, 0.3  # or these, where the camera turns less than this a frame
# It is not worth a frame's time if the pairs had nearly as long a baseline themselves.
MIN_FRAMES = 6
MIN_SLIDING_FRAMES = 3  # where parallax ends it
UNSURE_PAIR_DEG, MIN_UNSURE_FRAMES = 0.25, 2  # where the pairs' mean sigma is over that
UNSURE_DPS = 3.5  # and their sum over this a second, since any pair of slow footage has a larger sigma
KEPT_WITHIN = 0.4  # of the limits; a keyframe that is still this near is kept, so that a hover gathers no error
# While matches differ from the pairs by under this share of their own sigma, every other one is left out.
QUIET_SIGMAS, MOST_MATCH_SIGMA_DEG = 0.5, 0.6  # a rougher match counts as having this sigma
ROUGH_PAIR_DEG = 0.1  # but not among surer pairs, whose whole error is a bias too small to show in one match
SIDEWAYS_SHARE = 0.35  # of the parallax. Sure pairs misread such a slide by too little for the axes to show


@dataclass(slots=True)
class _Stretch:
    """What the pairs have said since the keyframe was taken or last matched."""

    start_t: float
    turned_deg: float = 0.0
    parallax_deg: float = 0.0
    sideways_deg: float = 0.0  # of that parallax: level, and across the optical axis
    sigmas_deg: float = 0.0
    frames: int = 0
    held: bool = False  # by a building's axes, which mostly tell more than a match would, for less


class Keyframes:
    def __init__(self, matcher: Matcher, yaw: YawFilter, slot: int) -> None:
        self._matcher, self._yaw, self._slot = matcher, yaw, slot
        self._max_angle_deg = MAX_REACHES * matcher.reach_deg
        self._found, self._resting = 1.0, False

    def begin(self, sight: Sight) -> None:
        """The present frame becomes the keyframe."""
        self._yaw.remember(self._slot)
        self._keyframe, self._up, self._stretch = sight, sight.level_from_camera[2].tolist(), _Stretch(sight.t)

    def follow(self, sight: Sight, turn: Turn, held: bool) -> bool:
        """Call for each tracked frame. Returns whether it ended a stretch."""
        stretch = self._stretch
        stretch.frames += 1
        stretch.held |= held
        stretch.turned_deg += turn.turn_deg
        stretch.parallax_deg += turn.parallax_deg
        stretch.sigmas_deg += turn.sigma_deg
        up = sight.level_from_camera[2].tolist()
        if turn.translation is not None:
            right, down, _ = turn.translation.tolist()
            stretch.sideways_deg += turn.parallax_deg * abs(up[1] * right - up[0] * down)
        tilted_deg = math.degrees(math.dist(self._up, up))
        angle_deg = math.hypot(stretch.turned_deg, tilted_deg)
        slid = stretch.parallax_deg + turn.parallax_deg > MAX_PARALLAX_DEG
        hovers = angle_deg < HOVER_DEG * stretch.frames
        most_deg, least_s = (HOVER_SIGMAS_DEG, HOVER_S) if hovers else (MAX_SIGMAS_DEG, USUAL_S)
        aged = stretch.sigmas_deg > most_deg and stretch.frames >= MIN_FRAMES and sight.t - stretch.start_t > least_s
        turned = angle_deg + abs(turn.turn_deg) > self._max_angle_deg
        if not (slid or aged or turned):
            return False
        unsure = stretch.sigmas_deg > max(UNSURE_PAIR_DEG * stretch.frames, UNSURE_DPS * (sight.t - stretch.start_t))
        if unsure and stretch.frames < MIN_UNSURE_FRAMES and angle_deg < self._max_angle_deg:
            return False
        least_frames = MIN_UNSURE_FRAMES if unsure else MIN_SLIDING_FRAMES if slid else MIN_FRAMES
        held = stretch.held and (unsure or stretch.sideways_deg <= SIDEWAYS_SHARE * stretch.parallax_deg)
        if stretch.frames < least_frames or held:
            self.begin(sight)
        elif not self._resting:
            self._match(sight, angle_deg)
        elif slid or turned:
            self._resting = False
            self.begin(sight)
        else:
            self._resting, self._stretch = False, _Stretch(sight.t, stretch.turned_deg, stretch.parallax_deg)
        return True

    def _match(self, sight: Sight, angle_deg: float) -> None:
        match = self._matcher.match(self._slot, self._keyframe, sight)
        if match and abs(match.innovation_deg) < match.gate_deg:
            drift_share = self._yaw.drift_share  # from before this match, which may not vouch for itself
            if match.turn.sigma_deg < ROUGH_DEG:
                self._yaw.note_drift(self._slot, match.innovation_deg)
            self._matcher.apply_against(match, drift_share)
            found = abs(match.innovation_deg) / min(match.turn.sigma_deg, MOST_MATCH_SIGMA_DEG)
            self._found = max(found, (self._found + found) / 2)
            self._resting = (
                self._found < QUIET_SIGMAS and self._stretch.sigmas_deg > ROUGH_PAIR_DEG * self._stretch.frames
            )
            if max(match.turn.parallax_deg / MAX_PARALLAX_DEG, angle_deg / self._max_angle_deg) < KEPT_WITHIN:
                self._stretch = _Stretch(sight.t, self._stretch.turned_deg, match.turn.parallax_deg)
                return
        self.begin(sight)
