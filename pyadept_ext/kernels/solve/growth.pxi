# Noticing that an elimination has gone wrong. pyadept/reference/growth.py has the same tests.
#
# Rounding errors are as large as the entries of U, and partial pivoting lets those double at each
# step. A column's growth is its largest entry in U over its largest in A, whatever its scale.
# A `limit` of infinity says that matrices of this size cannot grow enough to matter.

cdef struct Limits:
    double growth, row_growth, covariance_slack
    int sum_bits


cdef cppclass Extremes[T]:
    Pack[T] smallest, largest


cdef inline Py_ssize_t height_in_u(Layout layout, const real* lu, Py_ssize_t pack) noexcept nogil:
    """How many rows of a column of Packs hold entries of U."""
    return min((pack + 1) * cols_per_pack(layout, lu), layout.n_rows)


cdef inline Pack[real] largest_in_columns(
    Layout layout, const real* a, Py_ssize_t pack, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """The largest real or imaginary part in some rows of one column of Packs."""
    cdef Pack[real] upper = splat(<real>0), lower = upper  # two at once hide the latency
    cdef Py_ssize_t i, _plane
    for _plane in range(layout.planes):
        for i in range((stop - first + 1) // 2):
            upper = maximum(magnitude(load(a + pack_at(layout, first + i, pack))), upper)
            lower = maximum(magnitude(load(a + pack_at(layout, stop - 1 - i, pack))), lower)
        a += layout.plane_stride
    return maximum(upper, lower)


cdef void measure_columns(const Layout* layout, const real* a, real* sizes) noexcept nogil:
    """Write a row with the largest part in each column."""
    cdef Layout own = layout[0]
    cdef Py_ssize_t pack
    for pack in range(own.n_packs):
        store(sizes + pack * width(a), largest_in_columns(own, a, pack, 0, own.n_rows))


cdef Mask[real] has_grown(
    const Layout* given, const real* lu, const real* sizes, real limit
) noexcept nogil:
    """Find the lanes in which a column has grown more than `limit`, given its size in A."""
    cdef Layout layout = given[0]
    cdef Pack[real] largest, size, excess = splat(<real>0), lanes = lane_numbers(lu)
    cdef Py_ssize_t i, pack, first  # the Pack's first column. Below it, some lanes belong to L
    for pack in range(layout.n_packs):
        first = pack * cols_per_pack(layout, lu)
        largest = largest_in_columns(layout, lu, pack, 0, first + 1)
        for i in range(first + 1, height_in_u(layout, lu, pack)):
            size = larger_part(layout, lu + pack_at(layout, i, pack))
            largest = maximum(where(lanes >= <real>(i - first), size, splat(<real>0)), largest)
        excess = maximum(largest - load(sizes + pack * width(lu)) * limit, excess)
    return anywhere(layout, excess > <real>0)


cdef inline Extremes[real] measure_pivots(Layout layout, const real* lu) noexcept nogil:
    """The largest is not finite if any entry is not, since NaN spreads to the last pivot."""
    cdef Extremes[real] pivots
    cdef Pack[real] size
    cdef Py_ssize_t k
    pivots.smallest, pivots.largest = splat(<real>INFINITY), splat(<real>0)
    if layout.in_lanes and layout.planes == 1:  # a branch in the loop would show on small matrices
        for k in range(layout.n_rows):
            size = magnitude(load(lu + entry_at(layout, k, k)))
            pivots.smallest = minimum(size, pivots.smallest)
            pivots.largest = maximum(pivots.largest, size)
        return pivots
    for k in range(layout.n_rows):
        size = entry_size(layout, lu, k, k)
        pivots.smallest = minimum(size, pivots.smallest)
        pivots.largest = maximum(pivots.largest, size)
    return pivots


cdef inline Mask[real] has_left_range(Pack[real] largest_pivot) noexcept nogil:
    """Find where the factors are not finite, or tiny and not all zero."""
    cdef Mask[real] is_tiny = largest_pivot < underflow_margin(<real*>NULL)
    return ~is_finite(largest_pivot) | (is_tiny & (largest_pivot > <real>0))


cdef Mask[real] shows_growth(const Layout* given, const real* lu, real limit) noexcept nogil:
    """`has_grown` for factors alone. Multiply L·U, until each column has a large enough entry."""
    cdef Layout layout = given[0]
    cdef Mask[real] is_suspect, is_large = no_lane(load(lu))
    cdef Pack[real] size, largest
    cdef Py_ssize_t i, step, pack, n = layout.n_rows
    for pack in range(layout.n_packs):
        largest = splat(<real>0)
        for i in range(height_in_u(layout, lu, pack)):  # the growth may have ended in overflow
            size = size_of(layout.planes, pack_of_u(layout, lu, i, pack))
            largest = maximum(where(is_finite(size), size, splat(<real>0)), largest)
        is_suspect = largest > <real>0
        for step in range(n):
            if not any_lane(is_suspect):
                break
            i = (pack * cols_per_pack(layout, lu) + step) % n  # a banded matrix is large there
            size = size_of(layout.planes, pack_of_product(layout, lu, i, pack))
            is_suspect = is_suspect & ~(is_finite(size) & (largest <= size * limit))
        is_large = is_large | is_suspect
    return anywhere(layout, is_large)


cdef inline Number[real] pack_of_u(
    Layout layout, const real* lu, Py_ssize_t i, Py_ssize_t pack
) noexcept nogil:
    """One Pack of a row above `height_in_u`, with zeros in place of the multipliers."""
    cdef Number[real] entries = load_number(layout, lu + pack_at(layout, i, pack))
    if i <= pack * cols_per_pack(layout, lu):
        return entries
    return choose(columns_of(layout, lu, pack) >= <real>i, entries, real_number(splat(<real>0)))


cdef inline Number[real] pack_of_product(
    Layout layout, const real* lu, Py_ssize_t i, Py_ssize_t pack
) noexcept nogil:
    """One Pack of row i of L·U."""
    cdef Number[real] entry, one = real_number(splat(<real>1)), total = real_number(splat(<real>0))
    cdef Py_ssize_t k
    for k in range(min(i + 1, height_in_u(layout, lu, pack))):
        entry = one if k == i else get_number(layout, lu, i, k)
        total = plus_product(layout.planes, total, entry, pack_of_u(layout, lu, k, pack))
    return total
