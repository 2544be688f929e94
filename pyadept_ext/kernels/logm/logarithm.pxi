# The logarithm: log A = 2ˢ·log X, where X is A after s square roots, and log X = 2·atanh(Z) for
# Z = (X + I)⁻¹·(X − I). Roots are taken until the series of atanh is short.

cdef Mask[real] take_logarithm(Workspace[real]* space, Mask[real] wanted) noexcept nogil:
    """Write the logarithms of INPUT to RESULT, and return the wanted ones that pass the checks."""
    cdef const Settings* limits = space.settings
    cdef Pack[real] exponent, n_groups, bound, doubling, zero = splat(<real>0), n_roots = zero
    cdef Mask[real] passed = wanted & is_finite(norm(space, INPUT)), is_far = passed
    copy_slot(space, RADICAND, INPUT)
    while True:
        exponent = centring_exponent(mean_eigenvalue(space, RADICAND))
        assign(space, RESULT, power_of_two(-exponent), RADICAND, -1)
        assign(space, SPARE, power_of_two(-exponent), RADICAND, 1)
        divide_by_spare(space, RESULT)
        multiply_slots(space, RESULT, RESULT, POWER_1, 0)
        n_groups = count_groups(space)
        tally(space, SOLVES, is_far, 1)
        tally(space, PRODUCTS, is_far, 3)
        is_far = is_far & (n_groups == zero) & (n_roots < <real>limits.roots)
        if not any_lane(is_far):
            break
        passed = passed & (~is_far | take_root(space, RADICAND, is_far))
        is_far, n_roots = is_far & passed, n_roots + zero_or_one(is_far)
        blend(space, is_far, zero, RADICAND, splat(<real>1), RESULT)

    bound = square_bound(space, RESULT) / <real>limits.cancellation
    passed = passed & (n_groups > zero) & (bound <= norm(space, RESULT))
    if any_lane(passed):
        sum_series(space, limits.log_series, where(passed, n_groups, zero))
        multiply_slots(space, RESULT, SUM, SPARE, 0)
        doubling = power_of_two(n_roots)
        blend(space, passed, doubling * <real>2, RESULT, doubling * <real>2, SPARE)
        add_to_diagonal(space.layout, slot(space, RESULT), doubling * exponent * <real>M_LN2)
        store(&space.counts[<int>TERMS * MAX_WIDTH], n_groups * <real>GROUP)
        tally(space, PRODUCTS, passed, 1)
    return passed


cdef inline Pack[real] centring_exponent(Pack[real] mean) noexcept nogil:
    """The power of two to divide out. It is 0 for a mean from 1/2 to 2, so X − I stays exact."""
    cdef Pack[real] exponent = exponent_of(magnitude(mean))
    return exponent + zero_or_one(exponent < <real>0)
