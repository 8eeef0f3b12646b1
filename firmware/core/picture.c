/* The work that depends on one frame alone: three bands of detail, each redrawn on the cylinder. */
#include "workspace.h"

enum { BORDER = (FRAME_WIDTH - 2 * WIDTH) / 2, BOX = 7 };

static uint8_t *grey_at(Drawing *drawing, int level) {
    return drawing->grey + (level > 0) * WIDTH * HEIGHT + (level > 1) * WIDTH * HEIGHT / 4;
}

/* Averaging 2x2 blocks suits the mono sensor and the Bayer one alike. */
static void shrink(Workspace *work, int core) {
    Drawing *drawing = &work->drawing;
    const uint8_t *raw = drawing->own[core].raw[0];
    const uint8_t *below = drawing->own[core].raw[1];
    EACH_OF_MINE(y, HEIGHT) {
        port_fetch(drawing->own[core].raw, work->frame + (2 * y + BORDER) * FRAME_WIDTH, 2 * FRAME_WIDTH);
        uint8_t *restrict out = drawing->grey + y * WIDTH;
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

/* A slight blur less a wide one, which takes away shading. The picture's own memory holds it for the moment. */
FORCE_INLINE void keep_detail_at(Workspace *work, int core, int level) {
    Drawing *drawing = &work->drawing;
    const int width = WIDTH >> level, height = HEIGHT >> level;
    const int first = core * height / CORES, end = (core + 1) * height / CORES;
    const uint8_t *grey = grey_at(drawing, level);
    const int8_t *squeeze = drawing->curves.squeeze + SQUEEZE_RANGE;
    uint16_t *restrict tall = drawing->own[core].tall + BOX / 2 + 1;
    int8_t *restrict out = drawing->own[core].out;
#define ROW(y) (grey + within(y, 0, height - 1) * width)

    for (int x = 0; x < width; x++) tall[x] = 0;
    for (int y = first - BOX / 2 - 1; y < first + BOX / 2; y++) {
        const uint8_t *row = ROW(y);
        for (int x = 0; x < width; x += 4) UNROLLED
        for (int k = x; k < x + 4; k++) tall[k] += row[k];
    }
    for (int y = first; y < end; y++) {
        const uint8_t *enters = ROW(y + BOX / 2), *leaves = ROW(y - BOX / 2 - 1);
        const uint8_t *above = ROW(y - 1), *middle = ROW(y), *below = ROW(y + 1);
        for (int x = 0; x < width; x += 4) UNROLLED
        for (int k = x; k < x + 4; k++) tall[k] += enters[k] - leaves[k];
        for (int k = 1; k <= BOX / 2 + 1; k++) tall[-k] = tall[0], tall[width - 1 + k] = tall[width - 1];
        int box = 0, centre = above[0] + 2 * middle[0] + below[0], left = centre;
        for (int k = -BOX / 2 - 1; k < BOX / 2; k++) box += tall[k];
        uint8_t *smaller = level < LEVELS - 1 && y % 2 == 0 ? grey_at(drawing, level + 1) + y * width / 4 : 0;
        for (int x = 0; x < width; x += 4) UNROLLED
        for (int k = 0; k < 4; k++) {
            int next = k == 3 ? least(x + 4, width - 1) : x + k + 1;
            int right = above[next] + 2 * middle[next] + below[next];
            int smooth = left + 2 * centre + right;
            box += tall[x + k + BOX / 2] - tall[x + k - BOX / 2 - 1];
            /* Coarser levels saturate sooner, so that one lamp cannot outvote the rest of a large patch. */
            int detail = (smooth - (box * (16 * 4096 / (BOX * BOX) + 1) >> 12)) * (1 << level);
            if (__builtin_expect((unsigned)(detail + SQUEEZE_RANGE) > 2 * SQUEEZE_RANGE, 0))
                detail = detail < 0 ? -SQUEEZE_RANGE : SQUEEZE_RANGE;
            out[x + k] = squeeze[detail];
            if (k % 2 == 0 && smaller) smaller[x / 2 + k / 2] = (uint8_t)rounded(smooth, 4);
            left = centre;
            centre = right;
        }
        port_store(work->drawn->bands + BAND_START(level) + y * width, out, width);
    }
}

/* A level that the compiler knows makes quicker code, which is worth its size for the largest. */
static void keep_detail(Workspace *work, int core) {
    if (work->drawing.level == 0)
        keep_detail_at(work, core, 0);
    else
        keep_detail_at(work, core, work->drawing.level);
}

/* x and y are Q7. */
FORCE_INLINE int8_t band_between(const int8_t *band, int level, uint32_t x, uint32_t y) {
    const int width = WIDTH >> level;
    const int height = HEIGHT >> level;
    const int right = x & 127;
    const int down = y & 127;
    if (x >= (width - 1u) * 128 || y >= (height - 1u) * 128) return 0;
    const int8_t *at = band + (y >> 7) * width + (x >> 7);
    const int top = at[0] * 128 + (at[1] - at[0]) * right;
    const int bottom = at[width] * 128 + (at[width + 1] - at[width]) * right;
    return (int8_t)rounded(top * 128 + (bottom - top) * down, 14);
}

/* The lens has a node at every second pixel of level 0, so there a row lies between two rows of nodes. */
static void redraw_fine_row(int8_t *restrict out, const int8_t *band, int16_t (*above)[2], int16_t (*below)[2]) {
    int x = above[0][0] + below[0][0], y = above[0][1] + below[0][1];
    UNROLL(4)
    for (int node = 1; node <= WIDTH / 2; node++) {
        const int next_x = above[node][0] + below[node][0];
        const int next_y = above[node][1] + below[node][1];
        *out++ = band_between(band, 0, x >> 1, y >> 1);
        *out++ = band_between(band, 0, (x + next_x) >> 2, (y + next_y) >> 2);
        x = next_x;
        y = next_y;
    }
}

static void redraw(Workspace *work, int core) {
    Drawing *drawing = &work->drawing;
    const int level = drawing->level;
    const int height = HEIGHT >> level;
    const int stride = BAND_STRIDE(level);
    const int8_t *band = (const int8_t *)grey_at(drawing, level);
    int16_t (*nodes)[WIDTH / 2 + 1][2] = drawing->own[core].nodes;
    int8_t *out = drawing->own[core].out;
    int8_t *far = work->drawn->bands + BAND_START(level);
    for (int x = 0; x < stride; x++) out[x] = 0;
    EACH_OF_MINE(y, 2 * MARGIN) port_store(far + (y < MARGIN ? y : y + height) * stride, out, stride);
    EACH_OF_MINE(y, height) {
        const int between = level == 0 && y % 2;
        port_fetch(nodes, work->far_lens->nodes[(y << level) / 2], (1 + between) * sizeof *nodes);
        if (level == 0) redraw_fine_row(out + MARGIN, band, nodes[0], nodes[between]);
        for (int x = 0; level && x < WIDTH >> level; x++) {
            const int16_t *node = nodes[0][x << (level - 1)];
            out[MARGIN + x] = band_between(band, level, node[0] >> level, node[1] >> level);
        }
        port_store(far + (y + MARGIN) * stride, out, stride);
    }
}

static int32_t brightest_grey(Drawing *drawing) {
    int32_t tone = 0, grey = 0;
    for (int i = 0; i < WIDTH * HEIGHT / 16; i++) tone = most(tone, grey_at(drawing, 2)[i]);
    for (int bit = 128; bit; bit /= 2) grey += drawing->curves.tone[4 * (grey + bit)] <= tone ? bit : 0;
    return grey;
}

void draw_picture(Workspace *work, const uint8_t *frame, Picture *picture) {
    Drawing *drawing = &work->drawing;
    work->frame = frame;
    work->drawn = picture;
    port_fetch(&drawing->curves, &CURVES, sizeof CURVES);
    port_fork(shrink, work);
    picture->checksum = 0;
    for (int y = 0; y < HEIGHT; y++) picture->checksum = picture->checksum * 0x9E3779B1 + work->row_checksums[y];
    for (int level = 0; level < LEVELS; level++) {
        drawing->level = level;
        if (level == 2) picture->brightest = brightest_grey(drawing);
        port_fork(keep_detail, work);
        port_fetch(grey_at(drawing, level), picture->bands + BAND_START(level), WIDTH * HEIGHT >> 2 * level);
        port_fork(redraw, work);
    }
}
