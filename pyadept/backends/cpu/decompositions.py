"""Chooses between our lanes and LAPACK for eigh, svd and qr. `eig` always goes to LAPACK."""

import cmath
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

# The loops behind numpy.linalg. Its wrappers would compute single precision in double, and their
# checks take longer than the eigenvalues of a small matrix.
from numpy.linalg import _umath_linalg as loops

from pyadept.backends.cpu.formulas import prepare_lapack
from pyadept.backends.cpu.isa import orthogonal
from pyadept.backends.cpu.routine import Operand, Routine, batch_of, kernel_arguments
from pyadept.core.dtypes import Array, in_double
from pyadept.core.growth import SUM_BITS
from pyadept.core.signs import fix_eigh, fix_svd, sign_weights
from pyadept.reference.growth import shift_into_range
from pyadept.reference.scaling import times_power_of_two

#: The work on an m×n matrix is m·n·min(m, n) times one of these.
ROTATING, REFLECTING = 16, 1

#: Lanes take one matrix up to the first amount of work, and a batch up to the second for each lane
#: that it fills. On two Zen 5 cores, LAPACK caught up with `eigh` near there: at n = 8 for one
#: matrix, and between 35 and 45 for a batch in double precision.
MAX_WORK_ALONE, MAX_WORK_PER_LANE = ROTATING * 600, ROTATING * 8192

#: LAPACK's vectors get their signs in Python, so one matrix stays in lanes for this much more work.
SIGNS_OVERHEAD = 2

#: A larger block would outgrow the cache, and longer sums would be less accurate than LAPACK's.
MAX_ENTRIES, MAX_LENGTH = 128**2, 512


def prepare_eigh(operands: Sequence[Operand]) -> Routine:
    """Prepare the eigenvalues, and the eigenvectors if there is a result for them."""
    if suits_lanes(operands, ROTATING, SIGNS_OVERHEAD if len(operands) == 3 else 1):
        return prepare_eigh_by_jacobi(operands)
    return prepare_eigh_by_lapack(operands)


def prepare_eigh_by_jacobi(operands: Sequence[Operand]) -> Routine:
    """Prepare rotations in lanes, which keep the digits of a graded matrix's small eigenvalues."""
    weights = sign_weights(operands[0].indexer.shape[-2])
    return in_lanes(orthogonal.EighKernel, operands, ROTATING, weights=weights)


def prepare_eigh_by_lapack(operands: Sequence[Operand]) -> Routine:
    """Prepare LAPACK's eigenvalues, which are accurate only beside the largest."""
    function = _eigh if len(operands) == 3 else loops.eigvalsh_lo
    return prepare_lapack(partial(_hermitian, function), operands)


def prepare_svd(operands: Sequence[Operand], full_matrices: bool = False) -> Routine:
    """Prepare the singular values, and the vectors if there are results for them."""
    has_vectors = len(operands) == 4
    if suits_lanes(operands, ROTATING, SIGNS_OVERHEAD if has_vectors else 1):
        weights = sign_weights(operands[0].indexer.shape[-2])
        return in_lanes(orthogonal.SvdKernel, operands, ROTATING, weights=weights)
    if has_vectors:
        return prepare_lapack(partial(_guarded, partial(_svd, full_matrices), 1), operands)
    return prepare_lapack(partial(_guarded, _svdvals, 0), operands)


def prepare_qr(operands: Sequence[Operand], mode: Any) -> Routine:
    """Prepare Q and R. Our reflections are LAPACK's, so the signs are the same either way."""
    if suits_lanes(operands, REFLECTING):
        return in_lanes(orthogonal.QrKernel, operands, REFLECTING, sum_bits=SUM_BITS)
    return prepare_lapack(partial(_qr, mode), operands)


def prepare_eig(operands: Sequence[Operand]) -> Routine:
    """Prepare the eigenvalues, and the eigenvectors if there is a result for them."""
    function = loops.eig if len(operands) == 3 else loops.eigvals
    return prepare_lapack(partial(_guarded, function, 0), operands)


def suits_lanes(operands: Sequence[Operand], method: int, allowance: int = 1) -> bool:
    """Say whether to rotate or reflect in lanes. One matrix may take `allowance` times the work."""
    a, shapes = operands[0], [operand.indexer.shape[-2:] for operand in operands]
    if not all(0 < m * n <= MAX_ENTRIES and max(m, n) <= MAX_LENGTH for m, n in shapes):
        return False
    n_filled = min(len(batch_of(operands)), a.lanes)
    if n_filled < max(a.lanes // 2, 2):
        return _work(a, method) <= allowance * MAX_WORK_ALONE
    return _work(a, method) * a.planes <= MAX_WORK_PER_LANE * n_filled


def in_lanes(
    kernel: Callable[..., Any], operands: Sequence[Operand], method: int, **options: object
) -> Routine:
    """Prepare a kernel of the `orthogonal` family."""
    a = operands[0]
    nanoseconds = (100 + _work(a, method) * a.planes / 2) / a.lanes  # rough; it cuts ranges
    arguments = kernel_arguments(operands, batch_of(operands), nanoseconds, min_range=a.lanes)
    return Routine("lanes", kernel(*arguments, **options))


def _work(a: Operand, method: int) -> int:
    n_rows, n_cols = a.indexer.shape[-2:]
    return method * n_rows * n_cols * min(n_rows, n_cols)


def _eigh(a: Array) -> Any:
    return fix_eigh(np, *loops.eigh_lo(a))


def _svd(full_matrices: bool, a: Array) -> Any:
    """In single precision, LAPACK's residual would be some 50 roundings."""
    return fix_svd(np, *(loops.svd_f if full_matrices else loops.svd_s)(in_double(a)))


def _svdvals(a: Array) -> Any:
    return loops.svd(in_double(a))


def _qr(mode: Any, a: Array) -> Any:
    """LAPACK scales a tiny matrix for the other decompositions, but not for this one."""
    squares, qr = np.vecdot(a, a).real.sum(axis=-1), partial(np.linalg.qr, mode=mode)
    return qr(a) if squares.all() and np.isfinite(squares).all() else _when_scaled(qr, 1, a)


def _guarded(function: Callable[[Array], Any], scales: int, a: Array) -> Any:
    """Call a decomposition. One pass over the stack clears all but the wild and the huge."""
    return function(a) if cmath.isfinite(np.vdot(a, a)) else _when_scaled(function, scales, a)


def _hermitian(function: Callable[[Array], Any], a: Array) -> Any:
    """`_guarded` for a function that reads the lower triangle only."""
    return function(a) if cmath.isfinite(np.vdot(a, a)) else _when_scaled(function, 0, np.tril(a))


def _when_scaled(function: Callable[[Array], Any], scales: int, a: Array) -> Any:
    """Decompose away from the ends of the range. Result number `scales` is then scaled back.

    A matrix that is not finite gets NaN, since LAPACK would fail on it or never return.
    """
    is_wild = np.asarray(~np.isfinite(a).all(axis=(-2, -1)))
    tame = np.where(is_wild[..., None, None], 0, a)
    shift = shift_into_range(tame)
    found = function(times_power_of_two(tame, shift))
    results = list(found) if isinstance(found, tuple) else [found]
    shift = shift if results[scales].ndim == a.ndim else shift[..., 0]
    results[scales] = times_power_of_two(results[scales], -shift)
    for result in results:
        result[is_wild] = np.nan
    return tuple(results)
