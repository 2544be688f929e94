"""How far the entries may grow in an elimination, which reference/growth.py explains."""

import math

import numpy as np

from pyadept.core.dtypes import DType

#: Random, orthogonal and Fourier matrices grow by about n at most. Allow this many times that.
GROWTH_PER_ROW = 4

#: No matrix up to 8×8 grows more than this, so those are spared the test.
SMALL_GROWTH = 128


def allowed_growth(n: int) -> int:
    """Return the growth beyond which a matrix is factored again, with complete pivoting."""
    return max(GROWTH_PER_ROW * n, SMALL_GROWTH)


def growth_limit(n: int) -> float:
    """Return the allowed growth, or infinity if a kernel can skip the test."""
    return _if_reachable(allowed_growth(n), n)


def stored_growth_limit(n: int, dtype: DType) -> float:
    """Return the growth beyond which given factors are refused: a third of the digits are lost."""
    return _if_reachable(max(float(np.finfo(dtype).eps) ** (-1 / 3), 4 * allowed_growth(n)), n)


def _if_reachable(limit: float, n: int) -> float:
    """Entries at most double in each step."""
    return limit if n - 1 > math.log2(limit) else math.inf
