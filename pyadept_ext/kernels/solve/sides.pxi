# Solving for the right-hand sides B, once the matrices or their factors are in the workspace.

cdef inline int solve_block(
    SolveKernel kernel, const Layout* layout, const Factors[real]* factors, const Matrices* right,
    real** b_places, real** x_places, Slots[real]* x_space, Ranges ranges,
) except -1 nogil:
    """Solve for one block of right-hand sides. In rows, a wide B takes several passes."""
    cdef real* x = x_space.slots
    cdef const Layout* x_layout = &x_space.layout
    cdef Layout narrower
    cdef Py_ssize_t n_left = right.n_cols
    while True:
        load_block(x_layout[0], right, <const real**>b_places, x)
        substitute_block(kernel, layout, factors, x_layout, x)
        if any_lane(overflows(x_layout[0], x, 0, x_layout.n_packs)):
            solve_scaled(kernel, layout, factors, x_layout, right, b_places, x_space)
        if kernel.settings.joins_columns:
            store_columns(x_layout[0], x, x_places[0], kernel.inner_stride(kernel.n_operands - 1))
        else:
            store_block(x_layout[0], x, x_places, right.n_cols)

        n_left -= x_layout.n_cols
        if n_left == 0:
            return 0
        b_places[0] += x_layout.n_cols * right.col_stride
        x_places[0] += x_layout.n_cols * right.planes
        narrower = layout_for(right, False, min(n_left, kernel.settings.max_cols), x)
        x_layout = &narrower
        ranges.poll()


cdef void store_columns(Layout layout, const real* x, real* first, Py_ssize_t step) noexcept nogil:
    """Copy a block in rows to dense columns that lie `step` apart, by transposing squares of it."""
    cdef Pack[real] square[MAX_WIDTH]
    cdef int k, count, w = width(x)
    cdef Py_ssize_t at[MAX_WIDTH]
    cdef Py_ssize_t pack, start = 0, length = layout.n_rows * layout.planes
    while start < length:
        count = min(w, length - start)
        for k in range(w):
            at[k] = scalar_at(k % count, layout.planes, layout.row_stride, layout.plane_stride)
        for pack in range(layout.n_packs):
            for k in range(w):
                square[k] = load(x + pack * w + at[k])
            transpose(&square[0])
            for k in range(w):
                if pack * w + k < layout.n_cols:
                    store_first(first + (pack * w + k) * step + start, square[k], count)
        start, x = start + w, x + w // layout.planes * layout.row_stride


cdef void solve_scaled(
    SolveKernel kernel, const Layout* layout, const Factors[real]* factors, const Layout* x_layout,
    const Matrices* right, real** b_places, Slots[real]* x_space,
) noexcept nogil:
    """Solve again, with each column that overflowed scaled by ε. Its solution may be in range."""
    cdef real* x = x_space.slots
    cdef Mask[real] is_wild
    cdef Py_ssize_t pack
    for pack in range(x_layout.n_packs):
        is_wild = overflows(x_layout[0], x, pack, pack + 1)
        store(x_space.rows + pack * width(x), where(is_wild, splat(roundoff(x)), splat(<real>1)))
    load_block(x_layout[0], right, <const real**>b_places, x)
    scale_columns(x_layout, x, x_space.rows, False)
    substitute_block(kernel, layout, factors, x_layout, x)
    scale_columns(x_layout, x, x_space.rows, True)


cdef void substitute_block(
    SolveKernel kernel, const Layout* layout, const Factors[real]* factors, const Layout* x_layout,
    real* x,
) noexcept nogil:
    cdef const Settings* settings = &kernel.settings
    cdef const real* a = factors.lu
    if settings.factors:
        solve_stably(layout[0], factors, x_layout[0], x)
    elif settings.is_cholesky:
        solve_with_cholesky(layout[0], a, x_layout[0], x, settings.lower == OWN)
    else:
        if kernel.n_operands == 4:
            apply_pivots(layout[0], factors.pivots, x_layout[0], x, True)
        if settings.lower != UNUSED:
            substitute_forward(layout[0], a, x_layout[0], x, layout.n_rows, settings.lower == OWN)
        if settings.upper != UNUSED:
            substitute_backward(layout[0], a, x_layout[0], x, settings.upper == OWN)
    if factors.has_refusal:
        overwrite(x_layout[0], x, factors.is_refused, NAN)


cdef inline Mask[real] overflows(
    Layout layout, const real* x, Py_ssize_t first_pack, Py_ssize_t stop
) noexcept nogil:
    """Find the lanes of X that are not finite. That spreads to the first unknown or to the last."""
    cdef Pack[real] zero = splat(<real>0), poison = zero
    cdef Py_ssize_t pack
    for pack in range(first_pack, stop):  # 0·∞ and 0·NaN are NaN
        poison = multiply_add(load(x + pack_at(layout, 0, pack)), zero, poison)
        poison = multiply_add(load(x + pack_at(layout, layout.n_rows - 1, pack)), zero, poison)
    return poison != zero


cdef void scale_columns(
    const Layout* layout, real* x, const real* scales, bint divides
) noexcept nogil:
    cdef Pack[real] factor
    cdef real* place
    cdef Py_ssize_t i, pack
    for pack in range(layout.n_packs):
        factor = load(scales + pack * width(x))
        for i in range(layout.planes * layout.n_rows):  # the planes' rows run on
            place = x + pack_at(layout[0], i, pack)
            store(place, load(place) / factor if divides else load(place) * factor)
