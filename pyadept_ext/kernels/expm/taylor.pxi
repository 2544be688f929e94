# Evaluating a Taylor scheme: from the powers of Â to G = exp(X) − I, where X = t·A / 2**s.

cdef inline void scale_powers(
    Workspace[real]* space, Layout layout, Py_ssize_t block, int n_powers
) noexcept nogil:
    """Scale the powers of Â into those of X. As X = c·Â for a number c, that needs no product.

    The derivatives get one factor c fewer, which keeps them the size of the direction.
    """
    cdef Stats[real]* stats = space.stats + block
    cdef Pack[real] zero = splat(<real>0)
    cdef Pack[real] size = power_of_two(stats.exponent + stats.t_exponent - stats.squarings)
    cdef Pack[real] c_re = where(stats.t_size > zero, stats.t_re * size, zero)
    cdef Pack[real] c_im = where(stats.t_size > zero, stats.t_im * size, zero)
    cdef Pack[real] re = splat(<real>1), im = zero
    cdef Py_ssize_t k, direction, at
    cdef real* source
    cdef real* target
    if not has(space, TIME) and not any_lane(size != <real>1):
        return
    for k in range(n_powers):
        source = block_in(space, layout, powers_slot(space) + k, block)
        target = block_in(space, layout, X + k, block)
        if k > 0:
            for direction in range(space.n_directions):
                at = (1 + direction) * layout.size
                scale_in_time(space, layout, source + at, re, im, target + at)
        if layout.planes == 2 and has_complex_times(space):
            re, im = re * c_re - im * c_im, re * c_im + im * c_re
        else:
            re = re * c_re
        scale_in_time(space, layout, source, re, im, target)


cdef inline void scale_in_time(
    Workspace[real]* space, Layout layout, const real* source, Pack[real] re, Pack[real] im,
    real* target,
) noexcept nogil:
    """Scale a block by a factor that is complex only if the times are."""
    if layout.planes == 2 and has_complex_times(space):
        scale_by_complex(layout, source, re, im, target)
    else:
        scale(layout.size, source, re, target)


cdef inline int evaluate(
    Workspace[real]* space, Layout layout, const Rung* rung, Ranges ranges
) except -1 nogil:
    """Run the steps of a scheme on the whole group. G takes the place of X."""
    cdef Py_ssize_t block, k, at, index, size = group_size(space, layout)
    cdef const Step* step
    cdef real identity
    if rung.steps.empty():  # degree 1, where G is X itself
        return 0
    for index in range(<Py_ssize_t>rung.steps.size()):
        step = &rung.steps[index]
        combine(space, size, step, index == 0)
        for k in range(<Py_ssize_t>step.sums.size()):
            identity = step.sums[k].identity
            for block in range(space.n_blocks if identity else 0):
                add_to_diagonal(
                    layout, block_in(space, layout, step.sums[k].slot, block), splat(identity)
                )
        multiply_slots(space, step.left, step.right, step.target, step.beta)
        poll_if_large(layout, ranges)

    # The linear term is the largest, so it is added last, in a single rounding.
    cdef Pack[real] linear = splat(<real>rung.linear)
    cdef real* x = block_in(space, layout, X, 0)
    cdef real* rest = block_in(space, layout, step.target, 0)
    for k in range(size // width(x)):
        at = k * width(x)
        store(x + at, multiply_add(linear, load(x + at), load(rest + at)))
    return 0


cdef void combine(
    Workspace[real]* space, Py_ssize_t size, const Step* step, bint is_first
) noexcept nogil:
    """Form a step's sums, in one pass over its terms. Literal counts keep them in registers."""
    if step.sums.size() == 1:
        combine_into(space, size, step, 1, is_first)
    elif step.sums.size() == 2:
        combine_into(space, size, step, 2, is_first)
    elif step.sums.size() == 3:
        combine_into(space, size, step, 3, is_first)


cdef inline void combine_into(
    Workspace[real]* space, Py_ssize_t size, const Step* step, int n_sums, bint is_first
) noexcept nogil:
    if step.n_terms == 1:
        combine_terms(space, size, step, n_sums, 1, is_first)
    elif step.n_terms == 2:
        combine_terms(space, size, step, n_sums, 2, is_first)
    elif step.n_terms == 3:
        combine_terms(space, size, step, n_sums, 3, is_first)
    elif step.n_terms == 4:
        combine_terms(space, size, step, n_sums, 4, is_first)
    else:
        combine_terms(space, size, step, n_sums, 5, is_first)


cdef inline void combine_terms(
    Workspace[real]* space, Py_ssize_t size, const Step* step, int n_sums, int n_terms,
    bint is_first,
) noexcept nogil:
    cdef Pack[real] weights[MAX_STEP_SUMS][MAX_TERMS]
    cdef Pack[real] sums[MAX_STEP_SUMS]
    cdef real* targets[MAX_STEP_SUMS]
    cdef Pack[real] term
    cdef const real* terms = space.slots
    cdef Py_ssize_t pack, at, slot_size = space.slot_size
    cdef int i, k
    for i in range(n_sums):
        targets[i] = space.slots + step.sums[i].slot * slot_size
        for k in range(n_terms):
            weights[i][k] = splat(<real>step.sums[i].weights[k])

    # The loop leaves the memory idle, so the first step fetches later inputs, and the next results.
    cdef const real* upcoming = space.upcoming[<int>(MATRIX if is_first else EXPONENTIAL)]
    cdef const real* derivatives = space.upcoming[<int>(DIRECTION if is_first else DERIVATIVE)]

    # The workspace is flat, so the loop is the same for every layout. Small terms come first.
    for pack in range(size // width(terms)):
        at = pack * width(terms)
        for i in range(n_sums):
            sums[i] = splat(<real>0)
        for k in range(n_terms - 1, -1, -1):
            term = load(terms + k * slot_size + at)
            for i in range(n_sums):
                sums[i] = multiply_add(weights[i][k], term, sums[i])
        for i in range(n_sums):
            store(targets[i] + at, sums[i])
        prefetch(upcoming + at)
        prefetch(derivatives + at)
