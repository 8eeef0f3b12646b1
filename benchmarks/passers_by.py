"""Short flights in which a person, or something wider, crosses close in front of the camera."""

import math

import click
import numpy as np
from drift import MISLEADING_DEG

from ringnavd import HeadingEstimator
from ringnavd.simulation.rooms import Exhibit, Room
from ringnavd.simulation.simulator import Simulator

SECONDS, CROSSING_S = 12, 6


class Hover(Room):
    """A slow drift, facing nearly one way."""

    def tour(self, t_s):
        return super().tour(t_s / 3)._replace(yaw_deg=3 * math.sin(t_s))


# The site, then the range of distances and of widths in metres. The circled object leaves less room.
FLIGHTS = {
    "hovering": (Hover, (0.7, 1.8), (0.4, 1.4)),
    "turning": (Room, (0.7, 1.8), (0.4, 1.4)),
    "circling": (Exhibit, (0.5, 0.7), (0.3, 0.8)),
}


def fly(name, seed):
    """The worst error, and whether any frame misleads."""
    site, distances_m, widths_m = FLIGHTS[name]
    simulator, rng = Simulator(seed=seed, site=site), np.random.default_rng([seed, 1])
    speed_mps = rng.choice([-1, 1]) * math.exp(rng.uniform(math.log(0.3), math.log(1.5)))
    crossing = simulator.tour(CROSSING_S)
    simulator.send_past(crossing, CROSSING_S, rng.uniform(*distances_m), rng.uniform(*widths_m), speed_mps)
    estimator, worst_deg, misled = HeadingEstimator(simulator.camera), 0.0, False
    for t, pose, frame in simulator.fly(SECONDS, fps=rng.choice([15, 30])):
        estimate = estimator.update(frame, t, pose.roll_deg, pose.pitch_deg)
        error_deg = abs(estimate.yaw_deg - pose.yaw_deg)
        worst_deg, misled = max(worst_deg, error_deg), misled or error_deg > 3 * estimate.sigma_deg + MISLEADING_DEG
    return worst_deg, misled


@click.command()
@click.option("--first-seed", default=700, show_default=True)
@click.option("--flights", default=40, show_default=True, help="At each site.")
def main(first_seed, flights):
    for name in FLIGHTS:
        worst_deg, misled = np.transpose([fly(name, first_seed + index) for index in range(flights)])
        print(
            f"{name}: the worst error is {np.median(worst_deg):.1f}° at the median and {worst_deg.mean():.1f}° on "
            f"average. Of {flights} flights, {(worst_deg > 3).sum()} exceed 3°, and {misled.sum():.0f} mislead.",
            flush=True,
        )


if __name__ == "__main__":
    main()
