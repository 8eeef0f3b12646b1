"""The deck's console lines. firmware/core/lines.c writes them from these same definitions."""

import binascii
import re
import string
from typing import NamedTuple

from ringnavd.heading.estimate import UNKNOWN_SIGMA_DEG, State

# A heading is its mark, 14 digits of fields and 3 of checksum: with the newline, exactly one radio packet.
DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
HEADING_MARK, ANNOUNCEMENT_MARK = "~", "ringnavd1"
FIELD_BITS = {"boot": 8, "seq": 8, "time": 20, "yaw": 24, "sigma": 8, "turn_sigma": 8, "state": 3, "epoch": 5}
YAW_TURN_BITS = 16
SIGMA_CODES_AN_OCTAVE = 12
STATES = (State.STARTING, State.TRACKING, State.FROZEN, State.DARK, State.LOST)

LINE = re.compile(
    rf"(?:{HEADING_MARK}(?P<fields>[{DIGITS}]{{{sum(FIELD_BITS.values()) // 6}}})"
    rf"|{ANNOUNCEMENT_MARK} (?P<build>[0-9a-f]{{16}}) boot=(?P<boot>\d{{1,3}}) cal=(?P<cal>[01])"
    rf" mHz=(?P<rate>\d{{1,6}}) us=(?P<work>\d{{1,6}}) l2=(?P<l2>\d{{1,6}}) l1=(?P<l1>\d{{1,6}})"
    rf" fault=(?P<fault>[a-z]{{1,12}}) )"
    rf"(?P<checksum>[{DIGITS}]{{3}})",
    re.ASCII,
)


class Heading(NamedTuple):
    """The counts wrap at their FIELD_BITS."""

    boot: int
    seq: int
    time: int  # ms
    yaw: int  # 2**YAW_TURN_BITS to the turn
    sigma_deg: float
    turn_sigma_deg: float  # of the turn since the previous line
    state: State
    epoch: int


class Announcement(NamedTuple):
    build: str
    boot: int
    calibrated: bool
    rate_hz: float  # of the camera's frames
    work_ms: float  # the longest that a frame took since the previous announcement
    l2_bytes: int
    l1_bytes: int
    fault: str | None


def parse(line: str) -> Heading | Announcement | None:
    """None unless it holds a sound line of ours. Other text may come before and after."""
    found = LINE.search(line)
    if not found or binascii.crc_hqx(found[0][:-3].encode(), 0xFFFF) != _number(found["checksum"]):
        return None
    if found["build"]:
        boot, rate_mhz, work_us, l2_bytes, l1_bytes = map(int, found.group("boot", "rate", "work", "l2", "l1"))
        fault = None if found["fault"] == "none" else found["fault"]
        calibrated = found["cal"] == "1"
        return Announcement(found["build"], boot, calibrated, rate_mhz / 1e3, work_us / 1e3, l2_bytes, l1_bytes, fault)
    packed, fields = _number(found["fields"]), {}
    for name, bits in reversed(FIELD_BITS.items()):
        packed, fields[name] = divmod(packed, 1 << bits)
    if fields["state"] >= len(STATES):
        return None
    sigma_deg, turn_sigma_deg = (_sigma_deg(fields[name]) for name in ("sigma", "turn_sigma"))
    counts = fields["boot"], fields["seq"], fields["time"], fields["yaw"]
    return Heading(*counts, sigma_deg, turn_sigma_deg, STATES[fields["state"]], fields["epoch"])


def change(field: str, before: int, after: int) -> int:
    """The nearer way round, for a count that wraps."""
    span = 1 << FIELD_BITS[field]
    return (after - before + span // 2) % span - span // 2


def _number(digits: str) -> int:
    return sum(DIGITS.index(digit) << 6 * place for place, digit in enumerate(reversed(digits)))


def _sigma_deg(code: int) -> float:
    return min(2 ** (code / SIGMA_CODES_AN_OCTAVE) / 1000, UNKNOWN_SIGMA_DEG) if code else 0.0
