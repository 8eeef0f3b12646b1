"""Lays out the report. Everything that comes from a log is escaped: it is text, whatever it says."""

import base64
import hashlib
import json
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from ringnavd.heading.estimate import State
from ringnavd.telemetry.report.charts import charts
from ringnavd.telemetry.report.reader import LoggedRun, Table
from ringnavd.telemetry.report.summary import state_spans, summarise
from ringnavd.telemetry.wording import duration_text, figure_text

MAX_EVENTS = 2000
MAX_BANDS = 5000


def report_html(logged: LoggedRun) -> str:
    web = files("ringnavd.web")
    script = (web / "chart.js").read_text("utf-8") + (web / "report" / "report.js").read_text("utf-8")
    summary, header = summarise(logged), logged.run.header
    blind = [span for span in state_spans(logged.headings) if span.state != State.TRACKING]
    longest = sorted(blind, key=lambda span: span.start_s - span.end_s)[:MAX_BANDS]
    data = {
        "charts": charts(logged),
        "bands": [{"from": span.start_s, "to": span.end_s, "label": span.state} for span in longest],
    }
    page = Template((web / "report" / "report.html").read_text("utf-8")).substitute(
        title=escape(f"ringnavd run {header.get('run')}"),
        ended=escape(f"{duration_text(summary['duration_s'])} long. Ended: {summary['ended']}."),
        heading=_definitions(_heading_facts(summary)),
        computer=_definitions(_computer_facts(summary)),
        setup=_definitions(_setup_facts(header)),
        events=_event_rows(logged.events),
        header=escape(json.dumps(header, indent=2, ensure_ascii=False)),
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode(errors="replace").decode()  # a file's name may hold bytes that are not text


def _heading_facts(summary: dict[str, Any]) -> dict[str, str]:
    facts = {
        "Tracking": figure_text(summary["tracking_percent"], "% of the time"),
        **{f"Time {state}": f"{s:.1f} s" for state, s in summary["state_s"].items() if state != State.TRACKING},
        "Losses of tracking": str(summary["tracking_losses"]),
        "Breaks in yaw (new epochs)": str(summary["epoch_changes"]),
        "Largest uncertainty, one sigma": figure_text(summary["max_sigma_deg"], "°"),
        "Fastest turn": figure_text(summary["max_rate_dps"], "°/s", 0),
    }
    if summary["mean_error_deg"] is not None:
        facts["Mean true error"] = figure_text(summary["mean_error_deg"], "°")
    for name, link in summary["links"].items():
        connected, sending = (figure_text(link[f"{what}_percent"], "%", 0) for what in ("connected", "sending"))
        facts[f"Link {name}"] = f"connected {connected}, sending {sending}"
    facts["Events"] = f"{summary['warnings']} warnings, {summary['errors']} errors"
    if summary["damaged_rows"]:
        facts["Damaged rows, left out"] = str(summary["damaged_rows"])
    return facts


def _computer_facts(summary: dict[str, Any]) -> dict[str, str]:
    return {
        "Frames": f"{summary['frames_processed']:,} processed, {summary['frames_dropped']:,} dropped",
        "Usual rate": figure_text(summary["processed_fps"], " Hz"),
        "Latency, median": figure_text(summary["latency_median_ms"], " ms"),
        "Latency, 99th percentile": figure_text(summary["latency_p99_ms"], " ms"),
        "Peak memory": figure_text(summary["peak_rss_mb"], " MB", 0),
        "Least free memory": figure_text(summary["min_free_memory_mb"], " MB", 0),
        "Least free disk": figure_text(summary["min_free_disk_mb"], " MB", 0),
        "Processor": figure_text(summary["mean_cpu_percent"], "% of a core", 0),
        "Hottest": figure_text(summary["max_temperature_c"], " °C"),
        "Throttled": figure_text(summary["throttled_s"], " s", 0),
        "Under-voltage": figure_text(summary["under_voltage_s"], " s", 0),
    }


def _setup_facts(header: dict[str, Any]) -> dict[str, str]:
    def field(*path: str) -> Any:
        value: Any = header
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    size = f"{field('setup', 'camera', 'width')}x{field('setup', 'camera', 'height')}"
    lens = f"{size}, {figure_text(field('setup', 'camera', 'fov_deg'), '°')} wide, from {field('setup', 'lens_origin')}"
    previous = f"{field('previous_run', 'run')}: {field('previous_run', 'ended')}"
    return {
        "Version": str(field("version")),
        "Source": str(field("setup", "source")) + ("" if field("setup", "live") else " (not a live camera)"),
        "Lens": lens if field("setup", "camera") else "never known",
        "Mount: roll, pitch, yaw": str(field("setup", "mount")),
        "Model": f"{field('setup', 'model')} ({str(field('setup', 'model_sha256') or 'not loaded')[:12]})",
        "Previous run": previous if field("previous_run") else "none",
        "Its clock said": f"{field('clock')} (a Pi's can be wrong)",
    }


def _definitions(facts: dict[str, str]) -> str:
    return "".join(f"<dt>{escape(name)}</dt><dd>{escape(value)}</dd>" for name, value in facts.items())


def _event_rows(events: Table) -> str:
    def row(cells: Iterable[str], level: str = "") -> str:
        return f'<tr class="{escape(level)}"><td>' + "</td><td>".join(map(escape, cells)) + "</td></tr>"

    shown = zip(events.times_s[:MAX_EVENTS], *(events.texts[key] for key in ("level", "kind", "message")), strict=False)
    rows = [row((duration_text(at_s), level, kind, message), level) for at_s, level, kind, message in shown]
    if left_out := len(events.times_s) - len(rows):
        rows.append(row(("", "", "", f"{left_out:,} more are in events.csv.")))
    return "\n".join(rows) or row(("", "", "", "There were none."))
