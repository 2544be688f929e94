"""The Cholesky factorization: elimination for positive definite matrices, with no pivoting."""

import numpy as np
from numpy.typing import ArrayLike

from pyadept.core.dtypes import Array, floating
from pyadept.core.errors import FactorRangeError, NotPositiveDefiniteError
from pyadept.core.shape import Shape
from pyadept.core.shape_rules import square_size
from pyadept.reference.solvers import solve_triangular
from pyadept.reference.uneven_rows import has_lost_entries


def cholesky(a: ArrayLike) -> Array:
    """Factor each matrix as L·Lᴴ, a column at a time.

    Column k of `a` is a sum of the columns of L up to k. Subtracting the known ones leaves column
    k times l[k, k]. Below, the first column is (4, 2)/√4, and the last entry is √(10 − 1·1).

    >>> cholesky([[4, 2], [2, 10]])
    array([[2., 0.],
           [1., 3.]])
    """
    a = np.asarray(a)
    n, factors = square_size("a", Shape(a.shape)), np.zeros(a.shape, floating(a.dtype))
    for index in np.ndindex(a.shape[:-2]):
        lower = factors[index]
        for k in range(n):
            column = a[index][k:, k] - lower[k:, :k] @ lower[k, :k].conj()
            if column[0].real <= 0:
                raise NotPositiveDefiniteError(index)
            lower[k, k] = np.sqrt(column[0].real)
            lower[k + 1 :, k] = column[1:] / lower[k, k]
        if has_underflowed(a[index], lower):
            raise FactorRangeError(index)
    return factors


def has_underflowed(a: Array, lower: Array) -> bool:
    """Say whether L has lost an entry that matters. Only the lower triangle of `a` is read."""
    hermitian = np.tril(a) + np.tril(a, -1).conj().T
    return has_lost_entries(hermitian.astype(lower.dtype), lower, lower.conj().T)


def cho_solve(factor: tuple[ArrayLike, bool], b: ArrayLike) -> Array:
    """Solve L·Lᴴ·x = b, given the pair (L, True) or (Lᴴ, False).

    >>> cho_solve(([[2, 0], [1, 3]], True), [6, 12])
    array([1., 1.])
    """
    c, b = np.asarray(factor[0]), np.asarray(b)
    lower = c if factor[1] else c.conj().mT
    y = solve_triangular(lower, b[:, None] if b.ndim == 1 else b, lower=True)
    x = solve_triangular(lower.conj().mT, y)
    return x[..., 0] if b.ndim == 1 else x
