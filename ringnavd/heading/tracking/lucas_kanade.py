# cython: language_level=3
"""One Lucas-Kanade step for each cell's patch. Compiled by Cython.

Only the gradient that both frames share counts as information, so noise adds no false certainty.
"""

from typing import Any

import cython
from cython import const_float, declare, pointer
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython import p_short as p_i16
from cython.cimports.libc.math import sqrtf
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.ringnavd.heading.tracking.bands import MARGIN, Band, band_of
from cython.cimports.ringnavd.heading.tracking.linear import at_least
from cython.cimports.ringnavd.heading.tracking.lucas_kanade import (
    BATCH,
    INNER,
    RUN,
    RUNS,
    SAMPLES,
    SIDE,
    Corners,
    GainAndOffset,
    Patches,
    Samples,
    Steps,
    Sums,
)
from cython.cimports.ringnavd.heading.tracking.patches import CELLS, nearest

TAPER_PX = declare(const_float, 1.6)  # of the window, so that detail at the rim fades in and out as a patch moves
MIN_INSIDE_PX = declare(const_float, 3)  # a patch nearer the picture's edge is mostly margin
MAX_COVER = declare(const_float, 0.85)  # of a window. The few samples that are left would match anything
MAX_STEP_PX = declare(const_float, 1.3)  # the gradient holds no further
STEP_SHARE = declare(const_float, 0.92)  # differences over two pixels understate a gradient, so a step overshoots
SHARED_NOISE = declare(const_float, 0.7)  # of the difference's gradient, taken off the sum's when finding the step
NOISE_MARGIN = declare(const_float, 1.3)  # and this much when saying how sure it is, to err on the side of doubt
WINDOW = declare(f32[INNER])
ACROSS = declare(f32[INNER])
DOWN = declare(f32[INNER])
ROOT = declare(f32[INNER])  # of the window
AREA = declare(f32, 0)


@cython.cfunc
def taper(place: f32) -> f32:
    return min(1, ((SIDE - 1) * 0.5 - abs(place + 0.5)) / TAPER_PX)


for _index in range(INNER):
    ACROSS[_index] = _index % SIDE - SIDE // 2
    DOWN[_index] = _index // SIDE + 1 - SIDE // 2
    WINDOW[_index] = taper(ACROSS[_index]) * taper(DOWN[_index])
    ROOT[_index] = sqrtf(WINDOW[_index])
    AREA += WINDOW[_index]


def step(band_a: cython.short[:, ::1], band_b: cython.short[:, ::1], patches: Patches) -> Any:
    """One step, for a caller in Python. The structs of lucas_kanade.pxd come and go as dictionaries."""
    a: Band = band_of(band_a)
    b: Band = band_of(band_b)
    steps = declare(Steps)
    step_patches(cython.address(a), cython.address(b), cython.NULL, cython.address(patches), cython.address(steps))
    return steps


@cython.cfunc
def step_patches(
    a: pointer[Band], b: pointer[Band], clear: pointer[Band], patches: pointer[Patches], steps: pointer[Steps]
) -> cython.void:
    """`clear` is null, or a band that is 1 where the picture can be used and 0 elsewhere."""
    first = declare(Samples[BATCH])  # for each cell of a batch
    second = declare(Samples[BATCH])
    levels = declare(GainAndOffset[BATCH])
    own_windows = declare(Samples[BATCH])
    own_roots = declare(Samples[BATCH])
    windows = declare(p_f32[BATCH])
    roots = declare(p_f32[BATCH])
    batch = declare(i32[BATCH])
    sums = declare(Sums)
    memset(cython.address(sums), 0, cython.sizeof(Sums))
    count: i32 = 0
    cell: i32
    n: i32
    for cell in range(CELLS):
        x: f32 = patches.x[cell] + patches.dx[cell]
        y: f32 = patches.y[cell] + patches.dy[cell]
        if patches.wanted[cell] and min(x, y) >= MIN_INSIDE_PX and min(b.width - x, b.height - y) > MIN_INSIDE_PX:
            windows[count], roots[count] = cython.address(WINDOW[0]), cython.address(ROOT[0])
            if clear:
                windows[count] = own_windows[count]
                roots[count] = own_roots[count]
                sample(clear, patches.x[cell], patches.y[cell], first[count])
                sample(clear, nearest(x), nearest(y), second[count])
                sums.cover[cell] = narrow_window(first[count], second[count], windows[count], roots[count])
            if sums.cover[cell] < MAX_COVER:
                warp: p_f32 = patches.warp[cell]
                if warp[0] == 0 and warp[1] == 0 and warp[2] == 0 and warp[3] == 0:
                    sample(b, x, y, second[count])
                else:
                    sample_warped(b, x, y, warp, second[count])
                sample(a, patches.x[cell], patches.y[cell], first[count])
                batch[count] = cell
                count += 1
        if count == BATCH or cell == CELLS - 1:  # a few at a time, so that no stage waits for the one before
            for n in range(count):
                measure_energies(first[n], second[n], windows[n], cython.address(sums), batch[n], levels[n])
            for n in range(count):
                add_and_subtract(first[n], second[n], levels[n][0], levels[n][1])
            for n in range(count):
                sum_products(first[n] + SIDE, second[n] + SIDE, roots[n], cython.address(sums), batch[n])
            count = 0
    solve_steps(cython.address(sums), steps)


@cython.cfunc
def narrow_window(clear_a: p_f32, clear_b: p_f32, window: p_f32, root: p_f32) -> f32:
    """Keep what is clear in both frames, and return the share that is not. Holes in the bands would stand still."""
    area: f32 = 0
    i: i32
    for i in range(INNER):
        root[i] = ROOT[i] * clear_a[SIDE + i] * clear_b[SIDE + i]
        window[i] = root[i] * root[i]
        area += window[i]
    return max(1 - area / AREA, 0)


@cython.cfunc
def measure_energies(
    first: p_f32, second: p_f32, window: p_f32, sums: pointer[Sums], cell: i32, level: p_f32
) -> cython.void:
    """`level` gets the gain and the offset that match the second patch's brightness and contrast to the first's."""
    sum_p: f32 = 0
    sum_q: f32 = 0
    square_p: f32 = 0
    square_q: f32 = 0
    i: i32
    for i in range(INNER // 2):  # both halves at once, which halves the wait between additions
        k: i32 = i + INNER // 2
        p0: f32 = window[i] * first[SIDE + i]
        p1: f32 = window[k] * first[SIDE + k]
        q0: f32 = window[i] * second[SIDE + i]
        q1: f32 = window[k] * second[SIDE + k]
        sum_p += p0 + p1
        sum_q += q0 + q1
        square_p += p0 * first[SIDE + i] + p1 * first[SIDE + k]
        square_q += q0 * second[SIDE + i] + q1 * second[SIDE + k]
    area: f32 = AREA * (1 - sums.cover[cell])
    share: f32 = 1 / area
    energy_p: f32 = max(square_p - sum_p * sum_p * share, 0) + area
    energy_q: f32 = max(square_q - sum_q * sum_q * share, 0) + area
    gain: f32 = sqrtf(energy_p / energy_q)
    level[0] = gain
    level[1] = (sum_p - gain * sum_q) * share
    sums.energy[cell] = energy_p
    sums.least_energy[cell] = min(energy_p, energy_q)


@cython.cfunc
def add_and_subtract(first: p_f32, second: p_f32, gain: f32, offset: f32) -> cython.void:
    i: i32
    for i in range(SAMPLES):
        scaled: f32 = second[i] * gain + offset
        second[i] = first[i] - scaled
        first[i] += scaled


@cython.cfunc
def sum_products(both: p_f32, change: p_f32, root: p_f32, sums: pointer[Sums], cell: i32) -> cython.void:
    xx: f32 = 0
    xy: f32 = 0
    yy: f32 = 0
    xt: f32 = 0
    yt: f32 = 0
    tt: f32 = 0
    noise_xx: f32 = 0
    noise_xy: f32 = 0
    noise_yy: f32 = 0
    moment_x: f32 = 0
    moment_y: f32 = 0
    i: i32
    for i in range(INNER):
        gx: f32 = (both[i + 1] - both[i - 1]) * root[i]
        gy: f32 = (both[i + SIDE] - both[i - SIDE]) * root[i]
        ex: f32 = (change[i + 1] - change[i - 1]) * root[i]
        ey: f32 = (change[i + SIDE] - change[i - SIDE]) * root[i]
        gt: f32 = change[i] * root[i]
        xx += gx * gx
        xy += gx * gy
        yy += gy * gy
        xt += gx * gt
        yt += gy * gt
        tt += gt * gt
        noise_xx += ex * ex
        noise_xy += ex * ey
        noise_yy += ey * ey
        moment_x += (gx * gx + gy * gy) * ACROSS[i]
        moment_y += (gx * gx + gy * gy) * DOWN[i]
    sums.xx[cell] = xx
    sums.xy[cell] = xy
    sums.yy[cell] = yy
    sums.xt[cell] = xt
    sums.yt[cell] = yt
    sums.tt[cell] = tt
    sums.noise_xx[cell] = noise_xx
    sums.noise_xy[cell] = noise_xy
    sums.noise_yy[cell] = noise_yy
    sums.moment_x[cell] = moment_x
    sums.moment_y[cell] = moment_y


@cython.cfunc
def solve_steps(sums: pointer[Sums], steps: pointer[Steps]) -> cython.void:
    out = declare(Steps)  # local, so that the compiler sees that nothing overlaps
    i: i32
    for i in range(CELLS):
        seen: f32 = max(1 - sums.cover[i], 1 - MAX_COVER)
        rounding: f32 = 2 * AREA * seen
        out.cover[i] = sums.cover[i]
        xx: f32 = sums.xx[i]
        xy: f32 = sums.xy[i]
        yy: f32 = sums.yy[i]
        noise_mean: f32 = (sums.noise_xx[i] + sums.noise_yy[i]) / 2
        trace: f32 = xx + yy + 1
        slack: f32 = 0.01 * trace + 0.2 * noise_mean
        hxx: f32 = at_least(xx - SHARED_NOISE * sums.noise_xx[i], 0.3 * xx) + slack
        hyy: f32 = at_least(yy - SHARED_NOISE * sums.noise_yy[i], 0.3 * yy) + slack
        limit: f32 = 0.98 * sqrtf(hxx * hyy)
        hxy: f32 = min(max(xy - SHARED_NOISE * sums.noise_xy[i], -limit), limit)
        share: f32 = 4 / (hxx * hyy - hxy * hxy)  # these gradients are four times the mean patch's
        dx: f32 = (hyy * sums.xt[i] - hxy * sums.yt[i]) * share
        dy: f32 = (hxx * sums.yt[i] - hxy * sums.xt[i]) * share
        left: f32 = at_least(sums.tt[i] - (dx * sums.xt[i] + dy * sums.yt[i]) / 4, 0.1 * sums.tt[i]) + rounding
        shrink: f32 = STEP_SHARE * MAX_STEP_PX / sqrtf(max(dx * dx + dy * dy, MAX_STEP_PX * MAX_STEP_PX))
        out.dx[i] = dx * shrink
        out.dy[i] = dy * shrink
        out.centre_x[i] = sums.moment_x[i] / trace
        out.centre_y[i] = sums.moment_y[i] / trace
        out.misfit[i] = min(left / (2 * sums.energy[i] + 1), 1)
        out.contrast[i] = sqrtf(2 * sums.least_energy[i] / rounding + 1e-6)

        # Along each principal direction, the gradient above the noise decides how well the flow is known.
        half_gap: f32 = (xx - yy) / 2
        radius: f32 = sqrtf(half_gap * half_gap + xy * xy + 1e-6)
        cos2: f32 = half_gap / radius
        sin2: f32 = xy / radius
        noise_gap: f32 = (sums.noise_xx[i] - sums.noise_yy[i]) / 2 * cos2 + sums.noise_xy[i] * sin2
        strong: f32 = max((xx + yy) / 2 + radius - NOISE_MARGIN * (noise_mean + noise_gap) - 1, 0)
        weak: f32 = at_least((xx + yy) / 2 - radius - NOISE_MARGIN * (noise_mean - noise_gap) - 0.006 * trace, 0)
        certainty: f32 = 1.2 * seen / (left + 0.002 * sums.energy[i])
        strong *= certainty * strong / (trace / 2 + radius)
        weak *= certainty * weak / (abs(trace / 2 - radius) + 1)
        out.xx[i] = max(strong + weak + (strong - weak) * cos2, 0) / 2  # rounding can take cos2 past 1
        out.yy[i] = max(strong + weak - (strong - weak) * cos2, 0) / 2
        out.xy[i] = (strong - weak) * sin2 / 2
    steps[0] = out


@cython.cfunc
def sample(band: pointer[Band], x: f32, y: f32, out: p_f32) -> cython.void:
    column: i32 = cython.cast(i32, x)
    row: i32 = cython.cast(i32, y)
    right: f32 = x - column
    down: f32 = y - row
    stride: i32 = band.stride
    source: p_i16 = band.origin + (row - SIDE // 2) * stride + column - SIDE // 2
    i: i32
    k: i32
    if right == 0 and down == 0:
        for k in range(SIDE):
            for i in range(SIDE):
                out[k * SIDE + i] = source[k * stride + i]
        return
    for k in range(SIDE + 1):
        for i in range(SIDE):
            out[k * SIDE + i] = source[k * stride + i] * (1 - right) + source[k * stride + i + 1] * right
    for i in range(SAMPLES):
        out[i] += (out[i + SIDE] - out[i]) * down


@cython.cfunc
def sample_warped(band: pointer[Band], x: f32, y: f32, warp: p_f32, out: p_f32) -> cython.void:
    """Each run of a few samples is read from one place, and the ends of a run may extrapolate a little."""
    places = declare(i32[RUNS])
    rights = declare(f32[SAMPLES])
    downs = declare(f32[SAMPLES])
    corners = declare(Corners)
    stride: i32 = band.stride
    origin: p_i16 = band.origin - MARGIN * stride - MARGIN
    middle: f32 = (RUN - 1) / 2.0
    i: i32
    k: i32
    for i in range(RUNS):
        across: f32 = i * RUN % SIDE - SIDE // 2 + middle
        down: f32 = i * RUN // SIDE - SIDE // 2
        at_x: f32 = x + MARGIN + across * (1 + warp[0]) + down * warp[1] - middle
        at_y: f32 = y + MARGIN + across * warp[2] + down * (1 + warp[3])
        column: i32 = cython.cast(i32, at_x)
        row: i32 = cython.cast(i32, at_y)
        places[i] = row * stride + column
        for k in range(RUN):
            rights[i * RUN + k] = at_x - column + (k - middle) * warp[0]
            downs[i * RUN + k] = at_y - row + (k - middle) * warp[2]
    for i in range(RUNS):
        for k in range(4):
            memcpy(
                corners[k] + i * RUN,
                origin + places[i] + (k & 1) + (k >> 1) * stride,
                RUN * cython.sizeof(cython.short),
            )
    for i in range(SAMPLES):
        top: f32 = corners[0][i] + cython.cast(cython.short, corners[1][i] - corners[0][i]) * rights[i]
        bottom: f32 = corners[2][i] + cython.cast(cython.short, corners[3][i] - corners[2][i]) * rights[i]
        out[i] = top + (bottom - top) * downs[i]
