# cython: language_level=3
"""Takes two pictures through the tracker and the first fit, and the network's answer to a turn. Compiled by Cython."""

from typing import Any

import cython
import numpy as np
from cython import const_double, const_float, const_int, declare, pointer
from cython import double as f64
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython.cimports.libc.math import M_PI, atan2, cos, sin, sqrtf
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.ringnavd.heading.tracking.bands import line_start
from cython.cimports.ringnavd.heading.tracking.coarse_search import search
from cython.cimports.ringnavd.heading.tracking.features import (
    TRANSLATION,
    Attitude,
    Inputs,
    Pair,
    describe,
    visible_square,
)
from cython.cimports.ringnavd.heading.tracking.linear import PerCell, Vectors, at_least, cross, norm, rotate_further
from cython.cimports.ringnavd.heading.tracking.motion import (
    EQUATIONS,
    ROTATION_UNKNOWNS,
    Motion,
    fit_rotation,
    fit_translation,
    try_elsewhere,
)
from cython.cimports.ringnavd.heading.tracking.patches import (
    BEND_X,
    BEND_Y,
    CELLS,
    COLUMNS,
    MATCH_ROWS,
    MODEL_TERMS,
    MODEL_UNIT_PX,
    SHIFT_X,
    SHIFT_Y,
    X_BY_X,
    X_BY_Y,
    Y_BY_X,
    Y_BY_Y,
    Cells,
)
from cython.cimports.ringnavd.heading.tracking.tracker import track

from ringnavd.heading.lens.camera import Camera
from ringnavd.heading.tracking.inputs import CALIBRATED_LENS_SIGMA, MAX_LENS_SIGMA, PACKED_SIZE, unpack

# Of a lens's error, a rotation absorbs most. This share is left in the flows, where it must not pass for parallax.
LENS_RESIDUAL = declare(const_float, 0.5)
QUICK_TILT_RAD = declare(const_float, 0.2)  # a reported change beyond the reach of a search from rest
LENS_STEP = declare(const_int, 4)  # pixels between the entries of the lens table
LENS_RIM = declare(const_int, 16)  # a match may lie this far outside the picture
# A reported change of tilt is wrong by its noise, and by a share of itself, since it comes late.
TILT_NOISE_RAD = declare(const_float, 0.003)
TILT_ERROR_SHARE = declare(const_float, 0.08)
STRAY_PX = declare(const_float, 10)  # from the coarse flow, at which a cell's weight halves: parallax is seldom more
DISTINCT_MISFIT = declare(const_float, 0.35)  # noise fits itself worse than this
COVERED = declare(const_float, 0.1)  # a cell with more of its patch masked may have matched on what the mask missed
DEGREES = declare(f64, 180 / M_PI)


@cython.final
@cython.cclass
class PairGeometry:
    """Holds the last pair that it measured. Rotations take a direction from the first frame's axes to the second's."""

    packed = declare(object, visibility="readonly")
    inputs = declare(dict, visibility="readonly")  # views of `packed`
    unit_rad = declare(f32, visibility="readonly")  # of the network's correction
    fine_share = declare(object, visibility="readonly")  # of the cells' information, or None without the full band
    lens_grid_px = declare(object, visibility="readonly")
    memory: f32[::1]
    lens: f32[:, :, ::1]
    lens_excess: f32  # of its sigma over a calibration's
    levels: Attitude[2]
    room: Pair[2]
    pair: pointer[Pair]  # within `room`

    def __init__(self, camera: Camera) -> None:
        self.pair = cython.cast(pointer[Pair], line_start(self.room))
        columns, rows = (
            np.arange(-LENS_RIM, side + 2.0 * LENS_RIM, LENS_STEP) for side in (camera.width, camera.height)
        )
        self.lens_grid_px = np.dstack(np.meshgrid(columns, rows))
        rays = camera.rays(self.lens_grid_px).astype(np.float32)
        self.set_lens(rays, camera.focal_px, CALIBRATED_LENS_SIGMA)
        self.memory = self.packed = np.zeros(PACKED_SIZE, np.float32)
        self.inputs = unpack(self.packed)
        if self.packed.nbytes != cython.sizeof(Inputs):
            raise ImportError("the compiled tracker is older than its table of inputs: install ringnavd again")

    @property
    def rotation(self) -> Any:
        """The first fit's, which the network corrects."""
        return np.array(self.pair.rotation)

    @property
    def matched_cells(self) -> float:
        return float(self.pair.matched_cells)

    @property
    def sticking(self) -> bool:
        """Whether cells stood still while others moved, in spite of the mask."""
        return bool(self.pair.coarse.sticking)

    def set_lens(self, rays: Any, focal_px: f32, lens_sigma: f32) -> None:
        """The table is kept, not copied."""
        if rays.shape != (*self.lens_grid_px.shape[:2], 3):
            raise ValueError(f"the rays have shape {rays.shape}, and the grid has {self.lens_grid_px.shape}")
        self.lens = rays
        self.pair.focal_px = focal_px
        self.pair.lens_sigma = min(max(lens_sigma, CALIBRATED_LENS_SIGMA), MAX_LENS_SIGMA)
        self.lens_excess = self.pair.lens_sigma - CALIBRATED_LENS_SIGMA

    def measure(
        self,
        picture_a: Any,
        picture_b: Any,
        level_a: const_double[:, :],
        level_b: const_double[:, :],
        tilt_known: cython.bint,
        expected_deg: Any = None,
        mask: Any = None,
        quick: cython.bint = False,
    ) -> None:
        """Each level matrix takes that frame's axes to level ones. Unless `tilt_known`, they are only a guess.

        The search starts from the turn that is expected, if there is one, and leaves out what the mask hides.
        A `quick` pair may be tracked at half size alone.
        """
        pair = self.pair
        expected = declare(f32[3][3])
        model = declare(f32[MODEL_TERMS])
        start: p_f32 = cython.NULL
        for row in range(3):
            pair.ups[0][row] = level_a[2, row]
            pair.ups[1][row] = level_b[2, row]
            for column in range(3):
                self.levels[0][row][column] = level_a[row, column]
                self.levels[1][row][column] = level_b[row, column]
                pair.rotation[row][column] = row == column
        pair.tilt_known = tilt_known
        if self.expect_rotation(expected_deg, expected):
            start = model
            flow_model_of(expected, pair.focal_px, model)
        a, b = search(picture_a, picture_b, mask, start, cython.address(pair.coarse))
        share: f32 = track(
            picture_a, picture_b, a, b, mask, quick, cython.address(pair.coarse), cython.address(pair.cells)
        )
        self.fine_share = share if share >= 0 else None
        self.look_up_rays()
        self.weigh_cells()
        field, pure = cython.address(pair.field), cython.address(pair.pure)
        memset(pure, 0, cython.sizeof(Motion))
        field.lens_px = 0
        self.derotate(pure)
        scale_px: f32 = fit_rotation(field, pure)
        whole: Motion = pair.pure
        field.lens_px = LENS_RESIDUAL * self.lens_excess * norm(whole.rotation)
        self.derotate(pure)
        fit_translation(field, scale_px, whole.rotation, cython.address(pair.motion))
        self.adopt_motion()

    def reconsider(self, by_deg: f32) -> bool:
        """Look for a fit about as good whose turn is this much greater, and take it. A flat scene often has two."""
        rotation = declare(f32[3])
        for k in range(3):
            rotation[k] = -by_deg / DEGREES * self.pair.focal_px * self.pair.ups[1][k]
        if not try_elsewhere(cython.address(self.pair.field), rotation, cython.address(self.pair.motion)):
            return False
        self.adopt_motion()
        return True

    def corrected_motion(self, solution: f32[:, ::1], in_reverse: cython.bint) -> tuple[float, Any, Any]:
        """The turn in degrees, the rotation and the unit translation, with the network's correction."""
        rotation = declare(f32[3][3])
        level = declare(f64[2][2], [[0, 0], [0, 0]])  # between the two level frames, seen from above
        memcpy(rotation, self.pair.rotation, cython.sizeof(rotation))
        rotate_further(rotation, cython.address(solution[0, 0]), self.unit_rad)
        for a in range(2):
            for b in range(2):
                for row in range(3):
                    for k in range(3):
                        level[a][b] += self.levels[0][a][k] * rotation[row][k] * self.levels[1][b][row]
        turn_deg: f64 = DEGREES * atan2(level[1][0] - level[0][1], level[0][0] + level[1][1])
        both = np.zeros((4, 3))
        out: f64[:, ::1] = both
        translation: p_f32 = cython.address(solution[0, cython.cast(i32, TRANSLATION)])
        length: f32 = norm(translation) + 1e-12
        for row in range(3):
            for k in range(3):
                out[row, k] = rotation[k][row] if in_reverse else rotation[row][k]
                out[3, row] -= out[row, k] * translation[k] / length
            if not in_reverse:
                out[3, row] = translation[row] / length
        return -turn_deg if in_reverse else turn_deg, both[:3], both[3]

    def distinct_cells(self, brightest: f32) -> int:
        """How many cells matched on real detail. A blank wall shows rounding steps, and shading at the rim.

        A cell that stands still beside the mask proves nothing, unless the mask is all over the picture, as dots are.
        """
        cells = cython.address(self.pair.cells)
        faintest: f32 = 1.5 + 0.02 * brightest
        distinct: i32 = 0
        suspect: i32 = 0
        in_the_open: i32 = 0
        i: i32
        for i in range(COLUMNS, CELLS - COLUMNS):
            if 0 < i % COLUMNS < COLUMNS - 1:
                in_the_open += cells.cover[i] < COVERED
                if cells.wide_misfit[i] < DISTINCT_MISFIT and cells.wide_contrast[i] > faintest:
                    distinct += 1
                    suspect += cells.cover[i] >= COVERED and visible_square(cells, i, cells.dx[i], cells.dy[i]) < 1
        return int(distinct - suspect if in_the_open > CELLS // 8 else distinct)

    def still_share(self) -> float:
        """Of the matched cells, the share that match about as well with no shift at all."""
        cells = cython.address(self.pair.cells)
        still: f32 = 0
        matched: f32 = 1e-6
        i: i32
        for i in range(CELLS):
            weight: f32 = min(cells.xx[i] + cells.yy[i], 10)
            matched += weight
            still += weight * (cells.still_likeness[i] > 0.8 * (1 - cells.wide_misfit[i]))
        return float(still / matched)

    def matched_rays(self) -> Any:
        rays = np.empty((2, 3, CELLS), np.float32)
        out: f32[:, :, ::1] = rays
        memcpy(cython.address(out[0, 0, 0]), self.pair.rays, cython.sizeof(self.pair.rays))
        return rays

    def rotation_flow(self) -> tuple[Any, float]:
        """The flow (2, cells) of a very distant scene by the first fit, and its mean length in pixels."""
        cells = cython.address(self.pair.cells)
        flow_px = np.empty((2, CELLS), np.float32)
        out: f32[:, ::1] = flow_px
        total: f32 = 0
        i: i32
        for i in range(CELLS):
            out[0, i] = cells.dx[i] - self.pair.field.flow[0][i]
            out[1, i] = cells.dy[i] - self.pair.field.flow[1][i]
            total += sqrtf(out[0, i] * out[0, i] + out[1, i] * out[1, i])
        return flow_px, total / CELLS

    def matches(self) -> Any:
        matches = np.empty((MATCH_ROWS, CELLS), np.float32)
        out: f32[:, ::1] = matches
        memcpy(cython.address(out[0, 0]), cython.address(self.pair.cells), MATCH_ROWS * cython.sizeof(PerCell))
        return matches

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def expect_rotation(self, turn_deg: Any, rotation: pointer[f32[3]]) -> i32:
        """This turn and the change of tilt, or with no turn a quick change of tilt alone. Returns 0 for neither."""
        a: pointer[f64[3]] = self.levels[0]
        b: pointer[f64[3]] = self.levels[1]
        if turn_deg is None:
            axis = declare(f32[3])
            cosine: f32 = 0
            for k in range(3):
                axis[k] = a[2][(k + 1) % 3] * b[2][(k + 2) % 3] - a[2][(k + 2) % 3] * b[2][(k + 1) % 3]
                cosine += a[2][k] * b[2][k]
                for row in range(3):
                    rotation[row][k] = row == k
            if not self.pair.tilt_known or cosine < 0 or norm(axis) < QUICK_TILT_RAD:
                return 0
            rotate_further(rotation, axis, 2 / (1 + cosine))
            return 1
        turn_rad: f32 = turn_deg / DEGREES
        for k in range(3):
            ahead: f64 = cos(turn_rad) * a[0][k] + sin(turn_rad) * a[1][k]
            left: f64 = cos(turn_rad) * a[1][k] - sin(turn_rad) * a[0][k]
            for row in range(3):
                rotation[row][k] = b[0][row] * ahead + b[1][row] * left + b[2][row] * a[2][k]
        return 1

    @cython.cfunc
    def adopt_motion(self) -> cython.void:
        pair = self.pair
        for k in range(3):
            pair.pure.rotation[k] -= pair.motion.rotation[k]
        self.derotate(cython.address(pair.motion))
        self.unit_rad = norm(pair.motion.translation) / pair.focal_px
        describe(pair, cython.cast(pointer[Inputs], cython.address(self.memory[0])))

    @cython.cfunc
    def look_up_rays(self) -> cython.void:
        pair = self.pair
        cells = cython.address(pair.cells)
        slopes = declare(Vectors[2])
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
                    pair.rays[frame][k][i] = top + (bottom - top) * (y - row)
                    slopes[0][k][i] = above[3 + k] - above[k] + below[3 + k] - below[k]
                    slopes[1][k][i] = bottom - top
        to_pixels: f32 = LENS_STEP / pair.focal_px
        for i in range(CELLS):
            # These two rows undo the lens's slope at the second ray, and are blind along that ray.
            volume: f32 = 0
            for k in range(3):
                pair.field.by_translation[0][k][i] = cross(slopes[1], pair.rays[1], k, i)
                pair.field.by_translation[1][k][i] = cross(pair.rays[1], slopes[0], k, i)
                volume += slopes[0][k][i] * pair.field.by_translation[0][k][i]
            share: f32 = to_pixels / at_least(volume, 1e-9)
            for k in range(3):
                pair.field.by_translation[0][k][i] *= 2 * share
                pair.field.by_translation[1][k][i] *= share

    @cython.cfunc
    def weigh_cells(self) -> cython.void:
        cells = cython.address(self.pair.cells)
        field = cython.address(self.pair.field)
        matched: f32 = 0
        i: i32
        for i in range(CELLS):
            field.measured[0][i] = cells.xx[i]
            field.measured[1][i] = cells.xy[i]
            field.measured[2][i] = cells.yy[i]
            stray: f32 = visible_square(cells, i, cells.dx[i] - cells.model_dx[i], cells.dy[i] - cells.model_dy[i])
            # A cell that moves under a sixth as far as the scene is most likely dirt or airframe.
            scene: f32 = visible_square(cells, i, cells.model_dx[i], cells.model_dy[i])
            moving: f32 = 1 - 0.98 * scene / (scene + 0.5 + 40 * visible_square(cells, i, cells.dx[i], cells.dy[i]))
            # Whole up to a misfit of 0.2, and next to nothing from 0.6.
            clear: f32 = min(at_least(1.5 - 2.5 * min(cells.wide_misfit[i], cells.fine_misfit[i]), 0.02), 1)
            cells.weight[i] = clear * moving * moving
            field.weight[i] = cells.weight[i] / (1 + stray / (STRAY_PX * STRAY_PX))
            information: f32 = cells.xx[i] + cells.yy[i]
            matched += field.weight[i] * information / (information + 4) * (clear > 0.5)
        self.pair.matched_cells = matched

    @cython.cfunc
    def derotate(self, motion: pointer[Motion]) -> cython.void:
        """Move the motion's rotation into the pair's, and set the field to what that leaves."""
        pair = self.pair
        field = cython.address(pair.field)
        middle = declare(Vectors)
        rotation = declare(f32[3][3])
        up = declare(f32[3])
        focal_px: f32 = pair.focal_px
        i: i32
        k: i32
        rotate_further(pair.rotation, motion.rotation, 1 / focal_px)
        memset(motion.rotation, 0, cython.sizeof(motion.rotation))
        memcpy(rotation, pair.rotation, cython.sizeof(rotation))
        for k in range(3):
            for i in range(CELLS):
                ray: f32 = rotation[k][0] * pair.rays[0][0][i] + rotation[k][1] * pair.rays[0][1][i]
                middle[k][i] = (ray + rotation[k][2] * pair.rays[0][2][i] + pair.rays[1][k][i]) / 2
        # About the mean of the two rays, the equations are exact for a rotation of any size.
        for axis in range(2):
            for i in range(CELLS):
                flow: f32 = 0
                for k in range(3):
                    flow += field.by_translation[axis][k][i] * (pair.rays[1][k][i] - middle[k][i])
                    field.by_rotation[axis][k][i] = cross(middle, field.by_translation[axis], k, i)
                field.flow[axis][i] = 2 * focal_px * flow
        before: p_f32 = pair.ups[0]
        after: p_f32 = pair.ups[1]
        change: f32 = 0
        for k in range(3):
            up[k] = rotation[k][0] * before[0] + rotation[k][1] * before[1] + rotation[k][2] * before[2]
            change += (after[k] - before[k]) * (after[k] - before[k])
        certainty: f32 = pair.tilt_known / (focal_px * (TILT_NOISE_RAD + TILT_ERROR_SHARE * sqrtf(change)))
        for k in range(3):
            field.tilt[k][k] = 0
            field.tilt[(k + 1) % 3][k] = up[(k + 2) % 3] * certainty
            field.tilt[(k + 2) % 3][k] = -up[(k + 1) % 3] * certainty
            field.tilt[ROTATION_UNKNOWNS][k] = (after[k] - up[k]) * focal_px * certainty


def cell_motion(matches: const_float[:, ::1], trust: const_float[:, ::1], in_reverse: cython.bint) -> Any:
    """A row for each cell that matched: where it is in the later frame, how far it moved, and its trust from 0 to 1."""
    if matches.shape[0] != MATCH_ROWS or matches.shape[1] != CELLS or trust.shape[1] != EQUATIONS:
        raise ValueError("these are not a pair's matches and trust")
    cells = cython.cast(pointer[Cells], cython.address(matches[0, 0]))
    rows = np.empty((CELLS, 5), np.float32)
    out: f32[:, ::1] = rows
    count: i32 = 0
    most: f32 = 1e-9
    i: i32
    for i in range(CELLS):
        information: f32 = cells.xx[i] + cells.yy[i]
        out[count, 0] = cells.x[i] + (0 if in_reverse else cells.dx[i])
        out[count, 1] = cells.y[i] + (0 if in_reverse else cells.dy[i])
        out[count, 2] = -cells.dx[i] if in_reverse else cells.dx[i]
        out[count, 3] = -cells.dy[i] if in_reverse else cells.dy[i]
        out[count, 4] = max(trust[0, i], trust[0, CELLS + i]) * sqrtf(information / (information + 30))
        most = max(most, out[count, 4])
        count += information > 0.5
    for i in range(count):
        out[i, 4] = min(out[i, 4] / most, 1)
    return rows[:count]


@cython.cfunc
def flow_model_of(rotation: pointer[f32[3]], focal_px: f32, model: p_f32) -> cython.void:
    """Roughly, for a distant scene."""
    across: f32 = rotation[0][2] / max(rotation[2][2], 0.5)
    down: f32 = rotation[1][2] / max(rotation[2][2], 0.5)
    model[SHIFT_X] = focal_px * across
    model[SHIFT_Y] = focal_px * down
    model[X_BY_X] = MODEL_UNIT_PX * (rotation[0][0] - 1 + 1.5 * across * across)
    model[X_BY_Y] = MODEL_UNIT_PX * rotation[0][1]
    model[Y_BY_X] = MODEL_UNIT_PX * rotation[1][0]
    model[Y_BY_Y] = MODEL_UNIT_PX * (rotation[1][1] - 1 + 1.5 * down * down)
    model[BEND_X] = MODEL_UNIT_PX * MODEL_UNIT_PX * across / focal_px
    model[BEND_Y] = MODEL_UNIT_PX * MODEL_UNIT_PX * down / focal_px
