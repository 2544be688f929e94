# The exponential in extended numbers, where every entry has an exponent of its own and half as many
# digits more. pyadept/reference/extended_range.py says the same in Python.

from libc.math cimport frexp, isfinite


# Entry k is (mantissas[k] + tails[k])·2**exponents[k]. A zero has the exponent −∞.
cdef struct Extended:
    double* mantissas
    double* tails
    double* exponents


cdef struct ExtendedPlan:
    double exponent  # the matrix is 2**exponent times the one given
    int halvings, left_undone  # the last few squarings are left out to show an unfinished result
    double* closed  # a row that marks the lines to conserve
    bint by_rows
    Py_ssize_t generator_size


cdef inline int extended_halvings(int squarings, Py_ssize_t n) noexcept nogil:
    """Count the halvings that take n, and a norm of up to 2**(squarings + 3), below √u."""
    return <int>ceil(max(squarings + 3, log2(n)) + DBL_MANT_DIG / 2.0)


cdef int exponentiate_extended(
    Layout layout, double* x, ExtendedPlan plan, Ranges ranges
) except -1 nogil:
    """Replace X with exp(2**exponent·X). After X there is room for five blocks and three rows."""
    cdef Extended g = Extended(x, x + layout.size, x + 2 * layout.size)
    cdef Extended other = Extended(x + 3 * layout.size, x + 4 * layout.size, x + 5 * layout.size)
    cdef double* d = x + 6 * layout.size
    cdef Py_ssize_t i, k, at
    cdef int done
    for k in range(layout.size // width(x)):
        at = k * width(x)
        store_extended(g, at, load(x + at), splat(0.0), splat(plan.exponent - plan.halvings))

    # X is now so small that exp(X) − I = X + X²/2, which is half of what a squaring makes of X.
    fill(d, layout.row_stride, 1)
    for done in range(-1, plan.halvings - plan.left_undone):
        square_extended(layout, g, d, -1 if done < 0 else 0, other, d + layout.row_stride, ranges)
        g, other = other, g
        choose_identity_extended(layout, g, d, plan.closed)
        conserve_extended(layout, g, plan, other, d + layout.row_stride)

    for k in range(layout.size // width(x)):
        store(x + k * width(x), value_of(g, k * width(x)))
    for i in range(layout.n_rows):
        x[entry_at(layout, i, i)] += d[i]
    return 0


cdef inline void store_extended(
    Extended g, Py_ssize_t at, Pack[double] high, Pack[double] low, Pack[double] exponent
) noexcept nogil:
    """Store (high + low)·2**exponent. The exponent stops short of where two would overflow."""
    cdef Pack[double] x = high + low, shift = exponent_of(magnitude(x))
    store(g.mantissas + at, x * power_of_two(-shift))
    store(g.tails + at, (high - x + low) * power_of_two(-shift))
    exponent = minimum(exponent + shift, splat(DBL_MAX / 4))
    store(g.exponents + at, where(x == 0.0, splat(<double>-INFINITY), exponent))


cdef inline Pack[double] value_of(Extended g, Py_ssize_t at) noexcept nogil:
    """Round to ordinary numbers, with zero or infinity past the ends of their range."""
    cdef Pack[double] x = load(g.mantissas + at) + load(g.tails + at)
    return times_power_of_two(x, clamp(load(g.exponents + at), -3000, 3000))


cdef void choose_identity_extended(
    Layout layout, Extended g, double* d, const double* closed
) noexcept nogil:
    """Choose d as `choose_identity` does, except that a closed line does without its 1."""
    cdef Py_ssize_t i, at
    cdef double entry, new_d
    cdef int exponent
    for i in range(layout.n_rows):
        at = entry_at(layout, i, i)
        entry = value_of(g, at - i % width(d))[i % width(d)]
        new_d = entry + d[i] > 0.5 and not closed[i]
        if new_d != d[i] and isfinite(entry):
            g.mantissas[at], g.tails[at] = 2 * frexp(entry + (d[i] - new_d), &exponent), 0
            g.exponents[at] = exponent - 1 if g.mantissas[at] else -INFINITY
        d[i] = new_d


cdef void conserve_extended(
    Layout layout, Extended g, ExtendedPlan plan, Extended spare, double* rows
) noexcept nogil:
    """Divide each closed line by its sum, 1 + excess, which changes only the tails."""
    cdef Pack[double] x, unit, excess, grid = splitter(splat(1.0), 1)
    cdef double* low_sums = rows + layout.row_stride
    cdef Py_ssize_t i, k, at
    for i in range(layout.n_rows):
        for k in range(layout.n_packs):
            at = pack_at(layout, i, k)
            unit = power_of_two(load(g.exponents + at))
            unit = where(is_in_closed_line(layout, plan, i, k), unit, splat(0.0))
            x = load(g.mantissas + at) * unit
            store(spare.mantissas + at, x + grid - grid)
            store(spare.tails + at, x - (x + grid - grid) + load(g.tails + at) * unit)
    sum_lines(layout, spare.mantissas, plan.by_rows, rows)  # these sums are exact
    sum_lines(layout, spare.tails, plan.by_rows, low_sums)
    for k in range(layout.n_rows):
        rows[k] = rows[k] - 1 + low_sums[k]
    for i in range(layout.n_rows):
        for k in range(layout.n_packs):
            at = pack_at(layout, i, k)
            excess = splat(rows[i]) if plan.by_rows else load(rows + k * width(rows))
            excess = where(is_in_closed_line(layout, plan, i, k), excess, splat(0.0))
            store(g.tails + at, load(g.tails + at) - excess * load(g.mantissas + at))


cdef inline Mask[double] is_in_closed_line(
    Layout layout, ExtendedPlan plan, Py_ssize_t i, Py_ssize_t k
) noexcept nogil:
    """Test the k-th Pack of row i. Only the blocks on the diagonal are the generator's."""
    cdef Py_ssize_t n = plan.generator_size
    cdef Pack[double] columns = columns_of(layout, plan.closed, k) - <double>(i - i % n)
    cdef Pack[double] closed = load(plan.closed + pack_at(layout, 0, k))
    closed = splat(plan.closed[i]) if plan.by_rows else closed
    return (columns >= 0.0) & (columns < <double>n) & (closed > 0.0)


cdef int square_extended(
    Layout layout, Extended g, const double* d, double shift, Extended result, double* low,
    Ranges ranges,
) except -1 nogil:
    """result = 2**shift·(G² + D·G + G·D), with each sum in the units of its largest term.

    The factors are split as in cancellation.pxi, so that the terms may cancel. `low` is a
    spare row, for the part of the sums that is not exact.
    """
    cdef Pack[double] grid = splitter(splat(1.0), layout.n_rows + 2)
    cdef Pack[double] cross, x_high, x_low, y, y_high, y_low, unit, exponent
    cdef Pack[double] lowest = splat(-DBL_MAX / 4)  # finite, so that it can be taken from −∞
    cdef Py_ssize_t i, j, k, at, row, w = width(d)
    cdef double* high
    cdef double* top
    for i in range(layout.n_rows):
        row = pack_at(layout, i, 0)
        high, top = result.mantissas + row, result.exponents + row

        # First the exponent of each sum's largest term.
        for k in range(layout.n_packs):
            exponent = maximum(load(g.exponents + row + k * w), lowest)
            store(top + k * w, where(load(d + k * w) + d[i] > 0.0, exponent, lowest))
        for j in range(layout.n_rows):
            if g.mantissas[row + j] != 0:
                exponent = splat(g.exponents[row + j])
                for k in range(layout.n_packs):
                    y = exponent + load(g.exponents + pack_at(layout, j, k))
                    store(top + k * w, maximum(y, load(top + k * w)))

        # Then the sums, which start from the cross terms.
        for k in range(layout.n_packs):
            at, cross = row + k * w, load(d + k * w) + d[i]
            unit = power_of_two(minimum(load(g.exponents + at) - load(top + k * w), splat(0.0)))
            y = load(g.mantissas + at) * unit
            store(high + k * w, cross * (y + grid - grid))
            store(low + k * w, cross * (y - (y + grid - grid) + load(g.tails + at) * unit))
        for j in range(layout.n_rows):
            if g.mantissas[row + j] != 0:
                x_high = splat(g.mantissas[row + j]) + grid - grid
                x_low = -x_high + g.mantissas[row + j] + g.tails[row + j]
                exponent = splat(g.exponents[row + j])
                for k in range(layout.n_packs):
                    at = pack_at(layout, j, k)
                    unit = power_of_two(exponent + load(g.exponents + at) - load(top + k * w))
                    y = load(g.mantissas + at) * unit
                    y_high = y + grid - grid
                    y_low = multiply_add(load(g.tails + at), unit, y - y_high)
                    store(high + k * w, multiply_add(x_high, y_high, load(high + k * w)))
                    y = multiply_add(x_high, y_low, x_low * y)
                    store(low + k * w, load(low + k * w) + y)

        for k in range(layout.n_packs):
            exponent = load(top + k * w) + shift
            store_extended(result, row + k * w, load(high + k * w), load(low + k * w), exponent)
        poll_if_large(layout, ranges)
    return 0
