"""Lays out the page that a run and a replay share. All that it is given is escaped: it is text, whatever it says."""

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from string import Template
from typing import Any, NamedTuple

from ringnavd.heading.estimate import State
from ringnavd.telemetry.report.reader import Table
from ringnavd.telemetry.report.summary import losses, state_spans
from ringnavd.telemetry.wording import duration_text, figure_text

MAX_ROWS = 2000
MAX_BANDS = 5000

Facts = dict[str, str]


class EventRow(NamedTuple):
    at_s: float
    level: str
    kind: str
    message: str


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    sections: dict[str, Facts]
    times_are_since: str
    headings: Table
    charts: list[dict[str, Any]]
    events: Sequence[EventRow]
    details: dict[str, Any]

    def html(self) -> str:
        web = files("ringnavd.web")
        script = (web / "chart.js").read_text("utf-8") + (web / "report" / "report.js").read_text("utf-8")
        blind = [span for span in state_spans(self.headings) if span.state != State.TRACKING]
        longest = sorted(blind, key=lambda span: span.start_s - span.end_s)[:MAX_BANDS]
        data = {
            "charts": self.charts,
            "bands": [{"from": span.start_s, "to": span.end_s, "label": span.state} for span in longest],
        }
        events = [(level, duration_text(at_s), level, *rest) for at_s, level, *rest in self.events]
        page = Template((web / "report" / "report.html").read_text("utf-8")).substitute(
            title=escape(self.title),
            subtitle=escape(self.subtitle),
            sections="\n".join(_section(title, facts) for title, facts in self.sections.items()),
            times_are_since=escape(self.times_are_since),
            losses=_rows([_loss_row(**loss) for loss in losses(self.headings)], 3),
            events=_rows(events, 4),
            details=escape(json.dumps(self.details, indent=2, ensure_ascii=False)),
            data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
        return page.encode(errors="replace").decode()  # a file's name may hold bytes that are not text


def heading_facts(figures: dict[str, Any]) -> Facts:
    """From `heading_figures`."""
    return {
        "Tracking": figure_text(figures["tracking_percent"], "% of the time"),
        **{f"Time {state}": f"{s:.1f} s" for state, s in figures["state_s"].items() if state != State.TRACKING},
        "Losses of tracking": str(figures["tracking_losses"]),
        "Breaks in yaw (new epochs)": str(figures["epoch_changes"]),
        "Largest uncertainty, one sigma": figure_text(figures["max_sigma_deg"], "°"),
        "Fastest turn": figure_text(figures["max_rate_dps"], "°/s", 0),
    }


def _section(title: str, facts: Facts) -> str:
    definitions = "".join(f"<dt>{escape(name)}</dt><dd>{escape(value)}</dd>" for name, value in facts.items())
    return f"<section><h2>{escape(title)}</h2><dl>{definitions}</dl></section>"


def _loss_row(start_s: float, length_s: float, states: list[str], recovered: bool) -> tuple[str, ...]:
    return "", duration_text(start_s), f"{length_s:.2f} s", ", ".join(states) + ("" if recovered else ", to the end")


def _rows(rows: Sequence[tuple[str, ...]], columns: int) -> str:
    """Each row is its class, then its cells."""

    def line(style: str, cells: Iterable[str]) -> str:
        return f'<tr class="{escape(style)}"><td>' + "</td><td>".join(map(escape, cells)) + "</td></tr>"

    lines = [line(style, cells) for style, *cells in rows[:MAX_ROWS]]
    if not rows or len(rows) > MAX_ROWS:
        remark = f"{len(rows) - MAX_ROWS:,} more are left out." if rows else "There were none."
        lines.append(line("", [*[""] * (columns - 1), remark]))
    return "\n".join(lines)
