# Matrices whose products add up many equal terms, which all round the same way.
# `has_crowded_sums` in pyadept/reference/cancellation.py explains the test.

cdef Mask[real] has_crowded_sums(Workspace[real]* space, Py_ssize_t block) noexcept nogil:
    """Find the matrices that have many ties among the terms of some (A²)[j, j]."""
    cdef Layout layout = space.layout
    cdef Stats[real]* stats = space.stats + block
    cdef const EntryRules* rules = &space.settings.entries
    cdef Mask[real] is_dominated = stats.largest > stats.norm * <real>rules.dominance
    cdef Pack[real] crowd = where(
        is_dominated, splat(<real>rules.crowd), splat(<real>rules.even_crowd)
    )
    if not any_lane(crowd < <real>layout.n_rows):
        return no_lane(crowd)

    cdef const real* a = block_in(space, layout, powers_slot(space), block)
    cdef real* terms = block_in(space, layout, LEFT, block)
    cdef Pack[real] term
    cdef Py_ssize_t i, j
    for i in range(layout.n_rows):
        for j in range(i + 1):
            term = entry_size(layout, a, i, j) * entry_size(layout, a, j, i)
            put_entry(layout, terms, i, j, term)
            put_entry(layout, terms, j, i, term)
    cdef Pack[real] rounding = stats.largest * stats.largest * roundoff(a)
    cdef Pack[real] least = rounding / <real>(16 * rules.crowded_steps[1] ** 2)
    return anywhere(layout, count_ties(layout, terms, least, rounding * <real>4) > crowd)


cdef inline Pack[real] count_ties(
    Layout layout, const real* terms, Pack[real] least, Pack[real] tolerance
) noexcept nogil:
    """The most terms in a column that exceed `least`, and are close to one of those just above."""
    cdef Pack[real] term, gap, ties, most_ties = splat(<real>0)
    cdef Pack[real] above[ROWS_COMPARED]
    cdef Py_ssize_t i, k, back
    for k in range(layout.n_packs):
        ties = splat(<real>0)
        for back in range(ROWS_COMPARED):
            above[back] = splat(<real>INFINITY)
        for i in range(layout.n_rows):
            term, gap = load(terms + pack_at(layout, i, k)), splat(<real>INFINITY)
            for back in range(ROWS_COMPARED - 1, -1, -1):
                gap = minimum(gap, magnitude(term - above[back]))
                above[back] = above[back - 1] if back else term
            ties = ties + zero_or_one((term > least) & (gap < tolerance))
        most_ties = where(
            columns_of(layout, terms, k) < <real>layout.n_cols, maximum(most_ties, ties), most_ties
        )
    return most_ties


cdef inline void refine_if_crowded(
    Workspace[real]* space, Py_ssize_t block, int done
) noexcept nogil:
    """Refine a crowded matrix's square, in those squarings whose rounding errors matter."""
    cdef Stats[real]* stats = space.stats + block
    cdef const EntryRules* rules = &space.settings.entries
    cdef Pack[real] norm = scaled_norm(stats, stats.squarings - <real>done)
    cdef Mask[real] chosen = stats.is_crowded & (norm >= <real>rules.crowded_steps[0])
    chosen = chosen & (norm < <real>rules.crowded_steps[1])
    if any_lane(chosen):
        refine_square(space, block, chosen)
