/* Normal equations in integers, and the split of a cell's equations that every fit starts from. */
#pragma once

#include "workspace.h"

enum { DEPTH_BITS = 12 };
_Static_assert(MAX_INVERSE_DEPTH * 256 == 1 << DEPTH_BITS, "a shift stands in for dividing by it");

typedef int32_t Row[UNKNOWNS + 1];
typedef int64_t Normal[UNKNOWNS][UNKNOWNS + 1];

/* A cell's misses under a motion. Its unknown inverse depth can absorb only the one along the line of its parallax. */
typedef struct {
    int32_t x, y;                    /* Q12: that line's direction */
    int32_t parallax, across, along; /* Q8 */
} Split;

/* No sum can overflow: a cell's two rows hold slopes of length 2,600 at most, since `whiten` caps its gain. */
FORCE_INLINE void add_rows(Sums *sums, const Row a, const Row b, int first) {
    UNROLLED
    for (int i = first; i < UNKNOWNS; i++) UNROLLED
    for (int j = i; j <= UNKNOWNS; j++) sums->of[i][j] += a[i] * a[j] + b[i] * b[j];
}

FORCE_INLINE int32_t dot(const int16_t *slopes, const int32_t *values) {
    return (slopes[0] * values[0] + slopes[1] * values[1] + slopes[2] * values[2] + 2048) >> 12;
}

FORCE_INLINE Split split_misses(const Equations *equations, const int32_t *motion) {
    const int32_t px = dot(equations->slopes[0], motion) | 1, py = dot(equations->slopes[1], motion);
    const int32_t ex = limited(equations->sides[0] - dot(equations->slopes[0] + ROTATION, motion + ROTATION), 100000);
    const int32_t ey = limited(equations->sides[1] - dot(equations->slopes[1] + ROTATION, motion + ROTATION), 100000);
    const int32_t share = inverse_root(px * px + py * py), x = px * share >> 16, y = py * share >> 16;
    return (Split){x, y, (x * px + y * py) >> 12, limited(rounded(x * ey - y * ex, 12), 32000),
                   rounded(x * ex + y * ey, 12)};
}

void clear_sums(Sums *sums);
void total_sums(Normal normal, const Sums *sums, int count, int first);

/* Gives 1,024 times the solution, from unknown `first` on. Returns how firmly the last unknown is held. */
int64_t solve(Normal normal, int first, int32_t solution[UNKNOWNS]);
