"""Powers of singular covariances, which come in whole stacks.

With A = F·Fᴴ and F = U·Σ·Vᴴ, the power is U·Σ²ᵖ·Uᴴ. Whatever rounding has made indefinite is left
out of F, in the units of each variance. Clipping eigenvalues would charge it to the small ones.
"""

from collections.abc import Callable, Sequence

import numpy as np

from pyadept.backends.cpu.decompositions import (
    ROTATING,
    in_lanes,
    prepare_eigh,
    prepare_eigh_by_lapack,
)
from pyadept.backends.cpu.isa import orthogonal
from pyadept.backends.cpu.routine import Operand, Routine
from pyadept.backends.cpu.unfinished import fill_with, largest_entries, products
from pyadept.core.dtypes import Array, in_double
from pyadept.core.lapack import lapack_function
from pyadept.reference.nested import first_block, nested_factors
from pyadept.reference.schur import DOUBLE_EPS, EXTREME, NOISE, SLACK

#: A product such as F·P·Fᵀ is symmetric only to about this many ε of its largest entry.
ASYMMETRY = 8

#: What the factorization's own rounding can leave of a zero pivot, in multiples of √n·ε.
FACTOR_NOISE = 12

#: The size alone chooses the method, so that a matrix gets the same bits in any batch.
MAX_IN_LANES = 64


def covariance_powers(a: Array, p: Array | float) -> Array:
    """Raise the covariances in a finite stack to positive powers. NaN marks the other items."""
    eps, variances = float(np.finfo(a.dtype).eps), np.einsum("kii->ik", a).real.copy()
    p = np.broadcast_to(p, (len(a), 1, 1)).astype(float)
    # A glance at the corners and the diagonal rules out most other matrices.
    slack, skew = SLACK * eps * variances.sum(axis=0), a[:, 0, -1] - a[:, -1, 0].conj()
    is_chosen = (abs(skew) <= slack) & (variances.min(axis=0) >= -len(variances) * slack)
    is_chosen &= ((p > 0) & (p < np.inf))[:, 0, 0]
    if len(a) and is_chosen.all():
        return _by_factors(in_double(a), p, eps)
    result = in_double(np.full_like(a, np.nan))
    if is_chosen.any():
        result[is_chosen] = _by_factors(in_double(a[is_chosen]), p[is_chosen], eps)
    return result


def on_range(
    function: Callable[[Array, Array], Array], m: Array, p: Array | float, depth: int
) -> Array:
    """Apply `function(t, p)` to nested covariances, without their zeros. NaN marks the others.

    The fourth root has the rank that the value has, and its eigenvalues are well clear of zero.
    """
    result, p = np.full_like(m, np.nan), np.broadcast_to(p, (len(m), 1, 1))
    roots = covariance_powers(first_block(m, depth), np.where(p > 0, 0.25, np.nan))
    if not (is_chosen := ~np.isnan(roots[:, 0, 0])).any():
        return result
    values, vectors = _eigenpairs(prepare_eigh, roots[is_chosen])
    is_kept = values > SLACK * DOUBLE_EPS * values[..., -1:]
    # All get the largest rank, with copies of the largest eigenvalue for padding.
    rank = max(is_kept.sum(axis=-1).max(), 1)
    values = np.where(is_kept, values, np.where(is_kept[..., -1:], values[..., -1:], 1))
    left, t = (vectors * is_kept)[..., -rank:], np.eye(rank) * values[..., -rank:] ** 4
    left, t, right = nested_factors(m[is_chosen], left, t, left.mT.conj())
    result[is_chosen] = left @ function(t, p[is_chosen].astype(float)) @ right
    return result


def _by_factors(a: Array, p: Array, eps: float) -> Array:
    n = a.shape[-1]
    result = np.empty(a.shape, a.dtype)
    negligible = n**0.5 * (NOISE * eps + FACTOR_NOISE * DOUBLE_EPS)
    limits = {"negligible": negligible, "slack": SLACK * eps + negligible}
    if n <= MAX_IN_LANES:
        fill_with(_prepare_lanes, a, p, result, **limits)
    else:
        for k, matrix in enumerate(a):
            result[k] = _by_lapack(matrix, p[k, 0, 0], **limits)
    if (is_left := np.isnan(result[:, 0, 0])).any():
        result[is_left] = _by_eigenvalues(a[is_left], p[is_left], eps)
    return result


def _eigenpairs(prepare: Callable[..., Routine], a: Array) -> tuple[Array, Array]:
    values, vectors = np.empty((len(a), 1, a.shape[-1])), np.empty(a.shape, a.dtype)
    fill_with(prepare, a, values, vectors)
    return values, vectors


def _prepare_lanes(operands: Sequence[Operand], **limits: float) -> Routine:
    return in_lanes(orthogonal.CovarianceKernel, operands, ROTATING, **limits)


def _by_lapack(a: Array, p: float, negligible: float, slack: float) -> Array | float:
    """Take the steps of kernels/orthogonal/covariance.pxi for one large matrix."""
    from scipy.linalg import qr, svd

    units = np.sqrt(abs(a.diagonal()))[:, None] + np.finfo(float).tiny ** 0.5
    correlations = a / units / units.T
    triangle, order, rank, _ = lapack_function("pstrf", a)(correlations, negligible, lower=True)
    factor = np.tril(triangle)[np.argsort(order), :rank]
    if not (rank and abs(correlations - factor @ factor.conj().T).max() <= slack):
        return np.nan
    # The SVD keeps the digits of small rows if those come last, and pivoting has ordered the rest.
    falling = np.argsort(-units[:, 0])
    q, r, _ = qr((units * factor)[falling], mode="economic", pivoting=True)
    u, values, _ = svd(r, lapack_driver="gesvd")
    u = (q @ u)[np.argsort(falling)]
    return np.asarray(u * values ** (2 * p) @ u.conj().T)


def _by_eigenvalues(a: Array, p: Array, eps: float) -> Array:
    """Clip the eigenvalues of matrices that are covariances only beside their largest variance.

    Such a one is left by a subtraction, as in a Kalman filter. Its small variances are noise.
    """
    sizes, skew, result = largest_entries(a), a - a.mT.conj(), np.full_like(a, np.nan)
    is_chosen = (largest_entries(skew) <= ASYMMETRY * eps * sizes) & (sizes < EXTREME)
    values, vectors = _eigenpairs(prepare_eigh_by_lapack, (a - skew / 2)[is_chosen])
    is_semidefinite = values[..., :1] >= -SLACK * eps * values[..., -1:]
    powers = np.where(is_semidefinite, np.maximum(values, 0) ** p[is_chosen], np.nan)
    result[is_chosen] = products(vectors * powers, vectors.mT.conj())
    return result
