# Keeping the exponential of a Markov generator stochastic, as pyadept/reference/generators.py does.
#
# Each squaring doubles the error in a row's sum, so after 53 of them no digit would be left. A
# *line* is a row or a column. It is *closed* if it sums to zero, and so do all that it leads to.

# Whose closed lines are columns, and whose are rows.
cdef cppclass ClosedLines[T]:
    Mask[T] columns, rows


cdef enum:
    CLOSED = 1
    NEWLY_OPEN = 0  # the lines that lead to it have yet to be opened
    OPEN = -1


cdef inline ClosedLines[real] find_closed_lines(
    Layout layout, real* a, real roundoffs, real* closed, real* is_nonzero, real* spare
) noexcept nogil:
    """Mark each matrix's closed rows in the row `closed`, or its columns if those hold more rates.

    `is_nonzero` is a spare block, and `spare` has room for three rows.
    """
    cdef real* diagonal = spare
    cdef real* lines = spare + layout.row_stride
    cdef real* counts = spare + 2 * layout.row_stride
    cdef Pack[real] allowed, miss, held, most_held = splat(<real>0)
    cdef Mask[real] is_better
    cdef ClosedLines[real] found
    cdef Py_ssize_t k, at
    cdef int by_rows
    found.rows = found.columns = no_lane(most_held)
    take_diagonal(layout, a, diagonal)
    for k in range(layout.plane_stride // width(a)):
        store(is_nonzero + k * width(a), zero_or_one(load(a + k * width(a)) != <real>0))
    for by_rows in range(1, -1, -1):
        sum_lines(layout, a, by_rows, lines)
        sum_lines(layout, is_nonzero, by_rows, counts)
        for k in range(layout.n_packs):
            at = pack_at(layout, 0, k)
            allowed = (root(load(counts + at)) * <real>2 + roundoffs) * roundoff(a)
            miss = magnitude(load(lines + at) + load(diagonal + at))
            store(lines + at, zero_or_one(miss <= allowed * magnitude(load(diagonal + at))))
        if not any_lane(rates_held(layout, lines, counts) > most_held):
            continue  # following the leaks could only lower that count
        follow_leaks(layout, layout if by_rows else transposed_layout(layout), a, lines)

        held = rates_held(layout, lines, counts)
        is_better, most_held = held > most_held, held
        for k in range(layout.n_packs):
            at = pack_at(layout, 0, k)
            store(closed + at, where(is_better, load(lines + at), load(closed + at)))
        if by_rows:
            found.rows = is_better
        else:
            found.rows, found.columns = found.rows & ~is_better, is_better
    put_diagonal(layout, a, diagonal)
    return found


cdef inline Mask[real] is_closed(Layout layout, const real* lines, Py_ssize_t i) noexcept nogil:
    return get_entry(layout, lines, 0, i) == <real>CLOSED


cdef inline Pack[real] rates_held(
    Layout layout, const real* lines, const real* counts
) noexcept nogil:
    cdef Pack[real] total = splat(<real>0)
    cdef Py_ssize_t i
    for i in range(layout.n_rows):
        total = total + get_entry(layout, counts, 0, i) * zero_or_one(is_closed(layout, lines, i))
    return total


cdef void follow_leaks(Layout layout, Layout view, const real* a, real* lines) noexcept nogil:
    """Open each line that leads to an open one. In the `view` of A, the lines are rows."""
    cdef Mask[real] is_new, leads_there
    cdef Py_ssize_t i, j
    cdef bint has_changed = True
    while has_changed:
        has_changed = False
        for i in range(layout.n_rows):
            is_new = get_entry(layout, lines, 0, i) == <real>NEWLY_OPEN
            if not any_lane(is_new):
                continue
            has_changed = True
            mark_line(layout, lines, i, is_new, OPEN)
            for j in range(layout.n_rows):
                leads_there = is_new & (get_entry(view, a, j, i) != <real>0)
                mark_line(layout, lines, j, leads_there & is_closed(layout, lines, j), NEWLY_OPEN)


cdef inline void mark_line(
    Layout layout, real* lines, Py_ssize_t i, Mask[real] chosen, int mark
) noexcept nogil:
    put_entry(layout, lines, 0, i, where(chosen, splat(<real>mark), get_entry(layout, lines, 0, i)))


cdef Pack[real] common_sign(Layout layout, real* a, real* diagonal) noexcept nogil:
    """Return 1 or −1 where A is real and no entry off its diagonal has the other sign, or 0."""
    cdef Pack[real] zero = splat(<real>0), lowest = zero, highest = zero, imaginary = zero
    cdef Py_ssize_t k, at
    take_diagonal(layout, a, diagonal)
    for k in range(layout.plane_stride // width(a)):
        at = k * width(a)
        lowest, highest = minimum(lowest, load(a + at)), maximum(highest, load(a + at))
        if layout.planes == 2:
            imaginary = maximum(imaginary, magnitude(load(a + at + layout.plane_stride)))
    put_diagonal(layout, a, diagonal)
    cdef Pack[real] sign = (
        zero_or_one(anywhere(layout, highest > zero)) - zero_or_one(anywhere(layout, lowest < zero))
    )
    return where(anywhere(layout, imaginary > zero), zero, sign)


cdef inline void conserve(
    Layout layout, real* g, const real* d, const real* closed, bint by_rows, Mask[real] chosen,
    real* diagonal, real* factors,
) noexcept nogil:
    """Make each closed line of G + diag(d) sum to 1, in the chosen matrices.

    Where d is 1, the diagonal of G becomes minus the rest of the line, which keeps a small chance
    of leaving exact. Where d is 0 that would cancel, so the line is divided by its sum.
    `diagonal` and `factors` are spare rows.
    """
    cdef Pack[real] rest, own, factor, one = splat(<real>1)
    cdef Mask[real] has_identity, is_kept
    cdef Py_ssize_t i, k, at
    take_diagonal(layout, g, diagonal)
    sum_lines(layout, g, by_rows, factors)
    for k in range(layout.n_packs):
        at = pack_at(layout, 0, k)
        rest, own, has_identity = load(factors + at), load(diagonal + at), load(d + at) > <real>0
        is_kept = chosen & (load(closed + at) == <real>CLOSED)
        store(diagonal + at, where(is_kept & has_identity, -rest, own))
        store(factors + at, one / where(is_kept & ~has_identity, rest + own, one))
    put_diagonal(layout, g, diagonal)
    for i in range(layout.n_rows):
        factor = get_entry(layout, factors, 0, i)
        for k in range(layout.n_packs):
            at = pack_at(layout, i, k)
            store(g + at, load(g + at) * (factor if by_rows else load(factors + k * width(g))))


cdef inline void sum_lines(Layout layout, const real* a, bint by_rows, real* sums) noexcept nogil:
    """Write the sums of the real parts to a row. Both layouts add in the same order."""
    cdef Pack[real] part, total
    cdef Py_ssize_t i, k
    cdef int lane, n_lanes = width(a)
    if not by_rows:
        sum_columns(layout, a, sums)
        return
    fill(sums, layout.row_stride, 0)
    for i in range(layout.n_rows):
        if layout.in_lanes:
            total = splat(<real>0)
            for lane in range(min(n_lanes, layout.n_cols)):  # the lane that it would be in rows
                part, k = load(a + entry_at(layout, i, lane)), lane + n_lanes
                while k < layout.n_cols:
                    part, k = part + load(a + entry_at(layout, i, k)), k + n_lanes
                total = total + part
            store(sums + i * n_lanes, total)
        else:
            part = splat(<real>0)
            for k in range(layout.n_packs):
                part = part + load(a + pack_at(layout, i, k))
            for lane in range(n_lanes):
                sums[i] += part[lane]


cdef inline void sum_columns(Layout layout, const real* a, real* sums) noexcept nogil:
    """Add up in runs of 16 rows. One long run of equal rates would err by more than a leak."""
    cdef Pack[real] part, total
    cdef Py_ssize_t first, i, k
    for k in range(layout.n_packs):
        total = splat(<real>0)
        for first in range(0, layout.n_rows, 16):
            part = splat(<real>0)
            for i in range(first, min(first + 16, layout.n_rows)):
                part = part + load(a + pack_at(layout, i, k))
            total = total + part
        store(sums + k * width(a), total)


cdef inline void take_diagonal(Layout layout, real* a, real* row) noexcept nogil:
    """Move the real parts of the diagonal to a row, and leave zeros."""
    cdef Py_ssize_t i
    store(row + pack_at(layout, 0, layout.n_packs - 1), splat(<real>0))  # the padding
    for i in range(layout.n_rows):
        put_entry(layout, row, 0, i, get_entry(layout, a, i, i))
        put_entry(layout, a, i, i, splat(<real>0))


cdef inline void put_diagonal(Layout layout, real* a, const real* row) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(layout.n_rows):
        put_entry(layout, a, i, i, get_entry(layout, row, 0, i))
