# cython: language_level=3
"""Turns two pictures into the network's inputs, and the network's answer into a turn. Compiled by Cython."""

import math
from typing import Any

import cython
import numpy as np
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython import pointer
from cython.cimports.libc.math import log, sqrtf
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.ringnavd.heading.tracking.coarse_search import search
from cython.cimports.ringnavd.heading.tracking.motion import (
    Field,
    Motion,
    PerCell,
    PerEquation,
    Split,
    Vectors,
    fit_rotation,
    norm,
    project,
    search_step,
    split_flow,
    try_elsewhere,
)
from cython.cimports.ringnavd.heading.tracking.patches import CELLS, COLUMNS, Cells, Coarse
from cython.cimports.ringnavd.heading.tracking.tracker import track

from ringnavd.heading.lens.camera import Camera

LENS_STEP = cython.declare(cython.const[cython.int], 4)  # pixels between the entries of the lens table
LENS_RIM = cython.declare(cython.const[cython.int], 16)
# Every input of the network, in the order in which they lie in `PairGeometry.packed`.
INPUT_SHAPES = {
    "clues": (21, 192),  # about each cell
    "overview": (15, 1),  # about the pair
    "guesses": (4, 192),  # for each cell's two equations, a log-odds of trust, then a nearness
    "spin_rows": (4, 384),  # the equations' coefficients for the rotation, and their right-hand sides
    "step_rows": (3, 384),  # and those for the step, at nearness 1
    "priors": (2, 49),  # normal equations that hold the step where it started, and the rotation to the tilt
    "up": (1, 7),  # picks the turn about the vertical out of a solution
}


@cython.final
@cython.cclass
class PairGeometry:
    """Holds the last pair that it measured. Rotations take a direction from the first frame's axes to the second's."""

    packed = cython.declare(object, visibility="readonly")
    inputs = cython.declare(dict, visibility="readonly")  # views of `packed`
    rotation = cython.declare(cython.float[9], visibility="readonly")  # the start, which the network corrects
    unit_rad = cython.declare(cython.float, visibility="readonly")  # of the network's correction
    matched_cells = cython.declare(cython.float, visibility="readonly")
    lens_grid_px = cython.declare(object, visibility="readonly")
    lens_sigma: f32
    match_weights: PerCell
    memory: cython.float[::1]
    lens: cython.float[:, :, ::1]
    focal_px: f32
    levels: cython.double[18]
    coarse: Coarse
    cells: Cells
    field: Field
    pure: Motion  # from `rotation`, the best rotation with no step
    motion: Motion
    ups: cython.float[6]
    tilt_known: cython.bint
    rays: Vectors[2]

    def __init__(self, camera: Camera) -> None:
        columns, rows = (
            np.arange(-LENS_RIM, side + 2.0 * LENS_RIM, LENS_STEP) for side in (camera.width, camera.height)
        )
        self.lens_grid_px = np.dstack(np.meshgrid(columns, rows))
        self.set_lens(camera.rays(self.lens_grid_px).astype(np.float32), (camera.fx + camera.fy) / 2, 0.007)
        self.packed = np.zeros(sum(rows * columns for rows, columns in INPUT_SHAPES.values()), np.float32)
        self.memory = self.packed
        self.inputs = unpack(self.packed)

    def set_lens(self, rays: Any, focal_px: f32, lens_sigma: f32) -> None:
        """The table is kept, not copied."""
        if rays.shape != (*self.lens_grid_px.shape[:2], 3):
            raise ValueError(f"the rays have shape {rays.shape}, and the grid has {self.lens_grid_px.shape}")
        self.lens = rays
        self.focal_px = focal_px
        self.lens_sigma = lens_sigma

    def measure(
        self,
        picture_a: Any,
        picture_b: Any,
        level_a: cython.double[:, :],
        level_b: cython.double[:, :],
        tilt_known: cython.bint,
        expected_deg: Any = None,
    ) -> None:
        """Each level matrix takes that frame's axes to level ones. Unless `tilt_known`, they are only a guess.

        A turn that is expected, if there is one, is where the search starts.
        """
        expected = cython.declare(cython.float[8])
        start: p_f32 = cython.NULL
        k: i32
        for k in range(9):
            self.levels[k] = level_a[k // 3, k % 3]
            self.levels[9 + k] = level_b[k // 3, k % 3]
            self.rotation[k] = k % 4 == 0
        for k in range(3):
            self.ups[k] = level_a[2, k]
            self.ups[3 + k] = level_b[2, k]
        self.tilt_known = tilt_known
        if expected_deg is not None:
            start = expected
            self.flow_of_turn(math.radians(expected_deg), start)
        bands_a, bands_b = search(picture_a, picture_b, start, cython.address(self.coarse))
        track(bands_a, bands_b, cython.address(self.coarse), cython.address(self.cells))
        self.look_up_rays()
        field, pure = cython.address(self.field), cython.address(self.pure)
        memset(pure, 0, cython.sizeof(Motion))
        self.derotate(pure)
        scale_px: f32 = fit_rotation(field, pure)
        whole: Motion = self.pure
        self.derotate(pure)
        search_step(field, scale_px, whole.spin, cython.address(self.motion))
        self.adopt_motion()

    def reconsider(self, by_deg: f32) -> bool:
        """Look for a fit about as good whose turn is this much greater, and take it. A flat scene often has two."""
        spin = cython.declare(cython.float[3])
        for k in range(3):
            spin[k] = -math.radians(by_deg) * self.focal_px * self.ups[3 + k]
        if not try_elsewhere(cython.address(self.field), spin, cython.address(self.motion)):
            return False
        self.adopt_motion()
        return True

    @cython.cfunc
    def flow_of_turn(self, turn_rad: f32, model: p_f32) -> cython.void:
        """Roughly the flow model of a distant scene, under this turn and the change of tilt."""
        rotation = cython.declare(cython.float[9])
        cos: f32 = math.cos(turn_rad)
        sin: f32 = math.sin(turn_rad)
        k: i32
        for k in range(9):
            a = cython.address(self.levels[k % 3])
            b = cython.address(self.levels[9 + k // 3])
            rotation[k] = b[0] * (cos * a[0] + sin * a[3]) + b[3] * (cos * a[3] - sin * a[0]) + b[6] * a[6]
        across: f32 = rotation[2] / max(rotation[8], 0.5)
        down: f32 = rotation[5] / max(rotation[8], 0.5)
        model[0] = self.focal_px * across
        model[1] = self.focal_px * down
        model[2] = 100 * (rotation[0] - 1 + 1.5 * across * across)
        model[3] = 100 * rotation[1]
        model[4] = 100 * rotation[3]
        model[5] = 100 * (rotation[4] - 1 + 1.5 * down * down)
        model[6] = 1e4 * across / self.focal_px
        model[7] = 1e4 * down / self.focal_px

    @cython.cfunc
    def adopt_motion(self) -> cython.void:
        scale_px: f32 = norm(self.motion.step)
        k: i32
        for k in range(3):
            self.pure.spin[k] -= self.motion.spin[k]
        self.derotate(cython.address(self.motion))
        self.unit_rad = scale_px / self.focal_px
        self.describe(cython.address(self.motion), cython.address(self.pure), scale_px, self.ups + 3, self.tilt_known)

    def corrected_motion(self, solution: cython.float[:, ::1], in_reverse: cython.bint) -> tuple[float, Any, Any]:
        """The turn in degrees, the rotation and the unit translation, with the network's correction."""
        rotation = cython.declare(cython.float[9])
        level = cython.declare(cython.double[4], [0, 0, 0, 0])  # between the two level frames, seen from above
        memcpy(rotation, self.rotation, 36)
        turn_further(rotation, cython.address(solution[0, 0]), self.unit_rad)
        entry: i32
        k: i32
        for entry in range(4):
            for k in range(9):
                level[entry] += (
                    self.levels[3 * (entry // 2) + k % 3] * rotation[k] * self.levels[9 + 3 * (entry % 2) + k // 3]
                )
        turn_deg: cython.double = math.degrees(math.atan2(level[2] - level[1], level[0] + level[3]))
        both = np.zeros((4, 3))
        out: cython.double[:, ::1] = both
        step: p_f32 = cython.address(solution[0, 4])
        length: f32 = norm(step) + 1e-12
        for entry in range(3):
            for k in range(3):
                out[entry, k] = rotation[3 * k + entry] if in_reverse else rotation[3 * entry + k]
                out[3, entry] += (-out[entry, k] if in_reverse else entry == k) * step[k] / length
        return -turn_deg if in_reverse else turn_deg, both[:3], both[3]

    def distinct_cells(self, brightest: f32) -> int:
        """How many cells matched on real detail. A blank wall shows rounding steps, and shading at the rim."""
        cells = cython.address(self.cells)
        faintest: f32 = 1.5 + 0.02 * brightest
        count: i32 = 0
        i: i32
        for i in range(COLUMNS, CELLS - COLUMNS):
            count += 0 < i % COLUMNS < COLUMNS - 1 and cells.wide_misfit[i] < 0.35 and cells.wide_contrast[i] > faintest
        return int(count)

    def still_share(self) -> float:
        """Of the matched cells, the share that match about as well with no shift at all."""
        cells = cython.address(self.cells)
        still: f32 = 0
        matched: f32 = 1e-6
        i: i32
        for i in range(CELLS):
            weight: f32 = min(cells.xx[i] + cells.yy[i], 10)
            matched += weight
            still += weight * (cells.still_likeness[i] > 0.8 * (1 - cells.wide_misfit[i]))
        return float(still / matched)

    def matches(self) -> Any:
        out = np.empty((8, CELLS), np.float32)
        view: cython.float[:, ::1] = out
        memcpy(cython.address(view[0, 0]), cython.address(self.cells), 7 * 4 * CELLS)
        memcpy(cython.address(view[7, 0]), self.match_weights, cython.sizeof(PerCell))
        return out

    @cython.cfunc
    def look_up_rays(self) -> cython.void:
        cells = cython.address(self.cells)
        field = cython.address(self.field)
        slopes = cython.declare(Vectors[2])
        i: i32
        k: i32
        for i in range(CELLS):
            for frame in range(2):
                x: f32 = (cells.x[i] + frame * cells.dx[i] + LENS_RIM) / LENS_STEP
                y: f32 = (cells.y[i] + frame * cells.dy[i] + LENS_RIM) / LENS_STEP
                x = min(max(x, 0), self.lens.shape[1] - 2)
                y = min(max(y, 0), self.lens.shape[0] - 2)
                column = cython.cast(i32, x)
                row = cython.cast(i32, y)
                above: p_f32 = cython.address(self.lens[row, column, 0])
                below: p_f32 = cython.address(self.lens[row + 1, column, 0])
                for k in range(3):
                    top: f32 = above[k] + (above[3 + k] - above[k]) * (x - column)
                    bottom: f32 = below[k] + (below[3 + k] - below[k]) * (x - column)
                    self.rays[frame][k][i] = top + (bottom - top) * (y - row)
                    slopes[0][k][i] = above[3 + k] - above[k] + below[3 + k] - below[k]
                    slopes[1][k][i] = bottom - top
        to_pixels: f32 = LENS_STEP / self.focal_px
        for i in range(CELLS):
            # These two rows undo the lens's slope at the second ray, and are blind along that ray.
            volume: f32 = 0
            for k in range(3):
                field.slide[0][k][i] = cross(slopes[1], self.rays[1], k, i)
                field.slide[1][k][i] = cross(self.rays[1], slopes[0], k, i)
                volume += slopes[0][k][i] * field.slide[0][k][i]
            share: f32 = to_pixels / max(volume, 1e-9)
            for k in range(3):
                field.slide[0][k][i] *= 2 * share
                field.slide[1][k][i] *= share
        matched: f32 = 0
        for i in range(CELLS):
            xx: f32 = cells.xx[i]
            xy: f32 = cells.xy[i]
            yy: f32 = cells.yy[i]
            field.measured[0][i] = xx
            field.measured[1][i] = xy
            field.measured[2][i] = yy
            astray: f32 = sharp_square(cells, i, cells.dx[i] - cells.model_dx[i], cells.dy[i] - cells.model_dy[i])
            # A cell that stands still while the scene moves is most likely dirt or airframe.
            stuck: f32 = sharp_square(cells, i, cells.model_dx[i], cells.model_dy[i])
            stuck = stuck / (stuck + 0.5 + 40 * sharp_square(cells, i, cells.dx[i], cells.dy[i]))
            clear: f32 = min(max(1.5 - 2.5 * min(cells.wide_misfit[i], cells.fine_misfit[i]), 0.02), 1)
            self.match_weights[i] = clear * (1 - 0.98 * stuck) * (1 - 0.98 * stuck)
            field.weight[i] = self.match_weights[i] / (1 + astray / 100)
            matched += field.weight[i] * (xx + yy) / (xx + yy + 4) * (clear > 0.5)
        self.matched_cells = matched

    @cython.cfunc
    def derotate(self, motion: pointer[Motion]) -> cython.void:
        """Move the motion's spin into `rotation`, and set the field to what that leaves."""
        field = cython.address(self.field)
        turned = cython.declare(Vectors)
        rotation = cython.declare(cython.float[9])
        up = cython.declare(cython.float[3])
        focal_px: f32 = self.focal_px
        ups: p_f32 = self.ups
        i: i32
        k: i32
        turn_further(self.rotation, motion.spin, 1 / focal_px)
        memset(motion.spin, 0, 12)
        memcpy(rotation, self.rotation, 36)
        for k in range(3):
            for i in range(CELLS):
                ray: f32 = rotation[3 * k] * self.rays[0][0][i] + rotation[3 * k + 1] * self.rays[0][1][i]
                turned[k][i] = (ray + rotation[3 * k + 2] * self.rays[0][2][i] + self.rays[1][k][i]) / 2
        # About the mean of the two rays, the equations are exact for a rotation of any size.
        for axis in range(2):
            for i in range(CELLS):
                flow: f32 = 0
                for k in range(3):
                    flow += field.slide[axis][k][i] * (self.rays[1][k][i] - turned[k][i])
                    field.spin[axis][k][i] = cross(turned, field.slide[axis], k, i)
                field.flow[axis][i] = 2 * focal_px * flow
        change: f32 = 0
        for k in range(3):
            up[k] = rotation[3 * k] * ups[0] + rotation[3 * k + 1] * ups[1] + rotation[3 * k + 2] * ups[2]
            change += (ups[3 + k] - ups[k]) * (ups[3 + k] - ups[k])
        certainty: f32 = self.tilt_known / (focal_px * (0.003 + 0.08 * sqrtf(change)))
        for k in range(3):
            field.tilt[k][k] = 0
            field.tilt[(k + 1) % 3][k] = up[(k + 2) % 3] * certainty
            field.tilt[(k + 2) % 3][k] = -up[(k + 1) % 3] * certainty
            field.tilt[3][k] = (ups[3 + k] - up[k]) * focal_px * certainty

    @cython.cfunc
    def describe(
        self, motion: pointer[Motion], pure: pointer[Motion], scale_px: f32, up: p_f32, tilt_known: cython.bint
    ) -> cython.void:
        clues = cython.declare(PerCell[21])
        guesses = cython.declare(PerCell[4])
        rows = cython.declare(PerEquation[7])
        split = cython.declare(Split)
        unmoved = cython.declare(Split)
        cells = cython.address(self.cells)
        field = cython.address(self.field)
        i: i32
        k: i32
        memcpy(pure.step, motion.step, 12)
        split_flow(field, pure, cython.address(unmoved))
        split_flow(field, motion, cython.address(split))
        up_x: f32 = up[0]
        up_y: f32 = up[1]
        up_z: f32 = up[2]
        for i in range(CELLS):
            parallax: f32 = split.parallax[i]
            firm: f32 = 1 / sqrtf(1 + 0.05 * parallax * parallax)
            nearness: f32 = (4 * parallax * split.miss_along[i] + 1.5) / (4 * parallax * parallax + 1)
            nearness = min(max(nearness, -3), 12)
            behind: f32 = min(split.miss_along[i], 0)
            miss: f32 = split.miss_across[i] * split.miss_across[i] + behind * behind
            certainty: f32 = field.trusted[0][i] + field.trusted[2][i]
            usable: f32 = field.weight[i] * certainty / (certainty + 1 / (0.3 + 0.1 * scale_px * scale_px))
            inlier: f32 = usable / (1 + miss / 4)
            guesses[0][i] = guesses[1][i] = 3 * field.weight[i] / (1 + miss / 6) - 3
            guesses[2][i] = guesses[3][i] = max(nearness, 0)
            for k in range(3):
                rows[k][i] = scale_px * project(split.across, field.spin, k, i)
                rows[k][CELLS + i] = scale_px * firm * project(split.along, field.spin, k, i)
                rows[4 + k][i] = scale_px * project(split.across, field.slide, k, i)
                rows[4 + k][CELLS + i] = scale_px * firm * project(split.along, field.slide, k, i)
            rows[3][i] = split.miss_across[i]
            rows[3][CELLS + i] = firm * split.miss_along[i]

            moved: f32 = sharp_square(cells, i, cells.dx[i], cells.dy[i])
            astray: f32 = sharp_square(cells, i, cells.dx[i] - cells.model_dx[i], cells.dy[i] - cells.model_dy[i])
            across: f32 = split.across[0][i] * split.across[0][i] + split.across[1][i] * split.across[1][i]
            clues[0][i] = 2 * self.rays[1][0][i]
            clues[1][i] = 2 * self.rays[1][1][i]
            clues[2][i] = 2 * (up_x * self.rays[1][0][i] + up_y * self.rays[1][1][i] + up_z * self.rays[1][2][i])
            clues[3][i] = squash(across, 10)
            clues[4][i] = squash(cells.xx[i] + cells.yy[i], 30)
            clues[5][i] = squash(cells.fine_misfit[i], 0.08)
            clues[6][i] = squash(cells.wide_misfit[i], 0.08)
            clues[7][i] = squash(cells.contrast[i] * cells.contrast[i], 900)
            clues[8][i] = squash(cells.last_step[i] * cells.last_step[i], 0.05)
            clues[9][i] = squash(max(1 - cells.still_likeness[i], 0), 0.1)
            clues[10][i] = squash(moved, 1)
            clues[11][i] = squash(astray, 4)
            clues[12][i] = squash(split.miss_across[i] * split.miss_across[i], 2)
            clues[13][i] = 0.4 * nearness - 0.6
            clues[14][i] = squash(parallax * parallax, 9)
            clues[15][i] = squash(
                unmoved.miss_across[i] * unmoved.miss_across[i] + unmoved.miss_along[i] * unmoved.miss_along[i], 4
            )
            clues[16][i] = 3 * field.weight[i] - 2
            clues[17][i] = 0.4 * nearness * inlier
            clues[18][i] = inlier
            clues[19][i] = usable - inlier + 0.6 * max(cells.still_likeness[i] - 0.5, 0) * (1 - field.weight[i])
            clues[20][i] = 1.5 * (cells.xx[i] - cells.yy[i]) / (cells.xx[i] + cells.yy[i] + 0.1)
        for k in range(17, 20):
            average_neighbours(clues[k])
        for i in range(CELLS):
            clues[17][i] = clues[17][i] / (clues[18][i] + 0.02) - 0.6
            clues[18][i] = 4 * clues[18][i] - 1.5
            clues[19][i] = 8 * clues[19][i] - 1

        out: p_f32 = cython.address(self.memory[0])
        memcpy(out, clues, cython.sizeof(clues))
        out += 21 * CELLS
        tilt_miss: f32 = norm(field.tilt[3])
        out[0] = log(scale_px) / 1.5
        out[1] = (
            log(max(3 - self.rotation[0] - self.rotation[4] - self.rotation[8], 0) * self.focal_px**2 + 0.3) / 4 - 1
        )
        out[2] = 2 * log(self.focal_px / 230)
        out[3] = 2 * tilt_known - 1
        out[4] = log(tilt_miss + 0.03) * tilt_known / 1.5
        out[5] = 3 * abs(motion.step[2]) / scale_px - 1.5
        out[6] = log(norm(pure.spin) / scale_px + 0.1)
        out[7] = log(self.matched_cells + 1) - 3.5
        out[8] = log((motion.cost + 0.3) / (self.matched_cells + 1)) + 1.5
        out[9] = log(self.coarse.support + 0.5) - 2
        out[10] = log(self.coarse.unexplained + 0.5) - 1
        out[11] = 3 * self.coarse.rival / (self.coarse.support + 1)
        out[12] = log(self.coarse.still + 0.5) - 1.5
        out[14] = 2 * self.coarse.cleared - 0.3
        out[13] = log(abs(self.coarse.model[0]) + abs(self.coarse.model[1]) + 1) / 1.5 - 1
        out += 15
        memcpy(out, guesses, cython.sizeof(guesses))
        out += 4 * CELLS
        memcpy(out, rows, cython.sizeof(rows))
        out += 14 * CELLS
        memset(out, 0, 4 * (98 + 7))
        for k in range(3):
            out[8 * (4 + k)] = 1
            out[7 * 3 + 4 + k] = out[7 * (4 + k) + 3] = motion.step[k] / scale_px
            out[98 + k] = up[k]
            for i in range(16):
                factor: f32 = (scale_px if i // 4 < 3 else 1) * (scale_px if i % 4 < 3 else 1)
                out[49 + 7 * (i // 4) + i % 4] += factor * field.tilt[i // 4][k] * field.tilt[i % 4][k]


def unpack(packed: Any) -> dict[str, Any]:
    """Views of each input, for one pair or a batch, as numpy arrays or as tensors."""
    inputs = {}
    start = 0
    for name, (rows, columns) in INPUT_SHAPES.items():
        inputs[name] = packed[..., start : start + rows * columns].reshape(
            *packed.shape[: packed.ndim - 1], rows, columns
        )
        start += rows * columns
    return inputs


@cython.cfunc
@cython.inline
def cross(a: pointer[PerCell], b: pointer[PerCell], k: i32, i: i32) -> f32:
    return a[(k + 1) % 3][i] * b[(k + 2) % 3][i] - a[(k + 2) % 3][i] * b[(k + 1) % 3][i]


@cython.cfunc
@cython.inline
def sharp_square(cells: pointer[Cells], i: i32, dx: f32, dy: f32) -> f32:
    """The squared length of a flow, counting only the directions in which this cell can see one."""
    square: f32 = cells.xx[i] * dx * dx + 2 * cells.xy[i] * dx * dy + cells.yy[i] * dy * dy
    return max(square, 0) / (cells.xx[i] + cells.yy[i] + 1e-3)


@cython.cfunc
@cython.inline
def squash(value: f32, middle: f32) -> f32:
    """Like a logarithm that levels off at -2 and 2, but quicker."""
    root: f32 = sqrtf(value / middle + 1e-9)
    return 2 * (root - 1) / (root + 1)


@cython.cfunc
def average_neighbours(values: p_f32) -> cython.void:
    sums = cython.declare(cython.float[224])
    i: i32
    memset(sums, 0, cython.sizeof(sums))
    for i in range(CELLS):
        left: f32 = values[i - 1] if i % COLUMNS > 0 else 0
        right: f32 = values[i + 1] if i % COLUMNS < COLUMNS - 1 else 0
        sums[COLUMNS + i] = left + values[i] + right
    for i in range(CELLS):
        values[i] = (sums[i] + sums[COLUMNS + i] + sums[2 * COLUMNS + i] - values[i]) / 8


@cython.cfunc
def turn_further(rotation: p_f32, spin: p_f32, unit_rad: f32) -> cython.void:
    """Follow the rotation with another, whose Cayley vector is half the spin."""
    half = cython.declare(cython.float[3])
    once = cython.declare(cython.float[3])
    k: i32
    for k in range(3):
        half[k] = spin[k] * unit_rad / 2
    share: f32 = 2 / (1 + half[0] * half[0] + half[1] * half[1] + half[2] * half[2])
    for column in range(3):
        for k in range(3):
            once[k] = (
                half[(k + 1) % 3] * rotation[3 * ((k + 2) % 3) + column]
                - half[(k + 2) % 3] * rotation[3 * ((k + 1) % 3) + column]
            )
        for k in range(3):
            twice: f32 = half[(k + 1) % 3] * once[(k + 2) % 3] - half[(k + 2) % 3] * once[(k + 1) % 3]
            rotation[3 * k + column] += share * (once[k] + twice)
