# The square root: Denman–Beavers steps until a series can finish, then a check of the residual,
# and Newton's corrections for the matrices that fail it.

cdef Mask[real] take_root(Workspace[real]* space, Slot a, Mask[real] wanted) noexcept nogil:
    """Write the roots of slot `a` to RESULT, and return the wanted ones that passed the checks."""
    cdef const Settings* limits = space.settings
    cdef Pack[real] bound, excess, size = norm(space, a)
    cdef Mask[real] is_rough, passed = iterate_to_root(space, a, wanted & is_finite(size))
    cdef int n_corrections = 0
    tally(space, ROOTS, wanted, 1)
    is_rough = passed
    while any_lane(is_rough):
        copy_slot(space, CORRECTION, a)
        multiply_slots(space, RESULT, RESULT, CORRECTION, -1)  # the residual, X² − A
        tally(space, PRODUCTS, is_rough, 1)
        bound = square_bound(space, RESULT)
        passed = passed & (bound / <real>limits.cancellation <= size)
        excess = norm(space, CORRECTION) / bound / <real>limits.residual
        is_rough = passed & ~(excess <= <real>1)
        if n_corrections == limits.corrections:
            return passed & ~is_rough
        if any_lane(is_rough):
            passed = passed & (~is_rough | correct_root(space, is_rough, excess))
            is_rough, n_corrections = is_rough & passed, n_corrections + 1
    return passed


cdef Mask[real] iterate_to_root(Workspace[real]* space, Slot a, Mask[real] wanted) noexcept nogil:
    """Bring Z·Y near a multiple of I, and finish with √A = Y·(Z·Y)^(−1/2). Return where it did."""
    cdef Pack[real] mean, n_groups, mu, gain = splat(<real>1), one = splat(<real>1)
    cdef Mask[real] is_far = wanted, has_moved = no_lane(one)
    cdef int n_steps = 0
    copy_slot(space, RESULT, a)
    copy_slot(space, POWER_1, a)
    set_identity(space, PARTNER)
    while True:
        mean = mean_eigenvalue(space, POWER_1)
        assign(space, POWER_1, -one / mean, POWER_1, 1)
        n_groups = where(mean > <real>0, count_groups(space), splat(<real>0))
        tally(space, PRODUCTS, is_far, 2)
        is_far = is_far & (n_groups == <real>0) & (gain < <real>space.settings.gain)
        if not any_lane(is_far) or n_steps == space.settings.steps:
            break

        invert(space, RESULT, INVERSE)
        if n_steps == 0:  # and so Z = I
            set_identity(space, PARTNER_INVERSE)
            wanted = wanted & (~is_far | is_clearly_regular(space, a))
            is_far = has_moved = is_far & wanted
            mu = root(balancing_factor(space, RESULT, INVERSE))
        else:
            invert(space, PARTNER, PARTNER_INVERSE)
            mu = balancing_factor(space, RESULT, INVERSE)
            mu = root(mu * balancing_factor(space, PARTNER, PARTNER_INVERSE))
            gain = where(is_far, gain * maximum(mu, one / mu) * <real>2, gain)
        average(space, is_far, mu, RESULT, PARTNER_INVERSE)
        average(space, is_far, mu, PARTNER, INVERSE)
        multiply_slots(space, PARTNER, RESULT, POWER_1, 0)
        tally(space, STEPS, is_far, 1)
        tally(space, PRODUCTS, is_far, 1)
        tally(space, SOLVES, is_far, 2 if n_steps else 1)
        n_steps += 1

    mu = one / root(mean)  # dividing by the mean is a last scaling, and may have a gain too
    wanted = wanted & (n_groups > <real>0)
    wanted = wanted & (~has_moved | (gain * maximum(mu, one / mu) < <real>space.settings.gain))
    if any_lane(wanted):
        sum_series(space, space.settings.root_series, where(wanted, n_groups, splat(<real>0)))
        multiply_slots(space, RESULT, SUM, SPARE, 0)
        blend(space, wanted, mu, RESULT, mu, SPARE)
        tally(space, PRODUCTS, wanted, 1)
    return wanted


cdef Mask[real] correct_root(
    Workspace[real]* space, Mask[real] wanted, Pack[real] excess
) noexcept nogil:
    """Subtract from X the E with X·E + E·X = CORRECTION. Return where that could be solved.

    The sign iteration takes [[X, CORRECTION], [0, −X]] to [[I, 2·E], [0, −I]]. It stops as
    soon as E has the digits to remove the residual's `excess` over its limit.
    """
    cdef Pack[real] mu, gain = splat(<real>1), one = splat(<real>1)
    cdef Pack[real] tolerance = maximum(one / (excess * <real>2), root(one * roundoff(space.rows)))
    cdef Mask[real] is_far = wanted
    copy_slot(space, PARTNER, RESULT)
    tally(space, CORRECTIONS, wanted, 1)
    while any_lane(is_far):
        invert(space, PARTNER, INVERSE)
        mu = balancing_factor(space, PARTNER, INVERSE)
        multiply_slots(space, INVERSE, CORRECTION, SPARE, 0)
        multiply_slots(space, SPARE, INVERSE, SUM, 0)
        average(space, is_far, mu, CORRECTION, SUM)
        average(space, is_far, mu, PARTNER, INVERSE)
        tally(space, PRODUCTS, is_far, 2)
        tally(space, SOLVES, is_far, 1)

        assign(space, SPARE, one, PARTNER, -1)
        is_far = is_far & (norm(space, SPARE) > tolerance)
        gain = gain * maximum(mu, one / mu) * <real>2
        wanted = wanted & (~is_far | (gain < <real>(space.settings.gain ** 2)))
        is_far = is_far & wanted
    blend(space, wanted, one, RESULT, splat(<real>-0.5), CORRECTION)
    return wanted


cdef inline Pack[real] balancing_factor(
    Workspace[real]* space, Slot matrix, Slot inverse
) noexcept nogil:
    """The μ that gives μ·X and its inverse the same norm."""
    return root(norm(space, inverse)) / root(norm(space, matrix))


cdef inline void average(
    Workspace[real]* space, Mask[real] chosen, Pack[real] mu, Slot target, Slot other
) noexcept nogil:
    """target = (μ·target + other/μ) / 2, in the chosen matrices."""
    blend(space, chosen, mu * <real>0.5, target, splat(<real>0.5) / mu, other)


cdef Mask[real] is_clearly_regular(Workspace[real]* space, Slot a) noexcept nogil:
    """Test the condition number of the determinant, Σ|aᵢⱼ|·|A⁻¹ⱼᵢ|, given the INVERSE."""
    cdef Layout layout = space.layout
    cdef Pack[real] size, total = splat(<real>0)
    cdef Py_ssize_t i, j
    for i in range(layout.n_rows):
        for j in range(layout.n_rows):
            size = entry_size(layout, slot(space, a), i, j)
            total = multiply_add(size, entry_size(layout, slot(space, INVERSE), j, i), total)
    return total < <real>space.settings.condition
