# Noticing that small rows have been lost beside large ones. pyadept/reference/uneven_rows.py has
# the same tests, with their reasons. Here the rows of A are in the order of their pivots.

cdef inline Mask[real] is_uneven(Pack[real] smallest, Pack[real] largest) noexcept nogil:
    """Find where two sizes lie so far apart that their ratio is near underflow."""
    return smallest / underflow_margin(<real*>NULL) < largest


cdef inline Pack[real] largest_in_row(
    Layout layout, const real* a, Py_ssize_t i, const real* weights
) noexcept nogil:
    """The largest part in row i. `weights` has one for each column, or is NULL."""
    cdef Pack[real] size, largest = splat(<real>0)
    cdef Py_ssize_t pack
    for pack in range(layout.n_packs):
        size = larger_part(layout, a + pack_at(layout, i, pack))
        largest = maximum(size * load(weights + pack * width(a)) if weights else size, largest)
    return largest if layout.in_lanes else max_across(largest)


cdef inline Extremes[real] measure_rows(Layout layout, const real* a) noexcept nogil:
    cdef Extremes[real] rows
    cdef Pack[real] size
    cdef Py_ssize_t i
    rows.smallest, rows.largest = splat(<real>INFINITY), splat(<real>0)
    for i in range(layout.n_rows):
        size = largest_in_row(layout, a, i, <real*>NULL)
        rows.smallest, rows.largest = minimum(size, rows.smallest), maximum(size, rows.largest)
    return rows


cdef Mask[real] weigh_columns(
    const Layout* given, const real* a, real slack, real* weights
) noexcept nogil:
    """Find the covariances. Their columns get the weights 1/√aᵢᵢ, and the others 1."""
    cdef Layout layout = given[0]
    cdef Pack[real] own, other, below, above, one = splat(<real>1)
    cdef Mask[real] is_covariance = ~no_lane(one)
    cdef Py_ssize_t i, j
    fill(weights, layout.row_stride, 1)
    for i in range(layout.n_rows):
        own = one / root(entry_size(layout, a, i, i))  # a covariance's diagonal is real
        put_entry(layout, weights, 0, i, own)
        is_covariance = is_covariance & is_finite(own)
        for j in range(i):
            other = get_entry(layout, weights, 0, j)
            below = modulus_in(layout, a, i, j, own, other)
            above = modulus_in(layout, a, j, i, other, own)
            is_covariance = is_covariance & (below <= minimum(above, one) + slack)
            is_covariance = is_covariance & (above <= minimum(below, one) + slack)
        if not any_lane(is_covariance):
            break
    for i in range(layout.n_rows):
        own = get_entry(layout, weights, 0, i)
        put_entry(layout, weights, 0, i, where(is_covariance, own, one))
    return is_covariance


cdef inline Pack[real] modulus_in(
    Layout layout, const real* a, Py_ssize_t i, Py_ssize_t j, Pack[real] row, Pack[real] column
) noexcept nogil:
    """|A[i, j]|·row·column, whose square is in range if it is a correlation."""
    cdef Number[real] x = times_real(times_real(get_number(layout, a, i, j), row), column)
    return magnitude(x.re) if layout.planes == 1 else root(x.re * x.re + x.im * x.im)


cdef Mask[real] is_swamped(
    const Layout* given, const real* a, const real* lu, const real* columns, const real* weights,
    Mask[real] is_covariance, real limit,
) noexcept nogil:
    """Find the lanes in which a row has grown more than `limit`, and the rows are to blame."""
    cdef Layout layout = given[0]
    cdef Pack[real] row, size, reached, excess = splat(<real>0)
    cdef Mask[real] has_swollen = no_lane(excess)
    cdef Py_ssize_t i, j
    for i in range(layout.n_rows):
        row, reached = largest_in_row(layout, a, i, weights), splat(<real>0)
        for j in range(layout.n_cols):
            size = entry_size(layout, lu, i, j)
            size = size * entry_size(layout, lu, j, j) if j < i else size
            reached = maximum(size * get_entry(layout, weights, 0, j), reached)
        has_swollen = has_swollen | (reached > row * limit)
        excess = excess + exponent_of(get_entry(layout, columns, 0, i)) - exponent_of(row)
    return has_swollen & (is_covariance | (excess > <real>0))


cdef Mask[real] has_lost_entries(
    const Layout* given, const real* a, const real* lower, const real* upper
) noexcept nogil:
    """Find the lanes in which L·U lacks a part of A that matters, since an entry of L is tiny."""
    cdef Layout layout = given[0]
    cdef Pack[real] row, pivot, reach, entry, most, lost, largest = largest_part(layout, a)
    cdef Mask[real] is_suspect, has_lost = no_lane(largest)
    cdef Number[real] rest
    cdef Py_ssize_t i, j, k, first  # the row of L is zero before column `first`
    cdef real rounding = layout.n_rows * 2 * roundoff(a)
    for i in range(1, layout.n_rows):
        row, first = largest_in_row(layout, a, i, <real*>NULL), 0
        for k in range(i):
            entry, pivot = entry_size(layout, lower, i, k), entry_size(layout, upper, k, k)
            if first == k and not any_lane(entry != <real>0):
                first += 1
            most = minimum(pivot, largest) * smallest_normal(a)  # that underflow can lose, over ε
            reach = entry_size(layout, upper, k, i) / pivot
            pivot = entry_size(layout, upper, i, i)
            is_suspect = ~(entry >= smallest_normal(a)) & matters(most, row, reach, pivot)
            if not any_lane(is_suspect):
                continue
            rest = get_number(layout, a, i, k)
            for j in range(first, k + 1):  # in the order of the elimination, to round as it did
                rest = minus_product(
                    layout.planes, rest, get_number(layout, lower, i, j),
                    get_number(layout, upper, j, k),
                )
            lost = minimum(size_of(layout.planes, rest) / rounding, most)
            has_lost = has_lost | (is_suspect & matters(lost, row, reach, pivot))
    return has_lost & is_finite(largest)


cdef inline Mask[real] matters(
    Pack[real] size, Pack[real] row, Pack[real] reach, Pack[real] pivot
) noexcept nogil:
    """Find where an entry outweighs its row, or what it adds to the row's pivot outweighs that."""
    return (size > row) | ((size * reach > pivot) & (pivot > <real>0))
