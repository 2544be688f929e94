"""Noticing that an elimination has gone wrong, and doing it again so that it cannot.

Rounding errors are as large as the entries of U. Partial pivoting nearly always keeps those near
the entries of A, but it lets them double at each step. Complete pivoting, which exchanges columns
too, keeps them small. Its search costs as much as the elimination, so it is the second resort.
"""

import numpy as np

from pyadept.core.dtypes import Array
from pyadept.core.growth import SUM_BITS, allowed_growth, tiny_shift, underflow_margin
from pyadept.reference.scaling import larger_part, sum_of_parts


@np.errstate(all="ignore")
def growth(a: Array, lu: Array) -> float:
    """Return the most that a column has grown. Scaling the columns does not change that.

    >>> growth(np.array([[1, 1], [-1, 1]]), np.array([[1, 1], [-1, 2]]))
    2.0
    """
    in_a, in_u = (larger_part(x).max(axis=0, initial=0) for x in (a, np.triu(lu)))
    return float(np.fmax.reduce(in_u / in_a, initial=1))


def has_gone_wrong(a: Array, lu: Array) -> bool:
    """Say whether the factors of a finite matrix have grown, overflowed or underflowed."""
    largest = sum_of_parts(lu.diagonal()).max(initial=0)
    has_left_range = not np.isfinite(largest) or 0 < largest < underflow_margin(lu.dtype)
    has_grown = growth(a, lu) > allowed_growth(len(a))
    return bool(np.isfinite(a).all() and (has_left_range or has_grown))


def shift_into_range(a: Array) -> Array:
    """Return the power of two that takes each matrix away from overflow or underflow, or 0."""
    largest = larger_part(a).max((-2, -1), keepdims=True, initial=0)
    shift = np.where(largest < underflow_margin(a.dtype), tiny_shift(a.dtype), 0)
    return np.asarray(np.where(largest > np.finfo(a.dtype).max / 2**SUM_BITS, -SUM_BITS, shift))


@np.errstate(all="ignore")
def order_of_columns(a: Array) -> Array:
    """Return the order in which complete pivoting takes the columns, each relative to its size.

    Partial pivoting on the columns in that order then picks the same pivots.

    >>> order_of_columns(np.array([[1.0, 0, 1], [-1, 1, 1], [-1, -1, 1]])).tolist()
    [0, 2, 1]
    """
    rest, order, sizes = a.copy(), np.arange(len(a)), larger_part(a).max(axis=0)
    for k in range(len(a)):
        ratios = larger_part(rest[k:, k:]).max(axis=0) / sizes[order[k:]]
        j = k + int(np.argmax(np.nan_to_num(ratios)))
        rest[:, [k, j]], order[[k, j]] = rest[:, [j, k]], order[[j, k]]
        i = k + int(np.argmax(sum_of_parts(rest[k:, k])))
        rest[[k, i]] = rest[[i, k]]
        if rest[k, k] != 0:
            rest[k + 1 :] -= np.outer(rest[k + 1 :, k] / rest[k, k], rest[k])
    return order
