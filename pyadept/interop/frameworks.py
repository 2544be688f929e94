"""What the adapters share: above all, the axes that PyTorch and JAX need for vectors and vmap."""

from collections.abc import Callable, Sequence
from typing import Any

from pyadept.core.derivative import Value
from pyadept.core.errors import ShapeError
from pyadept.core.operation import Operation, Plan
from pyadept.core.properties import Device, TensorProperties

#: Runs one operation on a framework's arrays, and returns all of its results.
type Run = Callable[..., Sequence[Value]]
type Describe = Callable[[Value], TensorProperties]


def several(results: Value) -> tuple[Value, ...]:
    """Return what `call` gives as a tuple, even if it is one result."""
    return tuple(results) if isinstance(results, tuple) else (results,)


def one_or_several(results: Sequence[Value]) -> Value:
    """Return results as `call` gives them: one alone, or several in a tuple."""
    return results[0] if len(results) == 1 else tuple(results)


def missing_derivative(name: str, detached: str) -> NotImplementedError:
    """Build the error for differentiating an operation that has no derivative."""
    return NotImplementedError(f"pyadept has no derivative for {name}. Call it on {detached}.")


def with_vectors_as_matrices(
    run: Run, operation: Operation, arrays: Sequence[Value], describe: Describe
) -> list[Value]:
    """Run on rows or columns in place of vectors, and drop the added axes from the results."""
    inputs = [describe(x) for x in arrays]
    plan = operation.plan(inputs)
    shapes = _matrix_shapes(operation, plan, inputs)
    results = run(*map(_reshaped, arrays, shapes))
    return [_reshaped(x, stack.shape) for x, stack in zip(results, plan.results, strict=True)]


def over_first_axis(
    xp: Any, run: Run, operation: Operation, arrays: Sequence[Value], describe: Describe
) -> list[Value]:
    """Map an operation over axis 0 of its operands, by making that one more batch axis.

    Batch axes pair up from the right. So to map `solve` over 7 items of shapes (5, 3, 3) and (3,),
    run it on (7, 5, 3, 3) and (7, 1, 3, 1). An operand that is not mapped has size 1 in place of 7,
    and so has a result that depends only on such operands.
    """
    items = [TensorProperties(x.shape[1:], Device.CPU, x.dtype) for x in map(describe, arrays)]
    plan = operation.plan(items)
    rank = max(stack.stacked.rank for stack in plan.inputs)
    shapes = _matrix_shapes(operation, plan, items)
    aligned = [
        x.reshape((x.shape[0], *[1] * (rank - stack.stacked.rank), *shape))
        for x, stack, shape in zip(arrays, plan.inputs, shapes, strict=True)
    ]
    if not _fits(operation, [describe(x) for x in aligned]):  # LU's pivots do not broadcast
        size = next((x.shape[0] for x in aligned if x.shape[0] != 1), 1)
        aligned = [xp.broadcast_to(x, (size, *x.shape[1:])) for x in aligned]
    return [
        x.reshape((x.shape[0], *stack.shape))
        for x, stack in zip(run(*aligned), plan.results, strict=True)
    ]


def _reshaped(x: Value, shape: Sequence[int]) -> Value:
    return x if x.ndim == len(shape) else x.reshape(tuple(shape))


def _matrix_shapes(
    operation: Operation, plan: Plan, inputs: Sequence[TensorProperties]
) -> list[Sequence[int]]:
    """Return the inputs' shapes, with each vector as the row or column that it stands for."""
    accepted = list(inputs)
    for k, (x, stack) in enumerate(zip(inputs, plan.inputs, strict=True)):
        if x.shape.rank == 1 and stack.stacked.rank == plan.core_rank:
            accepted[k] = TensorProperties(stack.stacked[-2:], Device.CPU, x.dtype)
            if not _fits(operation, accepted):  # the pivots of one matrix are 1-D, but no vector
                accepted[k] = x
    return [x.shape for x in accepted]


def _fits(operation: Operation, inputs: Sequence[TensorProperties]) -> bool:
    try:
        operation.plan(inputs)
    except ShapeError:
        return False
    return True
