"""How far the entries may grow or shrink in an elimination. See reference/growth.py."""

import math

import numpy as np

from pyadept.core.dtypes import DType

#: Random, orthogonal and Fourier matrices grow by about n at most. Allow this many times that.
GROWTH_PER_ROW = 4

#: No matrix up to 8×8 grows more than this, so those are spared the test.
SMALL_GROWTH = 128

#: Bits of room below overflow, for sums that are larger than their terms.
SUM_BITS = 12

#: A matrix passes for a covariance if its correlations are at most 1 and symmetric, within this.
COVARIANCE_SLACK = 2.0**-10


def underflow_margin(dtype: DType) -> float:
    """Return the size below which a number is so near underflow that what is lost can matter."""
    return float(np.finfo(dtype).smallest_normal / np.finfo(dtype).epsneg)


def tiny_shift(dtype: DType) -> int:
    """Return the power of two that lifts even the smallest subnormal above that margin."""
    return -2 * np.finfo(dtype).negep


def allowed_growth(n: int) -> int:
    """Return the growth beyond which a matrix is factored again, with more care."""
    return max(GROWTH_PER_ROW * n, SMALL_GROWTH)


def allowed_stored_growth(n: int, dtype: DType) -> float:
    """Return the growth allowed in factors that the user keeps: a third of the digits are lost."""
    return max(float(np.finfo(dtype).eps ** (-1 / 3)), 4 * allowed_growth(n))


def kernel_limits(n: int, allowed: float) -> dict[str, float]:
    """Return the Limits of a kernel. It skips the test of columns that cannot grow enough."""
    is_reachable = n - 1 > math.log2(allowed)  # they at most double in each step
    growth = allowed if is_reachable else math.inf
    return {
        "growth": growth,
        "row_growth": allowed,
        "covariance_slack": COVARIANCE_SLACK,
        "sum_bits": SUM_BITS,
    }
