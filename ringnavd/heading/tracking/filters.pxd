cdef void even_out(short* band, int count, int pixel_count) noexcept
