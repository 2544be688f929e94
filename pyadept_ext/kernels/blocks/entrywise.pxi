# Steps on single entries that the solvers and the orthogonal factorizations share.

cdef inline real underflow_margin(const real* like) noexcept nogil:
    """Beside a smaller number than this, what underflow loses can matter."""
    return smallest_normal(like) / roundoff(like)


cdef inline Pack[real] shift_into_range(Pack[real] largest, int sum_bits) noexcept nogil:
    """The power of 2 that takes a matrix away from overflow or underflow. For most it is 0.

    Going further down than the sums need would lose the smallest entries of a graded matrix.
    """
    cdef real up = 2 * (DBL_MANT_DIG if real is double else FLT_MANT_DIG)
    cdef Pack[real] shift = zero_or_one(largest < underflow_margin(<real*>NULL)) * up
    return where(is_finite(largest * <real>(1 << sum_bits)), shift, splat(-<real>sum_bits))


cdef inline void store_entry(
    real* result, const Py_ssize_t* offsets, Py_ssize_t count, Py_ssize_t planes,
    Number[other_real] x,
) noexcept nogil:
    """Store the first `count` lanes of one entry, each at its own offset, in either precision."""
    cdef Py_ssize_t lane
    for lane in range(count):
        result[offsets[lane]] = x.re[lane]
        if planes == 2:
            result[offsets[lane] + 1] = x.im[lane]


cdef inline void store_numbers(
    Kernel kernel, Py_ssize_t operand, real[::1] storage, const Items* items, Number[real] x
) noexcept nogil:
    """Store one number for each item."""
    cdef Py_ssize_t offsets[MAX_WIDTH]
    find_offsets(kernel, operand, items, offsets)
    store_entry(&storage[0], offsets, items.count, kernel.operands[operand].planes, x)
