/* Describes a measured pair to the network. ringnavd/deck/inputs.py names each feature. */
#include "least_squares.h"

/* A logarithm of a value in Q8, for a feature: 0 near 1, and half a unit for each doubling. */
static int16_t gentle(int32_t value) { return (int16_t)((log2_q8(size_of(value) + 32) - 8 * 256) / 2); }

static void describe_cells(Workspace *work, int core) {
    Solving *solving = &work->solving;
    Evidence *evidence = &solving->evidence;
    const int32_t *motion = solving->motion.of, usual = solving->motion.usual, log_scale = log2_q8(work->scale);
    EACH_OF_MINE(i, CELLS) {
        const Cell *cell = work->cells + i;
        const Equations *equations = solving->equations + i;
        const Split split = split_misses(equations, motion);
        const int32_t square = split.parallax * split.parallax;
        const int32_t weight = cell->root_weight * cell->root_weight >> 8;
        const int32_t along = limited(split.along, 32000), behind = least(along, 0);
        const int32_t inverse_depth =
            within((split.parallax * along + usual * 64) / (square / 256 + 64), -3 * 256, MAX_INVERSE_DEPTH * 256);
        const int32_t miss = (split.across * split.across + behind * behind) >> 8;
        const int32_t firm = cell->root_weight ? damping(square / 20) : 0;
        const int32_t seen = cell->root_weight != 0;
        const int32_t usable = weight * (work->scale / 4 + 300) / (work->scale / 4 + 300 + cell->sigma[0]);
        const int32_t inlier = usable * 1024 / (1024 + miss);

        int16_t (*rows)[UNKNOWNS + 1] = evidence->rows[i], *guesses = evidence->guesses[i],
                                   *features = evidence->features[i];
        for (int j = 0; j < UNKNOWNS; j++) {
            const int32_t sharp = equations->slopes[0][j];
            const int32_t blunt = equations->slopes[1][j];
            rows[0][j] = (int16_t)rounded(split.x * blunt - split.y * sharp, 12);
            rows[1][j] = (int16_t)rounded(rounded(split.x * sharp + split.y * blunt, 12) * firm, 12);
        }
        rows[0][UNKNOWNS] = (int16_t)(seen * split.across);
        rows[1][UNKNOWNS] = (int16_t)rounded(along * firm, 12);
        evidence->parallax[i] = (int16_t)rounded(split.parallax * firm, 12);
        guesses[0] = guesses[1] = (int16_t)(weight * 6600 / (1536 + miss) - Q(4.3, 8));
        guesses[2] = guesses[3] = (int16_t)most(inverse_depth, 0);
        solving->around[i][0] = (int16_t)inlier;
        solving->around[i][1] = (int16_t)(inlier * (inverse_depth - usual) >> 8);

        features[CELL_SIDEWAYS] = cell->sideways;
        features[CELL_HEIGHT] = cell->height;
        features[CELL_MISFIT] = cell->misfit;
        features[CELL_CONTRAST] = cell->contrast;
        features[CELL_BREADTH] = (int16_t)(gentle(8 * cell->breadth) / 2);
        features[CELL_MASKED] = (int16_t)(3 * cell->masked);
        features[CELL_LAST_STEP] = cell->last_step;
        features[CELL_MOVED] = cell->moved;
        features[CELL_ASTRAY] = cell->astray;
        for (int k = 0; k < 2; k++)
            features[CELL_SHARP_SIGMA + k] = (int16_t)limited((log2_q8(cell->sigma[k] + 1) - log_scale) / 3, 512);
        features[CELL_ACROSS] = gentle(split.across);
        features[CELL_INVERSE_DEPTH] = (int16_t)(2 * (inverse_depth - usual) / 5);
        features[CELL_PARALLAX] = gentle(split.parallax / 2);
        features[CELL_RESIDUAL] = gentle((size_of(equations->sides[0]) + size_of(equations->sides[1])) / 2);
        features[CELL_WEIGHT] = (int16_t)(3 * weight - 512);
    }
}

static void describe_neighbours(Workspace *work, int core) {
    Solving *solving = &work->solving;
    EACH_OF_MINE(i, CELLS) {
        const int column = i % COLUMNS, row = i / COLUMNS;
        int32_t inliers = -solving->around[i][0], inverse_depth = -solving->around[i][1];
        for (int y = most(row - 1, 0); y <= least(row + 1, ROWS - 1); y++)
            for (int x = most(column - 1, 0); x <= least(column + 1, COLUMNS - 1); x++)
                inliers += solving->around[y * COLUMNS + x][0], inverse_depth += solving->around[y * COLUMNS + x][1];
        solving->evidence.features[i][CELL_NEIGHBOURS_INVERSE_DEPTH] =
            (int16_t)(Q(0.4, 8) * inverse_depth / (inliers + 40));
        solving->evidence.features[i][CELL_NEIGHBOURS_FIT] = (int16_t)(inliers / 2 - Q(1.5, 8));
    }
}

/* The greatest gap in yaw between the best start and another, counting for less as that costs more. Q8 px. */
static int32_t rival_yaw(const Workspace *work, int32_t tolerance) {
    const Motion *motions = work->solving.motions, *best = cheapest(motions);
    const int32_t margin = (best->cost * tolerance >> 8) + 16;
    int32_t gap = 0;
    for (const Motion *other = motions; other < motions + CORES; other++) {
        const int32_t worse = least(16 * (other->cost - best->cost) / margin, 256);
        gap = most(gap, size_of(other->of[UNKNOWNS - 1] - best->of[UNKNOWNS - 1]) * 256 / (256 + worse * worse));
    }
    return product(gap, work->scale, 14);
}

void describe_pair(Workspace *work) {
    const Motion *motion = &work->solving.motion;
    int16_t *overview = work->solving.evidence.overview;
    int32_t moved = 0;
    int32_t turn = size_of(1024 * work->shift.x + work->rotation[2]) + size_of(work->rotation[0]);
    port_fork(describe_cells, work);
    port_fork(describe_neighbours, work);
    for (int j = 0; j < 3; j++) {
        work->rotation[j] += product(motion->of[ROTATION + j], work->scale, 12);
        moved += size_of(motion->of[ROTATION + j]);
    }
    overview[PAIR_SCALE] = gentle(work->scale);
    overview[PAIR_ROTATION] = gentle(turn / 16);
    overview[PAIR_PIXEL_ANGLE] = (int16_t)(log2_q8(work->view.px_angle) - Q(12.4, 8));
    overview[PAIR_FORWARD] = (int16_t)(3 * size_of(motion->of[2]) / 16 - Q(1.5, 8));
    overview[PAIR_SIDEWAYS] = (int16_t)(3 * size_of(motion->of[0]) / 16 - Q(1.5, 8));
    overview[PAIR_ROTATION_CHANGE] = gentle(moved / 16);
    overview[PAIR_MATCHED] = gentle(work->matched / 32);
    overview[PAIR_COST] = gentle(1024 * (motion->cost + 64) / (work->matched + 256));
    overview[PAIR_SUPPORT] = gentle(work->support / 8);
    overview[PAIR_UNEXPLAINED] = gentle(work->unexplained / 8);
    overview[PAIR_RIVAL_SHIFT] = (int16_t)(3 * work->rival - Q(1.5, 8));
    overview[PAIR_ROLL] = gentle(work->rotation[1] / 8);
    overview[PAIR_USUAL_INVERSE_DEPTH] = (int16_t)(2 * gentle(motion->usual / 2));
    overview[PAIR_NEAR_RIVAL] = gentle(2 * rival_yaw(work, Q(0.05, 8)));
    overview[PAIR_FAR_RIVAL] = gentle(rival_yaw(work, Q(0.25, 8)));
    overview[PAIR_PEAK] = (int16_t)((log2_q8(work->peak + 64) - 15 * 256) / 3);
    overview[PAIR_MASKING] = work->fixed_edges->in_use ? 256 : 0;
}
