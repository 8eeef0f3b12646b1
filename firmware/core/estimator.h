/* Frames in, estimates out: the states and the circle of HeadingEstimator, without tilt or remembered views. */
#pragma once

#include "pace.h"

typedef struct {
    Picture picture;
    int64_t t_us;
} Sight;

/* In L2. It must start as all zeros. */
typedef struct {
    Estimate estimate;
    Point circle;    /* the heading, as a point of length 2^29 */
    int32_t forgets; /* if set, it learns neither the vertical nor what is fixed to the camera */
    Vertical vertical;
    Pace pace;
    FixedEdges fixed_edges;
    Sight sights[3];
    Sight *usable;    /* the last frame whose yaw is known */
    Sight *unmatched; /* the newest frame that did not match it */
    uint32_t row_checksums[HEIGHT];
    int64_t variance; /* mdeg^2 */
    int64_t turned;   /* the sum of the turns, which an error of the focal length scales */
    int32_t shared_mdeg, has_frame, has_tracked;
} Estimator;

/* Takes a frame of FRAME_WIDTH by FRAME_HEIGHT bytes. Time must advance. The result is in `estimator->estimate`. */
void estimator_update(Estimator *estimator, Workspace *work, const uint8_t *frame, int64_t t_us);
