"""The contractions in an array API namespace `xp`, for the arrays of PyTorch, JAX and Dask.

Each function leaves the arithmetic to `xp`, and makes up for where a library differs from NumPy.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from pyadept.core.errors import ShapeError, shape_mismatch
from pyadept.core.norms import p_norm
from pyadept.core.shape import Shape
from pyadept.core.shape_rules import broadcast_shapes
from pyadept.linalg.namespaces import as_type, own_type


def vecdot(xp: Any, x1: Any, x2: Any, axis: int) -> Any:
    """Return the inner products along an axis."""
    return _multiply(xp, xp.linalg.vecdot, *_as_vectors(xp, x1, x2, axis))


def tensordot(xp: Any, x1: Any, x2: Any, axes: Any) -> Any:
    """Sum products over pairs of axes."""
    if not isinstance(axes, Iterable):
        axes = range(-axes, 0), range(axes)
    # Dask takes no negative axes.
    left, right = (normalize_axis_tuple(own, x.ndim) for own, x in zip(axes, (x1, x2), strict=True))
    if len(left) != len(right):
        raise ValueError(f"The axes to sum over must pair up, but they are {left} and {right}.")
    for i, j in zip(left, right, strict=True):
        _check_same_size(x1, i, x2, j)
    return _multiply(xp, xp.tensordot, x1, x2, axes=(left, right))


def outer(xp: Any, x1: Any, x2: Any) -> Any:
    """Return all products of two vectors' elements."""
    if x1.ndim != 1 or x2.ndim != 1:
        raise ShapeError(
            f"outer takes two vectors, but the shapes are {tuple(x1.shape)} and {tuple(x2.shape)}."
        )
    return x1[:, None] * x2


def cross(xp: Any, x1: Any, x2: Any, axis: int) -> Any:
    """Return the cross products along an axis, written out because Dask has none."""

    def product(u: Any, v: Any) -> Any:
        pairs = [(1, 2), (2, 0), (0, 1)]
        return xp.stack([u[..., i] * v[..., j] - u[..., j] * v[..., i] for i, j in pairs], axis=-1)

    u, v = _as_vectors(xp, x1, x2, axis)
    if u.shape[-1] != 3:
        raise ShapeError(f"cross takes 3-vectors, but axis {axis} has size {u.shape[-1]}.")
    return xp.moveaxis(_multiply(xp, product, u, v), -1, axis)


def matrix_transpose(xp: Any, x: Any) -> Any:
    """Exchange the last two axes."""
    _check_matrices(x)
    return xp.matrix_transpose(x)


def diagonal(xp: Any, x: Any, offset: int) -> Any:
    """Return a diagonal of each matrix."""
    _check_matrices(x)
    return xp.linalg.diagonal(x, offset=offset)


def trace(xp: Any, x: Any, offset: int, dtype: Any) -> Any:
    """Return the sum of a diagonal of each matrix, in a type of NumPy's or of the library's."""
    entries = diagonal(xp, x, offset)
    if dtype is not None:
        return xp.sum(entries, axis=-1, dtype=own_type(xp, dtype))
    total = xp.sum(entries, axis=-1)  # which PyTorch makes signed
    return as_type(xp, total, "uint64") if xp.isdtype(x.dtype, "unsigned integer") else total


def vector_norm(xp: Any, x: Any, axis: Any, keepdims: bool, ord: float) -> Any:
    """Return the norm over some axes, or all."""
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    x = as_type(xp, x, "float64") if _holds_integers(xp, x) else x
    x = xp.abs(x) if ord == 0 else x  # PyTorch warns when it counts complex entries
    if not axes:  # PyTorch would take that for all of them
        return p_norm(xp, x[..., None], axis=-1, keepdims=False, ord=ord)
    if 0 in x.shape and (ord >= 0 or all(x.shape[k] for k in axes)):
        return xp.sum(xp.abs(x), axis=axes, keepdims=keepdims)  # zeros, where a maximum would fail
    if not xp.__name__.endswith("dask.array"):
        return p_norm(xp, x, axis=axes, keepdims=keepdims, ord=ord)
    from dask.array import reduction

    # Dask would merge the axes, which moves data between all the blocks. Take norms of norms.
    # The 0-norm counts the nonzero entries, and counts add up.
    of_block, of_norms = (partial(p_norm, np, ord=p) for p in (ord, ord or 1))
    meta = np.empty(0, np.finfo(x.dtype).dtype)
    return reduction(x, of_block, of_norms, axes, keepdims, meta.dtype, name="norm", meta=meta)


def _multiply(xp: Any, product: Callable[..., Any], x1: Any, x2: Any, **options: Any) -> Any:
    """Take a product in the operands' type. Dask widens small integers; PyTorch refuses some."""
    if not _holds_integers(xp, x1):
        return product(x1, x2, **options)
    wide = product(as_type(xp, x1, "int64"), as_type(xp, x2, "int64"), **options)
    return xp.astype(wide, x1.dtype)  # wraps around as the narrow type would have


def _holds_integers(xp: Any, x: Any) -> bool:
    return bool(xp.isdtype(x.dtype, ("bool", "integral")))


def _as_vectors(xp: Any, x1: Any, x2: Any, axis: int) -> tuple[Any, Any]:
    """Move an axis to the end of each operand, and check that the other axes broadcast."""
    (i,), (j,) = normalize_axis_tuple(axis, x1.ndim), normalize_axis_tuple(axis, x2.ndim)
    _check_same_size(x1, i, x2, j)
    u, v = xp.moveaxis(x1, i, -1), xp.moveaxis(x2, j, -1)
    broadcast_shapes({"x1": Shape(u.shape), "x2": Shape(v.shape)}, core_rank=1)
    return u, v


def _check_same_size(x1: Any, axis1: int, x2: Any, axis2: int) -> None:
    """Refuse to pair up axes of unequal size, which PyTorch and Dask would broadcast."""
    if x1.shape[axis1] != x2.shape[axis2]:
        raise shape_mismatch(
            f"The axes to multiply along differ in size: {x1.shape[axis1]} and {x2.shape[axis2]}.",
            [("x1", x1.shape, axis1 - x1.ndim), ("x2", x2.shape, axis2 - x2.ndim)],
            "These axes never broadcast.",
        )


def _check_matrices(x: Any) -> None:
    if x.ndim < 2:
        raise ShapeError(f"A matrix needs two axes or more, but the shape is {tuple(x.shape)}.")
