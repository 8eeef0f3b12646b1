"""The estimator's state machine: what each frame does to the yaw, and the estimate that follows from it."""

import math
from dataclasses import dataclass, replace
from typing import Any

from ringnavd.common.arrays import Floats, Singles
from ringnavd.heading.angles import Direction
from ringnavd.heading.chain import Chain, Link, Phase
from ringnavd.heading.estimate import UNKNOWN_SIGMA_DEG, Estimate, RememberedView, State
from ringnavd.heading.knowledge import GivenKnowledge, LearnedKnowledge
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.limits import DIM_GREY, LONG_GAP_S, REPEAT_S, TIMING_SIGMA_S, TUMBLE_DEG
from ringnavd.heading.models import PaperTurnModel
from ringnavd.heading.north import NorthFix
from ringnavd.heading.pace import Pace
from ringnavd.heading.sight import Sight, Turn
from ringnavd.heading.tracking.picture import Picture
from ringnavd.heading.tracking.turn_model import TurnModel
from ringnavd.heading.views.view_store import view_capacity
from ringnavd.heading.yaw import Yaw

COAST_S, LONGEST_COAST_S = 2.5, 4.0  # for how long the rates on both sides of a gap say something of the turn in it
CLEAR_SIGMAS = 4.0
NO_TURN = Turn(0.0, 0.0, 0.0)


@dataclass
class _Gap:
    """The time since the yaw was last known."""

    since_t: float
    tilt_deg: float = 0.0  # the furthest that the vehicle is known to have been from upright in it


class Reckoning:
    def __init__(
        self, model: TurnModel | PaperTurnModel, camera: Camera, vehicle_from_camera: Floats, learn: bool
    ) -> None:
        capacity = view_capacity(camera.width * camera.height) if learn else 0
        self._model, self._yaw, self._pace = model, Yaw(capacity), Pace()
        self.knowledge: GivenKnowledge | LearnedKnowledge
        if learn and isinstance(model, TurnModel):
            self.knowledge = LearnedKnowledge(model, camera, vehicle_from_camera, self._yaw, capacity)
        else:
            self.knowledge = GivenKnowledge(model, camera, vehicle_from_camera, self._yaw)
        self.chain = Chain(model, camera, self._pace, self.knowledge.ring)
        self.estimate: Estimate | None = None
        self.north: NorthFix | None = None
        self.evidence: tuple[Singles, Singles, bool] | None = None
        self._gap: _Gap | None = None  # None while tracking, and until there is a yaw that could be lost
        self._last_reported: Direction | None = None

    def see(self, t: float, reported: Direction | None, picture: Picture, prepared: Any) -> Estimate:
        """A new picture that is bright enough to try."""
        chain, pace, knowledge = self.chain, self._pace, self.knowledge
        sight = Sight(t, picture, *knowledge.expected_level(reported), prepared)
        if chain.end is None:
            chain.start(sight)
            return self.hold(t, reported, State.STARTING)
        if picture.same_as(chain.end.picture):
            return self.hold(t, reported, State.FROZEN)
        link = chain.link(sight)
        if link is None:
            if knowledge.fixed:
                knowledge.fixed.unmatched(chain.end, sight)
            unmatched = State.FROZEN if pace.stalled else State.LOST  # a stalled picture contradicts the moving tilt
            return self.hold(t, reported, State.DARK if picture.brightest < DIM_GREY else unmatched)
        elapsed_s = max(t - link.before.t, 1e-6)
        if pace.is_still(link.motion_deg, elapsed_s):
            if reported and knowledge.reports_follow_camera and link.before is chain.end:
                pace.watch(link.motion_deg, t, elapsed_s, reported)
            if pace.stalled:
                return self.hold(t, reported, State.FROZEN)
        elif pace.stalled and chain.phase is Phase.SINGLE:
            # The chain began in the stall, at a picture that is older than the heading that was set then.
            pace.begin(t)
            chain.start(sight)
            return self.hold(t, reported, State.STARTING)
        return self._track(link, sight, reported, elapsed_s)

    def repeat(self, t: float, reported: Direction | None) -> Estimate:
        """The last picture again. Video is often stored at a higher rate than it was taken, so that may be nothing."""
        last, end = self.estimate, self.chain.end
        if last and end and last.state is State.TRACKING and t - end.t <= REPEAT_S:
            return self._publish(t, State.TRACKING, self._lag_variance(t, t - end.t), NO_TURN, 0.0)
        return self.hold(t, reported, State.DARK if last and last.state is State.DARK else State.FROZEN)

    def hold(self, t: float, reported: Direction | None, state: State) -> Estimate:
        self.evidence, self._last_reported = None, reported
        if self.north and self.estimate is None:  # it was set before the first frame, and holds for that one
            self._gap = _Gap(t)
        if (gap := self._open_gap()) and reported:
            gap.tilt_deg = max(gap.tilt_deg, self.knowledge.reported_tilt_deg(reported))
        # Stillness is charged only once it proves to be a stall, or one bad frame in a hover would cost north.
        end = self.chain.end
        still_s = end.t - self._pace.moved_t if end and self.chain.phase is Phase.LINKED else 0.0
        blind_t = t if self._pace.stalled else t - still_s
        return self._publish(t, state, self._blind_sigma_deg(blind_t) ** 2, NO_TURN, 0.0)

    def set_north(self, heading_deg: float, sigma_deg: float, place: str | None) -> None:
        last, yaw = self.estimate, self._yaw
        if last and last.state is not State.TRACKING:
            if last.state is not State.STARTING:
                # The turn since the last usable frame is already in this heading, so it must never be added later.
                self._give_up_gap(last.t)
            self._gap = _Gap(last.t)
        self.knowledge.count_from_here()
        yaw.set_north(heading_deg, sigma_deg, place)
        self.north = yaw.north.fix(yaw.filter.variance)
        if last:
            self.estimate = replace(
                last, heading_deg=yaw.north.heading_deg(yaw.yaw_deg), north_set=self.north is not None
            )

    def confirm_north(self) -> None:
        self._yaw.north.confirm()
        self.north = self.north and self.north._replace(confirmed=True)

    def remembered_views(self) -> list[RememberedView]:
        ring = self.knowledge.ring
        return ring.store.remembered(self._yaw.north.heading_deg) if ring else []

    def _track(self, link: Link, sight: Sight, reported: Direction | None, elapsed_s: float) -> Estimate:
        pace, yaw, knowledge, t = self._pace, self._yaw, self.knowledge, sight.t
        if isinstance(self._model, TurnModel):
            self.evidence = self._model.evidence()
        if link.before is not self.chain.end or self.chain.phase is not Phase.LINKED:
            self._begin(link, link.turn.turn_deg / elapsed_s)
        elif self._gap and link.motion_deg < CLEAR_SIGMAS * link.turn.sigma_deg:
            # Across a gap, a match that shows no clear motion may be of something that is fixed to the camera.
            yaw.filter.doubt(pace.rate_dps * elapsed_s - link.turn.turn_deg)
        turn = knowledge.refine(link.before, sight, link.turn, link.gap_s, reported)
        self.chain.extend(sight)
        pace.follow(turn.turn_deg, link.motion_deg, t, elapsed_s)
        self._gap, self._last_reported = None, reported
        yaw.filter.gain_share = sideways = max(1 - sight.level_from_camera.item(2, 2) ** 2, 0.0)
        if link.gap_s > LONG_GAP_S:  # a long baseline can hide a slide along a wall, but not one over the ground
            yaw.filter.doubt(turn.parallax_deg * math.sqrt(sideways))
        gained_deg = yaw.filter.advance(turn.turn_deg, turn.sigma_deg, elapsed_s, still=pace.moved_t < t)
        if knowledge.has_lost_the_vertical(t, reported):
            yaw.filter.doubt(2 * UNKNOWN_SIGMA_DEG)
            yaw.end_epoch()
            knowledge.begin(sight, reported, None)
        knowledge.correct(sight, turn)
        correction_deg = yaw.publish(turn.turn_deg, gained_deg, link.turn.sigma_deg, elapsed_s)
        return self._publish(t, State.TRACKING, self._lag_variance(t, elapsed_s), turn, correction_deg)

    def _begin(self, link: Link, rate_dps: float) -> None:
        """The chain starts anew at this link, whose first frame is the one before the present."""
        start, gap, end = link.before, self._open_gap(), self.chain.end
        gap_s = start.t - gap.since_t if gap else math.inf
        if end and self.chain.phase is Phase.LINKED:
            unmatched_deg = self.chain.unmatched_deg(gap_s)
            self._give_up_gap(start.t)
            self._yaw.filter.doubt(unmatched_deg)
            share = min(max((LONGEST_COAST_S - gap_s) / (LONGEST_COAST_S - COAST_S), 0.0), 1.0)
            self.knowledge.coast(share * self._pace.likely_rate_dps(rate_dps) * gap_s)
        else:
            self._yaw.filter.doubt(self._blind_sigma_deg(start.t))
        self.knowledge.begin(start, self._last_reported, self._pace.unseen_tilt_deg(gap_s) if gap else None)
        self._pace.begin(start.t)

    def _open_gap(self) -> _Gap | None:
        if self._gap is None and self.chain.phase is Phase.LINKED:
            self._gap = _Gap(self._pace.moved_t, self.knowledge.tilt_deg)
        return self._gap

    def _give_up_gap(self, t: float) -> None:
        """What happened between the last usable frame and this time will stay unknown."""
        if self.chain.end and self.chain.phase is Phase.LINKED:
            self.knowledge.interrupt(self.chain.end)
            self._yaw.end_epoch()
        self._yaw.filter.doubt(self._blind_sigma_deg(t))
        self._gap = self._gap and _Gap(t)
        self.chain.cut()

    def _blind_sigma_deg(self, t: float) -> float:
        if self._gap is None:
            return 0.0
        blind_s = t - self._gap.since_t
        tumbling_deg = self._pace.tumbling_deg(blind_s)
        # With no report, nothing will show whether a flip that has begun went on over the pole.
        if self._gap.tilt_deg + tumbling_deg > TUMBLE_DEG or (tumbling_deg and self._last_reported is None):
            return 2 * UNKNOWN_SIGMA_DEG
        return self._pace.unseen_deg(blind_s)

    def _lag_variance(self, t: float, elapsed_s: float) -> float:
        """A frame that was shown before is as old as its first showing."""
        shown_s = t - self._pace.moved_t
        return (self._pace.rate_dps * (min(TIMING_SIGMA_S, elapsed_s) + (shown_s if shown_s <= REPEAT_S else 0))) ** 2

    def _publish(self, t: float, state: State, more_variance: float, turn: Turn, correction_deg: float) -> Estimate:
        yaw = self._yaw
        variance = yaw.variance + self.knowledge.yaw_variance() + more_variance
        self.north = yaw.north.fix(variance)
        self.estimate = Estimate(
            t,
            yaw.yaw_deg,
            yaw.north.heading_deg(yaw.yaw_deg),
            self._pace.rate_dps if state is State.TRACKING else 0.0,
            turn.turn_deg,
            turn.sigma_deg,
            correction_deg,
            min(math.sqrt(variance), UNKNOWN_SIGMA_DEG),
            state,
            yaw.epoch,
            self.north is not None,
        )
        return self.estimate
