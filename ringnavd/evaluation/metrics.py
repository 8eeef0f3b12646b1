"""The paper's measures of error, in degrees. Nothing is aligned or rescaled first."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields

import numpy as np

from ringnavd.common.arrays import Floats
from ringnavd.heading.angles import wrapped_deg

WINDOW_S = 4.0
LOW_COVERAGE = 0.8
# A geometric mean would be ruled by one score near zero, and no reference heading is better than half a degree.
FLOORS_DEG = {"turn_mae_deg": 0.001, "d4s_deg": 0.5, "heading_mae_deg": 0.5}


@dataclass(frozen=True)
class Scores:
    """NaN where a measure does not apply, or no truth covers it."""

    turn_mae_deg: float
    d4s_deg: float
    heading_mae_deg: float
    coverage: float
    e_rev_deg: float
    still_deg: float
    still_noisy_deg: float


def heading_errors_deg(yaws_deg: Floats, truth_deg: Floats) -> Floats:
    """Counted from the first frame that has a truth, which is NaN at frames that have none."""
    errors_deg = yaws_deg - truth_deg
    return np.asarray(errors_deg - errors_deg[np.isfinite(errors_deg).argmax()])


def mean_errors_deg(times_s: Floats, yaws_deg: Floats, truth_deg: Floats) -> tuple[float, float, float]:
    """Of one turn, of the turn over sliding four-second windows, and of the heading."""
    errors_deg = heading_errors_deg(yaws_deg, truth_deg)
    span = int(np.clip(round(WINDOW_S / float(np.median(np.diff(times_s)))), 1, len(times_s) - 1))
    parts = np.diff(errors_deg), errors_deg[span:] - errors_deg[:-span], errors_deg
    turn, window, heading = (known_mean(np.abs(wrapped_deg(part))) for part in parts)
    return turn, window, heading


def known_mean(values: Iterable[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return math.fsum(known) / len(known) if known else math.nan


def overall(by_recording: Mapping[str, Scores]) -> Scores:
    """Recordings whose names agree up to the first _ are one data set, and each data set counts once.

    The three errors are geometric means over data sets, so that none dominates. The rest are plain means.
    """
    data_sets = defaultdict(list)
    for name, scores in by_recording.items():
        data_sets[name.split("_")[0]].append(scores)

    def combined(measure: str) -> float:
        means = [known_mean(getattr(scores, measure) for scores in group) for group in data_sets.values()]
        if measure in FLOORS_DEG:
            return math.exp(known_mean(np.log(np.maximum(means, FLOORS_DEG[measure]))))
        return known_mean(means)

    return Scores(*(combined(field.name) for field in fields(Scores)))
