"""Long flights at simulated sites, in changing light: what drift correction gives, and what it costs."""

import math
import time
import tracemalloc
from functools import partial

import click
import numpy as np

from ringnavd import HeadingEstimator
from ringnavd.heading.vertical import axes
from ringnavd.simulation.corridors import Corridors
from ringnavd.simulation.open_ground import OpenGround
from ringnavd.simulation.rooms import CrookedRoom, Exhibit, Room
from ringnavd.simulation.simulator import Simulator

FPS = 30
BLOCK = 30  # frames that one estimator takes in a row, so that neither always finds the caches cold
WINDOW = 4 * FPS
MISLEADING_DEG = 3.0  # beyond three sigma
SITES = {"room": Room, "circling": Exhibit, "corridors": Corridors, "crooked": CrookedRoom, "open": OpenGround}
SITES["wings"] = partial(Corridors, crooked_deg=30)


def frames(simulator, first, count):
    for index in range(first, first + count):
        t = index / FPS
        pose = simulator.tour(t)
        yield pose.yaw_deg, (simulator.render(pose, 0.75 + 0.45 * math.sin(t / 17)), t, pose.roll_deg, pose.pitch_deg)


def held_mb(simulator, corrected):
    tracemalloc.start()
    estimator = HeadingEstimator(simulator.camera, drift_correction=corrected)
    for _, clues in frames(simulator, 0, 10 * FPS):
        estimator.update(*clues)
    held_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return held_bytes / 1e6


def fly(simulator, seconds, settings):
    """For each setting of drift correction: the error and sigma of each frame, and the processor time."""
    estimators = {on: HeadingEstimator(simulator.camera, drift_correction=on) for on in settings}
    rows, spent_s = {on: [] for on in settings}, dict.fromkeys(settings, 0.0)
    for block in range(seconds * FPS // BLOCK):
        seen = list(frames(simulator, block * BLOCK, BLOCK))
        for on in settings[:: 1 if block % 2 else -1]:
            start_s = time.process_time()
            estimates = [(estimators[on].update(*clues), yaw_deg) for yaw_deg, clues in seen]
            spent_s[on] += time.process_time() - start_s
            rows[on] += [(estimate.yaw_deg - yaw_deg, estimate.sigma_deg) for estimate, yaw_deg in estimates]
    return {on: (*np.transpose(rows[on]), spent_s[on]) for on in settings}


@click.command()
@click.option("--site", "name", type=click.Choice(list(SITES)), default="room", show_default=True)
@click.option("--minutes", default=10, type=click.FloatRange(min=0.1), show_default=True)
@click.option("--seed", "seeds", multiple=True, default=range(700, 724), type=int, help="[default: 700 to 723]")
@click.option("--compare/--no-compare", default=True, help="Also fly without drift correction.")
@click.option("--no-axes", is_flag=True, help="Never find a building's axes.")
def main(name, minutes, seeds, compare, no_axes):
    if no_axes:
        axes.MIN_LEAD = math.inf
    worst_deg, misled = 0.0, 0
    for seed in seeds:
        results = fly(Simulator(seed=seed, site=SITES[name]), round(60 * minutes), [True, False][: 1 + compare])
        for on, (errors, sigmas, _) in results.items():
            sizes, in_4_s = np.abs(errors), np.abs(errors[WINDOW:] - errors[:-WINDOW])
            misleading = int((sizes > 3 * sigmas + MISLEADING_DEG).sum())
            print(
                f"{name} {seed}, correction {'on ' if on else 'off'}: median {np.median(sizes):.2f}°, "
                f"worst {sizes.max():.2f}°, in 4 s {in_4_s.mean():.2f}° and at worst {in_4_s.max():.2f}°, "
                f"{misleading} frames mislead",
                flush=True,
            )
            if on:
                worst_deg, misled = max(worst_deg, sizes.max()), misled + (misleading > 0)
        if compare:
            print(f"  it costs {results[True][2] / results[False][2] - 1:.1%} more time")
    print(f"With correction, the worst error is {worst_deg:.2f}°, and {misled} of {len(seeds)} flights mislead.")
    if compare:
        simulator = Simulator(seed=seeds[0], site=SITES[name])
        print(f"It takes {held_mb(simulator, True) - held_mb(simulator, False):.1f} MB more memory.")


if __name__ == "__main__":
    main()
