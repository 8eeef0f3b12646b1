"""The one rule for when yaw is fit to send, and which yaw."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from ringnavd.daemon.feed import Reading, Setup
from ringnavd.heading.angles import wrap_deg
from ringnavd.links.checked import optics_name
from ringnavd.links.forwarding.alignment import Alignment, NorthAlignment, Reference, VehicleAlignment
from ringnavd.links.forwarding.camera_health import Frames
from ringnavd.links.forwarding.gyro_check import Checked, GyroCheck, lens_is_known
from ringnavd.links.forwarding.pairing import Pairing
from ringnavd.links.forwarding.permission import Permission
from ringnavd.links.forwarding.true_north import Fed, Plan, TrueNorth
from ringnavd.links.forwarding.vehicle import (
    CALM_DPS,
    MAX_GAP_S,
    TIMING_S,
    Attitude,
    Vehicle,
    VehicleHistory,
    VehicleYaw,
)

PERIOD_S = 0.09  # about ten a second: ArduPilot repeats each on its telemetry radio, and PX4 needs over five
SILENCE_S = 1.0  # longer than any vehicle goes on fusing: ArduPilot gives up after 0.3 s, and PX4 after 0.4 s
GATE_DEG = 10.0
MAX_HELD_BACK_DEG = 5.0
CALM_WAIT_S = 3.0
# ArduPilot takes its first sample as its heading, whatever the variance, and learns a later jump as gyro bias. It may
# have had one that we have no record of, so an offer is rare, and too vague to move a settled heading.
OFFER_PERIOD_S, OFFER_SIGMA_DEG = 1.0, 60.0

LATE_ATTITUDE = "the vehicle's attitude is late: check the link for lost or delayed attitude and gyro messages"


class Phase(Enum):
    """`decide` goes down this list, and stays at the first that applies."""

    UNFIT = auto()  # our yaw or the vehicle's attitude is missing, stale or unsettled
    REFUSED = auto()  # by permission, the vehicle's setup, the gyro check, or for want of north
    WAITING = auto()  # for the silence that every stop must last, or for a turn to slow
    OFFERING = auto()  # north, to a disarmed vehicle that may reset its heading to it
    SENDING = auto()


@dataclass(frozen=True, slots=True)
class Yaw:
    """One sample to send, in the vehicle's reference and our signs."""

    captured_s: float
    yaw_deg: float  # when the frame was taken, -180 to 180
    sigma_deg: float
    error_deg: float  # ours minus the vehicle's
    resets: int  # changes whenever the reference does


class Moment(NamedTuple):
    """The newest tracked frame, and the vehicle when it was taken."""

    reading: Reading
    vehicle: VehicleYaw

    def error_deg(self, yaw_deg: float) -> float:
        return wrap_deg(yaw_deg - self.vehicle.yaw_deg)

    def within_gate(self, yaw_deg: float) -> bool:
        return abs(self.error_deg(yaw_deg)) <= GATE_DEG + TIMING_S * abs(self.vehicle.rate_dps)


class ForwardingRule:
    """Give it every attitude and every reading, and call `decide` often. It outlives the link's connections."""

    def __init__(self, permission: Permission, checked: Checked, max_drift_deg: float) -> None:
        self.permission, self._checked, self._max_drift_deg = permission, checked, max_drift_deg
        self.phase, self.reason = Phase.UNFIT, ""
        self.history, self._frames, self._pairing = VehicleHistory(), Frames(), Pairing()
        self.gyro_check = GyroCheck("", False, set())
        self._north = TrueNorth(max_drift_deg)
        self.alignment: Alignment | None = None
        self.alignments = 0  # those that the vehicle was sent
        self._setup: Setup | None = None
        self._vehicle = Vehicle(armed=None)
        self._sent, self._sent_s = Yaw(-math.inf, 0.0, 0.0, 0.0, 0), -math.inf
        self._ready_since_s = math.inf

    @property
    def sending(self) -> bool:
        return self.phase is Phase.SENDING

    @property
    def our_yaw_deg(self) -> float | None:
        """Also while it may not be sent."""
        return self.alignment.yaw_deg if self.alignment and self.phase is not Phase.UNFIT else None

    def reconnected(self) -> None:
        """Nothing that was heard before still holds."""
        self.history = VehicleHistory()
        self._drop_alignment("the vehicle has connected")

    def rebooted(self) -> None:
        self._north.rebooted()
        self._pairing = Pairing()
        self._interrupt_comparison()

    def was_fed(self, fed: Fed) -> None:
        """By an earlier run, since the vehicle booted."""
        self._north.was_fed(fed)

    def hear(self, attitude: Attitude) -> None:
        if attitude.finite and not self.history.add(attitude):
            self._interrupt_comparison()
        self._compare()

    def see(self, reading: Reading, setup: Setup) -> None:
        continuous = self._frames.follows_on(reading)
        if setup is not self._setup:
            self._setup, optics = setup, optics_name(setup)
            if optics != self.gyro_check.optics:
                self.gyro_check, continuous = GyroCheck(optics, setup.drift_correction, self._checked), False
        if not continuous:
            self._frames = Frames()
            self._drop_alignment("our yaw is not continuous")
            self._interrupt_comparison()
        if tracked := self._frames.add(reading):
            if self.gyro_check.awaits_lens and lens_is_known(tracked.beliefs, setup.mount):
                self.gyro_check.resume_saved_pass()
            self._follow(tracked)

    def decide(self, now_s: float, vehicle: Vehicle) -> Yaw | None:
        """The yaw to send now, if any. No frame is sent twice. Afterwards `phase` and `reason` say how things are."""
        self._vehicle = vehicle
        self._north.watch(vehicle)
        moment = self._moment(now_s)
        if isinstance(moment, str):
            return self._stop(Phase.UNFIT, vehicle.refusal or moment)
        self._keep_alignment(now_s, moment)

        plan = vehicle.refusal or self.gyro_check.refusal(now_s) or self._plan(now_s, moment)
        if isinstance(plan, str):
            return self._stop(Phase.REFUSED, plan)
        if self._not_permitted():
            return self._stop(Phase.REFUSED, None)

        reference = Reference.VEHICLE if plan is Plan.CARRY else Reference.NORTH
        if self.alignment and self.alignment.in_use and (plan is Plan.OFFER or self.alignment.reference != reference):
            self._drop_alignment("north has changed")
        if not self.sending and self._must_wait(now_s, moment):
            return None
        if plan is Plan.OFFER:
            return self._offer(now_s, moment)
        return self._send(now_s, moment, reference)

    def _follow(self, reading: Reading) -> None:
        north_has_changed = not reading.north or self._north.is_new(reading.north)
        if north_has_changed and isinstance(self.alignment, NorthAlignment):
            self._drop_alignment("north has changed")
        if self.alignment:
            self.alignment.follow(reading)
        self._pairing.add(reading)
        self._compare()

    def _moment(self, now_s: float) -> Moment | str:
        """Or why there is none to use."""
        if obstacle := self._frames.obstacle(now_s):
            return obstacle
        reading, newest = self._frames.tracked, self.history.newest
        if reading and reading.captured_s < self.history.steep_s + MAX_GAP_S:
            return "the vehicle is tilted too far to have a yaw: wait for it to level"
        if reading and newest and now_s - newest.at_s <= MAX_GAP_S and (then := self.history.at(reading.captured_s)):
            return Moment(reading, then)
        return LATE_ATTITUDE

    def _not_permitted(self) -> str | None:
        return self.permission.refusal(self._setup) if self._setup else None

    def _plan(self, now_s: float, moment: Moment) -> Plan | str:
        vehicle, north_deg = self._vehicle, -moment.reading.estimate.heading_deg
        if not vehicle.needs_north:
            return Plan.CARRY
        apart_deg, near = abs(moment.error_deg(north_deg)), moment.within_gate(north_deg)
        # Judged even while it is not needed, or a north that has gone wrong would be given after the next reboot.
        plan = self._north.plan(now_s, vehicle, moment.reading.north, apart_deg, near)
        carrying = isinstance(self.alignment, VehicleAlignment) and self.alignment.in_use
        return Plan.CARRY if carrying and self._north.carried_by(vehicle) else plan

    def _keep_alignment(self, now_s: float, moment: Moment) -> None:
        """Drops one that no longer holds, and keeps one to show while none is in use."""
        alignment, grounded = self.alignment, self._vehicle.grounded
        if alignment and self.sending and (grounded or alignment.provisional):
            self._align(moment, Reference.VEHICLE).in_use = True  # with no silence, since it has not been following
            self.alignments += not grounded
        elif alignment and alignment.provisional != grounded:
            self._drop_alignment("the vehicle has taken off or landed")
        elif alignment and alignment.in_use:
            self._judge_alignment(now_s, moment, alignment)

        shown = Reference.NORTH if self._vehicle.needs_north and moment.reading.north else Reference.VEHICLE
        if not self.alignment or not (self.alignment.in_use or self.alignment.reference is shown):
            self._align(moment, shown)

    def _judge_alignment(self, now_s: float, moment: Moment, alignment: Alignment) -> None:
        if self.sending and not moment.within_gate(alignment.yaw_deg):
            self.gyro_check.ratchet.add(now_s, moment.error_deg(alignment.yaw_deg))
            self._drop_alignment("the vehicle's yaw has moved away from ours")
        elif alignment.reference is Reference.NORTH:
            return  # `TrueNorth` judges the rest
        elif abs(alignment.held_back_deg) > MAX_HELD_BACK_DEG:
            self._drop_alignment("a correction is too large to ease in")
        elif alignment.drift_sigma_deg > self._max_drift_deg:
            self._drop_alignment(f"our yaw may have drifted by {self._max_drift_deg:g}°")
            if not self._vehicle.filter.learns_bias:  # it lags behind us, and aligning to it would keep that lag
                renewed = self._align(moment, Reference.VEHICLE, alignment.target_deg)
                renewed.resume_from(moment.vehicle.yaw_deg)
                renewed.in_use = True
                self.alignments += 1

    def _must_wait(self, now_s: float, moment: Moment) -> bool:
        if self.phase is Phase.OFFERING:
            return False
        self._ready_since_s = min(self._ready_since_s, now_s)
        if now_s - self._sent_s <= SILENCE_S:
            if self.phase is not Phase.WAITING:
                self.phase, self.reason = Phase.WAITING, "about to resume: wait a second"
            return True
        if self.alignment and self.alignment.in_use:
            self.alignment.resume_from(moment.vehicle.yaw_deg)
            self._judge_alignment(now_s, moment, self.alignment)
        resumes = self.alignment and self.alignment.in_use
        if not resumes and abs(moment.vehicle.rate_dps) > CALM_DPS and now_s - self._ready_since_s < CALM_WAIT_S:
            self.phase, self.reason = Phase.WAITING, "about to align: wait for the turn to slow"
            return True
        return False

    def _offer(self, now_s: float, moment: Moment) -> Yaw | None:
        self.phase, self.reason = Phase.OFFERING, "giving north: wait for the autopilot to take it"
        alignment, willing = self._align(moment, Reference.NORTH), self._vehicle.filter.resets_on_request
        if not self._is_due(now_s, moment, PERIOD_S if willing else OFFER_PERIOD_S):
            return None
        self._north.offered(now_s, self._vehicle)
        sigma_deg = alignment.sigma_deg if willing else OFFER_SIGMA_DEG
        return self._sample(now_s, moment, alignment.yaw_deg, sigma_deg, reset=True)

    def _send(self, now_s: float, moment: Moment, reference: Reference) -> Yaw | None:
        alignment, reset = self.alignment, False
        if not (alignment and alignment.in_use):
            if not self._is_due(now_s, moment, PERIOD_S):
                return None
            alignment, reset = self._align(moment, reference), True
            alignment.resume_from(moment.vehicle.yaw_deg)
            alignment.in_use = True
            self.alignments += 1
        self.phase, self.reason, self._ready_since_s = Phase.SENDING, "sending", math.inf
        self._north.sent(our_north=reference is Reference.NORTH)
        if not self._is_due(now_s, moment, PERIOD_S):
            return None
        return self._sample(now_s, moment, alignment.yaw_deg, alignment.sigma_deg, reset)

    def _is_due(self, now_s: float, moment: Moment, period_s: float) -> bool:
        return moment.reading.captured_s > self._sent.captured_s and now_s - self._sent_s >= period_s

    def _sample(self, now_s: float, moment: Moment, yaw_deg: float, sigma_deg: float, reset: bool) -> Yaw:
        error_deg, resets = moment.error_deg(yaw_deg), self._sent.resets + reset
        self._sent, self._sent_s = Yaw(moment.reading.captured_s, yaw_deg, sigma_deg, error_deg, resets), now_s
        return self._sent

    def _compare(self) -> None:
        for turned in self._pairing.pairs(self.history, self._vehicle.armed is False):
            if not (found := self.gyro_check.add(turned, self._vehicle.filter.gyro_drift_dps)):
                continue
            self._north.doubt()
            if found.sudden and self.alignment and self.alignment.in_use:
                self.gyro_check.ratchet.add(turned.at_s, found.gained_deg)
                self._drop_alignment("our yaw slipped against the gyro")

    def _interrupt_comparison(self) -> None:
        self._pairing.interrupt()
        self.gyro_check.interrupt()

    def _align(self, moment: Moment, reference: Reference, yaw_deg: float | None = None) -> Alignment:
        """To north, or else to this yaw, which is the vehicle's unless given."""
        if reference is Reference.NORTH:
            self.alignment = NorthAlignment(moment.reading)
        else:
            self.alignment = VehicleAlignment(
                moment.reading.estimate,
                moment.vehicle.yaw_deg if yaw_deg is None else yaw_deg,
                self._frames.epoch_drift.variance if self._frames.epoch_drift else 0.0,
                self._sent.sigma_deg if self._vehicle.needs_north else 0.0,
            )
        self.alignment.provisional = self._vehicle.grounded
        return self.alignment

    def _drop_alignment(self, why: str) -> None:
        self.alignment = None
        if self.phase in (Phase.SENDING, Phase.OFFERING):
            self.phase, self.reason = Phase.WAITING, f"realigning: {why}, so wait a second"

    def _stop(self, phase: Phase, obstacle: str | None) -> Yaw | None:
        """A link that only listens also says what else would stop it, so that a bench check can find that out."""
        reason = "; also, ".join(filter(None, (self._not_permitted(), obstacle)))
        self.phase, self.reason, self._ready_since_s = phase, reason, math.inf
        return None
