"""Learns what is fixed to the camera: text, guards, dirt, bars, projected dots, and the drone's own shadow."""

import math

from ringnavd.common.arrays import Singles
from ringnavd.heading.limits import MIN_CONFIDENCE
from ringnavd.heading.sight import NO_MATCH, Sight
from ringnavd.heading.tracking.mask import Tally
from ringnavd.heading.tracking.picture import Picture
from ringnavd.heading.tracking.turn_model import TurnModel

MIN_FLOW_PX = 3.0  # a sharp edge that has moved this far no longer looks like itself
CIRCLING_PARALLAX = 0.06  # of the rotation's flow. With less, no part of the scene can keep its place
OLDER_S = 0.5  # in which a circled object turns visibly, and a shadow barely drifts
MIN_TILT_DEG = 2.0  # a reported change that is more than noise, and that any lens would show
# A lesson takes about as long as a frame. The first come as fast as the pictures allow, and so do those while cells
# stick to something new. The rest are this many frames apart, with a mask to keep up and with none.
FIRST_LESSONS = 8
STICKING_REST_FRAMES, MASKED_REST_FRAMES, CLEAR_REST_FRAMES = 2, 15, 75
COVERED_SHARE, FOLLOWING = 0.75, 0.2  # when the matched cells suddenly fall to this share, the first lessons come again
FIRST_WAIT_FRAMES, LONGEST_WAIT_FRAMES = 3, 24  # between looks back at an older frame, while the camera barely turns


class FixedParts:
    """Gives the model a mask, which it then uses for every pair.

    Only a rotation counts as movement. It moves all of the scene, near or far, so what stays put is no part of it.
    Nothing is learned or forgotten while the camera is still.
    """

    def __init__(self, model: TurnModel) -> None:
        self._model = model
        self._tally: Tally | None = None
        self._lessons = self._frames = 0
        self._usual_cells = 0.0
        self._key: Sight | None = None  # what a slow turn is measured from
        self._wait_frames = FIRST_WAIT_FRAMES
        self._past: list[Sight] = []  # the older of these is at least OLDER_S old, once there are two

    @property
    def grid(self) -> Singles | None:
        """For each square of 8 pixels of the picture, the share that is set aside. None while nothing is."""
        return self._model.mask.grid if self._model.mask else None

    def matched(self, before: Sight, after: Sight) -> None:
        """The model's last pair is this one."""
        cells = self._model.geometry.matched_cells
        if cells < COVERED_SHARE * self._usual_cells:
            self._lessons, self._usual_cells = 0, cells
        self._usual_cells += FOLLOWING * (cells - self._usual_cells)
        if self._is_due() and not self._learn_from_turn(before, after) and self._key is None:
            self._key, self._frames, self._wait_frames = before, 1, FIRST_WAIT_FRAMES

    def look_back(self, sight: Sight) -> None:
        """Call this after `matched`, once nothing more is wanted of the model's last pair."""
        if self._key is None or self._frames < self._wait_frames:
            return
        self._frames, self._wait_frames = 0, min(self._wait_frames + 1, LONGEST_WAIT_FRAMES)
        key, turn = self._key, self._model.turn(self._key, sight)
        if turn.confidence >= MIN_CONFIDENCE and self._learn_from_turn(key, sight):
            return
        tally = self._tally_for(sight)
        if turn.confidence < MIN_CONFIDENCE and tally.add_vanishing(key.picture, sight.picture):
            self._end_lesson(sight, True)
        elif turn is NO_MATCH:
            self._end_lesson(sight, False)
        elif turn.confidence < MIN_CONFIDENCE or _reported_tilt_deg(key, sight) > MIN_TILT_DEG:
            # Dirt that outweighs a plain scene hides every turn. Then the scene drifts from under it, or the vehicle
            # tilts while the picture seems not to.
            self._end_lesson(sight, tally.add_change(key.picture, sight.picture))

    def unmatched(self, before: Sight, after: Sight) -> None:
        if self._is_due():
            self._end_lesson(after, self._tally_for(after).add_vanishing(before.picture, after.picture))

    def _is_due(self) -> bool:
        self._frames += 1
        if self._key or self._lessons < FIRST_LESSONS:
            return True
        if self._model.geometry.sticking:
            return self._frames > STICKING_REST_FRAMES
        return self._frames > (MASKED_REST_FRAMES if self._model.mask else CLEAR_REST_FRAMES)

    def _learn_from_turn(self, before: Sight, after: Sight) -> bool:
        """Returns False if the camera has not turned far enough."""
        flow_px, size_px = self._model.geometry.rotation_flow()
        if size_px < MIN_FLOW_PX:
            return False
        a, b = (after, before) if self._model.measured_in_reverse else (before, after)
        older = self._older(after)
        may_circle = self._model.parallax_px > CIRCLING_PARALLAX * size_px
        too_soon = may_circle and len(self._past) < 2
        self._tally_for(a).add_movement(a.picture, b.picture, flow_px, older if may_circle else None, too_soon=too_soon)
        self._end_lesson(a, True)
        return True

    def _older(self, sight: Sight) -> Picture | None:
        if not self._past or sight.t - self._past[-1].t > OLDER_S:
            self._past = [*self._past[-1:], sight]
        return self._past[0].picture if self._past[0] is not sight else None

    def _tally_for(self, sight: Sight) -> Tally:
        self._tally = self._tally or Tally(sight.picture)
        return self._tally

    def _end_lesson(self, sight: Sight, learned: bool) -> None:
        if learned:
            self._model.mask = self._tally_for(sight).mask(sight.picture)
        self._lessons, self._key, self._frames = self._lessons + 1, None, 0


def _reported_tilt_deg(before: Sight, after: Sight) -> float:
    if not (before.tilt_known and after.tilt_known):
        return 0.0
    return math.degrees(math.dist(before.level_from_camera[2], after.level_from_camera[2]))
