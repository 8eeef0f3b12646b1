# cython: language_level=3
"""A first estimate of the camera's rotation and translation, for the network to start from. Compiled by Cython.

Sliding sideways looks like turning. The difference shows only across the epipolar lines, and in that no cell can be
behind the camera. The fit has several local minima, so it starts from several directions. See docs/tracking.md.
"""

from typing import Any

import cython
from cython import const_float, const_int, declare, pointer
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython.cimports.libc.math import sqrtf
from cython.cimports.libc.string import memset
from cython.cimports.ringnavd.heading.tracking.linear import dot, norm, normal_equations, solve
from cython.cimports.ringnavd.heading.tracking.motion import (
    EQUATIONS,
    ROTATION_UNKNOWNS,
    STARTS,
    UNKNOWNS,
    Eliminated,
    Field,
    Motion,
    MotionNormal,
    MotionRows,
    Planar,
    RotationNormal,
    RotationRows,
    Split,
    Triple,
    project,
    split_flow,
)
from cython.cimports.ringnavd.heading.tracking.patches import CELLS

# The prior on a cell's inverse depth. It is loose, and matters only where the cell has next to no parallax.
USUAL_INVERSE_DEPTH = declare(const_float, 0.75)
INVERSE_DEPTH_VARIANCE = declare(const_float, 60)
OUTLIER = declare(const_float, 4)  # a squared residual, in standard deviations, beyond which a cell counts for little
TILT_WEIGHT = declare(const_float, 8)  # in cells: enough to settle a plain view, and too little to overrule a good one
DAMPING = declare(const_float, 0.02)  # of a step in the rotation, per squared parallax
SAME_DIRECTION = declare(const_float, 0.9)  # the cosine between two starts that have found the same minimum
MAX_SLIDE_PX = declare(const_float, 70)  # a vehicle turns this far between frames, but does not slide so far
SLIDE_COST_SHARE = declare(const_float, 0.7)  # turns are commoner than slides, so a slide must fit clearly better
HOPELESS = declare(const_float, 1.6)  # times the best cost, after half its steps: such a start is not followed up
RIVAL_COST_SHARE = declare(const_float, 1.15)  # a second reading within this of the first is as good
UNIT_SHARE = declare(const_float, 0.3)  # of the mean parallax, so that the network sees inverse depths of about 3
ROTATION_ROUNDS = declare(const_int, 5)
# Each axis, then four ways ahead. The opposite directions come free, since the first rounds allow negative depths.
DIRECTIONS = declare(Triple[STARTS])
DIRECTIONS = [[1, 0, 0], [0, 1, 0], [0, 0, 1], *([x, y, 0.77] for y in (0.4, -0.4) for x in (0.5, -0.5))]


def fit(field: Field) -> tuple[Any, Any]:
    """The best pure rotation for a small motion, and the best rotation and translation beyond it."""
    pure = declare(Motion)
    full = declare(Motion)
    scale_px: f32 = fit_rotation(cython.address(field), cython.address(pure))
    for axis in range(2):
        for i in range(CELLS):
            field.flow[axis][i] -= dot(field.by_rotation[axis], i, pure.rotation)
    fit_translation(cython.address(field), scale_px, pure.rotation, cython.address(full))
    return pure, full


@cython.cfunc
def set_floor(field: pointer[Field], floor_px: f32) -> cython.void:
    """Add this much error to every flow. A rough fit needs a high floor, or it would take good cells for outliers."""
    variance: f32 = floor_px * floor_px + field.lens_px * field.lens_px
    i: i32
    for i in range(CELLS):
        xx: f32 = field.measured[0][i]
        xy: f32 = field.measured[1][i]
        yy: f32 = field.measured[2][i]
        both: f32 = variance * max(xx * yy - xy * xy, 0)
        share: f32 = 1 / (1 + variance * (xx + yy + both))
        field.trusted[0][i] = (xx + both) * share
        field.trusted[1][i] = xy * share
        field.trusted[2][i] = (yy + both) * share


@cython.cfunc
def fit_rotation(field: pointer[Field], motion: pointer[Motion]) -> f32:
    """The best pure rotation, by reweighted least squares. Returns the usual size of the flow left, in pixels."""
    rows = declare(RotationRows)
    normal = declare(RotationNormal)
    change = declare(f32[ROTATION_UNKNOWNS])
    memset(motion, 0, cython.sizeof(Motion))
    scale_px: f32 = 1
    i: i32
    k: i32
    set_floor(field, scale_px)
    for attempt in range(ROTATION_ROUNDS):
        total: f32 = 1e-3
        sizes: f32 = 0
        # Every cell counts at first, then those within 7 px, then those within twice the usual residual.
        strictness: f32 = 1e-9 if attempt == 0 else 0.25 / (scale_px * scale_px) if attempt > 1 else 0.02
        for i in range(CELLS):
            split: Split = split_flow(field, motion, i)
            across: f32 = split.residual_across
            along: f32 = split.residual_along
            certainty: f32 = field.trusted[0][i] + field.trusted[2][i] + 1e-6
            square_px: f32 = (across * across + along * along) / certainty
            weight: f32 = field.weight[i] / (1 + square_px * strictness)
            total += weight * certainty
            sizes += weight * certainty * sqrtf(square_px)
            root: f32 = sqrtf(weight)
            for k in range(3):
                rows[k][i] = root * project(split.across, field.by_rotation, k, i)
                rows[k][CELLS + i] = root * project(split.along, field.by_rotation, k, i)
            rows[ROTATION_UNKNOWNS][i] = root * across
            rows[ROTATION_UNKNOWNS][CELLS + i] = root * along
        if attempt > 0:
            scale_px = 1.5 * sizes / total + 0.03
        normal_equations(rows[0], ROTATION_UNKNOWNS, EQUATIONS, normal[0])
        for k in range(3):
            normal[k][k] += 1e-3
        solve(normal[0], ROTATION_UNKNOWNS, change)
        for k in range(3):
            motion.rotation[k] += change[k]
        if attempt == ROTATION_ROUNDS // 2:
            set_floor(field, 0.1 + 0.5 * scale_px)
    return scale_px


@cython.cfunc
def fit_translation(field: pointer[Field], scale_px: f32, pure_rotation: p_f32, best: pointer[Motion]) -> cython.void:
    """`field` is what the best pure rotation leaves. The floor under the flows' error sinks as the fit closes in."""
    starts = declare(Motion[STARTS])
    n: i32
    k: i32
    set_floor(field, 0.05 + 0.25 * scale_px)
    for n in range(STARTS):
        for k in range(3):
            starts[n].rotation[k] = 0
            starts[n].translation[k] = DIRECTIONS[n][k] * scale_px
        improve(field, scale_px, starts + n, False, 2)
    set_floor(field, 0.04 + 0.12 * scale_px)
    best.cost = 1e20
    for _ in range(2):
        pick: i32 = 0
        for n in range(STARTS):
            if starts[n].cost < starts[pick].cost:
                pick = n
        for sign in range(-1, 2, 2):
            trial: Motion = starts[pick]
            for k in range(3):
                trial.translation[k] *= sign
            improve(field, scale_px, cython.address(trial), True, 2)
            if trial.cost < HOPELESS * best.cost + 1:
                improve(field, scale_px, cython.address(trial), True, 2)
            if trial.cost < best.cost:
                best[0] = trial
        for n in range(STARTS):  # a flat scene has a second solution, so the next pick must be a different one
            alike: f32 = 0
            for k in range(3):
                alike += starts[n].translation[k] * starts[pick].translation[k]
            if abs(alike) > SAME_DIRECTION * scale_px * scale_px:
                starts[n].cost += 1e6

    # Sliding along a wall looks so like turning that a pure rotation leaves little, and no short slide explains it.
    pitch_px: f32 = pure_rotation[0]
    yaw_px: f32 = pure_rotation[1]
    slide_px: f32 = sqrtf(pitch_px * pitch_px + yaw_px * yaw_px)
    if 2 * scale_px < slide_px < MAX_SLIDE_PX:
        trial = Motion([-pitch_px, -yaw_px, 0], [yaw_px, -pitch_px, 0], 0, 0)
        improve(field, slide_px, cython.address(trial), True, 3)
        if trial.cost < HOPELESS * best.cost:
            improve(field, slide_px, cython.address(trial), True, 2)
        if trial.cost < SLIDE_COST_SHARE * best.cost - 1:
            best[0] = trial
    length_px: f32 = max(scale_px, UNIT_SHARE * best.inverse_depth * norm(best.translation))
    shrink: f32 = length_px / norm(best.translation)
    for k in range(3):
        best.translation[k] *= shrink
    set_floor(field, 0.03 + 0.015 * scale_px)
    improve(field, length_px, best, True, 3)


@cython.cfunc
def try_elsewhere(field: pointer[Field], rotation: p_f32, motion: pointer[Motion]) -> cython.bint:
    """Start again from this much further round, with a translation that makes up for it. Keep it if it fits as well."""
    trial = declare(Motion)
    k: i32
    for k in range(3):
        trial.rotation[k] = rotation[k]
        trial.translation[k] = motion.translation[k] * motion.inverse_depth
    trial.translation[0] -= rotation[1]
    trial.translation[1] += rotation[0]
    length_px: f32 = norm(trial.translation) + 0.01
    improve(field, length_px, cython.address(trial), True, 7)
    fell_back: cython.bint = norm(trial.rotation) < 0.4 * norm(rotation)
    if fell_back or trial.cost > RIVAL_COST_SHARE * motion.cost + 1:
        return False
    shrink: f32 = max(UNIT_SHARE * trial.inverse_depth, norm(motion.translation) / length_px)
    for k in range(3):
        trial.translation[k] *= shrink
    motion[0] = trial
    return True


@cython.cfunc
def improve(
    field: pointer[Field], scale_px: f32, motion: pointer[Motion], in_front: cython.bint, steps: i32
) -> cython.void:
    for _ in range(steps):
        gauss_newton_step(field, scale_px, motion, in_front)


@cython.cfunc
def gauss_newton_step(
    field: pointer[Field], scale_px: f32, motion: pointer[Motion], in_front: cython.bint
) -> cython.void:
    """One robust step, with each cell's inverse depth eliminated. The motion's `cost` is that before the step."""
    rows = declare(MotionRows)
    cells = declare(Eliminated)
    normal = declare(MotionNormal)
    change = declare(f32[UNKNOWNS])
    usual: f32 = USUAL_INVERSE_DEPTH if in_front else 0
    least: f32 = 0 if in_front else -1e9
    cost: f32 = 0
    fitting: f32 = 1e-3
    near: f32 = 0
    i: i32
    k: i32
    for i in range(CELLS):
        split: Split = split_flow(field, motion, i)
        parallax: f32 = split.parallax
        behind: f32 = split.residual_along
        prior_share: f32 = 1 / (1 + INVERSE_DEPTH_VARIANCE * parallax * parallax)
        inverse_depth: f32 = (INVERSE_DEPTH_VARIANCE * parallax * behind + usual) * prior_share
        firm: f32 = sqrtf(prior_share)
        along: f32 = (behind - usual * parallax) * firm
        cells.residual_along[i] = behind if inverse_depth < least else along
        cells.residual_across[i] = split.residual_across
        firm = 1 if inverse_depth < least else firm
        cells.across[0][i], cells.across[1][i] = split.across.x, split.across.y
        cells.along[0][i], cells.along[1][i] = firm * split.along.x, firm * split.along.y
        cells.inverse_depth[i], cells.freedom[i] = max(inverse_depth, least), 1 - prior_share
    for i in range(CELLS):  # a loop of its own, so that the processor can overlap the cells' long chains of roots
        square: f32 = cells.residual_across[i] ** 2 + cells.residual_along[i] ** 2
        inlier: f32 = 1 / sqrtf(1 + square / OUTLIER)
        cost += field.weight[i] * (1 - inlier)
        cells.root[i] = sqrtf(field.weight[i] * inlier) * inlier
        fitting += cells.root[i] * cells.freedom[i]
        near += cells.root[i] * cells.freedom[i] * cells.inverse_depth[i]
    for i in range(CELLS):
        root: f32 = cells.root[i]
        split.across = Planar(root * cells.across[0][i], root * cells.across[1][i])
        split.along = Planar(root * cells.along[0][i], root * cells.along[1][i])
        for k in range(3):
            rows[k][i] = project(split.across, field.by_rotation, k, i)
            rows[k][CELLS + i] = project(split.along, field.by_rotation, k, i)
            rows[3 + k][i] = cells.inverse_depth[i] * project(split.across, field.by_translation, k, i)
            rows[3 + k][CELLS + i] = cells.inverse_depth[i] * project(split.along, field.by_translation, k, i)
        rows[UNKNOWNS][i] = root * cells.residual_across[i]
        rows[UNKNOWNS][CELLS + i] = root * cells.residual_along[i]
    normal_equations(rows[0], UNKNOWNS, EQUATIONS, normal[0])
    motion.inverse_depth = near / fitting

    tilt_residuals = declare(f32[3])
    square = 0
    row: i32
    for row in range(3):
        tilt_residuals[row] = field.tilt[ROTATION_UNKNOWNS][row]
        for k in range(3):
            tilt_residuals[row] -= field.tilt[k][row] * motion.rotation[k]
        square += tilt_residuals[row] * tilt_residuals[row]
    inlier = 1 / sqrtf(1 + square / OUTLIER)
    motion.cost = cost + TILT_WEIGHT * (1 - inlier)
    weight: f32 = TILT_WEIGHT * inlier * inlier * inlier
    for row in range(3):
        for k in range(3):
            for i in range(k, 3):
                normal[k][i] += weight * field.tilt[k][row] * field.tilt[i][row]
            normal[k][UNKNOWNS] += weight * field.tilt[k][row] * tilt_residuals[row]

    stiffness: f32 = 1 / (scale_px * scale_px)
    firmest: f32 = (normal[3][3] + normal[4][4] + normal[5][5]) * stiffness
    for k in range(3):
        normal[k][k] += DAMPING * stiffness
        normal[3 + k][3 + k] += stiffness
        for i in range(k, 3):  # the translation's length cannot be known, so hold it
            normal[3 + k][3 + i] += firmest * motion.translation[k] * motion.translation[i]
    solve(normal[0], UNKNOWNS, change)
    length: f32 = 1e-12
    for k in range(3):
        motion.rotation[k] += change[k]
        motion.translation[k] += change[3 + k]
        length += motion.translation[k] * motion.translation[k]
    for k in range(3):
        motion.translation[k] *= scale_px / sqrtf(length)
