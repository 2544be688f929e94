# Powers of a covariance, singular or not: factor A = F·Fᴴ, and rotate the columns of F until it is
# U·Σ. Then Aᵖ = U·Σ²ᵖ·Uᴴ. Both steps err in each row only beside that row's own size, so a small
# variance keeps its digits (Veselić and Hari, 1989).

from libc.math cimport pow


cdef enum:
    PIVOT_LEEWAY = 2  # a pivot may be this many times smaller than the best, in their own units


cdef class CovarianceKernel(Kernel):
    """Aᵖ for operands A, p and the result, in double precision. NaN marks what is no covariance.

    In units of the variances, the factorization stops at a pivot that is `negligible`, and may
    leave out entries up to `slack`.
    """

    cdef public double negligible, slack

    cpdef work(self, list storages, Ranges ranges):
        a, p, result = storages
        covariance_batch[double](self, a, p, result, ranges)


cdef int covariance_batch(
    CovarianceKernel kernel, const real[::1] matrices, const real[::1] powers, real[::1] results,
    Ranges ranges,
) except -1:
    cdef Py_ssize_t n = kernel.operands[0].n_rows, planes = kernel.operands[0].planes
    cdef Slots[real] spaces[4]
    cdef View[real] a, f, values, p
    _owners = (
        reserve_view(&spaces[0], &a, n, n, planes),
        reserve_view(&spaces[1], &f, n, n, planes),
        reserve_view(&spaces[2], &values, 1, n, 1),
        reserve_view(&spaces[3], &p, 1, 1, 1),
    )
    cdef Mask[real] passed
    cdef Pack[real] witness
    cdef Items items = no_items()
    with nogil:
        while take_items(ranges, &items, width(a.start)):
            load_view(kernel, 0, matrices, &items, a)
            load_view(kernel, 1, powers, &items, p)
            to_own_units(a, values)
            f.layout.n_cols = factor_semidefinite(a, f, values, kernel.negligible)
            passed = largest_entry(a) <= <real>kernel.slack
            if any_lane(passed):
                overwrite(f.layout, f.start, ~passed, 0)
                raise_factor(f, values, entry(p, 0, 0).re, a)
            witness = where(passed, splat(<real>0), splat(<real>NAN))
            store_view(kernel, 2, results, &items, a, witness)
    return 0


cdef void to_own_units(View[real] a, View[real] units) noexcept nogil:
    """Divide each row and column by its unit, the standard deviation, to leave correlations."""
    cdef Pack[real] unit, tiny = splat(smallest_normal(a.start))
    cdef Py_ssize_t i, j
    for i in range(a.layout.n_rows):
        unit = root(maximum(magnitude(entry(a, i, i).re), tiny))
        set_entry(units, 0, i, real_number(unit))
        set_entry(a, i, i, over_real(entry(a, i, i), maximum(magnitude(entry(a, i, i).re), tiny)))
        unit = splat(<real>1) / unit
        for j in range(a.layout.n_rows):
            if j != i:
                set_entry(a, i, j, times_real(entry(a, i, j), unit))
                set_entry(a, j, i, times_real(entry(a, j, i), unit))


cdef Py_ssize_t factor_semidefinite(
    View[real] a, View[real] f, View[real] units, double negligible
) noexcept nogil:
    """Cholesky's method with pivoting. Return the highest rank among the lanes.

    A keeps the remainder, and F gets its units back. A lane of lower rank gets columns of zeros.
    Of the pivots that are nearly the best, the largest variance goes first, so the remainder
    falls on the small ones while they can bear it.
    """
    cdef Py_ssize_t i, j, rank, n = a.layout.n_rows
    cdef Pack[real] least, largest, variance, size, pivot, place, factor
    cdef Mask[real] is_better
    cdef Number[real] x
    cdef View[real] column
    for rank in range(n):
        least = splat(<real>negligible)
        for j in range(n):
            least = maximum(entry(a, j, j).re / <real>PIVOT_LEEWAY, least)
        largest, pivot, place = splat(<real>0), splat(<real>1), splat(<real>-1)
        for j in range(n):
            variance = entry(a, j, j).re
            size = root(variance) * entry(units, 0, j).re
            is_better = (variance > least) & (size > largest)
            largest, pivot = where(is_better, size, largest), where(is_better, variance, pivot)
            place = where(is_better, splat(<real>j), place)
        if not any_lane(place >= <real>0):
            return rank
        column, factor = column_of(f, rank, 0), splat(<real>1) / root(pivot)
        for i in range(n):
            x = real_number(splat(<real>0))
            for j in range(n):
                x = choose(place == <real>j, entry(a, i, j), x)
            set_entry(column, i, 0, times_real(x, factor))
        for j in range(n):
            add_multiple(column_of(a, j, 0), negated(conjugate(entry(column, j, 0))), column)
        for i in range(n):
            set_entry(column, i, 0, times_real(entry(column, i, 0), entry(units, 0, i).re))
    return n


cdef void raise_factor(
    View[real] f, View[real] values, Pack[real] p, View[real] result
) noexcept nogil:
    """result = (F·Fᴴ)ᵖ, which destroys F."""
    cdef Py_ssize_t i, j, k
    cdef Pack[real] length, power
    cdef Number[real] weight
    cdef View[real] no_vectors = make_view(make_layout(True, 0, 0, 1, width(f.start)), f.start)
    values.layout.n_cols = f.layout.n_cols
    cdef Pack[real] undo = find_singular_values(f, values, no_vectors)
    fill(result.start, result.layout.size, 0)
    for k in range(f.layout.n_cols):
        length = entry(values, 0, k).re
        power = each_power(times_power_of_two(length, undo), p + p)
        length = where(length > <real>0, length, splat(<real>1))
        for i in range(f.layout.n_rows):
            set_entry(f, i, k, over_real(entry(f, i, k), length))
        for j in range(f.layout.n_rows):
            weight = times_real(conjugate(entry(f, j, k)), power)
            add_multiple(column_of(result, j, j), weight, column_of(f, k, j))
    for j in range(f.layout.n_rows):
        set_entry(result, j, j, real_number(entry(result, j, j).re))
        for i in range(j):
            set_entry(result, i, j, conjugate(entry(result, j, i)))


cdef inline Pack[real] each_power(Pack[real] x, Pack[real] p) noexcept nogil:
    cdef real powers[MAX_WIDTH]
    cdef int lane
    if not any_lane(p != <real>1):
        return x
    for lane in range(width(&powers[0])):
        powers[lane] = pow(x[lane], p[lane])
    return load(&powers[0])
