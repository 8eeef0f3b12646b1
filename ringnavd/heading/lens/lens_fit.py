# cython: language_level=3
"""What the matches of a pair of frames say about the lens. Compiled by Cython; docs/estimator.md derives it."""

from typing import Any

import cython
import numpy as np
from cython import double as f64
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython import pointer
from cython.cimports.libc.math import expf, logf, sqrtf
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.ringnavd.heading.lens.lens_fit import (
    EQUATIONS,
    LENS,
    MAX_PAIRS,
    PARAMETERS,
    ROTATION,
    TERMS,
    TRANSLATION,
    UNKNOWNS,
    ExpansionRows,
    FlowJacobian,
    Flows,
    Lens,
    Matches,
    Motion,
    MotionChange,
    Normal,
    Pairs,
    Rays,
    Rows,
    Terms,
    WideNormal,
)
from cython.cimports.ringnavd.heading.tracking.linear import (
    PerCell,
    Vectors,
    at_least,
    dot,
    normal_equations,
    rotate_further,
    solve,
)
from cython.cimports.ringnavd.heading.tracking.patches import CELLS

SLOTS = MAX_PAIRS
NUDGE = cython.declare(cython.const[cython.float], 0.004)  # of a lens parameter, for derivatives in single precision
UNEVEN_SHARE = cython.declare(cython.const[cython.float], 0.1)  # of an expansion's squared flow
FLOW_SHARE = cython.declare(cython.const[cython.float], 0.004)  # of a flow, by which our four numbers miss a real lens
HELD = cython.declare(cython.const[cython.float], 1e14)
DAMPING = cython.declare(cython.const[cython.float], 30)  # holds a motion that the cells cannot see to 0.2 radians
FIRST_FLOOR_PX = cython.declare(cython.const[cython.float], 0.5)
DEPTH_VARIANCE = cython.declare(cython.const[cython.float], 0.2)  # of the inverse depth, whose mean is 1
SHARED_CELLS = cython.declare(cython.const[cython.float], 10)  # lie on one surface, so their depths are one sample
TAIL = cython.declare(cython.const[cython.float], 5)  # the squared miss, in sigmas, at which a cell starts to drop out
MIN_FLOOR_PX = cython.declare(cython.const[cython.float], 0.04)
INLIER_SQUARE = cython.declare(cython.const[cython.float], 0.7)  # the weighted mean squared miss at the right floor


@cython.final
@cython.cclass
class LensFit:
    """Holds some pairs, each with the motion that fits it best under the present lens."""

    lens: Lens
    pairs: Pairs
    first: Rays
    second: Rays
    normal: Normal

    def set_lens(
        self, polynomials: cython.float[:, ::1], centre_px: tuple[float, float], width: f32, aspect: f32
    ) -> None:
        self.lens = lens_of(polynomials, centre_px, width, aspect)

    def add(
        self, slot: i32, matches: cython.float[:, ::1], rotation: cython.double[:, :], translation: cython.double[:]
    ) -> None:
        """The rotation and the translation, which is over the scene's depth, are where the fit starts."""
        memcpy(cython.address(self.pairs.matches[slot]), cython.address(matches[0, 0]), cython.sizeof(Matches))
        motion = cython.address(self.pairs.motions[slot])
        row: i32
        column: i32
        for row in range(3):
            motion.translation[row] = translation[row]
            for column in range(3):
                motion.rotation[row][column] = rotation[row, column]
        motion.floor_px, motion.shared_cells, motion.held = FIRST_FLOOR_PX, SHARED_CELLS, False

    def expansion(self, matches: cython.float[:, ::1], rotation: cython.double[:, :]) -> float:
        """By what share the picture grew about its middle, if that explains all that this rotation does not. Else 0."""
        cells = cython.cast(pointer[Matches], cython.address(matches[0, 0]))
        rows = cython.declare(ExpansionRows)
        normal = cython.declare(Normal)
        found = cython.declare(MotionChange)
        m = cython.declare(Motion)
        total: f32 = 0
        i: i32
        k: i32
        axis: i32
        for k in range(3):
            for i in range(3):
                m.rotation[k][i] = rotation[k, i]
        look(cython.address(self.lens), cells, 0, cython.address(self.first))
        look(cython.address(self.lens), cells, 1, cython.address(self.second))
        for axis in range(2):
            for i in range(CELLS):
                sharpness: f32 = cells.yy[i] if axis else cells.xx[i]
                sharpness -= cells.xy[i] * cells.xy[i] / ((cells.xx[i] if axis else cells.yy[i]) + 1e-3)
                root: f32 = sqrtf(cells.weight[i] * max(sharpness, 0) / (abs(sharpness) + 4))
                flow: f32 = 0
                for k in range(3):
                    flow -= self.second.to_pixels[axis][k][i] * dot(self.first.unit, i, m.rotation[k])
                outward: f32 = cells.y[i] - self.lens.centre_y if axis else cells.x[i] - self.lens.centre_x
                rows[0][axis][i] = root * outward
                rows[1 + axis][axis][i], rows[2 - axis][axis][i] = root, 0
                rows[3][axis][i] = root * flow
                total += root * flow * root * flow
        normal_equations(rows[0][0], 3, 2 * CELLS, normal)
        pulls: tuple[f32, f32, f32] = normal[3], normal[7], normal[11]
        spread: f32 = normal[0]
        solve(normal, 3, found)
        left: f32 = total - found[0] * pulls[0] - found[1] * pulls[1] - found[2] * pulls[2]
        return float(found[0]) if left < UNEVEN_SHARE * found[0] * found[0] * spread else 0.0

    def copy(self, slot: i32, to_slot: i32) -> None:
        self.pairs.matches[to_slot], self.pairs.motions[to_slot] = self.pairs.matches[slot], self.pairs.motions[slot]

    def hold_still(self, slot: i32, held: cython.bint) -> None:
        """While it is held, this pair is fitted as a rotation alone."""
        motion = cython.address(self.pairs.motions[slot])
        motion.held = held
        if held:
            memset(motion.translation, 0, cython.sizeof(motion.translation))
            motion.floor_px += FIRST_FLOOR_PX

    def cost(self, slot: i32) -> float:
        """Less the log of this pair's likelihood, with the cells of one surface counted as one."""
        return float(self.pairs.motions[slot].cost / (2 * SHARED_CELLS))

    def reliefs(self, count: i32) -> Any:
        """Each pair's relief, which is about 1 with no slide, and the share of its slide that is sideways."""
        reliefs = np.empty((2, count))
        out: cython.double[:, ::1] = reliefs
        slot: i32
        for slot in range(count):
            motion = cython.address(self.pairs.motions[slot])
            x, y, z = motion.translation[0], motion.translation[1], motion.translation[2]
            out[0, slot], out[1, slot] = motion.relief, (x * x + y * y) / (x * x + y * y + z * z + 1e-20)
        return reliefs

    def slide_with_turn(self, slot: i32) -> float:
        """The cosine between this pair's slide and the way that its turn moves the middle of the picture."""
        motion = cython.address(self.pairs.motions[slot])
        x, y, z = motion.translation[0], motion.translation[1], motion.translation[2]
        right, down = motion.rotation[0][2], motion.rotation[1][2]
        return float((x * right + y * down) / sqrtf((x * x + y * y + z * z) * (right * right + down * down) + 1e-30))

    def doubt_depths(self, slot: i32, times: f32) -> None:
        """What is assumed of this pair's depths counts so many times less."""
        self.pairs.motions[slot].shared_cells = times * SHARED_CELLS

    def floor_px(self, slot: i32) -> float:
        """How far this pair's flows are from any motion, beyond what the tracker expects."""
        return float(self.pairs.motions[slot].floor_px)

    def weigh(self, slot: i32, steps: i32, restart: cython.bint, out: cython.double[:, ::1]) -> None:
        """Fit one pair's motion again. `out` gets its normal equations for the lens, with the motion left free.

        With `restart`, a fit that begins with no translation is tried too, since a wrong lens imitates one.
        """
        matches, motion = cython.address(self.pairs.matches[slot]), cython.address(self.pairs.motions[slot])
        look(cython.address(self.lens), matches, 0, cython.address(self.first))
        look(cython.address(self.lens), matches, 1, cython.address(self.second))
        for _ in range(steps):
            self.improve(matches, motion, LENS)
        if restart:
            trial: Motion = motion[0]
            memset(trial.translation, 0, cython.sizeof(trial.translation))
            trial.floor_px += 1
            for _ in range(steps + 4):
                self.improve(matches, cython.address(trial), LENS)
            if trial.cost < motion.cost:
                motion[0] = trial
        self.improve(matches, motion, UNKNOWNS)
        leave_motion_free(self.normal, out)

    @cython.cfunc
    def improve(self, matches: pointer[Matches], motion: pointer[Motion], unknowns: i32) -> cython.void:
        """Build the normal equations of the first `unknowns`. If those are only the motion's, take a step."""
        rows = cython.declare(Rows)
        flow_by = cython.declare(FlowJacobian)
        parallax_by = cython.declare(FlowJacobian)
        other_first = cython.declare(Rays)
        other_second = cython.declare(Rays)
        turned = cython.declare(Vectors)
        miss = cython.declare(Flows)
        parallax = cython.declare(Flows)
        across = cython.declare(Flows)
        along = cython.declare(Flows)
        depth = cython.declare(PerCell)
        price = cython.declare(PerCell)
        change = cython.declare(MotionChange)
        m: Motion = motion[0]
        first, second = cython.address(self.first), cython.address(self.second)
        i: i32
        k: i32
        n: i32
        axis: i32
        for k in range(3):
            for i in range(CELLS):
                turned[k][i] = dot(first.unit, i, m.rotation[k])
        for axis in range(2):
            for i in range(CELLS):
                parallax[axis][i] = dot(second.to_pixels[axis], i, m.translation) + 1e-6
                miss[axis][i] = -parallax[axis][i]
                for k in range(3):
                    miss[axis][i] -= second.to_pixels[axis][k][i] * turned[k][i]
                    flow_by[ROTATION + k][axis][i] = (
                        turned[(k + 1) % 3][i] * second.to_pixels[axis][(k + 2) % 3][i]
                        - turned[(k + 2) % 3][i] * second.to_pixels[axis][(k + 1) % 3][i]
                    )

        floor: f32 = m.floor_px * m.floor_px
        cost: f32 = 0
        pull: f32 = 0
        total: f32 = 1e-6
        strays: f32 = 0
        counted: f32 = 1e-6
        for i in range(CELLS):
            both: f32 = floor * max(matches.xx[i] * matches.yy[i] - matches.xy[i] * matches.xy[i], 0)
            spread: f32 = 1 + floor * (matches.xx[i] + matches.yy[i] + both)
            slack: f32 = 1e-4 * ((matches.xx[i] + matches.yy[i]) / spread) + 1e-9
            xx: f32 = (matches.xx[i] + both) / spread + slack
            xy: f32 = matches.xy[i] / spread
            yy: f32 = (matches.yy[i] + both) / spread + slack
            qx: f32 = xx * parallax[0][i] + xy * parallax[1][i]
            qy: f32 = xy * parallax[0][i] + yy * parallax[1][i]
            square: f32 = at_least(parallax[0][i] * qx + parallax[1][i] * qy, 1e-24)
            per_length: f32 = 1 / sqrtf(square)
            sharpness: f32 = sqrtf(at_least(xx * yy - xy * xy, 1e-24)) * per_length
            miss_across: f32 = (parallax[0][i] * miss[1][i] - parallax[1][i] * miss[0][i]) * sharpness
            miss_along: f32 = (qx * miss[0][i] + qy * miss[1][i]) * per_length
            firm: f32 = 1 / (1 + DEPTH_VARIANCE * square)
            own: f32 = 1 / (firm * (1 + m.shared_cells * DEPTH_VARIANCE * square))
            fits_across: f32 = TAIL / (TAIL + miss_across * miss_across)
            fits_along: f32 = TAIL / (TAIL + miss_along * miss_along * firm)
            weight: f32 = matches.weight[i] * fits_across * fits_across
            depth[i] = 1 + DEPTH_VARIANCE * square * per_length * miss_along * firm
            root_across: f32 = sqrtf(weight)
            root_along: f32 = sqrtf(weight * fits_along * firm * own)
            price[i] = sqrtf(weight * DEPTH_VARIANCE * firm * own) / (root_along + 1e-12)
            across[0][i] = -parallax[1][i] * sharpness * root_across
            across[1][i] = parallax[0][i] * sharpness * root_across
            along[0][i] = qx * per_length * root_along
            along[1][i] = qy * per_length * root_along
            rows[unknowns][i] = miss_across * root_across
            rows[unknowns][CELLS + i] = miss_along * root_along
            rows[unknowns][2 * CELLS + i] = -square * per_length * root_along * price[i]
            # The share of this cell's error across the line that the floor accounts for.
            floor_share: f32 = (
                floor * sharpness * sharpness * (parallax[0][i] * parallax[0][i] + parallax[1][i] * parallax[1][i])
            )
            pull += floor_share * weight * miss_across * miss_across
            total += floor_share * weight * INLIER_SQUARE
            strays += weight * logf((1 + miss_along * miss_along) / (1 + miss_across * miss_across))
            counted += weight
            cost += matches.weight[i] * (logf(spread / firm) - TAIL * (fits_across + logf(fits_along)))
        for axis in range(2):
            for k in range(3):
                for i in range(CELLS):
                    flow_by[TRANSLATION + k][axis][i] = second.to_pixels[axis][k][i] * depth[i]
        memset(parallax_by, 0, cython.sizeof(parallax_by))
        for axis in range(2):
            for k in range(3):
                parallax_by[TRANSLATION + k][axis] = second.to_pixels[axis][k]
        for n in range(unknowns - LENS):
            nudged: Lens = nudge(self.lens, n)
            look(cython.address(nudged), matches, 0, cython.address(other_first))
            look(cython.address(nudged), matches, 1, cython.address(other_second))
            for axis in range(2):
                for i in range(CELLS):
                    slide: f32 = dot(other_second.to_pixels[axis], i, m.translation) + 1e-6 - parallax[axis][i]
                    flow: f32 = slide * depth[i]
                    for k in range(3):  # `to_pixels` is blind to the second ray, whose rounding would pass for a slope
                        moved: f32 = dot(other_first.unit, i, m.rotation[k]) - other_second.unit[k][i]
                        flow += other_second.to_pixels[axis][k][i] * moved
                        flow -= second.to_pixels[axis][k][i] * (turned[k][i] - second.unit[k][i])
                    flow_by[LENS + n][axis][i], parallax_by[LENS + n][axis][i] = flow / NUDGE, slide / NUDGE
        for n in range(unknowns):
            for i in range(CELLS):
                rows[n][i] = across[0][i] * flow_by[n][0][i] + across[1][i] * flow_by[n][1][i]
                rows[n][CELLS + i] = along[0][i] * flow_by[n][0][i] + along[1][i] * flow_by[n][1][i]
                rows[n][2 * CELLS + i] = price[i] * (
                    along[0][i] * parallax_by[n][0][i] + along[1][i] * parallax_by[n][1][i]
                )
        normal_equations(rows[0], unknowns, EQUATIONS, self.normal)
        for k in range(LENS):
            self.normal[k * (unknowns + 2)] += HELD if m.held and k >= TRANSLATION else DAMPING
        motion.cost, motion.relief = cost, expf(strays / counted)
        if unknowns == LENS:
            swept: f32 = sqrtf(abs(3 - m.rotation[0][0] - m.rotation[1][1] - m.rotation[2][2]))
            least_floor_px: f32 = MIN_FLOOR_PX + FLOW_SHARE * swept * self.lens.width * self.lens.depth[0][0]
            solve(self.normal, LENS, change)
            rotate_further(motion.rotation, change + ROTATION, 1)
            for k in range(3):
                motion.translation[k] += change[TRANSLATION + k]
            motion.floor_px = max(m.floor_px * min(max(pull / total, 0.4), 2), least_floor_px)


def rays_through(
    polynomials: cython.float[:, ::1],
    centre_px: tuple[float, float],
    width: f32,
    aspect: f32,
    pixels: cython.double[:, ::1],
) -> Any:
    """The unit direction of each pixel."""
    rays = np.empty((pixels.shape[0], 3), np.float32)
    view: cython.float[:, ::1] = rays
    source: cython.p_double = cython.address(pixels[0, 0])
    out: p_f32 = cython.address(view[0, 0])
    lens: Lens = lens_of(polynomials, centre_px, width, aspect)
    i: i32
    for i in range(pixels.shape[0]):
        x: f32 = (cython.cast(f32, source[2 * i]) - lens.centre_x) / width
        y: f32 = (cython.cast(f32, source[2 * i + 1]) - lens.centre_y) / (width * aspect)
        z: f32 = polynomial(lens.depth[0], x * x + y * y)
        shrink: f32 = 1 / sqrtf(x * x + y * y + z * z)
        out[3 * i], out[3 * i + 1], out[3 * i + 2] = x * shrink, y * shrink, z * shrink
    return rays


@cython.cfunc
def lens_of(polynomials: cython.float[:, ::1], centre_px: tuple[float, float], width: f32, aspect: f32) -> Lens:
    lens = cython.declare(Lens)
    memcpy(lens.depth, cython.address(polynomials[0, 0]), cython.sizeof(lens.depth))
    lens.centre_x, lens.centre_y = centre_px
    lens.width, lens.aspect = width, aspect
    return lens


@cython.cfunc
@cython.inline
def polynomial(terms: p_f32, at: f32) -> f32:
    value: f32 = 0
    k: i32
    for k in range(TERMS):
        value = value * at + terms[TERMS - 1 - k]
    return value


@cython.cfunc
def nudge(lens: Lens, parameter: i32) -> Lens:
    k: i32
    for k in range(TERMS if parameter < 2 else 0):
        lens.depth[0][k] += NUDGE * lens.depth[1 + parameter][k]
    lens.centre_x += NUDGE * lens.width * (parameter == 2)
    lens.centre_y += NUDGE * lens.width * (parameter == 3)
    return lens


@cython.cfunc
def look(shared_lens: pointer[Lens], matches: pointer[Matches], frame: i32, rays: pointer[Rays]) -> cython.void:
    out = cython.declare(Rays)  # local, so that the compiler sees that nothing overlaps
    slopes = cython.declare(Terms)
    lens: Lens = shared_lens[0]
    i: i32
    k: i32
    for k in range(TERMS):
        slopes[k] = 2 * (k + 1) * lens.depth[0][k + 1] if k + 1 < TERMS else 0
    for i in range(CELLS):
        x: f32 = (matches.x[i] + frame * matches.dx[i] - lens.centre_x) / lens.width
        y: f32 = (matches.y[i] + frame * matches.dy[i] - lens.centre_y) / (lens.width * lens.aspect)
        square: f32 = x * x + y * y
        z: f32 = polynomial(lens.depth[0], square)
        slope: f32 = polynomial(slopes, square)  # of z, by x over x and by y over y
        length: f32 = sqrtf(x * x + y * y + z * z)
        out.unit[0][i], out.unit[1][i], out.unit[2][i] = x / length, y / length, z / length
        # A change of direction moves the pixel by its part in the picture's plane, less its slide along the ray.
        outward: f32 = 1 / at_least(z - square * slope, 1e-3)
        across: f32 = length * lens.width
        down: f32 = across * lens.aspect
        out.to_pixels[0][0][i] = across * (1 + x * x * slope * outward)
        out.to_pixels[0][1][i] = across * x * y * slope * outward
        out.to_pixels[0][2][i] = -across * x * outward
        out.to_pixels[1][0][i] = down * x * y * slope * outward
        out.to_pixels[1][1][i] = down * (1 + y * y * slope * outward)
        out.to_pixels[1][2][i] = -down * y * outward
    rays[0] = out


@cython.cfunc
def leave_motion_free(normal: p_f32, out: cython.double[:, ::1]) -> cython.void:
    """Eliminates the motion, in double precision, since it explains most of what the lens could."""
    matrix = cython.declare(WideNormal)
    row: i32
    column: i32
    k: i32
    for row in range(UNKNOWNS):
        for column in range(row, UNKNOWNS + 1):
            matrix[row][column] = normal[row * (UNKNOWNS + 1) + column]
    for k in range(LENS):
        for row in range(k + 1, UNKNOWNS):
            factor: f64 = matrix[k][row] / max(matrix[k][k], 1e-6)
            for column in range(row, UNKNOWNS + 1):
                matrix[row][column] -= factor * matrix[k][column]
    for row in range(PARAMETERS):
        for column in range(PARAMETERS + 1):
            out[row, column] = matrix[LENS + min(row, column)][LENS + max(row, column)]
