"""Closed-loop flight in simulated time: the vehicle steers by its own yaw, which fuses what the rule lets through."""

import random
from collections import deque
from itertools import pairwise
from typing import NamedTuple

from links.firmware_filters import CrazyflieFilter, Px4Filter
from links.world import LIVE, ScriptedEye, body_rates_dps, names_the_next_step

from ringnavd.daemon.feed import Reading
from ringnavd.heading.angles import attitude_angles_deg, attitude_matrix, wrap_deg
from ringnavd.links.checked import optics_name
from ringnavd.links.crazyflie.link import nudged_yaw_deg
from ringnavd.links.crazyflie.logs import Pose
from ringnavd.links.forwarding.permission import Permission
from ringnavd.links.forwarding.rule import ForwardingRule, Yaw
from ringnavd.links.forwarding.vehicle import Attitude, Vehicle

STEP_S = 0.02
STEERING_PER_S = 4.0
FORWARD = Permission(forward=True)


class Sent(NamedTuple):
    at_s: float
    yaw: Yaw
    innovation_deg: float
    alignment: int


class Flight:
    """`command(t)` is the yaw that the pilot asks for. `eye.look(t, true yaw)` gives an estimate and its north."""

    def __init__(self, command=lambda t: 0.0, eye=None, checked=None, permission=FORWARD, setup=LIVE, **options):
        self.command, self.eye, self.setup = command, eye or ScriptedEye(), setup
        self.checked = {optics_name(setup)} if checked is None else checked
        self.rule = ForwardingRule(permission, self.checked, max_drift_deg=5.0)
        self.firmware, self.armed, self.needs_north, self.starting = Px4Filter(), True, False, False
        self.tilt = lambda t: (0.0, 0.0)
        self.gyro_bias_dps = 0.0
        self.steps_per_frame, self.latency_s = 2, 0.06
        self.camera_on = self.radio_on = self.steers = True
        for name, value in options.items():
            assert hasattr(self, name)
            setattr(self, name, value)
        self.t, self.true_yaw_deg, self.believed_deg = 0.0, command(0), command(0)
        self.sent, self.reasons, self.errors_deg = [], set(), []
        self._steps = self._seq = 0
        self._on_the_way, self._gyro_sums = deque(), {}
        self._gyro_sum_deg = 0.0
        self._noise = random.Random(1)

    @property
    def error_deg(self):
        return wrap_deg(self.believed_deg - self.true_yaw_deg)

    @property
    def vehicle(self):
        grounded = not getattr(self.firmware, "flying", True)
        return Vehicle(self.armed, None, self.firmware.kind, self.needs_north, self.starting, grounded)

    def sent_since(self, since_s):
        return [sent for sent in self.sent if sent.at_s > since_s]

    def set_heading(self, heading_deg, **restored):
        self.eye.set_heading(heading_deg, **restored)
        return self.fly(self.latency_s + (self.steps_per_frame + 1) * STEP_S)

    def reboot(self, firmware):
        self.firmware, self.believed_deg, self.armed = firmware, 0.0, False
        self.rule.rebooted()
        self.rule.reconnected()

    def fly(self, duration_s):
        for _ in range(round(duration_s / STEP_S)):
            attitude = self._move()
            if self.radio_on:
                self.rule.hear(attitude)
            if self.camera_on and self._steps % self.steps_per_frame == 0:
                self._seq += 1
                self._gyro_sums[self.t] = self._gyro_sum_deg
                estimate, north = self.eye.look(self.t, self.true_yaw_deg)
                self._on_the_way.append(
                    Reading(self._seq, estimate, self.t, self.t, north=north, beliefs=self.eye.beliefs)
                )
            while self._on_the_way and self._on_the_way[0].captured_s + self.latency_s <= self.t:
                self.rule.see(self._on_the_way.popleft(), self.setup)
            if yaw := self.rule.decide(self.t, self.vehicle):
                self._fuse(yaw, attitude)
            if (reason := self.rule.reason) not in self.reasons:
                assert names_the_next_step(reason), reason
                self.reasons.add(reason)
            self.errors_deg.append(self.error_deg)
        return self

    def _move(self):
        before = (*self.tilt(self.t), self.true_yaw_deg)
        steering_deg = STEERING_PER_S * STEP_S * wrap_deg(self.command(self.t) - self.believed_deg) * self.steers
        self._steps += 1
        last_t, self.t = self.t, self._steps * STEP_S
        turn_deg = self.command(self.t) - self.command(last_t) + steering_deg
        gyro_error_dps = self.gyro_bias_dps + self._noise.gauss(0, 0.3)
        self.true_yaw_deg += turn_deg
        self.believed_deg += turn_deg + gyro_error_dps * STEP_S
        self.believed_deg += self.firmware.coast(wrap_deg(self.believed_deg), STEP_S)
        self._gyro_sum_deg += turn_deg + gyro_error_dps * STEP_S
        tilt = self.tilt(self.t)
        forward, left, up = body_rates_dps(before, (*tilt, self.true_yaw_deg), STEP_S)
        angles_deg = (*tilt, wrap_deg(self.believed_deg))
        if abs(tilt[1]) > 90:  # it reports the same attitude as upside down and facing backwards
            angles_deg = attitude_angles_deg(attitude_matrix(*angles_deg))
        return Attitude(self.t, *angles_deg, (forward, left, up + gyro_error_dps))

    def _fuse(self, yaw, attitude):
        if isinstance(self.firmware, CrazyflieFilter):
            measured_deg = nudged_yaw_deg(Pose((0, 0, 1), attitude), yaw, self.t)
        else:  # an autopilot allows for the frame's time
            measured_deg = yaw.yaw_deg + self._gyro_sum_deg - self._gyro_sums[yaw.captured_s]
        innovation_deg = wrap_deg(measured_deg - self.believed_deg)
        self.believed_deg += self.firmware.fuse(innovation_deg, yaw.sigma_deg, yaw.resets)
        self.sent.append(Sent(self.t, yaw, innovation_deg, self.rule.alignments))


def worst(values):
    return max(map(abs, values))


def no_jump(flight):
    """The quickest of the filters lags 1° behind a correction that is eased in."""
    return worst(sent.innovation_deg for sent in flight.sent) < 1.3


def silences_before_alignments(flight):
    return [b.at_s - a.at_s for a, b in pairwise(flight.sent) if a.alignment != b.alignment]
