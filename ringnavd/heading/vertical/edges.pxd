from ringnavd.heading.tracking.patches cimport Band

cdef enum:
    BLOCK_PX = 8
    MAX_EDGES = 384
    MAX_WIDTH_PX = 512

ctypedef float PerColumn[MAX_WIDTH_PX]

# In level axes. Each edge lies in a plane through the camera.
cdef struct Edges:
    int count
    float ray[MAX_EDGES][3]
    float normal[MAX_EDGES][3]
    float sigma_rad[MAX_EDGES]  # of its direction in the picture

cdef class EdgeFinder:
    cdef readonly object pixels
    cdef float[:, :, :, ::1] rays
    cdef float[:, ::1] found
    cdef Edges edges
    cdef int scan(self, Band band, int size, float[:, :] grid, int count) noexcept
