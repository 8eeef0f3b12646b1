/* The network says which cells to trust and how near they are; least squares does the rest.
 * It mirrors ringnavd/training/gap8_network.py, and a test keeps the two in step.
 */
#include "least_squares.h"

enum { TOP = MAX_ACTIVATION * 256 };

/* Weights are Q10, each row ending in its bias. Values are Q8. */
FORCE_INLINE int32_t neuron(const int16_t *weights, const int16_t *values, int count) {
    int32_t sum = weights[count] * 256;
    UNROLLED
    for (int i = 0; i < count; i++) sum += weights[i] * values[i];
    return rounded(sum, 10);
}

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define NEURON(layer, index, values) neuron((layer)[index], values, COUNT(*(layer)) - 1)
#define EACH_NEURON(index, layer) \
    UNROLL(1)                     \
    for (int index = 0; index < COUNT(layer); index++)

static int16_t rectified(int32_t value) { return (int16_t)within(value, 0, TOP); }

static void embed(Workspace *work, int core) {
    Solving *solving = &work->solving;
    int32_t *sums = solving->state_sums[core];
    for (int k = 0; k < HIDDEN; k++) sums[k] = 0;
    EACH_OF_MINE(i, CELLS) {
        int16_t *state = solving->evidence.features[i], features[FEATURES];
        UNROLLED
        for (int k = 0; k < FEATURES; k++) features[k] = state[k];
        EACH_NEURON(k, solving->weights.embed)
            sums[k] += state[k] = rectified(NEURON(solving->weights.embed, k, features));
    }
}

static int32_t cell_inverse_depth(const Evidence *evidence, int i, int k) {
    return within(evidence->guesses[i][2 + k], 0, MAX_INVERSE_DEPTH * 256);
}

static int32_t side(const Evidence *evidence, int i, int k) {
    const int32_t expected = k ? rounded(cell_inverse_depth(evidence, i, k) * evidence->parallax[i], 8) : 0;
    return limited(evidence->rows[i][k][UNKNOWNS] - expected, MAX_MISS * 256);
}

/* What the last round's solution left of an equation, squeezed to within 1. */
static int16_t felt_miss(const Solving *solving, int i, int k) {
    const int16_t *row = solving->evidence.rows[i][k];
    const int32_t translation = dot(row, solving->change) * cell_inverse_depth(&solving->evidence, i, k) >> DEPTH_BITS;
    const int32_t miss = side(&solving->evidence, i, k) - translation - dot(row + ROTATION, solving->change + ROTATION);
    return (int16_t)(256 * miss / (256 + size_of(miss)));
}

static void revise(Workspace *work, int core) {
    Solving *solving = &work->solving;
    Evidence *evidence = &solving->evidence;
    const Weights *weights = &solving->weights;
    const int round = solving->round;
    int32_t *sums = solving->state_sums[core];
    for (int k = 0; k < HIDDEN; k++) sums[k] = 0;
    clear_sums(solving->sums + core);
    EACH_OF_MINE(i, CELLS) {
        int16_t *state = evidence->features[i];
        int16_t *guesses = evidence->guesses[i];
        int16_t inputs[HIDDEN + 2];
        int16_t hidden[HIDDEN];
        UNROLLED
        for (int k = 0; k < HIDDEN; k++) inputs[k] = state[k];
        for (int k = 0; k < 2; k++) inputs[HIDDEN + k] = felt_miss(solving, i, k);
        EACH_NEURON(k, weights->read[round])
            hidden[k] = rectified(NEURON(weights->read[round], k, inputs) + solving->drive[k]);
        EACH_NEURON(k, weights->write[round])
            sums[k] += state[k] = (int16_t)limited(state[k] + NEURON(weights->write[round], k, hidden), TOP);
        EACH_NEURON(k, weights->revise[round])
            guesses[k] = (int16_t)limited(guesses[k] + NEURON(weights->revise[round], k, state), TOP);
        Row rows[2];
        for (int k = 0; k < 2; k++) {
            const int32_t trust = sigmoid(guesses[k]);
            const int32_t depth_trust = trust * cell_inverse_depth(evidence, i, k) >> DEPTH_BITS;
            UNROLLED
            for (int j = 0; j < UNKNOWNS; j++)
                rows[k][j] = rounded(evidence->rows[i][k][j] * (j < ROTATION ? depth_trust : trust), 14);
            rows[k][UNKNOWNS] = rounded(side(evidence, i, k) * trust, 12);
        }
        add_rows(solving->sums + core, rows[0], rows[1], 0);
    }
}

/* The cells' mean state, then the overview. */
static void summarise(const Solving *solving, int16_t *summary) {
    for (int k = 0; k < HIDDEN; k++) {
        int32_t sum = 0;
        for (int core = 0; core < CORES; core++) sum += solving->state_sums[core][k];
        summary[k] = (int16_t)(sum / CELLS);
    }
    for (int k = 0; k < OVERVIEW; k++) summary[HIDDEN + k] = solving->evidence.overview[k];
}

void run_network(Workspace *work, Pair *pair) {
    Solving *solving = &work->solving;
    const Weights *weights = &solving->weights;
    int16_t summary[HIDDEN + OVERVIEW + 2], hidden[HIDDEN];
    int64_t firmness = 0;
    port_fetch(&solving->weights, work->far_weights, sizeof(Weights));
    port_fork(embed, work);
    for (int j = 0; j < UNKNOWNS; j++) solving->change[j] = 0;
    for (int round = 0; round < ROUNDS; round++) {
        summarise(solving, summary);
        EACH_NEURON(k, weights->gather[round]) hidden[k] = rectified(NEURON(weights->gather[round], k, summary));
        EACH_NEURON(k, weights->scatter[round])
            solving->drive[k] = (int16_t)limited(NEURON(weights->scatter[round], k, hidden), TOP);
        const int32_t belief = limited(NEURON(weights->believe[round], 0, hidden), MAX_BELIEF * 256);
        solving->round = round;
        port_fork(revise, work);
        Normal normal;
        total_sums(normal, solving->sums, CORES, 0);
        for (int j = 0; j < ROTATION; j++)
            normal[j][j] += exp2_q8(12 * 256 + belief), normal[ROTATION + j][ROTATION + j] += Q(ROTATION_RIDGE, 12);
        firmness = solve(normal, 0, solving->change);
        for (int j = 0; j < UNKNOWNS; j++) solving->change[j] = limited(solving->change[j], MAX_CHANGE * 4096);
    }
    for (int j = 0; j < 3; j++) work->rotation[j] += product(solving->change[ROTATION + j], work->scale, 12);

    summarise(solving, summary);
    summary[HIDDEN + OVERVIEW] = (int16_t)((log2_q8((uint32_t)firmness) - 17 * 256) / 4);
    summary[HIDDEN + OVERVIEW + 1] = (int16_t)((log2_q8(size_of(solving->change[UNKNOWNS - 1]) + 64) - 9 * 256) / 2);
    EACH_NEURON(k, weights->judge) hidden[k] = rectified(NEURON(weights->judge, k, summary));
    const int32_t log2_error_deg = within(NEURON(weights->verdict, 0, hidden), -10 * 256, 6 * 256);
    pair->sigma_mdeg = exp2_q8(log2_error_deg + LOG2_SIGMA_MDEG_PER_ERROR_DEG);
    pair->confidence = sigmoid(NEURON(weights->verdict, 1, hidden));
}
