"""The last few minutes of what the dashboard charts, so that a fresh page does not start empty."""

import time
from typing import Any

from ringnavd.daemon.feed import FRESH_S
from ringnavd.heading.estimate import State

KEPT_S = 300
HEADING_COLUMNS = ("state", "heading_deg", "true_heading_deg", "vehicle_heading_deg", "rate_dps", "sigma_deg")
TELEMETRY_COLUMNS = (
    "camera_fps",
    "processed_fps",
    "dropped_fps",
    "latency_median_ms",
    "latency_p99_ms",
    "rss_mb",
    "temperature_c",
)
COLUMNS = ("clock_s", *HEADING_COLUMNS, *TELEMETRY_COLUMNS)

Row = tuple[float | str | None, ...]


def history_row(status: dict[str, Any]) -> Row:
    """One row of COLUMNS, from the body of /api/status. What is not known now is None, which a chart shows as a gap."""
    values = {"clock_s": time.monotonic()} | (status["telemetry"] or {})
    estimate = status["estimate"]
    if estimate and estimate["age_ms"] < FRESH_S * 1000:
        values["state"] = estimate["state"]
        if estimate["state"] != State.NO_CAMERA:
            values |= estimate | _references(estimate, status["links"])
    return tuple(round(value, 2) if isinstance(value := values.get(name), float) else value for name in COLUMNS)


def _references(estimate: dict[str, Any], links: list[dict[str, Any]]) -> dict[str, float]:
    """Other yaws, on our compass. Each has a zero of its own, so only its difference from ours is used."""
    ours_ahead_deg = {}
    if estimate["true_yaw_deg"] is not None:
        ours_ahead_deg["true_heading_deg"] = estimate["yaw_deg"] - estimate["true_yaw_deg"]
    for link in links:
        if link["vehicle_yaw_deg"] is not None and link["our_yaw_deg"] is not None:
            ours_ahead_deg.setdefault("vehicle_heading_deg", link["our_yaw_deg"] - link["vehicle_yaw_deg"])
    return {name: (estimate["heading_deg"] + ahead_deg) % 360 for name, ahead_deg in ours_ahead_deg.items()}
