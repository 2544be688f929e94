# Moving matrices between the caller's arrays and the workspace.

cdef inline bint has_dense_rows(const Matrices* operand) noexcept nogil:
    return operand.n_cols == 1 or operand.col_stride == operand.planes


cdef inline bint has_dense_cols(const Matrices* operand) noexcept nogil:
    return operand.n_rows == 1 or operand.row_stride == operand.planes


cdef inline bint is_row_major(const Matrices* operand) noexcept nogil:
    return has_dense_rows(operand) and (
        operand.n_rows == 1 or operand.row_stride == operand.n_cols * operand.planes
    )


cdef inline bint is_column_major(const Matrices* operand) noexcept nogil:
    return has_dense_cols(operand) and operand.col_stride == operand.n_rows * operand.planes


cdef inline Layout layout_for(
    const Matrices* operand, bint in_lanes, Py_ssize_t n_cols, const real* like
) noexcept nogil:
    """Lay out an operand's block."""
    cdef Layout layout = make_layout(in_lanes, operand.n_rows, n_cols, operand.planes, width(like))
    return layout if in_lanes else with_rows_apart(layout)


cdef inline Layout with_rows_apart(Layout layout) noexcept nogil:
    """Put the rows an odd number of Packs apart, so that a column uses all sets of the cache."""
    layout.row_stride = (layout.n_packs | 1) * layout.pack_stride
    layout.plane_stride = layout.n_rows * layout.row_stride
    layout.size = layout.planes * layout.plane_stride
    return layout


cdef inline void load_block(
    Layout layout, const Matrices* operand, const real** matrices, real* block
) noexcept nogil:
    """Fill a block from one matrix for each lane, or, in rows, from a single matrix."""
    if not layout.in_lanes:
        load_rows(layout, operand, matrices[0], block)
    elif is_row_major(operand):
        load_lanes(matrices, layout.n_rows * layout.n_cols, layout.planes, block)
    else:
        load_strided_lanes(layout, operand, matrices, block)


cdef inline void store_block(
    Layout layout, const real* block, real** matrices, Py_ssize_t n_cols
) noexcept nogil:
    """Copy a block to row-major matrices of n_cols columns. In rows, it may have fewer."""
    if layout.in_lanes:
        store_lanes(block, layout.n_rows * layout.n_cols, layout.planes, matrices)
    else:
        store_rows(layout, block, matrices[0], n_cols)


cdef void load_lanes(
    const real** sources, Py_ssize_t n_entries, Py_ssize_t planes, real* block
) noexcept nogil:
    """One copy of gather_lanes for every size. A literal `planes` makes its addresses simple."""
    if planes == 1:
        gather_lanes(sources, n_entries, 1, block)
    else:
        gather_lanes(sources, n_entries, 2, block)


cdef inline void gather_lanes(
    const real** sources, Py_ssize_t n_entries, int planes, real* block
) noexcept nogil:
    """Make Pack k of the block from entry k of every source: a transpose, square by square."""
    cdef int w = width(block), rest = n_entries * planes % w
    cdef Py_ssize_t _, start = 0, plane_stride = n_entries * w
    for _ in range(n_entries * planes // w):
        gather_square(sources, start, w, w, block, planes, w, plane_stride)
        start, block = start + w, block + w // planes * w
    if rest > w // 4:
        gather_square(sources, start, rest, w, block, planes, w, plane_stride)
    elif rest:  # a literal limit lets the compiler drop unused shuffles
        gather_square(sources, start, rest, w // 4, block, planes, w, plane_stride)


cdef inline void gather_square(
    const real** sources, Py_ssize_t start, int count, int limit, real* target, int planes,
    Py_ssize_t entry_stride, Py_ssize_t plane_stride,
) noexcept nogil:
    """Take `count` scalars from each source, and store them as `count` Packs."""
    cdef Pack[real] square[MAX_WIDTH]
    cdef int k
    for k in range(width(target)):
        square[k] = load_first(sources[k] + start, count)
    transpose(&square[0])
    for k in range(limit):
        if k < count:
            store(target + scalar_at(k, planes, entry_stride, plane_stride), square[k])


cdef inline Py_ssize_t scalar_at(
    int k, int planes, Py_ssize_t entry_stride, Py_ssize_t plane_stride
) noexcept nogil:
    """Where the caller's k-th scalar goes."""
    return k // 2 * entry_stride + k % 2 * plane_stride if planes == 2 else k * entry_stride


cdef void store_lanes(
    const real* block, Py_ssize_t n_entries, Py_ssize_t planes, real** targets
) noexcept nogil:
    if planes == 1:
        scatter_lanes(block, n_entries, 1, targets)
    else:
        scatter_lanes(block, n_entries, 2, targets)


cdef inline void scatter_lanes(
    const real* block, Py_ssize_t n_entries, int planes, real** targets
) noexcept nogil:
    """Undo gather_lanes."""
    cdef int w = width(block), rest = n_entries * planes % w
    cdef Py_ssize_t _, start = 0, plane_stride = n_entries * w
    for _ in range(n_entries * planes // w):
        scatter_square(block, planes, plane_stride, targets, start, w)
        start, block = start + w, block + w // planes * w
    if rest:
        scatter_square(block, planes, plane_stride, targets, start, rest)


cdef inline void scatter_square(
    const real* source, int planes, Py_ssize_t plane_stride, real** targets, Py_ssize_t start,
    int count,
) noexcept nogil:
    cdef Pack[real] square[MAX_WIDTH]
    cdef int k, w = width(source)
    for k in range(w):
        square[k] = load(source + (scalar_at(k, planes, w, plane_stride) if k < count else 0))
    transpose(&square[0])
    for k in range(w):
        store_first(targets[k] + start, square[k], count)


cdef void load_strided_lanes(
    Layout layout, const Matrices* operand, const real** matrices, real* block
) noexcept nogil:
    cdef int lane
    if layout.n_rows == layout.n_cols and is_column_major(operand):
        load_lanes(matrices, layout.n_rows * layout.n_cols, layout.planes, block)
        transpose_lanes(layout, block)
    else:
        for lane in range(width(block)):
            copy_entries(layout, operand, matrices[lane], block + lane)


cdef inline void transpose_lanes(Layout layout, real* block) noexcept nogil:
    cdef Pack[real] kept
    cdef Py_ssize_t i, j, _plane
    for _plane in range(layout.planes):
        for i in range(layout.n_rows):
            for j in range(i):
                kept = load(block + entry_at(layout, i, j))
                store(block + entry_at(layout, i, j), load(block + entry_at(layout, j, i)))
                store(block + entry_at(layout, j, i), kept)
        block += layout.plane_stride


cdef inline void copy_entries(
    Layout layout, const Matrices* operand, const real* matrix, real* block
) noexcept nogil:
    """Copy one scalar at a time, which works for any strides."""
    cdef Py_ssize_t i, j, plane
    for plane in range(layout.planes):
        for i in range(layout.n_rows):
            for j in range(layout.n_cols):
                block[entry_at(layout, i, j)] = matrix[
                    i * operand.row_stride + j * operand.col_stride + plane
                ]
        block += layout.plane_stride


cdef void load_rows(
    Layout layout, const Matrices* operand, const real* matrix, real* block
) noexcept nogil:
    cdef Pack[real] low, high
    cdef Py_ssize_t i, k
    cdef int count, n_lanes = width(block)
    cdef const real* source
    cdef real* target
    if has_dense_rows(operand):
        for i in range(layout.n_rows):
            for k in range(layout.n_packs):
                count = min(n_lanes, layout.n_cols - k * n_lanes) * layout.planes
                source = matrix + i * operand.row_stride + k * n_lanes * layout.planes
                target = block + pack_at(layout, i, k)
                low = load_first(source, min(count, n_lanes))
                if layout.planes == 1:
                    store(target, low)
                else:
                    high = load_first(source + n_lanes, max(count - n_lanes, 0))
                    store(target, evens(low, high))
                    store(target + layout.plane_stride, odds(low, high))
    elif has_dense_cols(operand):
        load_rows_from_columns(layout, operand, matrix, block)
    else:
        fill(block, layout.size, 0)
        copy_entries(layout, operand, matrix, block)


cdef void load_rows_from_columns(
    Layout layout, const Matrices* operand, const real* matrix, real* block
) noexcept nogil:
    """Load a column-major matrix into rows, by transposing squares of it in registers."""
    cdef const real* columns[MAX_WIDTH]
    cdef real zeros[MAX_WIDTH]
    cdef int lane, n_lanes = width(block)
    cdef Py_ssize_t k, j, start, length = layout.n_rows * layout.planes
    fill(&zeros[0], n_lanes, 0)
    for k in range(layout.n_packs):
        start = 0
        while start < length:
            for lane in range(n_lanes):
                j = k * n_lanes + lane
                columns[lane] = matrix + j * operand.col_stride + start
                if j >= layout.n_cols:
                    columns[lane] = &zeros[0]
            gather_square(
                &columns[0], 0, min(n_lanes, length - start), n_lanes,
                block + pack_at(layout, start >> layout.planes - 1, k), layout.planes,
                layout.row_stride, layout.plane_stride,
            )
            start += n_lanes


cdef void store_rows(Layout layout, const real* block, real* matrix, Py_ssize_t n) noexcept nogil:
    cdef Pack[real] re, im
    cdef Py_ssize_t i, k
    cdef int count, n_lanes = width(block)
    for i in range(layout.n_rows):
        for k in range(layout.n_packs):
            count = min(n_lanes, layout.n_cols - k * n_lanes) * layout.planes
            re = load(block + pack_at(layout, i, k))
            if layout.planes == 1:
                store_first(matrix, re, count)
            else:
                im = load(block + pack_at(layout, i, k) + layout.plane_stride)
                store_first(matrix, zip_low(re, im), min(count, n_lanes))
                store_first(matrix + n_lanes, zip_high(re, im), max(count - n_lanes, 0))
            matrix += count
        matrix += (n - layout.n_cols) * layout.planes  # its rows have n entries
