# The Frobenius norm of small matrices.

cdef class NormKernel(Kernel):
    """For operands A and its norm."""

    cpdef work(self, list storages, Ranges ranges):
        a, norms = storages
        if self.operands[0].scalar == b"d":
            norm_batch[double](self, a, norms, ranges)
        else:
            norm_batch[float](self, a, norms, ranges)


cdef int norm_batch(
    Kernel kernel, const real[::1] matrices, real[::1] norms, Ranges ranges
) except -1:
    cdef Matrices given = kernel.operands[0]
    cdef Slots[real] space
    cdef View[real] a
    _owner = reserve_view(&space, &a, given.n_rows, given.n_cols, given.planes)
    cdef View[real] tall = transposed_if(given.n_rows < given.n_cols, a)
    cdef Pack[real] largest, exponent, total
    cdef Py_ssize_t j
    cdef Items items = no_items()
    with nogil:
        while take_items(ranges, &items, width(a.start)):
            load_view(kernel, 0, matrices, &items, a)
            largest, total = largest_entry(a), splat(<real>0)
            exponent = where(is_finite(largest), exponent_of(largest), total)
            scale_view(a, power_of_two(-exponent))  # near 1, where the squares stay in range
            for j in range(tall.layout.n_cols):
                total = total + inner_product(column_of(tall, j, 0), column_of(tall, j, 0)).re
            total = root(total) * power_of_two(exponent)
            store_numbers(kernel, 1, norms, &items, real_number(total))
    return 0
