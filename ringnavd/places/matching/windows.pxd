# Where a patch lies in a picture.

cdef struct Pixel:
    float x, y

# Its centre, and how far one pixel to the right and one down in the seen picture move that.
cdef struct Window:
    float x, y, right_x, right_y, down_x, down_y
