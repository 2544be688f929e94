"""Prepares the kernels that sample a linear system, and redoes the systems that they cannot do."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyadept.backends.cpu.blas import find_gemm
from pyadept.backends.cpu.exponential import prepare_expm, prepare_expm_adjoint
from pyadept.backends.cpu.isa import discretize
from pyadept.backends.cpu.kernel_choice import CostModel
from pyadept.backends.cpu.layout import as_stack
from pyadept.backends.cpu.product import prepare_matmul
from pyadept.backends.cpu.routine import Operand, Routine, batch_of, kernel_arguments, through_numpy
from pyadept.backends.cpu.staging import chunks_of
from pyadept.core.doubling import doubling_rules
from pyadept.core.dtypes import Array
from pyadept.core.indexer import Indexer
from pyadept.reference.discretization import is_finite, redo_lost
from pyadept.reference.discretization_gradients import redo_gradients

COST = CostModel(
    products=45, other_steps=200, overhead_in_lanes=20, overhead_in_rows=800, max_in_lanes=20
)

#: Systems that overflow or cancel are redone this many entries at a time, which bounds the memory.
ENTRIES_PER_CHUNK = 1 << 14


def prepare_discretize(operands: Sequence[Operand], has_input: bool, has_noise: bool) -> Routine:
    """Prepare the exponential's kernel for the first result, and our own for the integrals."""
    n_inputs = 2 + has_input + has_noise
    exponential = prepare_expm([*operands[:2], operands[n_inputs]], "sastre")

    # The position of b and of q, each followed by its result's. A b of no columns needs no work.
    pairs = [(k, n_inputs + k - 1) for k in range(2, n_inputs)]
    if has_input and operands[2].indexer.shape[-1] == 0:
        has_input, pairs = False, pairs[1:]
    if not pairs:
        return Routine(
            exponential.kernel, lambda *arrays: exponential.fill(*arrays[:2], arrays[n_inputs])
        )
    positions = [0, 1, *(k for pair in pairs for k in pair)]
    chosen = [operands[k] for k in positions]
    name, kernel = _build(discretize.IntegralKernel, chosen, has_input, has_noise)

    def redo(a: Array, dt: Array, *pairs: Array) -> None:
        b, b_d = pairs[:2] if has_input else np.zeros_like([a, a])
        q, q_d = pairs[-2:] if has_noise else np.zeros_like([a, a])
        redo_lost(a, dt[:, 0, 0], b, q, b_d, q_d)

    def fill(*arrays: Array) -> None:
        exponential.fill(arrays[0], arrays[1], arrays[n_inputs])
        before = kernel.n_not_finite  # another thread's call can only cause a needless search
        kernel(*[arrays[k] for k in positions])
        if kernel.n_not_finite != before:
            stacks = [as_stack(arrays[k], operands[k].indexer.shape) for k in positions]
            _where_lost(redo, stacks, slice(3, None, 2))

    return Routine(name, fill)


def prepare_noise_adjoint(operands: Sequence[Operand]) -> Routine:
    """Prepare the gradients for dt·a and dt·q, from the noise's. Only a redo reads a and dt."""
    in_kernel = [*operands[:3], *operands[5:]]
    name, kernel = _build(discretize.NoiseAdjointKernel, in_kernel, False, True, for_gradient=True)

    def redo(_x: Array, q: Array, g: Array, a: Array, dt: Array, *gradients: Array) -> None:
        redo_gradients(a, dt[:, 0, 0], q / dt, np.zeros_like(g), g, *gradients)

    def fill(*stacks: Array) -> None:
        kernel(*stacks[:3], *stacks[5:])
        if not np.isfinite(stacks[5].sum() + stacks[6].sum()):
            _where_lost(redo, stacks, slice(5, None))

    return through_numpy(name, operands, fill)


def prepare_transition_adjoint(operands: Sequence[Operand]) -> Routine:
    """Prepare the gradient for dt·a, from that for its exponential. A redo reads a and dt."""
    x, g, a, dt, gradient = operands
    name, adjoint = prepare_expm_adjoint([x, g, gradient])
    # The integral of a zero input is zero, or NaN if the system cancels or overflows.
    zero, shape = np.zeros((a.indexer.shape[-1], 1), a.dtype), (*gradient.indexer.shape[:-1], 1)
    columns = [Operand(a.dtype, Indexer(each)) for each in (zero.shape, shape)]
    _, integrate = _build(discretize.IntegralKernel, [a, dt, *columns], True, False)

    def redo(_x: Array, g: Array, a: Array, dt: Array, gradient: Array) -> None:
        no_noise = np.zeros_like(a)
        redo_gradients(a, dt[:, 0, 0], no_noise, g, no_noise, gradient, no_noise.copy())

    def fill(x: Array, g: Array, a: Array, dt: Array, gradient: Array) -> None:
        adjoint(x, g, gradient)
        integrate(a, dt, zero, marks := np.empty((*gradient.shape[:-1], 1), a.dtype))
        if not np.isfinite(gradient.sum() + marks.sum()):
            gradient += marks
            _where_lost(redo, [x, g, a, dt, gradient], slice(4, None))

    return through_numpy(name, operands, fill)


def prepare_sparse_product(operands: Sequence[Operand]) -> Routine:
    """Prepare x·y in which a zero is an absent term, so that an overflow spreads no NaN."""
    name, multiply = prepare_matmul(operands)

    def redo(x: Array, y: Array, product: Array) -> None:
        pairs = ((x[:, :, k, None], y[:, None, k]) for k in range(x.shape[-1]))
        product[...] = sum(np.where((u == 0) | (v == 0), 0, u * v) for u, v in pairs)

    def fill(x: Array, y: Array, product: Array) -> None:
        multiply(x, y, product)
        if not np.isfinite(product.sum()):
            _where_lost(redo, [x, y, product], slice(2, None))

    return through_numpy(name, operands, fill)


def _build(
    kernel_class: type[Any],
    operands: Sequence[Operand],
    has_input: bool,
    has_noise: bool,
    for_gradient: bool = False,
) -> tuple[str, Any]:
    a, batch = operands[0], batch_of(operands)
    name = COST.choose_kernel(a, len(batch))
    in_lanes = name == "lanes"
    nanoseconds = COST.nanoseconds(a, in_lanes) * (3 if for_gradient else 1)
    rules = doubling_rules(a.dtype, a.indexer.shape[-1], for_gradient)
    return name, kernel_class(
        *kernel_arguments(
            operands,
            batch,
            nanoseconds,
            min_range=a.lanes if in_lanes else 1,
            threaded=name != "blas",
        ),
        **rules._asdict(),
        in_lanes=in_lanes,
        has_input=has_input,
        has_noise=has_noise,
        gemm=find_gemm(a.dtype) if name == "blas" else None,
    )


def _where_lost(redo: Callable[..., None], stacks: Sequence[Array], results: slice) -> None:
    """Find the items whose results are not finite, and let `redo` correct a copy of those."""
    batch, n = stacks[-1].shape[:-2], stacks[0].shape[-1]
    whole = [np.broadcast_to(x, batch + x.shape[-2:]) for x in stacks]
    for chunk in chunks_of(batch, max(ENTRIES_PER_CHUNK // n**2, 1)):
        if (lost := ~np.all([is_finite(x[chunk]) for x in stacks[results]], axis=0)).any():
            items = [x[chunk][lost] for x in whole]
            redo(*items)
            for result, redone in zip(stacks[results], items[results], strict=True):
                result[chunk][lost] = redone
