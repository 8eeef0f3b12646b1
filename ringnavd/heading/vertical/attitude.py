# cython: language_level=3
"""A Kalman filter on the vehicle's attitude, and on the bias and delay of its reported tilt. Compiled by Cython.

The attitude takes the vehicle's axes to world axes, whose z is our best vertical. Only the tilt's error is filtered.
"""

from typing import Any

import cython
import numpy as np
from cython import double as f64
from cython import int as i32
from cython import p_double as p_f64
from cython import pointer
from cython.cimports.libc.math import M_PI, atan2, cos, sin, sqrt
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.ringnavd.heading.vertical.attitude import (
    BIAS,
    DELAY,
    FIRST_LEAN,
    LEAN,
    STATES,
    Covariance,
    ErrorPair,
    Errors,
    Matrix,
    Vector,
)

DEG_PER_RAD = cython.declare(cython.double, 180 / M_PI)
BIAS_SIGMA_RAD = cython.declare(cython.const[cython.double], 0.02)
DELAY_SIGMA_S = cython.declare(cython.const[cython.double], 0.04)
REPORT_SIGMA_RAD = cython.declare(cython.const[cython.double], 0.005)
REPORT_JITTER_S = cython.declare(cython.const[cython.double], 0.015)
OUTLIER = cython.declare(cython.const[cython.double], 9)  # a squared innovation, in sigmas
MIN_COSINE = cython.declare(cython.const[cython.double], 0.05)  # of the pitch; nearer the pole, yaw means nothing
USUAL_PITCH = cython.declare(cython.const[cython.double], 0.25)  # a tangent: more cameras look down than up
ROTATION_SHARE = cython.declare(cython.const[cython.double], 0.01)  # of any rotation leaks into the tilt
LENS_TIMES = cython.declare(cython.const[cython.double], 2)  # since a lens errs alike from pair to pair
SECOND_ORDER = cython.declare(cython.const[cython.double], 0.7)
# An unproven vertical that began this far from the mount's may be a level axis, so a change of tilt may be a turn.
RIVAL_COSINE = cython.declare(cython.const[cython.double], 0.85)
RIVAL_TIMES = cython.declare(cython.const[cython.double], 3)


@cython.final
@cython.cclass
class Attitude:
    mount: Matrix
    attitude: Matrix
    first: Matrix
    since_axis: Matrix  # the attitude when `take_axis` last gave one
    covariance: Covariance
    bias: cython.double[2]
    delay_s = cython.declare(cython.double, visibility="readonly")
    summed_up: Vector  # the vehicle's own, in world axes, over time
    usual_up: Vector  # in the vehicle's axes
    carried: Vector  # how far rotations alone have moved the vertical, in the vehicle's axes
    up_rate: Vector  # in the vehicle's axes
    angle_deg = cython.declare(cython.double, visibility="readonly")  # of the last rotation, about any axis
    unproven_rad = cython.declare(cython.double, visibility="public")  # a lean that all the evidence may share
    # What corrections have done to the present yaw, and to that of the first frame. The caller clears them.
    moved_deg = cython.declare(cython.double, visibility="public")
    first_moved_deg = cython.declare(cython.double, visibility="public")

    def __init__(self, vehicle_from_camera: cython.double[:, :]) -> None:
        read(vehicle_from_camera, self.mount)
        self.usual_up = [-USUAL_PITCH * self.mount[0][2], -USUAL_PITCH * self.mount[1][2], 1]
        self.covariance[BIAS][BIAS] = self.covariance[BIAS + 1][BIAS + 1] = BIAS_SIGMA_RAD * BIAS_SIGMA_RAD
        self.covariance[DELAY][DELAY] = DELAY_SIGMA_S * DELAY_SIGMA_S

    def restart(self, up: tuple[float, float, float], sigma_rad: f64) -> None:
        """Forget the tilt, take this vertical in the vehicle's axes, and count yaw from here."""
        i: i32
        k: i32
        level_with(up[0], up[1], up[2], self.attitude)
        memcpy(self.since_axis, self.attitude, cython.sizeof(Matrix))
        memset(self.up_rate, 0, cython.sizeof(Vector))
        for k in range(3):
            self.summed_up[k] = 1e-3 * dot(self.attitude[k], self.usual_up)
        for k in range(LEAN, LEAN + 2):
            for i in range(STATES):
                self.covariance[k][i] = self.covariance[i][k] = sigma_rad * sigma_rad * (i == k)
        self.count_from_here()

    def reopen(self, sigma_rad: f64) -> None:
        """The vertical may have been wrong by this much more all along."""
        i: i32
        k: i32
        for i in range(BIAS):
            for k in range(i % 2, BIAS, 2):
                self.covariance[i][k] += sigma_rad * sigma_rad

    def count_from_here(self) -> None:
        i: i32
        k: i32
        memcpy(self.first, self.attitude, cython.sizeof(Matrix))
        for k in range(2):
            memcpy(self.covariance[FIRST_LEAN + k], self.covariance[LEAN + k], cython.sizeof(Errors))
        for k in range(2):
            for i in range(STATES):
                self.covariance[i][FIRST_LEAN + k] = self.covariance[i][LEAN + k]

    def advance(self, rotation: cython.double[:, :], sigma_deg: f64, lens_sigma: f64, elapsed_s: f64) -> float:
        """Carry the attitude through a pair's rotation, which has this error. Returns the turn in degrees."""
        own = cython.declare(Matrix)
        spare = cython.declare(Matrix)
        before = cython.declare(Matrix)
        k: i32
        read(rotation, own)
        times_transposed(self.mount, own, spare)
        times_transposed(spare, self.mount, own)
        memcpy(before, self.attitude, cython.sizeof(Matrix))
        times(before, own, self.attitude)
        straighten(self.attitude)
        change: f64 = 0
        for k in range(3):
            self.up_rate[k] = (self.attitude[2][k] - before[2][k]) / elapsed_s
            self.summed_up[k] += dot(self.attitude[k], self.usual_up) * elapsed_s
            self.carried[k] += self.attitude[2][k] - before[2][k]
            change += (self.attitude[2][k] - before[2][k]) ** 2
        axis_of(own, spare[0])
        self.angle_deg = DEG_PER_RAD * length(spare[0])
        lens_rad: f64 = ROTATION_SHARE * length(spare[0]) + LENS_TIMES * lens_sigma * sqrt(change)
        for k in range(LEAN, LEAN + 2):
            self.covariance[k][k] += (sigma_deg / DEG_PER_RAD) ** 2 + lens_rad * lens_rad
        return float(yaw_between_deg(before, self.attitude))

    def weigh_report(self, up: tuple[float, float, float]) -> None:
        """`up` is the vertical in the vehicle's axes, as its flight controller reports it."""
        said = cython.declare(Vector)
        mended = cython.declare(Vector)
        rows = cython.declare(ErrorPair)
        innovation = cython.declare(cython.double[2])
        errors = cython.declare(Errors)
        link = cython.declare(Errors)
        axis: i32
        i: i32
        k: i32
        said[0], said[1], said[2] = up
        mended[0] = said[0] - self.bias[1] * said[2]
        mended[1] = said[1] + self.bias[0] * said[2]
        mended[2] = said[2] - self.bias[0] * said[1] + self.bias[1] * said[0]
        memset(rows, 0, cython.sizeof(rows))
        memset(errors, 0, cython.sizeof(errors))
        for axis in range(2):
            world: p_f64 = self.attitude[axis]
            rows[axis][LEAN + axis] = 1
            rows[axis][BIAS] = world[2] * said[1] - world[1] * said[2]
            rows[axis][BIAS + 1] = world[0] * said[2] - world[2] * said[0]
            rows[axis][DELAY] = -dot(world, self.up_rate)
            innovation[axis] = dot(world, mended) - self.delay_s * rows[axis][DELAY]
        noise: f64 = REPORT_SIGMA_RAD * REPORT_SIGMA_RAD + REPORT_JITTER_S * REPORT_JITTER_S * dot(
            self.up_rate, self.up_rate
        )
        for axis in range(2):
            left: f64 = innovation[axis]
            variance: f64 = noise
            for i in range(STATES):
                link[i] = 0
                for k in range(STATES):
                    link[i] += self.covariance[i][k] * rows[axis][k]
                variance += rows[axis][i] * link[i]
                left -= rows[axis][i] * errors[i]
            # A report that is far off shows a bad pair, and must not be learned as a bias.
            missed: f64 = max(left * left / OUTLIER - variance, 0) * OUTLIER
            self.covariance[LEAN + axis][LEAN + axis] += missed
            link[LEAN + axis] += missed
            variance += missed
            for i in range(STATES):
                errors[i] += link[i] * left / variance
                for k in range(STATES):
                    self.covariance[i][k] -= link[i] * link[k] / variance
        self.correct(errors)

    def lean_covariance(self) -> tuple[float, float, float]:
        """The xx, xy and yy."""
        return self.covariance[LEAN][LEAN], self.covariance[LEAN][LEAN + 1], self.covariance[LEAN + 1][LEAN + 1]

    def adopt_lean(self, x: f64, y: f64, xx: f64, xy: f64, yy: f64) -> None:
        """Other evidence has given the lean this mean and covariance. The other errors follow it."""
        gains = cython.declare(ErrorPair)
        errors = cython.declare(Errors)
        a: f64 = self.covariance[LEAN][LEAN]
        b: f64 = self.covariance[LEAN][LEAN + 1]
        c: f64 = self.covariance[LEAN + 1][LEAN + 1]
        i: i32
        k: i32
        for i in range(STATES):
            gains[0][i] = (c * self.covariance[i][LEAN] - b * self.covariance[i][LEAN + 1]) / (a * c - b * b)
            gains[1][i] = (a * self.covariance[i][LEAN + 1] - b * self.covariance[i][LEAN]) / (a * c - b * b)
            errors[i] = gains[0][i] * x + gains[1][i] * y
        for i in range(STATES):
            for k in range(STATES):
                self.covariance[i][k] += gains[0][i] * ((xx - a) * gains[0][k] + (xy - b) * gains[1][k])
                self.covariance[i][k] += gains[1][i] * ((xy - b) * gains[0][k] + (yy - c) * gains[1][k])
        self.correct(errors)

    def take_axis(self, least_deg: f64) -> Any:
        """Once the vehicle has rotated this far since the last call that gave one, the axis in world axes, or None."""
        rotation = cython.declare(Matrix)
        axis = cython.declare(Vector)
        times_transposed(self.attitude, self.since_axis, rotation)
        axis_of(rotation, axis)
        if DEG_PER_RAD * length(axis) < least_deg:
            return None
        memcpy(self.since_axis, self.attitude, cython.sizeof(Matrix))
        return axis[0], axis[1], axis[2]

    def up(self) -> tuple[float, float, float]:
        """In the vehicle's axes."""
        return self.attitude[2][0], self.attitude[2][1], self.attitude[2][2]

    def take_carried(self) -> tuple[float, float, float]:
        """How far the pictures' rotations have moved `up` since the last call."""
        carried = self.carried[0], self.carried[1], self.carried[2]
        memset(self.carried, 0, cython.sizeof(Vector))
        return carried

    def first_up(self) -> tuple[float, float, float]:
        """The vehicle's own up at the first frame, in world axes."""
        return self.first[0][2], self.first[1][2], self.first[2][2]

    def own_up(self) -> tuple[float, float, float]:
        """The vehicle's own up, in world axes."""
        return self.attitude[0][2], self.attitude[1][2], self.attitude[2][2]

    def mean_up(self) -> tuple[float, float, float]:
        """The vehicle's own up since the last restart, in world axes."""
        size: f64 = length(self.summed_up) + 1e-12
        return self.summed_up[0] / size, self.summed_up[1] / size, self.summed_up[2] / size

    def bias_deg(self) -> tuple[float, float]:
        """Of the reported roll and pitch."""
        return -DEG_PER_RAD * self.bias[0], -DEG_PER_RAD * self.bias[1]

    def yaw_deg(self) -> float:
        """In world axes, which have nothing to do with north."""
        return float(DEG_PER_RAD * atan2(self.attitude[1][0], self.attitude[0][0]))

    def world_from_camera(self) -> Any:
        return self.with_mount(self.attitude)

    def level_from_camera(self, up: tuple[float, float, float]) -> Any:
        """For this vertical in the vehicle's axes, of any length."""
        level = cython.declare(Matrix)
        level_with(up[0], up[1], up[2], level)
        return self.with_mount(level)

    def yaw_variance(self) -> float:
        """What the tilt's errors add to that of the yaw, in square degrees."""
        slopes = cython.declare(Errors)
        i: i32
        k: i32
        yaw_slopes(self.attitude, 1, slopes + LEAN)
        yaw_slopes(self.first, -1, slopes + FIRST_LEAN)
        variance: f64 = 0
        for i in range(BIAS):
            for k in range(BIAS):
                variance += slopes[i] * self.covariance[i][k] * slopes[k]
        for k in range(2):
            variance += (self.unproven_rad * (slopes[LEAN + k] + slopes[FIRST_LEAN + k])) ** 2
        for k in range(3 if self.first[2][2] < RIVAL_COSINE else 0):
            variance += (RIVAL_TIMES * self.unproven_rad * (self.attitude[2][k] - self.first[2][k])) ** 2
        # Level, a lean has no first-order effect, but a turn about a leaning axis still reads short.
        lean: f64 = max(self.covariance[LEAN][LEAN] + self.covariance[LEAN + 1][LEAN + 1], 0) + 2 * self.unproven_rad**2
        shortfall: f64 = SECOND_ORDER * lean * sin(yaw_between_deg(self.first, self.attitude) / DEG_PER_RAD)
        return float((max(variance, 0) + shortfall * shortfall) * DEG_PER_RAD * DEG_PER_RAD)

    @cython.cfunc
    def with_mount(self, from_vehicle: pointer[Vector]) -> Any:
        product = np.empty((3, 3))
        out: cython.double[:, ::1] = product
        times(from_vehicle, self.mount, cython.cast(pointer[Vector], cython.address(out[0, 0])))
        return product

    @cython.cfunc
    def correct(self, errors: p_f64) -> cython.void:
        tip = cython.declare(Matrix)
        summed_up = cython.declare(Vector)
        k: i32
        tip_upright(errors + FIRST_LEAN, tip)
        self.first_moved_deg += tipped(self.first, tip)
        tip_upright(errors + LEAN, tip)
        self.moved_deg += tipped(self.attitude, tip)
        tipped(self.since_axis, tip)
        memcpy(summed_up, self.summed_up, cython.sizeof(Vector))
        for k in range(3):
            self.summed_up[k] = dot(tip[k], summed_up)
        self.bias[0] += errors[BIAS]
        self.bias[1] += errors[BIAS + 1]
        self.delay_s += errors[DELAY]


@cython.cfunc
def tip_upright(lean: p_f64, tip: pointer[Vector]) -> cython.void:
    """The rotation that takes a vertical with this lean to z."""
    angle: f64 = sqrt(lean[0] * lean[0] + lean[1] * lean[1]) + 1e-12
    x: f64 = lean[0] / angle
    y: f64 = lean[1] / angle
    sine: f64 = sin(angle)
    drop: f64 = 1 - cos(angle)
    tip[0][0], tip[0][1], tip[0][2] = 1 - drop * x * x, -drop * x * y, -sine * x
    tip[1][0], tip[1][1], tip[1][2] = -drop * x * y, 1 - drop * y * y, -sine * y
    tip[2][0], tip[2][1], tip[2][2] = sine * x, sine * y, 1 - drop


@cython.cfunc
def tipped(attitude: pointer[Vector], tip: pointer[Vector]) -> f64:
    """Tips the attitude. Returns the change of its yaw in degrees."""
    before = cython.declare(Matrix)
    memcpy(before, attitude, cython.sizeof(Matrix))
    times(tip, before, attitude)
    return yaw_between_deg(before, attitude)


@cython.cfunc
def yaw_slopes(attitude: pointer[Vector], sign: f64, slopes: p_f64) -> cython.void:
    """How the yaw changes with the lean. It does only as far as the nose points up or down."""
    flat: f64 = max(attitude[0][0] * attitude[0][0] + attitude[1][0] * attitude[1][0], MIN_COSINE * MIN_COSINE)
    slopes[0] = sign * attitude[2][0] * attitude[1][0] / flat
    slopes[1] = -sign * attitude[2][0] * attitude[0][0] / flat


@cython.cfunc
def yaw_between_deg(before: pointer[Vector], after: pointer[Vector]) -> f64:
    return DEG_PER_RAD * atan2(
        before[0][0] * after[1][0] - before[1][0] * after[0][0], before[0][0] * after[0][0] + before[1][0] * after[1][0]
    )


@cython.cfunc
def level_with(x: f64, y: f64, z: f64, level: pointer[Vector]) -> cython.void:
    """The attitude with no yaw, whose vertical is this in the vehicle's axes."""
    side: f64 = sqrt(y * y + z * z) + 1e-15
    size: f64 = sqrt(x * x + side * side)
    sine_roll: f64 = y / side
    cosine_roll: f64 = (z + 1e-15) / side
    level[0][0], level[0][1], level[0][2] = side / size, -x / size * sine_roll, -x / size * cosine_roll
    level[1][0], level[1][1], level[1][2] = 0, cosine_roll, -sine_roll
    level[2][0], level[2][1], level[2][2] = x / size, y / size, z / size


@cython.cfunc
def axis_of(rotation: pointer[Vector], axis: p_f64) -> cython.void:
    """Its length is twice the sine of half the angle."""
    k: i32
    half_cosine: f64 = sqrt(max(1 + rotation[0][0] + rotation[1][1] + rotation[2][2], 1e-6))
    for k in range(3):
        axis[k] = (rotation[(k + 2) % 3][(k + 1) % 3] - rotation[(k + 1) % 3][(k + 2) % 3]) / half_cosine


@cython.cfunc
def straighten(rotation: pointer[Vector]) -> cython.void:
    """Takes out the rounding errors that would otherwise add up over a flight."""
    square = cython.declare(Matrix)
    before = cython.declare(Matrix)
    i: i32
    k: i32
    memcpy(before, rotation, cython.sizeof(Matrix))
    times_transposed(before, before, square)
    for i in range(3):
        for k in range(3):
            square[i][k] = 1.5 * (i == k) - 0.5 * square[i][k]
    times(square, before, rotation)


@cython.cfunc
def read(source: cython.double[:, :], out: pointer[Vector]) -> cython.void:
    i: i32
    k: i32
    for i in range(3):
        for k in range(3):
            out[i][k] = source[i, k]


@cython.cfunc
def times(a: pointer[Vector], b: pointer[Vector], out: pointer[Vector]) -> cython.void:
    i: i32
    k: i32
    for i in range(3):
        for k in range(3):
            out[i][k] = a[i][0] * b[0][k] + a[i][1] * b[1][k] + a[i][2] * b[2][k]


@cython.cfunc
def times_transposed(a: pointer[Vector], b: pointer[Vector], out: pointer[Vector]) -> cython.void:
    i: i32
    k: i32
    for i in range(3):
        for k in range(3):
            out[i][k] = dot(a[i], b[k])


@cython.cfunc
@cython.inline
def dot(a: p_f64, b: p_f64) -> f64:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@cython.cfunc
def length(vector: p_f64) -> f64:
    return sqrt(dot(vector, vector))
