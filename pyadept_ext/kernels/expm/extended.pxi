# The last resort, for a matrix whose squarings overflowed, lost something to underflow, or drifted:
# compute it again with an exponent of its own for every entry, and with half as many digits more.
# pyadept/reference/extended_range.py says the same in Python.
#
# This is slow and rare, so it knows only one case, a real matrix of doubles in rows. A complex
# matrix becomes [[Re A, −Im A], [Im A, Re A]], and a derivative becomes [[A, E], [0, A]].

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


cdef inline Mask[real] has_left_range(
    Workspace[real]* space, Py_ssize_t block, const real* result
) noexcept nogil:
    """Say which results have overflowed, or have an entry that underflow may have spoilt.

    What underflows is less than the smallest normal number. The squarings magnify that by their
    growth, and by their number of time slices once it is too large to pass for rounding.
    """
    cdef Layout layout = space.layout
    cdef Stats[real]* stats = space.stats + block
    cdef Mask[real] has_overflowed = ~is_finite(largest_part(layout, result))
    cdef Pack[real] one = splat(<real>1), size, infinity = splat(<real>INFINITY)
    cdef Pack[real] slices = power_of_two(squarings_done(space, stats))
    cdef Pack[real] gain = where(slices * roundoff(result) > one, slices, one)
    gain = gain * stats.peak * stats.peak
    cdef Mask[real] is_at_risk = stats.is_balanced | (gain * roundoff(result) > one)
    if not any_lane(is_at_risk):
        return has_overflowed

    cdef Pack[real] smallest = infinity, doubtful = gain * smallest_normal(result)
    cdef Mask[real] is_entry, has_zero = no_lane(gain)
    cdef Py_ssize_t i, k
    for i in range(layout.n_rows):
        for k in range(layout.n_packs):
            size = larger_part(layout, result + pack_at(layout, i, k))
            is_entry = columns_of(layout, result, k) < <real>layout.n_cols
            has_zero = has_zero | (is_entry & (size == <real>0))
            smallest = minimum(smallest, where(size > <real>0, size, infinity))
    # A zero is exact, unless it may be a lost entry of the input or a product of two small ones.
    cdef Mask[real] is_lost = stats.is_spread | anywhere(layout, smallest * smallest < doubtful)
    is_lost = (is_lost & anywhere(layout, has_zero)) | anywhere(layout, smallest < doubtful)
    return has_overflowed | (is_at_risk & is_lost)


cdef inline Pack[real] squarings_done(Workspace[real]* space, Stats[real]* stats) noexcept nogil:
    return minimum(stats.squarings, splat(<real>space.settings.stop_after))


cdef Mask[real] needs_extended_range(Workspace[real]* space, Py_ssize_t block) noexcept nogil:
    """Find the exponentials that have left the range, and the generators that have drifted."""
    cdef Stats[real]* stats = space.stats + block
    cdef const real* result = block_in(space, space.layout, X, block)
    stats.peak = maximum(stats.peak, root(largest_part(space.layout, result)))
    cdef Mask[real] is_lost = has_left_range(space, block, result)
    cdef Mask[real] is_generator = stats.conserves_rows | stats.conserves_columns
    if not any_lane(is_generator):
        return is_lost
    cdef Pack[real] squarings = squarings_done(space, stats)
    return is_lost | (is_generator & has_drifted(space, block, result, squarings))


cdef int redo_in_extended_range(
    Workspace[real]* space, Py_ssize_t block, Py_ssize_t direction, Mask[real] chosen,
    real* result, Ranges ranges,
) except -1 nogil:
    """Replace the chosen matrices' derivatives in one direction, or for −1 their exponentials."""
    cdef Layout layout = space.layout
    cdef Stats[real]* stats = space.stats + block
    cdef const Matrices* a = space.operands[<int>MATRIX]
    cdef const Matrices* e = space.operands[<int>DIRECTION]
    cdef Py_ssize_t n = layout.n_rows, side = n * layout.planes, corner = 0
    cdef real* matrices[MAX_WIDTH]
    cdef real* directions[MAX_WIDTH]
    find_matrices(space, MATRIX, block, 0, matrices)
    if direction >= 0:
        find_matrices(space, DIRECTION, block, direction, directions)
        corner = side

    cdef Layout whole = make_layout(False, side + corner, side + corner, 1, width(<double*>NULL))
    cdef vector[double] memory
    memory.resize(6 * whole.size + 4 * whole.row_stride)
    cdef double* x = memory.data()
    cdef ExtendedPlan plan
    plan.closed = x + memory.size() - whole.row_stride
    cdef const real* closed = row_of(space, layout, block, CLOSED_LINES)
    cdef Mask[real] is_generator = stats.conserves_rows | stats.conserves_columns
    cdef double t_re, t_im, sign = -1 if space.settings.conjugates else 1
    cdef Py_ssize_t i, j, at
    cdef int lane
    for lane in range(matrices_per_block(layout, result)):
        if not chosen[lane]:
            continue
        # With a quarter of t's mantissa, the products and their sums cannot overflow.
        t_re, t_im = stats.t_re[lane] / 4.0, stats.t_im[lane] / 4.0
        fill(x, whole.size, 0)
        embed(a, matrices[lane], sign, t_re, t_im, whole, x)
        if corner:
            embed(a, matrices[lane], sign, t_re, t_im, whole, x + entry_at(whole, side, side))
            if not embed(e, directions[lane], 1, t_re, t_im, whole, x + corner):
                continue

        plan.exponent, plan.generator_size = stats.t_exponent[lane] + 2, n
        plan.halvings = extended_halvings(<int>stats.squarings[lane], whole.n_rows)
        plan.left_undone = max(<int>stats.squarings[lane] - space.settings.stop_after, 0)
        plan.by_rows = stats.conserves_rows[lane]
        for i in range(whole.n_rows):
            plan.closed[i] = (is_generator & is_closed(layout, closed, i % n))[lane]
        exponentiate_extended(whole, x, plan, ranges)
        for i in range(side):  # the rows of the imaginary plane follow those of the real one
            for j in range(n):
                at = entry_at(layout, i, j) + lane
                result[at] = <real>x[entry_at(whole, i, corner + j)]
    return 0


cdef bint embed(
    const Matrices* operand, const real* matrix, double sign, double t_re, double t_im,
    Layout whole, double* target,
) noexcept nogil:
    """Write t·(Re A + sign·i·Im A) as a real matrix, and say whether it is finite."""
    cdef Py_ssize_t i, j, n = operand.n_rows
    cdef const real* entry
    cdef double re, im
    for i in range(n):
        for j in range(n):
            entry = matrix + i * operand.row_stride + j * operand.col_stride
            re, im = entry[0], sign * entry[1] if operand.planes == 2 else 0
            re, im = t_re * re - t_im * im, t_re * im + t_im * re
            if not (isfinite(re) and isfinite(im)):
                return False
            target[entry_at(whole, i, j)] = re
            if operand.planes == 2:
                target[entry_at(whole, n + i, n + j)] = re
                target[entry_at(whole, n + i, j)], target[entry_at(whole, i, n + j)] = im, -im
    return True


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
