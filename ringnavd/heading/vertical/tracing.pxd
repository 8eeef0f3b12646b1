from ringnavd.heading.tracking.bands cimport Band

cdef enum:
    STEP_PX = 4
    MAX_POINTS = 136  # across the widest picture
    SEEK_PX = 6  # to each side of a block's middle

ctypedef float Section[2 * SEEK_PX + 5]
ctypedef float Rays[MAX_POINTS][3]

# Points on one edge, in the picture's pixels.
cdef struct Trace:
    int count
    float x[MAX_POINTS]
    float y[MAX_POINTS]
    float weight[MAX_POINTS]

# The band, turned so that the edge runs more along its rows than across them.
cdef struct Strip:
    short* origin
    int length, breadth
    int along, across  # strides
    bint upright

# Where an edge crosses a strip.
cdef struct Crossing:
    int at
    float place, slope
    float rise  # of the band, across the edge

cdef Strip strip_along(Band band, float along_x, float along_y) noexcept
cdef bint seek(Strip* strip, Crossing* crossing) noexcept
cdef void follow(Strip* strip, Crossing start, Trace* trace) noexcept
