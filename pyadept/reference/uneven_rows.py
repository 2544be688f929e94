"""Noticing that an elimination has lost a small row beside large ones.

Partial pivoting picks a large row for its size alone. Multiples of it can then swamp a small row,
which rounding wipes out. Or, if the rows differ by more than the type's range, a multiplier
underflows. Both are mended by scaling each row by a power of two, and eliminating again.
"""

import numpy as np

from pyadept.core.dtypes import Array
from pyadept.core.growth import COVARIANCE_SLACK, underflow_margin
from pyadept.reference.scaling import larger_part, sum_of_parts


def needs_even_rows(a: Array, lu: Array, pivots: Array, limit: float) -> bool:
    """Say whether the factors of a finite matrix have lost a row, in either way."""
    rows = abs(a).max(axis=1, initial=0)
    if not (rows.min(initial=np.inf) < rows.max(initial=0) / limit and np.isfinite(a).all()):
        return False
    if is_uneven(rows) and has_lost_entries(exchange_rows(a.copy(), pivots), *triangles(lu)):
        return True
    if (units := units_of_columns(a)) is None:
        return False
    rows = exchange_rows((abs(a) / units).max(axis=1), pivots)
    return bool((_reached(lu, units) / limit > rows).any())


def exchange_rows(rows: Array, pivots: Array) -> Array:
    """Exchange the rows in place, as the elimination did, and return them."""
    for k, pivot in enumerate(pivots):
        rows[[k, pivot]] = rows[[pivot, k]]
    return rows


def triangles(lu: Array) -> tuple[Array, Array]:
    """Return L and U."""
    return np.tril(lu, -1) + np.eye(len(lu), dtype=lu.dtype), np.triu(lu)


@np.errstate(all="ignore")
def units_of_columns(a: Array) -> Array | None:
    """Return the units in which to compare a row's entries, or None if the rows need no scaling.

    A covariance is scaled on both sides by its standard deviations, so those are the units:

    >>> units_of_columns(np.array([[1e6, 500], [500, 1]])).tolist()
    [1000.0, 1.0]

    Otherwise one side is to blame, and uneven columns do no harm. The product of the rows' sizes
    and that of the columns' both bound the determinant, and the lower one shows the side:

    >>> a = np.array([[200, 100], [1, 2]])
    >>> units_of_columns(a).tolist(), units_of_columns(a.T)
    ([1.0, 1.0], None)
    """
    sizes = abs(a)
    deviations = np.sqrt(sizes.diagonal())
    correlations = sizes / deviations / deviations[:, None]
    if (correlations <= np.minimum(correlations.T, 1) + COVARIANCE_SLACK).all():
        return np.asarray(deviations)
    columns, rows = (np.floor(np.log2(sizes.max(axis))).sum() for axis in (0, 1))
    return np.ones_like(deviations) if rows < columns else None


@np.errstate(all="ignore")
def _reached(lu: Array, units: Array) -> Array:
    """Return the largest entry that each row has held: in U, or when a multiplier cleared it."""
    sizes = abs(lu)
    np.multiply(sizes, sizes.diagonal().copy(), out=sizes, where=np.tri(len(lu), k=-1, dtype=bool))
    return np.asarray((sizes / units).max(axis=1))


@np.errstate(all="ignore")
def is_uneven(numbers: Array) -> bool:
    """Say whether numbers lie so far apart that one's ratio to another is near underflow."""
    sizes = sum_of_parts(numbers)
    return bool(sizes.min(initial=np.inf) / underflow_margin(sizes.dtype) < sizes.max(initial=0))


@np.errstate(all="ignore")
def has_lost_entries(a: Array, lower: Array, upper: Array) -> bool:
    """Say whether L·U lacks a part of `a` that matters, since an entry of L has underflowed.

    A loss matters if it is more than a rounding error of its row, or if what it should have added
    to the row's pivot is. In float32 both multipliers here are zero, but only the first matters:

    >>> for last in (1e-25, 1):
    ...     a = np.float32([[1e25, 0], [1e-25, last]])
    ...     print(has_lost_entries(a, np.eye(2, dtype=a.dtype), np.triu(a)))
    True
    False
    """
    limits, rows = np.finfo(a.dtype), larger_part(a).max(axis=1, keepdims=True, initial=0)
    pivots, is_tiny = sum_of_parts(upper.diagonal()), ~(sum_of_parts(lower) >= limits.tiny)
    most = np.fmin(pivots, rows.max(initial=0)) * limits.tiny  # that underflow can lose, over ε
    lost = np.fmin(sum_of_parts(a - lower @ upper) / (len(a) * limits.eps), most)
    added = lost * (sum_of_parts(upper.T) / pivots)
    matters = (lost > rows) | ((added > pivots[:, None]) & (pivots[:, None] > 0))
    return bool(np.tril(is_tiny & matters, -1).any() and np.isfinite(a).all())


def even_out_rows(a: Array, units: Array | None) -> Array:
    """Return the power of two for each row that brings its largest entry between 1 and 2 units.

    >>> even_out_rows(np.float32([[2**100, 2**100], [2**-100, 0]]), None).tolist()
    [[-100], [100]]
    """
    sizes = larger_part(a) if units is None else larger_part(a) / units
    return np.asarray(1 - np.frexp(sizes.max(axis=1, keepdims=True))[1])
