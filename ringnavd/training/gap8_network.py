"""The AI-deck's network: like the default one, but half as wide. firmware/core/network.c mirrors it."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from ringnavd.deck import layout
from ringnavd.deck.firmware_tables import Record
from ringnavd.deck.layout import MAX_ACTIVATION, MAX_INVERSE_DEPTH


def _rectified(values: Tensor) -> Tensor:
    return values.clamp(0, MAX_ACTIVATION)


def _limited(values: Tensor, limit: float = MAX_ACTIVATION) -> Tensor:
    return values.clamp(-limit, limit)


class DeckNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.once = nn.ModuleDict({name: nn.Linear(*shape[::-1]) for name, shape in layout.LAYERS.items()})
        self.each_round = nn.ModuleDict(
            {
                f"{name}{index}": nn.Linear(*shape[::-1])
                for name, shape in layout.ROUND_LAYERS.items()
                for index in range(layout.ROUNDS)
            }
        )
        for name, parameter in self.each_round.named_parameters():
            if name.startswith(("revise", "believe")):
                nn.init.normal_(parameter, std=0.01)

    def forward(
        self, features: Tensor, guesses: Tensor, rows: Tensor, parallax: Tensor, overview: Tensor
    ) -> tuple[list[Tensor], Tensor]:
        """Takes a batch of `layout.EVIDENCE`. Gives each round's rotation about x, y and z, and the verdict.

        The verdict is the log of the turn's expected error in degrees, and the log-odds that the pair matched.
        """
        translation_rows, rotation_rows, sides = torch.split(rows.flatten(1, 2), [3, 3, 1], -1)
        parallax = torch.stack([torch.zeros_like(parallax), parallax], -1).flatten(1)[..., None]

        def equations(guesses: Tensor) -> tuple[Tensor, Tensor]:
            inverse_depth = guesses[..., 2:].clamp(0, MAX_INVERSE_DEPTH).flatten(1)[..., None]
            slopes = torch.cat([translation_rows * (inverse_depth / MAX_INVERSE_DEPTH), rotation_rows], -1)
            return slopes, _limited(sides - inverse_depth * parallax, layout.MAX_MISS)

        state, rotations = _rectified(self.once["embed"](features)), []
        change = torch.zeros(len(features), 6, 1)
        slopes, wanted = equations(guesses)
        for index in range(layout.ROUNDS):
            layer = {name: self.each_round[f"{name}{index}"] for name in layout.ROUND_LAYERS}
            context = _rectified(layer["gather"](torch.cat([state.mean(1), overview], -1)))
            felt = nn.functional.softsign(wanted - slopes @ change).reshape(len(features), -1, 2)
            hidden = _rectified(
                layer["read"](torch.cat([state, felt], -1)) + _limited(layer["scatter"](context))[:, None]
            )
            state = _limited(state + layer["write"](hidden))
            guesses = _limited(guesses + layer["revise"](state))
            slopes, wanted = equations(guesses)
            trust = (guesses[..., :2] * math.log(2)).sigmoid().flatten(1)[..., None]
            belief = _limited(layer["believe"](context), layout.MAX_BELIEF).exp2().expand(-1, 3)
            ridge = torch.cat([belief, torch.full_like(belief, layout.ROTATION_RIDGE)], -1).diag_embed()
            weighted = (slopes * trust.square()).mT
            covariance = torch.linalg.inv_ex(weighted @ slopes + ridge).inverse
            change = _limited(covariance @ (weighted @ wanted), layout.MAX_CHANGE)
            rotations.append(change[:, [3, 5, 4]].mT)
        doubts = [(-covariance[:, 5, 5:].abs().log2() - 5) / 4, ((change[:, 5].abs() + 1 / 64).log2() + 3) / 2]
        summary = torch.cat([state.mean(1), overview, torch.cat(doubts, -1).detach()], -1)
        return rotations, self.once["verdict"](_rectified(self.once["judge"](summary))) * math.log(2)

    def as_weights(self) -> Record:
        def table(layer: nn.Module) -> Record:
            joined = torch.column_stack(list(layer.parameters())).detach()
            return np.asarray(np.rint(_limited(joined, layout.MAX_WEIGHT).numpy() * 1024))

        weights = np.zeros((), layout.WEIGHTS)
        for name in layout.LAYERS:
            weights[name] = table(self.once[name])
        for name in layout.ROUND_LAYERS:
            weights[name] = [table(self.each_round[f"{name}{index}"]) for index in range(layout.ROUNDS)]
        return weights
