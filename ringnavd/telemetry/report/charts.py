"""What each chart of the report shows, as the options and data that web/chart.js takes."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.heading.angles import wrapped_deg
from ringnavd.telemetry.report.reader import LoggedRun, Table
from ringnavd.telemetry.report.summary import error_deg, rows_of_links

MAX_POINTS = 10_000


def heading_charts(headings: Table, reference_name: str | None, reference_deg: Floats) -> list[dict[str, Any]]:
    """The reference is a heading to draw beside ours, and is NaN where there is none."""
    frame = headings.numbers
    lines, doubts = {"ours": frame["heading_deg"]}, {"sigma": frame["sigma_deg"]}
    if reference_name and np.isfinite(reference_deg).any():
        lines[reference_name] = reference_deg
        apart_name = "true error" if reference_name == "true" else f"difference from the {reference_name}"
        doubts[apart_name] = np.abs(wrapped_deg(reference_deg - frame["heading_deg"]))
    heading = _chart("Heading", "°", headings, lines | {"2 sigma": 2 * frame["sigma_deg"]}, {"wrap": 360})
    heading["options"]["series"][-1]["around"] = 0
    return [
        heading,
        _chart("Uncertainty", "°", headings, doubts, {"min": 0, "digits": 2}),
        _chart("Turn rate, counter-clockwise", "°/s", headings, {"rate": frame["rate_dps"]}, {}),
    ]


def charts(logged: LoggedRun) -> list[dict[str, Any]]:
    headings, links = logged.headings, logged.links
    heading, *others = heading_charts(headings, "true", headings.numbers["heading_deg"] + error_deg(headings))

    def of_stats(title: str, unit: str, columns: dict[str, str], **options: float) -> dict[str, Any]:
        series = {label: logged.stats.numbers[column] for label, column in columns.items()}
        return _chart(title, unit, logged.stats, series, options)

    return [
        heading,
        *(_link_chart(links, name, rows) for name, rows in rows_of_links(links).items()),
        *others,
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
    return _chart(
        f"Heading on the {name} link", "°", replace(links, times_s=links.times_s[rows]), series, {"wrap": 360}
    )


def _chart(title: str, unit: str, table: Table, series: dict[str, Floats], options: dict[str, float]) -> dict[str, Any]:
    times_s = table.times_s
    stride = max(1, math.ceil(len(times_s) / MAX_POINTS))
    usual_step_s = float(np.median(np.diff(times_s))) if len(times_s) > 1 else 0
    thinned = [values[::stride] if "wrap" in options else _extremes(values, stride) for values in series.values()]
    return {
        "options": {
            "title": title,
            "unit": unit,
            "series": [{"label": label} for label in series],
            "gapS": table.longest_row_s + stride * usual_step_s,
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
