# cython: language_level=3
"""Works out the network's inputs, which inputs.py names. Compiled by Cython.

The numbers in the features only bring each to a range of about -2 to 2. The weights have learned them, so changing one
means changing its line in inputs.py, and training again.
"""

from typing import Any

import cython
from cython import const_float, declare, pointer
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython.cimports.libc.math import log, sqrtf
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.ringnavd.heading.tracking.features import (
    RIGHT_SIDE,
    TRANSLATION,
    Inputs,
    PaddedCells,
    Pair,
    PairFeatures,
    visible_square,
)
from cython.cimports.ringnavd.heading.tracking.linear import at_least, norm
from cython.cimports.ringnavd.heading.tracking.motion import Split, project, split_flow
from cython.cimports.ringnavd.heading.tracking.patches import CELLS, COLUMNS

# The equation along the epipolar line fades as parallax grows, since the inverse depth can then absorb its residual.
DEPTH_FREEDOM = declare(const_float, 0.05)
REPEATED_PX = declare(const_float, 0.003)  # a sensor's noise alone moves a cell further


def named(packed: f32[::1]) -> Any:
    """Packed inputs as nested dictionaries, by the names that the compiled code gives them."""
    if packed.nbytes != cython.sizeof(Inputs):
        raise ValueError(f"the inputs take {cython.sizeof(Inputs)} bytes, not {packed.nbytes}")
    return cython.cast(pointer[Inputs], cython.address(packed[0]))[0]


@cython.cfunc
def describe(pair: pointer[Pair], inputs: pointer[Inputs]) -> cython.void:
    out = declare(Inputs)  # local, so that the compiler sees that nothing overlaps
    cells = cython.address(pair.cells)
    field = cython.address(pair.field)
    cell = cython.address(out.cell_features)
    i: i32
    k: i32
    memcpy(pair.pure.translation, pair.motion.translation, cython.sizeof(pair.pure.translation))
    scale_px: f32 = norm(pair.motion.translation)
    up_x: f32 = pair.ups[1][0]
    up_y: f32 = pair.ups[1][1]
    up_z: f32 = pair.ups[1][2]
    for i in range(CELLS):
        split: Split = split_flow(field, cython.address(pair.motion), i)
        pure: Split = split_flow(field, cython.address(pair.pure), i)
        parallax: f32 = split.parallax
        across: f32 = split.residual_across
        firm: f32 = 1 / sqrtf(1 + DEPTH_FREEDOM * parallax * parallax)
        pull: f32 = 4 * parallax * split.residual_along + 1.5
        inverse_depth: f32 = min(max(pull / (4 * parallax * parallax + 1), -3), 12)
        behind: f32 = min(split.residual_along, 0)
        residual: f32 = across * across + behind * behind
        certainty: f32 = field.trusted[0][i] + field.trusted[2][i]
        usable: f32 = field.weight[i] * certainty / (certainty + 1 / (0.3 + 0.1 * scale_px * scale_px))
        inlier: f32 = usable / (1 + residual / 4)
        out.first_guesses[0][i] = out.first_guesses[0][CELLS + i] = 3 * field.weight[i] / (1 + residual / 6) - 3
        out.first_guesses[1][i] = out.first_guesses[1][CELLS + i] = max(inverse_depth, 0)
        for k in range(3):
            out.rotation_rows[k][i] = scale_px * project(split.across, field.by_rotation, k, i)
            out.rotation_rows[k][CELLS + i] = scale_px * firm * project(split.along, field.by_rotation, k, i)
            out.translation_rows[k][i] = scale_px * project(split.across, field.by_translation, k, i)
            out.translation_rows[k][CELLS + i] = scale_px * firm * project(split.along, field.by_translation, k, i)
        out.rotation_rows[RIGHT_SIDE][i] = across
        out.rotation_rows[RIGHT_SIDE][CELLS + i] = firm * split.residual_along

        stray: f32 = visible_square(cells, i, cells.dx[i] - cells.model_dx[i], cells.dy[i] - cells.model_dy[i])
        stuck: f32 = at_least(cells.still_likeness[i] - 0.5, 0)
        cell.ray_x[i] = 2 * pair.rays[1][0][i]
        cell.ray_y[i] = 2 * pair.rays[1][1][i]
        cell.elevation[i] = 2 * (up_x * pair.rays[1][0][i] + up_y * pair.rays[1][1][i] + up_z * pair.rays[1][2][i])
        cell.information_across[i] = squash(square(split.across.x) + square(split.across.y), 10)
        cell.information[i] = squash(cells.xx[i] + cells.yy[i], 30)
        cell.fine_misfit[i] = squash(cells.fine_misfit[i], 0.08)
        cell.wide_misfit[i] = squash(cells.wide_misfit[i], 0.08)
        cell.contrast[i] = squash(square(cells.contrast[i]), 900)
        cell.last_step[i] = squash(square(cells.last_step[i]), 0.05)
        cell.change[i] = squash(max(1 - cells.still_likeness[i], 0), 0.1)
        cell.flow[i] = squash(visible_square(cells, i, cells.dx[i], cells.dy[i]), 1)
        cell.stray[i] = squash(stray, 4)
        cell.residual_across[i] = squash(across * across, 2)
        cell.inverse_depth[i] = 0.4 * inverse_depth - 0.6
        cell.parallax[i] = squash(parallax * parallax, 9)
        cell.rotation_residual[i] = squash(square(pure.residual_across) + square(pure.residual_along), 4)
        cell.weight[i] = 3 * field.weight[i] - 2
        cell.nearby_inverse_depth[i] = 0.4 * inverse_depth * inlier
        cell.nearby_inliers[i] = inlier
        cell.nearby_outliers[i] = usable - inlier + 0.6 * stuck * (1 - field.weight[i])
        cell.uprightness[i] = 1.5 * (cells.xx[i] - cells.yy[i]) / (cells.xx[i] + cells.yy[i] + 0.1)
        cell.cover[i] = 3 * cells.cover[i]
    average_neighbours(cell.nearby_inverse_depth)
    average_neighbours(cell.nearby_inliers)
    average_neighbours(cell.nearby_outliers)
    for i in range(CELLS):
        cell.nearby_inverse_depth[i] = cell.nearby_inverse_depth[i] / (cell.nearby_inliers[i] + 0.02) - 0.6
        cell.nearby_inliers[i] = 4 * cell.nearby_inliers[i] - 1.5
        cell.nearby_outliers[i] = 8 * cell.nearby_outliers[i] - 1
    describe_pair(pair, scale_px, cython.address(out.pair_features))
    set_priors(pair, scale_px, cython.address(out))
    inputs[0] = out


@cython.cfunc
def describe_pair(pair: pointer[Pair], scale_px: f32, out: pointer[PairFeatures]) -> cython.void:
    coarse = cython.address(pair.coarse)
    square_rad: f32 = max(3 - pair.rotation[0][0] - pair.rotation[1][1] - pair.rotation[2][2], 0)
    out.parallax = log(scale_px) / 1.5
    out.rotation = log(square_rad * square(pair.focal_px) + 0.3) / 4 - 1
    out.focal_length = 2 * log(pair.focal_px / 230)
    out.tilt_known = 2 * pair.tilt_known - 1
    out.tilt_residual = log(norm(pair.field.tilt[RIGHT_SIDE]) + 0.03) * pair.tilt_known / 1.5
    out.forwardness = 3 * abs(pair.motion.translation[2]) / scale_px - 1.5
    out.ambiguity = log(norm(pair.pure.rotation) / scale_px + 0.1)
    out.matched_cells = log(pair.matched_cells + 1) - 3.5
    out.cost = log((pair.motion.cost + 0.3) / (pair.matched_cells + 1)) + 1.5
    out.support = log(coarse.support + 0.5) - 2
    out.unexplained = log(coarse.unexplained + 0.5) - 1
    out.rival = 3 * coarse.rival / (coarse.support + 1)
    out.still = log(coarse.still + 0.5) - 1.5
    out.lens_sigma = log(pair.lens_sigma / 0.01) / 1.5
    out.cleared = 2 * coarse.cleared - 0.3
    cells = cython.address(pair.cells)
    clear: f32 = 1
    repeated: f32 = 0
    i: i32
    for i in range(CELLS):
        is_clear: f32 = cells.xx[i] + cells.yy[i] > 4
        clear += is_clear
        repeated += is_clear * (square(cells.dx[i]) + square(cells.dy[i]) < square(REPEATED_PX))
    out.repeated = 3 * sqrtf(repeated / clear)


@cython.cfunc
def set_priors(pair: pointer[Pair], scale_px: f32, out: pointer[Inputs]) -> cython.void:
    memset(out.priors, 0, cython.sizeof(out.priors))
    memset(out.up, 0, cython.sizeof(out.up))
    k: i32
    for k in range(3):
        out.up[k] = pair.ups[1][k]
        out.priors[0][TRANSLATION + k][TRANSLATION + k] = 1
        out.priors[0][RIGHT_SIDE][TRANSLATION + k] = pair.motion.translation[k] / scale_px
        out.priors[0][TRANSLATION + k][RIGHT_SIDE] = pair.motion.translation[k] / scale_px
        for row in range(RIGHT_SIDE + 1):
            for column in range(RIGHT_SIDE + 1):
                units: f32 = (scale_px if row < RIGHT_SIDE else 1) * (scale_px if column < RIGHT_SIDE else 1)
                out.priors[1][row][column] += units * pair.field.tilt[row][k] * pair.field.tilt[column][k]


@cython.cfunc
@cython.inline
def square(value: f32) -> f32:
    return value * value


@cython.cfunc
@cython.inline
def squash(value: f32, middle: f32) -> f32:
    """Like a logarithm that levels off at -2 and 2, but quicker."""
    root: f32 = sqrtf(value / middle + 1e-9)
    return 2 * (root - 1) / (root + 1)


@cython.cfunc
def average_neighbours(values: p_f32) -> cython.void:
    sums = declare(PaddedCells)
    i: i32
    memset(sums, 0, cython.sizeof(sums))
    for i in range(CELLS):
        left: f32 = values[i - 1] if i % COLUMNS > 0 else 0
        right: f32 = values[i + 1] if i % COLUMNS < COLUMNS - 1 else 0
        sums[COLUMNS + i] = left + values[i] + right
    for i in range(CELLS):
        values[i] = (sums[i] + sums[COLUMNS + i] + sums[2 * COLUMNS + i] - values[i]) / 8
