"""ArduPilot's and PX4's side of MAVLink 2, over UDP or a pseudo-terminal."""

import math
import os
import select
import struct
import time
import tty
from contextlib import suppress

from links.fake_vehicle import TICK_S, FakeVehicle
from links.firmware_filters import ArduPilotFilter, Px4Filter
from pymavlink.dialects.v20 import ardupilotmega as mavlink

ARDUPILOT, PX4 = mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA, mavlink.MAV_AUTOPILOT_PX4
FILTERS = {ARDUPILOT: ArduPilotFilter, PX4: Px4Filter}
STREAMS = {30: "ATTITUDE", 27: "RAW_IMU", 26: "SCALED_IMU", 105: "HIGHRES_IMU"}
SYSTEM = 42
UNUSED_SETS = {f"EK3_SRC{n}_{name}": 0 for n in (1, 2, 3) for name in ("POSXY", "POSZ", "VELXY", "VELZ", "YAW")}
INDOORS = {
    ARDUPILOT: UNUSED_SETS
    | {
        "AHRS_EKF_TYPE": 3,
        "VISO_TYPE": 1,
        "VISO_QUAL_MIN": 0,
        "EK3_SRC1_POSZ": 1,
        "EK3_SRC1_VELXY": 5,
        "EK3_SRC1_YAW": 6,
    },
    PX4: {"EKF2_EV_CTRL": 8, "EKF2_EV_QMIN": 0, "EKF2_GPS_CTRL": 0, "EKF2_MAG_TYPE": 5}
    | {"SYS_HAS_GPS": 1, "SYS_HAS_MAG": 1},
}
HARMLESS = {"HEARTBEAT", "PARAM_REQUEST_READ", "COMMAND_LONG", "VISION_POSITION_ESTIMATE", "STATUSTEXT", "TIMESYNC"}


class FakeAutopilot(FakeVehicle):
    """Leaving the `with` fails the test if a parameter, a command or anything else unexpected arrived."""

    def __init__(self, kind=ARDUPILOT, airframe=None, params=None, serial=False):
        super().__init__(FILTERS[kind](), airframe)
        self.kind, self.armed, self.streams = kind, False, True
        self.params = {name: value for name, value in (INDOORS[kind] | (params or {})).items() if value is not None}
        self.received, self.dangers = [], []
        self.mav = mavlink.MAVLink(self, SYSTEM, 1)
        self.mav.robust_parsing = True
        self.address, self._terminal = f"udpout:127.0.0.1:{self.port}", None
        if serial:
            self._terminal, self._far_end = os.openpty()
            tty.setraw(self._far_end)
            os.set_blocking(self._terminal, False)
            self.address = os.ttyname(self._far_end)
        self.heartbeat_period_s, self._heartbeat_due_s = 0.1, 0
        self._intervals_s, self._due_s = {}, {}

    def __exit__(self, *error):
        super().__exit__(*error)
        if self._terminal:
            os.close(self._terminal)
            os.close(self._far_end)
        assert not self.dangers

    def messages(self, kind):
        return [message for message in self.received if message.get_type() == kind]

    @property
    def samples(self):
        """Each has `at_s`, `sigma_deg` and `innovation_deg` too."""
        return self.messages("VISION_POSITION_ESTIMATE")

    @property
    def texts(self):
        return [message.text for message in self.messages("STATUSTEXT")]

    def reboot(self):
        with self.lock:
            self.booted_s, self._intervals_s, self.armed = time.monotonic(), {}, False
            self.firmware = FILTERS[self.kind]()
            self.airframe.error_deg = -self.airframe.true_yaw_deg(self.booted_s)

    def read(self):
        if not self._terminal:
            return super().read()
        return os.read(self._terminal, 4096) if select.select([self._terminal], [], [], TICK_S)[0] else None

    def write(self, packet):
        if not self._terminal:
            super().write(packet)
        elif not self.silent:
            with suppress(BlockingIOError):
                os.write(self._terminal, packet)

    def tick(self, now_s):
        if now_s >= self._heartbeat_due_s:
            self._heartbeat_due_s = now_s + self.heartbeat_period_s
            mode = mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | mavlink.MAV_MODE_FLAG_SAFETY_ARMED * self.armed
            self.mav.heartbeat_send(mavlink.MAV_TYPE_QUADROTOR, self.kind, mode, 0, mavlink.MAV_STATE_STANDBY)
            self.mav.hwstatus_send(5000, 0)  # not in the common dialect
        for name, interval_s in self._intervals_s.items():
            if now_s >= self._due_s.get(name, 0):
                self._due_s[name] = now_s + interval_s - TICK_S / 2
                self._stream(name, now_s)

    def receive(self, datagram):
        for message in self.mav.parse_buffer(datagram) or ():
            kind = message.get_type()
            if kind not in HARMLESS or message.get_srcSystem() == 255:
                self.dangers.append(message)
            elif kind == "COMMAND_LONG":
                self._command(message)
            elif kind == "PARAM_REQUEST_READ" and message.target_system == SYSTEM and message.param_id in self.params:
                self.send_param(message.param_id)
            elif kind == "VISION_POSITION_ESTIMATE":
                self._take_sample(message)
            self.received.append(message)

    def _stream(self, name, now_s):
        uptime_s = now_s - self.booted_s
        forward, left, up = map(math.radians, self.airframe.gyro_dps(now_s))
        raw = [int(1000 * rate) for rate in (forward, -left, -up)]
        corrected = forward, -left, -(up - math.radians(self.firmware.learnt_bias_dps))
        if name == "ATTITUDE":
            roll, nose_down, counter_clockwise = map(math.radians, self.airframe.attitude_deg(now_s))
            self.mav.attitude_send(round(uptime_s * 1e3), roll, -nose_down, -counter_clockwise, *corrected)
        elif name == "SCALED_IMU":
            self.mav.scaled_imu_send(round(uptime_s * 1e3), 0, 0, -1000, *raw, 0, 0, 0)
        elif name == "RAW_IMU" and self.kind == ARDUPILOT:
            self.mav.raw_imu_send(round(uptime_s * 1e6), 0, 0, -1000, *raw, 0, 0, 0)
        elif name == "HIGHRES_IMU":
            self.mav.highres_imu_send(round(uptime_s * 1e6), 0, 0, -9.8, *corrected, *[0] * 8)

    def _take_sample(self, message):
        if not all(map(math.isfinite, (message.x, message.y, message.z))):
            self.dangers.append("a NaN position, which ArduPilot drops, and which turns off PX4's heading hold")
        if self.params.get("VISO_QUAL_MIN", 0) > 0:
            self.dangers.append("a sample that is dropped, while the vehicle arms all the same")
        message.at_s, message.sigma_deg = time.monotonic(), math.degrees(math.sqrt(message.covariance[20]))
        yaw_deg = -math.degrees(message.yaw)
        message.innovation_deg = self.fuse(message.usec / 1e6, yaw_deg, message.sigma_deg, message.reset_counter)

    def _command(self, message):
        if message.command != mavlink.MAV_CMD_SET_MESSAGE_INTERVAL or message.param1 not in STREAMS:
            self.dangers.append(message)
        elif self.streams:
            self._intervals_s[STREAMS[message.param1]] = message.param2 / 1e6
        self.mav.command_ack_send(message.command, 0 if self.streams else mavlink.MAV_RESULT_DENIED)

    def send_param(self, name):
        value = self.params[name]
        if self.kind == PX4:
            (value,) = struct.unpack("<f", struct.pack("<i", value))
        self.mav.param_value_send(name.encode(), value, mavlink.MAV_PARAM_TYPE_INT32, len(self.params), 65535)
