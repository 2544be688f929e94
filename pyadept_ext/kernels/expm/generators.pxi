# Finding the Markov generators, whose exponentials ../blocks/stochastic.pxi keeps stochastic.

cdef inline bint find_generators(
    Workspace[real]* space, Layout layout, Py_ssize_t block
) noexcept nogil:
    """Record which matrices t·A have sums to conserve, and say whether any has."""
    cdef Stats[real]* stats = space.stats + block
    cdef Mask[real] chosen = stats.true_norm > <real>space.settings.entries.conserve_above
    if not any_lane(chosen):
        return False
    if not stats.has_line_sums:
        if not any_lane(chosen & may_have_closed_lines(space, layout, block)):
            return False
        measure_lines(space, block)
    chosen = chosen & (stats.sign * stats.t_re > <real>0) & (stats.t_im == <real>0)
    stats.conserves_rows = chosen & stats.closed_lines.rows
    stats.conserves_columns = chosen & stats.closed_lines.columns
    return any_lane(is_generator(stats))


cdef inline Mask[real] is_generator(Stats[real]* stats) noexcept nogil:
    """Say which matrices are generators, or hold a closed class that is one."""
    return stats.conserves_rows | stats.conserves_columns


cdef inline Mask[real] may_have_closed_lines(
    Workspace[real]* space, Layout layout, Py_ssize_t block
) noexcept nogil:
    """Rule out most matrices by their first row and column.

    Either the first line is closed and sums to zero, or the closed lines have zeros for it.
    """
    cdef const real* a = block_in(space, layout, powers_slot(space), block)
    cdef Pack[real] corner = get_entry(layout, a, 0, 0), row = corner, column = corner
    cdef Pack[real] across, down, least = splat(<real>INFINITY)
    cdef Py_ssize_t k
    for k in range(1, layout.n_rows):
        across, down = get_entry(layout, a, 0, k), get_entry(layout, a, k, 0)
        row, column, least = row + across, column + down, minimum(least, magnitude(across * down))
    cdef real roundoffs = space.settings.entries.generator_roundoffs + 4 * layout.n_rows
    cdef Pack[real] allowed = magnitude(corner) * (roundoffs * roundoff(a))
    return (minimum(magnitude(row), magnitude(column)) <= allowed) | (least == <real>0)


cdef void measure_lines(Workspace[real]* space, Py_ssize_t block) noexcept nogil:
    """Find the sign of A's rates, and its closed lines."""
    cdef Layout layout = space.layout
    cdef Stats[real]* stats = space.stats + block
    cdef real* a = block_in(space, layout, RIGHT, block)
    cdef real* spare = row_of(space, layout, block, SPARE_DIAGONAL)
    read_block(space, MATRIX, block, 0, a)  # Â may have lost a slow line to underflow
    stats.sign, stats.has_line_sums = common_sign(layout, a, spare), True
    if any_lane(stats.sign != <real>0):
        stats.equal_steps = count_equal_steps(&space.settings.entries, layout, a)
        stats.closed_lines = find_closed_lines(
            layout, a, <real>space.settings.entries.generator_roundoffs,
            row_of(space, layout, block, CLOSED_LINES), block_in(space, layout, LEFT, block), spare,
        )
