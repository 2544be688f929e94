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
    cdef int k
    cdef real* source
    cdef real* target
    if not has(space, TIME) and not any_lane(size != <real>1):
        return
    for k in range(n_powers):
        source = block_in(space, layout, powers_slot(space) + k, block)
        target = block_in(space, layout, X + k, block)
        if k > 0:
            scale(space.n_directions * layout.size, source + layout.size, re, target + layout.size)
        if layout.planes == 2 and has_complex_times(space):
            re, im = re * c_re - im * c_im, re * c_im + im * c_re
            scale_by_complex(layout, source, re, im, target)
        else:
            re = re * c_re
            scale(layout.size, source, re, target)


cdef inline int evaluate(
    Workspace[real]* space, Layout layout, const Rung* rung, Ranges ranges
) except -1 nogil:
    """Run the steps of a scheme on the whole group. G takes the place of X."""
    cdef Py_ssize_t k, at, size = group_size(space, layout)
    cdef int step, side, n_terms, target = X
    cdef real weight
    if rung.n_steps == 0:  # degree 1, where G is X itself
        return 0
    for step in range(rung.n_steps):
        n_terms = rung.n_powers + step
        target = n_terms if n_terms < MAX_TERMS else X + 1  # the last step can reuse X²
        combine(space, size, rung.weights[step], n_terms, target)
        for side in range(2):  # the two factors may hold a multiple of I
            weight = rung.weights[step][side][0]
            if weight != 0:
                for k in range(space.n_blocks):
                    add_to_diagonal(layout, block_in(space, layout, LEFT + side, k), splat(weight))
        multiply_slots(space, LEFT, RIGHT, target, 1)
        poll_if_large(layout, ranges)

    # The linear term is the largest, so it is added last, in a single rounding.
    cdef Pack[real] linear = splat(<real>rung.linear)
    cdef real* x = block_in(space, layout, X, 0)
    cdef real* rest = block_in(space, layout, target, 0)
    for k in range(size // width(x)):
        at = k * width(x)
        store(x + at, multiply_add(linear, load(x + at), load(rest + at)))
    return 0


cdef void combine(
    Workspace[real]* space, Py_ssize_t size, const double weights[N_SIDES][1 + MAX_TERMS],
    int n_terms, int target,
) noexcept nogil:
    """Form a step's left factor, right factor and addend, in one pass over its terms."""
    if n_terms == 1:
        combine_terms(space, size, weights, 1, target)
    elif n_terms == 2:
        combine_terms(space, size, weights, 2, target)
    elif n_terms == 3:
        combine_terms(space, size, weights, 3, target)
    elif n_terms == 4:
        combine_terms(space, size, weights, 4, target)
    else:
        combine_terms(space, size, weights, 5, target)


cdef inline void combine_terms(
    Workspace[real]* space, Py_ssize_t size, const double weights[N_SIDES][1 + MAX_TERMS],
    int n_terms, int target,
) noexcept nogil:
    cdef Pack[real] factors[N_SIDES][MAX_TERMS]
    cdef Pack[real] sums[N_SIDES]
    cdef Pack[real] term
    cdef Py_ssize_t _, slot_size = space.slot_size
    cdef real* place = space.slots
    cdef int side, k
    for side in range(N_SIDES):
        for k in range(n_terms):
            factors[side][k] = splat(<real>weights[side][1 + k])

    # The workspace is flat, so this loop is the same for every layout. Small terms come first.
    for _ in range(size // width(place)):
        for side in range(N_SIDES):
            sums[side] = splat(<real>0)
        for k in range(n_terms - 1, -1, -1):
            term = load(place + k * slot_size)
            for side in range(N_SIDES):
                sums[side] = multiply_add(factors[side][k], term, sums[side])
        store(place + <int>LEFT * slot_size, sums[0])
        store(place + <int>RIGHT * slot_size, sums[1])
        store(place + target * slot_size, sums[2])
        place += width(place)


cdef inline int poll_if_large(Layout layout, Ranges ranges) except -1 nogil:
    """Check for Ctrl-C, if one matrix may take so long that it cannot wait for the next range."""
    return ranges.poll() if layout.n_rows > POLL_ABOVE else 0
