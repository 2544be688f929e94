"""Finding the items that a kernel has left as NaN, a chunk at a time, and steps to finish them."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

import numpy as np

from pyadept.backends.cpu.product import prepare_matmul
from pyadept.backends.cpu.routine import Operand, Routine, operands_of
from pyadept.backends.cpu.staging import CHUNK_BYTES, chunks_of
from pyadept.core.dtypes import Array
from pyadept.core.roots import NoPrincipalValueError
from pyadept.core.singularity import OnNoValue

#: Finishing takes about this many copies of the matrices in hand.
COPIES = 8


def find_unfinished(a: Array, result: Array) -> Iterator[Array]:
    """Yield the batch indices where the result is NaN although `a` is finite."""
    for indices in find_items(result, lambda chunk: np.isnan(result[chunk][..., 0, 0])):
        yield indices[~largest_entries(~np.isfinite(gather(a, indices)))]


def find_items(result: Array, choose: Callable[[tuple[slice, ...]], Array]) -> Iterator[Array]:
    """Yield the batch indices that `choose` marks in each chunk of the result, one in each row."""
    matrix_bytes = result.shape[-1] ** 2 * result.itemsize
    for chunk in chunks_of(result.shape[:-2], max(CHUNK_BYTES // (COPIES * matrix_bytes), 1)):
        if len(indices := np.argwhere(choose(chunk))):
            yield indices + np.array([cut.start for cut in chunk], np.intp)


def gather(stack: Array, indices: Array) -> Array:
    """Return the matrices at some batch indices as one stack, even if there is no batch axis."""
    return np.broadcast_to(stack[*indices.T], (len(indices), *stack.shape[-2:]))


def scatter(stack: Array, indices: Array, matrices: Array) -> None:
    """Write matrices to their batch indices."""
    if len(indices):
        stack[*indices.T] = matrices


def settle(result: Array, indices: Array, values: Array) -> Array:
    """Write what a method has found, and return the indices of the items that it left as NaN."""
    scatter(result, indices, values)
    return np.asarray(indices[np.isnan(values[:, 0, 0])])


def largest_entries(stack: Array) -> Array:
    """Return each matrix's largest modulus. NumPy is slow along short axes, so move those out."""
    entries = stack.reshape(len(stack), math.prod(stack.shape[1:]))
    return np.asarray(np.abs(entries.T, order="C").max(axis=0))


def products(a: Array, b: Array) -> Array:
    """Multiply two stacks of one length with our kernel."""
    result = np.empty((*a.shape[:-1], b.shape[-1]), a.dtype)
    fill_with(prepare_matmul, a, b, result)
    return result


def fill_with(prepare: Callable[..., Routine], *arrays: Array, **options: object) -> None:
    """Run another routine on clean inputs and results. Chunks are often alike, so it is kept."""
    if arrays[-1].size:
        _prepared(prepare, *operands_of(*arrays), **options).fill(*arrays)


@lru_cache(maxsize=16)
def _prepared(prepare: Callable[..., Routine], *operands: Operand, **options: object) -> Routine:
    return prepare(operands, **options)


@contextmanager
def blaming(index: Sequence[int], on_singular: OnNoValue) -> Iterator[None]:
    """Give the error about one matrix its batch index, or drop the error."""
    try:
        yield
    except NoPrincipalValueError as error:
        if on_singular == "raise":
            raise type(error)(index) from None
