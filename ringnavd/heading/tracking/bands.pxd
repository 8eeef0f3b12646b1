cdef enum:
    MARGIN = 16  # of zeros round a band, so that a patch may overhang
    BANDS = 4  # of detail, each half the size of the one before
    CACHE_LINE = 64  # bytes

cdef struct Band:
    short* origin
    int width, height, stride

cdef class Bands:
    cdef Band levels[BANDS]
    cdef object memory
    cdef short* start

cdef Band band_of(short[:, ::1] padded) noexcept

cdef inline short* first_value(Band* band) noexcept:  # of its margin
    return band.origin - MARGIN * band.stride - MARGIN

cdef inline int padded_size(Band* band) noexcept:
    return band.stride * (band.height + 2 * MARGIN)

# The first address at or after this one that starts a cache line. A vector that straddles two costs double.
cdef inline void* line_start(void* address) noexcept:
    return <void*>((<size_t>address + CACHE_LINE - 1) & -<size_t>CACHE_LINE)
