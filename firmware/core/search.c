/* Finds each cell of one picture in the other, to a whole pixel: the whole picture, large cells, then small ones. */
#include "workspace.h"

enum { BLANK_ENERGY = 2 * PATCH * PATCH, GOOD = Q(0.6, 10), MAX_TRIES = 48, RIM = SAMPLE / 2 - MARGIN + 1 };

typedef struct {
    Match best;
    const Picture *b;
    const int8_t *patch;
    int8_t *window;
    int level, window_x, window_y, tries_left, tried_count;
    int32_t share, merit; /* the share is the patch's inverse length */
    int16_t tried[MAX_TRIES];
} Search;

static void score_shifts(Workspace *work, int core) {
    enum { W = WIDTH / 4, H = HEIGHT / 4, STRIDE = BAND_STRIDE(2), ACROSS = 2 * REACH_X + 1 };
    Tracking *tracking = &work->tracking;
    EACH_OF_MINE(index, ACROSS * (2 * REACH_Y + 1)) {
        int dx = index % ACROSS - REACH_X, dy = index / ACROSS - REACH_Y, sum = 0;
        int left = most(0, -dx) & ~1;
        int right = least(W, W - dx);
        int top = most(0, -dy) | 1;
        int bottom = least(H, H - dy);
        for (int y = top; y < bottom; y += 2) { /* one pixel in four; a run that overshoots meets the margin's zeros */
            const int8_t *a = tracking->small[0] + (y + MARGIN) * STRIDE + MARGIN + left + y / 2 % 2;
            const int8_t *b = tracking->small[1] + (y + dy + MARGIN) * STRIDE + MARGIN + left + dx + y / 2 % 2;
            for (const int8_t *end = a + right - left; a < end; a += 8, b += 8)
                sum += a[0] * b[0] + a[2] * b[2] + a[4] * b[4] + a[6] * b[6];
        }
        int overlap = (W - size_of(dx)) * (H - size_of(dy));
        tracking->scores[dy + REACH_Y][dx + REACH_X] = product(sum, inverse_root(overlap), 24);
    }
}

static void pick_peaks(Workspace *work) {
    Tracking *tracking = &work->tracking;
    int32_t heights[PEAKS];
    for (int rank = 0; rank < PEAKS; rank++) {
        Point peak = {REACH_X, REACH_Y};
        heights[rank] = 0;
        for (int y = 0; y <= 2 * REACH_Y; y++) UNROLLED
        for (int x = 0; x <= 2 * REACH_X; x++)
            if (tracking->scores[y][x] > heights[rank]) heights[rank] = tracking->scores[y][x], peak = (Point){x, y};
        for (int y = most(peak.y - 2, 0); y <= least(peak.y + 2, 2 * REACH_Y); y++)
            for (int x = most(peak.x - 2, 0); x <= least(peak.x + 2, 2 * REACH_X); x++) tracking->scores[y][x] = 0;
        tracking->peaks[rank] = (Point){2 * (peak.x - REACH_X), 2 * (peak.y - REACH_Y)};
    }
    work->peak = heights[0];
    work->rival = heights[1] / (heights[0] / 256 + 1);
}

/* Over the black squares of a chessboard. A band is smooth, so the rest would add little. */
static int32_t correlate(const int8_t *patch, const int8_t *other, int stride, int32_t *others_energy) {
    int32_t both = 0, energy = PATCH * PATCH / 2;
    UNROLL(2)
    for (int y = 0; y < PATCH; y += 2, patch += 2 * PATCH, other += 2 * stride) UNROLLED
    for (int x = 0; x < PATCH; x += 2) {
        const int32_t above = other[x], below = other[stride + x + 1];
        both += patch[x] * above + patch[PATCH + x + 1] * below;
        energy += above * above + below * below;
    }
    *others_energy = energy;
    return both;
}

/* A poor match is mostly noise, so it must win by more the further it is from the guess. */
static int32_t merit_of(const Match *match, int dx, int dy, int32_t likeness) {
    int astray = size_of(dx - match->guess_x) + size_of(dy - match->guess_y);
    return likeness - (Q(1.06, 10) - likeness) * astray / (2 * astray + 12);
}

/* Takes this shift if it is the best so far. */
static int consider(Search *search, int dx, int dy) {
    const int level = search->level;
    const int width = WIDTH >> level;
    const int height = HEIGHT >> level;
    const int x = search->best.x + dx, y = search->best.y + dy, key = dy * 256 + dx;
    if (!search->tries_left || x < RIM || y < RIM || x > width - RIM || y > height - RIM) return 0;
    for (int i = 0; i < search->tried_count; i++)
        if (search->tried[i] == key) return 0;
    search->tried[search->tried_count++] = (int16_t)key;
    search->tries_left--;

    int left = x - PATCH / 2, top = y - PATCH / 2;
    if ((unsigned)(left - search->window_x) > WINDOW - PATCH || (unsigned)(top - search->window_y) > WINDOW - PATCH) {
        search->window_x = within(x - WINDOW / 2, -MARGIN, width + MARGIN - WINDOW);
        search->window_y = within(y - WINDOW / 2, -MARGIN, height + MARGIN - WINDOW);
        const int8_t *far = band_at(search->b, level, search->window_x, search->window_y);
        port_fetch_rows(search->window, far, WINDOW, WINDOW, BAND_STRIDE(level));
    }
    const int8_t *there = search->window + (top - search->window_y) * WINDOW + left - search->window_x;
    int32_t energy, both = correlate(search->patch, there, WINDOW, &energy);
    int32_t likeness = product(product(both, inverse_root(energy), 20), search->share, 26);
    int32_t merit = merit_of(&search->best, dx, dy, likeness);
    if (merit <= search->merit) return 0;
    search->best.dx = (int16_t)dx;
    search->best.dy = (int16_t)dy;
    search->best.likeness = (int16_t)likeness;
    search->merit = merit;
    return 1;
}

/* Walks uphill a pixel at a time, until no neighbour is better. */
static void climb(Search *search) {
    for (int x = 1, y = 0, untried = 4; untried;) {
        if (consider(search, search->best.dx + x, search->best.dy + y)) {
            untried = 4;
        } else {
            int was_x = x;
            x = -y;
            y = was_x;
            untried--;
        }
    }
}

/* `tries` bounds the time that a frame can take. A blank patch gets none. */
static void begin(Search *search, Workspace *work, int core, int level, const Match *match, int tries) {
    int8_t *patch = work->tracking.own[core].patch;
    const int8_t *far = band_at(work->a, level, match->x - PATCH / 2, match->y - PATCH / 2);
    port_fetch_rows(patch, far, PATCH, PATCH, BAND_STRIDE(level));
    int32_t energy;
    correlate(patch, patch, PATCH, &energy);
    search->share = inverse_root(energy);
    search->best = *match;
    search->b = work->b;
    search->level = level;
    search->patch = patch;
    search->window = work->tracking.own[core].window;
    search->window_x = search->window_y = -WIDTH;
    search->tries_left = energy > BLANK_ENERGY ? tries : 0;
    search->tried_count = 0;
    search->merit = match->likeness ? merit_of(match, match->dx, match->dy, match->likeness) : -4096;
}

/* Tries what the four neighbours found, where that differs much from the cell's own result. */
static Match with_neighbours(Workspace *work, int core, int level, const Match *all, int cell, int columns, int rows) {
    const int column = cell % columns, row = cell / columns;
    const int others[] = {cell - (column > 0), cell + (column < columns - 1), cell - (row > 0) * columns,
                          cell + (row < rows - 1) * columns};
    const Match *own = all + cell;
    Search search;
    int begun = 0, improved = 0;
    for (int k = 0; k < 4 && own->likeness < Q(0.85, 10); k++) {
        const Match *other = all + others[k];
        if (other->likeness < GOOD || size_of(other->dx - own->dx) + size_of(other->dy - own->dy) < 2) continue;
        if (!begun++) begin(&search, work, core, level, own, 9);
        improved |= consider(&search, other->dx, other->dy);
    }
    if (!improved) return *own;
    climb(&search);
    return search.best;
}

/* Shares a grid among the cores along its diagonals, so that none gets all of a blank or a busy column. */
static int skewed(int index, int columns) {
    return index - index % columns + (index + 3 * (index / columns)) % columns;
}

static void search_coarse(Workspace *work, int core) {
    Tracking *tracking = &work->tracking;
    const Point *peaks = tracking->peaks;
    EACH_OF_MINE(index, COARSE_CELLS) {
        const int cell = skewed(index, COARSE_COLUMNS);
        Match match = {.guess_x = (int16_t)peaks->x, .guess_y = (int16_t)peaks->y};
        match.x = (int16_t)((2 * (cell % COARSE_COLUMNS) + 1) * WIDTH / (4 * COARSE_COLUMNS));
        match.y = (int16_t)((2 * (cell / COARSE_COLUMNS) + 1) * HEIGHT / (4 * COARSE_ROWS));
        Search search;
        begin(&search, work, core, 1, &match, 24);
        consider(&search, peaks->x, peaks->y);
        if (search.tried_count) climb(&search);
        if (search.best.likeness < Q(0.8, 10)) {
            int improved = 0;
            for (int rank = 1; rank < PEAKS; rank++) improved |= consider(&search, peaks[rank].x, peaks[rank].y);
            for (int k = 0; k < 9; k++)
                improved |= consider(&search, peaks->x + k % 3 * 4 - 4, peaks->y + k / 3 * 3 - 3);
            if (improved) climb(&search);
        }
        tracking->coarse[0][cell] = search.best;
    }
}

static void spread_coarse(Workspace *work, int core) {
    EACH_OF_MINE(index, COARSE_CELLS) {
        const int cell = skewed(index, COARSE_COLUMNS);
        work->tracking.coarse[1][cell] =
            with_neighbours(work, core, 1, work->tracking.coarse[0], cell, COARSE_COLUMNS, COARSE_ROWS);
    }
}

static int32_t clarity(const Match *match) { return within((match->likeness - Q(0.5, 10)) * 5 / 8, 0, 256); }

/* How many large cells moved much as each one did. */
static void count_votes(Workspace *work, int core) {
    const Match *all = work->tracking.coarse[1];
    EACH_OF_MINE(cell, COARSE_CELLS) {
        int32_t votes = 0;
        for (const Match *other = all; other < all + COARSE_CELLS; other++)
            votes +=
                clarity(other) * most(8 - size_of(other->dx - all[cell].dx) - size_of(other->dy - all[cell].dy), 0);
        work->tracking.scores[cell % COARSE_ROWS][cell / COARSE_ROWS] = votes / 8;
    }
}

static void agree_on_shift(Workspace *work) {
    work->shift = (Point){0, 0};
    work->support = work->unexplained = 0;
    for (int cell = 0; cell < COARSE_CELLS; cell++) {
        const Match *match = &work->tracking.coarse[1][cell];
        int32_t votes = work->tracking.scores[cell % COARSE_ROWS][cell / COARSE_ROWS];
        if (votes > work->support) work->support = votes, work->shift = (Point){2 * match->dx, 2 * match->dy};
        work->unexplained += match->likeness ? 256 - clarity(match) : 0;
    }
}

static void search_fine(Workspace *work, int core) {
    Tracking *tracking = &work->tracking;
    EACH_OF_MINE(index, CELLS) {
        const int cell = skewed(index, COLUMNS);
        const int x = work->view.cells[cell][0];
        const int y = work->view.cells[cell][1];
        const int column = within(x * COARSE_COLUMNS * 2 / WIDTH - 1, 0, 2 * COARSE_COLUMNS - 3) / 2;
        const int row = within(y * COARSE_ROWS * 2 / HEIGHT - 1, 0, 2 * COARSE_ROWS - 3) / 2;
        const Match *around[4];
        int32_t total = 64, sum_x = 64 * work->shift.x, sum_y = 64 * work->shift.y;
        for (int k = 0; k < 4; k++) {
            const Match *large = around[k] = &tracking->coarse[1][(row + k / 2) * COARSE_COLUMNS + column + k % 2];
            int astray = size_of(2 * large->dx - work->shift.x) + size_of(2 * large->dy - work->shift.y);
            int32_t weight = astray > 20 ? 0 : clarity(large);
            total += weight;
            sum_x += weight * 2 * large->dx;
            sum_y += weight * 2 * large->dy;
        }
        Match match = {.x = (int16_t)x, .y = (int16_t)y};
        match.guess_x = (int16_t)rounded(sum_x * 16 / total, 4);
        match.guess_y = (int16_t)rounded(sum_y * 16 / total, 4);
        Search search;
        begin(&search, work, core, 0, &match, 13);
        consider(&search, match.guess_x, match.guess_y);
        for (int k = 0; k < 4 && search.best.likeness < Q(0.9, 10); k++) {
            int dx = 2 * around[k]->dx, dy = 2 * around[k]->dy;
            if (around[k]->likeness > GOOD && size_of(dx - match.guess_x) + size_of(dy - match.guess_y) > 2)
                consider(&search, dx, dy);
        }
        if (search.tried_count) climb(&search);
        tracking->fine[cell] = search.best;
    }
}

static void finish_fine(Workspace *work, int core) {
    EACH_OF_MINE(index, CELLS) {
        const int cell = skewed(index, COLUMNS);
        Match match = with_neighbours(work, core, 0, work->tracking.fine, cell, COLUMNS, ROWS);
        measure_cell(work, core, &match, work->cells + cell);
    }
}

void track_cells(Workspace *work) {
    port_fetch(work->tracking.small[0], work->a->bands + BAND_START(2), BAND_BYTES(2));
    port_fetch(work->tracking.small[1], work->b->bands + BAND_START(2), BAND_BYTES(2));
    port_fork(score_shifts, work);
    pick_peaks(work);
    port_fork(search_coarse, work);
    port_fork(spread_coarse, work);
    port_fork(count_votes, work);
    agree_on_shift(work);
    port_fork(search_fine, work);
    port_fork(finish_fine, work);
}
