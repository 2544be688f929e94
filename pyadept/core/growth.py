"""How far the entries may grow in an elimination, which reference/growth.py explains."""

import math

import numpy as np

from pyadept.core.dtypes import DType

#: Random, orthogonal and Fourier matrices grow by about n at most. Allow this many times that.
GROWTH_PER_ROW = 4


def growth_limit(n: int) -> float:
    """Return the growth beyond which a matrix is factored again, with complete pivoting."""
    return _if_reachable(GROWTH_PER_ROW * n, n)


def stored_growth_limit(n: int, dtype: DType) -> float:
    """Return the growth beyond which given factors are refused: a third of the digits are lost."""
    return _if_reachable(max(float(np.finfo(dtype).eps) ** (-1 / 3), 4 * GROWTH_PER_ROW * n), n)


def _if_reachable(limit: float, n: int) -> float:
    """Entries at most double in each step. Infinity tells a kernel to skip the test."""
    return limit if n - 1 > math.log2(max(limit, 1)) else math.inf
