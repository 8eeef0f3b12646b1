from ringnavd.heading.tracking.patches cimport CELLS

ctypedef float PerCell[CELLS]
ctypedef float PerEquation[2 * CELLS]
ctypedef PerCell Vectors[3]

# What is left of each cell's flow after a rotation, and how a further motion would change it. All in pixels.
cdef struct Field:
    float flow[2][CELLS]
    float spin[2][3][CELLS]  # the flow of a small rotation about each axis
    float slide[2][3][CELLS]  # the flow of a step along each axis, for a point at nearness 1
    float measured[3][CELLS]  # xx, xy and yy of the flow's inverse covariance
    float trusted[3][CELLS]  # the same, with a floor under the error
    float weight[CELLS]
    float tilt[4][3]  # three equations that the flight controller's tilt puts on the rotation

cdef struct Motion:
    float spin[3]
    float step[3]
    float cost
    float nearness  # of the cells that fit, on average

# Each cell's flow, split across and along the line on which the step moves it, in standard deviations.
cdef struct Split:
    float across[2][CELLS]  # dot this with a flow
    float along[2][CELLS]
    float parallax[CELLS]  # the step's own flow, along
    float miss_across[CELLS]
    float miss_along[CELLS]

cdef void set_floor(Field* field, float floor_px) noexcept
cdef void split_flow(Field* field, Motion* motion, Split* split) noexcept
cdef float fit_rotation(Field* field, Motion* motion) noexcept
cdef void search_step(Field* field, float scale_px, float* pure_spin, Motion* best) noexcept

cdef inline float project(float (*direction)[CELLS], float (*flows)[3][CELLS], int axis, int cell) noexcept:
    return direction[0][cell] * flows[0][axis][cell] + direction[1][cell] * flows[1][axis][cell]

cdef float norm(float* vector) noexcept
cdef bint try_elsewhere(Field* field, float* spin, Motion* motion) noexcept
