from libc.math cimport sqrtf

from ringnavd.heading.tracking.patches cimport CELLS

ctypedef float Block[3][4]
ctypedef float PerCell[CELLS]
ctypedef PerCell Vectors[3]  # one for each cell

cdef void normal_equations(float* rows, int size, int count, float* matrix) noexcept
cdef void solve(float* matrix, int size, float* answer) noexcept
cdef void rotate_further(float (*rotation)[3], float* vector, float unit_rad) noexcept

# `max` with a decimal literal works in double precision, which halves a vector's width. So does dividing such a term.
cdef inline float at_least(float value, float least) noexcept:
    return max(value, least)

cdef inline float norm(float* vector) noexcept:
    return sqrtf(vector[0] * vector[0] + vector[1] * vector[1] + vector[2] * vector[2])

cdef inline float dot(PerCell* vectors, int cell, float* other) noexcept:
    return vectors[0][cell] * other[0] + vectors[1][cell] * other[1] + vectors[2][cell] * other[2]

cdef inline float cross(PerCell* a, PerCell* b, int axis, int cell) noexcept:
    return a[(axis + 1) % 3][cell] * b[(axis + 2) % 3][cell] - a[(axis + 2) % 3][cell] * b[(axis + 1) % 3][cell]
