# A stable factorization: partial pivoting, and then complete pivoting for the rare matrices on
# which that went wrong. For those, P·D·A·Q = L·U, where Q exchanges columns and D scales
# each row by a power of 2, so that no row is lost beside the others or leaves the range.
#
# The other lanes of their block are eliminated again too, to the same bits as before.

cdef cppclass Factors[T]:
    T* lu
    T* pivots
    T* sizes  # of the columns of A
    T* weights  # of the columns, if the rows are uneven
    T* copy  # room for A, if the factors have to be checked against it
    bint is_redone  # and only then are the next two set
    T* column_pivots
    T* shifts  # log₂ D
    bint has_refusal  # some matrices are to get NaN for a solution, and the mask says which
    Mask[T] is_refused


cdef inline object reserve_factors(Slots[real]* space, Factors[real]* factors, Layout layout):
    """Set up the workspace. Its memory lasts for as long as the returned owner is kept."""
    owner = reserve_slots(space, layout, 2, 1, 5)
    factors.lu, factors.copy = space.slots, block_in(space, layout, 1, 0)
    factors.is_redone = factors.has_refusal = False
    factors.pivots, factors.sizes = space.rows, space.rows + layout.row_stride
    factors.column_pivots = space.rows + 2 * layout.row_stride
    factors.shifts = space.rows + 3 * layout.row_stride
    factors.weights = space.rows + 4 * layout.row_stride
    return owner


cdef inline Mask[real] factor_and_check(
    Kernel kernel, const real[::1] a, const Items* items, const Layout* layout,
    const Factors[real]* factors, const Limits* limits, const Stream* streams,
) noexcept nogil:
    """Factor the kernel's first operand, which has been loaded. Find where it needs even rows."""
    cdef Extremes[real] rows
    if layout.in_lanes and layout.planes == 1:
        rows = measure_rows(specialised(layout[0], True, 1), factors.lu)
    else:
        rows = measure_rows(layout[0], factors.lu)
    cdef real limit = limits.row_growth
    cdef Mask[real] is_suspect = rows.smallest * limit < rows.largest, is_covariance = is_suspect
    if any_lane(is_suspect):
        is_covariance = weigh_columns(
            layout, factors.lu, <real>limits.covariance_slack, factors.weights
        )
    if limits.growth < INFINITY or any_lane(is_suspect):
        measure_columns(layout, factors.lu, factors.sizes)
    factor(layout, factors.lu, factors.pivots, streams)
    if not any_lane(is_suspect):
        return is_suspect

    copy_in_pivot_order(kernel, a, items, layout, factors)
    cdef Mask[real] has_lost = is_uneven(rows.smallest, rows.largest)
    if any_lane(has_lost):
        has_lost = has_lost & has_lost_entries(layout, factors.copy, factors.lu, factors.lu)
    has_lost = has_lost | is_swamped(
        layout, factors.copy, factors.lu, factors.sizes, factors.weights, is_covariance, limit
    )
    return has_lost & is_suspect & is_finite(largest_part(layout[0], factors.copy))


cdef void copy_in_pivot_order(
    Kernel kernel, const real[::1] a, const Items* items, const Layout* layout,
    const Factors[real]* factors,
) noexcept nogil:
    load_items(kernel, 0, a, items, layout[0], factors.copy)
    apply_pivots(layout[0], factors.pivots, layout[0], factors.copy, False)


cdef inline int factor_stably(
    Kernel kernel, const real[::1] a, const Items* items, const Layout* layout,
    Factors[real]* factors, const Limits* limits, const Stream* streams, Ranges ranges,
) except -1 nogil:
    """Factor the items' matrices, and do it again with more care if that goes wrong."""
    cdef Mask[real] has_lost = factor_and_check(kernel, a, items, layout, factors, limits, streams)
    cdef Mask[real] has_failed = has_left_range(measure_pivots(layout[0], factors.lu).largest)
    if limits.growth < INFINITY:
        has_failed = has_failed | has_grown(layout, factors.lu, factors.sizes, <real>limits.growth)
    factors.is_redone = any_lane(has_failed | has_lost)
    if factors.is_redone:
        load_items(kernel, 0, a, items, layout[0], factors.lu)
        has_failed = scale_rows(layout, factors, has_failed, has_lost, limits.sum_bits)
        factor_again(layout, factors, has_failed, ranges)
    return 0


cdef Mask[real] scale_rows(
    const Layout* given, Factors[real]* factors, Mask[real] has_failed, Mask[real] has_lost,
    int sum_bits,
) noexcept nogil:
    """Replace A with D·A. Return the lanes that have failed although A is finite."""
    cdef Layout layout = given[0]
    cdef Pack[real] shift, largest = largest_part(layout, factors.lu)
    cdef Py_ssize_t i
    has_failed = has_failed & is_finite(largest)
    cdef Pack[real] for_all = where(has_failed, shift_into_range(largest, sum_bits), splat(<real>0))
    for i in range(layout.n_rows):
        shift = -exponent_of(largest_in_row(layout, factors.lu, i, factors.weights))
        shift = where(has_lost, shift, for_all)
        put_entry(layout, factors.shifts, 0, i, shift)
        shift_row(layout, factors.lu, i, shift)
    return has_failed


cdef void shift_row(Layout layout, real* a, Py_ssize_t i, Pack[real] shift) noexcept nogil:
    """Multiply row i by 2**shift."""
    cdef Py_ssize_t pack, plane
    cdef real* place
    for plane in range(layout.planes if any_lane(shift != <real>0) else 0):
        for pack in range(layout.n_packs):
            place = a + plane * layout.plane_stride + pack_at(layout, i, pack)
            store(place, times_power_of_two(load(place), shift))


cdef int factor_again(
    const Layout* given, Factors[real]* factors, Mask[real] chosen, Ranges ranges
) except -1 nogil:
    """Factor with complete pivoting in the chosen lanes, and partial pivoting in the others."""
    cdef Layout layout = given[0]
    cdef real* a = factors.lu
    cdef Pack[real] row, column
    cdef Py_ssize_t k
    if not any_lane(chosen):
        factor(given, a, factors.pivots, NO_STREAMS)
        for k in range(layout.n_rows):
            put_entry(layout, factors.column_pivots, 0, k, splat(<real>k))
        return 0

    measure_columns(given, a, factors.sizes)  # the scaling has changed them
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
        for k in range(layout.n_rows):
            shift_row(x_layout, x, k, get_entry(layout, factors.shifts, 0, k))
    solve_factored(layout, factors.lu, factors.pivots, x_layout, x)
    if factors.is_redone:  # the unknowns were exchanged with the columns
        for k in range(layout.n_rows - 1, -1, -1):
            other = get_entry(layout, factors.column_pivots, 0, k)
            exchange_rows(x_layout, x, k, other, layout.in_lanes, k + 1)
