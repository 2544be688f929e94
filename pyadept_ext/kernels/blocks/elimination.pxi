# Gaussian elimination with partial pivoting, P·A = L·U, in place and in either layout.
#
# It looks left: a column of Packs is untouched until its turn, and then takes all the earlier
# steps at once, in registers. That column is one column of A in lanes, and several in rows.
#
# The pivots are a block of one row. Entry k is the row that step k exchanged with row k.
#
# A kernel that includes this file can call `factor` and then `solve_factored` on its own blocks.

include "substitution.pxi"
include "unrolled.pxi"


cdef enum:
    N_STREAMS = 3  # the next A, B and X


# Memory that is needed next. Each step prefetches a piece, so that it arrives during the work.
cdef struct Stream:
    const char* start
    Py_ssize_t bytes_per_step


cdef Stream NO_STREAMS[N_STREAMS]  # all zero, so nothing is prefetched


cdef void factor(const Layout* layout, real* a, real* pivots, const Stream* streams) noexcept nogil:
    """Replace a block with its factors L and U, and write the pivots."""
    if is_unrolled(layout[0]):
        factor_or_solve_unrolled(layout, a, pivots, streams, NULL, <real*>NULL)
    elif layout.in_lanes and layout.planes == 1:
        eliminate(specialised(layout[0], True, 1), a, pivots, streams, False)
    elif layout.in_lanes:
        eliminate(specialised(layout[0], True, 2), a, pivots, streams, False)
    elif layout.planes == 1:
        eliminate(specialised(layout[0], False, 1), a, pivots, streams, False)
    else:
        eliminate(specialised(layout[0], False, 2), a, pivots, streams, False)


cdef inline void solve_factored(
    Layout layout, real* lu, real* pivots, Layout x_layout, real* x
) noexcept nogil:
    """X ← A⁻¹·X, given what `factor` made of A. If A is in lanes, X must be too."""
    if is_unrolled(layout):
        factor_or_solve_unrolled(&layout, lu, pivots, NULL, &x_layout, x)
    else:
        apply_pivots(layout, pivots, x_layout, x, False)
        solve_triangles(layout, lu, x_layout, x)


cdef inline void apply_pivots(
    Layout layout, const real* pivots, Layout x_layout, real* x, bint any_row
) noexcept nogil:
    """X ← P·X. Elimination never picks an earlier row, but a caller's pivots may name `any_row`."""
    cdef Pack[real] other
    cdef Py_ssize_t k
    for k in range(layout.n_rows):
        other = get_entry(layout, pivots, 0, k)
        exchange_rows(x_layout, x, k, other, layout.in_lanes, 0 if any_row else k + 1)


cdef inline void solve_triangles(
    Layout layout, const real* lu, Layout x_layout, real* x
) noexcept nogil:
    """X ← U⁻¹·L⁻¹·X."""
    substitute_forward(layout, lu, x_layout, x, layout.n_rows, False)
    substitute_backward(layout, lu, x_layout, x, True)


cdef inline void eliminate(
    Layout layout, real* a, real* pivots, const Stream* streams, bint unrolled
) noexcept nogil:
    """Run the n steps of the elimination. If it is `unrolled`, n is a literal, and they inline."""
    cdef Py_ssize_t k, n = layout.n_rows
    cdef Pack[real] pivot_row
    cdef Layout column = layout
    column.n_packs = 1
    for k in range(n):
        prefetch_step(streams, k)
        if k and unrolled:
            substitute_rows(layout, a, column, a + entry_at(layout, 0, k), k, False, 0, n)
        elif k and k % cols_per_pack(layout, a) == 0:
            substitute_forward(layout, a, column, a + entry_at(layout, 0, k), k, False)
        pivot_row = find_pivot(layout, a, k)
        put_entry(layout, pivots, 0, k, pivot_row)
        if unrolled:
            offer_rows(layout, a, k, pivot_row, k + 1)
        else:
            exchange_rows(layout, a, k, pivot_row, layout.in_lanes, k + 1)
        clear_below_pivot(layout, a, k, k % cols_per_pack(layout, a))


cdef inline void prefetch_step(const Stream* streams, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t stream, line, size
    for stream in range(N_STREAMS):
        size = streams[stream].bytes_per_step
        for line in range((size + CACHE_LINE - 1) // CACHE_LINE):
            prefetch(streams[stream].start + k * size + CACHE_LINE * line)


cdef inline Pack[real] find_pivot(Layout layout, const real* a, Py_ssize_t k) noexcept nogil:
    """The first row from k on whose entry in column k is largest. A NaN beats a zero."""
    cdef Pack[real] size, largest = splat(<real>0), row = splat(<real>k), best_row = row
    cdef Py_ssize_t i
    for i in range(k, layout.n_rows):
        size = entry_size(layout, a, i, k)
        best_row = where(size <= largest, best_row, row)
        largest, row = maximum(size, largest), row + <real>1
    return best_row


cdef inline void exchange_rows(
    Layout layout, real* block, Py_ssize_t k, Pack[real] other, bint lanes_differ, Py_ssize_t lowest
) noexcept nogil:
    """Exchange row k with another, which is k itself or lies from `lowest` on."""
    cdef real wanted[MAX_WIDTH + 1]
    cdef Py_ssize_t i, n_wanted = 0
    if not lanes_differ:
        exchange_where(layout, block, k, <Py_ssize_t>other[0], ~no_lane(other))
        return
    if layout.n_packs <= SHORT_ROW_PACKS:
        offer_rows(layout, block, k, other, lowest)
        return

    # Long rows are worth offering only if some lane wants them. Listing those first saves the
    # processor from guessing, row by row, whether there is work.
    for i in range(lowest, layout.n_rows):
        wanted[n_wanted] = i
        n_wanted += any_lane(other == <real>i)
    for i in range(n_wanted):
        exchange_where(layout, block, k, <Py_ssize_t>wanted[i], other == wanted[i])


cdef inline void offer_rows(
    Layout layout, real* block, Py_ssize_t k, Pack[real] other, Py_ssize_t lowest
) noexcept nogil:
    """Exchange row k with another in each lane. Lanes cannot branch, so each selects from all."""
    cdef Pack[real] given, taken, offered, row
    cdef Py_ssize_t _plane, i, j
    for _plane in range(layout.planes):
        for j in range(layout.n_packs):
            taken = given = load(block + pack_at(layout, k, j))
            row = splat(<real>lowest)
            for i in range(lowest, layout.n_rows):
                offered = load(block + pack_at(layout, i, j))
                store(block + pack_at(layout, i, j), where(other == row, given, offered))
                taken, row = where(other == row, offered, taken), row + <real>1
            store(block + pack_at(layout, k, j), taken)
        block += layout.plane_stride


cdef inline void exchange_where(
    Layout layout, real* block, Py_ssize_t k, Py_ssize_t i, Mask[real] chosen
) noexcept nogil:
    cdef Pack[real] upper, lower
    cdef Py_ssize_t _plane, j
    for _plane in range(layout.planes):
        for j in range(layout.n_packs):
            upper, lower = load(block + pack_at(layout, k, j)), load(block + pack_at(layout, i, j))
            store(block + pack_at(layout, k, j), where(chosen, lower, upper))
            store(block + pack_at(layout, i, j), where(chosen, upper, lower))
        block += layout.plane_stride


cdef inline void clear_below_pivot(Layout layout, real* a, Py_ssize_t k, int lane) noexcept nogil:
    """Store the multipliers in column k. In rows, that is one `lane`: update those after it."""
    cdef real* packs = a + entry_at(layout, 0, k - lane)
    cdef Number[real] pivot_row = load_number(layout, packs + pack_at(layout, k, 0))
    cdef Number[real] multiplier, row, updated, pivot = get_number(layout, a, k, k)
    cdef Pack[real] lanes = lane_numbers(a)
    cdef Py_ssize_t i

    # Below a zero pivot all is zero already. Dividing by 1 keeps it so, and the factors valid.
    pivot.re = where(size_of(layout.planes, pivot) == <real>0, splat(<real>1), pivot.re)
    for i in range(k + 1, layout.n_rows):
        multiplier = divide(layout.planes, get_number(layout, a, i, k), pivot)
        if layout.in_lanes:
            row = multiplier
        else:
            row = load_number(layout, packs + pack_at(layout, i, 0))
            row = choose(lanes == <real>lane, multiplier, row)
            updated = minus_product(layout.planes, row, multiplier, pivot_row)
            row = choose(lanes > <real>lane, updated, row)
        store_number(layout, packs + pack_at(layout, i, 0), row)
