"""The one rule for when yaw is fit to send, and which yaw. Time is an argument: no thread, socket or clock."""

import math
from collections import deque
from dataclasses import dataclass

from ringnavd.daemon.feed import Reading, Setup
from ringnavd.heading.angles import wrap_deg
from ringnavd.heading.estimate import Estimate, State
from ringnavd.links.checked import optics_name
from ringnavd.links.forwarding.alignment import Alignment, Drift
from ringnavd.links.forwarding.gyro_check import TIMING_S, Checked, GyroCheck, Turned
from ringnavd.links.forwarding.permission import Permission
from ringnavd.links.forwarding.true_north import TrueNorth
from ringnavd.links.forwarding.vehicle import MAX_GAP_S, Attitude, VehicleHistory, VehicleYaw

FRESH_S = 0.3
SETTLE_S = 1.0
SILENCE_S = 1.0  # longer than any vehicle goes on fusing: ArduPilot gives up after 0.3 s, and PX4 after 0.4 s
GATE_DEG = 10.0
MAX_HELD_BACK_DEG = 5.0
CALM_DPS, CALM_WAIT_S = 20.0, 3.0  # in a fast turn, an error of timing would become a lasting error of yaw
ALIGNMENT_SIGMA_DEG = 1.0


@dataclass(frozen=True, slots=True)
class Vehicle:
    """What the link knows that the rule cannot."""

    armed: bool | None
    refusal: str | None = None  # why this vehicle, as it is set up, must get nothing
    needs_north: bool = False


@dataclass(frozen=True, slots=True)
class Yaw:
    """One sample to send, in the vehicle's reference and our signs."""

    captured_s: float
    yaw_deg: float  # when the frame was taken, -180 to 180
    sigma_deg: float
    error_deg: float  # ours, carried by the gyro to the vehicle's newest attitude, minus that attitude's yaw


class ForwardingRule:
    """Give it every attitude and every reading, and call `decide` often. It outlives the link's connections."""

    def __init__(self, permission: Permission, checked: Checked, max_drift_deg: float, period_s: float) -> None:
        self.sending = False
        self.reason = "no frame yet"
        self.fit = False  # our own yaw is good now, whether or not it may be sent
        self.alignments = 0  # those that the vehicle was sent
        self.alignment: Alignment | None = None
        self.gyro_check: GyroCheck | None = None
        self.history = VehicleHistory()
        self.permission = permission
        self._checked, self._max_drift_deg, self._period_s = checked, max_drift_deg, period_s
        self._setup: Setup | None = None
        self._not_permitted: str | None = None
        self._reading: Reading | None = None
        self._tracking_since_s = math.inf
        self._epoch_drift = Drift()
        self._corrected_deg = 0.0
        self._uncompared: deque[tuple[float, float]] = deque(maxlen=64)  # frames that the gyro has not reached yet
        self._north = TrueNorth()
        self._aligned_to_old_north = False
        self._in_use = False  # the vehicle has been sent yaw under this alignment
        self._why_aligning = ""
        self._ready_since_s = math.inf
        self._sent_s = self._sent_captured_s = -math.inf

    @property
    def drift_variance(self) -> float:
        """Gained since the last alignment."""
        return self.alignment.drift.variance if self.alignment else 0.0

    def reconnected(self) -> None:
        """Nothing that was heard or seen before still holds."""
        self.history, self._reading = VehicleHistory(), None
        self._drop_alignment("the vehicle has connected")

    def rebooted(self) -> None:
        self._north.adopted = False

    def heading_was_set(self) -> None:
        """Call after `see` has had the reading that shows it. Readings cannot tell: corrections also move north."""
        if self._reading:
            self._north, self._aligned_to_old_north = TrueNorth(self._reading.estimate), True

    def hear(self, attitude: Attitude) -> None:
        if attitude.finite and not self.history.add(attitude) and self.gyro_check:
            self.gyro_check.interrupt()
        self._compare()

    def see(self, reading: Reading, setup: Setup) -> None:
        last, self._reading, estimate = self._reading, reading, reading.estimate
        new_optics = False
        if setup is not self._setup:
            self._setup, self._not_permitted, optics = setup, self.permission.refusal(setup), optics_name(setup)
            if new_optics := self.gyro_check is None or self.gyro_check.optics != optics:
                self.gyro_check = GyroCheck(optics, self._checked)
        if new_optics or not last or last.seq + 1 != reading.seq or last.estimate.epoch != estimate.epoch:
            self._start_epoch()
        elif reading.captured_s - last.captured_s > FRESH_S:
            self._tracking_since_s = math.inf
        if estimate.state != State.TRACKING or not _finite(estimate):
            self._tracking_since_s = math.inf
            return
        self._tracking_since_s = min(self._tracking_since_s, reading.captured_s)
        self._epoch_drift.add(estimate)
        self._north.follow(estimate)
        self._corrected_deg += estimate.correction_deg
        if self.alignment:
            self.alignment.follow(estimate)
        self._uncompared.append((reading.captured_s, estimate.yaw_deg - self._corrected_deg))
        self._compare()

    def decide(self, now_s: float, vehicle: Vehicle) -> Yaw | None:
        """The yaw to send now, if any. No frame is sent twice. Afterwards `sending` and `reason` say how things are."""
        reading, newest, forbidden = self._reading, self.history.newest, vehicle.refusal
        self.fit = False
        if not (reading and self.gyro_check):
            return self._stop(forbidden or "no frame yet")
        if not newest or now_s - newest.at_s > MAX_GAP_S:
            return self._stop(forbidden or "the vehicle's attitude is late")
        if unfit := self._unfit(reading, now_s):
            return self._stop(forbidden or unfit)
        if not (then := self.history.at(reading.captured_s)):
            return self._stop(forbidden or "the vehicle's attitude is late")

        self.fit, estimate = True, reading.estimate
        gives_north = vehicle.needs_north and vehicle.armed is False
        if gives_north and self._aligned_to_old_north:
            self._aligned_to_old_north = False
            self._drop_alignment("the heading was set")
            self._north.spent_variance = 0.0
        if self._in_use:
            self._judge_alignment(then, newest, gated=self.sending and not gives_north)
        elif not self.alignment and now_s - self._sent_s > SILENCE_S:
            self._align(estimate, then.yaw_deg)  # only to be shown
        refusal = forbidden or self.gyro_check.refusal(now_s)
        if not refusal and vehicle.needs_north:
            refusal = self._north.refusal(gives_north, self.drift_variance, self._max_drift_deg)
        if refusal or self._not_permitted:
            return self._stop(refusal)
        if not self.sending and not self._start(now_s, estimate, then, gives_north):
            return None
        return self._sample(now_s, then, newest, vehicle.needs_north)

    def _unfit(self, reading: Reading, now_s: float) -> str | None:
        if reading.estimate.state != State.TRACKING:
            return f"not tracking: {reading.estimate.state}"
        if not -TIMING_S < now_s - reading.captured_s <= FRESH_S:
            return "the newest frame is too old"
        if reading.captured_s - self._tracking_since_s < SETTLE_S:
            return "waiting for a second of good tracking"
        return None

    def _judge_alignment(self, then: VehicleYaw, newest: VehicleYaw, gated: bool) -> None:
        assert self.alignment
        if self.drift_variance > self._max_drift_deg**2:
            self._drop_alignment(f"our yaw may have drifted by {self._max_drift_deg:g}°")
        elif abs(self.alignment.held_back_deg) > MAX_HELD_BACK_DEG:
            self._drop_alignment("a correction is too large to ease in")
        elif gated and not self._within_gate(then, newest):
            self._drop_alignment("the vehicle's yaw has moved away from ours")

    def _start(self, now_s: float, estimate: Estimate, then: VehicleYaw, gives_north: bool) -> bool:
        self._ready_since_s = min(self._ready_since_s, now_s)
        if now_s - self._sent_s <= SILENCE_S:
            self.reason = "pausing for a second" if self._in_use else f"realigning: {self._why_aligning}"
            return False
        if self.alignment and self._in_use and not gives_north:
            self.alignment.resume_from(then.yaw_deg)
            self._judge_alignment(then, then, gated=False)
        if gives_north or not self._in_use:
            if abs(then.rate_dps) > CALM_DPS and now_s - self._ready_since_s < CALM_WAIT_S:
                self.reason = "waiting for the turn to slow, to align"
                return False
            self._align(estimate, -estimate.heading_deg if gives_north else then.yaw_deg)
            self._in_use = True
            self.alignments += 1
        self.sending, self.reason, self._ready_since_s = True, "sending", math.inf
        return True

    def _sample(self, now_s: float, then: VehicleYaw, newest: VehicleYaw, needs_north: bool) -> Yaw | None:
        assert self.alignment
        if then.at_s <= self._sent_captured_s or now_s - self._sent_s < self._period_s:
            return None
        self._sent_s, self._sent_captured_s = now_s, then.at_s
        variance = ALIGNMENT_SIGMA_DEG**2 + self.drift_variance + self.alignment.held_back_deg**2
        if needs_north:
            variance += self._north.spent_variance
            self._north.adopted |= self._within_gate(then, newest)
        return Yaw(then.at_s, wrap_deg(self.alignment.yaw_deg), math.sqrt(variance), self._error_deg(then, newest))

    def _error_deg(self, then: VehicleYaw, newest: VehicleYaw) -> float:
        assert self.alignment
        return wrap_deg(self.alignment.yaw_deg + newest.gyro_deg - then.gyro_deg - newest.yaw_deg)

    def _within_gate(self, then: VehicleYaw, newest: VehicleYaw) -> bool:
        return abs(self._error_deg(then, newest)) <= GATE_DEG + TIMING_S * abs(then.rate_dps)

    def _compare(self) -> None:
        newest = self.history.newest
        while self.gyro_check and newest and self._uncompared and self._uncompared[0][0] <= newest.at_s:
            captured_s, ours_deg = self._uncompared.popleft()
            then, disagreements = self.history.at(captured_s), self.gyro_check.disagreements
            slipped = then and self.gyro_check.add(Turned(captured_s, ours_deg, then.gyro_deg, then.rate_dps))
            self._north.in_doubt |= self.gyro_check.disagreements > disagreements
            if slipped and self._in_use:
                self._drop_alignment("our yaw slipped against the gyro")

    def _start_epoch(self) -> None:
        assert self.gyro_check
        self._drop_alignment("our yaw is not continuous")
        self._tracking_since_s, self._epoch_drift = math.inf, Drift()
        self._uncompared.clear()
        self._north.interrupt()
        self.gyro_check.interrupt()

    def _align(self, estimate: Estimate, yaw_deg: float) -> None:
        self._drop_alignment(self._why_aligning)
        self.alignment = Alignment(estimate, yaw_deg, self._epoch_drift.variance)

    def _drop_alignment(self, why: str) -> None:
        self._north.spent_variance += self.drift_variance
        self.alignment, self._in_use, self.sending, self._why_aligning = None, False, False, why

    def _stop(self, obstacle: str | None) -> Yaw | None:
        """A link that only listens also says what else would stop it, so that a bench check can find that out."""
        reason = "; also, ".join(filter(None, (self._not_permitted, obstacle)))
        self.sending, self.reason, self._ready_since_s = False, reason, math.inf
        return None


def _finite(estimate: Estimate) -> bool:
    angles_deg = estimate.yaw_deg, estimate.heading_deg, estimate.turn_deg, estimate.correction_deg
    return all(map(math.isfinite, (estimate.t, *angles_deg, estimate.turn_sigma_deg, estimate.sigma_deg)))
