# cython: language_level=3
"""Small least-squares problems and rotations, for compiled code. Compiled by Cython."""

import cython
from cython import declare, pointer
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.ringnavd.heading.tracking.linear import Block


@cython.cfunc
def normal_equations(rows: p_f32, size: i32, count: i32, matrix: p_f32) -> cython.void:
    """`rows` holds `count` equations: a run of coefficients for each unknown, then a run of right-hand sides.

    The matrix is summed in blocks of three by three, since nine sums at once keep the processor busy. So `size`
    is at least 3, and the last blocks may overlap. Only the upper part is filled.
    """
    stride: i32 = size + 1
    sums = declare(Block)
    top: i32
    left: i32
    row: i32
    column: i32
    for top in range(0, size, 3):
        top = min(top, size - 3)
        sum_triangle(rows + top * count, rows + size * count, count, sums)
        for row in range(3):
            for column in range(row, 3):
                matrix[(top + row) * stride + top + column] = sums[row][column]
            matrix[(top + row) * stride + size] = sums[row][3]
        for left in range(top + 3, size, 3):
            left = min(left, size - 3)
            sum_square(rows + top * count, rows + left * count, count, sums)
            for row in range(3):
                for column in range(3):
                    matrix[(top + row) * stride + left + column] = sums[row][column]


@cython.cfunc
@cython.inline
def sum_triangle(rows: p_f32, sides: p_f32, count: i32, sums: pointer[f32[4]]) -> cython.void:
    """Three runs with one another, and in the last column with the right-hand sides."""
    own = declare(Block)
    row: i32
    column: i32
    n: i32
    memset(own, 0, cython.sizeof(own))
    for n in range(count):
        for row in range(3):
            for column in range(3):
                if column >= row:
                    own[row][column] += rows[row * count + n] * rows[column * count + n]
            own[row][3] += rows[row * count + n] * sides[n]
    memcpy(sums, own, cython.sizeof(own))


@cython.cfunc
@cython.inline
def sum_square(rows: p_f32, columns: p_f32, count: i32, sums: pointer[f32[4]]) -> cython.void:
    own = declare(Block)
    row: i32
    column: i32
    n: i32
    memset(own, 0, cython.sizeof(own))
    for n in range(count):
        for row in range(3):
            for column in range(3):
                own[row][column] += rows[row * count + n] * columns[column * count + n]
    memcpy(sums, own, cython.sizeof(own))


@cython.cfunc
def solve(matrix: p_f32, size: i32, answer: p_f32) -> cython.void:
    """`matrix` is positive definite, with the right-hand side as an extra column. Only its upper part is read."""
    stride: i32 = size + 1
    row: i32
    column: i32
    k: i32
    for k in range(size):
        answer[k] = matrix[k * stride + k]
    for k in range(size):
        least: f32 = 1e-6 * answer[k] + 1e-12
        pivot: f32 = 1 / max(matrix[k * stride + k], least)
        answer[k] = pivot
        for row in range(k + 1, size):
            factor: f32 = matrix[k * stride + row] * pivot
            for column in range(row, stride):
                matrix[row * stride + column] -= factor * matrix[k * stride + column]
    for row in range(size - 1, -1, -1):
        rest: f32 = matrix[row * stride + size]
        for column in range(row + 1, size):
            rest -= matrix[row * stride + column] * answer[column]
        answer[row] *= rest


@cython.cfunc
def rotate_further(rotation: pointer[f32[3]], vector: p_f32, unit_rad: f32) -> cython.void:
    """Follow the rotation with another, whose Cayley vector is half this one."""
    half = declare(f32[3])
    once = declare(f32[3])
    k: i32
    for k in range(3):
        half[k] = vector[k] * unit_rad / 2
    share: f32 = 2 / (1 + half[0] * half[0] + half[1] * half[1] + half[2] * half[2])
    for column in range(3):
        for k in range(3):
            once[k] = (
                half[(k + 1) % 3] * rotation[(k + 2) % 3][column] - half[(k + 2) % 3] * rotation[(k + 1) % 3][column]
            )
        for k in range(3):
            twice: f32 = half[(k + 1) % 3] * once[(k + 2) % 3] - half[(k + 2) % 3] * once[(k + 1) % 3]
            rotation[k][column] += share * (once[k] + twice)
