"""What each variant is, and how it is trained."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ringnavd.training.paper.losses import order_loss, predict, turn_loss
from ringnavd.training.paper.networks import LearnedS1, PairGru, PairNetwork, SkewNetwork
from ringnavd.training.paper.windows import Windows, render_windows
from ringnavd.training.training_loop import Report, Schedule, fit
from ringnavd.training.worlds import Wallpapers

TRAINING_WORLDS, VALIDATION_WORLDS = 1, 2  # streams of random numbers, so that no world is in both


@dataclass(frozen=True)
class Stage:
    side: int
    crop: float  # the share of the lens's width that the frames show
    worlds: int
    steps: int
    batch_windows: int
    learning_rate: float


@dataclass(frozen=True)
class Recipe:
    network: Callable[[], nn.Module]
    stages: tuple[Stage, ...]
    validation_worlds: int
    order_losses: bool = False

    def resized(self, steps: int | None, worlds: int | None) -> "Recipe":
        """The same recipe with these totals over its stages, which keep their proportions."""
        steps_share = steps / sum(stage.steps for stage in self.stages) if steps else 1
        worlds_share = worlds / sum(stage.worlds for stage in self.stages) if worlds else 1

        def part(count: int, share: float) -> int:
            return max(1, round(count * share))

        stages = (
            replace(s, steps=part(s.steps, steps_share), worlds=part(s.worlds, worlds_share)) for s in self.stages
        )
        return replace(self, stages=tuple(stages), validation_worlds=part(self.validation_worlds, min(worlds_share, 1)))


# The network is fully convolutional, so it can learn most of its job on the middle of the picture, at a sixth the cost.
FULL_SIZE = (Stage(128, 0.4, 2000, 10000, 4, 6e-3), Stage(320, 1.0, 500, 3000, 3, 2e-3))
ABLATION_SIZE = (Stage(96, 1.0, 1000, 3000, 4, 6e-3),)
RECIPES = {
    "paper": Recipe(SkewNetwork, FULL_SIZE, 50, order_losses=True),
    "pair-gru": Recipe(PairGru, ABLATION_SIZE, 100),
    "learned-s1": Recipe(LearnedS1, ABLATION_SIZE, 100),
    "exact-s1": Recipe(PairNetwork, ABLATION_SIZE, 100),
    "skew-s1": Recipe(SkewNetwork, ABLATION_SIZE, 100),
    "ringnav": Recipe(SkewNetwork, ABLATION_SIZE, 100, order_losses=True),
}


@dataclass(frozen=True)
class Trained:
    network: nn.Module
    validation: Windows
    reports: list[list[Report]]  # of each stage


def learn(name: str, recipe: Recipe, wallpapers: Wallpapers, out: Path, seed: int) -> Trained:
    """Every stage is validated on whole pictures of the final size, by the two losses that all variants share."""
    torch.manual_seed(seed)
    network = recipe.network()
    validation = render_windows(wallpapers, (seed, VALIDATION_WORLDS), recipe.validation_worlds, recipe.stages[-1].side)

    def validation_loss() -> Tensor:
        return turn_loss(validation_turns_deg(network, validation), torch.from_numpy(validation.turns_deg))

    def run(stage: Stage) -> list[Report]:
        @cache  # a stage that a previous run finished needs no frames
        def windows() -> Windows:
            return render_windows(wallpapers, (seed, TRAINING_WORLDS, stage.side), stage.worlds, stage.side, stage.crop)

        def loss_at(step: int) -> Tensor:
            batch = windows().batch(stage.batch_windows, np.random.default_rng([seed, step]))
            (turns_deg, ordered_deg), truth_deg = predict(network, batch), torch.from_numpy(batch.turns_deg)
            loss = turn_loss(turns_deg, truth_deg)
            return loss + order_loss(*ordered_deg, truth_deg) if recipe.order_losses and ordered_deg else loss

        schedule = Schedule(stage.steps, stage.learning_rate, seed, reports=10)
        settings = {**asdict(stage), "panoramas": wallpapers.checksum}
        return fit(network, loss_at, validation_loss, schedule, out / f"{name}-{stage.side}.pt", settings)

    return Trained(network, validation, [run(stage) for stage in recipe.stages])


@torch.no_grad()
def validation_turns_deg(network: nn.Module, windows: Windows) -> Tensor:
    return torch.cat([predict(network, windows.part(at, at + 2)).turns_deg for at in range(0, len(windows), 2)])
