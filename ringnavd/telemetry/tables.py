"""The CSV tables of a run: their columns, and how a value becomes a cell."""

import math
import operator
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any, NamedTuple, Self
from urllib.parse import quote

from ringnavd.daemon.feed import Event, Reading
from ringnavd.heading.beliefs import Beliefs
from ringnavd.heading.estimate import Estimate
from ringnavd.heading.estimate_table import ESTIMATE_FIELDS
from ringnavd.sources.tilt import Tilt
from ringnavd.telemetry.sample import Sample

LINK_FIELDS = (
    *("name", "connected", "sending", "armed", "vehicle_yaw_deg", "our_yaw_deg", "sent_yaw_deg", "age_s"),
    *("drift_sigma_deg", "gyro_checked", "gyro_ratio", "sent", "alignments", "connections", "reason"),
)
SAMPLE_FIELDS = tuple(field.name for field in fields(Sample))
BELIEF_FIELDS = (
    *(("lens", name) for name in ("origin", "fov_deg", "fov_sigma_deg")),
    *(("tilt", name) for name in ("origin", "roll_deg", "pitch_deg", "sigma_deg", "delay_s")),
)
COLUMNS = {
    "headings": ("uptime_s", "seq", *ESTIMATE_FIELDS, "latency_ms", "dropped", "roll_deg", "pitch_deg", "true_yaw_deg"),
    "stats": (*SAMPLE_FIELDS, *(f"{part}_{name}" for part, name in BELIEF_FIELDS)),
    "links": ("uptime_s", *LINK_FIELDS),
    "events": ("uptime_s", "level", "kind", "message", "exact"),
}
DECIMALS = 4
MAX_TEXT_CHARACTERS = 1000

# Cells are ASCII and never quoted: pandas refuses a file that a power cut has ended inside a quote or a character.
PLAIN_TEXT = str.maketrans({",": ";", '"': "'", "°": " deg", "±": "+/-"} | dict.fromkeys(map(chr, range(32)), " "))
FORMULA_STARTS = ("=", "+", "-", "@")

# There is a heading row for every frame, so it is made in one step and not cell by cell.
CELL_FORMATS: dict[object, str] = {float: f"%.{DECIMALS}f", int: "%d", bool: "%d"}
ESTIMATE_CELLS = ",".join(CELL_FORMATS.get(field.type, "%s") for field in fields(Estimate))
HEADING_ROW = f"%.{DECIMALS}f,%d,{ESTIMATE_CELLS},%.2f,%d,%s,%s\n"
_estimate_values = operator.attrgetter(*ESTIMATE_FIELDS)


class Logged(NamedTuple):
    """As much of a reading as the log needs: no picture, since it may wait a long while for the disk."""

    seq: int
    estimate: Estimate
    captured_s: float
    published_s: float
    dropped: int
    tilt: Tilt | None
    true_yaw_deg: float | None

    @classmethod
    def of(cls, reading: Reading) -> Self:
        return cls._make(_logged_values(reading))


_logged_values = operator.attrgetter(*Logged._fields)


def row(values: Iterable[object]) -> str:
    return ",".join(map(_cell, values)) + "\n"


def heading_row(reading: Reading | Logged, started_s: float) -> str:
    return HEADING_ROW % (
        reading.captured_s - started_s,
        reading.seq,
        *_estimate_values(reading.estimate),
        (reading.published_s - reading.captured_s) * 1000,
        reading.dropped,
        ",".join(map(_cell, reading.tilt)) if reading.tilt else ",",
        _cell(reading.true_yaw_deg),
    )


def stats_row(sample: Sample, beliefs: Beliefs | None = None) -> str:
    believed = (beliefs and getattr(getattr(beliefs, part), name) for part, name in BELIEF_FIELDS)
    return row((*(getattr(sample, name) for name in SAMPLE_FIELDS), *believed))


def link_row(status: Mapping[str, Any], uptime_s: float) -> str:
    return row((uptime_s, *(status.get(name) for name in LINK_FIELDS)))


def event_row(event: Event, started_s: float) -> str:
    """`exact` is the message, percent-encoded, if its plain cell had to change it."""
    message = event.message[:MAX_TEXT_CHARACTERS]
    exact = "" if _cell(message) == message else quote(message, " :;()/", errors="replace").replace("-", "%2D")
    return row((event.at_s - started_s, event.level, event.kind, message)).removesuffix("\n") + f",{exact}\n"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return str(round(value, DECIMALS)) if math.isfinite(value) else ""
    if isinstance(value, int):
        return str(int(value))  # also turns True into 1
    if value is None:
        return ""
    text = str(value)[:MAX_TEXT_CHARACTERS].translate(PLAIN_TEXT).encode("ascii", "backslashreplace").decode().strip()
    return "'" + text if text.startswith(FORMULA_STARTS) else text  # a spreadsheet must not run it
