from ringnavd.heading.tracking.motion cimport Field
from ringnavd.heading.tracking.patches cimport Cells

cdef bint find_far_layer(Cells* cells, Field* field, float* far) noexcept
