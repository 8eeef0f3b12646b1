from ringnavd.heading.tracking.linear cimport PerCell, Vectors
from ringnavd.heading.tracking.motion cimport ROTATION_UNKNOWNS, UNKNOWNS, Field, Motion, PerEquation
from ringnavd.heading.tracking.patches cimport CELLS, COLUMNS, Cells, Coarse

ctypedef double Attitude[3][3]

# All that is known of a pair before the network runs. The long arrays come first, so that they stay aligned.
cdef struct Pair:
    Cells cells
    Vectors rays[2]  # of each cell, in each frame
    Field field
    Coarse coarse
    float rotation[3][3]  # from the first frame's axes to the second's, by the first fit
    Motion motion  # the rest of the first fit
    Motion pure  # from `rotation`, the best rotation with no translation
    float ups[2][3]  # the vertical in each frame's axes
    bint tilt_known
    float focal_px
    float lens_sigma
    float matched_cells

# The rest mirrors the table in inputs.py, and a test holds it to that.
cdef struct CellFeatures:
    PerCell ray_x
    PerCell ray_y
    PerCell elevation
    PerCell information_across
    PerCell information
    PerCell fine_misfit
    PerCell wide_misfit
    PerCell contrast
    PerCell last_step
    PerCell change
    PerCell flow
    PerCell stray
    PerCell residual_across
    PerCell inverse_depth
    PerCell parallax
    PerCell rotation_residual
    PerCell weight
    PerCell nearby_inverse_depth
    PerCell nearby_inliers
    PerCell nearby_outliers
    PerCell uprightness
    PerCell cover

cdef struct PairFeatures:
    float parallax
    float rotation
    float focal_length
    float tilt_known
    float tilt_residual
    float forwardness
    float ambiguity
    float matched_cells
    float cost
    float support
    float unexplained
    float rival
    float still
    float lens_sigma
    float cleared
    float repeated

cdef enum:
    RIGHT_SIDE = ROTATION_UNKNOWNS  # its place in a solution
    TRANSLATION = RIGHT_SIDE + 1
    SOLUTION_SIZE = UNKNOWNS + 1

ctypedef float PaddedCells[CELLS + 2 * COLUMNS]

cdef struct Inputs:
    CellFeatures cell_features
    PairFeatures pair_features
    PerEquation first_guesses[2]
    PerEquation rotation_rows[ROTATION_UNKNOWNS + 1]
    PerEquation translation_rows[3]
    float priors[2][SOLUTION_SIZE][SOLUTION_SIZE]
    float up[SOLUTION_SIZE]

cdef void describe(Pair* pair, Inputs* inputs) noexcept

# The squared length of a flow, counting only the directions in which this cell can see one.
cdef inline float visible_square(Cells* cells, int i, float dx, float dy) noexcept:
    cdef float square = cells.xx[i] * dx * dx + 2 * cells.xy[i] * dx * dy + cells.yy[i] * dy * dy
    return max(square, 0) / (cells.xx[i] + cells.yy[i] + 1e-3)
