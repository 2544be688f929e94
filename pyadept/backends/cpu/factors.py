"""Chooses the kernel for a triangular factorization, LU or Cholesky, and for the determinant."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pyadept.backends.cpu import lapack
from pyadept.backends.cpu.formulas import prepare_lapack
from pyadept.backends.cpu.isa import solve
from pyadept.backends.cpu.routine import (
    Operand,
    Routine,
    batch_of,
    blame_first,
    kernel_arguments,
    operands_of,
    through_numpy,
)
from pyadept.backends.cpu.threads import get_num_threads
from pyadept.core.dtypes import Array
from pyadept.core.errors import FactorRangeError, NotPositiveDefiniteError, SingularMatrixError
from pyadept.core.growth import allowed_growth, allowed_stored_growth, kernel_limits
from pyadept.core.singularity import OnNoValue

#: Our own kernels take every matrix up to here, so that its bits never depend on its batch.
#: Beyond it, LAPACK's cache blocking and threads win.
MAX_IN_KERNELS = 256

#: In a batch, our threads have a matrix each. Determinants and Cholesky factors were then still
#: level with PyTorch's, or ahead, at n = 800 on two Zen 5 cores.
MAX_IN_BATCH = 1024

#: Lanes take matrices up to here, and while a block has at most this many Packs for each lane.
#: A larger block outgrows the cache, and a row of it fills the lanes well enough.
MAX_IN_LANES, MAX_PACKS_PER_LANE = 48, 300

#: Roughly what one core reads from the shared cache. It only cuts the batch into ranges.
BYTES_PER_NANOSECOND = 50


def prepare_lu_factor(operands: Sequence[Operand], raises: bool = True) -> Routine:
    """Prepare P·a = L·U. If it `raises`, factors that are out of range are refused."""
    if operands[0].indexer.shape[-1] > MAX_IN_KERNELS:
        factor_each = partial(lapack.factor_each, partial(_factor_in_kernel, raises))
        return through_numpy("lapack", operands, factor_each)
    return _prepare_lu_kernel(operands, raises)


def _prepare_lu_kernel(operands: Sequence[Operand], raises: bool) -> Routine:
    n = operands[0].indexer.shape[-1]
    limits = kernel_limits(n, allowed_stored_growth(n, operands[0].dtype))
    return _prepare_factors(solve.FactorKernel, operands, raises, limits=limits)


def _factor_in_kernel(raises: bool, *arrays: Array) -> None:
    _prepare_lu_kernel(operands_of(*arrays), raises).fill(*arrays)


def prepare_determinant(operands: Sequence[Operand], by_elimination: bool = False) -> Routine:
    """Prepare the determinant or, if there are two results, its sign and its logarithm."""
    if _suits_lapack(operands):
        function = lapack.det_each if len(operands) == 2 else lapack.slogdet_each
        return prepare_lapack(partial(function, _slogdet_in_kernel), operands)
    a, n = operands[0], operands[0].indexer.shape[-1]
    if by_elimination or len(operands) == 3 or not 2 <= n <= 3:
        return _prepare_determinant(operands)
    nanoseconds = n * n * a.dtype.itemsize / BYTES_PER_NANOSECOND
    return _prepare_determinant(operands, nanoseconds=nanoseconds, in_registers=True)


def _prepare_determinant(operands: Sequence[Operand], **options: Any) -> Routine:
    n = operands[0].indexer.shape[-1]
    limits = kernel_limits(n, allowed_growth(n))
    return _prepare(solve.DeterminantKernel, operands, limits=limits, **options)


def _slogdet_in_kernel(a: Array) -> tuple[Any, Any]:
    sign, logarithm = np.empty((1, 1), a.dtype), np.empty((1, 1), a.real.dtype)
    _prepare_determinant(operands_of(a, sign, logarithm)).fill(a, sign, logarithm)
    return sign[0, 0], logarithm[0, 0]


def prepare_cholesky(operands: Sequence[Operand], upper: bool, on_singular: OnNoValue) -> Routine:
    """Prepare a = L·Lᴴ from the lower triangle, or a = Uᴴ·U from the `upper`."""
    (a, factor), raises = operands, on_singular == "raise"
    if _suits_lapack(operands):
        return prepare_lapack(partial(lapack.cholesky_each, upper, raises), operands)
    seen = [a if upper else a.transposed, factor]
    return _prepare_factors(solve.CholeskyKernel, seen, raises, upper=upper)


def _prepare_factors(
    kernel: Callable[..., Any], operands: Sequence[Operand], raises: bool, **options: Any
) -> Routine:
    batch = batch_of(operands)

    def error(item: int, is_out_of_range: bool) -> SingularMatrixError:
        cause = FactorRangeError if is_out_of_range else NotPositiveDefiniteError
        return cause(batch.coords(item))

    name, fill = _prepare(kernel, operands, error=error if raises else None, **options)
    return Routine(name, partial(blame_first, fill) if batch.shape.rank else fill)


def _suits_lapack(operands: Sequence[Operand]) -> bool:
    is_batch = len(batch_of(operands)) >= max(get_num_threads(), 2)
    return not 0 < operands[0].indexer.shape[-1] <= (MAX_IN_BATCH if is_batch else MAX_IN_KERNELS)


def _prepare(
    kernel: Callable[..., Any],
    operands: Sequence[Operand],
    nanoseconds: float | None = None,
    **options: object,
) -> Routine:
    a, batch = operands[0], batch_of(operands)
    in_lanes = suits_lanes(a, len(batch), 0)
    nanoseconds, block = nanoseconds or factor_nanoseconds(a, in_lanes), a.lanes if in_lanes else 1
    arguments = kernel_arguments(operands, batch, nanoseconds, min_range=block)
    fill = kernel(*arguments, in_lanes=in_lanes, **options)
    return Routine("lanes" if in_lanes else "rows", fill)


def suits_lanes(a: Operand, n_matrices: int, n_cols: int) -> bool:
    """Say whether to factor in lanes, if each matrix then serves `n_cols` right-hand sides."""
    n = a.indexer.shape[-1]
    n_packs = a.planes * n * (n + 3 * n_cols)  # a column of B is read about three times as often
    fits = n <= MAX_IN_LANES and n_packs <= MAX_PACKS_PER_LANE * a.lanes
    return fits and n_matrices >= a.lanes // 2


def factor_nanoseconds(a: Operand, in_lanes: bool) -> float:
    """Estimate the time of one factorization. This rough model only cuts the batch into ranges."""
    n = a.indexer.shape[-1]
    if in_lanes:
        return 2 + n * a.planes * (n * n / 3 + 3 * n + 10) / a.lanes
    return 100 + n * a.planes * (n * n * a.planes / (8 * a.lanes) + n + 20)
