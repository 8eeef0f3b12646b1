from ringnavd.heading.tracking.patches cimport COARSE_CELLS, MODEL_TERMS, Coarse

cdef enum:
    AROUND = 6  # shifts that are compared round a peak

ctypedef float ModelRows[MODEL_TERMS + 1][2 * COARSE_CELLS]  # two equations a cell
ctypedef float ModelNormal[MODEL_TERMS][MODEL_TERMS + 1]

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

cdef object search(object picture_a, object picture_b, object mask, float* expected, Coarse* best)
