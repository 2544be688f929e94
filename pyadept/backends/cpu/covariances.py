"""Powers of singular covariances, from their eigenvalues. Such matrices come in whole stacks."""

import numpy as np

from pyadept.backends.cpu.decompositions import prepare_eigh_by_jacobi, prepare_eigh_by_lapack
from pyadept.backends.cpu.unfinished import fill_with, largest_entries, products
from pyadept.core.dtypes import Array, in_double
from pyadept.reference.schur import DOUBLE_EPS, EXTREME, NOISE, SLACK

#: A product such as F·P·Fᵀ is symmetric only to about this many ε of its largest entry.
ASYMMETRY = 8

#: The size alone chooses the method, so that a matrix gets the same bits in any batch.
MAX_BY_JACOBI = 20


def covariance_powers(a: Array, p: Array | float) -> Array:
    """Find the covariances in a finite stack, and raise each to its own positive power.

    Return a mask and those powers. Diagonal matrices are left out, since even their tiniest
    eigenvalues are exact.
    """
    eps, n = float(np.finfo(a.dtype).eps), a.shape[-1]
    a, p, result = in_double(a), np.broadcast_to(p, (len(a), 1, 1))[:, 0, 0], np.full_like(a, np.nan)
    sizes, skew = largest_entries(a), a - a.mT.conj()
    is_chosen = (largest_entries(skew) <= ASYMMETRY * eps * sizes) & (sizes < EXTREME)
    is_chosen &= (p > 0) & (p < np.inf) & (largest_entries(np.tril(a, -1)) > 0)
    if not is_chosen.any():
        return result
    a = (a - skew / 2)[is_chosen]
    p = p[is_chosen, None, None].repeat(n, axis=2)  # NumPy rounds a lone exponent of ½ differently

    values, vectors = np.empty((len(a), 1, n)), np.empty(a.shape, a.dtype)
    prepare = prepare_eigh_by_jacobi if n <= MAX_BY_JACOBI else prepare_eigh_by_lapack
    fill_with(prepare, a, values, vectors)
    is_semidefinite = values[:, 0, 0] >= -SLACK * eps * values[:, 0, -1]

    # Rounding the entries moves a zero eigenvalue by ε·|v|ᵀ·|A|·|v|, and finding it moves it too.
    # Only LAPACK's error goes by the largest eigenvalue, which can swamp a state in small units.
    weights = abs(vectors)
    reach = np.einsum("kij,kij->kj", weights, products(abs(a), weights))[:, None]
    blur = NOISE * n**0.5 * DOUBLE_EPS * (reach if n <= MAX_BY_JACOBI else values[..., -1:])
    values = np.where(values <= np.maximum(eps * reach, blur), 0, values) ** p
    is_chosen[is_chosen] = is_semidefinite
    result[is_chosen] = products(vectors * values, vectors.mT.conj())[is_semidefinite]
    return result
