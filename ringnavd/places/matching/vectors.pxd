# Vectors of three floats, passed by value so that the compiler keeps them in registers.

from libc.math cimport sqrtf

cdef struct Vector:
    float x, y, z

cdef inline float dot(Vector a, Vector b) noexcept:
    return a.x * b.x + a.y * b.y + a.z * b.z

cdef inline Vector cross(Vector a, Vector b) noexcept:
    return Vector(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)

cdef inline Vector plus(Vector a, float times, Vector b) noexcept:
    return Vector(a.x + times * b.x, a.y + times * b.y, a.z + times * b.z)

cdef inline Vector unit(Vector a) noexcept:
    return plus(Vector(0, 0, 0), 1 / sqrtf(dot(a, a) + 1e-12), a)

cdef inline Vector at(float* rows, int i) noexcept:
    return Vector(rows[3 * i], rows[3 * i + 1], rows[3 * i + 2])

cdef inline Vector rotated(float* rotation, Vector a) noexcept:
    return Vector(dot(at(rotation, 0), a), dot(at(rotation, 1), a), dot(at(rotation, 2), a))

cdef inline Vector unrotated(float* rotation, Vector a) noexcept:
    return plus(plus(plus(Vector(0, 0, 0), a.x, at(rotation, 0)), a.y, at(rotation, 1)), a.z, at(rotation, 2))
