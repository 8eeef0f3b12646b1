from libc.math cimport sqrtf

from ringnavd.heading.tracking.patches cimport Band
from ringnavd.heading.vertical.tracing cimport Trace

cdef enum:
    BLOCK_PX = 8
    MAX_EDGES = 384
    MAX_WIDTH_PX = 512
    MAX_BLOCKS = 4096  # of the largest picture, at full size or, when that has few, at half

ctypedef float PerColumn[MAX_WIDTH_PX]

# A part of the picture that holds one straight edge, in pixels.
cdef struct Block:
    float x, y, along_x, along_y
    float sigma_rad
    int reach_px  # an edge that was followed this near to its middle is the one that it holds

# In level axes. Each edge lies in a plane through the camera.
cdef struct Edges:
    int count
    float ray[MAX_EDGES][3]
    float normal[MAX_EDGES][3]
    float sigma_rad[MAX_EDGES]  # of its direction in the picture
    float blocks[MAX_EDGES]  # its length

cdef class EdgeFinder:
    cdef readonly object pixels
    cdef float[:, :, :, ::1] rays
    cdef Block found[MAX_BLOCKS]
    cdef unsigned char[:, ::1] crossed
    cdef float level[3][3]
    cdef Edges edges
    cdef int scan(self, Band band, int size, float[:, :] grid, int count) noexcept
    cdef bint trace_through(self, Band band, Block* block, Trace* trace) noexcept
    cdef void add(self, Block* block, Trace* trace) noexcept
    cdef bint is_taken(self, bint upright, int at, float place) noexcept
    cdef unsigned char* crossed_at(self, float x, float y) noexcept
    cdef void ray_at(self, float x, float y, float* ray) noexcept
    cdef float fit(self, Trace* trace, float* ray, float* along) noexcept

cdef inline float dot(float* a, float* b) noexcept:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]

cdef inline void normalise(float* vector) noexcept:
    cdef float length = sqrtf(dot(vector, vector)) + 1e-18
    for k in range(3):
        vector[k] /= length
