"""The default network. It says which cells to trust and how near they are; least squares does the rest.

Cells run along the last axis, and every layer is a plain matrix product, so that the exported graph is short.
"""

import torch
from torch import Tensor, nn

from ringnavd.heading.tracking.inputs import CELL_FEATURES, CELLS, EQUATIONS, PAIR_FEATURES, SOLUTION

WIDTH, CONTEXT, JUDGE, ROUNDS = 32, 31, 23, 2
SIZE = len(SOLUTION)
# With a huge value where the right-hand side meets itself, one row of the whole matrix's inverse is the solution.
PIVOT = 1e9
FLOORS = {"rotation": 0.05, "minus one": PIVOT, "translation": 0.01}  # keep the matrix invertible with no cell trusted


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
        self.gather = Layer(WIDTH + len(PAIR_FEATURES), CONTEXT)
        self.scatter = Layer(CONTEXT, WIDTH, gain=0.5)
        self.read = Layer(WIDTH, WIDTH, bias=False)
        self.revise = Layer(WIDTH, 4, bias=False, gain=0.05)
        self.believe = Layer(CONTEXT, 2, gain=0.05)
        self.feel = None if first else Layer(2, WIDTH, bias=False)
        self.digest = None if first else Layer(WIDTH, WIDTH, bias=False)

    def forward(
        self, state: Tensor, pair_features: Tensor, residuals: Tensor | None, guesses: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The cells' new state, their new trust and inverse depth, and how far to believe the two priors."""
        if self.feel and self.digest and residuals is not None:
            state = self.feel(residuals.tanh(), self.digest(state, state)).relu()
        context = self.gather(torch.cat([state.mean(-1, keepdim=True), pair_features], -2)).relu()
        state = self.read(state, self.scatter(context)).relu()
        return state, self.revise(state, guesses), self.believe(context).exp()


class TurnNetwork(nn.Module):
    """Takes the inputs of `PairGeometry`, for one pair or a batch."""

    floor: Tensor
    pick: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.embed = Layer(len(CELL_FEATURES), WIDTH)
        self.rounds = nn.ModuleList(Round(first=index == 0) for index in range(ROUNDS))
        self.judge = nn.Sequential(Layer(WIDTH + len(PAIR_FEATURES) + 3, JUDGE), nn.ReLU(), Layer(JUDGE, 2, gain=0.3))
        floor = torch.tensor([FLOORS[part] for part in SOLUTION]).diag().reshape(-1, 1)
        self.register_buffer("floor", floor, persistent=False)
        self.register_buffer("pick", -PIVOT * torch.eye(SIZE)[[SOLUTION.index("minus one")]], persistent=False)

    def forward(
        self,
        cell_features: Tensor,
        pair_features: Tensor,
        first_guesses: Tensor,
        rotation_rows: Tensor,
        translation_rows: Tensor,
        priors: Tensor,
        up: Tensor,
    ) -> tuple[list[Tensor], Tensor, Tensor]:
        """Each round's solution, the verdict, and each equation's trust.

        The verdict is the log of the turn's expected error in degrees, and the log-odds that the pair matched.
        """
        batch = cell_features.shape[:-2]
        state, residuals, solutions = self.embed(cell_features).relu(), None, []
        guesses = first_guesses
        for step in self.rounds:
            state, guesses, beliefs = step(state, pair_features, residuals, guesses)
            log_odds, inverse_depth = torch.split(guesses.reshape(*batch, 2, EQUATIONS), 1, -2)
            trust = log_odds.sigmoid()
            rows = torch.cat([rotation_rows, translation_rows * inverse_depth], -2)
            weighted = rows * trust
            prior = (priors.mT @ beliefs + self.floor).reshape(*batch, SIZE, SIZE)
            covariance = _inverse(weighted @ weighted.mT + prior)
            solutions.append(self.pick @ covariance)
            residuals = (0.3 * (solutions[-1] @ rows)).reshape(*batch, 2, CELLS)
        doubts = torch.cat([up @ covariance, solutions[-1], solutions[0]], -2) @ up.mT
        summary = torch.cat([state.mean(-1, keepdim=True), pair_features, (doubts.detach().abs() + 1e-3).log()], -2)
        return solutions, self.judge(summary), trust


def _inverse(matrix: Tensor) -> Tensor:
    if torch.onnx.is_in_onnx_export():
        return torch.onnx.ops.symbolic(
            "com.microsoft::Inverse", (matrix,), dtype=matrix.dtype, shape=matrix.shape, version=1
        )
    inverse: Tensor = torch.linalg.inv_ex(matrix).inverse
    return inverse
