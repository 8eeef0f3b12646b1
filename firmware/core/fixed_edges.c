/* Learns what is fixed to the camera: dirt, guards and struts keep their edges in place while the scene turns past. */
#include "workspace.h"

enum {
    FAINT = 80,             /* gradients that square and sum to less than this are mostly noise */
    ALIKE = Q(0.45, 8),     /* the square of the correlation of an edge that stayed */
    MIN_TURN = Q(6, 10),    /* px: far enough for the scene's own edges to have moved on */
    RATE = Q(0.06, 8),      /* slow, since dirt's edge is hidden whenever what lies behind it is as dark */
    QUICK_RATE = Q(0.4, 8), /* at the start, when any mask is better than none */
    QUICK_COMPARISONS = 5,
    QUICK_TURN = Q(3, 10), /* since dirt that is not yet masked makes a turn read short */
    USED_FOR = 40,         /* comparisons, so that the mask does not come and go */
    STANDING_MDEG = 300,   /* too little to change an edge; pairs that follow dirt still show some motion */
    STILL_CHECK_US = 100000,
    TONE_OFFSET = 80,   /* the tone curve's slope, and so the noise, falls as one over the tone plus this */
    CLEAR_STEP = 900,   /* four grey levels along a row, which neither noise nor banding gives */
    REGIONS_ACROSS = 4, /* of each core's strip */
    MIN_CHANGED = 3,    /* of a region's 75 samples */
    MIN_CHANGED_REGIONS = REGIONS_ACROSS * CORES / 2, /* more than someone who walks past covers */
    MIN_UPRIGHT = HALF_WIDTH * HALF_HEIGHT / 400,     /* samples, which is about one small blot */
};

/* One sum for each two pixels, over those and their two neighbours. */
static void multiply_row(const Comparing *comparing, int y, Products *restrict out) {
    const int next = least(y + 1, HALF_HEIGHT - 1);
    const uint8_t *a = comparing->before[y], *a_below = comparing->before[next];
    const uint8_t *b = comparing->after[y], *b_below = comparing->after[next];
    Products last = {0, 0, 0};
    for (int x = 1; x < HALF_WIDTH - 1; x += 2) {
        Products two = {0, 0, 0};
        UNROLLED
        for (int k = x; k < x + 2; k++) {
            const int32_t ax = a[k + 1] - a[k], ay = a_below[k] - a[k], bx = b[k + 1] - b[k], by = b_below[k] - b[k];
            two.before += ax * ax + ay * ay, two.both += ax * bx + ay * by, two.after += bx * bx + by * by;
        }
        *out++ = (Products){last.before + two.before, last.both + two.both, last.after + two.after};
        last = two;
    }
    *out = last;
}

/* Squared, since an edge's sign flips when what lies behind the dirt goes from darker to brighter. */
FORCE_INLINE int has_stayed(int32_t before, int32_t both, int32_t after) {
    before += FAINT / 4, after += FAINT / 4;
    while (before + after > 1 << 12) before >>= 2, both >>= 2, after >>= 2;
    return 256 * both * both > ALIKE * before * after;
}

static void score_edges(Workspace *work, int core) {
    Comparing *comparing = &work->comparing;
    Products(*rows)[HALF_WIDTH / 2] = comparing->own[core].rows;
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
        for (int k = 0, x = 0; x < HALF_WIDTH; k++, x += 2) {
            const int32_t before = rows[0][k].before + rows[1][k].before + rows[2][k].before;
            const int32_t after = rows[0][k].after + rows[1][k].after + rows[2][k].after;
            const int32_t step = row[x + 1] - row[x];
            int32_t score = scores[x];
            if (before + after < 2 * FAINT) {
                score -= score > 0 && rise;
            } else if (has_stayed(before, rows[0][k].both + rows[1][k].both + rows[2][k].both, after)) {
                score += (255 - score) * rise >> 8;
            } else {
                score += -score * fall >> 8;
                if (size_of(step - key[x + 1] + key[x]) * (row[x] + TONE_OFFSET) >= CLEAR_STEP)
                    changed[x * REGIONS_ACROSS / HALF_WIDTH]++;
            }
            scores[x] = scores[x + 1] = (uint8_t)score;
            if (score > FIXED_SCORE) upright_count += size_of(step) > size_of(below[x] - row[x]) + 2;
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
    fixed->still_us = fixed->still_mdeg = 0;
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
    if (!pair) { /* perhaps because of the dirt itself */
        fixed->contradicted = compare(work, fixed, picture, fixed->contradicted);
        fixed->still_since_key = 0;
        return 0;
    }
    fixed->turned = (Point){fixed->turned.x + pair->flow.x, fixed->turned.y + pair->flow.y};
    if ((fixed->still_mdeg += pair->motion_mdeg) > STANDING_MDEG) {
        fixed->still_us = fixed->still_mdeg = fixed->still_since_key = fixed->contradicted = 0;
        if (size_of(fixed->turned.x) + size_of(fixed->turned.y) >=
            (fixed->comparisons < QUICK_COMPARISONS ? QUICK_TURN : MIN_TURN))
            compare(work, fixed, picture, 1);
        return 0;
    }
    /* Heavy dirt can outvote the scene, and then no turn is ever seen. So stillness is checked against the picture. */
    const int32_t still_us = fixed->still_us += elapsed_us, was_contradicted = fixed->contradicted;
    if (still_us >= STILL_CHECK_US) {
        fixed->contradicted = compare(work, fixed, picture, was_contradicted) && fixed->still_since_key;
        fixed->still_since_key = 1;
    }
    if (!fixed->contradicted) return 0;
    return was_contradicted ? elapsed_us : 2 * still_us; /* it took two comparisons to find out */
}
