"""Draws the trials: yaw and its error against time for each recording, and one chart of the four-second errors."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from ringnavd.evaluation.metrics import heading_errors_deg, overall
from ringnavd.evaluation.results import grouped
from ringnavd.evaluation.trial import NO_TURN, Trial
from ringnavd.heading.angles import wrapped_deg


def write_plots(trials: Sequence[Trial], folder: Path) -> None:
    colours = {model: f"C{index}" for index, model in enumerate(dict.fromkeys(trial.model for trial in trials))}
    colours[NO_TURN] = "0.7"
    figures: dict[tuple[str, str], list[Trial]] = {}
    for trial in trials:
        figures.setdefault((trial.recording, trial.condition), []).append(trial)
    with rc_context({"text.parse_math": False, "axes.grid": True, "grid.alpha": 0.3, "axes.axisbelow": True}):
        _summary(trials, colours).savefig(folder / "d4s.png")
        for (recording, condition), shown in figures.items():
            name = re.sub(r"[/\\]", "+", recording)
            _over_time(shown, colours).savefig(folder / f"{name}-{condition}.png")


def _over_time(trials: list[Trial], colours: dict[str, str]) -> Figure:
    figure, first = Figure((9, 6), layout="constrained"), trials[0]
    yaw_axes, error_axes = figure.subplots(2, sharex=True)
    times_s, start = first.times_s - first.times_s[0], np.isfinite(first.truth_deg).argmax()
    lines = yaw_axes.plot(times_s, first.truth_deg - first.truth_deg[start], "k--", zorder=3)
    for trial in trials:
        lines += yaw_axes.plot(times_s, trial.yaws_deg - trial.yaws_deg[start], color=colours[trial.model])
        errors_deg = wrapped_deg(heading_errors_deg(trial.yaws_deg, trial.truth_deg))
        error_axes.plot(times_s, errors_deg, color=colours[trial.model])
    yaw_axes.set(title=f"{first.recording}, {first.condition}", ylabel="yaw, degrees")
    error_axes.set(xlabel="seconds", ylabel="heading error, degrees")
    figure.legend(lines, ["truth", *(trial.model for trial in trials)], loc="outside lower center", ncols=5)
    return figure


def _summary(trials: Sequence[Trial], colours: dict[str, str]) -> Figure:
    groups = grouped(trials)
    figure = Figure((9, 1.6 + 0.25 * len(groups) * (len(colours) + 1)), layout="constrained")
    axes, height, bars = figure.subplots(), 1 / (len(colours) + 1), []
    for index, (model, colour) in enumerate(colours.items()):
        errors_deg = [overall(models[model]).d4s_deg for models in groups.values()]
        places = np.arange(len(groups)) + (index - (len(colours) - 1) / 2) * height
        bars.append(axes.barh(places, errors_deg, height, color=colour))
        axes.bar_label(bars[-1], fmt="%.1f", padding=3)
    axes.set(yticks=range(len(groups)), yticklabels=list(groups), xlabel="overall D4s, degrees")
    axes.invert_yaxis()
    figure.legend([group[0] for group in bars], list(colours), loc="outside lower center", ncols=5)
    return figure
