"""Batched LU and Cholesky factorizations, determinants and linear solves, a block at a time."""

include "../blocks/basics.pxi"
include "../blocks/elimination.pxi"
include "../blocks/entrywise.pxi"
include "growth.pxi"
include "uneven_rows.pxi"
include "pivoting.pxi"
include "singularity.pxi"
include "sides.pxi"
include "lu.pxi"
include "small_determinant.pxi"
include "determinant.pxi"
include "cholesky.pxi"


# How a solve uses one triangle of each matrix: not at all, with ones on the diagonal, or as it is.
cpdef enum Diagonal:
    UNUSED, UNIT, OWN


cdef struct Settings:
    bint factors  # A becomes LU first
    Diagonal lower, upper
    bint is_cholesky  # the one triangle in use stands for its adjoint too
    bint checks  # for singular matrices, and for given factors that have grown
    Margins margins
    Limits limits
    bint a_in_lanes, x_in_lanes
    bint joins_columns  # items with one column each and the same A are solved as one wide B
    Py_ssize_t repeats  # items in a row with the same A. In lanes, a range must not split them
    Py_ssize_t max_cols  # of B that rows take at a time. Lanes take them all


cdef class SolveKernel(Kernel):
    """A·X = B for operands A, B and X; or for LU, pivots, B and X.

    The errors are functions that build an exception: from an item and whether its factors have
    grown, and from a pivot. With no `singular_error`, a matrix that is refused gives NaN.
    """

    cdef public Settings settings
    cdef public object singular_error, pivot_error

    def set_repeats(self, repeats):
        if self.settings.repeats > 1:  # otherwise the pivots vary, and no matrix is used again
            self.settings.repeats = repeats

    cpdef work(self, list storages, Ranges ranges):
        a, b, x = storages[0], storages[self.n_operands - 2], storages[self.n_operands - 1]
        pivots = storages[1] if self.n_operands == 4 else None
        narrow, wide = (pivots, None) if self.operands[1].scalar == b"i" else (None, pivots)
        if self.operands[0].scalar == b"d":
            solve_batch[double](self, a, narrow, wide, b, x, ranges)
        else:
            solve_batch[float](self, a, narrow, wide, b, x, ranges)


cdef int solve_batch(
    SolveKernel kernel, const real[::1] a, const int[::1] narrow_pivots,
    const double[::1] wide_pivots, const real[::1] b, real[::1] x, Ranges ranges,
) except -1:
    cdef const Settings* settings = &kernel.settings
    cdef Py_ssize_t b_operand = kernel.n_operands - 2, x_operand = kernel.n_operands - 1
    cdef Matrices right = kernel.operands[b_operand]
    cdef Layout layout = layout_for(&kernel.operands[0], settings.a_in_lanes, right.n_rows, &a[0])
    cdef Py_ssize_t n_cols = settings.repeats if settings.joins_columns else right.n_cols
    if not settings.x_in_lanes:
        n_cols = min(n_cols, settings.max_cols)
    cdef Layout x_layout = layout_for(&right, settings.x_in_lanes, n_cols, &a[0])
    cdef Slots[real] space, x_space, spare
    cdef Factors[real] factors
    _owner = reserve_factors(&space, &factors, layout)
    _x_owner = reserve_slots(&x_space, x_layout, 1, 1, 1)
    _spare_owner = reserve_slots(&spare, vector_layout(layout), 1, N_SPARE_VECTORS, 0)
    cdef real* block = factors.lu
    cdef Py_ssize_t limit = matrices_per_block(x_layout, block)
    if settings.joins_columns:
        limit, right.col_stride = n_cols, kernel.inner_stride(b_operand)

    cdef const real* first
    cdef real* b_places[MAX_WIDTH]
    cdef real* x_places[MAX_WIDTH]
    cdef Stream streams[N_STREAMS]
    cdef Py_ssize_t turn, served_from = 0, served_until = 0  # by the matrices in the workspace

    # With A in lanes, each lane holds one factored matrix, and a loop runs over the right-hand
    # sides that broadcast against it. With A in rows, they are taken a block of X at a time.
    cdef Items located, items = no_items()
    items.step = settings.repeats if layout.in_lanes else 1
    with nogil:
        while take_items(ranges, &items, limit):
            is_new = not served_from <= items.start < served_until
            if is_new:
                served_from, served_until = items.start, items.start + (
                    items.count * items.step if layout.in_lanes
                    else settings.repeats - items.start % settings.repeats
                )
            items.count = min(items.count, served_until - items.start)
            located = items
            if settings.joins_columns:  # they must be evenly spaced, and then the first places all
                right.n_cols = items.count = min(items.count, kernel.run_length(items.start))
                x_space.layout, located.count = layout_for(&right, False, right.n_cols, block), 1
            locate_items(kernel, b_operand, b, &located, &b_places[0], width(block))
            locate_items(kernel, x_operand, x, &located, &x_places[0], width(block))

            if is_new:
                first = load_items(kernel, 0, a, &located, layout, block)
                if settings.factors:
                    streams[0] = stream_of(layout, first, 1)
                    streams[1] = stream_of(x_layout, b_places[0], 0)
                    streams[2] = stream_of(x_layout, x_places[0], 0)
                    factor_stably(
                        kernel, a, &located, &layout, &factors, &settings.limits, streams, ranges
                    )
                elif kernel.n_operands == 4:
                    load_pivots(
                        kernel, narrow_pivots, wide_pivots, &located, layout, factors.pivots
                    )
                if settings.checks:
                    check_block(kernel, &items, &layout, &factors, spare.slots)

            for turn in range(items.step):
                if turn:
                    move_to_item(kernel, b_operand, items.start + turn, &b_places[0])
                    move_to_item(kernel, x_operand, items.start + turn, &x_places[0])
                solve_block(
                    kernel, &layout, &factors, &right, &b_places[0], &x_places[0], &x_space, ranges
                )
    return 0


cdef inline int check_block(
    SolveKernel kernel, const Items* items, const Layout* layout, Factors[real]* factors,
    real* spare,
) except -1 nogil:
    """Raise for a singular matrix or for given factors that have grown, or mark it to get NaN."""
    cdef const Settings* settings = &kernel.settings
    cdef const real* a = factors.lu
    cdef Mask[real] is_grown = no_lane(load(a)), is_bad = is_grown, is_wild = is_grown
    cdef Growth[real] growth
    growth.limit = settings.limits.growth
    if settings.lower != UNUSED and settings.upper != UNUSED:
        is_bad = find_singular(layout, a, &settings.margins, spare, &growth)
    elif settings.lower == OWN or settings.upper == OWN:  # never rounded, so only a zero counts
        is_bad = measure_pivots(layout[0], a).smallest == <real>0
    if kernel.n_operands == 4:
        is_wild = ~is_finite(measure_pivots(layout[0], a).largest)  # it could give a plausible 0
        if growth.limit < INFINITY and (growth.is_possible or any_lane(is_wild)):
            is_grown = shows_growth(layout, a, growth.limit)

    is_bad = is_bad | is_grown
    factors.has_refusal = any_lane(is_bad | is_wild)
    if not factors.has_refusal:
        return 0
    factors.is_refused = is_bad | is_wild
    if kernel.singular_error is None or not any_lane(is_bad):
        return 0
    cdef Py_ssize_t item = first_chosen(items, is_bad)
    with gil:
        raise kernel.singular_error(item, is_first(items, is_grown, item))


cdef inline int load_pivots(
    SolveKernel kernel, const int[::1] narrow, const double[::1] wide, const Items* items,
    Layout layout, real* pivots,
) except -1 nogil:
    """Check and copy the caller's pivots, which arrive either as int32 or as float64."""
    cdef Py_ssize_t offsets[MAX_WIDTH]
    cdef Py_ssize_t lane, k, at
    cdef double row
    find_offsets(kernel, 1, items, offsets)
    for lane in range(matrices_per_block(layout, pivots)):
        for k in range(layout.n_rows):
            at = offsets[min(lane, items.count - 1)] + k * kernel.operands[1].col_stride
            row = narrow[at] if kernel.operands[1].scalar == b"i" else wide[at]
            if not 0 <= row < layout.n_rows:
                with gil:
                    raise kernel.pivot_error(row)
            pivots[entry_at(layout, 0, k) + lane] = row
    return 0


cdef inline Py_ssize_t first_chosen(const Items* items, Mask[real] chosen) noexcept nogil:
    """The item in the first lane that is chosen."""
    cdef int lane = 0
    while not chosen[lane]:
        lane += 1
    return items.start + lane * items.step


cdef inline bint is_first(const Items* items, Mask[real] chosen, Py_ssize_t item) noexcept nogil:
    return any_lane(chosen) and first_chosen(items, chosen) == item


cdef inline void move_to_item(
    Kernel kernel, Py_ssize_t operand, Py_ssize_t item, real** places
) noexcept nogil:
    """Advance `places` by one item, so that the first lane points at the matrix of `item`."""
    cdef Py_ssize_t offsets[2]
    cdef int lane
    kernel.locate(operand, item - 1, 2, offsets)
    for lane in range(width(places[0])):
        places[lane] += offsets[1] - offsets[0]


cdef inline Stream stream_of(Layout layout, const real* first, int blocks_ahead) noexcept nogil:
    """Guess where a block's matrices are, for prefetching. A wrong guess costs only time."""
    cdef Py_ssize_t step = matrices_per_block(layout, first) * layout.n_cols * layout.planes
    return Stream(<const char*>(first + blocks_ahead * layout.n_rows * step), step * sizeof(real))
