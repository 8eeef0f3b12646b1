"""Blackouts in long simulated flights: how often the yaw comes back, and that it never comes back wrong."""

import multiprocessing
import sys
from collections import Counter

import click
import numpy as np
from drift import FPS, MISLEADING_DEG, SITES, frames

from ringnavd import HeadingEstimator
from ringnavd.heading.angles import wrap_deg
from ringnavd.heading.views.matching import ADRIFT_SIGMA_DEG
from ringnavd.simulation.simulator import Simulator

DARK_S, AFTER_S, EVERY_S = (0.5, 4.0), 5, 4
NEAR_DEG = 2.0
OUTCOMES = "locked on", f"unsure, and within {NEAR_DEG:.0f}°", "unsure", "misleading"


def black_out(simulator, estimator, first, dark_frames, error_before_deg):
    """Runs in a copy of the process, whose exit status is 10 more than the outcome."""
    for _, (pixels, *clues) in frames(simulator, first, dark_frames):
        estimator.update(np.zeros_like(pixels), *clues)
    for yaw_deg, clues in frames(simulator, first + dark_frames, AFTER_S * FPS):
        estimate = estimator.update(*clues)
        error_deg = abs(wrap_deg(estimate.yaw_deg - yaw_deg - error_before_deg))
        if error_deg > 3 * estimate.sigma_deg + MISLEADING_DEG:
            sys.exit(13)
    sys.exit(10 if estimate.sigma_deg < ADRIFT_SIGMA_DEG else 11 if error_deg < NEAR_DEG else 12)


@click.command(help=__doc__)
@click.option("--site", "name", type=click.Choice(list(SITES)), default="corridors", show_default=True)
@click.option("--minutes", default=5, show_default=True)
@click.option("--seed", "seeds", multiple=True, default=range(700, 706), type=int, help="[default: 700 to 705]")
def main(name, minutes, seeds):
    counts = Counter()
    for seed in seeds:
        simulator, rng = Simulator(seed=seed, site=SITES[name]), np.random.default_rng(seed)
        estimator = HeadingEstimator(simulator.camera)
        for count, (yaw_deg, clues) in enumerate(frames(simulator, 0, minutes * 60 * FPS), start=1):
            error_deg = estimator.update(*clues).yaw_deg - yaw_deg
            if count % (EVERY_S * FPS) == 0:
                trial = simulator, estimator, count, round(rng.uniform(*DARK_S) * FPS), error_deg
                copy = multiprocessing.get_context("fork").Process(target=black_out, args=trial)
                copy.start()
                copy.join()
                counts[OUTCOMES[copy.exitcode - 10]] += 1
    for outcome in OUTCOMES:
        print(f"{outcome}: {counts[outcome]} of {counts.total()}")


if __name__ == "__main__":
    main()
