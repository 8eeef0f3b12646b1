/* The work that depends on one frame alone: three bands of detail, without shading, row banding or fixed edges. */
#include "workspace.h"

enum { BORDER = (FRAME_WIDTH - 2 * WIDTH) / 2, BOX = 7, ROW_SAMPLES = WIDTH / 4 };

static const int BANDING_GATES[LEVELS] = {24, 48, 128}; /* a little above a bare wall's detail, at each level */

/* Averaging 2x2 blocks suits the mono sensor and the Bayer one alike. */
static void shrink(Workspace *work, int core) {
    Drawing *drawing = &work->drawing;
    const uint8_t *raw = drawing->own[core].raw[0];
    const uint8_t *below = drawing->own[core].raw[1];
    EACH_OF_MINE(y, HEIGHT) {
        port_fetch(drawing->own[core].raw, work->frame + (2 * y + BORDER) * FRAME_WIDTH, 2 * FRAME_WIDTH);
        uint8_t *restrict out = drawing->grey[y];
        uint32_t checksum = 0;
        UNROLL(4)
        for (int x = 0; x < WIDTH; x++) {
            int at = 2 * x + BORDER;
            int sum = raw[at] + raw[at + 1] + below[at] + below[at + 1];
            out[x] = drawing->curves.tone[sum];
            checksum = checksum * 0x01000193 + sum;
        }
        work->row_checksums[y] = checksum;
    }
}

/* A flickering lamp scales each row of a rolling shutter, and so adds detail in proportion to the row's brightness.
 * This is that proportion, Q8, by Huber's estimator: detail beyond `gate` is the scene's own. The gate starts
 * wide, and halves at each step.
 */
FORCE_INLINE int32_t banding(const int16_t *detail, const uint8_t *light, int level, int gate, int steps) {
    const int every = 4 >> level, light_every = level == 2 ? 2 : every;
    int32_t share = 0;
    for (gate <<= steps - 1; steps--; gate /= 2) {
        int32_t pull = 0, firmness = 256;
        UNROLL(2)
        for (int k = 0; k < ROW_SAMPLES; k++) {
            const int32_t left = detail[k * every] - (share * light[k * light_every] >> 8);
            if ((unsigned)(left + gate) <= 2u * gate)
                pull += left, firmness += light[k * light_every];
            else
                pull += left < 0 ? -gate : gate, firmness += light[k * light_every] / 2;
        }
        share += 256 * pull / firmness;
    }
    return share;
}

FORCE_INLINE void squeeze_row(const Drawing *drawing, const int16_t *detail, const uint8_t *light, int level,
                              int8_t *restrict out) {
    const int8_t *squeeze = drawing->curves.squeeze + SQUEEZE_RANGE;
    const int32_t share = banding(detail, light, level, BANDING_GATES[level], level ? 3 : 1);
    for (int x = 0; x < WIDTH >> level; x += 2) {
        const int32_t offset = rounded(share * light[level == 2 ? 2 * x : x], 8);
        UNROLLED
        for (int k = x; k < x + 2; k++) {
            int value = detail[k] - offset;
            if (__builtin_expect((unsigned)(value + SQUEEZE_RANGE) > 2 * SQUEEZE_RANGE, 0))
                value = value < 0 ? -SQUEEZE_RANGE : SQUEEZE_RANGE;
            out[k] = squeeze[value];
        }
    }
}

/* A slight blur less a wide one. There is no room for the result, so the picture's own memory holds it for now. */
static void keep_fine_detail(Workspace *work, int core) {
    Drawing *drawing = &work->drawing;
    const int first = core * HEIGHT / CORES, end = (core + 1) * HEIGHT / CORES;
    uint16_t *restrict tall = drawing->own[core].tall + BOX / 2 + 1;
    int16_t *restrict detail = drawing->own[core].detail;
    uint8_t *scores = drawing->own[core].scores[0];
    int8_t *out = drawing->own[core].out;
#define ROW(y) drawing->grey[within(y, 0, HEIGHT - 1)]

    for (int x = 0; x < WIDTH; x++) tall[x] = 0;
    for (int y = first - BOX / 2 - 1; y < first + BOX / 2; y++) {
        const uint8_t *row = ROW(y);
        UNROLL(8)
        for (int x = 0; x < WIDTH; x++) tall[x] += row[x];
    }
    for (int y = first; y < end; y++) {
        const uint8_t *enters = ROW(y + BOX / 2), *leaves = ROW(y - BOX / 2 - 1);
        const uint8_t *above = ROW(y - 1), *middle = ROW(y), *below = ROW(y + 1);
        UNROLL(8)
        for (int x = 0; x < WIDTH; x++) tall[x] += enters[x] - leaves[x];
        for (int k = 1; k <= BOX / 2 + 1; k++) tall[-k] = tall[0], tall[WIDTH - 1 + k] = tall[WIDTH - 1];
        int box = 0, centre = above[0] + 2 * middle[0] + below[0], left = centre;
        for (int k = -BOX / 2 - 1; k < BOX / 2; k++) box += tall[k];
        uint8_t *half = y % 2 ? scores : drawing->half[y / 2]; /* odd rows are thrown away, which beats a branch */
        for (int x = 0; x < WIDTH; x += 4) UNROLLED
        for (int k = 0; k < 4; k++) {
            int next = k == 3 ? least(x + 4, WIDTH - 1) : x + k + 1;
            int right = above[next] + 2 * middle[next] + below[next];
            int smooth = left + 2 * centre + right;
            box += tall[x + k + BOX / 2] - tall[x + k - BOX / 2 - 1];
            detail[x + k] = (int16_t)(smooth - (box * (16 * 4096 / (BOX * BOX) + 1) >> 12));
            if (k % 2 == 0) half[x / 2 + k / 2] = (uint8_t)rounded(smooth, 4);
            left = centre;
            centre = right;
        }
        squeeze_row(drawing, detail, middle, 0, out);
        if (work->fixed_edges->in_use) {
            port_fetch(scores, work->fixed_edges->scores[y / 2], HALF_WIDTH);
            UNROLL(4)
            for (int x = 0; x < HALF_WIDTH; x++)
                if (scores[x] > FIXED_SCORE) out[2 * x] = out[2 * x + 1] = 0;
        }
        port_store(work->drawn->bands + y * WIDTH, out, WIDTH);
    }
}

/* In a coarse band an edge spreads over everything near it. So fixed edges are left out of the gradient, where they are
 * thin, and the coarse bands are blurs of the Laplacian of what is left.
 */
static void take_laplacian(Workspace *work, int core) {
    Drawing *drawing = &work->drawing;
    uint8_t (*scores)[HALF_WIDTH] = drawing->own[core].scores;
    int32_t brightest = 0;
    EACH_OF_MINE(y, HALF_HEIGHT) {
        const uint8_t *row = drawing->half[y];
        const uint8_t *above = drawing->half[most(y - 1, 0)], *below = drawing->half[least(y + 1, HALF_HEIGHT - 1)];
        int16_t *restrict out = drawing->laplacian + y * HALF_WIDTH;
        int32_t to_left = 0;
        if (work->fixed_edges->in_use) {
            port_fetch(scores, work->fixed_edges->scores[most(y - 1, 0)], (y ? 2 : 1) * HALF_WIDTH);
            const uint8_t *own = scores[y > 0]; /* a score is for the steps to the right and downwards */
            for (int x = 0; x < HALF_WIDTH; x++) {
                const int kept = own[x] <= FIXED_SCORE;
                const int32_t to_right = kept ? row[x] - row[least(x + 1, HALF_WIDTH - 1)] : 0;
                out[x] = (int16_t)(to_left + to_right + (kept ? row[x] - below[x] : 0) +
                                   (scores[0][x] <= FIXED_SCORE ? row[x] - above[x] : 0));
                to_left = -to_right;
            }
        } else {
            UNROLL(4)
            for (int x = 0; x < HALF_WIDTH; x++) {
                const int32_t to_right = row[x] - row[least(x + 1, HALF_WIDTH - 1)];
                out[x] = (int16_t)(to_left + to_right + 2 * row[x] - above[x] - below[x]);
                to_left = -to_right;
            }
        }
        for (int x = 0; x < HALF_WIDTH && y % 2 == 0; x += 2)
            brightest = most(brightest, row[x] + row[x + 1] + below[x] + below[x + 1]);
    }
    drawing->own[core].brightest = brightest / 4;
}

/* Coarser levels saturate sooner, so that one lamp cannot outvote the rest of a large patch. */
FORCE_INLINE void keep_coarse_detail(Drawing *drawing, int core, int level) {
    const int width = WIDTH >> level, height = HEIGHT >> level;
    const int16_t *laplacian = level == 1 ? drawing->laplacian : drawing->smaller_laplacian;
    int32_t *restrict blurred = drawing->own[core].blurred + BLUR_REACH;
    int16_t *restrict detail = drawing->own[core].detail;
    EACH_OF_MINE(y, height) {
        const int16_t *rows[2 * BLUR_REACH + 1];
        for (int k = 0; k <= 2 * BLUR_REACH; k++) {
            const int row = y + k - BLUR_REACH; /* mirrored at the edges */
            rows[k] = laplacian + (row < 0 ? -1 - row : row < height ? row : 2 * height - 1 - row) * width;
        }
        UNROLL(4)
        for (int x = 0; x < width; x++)
            blurred[x] = rows[0][x] + rows[4][x] + 4 * (rows[1][x] + rows[3][x]) + 6 * rows[2][x];
        for (int k = 0; k < BLUR_REACH; k++) blurred[-1 - k] = blurred[k], blurred[width + k] = blurred[width - 1 - k];
        UNROLL(5)
        for (int x = 0; x < width; x++) {
            const int32_t sum =
                blurred[x - 2] + blurred[x + 2] + 4 * (blurred[x - 1] + blurred[x + 1]) + 6 * blurred[x];
            detail[x] = (int16_t)(level == 1 ? sum >> 3 : limited(sum >> 5, 8 * SQUEEZE_RANGE));
        }
        for (int x = 0; level == 1 && y % 2 == 0 && x < width / 2; x++)
            drawing->smaller_laplacian[y * width / 4 + x] = detail[2 * x];
        squeeze_row(drawing, detail, drawing->half[y << (level - 1)], level, drawing->band + y * width);
    }
}

static void keep_half_detail(Workspace *work, int core) { keep_coarse_detail(&work->drawing, core, 1); }
static void keep_quarter_detail(Workspace *work, int core) { keep_coarse_detail(&work->drawing, core, 2); }

static int32_t brightest_grey(const Drawing *drawing) {
    int32_t tone = 0, grey = 0;
    for (int core = 0; core < CORES; core++) tone = most(tone, drawing->own[core].brightest);
    for (int bit = 128; bit; bit /= 2) grey += drawing->curves.tone[4 * (grey + bit)] <= tone ? bit : 0;
    return grey;
}

void draw_picture(Workspace *work, const uint8_t *frame, const FixedEdges *fixed_edges, Picture *picture) {
    Drawing *drawing = &work->drawing;
    work->frame = frame;
    work->fixed_edges = fixed_edges;
    work->drawn = picture;
    port_fetch(&drawing->curves, &CURVES, sizeof CURVES);
    port_fork(shrink, work);
    picture->checksum = 0;
    for (int y = 0; y < HEIGHT; y++) picture->checksum = picture->checksum * 0x9E3779B1 + work->row_checksums[y];

    port_fork(keep_fine_detail, work);
    port_store(picture->half, drawing->half, sizeof(HalfPlane));
    port_fetch(drawing->band, picture->bands, sizeof drawing->band);
    redraw_on_cylinder(work, 0);
    port_fork(take_laplacian, work);
    picture->brightest = brightest_grey(drawing);
    port_fork(keep_half_detail, work);
    redraw_on_cylinder(work, 1);
    port_fork(keep_quarter_detail, work);
    redraw_on_cylinder(work, 2);
}
