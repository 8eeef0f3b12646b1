cdef enum:
    LEAN = 0  # where each error starts. A lean is how far the true vertical is tipped along our x and y
    FIRST_LEAN = 2  # at the frame that yaw is counted from
    BIAS = 4  # of the reported roll and pitch
    DELAY = 6  # of the reports
    STATES = 7

ctypedef double Vector[3]
ctypedef double Matrix[3][3]
ctypedef double Errors[STATES]
ctypedef double Covariance[STATES][STATES]
ctypedef double ErrorPair[2][STATES]
