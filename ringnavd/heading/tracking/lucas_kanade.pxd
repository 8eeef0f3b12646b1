from ringnavd.heading.tracking.bands cimport Band
from ringnavd.heading.tracking.patches cimport CELLS

# A patch's samples are laid end to end. Its rim serves only for gradients.
cdef enum:
    SIDE = 16
    SAMPLES = SIDE * SIDE
    INNER = SAMPLES - 2 * SIDE  # without the top and bottom rows
    BATCH = 4
    RUN = 4  # neighbouring samples of a warped patch that are read together
    RUNS = SAMPLES >> 2

ctypedef float Samples[SAMPLES + SIDE]  # and a spare row, for interpolation
ctypedef float GainAndOffset[2]
ctypedef short Corners[4][SAMPLES]  # the four pixels round each sample

# Where each cell's patch is, and where it is thought to have gone. In the band's pixels.
cdef struct Patches:
    int x[CELLS]
    int y[CELLS]
    float dx[CELLS]
    float dy[CELLS]
    float warp[CELLS][4]  # the flow's slope, or zeros where that is too small to matter
    bint wanted[CELLS]

cdef struct Steps:
    float dx[CELLS]
    float dy[CELLS]
    float xx[CELLS]  # with xy and yy, the inverse covariance of the flow
    float xy[CELLS]
    float yy[CELLS]
    float centre_x[CELLS]  # of the patch's detail, which is what was measured
    float centre_y[CELLS]
    float misfit[CELLS]
    float contrast[CELLS]
    float cover[CELLS]  # the share of the window that is masked in either frame

# Windowed sums over each patch: of the gradient of the two patches' sum (x, y), their difference (t), and its gradient.
cdef struct Sums:
    float xx[CELLS]
    float xy[CELLS]
    float yy[CELLS]
    float xt[CELLS]
    float yt[CELLS]
    float tt[CELLS]
    float noise_xx[CELLS]
    float noise_xy[CELLS]
    float noise_yy[CELLS]
    float moment_x[CELLS]
    float moment_y[CELLS]
    float energy[CELLS]
    float least_energy[CELLS]
    float cover[CELLS]

cdef void step_patches(Band* a, Band* b, Band* clear, Patches* patches, Steps* steps) noexcept
