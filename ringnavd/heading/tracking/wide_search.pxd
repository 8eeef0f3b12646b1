cdef enum:
    BLOCK = 8  # pixels on a side
    BLOCK_COLUMNS = 6  # along the picture's longer side
    BLOCK_ROWS = 4
    BLOCKS = BLOCK_COLUMNS * BLOCK_ROWS
    LANES = 8  # rows are padded to whole vectors
    BLOCK_AREA = BLOCK * BLOCK
