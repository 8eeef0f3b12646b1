"""The chain of matched frames: which frame a new one is measured from, and what a break in it costs."""

from enum import Enum, auto
from typing import NamedTuple

from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.limits import (
    JUMP_DEG,
    LONG_GAP_S,
    MAX_HALF_VIEW_DEG,
    MIN_CONFIDENCE,
    MIN_CONFIDENCE_AFTER_LONG_GAP,
    STILL_DEG,
)
from ringnavd.heading.models import PaperTurnModel
from ringnavd.heading.pace import Pace, motion_deg_of
from ringnavd.heading.sight import Sight, Turn
from ringnavd.heading.tracking.turn_model import TurnModel
from ringnavd.heading.views.landmarks import SUDDEN_RATE_DPS, could_reach_a_twin, shares_landmarks
from ringnavd.heading.views.slides import allowing_for_slides
from ringnavd.heading.views.view_ring import ViewRing

# Frames that tilt this far apart hardly overlap. With no reported tilt, one false match there costs half a turn of yaw.
FLIP_STEP_DEG = 15.0


class Phase(Enum):
    """EMPTY becomes SINGLE with a usable frame, and LINKED once one matches it. `cut` goes back to EMPTY."""

    EMPTY = auto()
    SINGLE = auto()
    LINKED = auto()


class Link(NamedTuple):
    before: Sight
    turn: Turn
    motion_deg: float
    gap_s: float  # for how long the vehicle may have moved unseen before the new frame


class Chain:
    def __init__(self, model: TurnModel | PaperTurnModel, camera: Camera, pace: Pace, ring: ViewRing | None) -> None:
        self._model, self._camera, self._pace, self._ring = model, camera, pace, ring
        self._half_view_deg = min(camera.fov_deg / 2, MAX_HALF_VIEW_DEG)
        self.cut()

    def cut(self) -> None:
        self.phase = Phase.EMPTY
        self.end: Sight | None = None  # the last frame whose yaw is known
        self._unmatched: Sight | None = None  # the newest frame that did not match it

    def start(self, sight: Sight) -> None:
        self.phase, self.end, self._unmatched = Phase.SINGLE, sight, None

    def extend(self, sight: Sight) -> None:
        self.phase, self.end, self._unmatched = Phase.LINKED, sight, None

    def link(self, sight: Sight) -> Link | None:
        """From the chain's end if that matches, or else from the last frame that did not. The model keeps the pair."""
        for before in filter(None, (self.end, self._unmatched)):
            if link := self._link(before, sight):
                return link
        self._unmatched = sight
        return None

    def unmatched_deg(self, gap_s: float) -> float:
        """That the frames on both sides of a gap do not match suggests a turn of about this much."""
        return min(self._half_view_deg, SUDDEN_RATE_DPS * gap_s) if self.phase is Phase.LINKED else 0.0

    def _link(self, before: Sight, after: Sight) -> Link | None:
        model, from_end = self._model, before is self.end
        gap_s = after.t - before.t
        unbroken = from_end and self.phase is Phase.LINKED and gap_s <= LONG_GAP_S
        if unbroken and self._ring and isinstance(model, TurnModel):
            turn = model.next_turn(before, after)
        else:
            turn = model.turn(before, after)
        if from_end and self.phase is Phase.LINKED and (self._pace.stalled or abs(turn.turn_deg) > JUMP_DEG):
            gap_s = max(gap_s, after.t - self._pace.moved_t)
        motion_deg = motion_deg_of(turn)
        resumed = from_end and self.phase is Phase.LINKED and self._pace.may_have_stalled(before.t)
        tumbling_deg = 0.0 if after.tilt_known else self._pace.tumbling_deg(gap_s)
        flipping = tumbling_deg > FLIP_STEP_DEG
        if flipping and motion_deg < tumbling_deg / 2:  # no flip stops so soon
            return None
        doubtful = gap_s > LONG_GAP_S or flipping or (resumed and motion_deg > STILL_DEG)
        if turn.confidence < (MIN_CONFIDENCE_AFTER_LONG_GAP if doubtful else MIN_CONFIDENCE):
            return None
        if isinstance(model, TurnModel) and could_reach_a_twin(turn.turn_deg, self._pace.rate_dps, gap_s):
            if self._pace.stalled and self._pace.is_still(motion_deg, after.t - before.t):
                return Link(before, turn, motion_deg, gap_s)
            if not shares_landmarks(model, self._camera, before, after, turn.confidence):
                return None
            if self._ring and from_end:
                if self._ring.is_ambiguous(after, turn.turn_deg):
                    return None
                turn = model.turn(before, after)  # the check has measured other pairs
            if gap_s > LONG_GAP_S:
                turn = allowing_for_slides(model, self._camera.fx, before, after, turn)
        return Link(before, turn, motion_deg, gap_s)
