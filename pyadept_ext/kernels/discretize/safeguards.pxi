# Two kinds of system lose digits with each doubling. A Markov generator has its sums restored, as
# in the exponential. A system whose products cancel is found here, and redone in Python.

cdef inline void find_generators(
    Workspace[real]* space, Layout layout, Pack[real] dt, Mask[real] chosen
) noexcept nogil:
    """Record which of the chosen matrices dt·A have columns or rows to conserve."""
    cdef ClosedLines[real] found
    cdef real* rows = space.rows
    if any_lane(chosen):
        chosen = chosen & (common_sign(layout, space.x, rows) * dt > <real>0)
    space.conserves_columns = space.conserves_rows = chosen
    if any_lane(chosen):
        found = find_closed_lines(
            layout, space.x, <real>space.settings.generator_roundoffs,
            rows + 3 * layout.row_stride, space.spare, rows,
        )
        space.conserves_rows = chosen & found.rows
        space.conserves_columns = chosen & found.columns


cdef void restore_sums(Workspace[real]* space, real* g) noexcept nogil:
    cdef real* d = space.rows
    cdef Py_ssize_t row = space.layout.row_stride
    cdef Mask[real] chosen
    cdef int by_rows
    for by_rows in range(2):
        chosen = space.conserves_rows if by_rows else space.conserves_columns
        if any_lane(chosen):
            conserve(space.layout, g, d, d + 3 * row, by_rows, chosen, d + row, d + 2 * row)


cdef inline void watch_for_cancellation(
    Workspace[real]* space, Layout layout, const real* f_adjoint, Mask[real] unfinished
) noexcept nogil:
    """Note the matrices whose F is far smaller than the square of the size of the one before.

    The size is the largest √|F[i, j]·F[j, i]|, which ignores a large corner that meets only
    small factors.
    """
    cdef const Settings* settings = space.settings
    cdef Pack[real] term, largest = splat(<real>(settings.least_size * settings.least_size))
    cdef Py_ssize_t k, w = width(f_adjoint)
    for k in range(layout.plane_stride // w):
        term = size_of(layout.planes, load_number(layout, space.f + k * w))
        term = term * size_of(layout.planes, load_number(layout, f_adjoint + k * w))
        largest = maximum(term, largest)
    cdef Pack[real] size = root(largest if layout.in_lanes else max_across(largest))
    cdef Mask[real] cancels = space.size * space.size > size * <real>settings.cancellation
    space.size, space.has_cancelled = size, space.has_cancelled | (unfinished & cancels)
