"""for_each_slice: call a Python function on the matching matrices of broadcast stacks."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyadept.core.batch import BatchIterator
from pyadept.core.indexer import Indexer


class Pairing(NamedTuple):
    """One item of a batch: its `index` in the broadcast batch, and in each operand's own."""

    index: tuple[int, ...]  # type: ignore[assignment]  # hides tuple.index
    sources: tuple[tuple[int, ...], ...]


def for_each_slice(
    callback: Callable[..., object],
    *stacks: ArrayLike,
    core_rank: int = 2,
    overwrites: Collection[int] = (),
) -> None:
    """Call ``callback(pairing, *slices)`` for each item of some broadcast stacks, in order.

    No stack is expanded, and none is changed.

    Parameters
    ----------
    callback : callable
        Takes a :class:`Pairing`, which says where the slices come from, and then one read-only
        slice of each stack. To collect results, let it write to ``out[pairing.index]``.
    *stacks : array_like
        Their batch axes broadcast.
    core_rank : int
        How many of the last axes make one slice.
    overwrites : collection of int
        The positions of the stacks whose slices the callback destroys, as LAPACK does. For these
        it gets a working slice, in LAPACK's column-major order. There is one for each stack, and
        it is restored before each call, so copy what you want to keep of it.

    Examples
    --------
    Each of two vectors meets each of two others, and arrives whole although it was zeroed:

    >>> def show(pairing, u, v):
    ...     print(pairing.index, pairing.sources, u, v)
    ...     u[...] = 0
    >>> for_each_slice(show, [[[1, 2]], [[3, 4]]], [[5, 6], [7, 8]], core_rank=1, overwrites=[0])
    (0, 0) ((0, 0), (0,)) [1 2] [5 6]
    (0, 1) ((0, 0), (1,)) [1 2] [7 8]
    (1, 0) ((1, 0), (0,)) [3 4] [5 6]
    (1, 1) ((1, 0), (1,)) [3 4] [7 8]
    """
    if not set(overwrites) <= set(range(len(stacks))):
        raise ValueError(f"overwrites lists stacks from 0 to {len(stacks) - 1}, not {overwrites}.")
    arrays: list[Any] = [np.asanyarray(stack).view() for stack in stacks]
    for array in arrays:
        array.flags.writeable = False
    batch = BatchIterator([Indexer(array.shape) for array in arrays], core_rank=core_rank)
    own_batches = [array.shape[: array.ndim - core_rank] for array in arrays]
    working = {
        k: np.empty_like(arrays[k], order="F", shape=arrays[k].shape[len(own_batches[k]) :])
        for k in overwrites
    }

    for index in map(batch.coords, range(len(batch))):
        sources = tuple([index if x == batch.shape else source_of(index, x) for x in own_batches])
        slices = [array[*source, ...] for array, source in zip(arrays, sources, strict=True)]
        for k, copy in working.items():
            copy[...] = slices[k]
            slices[k] = copy
        callback(Pairing(index, sources), *slices)


def source_of(index: tuple[int, ...], own_batch: tuple[int, ...]) -> tuple[int, ...]:
    """Map an index of the broadcast batch to the index in one operand's own batch.

    >>> source_of((4, 2, 3), (1, 5))
    (0, 3)
    """
    aligned = zip(index[len(index) - len(own_batch) :], own_batch, strict=True)
    return tuple([0 if size == 1 else coord for coord, size in aligned])
