"""Roots, logarithms and powers by Schur's method, for the matrices that the iteration leaves.

The kernels hand theirs over too, since LAPACK does most of the work. A `depth` above 0 marks a
block matrix that holds derivatives, as in nested.py.
"""

from collections.abc import Callable

import numpy as np

from pyadept.core.dtypes import Array, in_double
from pyadept.core.roots import NoLogarithmError, limits
from pyadept.reference.nested import nested_form
from pyadept.reference.roots import cayley, twice_atanh
from pyadept.reference.schur import Triangular, is_singular_to_rounding

#: Takes a matrix and a vector of times, and returns exp(t·a) for each.
type Exponential = Callable[[Array, Array], Array]

#: Each root halves the logarithm, so this many bring any finite one into the series' reach.
MAX_ROOTS = 1023


def schur_root(a: Array, depth: int = 0) -> Array:
    """Return the principal square root of one finite matrix."""
    form = nested_form(a, True, depth)
    return _transform_back(form, triangular_root(form.t, form.is_lifted) * form.scale**0.5, a)


def schur_logarithm(a: Array, depth: int = 0, allows_singular: bool = False) -> Array:
    """Return the principal logarithm of one finite matrix. Allowed zero eigenvalues stay zero."""
    form = nested_form(a, allows_singular, depth)
    return _transform_back(form, triangular_logarithm(form), a)


def last_resort_powers(a: Array, p: Array, expm: Exponential, depth: int = 0) -> Array:
    """Return one finite matrix to each of some powers, of one sign and all whole or none."""
    if p[0] < 0 and not depth and is_singular_to_rounding(a):
        raise NoLogarithmError(())
    if p[0].is_integer():
        return np.array([np.linalg.matrix_power(in_double(a), int(k)) for k in p])
    form = nested_form(a, p[0] > 0, depth)
    powers = expm(triangular_logarithm(form), p.astype(float))
    return _transform_back(form, powers, a)


def _transform_back(form: Triangular, values: Array, like: Array) -> Array:
    result: Array = form.left @ values @ form.right
    return result if like.dtype.kind == "c" else result.real


def triangular_root(t: Array, is_lifted: Array | bool = False) -> Array:
    """Solve U² = T column by column: (U[:j, :j] + uⱼⱼ·I)·U[:j, j] = T[:j, j] (Björck, Hammarling).

    The columns are packed end to end, so that each U[:j, :j] is the start of one array.
    """
    from scipy.linalg.blas import ztpsv

    roots = np.where(is_lifted, -1, 1) * np.sqrt(t.diagonal())
    upper = np.tri(len(t), dtype=bool)
    packed, diagonal = t.T[upper], np.cumsum(np.arange(len(t)) + 1) - 1
    for j in range(1, len(t)):
        column = slice(diagonal[j] - j, diagonal[j])
        packed[diagonal[:j]] = roots[:j] + roots[j]
        packed[column] = ztpsv(j, packed, packed[column])
    packed[diagonal] = roots
    u = np.zeros_like(t)
    u.T[upper] = packed
    return u


def triangular_logarithm(form: Triangular) -> Array:
    """Take roots until the series converges. The diagonal is known, so it is put in at the end."""
    t, is_lifted = form.t, form.is_lifted
    if len(t) == 0:
        return t
    x, diagonal = t, np.log(t.diagonal()) + 2j * np.pi * is_lifted
    for n_roots in range(MAX_ROOTS):
        is_near = abs(diagonal).max() < 2.0**n_roots / 2
        if is_near and (log := twice_atanh(cayley(x), limits(t.dtype, len(t)))) is not None:
            log *= 2.0**n_roots
            np.fill_diagonal(log, diagonal + np.log(form.scale))
            return log
        if not np.isfinite(x).all():
            break
        x = triangular_root(x, is_lifted & (n_roots == 0))
    return np.full_like(t, np.nan)  # a root has overflowed
