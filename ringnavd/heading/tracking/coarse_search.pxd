from ringnavd.heading.tracking.patches cimport Coarse

cdef struct Peak:
    float x
    float y
    float dx
    float dy
    float xx  # with xy and yy, the share of its sharpness in each direction
    float xy
    float yy
    float height  # the likeness at its top
    float clarity
    float agreement  # with the model

cdef object search(object picture_a, object picture_b, float* expected, Coarse* best)
