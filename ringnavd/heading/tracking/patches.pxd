from ringnavd.heading.tracking.bands cimport Band

cdef enum:
    COLUMNS = 16
    ROWS = 12
    CELLS = COLUMNS * ROWS
    COARSE_COLUMNS = 8
    COARSE_ROWS = 6
    COARSE_CELLS = COARSE_COLUMNS * COARSE_ROWS
    MATCH_ROWS = 8  # see TurnModel.matches
    MAX_TRIALS = 25 * COARSE_CELLS + 1  # the coarse search's grid of shifts, and one that is not wanted

ctypedef int PerTrial[MAX_TRIALS]
ctypedef float FloatPerTrial[MAX_TRIALS]

# The terms of a flow model, which is in pixels. See model_flow.
cdef enum:
    SHIFT_X, SHIFT_Y, X_BY_X, X_BY_Y, Y_BY_X, Y_BY_Y, BEND_X, BEND_Y, MODEL_TERMS
    MODEL_UNIT_PX = 100  # of position, so that the terms are of like size

# Shifts that wait to be compared.
cdef struct Trials:
    int count
    PerTrial cell, dx, dy

# The search for each patch of a grid over band `a` in band `b`, with the best shift so far. In the bands' pixels.
cdef struct Matches:
    Band a, b
    int columns, count
    int x[CELLS]
    int y[CELLS]
    int dx[CELLS]
    int dy[CELLS]
    float energy[CELLS]
    float guess_x[CELLS]
    float guess_y[CELLS]
    float likeness[CELLS]
    float merit[CELLS]
    bint open[CELLS]  # whether it is worth a search. The caller sets this after `begin_matches`
    bint climbed[CELLS]  # whether the shifts beside this one have been tried
    bint shared[CELLS]  # and whether the neighbouring cells have been offered it
    Trials trials

# What the coarse search finds. Flows are in picture pixels.
cdef struct Coarse:
    float model[MODEL_TERMS]
    float beyond[2 * COARSE_CELLS]  # how far each cell moved beyond the model
    float support  # roughly, how many cells clearly agree with the model
    float unexplained  # and how many have detail but do not
    float spread  # of the agreeing cells across the picture; 1 when they are everywhere
    float rival  # the support for another, quite different model
    float still  # how many cells did not change
    float stuck  # how many did not move, though something in them or about them did
    bint sticking  # too many were stuck at first
    bint cleared  # still edges were removed first

# What the tracker finds, in picture pixels. The first MATCH_ROWS members are handed out as one array.
cdef struct Cells:
    float x[CELLS]
    float y[CELLS]
    float dx[CELLS]
    float dy[CELLS]
    float xx[CELLS]  # with xy and yy, the inverse covariance of the flow
    float xy[CELLS]
    float yy[CELLS]
    float weight[CELLS]  # for being a true match of the scene
    float model_dx[CELLS]
    float model_dy[CELLS]
    float fine_misfit[CELLS]  # 0 for a perfect match, 1 for noise
    float wide_misfit[CELLS]
    float contrast[CELLS]
    float wide_contrast[CELLS]
    float last_step[CELLS]
    float cover[CELLS]  # the share of the half-size patch that is masked
    float still_likeness[CELLS]  # of the two patches at no shift

cdef void begin_matches(Matches* matches, Band a, Band b, int columns, int rows, float* model, int scale) noexcept
cdef void compare(Matches* matches, float* likenesses) noexcept
cdef bint adopt_best(Matches* matches) noexcept
cdef void climb(Matches* matches) noexcept
cdef void spread(Matches* matches, float enough, int rounds) noexcept

cdef inline void propose(Trials* trials, int cell, int dx, int dy, bint wanted) noexcept:
    cdef int n = trials.count
    trials.cell[n], trials.dx[n], trials.dy[n] = cell, dx, dy
    trials.count = n + wanted

# A position as the flow model wants it: from the middle of the picture.
cdef inline float from_middle(int place, int size, int scale) noexcept:
    return (place - size * 0.5) * scale / MODEL_UNIT_PX

# The flow of a distant or flat scene: a shift, a linear part, and the bend of perspective.
cdef inline void model_flow(float* model, float x, float y, float* flow) noexcept:
    cdef float bend = model[BEND_X] * x + model[BEND_Y] * y
    flow[0] = model[SHIFT_X] + model[X_BY_X] * x + model[X_BY_Y] * y + bend * x
    flow[1] = model[SHIFT_Y] + model[Y_BY_X] * x + model[Y_BY_Y] * y + bend * y

cdef inline int nearest(float value) noexcept:
    return <int>(value + 4096.5) - 4096
