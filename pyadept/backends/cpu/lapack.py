"""Large factorizations and solves, one matrix at a time through LAPACK.

LAPACK does not notice growth, overflow, a lost row or a nearly singular matrix. So its work is
probed, and the rare matrix that fails goes to our own kernel, which is passed in as `in_kernel`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from pyadept.backends.cpu import probes
from pyadept.backends.cpu.staging import CHUNK_BYTES
from pyadept.backends.cpu.systems import Diagonal, Steps, Systems
from pyadept.core.dtypes import Array, in_double
from pyadept.core.errors import (
    FactorRangeError,
    NotPositiveDefiniteError,
    SingularMatrixError,
    pivot_out_of_range,
)
from pyadept.core.lapack import lapack_function
from pyadept.core.slices import source_of
from pyadept.reference.cholesky import has_underflowed
from pyadept.reference.scaling import times_power_of_two
from pyadept.reference.uneven_rows import is_uneven

WITH_FACTORS = Steps(False, Diagonal.UNIT, Diagonal.OWN, "nan")


def factor_each(in_kernel: Callable[..., None], a: Array, lu: Array, pivots: Array) -> None:
    """Fill the factors and the pivots of each matrix."""
    getrf = lapack_function("getrf", a)
    for index in np.ndindex(a.shape[:-2]):
        lu[index], pivots[index], _ = getrf(a[index])
        if not _are_sound(a[index], lu[index], pivots[index][0]):
            with _blaming(index):
                in_kernel(a[index], lu[index], pivots[index])


def cholesky_each(upper: bool, raises: bool, a: Array) -> Array:
    """Return the Cholesky factors. NumPy would fail the whole stack for one bad matrix."""
    factors = np.empty(a.shape, a.dtype)
    for index in np.ndindex(a.shape[:-2]):
        try:
            factors[index] = np.linalg.cholesky(a[index], upper=upper)
        except np.linalg.LinAlgError:
            factors[index] = np.nan
        given, lower = (x[index].T if upper else x[index] for x in (a, factors))
        error: type[SingularMatrixError]
        if not np.isfinite(lower.diagonal()).all():
            error = NotPositiveDefiniteError
        elif is_uneven(lower.diagonal() ** 2) and has_underflowed(given, lower):
            error = FactorRangeError
        else:
            continue
        if raises and np.isfinite(np.tril(given)).all():
            raise error(index)
        factors[index] = np.nan
    return factors


def slogdet_each(in_kernel: Callable[[Array], Any], a: Array) -> tuple[Array, Array]:
    """Return each determinant's sign and logarithm, in double precision."""
    signs, logarithms = in_double(np.ones(a.shape[:-2], a.dtype)), np.zeros(a.shape[:-2])
    for index in np.ndindex(a.shape[:-2]) if a.size else ():
        even, shifts = probes.with_even_rows(a[index])
        lu, pivots, _ = lapack_function("getrf", a)(even)
        solve = partial(_substitute, WITH_FACTORS, lu, pivots)
        if _are_sound(even, lu, pivots) and probes.probe(even, solve).is_stable:
            diagonal = in_double(lu.diagonal()) * np.where(pivots == np.arange(len(lu)), 1, -1)
            signs[index], logarithms[index] = np.sign(diagonal).prod(), np.log(abs(diagonal)).sum()
            if shifts is not None:
                logarithms[index] -= shifts.sum() * np.log(2)
        else:
            signs[index], logarithms[index] = in_kernel(a[index])
    return signs, logarithms


def det_each(in_kernel: Callable[[Array], Any], a: Array) -> Array:
    """Return the determinants."""
    signs, logarithms = slogdet_each(in_kernel, a)
    return np.asarray(signs * np.exp(logarithms))


def solve_each(
    in_kernel: Callable[..., Array], systems: Systems, steps: Steps, *arrays: Array
) -> None:
    """Fill X. The right-hand sides that share a matrix are solved side by side, in groups."""
    *stacks, b, x = arrays
    batch, (n, n_cols) = systems.batch, b.shape[-2:]
    group = max(CHUNK_BYTES // (n * n_cols * b.itemsize), 1)
    # SciPy's LAPACK has threads of its own, which NumPy's would spin against. So it takes only
    # what NumPy's cannot do: work in single precision, keep factors, or look at a doubtful matrix.
    suits_numpy = steps.factors and systems.repeats == 1 and np.finfo(x.dtype).bits == 64
    for first in range(0, len(batch), systems.repeats):
        index, end = systems.matrix_of(first), first + systems.repeats
        given = [stack[index] for stack in stacks]  # the matrix, and its pivots if it has any
        if suits_numpy and probes.has_even_rows(given[0]):
            item = batch.coords(first)
            solved = _solve_with_numpy(steps, given[0], b[source_of(item, b.shape[:-2])])
            if solved is not None:
                x[item] = solved
                continue

        even, shifts = probes.with_even_rows(given[0]) if steps.factors else (given[0], None)
        matrix, rows = _factors(steps, even, *given[1:])
        is_trusted = _is_trusted(in_kernel, steps, even, matrix, rows)
        for start in range(first, end, group):
            coords = np.array([batch.coords(k) for k in range(start, min(start + group, end))])
            items = tuple(coords.T)  # one array of indices for each batch axis
            columns = np.empty((len(coords), n_cols, n), b.dtype)  # LAPACK is column-major
            columns[...] = b[source_of(items, b.shape[:-2])].mT
            sides = columns.reshape(-1, n).T
            scaled = sides if shifts is None else times_power_of_two(sides, shifts)
            solved = _substitute(steps, matrix, rows, scaled) if is_trusted else None
            if solved is None or _has_overflowed(sides, solved):
                with _blaming(index):
                    solved = in_kernel(steps, *given, sides)
            x[items] = solved.T.reshape(columns.shape).mT


def _are_sound(a: Array, lu: Array, pivots: Array) -> bool:
    return probes.is_in_range(lu.diagonal()) and probes.keeps_rows(a, lu, pivots)


@contextmanager
def _blaming(index: tuple[int, ...]) -> Iterator[None]:
    """Give the error about a single matrix that matrix's place in its stack."""
    try:
        yield
    except SingularMatrixError as error:
        raise type(error)(index) from None


def _solve_with_numpy(steps: Steps, a: Array, b: Array) -> Array | None:
    """Solve with NumPy, which keeps no factors. Return None if there is any doubt."""
    try:
        x = np.linalg.solve(a, np.hstack([b, probes.right_side(a)]))
    except np.linalg.LinAlgError:
        return None
    verdict = probes.judge(a, x[:, -1:], np.matmul)
    is_suspect = verdict.is_nearly_singular and steps.on_singular != "ignore"
    is_right = verdict.is_stable and not is_suspect and not _has_overflowed(b, x[:, :-1])
    return x[:, :-1] if is_right else None


def _has_overflowed(b: Array, x: Array) -> bool:
    """The first and the last unknown depend on all the others."""
    is_wild = ~np.isfinite(x[:: len(x) - 1]).all(axis=0)
    return bool(is_wild.any() and np.isfinite(b[:, is_wild]).all(axis=0).any())


def _is_trusted(
    in_kernel: Callable[..., Array], steps: Steps, a: Array, lu: Array, pivots: Array | None
) -> bool:
    """Say whether LAPACK may substitute with a triangle, or with the factors of `a`."""
    if Diagonal.OWN in (steps.lower, steps.upper) and not probes.is_in_range(lu.diagonal()):
        return False
    if pivots is None:
        return True
    if steps.factors:
        verdict = probes.probe(a, partial(_substitute, steps, lu, pivots))
        if not (verdict.is_stable and probes.keeps_rows(a, lu, pivots)):
            return False
    if steps.on_singular == "ignore":
        return True
    if not (verdict.is_nearly_singular if steps.factors else probes.doubts_factors(lu)):
        return True
    # The kernel's full tests copy the factors, which takes longer than a solve with them.
    zeros = np.zeros((len(lu), 1), lu.dtype)
    return not np.isnan(in_kernel(WITH_FACTORS, lu, pivots[None], zeros)).any()


def _factors(steps: Steps, a: Array, pivots: Array | None = None) -> tuple[Array, Array | None]:
    if steps.factors:
        lu, pivots, _ = lapack_function("getrf", a)(a)
        return lu, pivots
    if pivots is not None:
        wild = pivots[(pivots < 0) | (pivots >= len(a))]
        if wild.size:
            raise pivot_out_of_range(len(a), wild[0])
        pivots = pivots[0].astype(np.int32)
    return a, pivots


def _substitute(steps: Steps, a: Array, pivots: Array | None, columns: Array) -> Array:
    """Exchange the rows, then solve with each triangle. A row-major `a` is used as it lies."""
    if steps.is_cholesky:  # Tᴴ·y = x is Tᵀ·conj(y) = conj(x)
        own = steps._replace(is_cholesky=False)
        other = own._replace(lower=own.upper, upper=own.lower)
        if steps.lower == Diagonal.OWN:
            return _substitute(other, a.T, None, _substitute(own, a, None, columns).conj()).conj()
        return _substitute(own, a, None, _substitute(other, a.T, None, columns.conj()).conj())
    if pivots is not None:
        columns = lapack_function("laswp", a)(columns, pivots)
    transposes = not a.flags.f_contiguous
    for is_lower, diagonal in ((True, steps.lower), (False, steps.upper)):
        if diagonal != Diagonal.UNUSED:
            columns, _ = lapack_function("trtrs", a)(
                a.T if transposes else a,
                columns,
                lower=is_lower != transposes,
                trans=transposes,
                unitdiag=diagonal == Diagonal.UNIT,
                overwrite_b=pivots is not None,  # then they are a copy already
            )
    return columns
