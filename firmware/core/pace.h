/* How fast the vehicle has been turning, and how far it may have turned unseen. It mirrors ringnavd/heading/pace.py. */
#pragma once

#include "workspace.h"

enum { UNKNOWN_MDEG = 180000 };

/* A picture that stands still may be a stalled video, so only one that moves shows what the vehicle is doing. */
typedef struct {
    int64_t moved_us; /* when the picture last moved */
    int32_t rate_mdps;
    int32_t moving_rate_mdps, speed_mdps; /* then, about the vertical and about any axis */
    int32_t unrated_mdeg;                 /* the turns since then */
} Pace;

/* At most a minute, which is already too long for anything to be known. */
int32_t us_between(int64_t before_us, int64_t after_us);
/* Takes every tracked pair. A frame that is shown twice keeps the rate, and the next one shares its turn. */
void follow_pace(Pace *pace, const Pair *pair, Angle turn, int64_t t_us, int32_t elapsed_us);
/* One standard deviation of the turn since the picture last moved. */
int32_t unseen_mdeg(const Pace *pace, int64_t t_us);
