"""Telling from its factors L·U whether a matrix is singular, in O(n²) operations.

Rounding turns the zero pivot of a singular matrix into noise, and a small pivot may also be right.
So a quick screen finds the suspects, and a suspect is singular only if it fails two more tests:

- It is ill-conditioned, however its columns are scaled.
- Rounding errors as large as those of the elimination can make it singular. This clears a matrix
  that is ill-conditioned only because its rows differ in scale.
"""

import numpy as np

from pyadept.core.dtypes import Array
from pyadept.core.singularity import MARGINS
from pyadept.reference.scaling import sum_of_parts
from pyadept.reference.uneven_rows import triangles


@np.errstate(all="ignore")
def is_singular(lu: Array) -> bool:
    """Say whether one matrix is singular to working precision, given its factors.

    >>> is_singular(np.array([[3, 6], [1 / 3, 1e-16]]))  # the pivot is what is left of 2 − 6/3
    True
    >>> is_singular(np.array([[3, 6], [0, 1e-16]]))  # nothing was subtracted from this one
    False
    """
    if not lu.diagonal().all():
        return True
    epsilon = np.finfo(lu.dtype).eps
    lower, upper = triangles(lu)
    w = _grow(upper)
    if (sum_of_parts(w) < 1 / (MARGINS.screen * epsilon)).all():
        return False

    # One step of inverse iteration. For a singular A, both yᵀ·A and A·x are nearly zero.
    w = np.where(sum_of_parts(w) < np.inf, w / np.nanmax(sum_of_parts(w)), 1)
    y = _backward(lower.T, w)
    scale = np.sqrt(sum_of_parts(lu.diagonal()).min())  # keeps x from overflow and from underflow
    length = np.linalg.norm(y)
    x = _backward(upper, _forward(lower, y.conj() / length**2 * scale))

    # ‖A·x‖ is scale / length. One term of A·x divided by that is a lower bound on κ.
    j = np.argmax(sum_of_parts(lu.diagonal()) * sum_of_parts(x))
    condition = np.linalg.norm(lower @ (upper[:, j] * x[j]) / scale) * length
    if not condition >= 1 / (MARGINS.condition * epsilon):
        return False

    # yᵀ·A·x is `scale`. Could errors in A·x, with the worst signs, cancel that? Solve for those
    # errors and ask again: a true singularity amplifies them once more, and bad scaling does not.
    signs = y.conj() / np.where(y == 0, 1, sum_of_parts(y))
    for _ in range(2):
        errors = epsilon * _largest_terms(lu, x)
        change = sum_of_parts(y) @ errors
        if not scale / MARGINS.rounding <= change < np.inf:
            return False
        x = _backward(upper, _forward(lower, signs * (errors / change * scale)))
    return True


def _grow(upper: Array) -> Array:
    """Solve Uᵀ·w = ±(the size of each column above its pivot), with signs that make w grow.

    The choice of signs is that of LINPACK's condition estimate.
    """
    w = np.zeros(len(upper), upper.dtype)
    for k in range(len(upper)):
        total, size = -(upper[:k, k] @ w[:k]), sum_of_parts(upper[:k, k]).sum()
        w[k] = (total + (-size if total.real < 0 else size)) / upper[k, k]
    return w


def _largest_terms(lu: Array, x: Array) -> Array:
    """Return the largest term in each row of L·U·x. A row with no multiplier is exact: give 0."""
    own = (sum_of_parts(np.triu(lu)) * sum_of_parts(x)).max(axis=1)
    subtracted = (sum_of_parts(np.tril(lu, -1)) * own).max(axis=1)
    terms: Array = np.where(subtracted > 0, np.maximum(subtracted, own), 0)
    return terms


def _forward(lower: Array, b: Array) -> Array:
    x = np.zeros_like(b)
    for k in range(len(b)):
        x[k] = (b[k] - lower[k, :k] @ x[:k]) / lower[k, k]
    return x


def _backward(upper: Array, b: Array) -> Array:
    return _forward(upper[::-1, ::-1], b[::-1])[::-1]
