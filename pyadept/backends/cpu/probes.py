"""Checks of LAPACK's work on one large matrix, from a solve for a random right-hand side.

They cost O(n²), and err on the side of doubt: a kernel's full test has the last word.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from pyadept.core.dtypes import Array, DType
from pyadept.core.growth import allowed_growth, allowed_stored_growth
from pyadept.reference.scaling import times_power_of_two
from pyadept.reference.uneven_rows import even_out_rows, needs_even_rows, units_of_columns

#: A matrix goes to the full test for singularity if a probe puts its condition number above ε to
#: this power. That is far from 1/ε, since a probe may fall short.
SUSPECT_POWER = -0.6


class Verdict(NamedTuple):
    """Whether the residual is as small as without growth, and whether the solution is huge."""

    is_stable: bool
    is_nearly_singular: bool


def right_side(a: Array) -> Array:
    """Return the column to solve for."""
    return _random_columns(len(a), a.dtype)[0, ...]


def judge(a: Array, x: Array, multiply: Callable[[Array, Array], Array]) -> Verdict:
    """Judge the solution of a·x = right_side(a).

    The terms of a·x may cancel. With random weights on x they do not, which shows their size.
    """
    b, weights = _random_columns(len(a), a.dtype)
    residual, terms = abs(multiply(a, x) - b).max(), abs(multiply(a, weights * x)).max()
    is_stable = residual <= allowed_growth(len(a)) * np.finfo(a.dtype).eps * terms < np.inf
    return Verdict(bool(is_stable), _is_huge(terms))


def probe(a: Array, solve: Callable[[Array], Array]) -> Verdict:
    """Judge a solver that runs on SciPy's BLAS, against whose threads NumPy's would spin."""
    return judge(a, solve(right_side(a)), _times_column)


def doubts_factors(lu: Array) -> bool:
    """Say whether given factors might be singular, or have grown. U = L⁻¹·A, so L shows growth."""
    b, weights = _random_columns(len(lu), lu.dtype)[..., 0]
    if not abs(_with_triangle("trsv", lu, b, lower=True)).max() < allowed_growth(len(lu)):
        return True
    x = _with_triangle("trsv", lu, b, lower=False)
    return _is_huge(abs(_with_triangle("trmv", lu, weights * x, lower=False)).max())


def has_even_rows(a: Array) -> bool:
    """Say whether the rows are so alike in length that none can be lost beside another."""
    squares = np.vecdot(a, a).real
    return bool(squares.max() < squares.min() * allowed_growth(len(a)))


def with_even_rows(a: Array) -> tuple[Array, Array | None]:
    """Return D·a, whose pivots lose no row, and log₂ D as a column, if it needs any scaling."""
    if has_even_rows(a) or (units := units_of_columns(a)) is None:
        return a, None
    shifts = even_out_rows(a, units)
    return times_power_of_two(a, shifts), shifts


def keeps_rows(a: Array, lu: Array, pivots: Array) -> bool:
    """Say whether no row of `a` has been lost in its factors."""
    limit = allowed_stored_growth(len(a), a.dtype)
    return has_even_rows(a) or not needs_even_rows(a, lu, pivots, limit)


def is_in_range(diagonal: Array) -> bool:
    """Say whether pivots are normal like their reciprocals, by which BLAS multiplies."""
    sizes, tiny = abs(diagonal), np.finfo(diagonal.dtype).smallest_normal
    return bool(tiny <= sizes.min() and sizes.max() <= 1 / tiny)


@lru_cache(maxsize=8)
def _random_columns(n: int, dtype: DType) -> Array:
    """Return the right-hand side and the weights. Both are random, but never change."""
    rng, shape = np.random.default_rng(0), (2, n, 1)
    return np.asarray(rng.choice([-1, 1], shape) * rng.uniform(1, 2, shape), dtype)


def _is_huge(terms: Any) -> bool:
    return not terms < np.finfo(terms.dtype).eps ** SUSPECT_POWER


def _times_column(a: Array, x: Array) -> Array:
    gemv, matrix, transposes = _blas("gemv", a)
    return np.asarray(gemv(1, matrix, x[:, 0], trans=transposes))[:, None]


def _with_triangle(name: str, lu: Array, x: Array, lower: bool) -> Array:
    function, matrix, transposes = _blas(name, lu)
    return np.asarray(function(matrix, x, lower=lower != transposes, trans=transposes, diag=lower))


def _blas(name: str, a: Array) -> tuple[Any, Array, bool]:
    """Return a function, the column-major matrix to pass it, and whether that is the transpose."""
    from scipy.linalg import get_blas_funcs

    transposes = not a.flags.f_contiguous
    return get_blas_funcs(name, dtype=a.dtype), a.T if transposes else a, transposes
