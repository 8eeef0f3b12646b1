"""Gives yaw to ArduPilot and PX4, as VISION_POSITION_ESTIMATE."""

import math
import time
from contextlib import closing, suppress
from pathlib import Path

from ringnavd.daemon.feed import Feed
from ringnavd.links.address import Address
from ringnavd.links.clock import ClockMatch
from ringnavd.links.forwarding.permission import Permission
from ringnavd.links.forwarding.rule import Phase, Yaw
from ringnavd.links.forwarding.vehicle import Vehicle
from ringnavd.links.link import Link, LinkError
from ringnavd.links.mavlink.announcer import Announcer
from ringnavd.links.mavlink.autopilots import AUTOPILOTS, UNKNOWN_AUTOPILOT
from ringnavd.links.mavlink.fed_boot import SAME_BOOT_S, FedBoot
from ringnavd.links.mavlink.parameters import Parameters
from ringnavd.links.mavlink.port import Message, Port
from ringnavd.links.mavlink.streams import ATTITUDE_ID, STREAM_HZ, Streams, angles_deg, uptime_s

MAV_TYPE_GCS, MAV_TYPE_ONBOARD_CONTROLLER = 6, 18
MAV_AUTOPILOT_INVALID = 8
MAV_STATE_ACTIVE = 4
MAV_MODE_FLAG_SAFETY_ARMED = 128
MAV_CMD_SET_MESSAGE_INTERVAL = 511
MAV_RESULT_ACCEPTED = 0

HEARTBEAT_LATE_S, HEARTBEAT_LOST_S = 1.5, 3.5
CALL_EVERY_S = 0.25
OTHER_VEHICLE_S = 10.0
STARTING_S = 60.0  # ArduPilot ignores our yaw until its filter has found the vertical


class MavlinkLink(Link):
    name = "mavlink"

    def __init__(self, address: Address, feed: Feed, permission: Permission, data_dir: Path, max_drift_deg: float):
        super().__init__(address.text, feed, permission, data_dir, max_drift_deg)
        self._address = address
        self._booted_s: float | None = None  # on our clock
        self._fed_boot = FedBoot(data_dir)

    def serve(self) -> None:
        try:
            with closing(Port(self._address)) as port:
                if heartbeat := self._find_autopilot(port):
                    self._forward(Session(self, port, heartbeat), Announcer(port))
        except OSError as error:
            step = "its cable, and that nothing else has it open" if self._address.device else "the network"
            if not self.connections:
                step = f"the address and {step}"
            raise LinkError(f"cannot use {self._address.text} ({error.strerror or error}): check {step}") from None

    def note_boot(self, booted_s: float) -> None:
        """Tells the rule of a reboot, also of one while the link was down."""
        last_s, self._booted_s = self._booted_s, booted_s
        if last_s is not None and abs(booted_s - last_s) > SAME_BOOT_S:
            self.rule.rebooted()
        if last_s is None or booted_s < last_s - SAME_BOOT_S:  # earlier: the last message was late, or another's
            self.rule.was_fed(self._fed_boot.recall(booted_s))

    def note_sample(self, needs_north: bool) -> None:
        if self._booted_s is not None:
            self._fed_boot.note(self._booted_s, took_north=needs_north and self.rule.sending)

    def silence(self) -> LinkError:
        if self.connections:
            return LinkError("the autopilot has gone silent: check its power, and the cable or network to it")
        advice = "the wiring, the baud rate and the port's protocol" if self._address.device else "the address"
        return LinkError(f"no autopilot's heartbeat on {self._address.text}: check its power and {advice}")

    def _find_autopilot(self, port: Port) -> Message | None:
        started_s, called_s = time.monotonic(), -math.inf
        while not self.stopping.is_set():
            now_s = time.monotonic()
            if now_s - started_s > HEARTBEAT_LOST_S:
                raise self.silence()
            if not self._address.device and now_s - called_s >= CALL_EVERY_S:  # with udpout, we must speak first
                called_s = now_s
                _send_heartbeat(port)
            for message, sender in port.read(0.05):
                if _is_autopilot(message):
                    port.reply_to(sender)
                    return message
        return None

    def _forward(self, session: "Session", announcer: Announcer) -> None:
        self.connected()
        rule = self.rule
        try:
            while not self.stopping.is_set():
                session.exchange()
                self.step(vehicle := session.vehicle(), session.send)
                if rule.permission.forward and rule.phase is not Phase.OFFERING:
                    announcer.tell(time.monotonic(), None if rule.sending else rule.reason, vehicle.armed is not False)
        finally:
            with suppress(OSError):
                announcer.leave("exiting" if self.stopping.is_set() else "link lost")


class Session:
    """The conversation with one autopilot, from its first heartbeat until it goes silent or reboots."""

    def __init__(self, link: MavlinkLink, port: Port, heartbeat: Message) -> None:
        now_s = time.monotonic()
        self._link, self._port = link, port
        self._target = heartbeat.get_srcSystem(), heartbeat.get_srcComponent()
        port.mav.srcSystem = self._target[0]
        self._autopilot = AUTOPILOTS.get(heartbeat.autopilot, UNKNOWN_AUTOPILOT)
        self._parameters = Parameters(self._autopilot, now_s)
        self._clock, self._streams = ClockMatch(), Streams()
        self._armed = bool(heartbeat.base_mode & MAV_MODE_FLAG_SAFETY_ARMED)
        self._heard_s, self._beat_s, self._other_vehicle_s = now_s, -math.inf, -math.inf
        self._counts = {ATTITUDE_ID: 0, self._autopilot.gyro_id: 0}  # of messages, since our last heartbeat
        self._uptime_s = 0.0
        self._stream_denied = False

    def exchange(self) -> None:
        messages = self._port.read(0.02)
        now_s = time.monotonic()
        for message, sender in messages:
            if (message.get_srcSystem(), message.get_srcComponent()) == self._target:
                self._take(message, sender, now_s)
            elif _is_autopilot(message):
                self._other_vehicle_s = now_s
        for attitude in self._streams.joined():
            self._link.rule.hear(attitude)
        if now_s - self._heard_s > HEARTBEAT_LOST_S:
            raise self._link.silence()
        mav = self._port.mav
        if now_s - self._beat_s >= 1:
            _send_heartbeat(self._port)
            for message_id in self._slow_streams():  # a ground station may have slowed one, too
                interval = MAV_CMD_SET_MESSAGE_INTERVAL, 0, message_id, 1e6 // STREAM_HZ, 0, 0, 0, 0, 0
                mav.command_long_send(*self._target, *interval)
            self._beat_s, self._counts = now_s, dict.fromkeys(self._counts, 0)
        for name in self._parameters.due(now_s):
            mav.param_request_read_send(*self._target, name.encode(), -1)

    def vehicle(self) -> Vehicle:
        verdict, autopilot = self._parameters.verdict, self._autopilot
        refusal, now_s = verdict.refusal, time.monotonic()
        if now_s - self._other_vehicle_s < OTHER_VEHICLE_S:
            refusal = "two autopilots are on this link: both could take our yaw, so give this one a link of its own"
        elif self._stream_denied and not refusal:
            streams = f"ATTITUDE and {autopilot.gyro_name} at {STREAM_HZ} Hz"
            refusal = f"the autopilot refuses to send {streams}: set that port's stream rates"
        may_have_armed = not self._armed and now_s - self._heard_s > HEARTBEAT_LATE_S
        armed = None if may_have_armed else self._armed
        return Vehicle(armed, refusal, autopilot.filter, verdict.needs_north, starting=self._uptime_s < STARTING_S)

    def send(self, yaw: Yaw) -> float:
        covariance = [0.0] * 20 + [math.radians(yaw.sigma_deg) ** 2]  # ArduPilot would add roll's and pitch's to it
        # Never NaN: ArduPilot would drop the sample, and PX4 would turn off its heading hold.
        position_roll_and_pitch = [0.0] * 5
        yaw_rad = -math.radians(yaw.yaw_deg)  # MAVLink's yaw is clockwise
        self._port.mav.vision_position_estimate_send(
            round(yaw.captured_s * 1e6), *position_roll_and_pitch, yaw_rad, covariance, yaw.resets % 256
        )
        self._link.note_sample(self._parameters.verdict.needs_north)
        return yaw.yaw_deg

    def _slow_streams(self) -> list[int]:
        return [message_id for message_id, count in self._counts.items() if count < STREAM_HZ / 2]

    def _take(self, message: Message, sender: object, now_s: float) -> None:
        match message.get_type():
            case "HEARTBEAT":
                self._heard_s, self._armed = now_s, bool(message.base_mode & MAV_MODE_FLAG_SAFETY_ARMED)
                self._port.reply_to(sender)
            case "ATTITUDE":
                at_s = self._count(message, now_s)
                self._link.feed.tilt.add(at_s, *angles_deg(message)[:2])
                self._streams.add_attitude(at_s, message)
            case self._autopilot.gyro_name:
                self._streams.add_gyro(self._count(message, now_s), message)
            case "PARAM_VALUE":
                self._parameters.take(message)
            case "COMMAND_ACK" if message.command == MAV_CMD_SET_MESSAGE_INTERVAL:
                self._stream_denied |= message.result != MAV_RESULT_ACCEPTED
            case "TIMESYNC" if message.tc1 == 0:  # a question; the answer is on the clock of our `usec`
                self._port.mav.timesync_send(time.monotonic_ns(), message.ts1)

    def _count(self, message: Message, now_s: float) -> float:
        """Takes note of one message of a stream, and returns its time on our clock."""
        stamp_s = uptime_s(message)
        if stamp_s < self._uptime_s - 1:
            self._link.rule.rebooted()
            raise LinkError("the autopilot has rebooted: wait for it to connect again")
        at_s = self._clock.local_s(stamp_s, now_s)
        if now_s - at_s > SAME_BOOT_S:
            raise LinkError("the autopilot's messages are seconds late: raise the baud rate, or slow its other streams")
        self._link.note_boot(at_s - stamp_s)
        self._uptime_s = stamp_s
        self._counts[message.get_msgId()] += 1
        self._stream_denied &= bool(self._slow_streams())
        return at_s


def _is_autopilot(message: Message) -> bool:
    if message.get_type() != "HEARTBEAT":
        return False
    return bool(message.autopilot != MAV_AUTOPILOT_INVALID and message.type != MAV_TYPE_GCS)


def _send_heartbeat(port: Port) -> None:
    port.mav.heartbeat_send(MAV_TYPE_ONBOARD_CONTROLLER, MAV_AUTOPILOT_INVALID, 0, 0, MAV_STATE_ACTIVE)
