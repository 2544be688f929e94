# Telling from its factors L·U whether a matrix is singular. pyadept/reference/singularity.py has
# the same steps, with their reasons.
#
# A vector is one column in lanes. For a matrix in rows, all of its lanes are equal. Each sum takes
# its terms in the same order in both layouts, so the verdict is the same too.

cdef struct Margins:
    int screen, condition, rounding


cdef cppclass Growth[T]:
    T limit
    bint is_possible  # beyond that limit, in some lane


cdef enum:
    N_SPARE_VECTORS = 3  # that find_singular needs


cdef inline Layout vector_layout(Layout layout) noexcept nogil:
    return make_layout(True, layout.n_rows, 1, layout.planes, layout.pack_stride)


cdef Mask[real] find_singular(
    const Layout* layout, const real* lu, const Margins* margins, real* spare, Growth[real]* growth
) noexcept nogil:
    """Find the lanes whose matrix is singular. A cheap screen clears most blocks."""
    cdef Pack[real] limit = splat(<real>(1 / (2 * roundoff(lu) * margins.screen)))
    cdef Mask[real] is_suspect
    if layout.in_lanes and layout.planes == 1:
        is_suspect = screen(specialised(layout[0], True, 1), lu, limit, spare, growth)
    elif layout.in_lanes:
        is_suspect = screen(specialised(layout[0], True, 2), lu, limit, spare, growth)
    elif layout.planes == 1:
        is_suspect = screen(specialised(layout[0], False, 1), lu, limit, spare, growth)
    else:
        is_suspect = screen(specialised(layout[0], False, 2), lu, limit, spare, growth)
    if not any_lane(is_suspect):
        return is_suspect
    return is_suspect & examine(layout[0], lu, margins, spare)


cdef inline Mask[real] screen(
    Layout layout, const real* lu, Pack[real] limit, real* w, Growth[real]* growth
) noexcept nogil:
    """Solve Uᵀ·w = ±(the size of each column above its pivot), and find where w reaches `limit`.

    The same pass over U screens for growth. No multiplier is above 1, or above 2 in |Re| + |Im|,
    so a column of A has an entry of at least |u[j, k]| − planes·Σ |u[i, k]|, summed over i < j.
    """
    cdef Layout vector = vector_layout(layout)
    cdef Py_ssize_t j, k, lane, n_added = 0, planes = layout.planes
    cdef Number[real] total, entry, found, one = real_number(splat(<real>1))
    cdef Pack[real] size, own, in_a, zero = splat(<real>0), excess = zero
    cdef Mask[real] is_small = ~no_lane(zero)
    for k in range(layout.n_rows):
        # In rows a Pack holds several columns. Their sums run together, and each one that is
        # finished adds a term to those after it.
        lane = 0 if layout.in_lanes else k % width(w)
        if lane == 0:
            total, size, in_a, n_added = make_number(zero, zero), zero, zero, 0
        for j in range(n_added, k):
            entry = load_number(layout, lu + entry_at(layout, j, k - lane))
            found = get_number(vector, w, j, 0)
            total, own = minus_product(planes, total, entry, found), size_of(planes, entry)
            in_a, size = maximum(own - size * <real>planes, in_a), size + own
        excess, n_added = maximum(size - in_a * growth.limit, excess), k
        found = make_number(total.re + where(total.re < zero, -size, size), total.im)
        if not layout.in_lanes:
            found = make_number(splat(<real>found.re[lane]), splat(<real>found.im[lane]))
        # The reciprocal need not wait for the sum. If it overflows, the matrix is a suspect.
        found = product_of(planes, found, divide(planes, one, get_number(layout, lu, k, k)))
        store_number(vector, w + entry_at(vector, k, 0), found)
        is_small = is_small & (size_of(planes, found) < limit)  # false after a zero pivot, too
    growth.is_possible = any_lane(excess > <real>0)
    return ~is_small


cdef Mask[real] examine(
    Layout layout, const real* lu, const Margins* margins, real* y
) noexcept nogil:
    """Find the lanes with a zero pivot, or that fail the tests of condition and of rounding."""
    cdef Layout vector = vector_layout(layout)
    cdef real* x = y + vector.size  # y starts as the screen's w
    cdef real* spare = x + vector.size
    cdef Pack[real] square, smallest = measure_pivots(layout, lu).smallest, scale = root(smallest)
    cdef real epsilon = 2 * roundoff(lu)
    cdef Py_ssize_t i

    normalise(vector, y)
    substitute_backward(transposed_layout(layout), lu, vector, y, False)
    square = squared_length(vector, y, splat(<real>1))
    for i in range(layout.n_rows):
        store_conjugate(vector, y, i, square, scale, x)
    solve_triangles(layout, lu, vector, x)

    cdef Mask[real] fails = rounding_matters(layout, lu, y, x, spare, scale, margins.rounding)
    if not any_lane(fails):
        return smallest == <real>0
    one_term_of_product(layout, lu, x, spare)
    cdef Pack[real] condition = root(squared_length(vector, spare, scale) * square)
    fails = fails & (condition * epsilon * <real>margins.condition >= <real>1)
    return (smallest == <real>0) | fails


cdef inline Mask[real] rounding_matters(
    Layout layout, const real* lu, const real* y, const real* x, real* errors, Pack[real] scale,
    int margin,
) noexcept nogil:
    """Find where rounding errors could cancel yᵀ·A·x = scale, and again after a solve for them."""
    cdef Layout vector = vector_layout(layout)
    cdef Pack[real] size, error, change = rounding_errors(layout, lu, y, x, errors)
    cdef Mask[real] matters = is_finite(change) & (scale <= change * <real>margin)
    cdef Py_ssize_t i
    if not any_lane(matters):
        return matters
    for i in range(layout.n_rows):
        size, error = entry_size(vector, y, i, 0), get_entry(vector, errors, i, 0)
        size = where(size == <real>0, splat(<real>1), size)
        store_conjugate(vector, y, i, size, error / change * scale, errors)
    solve_triangles(layout, lu, vector, errors)
    change = rounding_errors(layout, lu, y, errors, errors)
    return matters & is_finite(change) & (scale <= change * <real>margin)


cdef Pack[real] rounding_errors(
    Layout layout, const real* lu, const real* y, const real* x, real* errors
) noexcept nogil:
    """Store ε times the largest term in each row of L·U·x, and return their sum weighted by |y|.

    `errors` may be `x`: neither pass reads a row that it has already written.
    """
    cdef Layout vector = vector_layout(layout)
    cdef Pack[real] own, subtracted, error, change = splat(<real>0)
    cdef real epsilon = 2 * roundoff(lu)
    cdef Py_ssize_t i, j, n = layout.n_rows
    for i in range(n):
        own = splat(<real>0)
        for j in range(i, n):
            own = maximum(entry_size(layout, lu, i, j) * entry_size(vector, x, j, 0), own)
        put_entry(vector, errors, i, 0, own)
    for i in range(n - 1, -1, -1):
        subtracted = splat(<real>0)
        for j in range(i):
            own = get_entry(vector, errors, j, 0)
            subtracted = maximum(entry_size(layout, lu, i, j) * own, subtracted)
        error = maximum(subtracted, get_entry(vector, errors, i, 0)) * epsilon
        error = where(subtracted > <real>0, error, splat(<real>0))  # no multiplier, no rounding
        put_entry(vector, errors, i, 0, error)
        change = multiply_add(entry_size(vector, y, i, 0), error, change)
    return change


cdef inline void one_term_of_product(
    Layout layout, const real* lu, const real* x, real* term
) noexcept nogil:
    """Store −x[j] times column j of L·U, for the j at which x times its pivot is largest."""
    cdef Layout vector = vector_layout(layout)
    cdef Pack[real] size, largest = splat(<real>0), chosen = largest
    cdef Number[real] total, entry, known, zero = make_number(largest, largest)
    cdef Py_ssize_t i, j, n = layout.n_rows, planes = layout.planes
    for j in range(n):
        size = entry_size(layout, lu, j, j) * entry_size(vector, x, j, 0)
        chosen, largest = where(size > largest, splat(<real>j), chosen), maximum(size, largest)
    for i in range(n):
        total = zero
        for j in range(i, n):
            known = choose(chosen == <real>j, get_number(vector, x, j, 0), zero)
            total = minus_product(planes, total, get_number(layout, lu, i, j), known)
        store_number(vector, term + entry_at(vector, i, 0), total)
    for i in range(n - 1, 0, -1):
        total = get_number(vector, term, i, 0)
        for j in range(i):
            entry, known = get_number(layout, lu, i, j), get_number(vector, term, j, 0)
            total = minus_product(planes, total, entry, negated(known))
        store_number(vector, term + entry_at(vector, i, 0), total)


cdef inline void normalise(Layout vector, real* w) noexcept nogil:
    """Divide by the largest entry. One that has overflowed becomes 1."""
    cdef Pack[real] largest = splat(<real>0)
    cdef Number[real] entry, one = real_number(splat(<real>1))
    cdef Py_ssize_t i
    for i in range(vector.n_rows):
        largest = maximum(entry_size(vector, w, i, 0), largest)
    for i in range(vector.n_rows):
        entry = over_real(get_number(vector, w, i, 0), largest)
        entry = choose(is_finite(size_of(vector.planes, entry)), entry, one)
        store_number(vector, w + entry_at(vector, i, 0), entry)


cdef inline Pack[real] squared_length(Layout vector, const real* x, Pack[real] unit) noexcept nogil:
    """‖x / unit‖²."""
    cdef Pack[real] part, total = splat(<real>0)
    cdef Py_ssize_t k
    for k in range(vector.size // width(x)):
        part = load(x + k * width(x)) / unit
        total = multiply_add(part, part, total)
    return total


cdef inline void store_conjugate(
    Layout vector, const real* y, Py_ssize_t i, Pack[real] divisor, Pack[real] factor, real* x
) noexcept nogil:
    """x[i] = conj(y[i]) / divisor · factor."""
    cdef Number[real] entry = conjugate(get_number(vector, y, i, 0))
    put_number(vector, x, i, 0, times_real(over_real(entry, divisor), factor))
