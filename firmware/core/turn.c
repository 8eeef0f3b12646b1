/* The turn between two pictures. */
#include "workspace.h"

enum { MIN_MATCHED = 3 * 256, ONE = 1 << 28 };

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

/* The rotation is half the shift, the rotation, then the other half. The turn is its twist about the vertical. */
static Angle turn_about_vertical(const Workspace *work) {
    const View *view = &work->view;
    int32_t half[3]; /* Q28 radians */
    for (int j = 0; j < 3; j++)
        half[j] = product(limited(product(work->rotation[j], view->px_angle, 4), ONE / 2), Q(0.78539816, 28), 26);
    const Point shifted = turned((Point){ONE, half[2]}, work->shift.x * view->px_angle * 512);
    const int32_t twist =
        product(half[0], view->up[0], 14) + product(shifted.y, view->up[1], 14) + product(half[1], view->up[2], 14);
    return (Angle)(2u * (uint32_t)angle_of((Point){shifted.x, -twist}));
}

/* Two pictures are always measured in one fixed order, so swapping them negates the turn bit for bit. */
Turn turn_between(Workspace *work, const Picture *before, const Picture *after) {
    if (before->checksum == after->checksum) return (Turn){0, 0, 4096};
    const int reversed = before->checksum > after->checksum;
    if (!measure_pair(work, reversed ? after : before, reversed ? before : after)) return (Turn){0, 0, 0};
    Turn turn = run_network(work);
    turn.turn = turn_about_vertical(work);
    if (reversed) turn.turn = (Angle)(0u - (uint32_t)turn.turn);
    return turn;
}
