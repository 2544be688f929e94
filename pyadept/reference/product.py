"""The matrix product, as one 2-D kernel run over a broadcast stack, and running products."""

import numpy as np
from numpy.typing import ArrayLike

from pyadept.core.batch import BatchIterator
from pyadept.core.dtypes import Array, promoted
from pyadept.core.indexer import Indexer
from pyadept.core.shape import Shape
from pyadept.core.shape_rules import matmul_shapes


@np.errstate(over="ignore", invalid="ignore")
def matmul(a: ArrayLike, b: ArrayLike) -> Array:
    """Multiply two stacks of matrices, one scalar at a time.

    >>> matmul([[1, 2], [3, 4]], [1, 1])
    array([3, 7])
    """
    a, b = np.asarray(a), np.asarray(b)
    shapes = matmul_shapes(Shape(a.shape), Shape(b.shape))
    (n_rows, n_inner), n_cols = shapes.a[-2:], shapes.b[-1]
    left, right = a.ravel(), b.ravel()
    product = np.zeros(shapes.product.numel, promoted(a.dtype, b.dtype))

    stacks = [Indexer(shapes.a), Indexer(shapes.b), Indexer(shapes.product)]
    for at_left, at_right, at_product in BatchIterator(stacks):
        for i, j, k in np.ndindex(n_rows, n_cols, n_inner):
            term = left[at_left + i * n_inner + k] * right[at_right + k * n_cols + j]
            product[at_product + i * n_cols + j] += term
    return product.reshape(shapes.result)


def cumulative_matmul(a: ArrayLike, *, initial: ArrayLike | None = None) -> Array:
    """Return a[k]·…·a[0]·initial for each k along axis −3, one product after another.

    >>> cumulative_matmul([[[1, 1], [1, 0]]] * 4, initial=[1, 0]).tolist()
    [[1, 1], [2, 1], [3, 2], [5, 3]]
    """
    a = np.asarray(a)
    if initial is None:
        states = a.astype(promoted(a.dtype))
    elif np.ndim(initial) == 1:
        return cumulative_matmul(a, initial=np.asarray(initial)[:, None])[..., 0]
    else:  # this is right for k = 0, and has the shape of all the states
        states = matmul(a, np.asarray(initial)[..., None, :, :])
    for k in range(1, a.shape[-3]):
        states[..., k, :, :] = matmul(a[..., k, :, :], states[..., k - 1, :, :])
    return states
