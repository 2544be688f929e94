"""The exponential's condition number, from the norm of the linear map K: e ↦ L(a, e)."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pyadept.backends.cpu.exponential import prepare_expm, prepare_expm_frechet
from pyadept.backends.cpu.routine import Operand, Routine, operands_of, through_numpy
from pyadept.core.dtypes import Array
from pyadept.core.norms import p_norm

#: K has n⁴ entries, and its singular values cost n⁶. Above this size its norm is estimated.
MAX_EXACT = 16

#: The Ks of one chunk have about this many entries: more need more memory, and fewer more calls.
CHUNK_ENTRIES = 1 << 19

#: The estimate stops when a step raises it by less than this fraction, or after MAX_STEPS.
TOLERANCE = 1e-7
MAX_STEPS = 60

_frobenius = partial(p_norm, np, axis=(-2, -1), keepdims=False, ord=2)


def prepare_expm_cond(operands: Sequence[Operand]) -> Routine:
    """Prepare the relative condition number in the Frobenius norm."""
    is_exact = operands[0].indexer.shape[-1] <= MAX_EXACT
    norms_of_k = _exact_norms if is_exact else _estimated_norms
    return through_numpy("exact" if is_exact else "lanczos", operands, partial(_fill, norms_of_k))


def _fill(norms_of_k: Callable[[Array], Array], a: Array, result: Array) -> None:
    n = a.shape[-1]
    if n == 0:
        result[...] = 0
        return
    if a.ndim == 2:
        a, result = a[None], result[None]  # now even one matrix has a batch axis
    double = np.promote_types(a.dtype, np.float64)  # the answer may be beyond single's 1/u
    chunk_length = max(CHUNK_ENTRIES // n**4, 1)
    for start in range(0, result.size, chunk_length):
        items = np.arange(start, min(start + chunk_length, result.size))
        where = np.unravel_index(items, a.shape[:-2])
        result[where] = _condition(a[where].astype(double, order="C"), norms_of_k)[:, None, None]


def _condition(a: Array, norms_of_k: Callable[[Array], Array]) -> Array:
    """Return the condition number of each matrix in a flat stack, which may be overwritten."""
    is_finite = np.isfinite(a).all(axis=(-2, -1))
    a[~is_finite] = 0
    # Subtracting μI scales K and exp(a) alike. With the rightmost eigenvalue at zero, neither
    # underflows, and they overflow only if the answer does.
    rightmost = np.linalg.eigvals(a).real.max(axis=-1)
    shifted = a - rightmost[:, None, None] * np.eye(a.shape[-1])
    exponential = np.empty_like(shifted)
    prepare_expm(operands_of(shifted, exponential), "sastre").fill(shifted, exponential)
    condition = norms_of_k(shifted) / _frobenius(exponential) * _frobenius(a)
    result: Array = np.where(is_finite, np.where(np.isnan(condition), np.inf, condition), np.nan)
    return result


def _exact_norms(a: Array) -> Array:
    """Return each ‖K‖₂ from K itself, whose rows are the derivatives towards the n² entries."""
    count, n, _ = a.shape
    entries = np.eye(n * n, dtype=a.dtype).reshape(n * n, n, n)
    k = _derivative_at(a[:, None], entries)(entries).reshape(count, n * n, n * n)
    overflowed = ~np.isfinite(k).all(axis=(-2, -1))
    k[overflowed] = 0
    return np.where(overflowed, np.inf, np.linalg.svdvals(k)[:, 0])


def _estimated_norms(a: Array) -> Array:
    return np.array([_estimated_norm(matrix) for matrix in a])


def _estimated_norm(a: Array) -> float:
    """Estimate ‖K‖₂ by Golub–Kahan–Lanczos bidiagonalization, which applies K and Kᴴ in turn.

    The bidiagonal's entries are the lengths met on the way, and its norm rises to the norm of K.
    """
    current = np.random.default_rng(0).standard_normal(a.shape).astype(a.dtype)
    current /= _frobenius(current)
    previous, length, estimate = np.zeros_like(current), 0.0, 0.0
    maps = _derivative_at(a, current), _derivative_at(a.conj().T.copy(), current)
    bidiagonal = np.zeros((MAX_STEPS, MAX_STEPS + 1))
    for step in range(MAX_STEPS):
        for side, apply in enumerate(maps):
            following = apply(current) - length * previous
            length = bidiagonal[step, step + side] = float(_frobenius(following))
            if not math.isfinite(length):
                return math.inf
            previous, current = current, following / (length or 1)
        before, estimate = estimate, float(np.linalg.norm(bidiagonal[: step + 1, : step + 2], 2))
        if estimate - before <= TOLERANCE * estimate:
            break
    return estimate


def _derivative_at(a: Array, sample: Array) -> Callable[[Array], Array]:
    """Return the map e ↦ L(a, e), for directions laid out like `sample`. It reuses its result."""
    exponential = np.empty(a.shape, a.dtype)
    derivative = np.empty(np.broadcast_shapes(a.shape, sample.shape), a.dtype)
    fill = prepare_expm_frechet(operands_of(a, sample, exponential, derivative)).fill

    def apply(e: Array) -> Array:
        fill(a, e, exponential, derivative)
        return derivative

    return apply
