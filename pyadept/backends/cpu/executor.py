"""Runs an Operation on ndarrays: plans each new layout once, and remembers the routine."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pyadept.backends.cpu.layout import indexer_of, properties_of
from pyadept.backends.cpu.lengths import cut_to_least, find_limits, result_shapes
from pyadept.backends.cpu.routine import Operand, Routine, operands_of
from pyadept.backends.cpu.staging import is_readable, is_writable, stage
from pyadept.core.dtypes import Array, DType
from pyadept.core.indexer import Indexer
from pyadept.core.operation import Operation, Plan, Stack
from pyadept.core.shape import Shape
from pyadept_ext.cache import LayoutCache

#: How many steps NumPy may spend on proving that two interleaved arrays share no element.
OVERLAP_EFFORT = 1000

#: What a LayoutCache remembers: a function that computes, and the results to allocate for it.
type Prepared = tuple[Callable[..., object], list[tuple[tuple[int, ...], DType]]]


def compute_on_arrays(
    operation: Operation, inputs: Sequence[Array], out: Array | None = None
) -> tuple[Array, ...]:
    """Return the results of an operation on numeric ndarrays."""
    if out is None:
        results = NEW_RESULTS.run(operation, tuple(inputs))
        return results if isinstance(results, tuple) else (results,)

    # An input that is `out` itself is safe if each chunk is computed aside and then copied back.
    # Any other overlap could overwrite what a later chunk has to read.
    in_place = False
    inputs = list(inputs)
    for position, array in enumerate(inputs):
        if np.may_share_memory(array, out, OVERLAP_EFFORT):
            if _is_same_view(array, out):
                in_place = True
            else:
                inputs[position] = array.copy()
    (_IN_PLACE if in_place else INTO_OUT).run(operation, (*inputs, out))
    return (out,)


def kernel_for(operation: Operation, inputs: Sequence[Array]) -> str:
    """Return the name of the kernel that a call on these inputs runs, or runs first.

    Inputs that need a cast reach the kernel in chunks, and a chunk's length affects the choice.
    So go through the call itself, with routines that only note their names.
    """
    names: list[str] = []

    def note_name(operands: Sequence[Operand], **options: object) -> Routine:
        names.append(operation.prepare(operands, **options).kernel)
        return Routine(names[-1], lambda *arrays: None)

    NEW_RESULTS.run(replace(operation, prepare=note_name), tuple(inputs))
    return names[0]


def _is_same_view(a: Array, b: Array) -> bool:
    facts = ("data", "shape", "strides", "typestr")
    return a is b or all(a.__array_interface__[k] == b.__array_interface__[k] for k in facts)


def _plan(operation: Operation, inputs: Sequence[Array], out: Array | None = None) -> Plan:
    return operation.plan(
        [*map(properties_of, inputs)], None if out is None else properties_of(out)
    )


def _find_limits(operation: Operation, inputs: Sequence[Array]) -> bytes:
    plan = _plan(operation, inputs)
    return find_limits(operation, plan.inputs, plan.results)


def _prepare(operation: Operation, inputs: Sequence[Array], limits: bytes) -> Prepared:
    plan = _plan(operation, inputs)
    for result in plan.results:
        if result.shape.numel * result.dtype.itemsize > sys.maxsize:
            raise ValueError(f"A result of shape {tuple(result.shape)} is too large to exist.")
    if limits:
        shapes = result_shapes(operation, plan.inputs, plan.results)
    else:
        shapes = [tuple(result.shape) for result in plan.results]
    wanted = [(shape, result.dtype) for shape, result in zip(shapes, plan.results, strict=True)]
    return _make_fill(operation, plan, inputs, limits), wanted


def _find_limits_into(operation: Operation, arrays: Sequence[Array]) -> bytes:
    plan = _plan(operation, arrays[:-1], arrays[-1])
    return find_limits(operation, [*plan.inputs, *plan.results])


def _prepare_into(
    operation: Operation, arrays: Sequence[Array], limits: bytes, in_place: bool = False
) -> Prepared:
    plan = _plan(operation, arrays[:-1], arrays[-1])
    if not arrays[-1].flags.writeable:
        raise ValueError("out is read-only. Pass a writable array, or leave out unset.")
    return _make_fill(operation, plan, arrays, limits, in_place), []


def _make_fill(
    operation: Operation, plan: Plan, arrays: Sequence[Array], limits: bytes, in_place: bool = False
) -> Callable[..., object]:
    """Prepare the routine for these arrays: the inputs, and then `out` if there is one."""
    if not (plan.checks_values or any(result.shape.numel for result in plan.results)):
        return lambda *arrays: None
    n_inputs = len(plan.inputs)
    is_ready = list(map(is_readable, arrays, plan.inputs)) + [
        len(arrays) == n_inputs or (not in_place and is_writable(arrays[-1], result))
        for result in plan.results
    ]
    if not all(is_ready):
        return stage(plan, lambda *chunk: _CHUNKS.run(operation, chunk), is_ready)
    arrays = cut_to_least(arrays, limits)
    if limits:
        plan = _plan(operation, arrays[:n_inputs])
    stacks = *plan.inputs, *plan.results
    operands = [*map(_operand, arrays, stacks), *map(_fresh, stacks[len(arrays) :])]
    return _routine(operation, operands).fill


def _find_chunk_limits(operation: Operation, arrays: Sequence[Array]) -> bytes:
    return find_limits(operation, [Stack.of_matrices(x.dtype, Shape(x.shape)) for x in arrays])


def _prepare_chunk(operation: Operation, arrays: Sequence[Array], limits: bytes) -> Prepared:
    return _routine(operation, operands_of(*cut_to_least(arrays, limits))).fill, []


def _operand(array: Array, stack: Stack) -> Operand:
    return Operand(stack.dtype, indexer_of(array).with_unit_axes(stack.stacked))


def _fresh(stack: Stack) -> Operand:
    return Operand(stack.dtype, Indexer(stack.stacked))


def _routine(operation: Operation, operands: Sequence[Operand]) -> Routine:
    routine: Routine = operation.prepare(operands, **operation.options)
    return routine


#: The routines that allocate their results, and those that fill an `out` which no input overlaps.
NEW_RESULTS = LayoutCache(_find_limits, _prepare)
INTO_OUT = LayoutCache(_find_limits_into, _prepare_into)
_IN_PLACE = LayoutCache(_find_limits_into, partial(_prepare_into, in_place=True))
_CHUNKS = LayoutCache(_find_chunk_limits, _prepare_chunk)
