# The matrix product in registers: C = A·B + beta·C, one small tile of C at a time.
#
# Every inline function is always inlined. Where one is called with literal sizes, the compiler
# unrolls its loops and keeps its arrays in registers.

# What one Pack of a matrix holds.
cdef enum Form:
    LANES  # the same entry of several matrices
    ROWS  # neighbouring entries of one row, whose length is a whole number of Packs
    RAGGED_ROWS  # the same, but the row may stop inside its last Pack
    COMPLEX_ROWS  # ragged rows in which real and imaginary parts alternate


# Sizes and strides, in scalars, of `count` evenly spaced products.
cdef struct GemmArgs:
    Py_ssize_t n_rows, n_inner, n_cols
    Py_ssize_t a_row, a_col, b_row, c_row  # the rows of B and C are dense
    bint is_complex  # only in ragged rows
    double beta  # 0, 1 or -1
    Py_ssize_t count, a_next, b_next, c_next
    Py_ssize_t a_ahead, b_ahead  # to the factors to prefetch. 0 once an earlier tile has done so


cdef inline void multiply_tile(
    const real* a, const real* b, real* c, GemmArgs p, Form form, int n_rows, int n_packs, int tail
) noexcept nogil:
    """Compute n_rows × n_packs Packs of each C. A ragged tile's last Pack has `tail` lanes.

    Each Pack of B that is loaded serves every row, and each entry of A serves every Pack. The
    sum over k runs in order for every tile size and form, so all of them give the same bits.
    """
    cdef Pack[real] sums[MAX_TILE_ROWS * MAX_TILE_PACKS]
    cdef Pack[real] row_of_b[MAX_TILE_PACKS]
    cdef Pack[real] tails[MAX_TILE_ROWS]
    cdef Pack[real] old, beta = splat(<real>p.beta)
    cdef bint is_ragged = form == RAGGED_ROWS or form == COMPLEX_ROWS
    cdef int i, j, ragged = n_packs - 1 if is_ragged else -1
    cdef Py_ssize_t _, k
    cdef const real* in_a
    cdef const real* in_b
    cdef real* in_c
    for _ in range(p.count):
        for i in range(n_rows):
            for j in range(n_packs):
                sums[i * n_packs + j] = splat(<real>0)
                if is_ragged:
                    prefetch(c + i * p.c_row + j * width(c) + p.count * p.c_next)

        in_a, in_b = a, b
        for k in range(p.n_inner):
            for j in range(n_packs):
                if j == ragged:
                    row_of_b[j] = load_first(in_b + j * width(c), tail)
                else:
                    row_of_b[j] = load(in_b + j * width(c))
            add_outer_product(&sums[0], in_a, p.a_row, &row_of_b[0], form, n_rows, n_packs)
            if is_ragged:  # the caller's next factors are not in the cache yet
                prefetch(a + k * n_rows * p.a_col + p.a_ahead)
                if p.b_ahead:
                    for j in range(n_packs):
                        prefetch(in_b + j * width(c) + p.b_ahead)
            if form == COMPLEX_ROWS:  # a·b = Re(a)·b + Im(a)·(i·b)
                for j in range(n_packs):
                    row_of_b[j] = times_i(row_of_b[j])
                add_outer_product(&sums[0], in_a + 1, p.a_row, &row_of_b[0], form, n_rows, n_packs)
            in_a, in_b = in_a + p.a_col, in_b + p.b_row

        if not is_ragged and p.beta != 0:
            in_c = c
            for i in range(n_rows):
                for j in range(n_packs):
                    old = load(in_c + j * width(c))
                    sums[i * n_packs + j] = multiply_add(beta, old, sums[i * n_packs + j])
                in_c += p.c_row
        in_c = c
        for i in range(n_rows):
            for j in range(n_packs):
                if j == ragged:
                    tails[i] = sums[i * n_packs + j]
                else:
                    store(in_c + j * width(c), sums[i * n_packs + j])
            in_c += p.c_row
        if is_ragged:  # inside the loop above, these long stores would keep all sums in memory
            for i in range(n_rows):
                store_first(c + i * p.c_row + ragged * width(c), tails[i], tail)
        a, b, c = a + p.a_next, b + p.b_next, c + p.c_next


cdef inline void add_outer_product(
    Pack[real]* sums, const real* column_of_a, Py_ssize_t a_row, Pack[real]* row_of_b, Form form,
    int n_rows, int n_packs,
) noexcept nogil:
    cdef Pack[real] entry
    cdef int i, j
    for i in range(n_rows):
        if form == LANES:
            entry = load(column_of_a + i * a_row)
        else:
            entry = splat(<real>column_of_a[i * a_row])
        for j in range(n_packs):
            sums[i * n_packs + j] = multiply_add(entry, row_of_b[j], sums[i * n_packs + j])


cdef inline int rows_that_fit(int n_packs, Form form) noexcept nogil:
    """The height of the tallest tile whose sums, row of B and entry of A fit the registers."""
    cdef int n_others = n_packs * (2 if form == COMPLEX_ROWS else 1) + 1  # b, and then i·b
    return min(MAX_TILE_ROWS, (N_REGISTERS - n_others) // n_packs, MAX_TILE_SUMS // n_packs)


cdef inline int next_tile_size(Py_ssize_t remaining, int largest) noexcept nogil:
    """Choose the next tile's size. The last two share evenly, since a thin tile is slow."""
    if remaining <= largest:
        return remaining
    return largest if remaining >= 2 * largest else (remaining + 1) // 2


cdef inline void multiply_panel(
    const real* a, const real* b, real* c, GemmArgs p, Form form, int n_packs, int tail
) noexcept nogil:
    """Compute a panel of C that is n_packs wide, while that panel of B stays in the cache."""
    cdef int n_rows, largest = rows_that_fit(n_packs, form)
    cdef Py_ssize_t remaining = p.n_rows
    while remaining:
        n_rows = next_tile_size(remaining, largest)
        if n_rows == 1:
            multiply_tile(a, b, c, p, form, 1, n_packs, tail)
        elif n_rows == 2:
            multiply_tile(a, b, c, p, form, 2, n_packs, tail)
        elif n_rows == 3 or largest == 3:
            multiply_tile(a, b, c, p, form, 3, n_packs, tail)
        elif n_rows == 4 or largest == 4:
            multiply_tile(a, b, c, p, form, 4, n_packs, tail)
        elif n_rows == 5 or largest == 5:
            multiply_tile(a, b, c, p, form, 5, n_packs, tail)
        elif n_rows == 6 or largest == 6:
            multiply_tile(a, b, c, p, form, 6, n_packs, tail)
        elif n_rows == 7:
            multiply_tile(a, b, c, p, form, 7, n_packs, tail)
        else:
            multiply_tile(a, b, c, p, form, 8, n_packs, tail)
        a, c, remaining = a + n_rows * p.a_row, c + n_rows * p.c_row, remaining - n_rows
        p.b_ahead = 0


cdef inline void multiply_in_tiles(
    const real* a, const real* b, real* c, GemmArgs p, Form form
) noexcept nogil:
    cdef int cols_per_pack = 1 if form == LANES else width(c)
    cdef int n_packs, tail, largest = MAX_TILE_PACKS if N_REGISTERS == 32 else 3
    cdef Py_ssize_t remaining = (p.n_cols + cols_per_pack - 1) // cols_per_pack
    while remaining:
        n_packs = next_tile_size(remaining, largest)
        remaining -= n_packs
        tail = width(c) if remaining else (p.n_cols - 1) % cols_per_pack + 1
        if n_packs == 1:
            multiply_panel(a, b, c, p, form, 1, tail)
        elif n_packs == 2:
            multiply_panel(a, b, c, p, form, 2, tail)
        elif n_packs == 3 or largest == 3:
            multiply_panel(a, b, c, p, form, 3, tail)
        else:
            multiply_panel(a, b, c, p, form, 4, tail)
        b, c, p.a_ahead = b + n_packs * width(c), c + n_packs * width(c), 0


cdef inline GemmArgs square_args(
    Py_ssize_t n, Py_ssize_t row_stride, Py_ssize_t col_stride, double beta, Py_ssize_t count,
    Py_ssize_t spacing,
) noexcept nogil:
    return GemmArgs(
        n_rows=n, n_inner=n, n_cols=n, a_row=row_stride, a_col=col_stride, b_row=row_stride,
        c_row=row_stride, is_complex=False, beta=beta, count=count,
        a_next=spacing, b_next=spacing, c_next=spacing, a_ahead=0, b_ahead=0,
    )


cdef void multiply_tiny_lanes(
    const real* a, const real* b, real* c, Py_ssize_t n, double beta, Py_ssize_t count,
    Py_ssize_t spacing,
) noexcept nogil:
    """Multiply `count` pairs of blocks in lanes, for n = 2, 3 or 4."""
    cdef int _, w = width(c)
    if n == 2:
        multiply_tile(a, b, c, square_args(2, 2 * w, w, beta, count, spacing), LANES, 2, 2, 0)
    elif n == 3:
        multiply_tile(a, b, c, square_args(3, 3 * w, w, beta, count, spacing), LANES, 3, 3, 0)
    elif rows_that_fit(4, LANES) >= 4:
        multiply_tile(a, b, c, square_args(4, 4 * w, w, beta, count, spacing), LANES, 4, 4, 0)
    else:  # 16 sums would leave no register for the factors
        for _ in range(2):
            multiply_tile(a, b, c, square_args(4, 4 * w, w, beta, count, spacing), LANES, 2, 4, 0)
            a, c = a + 8 * w, c + 8 * w


cdef void multiply_lanes(
    const real* a, const real* b, real* c, Py_ssize_t n, double beta
) noexcept nogil:
    """Multiply two blocks in lanes."""
    multiply_in_tiles(a, b, c, square_args(n, n * width(c), width(c), beta, 1, 0), LANES)


cdef void multiply_rows(
    const real* a, const real* b, real* c, Py_ssize_t n, Py_ssize_t row_stride, double beta
) noexcept nogil:
    """Multiply two blocks in rows."""
    multiply_in_tiles(a, b, c, square_args(n, row_stride, 1, beta, 1, 0), ROWS)
