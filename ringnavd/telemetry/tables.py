"""The CSV tables of a run: their columns, and how a value becomes a cell."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

from ringnavd.daemon.feed import Event, Reading
from ringnavd.heading.estimate_table import ESTIMATE_FIELDS
from ringnavd.telemetry.sample import Sample

LINK_FIELDS = (
    *("name", "connected", "sending", "armed", "vehicle_yaw_deg", "our_yaw_deg", "sent_yaw_deg", "age_s"),
    *("drift_sigma_deg", "gyro_checked", "gyro_ratio", "sent", "alignments", "connections", "reason"),
)
SAMPLE_FIELDS = tuple(field.name for field in fields(Sample))
COLUMNS = {
    "headings": ("uptime_s", "seq", *ESTIMATE_FIELDS, "latency_ms", "dropped", "roll_deg", "pitch_deg", "true_yaw_deg"),
    "stats": SAMPLE_FIELDS,
    "links": ("uptime_s", *LINK_FIELDS),
    "events": ("uptime_s", "level", "kind", "message"),
}
DECIMALS = 4
MAX_TEXT_CHARACTERS = 1000

# Cells are ASCII and never quoted: pandas refuses a file that a power cut has ended inside a quote or a character.
PLAIN_TEXT = str.maketrans({",": ";", '"': "'", "°": " deg", "±": "+/-"} | dict.fromkeys(map(chr, range(32)), " "))
FORMULA_STARTS = ("=", "+", "-", "@")


def row(values: Iterable[object]) -> str:
    return ",".join(map(_cell, values)) + "\n"


def heading_row(reading: Reading, started_s: float) -> str:
    return row(
        (
            reading.captured_s - started_s,
            reading.seq,
            *(getattr(reading.estimate, name) for name in ESTIMATE_FIELDS),
            round((reading.published_s - reading.captured_s) * 1000, 2),
            reading.dropped,
            *(reading.tilt or (None, None)),
            reading.true_yaw_deg,
        )
    )


def stats_row(sample: Sample) -> str:
    return row(getattr(sample, name) for name in SAMPLE_FIELDS)


def link_row(status: Mapping[str, Any], uptime_s: float) -> str:
    return row((uptime_s, *(status.get(name) for name in LINK_FIELDS)))


def event_row(event: Event, started_s: float) -> str:
    return row((event.at_s - started_s, event.level, event.kind, event.message))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return str(round(value, DECIMALS)) if math.isfinite(value) else ""
    if isinstance(value, int):
        return str(int(value))  # also turns True into 1
    if value is None:
        return ""
    text = str(value)[:MAX_TEXT_CHARACTERS].translate(PLAIN_TEXT).encode("ascii", "backslashreplace").decode().strip()
    return "'" + text if text.startswith(FORMULA_STARTS) else text  # a spreadsheet must not run it
