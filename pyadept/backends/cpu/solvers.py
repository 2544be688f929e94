"""Chooses the kernel for a solve."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from pyadept.backends.cpu import lapack
from pyadept.backends.cpu.factors import (
    MAX_IN_KERNELS,
    MAX_IN_LANES,
    factor_nanoseconds,
    suits_lanes,
)
from pyadept.backends.cpu.isa import solve
from pyadept.backends.cpu.routine import (
    Operand,
    Routine,
    blame_first,
    kernel_arguments,
    operands_of,
    through_numpy,
)
from pyadept.backends.cpu.systems import Diagonal, Steps, Systems
from pyadept.backends.cpu.threads import get_num_threads
from pyadept.core.dtypes import Array
from pyadept.core.errors import pivot_out_of_range
from pyadept.core.growth import allowed_growth, allowed_stored_growth, kernel_limits
from pyadept.core.indexer import Indexer
from pyadept.core.singularity import MARGINS, OnSingular

#: Each matrix in lanes may serve this many columns in all. More fill a row's Packs just as well.
MAX_COLS_IN_LANES = 64

#: Factors that serve only a column or two are read about once, so they need not fit the nearest
#: cache. They stay in lanes up to here, since rows would leave most of each Pack empty.
MAX_READ_ONCE = 64

#: With factors given, a batch of at least MIN_BATCH matrices stays in rows up to here, since our
#: threads share it. On two Zen 3 cores LAPACK, one matrix at a time, caught up near n = 550.
MAX_SUBSTITUTED, MIN_BATCH = 512, 4

#: In rows, a wide right-hand side is taken about this many entries at a time, to stay in cache.
PASS_ENTRIES = 4096


def prepare_solve(operands: Sequence[Operand], on_singular: OnSingular) -> Routine:
    """Prepare to solve a·x = b, by factoring and then substituting."""
    return _prepare(operands, Steps(True, Diagonal.UNIT, Diagonal.OWN, on_singular))


def prepare_lu_solve(operands: Sequence[Operand], on_singular: OnSingular) -> Routine:
    """Prepare to substitute with given factors."""
    return _prepare(operands, Steps(False, Diagonal.UNIT, Diagonal.OWN, on_singular))


def prepare_solve_triangular(
    operands: Sequence[Operand], lower: bool, unit_diagonal: bool, on_singular: OnSingular
) -> Routine:
    """Prepare to substitute with one triangle."""
    used = Diagonal.UNIT if unit_diagonal else Diagonal.OWN
    triangles = (used, Diagonal.UNUSED) if lower else (Diagonal.UNUSED, used)
    return _prepare(operands, Steps(False, *triangles, on_singular))


def prepare_cho_solve(operands: Sequence[Operand], lower: bool, on_singular: OnSingular) -> Routine:
    """Prepare to substitute with a Cholesky factor and with its adjoint."""
    triangles = (Diagonal.OWN, Diagonal.UNUSED) if lower else (Diagonal.UNUSED, Diagonal.OWN)
    return _prepare(operands, Steps(False, *triangles, on_singular, is_cholesky=True))


def prepare_inv(operands: Sequence[Operand], on_singular: OnSingular) -> Routine:
    """Prepare to solve a·x = I."""
    (a, inverse), n = operands, operands[0].indexer.shape[-1]
    kernel, fill = prepare_solve([a, Operand(a.dtype, Indexer((n, n))), inverse], on_singular)
    if n > MAX_IN_LANES:  # a routine is kept for long, so it must not hold a large matrix
        return Routine(kernel, lambda a, x: fill(a, np.eye(n, dtype=a.dtype), x))
    identity = np.eye(n, dtype=a.dtype)
    return Routine(kernel, lambda a, x: fill(a, identity, x))


def _prepare(operands: Sequence[Operand], steps: Steps) -> Routine:
    systems, (n, n_cols) = Systems(operands), operands[-1].indexer.shape[-2:]
    if n == 0 or len(systems.batch) == 0:
        return Routine("rows", lambda *arrays: None)
    if n_cols == 0:
        return _prepare_checks_only(operands[:-2], steps)
    is_batch = len(systems.batch) // systems.repeats >= max(get_num_threads(), MIN_BATCH)
    if n > (MAX_SUBSTITUTED if is_batch and not steps.factors else MAX_IN_KERNELS):
        solve_each = partial(lapack.solve_each, _solve_in_kernel, systems, steps)
        return through_numpy("lapack", operands, solve_each)
    return _prepare_kernel(operands, systems, steps)


def _solve_in_kernel(steps: Steps, *arrays: Array) -> Array:
    """Solve one system of any size, which LAPACK cannot be trusted with."""
    x = np.empty(arrays[-1].shape, arrays[-1].dtype)
    operands = operands_of(*arrays, x)
    _prepare_kernel(operands, Systems(operands), steps).fill(*arrays, x)
    return x


def _prepare_kernel(operands: Sequence[Operand], systems: Systems, steps: Steps) -> Routine:
    a, (n, n_cols) = operands[0], operands[-1].indexer.shape[-2:]
    # A matrix that serves many items lies in rows. Their narrow B's can still fill the lanes.
    repeats, n_matrices = systems.repeats, len(systems.batch) // systems.repeats
    a_in_lanes = suits_lanes(a, n_matrices, n_cols) and repeats * n_cols <= MAX_COLS_IN_LANES
    a_in_lanes &= n_matrices > 1
    if not steps.factors and n <= MAX_READ_ONCE and n_cols * repeats <= a.lanes // 4:
        a_in_lanes = n_matrices >= a.lanes // 2
    x_in_lanes = a_in_lanes or n_cols < min(a.lanes, repeats)

    n_packs = n_cols / a.lanes if x_in_lanes else math.ceil(n_cols / a.lanes)
    substituting = n_packs * n * a.planes * (n * a.planes / 6 + 6)
    factoring = factor_nanoseconds(a, a_in_lanes) / (1 if steps.factors else 3)
    if a_in_lanes:
        min_range = repeats * a.lanes
    else:  # a thread factors the matrix anew, so the items that it draws must be worth that
        min_range = min(repeats, _round_up(factoring / substituting, a.lanes if x_in_lanes else 1))
    nanoseconds = substituting + factoring / repeats
    arguments = kernel_arguments(operands, systems.batch, nanoseconds, min_range=min_range)

    growth = allowed_growth(n) if steps.factors else allowed_stored_growth(n, a.dtype)
    joins_columns = n_cols == 1 and x_in_lanes and not a_in_lanes
    settings = steps._asdict() | {
        "a_in_lanes": a_in_lanes,
        "x_in_lanes": x_in_lanes and not joins_columns,
        "joins_columns": joins_columns,
        "repeats": repeats,
        "max_cols": _round_up(PASS_ENTRIES / n, a.lanes),
        "checks": steps.on_singular != "ignore",
        "margins": MARGINS._asdict(),
        "limits": kernel_limits(n, growth),
    }
    fill = solve.SolveKernel(
        *arguments,
        settings=settings,
        singular_error=systems.singular_error if steps.on_singular == "raise" else None,
        pivot_error=partial(pivot_out_of_range, n),
    )
    share = arguments[-1]
    return Routine("lanes" if a_in_lanes else "rows", partial(blame_first, fill) if share else fill)


def _prepare_checks_only(matrices: Sequence[Operand], steps: Steps) -> Routine:
    """With no columns to solve for, solve for a column of zeros, and keep only the errors."""
    dtype, a = matrices[0]
    shape = (*a.shape[:-1], 1)
    columns = Operand(dtype, Indexer(shape))
    kernel, fill = _prepare([*matrices, columns, columns], steps)
    return Routine(kernel, lambda *arrays: fill(*arrays[:-2], *np.zeros((2, *shape), dtype)))


def _round_up(count: float, block: int) -> int:
    return math.ceil(count / block) * block
