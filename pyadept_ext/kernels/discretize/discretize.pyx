"""The input matrix and the noise of a sampled linear system, and the noise's gradients.

pyadept/reference/discretization.py has the same steps in NumPy.
"""

from math import factorial

include "../blocks/basics.pxi"
include "../blocks/stochastic.pxi"
include "state.pxi"
include "integrals.pxi"
include "safeguards.pxi"
include "definite.pxi"
include "adjoint.pxi"


cdef class SystemKernel(Kernel):
    """What both kernels take: the fields of Settings, and SciPy's BLAS product or None."""

    cdef Settings settings
    cdef Gemm gemm

    def __init__(self, *batch, gemm, **settings):
        super().__init__(*batch)
        coefficients = [1.0 / factorial(k + 1) for k in range(<int>MAX_TERMS)]
        self.settings = settings | {"coefficients": coefficients}
        self.gemm = gemm_in(gemm)


cdef class IntegralKernel(SystemKernel):
    """Operands A and dt; then B and its result, if `has_input`; then Q and its, if `has_noise`.

    `n_not_finite` goes up in every call that leaves infinity or NaN in a result.
    """

    cdef readonly Py_ssize_t n_not_finite

    cpdef work(self, list storages, Ranges ranges):
        a, dt, b, b_d = storages[:4]
        q, q_d = storages[self.n_operands - 2], storages[self.n_operands - 1]
        if self.operands[0].scalar == b"d":
            integrate_batch[double](self, a, dt, b, b_d, q, q_d, ranges)
        else:
            integrate_batch[float](self, a, dt, b, b_d, q, q_d, ranges)


cdef class NoiseAdjointKernel(SystemKernel):
    """Operands A, Q, the gradient for the noise after unit time, and those for A and for Q."""

    cpdef work(self, list storages, Ranges ranges):
        a, q, g, for_a, for_q = storages
        if self.operands[0].scalar == b"d":
            pull_back_batch[double](self, a, q, g, for_a, for_q, ranges)
        else:
            pull_back_batch[float](self, a, q, g, for_a, for_q, ranges)


cdef int integrate_batch(
    IntegralKernel kernel, const real[::1] a, const real[::1] dt, const real[::1] b, real[::1] b_d,
    const real[::1] q, real[::1] q_d, Ranges ranges,
) except -1:
    cdef Workspace[real] space
    _owner = reserve_workspace(&space, &kernel.operands[0], &kernel.settings, kernel.gemm)
    cdef Layout layout = space.layout
    cdef Py_ssize_t q_operand = kernel.n_operands - 2
    cdef bint all_finite = True
    cdef Items items = no_items()
    with nogil:
        while take_items(ranges, &items, matrices_per_block(layout, space.x)):
            load_items(kernel, 0, a, &items, layout, space.x)
            if kernel.settings.has_noise:
                load_items(kernel, q_operand, q, &items, layout, space.q)
            shorten_step(&space, layout, load_numbers(kernel, 1, dt, &items))
            integrate(&space, ranges)
            if any_lane(space.has_cancelled):  # NaN sends them to the slow path
                overwrite(layout, space.phi, space.has_cancelled, NAN)
                overwrite(layout, space.noise, space.has_cancelled, NAN)
            if kernel.settings.has_input:
                all_finite &= multiply_input(kernel, &space, b, b_d, &items)
            if kernel.settings.has_noise:
                all_finite &= is_all_finite(layout, space.noise)
                make_hermitian(layout, space.noise, space.spare)
                keep_definite(&space, ranges)
                store_items(kernel, q_operand + 1, q_d, &items, layout, space.noise)
    kernel.n_not_finite += not all_finite
    return 0


cdef inline Pack[real] load_numbers(
    Kernel kernel, Py_ssize_t operand, const real[::1] storage, const Items* items
) noexcept nogil:
    """One real number for each matrix of the block. In rows, every lane gets it."""
    cdef real numbers[MAX_WIDTH]
    cdef Layout single = make_layout(True, 1, 1, 1, width(&numbers[0]))
    load_items(kernel, operand, storage, items, single, &numbers[0])
    return load(&numbers[0])


cdef bint multiply_input(
    Kernel kernel, Workspace[real]* space, const real[::1] b, real[::1] b_d, const Items* items
) noexcept nogil:
    """Store Φ·B, and say whether it is finite. B fills a square block, n columns at a time."""
    cdef const Matrices* operand = &kernel.operands[2]
    cdef real* sources[MAX_WIDTH]
    cdef real* targets[MAX_WIDTH]
    locate_items(kernel, 2, b, items, &sources[0], items.count)
    locate_items(kernel, 3, b_d, items, &targets[0], items.count)

    cdef Layout panel = space.layout
    cdef Py_ssize_t lane, first = 0
    cdef bint all_finite = True
    while first < operand.n_cols:
        panel.n_cols = min(panel.n_rows, operand.n_cols - first)
        fill(space.spare, panel.size, 0)
        for lane in range(items.count):
            copy_entries(
                panel, operand, sources[lane] + first * operand.col_stride, space.spare + lane
            )
        times(space, space.layout, space.phi, space.spare, space.product, 0)
        all_finite &= is_all_finite(panel, space.product)
        for lane in range(items.count):
            store_entries(
                panel, space.product + lane, targets[lane] + first * panel.planes, operand.n_cols
            )
        first += panel.n_cols
    return all_finite


cdef inline void store_entries(
    Layout layout, const real* block, real* matrix, Py_ssize_t n_cols
) noexcept nogil:
    """Copy one scalar at a time into a row-major matrix of n_cols columns."""
    cdef Py_ssize_t i, j, plane
    for plane in range(layout.planes):
        for i in range(layout.n_rows):
            for j in range(layout.n_cols):
                matrix[(i * n_cols + j) * layout.planes + plane] = block[entry_at(layout, i, j)]
        block += layout.plane_stride


cdef int pull_back_batch(
    NoiseAdjointKernel kernel, const real[::1] a, const real[::1] q, const real[::1] g,
    real[::1] for_a, real[::1] for_q, Ranges ranges,
) except -1:
    cdef Workspace[real] space
    _owner = reserve_workspace(&space, &kernel.operands[0], &kernel.settings, kernel.gemm)
    cdef Layout layout = space.layout
    cdef Py_ssize_t n_recorded, tape_length = 0
    cdef void* tape = NULL
    cdef Items items = no_items()
    with nogil:
        while take_items(ranges, &items, matrices_per_block(layout, space.x)):
            load_items(kernel, 0, a, &items, layout, space.x)
            load_items(kernel, 1, q, &items, layout, space.q)
            shorten_step(&space, layout, splat(<real>1))
            n_recorded = kernel.settings.degree + 2 * space.most_doublings
            if n_recorded > tape_length:
                with gil:
                    _tape_owner = allocate(n_recorded * layout.size * sizeof(real), &tape)
                tape_length = n_recorded
            space.tape = <real*>tape
            integrate(&space, ranges)
            load_items(kernel, 2, g, &items, layout, space.noise)
            pull_back(&space, ranges)
            if any_lane(space.has_cancelled):
                overwrite(layout, space.phi, space.has_cancelled, NAN)
            store_items(kernel, 3, for_a, &items, layout, space.phi)
            store_items(kernel, 4, for_q, &items, layout, space.q)
    return 0
