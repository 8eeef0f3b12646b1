from libc.math cimport sqrtf

from ringnavd.heading.tracking.linear cimport dot
from ringnavd.heading.tracking.patches cimport CELLS

cdef enum:
    EQUATIONS = 2 * CELLS  # every cell's equation across its epipolar line, then every cell's along it
    ROTATION_UNKNOWNS = 3
    UNKNOWNS = 6  # the rotation, then the translation
    STARTS = 7  # of the search for the translation

ctypedef float PerEquation[EQUATIONS]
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

cdef struct Planar:
    float x
    float y

# One cell's flow, split across and along its epipolar line, in standard deviations.
cdef struct Split:
    Planar across  # dot this with a flow
    Planar along
    float parallax  # the translation's own flow, along
    float residual_across
    float residual_along

# Every cell's split, once its inverse depth has been eliminated.
cdef struct Eliminated:
    float across[2][CELLS]
    float along[2][CELLS]
    float residual_across[CELLS]
    float residual_along[CELLS]
    float inverse_depth[CELLS]
    float freedom[CELLS]  # the share of that which does not come from the prior
    float root[CELLS]  # of the robust weight

cdef float fit_rotation(Field* field, Motion* motion) noexcept
cdef void fit_translation(Field* field, float scale_px, float* pure_rotation, Motion* best) noexcept
cdef bint try_elsewhere(Field* field, float* rotation, Motion* motion) noexcept

cdef inline float project(Planar direction, float (*flows)[3][CELLS], int axis, int cell) noexcept:
    return direction.x * flows[0][axis][cell] + direction.y * flows[1][axis][cell]

cdef inline Split split_flow(Field* field, Motion* motion, int i) noexcept:
    cdef float px = dot(field.by_translation[0], i, motion.translation) + 1e-6
    cdef float py = dot(field.by_translation[1], i, motion.translation)
    cdef float ex = field.flow[0][i] - dot(field.by_rotation[0], i, motion.rotation)
    cdef float ey = field.flow[1][i] - dot(field.by_rotation[1], i, motion.rotation)
    cdef float slack = 1e-4 * (field.trusted[0][i] + field.trusted[2][i]) + 1e-9
    cdef float xx = field.trusted[0][i] + slack
    cdef float xy = field.trusted[1][i]
    cdef float yy = field.trusted[2][i] + slack
    cdef float qx = xx * px + xy * py
    cdef float qy = xy * px + yy * py
    cdef float square = max(px * qx + py * qy, 1e-24)
    cdef float share = 1 / sqrtf(square)
    cdef float across = sqrtf(max(xx * yy - xy * xy, 1e-24)) * share
    return Split(
        Planar(-py * across, px * across),
        Planar(qx * share, qy * share),
        square * share,
        (px * ey - py * ex) * across,
        (qx * ex + qy * ey) * share,
    )
