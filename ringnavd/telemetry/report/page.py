"""The report of a logged run."""

from typing import Any
from urllib.parse import unquote

from ringnavd.telemetry.report.charts import charts
from ringnavd.telemetry.report.html_page import EventRow, Page, heading_facts
from ringnavd.telemetry.report.reader import LoggedRun
from ringnavd.telemetry.report.summary import summarise
from ringnavd.telemetry.wording import duration_text, figure_text


def report_html(logged: LoggedRun) -> str:
    summary, header, events = summarise(logged), logged.run.header, logged.events
    columns = (events.texts[name] for name in ("level", "kind", "message", "exact"))
    return Page(
        f"ringnavd run {header.get('run')}",
        f"{duration_text(summary['duration_s'])} long. Ended: {summary['ended']}.",
        {"Heading": _run_facts(summary), "Computer": _computer_facts(summary), "Set-up": _setup_facts(header)},
        "the daemon started",
        logged.headings,
        charts(logged),
        [
            EventRow(at_s, level, kind, unquote(exact) or message)
            for at_s, level, kind, message, exact in zip(events.times_s, *columns, strict=True)
        ],
        header,
    ).html()


def _run_facts(summary: dict[str, Any]) -> dict[str, str]:
    facts = heading_facts(summary)
    if summary["mean_error_deg"] is not None:
        facts["Mean true error"] = figure_text(summary["mean_error_deg"], "°")
    for name, link in summary["links"].items():
        connected, sending = (figure_text(link[f"{what}_percent"], "%", 0) for what in ("connected", "sending"))
        facts[f"Link {name}"] = f"connected {connected}, sending {sending}"
    counts = {level: summary[f"{level}s"] for level in ("warning", "error")}
    facts["Events"] = ", ".join(f"{count} {level}{'s' * (count != 1)}" for level, count in counts.items())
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
