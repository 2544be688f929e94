# A chain on a state of one or a few columns. A row of that state would fill at most half of a
# Pack, so a tile would leave most lanes idle. Dot products along the rows of A use them all.

cdef enum:
    MIN_THIN = 32  # for a smaller A, adding up the lanes costs more than they save
    MAX_THIN = 128  # the state's columns lie on the stack


cdef inline bint is_thin(const GemmArgs* p, int n_lanes) noexcept nogil:
    return 2 * p.n_cols <= n_lanes and MIN_THIN <= p.n_inner <= MAX_THIN


cdef void multiply_thin(const real* a, const real* b, real* c, const GemmArgs* p) noexcept nogil:
    """Compute `count` products, where the rows of A are dense."""
    cdef Py_ssize_t _
    for _ in range(p.count):
        if p.n_cols == 1:
            multiply_columns(a, b, c, p[0], 1)
        elif p.n_cols == 2:
            multiply_columns(a, b, c, p[0], 2)
        elif p.n_cols <= 4:
            multiply_columns(a, b, c, p[0], min(4, width(c)))
        else:
            multiply_columns(a, b, c, p[0], min(8, width(c)))
        a, b, c = a + p.a_next, b + p.b_next, c + p.c_next


cdef inline void multiply_columns(
    const real* a, const real* b, real* c, GemmArgs p, int n_columns
) noexcept nogil:
    """Keep one sum for each lane: a few rows times `n_columns`. Spare rows repeat the last."""
    cdef Pack[real] columns[MAX_THIN]
    cdef Pack[real] sums[MAX_WIDTH]
    cdef real totals[2 * MAX_WIDTH]
    cdef const real* rows[MAX_WIDTH]
    cdef int i, j, w = width(c), n_rows = w // n_columns
    cdef Py_ssize_t k, first = 0, length = p.n_inner * p.a_col, last = (length - 1) // w
    write_columns(b, &columns[0], p, n_columns)
    while first < p.n_rows:
        for j in range(w):
            sums[j] = splat(<real>0)
        for i in range(n_rows):
            rows[i] = a + min(first + i, p.n_rows - 1) * p.a_row
        for k in range(last):
            add_terms(&sums[0], rows, k, w, &columns[0], n_columns, p.a_ahead)
        add_terms(&sums[0], rows, last, length - last * w, &columns[0], n_columns, p.a_ahead)
        if p.n_cols == n_columns:
            store_first(c, sum_each(&sums[0]), min(n_rows, p.n_rows - first) * n_columns)
        else:
            store(&totals[0], sum_each(&sums[0]))
            for i in range(min(n_rows, p.n_rows - first)):
                store_first(c + i * p.n_cols, load(&totals[i * n_columns]), p.n_cols)
        first, c = first + n_rows, c + n_rows * p.n_cols


cdef inline void add_terms(
    Pack[real]* sums, const real** rows, Py_ssize_t k, int count, const Pack[real]* columns,
    int n_columns, Py_ssize_t ahead,
) noexcept nogil:
    """Add the products of the k-th Pack of each row, which has `count` entries."""
    cdef Pack[real] entries
    cdef int i, j, w = width(rows[0])
    for i in range(w // n_columns):
        entries = load_first(rows[i] + k * w, count)
        prefetch(rows[i] + k * w + ahead)
        for j in range(n_columns):
            sums[i * n_columns + j] = multiply_add(
                entries, columns[k * n_columns + j], sums[i * n_columns + j]
            )


cdef inline void write_columns(
    const real* b, Pack[real]* columns, GemmArgs p, int n_columns
) noexcept nogil:
    """Transpose B. A complex column x becomes two real ones, (Re x, −Im x) and (Im x, Re x)."""
    cdef Pack[real] square[MAX_WIDTH]
    cdef int lane, w = width(b)
    cdef Py_ssize_t k, row
    for k in range((p.n_inner * p.a_col + w - 1) // w):
        for lane in range(w):
            row = (k * w + lane) >> p.is_complex
            square[lane] = splat(<real>0)
            if row < p.n_inner:
                square[lane] = load_first(b + row * p.b_row, p.n_cols)
            if lane % 2 and p.is_complex:
                square[lane] = times_i(square[lane])
        transpose(&square[0])
        for lane in range(n_columns):
            columns[k * n_columns + lane] = square[lane]
