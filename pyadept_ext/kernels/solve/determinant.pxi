# The determinant: the product of U's diagonal, with a change of sign for each exchange.

cdef enum:
    LOG_TERMS = 11  # of the series in `logarithm`; the next is below 2**-56 of the first


cdef class DeterminantKernel(Kernel):
    """For operands A and its determinant; or for A, the sign and the logarithm of the size."""

    cdef public bint in_lanes, in_registers  # the latter for a determinant of 2×2 or 3×3
    cdef public Limits limits

    cpdef work(self, list storages, Ranges ranges):
        a, first, last = storages[0], storages[1], storages[self.n_operands - 1]
        if self.operands[0].scalar == b"d":
            determinant_batch[double](self, a, first, last, ranges)
        else:
            determinant_batch[float](self, a, first, last, ranges)


cdef int determinant_batch(
    DeterminantKernel kernel, const real[::1] a, real[::1] first, real[::1] last, Ranges ranges
) except -1:
    cdef const Matrices* given = &kernel.operands[0]
    cdef Layout layout = layout_for(given, kernel.in_lanes, given.n_cols, &a[0])
    cdef Slots[real] space
    cdef Factors[real] factors
    _owner = reserve_factors(&space, &factors, layout)

    cdef Stream streams[N_STREAMS]
    streams[1] = streams[2] = Stream(NULL, 0)
    cdef Number[real] fraction, found = real_number(splat(<real>NAN))
    cdef Pack[real] exponent, size
    cdef Py_ssize_t count
    cdef real limit = kernel.limits.row_growth
    cdef Items items = no_items()
    with nogil:
        while take_items(ranges, &items, matrices_per_block(layout, factors.lu)):
            if kernel.in_registers and (count := small_run(kernel, a, first, &items, limit)):
                items.count = count
                continue
            streams[0] = stream_of(layout, load_items(kernel, 0, a, &items, layout, factors.lu), 1)
            if kernel.in_registers:
                found = small_determinant(layout, factors.lu, limit)
                if not any_lane(~is_finite(found.re)):
                    store_numbers(kernel, 1, first, &items, found)
                    continue

            factor_stably(kernel, a, &items, &layout, &factors, &kernel.limits, streams, ranges)
            fraction = multiply_diagonal(layout, &factors, &exponent)
            if kernel.n_operands == 2:
                fraction.re = times_power_of_two(fraction.re, exponent)
                fraction.im = times_power_of_two(fraction.im, exponent)
                fraction = choose(is_finite(found.re), found, fraction)
                store_numbers(kernel, 1, first, &items, fraction)
            else:
                size = root(plus_square(layout.planes, splat(<real>0), fraction))
                store_numbers(kernel, 1, first, &items, sign_of(layout.planes, fraction, size))
                store_numbers(kernel, 2, last, &items, real_number(logarithm(size, exponent)))
    return 0


cdef inline Number[real] multiply_diagonal(
    Layout layout, const Factors[real]* factors, Pack[real]* exponent
) noexcept nogil:
    """Return the determinant as fraction·2**exponent, in which form it cannot leave the range."""
    cdef Number[real] pivot, fraction = real_number(splat(<real>1))
    cdef Py_ssize_t k
    exponent[0] = splat(<real>0)
    for k in range(layout.n_rows):
        pivot = take_exponent(layout.planes, get_number(layout, factors.lu, k, k), exponent)
        pivot = negated_if_exchanged(layout, factors.pivots, k, pivot)
        if factors.is_redone:
            pivot = negated_if_exchanged(layout, factors.column_pivots, k, pivot)
            exponent[0] = exponent[0] - get_entry(layout, factors.shifts, 0, k)
        fraction = product_of(layout.planes, fraction, pivot)
        if (layout.n_rows - 1 - k) % 4 == 0:  # four such pivots cannot take it out of range
            fraction = take_exponent(layout.planes, fraction, exponent)
    return make_number(fraction.re + <real>0, fraction.im + <real>0)  # −0 + 0 is +0


cdef inline Number[real] negated_if_exchanged(
    Layout layout, const real* pivots, Py_ssize_t k, Number[real] x
) noexcept nogil:
    return choose(get_entry(layout, pivots, 0, k) == <real>k, x, negated(x))


cdef inline Number[real] take_exponent(
    Py_ssize_t planes, Number[real] x, Pack[real]* total
) noexcept nogil:
    """Divide x by the power of 2 that brings it near 1, and add that power to the total."""
    cdef Pack[real] size = size_of(planes, x)
    cdef Pack[real] exponent = where(size > <real>0, exponent_of(size), splat(<real>0))
    total[0] = total[0] + exponent
    return times_real(x, power_of_two(-exponent))


cdef inline Number[real] sign_of(Py_ssize_t planes, Number[real] x, Pack[real] size) noexcept nogil:
    if planes == 1:  # this is right for an infinite x too
        return real_number(where(size > <real>0, zero_or_one(x.re > <real>0) * 2 - 1, size))
    return choose(size == <real>0, x, over_real(x, size))


cdef inline Pack[real] logarithm(Pack[real] x, Pack[real] exponent) noexcept nogil:
    """ln(x·2**exponent). The C library would take one lane at a time, and most of the time.

    With x brought between √½ and √2, and s = (x − 1)/(x + 1), ln x = 2·(s + s³/3 + s⁵/5 + …).
    """
    cdef Pack[real] own = exponent_of(x * <real>sqrt(2)), near_one = x * power_of_two(-own)
    cdef Pack[real] s = (near_one - <real>1) / (near_one + <real>1), series = splat(<real>0)
    cdef int k
    for k in range(LOG_TERMS - 1, -1, -1):
        series = multiply_add(series, s * s, splat(<real>(2.0 / (2 * k + 1))))
    series = multiply_add(exponent + own, splat(<real>log(2)), series * s)
    return where(x == <real>0, splat(<real>-INFINITY), where(is_finite(x), series, x))
