ctypedef float Block[3][4]

cdef void normal_equations(float* rows, int size, int count, float* matrix) noexcept
cdef void solve(float* matrix, int size, float* answer) noexcept
