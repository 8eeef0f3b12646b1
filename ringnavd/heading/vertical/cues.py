# cython: language_level=3
"""Weighs the cues to the vertical on a grid of directions, since none of them is Gaussian. Compiled by Cython."""

import cython
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython import pointer
from cython.cimports.libc.math import atan2f, cosf, expf, logf, sinf, sqrtf
from cython.cimports.libc.string import memset
from cython.cimports.ringnavd.heading.tracking.linear import at_least
from cython.cimports.ringnavd.heading.vertical.cues import MAX_SIDE, MIN_SIDE, PerBundle, PerPoint, Steps
from cython.cimports.ringnavd.heading.vertical.lines import MAX_BUNDLES, Lines, Vector

LINE_ODDS = cython.declare(cython.const[cython.float], 0.6)  # that a line fits, times its sigma in radians
LINE_INDEPENDENCE = cython.declare(cython.const[cython.float], 0.5)  # the lines of one object err together
TURN_TILT_RAD = cython.declare(cython.const[cython.float], 0.045)  # how far a turn usually moves the tilt
OTHER_TURNS = cython.declare(cython.const[cython.float], 0.03)  # the odds that it is a roll or a pitch instead
FREE_LINES = cython.declare(cython.const[cython.float], 2)  # of a bundle, which fit wherever they meet
# Half of all cameras start within a few degrees of their mount. The rest are up to 30 or so off, and seldom over 50.
LEVEL_ODDS = cython.declare(cython.const[cython.float], 4)
LEVEL_VARIANCE = cython.declare(cython.const[cython.float], 0.008)
TILT_VARIANCE = cython.declare(cython.const[cython.float], 0.2)
STEEP_COSINE = cython.declare(cython.const[cython.float], 0.64)
STEEP_PRICE = cython.declare(cython.const[cython.float], 200)
MOST_LOOKS = cython.declare(cython.const[cython.float], 2)
REMEMBERED_LOOKS = cython.declare(cython.const[cython.float], 30)
REACH_SIGMAS = cython.declare(cython.const[cython.float], 3.6)
FINEST_STEP_RAD = cython.declare(cython.const[cython.float], 0.015)
FACTORS_A_LOG = cython.declare(cython.const[cython.int], 8)  # their product still fits a float


@cython.final
@cython.cclass
class Candidates:
    """Directions that might be up, in level axes. Each is named by its lean: how far it is tipped along x and y."""

    count: i32
    lean_x: PerPoint
    lean_y: PerPoint
    up_x: PerPoint
    up_y: PerPoint
    up_z: PerPoint
    log_prior: PerPoint
    log_turns: PerPoint
    log_lines: PerPoint
    looks: f32
    steps: Steps  # from one point to the next, along each side of the grid

    def spread(self, xx: f32, xy: f32, yy: f32) -> None:
        """Start again, to cover a lean with this covariance."""
        angle: f32 = atan2f(2 * xy, xx - yy) / 2
        radius: f32 = sqrtf((xx - yy) * (xx - yy) / 4 + xy * xy)
        sides = cython.declare(cython.int[2])
        k: i32
        i: i32
        for k in range(2):
            reach: f32 = REACH_SIGMAS * sqrtf(max((xx + yy) / 2 + (-radius if k else radius), 1e-10))
            sides[k] = min(max(cython.cast(i32, 2 * reach / FINEST_STEP_RAD) & -4, MIN_SIDE), MAX_SIDE)
            self.steps[k][0] = 2 * reach / sides[k] * (-sinf(angle) if k else cosf(angle))
            self.steps[k][1] = 2 * reach / sides[k] * (cosf(angle) if k else sinf(angle))
        self.count = sides[0] * sides[1]
        for k in range(sides[1]):
            for i in range(sides[0]):
                first: f32 = i - (sides[0] - 1) / 2.0
                second: f32 = k - (sides[1] - 1) / 2.0
                self.lean_x[k * sides[0] + i] = first * self.steps[0][0] + second * self.steps[1][0]
                self.lean_y[k * sides[0] + i] = first * self.steps[0][1] + second * self.steps[1][1]
                square: f32 = first * first / (sides[0] * sides[0]) + second * second / (sides[1] * sides[1])
                self.log_prior[k * sides[0] + i] = -2 * REACH_SIGMAS * REACH_SIGMAS * square
        for i in range(self.count):
            square = self.lean_x[i] * self.lean_x[i] + self.lean_y[i] * self.lean_y[i]
            sinc: f32 = 1 - square / 6 * (1 - square / 20)
            self.up_x[i], self.up_y[i] = self.lean_x[i] * sinc, self.lean_y[i] * sinc
            self.up_z[i] = 1 - square / 2 * (1 - square / 12 * (1 - square / 30))
        memset(self.log_turns, 0, self.count * cython.sizeof(f32))
        memset(self.log_lines, 0, self.count * cython.sizeof(f32))
        self.looks = 0

    def favour_lines(self, found: Lines, novelty: f32) -> None:
        """A line is upright, or in a bundle that is level, or neither. `novelty` is 1 for a scene not seen before."""
        level = cython.declare(PerBundle)  # how well each bundle fits as a level one
        factors = cython.declare(PerPoint)
        count: i32 = self.count
        step_variance: f32 = (
            self.steps[0][0] ** 2 + self.steps[0][1] ** 2 + self.steps[1][0] ** 2 + self.steps[1][1] ** 2
        )
        n: i32
        i: i32
        memset(level[MAX_BUNDLES], 0, count * cython.sizeof(f32))
        fading: f32 = 1 - novelty / REMEMBERED_LOOKS  # the attitude drifts off the grid
        self.looks = fading * self.looks + novelty
        for i in range(count):
            self.log_lines[i] *= fading
        for n in range(found.bundle_count):
            bundle = found.bundles[n]
            width: f32 = 5 * (bundle.variance + step_variance / 24)
            share: f32 = max(1 - FREE_LINES / bundle.worth, 0)
            for i in range(count):
                # The least scatter that any level direction has: the smaller eigenvalue of a 2x2 matrix.
                half_trace: f32 = (1 - quadratic(bundle.scatter, self.up_x[i], self.up_y[i], self.up_z[i])) / 2
                product: f32 = quadratic(bundle.adjugate, self.up_x[i], self.up_y[i], self.up_z[i])
                least: f32 = product / (half_trace + sqrtf(at_least(half_trace * half_trace - product, 1e-12)))
                bell: f32 = width / (width + max(least - bundle.least, 0))
                level[n][i] = share * bell * bell * bell
        for n in range(found.count):
            line = found.lines[n]
            first: f32 = line.normal[0] * self.steps[0][0] + line.normal[1] * self.steps[0][1]
            second: f32 = line.normal[0] * self.steps[1][0] + line.normal[1] * self.steps[1][1]
            variance: f32 = line.variance + (first * first + second * second) / 12
            odds: f32 = LINE_ODDS * line.worth / sqrtf(variance)
            in_bundle: p_f32 = level[line.bundle]
            for i in range(count):
                off: f32 = line.normal[0] * self.up_x[i] + line.normal[1] * self.up_y[i] + line.normal[2] * self.up_z[i]
                high: f32 = line.ray[0] * self.up_x[i] + line.ray[1] * self.up_y[i] + line.ray[2] * self.up_z[i]
                width = 5 * variance * at_least(1 - high * high, 0.01)
                bell = width / (width + off * off)
                factors[i] = (factors[i] if n % FACTORS_A_LOG else 1) * (
                    1 + odds * max(bell * bell * bell, in_bundle[i])
                )
            for i in range(count if (n + 1) % FACTORS_A_LOG == 0 or n + 1 == found.count else 0):
                self.log_lines[i] += novelty * LINE_INDEPENDENCE * logf(factors[i])

    def favour_turning_axis(self, x: f32, y: f32, z: f32) -> None:
        """A long turn seldom changes the tilt by much. The axis has the length of twice the sine of half the turn."""
        i: i32
        for i in range(self.count):
            along: f32 = x * self.up_x[i] + y * self.up_y[i] + z * self.up_z[i]
            bell: f32 = 1 / (1 + max(x * x + y * y + z * z - along * along, 0) / (2 * TURN_TILT_RAD * TURN_TILT_RAD))
            self.log_turns[i] = (1 - 1 / REMEMBERED_LOOKS) * self.log_turns[i] + logf(OTHER_TURNS + bell * bell)

    def favour_level(self, up: tuple[float, float, float], variance: f32) -> None:
        """The vehicle, whose own up this is, is level to within this variance."""
        x: f32 = up[0]
        y: f32 = up[1]
        z: f32 = up[2]
        i: i32
        for i in range(self.count):
            self.log_turns[i] += (x * self.up_x[i] + y * self.up_y[i] + z * self.up_z[i] - 1) / variance

    def expect_level(self, first_up: tuple[float, float, float], mean_up: tuple[float, float, float]) -> None:
        """Replace the prior. Level edges meet in a point just as upright ones do, so only this tells them apart.

        The arguments are the vehicle's own up, at the first frame and on average since.
        """
        first = cython.declare(Vector)
        mean = cython.declare(Vector)
        i: i32
        first[0], first[1], first[2] = first_up
        mean[0], mean[1], mean[2] = mean_up
        for i in range(self.count):
            at_first: f32 = first[0] * self.up_x[i] + first[1] * self.up_y[i] + first[2] * self.up_z[i]
            usually: f32 = mean[0] * self.up_x[i] + mean[1] * self.up_y[i] + mean[2] * self.up_z[i]
            level: f32 = logf(1 + LEVEL_ODDS * expf(max((at_first - 1) / LEVEL_VARIANCE, -60)))
            self.log_prior[i] = level + usually / TILT_VARIANCE - STEEP_PRICE * max(STEEP_COSINE - usually, 0)

    def odds_nearby(self, within_rad: f32) -> float:
        """The log of the likeliest direction within this of the present vertical, over the likeliest of all."""
        top: f32 = -1e30
        near: f32 = -1e30
        least: f32 = cosf(within_rad)
        i: i32
        for i in range(self.count):
            top = max(top, self.log_chance(i))
            near = max(near, self.log_chance(i) if self.up_z[i] > least else -1e30)
        return float(near - top)

    def tip(self, x: f32, y: f32) -> None:
        """The axes have been tipped so that this lean is now their vertical."""
        angle: f32 = sqrtf(x * x + y * y) + 1e-9
        sine: f32 = sinf(angle)
        drop: f32 = 1 - cosf(angle)
        i: i32
        x /= angle
        y /= angle
        for i in range(self.count):
            along: f32 = x * self.up_x[i] + y * self.up_y[i]
            back: f32 = drop * along + sine * self.up_z[i]
            self.up_x[i] -= back * x
            self.up_y[i] -= back * y
            self.up_z[i] += sine * along - drop * self.up_z[i]
            stretch: f32 = 3 / (2 + self.up_z[i])  # about the angle over its sine
            self.lean_x[i], self.lean_y[i] = self.up_x[i] * stretch, self.up_y[i] * stretch

    @cython.cfunc
    @cython.inline
    def log_chance(self, i: i32) -> f32:
        """However long we look, lines cannot say which of a room's three axes is up, so their say is limited."""
        return self.log_prior[i] + self.log_turns[i] + self.log_lines[i] * MOST_LOOKS / max(self.looks, MOST_LOOKS)

    def moments(self) -> tuple[float, float, float, float, float]:
        """The lean's mean x and y, and the xx, xy and yy of its covariance, given the cues."""
        top: f32 = -1e30
        i: i32
        for i in range(self.count):
            top = max(top, self.log_chance(i))
        total: f32 = 0
        x: f32 = 0
        y: f32 = 0
        xx: f32 = 0
        xy: f32 = 0
        yy: f32 = 0
        for i in range(self.count):
            weight: f32 = expf(max(self.log_chance(i) - top, -60))
            total += weight
            x += weight * self.lean_x[i]
            y += weight * self.lean_y[i]
            xx += weight * self.lean_x[i] * self.lean_x[i]
            xy += weight * self.lean_x[i] * self.lean_y[i]
            yy += weight * self.lean_y[i] * self.lean_y[i]
        x /= total
        y /= total
        # A peak on a single point is still as wide as a step of the grid.
        peaked: f32 = 0.25 / (total * total)
        first: p_f32 = self.steps[0]
        second: p_f32 = self.steps[1]
        return (
            x,
            y,
            xx / total - x * x + peaked * (first[0] * first[0] + second[0] * second[0]),
            xy / total - x * y + peaked * (first[0] * first[1] + second[0] * second[1]),
            yy / total - y * y + peaked * (first[1] * first[1] + second[1] * second[1]),
        )


@cython.cfunc
@cython.inline
def quadratic(matrix: pointer[Vector], x: f32, y: f32, z: f32) -> f32:
    return (
        x * (matrix[0][0] * x + 2 * matrix[0][1] * y)
        + y * (matrix[1][1] * y + 2 * matrix[1][2] * z)
        + z * (matrix[2][2] * z + 2 * matrix[0][2] * x)
    )
