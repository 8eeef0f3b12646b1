/* What the core's parts share.
 *
 * Each frame is redrawn on a cylinder about the camera's vertical axis. There a turn of any size is a plain shift, and
 * nothing but the redrawing depends on the lens. "px" are the pixels of that cylinder, WIDTH by HEIGHT at level 0.
 */
#pragma once

#include "fixed.h"
#include "geometry.h"
#include "port.h"

enum {
    LEVELS = 3,
    HALF_WIDTH = WIDTH / 2,
    HALF_HEIGHT = HEIGHT / 2,
    BLUR_REACH = 2,
    FIXED_SCORE = 130, /* of 255 */
    MARGIN = 8,        /* of zeros, around each band */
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
    KEPT_EDGES = 192,
    RINGS = 4, /* of candidates for the vertical; each core has one on each */
};

#define BAND_STRIDE(level) ((WIDTH >> (level)) + 2 * MARGIN)
#define BAND_BYTES(level) (BAND_STRIDE(level) * ((HEIGHT >> (level)) + 2 * MARGIN))
#define BAND_START(level) (((level) > 0) * BAND_BYTES(0) + ((level) > 1) * BAND_BYTES(1))
#define EACH_OF_MINE(index, count) for (int index = core; index < (count); index += CORES)

typedef uint8_t HalfPlane[HALF_HEIGHT][HALF_WIDTH];

/* All that is kept of a frame, in L2. */
typedef struct {
    int8_t bands[BAND_START(2) + BAND_BYTES(2)];
    HalfPlane half; /* level 1 as the camera saw it, not on the cylinder */
    uint32_t checksum;
    int32_t brightest; /* the grey level of the brightest region */
} Picture;

/* What is fixed to the camera, in L2. */
typedef struct {
    HalfPlane scores; /* how often an edge has stayed here while the camera turned */
    HalfPlane key;    /* the picture that the next one is compared with */
    Point turned;     /* Q10 px, since then */
    int32_t still_us,
        still_mdeg; /* for how much of that time the pairs have shown next to no motion, and that motion */
    int32_t still_since_key;
    int32_t contradicted; /* whether edges last changed all over the picture while no pair showed motion */
    int32_t comparisons;
    int32_t in_use; /* for how many more comparisons the scores are used, unless they earn it again */
} FixedEdges;

typedef struct {
    int16_t x, y, dx, dy, guess_x, guess_y;
    int16_t likeness; /* Q10 */
} Match;

/* Two equations, one along the direction in which the patch is sharpest and one across it. */
typedef struct {
    int32_t flow[2];             /* Q10 px, less the rotation found so far */
    int16_t slopes[2][UNKNOWNS]; /* Q12 */
    uint16_t sigma[2];           /* Q10 px */
    int16_t root_weight;         /* Q8; 0 if the cell was not found */
    int16_t sideways, height, misfit, contrast, last_step, moved, astray, breadth, masked; /* features, Q8 */
} Cell;

/* A cell's equations in standard deviations, for a motion in units of the pair's scale. Q8. */
typedef struct {
    int16_t slopes[2][UNKNOWNS];
    int32_t sides[2];
} Equations;

typedef struct {
    int32_t of[UNKNOWNS]; /* Q12: a translation of length 1, and a rotation in units of the pair's scale */
    int32_t usual;        /* Q8: the inverse depth about which the cells' lie */
    int32_t cost;
} Motion;

/* The upper half of the normal equations, with the right-hand side as the last column. */
typedef struct {
    int32_t of[UNKNOWNS][UNKNOWNS + 1];
    int32_t cost, weight;
} Sums;

/* What two pictures show. The motion is split at the middle, so that swapping them only swaps and inverts the parts. */
typedef struct {
    Matrix middle_from_before, after_from_middle;
    int32_t sigma_mdeg;                 /* of its part about the vertical */
    int32_t confidence;                 /* Q12: the chance that the two frames really match */
    Point flow;                         /* Q10 px: how far the rotation moves the picture's centre */
    int32_t motion_mdeg, parallax_mdeg; /* the picture's whole motion, and about how much no rotation explains */
    int32_t reversed;                   /* whether they were measured in the other order */
} Pair;

typedef struct {
    Angle turn; /* counter-clockwise seen from above */
    int32_t sigma_mdeg;
} Turn;

/* Where up is, and the evidence for it, in the camera's axes at the middle of the last pair. It starts as zeros. */
typedef struct {
    Vector up;
    Matrix after_from_middle;
    Matrix from_past;               /* the mean of the rotations from the camera's recent axes */
    int32_t past_ms, owed_edges_q8; /* how long that mean spans, and how many edges are due */
    int32_t pairs, next_edge;
    int16_t edges[KEPT_EDGES][3]; /* Q14: the normals of the planes through recent straight edges, or zeros */
} Vertical;

typedef struct {
    Vertical vertical;
    Matrix rotation;
    Vector forwards[2], axes[2]; /* the vehicle's nose in both pictures, and two axes square to the vertical */
    struct {
        Vector up;
        int32_t score, turn; /* the score is Q8, and the natural log of its likelihood */
    } candidates[1 + RINGS * CORES];
} Levelling;

typedef struct {
    union {
        uint8_t grey[HEIGHT][WIDTH];
        int8_t band[HEIGHT * WIDTH]; /* of any level, on its way to the cylinder */
        struct {
            int8_t room_for_band[HALF_HEIGHT * HALF_WIDTH];
            int16_t laplacian[HALF_HEIGHT * HALF_WIDTH], smaller_laplacian[HALF_HEIGHT * HALF_WIDTH / 4];
        };
    };
    HalfPlane half;
    Curves curves;
    int level;
    struct {
        union {
            uint8_t raw[2][FRAME_WIDTH];
            int16_t nodes[2][WIDTH / 2 + 1][2];
            struct {
                union {
                    uint16_t tall[WIDTH + 8];
                    int32_t blurred[HALF_WIDTH + 2 * BLUR_REACH];
                };
                int16_t detail[WIDTH];
            };
        };
        uint8_t scores[2][HALF_WIDTH];
        int8_t out[BAND_STRIDE(0)];
        int32_t brightest;
    } own[CORES];
} Drawing;

/* Of two pictures' gradients, summed over four pixels of a row. */
typedef struct {
    int32_t before, both, after;
} Products;

typedef struct {
    HalfPlane before, after;
    HalfPlane *far_scores;
    int32_t rise, fall; /* Q8: how much of the way to 255 or to 0 a score moves */
    struct {
        Products rows[3][HALF_WIDTH / 2];
        uint8_t scores[HALF_WIDTH];
        int32_t upright_count, changed_regions;
    } own[CORES];
} Comparing;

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
    int32_t state_sums[CORES][HIDDEN], change[UNKNOWNS];
    int16_t drive[HIDDEN];
    int32_t floor, reach; /* Q10 px */
    int round;
} Solving;

/* In L1. Nothing in it outlasts a frame. */
struct workspace {
    const Lens *far_lens;
    const Weights *far_weights;
    const uint8_t *frame;
    const FixedEdges *fixed_edges;
    Picture *drawn;
    const Picture *a, *b;
    View view;
    uint32_t row_checksums[HEIGHT];
    union {
        Drawing drawing;
        Comparing comparing;
        struct {
            Cell cells[CELLS];
            Point shift;                /* px; its x is taken out of every flow */
            int32_t rotation[3], scale; /* Q10 px: the rotation beyond the shift, and the usual flow that it leaves */
            int32_t support, unexplained, rival, matched; /* Q8 */
            int32_t peak;                                 /* the whole picture's best score */
            union {
                Tracking tracking;
                Solving solving;
                Levelling levelling;
            };
        };
    };
};

FORCE_INLINE const int8_t *band_at(const Picture *picture, int level, int x, int y) {
    return picture->bands + BAND_START(level) + (y + MARGIN) * BAND_STRIDE(level) + x + MARGIN;
}

void draw_picture(Workspace *work, const uint8_t *frame, const FixedEdges *fixed_edges, Picture *picture);
void redraw_on_cylinder(Workspace *work, int level);
/* Call it for each usable picture, last of all. `pair` leads to it, and is null if nothing matched it.
 * Returns for how many microseconds the pairs are newly shown to have followed dirt, and not the scene.
 */
int32_t learn_fixed_edges(Workspace *work, FixedEdges *fixed_edges, const Picture *picture, const Pair *pair,
                          int32_t elapsed_us);
void track_cells(Workspace *work);
void measure_cell(Workspace *work, int core, const Match *match, Cell *cell);
void find_motion(Workspace *work);
const Motion *cheapest(const Motion motions[CORES]);
void describe_pair(Workspace *work);
void run_network(Workspace *work, Pair *pair);

/* Fills the evidence. Returns 0 if too few cells were found to try. */
int measure_pair(Workspace *work, const Picture *a, const Picture *b);
Pair pair_between(Workspace *work, const Picture *before, const Picture *after);
/* Straight after `pair_between`, whose cells it reads. It carries the vertical through the pair, and refines it.
 * With a null `vertical`, nothing is remembered, and up is the mount's.
 */
Turn turn_about_vertical(Workspace *work, Vertical *vertical, const Pair *pair, int32_t elapsed_ms);
