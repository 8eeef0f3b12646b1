# cython: language_level=3
"""Finds small patches of the seen picture in stored ones whose poses are known. Compiled by Cython.

A patch is a piece of an upright or a level surface, and is warped as each view would see that. Points and views
are as in `reprojection`.
"""

from typing import Any

import cython
import numpy as np
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython.cimports.libc.math import cosf, fabsf, sinf, sqrtf
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.ringnavd.places.matching.vectors import Vector, at, dot, plus, rotated, unit, unrotated
from cython.cimports.ringnavd.places.matching.windows import Pixel, Window

SIDE = cython.declare(cython.const[cython.int], 8)  # samples
AREA = cython.declare(cython.const[cython.int], 64)
SAMPLE_PX = cython.declare(cython.const[cython.float], 1.4)
WIDE = cython.declare(cython.const[cython.float], 1.8)  # a patch's surroundings, over its own size
INDEPENDENT_SAMPLES = cython.declare(cython.const[cython.float], 24)  # smoothing spreads noise over several
# A surface has one of seven upright slants, or is level.
FACING = cython.declare(cython.const[cython.int], 3)
LEVEL = cython.declare(cython.const[cython.int], 7)
SLANT_STEP_RAD = cython.declare(cython.const[cython.float], 0.35)
# Inverse depths, where a typical point has 1.
FARTHEST = cython.declare(cython.const[cython.float], 0.4)
NEAREST = cython.declare(cython.const[cython.float], 4.0)
SAME_DEPTH = cython.declare(cython.const[cython.float], 0.05)  # as a share
STRETCHES = cython.declare(cython.const[cython.int], 16)  # of an epipolar line, each taken as straight
SWEEP_STEP_PX = cython.declare(cython.const[cython.float], 2.0)
MOST_TRIES = cython.declare(cython.const[cython.int], 6)
MOST_FAILURES = cython.declare(cython.const[cython.int], 3)  # of views, before any has matched
# Correlations.
HOPELESS = cython.declare(cython.const[cython.float], 0.25)
PROMISING = cython.declare(cython.const[cython.float], 0.55)
ALIKE = cython.declare(cython.const[cython.float], 0.8)
POOR_DETAIL = cython.declare(cython.const[cython.float], 0.45)
FINE_ALONE = cython.declare(cython.const[cython.float], 0.24)  # is taken off, where the surroundings do not count
MOST_MISS_PX = cython.declare(cython.const[cython.float], 1.5)
MOST_SIGMA_PX = cython.declare(cython.const[cython.float], 0.7)


@cython.final
@cython.cclass
class Patches:
    pictures: cython.uchar[:, :, ::1]
    views: cython.float[:, :, ::1]
    table: cython.float[:, :, ::1]
    reach: Pixel
    nearest_first: cython.int[::1]
    # The patch in hand.
    rays: Vector[3]
    slopes: Pixel[8]
    pattern: f32[64]
    surroundings: f32[64]
    pull_right: f32[64]
    pull_down: f32[64]
    looseness: f32
    # What following it from one depth found.
    spots: cython.float[:, ::1]
    inverse_depth: f32
    fine: f32
    wide: f32

    def __init__(self, pictures: Any, views: Any, table: Any, reach: Any) -> None:
        """The seen picture is first. `table` has the pixels of a stereographic grid of rays, `reach` to each side."""
        self.pictures, self.views, self.table, self.reach = pictures, views, table, Pixel(reach[0], reach[1])
        self.nearest_first = 1 + np.argsort(np.linalg.norm(views[1:, 3], axis=1)).astype(np.int32)
        self.spots = np.zeros((len(views), 3), np.float32)

    def find(self, pixels: cython.float[:, ::1], rays: cython.float[:, :, ::1], guesses: cython.float[::1]) -> Any:
        """Takes each patch's centre, the rays of that and of one pixel right and down, and its inverse depth or 0.

        Returns its x, y and sigma in each picture, its inverse depth, how alike its detail is, and how well another
        depth fits as a share. All are 0 where it was not found.
        """
        results = np.zeros((len(pixels), len(self.spots), 3), np.float32), np.zeros((3, len(pixels)), np.float32)
        spots: cython.float[:, :, ::1] = results[0]
        inverse_depths: cython.float[::1] = results[1][0]
        details: cython.float[::1] = results[1][1]
        rivals: cython.float[::1] = results[1][2]
        tries = cython.declare(cython.float[6])
        i: i32
        k: i32
        for i in range(pixels.shape[0]):
            if not self.take(pixels[i, 0], pixels[i, 1]):
                continue
            self.aim(cython.address(rays[i, 0, 0]))
            tries[0] = guesses[i]
            count: i32 = 1 if guesses[i] > 0 else self.sweep(tries)
            best: f32 = 0
            second: f32 = 0
            for k in range(count):
                if fabsf(tries[k] - inverse_depths[i]) < SAME_DEPTH * inverse_depths[i]:
                    continue
                score: f32 = self.follow(tries[k])
                if fabsf(self.inverse_depth - inverse_depths[i]) > SAME_DEPTH * inverse_depths[i]:
                    second = max(second, min(score, best))
                if score > best:
                    best, inverse_depths[i], details[i] = score, max(self.inverse_depth, 1e-3), self.detail()
                    self.spots[0, 0], self.spots[0, 1] = pixels[i, 0], pixels[i, 1]
                    spots[i, :, :] = self.spots
            rivals[i] = second / max(best, 1e-6)
        return results[0], *results[1]

    @cython.cfunc
    def take(self, x: f32, y: f32) -> cython.bint:
        """Makes this the patch in hand, and works out how a difference from it pulls a window right and down."""
        ahead = cython.declare(cython.float[64])
        behind = cython.declare(cython.float[64])
        across = cython.declare(cython.float[128])
        down: p_f32 = across + AREA
        axis: i32
        k: i32
        if not self.sample(0, Window(x, y, 1, 0, 0, 1), self.pattern):
            return False
        if not self.sample(0, Window(x, y, WIDE, 0, 0, WIDE), self.surroundings):
            memset(self.surroundings, 0, cython.sizeof(self.surroundings))
        for axis in range(2):
            if not self.sample(0, Window(x + 0.5 * (1 - axis), y + 0.5 * axis, 1, 0, 0, 1), ahead):
                return False
            if not self.sample(0, Window(x - 0.5 * (1 - axis), y - 0.5 * axis, 1, 0, 0, 1), behind):
                return False
            for k in range(AREA):
                across[axis * AREA + k] = ahead[k] - behind[k]
        xx, xy, yy = product(across, across), product(across, down), product(down, down)
        determinant: f32 = xx * yy - xy * xy
        if determinant < 1e-9:  # flat, or one straight edge. Rounding may even make it negative
            return False
        for k in range(AREA):
            self.pull_right[k] = (yy * across[k] - xy * down[k]) / determinant
            self.pull_down[k] = (xx * down[k] - xy * across[k]) / determinant
        self.looseness = (xx + yy) / determinant
        return True

    @cython.cfunc
    def sweep(self, tries: p_f32) -> i32:
        """The two likeliest inverse depths on the epipolar line of each view, up to the nearest that shows enough."""
        count: i32 = 0
        index: i32
        k: i32
        for index in range(self.nearest_first.shape[0]):
            peaks = cython.declare(cython.float[2], [PROMISING, PROMISING])
            depths = cython.declare(cython.float[2], [0, 0])
            is_enough: cython.bint = self.sweep_view(self.nearest_first[index], peaks, depths)
            for k in range(2):
                tries[count] = depths[k]
                count += depths[k] > 0
            if is_enough or count > MOST_TRIES - 2:
                break
        return count

    @cython.cfunc
    def sweep_view(self, view: i32, peaks: p_f32, depths: p_f32) -> cython.bint:
        """Whether the view shows most of the line, and has the parallax to tell depths apart."""
        before: f32 = 0
        last: f32 = 0
        last_q: f32 = 0
        inside: i32 = 0
        total: i32 = 0
        stretch: i32
        step: i32
        span: f32 = (NEAREST - FARTHEST) / STRETCHES
        end: Window = self.window(view, FARTHEST, FACING)
        for stretch in range(STRETCHES):
            start: Window = end
            end = self.window(view, FARTHEST + (stretch + 1) * span, FACING)
            if start.x < 0 or end.x < 0:
                continue
            steps = 1 + cython.cast(i32, sqrtf((end.x - start.x) ** 2 + (end.y - start.y) ** 2) / SWEEP_STEP_PX)
            inside, total = inside + 1, total + steps
            window: Window = start
            for step in range(steps):
                share: f32 = cython.cast(f32, step) / steps
                window.x, window.y = mixed(start.x, end.x, share), mixed(start.y, end.y, share)
                now: f32 = self.likeness(view, window)
                if last > now and last >= before and last > peaks[1]:
                    place: i32 = last <= peaks[0]
                    peaks[1], depths[1] = peaks[0], depths[0]
                    peaks[place], depths[place] = last, last_q
                before, last, last_q = last, now, FARTHEST + (stretch + share) * span
        return 2 * inside > STRETCHES and total > inside

    @cython.cfunc
    def follow(self, q: f32) -> f32:
        """Aligns the patch in each view, nearest first, as each makes the depth surer. Returns how well they agree."""
        self.spots[:, :] = 0
        self.inverse_depth, self.fine, self.wide = q, 0, 0
        score: f32 = 0
        weight: f32 = 1
        matches: i32 = 0
        failures: i32 = 0
        slant: i32 = FACING
        index: i32
        for index in range(self.nearest_first.shape[0]):
            view: i32 = self.nearest_first[index]
            chosen: i32 = self.best_slant(view, q, slant, 1 if matches and slant != LEVEL else LEVEL)
            if chosen < 0:
                continue
            expected: Window = self.window(view, q, chosen)
            window: Window = expected
            alike: f32 = self.align(view, cython.address(window))
            nearer: Pixel = self.projected(view, self.rays[0], q + 0.01)
            along_x, along_y = 100 * (nearer.x - expected.x), 100 * (nearer.y - expected.y)
            x, y = window.x - expected.x, window.y - expected.y
            more: f32 = along_x * along_x + along_y * along_y
            step: f32 = (along_x * x + along_y * y) / (weight + more)
            miss_px: f32 = sqrtf((x - step * along_x) ** 2 + (y - step * along_y) ** 2 + weight * step * step)
            sigma_px: f32 = sqrtf(max(1 - alike * alike, 1e-6) * self.looseness / INDEPENDENT_SAMPLES)
            if alike < ALIKE or sigma_px > MOST_SIGMA_PX or miss_px > MOST_MISS_PX:
                failures += 1
                if failures == MOST_FAILURES and not matches:
                    return 0
                continue
            q, weight, slant, matches = q + step, weight + more, chosen, matches + 1
            if matches <= 3:
                self.compare_detail(view, window)
            if matches == 2 and self.detail() < POOR_DETAIL:
                return 0
            score += alike - ALIKE + 0.1
            self.spots[view, 0], self.spots[view, 1], self.spots[view, 2] = window.x, window.y, sigma_px
            self.spots[0, 2] = min(self.spots[0, 2], sigma_px) if matches > 1 else sigma_px
        self.inverse_depth = q
        return score

    @cython.cfunc
    def best_slant(self, view: i32, q: f32, likely: i32, reach: i32) -> i32:
        """Of those within reach of the likely one, and the level one. It is -1 if the view does not show the patch."""
        best: f32 = self.likeness(view, self.window(view, q, likely))
        if best < HOPELESS:
            return -1
        chosen: i32 = likely
        slant: i32
        for slant in range(LEVEL + 1):
            if slant != likely and (slant == LEVEL or likely - reach <= slant <= likely + reach):
                now: f32 = self.likeness(view, self.window(view, q, slant))
                if now > best:
                    best, chosen = now, slant
        return chosen

    @cython.cfunc
    def detail(self) -> f32:
        """The surroundings of a patch on something narrow differ from view to view, so a very close match will do."""
        return max((self.fine + self.wide) / 2, self.fine - FINE_ALONE)

    @cython.cfunc
    def compare_detail(self, view: i32, window: Window) -> cython.void:
        values = cython.declare(cython.float[64])
        if self.sample(view, window, values):
            self.fine = max(self.fine, same_detail(values, self.pattern))
        window.right_x, window.right_y = WIDE * window.right_x, WIDE * window.right_y
        window.down_x, window.down_y = WIDE * window.down_x, WIDE * window.down_y
        if self.sample(view, window, values):
            self.wide = max(self.wide, same_detail(values, self.surroundings))

    @cython.cfunc
    def align(self, view: i32, window: cython.pointer[Window]) -> f32:
        """Moves the window onto the patch, and returns their correlation."""
        values = cython.declare(cython.float[64])
        alike: f32 = 0
        for _ in range(4):
            if not self.sample(view, window[0], values):
                return 0
            alike = product(values, self.pattern)
            if alike < PROMISING - 0.1:
                return 0
            right: f32 = product(self.pull_right, self.pattern) - product(self.pull_right, values) / alike
            down: f32 = product(self.pull_down, self.pattern) - product(self.pull_down, values) / alike
            window.x += right * window.right_x + down * window.down_x
            window.y += right * window.right_y + down * window.down_y
            if right * right + down * down < 0.01:
                break
        return alike

    @cython.cfunc
    def likeness(self, view: i32, window: Window) -> f32:
        """The correlation with the patch, or -1 if the view cannot show it."""
        values = cython.declare(cython.float[64])
        return product(values, self.pattern) if self.sample(view, window, values) else -1

    @cython.cfunc
    def aim(self, rays: p_f32) -> cython.void:
        """Takes the patch's rays, and works out how the inverse depth would change across it at each slant."""
        slant: i32
        ray: Vector = at(rays, 0)
        self.rays[0], self.rays[1], self.rays[2] = ray, at(rays, 1), at(rays, 2)
        for slant in range(LEVEL + 1):
            cos, sin = cosf((slant - FACING) * SLANT_STEP_RAD), sinf((slant - FACING) * SLANT_STEP_RAD)
            normal: Vector = Vector(cos * ray.x - sin * ray.y, sin * ray.x + cos * ray.y, 0)
            if slant == LEVEL:
                normal = Vector(0, 0, 1)
            facing: f32 = dot(normal, ray)
            self.slopes[slant] = Pixel(0, 0)
            if fabsf(facing) > 0.1:
                self.slopes[slant] = Pixel(dot(normal, self.rays[1]) / facing, dot(normal, self.rays[2]) / facing)

    @cython.cfunc
    def window(self, view: i32, q: f32, slant: i32) -> Window:
        if self.slopes[slant].x == 0:
            return Window(-1, -1, 0, 0, 0, 0)
        centre: Pixel = self.projected(view, self.rays[0], q)
        right: Pixel = self.projected(view, self.rays[1], q * self.slopes[slant].x)
        down: Pixel = self.projected(view, self.rays[2], q * self.slopes[slant].y)
        return Window(centre.x, centre.y, right.x - centre.x, right.y - centre.y, down.x - centre.x, down.y - centre.y)

    @cython.cfunc
    @cython.inline
    def projected(self, view: i32, ray: Vector, q: f32) -> Pixel:
        motion: p_f32 = cython.address(self.views[view, 0, 0])
        d: Vector = unit(unrotated(motion + 12, plus(rotated(motion, ray), q, at(motion, 3))))
        last: i32 = self.table.shape[0] - 1
        x: f32 = (d.x / (self.reach.x * (1.0001 + d.z)) + 1) * last / 2
        y: f32 = (d.y / (self.reach.y * (1.0001 + d.z)) + 1) * last / 2
        if not (0 <= x < last and 0 <= y < last):
            return Pixel(-1, -1)
        left, top = cython.cast(i32, x), cython.cast(i32, y)
        upper, lower = cython.address(self.table[top, left, 0]), cython.address(self.table[top + 1, left, 0])
        x, y = x - left, y - top
        return Pixel(
            mixed(mixed(upper[0], upper[2], x), mixed(lower[0], lower[2], x), y),
            mixed(mixed(upper[1], upper[3], x), mixed(lower[1], lower[3], x), y),
        )

    @cython.cfunc
    def sample(self, view: i32, window: Window, values: p_f32) -> cython.bint:
        """With a mean of 0 and a length of 1. False if the window leaves the picture, or is squeezed too much."""
        width: i32 = self.pictures.shape[2]
        half: f32 = SAMPLE_PX * (SIDE - 1) / 2
        across: f32 = half * (fabsf(window.right_x) + fabsf(window.down_x))
        down: f32 = half * (fabsf(window.right_y) + fabsf(window.down_y))
        area: f32 = window.right_x * window.down_y - window.right_y * window.down_x
        height: i32 = self.pictures.shape[1]
        if not (across < window.x < width - 2 - across and down < window.y < height - 2 - down and 0.25 < area < 4):
            return False
        offsets = cython.declare(cython.int[64])
        uppers = cython.declare(cython.ushort[64])
        lowers = cython.declare(cython.ushort[64])
        rights = cython.declare(cython.float[64])
        downs = cython.declare(cython.float[64])
        picture = cython.address(self.pictures[view, 0, 0])
        total: f32 = 0
        k: i32
        for k in range(AREA):
            u: f32 = (k & 7) * SAMPLE_PX - half
            v: f32 = (k >> 3) * SAMPLE_PX - half
            x: f32 = window.x + u * window.right_x + v * window.down_x
            y: f32 = window.y + u * window.right_y + v * window.down_y
            left, top = cython.cast(i32, x), cython.cast(i32, y)
            offsets[k], rights[k], downs[k] = top * width + left, x - left, y - top
        for k in range(AREA):
            memcpy(uppers + k, picture + offsets[k], 2)
            memcpy(lowers + k, picture + offsets[k] + width, 2)
        upper, lower = cython.cast(cython.p_uchar, uppers), cython.cast(cython.p_uchar, lowers)
        for k in range(AREA):
            above: f32 = mixed(upper[2 * k], upper[2 * k + 1], rights[k])
            values[k] = mixed(above, mixed(lower[2 * k], lower[2 * k + 1], rights[k]), downs[k])
            total += values[k]
        for k in range(AREA):
            values[k] -= total / AREA
        scale: f32 = 1 / sqrtf(product(values, values) + 1)
        for k in range(AREA):
            values[k] *= scale
        return True


@cython.cfunc
@cython.inline
def mixed(first: f32, second: f32, share: f32) -> f32:
    return first + (second - first) * share


@cython.cfunc
@cython.inline
def product(first: p_f32, second: p_f32) -> f32:
    total: f32 = 0
    k: i32
    for k in range(AREA):
        total += first[k] * second[k]
    return total


@cython.cfunc
def same_detail(first: p_f32, second: p_f32) -> f32:
    """The correlation of the slopes across or down, whichever is less. One strong edge makes any two patches alike."""
    least: f32 = 1
    axis: i32
    k: i32
    for axis in range(2):
        stride: i32 = SIDE if axis else 1
        both: f32 = 0
        first_energy: f32 = 1e-9
        second_energy: f32 = 1e-9
        for k in range(AREA - stride):
            counts: f32 = axis or k & 7 != 7
            one, other = counts * (first[k + stride] - first[k]), counts * (second[k + stride] - second[k])
            both += one * other
            first_energy += one * one
            second_energy += other * other
        least = min(least, both / sqrtf(first_energy * second_energy))
    return least
