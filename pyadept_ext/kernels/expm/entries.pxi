# Raising the plan until every entry is right, however small. pyadept/reference/small_entries.py
# explains the rule, and pyadept/core/small_entries.py makes its tables.
#
# Either of two arguments can show that a plan is enough:
#   paths:  it has terms to spare on the longest path that an n×n matrix can have;
#   floor:  its truncation error is negligible even beside the smallest entry of the result.

cdef inline Pack[real] choose_rung(
    Workspace[real]* space, Layout layout, Py_ssize_t block
) noexcept nogil:
    """Return the index of the cheapest scheme that is enough for each matrix, or of the last."""
    cdef const Settings* settings = space.settings
    cdef Stats[real]* stats = space.stats + block
    cdef Pack[real] zero = splat(<real>0), rung = zero, shrinkage = splat(<real>1), cubic = zero
    if not settings.plans_for_entries:
        return rung_by_norm(settings, stats)
    if layout.n_rows > settings.entries.powers_first_above:
        measure_floor(space, layout, block)
        if stats.floor[0] == 0:
            measure_cubic_floor(space, block, zero)
            shrinkage, cubic = stats.shrinkage, stats.cubic_floor

    cdef Pack[real] norm = stats.true_norm
    cdef Mask[real] is_enough, is_in_doubt
    cdef int k
    for k in range(last_rung(settings)):
        is_enough = norm <= <real>path_limits(space, stats)[k]
        is_in_doubt = ~is_enough & (norm <= <real>settings.rungs[k].theta)
        if any_lane(is_in_doubt):
            measure_floor(space, layout, block)
            is_in_doubt = is_in_doubt & is_below_floor(
                space, stats, &settings.rungs[k], zero, shrinkage, cubic
            )
        rung = where(is_enough | is_in_doubt, rung, splat(<real>(k + 1)))
    return rung


cdef inline void add_squarings_for_entries(
    Workspace[real]* space, Layout layout, Py_ssize_t block
) noexcept nogil:
    """Raise the squarings of the last scheme until one of the two arguments holds.

    Each measurement can only lower the count, so it is made only when a matrix is still short.
    """
    cdef Stats[real]* stats = space.stats + block
    cdef const Rung* top = &space.settings.rungs[last_rung(space.settings)]
    cdef Pack[real] by_paths = maximum(stats.squarings_by_norm, squarings_by_paths(space, stats))
    cdef Mask[real] is_short = stats.squarings < by_paths
    while any_lane(is_short):
        measure_floor(space, layout, block)
        is_short = (stats.squarings < by_paths) & ~is_below_floor(
            space, stats, top, stats.squarings, stats.shrinkage, stats.cubic_floor
        )
        if stats.has_cubic_floor:
            stats.squarings = stats.squarings + zero_or_one(is_short)
        elif any_lane(is_short):
            measure_cubic_floor(space, block, stats.squarings)


cdef inline void add_squarings_for_diagonal(
    Workspace[real]* space, Layout layout, Py_ssize_t block
) noexcept nogil:
    """Halve X until the real parts of its diagonal neither cancel in the series nor crowd it."""
    cdef Stats[real]* stats = space.stats + block
    cdef const EntryRules* rules = &space.settings.entries
    cdef const real* a = block_in(space, layout, powers_slot(space), block)
    cdef Pack[real] rate, largest = splat(<real>0)
    cdef Py_ssize_t i
    for i in range(layout.n_rows):
        rate = get_entry(layout, a, i, i) * stats.t_re
        if layout.planes == 2:
            rate = rate - get_entry(layout, a + layout.plane_stride, i, i) * stats.t_im
        largest = maximum(largest, magnitude(rate))
    largest = largest * power_of_two(stats.exponent + stats.t_exponent - stats.squarings)
    cdef Mask[real] is_long = stats.true_norm > <real>rules.crowded_above
    if any_lane(is_long):
        stats.is_crowded = is_long & has_crowded_sums(space, block)
        largest = where(is_long, largest + largest, largest)
        largest = where(stats.is_crowded, largest * <real>(1 << rules.crowded_halvings), largest)
    cdef real limit = rules.largest_diagonal
    while any_lane(largest > limit):
        stats.squarings = stats.squarings + zero_or_one(largest > limit)
        largest = largest * <real>0.5


cdef inline bint has_short_paths(Stats[real]* stats) noexcept nogil:
    """Say whether only short paths count, because t·A is complex or has rates of both signs."""
    return stats.allows_short_paths and (stats.sign[0] == 0 or stats.t_im[0] != 0)


cdef inline const double* path_limits(Workspace[real]* space, Stats[real]* stats) noexcept nogil:
    if has_short_paths(stats):
        return space.settings.entries.short_limits.const_data()
    return space.settings.entries.limits.const_data()


cdef inline Pack[real] squarings_by_paths(
    Workspace[real]* space, Stats[real]* stats
) noexcept nogil:
    """Count the limits of the last scheme that each norm exceeds."""
    cdef const double* limit = path_limits(space, stats) + last_rung(space.settings)
    cdef Pack[real] norm = stats.true_norm, count = splat(<real>0)
    while any_lane(norm > <real>limit[0]):  # the table ends with infinity
        count = count + zero_or_one(norm > <real>limit[0])
        limit += 1
    return count


cdef inline Mask[real] is_below_floor(
    Workspace[real]* space, Stats[real]* stats, const Rung* rung, Pack[real] squarings,
    Pack[real] shrinkage, Pack[real] cubic_floor,
) noexcept nogil:
    """Say whether a plan's truncation error is within the budget of the smallest entry.

    Errors are in roundoffs of the largest entry of X = t·A / 2**squarings. By the definition of
    theta, that is 1 at ‖X‖ = theta, and it falls like ‖Xᵐ‖.
    """
    cdef const EntryRules* rules = &space.settings.entries
    cdef real theta = rung.theta
    cdef int m = rung.degree
    cdef Pack[real] x = scaled_norm(stats, squarings), ratio = x * (1 / theta)
    cdef Pack[real] floor = maximum(cubic_floor * x * x, stats.floor)
    cdef Pack[real] least = splat(<real>rules.least_budget)

    # The 2**squarings time slices add up their errors, so each has only its share of the budget.
    cdef Pack[real] budget = maximum(least * power_of_two(-squarings), x * <real>rules.budget)
    cdef Pack[real] error = whole_power(ratio, m) * whole_power(shrinkage, m // 3)
    cdef Mask[real] has_floor = maximum(cubic_floor, stats.floor) > <real>0
    if not has(space, DIRECTION):
        return has_floor & (error <= budget * floor)

    # The derivative's theta has shrunk, which leaves the exponential a factor m + 1 to spare. The
    # derivative itself has a path on each side of E, so its floor is ∫ τ·(1 − τ) dτ = 1/6 of the
    # square. Its error is an average over the slices, and has the whole budget.
    cdef Mask[real] holds = has_floor & (error <= budget * floor * <real>(m + 1))
    budget = maximum(least, stats.true_norm * <real>rules.budget)
    error = whole_power(ratio, m - 2) * whole_power(shrinkage, (m - 2) // 3)
    return holds & (error <= budget * floor * floor * <real>(theta * theta / 6))


cdef inline void measure_floor(
    Workspace[real]* space, Layout layout, Py_ssize_t block
) noexcept nogil:
    """Find the smallest entry of A off the diagonal, as a share of the largest."""
    cdef Stats[real]* stats = space.stats + block
    cdef real* a = block_in(space, layout, powers_slot(space), block)
    if stats.has_floor:
        return
    stats.has_floor = True
    stats.floor = share_of_largest(smallest_off_diagonal(layout, a, stats), stats)
    if layout.n_rows > space.settings.entries.all_paths_up_to and stats.floor[0] == 0:
        stats.sign = common_sign(layout, a, row_of(space, layout, block, SPARE_DIAGONAL))
        stats.allows_short_paths = not any_lane(
            has_link_below(layout, a, stats.largest * <real>space.settings.entries.weak_link)
        )


cdef void measure_cubic_floor(
    Workspace[real]* space, Py_ssize_t block, Pack[real] squarings
) noexcept nogil:
    """Find the floor that |X| + |X²|/2 + |X³|/6 gives, which reaches entries three steps away.

    It is measured for the largest X that can occur, and falls no faster than ‖X‖² from there.
    """
    cdef Layout layout = space.layout
    cdef Stats[real]* stats = space.stats + block
    if stats.has_cubic_floor:
        return
    form_powers(space, 3)
    measure_powers(space, layout, block)

    cdef Pack[real] x = splat(<real>space.settings.entries.largest_scaled_norm)
    if has(space, DIRECTION):  # there is only one time
        x = minimum(x, scaled_norm(stats, squarings))
    cdef Pack[real] total, factor = x / stats.norm
    cdef Pack[real] second = factor / <real>2, third = factor * factor / <real>6
    if has(space, DIRECTION):
        # Terms that grow like τ² or τ³ on both sides of E give it 1/30 or 1/140, not 1/6.
        second, third = second * <real>sqrt(6.0 / 30), third * <real>sqrt(6.0 / 140)
    cdef const real* a = block_in(space, layout, powers_slot(space), block)
    cdef real* sums = block_in(space, layout, LEFT, block)
    cdef Layout one_plane = layout
    one_plane.planes = 1
    cdef Py_ssize_t k, at
    for k in range(layout.plane_stride // width(a)):
        at = k * width(a)
        total = larger_part(layout, a + at) + second * larger_part(layout, a + at + space.slot_size)
        store(sums + at, total + third * larger_part(layout, a + at + 2 * space.slot_size))
    total = share_of_largest(smallest_off_diagonal(one_plane, sums, stats), stats)
    stats.cubic_floor, stats.has_cubic_floor = total / (x * x), True


cdef inline Pack[real] share_of_largest(Pack[real] size, Stats[real]* stats) noexcept nogil:
    """Return size over the largest part of Â, but at most 1, and 0 if it is too small to trust."""
    cdef Pack[real] share = minimum(size / stats.largest, splat(<real>1))
    return where(share >= smallest_normal(<real*>NULL), share, splat(<real>0))


cdef inline Pack[real] smallest_off_diagonal(
    Layout layout, const real* a, Stats[real]* stats
) noexcept nogil:
    """The smallest entry off the diagonal. An empty triangle stays zero, so it is left out."""
    cdef Pack[real] size, columns, lower, upper, infinity = splat(<real>INFINITY), least = infinity
    cdef Py_ssize_t i, k, first, last, n = layout.n_rows, span = cols_per_pack(layout, a)
    for k in range(layout.n_packs):
        # The k-th Packs of the rows lie above the diagonal, then across it, and then below.
        first, last, lower, upper = k * span, min((k + 1) * span, n), infinity, infinity
        columns = columns_of(layout, a, k)
        for i in range(first):
            upper = minimum(upper, larger_part(layout, a + pack_at(layout, i, k)))
        if not layout.in_lanes:
            for i in range(first, last):
                size = larger_part(layout, a + pack_at(layout, i, k))
                upper = minimum(upper, where(columns > <real>i, size, infinity))
                lower = minimum(lower, where(columns < <real>i, size, infinity))
        for i in range(last, n):
            lower = minimum(lower, larger_part(layout, a + pack_at(layout, i, k)))
        upper = where(stats.has_upper, upper, infinity)
        size = minimum(upper, where(stats.has_lower, lower, infinity))
        least = minimum(least, where(columns < <real>n, size, infinity))
    return least if layout.in_lanes else -max_across(-least)
