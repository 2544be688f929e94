# Working on the columns of a block in lanes: their lengths, their scale and their order.

cdef enum:
    RUN_LENGTH = 8  # of a partial sum


cdef inline Number[real] inner_product(View[real] x, View[real] y) noexcept nogil:
    """xᴴ·y, for two columns. It is summed in short runs, which keeps a long sum accurate."""
    cdef Number[real] run, total = real_number(splat(<real>0))
    cdef Py_ssize_t i, first = 0
    while first < x.layout.n_rows:
        run = real_number(splat(<real>0))
        for i in range(first, min(first + RUN_LENGTH, x.layout.n_rows)):
            run = plus_product(x.layout.planes, run, conjugate(entry(x, i, 0)), entry(y, i, 0))
        total, first = make_number(total.re + run.re, total.im + run.im), first + RUN_LENGTH
    return total


cdef inline void add_multiple(View[real] y, Number[real] factor, View[real] x) noexcept nogil:
    """y ← y + factor·x, for two columns."""
    cdef Py_ssize_t i
    for i in range(y.layout.n_rows):
        set_entry(y, i, 0, plus_product(y.layout.planes, entry(y, i, 0), factor, entry(x, i, 0)))


cdef void scale_view(View[real] a, Pack[real] factor) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(a.layout.n_rows):
        for j in range(a.layout.n_cols):
            set_entry(a, i, j, times_real(entry(a, i, j), factor))


cdef Pack[real] largest_entry(View[real] a) noexcept nogil:
    return largest_part(specialised(a.layout, True, a.layout.planes), a.start)


cdef Pack[real] length_of(View[real] column) noexcept nogil:
    """The 2-norm. The entries are brought near 1 first, so that their squares stay in range."""
    cdef Pack[real] exponent = exponent_of(largest_entry(column))
    scale_view(column, power_of_two(-exponent))
    cdef Pack[real] length = root(inner_product(column, column).re)
    scale_view(column, power_of_two(exponent))
    return length * power_of_two(exponent)


cdef Pack[real] rescale(View[real] a, int exponent) noexcept nogil:
    """Bring each matrix's largest entry near 2**exponent, and return the power of 2 to undo it.

    A matrix that is not finite becomes zero, and its power is NaN.
    """
    cdef Pack[real] largest = largest_entry(a), undo = exponent_of(largest) - <real>exponent
    cdef Pack[real] half = truncate(undo / <real>2)  # the whole factor may be out of range
    cdef Pack[real] first = power_of_two(-half), second = power_of_two(half - undo)
    cdef Number[real] scaled, zero = real_number(splat(<real>0))
    cdef Py_ssize_t i, j
    for i in range(a.layout.n_rows):
        for j in range(a.layout.n_cols):
            scaled = times_real(times_real(entry(a, i, j), first), second)
            set_entry(a, i, j, choose(is_finite(largest), scaled, zero))
    return where(is_finite(largest), undo, splat(<real>NAN))


cdef void undo_rescale(View[real] a, Pack[real] undo) noexcept nogil:
    """Multiply by 2**undo. Where that power is NaN, every entry becomes NaN."""
    cdef Pack[real] poison = undo * <real>0 + <real>1
    cdef Number[real] x
    cdef Py_ssize_t i, j
    undo = where(is_finite(undo), undo, splat(<real>0))
    for i in range(a.layout.n_rows):
        for j in range(a.layout.n_cols):
            x = times_real(entry(a, i, j), poison)
            x = make_number(times_power_of_two(x.re, undo), times_power_of_two(x.im, undo))
            set_entry(a, i, j, x)


cdef Number[real] fix_sign(View[real] column, const double[::1] weights) noexcept nogil:
    """Turn a vector until its weighted sum is positive, and return the phase that was taken out."""
    cdef Number[real] total = real_number(splat(<real>0)), weight, phase
    cdef Py_ssize_t i, planes = column.layout.planes
    for i in range(column.layout.n_rows):
        weight = real_number(splat(<real>weights[i]))
        total = plus_product(planes, total, weight, entry(column, i, 0))
    cdef Pack[real] size = root(plus_square(planes, splat(<real>0), total))
    phase = choose(size > <real>0, over_real(total, size), real_number(splat(<real>1)))
    turn(column, conjugate(phase))
    return phase


cdef inline void turn(View[real] column, Number[real] phase) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(column.layout.n_rows):
        set_entry(column, i, 0, product_of(column.layout.planes, entry(column, i, 0), phase))


cdef void sort_columns(View[real] keys, bint falling, View[real] a, View[real] b) noexcept nogil:
    """Sort a row of keys, and the columns of A and B with them. Equal keys keep their order.

    This is an insertion sort. Lanes cannot branch, so each step exchanges only where it must.
    """
    cdef Pack[real] left, right
    cdef Mask[real] is_wrong
    cdef Py_ssize_t inserted, j
    for inserted in range(1, keys.layout.n_cols):
        for j in range(inserted - 1, -1, -1):
            left, right = entry(keys, 0, j).re, entry(keys, 0, j + 1).re
            is_wrong = left < right if falling else right < left
            if not any_lane(is_wrong):
                break
            exchange_with_next(keys, j, is_wrong)
            exchange_with_next(a, j, is_wrong)
            exchange_with_next(b, j, is_wrong)


cdef inline void exchange_with_next(View[real] a, Py_ssize_t j, Mask[real] chosen) noexcept nogil:
    cdef Number[real] left, right
    cdef Py_ssize_t i
    for i in range(a.layout.n_rows):
        left, right = entry(a, i, j), entry(a, i, j + 1)
        set_entry(a, i, j, choose(chosen, right, left))
        set_entry(a, i, j + 1, choose(chosen, left, right))
