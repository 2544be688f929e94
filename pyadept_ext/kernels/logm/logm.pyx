"""Batched square roots and logarithms, by the iteration that reference/roots.py explains.

A matrix whose result fails a check gets NaN, and the caller finishes it by Schur's method.
"""

from libc.math cimport M_LN2

include "../blocks/basics.pxi"
include "../blocks/elimination.pxi"
include "state.pxi"
include "series.pxi"
include "root.pxi"
include "logarithm.pxi"
include "structure.pxi"


cdef class LogmKernel(Kernel):
    """√A or log A, for operands A, the result, a flag and, if wanted, a report on each matrix.

    The flag is one integer, which is set if any matrix is left as NaN. `gemm` is SciPy's capsule
    for the BLAS product, or None to use our own.
    """

    cdef public Settings settings
    cdef public object gemm

    cpdef work(self, list storages, Ranges ranges):
        a, result, flag = storages[:3]
        report = storages[3] if self.n_operands == 4 else None
        if self.operands[0].scalar == b"d":
            evaluate_batch[double](self, a, result, flag, report, ranges)
        else:
            evaluate_batch[float](self, a, result, flag, report, ranges)


cdef int evaluate_batch(
    LogmKernel kernel, const real[::1] a, real[::1] result, int[::1] flag, real[::1] report,
    Ranges ranges,
) except -1:
    cdef const Matrices* operand = &kernel.operands[0]
    cdef Layout layout = layout_for(operand, kernel.settings.in_lanes, operand.n_rows, &a[0])
    cdef Workspace[real] space
    _owner = reserve_slots(&space, layout, N_SLOTS, 1, N_ROWS)
    fill(space.slots, N_SLOTS * space.slot_size + N_ROWS * layout.row_stride, 0)
    space.settings = &kernel.settings
    space.gemm = gemm_in(kernel.gemm)

    cdef bint has_failures = False
    cdef Mask[real] failed
    cdef Items items = no_items()
    with nogil:
        while take_items(ranges, &items, matrices_per_block(layout, space.slots)):
            load_items(kernel, 0, a, &items, layout, slot(&space, INPUT))
            failed = ~evaluate_block(&space)
            if any_lane(failed):
                has_failures = True
                overwrite(layout, slot(&space, RESULT), failed, NAN)
            store_items(kernel, 1, result, &items, layout, slot(&space, RESULT))
            if kernel.n_operands == 4:
                store_report(kernel, &space, &items, report)
    if has_failures:
        flag[0] = 1
    return 0


cdef Mask[real] evaluate_block(Workspace[real]* space) noexcept nogil:
    """Fill RESULT from INPUT, and return the matrices that passed every check."""
    cdef Mask[real] passed, is_lower = is_lower_triangular(space.layout, slot(space, INPUT))
    cdef Mask[real] wanted = ~is_plainly_indefinite(space.layout, slot(space, INPUT))
    fill(&space.counts[0], <int>N_COUNTS * MAX_WIDTH, 0)

    # Pivoting would fill in a lower triangle's zeros. It leaves an upper triangle alone.
    transpose_chosen(space.layout, slot(space, INPUT), is_lower)
    if space.settings.takes_logarithm:
        passed = take_logarithm(space, wanted)
    else:
        passed = take_root(space, INPUT, wanted)
        passed = passed & ~loses_variances(space, passed)
    restore_unit_rows(space)
    transpose_chosen(space.layout, slot(space, RESULT), is_lower)
    return passed


cdef void store_report(
    Kernel kernel, Workspace[real]* space, const Items* items, real[::1] report
) noexcept nogil:
    cdef Py_ssize_t offsets[MAX_WIDTH]
    cdef int lane, count
    find_offsets(kernel, 3, items, offsets)
    for lane in range(items.count):
        for count in range(<int>N_COUNTS):
            report[offsets[lane] + count] = space.counts[count * MAX_WIDTH + lane]
