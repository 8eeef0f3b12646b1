#include "estimator.h"

enum {
    UNIT = 1 << 29,
    FROZEN_ROWS = HEIGHT / 16,
    HIDDEN_RATE_DPS = SUDDEN_RATE_MDPS /
        2000,          /* of a turn that changes the picture, while dirt hides it from the tracker */
    TWIN_MDEG = 45000, /* half the way to the next wall of a square room */
};

static int64_t squared(int64_t value) { return value * value; }

/* Yaw is 0 at the first frame that can be followed, so nothing can be missed before then. */
static int64_t blind_variance(const Estimator *e, int64_t t_us) {
    return e->has_tracked ? squared(unseen_mdeg(&e->pace, t_us)) : 0;
}

/* Stillness is charged only once it proves to be a stall, or one bad frame in a hover would cost north. */
static int64_t gap_variance(const Estimator *e, int64_t t_us) {
    return e->has_tracked ? blind_variance(e, e->pace.moved_us + (t_us - e->usable->t_us)) : 0;
}

static void publish(Estimator *e, int64_t t_us, int state, Turn turn, int64_t more_variance) {
    int64_t gain_mdeg = mdeg(e->turned) * GAIN_SIGMA_PPM / 1000000;
    if (gain_mdeg > UNKNOWN_MDEG || gain_mdeg < -UNKNOWN_MDEG) gain_mdeg = UNKNOWN_MDEG;
    const int64_t variance = e->variance + more_variance + squared(gain_mdeg);
    Estimate *estimate = &e->estimate;
    estimate->sigma_mdeg = variance >= squared(UNKNOWN_MDEG) ? UNKNOWN_MDEG : least(long_root(variance), UNKNOWN_MDEG);
    estimate->t_us = t_us;
    estimate->state = state;
    estimate->turn = turn.turn;
    estimate->turn_sigma_mdeg = turn.sigma_mdeg;
    estimate->rate_mdps = state == STATE_TRACKING ? e->pace.rate_mdps : 0;
}

static void hold(Estimator *e, int64_t t_us, int state) {
    publish(e, t_us, state, (Turn){0, 0}, gap_variance(e, t_us));
}

/* A frame is not one instant, and one that was shown before is as old as its first showing. */
static void publish_tracking(Estimator *e, int64_t t_us, Turn turn, int32_t elapsed_us) {
    const int32_t shown_us = us_between(e->pace.moved_us, t_us);
    const int64_t lag_us = least(elapsed_us, TIMING_SIGMA_US) + (shown_us <= REPEAT_US ? shown_us : 0);
    publish(e, t_us, STATE_TRACKING, turn, squared(e->pace.rate_mdps * lag_us / 1000000));
}

/* The last picture again. Video is often stored at a higher rate than it was taken, so that may be nothing. */
static void repeat(Estimator *e, int64_t t_us) {
    const int state = e->estimate.state;
    if (state == STATE_TRACKING && t_us - e->usable->t_us <= REPEAT_US)
        publish_tracking(e, t_us, (Turn){0, 0}, us_between(e->usable->t_us, t_us));
    else
        hold(e, t_us, state == STATE_DARK ? STATE_DARK : STATE_FROZEN);
}

/* The circle is the state. The running yaw only counts its whole turns. */
static void turn_circle(Estimator *e, Angle turn) {
    if (!turn) return;
    const Point point = turned(e->circle, turn);
    const int32_t shrink = (3 * UNIT - product(point.x, point.x, 29) - product(point.y, point.y, 29)) / 2;
    e->circle = (Point){product(point.x, shrink, 29), product(point.y, shrink, 29)};
    e->estimate.yaw += turn;
    e->estimate.yaw += (Angle)((uint32_t)angle_of(e->circle) - (uint32_t)e->estimate.yaw);
}

/* What happened up to this time will stay unknown, and nothing that was carried through it still holds. */
static void give_up_gap(Estimator *e, int64_t t_us) {
    e->variance += blind_variance(e, t_us);
    e->estimate.epoch += e->has_tracked;
    e->vertical = (Vertical){0};
}

/* Neighbouring pairs see one scene and one motion, so a part of their errors adds up faster than noise. */
static void add_turn(Estimator *e, Turn turn, int32_t elapsed_us) {
    const int32_t halvings = elapsed_us / 1000 * 256 / SHARED_HALF_LIFE_MS;
    e->shared_mdeg = product(e->shared_mdeg, exp2_q8(16 * 256 - most(halvings, 1)), 16);
    e->variance += (int64_t)turn.sigma_mdeg * (turn.sigma_mdeg + product(e->shared_mdeg, Q(2 * SHARED_ERROR, 12), 12));
    e->shared_mdeg += turn.sigma_mdeg;
    e->turned += turn.turn;
    turn_circle(e, turn.turn);
}

static void track(Estimator *e, Workspace *work, Sight *sight, const Pair *pair) {
    const int32_t elapsed_us = us_between(e->usable->t_us, sight->t_us);
    Turn turn = turn_about_vertical(work, e->forgets ? 0 : &e->vertical, pair, elapsed_us / 1000);
    if (elapsed_us > LONG_GAP_US) /* a long baseline can hide a slide along a wall */
        turn.sigma_mdeg = long_root(squared(turn.sigma_mdeg) + squared(pair->parallax_mdeg));
    if (!e->forgets) {
        const int32_t misled_ms = learn_fixed_edges(work, &e->fixed_edges, &sight->picture, pair, elapsed_us) / 1000;
        turn.sigma_mdeg += HIDDEN_RATE_DPS * misled_ms;
    }
    add_turn(e, turn, elapsed_us);
    follow_pace(&e->pace, pair, turn.turn, sight->t_us, elapsed_us);
    e->usable = sight;
    e->unmatched = 0;
    e->has_tracked = 1;
    publish_tracking(e, sight->t_us, turn, elapsed_us);
}

/* `gap_us` is for how long the vehicle may have moved unseen. */
static int is_match(const Pair *pair, int64_t gap_us) {
    return pair->confidence >= (gap_us > LONG_GAP_US ? Q(MIN_CONFIDENCE_AFTER_LONG_GAP, 12) : Q(MIN_CONFIDENCE, 12));
}

/* A jump in yaw after stillness. A take-off also jolts the picture, but does not turn it. */
static int ends_a_stall(const Estimator *e, Workspace *work, const Pair *pair) {
    if (!e->has_tracked || e->pace.moved_us == e->usable->t_us || pair->motion_mdeg <= JUMP_MDEG) return 0;
    return is_match(pair, 0) && size_of((int32_t)mdeg(turn_about_vertical(work, 0, pair, 0).turn)) > JUMP_MDEG;
}

static int follows_usable(Estimator *e, Workspace *work, Sight *sight) {
    int64_t gap_us = sight->t_us - e->usable->t_us;
    if (gap_us > MAX_GAP_US) return 0;
    const Pair pair = pair_between(work, &e->usable->picture, &sight->picture);
    if (ends_a_stall(e, work, &pair)) gap_us = sight->t_us - e->pace.moved_us;
    if (!is_match(&pair, gap_us)) return 0;
    if (!e->has_tracked) e->pace.moved_us = e->usable->t_us;
    /* With no remembered views, nothing tells one wall from another like it. The match is then only a best guess. */
    if (gap_us > LONG_GAP_US && blind_variance(e, e->pace.moved_us + gap_us) > squared(TWIN_MDEG))
        give_up_gap(e, sight->t_us);
    track(e, work, sight, &pair);
    return 1;
}

static int follows_unmatched(Estimator *e, Workspace *work, Sight *sight) {
    Sight *start = e->unmatched;
    if (!start || sight->t_us - start->t_us > MAX_GAP_US) return 0;
    const Pair pair = pair_between(work, &start->picture, &sight->picture);
    if (!is_match(&pair, sight->t_us - start->t_us)) return 0;
    if (e->has_tracked) { /* that the frames on both sides do not match suggests a large turn */
        const int32_t sudden_mdeg = SUDDEN_RATE_MDPS / 1000 * (us_between(e->pace.moved_us, start->t_us) / 1000);
        e->variance += squared(least(sudden_mdeg, MAX_HALF_VIEW_MDEG));
    }
    give_up_gap(e, start->t_us);
    e->pace.moved_us = start->t_us;
    e->pace.unrated_mdeg = 0;
    e->usable = start;
    track(e, work, sight, &pair);
    return 1;
}

static int is_repeat(Estimator *e, const Workspace *work) {
    int changed_rows = e->has_frame ? 0 : HEIGHT;
    for (int y = 0; y < HEIGHT; y++) {
        changed_rows += e->row_checksums[y] != work->row_checksums[y];
        e->row_checksums[y] = work->row_checksums[y];
    }
    e->has_frame = 1;
    return changed_rows <= FROZEN_ROWS;
}

void estimator_update(Estimator *e, Workspace *work, const uint8_t *frame, int64_t t_us) {
    Sight *sight = e->sights;
    while (sight == e->usable || sight == e->unmatched) sight++;
    draw_picture(work, frame, &e->fixed_edges, &sight->picture);
    sight->t_us = t_us;
    if (is_repeat(e, work)) {
        repeat(e, t_us);
    } else if (sight->picture.brightest < DARK_GREY) {
        hold(e, t_us, STATE_DARK);
    } else if (!e->usable) {
        e->usable = sight;
        e->circle = (Point){UNIT, 0};
        hold(e, t_us, STATE_STARTING);
    } else if (e->usable->picture.checksum == sight->picture.checksum) {
        hold(e, t_us, STATE_FROZEN);
    } else if (!follows_usable(e, work, sight) && !follows_unmatched(e, work, sight)) {
        e->unmatched = sight;
        hold(e, t_us, sight->picture.brightest < DIM_GREY ? STATE_DARK : STATE_LOST);
        if (!e->forgets) learn_fixed_edges(work, &e->fixed_edges, &sight->picture, 0, 0);
    }
}
