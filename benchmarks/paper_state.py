"""The paper's state experiment: the heading error after 100,000 updates, with a fixed and with a learned update.

Both are given the true turns, so whatever error is left belongs to the update alone. The learned one is the update of
the learned-S1 ablation, trained here by the paper's loss on 24-frame windows of such turns. Needs PyTorch.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch

from ringnavd.evaluation.metrics import wrapped_deg
from ringnavd.heading.circle import Circle
from ringnavd.training.paper.losses import turn_loss
from ringnavd.training.paper.networks import LearnedUpdate
from ringnavd.training.paper.windows import FRAMES_A_WINDOW
from ringnavd.training.training_loop import Schedule, fit

CHECKS = (100, 1000, 10_000, 100_000)
FLIGHTS = 16
TURN_SPREAD_DEG = 2.0


def learned_update(steps: int) -> LearnedUpdate:
    torch.manual_seed(0)
    update, held_out_deg = LearnedUpdate(), torch.randn(256, FRAMES_A_WINDOW - 1) * TURN_SPREAD_DEG

    def loss(turns_deg: torch.Tensor) -> torch.Tensor:
        return turn_loss(update(torch.nn.functional.normalize(torch.randn(256, 2)), turns_deg)[0], turns_deg)

    with tempfile.TemporaryDirectory() as scratch:
        fit(
            update,
            lambda step: loss(torch.randn_like(held_out_deg) * TURN_SPREAD_DEG),
            lambda: loss(held_out_deg),
            Schedule(steps, 1e-2, reports=4),
            Path(scratch) / "learned-update.pt",
        )
    return update


def fixed_headings_deg(turns_deg: np.ndarray) -> list[float]:
    circle, headings_deg = Circle(), []
    for turn_deg in turns_deg.tolist():
        circle.turn(turn_deg)
        headings_deg.append(circle.angle_deg)
    return headings_deg


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2000, help="of training, for the learned update")
    torch.set_num_threads(1)
    update = learned_update(parser.parse_args().steps)

    turns_deg = np.random.default_rng(0).normal(0, TURN_SPREAD_DEG, (FLIGHTS, CHECKS[-1])).astype(np.float32)
    with torch.no_grad():
        made_deg = update(update.first_point(FLIGHTS), torch.from_numpy(turns_deg))[0].numpy()
    headings_deg = {
        "fixed": np.array([fixed_headings_deg(flight) for flight in turns_deg]),
        "learned": made_deg.cumsum(axis=1, dtype=float),
    }
    print(f"\nMean heading error in degrees over {FLIGHTS} flights\n")
    print("| Updates |", " | ".join(f"{count:,}" for count in CHECKS), "|\n|" + "---|" * (len(CHECKS) + 1))
    for name, heading_deg in headings_deg.items():
        errors_deg = np.abs(wrapped_deg(heading_deg - turns_deg.cumsum(axis=1, dtype=float))).mean(axis=0)
        print(f"| {name} |", " | ".join(f"{errors_deg[count - 1]:.2g}" for count in CHECKS), "|")


if __name__ == "__main__":
    main()
