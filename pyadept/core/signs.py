"""One choice for the free sign or phase of an eigenvector or a singular vector.

Jacobi's method, LAPACK and each framework would all choose differently. So each vector is turned
until a weighted sum of its entries is real and positive. The weights are positive and follow no
pattern, so the sum is not zero for a vector such as (1, −1).
"""

from functools import lru_cache
from typing import Any

import numpy as np

from pyadept.core.derivative import Value
from pyadept.core.dtypes import Array


@lru_cache(maxsize=64)
def sign_weights(n: int) -> Array:
    """Return the weight of each of a vector's n entries."""
    weights: Array = 2 + np.sin(np.arange(1.0, n + 1) ** 2)
    return weights


def fix_eigh(xp: Any, values: Value, vectors: Value) -> tuple[Value, Value]:
    """Turn each eigenvector. `xp` is the arrays' namespace."""
    return values, vectors / _phases(xp, vectors)


def fix_svd(xp: Any, u: Value, values: Value, vh: Value) -> tuple[Value, Value, Value]:
    """Turn each column of U, and turn its row of Vᴴ the other way."""
    phases, k = _phases(xp, u), values.shape[-1]
    paired = vh[..., :k, :] * phases[..., :k].mT
    vh = paired if k == vh.shape[-2] else xp.concat([paired, vh[..., k:, :]], axis=-2)
    return u / phases, values, vh


def _phases(xp: Any, vectors: Value) -> Value:
    sums = xp.asarray(sign_weights(vectors.shape[-2])[None], dtype=vectors.dtype) @ vectors
    sums = xp.where(sums == 0, 1, sums)
    return sums / abs(sums)
