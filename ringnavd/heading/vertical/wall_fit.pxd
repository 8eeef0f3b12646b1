from ringnavd.heading.tracking.linear cimport PerCell, Vectors
from ringnavd.heading.tracking.motion cimport UNKNOWNS

# Each cell's two equations, in standard deviations and level axes, after the model's rotation.
cdef struct Flows:
    Vectors by_translation[2]
    Vectors by_rotation[2]
    PerCell left[2]
    Vectors rays
    PerCell weight

# What a motion leaves of each cell's flow, split by its epipolar line.
cdef struct Parts:
    PerCell cosine  # with `sine`, the line's direction
    PerCell sine
    PerCell parallax  # at an inverse depth of 1
    PerCell along
    PerCell across

cdef struct Fit:
    float motion[UNKNOWNS]
    float variance  # of the turn
    float misfit  # roughly, how many cells fit no depth
    float wall_misfit  # and how many do not fit the wall's
    float off_share  # of those that could tell
