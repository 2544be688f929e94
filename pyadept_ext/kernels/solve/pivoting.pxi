# A stable factorization: partial pivoting, and then complete pivoting for the rare matrices on
# which that went wrong. For those, 2**shift·P·A·Q = L·U, where Q exchanges columns.
#
# The other lanes of their block are eliminated again too, to the same bits as before.

cdef enum:
    N_FACTOR_ROWS = 3  # of workspace, for the pointers below


cdef cppclass Factors[T]:
    T* lu
    T* pivots
    T* sizes  # of the columns of A
    bint is_redone  # and only then are the next two set
    T* column_pivots
    Pack[T] shift
    bint has_refusal  # some matrices are to get NaN for a solution, and the mask says which
    Mask[T] is_refused


cdef inline Factors[real] factors_in(Slots[real]* space) noexcept nogil:
    cdef Factors[real] factors
    factors.lu, factors.pivots = space.slots, space.rows
    factors.is_redone = factors.has_refusal = False
    factors.sizes = space.rows + space.layout.row_stride
    factors.column_pivots = space.rows + 2 * space.layout.row_stride
    return factors


cdef inline int factor_stably(
    Kernel kernel, const real[::1] a, const Items* items, const Layout* layout,
    Factors[real]* factors, real max_growth, const Stream* streams, Ranges ranges,
) except -1 nogil:
    """Factor the items' matrices, which are the kernel's first operand and have been loaded."""
    if max_growth < INFINITY:
        measure_columns(layout, factors.lu, factors.sizes)
    factor(layout, factors.lu, factors.pivots, streams)
    cdef Mask[real] has_failed = has_left_range(layout[0], factors.lu)
    if max_growth < INFINITY:
        has_failed = has_failed | has_grown(layout, factors.lu, factors.sizes, max_growth)
    factors.is_redone = False
    if any_lane(has_failed):
        load_items(kernel, 0, a, items, layout[0], factors.lu)
        factor_again(layout, factors, has_failed, ranges)
    return 0


cdef int factor_again(
    const Layout* given, Factors[real]* factors, Mask[real] chosen, Ranges ranges
) except -1 nogil:
    """Scale the chosen matrices away from the ends of the range, and pivot completely in them."""
    cdef Layout layout = given[0]
    cdef real* a = factors.lu
    cdef Pack[real] largest = largest_part(layout, a)
    chosen = chosen & is_finite(largest)
    if not any_lane(chosen):
        factor(&layout, a, factors.pivots, NO_STREAMS)
        return 0
    factors.is_redone = True
    factors.shift = where(chosen, shift_into_range(largest), splat(<real>0))
    scale(layout.size, a, power_of_two(factors.shift), a)
    measure_columns(&layout, a, factors.sizes)

    cdef Pack[real] row, column
    cdef Py_ssize_t k
    for k in range(layout.n_rows):
        column = where(chosen, find_pivot_column(layout, a, factors.sizes, k), splat(<real>k))
        put_entry(layout, factors.column_pivots, 0, k, column)
        exchange_columns(layout, a, layout.planes * layout.n_rows, k, column)
        exchange_columns(layout, factors.sizes, 1, k, column)
        row = find_pivot(layout, a, k)
        put_entry(layout, factors.pivots, 0, k, row)
        exchange_rows(layout, a, k, row, layout.in_lanes, k + 1)
        clear_below_pivot(layout, a, k, k % cols_per_pack(layout, a))
        update_later_packs(layout, a, k)
        ranges.poll()
    return 0


cdef inline Pack[real] find_pivot_column(
    Layout layout, const real* a, const real* sizes, Py_ssize_t k
) noexcept nogil:
    """The first column from k on that holds the largest entry left, relative to its size in A."""
    cdef Pack[real] ratios, ratio, largest = splat(<real>0), best_column = splat(<real>k)
    cdef Py_ssize_t j, pack, lane
    for j in range(k, layout.n_cols):
        pack, lane = j // cols_per_pack(layout, a), j % cols_per_pack(layout, a)
        if j == k or lane == 0:
            ratios = largest_in_columns(layout, a, pack, k, layout.n_rows)
            ratios = ratios / load(sizes + pack * width(a))
        ratio = ratios if layout.in_lanes else splat(<real>ratios[lane])
        best_column = where(ratio > largest, splat(<real>j), best_column)
        largest = maximum(ratio, largest)
    return best_column


cdef void exchange_columns(
    Layout layout, real* a, Py_ssize_t n_rows, Py_ssize_t k, Pack[real] other
) noexcept nogil:
    """Exchange column k with itself or a later one. Rows count on into the second plane."""
    cdef Pack[real] left, right
    cdef Py_ssize_t i, j
    for j in range(k + 1, layout.n_cols):
        for i in range(n_rows if any_lane(other == <real>j) else 0):
            left, right = get_entry(layout, a, i, k), get_entry(layout, a, i, j)
            put_entry(layout, a, i, k, where(other == <real>j, right, left))
            put_entry(layout, a, i, j, where(other == <real>j, left, right))


cdef inline void update_later_packs(Layout layout, real* a, Py_ssize_t k) noexcept nogil:
    """Subtract row k from those below. `factor` puts this off, but the search needs it done."""
    cdef Number[real] multiplier, own, pivot_row
    cdef Py_ssize_t i, pack, first_pack = k // cols_per_pack(layout, a) + 1
    for i in range(k + 1, layout.n_rows):
        multiplier = get_number(layout, a, i, k)
        for pack in range(first_pack, layout.n_packs):
            own = load_number(layout, a + pack_at(layout, i, pack))
            pivot_row = load_number(layout, a + pack_at(layout, k, pack))
            own = minus_product(layout.planes, own, multiplier, pivot_row)
            store_number(layout, a + pack_at(layout, i, pack), own)


cdef inline void solve_stably(
    Layout layout, const Factors[real]* factors, Layout x_layout, real* x
) noexcept nogil:
    """X ← A⁻¹·X, given what `factor_stably` made of A."""
    cdef Pack[real] other
    cdef Py_ssize_t k
    if factors.is_redone:
        scale(x_layout.size, x, power_of_two(factors.shift), x)
    solve_factored(layout, factors.lu, factors.pivots, x_layout, x)
    if factors.is_redone:  # the unknowns were exchanged with the columns
        for k in range(layout.n_rows - 1, -1, -1):
            other = get_entry(layout, factors.column_pivots, 0, k)
            exchange_rows(x_layout, x, k, other, layout.in_lanes, k + 1)
