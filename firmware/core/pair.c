/* The rotation between two pictures. */
#include "workspace.h"

enum { MIN_MATCHED = 3 * 256, PATTERN_PEAK = 9000, PATTERN_MDEG = 200 };

int measure_pair(Workspace *work, const Picture *a, const Picture *b) {
    work->a = a;
    work->b = b;
    port_fetch(&work->view, &work->far_lens->view, sizeof(View));
    track_cells(work);
    work->matched = 0;
    for (const Cell *cell = work->cells; cell < work->cells + CELLS; cell++)
        work->matched += cell->sigma[0] < Q(0.7, 10) ? cell->root_weight * cell->root_weight >> 8 : 0;
    if (work->matched < MIN_MATCHED) return 0;
    find_motion(work);
    describe_pair(work);
    return 1;
}

/* The whole rotation is half the shift, the workspace's rotation, then the other half. */
static void split_rotation(const Workspace *work, Pair *pair) {
    static const int AXES[3] = {0, 2, 1}; /* the order of the unknowns */
    Vector half;
    for (int j = 0; j < 3; j++) {
        const int32_t angle = limited(product(work->rotation[j], work->view.px_angle, 4), VECTOR_ONE / 3);
        half.of[AXES[j]] = product(angle, Q(0.78539816, 28), 26);
    }
    const Point way = turned((Point){VECTOR_ONE, 0}, work->shift.x * work->view.px_angle * 512);
    const Matrix shift = {{{{way.x, 0, way.y}}, {{0, VECTOR_ONE, 0}}, {{-way.y, 0, way.x}}}}, rest = rotation_by(half);
    const Matrix first = composed(&rest, &shift), second = composed(&shift, &rest);
    const int way_round = pair->reversed ? -1 : 1;
    pair->middle_from_before = pair->reversed ? transposed(&second) : first;
    pair->after_from_middle = pair->reversed ? transposed(&first) : second;
    pair->flow = (Point){way_round * (1024 * work->shift.x + work->rotation[2]), way_round * -work->rotation[0]};
    const int64_t x = pair->flow.x, y = pair->flow.y, roll = work->rotation[1];
    pair->parallax_mdeg = (int32_t)mdeg((int64_t)work->scale * work->view.px_angle);
    pair->motion_mdeg = (int32_t)mdeg((int64_t)long_root(x * x + y * y + roll * roll) * work->view.px_angle);
    pair->motion_mdeg = most(pair->motion_mdeg, pair->parallax_mdeg);
}

/* Two pictures are always measured in one fixed order, so swapping them inverts the rotation bit for bit. */
Pair pair_between(Workspace *work, const Picture *before, const Picture *after) {
    Pair pair = {.reversed = before->checksum > after->checksum};
    if (measure_pair(work, pair.reversed ? after : before, pair.reversed ? before : after)) {
        run_network(work, &pair);
        split_rotation(work, &pair);
        /* A sensor's own pattern stands still and matches perfectly, but has next to no coarse detail. */
        if (work->peak < PATTERN_PEAK && pair.motion_mdeg < PATTERN_MDEG) pair.confidence = 0;
    }
    return pair;
}
