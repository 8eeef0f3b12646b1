"""A ground station's .tlog: the MAVLink messages that it received, each with the time of its arrival."""

from array import array
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np
from pymavlink import mavutil

from ringnavd.common.arrays import Floats
from ringnavd.replay.logs.flight_log import EulerSamples, OnProgress, Readings, cut_short_note

AUTOPILOT = 1  # a component; a gimbal reports an attitude too
REBOOT_S = 2.0


def read(path: Path, on_progress: OnProgress) -> Readings:
    found: dict[tuple[int, int], EulerSamples] = defaultdict(EulerSamples)
    arrivals_s: dict[tuple[int, int], array[float]] = defaultdict(lambda: array("d"))
    with closing(mavutil.mavlogfile(str(path))) as reader:
        end = 0
        while (message := reader.recv_msg()) is not None:
            end = reader.f.tell()
            if message.get_type() == "ATTITUDE":
                sender = message.get_srcSystem(), message.get_srcComponent()
                found[sender].add(message.time_boot_ms / 1e3, message.roll, message.pitch, message.yaw)
                if len(found[sender]) > len(arrivals_s[sender]):
                    arrivals_s[sender].append(reader.timestamp)
                on_progress(end)
    if not found:
        return EulerSamples().readings()
    sender = max(found, key=lambda sender: (sender[1] == AUTOPILOT, len(found[sender])))
    readings = found[sender].readings()
    readings.times_s = _across_reboots_s(readings.times_s, np.array(arrivals_s[sender]))
    if len({system for system, _ in found}) > 1:
        readings.notes.append(f"{path} holds several vehicles: using system {sender[0]}, which sent the most attitudes")
    if end < path.stat().st_size:
        readings.notes.append(cut_short_note(path))
    return readings


def _across_reboots_s(boot_times_s: Floats, arrivals_s: Floats) -> Floats:
    """The vehicle's clock has none of the radio's jitter, but starts again with each battery."""
    delays_s = arrivals_s - boot_times_s
    boots = np.split(delays_s, np.flatnonzero(np.diff(boot_times_s) < -REBOOT_S) + 1)
    shifts_s = np.array([np.median(boot) for boot in boots])
    return np.asarray(boot_times_s + np.repeat(shifts_s - shifts_s[0], [len(boot) for boot in boots]))
