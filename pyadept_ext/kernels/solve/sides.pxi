# Solving for the right-hand sides B, once the matrices or their factors are in the workspace.

cdef inline int solve_block(
    SolveKernel kernel, Layout layout, const Factors[real]* factors, Mask[real] is_refused,
    real** b_places, real** x_places, Slots[real]* x_space, Ranges ranges,
) except -1 nogil:
    """Solve for one block of right-hand sides. In rows, a wide B takes several passes."""
    cdef const Settings* settings = &kernel.settings
    cdef const Matrices* right = &kernel.operands[kernel.n_operands - 2]
    cdef real* x = x_space.slots
    cdef Layout x_layout
    cdef Py_ssize_t n_left = right.n_cols
    cdef bint is_retry = False
    while True:
        x_layout = layout_for(right, settings.x_in_lanes, min(n_left, settings.max_cols), x)
        load_block(x_layout, right, <const real**>b_places, x)
        if is_retry:
            scale_columns(x_layout, x, x_space.rows, -1)
        substitute_block(kernel, layout, factors, x_layout, x)
        if is_retry:
            scale_columns(x_layout, x, x_space.rows, 1)
        is_retry = not is_retry and find_overflow(x_layout, x, x_space.rows)
        if is_retry:
            continue
        if any_lane(is_refused):
            overwrite(x_layout, x, is_refused, NAN)
        store_block(x_layout, x, x_places, right.n_cols)

        n_left -= x_layout.n_cols
        if n_left == 0:
            return 0
        b_places[0] += x_layout.n_cols * right.col_stride
        x_places[0] += x_layout.n_cols * right.planes
        ranges.poll()


cdef inline void substitute_block(
    SolveKernel kernel, Layout layout, const Factors[real]* factors, Layout x_layout, real* x
) noexcept nogil:
    cdef const Settings* settings = &kernel.settings
    cdef const real* a = factors.lu
    if settings.factors:
        solve_stably(layout, factors, x_layout, x)
    elif settings.is_cholesky:
        solve_with_cholesky(layout, a, x_layout, x, settings.lower == OWN)
    else:
        if kernel.n_operands == 4:
            apply_pivots(layout, factors.pivots, x_layout, x, True)
        if settings.lower != UNUSED:
            substitute_forward(layout, a, x_layout, x, layout.n_rows, settings.lower == OWN)
        if settings.upper != UNUSED:
            substitute_backward(layout, a, x_layout, x, settings.upper == OWN)


cdef inline bint find_overflow(Layout layout, const real* x, real* shifts) noexcept nogil:
    """Say whether a column of X is not finite, and write how far to scale each down for a retry.

    A sum can overflow although the solution is in range. That spreads to the unknown that is found
    last, which is in the first row or in the last.
    """
    cdef Mask[real] is_wild, any_wild = no_lane(load(x))
    cdef real digits = DBL_MANT_DIG if real is double else FLT_MANT_DIG
    cdef Py_ssize_t pack, last = layout.n_rows - 1
    for pack in range(layout.n_packs):
        is_wild = ~is_finite(
            size_of(layout.planes, load_number(layout, x + pack_at(layout, 0, pack))) * <real>0
            + size_of(layout.planes, load_number(layout, x + pack_at(layout, last, pack)))
        )
        store(shifts + pack * width(x), zero_or_one(is_wild) * digits)
        any_wild = any_wild | is_wild
    return any_lane(any_wild)


cdef void scale_columns(Layout layout, real* x, const real* shifts, int sign) noexcept nogil:
    """Multiply each column by 2**(sign·shift)."""
    cdef Pack[real] factor
    cdef Py_ssize_t i, pack
    for pack in range(layout.n_packs):
        factor = power_of_two(load(shifts + pack * width(x)) * <real>sign)
        for i in range(layout.planes * layout.n_rows):  # the planes' rows run on
            store(x + pack_at(layout, i, pack), load(x + pack_at(layout, i, pack)) * factor)
