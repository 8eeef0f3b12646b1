"""The last few seconds of yaw, so that a heading is applied to the moment at which the operator gave it."""

from collections import deque
from itertools import pairwise
from typing import NamedTuple

from ringnavd.daemon.controls import RefusedError
from ringnavd.daemon.feed import Reading
from ringnavd.heading.estimate import Estimate, State

KEPT_READINGS = 600
LONGEST_DELAY_S = 5.0
MAX_DOUBT_DEG = 3.0  # about as well as a person can aim a vehicle
UNSEEN_GAP_S = 0.3  # across a longer gap between frames, the operator may have acted before the turn or after it


class Mark(NamedTuple):
    seq: int
    captured_s: float
    estimate: Estimate


class Trail:
    """Not thread-safe."""

    def __init__(self) -> None:
        self._marks: deque[Mark] = deque(maxlen=KEPT_READINGS)
        self._set_from_seq = 0

    def add(self, reading: Reading) -> None:
        self._marks.append(Mark(reading.seq, reading.captured_s, reading.estimate))

    def heading_now_deg(self, heading_deg: float, seen_seq: int | None) -> float:
        """The newest reading's heading, if that of reading `seen_seq` was `heading_deg`. Raises RefusedError."""
        newest = self._marks[-1]
        if newest.estimate.state != State.TRACKING:
            raise RefusedError(
                f"the heading can be set only while tracking, and the state is {newest.estimate.state}: "
                "a turn that the camera has missed would be counted twice"
            )
        seen_seq = newest.seq if seen_seq is None else seen_seq
        turned_deg = self._turn_since_deg(seen_seq)
        self._set_from_seq = seen_seq
        return heading_deg - turned_deg

    def _turn_since_deg(self, seq: int) -> float:
        marks = [mark for mark in self._marks if mark.seq >= seq]
        if not marks or marks[0].seq != seq or marks[-1].captured_s - marks[0].captured_s > LONGEST_DELAY_S:
            raise RefusedError("the heading arrived too late to be trusted: set it again")
        if seq < self._set_from_seq:
            raise RefusedError("the heading arrived after a newer one, which stands")
        seen, newest = marks[0].estimate, marks[-1].estimate
        if seen.state != State.TRACKING or seen.epoch != newest.epoch:
            raise RefusedError("tracking was interrupted while the heading was given: set it again")
        variance = sum(_variance(before, after) for before, after in pairwise(marks))
        if max(variance, newest.sigma_deg**2 - seen.sigma_deg**2) > MAX_DOUBT_DEG**2:
            raise RefusedError("the turn since the heading was given is too uncertain: hold still, and set it again")
        return sum(mark.estimate.turn_deg for mark in marks[1:])


def _variance(before: Mark, after: Mark) -> float:
    turn = after.estimate
    unseen = after.captured_s - before.captured_s > UNSEEN_GAP_S or before.estimate.state != State.TRACKING
    return turn.turn_sigma_deg**2 + (turn.turn_deg**2 if unseen else 0.0)
