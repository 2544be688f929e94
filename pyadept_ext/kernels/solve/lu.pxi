# LU factors for the caller to keep. They have no place for scales or for exchanges of columns.

cdef class FactorKernel(Kernel):
    """P·A = L·U for operands A, LU and pivots.

    `error` is as for CholeskyKernel. Without it, factors out of range are stored as they are.
    """

    cdef public bint in_lanes
    cdef public Limits limits
    cdef public object error

    cpdef work(self, list storages, Ranges ranges):
        a, lu, pivots = storages
        if self.operands[0].scalar == b"d":
            factor_batch[double](self, a, lu, pivots, ranges)
        else:
            factor_batch[float](self, a, lu, pivots, ranges)


cdef int factor_batch(
    FactorKernel kernel, const real[::1] a, real[::1] lu, int[::1] pivots, Ranges ranges
) except -1:
    cdef Py_ssize_t lane, k, n = kernel.operands[0].n_rows
    cdef Layout layout = layout_for(&kernel.operands[0], kernel.in_lanes, n, &a[0])
    cdef Slots[real] space
    cdef Factors[real] factors
    _owner = reserve_factors(&space, &factors, layout)
    cdef real* block = factors.lu

    cdef Mask[real] has_lost
    cdef Py_ssize_t offsets[MAX_WIDTH]
    cdef Stream streams[N_STREAMS]
    streams[1] = streams[2] = Stream(NULL, 0)
    cdef Items items = no_items()
    with nogil:
        while take_items(ranges, &items, matrices_per_block(layout, block)):
            streams[0] = stream_of(layout, load_items(kernel, 0, a, &items, layout, block), 1)
            has_lost = factor_and_check(
                kernel, a, &items, &layout, &factors, &kernel.limits, streams
            )
            if any_lane(has_lost):
                has_lost = factor_by_even_rows(kernel, a, &items, &layout, &factors, has_lost)
            has_lost = has_lost | is_too_large(kernel, a, &items, &layout, &factors)
            if any_lane(has_lost) and kernel.error is not None:
                with gil:
                    raise kernel.error(first_chosen(&items, has_lost), True)
            streams[1] = stream_of(layout, store_items(kernel, 1, lu, &items, layout, block), 1)
            find_offsets(kernel, 2, &items, offsets)
            for lane in range(items.count):
                for k in range(n):
                    pivots[offsets[lane] + k] = <int>factors.pivots[entry_at(layout, 0, k) + lane]
    return 0


cdef Mask[real] factor_by_even_rows(
    Kernel kernel, const real[::1] a, const Items* items, const Layout* given,
    Factors[real]* factors, Mask[real] chosen,
) noexcept nogil:
    """Factor D·A in the chosen lanes, and take D out again. Find where L cannot hold the result."""
    cdef Layout layout = given[0]
    cdef Pack[real] own, shift
    cdef Number[real] x
    cdef Py_ssize_t i, j
    load_items(kernel, 0, a, items, layout, factors.lu)
    scale_rows(given, factors, no_lane(splat(<real>0)), chosen, 0)
    factor(given, factors.lu, factors.pivots, NO_STREAMS)
    copy_in_pivot_order(kernel, a, items, given, factors)
    for i in range(layout.n_rows):
        own = exponent_of(largest_in_row(layout, factors.copy, i, factors.weights))
        own = where(chosen, own, splat(<real>0))
        put_entry(layout, factors.shifts, 0, i, own)
        for j in range(layout.n_cols):
            shift = own - get_entry(layout, factors.shifts, 0, j) if j < i else own
            x = get_number(layout, factors.lu, i, j)
            x = make_number(times_power_of_two(x.re, shift), times_power_of_two(x.im, shift))
            put_number(layout, factors.lu, i, j, x)
    cdef Mask[real] has_lost = has_lost_entries(given, factors.copy, factors.lu, factors.lu)
    return chosen & (has_lost | ~is_finite(largest_part(layout, factors.lu)))


cdef inline Mask[real] is_too_large(
    FactorKernel kernel, const real[::1] a, const Items* items, const Layout* layout,
    const Factors[real]* factors,
) noexcept nogil:
    """Find where a finite A has made U overflow, with no such growth as a solve would refuse."""
    cdef Mask[real] is_wild = ~is_finite(measure_pivots(layout[0], factors.lu).largest)
    if not any_lane(is_wild):
        return is_wild
    load_items(kernel, 0, a, items, layout[0], factors.copy)
    cdef Pack[real] largest = largest_part(layout[0], factors.copy)
    return is_wild & is_finite(largest) & ~is_finite(largest * <real>kernel.limits.row_growth)
