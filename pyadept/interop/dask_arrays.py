"""Turns an Operation on Dask arrays into a lazy graph, with one task for each batch of blocks."""

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from pyadept.backends.cpu.blas_threads import one_blas_thread
from pyadept.backends.cpu.threads import working_alone
from pyadept.core.dtypes import Array
from pyadept.core.errors import SingularMatrixError
from pyadept.core.operation import Operation, Plan, Stack
from pyadept.core.properties import Device, TensorProperties
from pyadept.dispatch.call import call
from pyadept.dispatch.operands import host_array
from pyadept.interop.frameworks import one_or_several, several

#: An Operation loses its prepared routines in pickling. So a worker keeps the first
#: Operation that it gets with each name and options, and uses that for the later tasks.
_OPERATIONS: dict[tuple[object, ...], Operation] = {}


def call_on(operation: Operation, operands: Sequence[object], out: object) -> Any:
    """Return the result, or a tuple of them, as Dask arrays. Nothing is computed."""
    if out is not None:
        raise TypeError(
            "out= does not go with Dask arrays, whose results are lazy. "
            "Write the result with dask.array.store(result, target)."
        )
    arrays = [as_lazy(x) for x in operands]
    if operation.rewrite:
        return operation.rewrite(call, *arrays)
    plan = operation.plan([TensorProperties(x.shape, Device.CPU, x.dtype) for x in arrays])
    tuples = _tuples_of_results(operation, plan, arrays)
    positions = range(len(plan.results))
    return one_or_several([_result(operation.name, tuples, plan, k) for k in positions])


def as_lazy(x: object) -> Any:
    """Return an operand as a Dask array of known shape, whose blocks are plain numbers."""
    if not isinstance(x, da.Array):
        return da.from_array(host_array(x))
    host_array(da.utils.meta_from_array(x))  # refuses masked and sparse blocks
    if any(map(math.isnan, x.shape)):
        raise ValueError(
            f"pyadept checks shapes at once, but this Dask array's is {x.shape}. "
            "Find the unknown sizes with x.compute_chunk_sizes()."
        )
    return x


def _batch_rank(stack: Stack, plan: Plan) -> int:
    return stack.stacked.rank - plan.core_rank


def _tuples_of_results(operation: Operation, plan: Plan, arrays: Sequence[Any]) -> Any:
    """Return a grid over the batch axes, whose blocks are the tuples that the tasks return."""
    # Batch axes are labelled from the right, which is how they broadcast.
    arguments, fresh_labels = [], itertools.count()
    for x, stack in zip(arrays, plan.inputs, strict=True):
        rank = _batch_rank(stack, plan)
        own_axes = [next(fresh_labels) for _ in range(rank, x.ndim)]
        arguments += [_with_whole_matrices(x, rank), (*range(-rank, 0), *own_axes)]
    rank = max(_batch_rank(stack, plan) for stack in plan.inputs)
    return da.blockwise(
        partial(_task, operation),
        tuple(range(-rank, 0)),
        *arguments,
        token=f"{operation.name}-blocks",
        meta=np.empty((0,) * rank),  # not `object`, which Dask hashes only up to 32 axes
    )


def _with_whole_matrices(x: Any, batch_rank: int) -> Any:
    """Join the pieces of each matrix. If blocks grow too large by that, split the batch further."""
    if math.prod(x.numblocks[batch_rank:]) == 1:
        return x
    joined = x.rechunk(dict.fromkeys(range(batch_rank, x.ndim), -1))
    advised = x.rechunk(("auto",) * batch_rank + (-1,) * (x.ndim - batch_rank))
    return advised if advised.npartitions > joined.npartitions else joined


def _result(name: str, tuples: Any, plan: Plan, position: int) -> Any:
    """Take one result out of the tuples. It may lack batch axes that other results have."""
    stack = plan.results[position]
    rank = _batch_rank(stack, plan)
    missing = tuples.ndim - rank
    sizes = (1,) * missing + stack.shape[:rank]
    stretched = {axis: 1 for axis, size in enumerate(sizes) if size != tuples.shape[axis]}
    if stretched:
        tuples = tuples.blocks[
            tuple(0 if axis in stretched else slice(None) for axis in range(tuples.ndim))
        ]
    new_axes = dict(enumerate(stack.shape[rank:], tuples.ndim))
    result = da.blockwise(
        partial(_take, position, missing),
        (*range(tuples.ndim), *new_axes),
        tuples,
        tuple(range(tuples.ndim)),
        new_axes=new_axes,
        adjust_chunks=stretched,
        token=name,
        meta=np.empty((0,) * (missing + stack.shape.rank), stack.dtype),
    )
    return result[(0,) * missing] if missing else result


def _take(position: int, n_new_axes: int, results: Sequence[Array]) -> Array:
    return results[position][(None,) * n_new_axes + (...,)]


def _task(operation: Operation, *blocks: Any) -> tuple[Array, ...]:
    """Compute one block, on one thread: Dask already runs a task on each core."""
    operation = _OPERATIONS.setdefault((operation.name, *operation.options.items()), operation)
    arrays = tuple(host_array(_only_block(block)) for block in blocks)
    try:
        with working_alone(), one_blas_thread():
            return several(call(operation, arrays))
    except SingularMatrixError as error:
        error.add_note("The batch index counts from the start of one Dask block.")
        raise


def _only_block(nested: Any) -> Any:
    """Unwrap a block from the one-entry lists that Dask makes for each matrix axis."""
    return _only_block(nested[0]) if type(nested) is list else nested
