"""What the network is given. features.py works these out, and a model holds the hash of the table that it learned."""

import hashlib
import math
from typing import Any

CELLS = 192
EQUATIONS = 2 * CELLS  # every cell's equation across its epipolar line, then every cell's along it
SOLUTION = ("rotation",) * 3 + ("minus one",) + ("translation",) * 3  # times an equation's row, it gives the residual
CALIBRATED_LENS_SIGMA, MAX_LENS_SIGMA = 0.007, 0.16  # the range that training covers

# Change a line here whenever its number comes to mean something else. Older weights are then refused.
CELL_FEATURES = {
    "ray_x": "across the picture",
    "ray_y": "down the picture",
    "elevation": "the ray's sine above the horizon",
    "information_across": "how well the flow is known across the epipolar line",
    "information": "and in all",
    "fine_misfit": "of the full-size patch",
    "wide_misfit": "of the half-size patch",
    "contrast": "of the fainter patch",
    "last_step": "of Lucas-Kanade",
    "change": "between the two patches at no shift",
    "flow": "its length",
    "stray": "how far the flow is from the coarse search's",
    "residual_across": "after the first fit",
    "inverse_depth": "in the first fit",
    "parallax": "the translation's flow at an inverse depth of 1",
    "rotation_residual": "after the best pure rotation",
    "weight": "in the first fit",
    "nearby_inverse_depth": "the neighbours' mean",
    "nearby_inliers": "the share of neighbours that fit",
    "nearby_outliers": "the share that are clear but do not fit, or stand still",
    "uprightness": "whether the detail shows flow across or down",
    "cover": "the share of the patch that is masked",
}
PAIR_FEATURES = {
    "parallax": "the translation's length in pixels, which is the unit of the solution",
    "rotation": "its size in pixels",
    "focal_length": "in pixels",
    "tilt_known": "1 or -1",
    "tilt_residual": "how far the first fit is from the reported tilt",
    "forwardness": "the share of the translation that is along the camera's axis",
    "ambiguity": "how far the first fit's rotation is from the best pure one",
    "matched_cells": "how many are clear",
    "cost": "of the first fit, for each of those",
    "support": "the coarse cells that agree with the coarse search's answer",
    "unexplained": "and those that do not",
    "rival": "the support for another answer",
    "still": "the coarse cells that did not change",
    "lens_sigma": "the share by which the lens may be wrong",
    "cleared": "whether still edges were removed",
    "repeated": "the share of clear cells that did not move at all, as when a starved codec skips blocks",
}
# Every input, with its shape, in the order in which they lie in `PairGeometry.packed`.
INPUTS = {
    "cell_features": ((len(CELL_FEATURES), CELLS), CELL_FEATURES),
    "pair_features": ((len(PAIR_FEATURES), 1), PAIR_FEATURES),
    "first_guesses": ((4, CELLS), "the log-odds of trust in a cell's two equations, then the inverse depth in each"),
    "rotation_rows": ((4, EQUATIONS), "the equations' coefficients for the rotation, and their right-hand sides"),
    "translation_rows": ((3, EQUATIONS), "and those for the translation, at an inverse depth of 1"),
    "priors": ((2, len(SOLUTION) ** 2), "normal equations that hold the translation, and the rotation to the tilt"),
    "up": ((1, len(SOLUTION)), "picks the turn about the vertical out of a solution"),
}
INPUT_SHAPES = {name: shape for name, (shape, _) in INPUTS.items()}
PACKED_SIZE = sum(map(math.prod, INPUT_SHAPES.values()))
INPUTS_HASH = hashlib.sha256(repr(INPUTS).encode()).hexdigest()[:16]


def unpack(packed: Any) -> dict[str, Any]:
    """Views of each input, for one pair or a batch, as numpy arrays or as tensors."""
    inputs, start = {}, 0
    for name, shape in INPUT_SHAPES.items():
        inputs[name] = packed[..., start : start + math.prod(shape)].reshape(*packed.shape[:-1], *shape)
        start += math.prod(shape)
    return inputs
