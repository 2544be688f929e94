# Products of large blocks in rows, by BLAS. Where they have a structure, half the work or more
# is left out.

from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer

# The Fortran signature of sgemm and dgemm.
ctypedef void (*Gemm)(
    const char* trans_a, const char* trans_b, int* m, int* n, int* k, void* alpha,
    const void* a, int* lda, const void* b, int* ldb, void* beta, void* c, int* ldc,
) noexcept nogil


cdef enum:
    # A smaller square on the diagonal wastes less on its other triangle, but BLAS is slower on it.
    MAX_WHOLE_SQUARE = 128
    MIRRORED_ROWS = 16  # at a time, so that their columns are written as whole cache lines


cdef struct Span:
    int start, stop


cdef inline Gemm gemm_in(object capsule) except? NULL:
    """The function in one of SciPy's capsules, or NULL for None."""
    if capsule is None:
        return NULL
    return <Gemm>PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


cdef void multiply_with_blas(
    Layout layout, Gemm gemm, const real* a, const real* b, real* c, double beta
) noexcept nogil:
    """C = A·B + beta·C for one plane. Of a symmetric or Hermitian C, only the upper triangle."""
    cdef Span whole = Span(0, layout.n_rows)
    if layout.structure == GENERAL:  # the padding is multiplied too, which keeps it zero
        multiply_spans(&layout, gemm, a, b, c, beta, whole, whole, Span(0, layout.row_stride))
        return
    if beta == 0:
        fill(c, layout.plane_stride, 0)
    multiply_triangle(&layout, gemm, a, b, c, beta, whole)


cdef void multiply_triangle(
    const Layout* layout, Gemm gemm, const real* a, const real* b, real* c, double beta, Span span
) noexcept nogil:
    """Compute one triangle of C[span, span], as a rectangle and two triangles of half the size.

    With upper triangular factors, C[i, j] is a sum over i ≤ k ≤ j, so k too stays in the span.
    """
    cdef bint is_lower = layout.structure == LOWER_TRIANGULAR
    cdef Span inner = span
    if not is_lower and layout.structure != UPPER_TRIANGULAR:
        inner = Span(0, layout.n_rows)
    if span.stop - span.start <= MAX_WHOLE_SQUARE:
        multiply_spans(layout, gemm, a, b, c, beta, span, inner, span)
        return
    cdef int middle = (span.start + span.stop) // (2 * width(c)) * width(c)
    cdef Span first = Span(span.start, middle), second = Span(middle, span.stop)
    multiply_triangle(layout, gemm, a, b, c, beta, first)
    multiply_triangle(layout, gemm, a, b, c, beta, second)
    if is_lower:
        first, second = second, first
    multiply_spans(layout, gemm, a, b, c, beta, first, inner, second)


cdef void multiply_spans(
    const Layout* layout, Gemm gemm, const real* a, const real* b, real* c, real beta, Span rows,
    Span inner, Span cols,
) noexcept nogil:
    """C[rows, cols] = A[rows, inner]·B[inner, cols] + beta·C[rows, cols]."""
    cdef real alpha = 1
    cdef int n_rows = rows.stop - rows.start, n_inner = inner.stop - inner.start
    cdef int n_cols = cols.stop - cols.start, stride = layout.row_stride
    gemm(  # BLAS is column-major, so it sees transposes, and Cᵀ = Bᵀ·Aᵀ
        "N", "N", &n_cols, &n_rows, &n_inner, &alpha,
        b + entry_at(layout[0], inner.start, cols.start), &stride,
        a + entry_at(layout[0], rows.start, inner.start), &stride,
        &beta, c + entry_at(layout[0], rows.start, cols.start), &stride,
    )


cdef void mirror_product(Layout layout, real* c) noexcept nogil:
    """Fill in the lower triangle that `multiply_with_blas` has left out."""
    cdef Py_ssize_t plane, strip, first, i, j, n = layout.n_rows, stride = layout.row_stride
    cdef real sign
    for plane in range(layout.planes):
        sign = mirror_sign(layout.structure, plane)
        for strip in range(n // MIRRORED_ROWS + 1):
            first = strip * MIRRORED_ROWS
            for j in range(first, n):
                for i in range(first, min(first + MIRRORED_ROWS, j)):
                    c[j * stride + i] = sign * c[i * stride + j]
        c += layout.plane_stride


cdef bint is_mirrored(const Layout* layout, const real* a, Structure structure) noexcept nogil:
    """Say whether a matrix is exactly SYMMETRIC, or exactly HERMITIAN."""
    cdef Py_ssize_t plane, i, j, stride = layout.row_stride
    for plane in range(layout.planes):
        for i in range(layout.n_rows):
            for j in range(i + 1):
                if a[j * stride + i] != mirror_sign(structure, plane) * a[i * stride + j]:
                    return False
        a += layout.plane_stride
    return True


cdef inline int mirror_sign(Structure structure, Py_ssize_t plane) noexcept nogil:
    return -1 if structure == HERMITIAN and plane == 1 else 1
