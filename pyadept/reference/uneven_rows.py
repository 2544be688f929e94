"""Noticing that an elimination has lost a small row beside large ones.

Partial pivoting picks a large row for its size alone. Multiples of it can then swamp a small row,
which rounding wipes out. Or, if the rows differ by more than the type's range, a multiplier
underflows. Both are mended by scaling each row by a power of two, and eliminating again.
"""

import numpy as np

from pyadept.core.dtypes import Array
from pyadept.core.growth import underflow_margin
from pyadept.reference.scaling import larger_part, sum_of_parts


def needs_even_rows(a: Array, lu: Array, pivots: Array, limit: float) -> bool:
    """Say whether the factors of a finite matrix have lost a row, in either way."""
    rows = abs(a).max(axis=1, initial=0)
    if not (rows.min(initial=np.inf) < rows.max(initial=0) / limit and np.isfinite(a).all()):
        return False
    if is_uneven(rows) and has_lost_entries(exchange_rows(a.copy(), pivots), *triangles(lu)):
        return True
    return is_scaled_by_rows(a) and bool((_reached(lu) / limit > exchange_rows(rows, pivots)).any())


def exchange_rows(rows: Array, pivots: Array) -> Array:
    """Exchange the rows in place, as the elimination did, and return them."""
    for k, pivot in enumerate(pivots):
        rows[[k, pivot]] = rows[[pivot, k]]
    return rows


def triangles(lu: Array) -> tuple[Array, Array]:
    """Return L and U."""
    return np.tril(lu, -1) + np.eye(len(lu), dtype=lu.dtype), np.triu(lu)


@np.errstate(all="ignore")
def is_scaled_by_rows(a: Array) -> bool:
    """Say whether the rows are to blame for uneven entries. Uneven columns do no harm.

    The product of the rows' sizes and that of the columns' both bound the determinant. The lower
    one shows which way the matrix was scaled:

    >>> a = np.array([[200, 100], [1, 2]])
    >>> is_scaled_by_rows(a), is_scaled_by_rows(a.T)
    (True, False)
    """
    sizes = abs(a)
    columns, rows = (np.floor(np.log2(sizes.max(axis))).sum() for axis in (0, 1))
    return bool(rows < columns)


@np.errstate(all="ignore")
def _reached(lu: Array) -> Array:
    """Return the largest entry that each row has held: in U, or when a multiplier cleared it."""
    sizes = abs(lu)
    np.multiply(sizes, sizes.diagonal().copy(), out=sizes, where=np.tri(len(lu), k=-1, dtype=bool))
    return np.asarray(sizes.max(axis=1))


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


def even_out_rows(a: Array) -> Array:
    """Return the power of two for each row that brings its largest entry between 1 and 2.

    >>> even_out_rows(np.float32([[2**100, 2**100], [2**-100, 0]])).tolist()
    [[-100], [100]]
    """
    return np.asarray(1 - np.frexp(larger_part(a).max(axis=1, keepdims=True))[1])
