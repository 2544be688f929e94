"""Chooses the kernel for an exponential, and hands it the Taylor tables."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from pyadept.backends.cpu.blas import find_gemm
from pyadept.backends.cpu.isa import expm
from pyadept.backends.cpu.kernel_choice import CostModel
from pyadept.backends.cpu.routine import Operand, Routine, batch_of, kernel_arguments
from pyadept.backends.cpu.threads import get_num_threads
from pyadept.core import ladders
from pyadept.core.dtypes import Array, DType
from pyadept.core.indexer import Indexer
from pyadept.core.ladders import Method, Rung
from pyadept.core.small_entries import POWERS_FIRST_ABOVE, EntryRules, entry_rules
from pyadept.core.taylor import Combination, Step

Role = expm.Role

#: The names of the numbers that the kernel reports for each matrix, in order.
REPORT_FIELDS = expm.REPORT_FIELDS

#: The plan for small entries relies on the largest size in lanes. Lanes waste about two blocks,
#: since each scheme's last one is only partly full.
COST = CostModel(
    products=7,
    other_steps=80,
    overhead_in_lanes=4,
    overhead_in_rows=200 if expm.VECTOR_SIZE == 64 else 350,  # 350 was measured on Zen 3
    max_in_lanes=POWERS_FIRST_ABOVE,
    wasted_blocks=2,
)

#: Directions that are computed together share one matrix's products, but each needs workspace.
#: Take as many as fit in this many bytes, within these limits.
DIRECTIONS_BYTES, MIN_DIRECTIONS, MAX_DIRECTIONS = 1 << 20, 4, 8

#: Only rows can share those products, so for that they may be this many times slower than lanes.
SHARING_GAIN = 1.3

#: A longer range sorts into fuller groups, but shares less evenly between threads. In blocks it is
#: at least MIN_RANGE, and at most LONG_RANGE or, if that is more, RANGE_PACKS / n².
MIN_RANGE, LONG_RANGE, RANGE_PACKS = 4, 16, 8192

ALL_SQUARINGS = 1 << 30


def prepare_expm(operands: Sequence[Operand], method: Method) -> Routine:
    """Prepare exp(a) or exp(t·a)."""
    if operands[0].indexer.shape[-1] == 1 and len(operands) == 2:
        is_dense = all(x.indexer == Indexer(x.indexer.shape) for x in operands)
        return Routine("numpy", np.errstate(all="ignore")(np.exp if is_dense else _exp_in_buffers))
    roles = [*(Role.MATRIX, Role.TIME)[: len(operands) - 1], Role.EXPONENTIAL]
    return _prepare(operands, roles, method)


def _exp_in_buffers(a: Array, result: Array) -> None:
    """Apply NumPy's exp to contiguous pieces, since its loop for other strides rounds otherwise."""
    flags: Any = [["readonly", "contig"], ["writeonly", "contig"]]
    with np.nditer([a, result], ["external_loop", "buffered"], flags) as pieces:
        for source, target in pieces:
            np.exp(source, out=target)


def prepare_expm_with_report(
    operands: Sequence[Operand], method: Method, stop_after: int | None
) -> Routine:
    """Prepare exp(t·a), with a second result that holds the REPORT_FIELDS of each matrix."""
    if operands[0].indexer.shape[-1] == 0:
        raise ValueError("A 0×0 matrix leaves the exponential nothing to decide.")
    roles = [*(Role.MATRIX, Role.TIME)[: len(operands) - 2], Role.EXPONENTIAL, Role.REPORT]
    return _prepare(operands, roles, method, stop_after=stop_after)


def prepare_expm_frechet(operands: Sequence[Operand]) -> Routine:
    """Prepare exp(a) and L(a, e)."""
    a, _, exponential, derivative = operands
    if derivative.indexer.shape.numel == 0:
        kernel, fill = prepare_expm([a, exponential], "sastre")
        return Routine(kernel, lambda a, e, exponential, derivative: fill(a, exponential))
    roles = [Role.MATRIX, Role.DIRECTION, Role.EXPONENTIAL, Role.DERIVATIVE]
    return _prepare(operands, roles, None, reuse=2)


def prepare_frechet_at_times(operands: Sequence[Operand]) -> Routine:
    """Prepare exp(t·a) and L(t·a, t·e)."""
    roles = [Role.MATRIX, Role.TIME, Role.DIRECTION, Role.EXPONENTIAL, Role.DERIVATIVE]
    return _prepare(operands, roles, None, reuse=None)


def prepare_expm_adjoint(operands: Sequence[Operand]) -> Routine:
    """Prepare L(aᴴ, g). Swapping two strides transposes, and the kernel conjugates."""
    a, *rest = operands
    roles = [Role.MATRIX, Role.DIRECTION, Role.DERIVATIVE]
    return _prepare([a.transposed, *rest], roles, None, conjugates=True)


def _prepare(
    operands: Sequence[Operand],
    roles: list[Role],
    method: Method | None,
    *,
    reuse: int | None = 0,
    conjugates: bool = False,
    stop_after: int | None = None,
) -> Routine:
    """Build the kernel. A `method` of None stands for the derivative's ladder."""
    a = operands[0]
    n = a.indexer.shape[-1]
    batch = batch_of(operands, reuse)
    kernel = COST.choose_kernel(a, len(batch))
    nanoseconds = COST.nanoseconds(a, in_lanes=kernel == "lanes")

    max_directions = 0
    if Role.DIRECTION in roles:
        fitting = max(DIRECTIONS_BYTES // (expm.N_SLOTS * n * n * a.dtype.itemsize), MIN_DIRECTIONS)
        rows_pay = COST.nanoseconds(a, False) < SHARING_GAIN * nanoseconds
        if kernel == "lanes" and batch.repeats > 2 and rows_pay:
            kernel = "rows"
        max_directions = 1 if kernel == "lanes" else min(batch.repeats, fitting, MAX_DIRECTIONS)
        nanoseconds *= 3  # the product rule adds two products to each
    min_range = max(max_directions, 1)
    if kernel == "lanes":
        n_blocks = math.ceil(len(batch) / (a.lanes * get_num_threads()))
        longest = min(expm.WINDOW // a.lanes, max(RANGE_PACKS // n**2, LONG_RANGE))
        min_range = a.lanes * min(max(n_blocks, MIN_RANGE), longest)

    entries = entry_rules(method, a.dtype, n)
    fill = expm.ExpmKernel(
        *kernel_arguments(
            operands, batch, nanoseconds, min_range=min_range, threaded=kernel != "blas"
        ),
        roles=roles,
        rungs=_table(method, a.dtype),
        plans_for_entries=entries is not None,
        entries=(entries or EntryRules((), (), 0, 0, 0, 0))._asdict(),
        max_saved_squarings=ladders.MAX_SAVED_SQUARINGS,
        max_balancing_sweeps=ladders.MAX_BALANCING_SWEEPS,
        balance_above=ladders.BALANCE_ABOVE,
        balance_below=ladders.balance_below(a.dtype),
        growth_norm=ladders.GROWTH_NORM,
        hump_norm=ladders.HUMP_NORM,
        cancellation=ladders.CANCELLATION,
        stop_after=ALL_SQUARINGS if stop_after is None else min(stop_after, ALL_SQUARINGS),
        in_lanes=kernel == "lanes",
        conjugates=conjugates,
        shares_powers=Role.TIME in roles and batch.repeats > 1,
        repeats=batch.repeats,
        max_directions=max_directions,
        gemm=find_gemm(a.dtype) if kernel == "blas" else None,
    )
    return Routine(kernel, fill)


@cache
def _table(method: Method | None, dtype: DType) -> list[dict[str, Any]]:
    """Return a method's ladder, or for None the derivative's, in the kernel's form."""
    rungs = ladders.derivative_ladder(dtype) if method is None else ladders.ladder(method, dtype)
    return [_rung_fields(rung) for rung in rungs]


def _rung_fields(rung: Rung) -> dict[str, Any]:
    scheme = rung.scheme
    return {
        "degree": scheme.degree,
        "n_powers": scheme.n_powers,
        "theta": rung.theta,
        "linear": scheme.linear,
        "steps": [
            _step_fields(step, scheme.names[: scheme.n_powers + index])
            for index, step in enumerate(scheme.steps)
        ],
    }


def _step_fields(step: Step, terms: tuple[str, ...]) -> dict[str, Any]:
    """Give slots to a step's factors and result. Term k is in slot k.

    A factor that is in a slot already is not formed again: X3 @ X3 needs no sum at all.
    """
    target = len(terms) if len(terms) < expm.MAX_TERMS else 1  # the last step can reuse X²
    sums: dict[int, Combination] = {target: step.addend} if step.addend else {}
    at_hand: dict[int, Combination] = {
        k: {name: 1.0} for k, name in enumerate(terms) if k != target
    }

    def slot_of(factor: Combination, free_slot: int) -> int:
        for slot, held in at_hand.items():
            if held == factor:
                return slot
        at_hand[free_slot] = sums[free_slot] = factor
        return free_slot

    left, right = slot_of(step.left, expm.LEFT), slot_of(step.right, expm.RIGHT)
    padding = [0.0] * (expm.MAX_TERMS - len(terms))
    return {
        "sums": [
            {
                "slot": slot,
                "identity": weights.get("I", 0.0),
                "weights": [weights.get(name, 0.0) for name in terms] + padding,
            }
            for slot, weights in sums.items()
        ],
        "n_terms": len(terms),
        "left": left,
        "right": right,
        "target": target,
        "beta": float(bool(step.addend)),
    }
