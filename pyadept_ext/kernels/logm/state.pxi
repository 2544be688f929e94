# The workspace, and the steps on whole slots that the algorithms are written in.
#
# Lanes cannot branch, so a loop runs until its slowest matrix is done. The others keep their
# values meanwhile, which gives each matrix the same bits in any company.

cdef enum:
    GROUP = 4  # a series is summed this many terms at a time
    MAX_GROUPS = 12
    VARIANCE_ROUNDOFFS = 256  # the most that a covariance's root may cost one of its variances


# The fields from `root_series` on are those of core.roots.Limits.
cdef struct Settings:
    bint in_lanes, takes_logarithm
    double root_series[GROUP * MAX_GROUPS]
    double log_series[GROUP * MAX_GROUPS]
    double reach[MAX_GROUPS]
    double residual, cancellation, condition, gain
    int steps, corrections, roots


cdef enum Slot:
    INPUT, RESULT
    RADICAND  # the root of INPUT that the logarithm has come to
    PARTNER  # Z, which tends to the inverse root while RESULT, Y, tends to the root
    POWER_1, POWER_2, POWER_3, POWER_4
    SUM, SPARE
    N_SLOTS
    # No series is in hand during a step of an iteration, so these share its slots.
    INVERSE = POWER_1
    PARTNER_INVERSE = POWER_2
    CORRECTION = POWER_3


cdef enum Row:
    PIVOTS, COLUMN_SUMS, N_ROWS


# What the report counts, in the order of core.roots.COUNTS.
cdef enum Count:
    ROOTS, STEPS, CORRECTIONS, TERMS, PRODUCTS, SOLVES, N_COUNTS


cdef cppclass Workspace[T](Slots[T]):
    const Settings* settings
    T counts[<int>N_COUNTS * MAX_WIDTH]  # each Count, for each lane


cdef inline real* slot(Workspace[real]* space, Slot which) noexcept nogil:
    return block_in(space, space.layout, which, 0)


cdef inline real* row(Workspace[real]* space, Row which) noexcept nogil:
    return space.rows + <int>which * space.layout.row_stride


cdef inline void tally(
    Workspace[real]* space, Count count, Mask[real] chosen, double amount
) noexcept nogil:
    cdef real* counts = &space.counts[<int>count * MAX_WIDTH]
    store(counts, load(counts) + zero_or_one(chosen) * <real>amount)


cdef void assign(
    Workspace[real]* space, Slot target, Pack[real] weight, Slot source, double shift
) noexcept nogil:
    """target = weight·source + shift·I."""
    scale(space.layout.size, slot(space, source), weight, slot(space, target))
    if shift:
        add_to_diagonal(space.layout, slot(space, target), splat(<real>shift))


cdef inline void copy_slot(Workspace[real]* space, Slot target, Slot source) noexcept nogil:
    assign(space, target, splat(<real>1), source, 0)


cdef void blend(
    Workspace[real]* space, Mask[real] chosen, Pack[real] own_weight, Slot target,
    Pack[real] weight, Slot source,
) noexcept nogil:
    """target = own_weight·target + weight·source, in the chosen matrices."""
    cdef real* x = slot(space, target)
    cdef real* y = slot(space, source)
    cdef Py_ssize_t _
    for _ in range(space.layout.size // width(x)):
        store(x, where(chosen, multiply_add(own_weight, load(x), weight * load(y)), load(x)))
        x, y = x + width(x), y + width(x)


cdef void divide_by_spare(Workspace[real]* space, Slot target) noexcept nogil:
    """target = SPARE⁻¹·target, which destroys SPARE."""
    cdef real* lu = slot(space, SPARE)
    factor(&space.layout, lu, row(space, PIVOTS), NO_STREAMS)
    solve_factored(space.layout, lu, row(space, PIVOTS), space.layout, slot(space, target))


cdef inline void set_identity(Workspace[real]* space, Slot target) noexcept nogil:
    fill(slot(space, target), space.layout.size, 0)
    add_to_diagonal(space.layout, slot(space, target), splat(<real>1))


cdef void invert(Workspace[real]* space, Slot source, Slot target) noexcept nogil:
    copy_slot(space, SPARE, source)
    set_identity(space, target)
    divide_by_spare(space, target)


cdef inline Pack[real] largest_column_sum(
    Workspace[real]* space, Slot which, bint is_weighted
) noexcept nogil:
    """The 1-norm, with |Re x| + |Im x| for |x|, or infinity if there is a NaN.

    Unweighted, it leaves the sums in COLUMN_SUMS. Weighted, it multiplies row i by the i-th.
    """
    cdef Layout layout = space.layout
    cdef real* block = slot(space, which)
    cdef real* sums = row(space, COLUMN_SUMS)
    cdef Pack[real] size, total, largest = splat(<real>0)
    cdef Py_ssize_t i, k
    for k in range(layout.n_packs):
        total = splat(<real>0)
        for i in range(layout.n_rows):
            size = size_of(layout.planes, load_number(layout, block + pack_at(layout, i, k)))
            total = total + (size * get_entry(layout, sums, 0, i) if is_weighted else size)
        if not is_weighted:
            store(sums + pack_at(layout, 0, k), total)
        largest = maximum(largest, minimum(total, splat(<real>INFINITY)))
    return largest if layout.in_lanes else max_across(largest)


cdef Pack[real] norm(Workspace[real]* space, Slot which) noexcept nogil:
    return largest_column_sum(space, which, False)


cdef Pack[real] square_bound(Workspace[real]* space, Slot which) noexcept nogil:
    """‖|X|·|X|‖, which is what ‖X²‖ would be if nothing cancelled."""
    norm(space, which)
    return largest_column_sum(space, which, True)


cdef Pack[real] mean_eigenvalue(Workspace[real]* space, Slot which) noexcept nogil:
    """The real part of the trace, over n."""
    cdef Pack[real] total = splat(<real>0)
    cdef Py_ssize_t i
    for i in range(space.layout.n_rows):
        total = total + get_entry(space.layout, slot(space, which), i, i)
    return total / <real>space.layout.n_rows
