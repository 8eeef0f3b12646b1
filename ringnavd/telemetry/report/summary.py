"""The figures of a run. What was not measured is None."""

from collections import Counter
from collections.abc import Callable
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.heading.angles import wrapped_deg
from ringnavd.heading.estimate import State
from ringnavd.telemetry.report.reader import LoggedRun, Table

NOT_LOGGED = "not logged"


class Span(NamedTuple):
    start_s: float
    end_s: float
    state: str


def state_spans(headings: Table) -> list[Span]:
    """The run from its first row to its last, cut wherever the state changes."""
    times_s = headings.times_s
    paused = np.diff(times_s) > headings.longest_row_s
    spans, start = [], 0
    for state, rows in groupby(
        NOT_LOGGED if gap else s for s, gap in zip(headings.texts["state"], paused, strict=False)
    ):
        end = start + sum(1 for _ in rows)
        spans.append(Span(float(times_s[start]), float(times_s[end]), state))
        start = end
    return spans


def error_deg(headings: Table) -> Floats:
    return wrapped_deg(headings.numbers["yaw_deg"] - headings.numbers["true_yaw_deg"])


def rows_of_links(links: Table) -> dict[str, list[int]]:
    rows: dict[str, list[int]] = {}
    for index, name in enumerate(links.texts["name"]):
        rows.setdefault(name, []).append(index)
    return rows


def losses(headings: Table) -> list[dict[str, Any]]:
    """Each stretch from the end of tracking to its return. A pause in the log alone is not one."""
    found: list[dict[str, Any]] = []
    spans, has_tracked = state_spans(headings), False
    if headings.texts["state"]:  # the last row begins no span of time, but may begin or end a loss
        end_s = float(headings.times_s[-1])
        spans.append(Span(end_s, end_s, headings.texts["state"][-1]))
    stretches = [
        (is_tracking, list(group)) for is_tracking, group in groupby(spans, lambda span: span.state == State.TRACKING)
    ]
    for index, (is_tracking, stretch) in enumerate(stretches, start=1):
        has_tracked |= is_tracking
        states = list(dict.fromkeys(span.state for span in stretch))
        if has_tracked and not is_tracking and states != [NOT_LOGGED]:
            start_s, length_s = round(stretch[0].start_s, 3), round(stretch[-1].end_s - stretch[0].start_s, 3)
            found.append(
                {"start_s": start_s, "length_s": length_s, "states": states, "recovered": index < len(stretches)}
            )
    return found


def heading_figures(headings: Table) -> dict[str, Any]:
    state_s: dict[str, float] = {}
    for span in state_spans(headings):
        state_s[span.state] = state_s.get(span.state, 0) + span.end_s - span.start_s
    lost = losses(headings)
    return {
        "duration_s": round(sum(state_s.values()), 1),
        "state_s": {state: round(seconds, 2) for state, seconds in state_s.items()},
        "tracking_percent": _percent(state_s.get(State.TRACKING, 0), sum(state_s.values())),
        "tracking_losses": len(lost),
        "losses": lost,
        "epoch_changes": int(np.count_nonzero(np.diff(_known(headings.numbers["epoch"])))),
        "max_rate_dps": _figure(np.max, np.abs(headings.numbers["rate_dps"])),
        "max_sigma_deg": _figure(np.max, headings.numbers["sigma_deg"]),
    }


def summarise(logged: LoggedRun) -> dict[str, Any]:
    headings, stats, links = logged.headings.numbers, logged.stats.numbers, logged.links.numbers
    has_frame = np.array([state != State.NO_CAMERA for state in logged.headings.texts["state"]], bool)
    latencies_ms = headings["latency_ms"][has_frame]
    levels = Counter(logged.events.texts["level"])
    return logged.run.as_json() | {
        **heading_figures(logged.headings),
        "frames_processed": int(has_frame.sum()),
        "frames_dropped": int(_known(headings["dropped"]).sum()),
        "processed_fps": _figure(np.median, stats["processed_fps"][stats["processed_fps"] > 0]),  # with a camera
        "latency_median_ms": _figure(np.median, latencies_ms),
        "latency_p99_ms": _figure(lambda known: np.percentile(known, 99), latencies_ms),
        "mean_error_deg": _figure(np.mean, np.abs(error_deg(logged.headings))),
        "peak_rss_mb": _figure(np.max, np.fmax(stats["peak_rss_mb"], stats["rss_mb"])),
        "mean_cpu_percent": _figure(np.mean, stats["cpu_percent"]),
        "min_free_memory_mb": _figure(np.min, stats["free_memory_mb"]),
        "min_free_disk_mb": _figure(np.min, stats["free_disk_mb"]),
        "max_temperature_c": _figure(np.max, stats["temperature_c"]),
        "throttled_s": _figure(np.sum, stats["throttled"]),
        "under_voltage_s": _figure(np.sum, stats["under_voltage"]),
        "links": {
            name: {
                "connected_percent": _figure(np.mean, 100 * links["connected"][rows]),
                "sending_percent": _figure(np.mean, 100 * links["sending"][rows]),
            }
            for name, rows in rows_of_links(logged.links).items()
        },
        "warnings": levels["warning"],
        "errors": levels["error"],
        "damaged_rows": logged.damaged_rows,
    }


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _figure(reduce: Callable[[Floats], Any], values: Floats) -> float | None:
    known = _known(values)
    return round(float(reduce(known)), 2) if known.size else None


def _percent(part: float, whole: float) -> float | None:
    return round(100 * part / whole, 1) if whole else None
