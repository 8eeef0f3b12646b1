# cython: language_level=3, cpow=True
"""Fits a pair's matches with an upright wall whose bearing is known. Compiled by Cython.

A cell on the wall has an inverse depth of n . a, for the wall's normal n and the cell's ray a. Its flow is then linear
in the rotation and the translation. A cell that is off the wall still counts across its epipolar line.
"""

import cython
from cython import const_double, const_float, const_int, declare, pointer
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython.cimports.libc.math import M_PI, cosf, sinf, sqrtf
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.ringnavd.heading.tracking.linear import (
    PerCell,
    Vectors,
    at_least,
    cross,
    dot,
    normal_equations,
    solve,
)
from cython.cimports.ringnavd.heading.tracking.motion import (
    EQUATIONS,
    UNKNOWNS,
    MotionNormal,
    MotionRows,
)
from cython.cimports.ringnavd.heading.tracking.patches import CELLS
from cython.cimports.ringnavd.heading.vertical.edges import BLOCK_PX
from cython.cimports.ringnavd.heading.vertical.wall_fit import Fit, Flows, Parts

DEGREES = declare(f32, 180 / M_PI)
FLOOR_PX = declare(const_float, 0.05)  # under each flow's error
OUTLIER = declare(const_float, 2)  # a squared miss, in standard deviations
TELLING_SHARE = declare(const_float, 0.3)  # a cell has a say in flatness if it would show this error in its depth
TURN = declare(const_int, 2)  # of the unknowns: the rotation about each level axis, then the translation
# One over each unknown's prior variance. The tilt stays near the model's, and a vehicle seldom climbs fast.
STIFFNESS = declare(f32[UNKNOWNS], [250_000, 250_000, 1, 400, 400, 4000])
ROUNDS = declare(const_int, 6)
LENIENCE = declare(f32[6], [1e9, 16, 4, 2, 1, 1])  # times `OUTLIER`, in each round
# Times a squared miss along the epipolar line. Much stands before a wall, and little can be seen beyond it.
NEARER = declare(const_float, 3)
FURTHER = declare(const_float, 0.5)


@cython.final
@cython.cclass
class WallFit:
    lens: f32[:, :, :, ::1]
    flows: Flows
    translation: f32[3]  # the model's, in level axes

    def set_lens(self, rays: f32[:, :, :, ::1]) -> None:
        """As `EdgeFinder.set_lens` takes them."""
        self.lens = rays

    def take(
        self,
        matches: f32[:, ::1],
        rays: f32[:, :, ::1],
        rotation: const_double[:, :],
        translation: const_double[:],
        level: const_double[:, :],
    ) -> None:
        """A pair in the order in which it was measured, with the model's motion and the second frame's level axes."""
        own = declare(Flows)  # local, so that the compiler sees that nothing overlaps
        slopes = declare(Vectors[2])
        rows = declare(Vectors[2])
        to_level = declare(f32[3][3])
        through = declare(f32[3][3])
        i: i32
        k: i32
        n: i32
        for k in range(3):
            self.translation[k] = 0
            for n in range(3):
                to_level[k][n] = level[k, n]
                through[k][n] = (
                    level[k, 0] * rotation[0, n] + level[k, 1] * rotation[1, n] + level[k, 2] * rotation[2, n]
                )
                self.translation[k] += level[k, n] * translation[n]
        for i in range(CELLS):
            column: i32 = cython.cast(i32, matches[0, i] + matches[2, i]) // BLOCK_PX
            row: i32 = cython.cast(i32, matches[1, i] + matches[3, i]) // BLOCK_PX
            row, column = max(min(row, self.lens.shape[0] - 1), 0), max(min(column, self.lens.shape[1] - 1), 0)
            near: p_f32 = cython.address(self.lens[row, column, 0, 0])
            for k in range(3):
                slopes[0][k][i], slopes[1][k][i] = near[3 + k] - near[k], near[6 + k] - near[k]
        first = cython.cast(pointer[PerCell], cython.address(rays[0, 0, 0]))
        second = cython.cast(pointer[PerCell], cython.address(rays[1, 0, 0]))
        for i in range(CELLS):
            # Two rows that undo the lens's slopes and are blind along the second ray, times the information's root.
            volume: f32 = 0
            for k in range(3):
                rows[0][k][i], rows[1][k][i] = cross(slopes[1], second, k, i), cross(second, slopes[0], k, i)
                volume += slopes[0][k][i] * rows[0][k][i]
            xx, xy, yy = matches[4, i], matches[5, i], matches[6, i]
            both: f32 = FLOOR_PX * FLOOR_PX * max(xx * yy - xy * xy, 0)
            scale: f32 = 1 / (at_least(volume, 1e-9) * sqrtf(1 + FLOOR_PX * FLOOR_PX * (xx + yy + both)))
            root: f32 = sqrtf(xx + both + 1e-6)
            skew: f32 = xy / root
            rest: f32 = sqrtf(max(yy + both - skew * skew, 0))
            for k in range(3):
                rows[0][k][i] = scale * (root * rows[0][k][i] + skew * rows[1][k][i])
                rows[1][k][i] *= scale * rest
            own.weight[i] = matches[7, i]
        for k in range(3):
            for i in range(CELLS):
                own.rays[k][i] = dot(first, i, through[k])
                own.by_translation[0][k][i] = dot(rows[0], i, to_level[k])
                own.by_translation[1][k][i] = dot(rows[1], i, to_level[k])
        for n in range(2):
            for i in range(CELLS):
                own.left[n][i] = 0
                for k in range(3):
                    own.by_rotation[n][k][i] = cross(own.rays, own.by_translation[n], k, i)
                    own.left[n][i] -= own.by_translation[n][k][i] * own.rays[k][i]
        self.flows = own

    def fit(self, bearing_deg: f32) -> list[tuple[float, float, float, float, float]]:
        """With each of the two walls that have this bearing, modulo a right angle, in the level axes.

        Returns a cost in cells; how many more cells fit no depth at all than with the model's motion; the share that
        are off the wall; and how much further the second frame has turned than by the model, with its sigma.
        """
        flows = cython.address(self.flows)
        depths = declare(PerCell)
        parts = declare(Parts)
        trial = declare(Fit)
        memset(cython.address(trial), 0, cython.sizeof(Fit))
        memset(depths, 0, cython.sizeof(depths))
        memcpy(trial.motion + 3, self.translation, cython.sizeof(self.translation))
        split(flows, depths, trial.motion, cython.address(parts))
        judge(flows, depths, cython.address(parts), cython.address(trial))
        free_misfit: f32 = trial.misfit
        walls = []
        for quarter in range(2):
            place_wall(flows, (bearing_deg + 90 * quarter) / DEGREES, depths)
            memset(trial.motion, 0, cython.sizeof(trial.motion))
            split(flows, depths, trial.motion, cython.address(parts))
            for attempt in range(ROUNDS):
                step(flows, depths, cython.address(parts), LENIENCE[attempt] * OUTLIER, cython.address(trial))
                split(flows, depths, trial.motion, cython.address(parts))
            judge(flows, depths, cython.address(parts), cython.address(trial))
            more_deg, sigma_deg = -trial.motion[TURN] * DEGREES, sqrtf(trial.variance) * DEGREES
            cost = trial.misfit + trial.wall_misfit
            walls.append((cost, trial.misfit - free_misfit, trial.off_share, more_deg, sigma_deg))
        return walls


@cython.cfunc
def place_wall(flows: pointer[Flows], bearing_rad: f32, depths: p_f32) -> cython.void:
    """Each cell's inverse depth, with the wall on the side where most of them are."""
    cosine: f32 = cosf(bearing_rad)
    sine: f32 = sinf(bearing_rad)
    total: f32 = 0
    i: i32
    for i in range(CELLS):
        depths[i] = cosine * flows.rays[0][i] + sine * flows.rays[1][i]
        total += flows.weight[i] * depths[i]
    for i in range(CELLS):
        depths[i] = max(depths[i] if total > 0 else -depths[i], 0)


@cython.cfunc
def split(flows: pointer[Flows], depths: p_f32, motion: p_f32, parts: pointer[Parts]) -> cython.void:
    out = declare(Parts)
    own = declare(f32[UNKNOWNS])
    memcpy(own, motion, cython.sizeof(own))
    i: i32
    for i in range(CELLS):
        x: f32 = dot(flows.by_translation[0], i, own + 3) + 1e-6
        y: f32 = dot(flows.by_translation[1], i, own + 3)
        left_x: f32 = flows.left[0][i] - dot(flows.by_rotation[0], i, own) - depths[i] * x
        left_y: f32 = flows.left[1][i] - dot(flows.by_rotation[1], i, own) - depths[i] * y
        out.parallax[i] = sqrtf(x * x + y * y + 1e-20)
        out.cosine[i], out.sine[i] = x / out.parallax[i], y / out.parallax[i]
        out.along[i] = out.cosine[i] * left_x + out.sine[i] * left_y
        out.across[i] = out.cosine[i] * left_y - out.sine[i] * left_x
    parts[0] = out


@cython.cfunc
def step(flows: pointer[Flows], depths: p_f32, parts: pointer[Parts], outlier: f32, fit: pointer[Fit]) -> cython.void:
    """One robust Gauss-Newton step."""
    rows = declare(MotionRows)
    normal = declare(MotionNormal)
    spare = declare(MotionNormal)
    change = declare(f32[UNKNOWNS])
    x: f32
    y: f32
    i: i32
    k: i32
    for i in range(CELLS):
        along, across, cosine, sine = parts.along[i], parts.across[i], parts.cosine[i], parts.sine[i]
        root: f32 = sqrtf(flows.weight[i]) * outlier / (outlier + across * across)
        on_wall: f32 = outlier / (outlier + (NEARER if along > 0 else FURTHER) * along * along)
        own_depth: f32 = depths[i] + (1 - on_wall * on_wall) * min(max(along / parts.parallax[i], -depths[i]), 3)
        for k in range(3):
            x, y = flows.by_rotation[0][k][i], flows.by_rotation[1][k][i]
            rows[k][i] = root * (cosine * y - sine * x)
            rows[k][CELLS + i] = root * on_wall * (cosine * x + sine * y)
            x, y = flows.by_translation[0][k][i], flows.by_translation[1][k][i]
            rows[3 + k][i] = root * own_depth * (cosine * y - sine * x)
            rows[3 + k][CELLS + i] = root * on_wall * depths[i] * (cosine * x + sine * y)
        rows[UNKNOWNS][i], rows[UNKNOWNS][CELLS + i] = root * across, root * on_wall * along
    memset(normal, 0, cython.sizeof(normal))
    normal_equations(rows[0], UNKNOWNS, EQUATIONS, normal[0])
    for k in range(UNKNOWNS):
        normal[k][k] += STIFFNESS[k]
        normal[k][UNKNOWNS] -= STIFFNESS[k] * fit.motion[k]
    memcpy(spare, normal, cython.sizeof(normal))
    solve(normal[0], UNKNOWNS, change)
    for k in range(UNKNOWNS):
        fit.motion[k] += change[k]
        spare[k][UNKNOWNS] = k == TURN
    solve(spare[0], UNKNOWNS, change)
    fit.variance = abs(change[TURN])


@cython.cfunc
def judge(flows: pointer[Flows], depths: p_f32, parts: pointer[Parts], fit: pointer[Fit]) -> cython.void:
    misfit: f32 = 0
    wall_misfit: f32 = 0
    telling: f32 = 1e-6
    off: f32 = 0
    i: i32
    for i in range(CELLS):
        along, across, parallax = parts.along[i], parts.across[i], depths[i] * parts.parallax[i]
        behind: f32 = min(along + parallax, 0)
        misfit += flows.weight[i] * missed(across * across + behind * behind)
        wall_misfit += flows.weight[i] * missed(across * across + along * along)
        say: f32 = flows.weight[i] * missed(TELLING_SHARE * TELLING_SHARE * parallax * parallax)
        telling += say
        off += say * missed(along * along)
    fit.misfit, fit.wall_misfit, fit.off_share = misfit, wall_misfit, off / telling


@cython.cfunc
@cython.inline
def missed(square: f32) -> f32:
    return square / (square + OUTLIER)
