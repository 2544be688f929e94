# Noticing that an elimination has gone wrong. pyadept/reference/growth.py has the same tests.
#
# Rounding errors are as large as the entries of U, and partial pivoting lets those double at each
# step. A column's growth is its largest entry in U over its largest in A, whatever its scale.
# A `limit` of infinity says that matrices of this size cannot grow enough to matter.

cdef inline Py_ssize_t cols_per_pack(Layout layout, const real* block) noexcept nogil:
    return 1 if layout.in_lanes else width(block)


cdef inline Py_ssize_t height_in_u(Layout layout, const real* lu, Py_ssize_t pack) noexcept nogil:
    """How many rows of a column of Packs hold entries of U."""
    return min((pack + 1) * cols_per_pack(layout, lu), layout.n_rows)


cdef inline Pack[real] largest_in_columns(
    Layout layout, const real* a, Py_ssize_t pack, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """The largest real or imaginary part in some rows of one column of Packs."""
    cdef Pack[real] largest = splat(<real>0)
    cdef Py_ssize_t i
    for i in range(first, stop):
        largest = maximum(larger_part(layout, a + pack_at(layout, i, pack)), largest)
    return largest


cdef void measure_columns(const Layout* layout, const real* a, real* sizes) noexcept nogil:
    """Write a row with the largest part in each column."""
    cdef Layout parts = specialised(layout[0], True, 1)  # the second plane's rows follow the first's
    cdef Py_ssize_t pack, n_rows = layout.planes * layout.n_rows
    for pack in range(layout.n_packs):
        store(sizes + pack * width(a), largest_in_columns(parts, a, pack, 0, n_rows))


cdef Mask[real] has_grown(
    const Layout* layout, const real* lu, const real* sizes, real limit
) noexcept nogil:
    """Find the lanes in which a column has grown more than `limit`, given its size in A."""
    cdef Mask[real] is_large = no_lane(load(lu))
    cdef Pack[real] largest, size
    cdef Py_ssize_t i, pack, n_whole  # rows of the Packs in which every lane belongs to U
    for pack in range(layout.n_packs):
        n_whole = pack * cols_per_pack(layout[0], lu) + 1
        largest = largest_in_columns(layout[0], lu, pack, 0, n_whole)
        for i in range(n_whole, height_in_u(layout[0], lu, pack)):
            size = larger_part(layout[0], lu + pack_at(layout[0], i, pack))
            size = where(columns_of(layout[0], lu, pack) >= <real>i, size, largest)
            largest = maximum(size, largest)
        is_large = is_large | (largest > load(sizes + pack * width(lu)) * limit)
    return anywhere(layout[0], is_large)


cdef inline Pack[real] largest_pivot(Layout layout, const real* lu) noexcept nogil:
    """It is not finite if any entry is not, since NaN spreads to the last pivot."""
    cdef Pack[real] largest = splat(<real>0)
    cdef Py_ssize_t k
    for k in range(layout.n_rows):
        largest = maximum(largest, entry_size(layout, lu, k, k))
    return largest


cdef inline Mask[real] has_left_range(Layout layout, const real* lu) noexcept nogil:
    cdef Pack[real] largest = largest_pivot(layout, lu)
    return ~is_finite(largest) | ((largest > <real>0) & (largest < underflow_margin(lu)))


cdef Mask[real] shows_growth(const Layout* layout, const real* lu, real limit) noexcept nogil:
    """Find the lanes in which a column has grown more than `limit`, given only the factors."""
    if layout.in_lanes and layout.planes == 1:
        return find_growth(specialised(layout[0], True, 1), lu, limit)
    return find_growth(layout[0], lu, limit)


cdef inline Mask[real] find_growth(Layout layout, const real* lu, real limit) noexcept nogil:
    """No multiplier is above 1, so |a[i, j]| ≥ |u[i, j]| − Σ |u[k, j]| over k < i.

    That clears most columns. For the others, multiply L·U until an entry is large enough.
    """
    cdef Mask[real] is_suspect, is_large = no_lane(load(lu))
    cdef Pack[real] size, largest, above, at_least
    cdef real multiplier = layout.planes  # |Re| + |Im| of a complex one can reach 2
    cdef Py_ssize_t i, step, pack, n = layout.n_rows
    for pack in range(layout.n_packs):
        largest = above = at_least = splat(<real>0)
        for i in range(height_in_u(layout, lu, pack)):
            size = size_of(layout.planes, pack_of_u(layout, lu, i, pack))
            at_least = maximum(multiply_add(above, splat(-multiplier), size), at_least)
            largest, above = maximum(size, largest), above + size
        if not any_lane(largest > at_least * limit):
            continue
        largest = largest_finite_in_u(layout, lu, pack)  # the growth may have ended in overflow
        is_suspect = largest > at_least * limit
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


cdef Pack[real] largest_finite_in_u(Layout layout, const real* lu, Py_ssize_t pack) noexcept nogil:
    cdef Pack[real] size, largest = splat(<real>0)
    cdef Py_ssize_t i
    for i in range(height_in_u(layout, lu, pack)):
        size = size_of(layout.planes, pack_of_u(layout, lu, i, pack))
        largest = where(is_finite(size), maximum(size, largest), largest)
    return largest


cdef Number[real] pack_of_product(
    Layout layout, const real* lu, Py_ssize_t i, Py_ssize_t pack
) noexcept nogil:
    """One Pack of row i of L·U."""
    cdef Number[real] entry, one = real_number(splat(<real>1)), total = real_number(splat(<real>0))
    cdef Py_ssize_t k
    for k in range(min(i + 1, height_in_u(layout, lu, pack))):
        entry = one if k == i else get_number(layout, lu, i, k)
        total = plus_product(layout.planes, total, entry, pack_of_u(layout, lu, k, pack))
    return total
