"""The series, limits and errors of the square root and the logarithm. See reference/roots.py."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from pyadept.core.dtypes import DType
from pyadept.core.errors import SingularMatrixError

#: A series is summed in groups of four terms, at one product each. Past this many groups, another
#: step towards the identity is cheaper.
GROUP, MAX_GROUPS = 4, 12


class Limits(NamedTuple):
    """The tables and thresholds for one type and size."""

    #: The coefficients of (1 − w)^(−1/2) − 1, and of atanh(z)/z − 1 in powers of w = z².
    root_series: list[float]
    log_series: list[float]
    #: Entry k is the largest ‖W⁴‖ for which k + 1 groups leave out less than a roundoff.
    reach: list[float]
    #: A root X passes if ‖X² − A‖ is at most this times ‖|X|·|X|‖.
    residual: float
    #: ‖|X|·|X|‖ may be this many times ‖A‖. Beyond that, only a triangular form keeps the digits.
    cancellation: float
    #: A determinant with a larger condition number may be zero, so Schur's method has to decide.
    condition: float
    #: Each step can double an eigenvalue's distance from the branch cut, and scaling by μ can
    #: multiply it by μ. Past this gain in all, rounding might have chosen the branch.
    gain: float
    #: The most steps and corrections for one root, and the most roots for one logarithm.
    steps: int
    corrections: int
    roots: int


@cache
def limits(dtype: DType, n: int) -> Limits:
    """Return the limits for n×n matrices of a type."""
    u, powers = float(np.finfo(dtype).epsneg), range(1, GROUP * MAX_GROUPS)
    return Limits(
        root_series=[0, *(math.comb(2 * k, k) / 4**k for k in powers)],
        log_series=[0, *(1 / (2 * k + 1) for k in powers)],
        reach=[u ** (1 / k) for k in range(1, MAX_GROUPS + 1)],
        residual=(8 + math.sqrt(n)) * u,
        cancellation=30 + 10 * math.sqrt(n),
        condition=1 / (16 * u),
        gain=u**-0.7,
        steps=64,
        corrections=3,
        roots=12,
    )


#: What the kernel can report of its work on each matrix, in order.
COUNTS = ("roots", "steps", "corrections", "terms", "products", "solves")


class NoPrincipalValueError(SingularMatrixError):
    """A matrix has no logarithm, root or power of its own type. `index` is its place in its stack.

    >>> import pyadept as ad
    >>> try:
    ...     ad.linalg.logm([[[1, 0], [0, 1]], [[2, -4], [1, -2]]])
    ... except ad.linalg.NoPrincipalValueError as error:
    ...     print(error.index)
    (1,)
    """

    problem = "has no principal value."

    def __str__(self) -> str:
        return f"The matrix{self.place} {self.problem} Use on_singular='nan' to mark it and go on."


class NoLogarithmError(NoPrincipalValueError):
    """A singular matrix was given to the logarithm, or raised to a negative power."""

    problem = "is singular to working precision, so it has no logarithm and no negative power."


class NoRootError(NoPrincipalValueError):
    """A matrix with a defective zero eigenvalue was given to a root or a fractional power."""

    problem = (
        "has no principal square root or fractional power: "
        "to working precision it is singular, and its zero eigenvalue is defective."
    )


class NoRealResultError(NoPrincipalValueError):
    """A real matrix has a negative eigenvalue that is no part of a half turn."""

    problem = (
        "has a negative eigenvalue, so its principal logarithm, roots and powers are not real. "
        "Pass a complex array, such as a + 0j, to get them."
    )
