cdef enum:
    PAD = 4  # of zeros after each row of a plane, and rows of them above and below it

# A half-size picture's gradient, at the corner between each pixel and the three to its right and below.
cdef struct Gradient:
    float* across
    float* down
    float* energy  # its square, averaged over three by three pixels

# The size of every plane of one picture.
cdef struct Grid:
    int width, height, stride, count
