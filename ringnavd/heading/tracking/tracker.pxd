from ringnavd.heading.tracking.patches cimport Cells, Coarse

cdef int track(object bands_a, object bands_b, object mask, Coarse* coarse, Cells* cells) except? -1
