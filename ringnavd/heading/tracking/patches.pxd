cdef enum:
    MARGIN = 16  # of zeros round a band, so that a patch may overhang
    COLUMNS = 16
    ROWS = 12
    CELLS = COLUMNS * ROWS
    COARSE_COLUMNS = 8
    COARSE_ROWS = 6
    COARSE_CELLS = COARSE_COLUMNS * COARSE_ROWS
    BANDS = 4  # of detail, each half the size of the one before
    MATCH_ROWS = 8  # see TurnModel.matches

# The terms of a flow model, which is in pixels. See model_flow.
cdef enum:
    SHIFT_X, SHIFT_Y, X_BY_X, X_BY_Y, Y_BY_X, Y_BY_Y, BEND_X, BEND_Y, MODEL_TERMS
    MODEL_UNIT_PX = 100  # of position, so that the terms are of like size

cdef struct Band:
    short* origin
    int width, height, stride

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

cdef Band band_of(short[:, ::1] padded) noexcept
cdef void begin_match(Match* match, Band* a, Band* b, int cell, int columns, int rows, float* model, int scale) noexcept
cdef float likeness_at(Match* match, int dx, int dy) noexcept
cdef bint consider(Match* match, int dx, int dy) noexcept
cdef bint consider_neighbours(Match* matches, int cell, int way, int columns, int count) noexcept
cdef void climb(Match* match) noexcept
cdef float from_middle(int place, int size, int scale) noexcept
cdef void model_flow(float* model, float x, float y, float* flow) noexcept
cdef int nearest(float value) noexcept
