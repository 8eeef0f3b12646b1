/* Describes a measured pair to the network. A change here needs new weights: see docs/ai-deck.md. */
#include "least_squares.h"

/* A logarithm of a value in Q8, for a feature: 0 near 1, and half a unit for each doubling. */
static int16_t gentle(int32_t value) { return (int16_t)((log2_q8(size_of(value) + 32) - 8 * 256) / 2); }

static void describe_cells(Workspace *work, int core) {
    Solving *solving = &work->solving;
    Evidence *evidence = &solving->evidence;
    const int32_t *motion = solving->motion.of, log_scale = log2_q8(work->scale);
    EACH_OF_MINE(i, CELLS) {
        const Cell *cell = work->cells + i;
        const Equations *equations = solving->equations + i;
        const Split split = split_misses(equations, motion);
        const int32_t square = split.parallax * split.parallax;
        const int32_t weight = cell->root_weight * cell->root_weight >> 8;
        const int32_t along = limited(split.along, 32000), behind = least(along, 0);
        const int32_t inverse_depth =
            within((split.parallax * along + Q(1.5 / 4, 16)) / (square / 256 + 64), -3 * 256, 12 * 256);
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
        solving->around[i][1] = (int16_t)(inlier * inverse_depth >> 8);

        features[0] = cell->sideways;
        features[1] = cell->height;
        features[2] = cell->misfit;
        features[3] = cell->contrast;
        features[4] = cell->last_step;
        features[5] = cell->moved;
        features[6] = cell->astray;
        for (int k = 0; k < 2; k++)
            features[7 + k] = (int16_t)limited((log2_q8(cell->sigma[k] + 1) - log_scale) / 3, 512);
        features[9] = gentle(split.across);
        features[10] = (int16_t)(2 * inverse_depth / 5 - Q(0.6, 8));
        features[11] = gentle(split.parallax / 2);
        features[12] = gentle((size_of(equations->sides[0]) + size_of(equations->sides[1])) / 2);
        features[13] = (int16_t)(3 * weight - 512);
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
        solving->evidence.features[i][14] = (int16_t)(Q(0.4, 8) * inverse_depth / (inliers + 40) - Q(0.6, 8));
        solving->evidence.features[i][15] = (int16_t)(inliers / 2 - Q(1.5, 8));
    }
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
    overview[0] = gentle(work->scale);
    overview[1] = gentle(turn / 16);
    overview[2] = (int16_t)(log2_q8(work->view.px_angle) - Q(12.4, 8));
    overview[3] = (int16_t)(3 * size_of(motion->of[2]) / 16 - Q(1.5, 8));
    overview[4] = (int16_t)(3 * size_of(motion->of[0]) / 16 - Q(1.5, 8));
    overview[5] = gentle(moved / 16);
    overview[6] = gentle(work->matched / 32);
    overview[7] = gentle(1024 * (motion->cost + 64) / (work->matched + 256));
    overview[8] = gentle(work->support / 8);
    overview[9] = gentle(work->unexplained / 8);
    overview[10] = (int16_t)(3 * work->rival - Q(1.5, 8));
    overview[11] = gentle(work->rotation[1] / 8);
}
