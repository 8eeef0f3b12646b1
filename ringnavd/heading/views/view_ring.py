"""Drift correction: pulls the yaw back when the camera sees a remembered view again.

A match costs as much as a frame, so there are only a few a second. Most go to the anchor, a recent view whose long
baseline tells turning from sliding far better than neighbouring frames can. The rest try older views.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringnavd.common.arrays import Floats
from ringnavd.heading.angles import wrap_deg
from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.sight import NO_MATCH, Sight
from ringnavd.heading.tracking.turn_model import TurnModel
from ringnavd.heading.tracking.wide_search import likely_jumps
from ringnavd.heading.views.landmarks import shares_landmarks
from ringnavd.heading.views.view_store import ViewStore
from ringnavd.heading.yaw_filter import YawFilter

MATCH_INTERVAL_S = 0.62
MIN_CONFIDENCE = 0.9
MAX_MATCH_SIGMA_DEG = 1.5
GOOD_ANCHOR_SIGMA_DEG = 0.3
MATCH_SIGMA_FLOOR_DEG = 0.05
HIDDEN_SLIDE = 12.0  # on a flat wall, a false turn can be this many times the parallax that shows
SLIDE_DOUBT = 0.3
REPEATS_FRAMES = 12.0
GATE_SIGMAS = 3.5
LARGE_DEG = 2.5  # a larger surprise is believed only when later frames agree
CONFIRMATIONS = 3
RELOCK_DEG = 6.0  # a larger correction comes all at once, in a new epoch
MAX_UNEXPECTED_DEG = 20.0  # a lens a few percent off gives this after one circle; a look-alike wall gives more
ADRIFT_SIGMA_DEG = 12.0  # a view whose direction is less sure than this has to be searched for
URGENT_SEARCH_S = 2.0
URGENT_INTERVAL_S = 0.12
VIEWS_A_SLOW_SEARCH = 6
LONGEST_REST = 5
MIN_RESEMBLANCE = 8.0


class _Match(NamedTuple):
    slot: int
    turn_deg: float
    surprise_deg: float  # the measured turn from the view, less the one that we had
    sigma_deg: float
    expected_sigma_deg: float


@dataclass
class _Suspicion:
    """A large correction that waits for more frames."""

    match: _Match
    landmarks: bool = False
    agreed: int = 1
    failed: int = 0


def _is_relock(match: _Match) -> bool:
    return abs(match.surprise_deg) > RELOCK_DEG or match.expected_sigma_deg > ADRIFT_SIGMA_DEG


class ViewRing:
    def __init__(self, model: TurnModel, camera: Camera, yaw: YawFilter, capacity: int) -> None:
        self.store = ViewStore(yaw, capacity)
        self._model, self._camera, self._yaw = model, camera, yaw
        self._reach_deg = min(0.4 * camera.fov_deg, 30.0)
        self._anchor: int | None = None
        self._anchor_yaw_deg, self._period_s = 0.0, 1.0
        self._suspicion: _Suspicion | None = None
        self._next_match_t = self._urgent_until_t = -math.inf
        self._rest = self._rested = 0  # matches to go to the anchor before an older view is tried again
        self._search_from, self._searched_last = 0, False

    def begin(self, sight: Sight) -> None:
        """Tracking starts at this frame, for the first time or after a gap."""
        self._suspicion = None
        self._urgent_until_t = sight.t + URGENT_SEARCH_S
        self._next_match_t = sight.t + (0 if self.store.views else MATCH_INTERVAL_S)
        self._drop_anchor(sight)

    def interrupt(self, sight: Sight) -> None:
        """This frame was the last one tracked. Call before the filter is told of the gap that followed it."""
        if self.store.views and self.store.views[self._anchor or 0].t != sight.t:
            self._drop_anchor(sight)

    def observe(self, sight: Sight, rate_dps: float, period_s: float) -> float | None:
        """Call for each tracked frame, once the filter has its turn. Returns its change of yaw, after a match."""
        self._period_s = period_s
        if self._suspicion:
            return self._follow_up(sight, self._suspicion)
        if sight.t < self._next_match_t:
            if abs(self._yaw.yaw_deg - self._anchor_yaw_deg) > 1.2 * self._reach_deg:
                self._drop_anchor(sight)
            return None
        self._next_match_t = sight.t + MATCH_INTERVAL_S
        self._rested += 1
        variances = self.store.variances()
        adrift = np.flatnonzero(variances > ADRIFT_SIGMA_DEG**2)
        if adrift.size and sight.t < self._urgent_until_t:
            self._next_match_t = sight.t + URGENT_INTERVAL_S
            return self._search(sight, adrift.tolist())
        if adrift.size and not self._searched_last:
            self._searched_last = True
            self._search_from += VIEWS_A_SLOW_SEARCH
            return self._search(sight, np.roll(adrift, -self._search_from)[:VIEWS_A_SLOW_SEARCH].tolist())
        self._searched_last = False
        return self._match_nearby(sight, variances, rate_dps)

    def is_ambiguous(self, sight: Sight, turn_deg: float) -> bool:
        """Whether this frame, seemingly `turn_deg` on from the last one tracked, also matches somewhere else."""
        return self._has_look_alike(sight, turn_deg, self.store.variances() <= ADRIFT_SIGMA_DEG**2)

    def _match_nearby(self, sight: Sight, variances: Floats, rate_dps: float) -> float | None:
        """Match the view that should tell us most, and move the anchor on if it is falling behind."""
        distances = self.store.distances_deg(self._yaw.yaw_deg, sight)
        gains = self.store.ledger.gains(sight.t, distances, variances, self._reach_deg, ADRIFT_SIGMA_DEG)
        slot = anchor = self._anchor or 0
        anchor_in_sight = bool(distances[anchor] < 1.2 * self._reach_deg and variances[anchor] > 0)
        if (self._rested > self._rest or not anchor_in_sight) and max(gains) > 1.3 * gains[anchor] + 0.05:
            slot = gains.index(max(gains))
        match = self._match(slot, sight) if slot != anchor or anchor_in_sight else None
        change_deg = self._weigh(match, sight)
        if change_deg is None and not self._suspicion and distances[slot] < 0.7 * self._reach_deg:
            self.store.note(slot, sight.t, matched=False)
        if slot != anchor:
            self._rest, self._rested = min(2 * self._rest + 1, LONGEST_REST) if change_deg is None else 0, 0
        lasts = distances[slot] + 0.5 * abs(rate_dps) * MATCH_INTERVAL_S < 0.6 * self._reach_deg
        if match and change_deg is not None and match.sigma_deg < GOOD_ANCHOR_SIGMA_DEG and lasts:
            self._anchor, self._anchor_yaw_deg = slot, self._yaw.yaw_deg
        elif slot == anchor or distances[anchor] > 0.6 * self._reach_deg:
            self._drop_anchor(sight)
        return change_deg

    def _has_look_alike(self, sight: Sight, surprise_deg: float, among: NDArray[np.bool_]) -> bool:
        far = self.store.distances_deg(self._yaw.yaw_deg + surprise_deg, sight) > 2 * self._reach_deg
        matches = (
            self._match(slot, sight) for slot in self._most_alike(sight, np.flatnonzero(far & among).tolist())[:3]
        )
        return any(match and abs(wrap_deg(match.surprise_deg - surprise_deg)) > MAX_UNEXPECTED_DEG for match in matches)

    def _drop_anchor(self, sight: Sight) -> None:
        self._anchor, self._anchor_yaw_deg = self.store.add(sight, keep=self._anchor), self._yaw.yaw_deg

    def _match(self, slot: int, sight: Sight) -> _Match | None:
        had_deg, variance = self._yaw.yaw_deg - float(self._yaw.view_yaws_deg[slot]), self.store.variances()[slot]
        in_sight = variance < ADRIFT_SIGMA_DEG**2 and abs(wrap_deg(had_deg)) < 1.3 * self._reach_deg
        turn = self._model.turn(self.store.sight(slot), sight, had_deg if in_sight else None)
        if turn.confidence < MIN_CONFIDENCE:
            return None
        surprise_deg = wrap_deg(self._yaw.true_turn_deg(turn.turn_deg) - had_deg)
        if 1.5 * turn.sigma_deg < abs(surprise_deg) < MAX_UNEXPECTED_DEG and in_sight:
            other = self._model.second_opinion(-surprise_deg)
            if other is not NO_MATCH:
                turn, surprise_deg = other, wrap_deg(self._yaw.true_turn_deg(other.turn_deg) - had_deg)
        if turn.confidence < MIN_CONFIDENCE or turn.sigma_deg > MAX_MATCH_SIGMA_DEG:
            return None
        # A view from a few frames ago mostly repeats what the pairs in between have said, errors included.
        frames_apart = (sight.t - self.store.views[slot].t) / self._period_s
        sigma_deg = math.hypot(
            turn.sigma_deg * math.sqrt(1 + REPEATS_FRAMES / max(frames_apart, 1)), MATCH_SIGMA_FLOOR_DEG
        )
        if abs(surprise_deg) < HIDDEN_SLIDE * turn.parallax_deg:
            # Sliding past a wall can give a surprise like this, so the larger it is, the less it counts.
            sigma_deg = math.hypot(sigma_deg, SLIDE_DOUBT * surprise_deg)
        return _Match(slot, turn.turn_deg, surprise_deg, sigma_deg, math.sqrt(variance + sigma_deg**2))

    def _most_alike(self, sight: Sight, slots: list[int]) -> list[int]:
        unused = np.zeros((1, 8), np.float32)
        scores = {
            slot: likely_jumps(self.store.views[slot].thumbnail, sight.picture.bands[-1], unused) for slot in slots
        }
        return sorted((slot for slot in slots if scores[slot] > MIN_RESEMBLANCE), key=lambda slot: -scores[slot])

    def _search(self, sight: Sight, slots: list[int]) -> float | None:
        matches = (self._match(slot, sight) for slot in self._most_alike(sight, slots)[: 1 + len(slots) // 12])
        return self._weigh(next(filter(None, matches), None), sight)

    def _weigh(self, match: _Match | None, sight: Sight) -> float | None:
        if match is None:
            return None
        size_deg, gate_deg = abs(match.surprise_deg), GATE_SIGMAS * match.expected_sigma_deg
        if size_deg <= min(gate_deg, LARGE_DEG) and match.expected_sigma_deg < ADRIFT_SIGMA_DEG:
            return self._apply(match, sight)
        if size_deg <= max(gate_deg, min(MAX_UNEXPECTED_DEG, 3 * gate_deg)):
            self._suspicion = _Suspicion(match)
        return None

    def _follow_up(self, sight: Sight, suspicion: _Suspicion) -> float | None:
        first = suspicion.match
        variances = self.store.variances()
        distances = self.store.distances_deg(self._yaw.yaw_deg + first.surprise_deg, sight)
        older = variances >= 0.3 * variances[first.slot]  # newer views share the error under suspicion
        distances[~older] = np.inf
        match = self._match(int(distances.argmin()), sight)
        if match and abs(wrap_deg(match.surprise_deg - first.surprise_deg)) < 1 + 3 * (
            match.sigma_deg + first.sigma_deg
        ):
            suspicion.agreed += 1
            if _is_relock(match) and not suspicion.landmarks:
                suspicion.landmarks = shares_landmarks(self._model, self._camera, self.store.sight(match.slot), sight)
            suspicion.match = min(first, match, key=lambda one: one.sigma_deg)
        else:
            suspicion.failed += 1
        if suspicion.agreed < CONFIRMATIONS and suspicion.failed < 2:
            return None
        match = suspicion.match
        confirmed = suspicion.agreed == CONFIRMATIONS and not (
            _is_relock(match) and (not suspicion.landmarks or self._has_look_alike(sight, match.surprise_deg, older))
        )
        self._suspicion = None
        self._next_match_t = sight.t + MATCH_INTERVAL_S
        if not confirmed:
            self.store.note(match.slot, sight.t, matched=False)
            return None
        circled = abs(self._yaw.yaw_deg - self._yaw.view_yaws_deg[match.slot]) > 270
        if circled and abs(match.surprise_deg) > max(RELOCK_DEG, 2 * match.expected_sigma_deg):
            self._yaw.doubt_lens()
        return self._apply(match, sight)

    def _apply(self, match: _Match, sight: Sight) -> float:
        self.store.note(match.slot, sight.t, matched=True)
        return self._yaw.correct(match.slot, match.turn_deg, match.surprise_deg, match.sigma_deg)
