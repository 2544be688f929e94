"""Brings awkward operands to the kernels a chunk at a time: casts, byte swaps, realignment."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from pyadept.backends.cpu.layout import as_stack, has_whole_strides
from pyadept.core.dtypes import Array, DType
from pyadept.core.errors import SingularMatrixError
from pyadept.core.operation import Plan, Stack
from pyadept.core.shape import Shape
from pyadept.core.shape_rules import broadcast_shapes

#: A box in the batch: one slice for each of its axes.
type Chunk = tuple[slice, ...]

#: A larger chunk needs more memory for its copies, and a smaller one more calls from Python.
CHUNK_BYTES = 1 << 22

#: Chunks keep together the items that share a matrix of at least this size. A smaller matrix is
#: cheaper to factor again than its items are to gather from all over memory.
MIN_SHARED_BYTES = 1024


def is_readable(array: Array, stack: Stack) -> bool:
    """Say whether a kernel can take this input as it is."""
    return array.dtype == stack.dtype and array.flags.aligned and has_whole_strides(array)


def is_writable(array: Array, stack: Stack) -> bool:
    """Say whether a kernel can write this result as it is: each matrix must be row-major."""
    first_matrix = array.reshape(stack.stacked)[(0,) * (stack.stacked.rank - 2)]
    return is_readable(array, stack) and first_matrix.flags.c_contiguous


def stage(plan: Plan, fill: Callable[..., object], is_ready: Sequence[bool]) -> Callable[..., None]:
    """Return a function that fills the results through clean copies of the operands not ready.

    `fill` takes one chunk of every operand and result, each shaped as a stack.
    """
    stacks, n_inputs, core_rank = (*plan.inputs, *plan.results), len(plan.inputs), plan.core_rank
    shapes = [stack.stacked for stack in stacks]
    awkward = [k for k, ready in enumerate(is_ready) if not ready]

    def slice_bytes(array: Array, k: int) -> int:
        return math.prod(array.shape[-core_rank:]) * stacks[k].dtype.itemsize

    def fill_through_copies(parts: Sequence[Array], copied: Sequence[int]) -> None:
        clean = list(parts)
        for k in copied:
            if k < n_inputs:
                clean[k] = clean_copy(parts[k], stacks[k].dtype, core_rank)
            else:
                clean[k] = np.empty(parts[k].shape, stacks[k].dtype)
        fill(*clean)
        for k in copied:
            if k >= n_inputs:
                parts[k][...] = clean[k]

    @np.errstate(all="ignore")
    def fill_in_chunks(*arrays: Array) -> None:
        whole = list(map(as_stack, arrays, shapes))
        large = [k for k in awkward if whole[k].size * stacks[k].dtype.itemsize > CHUNK_BYTES]
        if not large:
            fill_through_copies(whole, awkward)
            return
        # An input that is no larger than a chunk, or than one slice, is copied once for all chunks.
        copied = []
        for k in awkward:
            is_one_slice = math.prod(whole[k].shape[:-core_rank]) == 1
            if k < n_inputs and (k not in large or is_one_slice):
                whole[k] = clean_copy(whole[k], stacks[k].dtype, core_rank)
            else:
                copied.append(k)
        if not copied:
            fill(*whole)
            return

        batch = broadcast_shapes({f"x{k}": Shape(x.shape) for k, x in enumerate(whole)}, core_rank)
        matrix_bytes = slice_bytes(whole[0], 0)
        item_bytes = sum(slice_bytes(whole[k], k) for k in copied if k > 0)
        # The solvers factor the first operand, and expm takes its powers, once in each chunk.
        shared = shared_axes(whole[0], batch, core_rank) if matrix_bytes >= MIN_SHARED_BYTES else []
        for chunk in chunks_sharing(batch, shared, matrix_bytes, item_bytes):
            try:
                fill_through_copies([x[cuts_for(x, chunk, core_rank)] for x in whole], copied)
            except SingularMatrixError as error:
                raise in_whole_stack(error, whole[0], chunk, core_rank) from None

    return fill_in_chunks


def without_repeats(array: Array, core_rank: int) -> Array:
    """Undo broadcasting: cut each batch axis whose stride is zero down to size 1."""
    return array[tuple(slice(None if stride else 1) for stride in array.strides[:-core_rank])]


def clean_copy(array: Array, dtype: DType, core_rank: int) -> Array:
    """Copy a stack in row-major order. Slices that were shared stay shared."""
    if all(array.strides):
        return array.astype(dtype, order="C")
    return np.broadcast_to(without_repeats(array, core_rank).astype(dtype, order="C"), array.shape)


def shared_axes(array: Array, batch: tuple[int, ...], core_rank: int) -> list[int]:
    """Return the axes of the batch along which a stack repeats one slice."""
    own = without_repeats(array, core_rank).shape[:-core_rank]
    own = (1,) * (len(batch) - len(own)) + own
    return [axis for axis, size in enumerate(batch) if own[axis] == 1 < size]


def chunks_sharing(
    batch: tuple[int, ...],
    shared: Sequence[int],
    matrix_bytes: int,
    item_bytes: int,
    max_items: float = math.inf,
) -> Iterator[Chunk]:
    """Cover the batch with chunks that keep together the items that share a matrix.

    A chunk holds `matrix_bytes` for each matrix and `item_bytes` for each item. If one matrix has
    too many items for that, each chunk takes at least the matrix's size in them, which makes it
    cheap to factor the matrix once more.
    """
    repeats = math.prod(batch[axis] for axis in shared)
    room = max(CHUNK_BYTES, matrix_bytes)
    length = room * repeats // max(matrix_bytes + repeats * item_bytes, 1)
    order = [*(axis for axis in range(len(batch)) if axis not in shared), *shared]
    for chunk in chunks_of(
        tuple(batch[axis] for axis in order), max(int(min(length, max_items)), 1)
    ):
        yield tuple(chunk[order.index(axis)] for axis in range(len(batch)))


def chunks_of(batch: tuple[int, ...], length: int) -> Iterator[Chunk]:
    """Cover the batch with boxes of at most `length` items, whole along the inner axes."""
    cuts = []
    for size in reversed(batch):
        step = max(min(size, length), 1)
        cuts.append([slice(start, start + step) for start in range(0, max(size, 1), step)])
        length //= step
    return itertools.product(*reversed(cuts))


def cuts_for(array: Array, chunk: Chunk, core_rank: int) -> Chunk:
    """Select the slices of one operand that a chunk uses. A broadcast axis stays of size 1."""
    own = array.shape[:-core_rank]
    cuts = zip(own, chunk[len(chunk) - len(own) :], strict=True)
    return tuple(slice(None) if size == 1 else cut for size, cut in cuts)


def in_whole_stack(
    error: SingularMatrixError, array: Array, chunk: Chunk, core_rank: int
) -> SingularMatrixError:
    """Restate an error whose index counts from the corner of a chunk of `array`."""
    corner = [cut.start or 0 for cut in cuts_for(array, chunk, core_rank)]
    return type(error)(np.add(error.index, corner).tolist())
