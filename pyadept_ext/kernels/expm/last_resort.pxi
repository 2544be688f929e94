# Finding the results that overflowed, lost something to underflow, or drifted, and handing their
# matrices to extended.pxi.
#
# That is slow and rare, so it knows only one case, a real matrix of doubles in rows. A complex
# matrix becomes [[Re A, −Im A], [Im A, Re A]], and a derivative becomes [[A, E], [0, A]].

from libc.math cimport isfinite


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
    if not any_lane(is_generator(stats)):
        return is_lost
    # In balanced units a closed line does not sum to 1, so only the extended range can conserve it.
    return is_lost | (is_generator(stats) & (stats.is_balanced | has_drifted(space, block, result)))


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
            plan.closed[i] = (is_generator(stats) & is_closed(layout, closed, i % n))[lane]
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
