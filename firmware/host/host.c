/* The core on an ordinary computer, for `ringnavd replay --model gap8` and for training. The cores take turns. */
#include <string.h>

#include "estimator.h"
#include "lines.h"

typedef struct {
    Estimator estimator; /* first, and its estimate first in that: Python reads it there */
    Workspace work;
    Lines lines;
} Host;

const int host_bytes = sizeof(Host), picture_bytes = sizeof(Picture);

void port_fork(Job *job, Workspace *work) {
    for (int core = 0; core < CORES; core++) job(work, core);
}

void port_fetch(void *near, const void *far, int bytes) { memcpy(near, far, (size_t)bytes); }
void port_store(void *far, const void *near, int bytes) { memcpy(far, near, (size_t)bytes); }

void port_fetch_rows(void *near, const void *far, int row_bytes, int rows, int far_stride) {
    for (int row = 0; row < rows; row++)
        port_fetch((char *)near + row * row_bytes, (const char *)far + row * far_stride, row_bytes);
}

void host_start(Host *host, const Lens *lens, const Weights *weights, uint32_t boot, uint32_t remembers) {
    host->estimator.forgets = !remembers;
    host->work.far_lens = lens;
    host->work.far_weights = weights;
    host->lines.boot = boot;
}

void host_update(Host *host, const uint8_t *frame, int64_t t_us) {
    estimator_update(&host->estimator, &host->work, frame, t_us);
}

int host_line(Host *host, const char *build, uint32_t calibrated, char *text) {
    const Announcement about = {.build = build, .fault = "none", .calibrated = calibrated};
    return next_line(&host->lines, &host->estimator.estimate, &about, text);
}

uint32_t host_draw(Host *host, const uint8_t *frame, Picture *picture) {
    draw_picture(&host->work, frame, &host->estimator.fixed_edges, picture);
    return picture->checksum;
}

/* For training: as if the camera had turned from one picture to the other. Returns whether a mask is now in use. */
int host_learn_fixed_edges(Host *host, const Picture *a, const Picture *b) {
    FixedEdges *fixed = &host->estimator.fixed_edges;
    memcpy(fixed->key, a->half, sizeof fixed->key);
    learn_fixed_edges(&host->work, fixed, b, &(Pair){.flow = {1024 * WIDTH, 0}, .motion_mdeg = UNKNOWN_MDEG}, 0);
    return fixed->in_use > 0;
}

/* `start` gets the shift in px, then the rotation and the scale in Q10 px. */
int host_measure(Host *host, const Picture *a, const Picture *b, Evidence *evidence, int32_t start[5]) {
    const Workspace *work = &host->work;
    if (!measure_pair(&host->work, a, b)) return 0;
    *evidence = work->solving.evidence;
    start[0] = work->shift.x;
    start[4] = work->scale;
    memcpy(start + 1, work->rotation, sizeof work->rotation);
    return 1;
}

/* After `host_measure`: the corrected rotation, then the sigma and the confidence. */
void host_run_network(Host *host, int32_t answer[5]) {
    Pair pair;
    run_network(&host->work, &pair);
    memcpy(answer, host->work.rotation, sizeof host->work.rotation);
    answer[3] = pair.sigma_mdeg;
    answer[4] = pair.confidence;
}
