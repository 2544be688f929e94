# The Cholesky factorization A = L·U with U = Lᴴ, in either layout, one row of U at a time:
#
#     u[k, j] = (a[k, j] − Σ l[k, i]·u[i, j]) / u[k, k],  summed over i < k.
#
# That is the forward substitution L·U = A, whose triangle L grows by a column with each row.

cdef class CholeskyKernel(Kernel):
    """For operands A and U, from the upper triangle of A; or for Aᵀ and L, from its lower.

    `error` builds an exception from an item and whether its L has lost an entry to underflow.
    Without it, a matrix that is refused gives NaN, as one that is not finite always does.
    """

    cdef public bint in_lanes, upper
    cdef public object error

    cpdef work(self, list storages, Ranges ranges):
        a, result = storages
        if self.operands[0].scalar == b"d":
            cholesky_batch[double](self, a, result, ranges)
        else:
            cholesky_batch[float](self, a, result, ranges)


cdef int cholesky_batch(
    CholeskyKernel kernel, const real[::1] a, real[::1] result, Ranges ranges
) except -1:
    cdef const Matrices* given = &kernel.operands[0]
    cdef Layout layout = layout_for(given, kernel.in_lanes, given.n_cols, &a[0])
    cdef Slots[real] space
    _owner = reserve_slots(&space, layout, 3, 1, 0)
    cdef real* u = block_in(&space, layout, 0, 0)
    cdef real* lower = block_in(&space, layout, 1, 0)
    cdef real* copy = block_in(&space, layout, 2, 0)
    cdef real* wanted = u if kernel.upper else lower
    cdef const real* stored

    cdef Stream streams[N_STREAMS]
    streams[1] = streams[2] = Stream(NULL, 0)
    cdef Extremes[real] roots
    cdef Mask[real] has_failed, has_lost, is_refused
    cdef Py_ssize_t item
    cdef Items items = no_items()
    with nogil:
        fill(lower, layout.size, 0)
        while take_items(ranges, &items, matrices_per_block(layout, u)):
            streams[0] = stream_of(layout, load_items(kernel, 0, a, &items, layout, u), 1)
            if not kernel.upper:
                conjugate_block(layout, u)
            has_failed = factor_cholesky(&layout, u, lower, streams)
            roots = measure_pivots(layout, u)
            has_lost = is_uneven(roots.smallest * roots.smallest, roots.largest)
            if any_lane(has_failed | has_lost):
                load_items(kernel, 0, a, &items, layout, copy)
                complete_hermitian(layout, copy, not kernel.upper)
                has_lost = has_lost & ~has_failed & has_lost_entries(&layout, copy, lower, u)
                is_refused = has_lost | (has_failed & is_finite(largest_part(layout, copy)))
                if any_lane(is_refused) and kernel.error is not None:
                    item = first_chosen(&items, is_refused)
                    with gil:
                        raise kernel.error(item, is_first(&items, has_lost, item))
                has_failed = has_failed | has_lost

            if kernel.upper:
                keep_upper_triangle(layout, u)
            if any_lane(has_failed):
                overwrite(layout, wanted, has_failed, NAN)
            stored = store_items(kernel, 1, result, &items, layout, wanted)
            streams[1] = stream_of(layout, stored, 1)
            if any_lane(has_failed):
                fill(lower, layout.size, 0)
    return 0


cdef Mask[real] factor_cholesky(
    const Layout* layout, real* u, real* lower, const Stream* streams
) noexcept nogil:
    """Turn the upper triangle of A into U, and fill L. Find the lanes with a bad pivot."""
    if layout.in_lanes and layout.planes == 1:
        return find_rows(specialised(layout[0], True, 1), u, lower, streams)
    if layout.in_lanes:
        return find_rows(specialised(layout[0], True, 2), u, lower, streams)
    if layout.planes == 1:
        return find_rows(specialised(layout[0], False, 1), u, lower, streams)
    return find_rows(specialised(layout[0], False, 2), u, lower, streams)


cdef inline Mask[real] find_rows(
    Layout layout, real* u, real* lower, const Stream* streams
) noexcept nogil:
    """Take a tile of rows at a time. All the earlier rows are subtracted from it in registers."""
    cdef Py_ssize_t k, pack, height, first = 0, n = layout.n_rows
    cdef Mask[real] is_positive = ~no_lane(splat(<real>0))
    cdef Pack[real] pivot
    while first < n:
        height = next_tile_height(n - first, layout.planes)
        for pack in range(first // cols_per_pack(layout, u), layout.n_packs if first else 0):
            substitute_tile(
                &layout, lower, &layout, u + pack_at(layout, 0, pack), first, False, first, height
            )
        for k in range(first, first + height):
            prefetch_step(streams, k)
            pivot = finish_row(layout, u, lower, k, first, k // cols_per_pack(layout, u))
            is_positive = is_positive & (pivot > <real>0) & is_finite(pivot)
        first += height
    return ~is_positive


cdef inline Pack[real] finish_row(
    Layout layout, real* u, real* lower, Py_ssize_t k, Py_ssize_t first, Py_ssize_t first_pack
) noexcept nogil:
    """Subtract rows `first` to k − 1 from row k, divide it, and copy it to L. Return u[k, k]."""
    cdef Number[real] total, known
    cdef Py_ssize_t i, j, pack
    for pack in range(first_pack, layout.n_packs):
        total = load_number(layout, u + pack_at(layout, k, pack))
        for i in range(first, k):
            known = load_number(layout, u + pack_at(layout, i, pack))
            total = minus_product(layout.planes, total, get_number(layout, lower, k, i), known)
        store_number(layout, u + pack_at(layout, k, pack), total)

    cdef Pack[real] pivot = root(get_entry(layout, u, k, k))
    for pack in range(first_pack, layout.n_packs):
        total = over_real(load_number(layout, u + pack_at(layout, k, pack)), pivot)
        total = choose(columns_of(layout, u, pack) > <real>k, total, real_number(pivot))
        store_number(layout, u + pack_at(layout, k, pack), total)
    put_number(layout, lower, k, k, real_number(pivot))
    for j in range(k + 1, layout.n_rows):
        put_number(layout, lower, j, k, conjugate(get_number(layout, u, k, j)))
    return pivot


cdef void keep_upper_triangle(Layout layout, real* a) noexcept nogil:
    cdef Number[real] entries, zero = real_number(splat(<real>0))
    cdef Py_ssize_t i, pack
    for i in range(layout.n_rows):
        for pack in range(layout.n_packs):
            entries = load_number(layout, a + pack_at(layout, i, pack))
            entries = choose(columns_of(layout, a, pack) < <real>i, zero, entries)
            store_number(layout, a + pack_at(layout, i, pack), entries)


cdef void complete_hermitian(Layout layout, real* a, bint conjugates) noexcept nogil:
    """Make the Hermitian matrix that has this upper triangle, or its conjugate."""
    cdef Py_ssize_t i, j
    for i in range(layout.n_rows):
        for j in range(i):
            put_number(layout, a, i, j, conjugate(get_number(layout, a, j, i)))
    if conjugates:
        conjugate_block(layout, a)


cdef inline void solve_with_cholesky(
    Layout layout, const real* triangle, Layout x_layout, real* x, bint is_lower
) noexcept nogil:
    """X ← U⁻¹·L⁻¹·X, given one of the two. For the other, Tᴴ·y = x is Tᵀ·conj(y) = conj(x)."""
    cdef Layout other = transposed_layout(layout)
    if not is_lower:
        conjugate_block(x_layout, x)
    substitute_forward(layout if is_lower else other, triangle, x_layout, x, layout.n_rows, True)
    conjugate_block(x_layout, x)
    substitute_backward(other if is_lower else layout, triangle, x_layout, x, True)
    if is_lower:
        conjugate_block(x_layout, x)
