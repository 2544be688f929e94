# Estimating the rounding that piles up while a generator's states drain slowly.
# `has_drifted` in pyadept/reference/generators.py explains the estimate.

cdef Mask[real] has_drifted(Workspace[real]* space, Py_ssize_t block, const real* p) noexcept nogil:
    """Find the generators whose result P may have more error than is promised."""
    cdef Layout layout = space.layout
    cdef Stats[real]* stats = space.stats + block
    cdef const EntryRules* rules = &space.settings.entries
    cdef Pack[real] squarings = squarings_done(space, stats)
    cdef Mask[real] is_too_long = squarings > <real>rules.max_plain_squarings
    cdef Py_ssize_t i, j, n = layout.n_rows

    # Most pass even at the worst: if every term is a tie, and (P²)[i, i] is only P[i, i]².
    cdef Pack[real] zero = splat(<real>0), one = splat(<real>1), least_own = one
    for i in range(n):
        least_own = minimum(least_own, get_entry(layout, p, i, i))
    cdef Pack[real] decay = decay_of(least_own)
    if not any_lane(breaks_promise(rules, stats, n, splat(<real>n), squarings, decay)):
        return is_too_long

    cdef const real* closed = row_of(space, layout, block, CLOSED_LINES)
    cdef Pack[real] own, inverse, term, previous, ties, total, most_ties = zero, least_change = one
    cdef Mask[real] is_counted
    for i in range(n):  # go through the terms of (P²)[i, i], divided by P[i, i]²
        own, previous, ties, total = get_entry(layout, p, i, i), zero, zero, zero
        is_counted = is_closed(layout, closed, i) & (own >= smallest_normal(p))
        if not any_lane(is_counted):
            continue
        inverse = one / own
        for j in range(n):
            term = get_entry(layout, p, i, j) * inverse * (get_entry(layout, p, j, i) * inverse)
            ties = ties + zero_or_one(is_tie(rules, term, one) | is_tie(rules, term, previous))
            previous, total = term, total + term
        most_ties = where(is_counted, maximum(most_ties, ties), most_ties)
        least_change = where(is_counted, minimum(total * own, least_change), least_change)

    decay = decay_of(least_change)
    cdef Mask[real] is_over = breaks_promise(
        rules, stats, n, most_ties, squarings - exponent_of(decay), decay
    )
    return is_too_long | (is_over & ~stats.is_triangular)


cdef inline Mask[real] is_tie(const EntryRules* rules, Pack[real] x, Pack[real] y) noexcept nogil:
    return magnitude(x - y) < y * <real>rules.tie


cdef inline Pack[real] decay_of(Pack[real] factor) noexcept nogil:
    """About −ln(factor), and at least 1."""
    return maximum(-exponent_of(factor) * <real>log(2), splat(<real>1))


cdef inline Mask[real] breaks_promise(
    const EntryRules* rules, Stats[real]* stats, Py_ssize_t n, Pack[real] ties,
    Pack[real] squarings, Pack[real] decay,
) noexcept nogil:
    """Say whether so many squarings before a decay may cause more error than is promised."""
    cdef Pack[real] drift = ties * <real>rules.drift_per_tie + <real>rules.drift
    cdef Pack[real] steps = minimum(stats.equal_steps, root(power_of_two(squarings - <real>2)))
    drift = drift * (squarings + <real>rules.decaying_squarings)
    drift = drift + steps * <real>rules.drift_per_step
    return drift * decay > (decay + <real>n) * <real>rules.promise


cdef Pack[real] count_equal_steps(
    const EntryRules* rules, Layout layout, const real* a
) noexcept nogil:
    """Count the diagonal entries that tie with one of those just before them."""
    cdef Pack[real] own, other, count = splat(<real>0)
    cdef Mask[real] is_equal
    cdef Py_ssize_t i, j
    for i in range(1, layout.n_rows):
        own, is_equal = magnitude(get_entry(layout, a, i, i)), no_lane(count)
        for j in range(max(i - ROWS_COMPARED, 0), i):
            other = magnitude(get_entry(layout, a, j, j))
            is_equal = is_equal | is_tie(rules, own, other)
        count = count + zero_or_one(is_equal)
    return count
