"""A wrong mount or lens looks like good tracking, so our turns are compared with the vehicle's gyro."""

import math
from collections import deque
from itertools import takewhile
from typing import NamedTuple, Protocol

TURN_DEG = 90.0
TURN_MAX_S = 15.0  # over a slower turn, the gyro's own drift would decide
AGREES_WITHIN = 0.05
DISAGREES_BEYOND = 0.10
GYRO_DRIFT_DPS = 0.3
BAD_TURNS = 2  # in a row

SLIP_WINDOW_S = 2.0
SLIP_DEG = 5.0
SLIP_SHARE = 0.15
BAD_SLIPS, BAD_SLIPS_WITHIN_S = 3, 60.0  # with no agreeing turn between them

TIMING_S = 0.05  # how far apart a frame's time and the vehicle's may really be
STEP_S = 0.095

UNCHECKED = "not checked against the gyro: turn the vehicle through 90° or more, in a few seconds"
PICTURE_MOVES = "the picture turns, the gyro does not: is something large moving in view, or is the camera loose?"


class Checked(Protocol):
    """The lenses and mounts that have passed. A `set` will do."""

    def __contains__(self, optics: str, /) -> bool: ...
    def add(self, optics: str, /) -> None: ...
    def discard(self, optics: str, /) -> None: ...


class Turned(NamedTuple):
    at_s: float
    ours_deg: float  # summed turns, without corrections
    gyro_deg: float
    rate_dps: float


def likely_cause(ratio: float) -> str:
    if ratio < -0.5:
        return "we turn against the gyro: the camera is probably upside down, so check `mount`"
    if ratio < 0.5:
        return "we hardly turn when the gyro does: the camera is probably on its side or facing down, so check `mount`"
    if ratio < 1:
        return (
            f"we turn {1 - ratio:.0%} less than the gyro: the lens is probably wider than we think, "
            "or the camera is pitched, so calibrate and check `mount`"
        )
    return f"we turn {ratio - 1:.0%} more than the gyro: the lens is probably narrower than we think, so calibrate"


class GyroCheck:
    """Whole turns measure the scale, and decide whether these optics may be used at all. A slip, a few degrees of
    disagreement in a moment, stops sending at once, but counts against the optics only when it keeps happening.
    """

    def __init__(self, optics: str, checked: Checked) -> None:
        self.optics = optics
        self.passed = optics in checked
        self.ratio: float | None = None
        self.disagreements = 0  # slips and bad turns: each has left an error in our yaw
        self._checked = checked
        self._complaint = UNCHECKED
        self._turn: deque[Turned] = deque()
        self._recent: deque[Turned] = deque()
        self._bad_turns = 0
        self._slips_s: deque[float] = deque(maxlen=BAD_SLIPS)
        self._slipped_s, self._slip_cause = -math.inf, ""

    def refusal(self, now_s: float) -> str | None:
        if not self.passed:
            return self._complaint
        return self._slip_cause if now_s - self._slipped_s < SLIP_WINDOW_S else None

    def interrupt(self) -> None:
        """One of the two sums has a gap: compare nothing across it."""
        self._turn.clear()
        self._recent.clear()

    def add(self, turned: Turned) -> bool:
        """Returns whether our yaw has just slipped against the gyro."""
        slipped = self._judge_moment(turned)
        if not self._recent or turned.at_s - self._recent[-1].at_s >= STEP_S:
            self._judge_turn(turned)
            for kept, span_s in (self._turn, TURN_MAX_S), (self._recent, SLIP_WINDOW_S):
                kept.append(turned)
                while turned.at_s - kept[0].at_s > span_s:
                    kept.popleft()
        return slipped

    def _judge_moment(self, now: Turned) -> bool:
        for then in takewhile(lambda then: now.at_s - then.at_s <= SLIP_WINDOW_S, reversed(self._recent)):
            ours_deg, gyro_deg = now.ours_deg - then.ours_deg, now.gyro_deg - then.gyro_deg
            allowed_deg = SLIP_DEG + SLIP_SHARE * abs(gyro_deg) + TIMING_S * abs(now.rate_dps - then.rate_dps)
            if abs(ours_deg - gyro_deg) > allowed_deg:
                break
        else:
            return False
        self._recent.clear()
        self.disagreements += 1
        self._slipped_s, self._slip_cause = now.at_s, PICTURE_MOVES
        if abs(gyro_deg) > 0.5 * abs(ours_deg):
            self._slip_cause = likely_cause(ours_deg / gyro_deg)
            self._slips_s.append(now.at_s)
            if len(self._slips_s) == BAD_SLIPS and now.at_s - self._slips_s[0] < BAD_SLIPS_WITHIN_S:
                self._fail(self._slip_cause)
        return True

    def _judge_turn(self, now: Turned) -> None:
        then = next((then for then in reversed(self._turn) if abs(now.gyro_deg - then.gyro_deg) >= TURN_DEG), None)
        if then is None or now.at_s - then.at_s > TURN_MAX_S:
            return
        self._turn.clear()  # each turn is judged once, so that a wrong lens cannot pass by having many tries
        gyro_deg = now.gyro_deg - then.gyro_deg
        self.ratio = (now.ours_deg - then.ours_deg) / gyro_deg
        error = abs(self.ratio - 1)
        excused = GYRO_DRIFT_DPS * (now.at_s - then.at_s) / abs(gyro_deg)
        self._bad_turns = self._bad_turns + 1 if error > DISAGREES_BEYOND + excused else 0
        self.disagreements += error > AGREES_WITHIN + excused
        if error <= AGREES_WITHIN:
            self._slips_s.clear()
            if not self.passed:
                self.passed = True
                self._checked.add(self.optics)
        elif not self.passed or self._bad_turns >= BAD_TURNS:
            self._fail(likely_cause(self.ratio))

    def _fail(self, cause: str) -> None:
        self._complaint = f"{cause}; then turn through 90° again"
        if self.passed:
            self.passed = False
            self._checked.discard(self.optics)
