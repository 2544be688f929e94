# Inspecting a block: finding its special cases, balancing it, and taking its scale and its norm.

cdef enum:
    MODEST_EXPONENT = 16  # up to here A³ is far from overflow, so Â can be A itself


cdef inline void inspect(
    Workspace[real]* space, Layout layout, Py_ssize_t block, real* a
) noexcept nogil:
    """Measure each matrix A in a block, and replace it with Â.

    A matrix whose result needs no series, because it is diagonal or not finite, becomes zero.
    """
    cdef Stats[real]* stats = space.stats + block
    cdef Pack[real] largest = largest_part(layout, a)
    cdef Mask[real] needs_no_series, is_modest
    cdef Py_ssize_t im = layout.plane_stride

    stats.is_not_finite = ~is_finite(largest)
    find_triangles(layout, a, stats)
    stats.is_spread = stats.is_balanced = no_lane(largest)
    stats.has_power_norms = stats.has_floor = stats.has_cubic_floor = stats.has_line_sums = False
    stats.allows_short_paths = stats.depends_on_t = False
    stats.shrinkage, stats.cubic_floor = splat(<real>1), splat(<real>0)
    if any_lane(stats.is_triangular | stats.is_not_finite):
        copy_diagonal(layout, a, row_of(space, layout, block, DIAGONAL_RE))
        if layout.planes == 2:
            copy_diagonal(layout, a + im, row_of(space, layout, block, DIAGONAL_IM))
        needs_no_series = stats.is_not_finite
        if not has(space, DIRECTION):
            needs_no_series = needs_no_series | stats.is_diagonal
        overwrite(layout, a, needs_no_series, 0)
        largest = where(needs_no_series, splat(<real>0), largest)

    if has(space, TIME) or any_lane(largest >= <real>space.settings.balance_above):
        largest = balance_if_needed(space, layout, block, a, largest)

    stats.exponent = exponent_of(largest)
    if not has(space, TIME):
        is_modest = magnitude(stats.exponent) <= <real>MODEST_EXPONENT
        stats.exponent = where(is_modest, splat(<real>0), stats.exponent)
    stats.largest = largest * power_of_two(-stats.exponent)
    if any_lane(stats.exponent != <real>0):
        scale(layout.size, a, power_of_two(-stats.exponent), a)
    stats.norm = one_norm(layout, a, row_of(space, layout, block, SPARE_SUMS))


cdef inline void find_triangles(Layout layout, const real* a, Stats[real]* stats) noexcept nogil:
    if layout.n_rows > 1 and not any_lane(
        (entry_size(layout, a, 0, 1) == <real>0) | (entry_size(layout, a, 1, 0) == <real>0)
    ):
        stats.has_upper = stats.has_lower = ~no_lane(load(a))  # two entries settle a dense matrix
    else:
        scan_triangles(layout, a, stats)
    stats.is_triangular = ~stats.has_upper | ~stats.has_lower
    stats.is_diagonal = ~stats.has_upper & ~stats.has_lower


cdef void scan_triangles(Layout layout, const real* a, Stats[real]* stats) noexcept nogil:
    cdef Pack[real] columns, zero = splat(<real>0)
    cdef Mask[real] is_nonzero, has_upper = no_lane(zero), has_lower = no_lane(zero)
    cdef Py_ssize_t i, k, _plane
    for _plane in range(layout.planes):
        for i in range(layout.n_rows):
            for k in range(layout.n_packs):
                columns = columns_of(layout, a, k)
                is_nonzero = load(a + pack_at(layout, i, k)) != zero
                has_upper = has_upper | (is_nonzero & (columns > <real>i))
                has_lower = has_lower | (is_nonzero & (columns < <real>i))
        a += layout.plane_stride
    stats.has_upper, stats.has_lower = anywhere(layout, has_upper), anywhere(layout, has_lower)


cdef Structure find_structure(Workspace[real]* space) noexcept nogil:
    """Find what the polynomials of t·A have in common, for one matrix in rows."""
    cdef const real* a = block_in(space, space.layout, powers_slot(space), 0)
    if space.stats.is_triangular[0]:
        return LOWER_TRIANGULAR if space.stats.has_lower[0] else UPPER_TRIANGULAR
    if is_mirrored(&space.layout, a, SYMMETRIC):
        return SYMMETRIC
    if space.stats.t_im[0] == 0 and is_mirrored(&space.layout, a, HERMITIAN):
        return HERMITIAN
    return GENERAL


cdef Mask[real] has_link_below(Layout layout, const real* a, Pack[real] limit) noexcept nogil:
    """Find the matrices that have a nonzero entry off the diagonal that is below the limit."""
    cdef Pack[real] size
    cdef Mask[real] is_link, found = no_lane(limit)
    cdef Py_ssize_t i, k
    for i in range(layout.n_rows):
        for k in range(layout.n_packs):
            size = larger_part(layout, a + pack_at(layout, i, k))
            is_link = (size > <real>0) & (columns_of(layout, a, k) != <real>i)
            found = found | (is_link & (size < limit))
    return anywhere(layout, found)


cdef Pack[real] balance_if_needed(
    Workspace[real]* space, Layout layout, Py_ssize_t block, real* a, Pack[real] largest
) noexcept nogil:
    """Replace A with D⁻¹·A·D where scaling A would lose its small entries to underflow.

    A small diagonal entry is no reason, since no large factor can magnify its loss.
    Return the largest part of each matrix afterwards.
    """
    cdef Stats[real]* stats = space.stats + block
    cdef Pack[real] size, too_small = largest * <real>space.settings.balance_below
    cdef Mask[real] is_spread = has_link_below(layout, a, too_small)
    if not any_lane(is_spread):
        return largest
    stats.depends_on_t = True
    size = largest * stats.t_size * power_of_two(stats.t_exponent)
    is_spread = is_spread & (size >= <real>space.settings.balance_above)
    stats.is_spread = is_spread

    cdef real* d = row_of(space, layout, block, BALANCE)
    cdef real* trial = block_in(space, layout, LEFT, block)
    find_balance(space, a, stats.t_exponent, is_spread, trial, d)
    apply_balance(layout, a, d, 1, is_spread, trial)
    size = largest_part(layout, trial)
    stats.is_balanced = is_spread & (size <= largest * <real>0.5)
    apply_balance(layout, a, d, 1, stats.is_balanced, a)
    return where(stats.is_balanced, size, largest)


cdef void find_balance(
    Workspace[real]* space, const real* a, Pack[real] t_exponent, Mask[real] chosen, real* logs,
    real* d,
) noexcept nogil:
    """Find D by Osborne's iteration on the exponents of t·A, as reference.scaling.balance does."""
    cdef Layout layout = space.layout
    cdef Pack[real] size, row, column, d_i, d_j, step, zero = splat(<real>0)
    cdef Py_ssize_t i, j, _
    cdef bint changed
    for i in range(layout.n_rows):
        for j in range(layout.n_rows):
            size = entry_size(layout, a, i, j)
            size = where(size > zero, exponent_of(size) + t_exponent, splat(<real>-INFINITY))
            put_entry(layout, logs, i, j, size)

    fill(d, layout.row_stride, 0)
    for _ in range(space.settings.max_balancing_sweeps):
        changed = False
        for i in range(layout.n_rows):
            row, column, d_i = zero, zero, get_entry(layout, d, 0, i)
            for j in range(layout.n_rows):
                d_j = get_entry(layout, d, 0, j)
                row = maximum(row, get_entry(layout, logs, i, j) + d_j - d_i)
                size = get_entry(layout, logs, j, i) + d_i - d_j
                column = maximum(column, size)
            step = where(chosen, truncate((row - column) * <real>0.5), zero)
            put_entry(layout, d, 0, i, d_i + step)
            changed |= any_lane(step != zero)
        if not changed:
            return


cdef void apply_balance(
    Layout layout, const real* source, const real* d, double sign, Mask[real] chosen, real* target
) noexcept nogil:
    """Multiply entry (i, j) of the chosen matrices by 2**(sign·(d[j] − d[i])), which is exact."""
    cdef Pack[real] shift
    cdef Py_ssize_t i, k, plane, at
    for i in range(layout.n_rows):
        for k in range(layout.n_packs):
            shift = load(d + pack_at(layout, 0, k)) - get_entry(layout, d, 0, i)
            shift = where(chosen, shift * <real>sign, splat(<real>0))
            for plane in range(layout.planes):
                at = pack_at(layout, i, k) + plane * layout.plane_stride
                store(target + at, times_power_of_two(load(source + at), shift))
