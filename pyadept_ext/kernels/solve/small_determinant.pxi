# The determinants of 2×2 and 3×3 matrices, in registers.
#
# a·d − b·c is as accurate as elimination. The rule of Sarrus is not: near rank 1 its six products
# cancel to second order. So a 3×3 matrix takes one step of elimination, and is then 2×2.

cdef enum:
    MAX_SCALARS = 2 * 3 * 3
    PREFETCH_BYTES = 2048  # ahead of the block in hand


cdef inline Number[real] small_determinant(
    Layout layout, const real* a, real row_growth
) noexcept nogil:
    """Return the determinants, with NaN where a step may have left the range or lost a row."""
    cdef Number[real] rows[3][3]
    cdef Number[real] multiplier, pivot, kept, left, right
    cdef Pack[real] size, sign = splat(<real>1)
    cdef Mask[real] is_larger, is_in_range = ~no_lane(sign)
    cdef Py_ssize_t i, j, planes = layout.planes, n = layout.n_rows, k = n - 2
    for i in range(n):
        for j in range(n):
            rows[i][j] = get_number(layout, a, i, j)
    if n == 3:
        for i in range(1, 3):
            is_larger = size_of(planes, rows[i][0]) > size_of(planes, rows[0][0])
            sign = where(is_larger, -sign, sign)
            for j in range(3):
                kept = rows[0][j]
                rows[0][j] = choose(is_larger, rows[i][j], kept)
                rows[i][j] = choose(is_larger, kept, rows[i][j])
        size = row_size(planes, &rows[2][0])
        for i in range(1, 3):
            multiplier = divide(planes, rows[i][0], rows[0][0])
            is_in_range = is_in_range & (
                (size_of(planes, multiplier) >= smallest_normal(a))
                | (size_of(planes, rows[i][0]) == <real>0)
            )
            for j in range(1, 3):
                rows[i][j] = minus_product(planes, rows[i][j], multiplier, rows[0][j])
        # The products cancel only if the pivot's row has swamped both of the others.
        is_in_range = is_in_range & (row_size(planes, &rows[2][0]) <= size * row_growth)

    # Both products are rounded alike, so that equal rows give exactly zero.
    left = product_of(planes, rows[k][k], rows[k + 1][k + 1])
    right = product_of(planes, rows[k + 1][k], rows[k][k + 1])
    cdef Number[real] result = make_number(left.re - right.re, left.im - right.im)
    if n == 3:
        pivot = times_real(rows[0][0], sign)
        result = product_of(planes, pivot, result)
    is_in_range = is_in_range & is_finite(size_of(planes, result)) & (
        size_of(planes, left) + size_of(planes, right) >= underflow_margin(a)
    )
    result = make_number(result.re + <real>0, result.im + <real>0)  # −0 + 0 is +0
    return choose(is_in_range, result, real_number(splat(<real>NAN)))


cdef inline Pack[real] row_size(Py_ssize_t planes, const Number[real]* row) noexcept nogil:
    return size_of(planes, row[0]) + size_of(planes, row[1]) + size_of(planes, row[2])


cdef Py_ssize_t small_run(
    Kernel kernel, const real[::1] a, real[::1] result, const Items* items, real row_growth
) noexcept nogil:
    """Go straight from memory to results for as many dense blocks as allow it. Count the items."""
    cdef Py_ssize_t n = kernel.operands[0].n_rows, planes = kernel.operands[0].planes
    cdef Py_ssize_t source, target, count = min(items.remaining, kernel.run_length(items.start))
    cdef bint is_dense = is_row_major(&kernel.operands[0]) and kernel.inner_stride(1) == planes
    if not is_dense or kernel.inner_stride(0) != n * n * planes:
        return 0
    kernel.locate(0, items.start, 1, &source)
    kernel.locate(1, items.start, 1, &target)
    if n == 2 and planes == 1:
        return run_literal(&a[source], &result[target], count, 2, 1, row_growth)
    if n == 2:
        return run_literal(&a[source], &result[target], count, 2, 2, row_growth)
    if planes == 1:
        return run_literal(&a[source], &result[target], count, 3, 1, row_growth)
    return run_literal(&a[source], &result[target], count, 3, 2, row_growth)


cdef inline Py_ssize_t run_literal(
    const real* a, real* result, Py_ssize_t count, int n, int planes, real row_growth
) noexcept nogil:
    cdef Pack[real] scalars[MAX_SCALARS]
    cdef int w = width(a), n_scalars = n * n * planes
    cdef Py_ssize_t line, done = 0
    cdef Layout layout = make_layout(True, n, n, planes, w)  # but with the planes interleaved:
    layout.plane_stride, layout.col_stride, layout.row_stride = w, planes * w, n * planes * w
    cdef Number[real] found
    while done + w <= count:
        for line in range(n_scalars * VECTOR_BYTES // CACHE_LINE):
            prefetch(<const char*>a + PREFETCH_BYTES + CACHE_LINE * line)
        spread_over_lanes(a, n_scalars, &scalars[0])
        found = small_determinant(layout, <const real*>&scalars[0], row_growth)
        if any_lane(found.re != found.re):
            break
        if planes == 1:
            store(result, found.re)
        else:
            store(result, zip_low(found.re, found.im))
            store(result + w, zip_high(found.re, found.im))
        a, result, done = a + n_scalars * w, result + planes * w, done + w
    return done


cdef inline void spread_over_lanes(const real* a, int n_scalars, Pack[real]* target) noexcept nogil:
    """Make Pack k from scalar k of each matrix, for matrices that follow each other in memory."""
    cdef const real* matrices[MAX_WIDTH]
    cdef Pack[real] before[8]
    cdef int k, _round, w = width(a), half = n_scalars // 2
    if n_scalars > 8:
        for k in range(w):
            matrices[k] = a + k * n_scalars
        gather_lanes(&matrices[0], n_scalars, 1, <real*>target)
        return

    # For 4 or 8 scalars, dealing them into two piles twice or three times needs fewer shuffles:
    # a₀b₀c₀d₀ a₁b₁c₁d₁ → a₀c₀a₁c₁ b₀d₀b₁d₁ → a₀a₁b₀b₁ c₀c₁d₀d₁.
    for k in range(n_scalars):
        target[k] = load(a + k * w)
    for _round in range(2 if n_scalars == 4 else 3):
        for k in range(n_scalars):
            before[k] = target[k]
        for k in range(half):
            target[k] = evens(before[2 * k], before[2 * k + 1])
            target[half + k] = odds(before[2 * k], before[2 * k + 1])
