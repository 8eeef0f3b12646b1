"""A wrong mount or lens looks like good tracking, so our turns are compared with the vehicle's raw gyro."""

import math
from collections import deque
from typing import NamedTuple, Protocol

from ringnavd.heading.angles import Mount
from ringnavd.heading.beliefs import Beliefs
from ringnavd.links.forwarding.slips import SLIP_WINDOW_S, STEP_S, CreepWatch, Ratchet, Slip, SlipWatch, Turned

TURN_DEG = 90.0
TURN_MAX_S = 15.0  # over a slower turn, the gyro's own drift would decide
AGREES_WITHIN = 0.05
DISAGREES_BEYOND = 0.10
BAD_TURNS = 2  # in a row
KNOWN_LENS_SIGMA = 0.04  # half of a guess's, which the first few degrees of motion usually bring

TURNING_DPS = 10.0  # a slower turn may only be the vehicle following our own error
BAD_SLIPS, BAD_SLIPS_WITHIN_S = 3, 60.0  # while turning, with no agreeing turn between them

UNCHECKED = "not checked against the gyro: turn the vehicle through 90° or more, in a few seconds"
PICTURE_MOVES = "check that nothing large is moving in view, and that the camera is firm and matches `mount`"
SLIPPED = f"the picture slips against the gyro: {PICTURE_MOVES}"
CREEPING = f"the picture creeps against the gyro: {PICTURE_MOVES}"
RATCHETING = f"our yaw keeps slipping the same way: {PICTURE_MOVES}; then turn through 90°"


class Checked(Protocol):
    """The lenses and mounts that have passed. A `set` will do."""

    def __contains__(self, optics: str, /) -> bool: ...
    def add(self, optics: str, /) -> None: ...
    def discard(self, optics: str, /) -> None: ...


class Disagreement(NamedTuple):
    """It has left an error in our yaw."""

    gained_deg: float  # on the gyro; only its sign is of use
    sudden: bool  # a slip or a creep, and not a turn that was a little off


def pass_names(optics: str, refined: bool) -> list[str]:
    """Those of the saved passes that can hold for these optics. A new pass takes the last.

    One that was earned while the estimator refined the lens says nothing of the lens as it was given.
    """
    return [optics, f"{optics}-refined"] if refined else [optics]


def lens_is_known(beliefs: Beliefs | None, mount: Mount) -> bool:
    """A lens matters less to a camera that looks down, since its picture only rotates in a turn."""
    sigmas = beliefs.lens.picture_camera.sigmas if beliefs else None
    return not sigmas or sigmas.scale * math.cos(math.radians(mount[1])) ** 2 <= KNOWN_LENS_SIGMA


def likely_cause(ratio: float) -> str:
    if ratio < -0.5:
        return "we turn against the gyro: the camera is probably upside down, so check `mount`"
    if ratio < 0.5:
        return "we hardly turn when the gyro does: check `mount`, and calibrate the lens"
    # The ratio cannot say whether the lens is wider or narrower than we think: that depends on its distortion.
    return f"we turn {abs(ratio - 1):.0%} {'less' if ratio < 1 else 'more'} than the gyro: calibrate the lens"


class GyroCheck:
    """Whole turns measure the scale, and decide whether these optics may be used at all. A slip or a creep stops
    sending at once, but counts against the optics only when it keeps happening in turns.
    """

    def __init__(self, optics: str, refined: bool, checked: Checked) -> None:
        self.optics, self._names = optics, pass_names(optics, refined)
        self.ratio: float | None = None
        self.ratchet = Ratchet()
        self._checked = checked
        self._complaint = None if optics in checked else UNCHECKED
        self.awaits_lens = not self.passed and self._names[-1] in checked  # a saved pass holds once the lens is known
        self._turn: deque[Turned] = deque()
        self._bad_turns = 0
        self._slips, self._creep = SlipWatch(), CreepWatch()
        self._slips_s: deque[float] = deque(maxlen=BAD_SLIPS)
        self._slipped_s, self._slip_cause = -math.inf, SLIPPED

    @property
    def passed(self) -> bool:
        return self._complaint is None

    def resume_saved_pass(self) -> None:
        self._complaint, self.awaits_lens = None, False

    def refusal(self, now_s: float) -> str | None:
        if self._complaint:
            return self._complaint
        if self.ratchet.tripped:
            return RATCHETING
        if now_s - self._slipped_s < SLIP_WINDOW_S:
            return self._slip_cause
        return CREEPING if self._creep.direction else None

    def interrupt(self) -> None:
        """One of the two sums has a gap: compare nothing across it."""
        self._turn.clear()
        self._slips.interrupt()

    def add(self, now: Turned, gyro_drift_dps: float) -> Disagreement | None:
        found = None
        if not self._turn or now.at_s - self._turn[-1].at_s >= STEP_S:
            creeps = bool(self._turn) and self._creep.add(self._turn[-1], now, gyro_drift_dps)
            found = self._judge_turn(now, gyro_drift_dps)
            if creeps:
                found = Disagreement(self._creep.direction, sudden=True)
            self._turn.append(now)
            while now.at_s - self._turn[0].at_s > TURN_MAX_S:
                self._turn.popleft()
        if slip := self._slips.add(now):
            found = self._judge_slip(now, slip)
        return found

    def _judge_slip(self, now: Turned, slip: Slip) -> Disagreement:
        self._slipped_s, self._slip_cause = now.at_s, SLIPPED
        if abs(now.rate_dps) > TURNING_DPS and abs(slip.gyro_deg) > 0.5 * abs(slip.ours_deg):
            self._slip_cause = likely_cause(slip.ours_deg / slip.gyro_deg)
            if not self._slips_s or now.at_s - self._slips_s[-1] > SLIP_WINDOW_S:  # one mishap can make many
                self._slips_s.append(now.at_s)
            if len(self._slips_s) == BAD_SLIPS and now.at_s - self._slips_s[0] < BAD_SLIPS_WITHIN_S:
                self._fail(self._slip_cause)
        return Disagreement(slip.ours_deg - slip.gyro_deg, sudden=True)

    def _judge_turn(self, now: Turned, gyro_drift_dps: float) -> Disagreement | None:
        then = next((then for then in reversed(self._turn) if abs(now.gyro_deg - then.gyro_deg) >= TURN_DEG), None)
        if then is None or now.at_s - then.at_s > TURN_MAX_S:
            return None
        self._turn.clear()  # each turn is judged once, so that a wrong lens cannot pass by having many tries
        gyro_deg = now.gyro_deg - then.gyro_deg
        self.ratio = (now.ours_deg - then.ours_deg) / gyro_deg
        error = abs(self.ratio - 1)
        excused = gyro_drift_dps * (now.at_s - then.at_s) / abs(gyro_deg)
        self._bad_turns = self._bad_turns + 1 if error > DISAGREES_BEYOND + excused else 0
        if error <= AGREES_WITHIN:
            self._pass()
        elif not self.passed or self._bad_turns >= BAD_TURNS:
            self._fail(likely_cause(self.ratio))
        return Disagreement((self.ratio - 1) * gyro_deg, sudden=False) if error > AGREES_WITHIN + excused else None

    def _pass(self) -> None:
        self._slips_s.clear()
        if self.ratchet.tripped:
            self.ratchet = Ratchet()
        if not self.passed:
            self._complaint, self.awaits_lens = None, False
            self._checked.add(self._names[-1])

    def _fail(self, cause: str) -> None:
        if self.passed or self.awaits_lens:
            for name in self._names:
                self._checked.discard(name)
        self._complaint, self.awaits_lens = f"{cause}; then turn through 90° again", False
