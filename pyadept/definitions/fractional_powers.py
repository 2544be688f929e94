"""Fractional powers, as a**k·exp((p − k)·log a) for the whole part k of p, a chunk at a time.

An error in p·log a is a relative error in the power, so that product is kept small.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from pyadept.backends.cpu import staging
from pyadept.backends.cpu.covariances import covariance_powers, on_range
from pyadept.backends.cpu.formulas import ON_NDARRAYS
from pyadept.backends.cpu.half_turns import by_flipping
from pyadept.backends.cpu.logarithm import prepare_logarithm_for_powers
from pyadept.backends.cpu.negative_axis import has_lone_negative_eigenvalue
from pyadept.backends.cpu.routine import Operand, Routine, through_numpy
from pyadept.backends.cpu.unfinished import (
    blaming,
    find_items,
    find_unfinished,
    gather,
    scatter,
    settle,
)
from pyadept.core.dtypes import Array, in_double
from pyadept.core.operation import Operation
from pyadept.core.singularity import OnNoValue
from pyadept.core.slices import source_of
from pyadept.definitions.exponential import EXPM
from pyadept.definitions.solvers import plan_square
from pyadept.definitions.whole_powers import matrix_power
from pyadept.reference.last_resort import last_resort_powers
from pyadept.reference.nested import first_block
from pyadept.reference.schur import is_singular_to_rounding, is_triangular

#: About what the masks and copies of p take for each item of a chunk.
ITEM_BYTES = 32

#: A matrix is rescaled if its eigenvalues are certainly this many powers of two from 1.
MAX_EXPONENT = 6

#: This gives NaN where it would take Schur's method. A power is best made from that form itself.
LOGM_FOR_POWERS = Operation("logm_for_powers", plan_square, prepare_logarithm_for_powers)


def prepare_power(operands: Sequence[Operand], on_singular: OnNoValue, depth: int = 0) -> Routine:
    """Prepare a**p. For `depth`, see reference/nested.py."""

    def fill(a: Array, p: Array, result: Array) -> None:
        batch, matrix_bytes = result.shape[:-2], a.shape[-1] ** 2 * a.itemsize
        shared = staging.shared_axes(a, batch, 2)
        for chunk in staging.chunks_sharing(batch, shared, 2 * matrix_bytes, ITEM_BYTES):
            matrices, powers = (x[staging.cuts_for(x, chunk, 2)] for x in (a, p))
            _by_iteration(matrices, powers, result[chunk])
        _finish(a, p, result, on_singular, depth)

    return through_numpy("numpy", operands, fill)


def _by_iteration(a: Array, p: Array, result: Array | None = None) -> Array:
    """Fill in and return the result, with NaN for the items that need another method."""
    result, fractions = np.empty_like(a) if result is None else result, p - np.trunc(p)
    if fractions.any():
        own = staging.without_repeats(a, 2)
        scales = _scales(own)
        is_scaled = (scales != 1).any()
        logs = ON_NDARRAYS.call(LOGM_FOR_POWERS, (own / scales if is_scaled else own,))
        result[...] = _expm(np.broadcast_to(logs, a.shape), fractions[..., 0, 0])
        if is_scaled:
            result *= scales**fractions
        _put_exact_diagonals(own, fractions, result)
    _multiply_by_whole_powers(a, p, result)
    return result


def _expm(a: Array, times: Array) -> Array:
    return np.asarray(ON_NDARRAYS.call(EXPM["sastre"], (a, times)))


def _scales(a: Array) -> Array:
    """Return a power of two for each matrix. Its eigenvalues' mean and its entries bound it."""
    low = abs(np.einsum("...ii", a)[..., None, None]) / a.shape[-1]
    is_doubtful = low < 2.0**-MAX_EXPONENT
    high = abs(a).max(axis=(-2, -1), keepdims=True) if is_doubtful.any() else low
    exponents = np.frexp(np.where(is_doubtful, np.minimum(high, 1), low))[1] - 1
    exponents = np.maximum(exponents, np.finfo(a.dtype).minexp) * (abs(exponents) > MAX_EXPONENT)
    return np.asarray(np.ldexp(np.ones_like(low), exponents))


def _put_exact_diagonals(a: Array, p: Array, result: Array) -> None:
    """A real triangle has its eigenvalues on the diagonal, where `pow` gives every digit."""
    if a.dtype.kind == "f" and not (a[..., 0, -1] * a[..., -1, 0]).all():
        is_known = is_triangular(a)[..., None] & ~np.isnan(result[..., 0, :1])
        diagonal, exact = (np.einsum("...ii->...i", x) for x in (a, result))
        np.power(diagonal, p[..., 0], out=exact, where=is_known)


def _multiply_by_whole_powers(a: Array, p: Array, result: Array) -> None:
    """Bring in a**k. If that is all of the power, it exists even where the logarithm does not."""
    has_whole_part = (abs(p) >= 1) | (p == 0)
    if not has_whole_part.any():
        return
    a, p, has_whole_part = (_for_each_item(x, result) for x in (a, p, has_whole_part))
    for indices in find_items(result, has_whole_part[..., 0, 0].__getitem__):
        powers = gather(p, indices)[:, 0, 0]
        values = _whole_powers(gather(a, indices), np.trunc(powers))
        is_mixed = powers != np.trunc(powers)
        values[is_mixed] = values[is_mixed] @ gather(result, indices)[is_mixed]
        scatter(result, indices, values)


def _whole_powers(a: Array, p: Array) -> Array:
    """Raise each matrix to its own whole power in double precision, or give NaN if it has none."""
    bases = in_double(a)
    result = np.full_like(bases, np.nan)
    has_power = np.isfinite(a).all(axis=(1, 2)) & np.isfinite(p)
    if (inverts := has_power & (p < 0)).any():
        has_power[inverts] = ~is_singular_to_rounding(a[inverts])
    for power in np.unique(p[has_power]):
        chosen = has_power & (p == power)
        result[chosen] = matrix_power(ON_NDARRAYS, bases[chosen], int(power), "ignore")
    return result


def _finish(a: Array, p: Array, result: Array, on_singular: OnNoValue, depth: int) -> None:
    """Replace the NaN of each finite item. The items that share a matrix share its Schur form."""
    each_a, each_p = _for_each_item(a, result), _for_each_item(p, result)
    of_values = covariance_powers, partial(by_flipping, _by_iteration)
    for indices in find_unfinished(each_a, result):
        for method in [partial(on_range, _by_iteration, depth=depth)] if depth else of_values:
            found = method(gather(each_a, indices), gather(each_p, indices))
            indices = settle(result, indices, found)
        powers = gather(each_p, indices)[:, 0, 0]
        is_left = np.isfinite(powers)
        if on_singular == "nan":
            matrices = gather(first_block(each_a, depth), indices[is_left])
            is_left[is_left] = ~has_lone_negative_eigenvalue(matrices)

        alike = defaultdict(list)
        for k in np.flatnonzero(is_left):
            source = source_of(tuple(indices[k]), a.shape[:-2])
            alike[source, powers[k] > 0, powers[k].is_integer()].append(k)
        for (source, *_), ks in alike.items():
            with blaming(source, on_singular):
                found = last_resort_powers(a[source], powers[ks], _expm, depth)
                scatter(result, indices[ks], found)


def _for_each_item(stack: Array, result: Array) -> Array:
    return np.broadcast_to(stack, (*result.shape[:-2], *stack.shape[-2:]))
