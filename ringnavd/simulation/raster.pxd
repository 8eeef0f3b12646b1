cdef enum:
    TILE = 16  # pixels a side
    AREA = TILE * TILE
    MIDDLE = TILE // 2
    SAMPLES = 4  # in each pixel, to smooth the panels' edges
    TEXTURE_SIDE = 512
    LAST_LEVEL = 8  # of detail that has a smaller one to blend with

# The columns of a panel's paint.
cdef enum:
    TEXTURE, REPEATS_U, REPEATS_V, OFFSET_U, OFFSET_V, BRIGHTNESS, SLOPE_U, SLOPE_V, CONTRAST

ctypedef float TileVectors[3 * AREA]
ctypedef float SampleNearness[SAMPLES * AREA]
ctypedef int SampleOwners[SAMPLES * AREA]
ctypedef float SampleOffsets[2 * SAMPLES]
