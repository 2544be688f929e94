# Φ = ∫ exp(s·A) ds and the noise N = ∫ exp(s·A)·Q·exp(s·A)ᴴ ds, from 0 to dt. Taylor series give
# both for a short step h, which is then doubled until it is dt.

cdef void shorten_step(Workspace[real]* space, Layout layout, Pack[real] dt) noexcept nogil:
    """Choose each matrix's doublings and its step h, and multiply A and Q by h."""
    cdef const Settings* settings = space.settings
    scale(layout.size, space.x, dt, space.product)
    cdef Pack[real] norm = one_norm(layout, space.product, space.rows)
    cdef Pack[real] n_steps = padded_norm(space, layout, norm) / <real>settings.theta
    cdef Mask[real] in_range = n_steps < <real>1 / smallest_normal(space.x)
    cdef Mask[real] is_long = in_range & (n_steps >= <real>1)
    space.doublings = where(is_long, exponent_of(n_steps) + <real>1, splat(<real>0))
    space.most_doublings = <int>max_across(space.doublings)[0]
    # NaN sends a matrix that is out of range to the slow path.
    cdef Pack[real] share = where(in_range, power_of_two(-space.doublings), splat(<real>NAN))
    space.step = dt * share
    find_generators(space, layout, dt, norm > <real>settings.conserve_above)
    scale(layout.size, space.product, share, space.x)
    if settings.has_noise:
        scale(layout.size, space.q, space.step, space.q)


cdef inline Pack[real] padded_norm(
    Workspace[real]* space, Layout layout, Pack[real] norm
) noexcept nogil:
    """Raise the norm of dt·A, in `product`, by the lesser of two allowances for small entries."""
    cdef const Settings* settings = space.settings
    cdef Pack[real] columns, link, weakest = norm
    cdef Py_ssize_t i, k
    for i in range(layout.n_rows):
        for k in range(layout.n_packs):
            columns = columns_of(layout, space.x, k)
            link = larger_part(layout, space.product + pack_at(layout, i, k))
            link = where((columns != <real>i) & (columns < <real>layout.n_cols), link, norm)
            weakest = minimum(weakest, link)
    if not layout.in_lanes:
        weakest = -max_across(-weakest)
    cdef Pack[real] bits = -exponent_of(weakest / norm * <real>(settings.theta / 2))
    cdef Pack[real] halvings = truncate(bits * <real>settings.weak_link_cost) + <real>1
    return minimum(norm * power_of_two(halvings), norm + <real>settings.path_length)


cdef int integrate(Workspace[real]* space, Ranges ranges) except -1 nogil:
    """Fill `phi` and `noise`. Tiny real matrices get a copy with their size as a literal."""
    cdef Layout layout = space.layout
    cdef Py_ssize_t n = layout.n_rows, planes = layout.planes
    cdef int w = width(space.x)
    if not layout.in_lanes:
        return integrate_block(space, make_layout(False, n, n, planes, w), ranges)
    if planes == 1 and n == 2:
        return integrate_block(space, make_layout(True, 2, 2, 1, w), ranges)
    if planes == 1 and n == 3:
        return integrate_block(space, make_layout(True, 3, 3, 1, w), ranges)
    if planes == 1 and n == 4:
        return integrate_block(space, make_layout(True, 4, 4, 1, w), ranges)
    return integrate_block(space, make_layout(True, n, n, planes, w), ranges)


cdef inline int integrate_block(
    Workspace[real]* space, Layout layout, Ranges ranges
) except -1 nogil:
    cdef int done
    sum_transition_series(space, layout, ranges)
    if space.settings.has_noise:
        sum_noise_series(space, layout, ranges)
    fill(space.rows, layout.row_stride, 1)
    space.size, space.has_cancelled = splat(<real>0), no_lane(space.step)
    for done in range(space.most_doublings):
        double_step(space, layout, done)
        poll_if_large(layout, ranges)
    return 0


cdef inline int sum_transition_series(
    Workspace[real]* space, Layout layout, Ranges ranges
) except -1 nogil:
    """Sum Φ/h = Σ cₖ·Xᵏ by Horner's rule in X², two terms at a time. Then exp(X) − I is X·Φ/h."""
    cdef const Settings* settings = space.settings
    cdef real* square = space.f
    cdef int k
    times(space, layout, space.x, space.x, square, 0)
    for k in range(settings.degree - 1, -1, -2):
        space.phi, space.spare = space.spare, space.phi
        scale(layout.size, space.x, splat(<real>settings.coefficients[k + 1]), space.phi)
        if k < settings.degree - 1:
            times(space, layout, square, space.spare, space.phi, 1)
        add_to_diagonal(layout, space.phi, splat(<real>settings.coefficients[k]))
        poll_if_large(layout, ranges)
    times(space, layout, space.x, space.phi, space.g, 0)
    scale(layout.size, space.phi, space.step, space.phi)
    return 0


cdef inline int sum_noise_series(
    Workspace[real]* space, Layout layout, Ranges ranges
) except -1 nogil:
    """Sum N = Σ cₖ·Lᵏ(h·Q) by Horner's rule, where L(Y) = X·Y + Y·Xᴴ.

    Y is Hermitian, so the second half of L(Y) is the adjoint of the first, and needs no product.
    """
    cdef const Settings* settings = space.settings
    cdef int k
    for k in range(settings.degree, -1, -1):
        scale(layout.size, space.q, splat(<real>(settings.coefficients[k] / 2)), space.product)
        if k < settings.degree:
            record(space, layout, space.noise)
            times(space, layout, space.x, space.noise, space.product, 1)
        take_adjoint(layout, space.product, space.noise, True)
        poll_if_large(layout, ranges)
    return 0


cdef inline void double_step(Workspace[real]* space, Layout layout, int done) noexcept nogil:
    """Go from one step to two: Φ gains F·Φ, the noise gains F·N·Fᴴ, and F becomes F².

    A matrix that has had all its doublings gets F = 0, so that it gains nothing more.
    """
    cdef real* next_g = space.spare
    cdef Mask[real] unfinished = space.doublings > <real>done
    form_transition(space, layout, unfinished, next_g)
    if done + 1 < space.most_doublings:
        times(space, layout, space.f, space.g, next_g, 1)  # F² − D = F·G + G·D, because D² = D
        if any_lane(space.conserves_columns | space.conserves_rows):
            restore_sums(space, next_g)
    space.g, space.spare = next_g, space.g
    cdef real* f_adjoint = space.spare
    take_adjoint(layout, space.f, f_adjoint)
    watch_for_cancellation(space, layout, f_adjoint, unfinished)
    if space.settings.has_input:
        times(space, layout, space.f, space.phi, space.product, 0)
        add_multiple(layout, 1, space.product, space.phi)
    if space.settings.has_noise:
        record(space, layout, space.f)
        record(space, layout, space.noise)
        times(space, layout, space.f, space.noise, space.product, 0)
        times(space, layout, space.product, f_adjoint, space.noise, 1)


cdef inline void form_transition(
    Workspace[real]* space, Layout layout, Mask[real] unfinished, real* g_times_d
) noexcept nogil:
    """Choose D = diag(d) anew, and write F = G + D and G·D.

    As in the exponential, d is 1 until its diagonal entry has decayed to one half, and then 0. So
    G keeps the digits of a slow mode, which the 1 would round away.
    """
    cdef real* g = space.g
    cdef real* d = space.rows
    cdef Pack[real] entry, new
    cdef Py_ssize_t i, k, plane, at
    choose_identity(layout, g, d, ~no_lane(load(g)))
    for plane in range(layout.planes):
        for i in range(layout.n_rows):
            for k in range(layout.n_packs):
                at = plane * layout.plane_stride + pack_at(layout, i, k)
                entry, new = load(g + at), load(d + pack_at(layout, 0, k))
                store(g_times_d + at, entry * new)
                if plane == 0:
                    entry = where(columns_of(layout, g, k) == <real>i, entry + new, entry)
                store(space.f + at, where(unfinished, entry, splat(<real>0)))
