"""The two log blocks that we read, turned into poses in our signs and on our clock."""

import math
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

from ringnavd.links.clock import ClockMatch
from ringnavd.links.crazyflie.connection import Crazyflie
from ringnavd.links.forwarding.vehicle import Attitude
from ringnavd.links.link import LinkError

PERIOD_MS = 20
CLOCK_WRAP_MS = 1 << 24
POSE = tuple(f"stateEstimate.{name}" for name in ("x", "y", "z", "roll", "pitch", "yaw"))  # 24 of a block's 26 bytes
GYRO = ("gyro.x", "gyro.y", "gyro.z")
SUPERVISOR = "supervisor.info"
LAST_POSE_TICK = "locSrvZ.tick"  # when the firmware last took a position or a pose, from anyone
IS_ARMED, ARMS_ITSELF, IS_FLYING = 0x02, 0x04, 0x10  # updateLogData in the firmware's supervisor.c
MAX_UNSEEN_POSES = 5
MAX_POSITION_M = 1e4


class Pose(NamedTuple):
    position_m: tuple[float, float, float]
    attitude: Attitude

    @property
    def position_is_sound(self) -> bool:
        return all(abs(metres) < MAX_POSITION_M for metres in self.position_m)  # NaN fails too


def is_armed(supervisor_info: int) -> bool:
    """A Crazyflie with brushed motors arms itself at boot, so there the bit is always set and only flying counts."""
    return bool(supervisor_info & IS_FLYING) or supervisor_info & (IS_ARMED | ARMS_ITSELF) == IS_ARMED


class Logs:
    def __init__(self, cf: Crazyflie) -> None:
        self.armed: bool | None = None
        self.flying: bool | None = None
        self.heard_s = time.monotonic()
        self.foreign_pose_s = -math.inf  # when someone else last sent a position or a pose
        self._cf = cf
        self._blocks: list[Any] = []
        self._packets: deque[tuple[float, int, dict[str, float]]] = deque(maxlen=256)
        self._arrived = threading.Event()
        self._clock = ClockMatch()
        self._clock_ms: int | None = None
        self._gyro: tuple[float, tuple[float, float, float]] | None = None
        self._tick: float | None = None
        self._unseen_poses = 0

    def start(self) -> None:
        from cflib.crazyflie.log import LogConfig

        optional = [
            name for name in (SUPERVISOR, LAST_POSE_TICK) if self._cf.log.toc.get_element_by_complete_name(name)
        ]
        for names in (*GYRO, *optional), POSE:
            block = LogConfig("ringnavd", PERIOD_MS)
            for name in names:
                block.add_variable(name)
            block.data_received_cb.add_callback(self._received)
            try:
                self._cf.log.add_config(block)
                self._blocks.append(block)
                block.start()
            except (KeyError, AttributeError) as error:  # cflib's words for a missing variable and a full log
                step = "update its firmware, or stop some of the script's log blocks"
                raise LinkError(f"the Crazyflie cannot log its attitude ({error.args[0]}): {step}") from None

    def stop(self) -> None:
        for block in self._blocks:
            block.data_received_cb.remove_callback(self._received)
            if block in self._cf.log.log_blocks:  # else a new connection has deleted it, and its number is free
                block.delete()
                with suppress(ValueError):
                    self._cf.log.log_blocks.remove(block)

    def expect_pose(self) -> None:
        """We have sent one, so the next change of the firmware's tick is our own doing."""
        self._unseen_poses = min(self._unseen_poses + 1, MAX_UNSEEN_POSES)

    def poses(self, timeout_s: float) -> list[Pose]:
        self._arrived.wait(timeout_s)
        self._arrived.clear()
        poses = []
        while self._packets:
            arrived_s, stamp_ms, values = self._packets.popleft()
            at_s = self._clock.local_s(self._unwrapped_ms(stamp_ms) / 1000, arrived_s)
            if GYRO[0] in values:
                self._take_gyro(at_s, values)
            elif self._gyro and at_s - self._gyro[0] < 5 * PERIOD_MS / 1000:
                x, y, z, roll_deg, nose_up_deg, yaw_deg = (values[name] for name in POSE)
                pose = Pose((x, y, z), Attitude(at_s, roll_deg, -nose_up_deg, yaw_deg, self._gyro[1]))
                if pose.attitude.finite:
                    poses.append(pose)
                    self.heard_s = max(self.heard_s, at_s)
        return poses

    def _received(self, stamp_ms: int, values: dict[str, float], _block: object) -> None:
        self._packets.append((time.monotonic(), stamp_ms, values))
        if POSE[0] in values:
            self._arrived.set()

    def _unwrapped_ms(self, stamp_ms: int) -> int:
        last_ms = stamp_ms if self._clock_ms is None else self._clock_ms
        step_ms = round(math.remainder(stamp_ms - last_ms, CLOCK_WRAP_MS))
        if abs(step_ms) > 5000:
            raise LinkError("the Crazyflie's clock has jumped, as after a reboot: wait for it to connect again")
        self._clock_ms = last_ms + step_ms
        return self._clock_ms

    def _take_gyro(self, at_s: float, values: dict[str, float]) -> None:
        forward, left, up = (values[name] for name in GYRO)
        self._gyro = at_s, (forward, left, up)
        if SUPERVISOR in values:
            info = int(values[SUPERVISOR])
            self.armed, self.flying = is_armed(info), bool(info & IS_FLYING)
        tick = values.get(LAST_POSE_TICK)
        if self._tick is not None and tick != self._tick:
            if self._unseen_poses:
                self._unseen_poses -= 1
            else:
                self.foreign_pose_s = at_s
        self._tick = tick
