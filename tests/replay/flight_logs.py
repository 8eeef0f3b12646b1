"""A made-up flight, and its log as each autopilot would write it."""

import struct

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from ringnavd.heading.angles import attitude_matrix
from ringnavd.sources.attitudes import matrix_quaternion

BOOT_S = 40.0


def flight(seed, sizes_deg=(6, 6, 25), fastest_hz=0.7):
    """Roll, pitch and yaw at any times, in our axes. The yaw passes south."""
    rng = np.random.default_rng(seed)
    rates, phases = 2 * np.pi * rng.uniform(0.03, fastest_hz, (3, 40)), rng.uniform(0, 7, (3, 40))
    return lambda t: np.sin(np.multiply.outer(t, rates) + phases).sum(-1) / 6 * sizes_deg + [0, 0, 175]


def samples(angles_deg, rate_hz, start_s, end_s):
    """The autopilot's clock, and its roll, pitch up and yaw clockwise."""
    times_s = np.arange(start_s, end_s, 1 / rate_hz)
    roll, pitch, yaw = angles_deg(times_s).T
    return zip(BOOT_S + times_s, roll, -pitch, -yaw % 360, strict=True)


def write_dataflash(path, rows):
    def describe(number, length, name, kinds, columns):
        return struct.pack("<3sBB4s16s64s", b"\xa3\x95\x80", number, length, name, kinds, columns)

    parts = [
        describe(128, 89, b"FMT", b"BBnNZ", b"Type,Length,Name,Format,Columns"),
        describe(30, 19, b"ATT", b"QcccC", b"TimeUS,DesRoll,Roll,Pitch,Yaw"),
        describe(31, 15, b"BAT", b"Qf", b"TimeUS,Volt"),
    ]
    for at_s, *angles_deg in rows:
        parts.append(
            struct.pack("<3sQhhhH", b"\xa3\x95\x1e", round(at_s * 1e6), 0, *(round(100 * a) for a in angles_deg))
        )
        parts.append(struct.pack("<3sQf", b"\xa3\x95\x1f", round(at_s * 1e6), 12.4))
    path.write_bytes(b"".join(parts))
    return path


def write_tlog(path, rows, reboot_s=np.inf):
    """With a radio's uneven delay, and a gimbal that reports an attitude of its own."""
    rng, autopilot, gimbal = np.random.default_rng(0), mavlink.MAVLink(None, 1, 1), mavlink.MAVLink(None, 1, 154)
    with path.open("wb") as file:
        for at_s, *angles_deg in rows:
            arrival = struct.pack(">Q", round((1.7e9 + at_s + rng.uniform(0, 0.03)) * 1e6))
            boot_ms = round(1e3 * (at_s - reboot_s if at_s >= reboot_s else at_s))
            angles = np.radians((np.array(angles_deg) + 180) % 360 - 180)
            for sender, attitude in ((gimbal, (0, 0, 0)), (autopilot, angles)):
                file.write(arrival + sender.attitude_encode(boot_ms, *attitude, 0, 0, 0).pack(sender))
    return path


def write_ulog(path, rows):
    def message(kind, content):
        return struct.pack("<Hc", len(content), kind) + content

    parts = [
        b"ULog\x01\x12\x35\x01" + struct.pack("<Q", 0),
        message(b"B", bytes(40)),
        message(b"F", b"vehicle_attitude:uint64_t timestamp;uint64_t timestamp_sample;float[4] q;"),
        message(b"A", struct.pack("<BH", 0, 7) + b"vehicle_attitude"),
    ]
    for at_s, *angles_deg in rows:
        at_us, wxyz = round(at_s * 1e6), matrix_quaternion(attitude_matrix(*angles_deg))
        parts.append(message(b"D", struct.pack("<HQQ4f", 7, at_us + 900, at_us, *wxyz)))
    path.write_bytes(b"".join(parts))
    return path


WRITERS = {"a.BIN": write_dataflash, "a.tlog": write_tlog, "a.ulg": write_ulog}
