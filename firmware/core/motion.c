/* A first estimate of the camera's rotation and translation, for the network to start from.
 *
 * Sliding sideways looks like turning. The difference shows only across the lines on which the translation moves each
 * cell, and in that no cell can be behind the camera. The fit has several local minima, so each core starts from its
 * own direction.
 */
#include "least_squares.h"

enum {
    USUAL_INVERSE_DEPTH = Q(1.5, 8),
    INVERSE_DEPTH_VARIANCE = 12,   /* about the usual one */
    PER_DEVIATION = Q(0.28868, 8), /* one over its root */
    USUAL_STIFFNESS = Q(0.05, 8),  /* of the pull on the usual one: weak, since a near wall puts it at 5 to 10 */
    SLIDING_INVERSE_DEPTH = 6,
    KEPT_STARTS = CORES / 2 - 1,
    MAX_GAIN = Q(14, 8),
    MAX_ROTATION = 15 << 12,
    MAX_SCALE = 16 << 10,
    MAX_FLOW = 30 << 10,
};

static const int16_t FIRST_TRANSLATIONS[CORES][3] = {
    {4096, 0, 0},        {0, 4096, 0},        {0, 0, 4096},         {2048, 1638, 3146},
    {-2048, 1638, 3146}, {2048, -1638, 3146}, {-2048, -1638, 3146}, {3547, 0, 2048},
};

/* numerator / hypot(sigma, floor), Q8, of lengths in Q10 px. */
static int32_t gain(int32_t numerator, uint32_t sigma, uint32_t floor) {
    return product(numerator, inverse_root(sigma * sigma / 2 + floor * floor / 2), 20) * Q(0.7071, 12) >> 12;
}

static int32_t flow_left(const Cell *cell, int k, const int32_t *rotation) {
    const int16_t *slopes = cell->slopes[k] + ROTATION;
    return cell->flow[k] - product(slopes[0], rotation[0], 12) - product(slopes[1], rotation[1], 12) -
           product(slopes[2], rotation[2], 12);
}

static void sum_rotation(Workspace *work, int core) {
    Solving *solving = &work->solving;
    Sums *sums = solving->sums + core;
    const int32_t per_reach = (1 << 20) / solving->reach;
    clear_sums(sums);
    EACH_OF_MINE(i, CELLS) {
        const Cell *cell = work->cells + i;
        if (!cell->root_weight) continue;
        int32_t gains[2], misses[2], certainty = 1, square = 0;
        for (int k = 0; k < 2; k++) {
            gains[k] = gain(solving->floor, cell->sigma[k], solving->floor);
            misses[k] = rounded(limited(flow_left(cell, k, work->rotation), MAX_FLOW) * gains[k], 8);
            certainty += gains[k] * gains[k];
            square += misses[k] * misses[k];
        }
        const int32_t miss = least(product(root(square), inverse_root(certainty), 20), MAX_FLOW);
        const int32_t share = least(miss * per_reach >> 12, 30000);
        const int32_t trust = cell->root_weight * damping(share * share) >> 12;
        const int32_t weight = (trust * trust >> 6) * (certainty >> 6) >> 10;
        sums->weight += weight;
        sums->cost += weight * miss;
        Row rows[2];
        for (int k = 0; k < 2; k++) {
            for (int j = ROTATION; j < UNKNOWNS; j++)
                rows[k][j] = rounded(cell->slopes[k][j] * (trust * gains[k] >> 4), 15);
            rows[k][UNKNOWNS] = rounded(misses[k] * trust, 8);
        }
        add_rows(sums, rows[0], rows[1], ROTATION);
    }
}

/* The best pure rotation, and the usual size of the flow that it leaves. */
static void fit_rotation(Workspace *work) {
    Solving *solving = &work->solving;
    work->rotation[0] = -1024 * work->shift.y;
    work->rotation[1] = work->rotation[2] = 0;
    solving->floor = Q(0.5, 10);
    for (int attempt = 0; attempt < 4; attempt++) {
        solving->reach = attempt == 0 ? 6 * 1024 : attempt == 1 ? 3 * 1024 : 2 * work->scale;
        port_fork(sum_rotation, work);
        Normal normal;
        total_sums(normal, solving->sums, CORES, ROTATION);
        for (int j = ROTATION; j < UNKNOWNS; j++) normal[j][j] += 256;
        solve(normal, ROTATION, solving->change);
        int32_t sizes = 0, weight = 1;
        for (int core = 0; core < CORES; core++)
            sizes += solving->sums[core].cost / 8, weight += solving->sums[core].weight;
        for (int j = 0; j < 3; j++)
            work->rotation[j] = limited(work->rotation[j] + solving->change[ROTATION + j] / 2, 80 * 1024);
        work->scale = least((int32_t)(12LL * sizes / weight) + Q(0.02, 10), MAX_SCALE);
        if (attempt == 1) solving->floor = Q(0.05, 10) + work->scale / 2;
    }
}

static void whiten(Workspace *work, int core) {
    const int32_t per_scale = (1 << 26) / work->scale;
    EACH_OF_MINE(i, CELLS)
        for (int k = 0; k < 2; k++) {
            const Cell *cell = work->cells + i;
            Equations *equations = work->solving.equations + i;
            const int32_t share = least(gain(work->scale, cell->sigma[k], work->solving.floor), MAX_GAIN);
            for (int j = 0; j < UNKNOWNS; j++)
                equations->slopes[k][j] = (int16_t)rounded(cell->slopes[k][j] * share, 12);
            equations->sides[k] =
                product(product(limited(flow_left(cell, k, work->rotation), MAX_FLOW), per_scale, 14), share, 12);
        }
}

/* Adds a cell to one robust Gauss-Newton step, with its inverse depth left free. Rows are Q6, their sides Q8.
 * A motion whose usual inverse depth is 0 is still exploring, and may put cells behind the camera.
 */
static void add_cell(Sums *sums, const Equations *equations, int32_t root_weight, const Motion *motion) {
    const Split split = split_misses(equations, motion->of);
    const int32_t usual = motion->usual;
    int32_t firm = inverse_root(split.parallax * split.parallax + 65536 / INVERSE_DEPTH_VARIANCE) * PER_DEVIATION >> 16;
    int32_t along = (split.along - (usual * split.parallax >> 8)) * firm >> 12;
    int32_t inverse_depth = usual + (INVERSE_DEPTH_VARIANCE * (split.parallax * firm >> 10) * along >> 10);
    int32_t along_depth = usual ? usual : inverse_depth;
    if (usual && inverse_depth < 0) inverse_depth = along_depth = 0, along = split.along, firm = 4096;
    inverse_depth = limited(inverse_depth, MAX_INVERSE_DEPTH * 256);
    along_depth = limited(along_depth, MAX_INVERSE_DEPTH * 256);
    along = limited(along, 32000);

    const int32_t inlier = damping((uint32_t)(split.across * split.across + along * along) / 4);
    const int32_t trust = (inlier * (4096 + inlier) >> 13) * root_weight >> 8;
    sums->cost += root_weight * root_weight * (4096 - inlier) >> 20;
    int32_t across_x = -split.y * trust >> 12, across_y = split.x * trust >> 12;
    int32_t along_x = across_y * firm >> 12, along_y = -across_x * firm >> 12;
    Row rows[2];
    rows[0][UNKNOWNS] = rounded(split.across * trust, 12);
    rows[1][UNKNOWNS] = rounded(along * trust, 12);
    UNROLLED
    for (int j = UNKNOWNS - 1; j >= 0; j--) {
        if (j == ROTATION - 1) { /* the translation's columns count in units of MAX_INVERSE_DEPTH */
            across_x = across_x * inverse_depth >> DEPTH_BITS;
            across_y = across_y * inverse_depth >> DEPTH_BITS;
            along_x = along_x * along_depth >> DEPTH_BITS;
            along_y = along_y * along_depth >> DEPTH_BITS;
        }
        rows[0][j] = rounded(across_x * equations->slopes[0][j] + across_y * equations->slopes[1][j], 14);
        rows[1][j] = rounded(along_x * equations->slopes[0][j] + along_y * equations->slopes[1][j], 14);
    }
    add_rows(sums, rows[0], rows[1], 0);
}

/* `cost` becomes that before the step. */
static void take_step(Motion *motion, const Sums *sums, int count) {
    Normal normal;
    int32_t change[UNKNOWNS], length = 1, *of = motion->of;
    total_sums(normal, sums, count, 0);
    motion->cost = 0;
    for (int k = 0; k < count; k++) motion->cost += sums[k].cost;
    const int64_t firmest = normal[0][0] + normal[1][1] + normal[2][2];
    const int32_t usual = motion->usual, excess = usual - USUAL_INVERSE_DEPTH;
    const int32_t lever = usual / MAX_INVERSE_DEPTH; /* Q8 */
    /* The translation's length cannot be known. With no usual inverse depth it is held, and with one it moves that. */
    const int64_t hold = usual ? USUAL_STIFFNESS * lever * lever >> 12 : firmest;
    if (usual) motion->cost += (excess * excess >> 8) * USUAL_STIFFNESS >> 11;
    for (int i = 0; i < ROTATION; i++) {
        normal[i][i] += 4096 / (MAX_INVERSE_DEPTH * MAX_INVERSE_DEPTH);
        normal[ROTATION + i][ROTATION + i] += Q(0.02, 12);
        for (int j = i; j < ROTATION; j++) normal[i][j] += hold * (of[i] * of[j]) >> 24;
        normal[i][UNKNOWNS] -= (int64_t)USUAL_STIFFNESS * lever * excess * of[i] >> 22;
    }
    solve(normal, 0, change);
    for (int i = 0; i < ROTATION; i++) {
        of[ROTATION + i] = limited(of[ROTATION + i] + change[ROTATION + i], MAX_ROTATION);
        of[i] = limited(of[i] + change[i] / MAX_INVERSE_DEPTH, 20000);
        length += of[i] * of[i];
    }
    if (usual) motion->usual = within(product(usual, root(length), 12), Q(0.75, 8), Q(12, 8));
    for (int i = 0; i < ROTATION; i++) of[i] = rounded(of[i] * inverse_root(length), 16);
}

static int32_t worth(const Cell *cell) {
    return cell->root_weight * (4096 - least(cell->sigma[0] + cell->sigma[1] / 32, 4095));
}

/* The search uses only the best of each three neighbours. */
static void pick_sample(Workspace *work, int core) {
    EACH_OF_MINE(group, CELLS / 3) {
        int best = 3 * group;
        for (int i = best + 1; i < 3 * group + 3; i++)
            best = worth(work->cells + i) > worth(work->cells + best) ? i : best;
        work->solving.sample[group] = (uint8_t)best;
    }
}

static void improve_alone(Workspace *work, int core, int steps) {
    Solving *solving = &work->solving;
    while (steps--) {
        clear_sums(solving->sums + core);
        for (int group = 0; group < CELLS / 3; group++) {
            const int i = solving->sample[group];
            if (work->cells[i].root_weight)
                add_cell(solving->sums + core, solving->equations + i, work->cells[i].root_weight,
                         solving->motions + core);
        }
        take_step(solving->motions + core, solving->sums + core, 1);
    }
}

static void explore(Workspace *work, int core) {
    const int16_t *start = FIRST_TRANSLATIONS[core];
    work->solving.motions[core] = (Motion){{start[0], start[1], start[2]}, 0, 0};
    improve_alone(work, core, 2);
}

static void descend(Workspace *work, int core) { improve_alone(work, core, 3); }

static void sum_all(Workspace *work, int core) {
    Solving *solving = &work->solving;
    clear_sums(solving->sums + core);
    EACH_OF_MINE(i, CELLS)
        if (work->cells[i].root_weight)
            add_cell(solving->sums + core, solving->equations + i, work->cells[i].root_weight, &solving->motion);
}

const Motion *cheapest(const Motion motions[CORES]) {
    const Motion *best = motions;
    for (int k = 1; k < CORES; k++) best = motions[k].cost < best->cost ? motions + k : best;
    return best;
}

/* The best starts, each forwards and backwards. A flat scene has a second solution, so they must be unlike. */
static void keep_promising(Motion *motions) {
    Motion kept[KEPT_STARTS];
    for (int rank = 0; rank < KEPT_STARTS; rank++) {
        const int32_t *pick = (kept[rank] = *cheapest(motions)).of;
        for (int k = 0; k < CORES; k++) {
            const int32_t *of = motions[k].of;
            const int32_t alike = size_of(of[0] * pick[0] + of[1] * pick[1] + of[2] * pick[2]);
            motions[k].cost += alike > Q(0.995, 24) ? 1 << 24 : alike > Q(0.9, 24) ? 1 << 20 : 0;
        }
    }
    for (int k = 0; k < 2 * KEPT_STARTS; k++) {
        motions[k] = kept[k / 2];
        motions[k].usual = USUAL_INVERSE_DEPTH;
        for (int i = 0; i < ROTATION && k % 2; i++) motions[k].of[i] = -motions[k].of[i];
    }
    /* The pure rotation has absorbed nearly all of a slide along a flat wall, so that lies far from any other start. */
    for (int k = 0; k < 2; k++) {
        const int32_t way = k % 2 ? 4096 : -4096;
        motions[CORES - 1 - k] =
            (Motion){{way, 0, 0, 0, 0, -SLIDING_INVERSE_DEPTH * way}, SLIDING_INVERSE_DEPTH * 256, 0};
    }
}

static void set_floor(Workspace *work, int32_t least_px, int32_t share_of_scale) {
    work->solving.floor = least_px + (share_of_scale * work->scale >> 8);
    port_fork(whiten, work);
}

void find_motion(Workspace *work) {
    Solving *solving = &work->solving;
    fit_rotation(work);
    set_floor(work, Q(0.025, 10), Q(0.25, 8));
    port_fork(pick_sample, work);
    port_fork(explore, work);
    keep_promising(solving->motions);
    set_floor(work, Q(0.02, 10), Q(0.12, 8));
    port_fork(descend, work);
    solving->motion = *cheapest(solving->motions);
    set_floor(work, Q(0.015, 10), Q(0.06, 8));
    for (int round = 0; round < 2; round++) {
        port_fork(sum_all, work);
        take_step(&solving->motion, solving->sums, CORES);
    }
}
