"""Small factorizations by rotations and reflections: eigh, svd, qr and least squares, in lanes.

A matrix that is not finite gives NaN throughout.
"""

include "../blocks/basics.pxi"
include "../blocks/entrywise.pxi"
include "views.pxi"
include "columns.pxi"
include "jacobi.pxi"
include "householder.pxi"
include "least_squares.pxi"
include "covariance.pxi"
include "norm.pxi"


cdef class EighKernel(Kernel):
    """A = V·Λ·Vᴴ for operands A, the eigenvalues and, if it is wanted, V."""

    cdef public const double[::1] weights  # that fix the sign of each vector

    cpdef work(self, list storages, Ranges ranges):
        a, values, vectors = storages[0], storages[1], storages[self.n_operands - 1]
        if self.operands[0].scalar == b"d":
            eigh_batch[double](self, a, values, vectors, ranges)
        else:
            eigh_batch[float](self, a, values, vectors, ranges)


cdef class SvdKernel(Kernel):
    """A = U·Σ·Vᴴ for operands A, U, the singular values and Vᴴ; or for A and the values alone."""

    cdef public const double[::1] weights  # that fix the sign of each column of U

    cpdef work(self, list storages, Ranges ranges):
        a, u, vh = storages[0], storages[1], storages[self.n_operands - 1]
        values = storages[self.n_operands // 2]
        if self.operands[0].scalar == b"d":
            svd_batch[double](self, a, u, values, vh, ranges)
        else:
            svd_batch[float](self, a, u, values, vh, ranges)


cdef class QrKernel(Kernel):
    """A = Q·R for operands A, Q and R."""

    cdef public int sum_bits

    cpdef work(self, list storages, Ranges ranges):
        a, q, r = storages
        if self.operands[0].scalar == b"d":
            qr_batch[double](self, a, q, r, ranges)
        else:
            qr_batch[float](self, a, q, r, ranges)


cdef int eigh_batch(
    EighKernel kernel, const real[::1] matrices, real[::1] all_values, real[::1] all_vectors,
    Ranges ranges,
) except -1:
    cdef Py_ssize_t j, n = kernel.operands[0].n_rows, planes = kernel.operands[0].planes
    cdef bint has_vectors = kernel.n_operands == 3
    cdef Slots[real] spaces[3]
    cdef View[real] a, values, v
    _owners = (
        reserve_view(&spaces[0], &a, n, n, planes),
        reserve_view(&spaces[1], &values, 1, n, 1),
        reserve_view(&spaces[2], &v, n if has_vectors else 0, n, planes),
    )
    cdef Pack[real] undo
    cdef Items items = no_items()
    with nogil:
        while take_items(ranges, &items, width(a.start)):
            load_view(kernel, 0, matrices, &items, a)
            undo = find_eigenvalues(a, values, v)
            undo_rescale(values, undo)
            store_view(kernel, 1, all_values, &items, values, undo)
            if has_vectors:
                for j in range(n):
                    fix_sign(column_of(v, j, 0), kernel.weights)
                store_view(kernel, 2, all_vectors, &items, v, undo)
    return 0


cdef int svd_batch(
    SvdKernel kernel, const real[::1] matrices, real[::1] all_u, real[::1] all_values,
    real[::1] all_vh, Ranges ranges,
) except -1:
    cdef Matrices given = kernel.operands[0]
    cdef Py_ssize_t j, n_values = min(given.n_rows, given.n_cols), planes = given.planes
    cdef bint has_vectors = kernel.n_operands == 4, is_wide = given.n_rows < given.n_cols
    cdef Py_ssize_t u_cols = kernel.operands[1].n_cols if has_vectors else 0
    cdef Py_ssize_t vh_rows = kernel.operands[3].n_rows if has_vectors else 0
    cdef Slots[real] spaces[5]
    cdef View[real] a, u, values, vh, taus
    _owners = (
        reserve_view(&spaces[0], &a, given.n_rows, given.n_cols, planes),
        reserve_view(&spaces[1], &u, given.n_rows * has_vectors, u_cols, planes),
        reserve_view(&spaces[2], &values, 1, n_values, 1),
        reserve_view(&spaces[3], &vh, vh_rows, given.n_cols * has_vectors, planes),
        reserve_view(&spaces[4], &taus, 1, n_values, planes),
    )
    # Transposing A = U·Σ·Vᴴ gives Aᵀ = (Vᴴ)ᵀ·Σ·Uᵀ. So a wide A needs only other views.
    cdef View[real] tall = transposed_if(is_wide, a)
    cdef View[real] long_vectors = transposed_if(is_wide, vh if is_wide else u)
    cdef View[real] short_vectors = transposed_if(not is_wide, u if is_wide else vh)

    cdef Pack[real] undo, sign
    cdef Number[real] phase
    cdef Items items = no_items()
    with nogil:
        while take_items(ranges, &items, width(a.start)):
            load_view(kernel, 0, matrices, &items, a)
            undo = find_singular_values(tall, values, short_vectors)
            undo_rescale(values, undo)
            store_view(kernel, 1 + has_vectors, all_values, &items, values, undo)
            if not has_vectors:
                continue
            # The columns are orthogonal, so R is ±Σ. Unlike dividing by Σ, this also finds the
            # vectors of zero singular values, and those that make U square.
            factor_qr(tall, taus, long_vectors)
            for j in range(n_values):
                sign = where(entry(tall, j, j).re < <real>0, splat(<real>-1), splat(<real>1))
                scale_view(column_of(long_vectors, j, 0), sign)
            conjugate_block(short_vectors.layout, short_vectors.start)
            for j in range(u_cols):
                phase = fix_sign(column_of(u, j, 0), kernel.weights)
                if j < n_values:
                    turn(column_of(transposed_if(True, vh), j, 0), phase)
            store_view(kernel, 1, all_u, &items, u, undo)
            store_view(kernel, 3, all_vh, &items, vh, undo)
    return 0


cdef int qr_batch(
    QrKernel kernel, const real[::1] matrices, real[::1] all_q, real[::1] all_r, Ranges ranges
) except -1:
    cdef Matrices given = kernel.operands[0]
    cdef Py_ssize_t i, j, n_inner = kernel.operands[1].n_cols
    cdef Slots[real] spaces[4]
    cdef View[real] a, q, r, taus
    _owners = (
        reserve_view(&spaces[0], &a, given.n_rows, given.n_cols, given.planes),
        reserve_view(&spaces[1], &q, given.n_rows, n_inner, given.planes),
        reserve_view(&spaces[2], &r, n_inner, given.n_cols, given.planes),
        reserve_view(&spaces[3], &taus, 1, n_inner, given.planes),
    )
    cdef Pack[real] largest, shift
    cdef bint is_shifted
    cdef Items items = no_items()
    with nogil:
        while take_items(ranges, &items, width(a.start)):
            load_view(kernel, 0, matrices, &items, a)
            largest = largest_entry(a)
            shift = shift_into_range(largest, kernel.sum_bits)
            is_shifted = any_lane(shift != <real>0)
            if is_shifted:
                scale_view(a, power_of_two(shift))
            factor_qr(a, taus, q)
            for i in range(n_inner):
                for j in range(given.n_cols):
                    set_entry(r, i, j, entry(a, i, j))
            if is_shifted:
                scale_view(r, power_of_two(-shift))
            store_view(kernel, 1, all_q, &items, q, largest)
            store_view(kernel, 2, all_r, &items, r, largest)
    return 0
