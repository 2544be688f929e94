"""Whole powers, by repeated squaring."""

import numpy as np
from numpy.typing import ArrayLike

from pyadept.core.dtypes import Array
from pyadept.reference.product import matmul
from pyadept.reference.solvers import solve


def matrix_power(a: ArrayLike, n: int) -> Array:
    """Return aⁿ. Halving n at each step takes about log₂ n products: a⁵ is (a²)²·a.

    >>> matrix_power([[1, 1], [1, 0]], 10).tolist()
    [[89, 55], [55, 34]]
    """
    a = np.asarray(a)
    identity = np.eye(a.shape[-1], dtype=a.dtype)
    if n < 0:
        return matrix_power(solve(a, identity), -n)
    if n == 0:
        return np.broadcast_to(identity, a.shape).copy()
    if n == 1:
        return a.copy()
    half = matrix_power(a, n // 2)
    return matmul(matmul(half, half), a) if n % 2 else matmul(half, half)
