"""Batched matrix products, computed straight from the caller's arrays into the result."""

include "../blocks/basics.pxi"
include "ragged.pxi"
include "shuffles.pxi"
include "thin.pxi"


cdef enum:
    RUN_BYTES = 4096  # of products that share one tile's set-up; they must stay in the first cache
    RUNS_PER_POLL = 64  # between two checks for Ctrl-C, each of which reads the clock
    MAX_TERMS_IN_TILE = 128  # added one after another: more are faster, but round more
    MAX_TERMS_PER_LANE = 64  # the same for dot products, where BLAS keeps more sums than we do
    # Rows a multiple of this many bytes apart share so few cache sets that they evict each other.
    CLASHING_BYTES = 512
    MIN_ROWS_TO_SPREAD = 64  # copying such a B apart pays if it and A have this many rows
    MAX_COPIED_BY_ENTRY = 25  # for so few entries, the innermost loop is better run along the batch
    MAX_BYTES_WITHOUT_DOTS = 16  # in a row of A: adding up the lanes would cost more than it saves
    DOTS_BYTES_AHEAD = 8192  # to prefetch. They read A once, so it should stay in the first cache


cdef class MatmulKernel(Kernel):
    """C = A·B, or C + A·B if it `accumulates`.

    The links of `n_chains` chains may take turns, so that each product reads the result that many
    items before it. If that is 0, the products are independent.
    """

    cdef public Py_ssize_t n_chains
    cdef public bint accumulates

    cpdef work(self, list storages, Ranges ranges):
        a, b, c = storages
        if self.operands[0].scalar == b"d":
            multiply_batch[double](self, a, b, c, ranges)
        else:
            multiply_batch[float](self, a, b, c, ranges)


cdef int multiply_batch(
    MatmulKernel kernel, const real[::1] a, const real[::1] b, real[::1] c, Ranges ranges
) except -1:
    cdef const Matrices* left = &kernel.operands[0]
    cdef const Matrices* right = &kernel.operands[1]
    cdef GemmArgs args = GemmArgs(
        n_rows=left.n_rows, n_inner=left.n_cols, n_cols=right.n_cols * right.planes,
        a_row=left.row_stride, a_col=left.col_stride, b_row=right.row_stride,
        c_row=right.n_cols * right.planes, is_complex=right.planes == 2, beta=0, count=1,
        a_next=kernel.inner_stride(0), b_next=kernel.inner_stride(1), c_next=kernel.inner_stride(2),
        a_ahead=0, b_ahead=0,
    )
    cdef bint uses_dots = (
        right.n_cols == 1 and has_dense_rows(left) and has_dense_cols(right)
        and left.n_cols * left.planes * sizeof(real) > MAX_BYTES_WITHOUT_DOTS
    )
    cdef bint moves_thin_state = (
        kernel.n_chains and left.col_stride == left.planes and is_thin(&args, width(&c[0]))
    )
    cdef Layout b_layout = make_layout(False, right.n_rows, args.n_cols, 1, width(&c[0]))
    cdef bint clashes = (
        args.b_row * sizeof(real) % CLASHING_BYTES == 0 and not uses_dots
        and min(args.n_rows, args.n_inner) >= MIN_ROWS_TO_SPREAD
    )
    if clashes:
        b_layout = with_rows_apart(b_layout)
    cdef Py_ssize_t n_bytes = (args.n_rows + args.n_cols) * args.n_inner * sizeof(real)
    cdef Py_ssize_t longest_run = 1 + RUN_BYTES // n_bytes
    cdef Py_ssize_t most_at_once = min(longest_run, kernel.n_chains or longest_run)

    # The tiles take an A with any strides, but a B only with dense rows. Any other is copied.
    cdef void* memory = NULL
    cdef Py_ssize_t b_next = args.b_next
    if clashes or not has_dense_rows(right):
        _owner = allocate(longest_run * b_layout.size * sizeof(real), &memory)
        args.b_row, args.b_next = b_layout.row_stride, b_layout.size if b_next else 0
    cdef real* copies = <real*>memory

    # Each time that a long sum is halved, one half needs a place of its own.
    cdef Py_ssize_t n_halvings = 0, max_terms = MAX_TERMS_IN_TILE
    if uses_dots:
        max_terms = MAX_TERMS_PER_LANE * width(&c[0]) // right.planes
    while max_terms << n_halvings < args.n_inner:
        n_halvings += 1
    if n_halvings:
        n_bytes = n_halvings * longest_run * args.n_rows * args.n_cols * sizeof(real)
        _halves_owner = allocate(n_bytes, &memory)
    cdef real* halves = <real*>memory

    # Products that are to be added to C go to a place of their own first.
    cdef Py_ssize_t c_next = args.c_next, c_size = args.n_rows * args.n_cols
    if kernel.accumulates:
        _terms_owner = allocate(most_at_once * c_size * sizeof(real), &memory)
        args.c_next = c_size
    cdef real* terms = <real*>memory

    cdef Py_ssize_t offsets[3]
    cdef Py_ssize_t count, k, copied = -1
    cdef Items items = no_items()
    cdef const real* factor
    cdef real* product
    with nogil:
        while count := take_run(kernel, ranges, &items, RUNS_PER_POLL * longest_run, offsets):
            if count < items.remaining:
                ranges.poll()
            while count:
                args.count = min(count, most_at_once)
                factor = &b[offsets[1]]
                args.a_ahead, args.b_ahead = args.count * args.a_next, args.count * b_next
                if uses_dots or moves_thin_state:
                    args.a_ahead = min(args.a_ahead, DOTS_BYTES_AHEAD // <int>sizeof(real))
                if copies != NULL:
                    if b_next:
                        copy_b(b_layout, right, factor, b_next, args.count, copies)
                        args.b_ahead += factor - copies  # prefetch what is to be copied next
                    elif offsets[1] != copied:  # a broadcast B is copied once
                        copy_b(b_layout, right, factor, 0, 1, copies)
                    factor, copied = copies, offsets[1]
                product = terms if kernel.accumulates else &c[offsets[2]]
                if moves_thin_state:
                    multiply_thin(&a[offsets[0]], factor, product, &args)
                else:
                    multiply_any(
                        &a[offsets[0]], factor, product, &args, uses_dots, max_terms, halves
                    )
                if kernel.accumulates:
                    for k in range(args.count):
                        add_scalars(terms + k * c_size, &c[offsets[2] + k * c_next], c_size)
                offsets[0] += args.count * args.a_next
                offsets[1] += args.count * b_next
                offsets[2] += args.count * c_next
                count -= args.count
    return 0


cdef inline void multiply_any(
    const real* a, const real* b, real* c, const GemmArgs* p, bint uses_dots, Py_ssize_t max_terms,
    real* halves,
) noexcept nogil:
    if p.n_inner > max_terms:
        multiply_in_halves(a, b, c, p, uses_dots, max_terms, halves)
    elif uses_dots:
        multiply_by_dots(a, b, c, p)
    else:
        multiply_ragged(a, b, c, p)


cdef void multiply_in_halves(
    const real* a, const real* b, real* c, const GemmArgs* p, bint uses_dots, Py_ssize_t max_terms,
    real* halves,
) noexcept nogil:
    """Split a long inner axis in two, and add the two products: pairwise summation.

    Its error grows with the logarithm of the length, and that of a running sum with the length.
    The cut lies at a multiple of `max_terms`, so that dot products load whole Packs.
    """
    cdef GemmArgs first = p[0], second = p[0]
    cdef Py_ssize_t item, size = p.n_rows * p.n_cols
    first.n_inner = ((p.n_inner - 1) // max_terms + 1) // 2 * max_terms
    second.n_inner, second.c_next = p.n_inner - first.n_inner, size
    multiply_any(a, b, c, &first, uses_dots, max_terms, halves)
    multiply_any(
        a + first.n_inner * p.a_col, b + first.n_inner * p.b_row, halves, &second, uses_dots,
        max_terms, halves + p.count * size,
    )
    for item in range(p.count):
        add_scalars(halves + item * size, c + item * p.c_next, size)


cdef inline void add_scalars(const real* source, real* target, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t k, w = width(target)
    for k in range(size // w):
        store(target + k * w, load(target + k * w) + load(source + k * w))
    for k in range(size - size % w, size):
        target[k] += source[k]


cdef inline void copy_b(
    Layout layout, const Matrices* operand, const real* b, Py_ssize_t b_next, Py_ssize_t count,
    real* copies,
) noexcept nogil:
    """Copy `count` matrices, and give them dense rows. Complex entries stay in one piece."""
    cdef Py_ssize_t i, j, k
    cdef const real* source
    cdef real* target
    if operand.planes == 1 and operand.n_rows * operand.n_cols <= MAX_COPIED_BY_ENTRY:
        for i in range(operand.n_rows):
            for j in range(operand.n_cols):
                source = b + i * operand.row_stride + j * operand.col_stride
                target = copies + entry_at(layout, i, j)
                for k in range(count):
                    target[k * layout.size] = source[k * b_next]
    elif operand.planes == 1 or has_dense_rows(operand):
        for k in range(count):
            load_rows(layout, operand, b + k * b_next, copies + k * layout.size)
    else:
        for k in range(count):
            for i in range(operand.n_rows):
                source = b + k * b_next + i * operand.row_stride
                target = copies + k * layout.size + entry_at(layout, i, 0)
                for j in range(operand.n_cols):
                    memcpy(target + 2 * j, source + j * operand.col_stride, 2 * sizeof(real))


cdef void multiply_by_dots(const real* a, const real* x, real* y, const GemmArgs* p) noexcept nogil:
    """Compute `count` matrix-vector products as dot products. A tile would use only one lane."""
    cdef Py_ssize_t _
    for _ in range(p.count):
        if p.is_complex:
            multiply_vector(a, x, y, p, 2)
        else:
            multiply_vector(a, x, y, p, 1)
        a, x, y = a + p.a_next, x + p.b_next, y + p.c_next


cdef inline void multiply_vector(
    const real* a, const real* x, real* y, const GemmArgs* p, int planes
) noexcept nogil:
    """y = A·x. A complex entry is two real dot products, with (Re x, −Im x) and (Im x, Re x)."""
    cdef Pack[real] sums[MAX_WIDTH]
    cdef Pack[real] parts[2]
    cdef Pack[real] entries
    cdef int lane, n_sums, count, w = width(y)
    cdef Py_ssize_t at, first = 0, length = p.n_inner * planes
    cdef const real* row
    while first < p.n_rows * planes:
        n_sums = min(w, p.n_rows * planes - first)
        for lane in range(w):
            sums[lane] = splat(<real>0)
        at = 0
        while at < length:
            count = min(w, length - at)
            parts[0] = load_first(x + at, count)
            if planes == 2:
                parts[1] = swap_pairs(parts[0], parts[0])
                parts[0] = swap_pairs(parts[1], -parts[1])
            row = a + at
            for lane in range(w):
                if lane < n_sums:
                    entries = load_first(row, count)
                    sums[lane] = multiply_add(entries, parts[lane % planes], sums[lane])
                    if lane % planes == planes - 1:
                        prefetch(row + p.a_ahead)
                        row += p.a_row
            at += w
        store_first(y + first, sum_each(&sums[0]), n_sums)
        a, first = a + w // planes * p.a_row, first + w
