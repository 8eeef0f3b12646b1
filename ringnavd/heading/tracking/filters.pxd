from ringnavd.heading.tracking.bands cimport Band

cdef enum:
    MAX_SIDE = 480  # of a picture
    LANES = 32  # values in the widest vector
    STRIP = 8  # rows
    KEPT_ROWS = 16  # a power of two that covers a strip and the wide blur

ctypedef unsigned short Row[LANES + MAX_SIDE + LANES]  # with a vector of padding at each end
ctypedef Row Rows[KEPT_ROWS + STRIP + 1]  # with a strip of sums, and a row to spare for alignment
ctypedef int BetweenRows[MAX_SIDE + 1]
ctypedef unsigned short QuarterSize[MAX_SIDE * MAX_SIDE >> 4]

cdef void even_out(Band band) noexcept
