/* Learns what is fixed to the camera: dirt, guards and struts keep their edges in place while the scene turns past. */
#include "workspace.h"

enum {
    FAINT = 60,          /* gradients that square and sum to less than this are mostly noise */
    ALIKE = Q(0.45, 8),  /* the square of the correlation of an edge that stayed */
    MIN_TURN = Q(6, 10), /* px: far enough for the scene's own edges to have moved on */
    RATE = Q(0.06, 8),
    QUICK_RATE = Q(0.25, 8),
    QUICK_COMPARISONS = 8,
    USED_FOR = 40,
    STANDING_MDEG = 200, /* a pair that follows dirt still shows a little motion */
    STILL_CHECK_US = 100000,
    CLEAR_STEP = 6,                                   /* of tone across a row, which neither noise nor banding gives */
    REGIONS_ACROSS = 4,                               /* of each core's strip */
    MIN_CHANGED = 6,                                  /* of a region's 150 pixels */
    MIN_CHANGED_REGIONS = REGIONS_ACROSS * CORES / 2, /* more than someone who walks past covers */
    MIN_UPRIGHT = HALF_WIDTH * HALF_HEIGHT / 200,
};

static void multiply_row(const Comparing *comparing, int y, Products *restrict out) {
    const int next = least(y + 1, HALF_HEIGHT - 1);
    const uint8_t *a = comparing->before[y], *a_below = comparing->before[next];
    const uint8_t *b = comparing->after[y], *b_below = comparing->after[next];
    int32_t aa[2] = {0, 0}, ab[2] = {0, 0}, bb[2] = {0, 0}; /* the last pixel's, and the last two's */
    UNROLL(2)
    for (int x = 0; x < HALF_WIDTH - 1; x++) {
        const int32_t ax = a[x + 1] - a[x], ay = a_below[x] - a[x], bx = b[x + 1] - b[x], by = b_below[x] - b[x];
        const int32_t before = ax * ax + ay * ay, both = ax * bx + ay * by, after = bx * bx + by * by;
        out[x ? x - 1 : 0] = (Products){aa[1] + before, ab[1] + both, bb[1] + after};
        aa[1] = aa[0] + before, ab[1] = ab[0] + both, bb[1] = bb[0] + after;
        aa[0] = before, ab[0] = both, bb[0] = after;
    }
    out[HALF_WIDTH - 2] = out[HALF_WIDTH - 1] = (Products){aa[1], ab[1], bb[1]};
}

/* Squared, since an edge's sign flips when what lies behind the dirt goes from darker to brighter. */
FORCE_INLINE int has_stayed(int32_t before, int32_t both, int32_t after) {
    before += FAINT / 4, after += FAINT / 4;
    while (before + after > 1 << 12) before >>= 2, both >>= 2, after >>= 2;
    return 256 * both * both > ALIKE * before * after;
}

static void score_edges(Workspace *work, int core) {
    Comparing *comparing = &work->comparing;
    Products(*rows)[HALF_WIDTH] = comparing->own[core].rows;
    uint8_t *scores = comparing->own[core].scores;
    const int first = core * HALF_HEIGHT / CORES, end = (core + 1) * HALF_HEIGHT / CORES;
    const int32_t rise = comparing->rise, fall = comparing->fall;
    int32_t upright_count = 0, changed[REGIONS_ACROSS] = {0};
    multiply_row(comparing, most(first - 1, 0), rows[(first + 2) % 3]);
    multiply_row(comparing, first, rows[first % 3]);
    for (int y = first; y < end; y++) {
        const int next = least(y + 1, HALF_HEIGHT - 1);
        const uint8_t *key = comparing->before[y], *row = comparing->after[y], *below = comparing->after[next];
        multiply_row(comparing, next, rows[(y + 1) % 3]);
        port_fetch(scores, (*comparing->far_scores)[y], HALF_WIDTH);
        for (int x = 0; x < HALF_WIDTH; x++) {
            const int32_t before = rows[0][x].before + rows[1][x].before + rows[2][x].before;
            const int32_t after = rows[0][x].after + rows[1][x].after + rows[2][x].after;
            const int right = least(x + 1, HALF_WIDTH - 1);
            int32_t score = scores[x];
            if (before + after < 2 * FAINT) {
                score -= score > 0 && rise;
            } else if (has_stayed(before, rows[0][x].both + rows[1][x].both + rows[2][x].both, after)) {
                score += (255 - score) * rise >> 8;
            } else {
                score += -score * fall >> 8;
                changed[x * REGIONS_ACROSS / HALF_WIDTH] +=
                    size_of(row[right] - row[x] - key[right] + key[x]) >= CLEAR_STEP;
            }
            scores[x] = (uint8_t)score;
            if (score > FIXED_SCORE) upright_count += size_of(row[right] - row[x]) > size_of(below[x] - row[x]) + 2;
        }
        port_store((*comparing->far_scores)[y], scores, HALF_WIDTH);
    }
    comparing->own[core].upright_count = upright_count;
    comparing->own[core].changed_regions = 0;
    for (int k = 0; k < REGIONS_ACROSS; k++) comparing->own[core].changed_regions += changed[k] >= MIN_CHANGED;
}

/* With the key, which the picture then replaces. Returns whether edges have changed all over it.
 * Unless the scene is known to have moved, nothing is proved fixed. But an edge that has gone is always let go, so a
 * wrong mask cannot blind the estimator for good.
 */
static int compare(Workspace *work, FixedEdges *fixed, const Picture *picture, int scene_moved) {
    Comparing *comparing = &work->comparing;
    port_fetch(comparing->before, fixed->key, sizeof(HalfPlane));
    port_fetch(comparing->after, picture->half, sizeof(HalfPlane));
    comparing->far_scores = &fixed->scores;
    comparing->fall = fixed->comparisons < QUICK_COMPARISONS ? QUICK_RATE : RATE;
    comparing->rise = scene_moved ? comparing->fall : 0;
    port_fork(score_edges, work);
    port_store(fixed->key, comparing->after, sizeof(HalfPlane));
    fixed->turned = (Point){0, 0};
    fixed->still_us = 0;
    fixed->comparisons = least(fixed->comparisons + scene_moved, QUICK_COMPARISONS);

    int32_t upright_count = 0, changed_regions = 0;
    for (int core = 0; core < CORES; core++)
        upright_count += comparing->own[core].upright_count, changed_regions += comparing->own[core].changed_regions;
    /* Level edges stay put in any turn, and are worth keeping. So the scores are used only if they show others too. */
    fixed->in_use = upright_count >= MIN_UPRIGHT ? USED_FOR : most(fixed->in_use - 1, 0);
    return changed_regions >= MIN_CHANGED_REGIONS;
}

int32_t learn_fixed_edges(Workspace *work, FixedEdges *fixed, const Picture *picture, const Pair *pair,
                          int32_t elapsed_us) {
    if (!pair || pair->motion_mdeg > STANDING_MDEG) {
        fixed->still_us = fixed->still_since_key = 0;
        if (pair) fixed->turned = (Point){fixed->turned.x + pair->flow.x, fixed->turned.y + pair->flow.y};
        if (pair ? size_of(fixed->turned.x) + size_of(fixed->turned.y) >= MIN_TURN : fixed->in_use)
            compare(work, fixed, picture, pair != 0);
        return 0;
    }
    /* Heavy dirt can outvote the scene, and then no turn is ever seen. So stillness is checked against the picture. */
    const int32_t still_us = fixed->still_us += elapsed_us;
    if (still_us < STILL_CHECK_US) return 0;
    const int changed = compare(work, fixed, picture, fixed->contradicted);
    fixed->contradicted = changed && fixed->still_since_key;
    fixed->still_since_key = 1;
    return fixed->contradicted ? still_us : 0;
}
