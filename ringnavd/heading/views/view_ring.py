"""Drift correction: pulls the yaw back when the camera sees a remembered view again.

A match costs nearly as much as a frame, so there are only a few a second, and most go to the keyframes.
"""

import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Floats
from ringnavd.heading.angles import wrap_deg
from ringnavd.heading.estimate import UNKNOWN_SIGMA_DEG
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.sight import Sight, Turn
from ringnavd.heading.tracking.turn_model import TurnModel
from ringnavd.heading.views.first_circle import FirstCircle
from ringnavd.heading.views.keyframes import Keyframes
from ringnavd.heading.views.landmarks import shares_landmarks
from ringnavd.heading.views.matching import ADRIFT_SIGMA_DEG, LARGE_DEG, MAX_UNEXPECTED_DEG, Match, Matcher, Tilt
from ringnavd.heading.views.view_store import ViewStore
from ringnavd.heading.views.whereabouts import Whereabouts
from ringnavd.heading.yaw_filter import GAIN_SIGMA, YawFilter

VIEW_SPACING_REACHES, VIEW_SPACING_S = 0.6, 2.0  # a new view is kept after such a turn, or such a time without a match
REVISIT_INTERVAL_S, LEAST_FRAMES = 1.0, 15
LONGEST_REST_S = 4.0  # the interval doubles with each failure, up to this, since a corridor's views never come back
MIN_INFORMATION = 1.0  # in nats, as `ViewLedger.most_telling` counts it
BLAMED_WITHIN_REACHES = 0.7  # a view that fails from further off may only have been out of reach

# After a gap every view is searched, at an interval that starts at this and doubles. Later it is a few at a time.
SEARCH_S, SEARCH_INTERVAL_S = 2.0, 0.12
VIEWS_A_SLOW_SEARCH, SEARCH_AGAIN_S = 6, 6.0
MATCHES_A_SEARCH = 2  # the view that looks most alike is not always the one that can be matched

MAX_GATES = 3.0  # an innovation outside so many gates is a false match, however many frames agree
CONFIRMATIONS, REFUTATIONS = 3, 2
AGREEMENT_DEG, AGREEMENT_SIGMAS, OUTDATED_SIGMAS = 1.0, 3.0, 2.0
INDEPENDENT_VARIANCE_SHARE = 0.3  # views that are surer than this, beside the suspected one, share our own error
RELOCK_DEG = 6.0  # a larger correction comes all at once, in a new epoch
RECENT_S = 4.0  # a newer view gives no re-lock, unless a gap or a circle lies between
TWIN_REACHES, TWINS_TRIED = 2.0, 3  # a view this far from where we face is another place
LENS_SUSPECT_SIGMAS = 2.0


class Mode(Enum):
    """SEARCHING follows each gap, and ends as REVISITING. A large innovation in either is first CONFIRMING."""

    SEARCHING = auto()
    REVISITING = auto()
    CONFIRMING = auto()


@dataclass
class _Suspicion:
    """A large correction that waits for more frames."""

    match: Match
    closes_far_out: bool = False  # the first circle
    has_landmarks: bool = False
    agreed: int = 1
    failed: int = 0


class ViewRing:
    def __init__(
        self, model: TurnModel, camera: Camera, vehicle_from_camera: Floats, yaw: YawFilter, capacity: int
    ) -> None:
        """Takes the filter's first `capacity` slots. The last of them is the keyframe's."""
        self._model, self._camera, self._yaw = model, camera, yaw
        self._matcher = Matcher(model, camera, vehicle_from_camera, yaw)
        self._keyframes = Keyframes(self._matcher, yaw, capacity - 1)
        self.store = ViewStore(yaw, capacity - 1, self._matcher.reach_deg)
        self._whereabouts = Whereabouts()
        self._suspicion: _Suspicion | None = None
        self._rest_s = REVISIT_INTERVAL_S
        self._next_match_t = self._begun_t = -math.inf
        self._covered = -math.inf, 0.0  # the time and the yaw at which a view was last kept or matched
        self._searched = -math.inf, 0.0  # the time of the last slow search, and the yaw of the first one near it
        self._slow_searches = self._tried_here = self._frames = 0
        self._looked_deg = 0.0
        self._trusts_lens = camera.sigmas is None
        self.axes_since_t = math.inf  # a building's axes have held the yaw since then, modulo a right angle
        self.circle = FirstCircle(yaw)
        self.relocked = False  # whether the present frame has found a yaw that was adrift
        self.found_tilt: Tilt | None = None  # and the vertical with it, if that had been lost too

    def mode(self, t: float) -> Mode:
        return (
            Mode.CONFIRMING if self._suspicion else Mode.SEARCHING if t < self._begun_t + SEARCH_S else Mode.REVISITING
        )

    def begin(self, sight: Sight) -> None:
        """Tracking starts at this frame, for the first time or after a gap."""
        self._suspicion, self._rest_s, self._tried_here = None, REVISIT_INTERVAL_S, 0
        self._next_match_t = self._begun_t = sight.t
        self._keyframes.begin(sight)
        self._whereabouts.begin(sight.t)
        self._keep(sight)

    def interrupt(self, sight: Sight) -> None:
        """This frame was the last one tracked. Call before the filter is told of the gap that followed it."""
        if all(view.t != sight.t for view in self.store.views):
            self._keep(sight)

    def observe(self, sight: Sight, turn: Turn, held: bool) -> None:
        """Call for each tracked frame, once the filter has its turn. `held` says that a building's axes checked it."""
        self._frames, self.relocked, self.found_tilt = self._frames + 1, False, None
        self._whereabouts.follow(sight, turn, self._yaw.yaw_deg)
        if self._keyframes.follow(sight, turn, held):
            covered_t, covered_deg = self._covered
            turned_reaches = abs(self._yaw.yaw_deg - covered_deg) / self._matcher.reach_deg
            if sight.t - covered_t > VIEW_SPACING_S or turned_reaches > VIEW_SPACING_REACHES:
                self._keep(sight)
        if self._suspicion:
            self._confirm(sight, self._suspicion)
        elif sight.t >= self._next_match_t and self._is_worth_a_look(sight.t):
            self._frames, self._looked_deg = 0, self._yaw.yaw_deg
            self._look_back(sight)

    def is_ambiguous(self, sight: Sight, turn_deg: float) -> bool:
        """Whether this frame, seemingly `turn_deg` on from the last one tracked, also matches somewhere else."""
        return self._has_twin(sight, turn_deg, self.store.variances() <= ADRIFT_SIGMA_DEG**2)

    def _is_worth_a_look(self, t: float) -> bool:
        """Slow footage would spend its time on matches. A turn brings other views round, and may close a circle."""
        turned = abs(self._yaw.yaw_deg - self._looked_deg) > self._matcher.reach_deg
        return turned or self._frames >= LEAST_FRAMES or self.mode(t) is Mode.SEARCHING

    def _keep(self, sight: Sight) -> None:
        slot = self.store.add(sight, keep=self._suspicion.match.slot if self._suspicion else None)
        self._whereabouts.remember(slot)
        self._covered = sight.t, self._yaw.yaw_deg

    def _look_back(self, sight: Sight) -> None:
        adrift = np.flatnonzero(self.store.variances() > ADRIFT_SIGMA_DEG**2)
        if adrift.size and self.mode(sight.t) is Mode.SEARCHING:
            self._next_match_t = sight.t + max(SEARCH_INTERVAL_S, sight.t - self._begun_t)
            self._search(sight, adrift.tolist())
        elif adrift.size:
            self._next_match_t = sight.t + REVISIT_INTERVAL_S
            self._search_slowly(sight, adrift)
            if not self._suspicion:
                self._revisit(sight)
        else:
            self._revisit(sight)
            self._next_match_t = sight.t + self._rest_s

    def _revisit(self, sight: Sight) -> None:
        """Match the view that should tell us most. If that fails, a wrong lens may have brought another one ahead."""
        slot, information, reaches = self.store.most_telling(sight, ADRIFT_SIGMA_DEG)
        if information < MIN_INFORMATION:
            return
        if self._weigh(self._match(slot, sight), sight):
            self._rest_s = REVISIT_INTERVAL_S
            return
        if reaches < BLAMED_WITHIN_REACHES:
            self.store.note(slot, sight.t, matched=False)
        if slots := self.circle.overdue_slots(len(self.store.views)):
            self._rest_s = REVISIT_INTERVAL_S
            self._search(sight, slots)
        else:
            self._rest_s = min(2 * self._rest_s, LONGEST_REST_S)

    def _search_slowly(self, sight: Sight, slots: NDArray[np.intp]) -> None:
        """A few views in turn. Once all have been tried in this direction, they are tried again only now and then."""
        searched_t, searched_deg = self._searched
        if abs(self._yaw.yaw_deg - searched_deg) > VIEW_SPACING_REACHES * self._matcher.reach_deg:
            self._tried_here, searched_deg = 0, self._yaw.yaw_deg
        if self._tried_here < len(slots) or sight.t - searched_t > SEARCH_AGAIN_S:
            self._searched, self._tried_here = (sight.t, searched_deg), self._tried_here + VIEWS_A_SLOW_SEARCH
            self._slow_searches += 1
            turns = np.roll(slots, -self._slow_searches * VIEWS_A_SLOW_SEARCH)
            self._search(sight, turns[:VIEWS_A_SLOW_SEARCH].tolist())

    def _search(self, sight: Sight, slots: list[int]) -> None:
        """A view that the vehicle has left could match only a look-alike, such as a corridor with the same walls."""
        near = [slot for slot in slots if not self._whereabouts.has_left(slot)]
        alike = self.store.most_alike(sight, near)[:MATCHES_A_SEARCH]
        self._weigh(next(filter(None, (self._match(slot, sight) for slot in alike)), None), sight)

    def _match(self, slot: int, sight: Sight) -> Match | None:
        return self._matcher.match(slot, self.store.sight(slot), sight, confirming=self._suspicion is not None)

    def _weigh(self, match: Match | None, sight: Sight) -> bool:
        """Applies a small innovation, and suspects a large one. Returns whether it did either."""
        if match is None or self._is_off_the_axes(match) or self._suggests_a_passer_by(match, sight.t):
            return False
        if abs(match.innovation_deg) <= min(match.gate_deg, LARGE_DEG) and not _is_relock(match):
            self._apply(match, sight)
        elif match.tilt or _is_plausible(match):
            self._suspicion = _Suspicion(match)
        elif self.circle.could_close(match, len(self.store.views)):
            self._suspicion = _Suspicion(match, closes_far_out=True)
        else:
            return False
        return True

    def _suggests_a_passer_by(self, match: Match, t: float) -> bool:
        """One who is in a recent view matches again in every frame, and so would be confirmed."""
        recent = t - self.store.views[match.slot].t < RECENT_S and bool(self._yaw.share_origin[match.slot])
        return recent and abs(match.innovation_deg) > RELOCK_DEG and not self.circle.has_circled(match.slot)

    def _is_off_the_axes(self, match: Match) -> bool:
        """A wall whose pattern repeats can give a re-lock its wrong reading, which the axes expose."""
        adrift = match.innovation_sigma_deg > ADRIFT_SIGMA_DEG
        off = abs(math.remainder(match.innovation_deg, 90)) > RELOCK_DEG
        return adrift and off and self.store.views[match.slot].t > self.axes_since_t

    def _confirm(self, sight: Sight, suspicion: _Suspicion) -> None:
        first, variances = suspicion.match, self.store.variances()
        independent = variances >= INDEPENDENT_VARIANCE_SHARE * variances[first.slot]
        reaches = self.store.reaches(self._yaw.yaw_deg + first.innovation_deg, sight)
        nearest = int(np.where(independent, reaches, np.inf).argmin())
        match = self._match(first.slot if suspicion.failed or first.tilt else nearest, sight)
        if match and _agree(first, match):
            suspicion.agreed += 1
            suspicion.match = _surer(first, match)
            if _is_relock(suspicion.match) and not suspicion.has_landmarks:
                view = self.store.sight(match.slot)
                suspicion.has_landmarks = shares_landmarks(
                    self._model, self._camera, view, sight, match.turn.confidence
                )
        else:
            suspicion.failed += 1
        if suspicion.agreed == CONFIRMATIONS or suspicion.failed == REFUTATIONS:
            self._suspicion, self._next_match_t = None, sight.t + REVISIT_INTERVAL_S / 2
            self._conclude(sight, suspicion, independent)

    def _conclude(self, sight: Sight, suspicion: _Suspicion, independent: NDArray[np.bool_]) -> None:
        match = suspicion.match
        if suspicion.agreed < CONFIRMATIONS or (
            _is_relock(match)
            and (not suspicion.has_landmarks or self._has_twin(sight, match.innovation_deg, independent))
        ):
            self.store.note(match.slot, sight.t, matched=False)
            return
        if suspicion.closes_far_out and not self.circle.is_seconded(match):
            return
        if match.tilt:
            self._disown_turns_since(match.slot)
        circled = self.circle.has_circled(match.slot) and not match.tilt
        if circled and abs(match.innovation_deg) > max(RELOCK_DEG, LENS_SUSPECT_SIGMAS * match.innovation_sigma_deg):
            self._doubt_lens()
        self._apply(match, sight)

    def _disown_turns_since(self, slot: int) -> None:
        """They were summed about a wrong vertical, and so were the yaws of all that was remembered meanwhile."""
        variances = self._yaw.variances_from_views()
        tied = np.flatnonzero(variances < INDEPENDENT_VARIANCE_SHARE * variances[slot])
        self._yaw.doubt_views(tied.tolist(), 2 * UNKNOWN_SIGMA_DEG)
        self._yaw.doubt(2 * UNKNOWN_SIGMA_DEG)

    def _has_twin(self, sight: Sight, innovation_deg: float, among: NDArray[np.bool_]) -> bool:
        far = self.store.reaches(self._yaw.yaw_deg + innovation_deg, sight) > TWIN_REACHES
        alike = self.store.most_alike(sight, np.flatnonzero(far & among).tolist())[:TWINS_TRIED]
        matches = filter(None, (self._match(slot, sight) for slot in alike))
        return any(abs(wrap_deg(match.innovation_deg - innovation_deg)) > MAX_UNEXPECTED_DEG for match in matches)

    def _doubt_lens(self) -> None:
        self._trusts_lens = False
        self._yaw.doubt_lens()

    def _apply(self, match: Match, sight: Sight) -> None:
        self.circle.note(match)
        self.store.note(match.slot, sight.t, matched=True)
        if self._trusts_lens and abs(self._yaw.gain) > GAIN_SIGMA and self.circle.has_circled(match.slot):
            self._doubt_lens()  # small corrections, all one way, show a wrong calibration as a large one does
        self._matcher.apply(match)
        self._whereabouts.arrive(match.slot, sight, match.turn, self._yaw.yaw_deg)
        self.relocked, self.found_tilt = match.innovation_sigma_deg > ADRIFT_SIGMA_DEG, match.tilt
        self._covered = sight.t, self._yaw.yaw_deg


def _is_plausible(match: Match) -> bool:
    return abs(match.innovation_deg) <= max(match.gate_deg, min(MAX_UNEXPECTED_DEG, MAX_GATES * match.gate_deg))


def _is_relock(match: Match) -> bool:
    return bool(match.tilt) or abs(match.innovation_deg) > RELOCK_DEG or match.innovation_sigma_deg > ADRIFT_SIGMA_DEG


def _surer(earlier: Match, latest: Match) -> Match:
    """An earlier innovation is out of date if the vertical, and with it the yaw, has been corrected since."""
    holds = abs(wrap_deg(earlier.innovation_deg - latest.innovation_deg)) < OUTDATED_SIGMAS * latest.sigma_deg
    return earlier if holds and earlier.sigma_deg <= latest.sigma_deg and not latest.tilt else latest


def _agree(one: Match, other: Match) -> bool:
    allowed_deg = AGREEMENT_DEG + AGREEMENT_SIGMAS * (one.sigma_deg + other.sigma_deg)
    return abs(wrap_deg(one.innovation_deg - other.innovation_deg)) < allowed_deg and bool(one.tilt) == bool(other.tilt)
