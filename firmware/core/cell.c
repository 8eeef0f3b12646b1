/* Takes a whole-pixel match to a small fraction of a pixel, and turns it into two equations for the camera's motion. */
#include "workspace.h"

enum { HALF = SAMPLE / 2, EDGE = 2, INNER = SAMPLE - 2 * EDGE, MAX_SIGMA = 65535, ONE = 1 << 29 };

typedef struct {
    int32_t xx, xy, yy;
} Tensor;

/* Sums over a patch. Gradients are those of the two patches' sum, and of their difference, which is mostly noise. */
typedef struct {
    Tensor signal, noise;
    int32_t xt, yt, tt, energy, area;
    int32_t masked; /* Q8: the share of the pixels that are 0 in either patch, while a mask is in use */
    Point centre;   /* Q8 px: where the detail lies, from the cell's middle */
} Moments;

/* Returns 0 if too little of the patch is inside the second picture. */
static int take_moments(Workspace *work, int core, const Match *match, Moments *out) {
    const int left = match->x + match->dx - HALF, top = match->y + match->dy - HALF;
    const int x0 = most(0, 1 - left), x1 = least(SAMPLE, WIDTH - 1 - left);
    const int16_t *first = work->view.spans[left + x0];
    const int16_t *last = work->view.spans[left + x1 - 1];
    const int y0 = most(0, most(first[0], last[0]) - top);
    const int y1 = least(SAMPLE, least(first[1], last[1]) - top);
    const int area = most(x1 - x0 - 2 * EDGE, 0) * most(y1 - y0 - 2 * EDGE, 0);
    if (area < INNER * INNER / 3) return 0;

    int8_t *a = work->tracking.own[core].patch, *b = work->tracking.own[core].window;
    int16_t *restrict sum = work->tracking.own[core].sum, *restrict difference = work->tracking.own[core].difference;
    port_fetch_rows(a, band_at(work->a, 0, match->x - HALF, match->y - HALF), SAMPLE, SAMPLE, BAND_STRIDE(0));
    port_fetch_rows(b, band_at(work->b, 0, left, top), SAMPLE, SAMPLE, BAND_STRIDE(0));
    UNROLL(16)
    for (int i = 0; i < SAMPLE * SAMPLE; i++) {
        int p = a[i], q = b[i];
        sum[i] = (int16_t)(p + q);
        difference[i] = (int16_t)(p - q);
    }

    Moments m = {.area = area};
    for (int i = 0; work->fixed_edges->in_use && i < SAMPLE * SAMPLE; i += 3) m.masked += a[i] && b[i] ? 0 : 3;
    int32_t moment_x = 0, moment_y = 0;
    for (int y = y0 + EDGE; y < y1 - EDGE; y++) {
        const int32_t before = m.signal.xx + m.signal.yy;
        /* The sum of the row's running totals gives its centre with no multiplying. It may wrap, and comes back. */
        uint32_t running = -(uint32_t)before * (uint32_t)(x1 - x0 - 2 * EDGE);
        const int16_t *s = sum + y * SAMPLE + x0 + EDGE;
        const int16_t *d = difference + y * SAMPLE + x0 + EDGE;
        for (const int16_t *end = sum + y * SAMPLE + x1 - EDGE; s < end; s++, d++) {
            /* 3 times the slope. Three taps would read a slow turn a tenth too long. */
            int gx = 2 * (s[1] - s[-1]) - ((s[2] - s[-2] + 2) >> 2);
            int gy = 2 * (s[SAMPLE] - s[-SAMPLE]) - ((s[2 * SAMPLE] - s[-2 * SAMPLE] + 2) >> 2);
            m.signal.xx += gx * gx;
            m.signal.xy += gx * gy;
            m.signal.yy += gy * gy;
            m.xt += gx * *d;
            m.yt += gy * *d;
            m.tt += *d * *d;
            running += (uint32_t)(m.signal.xx + m.signal.yy);
        }
        const int32_t in_row = m.signal.xx + m.signal.yy - before;
        moment_x += (in_row >> 4) * (x1 - EDGE - HALF) - (int32_t)(running >> 4);
        moment_y += (in_row >> 4) * (y - HALF);
    }
    for (int y = y0 + EDGE; y < y1 - EDGE; y++) /* half of the pixels are enough for these */
        for (int i = y * SAMPLE + x0 + EDGE + y % 2; i < y * SAMPLE + x1 - EDGE; i += 2) {
            const int16_t *d = difference + i;
            int nx = d[1] - d[-1], ny = d[SAMPLE] - d[-SAMPLE];
            m.noise.xx += nx * nx;
            m.noise.xy += nx * ny;
            m.noise.yy += ny * ny;
            m.energy += sum[i] * sum[i];
        }
    m.energy *= 2;
    const int32_t trace = (m.signal.xx + m.signal.yy) / 16 + 1;
    m.centre = (Point){(int32_t)(256LL * moment_x / trace), (int32_t)(256LL * moment_y / trace)};
    *out = m;
    return 1;
}

/* A unit vector, Q14. */
static Point sharpest_direction(Tensor t) {
    int32_t gap = (t.xx - t.yy) / 2, xy = t.xy;
    while (size_of(gap) + size_of(xy) > 16000) gap /= 4, xy /= 4;
    int32_t radius = root(gap * gap + xy * xy) + 1;
    Point way = gap > 0 ? (Point){radius + gap, xy} : (Point){xy, radius - gap};
    int32_t share = inverse_root(way.x * way.x + way.y * way.y);
    return (Point){rounded(way.x * share, 14), rounded(way.y * share, 14)};
}

static int32_t along(Point way, int32_t x, int32_t y) { return product(way.x, x, 14) + product(way.y, y, 14); }
static int32_t energy_along(Point way, Tensor t) { return along(way, along(way, t.xx, t.xy), along(way, t.xy, t.yy)); }

/* How a translation at inverse depth 1 and a rotation, both in px, move a point of the cylinder: across, then down.
 * Q12. */
static void flow_slopes(const View *view, int32_t x, int32_t y, int32_t slopes[2][UNKNOWNS], Cell *cell) {
    const Point way = turned((Point){ONE, 0}, product(x - 16 * view->centre[0], view->px_angle * 1024, 8));
    const int32_t c = way.x >> 17, s = way.y >> 17, aspect = view->aspect;
    const int32_t h = limited(product(y - 16 * view->centre[1], view->px_height, 16), Q(MAX_HEIGHT, 12));
    const int32_t hs = rounded(h * s, 12);
    const int32_t hc = rounded(h * c, 12);
    const int32_t tall = rounded(aspect * (4096 + rounded(h * h, 12)), 12);
    int32_t *across = slopes[0], *down = slopes[1];
    across[0] = c;
    across[1] = 0;
    across[2] = -s;
    across[3] = -hs;
    across[4] = -hc;
    across[5] = 4096;
    down[0] = rounded(-aspect * hs, 12), down[1] = aspect, down[2] = rounded(-aspect * hc, 12);
    down[3] = rounded(-tall * c, 12), down[4] = rounded(tall * s, 12), down[5] = 0;
    cell->sideways = (int16_t)(s / 8);
    cell->height = (int16_t)(h / 8);
}

/* A flow's square in Q8 px^2, counting only the directions in which the cell can see one. */
static int32_t sharp_square(int32_t sharp, int32_t blunt, int32_t blunt_share) {
    sharp = limited(sharp >> 6, 1000);
    blunt = limited(blunt >> 6, 1000);
    return (sharp * sharp * (256 - blunt_share) + blunt * blunt * blunt_share) >> 8;
}

void measure_cell(Workspace *work, int core, const Match *match, Cell *cell) {
    Moments m;
    *cell = (Cell){.sigma = {MAX_SIGMA, MAX_SIGMA}, .misfit = 2 * 256};
    if (match->likeness < Q(0.3, 10) || !take_moments(work, core, match, &m)) return;

    const Point sharp = sharpest_direction(m.signal);
    const Point ways[2] = {sharp, {-sharp.y, sharp.x}};
    const int32_t trace = m.signal.xx + m.signal.yy;
    int32_t signal[2], noise[2], steps[2], left = m.tt;
    for (int k = 0; k < 2; k++) {
        signal[k] = most(energy_along(ways[k], m.signal), 0) + 1;
        noise[k] = energy_along(ways[k], m.noise) * 6;
        int32_t pull = along(ways[k], m.xt, m.yt);
        int32_t firmness = most(signal[k] - noise[k] / 2, signal[k] / 3) + (k ? trace / 256 : 0) + m.area;
        steps[k] = limited((int32_t)(6 * 1024LL * pull / firmness), Q(1.3, 10));
        left -= product(steps[k], pull, 10) / 6;
    }
    left = most(left, m.tt / 10) + m.area + m.energy / 2048;

    int32_t slopes[2][UNKNOWNS], moved[2], astray[2], expected[2], sharpness[2];
    flow_slopes(&work->view, 256 * match->x + 128 * match->dx + m.centre.x,
                256 * match->y + 128 * match->dy + m.centre.y, slopes, cell);
    for (int k = 0; k < 2; k++) {
        /* Only the gradient above the noise tells how well the flow is known. */
        sharpness[k] = most(signal[k] - noise[k] - (k ? trace / 160 : 0), 0) + 1;
        int32_t log_variance = log2_q8(left) + log2_q8(signal[k]) - 2 * log2_q8(sharpness[k]) + Q(3, 8);
        cell->sigma[k] = (uint16_t)least(exp2_q8(least(log_variance / 2 + 10 * 256, 16 * 256)), MAX_SIGMA);
        for (int j = 0; j < UNKNOWNS; j++)
            cell->slopes[k][j] = (int16_t)rounded(ways[k].x * slopes[0][j] + ways[k].y * slopes[1][j], 14);
        cell->flow[k] = along(ways[k], 1024 * (match->dx - work->shift.x), 1024 * match->dy) + steps[k];
        moved[k] = along(ways[k], 1024 * match->dx, 1024 * match->dy) + steps[k];
        expected[k] = along(ways[k], 1024 * work->shift.x, 1024 * work->shift.y);
        astray[k] = moved[k] - along(ways[k], 1024 * match->guess_x, 1024 * match->guess_y);
    }

    const int32_t blunt_share = least(sharpness[1] / ((sharpness[0] + sharpness[1]) / 256 + 1), 256);
    const int32_t own = sharp_square(moved[0], moved[1], blunt_share);
    const int32_t others = sharp_square(expected[0], expected[1], blunt_share);
    const int32_t off = sharp_square(astray[0], astray[1], blunt_share);
    const int32_t misfit = least(left * 32 / (m.energy / 16 + m.area), 256);
    /* A cell that stands still while the scene moves is most likely dirt or airframe. */
    const int32_t stuck = 250 * others / (others + 4 * 256 + 100 * own);
    const int32_t clear = within(Q(1.5, 8) - 4 * misfit, 5, 256);
    cell->root_weight = (int16_t)most((root(clear * 256) * (256 - stuck) >> 8) * damping(off * 8) >> 12, 1);
    cell->misfit = (int16_t)((log2_q8(misfit + 1) - 4 * 256) / 2);
    cell->contrast = (int16_t)((log2_q8(m.energy / m.area + 1) - 10 * 256) / 3);
    cell->breadth = (int16_t)least(signal[1] / (signal[0] / 256 + 1), 256);
    cell->masked = (int16_t)m.masked;
    cell->last_step = (int16_t)(size_of(steps[0]) / 2 - 128);
    cell->moved = (int16_t)((log2_q8(own + 1) - 8 * 256) / 4);
    cell->astray = (int16_t)((log2_q8(off + 16) - 8 * 256) / 3);
}
