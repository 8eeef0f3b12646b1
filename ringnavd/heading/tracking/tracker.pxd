from ringnavd.heading.tracking.bands cimport Bands
from ringnavd.heading.tracking.patches cimport Cells, Coarse

cdef float track(
    object picture_a, object picture_b, Bands a, Bands b, object mask, bint quick, Coarse* coarse, Cells* cells
) except? -2
