# Products, norms and scalings of square blocks, in either layout, real or complex.

cdef inline bint is_tiny(Layout layout) noexcept nogil:
    """Say whether such blocks are so small that several are multiplied in one call."""
    return layout.in_lanes and 2 <= layout.n_rows <= 4


cdef inline void multiply(
    Layout layout, Gemm gemm, const real* a, const real* b, real* c, double beta,
    Py_ssize_t count, Py_ssize_t spacing,
) noexcept nogil:
    """C = A·B + beta·C for `count` blocks that lie `spacing` apart."""
    cdef Py_ssize_t im = layout.plane_stride
    if layout.planes == 1:
        multiply_planes(layout, gemm, a, b, c, beta, count, spacing)
    else:
        # Re C = Ar·Br − (Ai·Bi − beta·Re C) needs no subtraction but the one that beta gives.
        multiply_planes(layout, gemm, a + im, b + im, c, -beta, count, spacing)
        multiply_planes(layout, gemm, a, b, c, -1, count, spacing)
        multiply_planes(layout, gemm, a, b + im, c + im, beta, count, spacing)
        multiply_planes(layout, gemm, a + im, b, c + im, 1, count, spacing)
    if layout.structure == SYMMETRIC or layout.structure == HERMITIAN:
        mirror_product(layout, c)


cdef inline void multiply_planes(
    Layout layout, Gemm gemm, const real* a, const real* b, real* c, double beta,
    Py_ssize_t count, Py_ssize_t spacing,
) noexcept nogil:
    """Multiply real planes in lanes, in rows or with BLAS. Only tiny blocks may have count > 1."""
    cdef Py_ssize_t n = layout.n_rows
    if is_tiny(layout):
        multiply_tiny_lanes(a, b, c, n, beta, count, spacing)
    elif layout.in_lanes:
        multiply_lanes(a, b, c, n, beta)
    elif gemm == NULL:
        multiply_rows(a, b, c, n, layout.row_stride, beta)
    else:
        multiply_with_blas(layout, gemm, a, b, c, beta)


cdef inline Pack[real] modulus(Layout layout, const real* place) noexcept nogil:
    """|x| for one Pack of entries, which must be small enough to square."""
    cdef Number[real] x = load_number(layout, place)
    return magnitude(x.re) if layout.planes == 1 else root(multiply_add(x.re, x.re, x.im * x.im))


cdef inline Pack[real] larger_part(Layout layout, const real* place) noexcept nogil:
    """max(|Re x|, |Im x|) for one Pack of entries: within √2 of |x|, with no root to take."""
    cdef Number[real] x = load_number(layout, place)
    return magnitude(x.re) if layout.planes == 1 else maximum(magnitude(x.re), magnitude(x.im))


cdef inline Pack[real] largest_part(Layout layout, const real* block) noexcept nogil:
    """The largest real or imaginary part in each matrix; infinity if it holds a NaN."""
    cdef Pack[real] infinity = splat(<real>INFINITY), largest = splat(<real>0)
    cdef Number[real] x
    cdef Py_ssize_t i, k, at
    for i in range(layout.n_rows):
        for k in range(layout.n_cols if layout.in_lanes else layout.n_packs):
            at = entry_at(layout, i, k) if layout.in_lanes else pack_at(layout, i, k)
            x = load_number(layout, block + at)
            largest = maximum(largest, minimum(magnitude(x.re), infinity))
            if layout.planes == 2:
                largest = maximum(largest, minimum(magnitude(x.im), infinity))
    return largest if layout.in_lanes else max_across(largest)


cdef inline Pack[real] one_norm(Layout layout, const real* block, real* spare) noexcept nogil:
    """The largest column sum of each matrix. `spare` has room for one row."""
    cdef Pack[real] total, norm = splat(<real>0)
    cdef Py_ssize_t i, k
    if layout.in_lanes or layout.n_rows <= MAX_ROWS_BY_COLUMNS:
        for k in range(layout.n_packs):
            total = modulus(layout, block + pack_at(layout, 0, k))
            for i in range(1, layout.n_rows):
                total = total + modulus(layout, block + pack_at(layout, i, k))
            norm = maximum(norm, total)
    else:
        fill(spare, layout.row_stride, 0)
        for i in range(layout.n_rows):
            for k in range(layout.n_packs):
                total = load(spare + pack_at(layout, 0, k))
                total = total + modulus(layout, block + pack_at(layout, i, k))
                store(spare + pack_at(layout, 0, k), total)
        for k in range(layout.n_packs):
            norm = maximum(norm, load(spare + pack_at(layout, 0, k)))
    return norm if layout.in_lanes else max_across(norm)


cdef inline void scale(
    Py_ssize_t size, const real* source, Pack[real] factor, real* target
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(size // width(target)):
        store(target + k * width(target), load(source + k * width(target)) * factor)


cdef inline void conjugate_block(Layout layout, real* block) noexcept nogil:
    if layout.planes == 2:
        block += layout.plane_stride
        scale(layout.plane_stride, block, splat(<real>-1), block)


cdef void scale_by_complex(
    Layout layout, const real* source, Pack[real] re, Pack[real] im, real* target
) noexcept nogil:
    cdef Number[real] x
    cdef Py_ssize_t k
    for k in range(layout.plane_stride // width(target)):
        x = load_number(layout, source + k * width(target))
        x = make_number(multiply_add(x.re, re, -(x.im * im)), multiply_add(x.re, im, x.im * re))
        store_number(layout, target + k * width(target), x)


cdef void copy_diagonal(Layout layout, const real* plane, real* row) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(layout.n_rows):
        put_entry(layout, row, 0, i, get_entry(layout, plane, i, i))


cdef inline void add_to_diagonal(Layout layout, real* block, Pack[real] value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(layout.n_rows):
        put_entry(layout, block, i, i, get_entry(layout, block, i, i) + value)


cdef void overwrite(Layout layout, real* block, Mask[real] chosen, double value) noexcept nogil:
    """Set every entry of the chosen matrices."""
    cdef Py_ssize_t _
    for _ in range(layout.size // width(block)):
        store(block, where(chosen, splat(<real>value), load(block)))
        block += width(block)


cdef inline void choose_identity(
    Layout layout, real* g, real* d, Mask[real] unfinished
) noexcept nogil:
    """Set d to 1 where the diagonal is above one half and to 0 elsewhere, keeping G + diag(d).

    Below one half, it is the 1 that would swamp a decaying entry.
    """
    cdef Pack[real] entry, old, new
    cdef Py_ssize_t i
    for i in range(layout.n_rows):
        entry = get_entry(layout, g, i, i)
        old = get_entry(layout, d, 0, i)
        new = where(unfinished, zero_or_one(entry + old > <real>0.5), old)
        if layout.in_lanes or new[0] != old[0]:
            put_entry(layout, g, i, i, entry + (old - new))
            put_entry(layout, d, 0, i, new)
