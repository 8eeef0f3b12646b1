/* Integer arithmetic. "Q8" means that 256 stands for 1. An Angle has 2^32 to the turn. */
#pragma once

#include <stdint.h>

typedef int32_t Angle;
typedef struct {
    int32_t x, y;
} Point;

#define Q(value, bits) ((int32_t)((value) * (1 << (bits)) + 0.5)) /* for constants only: there is no FPU */
#define FORCE_INLINE static inline __attribute__((always_inline))
#if __GNUC__ >= 8
#define PRAGMA(words) _Pragma(#words)
#define UNROLL(times) PRAGMA(GCC unroll times)
#else /* the SDK's GCC 7 has no such pragma, and uses the GAP8's hardware loops */
#define UNROLL(times)
#endif
#define UNROLLED UNROLL(18)

FORCE_INLINE int32_t least(int32_t a, int32_t b) { return a < b ? a : b; }
FORCE_INLINE int32_t most(int32_t a, int32_t b) { return a > b ? a : b; }
FORCE_INLINE int32_t within(int32_t value, int32_t low, int32_t high) { return least(most(value, low), high); }
FORCE_INLINE int32_t limited(int32_t value, int32_t limit) { return within(value, -limit, limit); }
FORCE_INLINE int32_t size_of(int32_t value) { return value < 0 ? -value : value; }
FORCE_INLINE int32_t rounded(int32_t value, int bits) { return (value + (1 << (bits - 1))) >> bits; }
FORCE_INLINE int32_t product(int32_t a, int32_t b, int bits) {
    return (int32_t)(((int64_t)a * b + (1 << (bits - 1))) >> bits);
}

FORCE_INLINE int64_t mdeg(int64_t angle) { return angle / 4096 * 360000 / (1 << 20); }

/* 2^28 / sqrt(value), to 0.2 %. The value must not be 0. */
FORCE_INLINE int32_t inverse_root(uint32_t value) {
    int shift = 2;
    if (value < 1u << 16) value <<= 16, shift -= 8;
    if (value < 1u << 24) value <<= 8, shift -= 4;
    if (value < 1u << 28) value <<= 4, shift -= 2;
    if (value < 1u << 30) value <<= 2, shift -= 1;
    int32_t m = (int32_t)(value >> 18); /* Q14, from 1/4 to 1: a parabola, then one step of Newton's method */
    int32_t y = Q(2.67078, 14) - (m * (Q(3.285357, 14) - (m * Q(1.638568, 14) >> 14)) >> 14);
    return y * (3 * 16384 - ((m * y >> 14) * y >> 14)) >> (15 + shift);
}

/* 1 / sqrt(1 + square), Q12 from Q16. */
FORCE_INLINE int32_t damping(uint32_t square) { return inverse_root(square + 65536) >> 8; }

int32_t root(uint32_t value);
int32_t long_root(int64_t value); /* of one under 2^60 */
int32_t log2_q8(uint32_t value);
int32_t exp2_q8(int32_t power);         /* 2^(power / 256), for a power under 30 * 256 */
int32_t sigmoid(int32_t log2_odds);     /* Q12 from Q8 */
Point turned(Point point, Angle angle); /* for a point of length 2^29 at most */
Angle angle_of(Point point);
