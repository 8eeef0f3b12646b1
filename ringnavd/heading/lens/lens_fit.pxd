from ringnavd.heading.tracking.linear cimport PerCell
from ringnavd.heading.tracking.patches cimport CELLS

cdef enum:
    TERMS = 6
    ROTATION = 0  # where each group of unknowns starts
    TRANSLATION = 3
    LENS = 6
    UNKNOWNS = 10
    PARAMETERS = UNKNOWNS - LENS
    EQUATIONS = 3 * CELLS  # across the epipolar line, along it, and the price of a longer translation
    MAX_PAIRS = 100

ctypedef PerCell Flows[2]
ctypedef Flows FlowJacobian[UNKNOWNS]
ctypedef Flows ExpansionRows[4]  # the expansion, two shifts, and the right-hand sides
ctypedef float Rows[UNKNOWNS + 1][EQUATIONS]  # a run of coefficients for each unknown, then the right-hand sides
ctypedef float Normal[UNKNOWNS * (UNKNOWNS + 1)]
ctypedef double WideNormal[UNKNOWNS][UNKNOWNS + 1]
ctypedef float Terms[TERMS]
ctypedef float MotionChange[LENS]

# What `TurnModel.matches` gives.
cdef struct Matches:
    float x[CELLS]
    float y[CELLS]
    float dx[CELLS]
    float dy[CELLS]
    float xx[CELLS]
    float xy[CELLS]
    float yy[CELLS]
    float weight[CELLS]

cdef struct Motion:
    float rotation[3][3]
    float translation[3]  # over the scene's mean depth
    float floor_px  # the error that every flow has beyond what the tracker reports
    float relief  # how many times more the flows stray along their epipolar lines than across them, squared
    float shared_cells  # whose depths count as one sample
    float cost
    bint held  # to no translation

cdef struct Lens:
    float depth[3][TERMS]  # see LensShapes.compiled
    float centre_x, centre_y, width, aspect

cdef struct Pairs:
    Matches matches[MAX_PAIRS]
    Motion motions[MAX_PAIRS]

# The cells of one frame under the present lens.
cdef struct Rays:
    float unit[3][CELLS]
    float to_pixels[2][3][CELLS]  # a small change of direction, as a flow
