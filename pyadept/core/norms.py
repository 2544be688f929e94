"""p-norms whose powers neither overflow nor underflow, in any array API namespace."""

import math
from typing import Any

import numpy as np

from pyadept.core.derivative import Value

_norm_in_range = np.errstate(over="raise", under="raise")(np.linalg.vector_norm)


def p_norm(xp: Any, x: Value, *, axis: Any, keepdims: bool, ord: float) -> Value:
    """Return ``xp.linalg.vector_norm``, which is then out of range only if the norm itself is."""
    if xp is not np:  # a framework that traces cannot branch on values
        return _scaled_norm(xp, x, axis, keepdims, ord)
    try:
        return _norm_in_range(x, axis=axis, keepdims=keepdims, ord=ord)
    except FloatingPointError:
        with np.errstate(all="ignore"):
            return _scaled_norm(xp, x, axis, keepdims, ord)


def _scaled_norm(xp: Any, x: Value, axis: Any, keepdims: bool, ord: float) -> Value:
    """Bring the entry with the largest power near 1, take the norm, and scale that back.

    The factor itself may be out of range, so its square root is applied twice. Rounding its
    logarithm makes it a constant to differentiation, and for the 2-norm an exact power of two.
    """
    if 0 <= ord <= 1 or abs(ord) == math.inf or 0 in x.shape:
        return xp.linalg.vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)
    size = (xp.max if ord > 0 else xp.min)(xp.abs(x), axis=axis, keepdims=True)
    size = xp.where((size > 0) & xp.isfinite(size), size, xp.ones_like(size))
    steps = math.ceil(abs(ord) / 2)  # a high power needs the entry nearer to 1
    root = 2 ** (xp.round(xp.log2(size) * (steps / 2)) / steps)
    inverse = 1 / root
    norms = xp.linalg.vector_norm(x * inverse * inverse, axis=axis, keepdims=keepdims, ord=ord)
    root = xp.reshape(root, norms.shape)
    return norms * root * root
