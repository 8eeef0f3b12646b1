/* What the core's parts share.
 *
 * Each frame is redrawn on a cylinder about the camera's vertical axis. There a turn of any size is a plain shift, and
 * nothing but the redrawing depends on the lens. "px" are the pixels of that cylinder, WIDTH by HEIGHT at level 0.
 */
#pragma once

#include "fixed.h"
#include "port.h"

enum {
    LEVELS = 3,
    MARGIN = 8, /* of zeros, around each band */
    COARSE_COLUMNS = 8,
    COARSE_ROWS = 6,
    COARSE_CELLS = COARSE_COLUMNS * COARSE_ROWS,
    PATCH = 12,
    WINDOW = 24,
    REACH_X = 17, /* of the whole-picture search, at level 2 */
    REACH_Y = 5,
    PEAKS = 3,
    UNKNOWNS = 6, /* the translation along x, y and z, then the rotation about x, z and y */
    ROTATION = 3,
};

#define BAND_STRIDE(level) ((WIDTH >> (level)) + 2 * MARGIN)
#define BAND_BYTES(level) (BAND_STRIDE(level) * ((HEIGHT >> (level)) + 2 * MARGIN))
#define BAND_START(level) (((level) > 0) * BAND_BYTES(0) + ((level) > 1) * BAND_BYTES(1))
#define EACH_OF_MINE(index, count) for (int index = core; index < (count); index += CORES)

/* All that is kept of a frame, in L2. */
typedef struct {
    int8_t bands[BAND_START(2) + BAND_BYTES(2)];
    uint32_t checksum;
    int32_t brightest; /* the grey level of the brightest region */
} Picture;

typedef struct {
    int16_t x, y, dx, dy, guess_x, guess_y;
    int16_t likeness; /* Q10 */
} Match;

/* Two equations, one along the direction in which the patch is sharpest and one across it. */
typedef struct {
    int32_t flow[2];                                                      /* Q10 px, less the rotation found so far */
    int16_t slopes[2][UNKNOWNS];                                          /* Q12 */
    uint16_t sigma[2];                                                    /* Q10 px */
    int16_t root_weight;                                                  /* Q8; 0 if the cell was not found */
    int16_t sideways, height, misfit, contrast, last_step, moved, astray; /* features, Q8 */
} Cell;

/* A cell's equations in standard deviations, for a motion in units of the pair's scale. Q8. */
typedef struct {
    int16_t slopes[2][UNKNOWNS];
    int32_t sides[2];
} Equations;

typedef struct {
    int32_t of[UNKNOWNS]; /* Q12: a translation of length 1, and a rotation in units of the pair's scale */
    int32_t cost;
} Motion;

/* The upper half of the normal equations, with the right-hand side as the last column. */
typedef struct {
    int32_t of[UNKNOWNS][UNKNOWNS + 1];
    int32_t cost, weight;
} Sums;

typedef struct {
    Angle turn; /* counter-clockwise seen from above */
    int32_t sigma_mdeg;
    int32_t confidence; /* Q12: the chance that the two frames really match */
} Turn;

typedef struct {
    uint8_t grey[WIDTH * HEIGHT * 21 / 16]; /* the three levels; then each one's band takes its place */
    Curves curves;
    int level;
    struct {
        union {
            uint8_t raw[2][FRAME_WIDTH];
            uint16_t tall[WIDTH + 8];
            int16_t nodes[2][WIDTH / 2 + 1][2];
        };
        int8_t out[BAND_STRIDE(0)];
    } own[CORES];
} Drawing;

typedef struct {
    int8_t small[2][BAND_BYTES(2)];
    int32_t scores[2 * REACH_Y + 1][2 * REACH_X + 1];
    Point peaks[PEAKS];
    Match coarse[2][COARSE_CELLS], fine[CELLS];
    struct {
        int8_t patch[SAMPLE * SAMPLE], window[WINDOW * WINDOW];
        int16_t sum[SAMPLE * SAMPLE], difference[SAMPLE * SAMPLE];
    } own[CORES];
} Tracking;

typedef struct {
    union {
        Equations equations[CELLS];
        Weights weights;
    };
    Evidence evidence; /* the network's state takes the place of its features */
    int16_t around[CELLS][2];
    uint8_t sample[CELLS / 3];
    Motion motions[CORES], motion;
    Sums sums[CORES];
    int32_t state_sums[CORES][FEATURES], change[UNKNOWNS];
    int16_t drive[FEATURES];
    int32_t floor, reach; /* Q10 px */
    int round;
} Solving;

/* In L1. Nothing in it outlasts a frame. */
struct workspace {
    const Lens *far_lens;
    const Weights *far_weights;
    const uint8_t *frame;
    Picture *drawn;
    const Picture *a, *b;
    View view;
    uint32_t row_checksums[HEIGHT];
    union {
        Drawing drawing;
        struct {
            Cell cells[CELLS];
            Point shift;                /* px; its x is taken out of every flow */
            int32_t rotation[3], scale; /* Q10 px: the rotation beyond the shift, and the usual flow that it leaves */
            int32_t support, unexplained, rival, matched; /* Q8 */
            union {
                Tracking tracking;
                Solving solving;
            };
        };
    };
};

FORCE_INLINE const int8_t *band_at(const Picture *picture, int level, int x, int y) {
    return picture->bands + BAND_START(level) + (y + MARGIN) * BAND_STRIDE(level) + x + MARGIN;
}

void draw_picture(Workspace *work, const uint8_t *frame, Picture *picture);
void track_cells(Workspace *work);
void measure_cell(Workspace *work, int core, const Match *match, Cell *cell);
void find_motion(Workspace *work);
void describe_pair(Workspace *work);
Turn run_network(Workspace *work);

/* Fills the evidence. Returns 0 if too few cells were found to try. */
int measure_pair(Workspace *work, const Picture *a, const Picture *b);
Turn turn_between(Workspace *work, const Picture *before, const Picture *after);
