"""The default network. It says which cells to trust and how near they are; least squares does the rest.

Cells run along the last axis, and every layer is a plain matrix product, so that the exported graph is short.
"""

import torch
from torch import Tensor, nn

from ringnavd.heading.tracking.pair_geometry import INPUT_SHAPES

WIDTH, CONTEXT, JUDGE, ROUNDS = 32, 31, 25, 2
CLUES, CELLS = INPUT_SHAPES["clues"]
OVERVIEW = INPUT_SHAPES["overview"][0]
# A solution is (rotation, -1, step), so that its product with an equation's row is that equation's miss. With a huge
# value where the right-hand side meets itself, one row of the inverse of the whole 7x7 matrix is that solution.
PIVOT = 1e9


class Layer(nn.Module):
    def __init__(self, inputs: int, outputs: int, bias: bool = True, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs) * gain / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs, 1)) if bias else None

    def forward(self, columns: Tensor, plus: Tensor | None = None) -> Tensor:
        plus = self.bias if plus is None else plus
        assert plus is not None
        if columns.ndim == 2:
            return torch.addmm(plus, self.weight, columns)
        return torch.baddbmm(plus, self.weight.expand(len(columns), -1, -1), columns)


class Round(nn.Module):
    def __init__(self, first: bool) -> None:
        super().__init__()
        self.gather = Layer(WIDTH + OVERVIEW, CONTEXT)
        self.scatter = Layer(CONTEXT, WIDTH, gain=0.5)
        self.read = Layer(WIDTH, WIDTH, bias=False)
        self.revise = Layer(WIDTH, 4, bias=False, gain=0.05)
        self.believe = Layer(CONTEXT, 2, gain=0.05)
        self.feel = None if first else Layer(2, WIDTH, bias=False)
        self.digest = None if first else Layer(WIDTH, WIDTH, bias=False)

    def forward(
        self, state: Tensor, overview: Tensor, misses: Tensor | None, guesses: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The cells' new state, their new trust and nearness, and how far to believe the two priors."""
        if self.feel and self.digest and misses is not None:
            state = self.feel(misses.tanh(), self.digest(state, state)).relu()
        context = self.gather(torch.cat([state.mean(-1, keepdim=True), overview], -2)).relu()
        state = self.read(state, self.scatter(context)).relu()
        return state, self.revise(state, guesses), self.believe(context).exp()


class TurnNetwork(nn.Module):
    """Takes the inputs of `PairGeometry`, for one pair or a batch."""

    floor: Tensor
    pick: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.embed = Layer(CLUES, WIDTH)
        self.rounds = nn.ModuleList(Round(first=index == 0) for index in range(ROUNDS))
        self.judge = nn.Sequential(Layer(WIDTH + OVERVIEW + 3, JUDGE), nn.ReLU(), Layer(JUDGE, 2, gain=0.3))
        floor = torch.tensor([0.05, 0.05, 0.05, PIVOT, 0.01, 0.01, 0.01]).diag().reshape(49, 1)
        self.register_buffer("floor", floor, persistent=False)
        self.register_buffer("pick", -PIVOT * torch.eye(7)[3:4], persistent=False)

    def forward(
        self,
        clues: Tensor,
        overview: Tensor,
        guesses: Tensor,
        spin_rows: Tensor,
        step_rows: Tensor,
        priors: Tensor,
        up: Tensor,
    ) -> tuple[list[Tensor], Tensor, Tensor]:
        """Each round's solution, the verdict, and each equation's trust.

        The verdict is the log of the turn's expected error in degrees, and the log-odds that the pair matched.
        """
        batch = clues.shape[:-2]
        state, misses, solutions = self.embed(clues).relu(), None, []
        for step in self.rounds:
            state, guesses, beliefs = step(state, overview, misses, guesses)
            log_odds, nearness = torch.split(guesses.reshape(*batch, 2, 2 * CELLS), 1, -2)
            trust = log_odds.sigmoid()
            rows = torch.cat([spin_rows, step_rows * nearness], -2)
            weighted = rows * trust
            prior = (priors.mT @ beliefs + self.floor).reshape(*batch, 7, 7)
            covariance = _inverse(weighted @ weighted.mT + prior)
            solutions.append(self.pick @ covariance)
            misses = (0.3 * (solutions[-1] @ rows)).reshape(*batch, 2, CELLS)
        doubts = torch.cat([up @ covariance, solutions[-1], solutions[0]], -2) @ up.mT
        summary = torch.cat([state.mean(-1, keepdim=True), overview, (doubts.detach().abs() + 1e-3).log()], -2)
        return solutions, self.judge(summary), trust


def _inverse(matrix: Tensor) -> Tensor:
    if torch.onnx.is_in_onnx_export():
        return torch.onnx.ops.symbolic(
            "com.microsoft::Inverse", (matrix,), dtype=matrix.dtype, shape=matrix.shape, version=1
        )
    inverse: Tensor = torch.linalg.inv_ex(matrix).inverse
    return inverse
