# matmul for matrices so small that one or more of them fit in two Packs.
#
# A row of such a matrix would leave most lanes empty. Instead whole matrices are loaded as they
# lie in memory, and each lane computes one entry of C, picking its factors by shuffles.

cdef enum:
    STEPS_AHEAD = 32  # to prefetch. The processor alone is slow to follow masked loads


cdef class ShuffleKernel(Kernel):
    """C = A·B, `together` products at a time.

    Term k of scalar s of the results is scalar picks[0, k, s] of A times picks[1, k, s] of B.
    These are integers of the size of a scalar, given as bytes.
    """

    cdef object owner
    cdef void* picks  # a copy that starts on a cache line
    cdef Py_ssize_t n_terms, together

    def __init__(self, *batch, const unsigned char[:, :, ::1] picks, together):
        super().__init__(*batch)
        self.owner = allocate(picks.nbytes, &self.picks)
        memcpy(self.picks, &picks[0, 0, 0], picks.nbytes)
        self.n_terms, self.together = picks.shape[1], together

    cpdef work(self, list storages, Ranges ranges):
        a, b, c = storages
        if self.operands[0].scalar == b"d":
            shuffle_batch[double](self, a, b, c, ranges)
        else:
            shuffle_batch[float](self, a, b, c, ranges)


cdef int shuffle_batch(
    ShuffleKernel kernel, const real[::1] a, const real[::1] b, real[::1] c, Ranges ranges
) except -1:
    cdef Py_ssize_t offsets[3]
    cdef Py_ssize_t count
    cdef const real* left
    cdef const real* right
    cdef real* product
    cdef Items items = no_items()
    with nogil:
        while count := take_run(kernel, ranges, &items, kernel.count, offsets):
            left, right, product = &a[offsets[0]], &b[offsets[1]], &c[offsets[2]]
            if kernel.operands[0].planes == 2:
                shuffle_run(kernel, left, right, product, count, kernel.n_terms, 2)
            elif kernel.n_terms == 2:  # a literal count unrolls the sum
                shuffle_run(kernel, left, right, product, count, 2, 1)
            elif kernel.n_terms == 3:
                shuffle_run(kernel, left, right, product, count, 3, 1)
            elif kernel.n_terms == 4:
                shuffle_run(kernel, left, right, product, count, 4, 1)
            else:
                shuffle_run(kernel, left, right, product, count, kernel.n_terms, 1)
    return 0


cdef inline void shuffle_run(
    ShuffleKernel kernel, const real* a, const real* b, real* c, Py_ssize_t count,
    Py_ssize_t n_terms, int planes,
) noexcept nogil:
    """Multiply `count` evenly spaced pairs. The last few may not fill a pair of Packs."""
    cdef Py_ssize_t steps[3]
    cdef int reach[3]
    cdef Py_ssize_t together, _, k
    cdef const real* picks = <const real*>kernel.picks
    cdef const Matrices* operand
    while count:
        together = min(count, kernel.together)
        for k in range(3):
            operand = &kernel.operands[k]
            steps[k] = together * kernel.inner_stride(k)
            reach[k] = (
                (together - 1) * kernel.inner_stride(k) + (operand.n_rows - 1) * operand.row_stride
                + (operand.n_cols - 1) * operand.col_stride + planes
            )
        for _ in range(count // together):
            for k in range(2):
                prefetch(a + STEPS_AHEAD * steps[0] + k * width(c))
                prefetch(b + STEPS_AHEAD * steps[1] + k * width(c))
            if reach[2] <= width(c):
                multiply_by_shuffles(a, b, c, reach, picks, n_terms, planes, 1)
            else:
                multiply_by_shuffles(a, b, c, reach, picks, n_terms, planes, 2)
            a, b, c = a + steps[0], b + steps[1], c + steps[2]
        count %= together


cdef inline void multiply_by_shuffles(
    const real* a, const real* b, real* c, const int* reach, const real* picks,
    Py_ssize_t n_terms, int planes, int n_packs,
) noexcept nogil:
    cdef int k, w = width(c)
    cdef Pack[real] a_low = load_first(a, min(reach[0], w)), a_high = a_low
    cdef Pack[real] b_low = load_first(b, min(reach[1], w)), b_high = b_low
    if reach[0] > w:
        a_high = load_first(a + w, reach[0] - w)
    if reach[1] > w:
        b_high = load_first(b + w, reach[1] - w)

    cdef Pack[real] total, factor
    cdef const real* in_a
    cdef Py_ssize_t _
    for k in range(n_packs):
        total, in_a = splat(<real>0), picks + k * w
        for _ in range(n_terms // planes):
            factor = pick(b_low, b_high, in_a + n_terms * 2 * w)
            total = multiply_add(pick(a_low, a_high, in_a), factor, total)
            if planes == 2:  # the next term is Im(a)·(i·b)
                total = multiply_add(pick(a_low, a_high, in_a + 2 * w), times_i(factor), total)
            in_a += planes * 2 * w
        store_first(c + k * w, total, min(reach[2] - k * w, w))
