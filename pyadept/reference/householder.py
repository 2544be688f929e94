"""The QR factorization, by Householder's reflections."""

import numpy as np
from numpy.typing import ArrayLike

from pyadept.core.dtypes import Array, floating


def qr(a: ArrayLike) -> tuple[Array, Array]:
    """Factor each matrix as Q·R, with a square Q. Step k clears column k below the diagonal.

    A reflection keeps lengths, so it takes the column x = (3, 4) to (β, 0) with β = ±5. Its mirror
    is at right angles to v = x − (β, 0). β = −5 gives v = (8, 4), and avoids cancellation.

    >>> q, r = qr([[3], [4]])
    >>> q.round(12).tolist(), r.tolist()
    ([[-0.6, -0.8], [-0.8, 0.6]], [[-5.0], [0.0]])
    """
    a = np.asarray(a)
    all_r, (n_rows, n_cols) = a.astype(floating(a.dtype)), a.shape[-2:]
    all_q = np.tile(np.eye(n_rows, dtype=all_r.dtype), (*a.shape[:-2], 1, 1))
    for index in np.ndindex(a.shape[:-2]):
        q, r = all_q[index], all_r[index]
        for k in range(min(n_rows, n_cols)):
            x = r[k:, k]
            if not x[1:].any() and x[0].imag == 0:
                continue
            beta = np.linalg.norm(x) * (1 if x[0].real < 0 else -1)
            v = np.insert(x[1:] / (x[0] - beta), 0, 1)  # scaled so that it starts with 1
            reflection = np.eye(len(v)) - (beta - x[0]) / beta * np.outer(v, v.conj())
            r[k:, k:] = reflection.conj().T @ r[k:, k:]
            q[:, k:] = q[:, k:] @ reflection
    return all_q, np.triu(all_r)
