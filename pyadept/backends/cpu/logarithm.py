"""Chooses the kernel for a logarithm or a square root, and finishes the matrices that it leaves."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pyadept.backends.cpu.blas import find_gemm
from pyadept.backends.cpu.covariances import covariance_powers, on_range
from pyadept.backends.cpu.half_turns import by_flipping
from pyadept.backends.cpu.isa import logm
from pyadept.backends.cpu.kernel_choice import CostModel
from pyadept.backends.cpu.negative_axis import by_turning, has_lone_negative_eigenvalue
from pyadept.backends.cpu.routine import Operand, Routine, batch_of, kernel_arguments
from pyadept.backends.cpu.unfinished import blaming, fill_with, find_unfinished, gather, settle
from pyadept.core.dtypes import Array
from pyadept.core.indexer import Indexer
from pyadept.core.roots import limits
from pyadept.core.singularity import OnNoValue
from pyadept.reference.last_resort import schur_logarithm, schur_root
from pyadept.reference.nested import first_block
from pyadept.reference.roots import by_iteration

#: The cost of a root. A logarithm takes about twice as long.
COST = CostModel(
    products=35, other_steps=280, overhead_in_lanes=10, overhead_in_rows=400, max_in_lanes=24
)

#: Past this size our elimination outgrows the cache too, and NumPy runs the same iteration.
MAX_IN_KERNEL = 1024

#: Scaled steps are few, except on the negative axis, where they never end. So after this many, a
#: complex matrix is turned off that axis, and starts again. That takes its eigenvalues, so a lower
#: limit costs more than it saves: with 5, Gaussian matrices measured up to four times as slow.
STEPS_BEFORE_TURNING = 11

_FLAG = Operand(np.dtype(np.int32), Indexer((1, 1)))


def prepare_function(
    operands: Sequence[Operand],
    takes_logarithm: bool,
    on_singular: OnNoValue,
    depth: int = 0,
    skips_zeros: bool = False,
) -> Routine:
    """Prepare log(a) or √a. For `depth`, see reference/nested.py.

    A logarithm that `skips_zeros` leaves zero eigenvalues at zero, as a root does.
    """
    kernel, iterate = prepare_iteration(operands, takes_logarithm)

    def fill(a: Array, result: Array) -> None:
        if iterate(a, result):
            _finish(a, result, takes_logarithm, on_singular, depth, skips_zeros)

    return Routine(kernel, fill)


def prepare_logarithm_for_powers(operands: Sequence[Operand]) -> Routine:
    """Prepare log(a), but leave NaN where it takes Schur's method. A power is best made there."""
    kernel, iterate = prepare_iteration(operands, takes_logarithm=True)

    def fill(a: Array, result: Array) -> None:
        if iterate(a, result) and a.dtype.kind == "c":
            for indices in find_unfinished(a, result):
                settle(result, indices, by_turning(partial(_iterate, True), gather(a, indices)))

    return Routine(kernel, fill)


def prepare_iteration(
    operands: Sequence[Operand], takes_logarithm: bool, is_last_try: bool = False
) -> Routine:
    """Prepare the iteration alone. A second result, if there is one, gets each matrix's COUNTS.

    The routine leaves NaN for the matrices that fail its checks, and says whether there are any.
    """
    a, result, *report = operands
    operands = [a, result, _FLAG, *report]
    n, batch = a.indexer.shape[-1], batch_of(operands)
    if n > MAX_IN_KERNEL and not report:
        return Routine("lapack", lambda a, result: _iterate_each(a, result, takes_logarithm))

    name = COST.choose_kernel(a, len(batch))
    in_lanes, gemm = name == "lanes", find_gemm(a.dtype) if name == "blas" else None
    nanoseconds = (1 + takes_logarithm) * COST.nanoseconds(a, in_lanes)
    arguments = kernel_arguments(
        operands, batch, nanoseconds, min_range=a.lanes if in_lanes else 1, threaded=gemm is None
    )
    settings = {"in_lanes": in_lanes, "takes_logarithm": takes_logarithm}
    limit = limits(a.dtype, n)
    if a.dtype.kind == "c" and not is_last_try:
        limit = limit._replace(steps=STEPS_BEFORE_TURNING)
    kernel = logm.LogmKernel(*arguments, settings=settings | limit._asdict(), gemm=gemm)

    def iterate(a: Array, result: Array, *report: Array) -> bool:
        flag = np.zeros(1, _FLAG.dtype)
        kernel(a, result, flag, *report)
        return bool(flag)

    return Routine(name, iterate)


def _iterate_each(a: Array, result: Array, takes_logarithm: bool) -> bool:
    has_failures = False
    for index in np.ndindex(a.shape[:-2]):
        value = by_iteration(np.ascontiguousarray(a[index]), takes_logarithm)
        result[index] = np.nan if value is None else value
        has_failures |= value is None
    return has_failures


def _iterate(takes_logarithm: bool, a: Array, _p: Array | None = None) -> Array:
    """Return the iteration's values for a new stack, with NaN where it fails."""
    values = np.empty_like(a)
    fill_with(prepare_iteration, a, values, takes_logarithm=takes_logarithm, is_last_try=True)
    return values


@np.errstate(all="ignore")
def _finish(
    a: Array,
    result: Array,
    takes_logarithm: bool,
    on_singular: OnNoValue,
    depth: int,
    skips_zeros: bool,
) -> None:
    """Try the methods that take whole stacks, then Schur's method on the rest, first to last."""
    iterate, p = partial(_iterate, takes_logarithm), None if takes_logarithm else 0.5
    methods = []
    if skips_zeros or (depth and not takes_logarithm):
        methods.append(partial(on_range, iterate, p=0.5, depth=depth))
    elif not takes_logarithm:
        methods.append(partial(covariance_powers, p=0.5))
    if a.dtype.kind == "c" or not depth:  # a derivative's rule has done its own flipping
        methods.append(partial(by_flipping if a.dtype.kind == "f" else by_turning, iterate, p=p))
    logarithm = partial(schur_logarithm, allows_singular=skips_zeros)
    last_resort = logarithm if takes_logarithm else schur_root
    for indices in find_unfinished(a, result):
        for method in methods:
            indices = settle(result, indices, method(gather(a, indices)))
        if on_singular == "nan":
            indices = indices[~has_lone_negative_eigenvalue(gather(first_block(a, depth), indices))]
        for index in map(tuple, indices):
            with blaming(index, on_singular):
                result[index] = last_resort(a[index], depth)
