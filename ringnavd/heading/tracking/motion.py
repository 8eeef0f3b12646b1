# cython: language_level=3
"""A first estimate of the camera's rotation and step, for the network to start from. Compiled by Cython.

Sliding sideways looks like turning. The difference shows only across the lines on which the step moves each cell, and
in that no cell can be behind the camera. The fit has several local minima, so it starts from several directions.
"""

import cython
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython import pointer
from cython.cimports.libc.math import sqrtf
from cython.cimports.libc.string import memset
from cython.cimports.ringnavd.heading.tracking.linear import normal_equations, solve
from cython.cimports.ringnavd.heading.tracking.motion import Field, Motion, PerCell, PerEquation, Split, project
from cython.cimports.ringnavd.heading.tracking.patches import CELLS

USUAL_NEARNESS = cython.declare(cython.const[cython.float], 0.75)
NEARNESS_VARIANCE = cython.declare(cython.const[cython.float], 60)
OUTLIER = cython.declare(cython.const[cython.float], 4)  # a squared miss, in standard deviations
TILT_WEIGHT = cython.declare(cython.const[cython.float], 8)  # in cells
MAX_SLIDE_PX = cython.declare(cython.const[cython.float], 70)
STARTS = cython.declare(cython.const[cython.int], 7)


@cython.cfunc
def set_floor(field: pointer[Field], floor_px: f32) -> cython.void:
    variance: f32 = floor_px * floor_px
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
def split_flow(field: pointer[Field], motion: pointer[Motion], split: pointer[Split]) -> cython.void:
    m: Motion = motion[0]
    out = cython.declare(Split)  # local, so that the compiler sees that nothing overlaps
    i: i32
    for i in range(CELLS):
        px: f32 = dot(field.slide[0], i, m.step) + 1e-6
        py: f32 = dot(field.slide[1], i, m.step)
        ex: f32 = field.flow[0][i] - dot(field.spin[0], i, m.spin)
        ey: f32 = field.flow[1][i] - dot(field.spin[1], i, m.spin)
        xx: f32 = field.trusted[0][i]
        xy: f32 = field.trusted[1][i]
        yy: f32 = field.trusted[2][i]
        slack: f32 = 1e-4 * (xx + yy) + 1e-9
        xx += slack
        yy += slack
        qx: f32 = xx * px + xy * py
        qy: f32 = xy * px + yy * py
        square: f32 = max(px * qx + py * qy, 1e-24)
        share: f32 = 1 / sqrtf(square)
        across: f32 = sqrtf(max(xx * yy - xy * xy, 1e-24)) * share
        out.across[0][i] = -py * across
        out.across[1][i] = px * across
        out.along[0][i] = qx * share
        out.along[1][i] = qy * share
        out.parallax[i] = square * share
        out.miss_across[i] = (px * ey - py * ex) * across
        out.miss_along[i] = (qx * ex + qy * ey) * share
    split[0] = out


@cython.cfunc
def fit_rotation(field: pointer[Field], motion: pointer[Motion]) -> f32:
    """The best pure rotation. Returns the usual size of the flow that it leaves, in pixels."""
    split = cython.declare(Split)
    rows = cython.declare(PerEquation[4])
    normal = cython.declare(cython.float[12])
    change = cython.declare(cython.float[3])
    memset(motion, 0, cython.sizeof(Motion))
    floor_px: f32 = 1
    scale_px: f32 = 1
    i: i32
    k: i32
    set_floor(field, floor_px)
    for attempt in range(5):
        split_flow(field, motion, cython.address(split))
        total: f32 = 1e-3
        sizes: f32 = 0
        reach: f32 = 1e-9 if attempt == 0 else 0.25 / (scale_px * scale_px) if attempt > 1 else 0.02
        for i in range(CELLS):
            miss: f32 = split.miss_across[i] * split.miss_across[i] + split.miss_along[i] * split.miss_along[i]
            certainty: f32 = field.trusted[0][i] + field.trusted[2][i] + 1e-6
            miss_px: f32 = miss / certainty
            weight: f32 = field.weight[i] / (1 + miss_px * reach)
            total += weight * certainty
            sizes += weight * certainty * sqrtf(miss_px)
            root: f32 = sqrtf(weight)
            for k in range(3):
                rows[k][i] = root * project(split.across, field.spin, k, i)
                rows[k][CELLS + i] = root * project(split.along, field.spin, k, i)
            rows[3][i] = root * split.miss_across[i]
            rows[3][CELLS + i] = root * split.miss_along[i]
        if attempt > 0:
            scale_px = 1.5 * sizes / total + 0.03
        normal_equations(rows[0], 3, 2 * CELLS, normal)
        for k in range(3):
            normal[5 * k] += 1e-3
        solve(normal, 3, change)
        for k in range(3):
            motion.spin[k] += change[k]
        if attempt == 2:
            set_floor(field, 0.1 + 0.5 * scale_px)
    return scale_px


@cython.cfunc
def search_step(field: pointer[Field], scale_px: f32, pure_spin: p_f32, best: pointer[Motion]) -> cython.void:
    """`field` is what the best pure rotation leaves. The step's length is about the parallax, in pixels."""
    starts = cython.declare(Motion[7])
    ways = cython.declare(
        cython.float[21],
        [1, 0, 0, 0, 1, 0, 0, 0, 1, 0.5, 0.4, 0.77, -0.5, 0.4, 0.77, 0.5, -0.4, 0.77, -0.5, -0.4, 0.77],
    )
    n: i32
    k: i32
    set_floor(field, 0.05 + 0.25 * scale_px)
    for n in range(STARTS):
        for k in range(3):
            starts[n].spin[k] = 0
            starts[n].step[k] = ways[3 * n + k] * scale_px
        improve(field, scale_px, starts + n, False)
        improve(field, scale_px, starts + n, False)
    set_floor(field, 0.04 + 0.12 * scale_px)
    best.cost = 1e30
    for _ in range(2):
        pick: i32 = 0
        for n in range(STARTS):
            if starts[n].cost < starts[pick].cost:
                pick = n
        for sign in range(-1, 2, 2):
            trial: Motion = starts[pick]
            for k in range(3):
                trial.step[k] *= sign
            for _attempt in range(4):
                improve(field, scale_px, cython.address(trial), True)
            if trial.cost < best.cost:
                best[0] = trial
        for n in range(STARTS):  # a flat scene has a second solution, so the next pick must be a different one
            alike: f32 = 0
            for k in range(3):
                alike += starts[n].step[k] * starts[pick].step[k]
            if abs(alike) > 0.9 * scale_px * scale_px:
                starts[n].cost += 1e6

    # Sliding along a wall looks so like turning that a pure rotation leaves little, and no small step explains it.
    slide_px: f32 = sqrtf(pure_spin[0] * pure_spin[0] + pure_spin[1] * pure_spin[1])
    if 2 * scale_px < slide_px < MAX_SLIDE_PX:
        trial = Motion([-pure_spin[0], -pure_spin[1], 0], [pure_spin[1], -pure_spin[0], 0], 0, 0)
        for _attempt in range(5):
            improve(field, slide_px, cython.address(trial), True)
        if trial.cost < 0.7 * best.cost - 1:
            best[0] = trial
    length_px: f32 = max(scale_px, 0.3 * best.nearness * norm(best.step))
    shrink: f32 = length_px / norm(best.step)
    for k in range(3):
        best.step[k] *= shrink
    set_floor(field, 0.03 + 0.015 * scale_px)
    for _ in range(3):
        improve(field, length_px, best, True)


@cython.cfunc
def try_elsewhere(field: pointer[Field], spin: p_f32, motion: pointer[Motion]) -> cython.bint:
    """Start again from this much further round, with a step that makes up for it. Keep it if it fits as well."""
    trial = cython.declare(Motion)
    k: i32
    for k in range(3):
        trial.spin[k] = spin[k]
        trial.step[k] = motion.step[k] * motion.nearness
    trial.step[0] -= spin[1]
    trial.step[1] += spin[0]
    length_px: f32 = norm(trial.step) + 0.01
    for _ in range(7):
        improve(field, length_px, cython.address(trial), True)
    if trial.cost > 1.15 * motion.cost + 1 or norm(trial.spin) < 0.4 * norm(spin):
        return False
    shrink: f32 = max(0.3 * trial.nearness, norm(motion.step) / length_px)
    for k in range(3):
        trial.step[k] *= shrink
    motion[0] = trial
    return True


@cython.cfunc
def norm(vector: p_f32) -> f32:
    return sqrtf(vector[0] * vector[0] + vector[1] * vector[1] + vector[2] * vector[2])


@cython.cfunc
@cython.inline
def dot(vectors: pointer[PerCell], i: i32, other: p_f32) -> f32:
    return vectors[0][i] * other[0] + vectors[1][i] * other[1] + vectors[2][i] * other[2]


@cython.cfunc
def improve(field: pointer[Field], scale_px: f32, motion: pointer[Motion], in_front: cython.bint) -> cython.void:
    """One robust Gauss-Newton step, with each cell's nearness left free. `cost` is that before the step."""
    split = cython.declare(Split)
    rows = cython.declare(PerEquation[7])
    normal = cython.declare(cython.float[42])
    change = cython.declare(cython.float[6])
    split_flow(field, motion, cython.address(split))
    usual: f32 = USUAL_NEARNESS if in_front else 0
    least: f32 = 0 if in_front else -1e9
    cost: f32 = 0
    fitting: f32 = 1e-3
    near: f32 = 0
    i: i32
    k: i32
    for i in range(CELLS):
        parallax: f32 = split.parallax[i]
        looseness: f32 = 1 / (1 + NEARNESS_VARIANCE * parallax * parallax)
        nearness: f32 = (NEARNESS_VARIANCE * parallax * split.miss_along[i] + usual) * looseness
        firm: f32 = sqrtf(looseness)
        along: f32 = (split.miss_along[i] - usual * parallax) * firm
        behind: f32 = split.miss_along[i]
        along = behind if nearness < least else along
        firm = 1 if nearness < least else firm
        nearness = max(nearness, least)
        inlier: f32 = 1 / sqrtf(1 + (split.miss_across[i] * split.miss_across[i] + along * along) / OUTLIER)
        cost += field.weight[i] * (1 - inlier)
        root: f32 = sqrtf(field.weight[i] * inlier) * inlier
        fitting += root * (1 - looseness)
        near += root * (1 - looseness) * nearness
        for k in range(3):
            rows[k][i] = root * project(split.across, field.spin, k, i)
            rows[k][CELLS + i] = root * firm * project(split.along, field.spin, k, i)
            rows[3 + k][i] = root * nearness * project(split.across, field.slide, k, i)
            rows[3 + k][CELLS + i] = root * firm * nearness * project(split.along, field.slide, k, i)
        rows[6][i] = root * split.miss_across[i]
        rows[6][CELLS + i] = root * along
    normal_equations(rows[0], 6, 2 * CELLS, normal)
    motion.nearness = near / fitting
    motion.cost = cost + add_tilt(field, motion, normal)

    stiffness: f32 = 1 / (scale_px * scale_px)
    firmest: f32 = (normal[24] + normal[32] + normal[40]) * stiffness
    for k in range(3):
        normal[8 * k] += 0.02 * stiffness
        normal[8 * (3 + k)] += stiffness
        for i in range(k, 3):  # the step's length cannot be known, so hold it
            normal[7 * (3 + k) + 3 + i] += firmest * motion.step[k] * motion.step[i]
    solve(normal, 6, change)
    length: f32 = 1e-12
    for k in range(3):
        motion.spin[k] += change[k]
        motion.step[k] += change[3 + k]
        length += motion.step[k] * motion.step[k]
    for k in range(3):
        motion.step[k] *= scale_px / sqrtf(length)


@cython.cfunc
def add_tilt(field: pointer[Field], motion: pointer[Motion], normal: p_f32) -> f32:
    misses = cython.declare(cython.float[3])
    square: f32 = 0
    row: i32
    i: i32
    k: i32
    for row in range(3):
        misses[row] = field.tilt[3][row]
        for k in range(3):
            misses[row] -= field.tilt[k][row] * motion.spin[k]
        square += misses[row] * misses[row]
    inlier: f32 = 1 / sqrtf(1 + square / OUTLIER)
    weight: f32 = TILT_WEIGHT * inlier * inlier * inlier
    for row in range(3):
        for k in range(3):
            for i in range(k, 3):
                normal[7 * k + i] += weight * field.tilt[k][row] * field.tilt[i][row]
            normal[7 * k + 6] += weight * field.tilt[k][row] * misses[row]
    return TILT_WEIGHT * (1 - inlier)
