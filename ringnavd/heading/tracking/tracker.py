# cython: language_level=3
"""How far each of 192 cells moved between two frames, and how well that is known. Compiled by Cython."""

from typing import Any

import cython
from cython import const_float, const_int, declare, pointer
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython.cimports.libc.math import sqrtf
from cython.cimports.libc.string import memset
from cython.cimports.ringnavd.heading.tracking.bands import Band, Bands, band_of
from cython.cimports.ringnavd.heading.tracking.lucas_kanade import Patches, Steps, step_patches
from cython.cimports.ringnavd.heading.tracking.patches import (
    BEND_X,
    BEND_Y,
    CELLS,
    COARSE_COLUMNS,
    COARSE_ROWS,
    COLUMNS,
    MODEL_UNIT_PX,
    ROWS,
    X_BY_X,
    X_BY_Y,
    Y_BY_X,
    Y_BY_Y,
    Cells,
    Coarse,
    Matches,
    adopt_best,
    begin_matches,
    climb,
    compare,
    from_middle,
    nearest,
    propose,
    spread,
)

SHEARED = declare(const_float, 0.05)  # beyond this, a patch is resampled to undo its warp
CLOSE_ENOUGH = declare(const_float, 0.88)  # a likeness from which Lucas-Kanade finds the rest
# The wide patch's pixels are twice the size, and it counts half since it sees other depths too.
WIDE_SHARE = declare(const_float, 0.125)
QUICK_WIDE_SHARE = declare(const_float, 0.25)
# The full band adds little to a clear movement. It is needed to tell creeping from rest, and where detail is scarce.
CLEAR_MOVE_PX = declare(const_float, 2)
MIN_QUICK_CELLS = declare(const_float, 120)
MAX_WARP = declare(const_float, 0.45)  # a patch that is warped further would reach past its band's margin
MIN_LIKENESS = declare(const_float, 0.3)  # a worse match is not worth refining
DOUBTFUL_LIKENESS = declare(const_float, 0.67)  # below this, the coarse cells' own shifts are tried too
SPREAD_ROUNDS = declare(const_int, 3)
MIN_WIDE_INFORMATION = declare(const_float, 4)  # with less, the fine step would start out of its reach


@cython.cfunc
@cython.exceptval(-2, check=True)
def track(
    picture_a: Any,
    picture_b: Any,
    a: Bands,
    b: Bands,
    mask: Any,
    quick: cython.bint,
    coarse: pointer[Coarse],
    cells: pointer[Cells],
) -> f32:
    """Match to a whole pixel on the half-size band, then to a fraction of one there and on the full band.

    `a` and `b` are the bands that the coarse search used. If `quick`, cells that clearly moved skip the full band.
    Returns that band's share of what is known of a usable cell, on average, or -1 if it was skipped.
    """
    patches = declare(Patches)
    wide = declare(Steps)
    fine = declare(Steps)
    i: i32
    match_cells(a.levels[1], b.levels[1], coarse, cython.address(patches), cells)
    step_on(a.levels[1], b.levels[1], mask and mask.clear[1], cython.address(patches), cython.address(wide))
    moved: i32 = 0
    usable: i32 = 0
    for i in range(CELLS):
        patches.x[i] *= 2
        patches.y[i] *= 2
        patches.dx[i] = 2 * (patches.dx[i] + wide.dx[i])
        patches.dy[i] = 2 * (patches.dy[i] + wide.dy[i])
        patches.wanted[i] = wide.xx[i] + wide.yy[i] > MIN_WIDE_INFORMATION
        usable += patches.wanted[i]
        moved += patches.wanted[i] * (patches.dx[i] ** 2 + patches.dy[i] ** 2 > CLEAR_MOVE_PX * CLEAR_MOVE_PX)
    quick = quick and usable >= MIN_QUICK_CELLS and 2 * moved > usable
    if quick:
        memset(cython.address(fine), 0, cython.sizeof(Steps))
        fine.misfit, fine.contrast = wide.misfit, wide.contrast
    else:
        full_a, full_b = band_of(picture_a.full_band), band_of(picture_b.full_band)
        step_on(full_a, full_b, mask and mask.clear[0], cython.address(patches), cython.address(fine))
    fine_shares: f32 = 0
    wide_share: f32 = QUICK_WIDE_SHARE if quick else WIDE_SHARE
    for i in range(CELLS):
        xx: f32 = fine.xx[i] + wide_share * wide.xx[i]
        xy: f32 = fine.xy[i] + wide_share * wide.xy[i]
        yy: f32 = fine.yy[i] + wide_share * wide.yy[i]
        pull_x: f32 = fine.xx[i] * fine.dx[i] + fine.xy[i] * fine.dy[i]
        pull_y: f32 = fine.xy[i] * fine.dx[i] + fine.yy[i] * fine.dy[i]
        slack: f32 = 1e-3 * (xx + yy) + 1e-3
        share: f32 = 1 / ((xx + slack) * (yy + slack) - xy * xy)
        step_x: f32 = ((yy + slack) * pull_x - xy * pull_y) * share
        step_y: f32 = ((xx + slack) * pull_y - xy * pull_x) * share
        fine_share: f32 = (fine.xx[i] + fine.yy[i]) / (xx + yy + 1e-6)
        fine_shares += fine_share
        centre_x: f32 = fine_share * fine.centre_x[i] + (1 - fine_share) * 2 * wide.centre_x[i]
        centre_y: f32 = fine_share * fine.centre_y[i] + (1 - fine_share) * 2 * wide.centre_y[i]
        cells.x[i] = patches.x[i] + centre_x
        cells.y[i] = patches.y[i] + centre_y
        cells.dx[i] = patches.dx[i] + step_x + patches.warp[i][0] * centre_x + patches.warp[i][1] * centre_y
        cells.dy[i] = patches.dy[i] + step_y + patches.warp[i][2] * centre_x + patches.warp[i][3] * centre_y
        cells.xx[i] = xx
        cells.xy[i] = xy
        cells.yy[i] = yy
        cells.fine_misfit[i] = fine.misfit[i]
        cells.wide_misfit[i] = wide.misfit[i]
        cells.cover[i] = wide.cover[i]
        cells.contrast[i] = fine.contrast[i]
        cells.wide_contrast[i] = wide.contrast[i]
        cells.last_step[i] = sqrtf(step_x * step_x + step_y * step_y + 1e-9)
    return -1 if quick else fine_shares / max(usable, 1)


@cython.cfunc
@cython.exceptval(-1, check=True)
def step_on(a: Band, b: Band, clear: Any, patches: pointer[Patches], steps: pointer[Steps]) -> i32:
    """`clear` is None, or an array of the mask's."""
    band: Band = a if clear is None else band_of(clear)
    masked: pointer[Band] = cython.NULL if clear is None else cython.address(band)
    step_patches(cython.address(a), cython.address(b), masked, patches, steps)
    return 0


@cython.cfunc
def match_cells(
    a: Band, b: Band, coarse: pointer[Coarse], patches: pointer[Patches], cells: pointer[Cells]
) -> cython.void:
    matches = declare(Matches)
    cell: i32
    begin_matches(cython.address(matches), a, b, COLUMNS, ROWS, coarse.model, 2)
    search_cells(cython.address(matches), coarse, cells.still_likeness)
    for cell in range(CELLS):
        patches.x[cell] = matches.x[cell]
        patches.y[cell] = matches.y[cell]
        patches.dx[cell] = matches.dx[cell]
        patches.dy[cell] = matches.dy[cell]
        patches.wanted[cell] = matches.likeness[cell] > MIN_LIKENESS
        cells.model_dx[cell] = 2 * matches.guess_x[cell]
        cells.model_dy[cell] = 2 * matches.guess_y[cell]
        x, y = from_middle(matches.x[cell], a.width, 2), from_middle(matches.y[cell], a.height, 2)
        model_slope(coarse.model, x, y, patches.warp[cell])


@cython.cfunc
def search_cells(matches: pointer[Matches], coarse: pointer[Coarse], still_likeness: p_f32) -> cython.void:
    trials = cython.address(matches.trials)
    cell: i32
    for cell in range(CELLS):
        propose(trials, cell, 0, 0, True)
        # Where the model takes a cell out of the picture, any match would be a false one.
        x: f32 = matches.x[cell] + matches.guess_x[cell]
        y: f32 = matches.y[cell] + matches.guess_y[cell]
        inside: cython.bint = (x >= 0) & (x < matches.b.width) & (y >= 0) & (y < matches.b.height)
        matches.open[cell] = inside & (matches.likeness[cell] <= CLOSE_ENOUGH)
    compare(matches, still_likeness)
    for cell in range(CELLS):
        if matches.open[cell] & (matches.likeness[cell] < DOUBTFUL_LIKENESS):
            propose_coarse_shifts(matches, coarse, cell)
    adopt_best(matches)
    climb(matches)
    for cell in range(CELLS):
        propose(trials, cell, 0, 0, matches.open[cell] & (still_likeness[cell] > max(matches.likeness[cell], 0.8)))
    adopt_best(matches)
    spread(matches, CLOSE_ENOUGH, SPREAD_ROUNDS)


@cython.cfunc
def propose_coarse_shifts(matches: pointer[Matches], coarse: pointer[Coarse], cell: i32) -> cython.void:
    """Those of the four nearest coarse cells, where they differ from the model's."""
    k: i32
    for k in range(4):
        column: i32 = min(max(cell % COLUMNS - 1 + 2 * (k & 1), 0) // 2, COARSE_COLUMNS - 1)
        row: i32 = min(max(cell // COLUMNS - 1 + (k & 2), 0) // 2, COARSE_ROWS - 1)
        beyond: p_f32 = coarse.beyond + 2 * (row * COARSE_COLUMNS + column)
        dx: i32 = nearest(matches.guess_x[cell] + beyond[0] / 2)
        dy: i32 = nearest(matches.guess_y[cell] + beyond[1] / 2)
        propose(cython.address(matches.trials), cell, dx, dy, abs(beyond[0]) + abs(beyond[1]) > 2)


@cython.cfunc
def model_slope(model: p_f32, x: f32, y: f32, warp: p_f32) -> cython.void:
    warp[0] = (model[X_BY_X] + 2 * model[BEND_X] * x + model[BEND_Y] * y) / MODEL_UNIT_PX
    warp[1] = (model[X_BY_Y] + model[BEND_Y] * x) / MODEL_UNIT_PX
    warp[2] = (model[Y_BY_X] + model[BEND_X] * y) / MODEL_UNIT_PX
    warp[3] = (model[Y_BY_Y] + model[BEND_X] * x + 2 * model[BEND_Y] * y) / MODEL_UNIT_PX
    sheared: cython.bint = max(max(abs(warp[0]), abs(warp[1])), max(abs(warp[2]), abs(warp[3]))) > SHEARED
    k: i32
    for k in range(4):
        warp[k] = min(max(warp[k], -MAX_WARP), MAX_WARP) if sheared else 0
