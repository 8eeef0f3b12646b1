/* Redraws a band of detail on the cylinder. Nothing else depends on the lens. */
#include "workspace.h"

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
    const int8_t *band = drawing->band;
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

/* From the workspace's band, into the picture that is being drawn. */
void redraw_on_cylinder(Workspace *work, int level) {
    work->drawing.level = level;
    port_fork(redraw, work);
}
