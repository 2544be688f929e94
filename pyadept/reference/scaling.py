"""Measuring matrices, and rescaling them by powers of two, which is exact."""

import math

import numpy as np
from numpy.typing import ArrayLike

from pyadept.core.dtypes import Array
from pyadept.core.ladders import BALANCE_ABOVE, MAX_BALANCING_SWEEPS, balance_below


def one_norm(stack: Array) -> Array:
    """Return each matrix's largest column sum of absolute values."""
    norms: Array = abs(stack).sum(axis=-2).max(axis=-1, initial=0)
    return norms


def larger_part(x: Array) -> Array:
    """Return max(|Re x|, |Im x|), which is within √2 of |x| and cannot overflow."""
    sizes: Array = np.maximum(abs(x.real), abs(x.imag)) if np.iscomplexobj(x) else abs(x)
    return sizes


def sum_of_parts(x: Array) -> Array:
    """Return |Re x| + |Im x|, which is within √2 of |x| and needs no square root."""
    return abs(x.real) + abs(x.imag)


def off_diagonal(matrix: Array) -> Array:
    """Return a copy with zeros on its diagonal."""
    return np.where(np.eye(len(matrix), dtype=bool), 0, matrix)


def times_power_of_two(x: Array, exponent: Array | int) -> Array:
    """Return x · 2**exponent, even where 2**exponent itself would overflow."""
    result = np.empty_like(x)
    np.ldexp(x.real, exponent, out=result.real)
    if np.iscomplexobj(x):
        np.ldexp(x.imag, exponent, out=result.imag)
    return result


def near_one(matrix: Array) -> tuple[Array, int]:
    """Return X and k with matrix = X · 2**k, where the norm and powers of X cannot overflow."""
    k = math.frexp(larger_part(matrix).max())[1] - 1
    return times_power_of_two(matrix, -k), k


def is_spread(matrix: Array, t: ArrayLike = 1.0) -> bool:
    """Say whether t·matrix has entries so far apart that scaling it would lose the small ones."""
    parts = abs(np.array([off_diagonal(matrix.real), off_diagonal(matrix.imag)]))
    largest, smallest = larger_part(matrix).max(), parts[parts > 0].min(initial=np.inf)
    is_large = largest * abs(np.asarray(t)) >= BALANCE_ABOVE
    return bool(is_large and smallest < largest * balance_below(matrix.dtype))


def balancing_exponents(stack: Array, t: ArrayLike = 1.0) -> Array:
    """Return the power of two by which to multiply each entry to form D⁻¹·A·D.

    They are all zero unless t·A is spread, and balancing at least halves its largest entry.
    """
    exponents = np.zeros(stack.shape, int)
    for matrix, result in zip(stack, exponents, strict=True):
        if is_spread(matrix, t):
            logs = np.frexp(np.nan_to_num(sum_of_parts(matrix)))[1] - 1 + near_one(np.asarray(t))[1]
            d, sizes = balance(np.where(matrix != 0, logs, -np.inf)), larger_part(matrix)
            if np.ldexp(sizes, d - d[:, None]).max() <= sizes.max() / 2:
                result[...] = d - d[:, None]
    return exponents


def balance(logs: Array) -> Array:
    """Return log2 of a diagonal D that evens out each row's largest entry with its column's.

    This is Osborne's iteration, on the entries' exponents. As in LAPACK's gebal, the diagonal
    counts in both, which stops the scaling from going further than it needs to. So does a 1.
    """
    d = np.zeros(len(logs), int)
    for _ in range(MAX_BALANCING_SWEEPS):
        before = d.copy()
        for i in range(len(d)):
            row = (logs[i, :] + d - d[i]).max(initial=0)
            column = (logs[:, i] + d[i] - d).max(initial=0)
            d[i] += int((row - column) / 2)
        if (d == before).all():
            break
    return d
