"""What each chart of the report shows, as the options and data that web/chart.js takes."""

import math
from typing import Any

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.telemetry.report.reader import LoggedRun, Table
from ringnavd.telemetry.report.summary import MAX_ROW_S, error_deg, rows_of_links

MAX_POINTS = 10_000


def charts(logged: LoggedRun) -> list[dict[str, Any]]:
    headings, links = logged.headings, logged.links
    frame, error = headings.numbers, error_deg(headings)

    def of_frames(title: str, unit: str, series: dict[str, Floats], **options: float) -> dict[str, Any]:
        return _chart(title, unit, headings.times_s, series, options)

    def of_stats(title: str, unit: str, columns: dict[str, str], **options: float) -> dict[str, Any]:
        series = {label: logged.stats.numbers[column] for label, column in columns.items()}
        return _chart(title, unit, logged.stats.times_s, series, options)

    return [
        of_frames("Heading", "°", {"ours": frame["heading_deg"], "true": frame["heading_deg"] + error}, wrap=360),
        *(_link_chart(links, name, rows) for name, rows in rows_of_links(links).items()),
        of_frames("Uncertainty", "°", {"sigma": frame["sigma_deg"], "true error": np.abs(error)}, min=0, digits=2),
        of_frames("Turn rate, counter-clockwise", "°/s", {"rate": frame["rate_dps"]}),
        of_stats(
            "Frame rate", "Hz", {"camera": "camera_fps", "processed": "processed_fps", "dropped": "dropped_fps"}, min=0
        ),
        of_stats("Latency", "ms", {"median": "latency_median_ms", "99th percentile": "latency_p99_ms"}, min=0),
        of_stats("Memory", "MB", {"now": "rss_mb", "peak": "peak_rss_mb"}, minSpan=10),
        of_stats("Processor", "% of a core", {"use": "cpu_percent"}, min=0, digits=0),
        of_stats("Temperature", "°C", {"processor": "temperature_c"}, minSpan=10),
    ]


def _link_chart(links: Table, name: str, rows: list[int]) -> dict[str, Any]:
    # Links log counter-clockwise yaw, and people read clockwise headings.
    series = {"ours": -links.numbers["our_yaw_deg"][rows], "vehicle's": -links.numbers["vehicle_yaw_deg"][rows]}
    return _chart(f"Heading on the {name} link", "°", links.times_s[rows], series, {"wrap": 360})


def _chart(
    title: str, unit: str, times_s: Floats, series: dict[str, Floats], options: dict[str, float]
) -> dict[str, Any]:
    stride = max(1, math.ceil(len(times_s) / MAX_POINTS))
    usual_step_s = float(np.median(np.diff(times_s))) if len(times_s) > 1 else 0
    thinned = [values[::stride] if "wrap" in options else _extremes(values, stride) for values in series.values()]
    return {
        "options": {
            "title": title,
            "unit": unit,
            "series": [{"label": label} for label in series],
            "gapS": MAX_ROW_S + stride * usual_step_s,
            **options,
        },
        "times": _json_numbers(times_s[::stride]),
        "columns": [[] if np.isnan(values).all() else _json_numbers(values) for values in thinned],
    }


def _extremes(values: Floats, stride: int) -> Floats:
    """Of each `stride` values, the one furthest from the run's mean, so that thinning hides no spike or dip."""
    if np.isnan(values).all():
        return values[::stride]
    groups = np.pad(values, (0, -len(values) % stride), mode="edge").reshape(-1, stride)
    distances = np.nan_to_num(np.abs(groups - np.nanmean(values)), nan=-1)
    return np.asarray(groups[np.arange(len(groups)), distances.argmax(axis=1)])


def _json_numbers(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else round(value, 2) for value in values.tolist()]
