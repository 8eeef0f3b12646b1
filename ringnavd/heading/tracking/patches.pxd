from ringnavd.heading.tracking.bands cimport Band

cdef enum:
    COLUMNS = 16
    ROWS = 12
    CELLS = COLUMNS * ROWS
    COARSE_COLUMNS = 8
    COARSE_ROWS = 6
    COARSE_CELLS = COARSE_COLUMNS * COARSE_ROWS
    MATCH_ROWS = 8  # see TurnModel.matches

# The terms of a flow model, which is in pixels. See model_flow.
cdef enum:
    SHIFT_X, SHIFT_Y, X_BY_X, X_BY_Y, Y_BY_X, Y_BY_Y, BEND_X, BEND_Y, MODEL_TERMS
    MODEL_UNIT_PX = 100  # of position, so that the terms are of like size

# The search for one patch of band `a` in band `b`.
cdef struct Match:
    Band* a
    Band* b
    int x, y, dx, dy
    float energy, guess_x, guess_y, likeness, merit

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

cdef void begin_match(Match* match, Band* a, Band* b, int cell, int columns, int rows, float* model, int scale) noexcept
cdef float likeness_at(Match* match, int dx, int dy) noexcept
cdef bint consider(Match* match, int dx, int dy) noexcept
cdef bint consider_neighbours(Match* matches, int cell, int way, int columns, int count) noexcept
cdef void climb(Match* match) noexcept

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
