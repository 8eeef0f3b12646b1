/* Finds which way is up, which the deck is never told, and the turn about it.
 *
 * Up is carried through each pair's rotation. Then directions near it are tried, and three cues pick the best: the
 * vehicle is level on average, so the camera mostly turns about it; it is near the mount's; and many edges are upright.
 * How much the turn differs among the likely ones joins its sigma.
 */
#include "workspace.h"

#define SQUARE_RAD(deg) ((deg) * (deg) / 3282.8)

enum {
    PAST_MS = 12000,                           /* longer, and the carried rotations' own drift would show */
    LONGEST_SAMPLE_MS = 300,                   /* a pair across a gap is still only one sample */
    TILT_LASTS_MS = 2000,                      /* so each such stretch of the past is one independent sample */
    USUAL_TILT = Q(SQUARE_RAD(6.0), 16),       /* a steadier vehicle than this proves no more */
    MOUNT_PULL = Q(0.5 / SQUARE_RAD(24.0), 8), /* cameras are pitched without a word far more often than rolled */
    ROLL_PULL = Q(0.5 / SQUARE_RAD(12.0), 8),
    FAR_PULL = 6, /* rises steeply past 45 degrees, since a vehicle that only rocks turns about a level axis */
    EDGES_LAST_MS = 4000,
    EDGE_SCORE = Q(0.1, 8),        /* small, since neighbouring cells and frames see the same edges */
    EDGE_REACH = Q(0.052, 14),     /* the sine of 3 degrees, within which a cell gives an edge's direction */
    MAX_EDGE_LEAN = Q(0.6, 14),    /* beyond any candidate's reach */
    MAX_EDGE_BREADTH = Q(0.19, 8), /* a broader patch is a corner or a texture, whose direction means nothing */
    MAX_EDGE_SIGMA = Q(0.4, 10),
    MIN_EDGE_ROOT_WEIGHT = Q(0.4, 8),
    CELL_STRIDE = 55,          /* has no factor in common with CELLS, so it visits them all, scattered */
    GOLDEN_ANGLE = 1640531527, /* so that no pair tries the last one's directions */
};

static const int32_t RING_TANGENTS[RINGS] = {Q(0.03, 12), Q(0.09, 12), Q(0.23, 12), Q(0.55, 12)};

static Vector widened(const int16_t *q14) { return (Vector){{q14[0] * 16384, q14[1] * 16384, q14[2] * 16384}}; }

static void carry_edges(Workspace *work, int core) {
    EACH_OF_MINE(k, KEPT_EDGES) {
        int16_t *edge = work->levelling.vertical.edges[k];
        const Vector before = widened(edge), after = applied(&work->levelling.rotation, &before);
        for (int i = 0; i < 3; i++) edge[i] = (int16_t)rounded(after.of[i], 14);
    }
}

static void carry(Workspace *work, const Pair *pair, int32_t elapsed_ms) {
    Levelling *levelling = &work->levelling;
    Vertical *vertical = &levelling->vertical;
    if (vertical->past_ms) {
        levelling->rotation = composed(&pair->middle_from_before, &vertical->after_from_middle);
        vertical->up = unit(applied(&levelling->rotation, &vertical->up));
        vertical->from_past = composed(&levelling->rotation, &vertical->from_past);
        port_fork(carry_edges, work);
    } else {
        vertical->up = unit(widened(work->view.up));
    }
    vertical->after_from_middle = pair->after_from_middle;
    vertical->past_ms = least(vertical->past_ms + elapsed_ms, PAST_MS);
    const int32_t newest = 65536 * elapsed_ms / vertical->past_ms;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) {
            int32_t *mean = &vertical->from_past.rows[i].of[j];
            *mean += product((i == j) * VECTOR_ONE - *mean, newest, 16);
        }
}

/* A translation moves an edge across itself in proportion to its part along the normal of the edge's plane. */
static int take_edge(const Cell *cell, const Vector *up, int16_t *edge) {
    if (cell->root_weight < MIN_EDGE_ROOT_WEIGHT || cell->breadth > MAX_EDGE_BREADTH || cell->sigma[0] > MAX_EDGE_SIGMA)
        return 0;
    const int16_t *normal = cell->slopes[0];
    const int32_t scale = inverse_root(normal[0] * normal[0] + normal[1] * normal[1] + normal[2] * normal[2] + 1);
    int32_t lean = 0;
    for (int i = 0; i < 3; i++) lean += (edge[i] = (int16_t)rounded(normal[i] * scale, 14)) * (up->of[i] >> 14);
    return size_of(lean >> 14) < MAX_EDGE_LEAN;
}

/* The oldest make way at a steady rate, twice as fast at first, even when there are no new ones. */
static void renew_edges(Workspace *work, int32_t elapsed_ms) {
    Vertical *vertical = &work->levelling.vertical;
    const int32_t haste = vertical->past_ms < EDGES_LAST_MS / 2 ? 2 : 1;
    vertical->owed_edges_q8 += haste * 256 * KEPT_EDGES * elapsed_ms / EDGES_LAST_MS;
    int cell = vertical->pairs % CELLS;
    for (int tried = 0; vertical->owed_edges_q8 >= 256; vertical->owed_edges_q8 -= 256) {
        int16_t *edge = vertical->edges[vertical->next_edge];
        int found = 0;
        for (; !found && tried < CELLS; tried++) {
            found = take_edge(work->cells + cell, &vertical->up, edge);
            cell += cell < CELLS - CELL_STRIDE ? CELL_STRIDE : CELL_STRIDE - CELLS;
        }
        if (!found) edge[0] = edge[1] = edge[2] = 0;
        if (++vertical->next_edge == KEPT_EDGES) vertical->next_edge = 0;
    }
}

static int32_t edges_score(const Vertical *vertical, const Vector *up) {
    const int32_t x = up->of[0] >> 14, y = up->of[1] >> 14, z = up->of[2] >> 14;
    int32_t sum = 0;
    for (int k = 0; k < KEPT_EDGES; k++) {
        const int16_t *edge = vertical->edges[k];
        const int32_t lean = (edge[0] * x + edge[1] * y + edge[2] * z) >> 14;
        if (size_of(lean) < EDGE_REACH && (edge[0] || edge[1] || edge[2])) sum += EDGE_REACH * EDGE_REACH - lean * lean;
    }
    return sum / (EDGE_REACH * EDGE_REACH / EDGE_SCORE);
}

/* If this were up, where would it have been on average in the camera's axes, and how steadily? */
static int32_t attitude_score(const Workspace *work, const Vector *up) {
    const Vertical *vertical = &work->levelling.vertical;
    const Matrix to_past = transposed(&vertical->from_past);
    const Vector mean = applied(&to_past, up), direction = unit(mean);
    const int32_t spread = most(VECTOR_ONE - inner(&mean, &mean), 0) >> 12;
    int32_t off = 0; /* Q12: the square of its distance from the mount's */
    for (int i = 0; i < 3; i++) {
        const int32_t gap = (direction.of[i] >> 16) - work->view.up[i] / 4;
        off += gap * gap >> 12;
    }
    const int32_t roll = direction.of[0] / 65536 - work->view.up[0] / 4;
    const int32_t unsteady = (log2_q8(USUAL_TILT + spread) - log2_q8(USUAL_TILT)) * Q(0.6931, 8) >> 8;
    return -(unsteady * vertical->past_ms / TILT_LASTS_MS + (MOUNT_PULL * off >> 12) +
             (ROLL_PULL * (roll * roll >> 12) >> 12) + FAR_PULL * (off * off >> 16));
}

/* Yaw is the direction of the vehicle's nose, seen from above. */
static Angle turn_about(const Vector *up, const Vector forwards[2]) {
    const Vector normal = cross(forwards, forwards + 1);
    const int32_t rise = product(inner(forwards, up), inner(forwards + 1, up), VECTOR_BITS);
    return angle_of((Point){inner(forwards, forwards + 1) - rise, inner(&normal, up)});
}

static void judge(Workspace *work, int index, Vector up) {
    Levelling *levelling = &work->levelling;
    levelling->candidates[index].up = up;
    levelling->candidates[index].score = attitude_score(work, &up) + edges_score(&levelling->vertical, &up);
    levelling->candidates[index].turn = turn_about(&up, levelling->forwards);
}

static void try_candidates(Workspace *work, int core) {
    const Levelling *levelling = &work->levelling;
    const uint32_t first = (uint32_t)levelling->vertical.pairs * GOLDEN_ANGLE + (uint32_t)core * (UINT32_MAX / CORES);
    const Point way = turned((Point){VECTOR_ONE, 0}, (Angle)first);
    for (int ring = 0; ring < RINGS; ring++) {
        Vector up = levelling->vertical.up;
        for (int i = 0; i < 3; i++) {
            const int32_t aside = product(way.x, levelling->axes[0].of[i], VECTOR_BITS) +
                                  product(way.y, levelling->axes[1].of[i], VECTOR_BITS);
            up.of[i] += product(aside, RING_TANGENTS[ring], 12);
        }
        judge(work, 1 + ring * CORES + core, unit(up));
    }
    if (core == 0) judge(work, 0, levelling->vertical.up);
}

/* The root mean square of the candidates' turns about the best one's. Each stands for the area round it, and the scores
 * count half, since the cues are not as independent as they take themselves to be.
 */
static int32_t spread_mdeg(const Levelling *levelling, int best) {
    int64_t sum = 0, total = 0;
    for (int k = 0; k <= RINGS * CORES; k++) {
        const int32_t radius = RING_TANGENTS[k ? (k - 1) / CORES : 0];
        const int32_t worse = (levelling->candidates[best].score - levelling->candidates[k].score) * Q(0.72, 8) >> 8;
        const int32_t weight = (radius * radius >> 13) * exp2_q8(12 * 256 - worse);
        const Angle gap = (Angle)((uint32_t)levelling->candidates[k].turn - (uint32_t)levelling->candidates[best].turn);
        const int32_t gap_mdeg = (int32_t)mdeg(gap);
        sum += (int64_t)weight * gap_mdeg * gap_mdeg;
        total += weight;
    }
    return long_root(sum / total);
}

Turn turn_about_vertical(Workspace *work, Vertical *far, const Pair *pair, int32_t elapsed_ms) {
    Levelling *levelling = &work->levelling;
    Vertical *vertical = &levelling->vertical;
    if (far)
        port_fetch(vertical, far, sizeof *vertical);
    else
        *vertical = (Vertical){0};
    elapsed_ms = within(elapsed_ms, 1, LONGEST_SAMPLE_MS);
    carry(work, pair, elapsed_ms);
    if (far) renew_edges(work, elapsed_ms);

    const Vector forward = widened(work->view.forward);
    const Matrix middle_from_after = transposed(&pair->after_from_middle);
    levelling->forwards[pair->reversed] = applied(&pair->middle_from_before, &forward);
    levelling->forwards[!pair->reversed] = applied(&middle_from_after, &forward);
    const int32_t along_x = size_of(vertical->up.of[0]) > VECTOR_ONE / 2;
    const Vector other = {{!along_x * VECTOR_ONE, along_x * VECTOR_ONE, 0}};
    levelling->axes[0] = unit(cross(&vertical->up, &other));
    levelling->axes[1] = cross(&vertical->up, levelling->axes);
    port_fork(try_candidates, work);

    int best = 0;
    for (int k = 1; k <= RINGS * CORES; k++)
        if (levelling->candidates[k].score > levelling->candidates[best].score) best = k;
    vertical->up = levelling->candidates[best].up;
    vertical->pairs = (vertical->pairs + 1) % (1 << 20);
    if (far) port_store(far, vertical, sizeof *vertical);
    const int64_t sigma = pair->sigma_mdeg, spread = spread_mdeg(levelling, best);
    const uint32_t turn = (uint32_t)levelling->candidates[best].turn;
    return (Turn){(Angle)(pair->reversed ? 0 - turn : turn), long_root(sigma * sigma + spread * spread)};
}
