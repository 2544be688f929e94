# Tiles in the caller's own memory, where a row may stop inside its last Pack.
#
# A tiny real B gets literal sizes, which unroll the sums and simplify the stores. Each case is a
# function of its own: sharing one made the square products a tenth slower.

cdef inline void multiply_ragged(
    const real* a, const real* b, real* c, const GemmArgs* p
) noexcept nogil:
    """Compute `count` products, with beta = 0."""
    if p.is_complex or p.n_cols > p.n_inner or not 2 <= p.n_inner <= min(4, width(c)):
        multiply_general(a, b, c, p)
    elif p.n_cols == p.n_inner:
        multiply_square(a, b, c, p)
    else:
        multiply_narrow(a, b, c, p)


cdef void multiply_general(const real* a, const real* b, real* c, const GemmArgs* p) noexcept nogil:
    if p.is_complex:
        multiply_in_tiles(a, b, c, p[0], COMPLEX_ROWS)
    else:
        multiply_in_tiles(a, b, c, p[0], RAGGED_ROWS)


cdef void multiply_square(const real* a, const real* b, real* c, const GemmArgs* p) noexcept nogil:
    if p.n_inner == 2:
        multiply_by_tiny(a, b, c, p[0], 2, 2)
    elif p.n_inner == 3:
        multiply_by_tiny(a, b, c, p[0], 3, 3)
    else:
        multiply_by_tiny(a, b, c, p[0], 4, 4)


cdef void multiply_narrow(const real* a, const real* b, real* c, const GemmArgs* p) noexcept nogil:
    if p.n_inner == 2:
        multiply_by_tiny(a, b, c, p[0], 2, 1)
    elif p.n_inner == 3:
        multiply_by_tiny(a, b, c, p[0], 3, p.n_cols)
    else:
        multiply_by_tiny(a, b, c, p[0], 4, p.n_cols)


cdef inline void multiply_by_tiny(
    const real* a, const real* b, real* c, GemmArgs p, int n_inner, int n_cols
) noexcept nogil:
    """B is n_inner × n_cols, and a row of it fits one Pack."""
    p.n_inner, p.c_row = n_inner, n_cols
    multiply_panel(a, b, c, p, RAGGED_ROWS, 1, n_cols)
