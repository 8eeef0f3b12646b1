# cython: language_level=3
"""Finds whether a pair's cells fall into a far layer and a near one, by their parallax. Compiled by Cython."""

import cython
from cython import const_float, declare, pointer
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython.cimports.libc.math import sqrtf
from cython.cimports.ringnavd.heading.tracking.features import visible_square
from cython.cimports.ringnavd.heading.tracking.linear import PerCell
from cython.cimports.ringnavd.heading.tracking.motion import Field
from cython.cimports.ringnavd.heading.tracking.patches import CELLS, Cells

# The gap between the layers, over the spread within them. Depths that vary smoothly give about 3.
MIN_SEPARATION = declare(const_float, 4)
MIN_FAR_CELLS = declare(const_float, 10)


@cython.cfunc
def find_far_layer(cells: pointer[Cells], field: pointer[Field], far: p_f32) -> cython.bint:
    """Sets `far` to 1 for each cell with less than the mean parallax, and to 0 for the rest.

    `field` is what the fitted rotation leaves. Returns whether the two are distinct layers.
    """
    weights = declare(PerCell)
    nearness = declare(PerCell)
    total: f32 = 1e-6
    sum_px: f32 = 1e-9
    i: i32
    for i in range(CELLS):
        information: f32 = cells.xx[i] + cells.yy[i]
        weights[i] = cells.weight[i] * information / (information + 4)
        square: f32 = visible_square(cells, i, field.flow[0][i], field.flow[1][i])
        nearness[i] = sqrtf(square * information / (max(cells.xx[i], cells.yy[i]) + 1e-3))
        total += weights[i]
        sum_px += weights[i] * nearness[i]
    far_cells: f32 = 1e-7
    far_sum: f32 = 0
    near_sum: f32 = 0
    for i in range(CELLS):
        nearness[i] /= nearness[i] + sum_px / total  # under 1, so that a few wild cells do not make a layer
        far[i] = nearness[i] < 0.5
        far_cells += weights[i] * far[i]
        far_sum += weights[i] * far[i] * nearness[i]
        near_sum += weights[i] * (1 - far[i]) * nearness[i]
    far_mean: f32 = far_sum / far_cells
    gap: f32 = near_sum / max(total - far_cells, 1e-3) - far_mean
    spread: f32 = 0
    for i in range(CELLS):
        spread += weights[i] * abs(nearness[i] - far_mean - (1 - far[i]) * gap)
    return far_cells >= MIN_FAR_CELLS and gap > MIN_SEPARATION * spread / total
