#include "pace.h"

enum { MINUTE_US = 60000000, SHORTEST_US = 1000 };

int32_t us_between(int64_t before_us, int64_t after_us) {
    return after_us - before_us > MINUTE_US ? MINUTE_US : (int32_t)(after_us - before_us);
}

static int32_t per_second(int32_t amount, int32_t us) { return (int32_t)(amount * 1000000LL / most(us, SHORTEST_US)); }
static int64_t during(int64_t rate, int32_t us) { return rate * us / 1000000; }

static int is_still(const Pace *pace, const Pair *pair, int32_t elapsed_us) {
    return pair->motion_mdeg < STILL_MDEG ||
           (elapsed_us < REPEAT_US &&
            pair->motion_mdeg < during(pace->speed_mdps, elapsed_us) * Q(REPEAT_SHARE, 8) / 256);
}

void follow_pace(Pace *pace, const Pair *pair, Angle turn, int64_t t_us, int32_t elapsed_us) {
    const int32_t since_us = us_between(pace->moved_us, t_us), turn_mdeg = (int32_t)mdeg(turn);
    if (is_still(pace, pair, elapsed_us)) {
        pace->unrated_mdeg += turn_mdeg;
        if (since_us > REPEAT_US) {
            pace->rate_mdps = per_second(turn_mdeg, elapsed_us);
            pace->speed_mdps = pace->unrated_mdeg = 0;
        }
        return;
    }
    if (since_us - elapsed_us <= REPEAT_US || pair->motion_mdeg > during(SUDDEN_RATE_MDPS, elapsed_us))
        elapsed_us = most(since_us, elapsed_us);
    const int32_t rate_mdps = per_second(pace->unrated_mdeg + turn_mdeg, elapsed_us);
    *pace = (Pace){t_us, rate_mdps, rate_mdps, per_second(pair->motion_mdeg, elapsed_us), 0};
}

int32_t unseen_mdeg(const Pace *pace, int64_t t_us) {
    const int32_t blind_us = us_between(pace->moved_us, t_us);
    const int64_t speed = pace->speed_mdps, rate = size_of(pace->moving_rate_mdps);
    const int32_t tilt_rate = speed > rate ? long_root(speed * speed - rate * rate) : 0;
    if (tilt_rate > SUDDEN_RATE_MDPS && during(tilt_rate, blind_us) > TUMBLE_MDEG) return UNKNOWN_MDEG; /* a flip */
    const int64_t unseen = during(rate + BLIND_RATE_MDPS + during(BLIND_ACCELERATION_MDPS2, blind_us) / 2, blind_us);
    return unseen > UNKNOWN_MDEG ? UNKNOWN_MDEG : (int32_t)unseen;
}
