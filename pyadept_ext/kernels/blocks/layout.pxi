# How a matrix lies in the workspace. There are two layouts, and one piece of code serves both.
#
#   lanes: a Pack holds entry (i, j) of several matrices, so scalar code runs on all of them.
#   rows:  a Pack holds neighbouring entries of one matrix, whose rows are padded with zeros to
#          whole Packs.
#
# Either way this is called a block. A fact about each matrix of a block, such as its norm, is
# a Pack too; in rows, all of its lanes are equal. A complex block is two real ones, its planes.

# What all the matrices of a product are known to be. Sums and products of one matrix keep it.
cdef enum Structure:
    GENERAL, UPPER_TRIANGULAR, LOWER_TRIANGULAR, SYMMETRIC, HERMITIAN


# Strides in scalars. It is passed by value, so that literal sizes reach the innermost loops.
cdef struct Layout:
    bint in_lanes
    Structure structure
    Py_ssize_t n_rows, n_cols
    Py_ssize_t planes  # 1 for real numbers, 2 for complex
    Py_ssize_t n_packs  # in one row of one plane
    Py_ssize_t pack_stride, col_stride, row_stride, plane_stride
    Py_ssize_t size  # of the whole block


cdef inline Layout make_layout(
    bint in_lanes, Py_ssize_t n_rows, Py_ssize_t n_cols, Py_ssize_t planes, int n_lanes
) noexcept nogil:
    cdef Py_ssize_t n_packs = n_cols if in_lanes else (n_cols + n_lanes - 1) // n_lanes
    cdef Py_ssize_t row = n_packs * n_lanes
    return Layout(
        in_lanes=in_lanes, n_rows=n_rows, n_cols=n_cols, planes=planes, n_packs=n_packs,
        pack_stride=n_lanes, col_stride=n_lanes if in_lanes else 1, row_stride=row,
        plane_stride=n_rows * row, size=planes * n_rows * row, structure=GENERAL,
    )


cdef inline Layout specialised(Layout layout, bint in_lanes, Py_ssize_t planes) noexcept nogil:
    """The same layout, with the two fields that choose the instructions made literal."""
    layout.in_lanes, layout.planes = in_lanes, planes
    return layout


cdef inline Layout transposed_layout(Layout layout) noexcept nogil:
    """The transpose of a block, for reading and writing single entries."""
    layout.n_rows, layout.n_cols = layout.n_cols, layout.n_rows
    layout.row_stride, layout.col_stride = layout.col_stride, layout.row_stride
    return layout


cdef inline Py_ssize_t entry_at(Layout layout, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """Where the real part of entry (i, j) is."""
    return i * layout.row_stride + j * layout.col_stride


cdef inline Py_ssize_t pack_at(Layout layout, Py_ssize_t i, Py_ssize_t k) noexcept nogil:
    """Where the k-th Pack of real parts in row i is."""
    return i * layout.row_stride + k * layout.pack_stride


cdef inline Pack[real] get_entry(
    Layout layout, const real* block, Py_ssize_t i, Py_ssize_t j
) noexcept nogil:
    """Entry (i, j) of each matrix in one plane of a block."""
    cdef const real* place = block + entry_at(layout, i, j)
    return load(place) if layout.in_lanes else splat(<real>place[0])


cdef inline void put_entry(
    Layout layout, real* block, Py_ssize_t i, Py_ssize_t j, Pack[real] value
) noexcept nogil:
    if layout.in_lanes:
        store(block + entry_at(layout, i, j), value)
    else:
        block[entry_at(layout, i, j)] = value[0]


cdef inline Py_ssize_t cols_per_pack(Layout layout, const real* block) noexcept nogil:
    return 1 if layout.in_lanes else width(block)


cdef inline Pack[real] columns_of(Layout layout, const real* block, Py_ssize_t k) noexcept nogil:
    """The column that each lane holds, in the k-th Pack of a row."""
    return splat(<real>k) if layout.in_lanes else lane_numbers(block) + <real>(k * width(block))


cdef inline Mask[real] anywhere(Layout layout, Mask[real] of_entries) noexcept nogil:
    """Reduce a mask of entries to a mask of matrices: true where it holds for any entry."""
    return of_entries if layout.in_lanes else max_across(zero_or_one(of_entries)) > <real>0


cdef inline int matrices_per_block(Layout layout, const real* block) noexcept nogil:
    return width(block) if layout.in_lanes else 1


cdef inline void fill(real* target, Py_ssize_t size, double value) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(size // width(target)):
        store(target + k * width(target), splat(<real>value))
