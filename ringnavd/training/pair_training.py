"""What the default network and the AI-deck's share: their loss, and how they are fitted to labelled pairs."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from ringnavd.training.training_loop import Schedule, Settings, fit

BATCH = 64
ROUND_WEIGHTS = (0.15, 1.0)


def fit_to_pairs(
    network: nn.Module,
    loss_of: Callable[[Tensor], Tensor],
    pair_count: int,
    validation_share: float,
    schedule: Schedule,
    checkpoint: Path,
    recipe: Settings,
) -> None:
    """`loss_of` takes the indices of a batch. The first pairs are held out, so their worlds are never trained on."""
    held = max(round(pair_count * validation_share), 1)

    def loss_at(_step: int) -> Tensor:
        return loss_of(torch.randint(held, pair_count, (BATCH,)))

    def validation_loss() -> float:
        return sum(float(loss_of(picks)) * len(picks) for picks in torch.split(torch.arange(held), BATCH)) / held

    fit(network, loss_at, validation_loss, schedule, checkpoint, recipe)


def answer_loss(solutions: list[Tensor], verdict: Tensor, labels: Tensor) -> Tensor:
    """A solution a round, each (batch, 1, 3 or more) with the spin first. The verdict is (batch, 2)."""
    correction_deg, up, unit_deg, size_deg, textured = torch.split(labels, [3, 3, 1, 1, 1], 1)
    misses_deg = torch.cat(solutions, 1)[..., :3] * unit_deg[..., None] - correction_deg[:, None]
    turn_misses_deg = (misses_deg * up[:, None]).sum(2).abs()
    # Errors count in proportion up to what a good answer would have, and less and less beyond.
    fair_deg = 0.02 + 0.01 * size_deg + 0.15 * unit_deg
    costs = (turn_misses_deg / fair_deg).log1p() + 0.3 * (misses_deg.norm(dim=2) / fair_deg).log1p()
    accuracy = (costs * textured * (size_deg < 50)) @ torch.tensor(ROUND_WEIGHTS)

    miss_deg = turn_misses_deg[:, -1:].detach()
    matched = textured * (misses_deg[:, -1].norm(dim=1, keepdim=True) < 2.5 + 0.15 * size_deg.clamp(max=30))
    log_error, log_odds = torch.split(verdict, 1, 1)
    surprise = (log_error + (miss_deg + 1e-3) * (-log_error).exp()) * matched
    mistaken = nn.functional.binary_cross_entropy_with_logits(log_odds, matched)
    return torch.stack([accuracy.mean(), 0.1 * surprise.mean(), 0.4 * mistaken]).sum()
