/* Directions and rotations, in the camera's axes: right, down, forward. All are Q28. */
#pragma once

#include "fixed.h"

enum { VECTOR_BITS = 28, VECTOR_ONE = 1 << VECTOR_BITS };

typedef struct {
    int32_t of[3];
} Vector;
typedef struct {
    Vector rows[3];
} Matrix;

int32_t inner(const Vector *a, const Vector *b);
Vector cross(const Vector *a, const Vector *b);
Vector unit(Vector vector);
Vector applied(const Matrix *matrix, const Vector *vector);
Matrix transposed(const Matrix *matrix);
Matrix composed(const Matrix *second, const Matrix *first);
/* The rotation about this vector, by the angle whose tangent is its length. That must be under 1. */
Matrix rotation_by(Vector tangent);
