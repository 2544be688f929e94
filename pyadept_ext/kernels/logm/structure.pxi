# What a matrix hands on to its root and its logarithm, and rounding would blur: zeros, ones and
# small variances.

cdef Mask[real] is_lower_triangular(Layout layout, const real* a) noexcept nogil:
    cdef Mask[real] is_lower = ~no_lane(load(a))
    cdef Py_ssize_t i, j
    for j in range(layout.n_rows):
        for i in range(j):
            is_lower = is_lower & (entry_size(layout, a, i, j) == <real>0)
        if not any_lane(is_lower):
            break
    return is_lower


cdef void transpose_chosen(Layout layout, real* block, Mask[real] chosen) noexcept nogil:
    cdef Pack[real] upper, lower
    cdef Py_ssize_t _plane, i, j
    if not any_lane(chosen):
        return
    for _plane in range(layout.planes):
        for j in range(layout.n_rows):
            for i in range(j):
                upper, lower = get_entry(layout, block, i, j), get_entry(layout, block, j, i)
                put_entry(layout, block, i, j, where(chosen, lower, upper))
                put_entry(layout, block, j, i, where(chosen, upper, lower))
        block += layout.plane_stride


cdef void restore_unit_rows(Workspace[real]* space) noexcept nogil:
    """A row of the identity, as in a rigid motion or an absorbing state, gives f(1) times it."""
    cdef Layout layout = space.layout
    cdef real* a = slot(space, INPUT)
    cdef real* result = slot(space, RESULT)
    cdef Pack[real] value, at_one = splat(<real>(0 if space.settings.takes_logarithm else 1))
    cdef Mask[real] is_unit
    cdef Py_ssize_t i, j, plane
    for i in range(layout.n_rows):
        is_unit = get_entry(layout, a, i, i) == <real>1
        if not any_lane(is_unit):
            continue
        for j in range(layout.n_rows):
            is_unit = is_unit & (entry_size(layout, a, i, j) == <real>(i == j))
        for plane in range(layout.planes):
            for j in range(layout.n_rows):
                value = get_entry(layout, result + plane * layout.plane_stride, i, j)
                value = where(is_unit, at_one * <real>(i == j and plane == 0), value)
                put_entry(layout, result + plane * layout.plane_stride, i, j, value)


cdef Mask[real] loses_variances(Workspace[real]* space, Mask[real] chosen) noexcept nogil:
    """Find the covariances whose residual, in CORRECTION, is small only beside the large variances.

    In mixed units the iteration blurs the small ones, which a root from the factors keeps.
    """
    cdef Layout layout = space.layout
    cdef real* a = slot(space, INPUT)
    cdef real limit = VARIANCE_ROUNDOFFS * roundoff(a)
    cdef Pack[real] error
    cdef Mask[real] is_blurred = no_lane(load(a))
    cdef Py_ssize_t i
    for i in range(layout.n_rows):
        error = entry_size(layout, slot(space, CORRECTION), i, i)
        is_blurred = is_blurred | (error > entry_size(layout, a, i, i) * limit)
    return is_hermitian(layout, a, chosen & is_blurred, limit)


cdef Mask[real] is_plainly_indefinite(Layout layout, const real* a) noexcept nogil:
    """Find the Hermitian matrices with a negative diagonal entry, and so a negative eigenvalue."""
    cdef Mask[real] has_negative = no_lane(load(a))
    cdef Py_ssize_t i
    for i in range(layout.n_rows):
        has_negative = has_negative | (get_entry(layout, a, i, i) < <real>0)
    return is_hermitian(layout, a, has_negative, <real>0)


cdef Mask[real] is_hermitian(
    Layout layout, const real* a, Mask[real] chosen, real limit
) noexcept nogil:
    """Find the chosen matrices whose entry (i, j) is within limit·√|aᵢᵢ·aⱼⱼ| of its mirror's."""
    cdef Pack[real] error, unit
    cdef Number[real] x, y
    cdef Py_ssize_t i, j
    for i in range(layout.n_rows):
        if not any_lane(chosen):
            break
        for j in range(i + 1):
            x, y = get_number(layout, a, i, j), get_number(layout, a, j, i)
            error = size_of(layout.planes, make_number(x.re - y.re, x.im + y.im))
            unit = root(entry_size(layout, a, i, i)) * root(entry_size(layout, a, j, j))
            chosen = chosen & (error <= unit * limit)
    return chosen
