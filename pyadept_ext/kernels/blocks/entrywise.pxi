# Steps on single entries that the solvers and the orthogonal factorizations share.

ctypedef fused source:  # as `real`, but chosen apart from it
    float
    double


cdef inline Pack[real] largest_part(Layout layout, const real* block) noexcept nogil:
    """The largest real or imaginary part of each matrix, or NaN if one is not finite."""
    cdef Pack[real] zero = splat(<real>0), largest = zero, poison = zero
    cdef Number[real] x
    cdef Py_ssize_t i, j
    for i in range(layout.n_rows):
        for j in range(layout.n_cols):
            x = get_number(layout, block, i, j)
            largest = maximum(largest, maximum(magnitude(x.re), magnitude(x.im)))
            poison = poison + multiply_add(x.re, zero, x.im * zero)  # 0·∞ and 0·NaN are NaN
    return largest + poison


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
    real* result, const Py_ssize_t* offsets, Py_ssize_t count, Py_ssize_t planes, Number[source] x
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
