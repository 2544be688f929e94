# Least squares from the singular value decomposition: x = Σⱼ vⱼ·(uⱼᴴ·b)/σⱼ, over the σⱼ that count.

from libc.stdint cimport int64_t


cdef class FitKernel(Kernel):
    """min ‖B − A·X‖ for operands A, B, X, the residuals, the rank and the singular values.

    A and B are in double precision, and the results may be in single.
    """

    cdef public double rcond
    cdef public int no_rank  # for a matrix that is not finite

    cpdef work(self, list storages, Ranges ranges):
        a, b, x, residuals, ranks, values = storages
        if self.operands[2].scalar == b"d":
            fit_batch[double](self, a, b, x, residuals, ranks, values, ranges)
        else:
            fit_batch[float](self, a, b, x, residuals, ranks, values, ranges)


cdef int fit_batch(
    FitKernel kernel, const double[::1] all_a, const double[::1] all_b, real[::1] all_x,
    real[::1] all_residuals, int64_t[::1] all_ranks, real[::1] all_values, Ranges ranges,
) except -1:
    cdef Matrices given = kernel.operands[0]
    cdef Py_ssize_t n_values = min(given.n_rows, given.n_cols), n_cols = kernel.operands[1].n_cols
    cdef Slots[double] spaces[6]
    cdef View[double] a, b, x, residuals, values, v
    _owners = (
        reserve_view(&spaces[0], &a, given.n_rows, given.n_cols, given.planes),
        reserve_view(&spaces[1], &b, given.n_rows, n_cols, given.planes),
        reserve_view(&spaces[2], &x, given.n_cols, n_cols, given.planes),
        reserve_view(&spaces[3], &residuals, 1, n_cols, 1),
        reserve_view(&spaces[4], &values, 1, n_values, 1),
        reserve_view(&spaces[5], &v, n_values, n_values, given.planes),
    )
    cdef Py_ssize_t lane
    cdef Py_ssize_t offsets[MAX_WIDTH]
    cdef Pack[double] rank
    cdef Items items = no_items()
    with nogil:
        while take_items(ranges, &items, width(a.start)):
            load_view(kernel, 0, all_a, &items, a)
            load_view(kernel, 1, all_b, &items, b)
            rank = fit_block(a, b, x, residuals, values, v, kernel.rcond)
            store_rounded(kernel, 2, all_x, &items, x)
            store_rounded(kernel, 3, all_residuals, &items, residuals)
            store_rounded(kernel, 5, all_values, &items, values)
            rank = where(is_finite(rank), rank, splat(<double>kernel.no_rank))
            find_offsets(kernel, 4, &items, offsets)
            for lane in range(items.count):
                all_ranks[offsets[lane]] = <int64_t>rank[lane]
    return 0


cdef Pack[double] fit_block(
    View[double] a, View[double] b, View[double] x, View[double] residuals, View[double] values,
    View[double] v, double rcond,
) noexcept nogil:
    """Fill X, the residuals and the values, and return the rank. A, B and V are overwritten."""
    # A wide A has the singular vectors of Aᴴ, with left and right exchanged.
    cdef bint is_wide = a.layout.n_rows < a.layout.n_cols
    if is_wide:
        conjugate_block(a.layout, a.start)
    cdef View[double] tall = transposed_if(is_wide, a), side, solution
    cdef View[double] left = v if is_wide else tall, right = tall if is_wide else v
    cdef Pack[double] undo = find_singular_values(tall, values, v), undo_side, length
    cdef Pack[double] rank = undo * 0, cutoff = entry(values, 0, 0).re * rcond, one = splat(1.0)
    cdef Py_ssize_t j, k
    for j in range(values.layout.n_cols):  # vectors of length 1, or of 0 if they do not count
        length = entry(values, 0, j).re
        scale_view(column_of(tall, j, 0), where(length > cutoff, one / length, splat(0.0)))
        scale_view(column_of(v, j, 0), zero_or_one(length > cutoff))
        rank = rank + zero_or_one(length > cutoff)

    cdef Number[double] overlap
    fill(x.start, x.layout.size, 0)
    for k in range(b.layout.n_cols):
        side, solution = column_of(b, k, 0), column_of(x, k, 0)
        undo_side = rescale(side, top_exponent(b.start) // 2)
        for j in range(values.layout.n_cols):  # what is left of b in the end is the residual
            overlap, length = inner_product(column_of(left, j, 0), side), entry(values, 0, j).re
            add_multiple(side, negated(overlap), column_of(left, j, 0))
            overlap = over_real(overlap, where(length > cutoff, length, one))
            add_multiple(solution, overlap, column_of(right, j, 0))
        undo_rescale(solution, undo_side - undo)
        set_entry(residuals, 0, k, real_number(length_of(side)))
        undo_rescale(column_of(residuals, k, 0), undo_side + undo * 0)
        length = entry(residuals, 0, k).re
        set_entry(residuals, 0, k, real_number(length * length))
    undo_rescale(values, undo)
    return rank


cdef inline void store_rounded(
    Kernel kernel, Py_ssize_t operand, real[::1] storage, const Items* items, View[double] result
) noexcept nogil:
    """Store a block of doubles in a result of either precision."""
    cdef Layout layout = result.layout
    cdef Py_ssize_t offsets[MAX_WIDTH]
    cdef Py_ssize_t i, j
    cdef real* place
    find_offsets(kernel, operand, items, offsets)
    for i in range(layout.n_rows):
        for j in range(layout.n_cols):
            place = &storage[(i * layout.n_cols + j) * layout.planes]
            store_entry(place, offsets, items.count, layout.planes, entry(result, i, j))
