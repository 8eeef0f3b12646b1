# cython: language_level=3
"""Finds the overall motion between two frames, and that of 48 large cells, to a few pixels. Compiled by Cython."""

from typing import Any

import cython
import numpy as np
from cython import const_float, const_int, declare, pointer
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython.cimports.libc.math import sqrtf
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.ringnavd.heading.tracking.bands import Band, Bands
from cython.cimports.ringnavd.heading.tracking.coarse_search import AROUND, ModelNormal, ModelRows, Peak
from cython.cimports.ringnavd.heading.tracking.linear import normal_equations, solve
from cython.cimports.ringnavd.heading.tracking.patches import (
    BEND_X,
    BEND_Y,
    COARSE_CELLS,
    COARSE_COLUMNS,
    COARSE_ROWS,
    MODEL_TERMS,
    MODEL_UNIT_PX,
    SHIFT_X,
    SHIFT_Y,
    X_BY_X,
    X_BY_Y,
    Y_BY_X,
    Y_BY_Y,
    Coarse,
    FloatPerTrial,
    Matches,
    adopt_best,
    begin_matches,
    climb,
    compare,
    from_middle,
    model_flow,
    nearest,
    propose,
    spread,
)

from ringnavd.heading.tracking.still_edges import without_still_edges
from ringnavd.heading.tracking.wide_search import likely_jumps

SCALE = declare(const_int, 4)  # picture pixels to a pixel of this band
BLANK_ENERGY = declare(const_float, 20000)
JUMPS_TRIED = 3
MAX_STUCK_CELLS = declare(const_float, 3)  # any scene has a few, near the horizon or the point that it flies at
MIN_MOVE_PX = declare(const_float, 2.5)  # less cannot be told from none at this scale
RIVAL_PX = declare(const_float, 16)  # between two answers that are not the same one
JUMP_COST_PER_PX = declare(const_float, 0.001)  # of several jumps that fit a pattern, the shortest is likeliest
SURE_LIKENESS = declare(const_float, 0.95)  # no other shift will do better
POOR_LIKENESS = declare(const_float, 0.75)  # worth a look further off
CHANCE_LIKENESS = declare(const_float, 0.45)  # unrelated patches reach this
# The prior holds the bend most and the shift least, since few cells can show a shift and many are needed for a bend.
STIFFNESS = declare(f32[MODEL_TERMS], [0.003, 0.003, 0.1, 0.1, 0.1, 0.1, 0.5, 0.5])
FIT_ROUNDS = declare(const_int, 3)
SPREAD_ROUNDS = declare(const_int, 6)
# The shifts that give a peak's shape: west, east, north, south, north-west and south-east of it.
AROUND_X = declare(i32[AROUND], [-1, 1, 0, 0, -1, 1])
AROUND_Y = declare(i32[AROUND], [0, 0, -1, 1, -1, 1])


@cython.cfunc
def search(picture_a: Any, picture_b: Any, mask: Any, expected: p_f32, best: pointer[Coarse]) -> Any:
    """Returns the two frames' bands that the answer came from, for the tracker to go on with.

    `expected` is a flow model, or null. If the pictures bear it out, the search is skipped.
    """
    bands = (mask.bands(picture_a), mask.bands(picture_b)) if mask else (picture_a.bands, picture_b.bands)
    trial = declare(Coarse)
    memset(best, 0, cython.sizeof(Coarse))
    if expected:
        memcpy(best.model, expected, cython.sizeof(best.model))
        fit_cells(bands[0], bands[1], best)
        if best.support > 0.7 * best.unexplained + 4 and best.stuck <= MAX_STUCK_CELLS:
            return bands
        memset(best, 0, cython.sizeof(Coarse))
    fit_cells(bands[0], bands[1], best)
    still: f32 = best.still
    sticking: cython.bint = best.stuck > MAX_STUCK_CELLS
    if sticking:
        cleared = without_still_edges(picture_a.half, picture_b.half, mask.keep if mask else None)
        trial = best[0]
        fit_cells(cleared[0], cleared[1], cython.address(trial))
        try_jumps(cleared[0], cleared[1], cython.address(trial))
        # What moves only in one part of the picture, while the rest stands quite still, is a passer-by.
        to_beat: f32 = 0.35 * best.support if moves(best) else 1 + still * (0.2 + still / COARSE_CELLS)
        if moves(cython.address(trial)) and trial.support * trial.spread * trial.spread > to_beat:
            best[0] = trial
            best.cleared = True
            bands = cleared
    if not best.cleared:
        try_jumps(bands[0], bands[1], best)
    best.still = still
    best.sticking = sticking
    return bands


@cython.cfunc
@cython.exceptval(-1, check=True)
def try_jumps(bands_a: Bands, bands_b: Bands, best: pointer[Coarse]) -> i32:
    """Unless the fit explains most of the picture, look for a better one far away."""
    if explains_most(best):
        return 0
    trial = declare(Coarse)
    models: f32[:, ::1] = np.zeros((JUMPS_TRIED, MODEL_TERMS), np.float32)
    likely_jumps(bands_a[3], bands_b[3], models)
    memset(cython.address(trial), 0, cython.sizeof(Coarse))
    lead: f32 = best.support + 0.5
    rival: f32 = 0
    for rank in range(models.shape[0]):
        memcpy(trial.model, cython.address(models[rank, 0]), cython.sizeof(trial.model))
        fit_cells(bands_a, bands_b, cython.address(trial))
        if abs(trial.model[SHIFT_X] - best.model[SHIFT_X]) + abs(trial.model[SHIFT_Y] - best.model[SHIFT_Y]) > RIVAL_PX:
            rival = max(rival, min(trial.support, best.support))
        merit: f32 = trial.support * (1 - JUMP_COST_PER_PX * (abs(trial.model[SHIFT_X]) + abs(trial.model[SHIFT_Y])))
        if merit > lead:
            best[0] = trial
            lead = merit
        if explains_most(best) or (rank > 0 and best.support > 2 * rival + 4):
            break
    best.rival = rival
    return 0


@cython.cfunc
def explains_most(fit: pointer[Coarse]) -> cython.bint:
    return fit.unexplained < 0.35 * fit.support + 1


@cython.cfunc
def moves(fit: pointer[Coarse]) -> cython.bint:
    reach_px: f32 = 0
    for k in range(BEND_X):
        reach_px += fit.model[k] * fit.model[k]
    return reach_px > MIN_MOVE_PX * MIN_MOVE_PX


@cython.cfunc
def fit_cells(bands_a: Bands, bands_b: Bands, fit: pointer[Coarse]) -> cython.void:
    """Match every cell near where the fit's model puts it, then improve the model."""
    a: Band = bands_a.levels[2]
    b: Band = bands_b.levels[2]
    matches = declare(Matches)
    peaks = declare(Peak[COARSE_CELLS])
    flow = declare(f32[2])
    cell: i32
    begin_matches(cython.address(matches), a, b, COARSE_COLUMNS, COARSE_ROWS, fit.model, SCALE)
    search_cells(cython.address(matches))
    find_peaks(cython.address(matches), peaks)
    fit_model(peaks, fit.model)

    fit.support = fit.unexplained = fit.still = fit.stuck = 0
    middle: f32 = 0
    square: f32 = 0
    for cell in range(COARSE_CELLS):
        peak = cython.address(peaks[cell])
        model_flow(fit.model, peak.x, peak.y, flow)
        fit.beyond[2 * cell] = peak.dx - flow[0]
        fit.beyond[2 * cell + 1] = peak.dy - flow[1]
        vote: f32 = peak.clarity * peak.agreement
        fit.support += vote
        if peak.clarity > 0 and abs(peak.dx) + abs(peak.dy) < 2:
            perfect: f32 = min(max((peak.height - 0.92) * 20, 0), 1)
            fit.still += perfect
            fit.stuck += 1 if peak.agreement < 0.7 else 1 - perfect
        middle += vote * peak.x
        square += vote * peak.x * peak.x
        if 3 < matches.x[cell] + flow[0] / SCALE < a.width - 4 and 2 < matches.y[cell] + flow[1] / SCALE < a.height - 3:
            fit.unexplained += max(detail(matches.energy[cell]) * 0.7 - vote, 0)
    middle /= fit.support + 1e-3
    fit.spread = min(
        sqrtf(max(square / (fit.support + 1e-3) - middle * middle, 0)) / (a.width * SCALE * 0.25 / MODEL_UNIT_PX), 1
    )


@cython.cfunc
@cython.inline
def detail(energy: f32) -> f32:
    return energy / (energy + 20 * BLANK_ENERGY)


@cython.cfunc
def search_cells(matches: pointer[Matches]) -> cython.void:
    trials = cython.address(matches.trials)
    cell: i32
    dx: i32
    dy: i32
    for cell in range(COARSE_CELLS):
        matches.open[cell] = (matches.energy[cell] >= BLANK_ENERGY) & (matches.likeness[cell] <= SURE_LIKENESS)
    climb(matches)
    spread(matches, SURE_LIKENESS, SPREAD_ROUNDS)
    for cell in range(COARSE_CELLS):
        if matches.open[cell] and matches.likeness[cell] < POOR_LIKENESS:
            x, y = nearest(matches.guess_x[cell]), nearest(matches.guess_y[cell])
            for dy in range(-4, 5, 2):
                for dx in range(-4, 5, 2):
                    propose(trials, cell, x + dx, y + dy, True)
    if adopt_best(matches):
        climb(matches)
        spread(matches, SURE_LIKENESS, SPREAD_ROUNDS)


@cython.cfunc
def find_peaks(matches: pointer[Matches], peaks: pointer[Peak]) -> cython.void:
    trials = cython.address(matches.trials)
    around = declare(FloatPerTrial)
    cell: i32
    k: i32
    for cell in range(COARSE_CELLS):
        for k in range(AROUND):
            propose(trials, cell, matches.dx[cell] + AROUND_X[k], matches.dy[cell] + AROUND_Y[k], True)
    compare(matches, around)
    for cell in range(COARSE_CELLS):
        peaks[cell] = peak_of(matches, cell, around + AROUND * cell)


@cython.cfunc
def peak_of(matches: pointer[Matches], cell: i32, around: p_f32) -> Peak:
    x: f32 = from_middle(matches.x[cell], matches.a.width, SCALE)
    y: f32 = from_middle(matches.y[cell], matches.a.height, SCALE)
    likeness, dx, dy = matches.likeness[cell], matches.dx[cell], matches.dy[cell]
    peak = Peak(x, y, dx * SCALE, dy * SCALE, 0, 0, 0, 0, 0, 0)
    if likeness <= CHANCE_LIKENESS:
        return peak
    west, east, north, south = likeness - around[0], likeness - around[1], likeness - around[2], likeness - around[3]
    north_west, south_east = likeness - around[4], likeness - around[5]
    xx: f32 = max(west + east, 0.01)
    yy: f32 = max(north + south, 0.01)
    limit: f32 = 0.95 * sqrtf(xx * yy)
    xy: f32 = min(max((north_west + south_east - xx - yy) * 0.5, -limit), limit)
    damping: f32 = 0.05 * (xx + yy)
    share: f32 = 0.5 / ((xx + damping) * (yy + damping) - xy * xy)
    peak.dx += SCALE * min(max(((yy + damping) * (west - east) - xy * (north - south)) * share, -0.7), 0.7)
    peak.dy += SCALE * min(max(((xx + damping) * (north - south) - xy * (west - east)) * share, -0.7), 0.7)
    peak.height = likeness + ((west - east) * (peak.dx / SCALE - dx) + (north - south) * (peak.dy / SCALE - dy)) / 4
    peak.xx = xx / (xx + yy)
    peak.xy = xy / (xx + yy)
    peak.yy = yy / (xx + yy)
    cornerness: f32 = 4 * (peak.xx * peak.yy - peak.xy * peak.xy)
    peak.clarity = (
        min((likeness - CHANCE_LIKENESS) * 2.4, 1) * detail(matches.energy[cell]) * min(0.25 + 1.5 * cornerness, 1)
    )
    return peak


@cython.cfunc
def fit_model(peaks: pointer[Peak], model: p_f32) -> cython.void:
    """Robust least squares, with a tolerance that shrinks. The model that we came with is the prior."""
    tolerances_px = declare(f32[4], [14, 7, 5, 5])
    rows = declare(ModelRows)
    normal = declare(ModelNormal)
    prior = declare(f32[MODEL_TERMS])
    flow = declare(f32[2])
    memcpy(prior, model, cython.sizeof(prior))
    cell: i32
    i: i32
    for attempt in range(FIT_ROUNDS + 1):
        for cell in range(COARSE_CELLS):
            peak = peaks + cell
            model_flow(model, peak.x, peak.y, flow)
            ex: f32 = (peak.dx - flow[0]) / tolerances_px[attempt]
            ey: f32 = (peak.dy - flow[1]) / tolerances_px[attempt]
            peak.agreement = 1 / (1 + peak.xx * ex * ex + 2 * peak.xy * ex * ey + peak.yy * ey * ey)
        if attempt == FIT_ROUNDS:
            break
        for cell in range(COARSE_CELLS):
            peak = peaks + cell
            weight: f32 = sqrtf(peak.clarity) * peak.agreement
            xx: f32 = sqrtf(peak.xx + 1e-4)
            xy: f32 = peak.xy / xx
            equation(peak, weight * xx, weight * xy, rows[0] + cell)
            equation(peak, 0, weight * sqrtf(max(peak.yy - xy * xy, 0)), rows[0] + COARSE_CELLS + cell)
        normal_equations(rows[0], MODEL_TERMS, 2 * COARSE_CELLS, normal[0])
        for i in range(MODEL_TERMS):
            normal[i][i] += STIFFNESS[i]
            normal[i][MODEL_TERMS] += STIFFNESS[i] * prior[i]
        solve(normal[0], MODEL_TERMS, model)


@cython.cfunc
@cython.inline
def equation(peak: pointer[Peak], along_x: f32, along_y: f32, row: p_f32) -> cython.void:
    run: i32 = 2 * COARSE_CELLS
    row[SHIFT_X * run] = along_x
    row[SHIFT_Y * run] = along_y
    row[X_BY_X * run] = along_x * peak.x
    row[X_BY_Y * run] = along_x * peak.y
    row[Y_BY_X * run] = along_y * peak.x
    row[Y_BY_Y * run] = along_y * peak.y
    row[BEND_X * run] = (along_x * peak.x + along_y * peak.y) * peak.x
    row[BEND_Y * run] = (along_x * peak.x + along_y * peak.y) * peak.y
    row[MODEL_TERMS * run] = along_x * peak.dx + along_y * peak.dy
