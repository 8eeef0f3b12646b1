#include "geometry.h"

static int32_t times(int32_t a, int32_t b) { return product(a, b, VECTOR_BITS); }

/* Of a square from 1/16 to 4. One more step of Newton's method makes it good to a few millionths. */
static int32_t inverse_length(int32_t square) {
    const int32_t rough = inverse_root((uint32_t)most(square, VECTOR_ONE / 16)) << VECTOR_BITS / 2;
    return times(rough, (3 * VECTOR_ONE - times(times(square, rough), rough)) / 2);
}

int32_t inner(const Vector *a, const Vector *b) {
    const int64_t sum = (int64_t)a->of[0] * b->of[0] + (int64_t)a->of[1] * b->of[1] + (int64_t)a->of[2] * b->of[2];
    return (int32_t)((sum + VECTOR_ONE / 2) >> VECTOR_BITS);
}

Vector cross(const Vector *a, const Vector *b) {
    const int32_t *p = a->of, *q = b->of;
    return (Vector){{times(p[1], q[2]) - times(p[2], q[1]), times(p[2], q[0]) - times(p[0], q[2]),
                     times(p[0], q[1]) - times(p[1], q[0])}};
}

Vector unit(Vector vector) {
    const int32_t scale = inverse_length(inner(&vector, &vector));
    for (int i = 0; i < 3; i++) vector.of[i] = times(vector.of[i], scale);
    return vector;
}

Vector applied(const Matrix *matrix, const Vector *vector) {
    return (Vector){{inner(matrix->rows, vector), inner(matrix->rows + 1, vector), inner(matrix->rows + 2, vector)}};
}

Matrix transposed(const Matrix *matrix) {
    Matrix out;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) out.rows[i].of[j] = matrix->rows[j].of[i];
    return out;
}

Matrix composed(const Matrix *second, const Matrix *first) {
    const Matrix columns = transposed(first);
    Matrix out;
    for (int i = 0; i < 3; i++) out.rows[i] = applied(&columns, second->rows + i);
    return out;
}

/* Rodrigues's formula. */
Matrix rotation_by(Vector tangent) {
    const int32_t *t = tangent.of, cosine = inverse_length(VECTOR_ONE + inner(&tangent, &tangent));
    const int32_t bend = (int32_t)((int64_t)cosine * cosine / (VECTOR_ONE + cosine));
    Matrix out;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) {
            const int32_t straight = i == j ? cosine : times(cosine, t[3 - i - j]) * (i == (j + 1) % 3 ? 1 : -1);
            out.rows[i].of[j] = straight + times(bend, times(t[i], t[j]));
        }
    return out;
}
