from ringnavd.heading.tracking.bands cimport Bands
from ringnavd.heading.tracking.patches cimport Cells, Coarse

cdef int track(Bands whole_a, Bands whole_b, Bands a, Bands b, object mask, Coarse* coarse, Cells* cells) except? -1
