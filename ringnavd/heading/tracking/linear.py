# cython: language_level=3
"""Small least-squares problems, solved without leaving compiled code. Compiled by Cython."""

import cython
from cython import float as f32
from cython import int as i32
from cython import p_float as p_f32


@cython.cfunc
def normal_equations(rows: p_f32, size: i32, count: i32, matrix: p_f32) -> cython.void:
    """`rows` holds `count` equations: a run of coefficients for each unknown, then a run of right-hand sides."""
    i: i32
    k: i32
    n: i32
    for i in range(size):
        own: p_f32 = rows + i * count
        for k in range(i - (size + 1 - i) % 2, size + 1, 2):  # two sums at once keep the processor busy
            other: p_f32 = rows + max(k, 0) * count
            after: p_f32 = rows + (k + 1) * count
            first: f32 = 0
            second: f32 = 0
            for n in range(count):
                first += own[n] * other[n]
                second += own[n] * after[n]
            matrix[i * (size + 1) + max(k, 0)] = first
            matrix[i * (size + 1) + k + 1] = second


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
        pivot: f32 = 1 / max(matrix[k * stride + k], 1e-6 * answer[k] + 1e-12)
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
