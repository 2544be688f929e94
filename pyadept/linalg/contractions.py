"""The array API's products other than matmul, its diagonals and its vector norm.

NumPy does the work for ndarrays and Tensors, and any other array's own library does it for that.
"""

from collections.abc import Sequence
from functools import partial, update_wrapper
from typing import cast

import numpy as np
from numpy.typing import DTypeLike

from pyadept.core.norms import p_norm
from pyadept.linalg import portable
from pyadept.linalg.kinds import Kind, Like
from pyadept.linalg.namespaces import run_in_namespace
from pyadept.ops.reductions import Axes
from pyadept.tensor import Tensor

_vector_norm = update_wrapper(partial(p_norm, np), np.linalg.vector_norm)  # errors use its name


def vecdot(x1: Like[Kind], x2: Like[Kind], /, *, axis: int = -1) -> Kind:
    """Return the inner products along an axis, with `x1` conjugated. The other axes broadcast.

    >>> vecdot([1, 2], [[3, 4], [5, 6]])
    array([11, 17])
    """
    result: Kind = run_in_namespace(np.vecdot, portable.vecdot, x1, x2, axis=axis)
    return result


def tensordot(
    x1: Like[Kind], x2: Like[Kind], /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> Kind:
    """Sum products over the last `axes` axes of `x1` and the first of `x2`, or over listed pairs.

    >>> tensordot([[1, 2]], [[3], [4]], axes=1)
    array([[11]])
    """
    result: Kind = run_in_namespace(np.tensordot, portable.tensordot, x1, x2, axes=axes)
    return result


def outer(x1: Like[Kind], x2: Like[Kind], /) -> Kind:
    """Return the matrix of all products of two vectors' elements.

    >>> outer([1, 2], [3, 4]).tolist()
    [[3, 4], [6, 8]]
    """
    result: Kind = run_in_namespace(np.linalg.outer, portable.outer, x1, x2)
    return result


def cross(x1: Like[Kind], x2: Like[Kind], /, *, axis: int = -1) -> Kind:
    """Return the cross products of the 3-vectors along an axis. The other axes broadcast.

    >>> cross([1, 0, 0], [0, 1, 0])
    array([0, 0, 1])
    """
    result: Kind = run_in_namespace(np.linalg.cross, portable.cross, x1, x2, axis=axis)
    return result


def matrix_transpose(x: Like[Kind], /) -> Kind:
    """Return a view with the last two axes exchanged, as ``x.mT`` does.

    >>> matrix_transpose([[[1, 2, 3]]]).shape
    (1, 3, 1)
    """
    if isinstance(x, Tensor):  # a view, so it works on every device
        return cast(Kind, x.mT)
    result: Kind = run_in_namespace(np.matrix_transpose, portable.matrix_transpose, x)
    return result


def diagonal(x: Like[Kind], /, *, offset: int = 0) -> Kind:
    """Return a view of each matrix's diagonal, or of the one `offset` above it.

    >>> diagonal([[1, 2], [3, 4]])
    array([1, 4])
    """
    if isinstance(x, Tensor):  # a view, so it works on every device
        return cast(Kind, x.diagonal(offset, -2, -1))
    result: Kind = run_in_namespace(np.linalg.diagonal, portable.diagonal, x, offset=offset)
    return result


def trace(x: Like[Kind], /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Kind:
    """Return the sum of each matrix's diagonal, or of the one `offset` above it.

    >>> trace([[[1, 2], [3, 4]], [[0, 1], [1, 0]]])
    array([5, 0])
    """
    result: Kind = run_in_namespace(np.linalg.trace, portable.trace, x, offset=offset, dtype=dtype)
    return result


def vector_norm(
    x: Like[Kind], /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
) -> Kind:
    """Return the `ord`-norm over some axes, or all. It overflows only if the norm itself does.

    >>> vector_norm([[3, 4], [5, 12]], axis=1)
    array([ 5., 13.])
    """
    result: Kind = run_in_namespace(
        _vector_norm, portable.vector_norm, x, axis=axis, keepdims=keepdims, ord=ord
    )
    return result
