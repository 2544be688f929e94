# A power series in the matrix W of POWER_1, by the method of Paterson and Stockmeyer: Horner's
# rule in W⁴, whose coefficients are cubics in W.

cdef Pack[real] count_groups(Workspace[real]* space) noexcept nogil:
    """Form W² and W⁴, and return how many groups of terms are needed, or 0 if too many."""
    multiply_slots(space, POWER_1, POWER_1, POWER_2, 0)
    multiply_slots(space, POWER_2, POWER_2, POWER_4, 0)
    cdef Pack[real] n_groups = splat(<real>1), size = norm(space, POWER_4)
    cdef int k
    for k in range(MAX_GROUPS):
        n_groups = n_groups + zero_or_one(size > <real>space.settings.reach[k])
    return where(n_groups > <real>MAX_GROUPS, splat(<real>0), n_groups)


cdef void sum_series(
    Workspace[real]* space, const double* coefficients, Pack[real] n_groups
) noexcept nogil:
    """Sum each matrix's own number of groups into SUM, after count_groups."""
    cdef int group, longest = <int>max_across(n_groups)[0]
    cdef Mask[real] is_used
    cdef Slot target
    multiply_slots(space, POWER_1, POWER_2, POWER_3, 0)
    for group in range(longest - 1, -1, -1):
        is_used = n_groups > <real>group
        target = SPARE if group % 2 else SUM  # they take turns, and the last is SUM
        write_cubic(space, coefficients + GROUP * group, zero_or_one(is_used), target)
        if group < longest - 1:
            multiply_slots(space, POWER_4, SUM if group % 2 else SPARE, target, 1)
        tally(space, PRODUCTS, is_used, 1)


cdef inline void write_cubic(
    Workspace[real]* space, const double* c, Pack[real] weight, Slot target
) noexcept nogil:
    """target = weight·(c₀·I + c₁·W + c₂·W² + c₃·W³)."""
    cdef Pack[real] c1 = weight * <real>c[1], c2 = weight * <real>c[2], c3 = weight * <real>c[3]
    cdef Pack[real] total
    cdef real* w1 = slot(space, POWER_1)
    cdef real* w2 = slot(space, POWER_2)
    cdef real* w3 = slot(space, POWER_3)
    cdef real* cubic = slot(space, target)
    cdef Py_ssize_t k, at
    for k in range(space.layout.size // width(cubic)):
        at = k * width(cubic)
        total = multiply_add(c2, load(w2 + at), c3 * load(w3 + at))
        store(cubic + at, multiply_add(c1, load(w1 + at), total))
    add_to_diagonal(space.layout, cubic, weight * <real>c[0])
