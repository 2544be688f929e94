"""Reductions and running totals.

A reduction works over the axes in `axis`, or over all of them if that is None. They leave the
result, unless `keepdims` keeps them with size 1 so that it broadcasts against the operand.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pyadept.ops.numpy_bridge import on_host, with_numpy
from pyadept.tensor import Tensor

type Axes = int | tuple[int, ...] | None


def sum(
    x: Tensor, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """Return the sum over some axes, or all. Small integer types are summed in 64 bits.

    >>> sum(Tensor([[1, 2], [3, 4]]), axis=0)
    Tensor([4, 6])
    """
    return with_numpy(np.sum, x, axis=axis, dtype=dtype, keepdims=keepdims)


def prod(
    x: Tensor, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """Return the product over some axes, or all. Small integer types are multiplied in 64 bits.

    >>> prod(Tensor([2, 3, 4]))
    Tensor(24)
    """
    return with_numpy(np.prod, x, axis=axis, dtype=dtype, keepdims=keepdims)


def max(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return the largest element over some axes, or all. Any NaN gives NaN.

    >>> max(Tensor([[1, 2], [3, 4]]), axis=1)
    Tensor([2, 4])
    """
    return with_numpy(np.max, x, axis=axis, keepdims=keepdims)


def min(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return the smallest element over some axes, or all. Any NaN gives NaN.

    >>> min(Tensor([[1, 2], [3, 4]]), keepdims=True)
    Tensor([[1]])
    """
    return with_numpy(np.min, x, axis=axis, keepdims=keepdims)


def mean(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return the arithmetic mean over some axes, or all.

    >>> mean(Tensor([1.0, 2.0]))
    Tensor(1.5)
    """
    return with_numpy(np.mean, x, axis=axis, keepdims=keepdims)


def var(
    x: Tensor, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """Return the variance: the squared deviations, summed and divided by N - `correction`.

    It is NaN if that divisor is not positive.

    >>> var(Tensor([1.0, 3.0]), correction=1)
    Tensor(2.)
    """
    return _spread(np.var, x, axis, correction, keepdims)


def std(
    x: Tensor, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """Return the standard deviation, which is the square root of :func:`var`.

    >>> std(Tensor([1.0, 3.0]))
    Tensor(1.)
    """
    return _spread(np.std, x, axis, correction, keepdims)


def _spread(
    function: Callable[..., Any], x: Tensor, axis: Axes, correction: float, keepdims: bool
) -> Tensor:
    """Call NumPy's var or std. With no degrees of freedom, the standard wants NaN for its ∞."""
    array = on_host(x, function.__name__)
    result = with_numpy(function, array, axis=axis, ddof=correction, keepdims=keepdims)
    if np.size(array) <= correction * result.size:
        result[...] = np.nan
    return result


def all(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Say whether every element is true, over some axes or all.

    >>> all(Tensor([1, 2]) > 1)
    Tensor(False)
    """
    return with_numpy(np.all, x, axis=axis, keepdims=keepdims)


def any(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Say whether some element is true, over some axes or all.

    >>> any(Tensor([1, 2]) > 1)
    Tensor(True)
    """
    return with_numpy(np.any, x, axis=axis, keepdims=keepdims)


def count_nonzero(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Count the elements that are not zero, over some axes or all.

    >>> count_nonzero(Tensor([0, 5, 7]))
    Tensor(2)
    """
    return with_numpy(np.count_nonzero, x, axis=axis, keepdims=keepdims)


def cumulative_sum(
    x: Tensor,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    """Return the running sums along an axis. `axis` is optional only for a vector.

    >>> cumulative_sum(Tensor([1, 2, 3]), include_initial=True)
    Tensor([0, 1, 3, 6])
    """
    return with_numpy(np.cumulative_sum, x, axis=axis, dtype=dtype, include_initial=include_initial)


def cumulative_prod(
    x: Tensor,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    """Return the running products along an axis. `axis` is optional only for a vector.

    >>> cumulative_prod(Tensor([2, 3, 4]))
    Tensor([ 2,  6, 24])
    """
    return with_numpy(
        np.cumulative_prod, x, axis=axis, dtype=dtype, include_initial=include_initial
    )


def diff(
    x: Tensor,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Return the `n`-th differences along an axis, after adding `prepend` and `append` to it.

    >>> diff(Tensor([1, 4, 9]))
    Tensor([3, 5])
    """
    ends = {"prepend": prepend, "append": append}
    given = {name: on_host(end, "diff") for name, end in ends.items() if end is not None}
    return with_numpy(np.diff, x, n=n, axis=axis, **given)
