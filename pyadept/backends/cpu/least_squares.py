"""Least squares in double precision: by Jacobi's method in lanes, or through LAPACK."""

import cmath
import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from pyadept.backends.cpu.decompositions import ROTATING, in_lanes, suits_lanes
from pyadept.backends.cpu.formulas import side_by_side, task_length
from pyadept.backends.cpu.isa import orthogonal
from pyadept.backends.cpu.routine import Operand, Routine, batch_of, through_numpy
from pyadept.backends.cpu.staging import (
    Chunk,
    chunks_sharing,
    cuts_for,
    shared_axes,
    without_repeats,
)
from pyadept.core.dtypes import Array
from pyadept.reference.growth import shift_into_range
from pyadept.reference.scaling import times_power_of_two

NO_RANK = -1

#: Lanes decompose a shared matrix again for each item. That is cheaper than a call to LAPACK as
#: long as the matrix serves at most this many columns in all.
MAX_COLS_IN_LANES = 64

#: The way to LAPACK is longer for a fit, so one matrix stays in lanes for this much more work.
LAPACK_OVERHEAD = 10


def prepare_lstsq(operands: Sequence[Operand], rcond: float | None = None) -> Routine:
    """Prepare the solution, the residuals, the rank and the singular values."""
    a, b, *_ = operands
    epsilon = float(np.finfo(np.float64).eps)
    if rcond is None:
        rcond = epsilon * max(a.indexer.shape[-2:])
    elif not 0 < rcond < 1:
        rcond = epsilon / 2  # as LAPACK reads it
    batch = batch_of(operands, reuse=0)
    n_cols = batch.repeats * b.indexer.shape[-1]
    if n_cols <= MAX_COLS_IN_LANES and suits_lanes(operands, ROTATING, LAPACK_OVERHEAD):
        return in_lanes(orthogonal.FitKernel, operands, ROTATING, rcond=rcond, no_rank=NO_RANK)
    max_items = task_length(a, len(batch) // batch.repeats) * batch.repeats
    return through_numpy("lapack", operands, partial(_fit_in_chunks, rcond, max_items))


def _fit_in_chunks(rcond: float, max_items: int, a: Array, b: Array, *results: Array) -> None:
    """Fill the results a chunk at a time, which keeps the temporary stacks small."""
    batch, (n_rows, n_unknowns), n_cols = results[0].shape[:-2], a.shape[-2:], b.shape[-1]
    shared = shared_axes(a, batch, 2)
    a = without_repeats(a, 2)[(None,) * (len(batch) + 2 - a.ndim)]
    b = np.broadcast_to(b, (*batch, n_rows, n_cols))
    # Between the rows and the columns, the shared axes can be read as more columns.
    order = [*(k for k in range(len(batch)) if k not in shared), -2, *shared, -1]

    def fit_chunk(chunk: Chunk) -> None:
        matrices = a[cuts_for(a, chunk, 2)].squeeze(tuple(shared))
        sides, solution, residuals, rank, values = (
            array[chunk].transpose(order) for array in (b, *results)
        )
        n_sides = math.prod(sides.shape[matrices.ndim - 1 :])
        fit = _fit(matrices, sides.reshape(*matrices.shape[:-1], n_sides), rcond)
        solution[...] = fit[0].reshape(solution.shape)
        residuals[...] = fit[1].reshape(residuals.shape)
        rank[...], values[...] = (part[..., *[None] * len(shared), :] for part in fit[2:])

    matrix_bytes = n_rows * n_unknowns * a.itemsize
    item_bytes = (n_rows + n_unknowns) * n_cols * a.itemsize
    side_by_side(fit_chunk, [*chunks_sharing(batch, shared, matrix_bytes, item_bytes, max_items)])


def _fit(a: Array, b: Array, rcond: float) -> tuple[Array, Array, Array, Array]:
    """Fit stacks with the same batch axes, and return the four results."""
    is_tame = cmath.isfinite(np.vdot(a, a) + np.vdot(b, b))  # neither wild nor huge
    solution, rank, values = (_fit_each if is_tame else _fit_with_care)(a, b, rcond)
    error = b - a @ solution
    return solution, np.vecdot(error.mT, error.mT).real[..., None, :], rank, values


def _fit_each(a: Array, b: Array, rcond: float) -> tuple[Array, Array, Array]:
    *batch, n_rows, n_unknowns = a.shape
    solution = np.empty((*batch, n_unknowns, b.shape[-1]), a.dtype)
    rank, values = np.empty((*batch, 1, 1), int), np.empty((*batch, 1, min(n_rows, n_unknowns)))
    for k in np.ndindex(*batch):
        solution[k], _, rank[k], values[k] = np.linalg.lstsq(a[k], b[k], rcond)
    return solution, rank, values


def _fit_with_care(a: Array, b: Array, rcond: float) -> tuple[Array, Array, Array]:
    """LAPACK may never return from a NaN, and it scales all the columns of b together."""
    is_finite_a = np.isfinite(a).all(axis=(-2, -1), keepdims=True)
    is_finite_b = np.isfinite(b).all(axis=-2, keepdims=True)
    a, b = np.where(is_finite_a, a, 0), np.where(is_finite_b, b, 0)
    shift = np.minimum(shift_into_range(a), shift_into_range(b))  # a modulus may overflow
    a, b = times_power_of_two(a, shift), times_power_of_two(b, shift)
    solution, rank, values = _fit_each(a, b, rcond)
    return (
        np.where(is_finite_a & is_finite_b, solution, np.nan),
        np.where(is_finite_a, rank, NO_RANK),
        np.where(is_finite_a, times_power_of_two(values, -shift), np.nan),
    )
