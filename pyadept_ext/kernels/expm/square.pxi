# Undoing the scaling: exp(2X) = exp(X)², with exp(X) held as G + diag(d).
#
# Each d is 0 or 1 and is never added to G, since that would round away the small part of a
# diagonal entry near 1. A slow mode beside a fast one lives in exactly that part.

cdef inline int square_repeatedly(
    Workspace[real]* space, Layout layout, Ranges ranges
) except -1 nogil:
    """Square each matrix of the group its own number of times, and then add d."""
    cdef Pack[real] most_squarings = splat(<real>0), largest_norm = splat(<real>0)
    cdef Py_ssize_t block, i
    cdef real* g
    cdef real* d
    for block in range(space.n_blocks):
        fill(row_of(space, layout, block, IDENTITY), layout.row_stride, 1)
        most_squarings = maximum(most_squarings, space.stats[block].squarings)
        largest_norm = maximum(largest_norm, space.stats[block].true_norm)
        space.stats[block].peak = splat(<real>1)
    space.may_have_hump = any_lane(largest_norm > <real>space.settings.hump_norm)

    cdef int done
    for done in range(min(<int>max_across(most_squarings)[0], space.settings.stop_after)):
        square(space, layout, done)
        poll_if_large(layout, ranges)

    for block in range(space.n_blocks):
        g, d = block_in(space, layout, X, block), row_of(space, layout, block, IDENTITY)
        for i in range(layout.n_rows):
            put_entry(layout, g, i, i, get_entry(layout, g, i, i) + get_entry(layout, d, 0, i))
    return 0


cdef inline void square(Workspace[real]* space, Layout layout, int done) noexcept nogil:
    """Square the group once: (G + D)² = G² + D·G + G·D + D, because D² = D.

    Each derivative is halved too, which stands in for having scaled its direction.
    """
    cdef Py_ssize_t block, k, at
    cdef Mask[real] unfinished
    cdef real* g
    cdef real* d
    cdef real* product
    for block in range(space.n_blocks):
        g, d = block_in(space, layout, X, block), row_of(space, layout, block, IDENTITY)
        choose_identity(layout, g, d, space.stats[block].squarings > <real>done)

    multiply_slots(space, X, X, LEFT, 0)
    for block in range(space.n_blocks):
        g, product = block_in(space, layout, X, block), block_in(space, layout, LEFT, block)
        d = row_of(space, layout, block, IDENTITY)
        unfinished = space.stats[block].squarings > <real>done
        if space.may_have_hump:
            track_hump(space, layout, block, unfinished)
        if any_lane(space.stats[block].is_crowded):
            refine_if_crowded(space, block, done)
        add_cross_terms(layout, g, product, d, 1, unfinished)
        for k in range(1, 1 + space.n_directions):
            at = k * layout.size
            add_cross_terms(layout, g + at, product + at, d, 0.5, unfinished)
        if space.has_generators:
            conserve_block(space, layout, block, unfinished)


cdef inline void track_hump(
    Workspace[real]* space, Layout layout, Py_ssize_t block, Mask[real] unfinished
) noexcept nogil:
    """Note how large G has grown, and refine its square if the terms may have cancelled."""
    cdef Stats[real]* stats = space.stats + block
    cdef Pack[real] size = largest_part(layout, block_in(space, layout, X, block))
    cdef Mask[real] chosen = unfinished & (stats.true_norm > <real>space.settings.hump_norm)
    stats.peak = where(chosen, maximum(stats.peak, size), stats.peak)
    chosen = chosen & (size > <real>space.settings.cancellation)
    if any_lane(chosen):
        refine_if_cancelled(space, block, size, chosen)


cdef inline void add_cross_terms(
    Layout layout, real* g, const real* product, const real* d, real factor, Mask[real] unfinished
) noexcept nogil:
    """G[i, j] ← factor·(product[i, j] + (d[i] + d[j])·G[i, j])."""
    cdef Pack[real] d_i, old, new
    cdef Py_ssize_t i, k, _plane
    for _plane in range(layout.planes):
        for i in range(layout.n_rows):
            d_i = get_entry(layout, d, 0, i)
            for k in range(layout.n_packs):
                old = load(g)
                new = multiply_add(d_i + load(d + k * width(d)), old, load(product)) * factor
                store(g, where(unfinished, new, old) if layout.in_lanes else new)
                g, product = g + width(g), product + width(g)


cdef inline void conserve_block(
    Workspace[real]* space, Layout layout, Py_ssize_t block, Mask[real] unfinished
) noexcept nogil:
    cdef Stats[real]* stats = space.stats + block
    cdef Mask[real] chosen
    cdef int by_rows
    for by_rows in range(2):
        chosen = unfinished & (stats.conserves_rows if by_rows else stats.conserves_columns)
        if any_lane(chosen):
            conserve(
                layout, block_in(space, layout, X, block), row_of(space, layout, block, IDENTITY),
                row_of(space, layout, block, CLOSED_LINES), by_rows, chosen,
                row_of(space, layout, block, SPARE_DIAGONAL),
                row_of(space, layout, block, SPARE_SUMS),
            )
