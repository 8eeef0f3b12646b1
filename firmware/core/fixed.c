#include "fixed.h"

#include "constants.h"

static const Angle STEP_ANGLES[] = CORDIC_ANGLES;
enum { STEPS = sizeof STEP_ANGLES / sizeof *STEP_ANGLES, QUARTER_TURN = 1 << 30 };

int32_t root(uint32_t value) {
    return value ? (int32_t)(((uint64_t)value * inverse_root(value) + (1 << 27)) >> 28) : 0;
}

int32_t long_root(int64_t value) { return value >> 32 ? 2 * long_root(value >> 2) : root((uint32_t)value); }

int32_t log2_q8(uint32_t value) {
    int whole = 31;
    for (int bits = 16; bits; bits /= 2)
        if (value < 1u << (32 - bits)) value <<= bits, whole -= bits;
    int32_t part = value >> 23 & 255;
    return whole * 256 + part + (part * (256 - part) * 89 >> 16);
}

int32_t exp2_q8(int32_t power) {
    if (power < 0) return 0;
    int32_t part = power & 255;
    return (int32_t)((int64_t)(65536 + 256 * part - (part * (256 - part) * 88 >> 8)) << (power >> 8) >> 16);
}

int32_t sigmoid(int32_t log2_odds) { return (1 << 24) / (4096 + exp2_q8(12 * 256 - limited(log2_odds, 12 * 256))); }

static Point nudged(Point point, int step, int leftwards) {
    int32_t dx = point.y >> step, dy = point.x >> step;
    return leftwards ? (Point){point.x - dx, point.y + dy} : (Point){point.x + dx, point.y - dy};
}

Point turned(Point point, Angle angle) {
    if (angle > QUARTER_TURN || angle < -QUARTER_TURN) {
        point = (Point){-point.x, -point.y};
        angle = (Angle)((uint32_t)angle + (1u << 31));
    }
    for (int step = 0; step < STEPS; step++) {
        point = nudged(point, step, angle > 0);
        angle += angle > 0 ? -STEP_ANGLES[step] : STEP_ANGLES[step];
    }
    return (Point){product(point.x, CORDIC_SHRINK, 30), product(point.y, CORDIC_SHRINK, 30)};
}

Angle angle_of(Point point) {
    uint32_t angle = 0;
    if (point.x < 0) point = (Point){-point.x, -point.y}, angle = 1u << 31;
    for (int step = 0; step < STEPS; step++) {
        angle += point.y < 0 ? -STEP_ANGLES[step] : STEP_ANGLES[step];
        point = nudged(point, step, point.y < 0);
    }
    return (Angle)angle;
}
