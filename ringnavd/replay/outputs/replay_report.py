"""The report of a live run, for a replay."""

import math
import sys
from array import array
from dataclasses import replace
from typing import IO

import numpy as np

from ringnavd.heading.angles import wrapped_deg
from ringnavd.replay.steps import Replay, Step
from ringnavd.replay.summary import Summary
from ringnavd.telemetry.report.charts import heading_charts
from ringnavd.telemetry.report.html_page import EventRow, Page, heading_facts
from ringnavd.telemetry.report.reader import Table
from ringnavd.telemetry.report.summary import heading_figures
from ringnavd.telemetry.wording import duration_text, figure_text
from ringnavd.version import VERSION

COLUMNS = ("t", "heading_deg", "rate_dps", "sigma_deg", "epoch")


class ReportOutput:
    def __init__(self, file: IO[bytes], replay: Replay, summary: Summary, source_name: str) -> None:
        self._file, self._replay, self._summary, self._source_name = file, replay, summary, source_name
        self._numbers, self._states = array("d"), list[str]()

    def add(self, step: Step) -> None:
        shown = replace(step.estimate, sigma_deg=step.heading_sigma_deg)
        self._numbers.extend(getattr(shown, name) for name in COLUMNS)
        self._numbers.append(math.nan if step.reference_heading_deg is None else step.reference_heading_deg)
        self._states.append(sys.intern(str(step.estimate.state)))

    def close(self) -> None:
        if self._states:
            self._file.write(self._page().html().encode())

    def _page(self) -> Page:
        replay, footage = self._replay, self._replay.footage
        *columns, reference_deg = np.reshape(self._numbers, (-1, len(COLUMNS) + 1)).T
        numbers, first_s = dict(zip(COLUMNS, columns, strict=True)), columns[0][0]
        headings = Table(numbers["t"] - first_s, numbers, {"state": self._states}, 0, longest_row_s=sys.maxsize)
        facts = heading_facts(heading_figures(headings))
        apart_deg = np.abs(wrapped_deg(reference_deg - numbers["heading_deg"]))
        if np.isfinite(apart_deg).any():
            name = "difference from the log" if replay.has_log else "true error"
            facts[f"Mean {name}"] = figure_text(float(np.nanmean(apart_deg)), "°")
            facts[f"Largest {name}"] = figure_text(float(np.nanmax(apart_deg)), "°")
        setup = {
            "Version": VERSION,
            "Source": f"{self._source_name} ({footage.kind})",
            **self._summary.setup(),
            "Mount: roll, pitch, yaw": str(list(footage.mount)),
            "Model": replay.config.model,
        }
        events = [EventRow(0, "info", "source", note) for note in footage.notes]
        events += [EventRow(max(0, t - first_s), "warning", "replay", message) for t, message in replay.warnings]
        return Page(
            f"ringnavd replay of {self._source_name}",
            f"{duration_text(headings.times_s[-1])} long. {self._summary.ending()}",
            {"Heading": facts, "Set-up": setup},
            "the first frame",
            headings,
            heading_charts(headings, replay.reference_name, reference_deg),
            events,
            {"camera": vars(footage.lens.camera), "drift_correction": replay.config.drift_correction},
        )
