from ringnavd.heading.vertical.edges cimport MAX_EDGES, Edges

cdef enum:
    MAX_LINES = 96
    MAX_BUNDLES = 4
    BEARINGS = 192  # over a right angle
    DIRECTIONS = 640  # over half the sphere, about 6 degrees apart

ctypedef float Vector[3]
ctypedef float PerEdge[MAX_EDGES]
ctypedef float PerDirection[DIRECTIONS]
ctypedef float PerBearing[BEARINGS]
ctypedef PerDirection Directions[3]

# Edges that lie in one plane through the camera.
cdef struct Line:
    float ray[3]
    float normal[3]
    float fit_variance  # of its direction in the picture
    float variance  # with what may have bent it
    float worth  # from 0 to 1: one block may be any texture
    int bundle  # or MAX_BUNDLES

# Lines that meet in one vanishing point.
cdef struct Bundle:
    float direction[3]
    float scatter[3][3]  # the weighted mean of the normals' outer products
    float adjugate[3][3]
    float least  # the scatter along `direction`
    float variance  # of a typical line
    float worth

cdef class Lines:
    cdef int count, bundle_count
    cdef Line lines[MAX_LINES]
    cdef Bundle bundles[MAX_BUNDLES]
    cdef Directions directions
    cdef PerBearing bearing_logs
    cdef void join(self, Edges* edges) noexcept
    cdef bint add_bundle(self) noexcept
