from ringnavd.heading.vertical.lines cimport MAX_BUNDLES

cdef enum:
    MIN_SIDE = 8
    MAX_SIDE = 32
    MAX_POINTS = MAX_SIDE * MAX_SIDE

ctypedef float PerPoint[MAX_POINTS]
ctypedef PerPoint PerBundle[MAX_BUNDLES + 1]
ctypedef float Steps[2][2]
