from ringnavd.heading.tracking.patches cimport CELLS

cdef enum:
    EQUATIONS = 2 * CELLS  # every cell's equation across its epipolar line, then every cell's along it
    ROTATION_UNKNOWNS = 3
    UNKNOWNS = 6  # the rotation, then the translation
    STARTS = 7  # of the search for the translation

ctypedef float PerCell[CELLS]
ctypedef float PerEquation[EQUATIONS]
ctypedef PerCell Vectors[3]
ctypedef float Triple[3]
# The columns of a least-squares problem, and its normal equations. The right-hand side comes last in each.
ctypedef PerEquation RotationRows[ROTATION_UNKNOWNS + 1]
ctypedef float RotationNormal[ROTATION_UNKNOWNS][ROTATION_UNKNOWNS + 1]
ctypedef PerEquation MotionRows[UNKNOWNS + 1]
ctypedef float MotionNormal[UNKNOWNS][UNKNOWNS + 1]

# What is left of each cell's flow after a rotation, and how a further motion would change it. All in pixels.
cdef struct Field:
    float flow[2][CELLS]
    float by_rotation[2][3][CELLS]  # the flow's Jacobian for a small rotation about each axis
    float by_translation[2][3][CELLS]  # and for a translation along each, at an inverse depth of 1
    float measured[3][CELLS]  # xx, xy and yy of the flow's inverse covariance
    float trusted[3][CELLS]  # the same, with a floor under the error
    float weight[CELLS]
    float lens_px  # the error that an unsure lens may put into each flow
    float tilt[ROTATION_UNKNOWNS + 1][3]  # three equations that the flight controller's tilt puts on the rotation

# The rotation is a rotation vector times the focal length. The translation's length is about the parallax.
cdef struct Motion:
    float rotation[3]
    float translation[3]
    float cost
    float inverse_depth  # of the cells that fit, on average

# Each cell's flow, split across and along its epipolar line, in standard deviations.
cdef struct Split:
    float across[2][CELLS]  # dot this with a flow
    float along[2][CELLS]
    float parallax[CELLS]  # the translation's own flow, along
    float residual_across[CELLS]
    float residual_along[CELLS]

cdef void split_flow(Field* field, Motion* motion, Split* split) noexcept
cdef float fit_rotation(Field* field, Motion* motion) noexcept
cdef void fit_translation(Field* field, float scale_px, float* pure_rotation, Motion* best) noexcept
cdef bint try_elsewhere(Field* field, float* rotation, Motion* motion) noexcept
cdef float norm(float* vector) noexcept

cdef inline float project(float (*direction)[CELLS], float (*flows)[3][CELLS], int axis, int cell) noexcept:
    return direction[0][cell] * flows[0][axis][cell] + direction[1][cell] * flows[1][axis][cell]
