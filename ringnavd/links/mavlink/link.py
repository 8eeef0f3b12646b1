"""Gives yaw to ArduPilot and PX4, as VISION_POSITION_ESTIMATE."""

import math
import time
from contextlib import closing, suppress
from pathlib import Path

from ringnavd.daemon.feed import Feed
from ringnavd.links.address import Address
from ringnavd.links.clock import ClockMatch
from ringnavd.links.forwarding.permission import Permission
from ringnavd.links.forwarding.rule import Vehicle, Yaw
from ringnavd.links.forwarding.vehicle import Attitude
from ringnavd.links.link import Link, LinkError
from ringnavd.links.mavlink.parameters import Parameters
from ringnavd.links.mavlink.port import Message, Port

MAV_TYPE_GCS, MAV_TYPE_ONBOARD_CONTROLLER = 6, 18
MAV_AUTOPILOT_INVALID = 8
MAV_STATE_ACTIVE = 4
MAV_MODE_FLAG_SAFETY_ARMED = 128
MAV_CMD_SET_MESSAGE_INTERVAL, ATTITUDE_ID = 511, 30
MAV_RESULT_ACCEPTED = 0
MAV_SEVERITY_WARNING, MAV_SEVERITY_NOTICE = 4, 5
STATUSTEXT_BYTES = 50

ATTITUDE_HZ = 30
HEARTBEAT_LATE_S, HEARTBEAT_LOST_S = 1.5, 3.5
OTHER_VEHICLE_S = 10.0
REBOOT_S = 3.0  # how far the vehicle's moment of booting may seem to move, through delays and drift


class MavlinkLink(Link):
    name = "mavlink"
    period_s = 0.03  # ArduPilot drops samples that are under 20 ms apart

    def __init__(self, address: Address, feed: Feed, permission: Permission, data_dir: Path, max_drift_deg: float):
        super().__init__(address.text, feed, permission, data_dir, max_drift_deg)
        self._address = address
        self._booted_s: float | None = None  # on our clock

    def serve(self) -> None:
        try:
            with closing(Port(self._address)) as port:
                if heartbeat := self._find_autopilot(port):
                    self._forward(Session(self, port, heartbeat))
        except OSError as error:
            raise LinkError(f"cannot use {self._address.text}: {error.strerror or error}") from None

    def note_boot(self, booted_s: float) -> None:
        """Tells the rule of a reboot, also of one while the link was down."""
        last_s, self._booted_s = self._booted_s, booted_s
        if last_s is not None and abs(booted_s - last_s) > REBOOT_S:
            self.rule.rebooted()

    def _find_autopilot(self, port: Port) -> Message | None:
        started_s, beat_s = time.monotonic(), -math.inf
        while not self.stopping.is_set():
            now_s = time.monotonic()
            if now_s - started_s > HEARTBEAT_LOST_S:
                advice = "the wiring, the baud rate and the port's protocol" if self._address.device else "the address"
                raise LinkError(f"no autopilot's heartbeat on {self._address.text}: check {advice}")
            if not self._address.device and now_s - beat_s >= 1:  # with udpout, nobody knows of us until we speak
                beat_s = now_s
                _send_heartbeat(port)
            for message, sender in port.read(0.1):
                if _is_autopilot(message):
                    port.reply_to(sender)
                    return message
        return None

    def _forward(self, session: "Session") -> None:
        self.connected()
        try:
            while not self.stopping.is_set():
                session.exchange()
                self.step(session.vehicle(), session.send)
                session.announce(self.rule.sending, self.rule.reason)
        finally:
            with suppress(OSError):
                session.announce(False, "exiting" if self.stopping.is_set() else "link lost")


class Session:
    """The conversation with one autopilot, from its first heartbeat until it goes silent or reboots."""

    def __init__(self, link: MavlinkLink, port: Port, heartbeat: Message) -> None:
        now_s = time.monotonic()
        self._link, self._port = link, port
        self._target = heartbeat.get_srcSystem(), heartbeat.get_srcComponent()
        port.mav.srcSystem = self._target[0]
        self._parameters = Parameters(heartbeat.autopilot, now_s)
        self._clock = ClockMatch()
        self._armed = bool(heartbeat.base_mode & MAV_MODE_FLAG_SAFETY_ARMED)
        self._heard_s, self._beat_s, self._other_vehicle_s = now_s, -math.inf, -math.inf
        self._attitudes = 0  # since our last heartbeat
        self._uptime_s = 0.0
        self._stream_denied = self._announced = False

    def exchange(self) -> None:
        messages = self._port.read(0.02)
        now_s = time.monotonic()
        for message, sender in messages:
            if (message.get_srcSystem(), message.get_srcComponent()) == self._target:
                self._take(message, sender, now_s)
            elif _is_autopilot(message):
                self._other_vehicle_s = now_s
        if now_s - self._heard_s > HEARTBEAT_LOST_S:
            raise LinkError("the autopilot's heartbeat has stopped")
        mav = self._port.mav
        if now_s - self._beat_s >= 1:
            _send_heartbeat(self._port)
            if self._attitudes < ATTITUDE_HZ / 2:  # a ground station may have slowed it, too
                interval = MAV_CMD_SET_MESSAGE_INTERVAL, 0, ATTITUDE_ID, 1e6 // ATTITUDE_HZ, 0, 0, 0, 0, 0
                mav.command_long_send(*self._target, *interval)
            self._beat_s, self._attitudes = now_s, 0
        for name in self._parameters.due(now_s):
            mav.param_request_read_send(*self._target, name.encode(), -1)

    def vehicle(self) -> Vehicle:
        verdict = self._parameters.verdict
        refusal, now_s = verdict.refusal, time.monotonic()
        if now_s - self._other_vehicle_s < OTHER_VEHICLE_S:
            refusal = "two autopilots are on this link: our message names no target, so both could take it"
        elif self._stream_denied and not refusal:
            refusal = f"the autopilot refuses to send ATTITUDE at {ATTITUDE_HZ} Hz: set that port's stream rate"
        may_have_armed = not self._armed and now_s - self._heard_s > HEARTBEAT_LATE_S
        return Vehicle(None if may_have_armed else self._armed, refusal, verdict.needs_north)

    def send(self, yaw: Yaw) -> float:
        covariance = [0.0] * 20 + [math.radians(yaw.sigma_deg) ** 2]  # ArduPilot would add roll's and pitch's to it
        position_m = [self._parameters.verdict.position_m] * 3
        self._port.mav.vision_position_estimate_send(
            round(yaw.captured_s * 1e6),
            *position_m,
            0.0,
            0.0,
            -math.radians(yaw.yaw_deg),  # MAVLink's yaw is clockwise
            covariance,
            self._link.rule.alignments % 256,
        )
        return yaw.yaw_deg

    def announce(self, sending: bool, reason: str) -> None:
        if sending != self._announced:
            self._announced = sending
            text = "ringnavd yaw on" if sending else f"ringnavd yaw off: {reason.partition(':')[0]}"
            ascii_text = text.replace("°", " deg").encode("ascii", "replace")[:STATUSTEXT_BYTES]
            self._port.mav.statustext_send(MAV_SEVERITY_NOTICE if sending else MAV_SEVERITY_WARNING, ascii_text)

    def _take(self, message: Message, sender: object, now_s: float) -> None:
        match message.get_type():
            case "HEARTBEAT":
                self._heard_s, self._armed = now_s, bool(message.base_mode & MAV_MODE_FLAG_SAFETY_ARMED)
                self._port.reply_to(sender)
            case "ATTITUDE":
                self._take_attitude(message, now_s)
            case "PARAM_VALUE":
                self._parameters.take(message)
            case "COMMAND_ACK" if message.command == MAV_CMD_SET_MESSAGE_INTERVAL:
                self._stream_denied = message.result != MAV_RESULT_ACCEPTED and self._attitudes < ATTITUDE_HZ / 2
            case "TIMESYNC" if message.tc1 == 0:  # a question; the answer is on the clock of our `usec`
                self._port.mav.timesync_send(time.monotonic_ns(), message.ts1)

    def _take_attitude(self, message: Message, now_s: float) -> None:
        uptime_s = message.time_boot_ms / 1000
        if uptime_s < self._uptime_s - 1:
            self._link.rule.rebooted()
            raise LinkError("the autopilot has rebooted")
        at_s = self._clock.local_s(uptime_s, now_s)
        if now_s - at_s > REBOOT_S:
            raise LinkError("the autopilot's messages are seconds late: the link is overloaded")
        self._link.note_boot(at_s - uptime_s)
        self._uptime_s, self._attitudes = uptime_s, self._attitudes + 1
        self._stream_denied &= self._attitudes < ATTITUDE_HZ / 2
        # MAVLink's axes are forward, right, down.
        radians = message.roll, -message.pitch, -message.yaw, message.rollspeed, -message.pitchspeed, -message.yawspeed
        roll, pitch, yaw, forward, left, up = map(math.degrees, radians)
        self._link.hear(Attitude(at_s, roll, pitch, yaw, (forward, left, up)))


def _is_autopilot(message: Message) -> bool:
    if message.get_type() != "HEARTBEAT":
        return False
    return bool(message.autopilot != MAV_AUTOPILOT_INVALID and message.type != MAV_TYPE_GCS)


def _send_heartbeat(port: Port) -> None:
    port.mav.heartbeat_send(MAV_TYPE_ONBOARD_CONTROLLER, MAV_AUTOPILOT_INVALID, 0, 0, MAV_STATE_ACTIVE)
