# cython: language_level=3
# The attributes are declared in lines.pxd, which mypy does not read.
# mypy: disable-error-code="attr-defined"
"""Joins edges into lines, and lines into bundles that are parallel in the world. Compiled by Cython."""

import math

import cython
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython import pointer
from cython.cimports.libc.math import M_PI_2, atan2f, expf, logf, remainderf, sqrtf
from cython.cimports.libc.string import memset
from cython.cimports.ringnavd.heading.vertical.edges import EdgeFinder, Edges, dot, normalise
from cython.cimports.ringnavd.heading.vertical.lines import (
    BEARINGS,
    DIRECTIONS,
    MAX_BUNDLES,
    MAX_LINES,
    Bundle,
    PerBearing,
    PerDirection,
    PerEdge,
    Vector,
)

SAME_LINE = cython.declare(cython.const[cython.float], 0.0003)  # a squared angle between two edges' planes
# No lens or wall is truer. A rolling shutter leans the uprights in every turn, and leaves level lines nearly alone.
BENT_RAD = cython.declare(cython.const[cython.float], 0.012)
LEVEL_BENT_RAD = cython.declare(cython.const[cython.float], 0.004)
FULL_LINE_BLOCKS = cython.declare(cython.const[cython.float], 5)
MIN_BUNDLE_WORTH = cython.declare(cython.const[cython.float], 2.5)  # any two lines meet
BESIDE = cython.declare(cython.const[cython.float], 0.3)  # a squared sine, within which a line's vote fades
TOO_NEAR = cython.declare(cython.const[cython.float], 0.05)  # and within which it joins no bundle
MEMBER_SIGMAS_SQUARED = cython.declare(cython.const[cython.float], 8)
SEARCH_VARIANCE = cython.declare(cython.const[cython.float], 0.001)  # for the spacing of the directions
LEVEL_ODDS = cython.declare(cython.const[cython.float], 0.15)  # that a line is on an axis, times its sigma in radians
RIVAL_BEARINGS = cython.declare(cython.const[cython.int], 10)  # how far off another peak must be
GOLDEN_ANGLE_RAD = math.pi * (3 - math.sqrt(5))


@cython.cclass
class Lines:
    def __init__(self) -> None:
        for i in range(DIRECTIONS):
            z = (i + 0.5) / DIRECTIONS
            self.directions[0][i] = math.sqrt(1 - z * z) * math.cos(GOLDEN_ANGLE_RAD * i)
            self.directions[1][i] = math.sqrt(1 - z * z) * math.sin(GOLDEN_ANGLE_RAD * i)
            self.directions[2][i] = z

    def find(self, finder: EdgeFinder) -> None:
        self.join(cython.address(finder.edges))
        self.bundle_count = 0

    def find_bundles(self) -> None:
        while self.bundle_count < MAX_BUNDLES and self.add_bundle():
            self.bundle_count += 1

    def square_axes(self, lean_variance: f32) -> tuple[float, float, float]:
        """The bearing, modulo a right angle, that most level lines share, and its sigma, both in degrees.

        Also the log of its likelihood over that of the next best bearing.
        """
        logs: p_f32 = cython.address(self.bearing_logs[0])
        per_rad: f32 = BEARINGS / M_PI_2
        n: i32
        i: i32
        memset(logs, 0, cython.sizeof(PerBearing))
        for n in range(self.count):
            line = self.lines[n]
            flat: f32 = 1 - line.normal[2] * line.normal[2] + 1e-6
            if line.normal[2] * line.normal[2] < 9 * (line.variance + lean_variance):
                continue  # it may be upright
            along: f32 = line.ray[0] * line.normal[1] - line.ray[1] * line.normal[0]
            away: f32 = max(1 - along * along / flat, TOO_NEAR)
            own: f32 = line.fit_variance + LEVEL_BENT_RAD * LEVEL_BENT_RAD
            variance: f32 = (own * away + lean_variance * (1 - flat)) / flat + 1 / (12 * per_rad * per_rad)
            odds: f32 = LEVEL_ODDS * line.worth / sqrtf(variance)
            width: f32 = 5 * variance * per_rad * per_rad
            bearing: f32 = (atan2f(line.normal[1], line.normal[0]) * per_rad + 4 * BEARINGS) % BEARINGS
            for i in range(BEARINGS):
                off: f32 = min(abs(i - bearing), BEARINGS - abs(i - bearing))
                bell: f32 = width / (width + off * off)
                logs[i] += logf(1 + odds * bell * bell * bell)
        best: i32 = 0
        for i in range(BEARINGS):
            best = i if logs[i] > logs[best] else best
        rival: f32 = 0
        for i in range(RIVAL_BEARINGS, BEARINGS - RIVAL_BEARINGS):
            rival = max(rival, logs[(best + i) % BEARINGS])
        before: f32 = logs[(best + BEARINGS - 1) % BEARINGS]
        after: f32 = logs[(best + 1) % BEARINGS]
        sharpness: f32 = 2 * logs[best] - before - after + 1e-6
        step_deg: f32 = 90.0 / BEARINGS
        return (best + (after - before) / (2 * sharpness)) * step_deg, step_deg / sqrtf(sharpness), logs[best] - rival

    def axes_near(self, expected_deg: f32, sigma_deg: f32) -> tuple[float, float]:
        """After `square_axes`: the mean offset from a bearing that was expected, given the lines, and its variance."""
        weights = cython.declare(PerBearing)
        offsets_deg = cython.declare(PerBearing)
        step_deg: f32 = 90.0 / BEARINGS
        top: f32 = -1e30
        i: i32
        expected_deg = remainderf(expected_deg - 45, 90) + 45
        for i in range(BEARINGS):
            off_deg: f32 = i * step_deg - expected_deg
            offsets_deg[i] = off_deg + 90 * ((off_deg < -45) - (off_deg > 45))
            weights[i] = self.bearing_logs[i] - offsets_deg[i] * offsets_deg[i] / (2 * sigma_deg * sigma_deg)
            top = max(top, weights[i])
        total: f32 = 0
        first: f32 = 0
        second: f32 = 0
        for i in range(BEARINGS):
            weight: f32 = expf(max(weights[i] - top, -60))
            total += weight
            first += weight * offsets_deg[i]
            second += weight * offsets_deg[i] * offsets_deg[i]
        return first / total, (second - first * first / total) / total + step_deg * step_deg / 12

    @cython.cfunc
    def join(self, edges: pointer[Edges]) -> cython.void:
        """The sharpest edge that is left starts each line."""
        weights = cython.declare(PerEdge)
        i: i32
        k: i32
        for i in range(edges.count):
            weights[i] = 1 / (edges.sigma_rad[i] * edges.sigma_rad[i])
        self.count = 0
        while self.count < MAX_LINES:
            seed: i32 = 0
            for i in range(edges.count):
                seed = i if weights[i] > weights[seed] else seed
            if edges.count == 0 or weights[seed] == 0:
                break
            line = cython.address(self.lines[self.count])
            memset(line, 0, cython.sizeof(line[0]))
            total: f32 = 0
            members: f32 = 0
            for i in range(edges.count):
                alike: f32 = dot(edges.normal[i], edges.normal[seed])
                if weights[i] > 0 and 1 - alike * alike < SAME_LINE + 2 / weights[i]:
                    for k in range(3):
                        line.normal[k] += (weights[i] if alike > 0 else -weights[i]) * edges.normal[i][k]
                        line.ray[k] += weights[i] * edges.ray[i][k]
                    total, members, weights[i] = total + weights[i], members + edges.blocks[i], 0
            normalise(line.normal)
            normalise(line.ray)
            line.fit_variance, line.variance = 1 / total, 1 / total + BENT_RAD * BENT_RAD
            line.worth, line.bundle = min(members / FULL_LINE_BLOCKS, 1), MAX_BUNDLES
            self.count += 1

    @cython.cfunc
    def add_bundle(self) -> cython.bint:
        """From the lines that are in none yet."""
        votes = cython.declare(PerDirection)
        closer = cython.declare(Vector)
        bundle = cython.address(self.bundles[self.bundle_count])
        n: i32
        i: i32
        k: i32
        memset(votes, 0, cython.sizeof(votes))
        for n in range(self.count):
            line = self.lines[n]
            for i in range(DIRECTIONS if line.bundle == MAX_BUNDLES else 0):
                off: f32 = 0
                near: f32 = 0
                for k in range(3):
                    off += line.normal[k] * self.directions[k][i]
                    near += line.ray[k] * self.directions[k][i]
                away: f32 = 1 - near * near  # any line passes close to a point that it lies beside
                width: f32 = 3 * (line.variance * away + SEARCH_VARIANCE)
                votes[i] += line.worth * max(1 - off * off / width, 0) * away / (away + BESIDE)
        best: i32 = 0
        for i in range(DIRECTIONS):
            best = i if votes[i] > votes[best] else best
        for k in range(3):
            bundle.direction[k] = self.directions[k][best]
        for attempt in range(4):
            memset(bundle.scatter, 0, cython.sizeof(bundle.scatter))
            total: f32 = 1e-9
            bundle.worth = 0
            for n in range(self.count):
                member = cython.address(self.lines[n])
                off = dot(member.normal, bundle.direction)
                if member.bundle < self.bundle_count:
                    continue
                away = max(1 - dot(member.ray, bundle.direction) ** 2, TOO_NEAR)
                fit: f32 = max(
                    1 - off * off / (MEMBER_SIGMAS_SQUARED * (member.variance * away + SEARCH_VARIANCE / 8.0**attempt)),
                    0,
                )
                fit *= away > TOO_NEAR
                member.bundle = self.bundle_count if fit > 0 else MAX_BUNDLES
                weight: f32 = fit * member.worth / (member.variance * away)
                total, bundle.worth = total + weight, bundle.worth + fit * member.worth
                for i in range(3):
                    for k in range(3):
                        bundle.scatter[i][k] += weight * member.normal[i] * member.normal[k]
            for i in range(3):
                for k in range(3):
                    bundle.scatter[i][k] = bundle.scatter[i][k] / total + 1e-5 * (i == k)
            invert_unscaled(bundle)
            for _ in range(2):  # inverse iteration, towards the direction of least scatter
                for k in range(3):
                    closer[k] = dot(bundle.adjugate[k], bundle.direction)
                normalise(closer)
                bundle.direction = closer
            bundle.variance = bundle.worth / total
        bundle.least = 0
        for k in range(3):
            bundle.least += bundle.direction[k] * dot(bundle.scatter[k], bundle.direction)
        if bundle.worth >= MIN_BUNDLE_WORTH:
            return True
        for n in range(self.count):
            self.lines[n].bundle += (MAX_BUNDLES - self.bundle_count) * (self.lines[n].bundle == self.bundle_count)
        return False


@cython.cfunc
def invert_unscaled(bundle: pointer[Bundle]) -> cython.void:
    i: i32
    k: i32
    for i in range(3):
        for k in range(3):
            bundle.adjugate[i][k] = (
                bundle.scatter[(i + 1) % 3][(k + 1) % 3] * bundle.scatter[(i + 2) % 3][(k + 2) % 3]
                - bundle.scatter[(i + 1) % 3][(k + 2) % 3] * bundle.scatter[(i + 2) % 3][(k + 1) % 3]
            )
