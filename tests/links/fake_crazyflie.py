"""A Crazyflie's side of CRTP over UDP, for the real cflib to talk to."""

import math
import struct
import time
import zlib
from typing import NamedTuple

import numpy as np
from links.fake_vehicle import FakeVehicle
from links.firmware_filters import CrazyflieFilter

from ringnavd.heading.angles import attitude_angles_deg

CONSOLE, PARAM, MEMORY, LOG, LOCALIZATION, PLATFORM, LINK = 0, 2, 4, 5, 6, 13, 15
SETPOINT_PORTS = (3, 7, 8)  # plain, generic and high-level
PARAM_TYPES, EXTENDED = {"B": 0x08, "f": 0x06}, 0x10
LOG_FORMATS = {1: "B", 2: "H", 3: "I", 7: "f"}
BRUSHED_ON_THE_GROUND, BRUSHED_FLYING = 0x0E, 0x1E  # supervisor.info


class ReceivedPose(NamedTuple):
    at_s: float
    position_m: tuple
    roll_deg: float
    pitch_deg: float
    yaw_deg: float
    innovation_deg: float


def rotation_matrix(x, y, z, w):
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * w * cross + 2 * cross @ cross


class FakeCrazyflie(FakeVehicle):
    """Stock firmware with a Flow deck. `params` overrides or adds parameters; None removes one.

    To extend it, add to `handlers`: `(port, channel)` gives a function from a payload to the reply, or to None.
    Leaving the `with` fails the test if anything arrived that could have brought a real one down.
    """

    def __init__(self, airframe=None, params=None, flying=False):
        super().__init__(CrazyflieFilter(flying), airframe)
        self.uri = f"udp://127.0.0.1:{self.port}"
        stock = {"stabilizer.estimator": 2, "locSrv.extPosStdDev": 0.01, "locSrv.extQuatStdDev": 0.0045}
        decks = {"deck.bcFlow2": 1, "deck.bcFlow": 0, "deck.bcLoco": 0, "deck.bcLighthouse4": 0, "deck.bcAI": 0}
        self.params_at_boot = {name: v for name, v in (stock | decks | (params or {})).items() if v is not None}
        self.params = dict(self.params_at_boot)
        self.stuck_params = set()  # these echo a write, but keep their value
        self.position_m = (0.5, -1.25, 0.75)
        self.supervisor_info = BRUSHED_FLYING if flying else BRUSHED_ON_THE_GROUND
        self._pose_tick = 0
        self.log_types = dict.fromkeys(self._log_values(0), 7) | {"supervisor.info": 2, "locSrvZ.tick": 2}
        self.poses, self.writes, self.dangers = [], [], []
        self.setpoints_allowed, self.idle_packets = False, True
        self.connections = 0
        self.blocks = {}
        self.handlers = {
            (LINK, 0): lambda data: data,
            (LINK, 1): self._greet,
            (PLATFORM, 1): lambda data: struct.pack("<BI", 0, 12),
            (MEMORY, 0): lambda data: b"\x01\x00",
            (LOG, 0): lambda data: _toc(self.log_types, data),
            (LOG, 1): self._control_log,
            (PARAM, 0): self._param_toc,
            (PARAM, 1): self._read_param,
            (PARAM, 2): self._write_param,
            (PARAM, 3): lambda data: data + b"\x00\x01",  # it is persistent
            (LOCALIZATION, 0): lambda data: self.take_position(),
            (LOCALIZATION, 1): self._take_pose,
        }

    def __exit__(self, *error):
        super().__exit__(*error)
        assert not self.dangers

    def send(self, port, channel, payload):
        assert len(payload) <= 30
        self.write(bytes([port << 4 | 0x0C | channel]) + payload)

    def print(self, text):
        """Console text, in packets as the firmware cuts them."""
        for line in text.encode("latin-1").splitlines(keepends=True):
            for start in range(0, len(line), 30):
                self.send(CONSOLE, 0, line[start : start + 30])

    def reboot(self):
        with self.lock:
            self.params, self.blocks, self.booted_s = dict(self.params_at_boot), {}, time.monotonic()
            self.airframe.error_deg = -self.airframe.true_yaw_deg(self.booted_s)

    def take_position(self):
        self._pose_tick = self._uptime_ms(time.monotonic()) % 65536

    def receive(self, datagram):
        port, channel = datagram[0] >> 4, datagram[0] & 3
        if port in SETPOINT_PORTS and not self.setpoints_allowed:
            self.dangers.append(f"a setpoint: {datagram.hex()}")
        if (handler := self.handlers.get((port, channel))) and (reply := handler(datagram[1:])) is not None:
            self.send(port, channel, reply)

    def tick(self, now_s):
        self.firmware.flying = self.supervisor_info == BRUSHED_FLYING
        due = [(number, block) for number, block in self.blocks.items() if block["due_s"] <= now_s]
        values = due and self._log_values(now_s)
        for number, block in due:
            block["due_s"] = max(block["due_s"] + block["period_s"], now_s)
            packed = b"".join(struct.pack("<" + LOG_FORMATS[kind], values[name]) for name, kind in block["variables"])
            self.send(LOG, 2, bytes([number]) + (self._uptime_ms(now_s) % (1 << 24)).to_bytes(3, "little") + packed)
        if self.idle_packets and not self.blocks:
            self.write(b"\xff")  # the empty packet of an idle radio

    def _uptime_ms(self, now_s):
        return round((now_s - self.booted_s) * 1000)

    def _log_values(self, now_s):
        roll_deg, pitch_deg, yaw_deg = self.airframe.attitude_deg(now_s)
        names = [f"stateEstimate.{name}" for name in ("x", "y", "z", "roll", "pitch", "yaw")]
        names += ["gyro.x", "gyro.y", "gyro.z", "supervisor.info", "locSrvZ.tick"]
        values = *self.position_m, roll_deg, -pitch_deg, yaw_deg, *self.airframe.gyro_dps(now_s)  # pitch is negated
        return dict(zip(names, (*values, self.supervisor_info, self._pose_tick), strict=True))

    def _greet(self, _data):
        self.connections += 1
        return b"Bitcraze Crazyflie".ljust(30, b"\0")

    def _control_log(self, data):
        command, number = data[0], data[1] if len(data) > 1 else 0
        if command == 5:
            self.blocks = {}
        elif command == 6:
            names = list(self.log_types)
            variables = [(names[index], kind & 15) for kind, index in struct.iter_unpack("<BH", data[2:])]
            self.blocks[number] = {"variables": variables, "due_s": math.inf}
        elif number not in self.blocks:
            return bytes([command, number, 2])  # ENOENT
        elif command == 3:
            self.blocks[number] |= {"period_s": data[2] / 100, "due_s": time.monotonic()}
        elif command == 4:
            self.blocks[number]["due_s"] = math.inf
        elif command == 2:
            del self.blocks[number]
        return bytes([command, number, 0])

    def _param_toc(self, data):
        types = {name: PARAM_TYPES[_format(value)] for name, value in self.params_at_boot.items()}
        return _toc(types | {name: types[name] | EXTENDED for name in list(types)[-1:]}, data)

    def _param(self, data):
        name = list(self.params)[int.from_bytes(data[:2], "little")]
        return name, "<" + _format(self.params_at_boot[name])

    def _read_param(self, data):
        name, layout = self._param(data)
        return data[:2] + b"\0" + struct.pack(layout, self.params[name])

    def _write_param(self, data):
        name, layout = self._param(data)
        self.writes.append(name)
        if name not in self.stuck_params:
            (self.params[name],) = struct.unpack(layout, data[2:])
        return data

    def _take_pose(self, data):
        now_s, (kind, *numbers) = time.monotonic(), struct.unpack("<B7f", data)
        self.take_position()
        if kind != 8 or not all(map(math.isfinite, numbers)) or abs(math.hypot(*numbers[3:]) - 1) > 1e-5:
            self.dangers.append(f"a pose that trips an assert: {numbers}")
        elif self.params["locSrv.extPosStdDev"] < 100 or self.params["locSrv.extQuatStdDev"] < 0.02:
            self.dangers.append("a pose with the stock deviations")
        else:
            angles_deg = attitude_angles_deg(rotation_matrix(*numbers[3:]))
            self.firmware.attitude_sigma = self.params["locSrv.extQuatStdDev"]
            innovation_deg = self.fuse(now_s, angles_deg[2])
            self.poses.append(ReceivedPose(now_s, tuple(numbers[:3]), *angles_deg, innovation_deg))


def _format(value):
    return "f" if isinstance(value, float) else "B"


def _toc(types, data):
    if data[0] == 3:
        return struct.pack("<BHI", 3, len(types), zlib.crc32(repr(types).encode()))
    name = list(types)[int.from_bytes(data[1:3], "little")]
    return data[:3] + bytes([types[name]]) + name.replace(".", "\0").encode() + b"\0"
