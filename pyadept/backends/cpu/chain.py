"""Running products: a batch of products taken in order, where one factor is the last result.

Each product is a *link*. Stacks are arranged so that their chains run along axis −3.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from pyadept.backends.cpu.layout import as_stack
from pyadept.backends.cpu.product import library_for, prepare_tiles
from pyadept.backends.cpu.routine import Operand, Routine, operands_of, through_numpy
from pyadept.backends.cpu.staging import CHUNK_BYTES, chunks_of, clean_copy, cuts_for
from pyadept.backends.cpu.threads import get_num_threads
from pyadept.core.dtypes import Array
from pyadept.core.indexer import Indexer

#: Chains that take turns read longer stretches of memory, but their states must stay in the cache.
MAX_CHAINS_IN_TURNS = 128


def prepare_cumulative_matmul(operands: Sequence[Operand], axis: int, side: str) -> Routine:
    """Prepare the running products of `a`, or of `a` and an initial state."""
    rank = operands[-1].indexer.shape.rank
    position = rank + (axis if axis < 0 else axis - operands[0].indexer.shape.rank)
    order = (*(k for k in range(rank - 2) if k != position), position, rank - 2, rank - 1)
    full = [x.indexer[(None,) * (rank - x.indexer.shape.rank)] for x in operands]
    arranged = [Operand(x.dtype, y.permute(order)) for x, y in zip(operands, full, strict=True)]
    if len(operands) == 2:
        routine = _prepare_from_first_factor(arranged, side)
    elif operands[0].dtype == operands[-1].dtype:
        routine = _prepare_from_state(arranged, side)
    else:
        prepare_chunk = lru_cache(8)(partial(_prepare_from_state, side=side))
        routine = Routine("chunks", partial(_cast_in_chunks, prepare_chunk))
    shapes = [indexer.shape for indexer in full]

    def fill(*arrays: Array) -> None:
        routine.fill(*[x.transpose(order) for x in map(as_stack, arrays, shapes)])

    return Routine(routine.kernel, fill)


def prepare_recurrence(operands: Sequence[Operand], backwards: bool) -> Routine:
    """Prepare x[k + 1] = a[k]·x[k] + u[k + 1] from x[0] = u[0], or the same from the other end."""
    in_order = ..., slice(None, None, -1 if backwards else 1), slice(None), slice(None)
    a, _, x = (Operand(each.dtype, each.indexer[in_order]) for each in operands)
    links = _prepare_links([a, *_ends_of(x)], "left", accumulates=True)

    def fill(a: Array, u: Array, x: Array) -> None:
        x[...] = u
        links.fill(a[in_order], *_ends(x[in_order]))

    return Routine(links.kernel, fill)


def _ends[Sliceable: (Array, Indexer)](states: Sliceable) -> tuple[Sliceable, Sliceable]:
    """Return the state before each link, and the one after it."""
    return states[..., :-1, :, :], states[..., 1:, :, :]


def _ends_of(states: Operand) -> list[Operand]:
    return [Operand(states.dtype, indexer) for indexer in _ends(states.indexer)]


def _prepare_from_first_factor(operands: Sequence[Operand], side: str) -> Routine:
    a, products = operands
    links = _prepare_links([_ends_of(a)[1], *_ends_of(products)], side)

    def fill(a: Array, products: Array) -> None:
        products[..., 0, :, :] = a[..., 0, :, :]
        links.fill(a[..., 1:, :, :], *_ends(products))

    return Routine(links.kernel, fill)


def _prepare_from_state(operands: Sequence[Operand], side: str) -> Routine:
    a, initial, states = operands
    first_a, first_state = (Operand(x.dtype, x.indexer[..., :1, :, :]) for x in (a, states))
    first = _prepare_links([first_a, initial, first_state], side)
    links = _prepare_links([_ends_of(a)[1], *_ends_of(states)], side)

    def fill(a: Array, initial: Array, states: Array) -> None:
        first.fill(a[..., :1, :, :], initial, states[..., :1, :, :])
        links.fill(a[..., 1:, :, :], *_ends(states))

    return Routine(first.kernel, fill)


def _cast_in_chunks(prepare: Callable[..., Routine], a: Array, initial: Array, x: Array) -> None:
    """Cast `a` a chunk at a time. Where that cuts a chain, it goes on from its last state."""
    for cuts in chunks_of(a.shape[:-2], max(CHUNK_BYTES // (a.shape[-1] ** 2 * x.itemsize), 1)):
        *chains, steps = cuts_for(a, cuts, 2)
        if steps.start:
            start = x[(*chains, slice(steps.start - 1, steps.start))]
        else:
            start = initial[cuts_for(initial, (*chains, steps), 2)]
        arrays = clean_copy(a[cuts], x.dtype, 2), start, x[(*chains, steps)]
        prepare(tuple(operands_of(*arrays))).fill(*arrays)


def _prepare_links(operands: Sequence[Operand], side: str, accumulates: bool = False) -> Routine:
    """Prepare after = a·before, or before·a, link by link. If it `accumulates`, add to `after`."""
    a, before, after = (  # `fill` gets views, so each Indexer must count from its own start
        Operand(x.dtype, Indexer(x.indexer.shape, x.indexer.strides)) for x in operands
    )
    length, is_left = after.indexer.shape[-3], side == "left"
    if length == 0:
        return Routine("none", lambda *arrays: None)
    links = [a, before, after] if is_left else [before, a, after]
    if library := library_for(links, is_chain=True):
        routine = through_numpy(library, links, partial(_multiply_in_order, accumulates))
    else:
        if after.indexer.shape[-1 if is_left else -2] == 1 and a.is_column_major:
            # As xᵀ·aᵀ or aᵀ·xᵀ, a product with a vector runs along the memory of `a`.
            links, is_left = [x.transposed for x in (links[1], links[0], after)], not is_left
        if _lies_step_by_step(a, after):
            routine = _prepare_in_turns(links, accumulates)
        else:
            routine = prepare_tiles(links, 1, length, accumulates)
    if is_left:
        return routine
    return Routine(routine.kernel, lambda a, before, after: routine.fill(before, a, after))


def _lies_step_by_step(a: Operand, after: Operand) -> bool:
    """Say whether the chains along axis −4 lie closer in `a` than the steps of one chain."""
    if after.indexer.shape.rank < 4 or after.indexer.shape[-4] == 1:
        return False
    strides = a.indexer.broadcast_to((*after.indexer.shape[:-2], *a.indexer.shape[-2:])).strides
    return abs(strides[-4]) < abs(strides[-3])


def _prepare_in_turns(links: Sequence[Operand], accumulates: bool) -> Routine:
    """Move groups of chains a step at a time, which reads their factors in the order of memory."""
    (n_chains, length), n_threads = links[-1].indexer.shape[-4:-2], get_num_threads()

    # The kernel is prepared for one group, and finds the true groups in its arrays.
    group = []
    for dtype, indexer in links:
        rank = indexer.shape.rank
        swapped = (*range(rank - 4), rank - 3, rank - 4, rank - 2, rank - 1)
        one = indexer.permute(swapped)[..., None, :, :, :, :] if rank > 3 else indexer[:, None]
        group.append(Operand(dtype, one))
    name, kernel = prepare_tiles(group, n_chains, length, accumulates)

    def fill(*arrays: Array) -> None:
        n_chains = arrays[-1].shape[-4]
        n_groups = n_threads * math.ceil(n_chains / (n_threads * MAX_CHAINS_IN_TURNS))
        size = max(n_chains // n_groups, 1)
        n_left = n_chains % size  # these few make a last, small group
        for start, stop, width in (0, n_chains - n_left, size), (-n_left, n_chains, n_left):
            if width:
                kernel.n_chains = width  # type: ignore[attr-defined]
                kernel(*[_in_groups(x, slice(start, stop), width) for x in arrays])

    return Routine(name, fill)


def _in_groups(stack: Array, chains: slice, width: int) -> Array:
    """Split the axis of the chains in two, which go before and after that of the steps."""
    if stack.ndim == 3 or stack.shape[-4] == 1:
        return stack[..., None, :, :]
    stack = stack[..., chains, :, :, :]
    return stack.reshape(*stack.shape[:-4], -1, width, *stack.shape[-3:]).swapaxes(-4, -3)


def _multiply_in_order(accumulates: bool, left: Array, right: Array, products: Array) -> None:
    for k in range(products.shape[-3]):
        if accumulates:
            products[..., k, :, :] += left[..., k, :, :] @ right[..., k, :, :]
        else:
            np.matmul(left[..., k, :, :], right[..., k, :, :], out=products[..., k, :, :])
