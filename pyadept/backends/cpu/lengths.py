"""Lets one routine serve batches of many lengths.

A *free axis* is one whose size a routine takes from its arrays at each call. Its sizes fall into
*classes*: 9 to 16, 17 to 32, 33 to 64, and so on. A routine is prepared for the least size in the
class, whichever came first. So the choice of kernel suits the length within a factor of two, and
never depends on earlier calls.

Each axis has a *limit*, above which its size is free. That is FIXED if it never is.
"""

from collections.abc import Sequence
from itertools import chain, islice

from pyadept.core.dtypes import Array
from pyadept.core.operation import Operation, Stack
from pyadept_ext.cache import FIXED, MAX_SHORT, MAX_TABULATED, least_in_class

#: Larger matrices take longer than their planning, and their kernel depends on the exact count.
MAX_SIDE = 64


def find_limits(operation: Operation, given: Sequence[Stack], new: Sequence[Stack] = ()) -> bytes:
    """Return the limit of each axis of the `given` arrays, or nothing if no size is above its own.

    The answer is kept for all shapes in the same classes, so every bound here is a power of two.
    """
    limits = bytes(chain(*_limits(operation, [*given, *new])[: len(given)]))
    sizes = chain(*(stack.shape for stack in given))
    return limits if any(map(_is_free, sizes, limits)) else b""


def cut_to_least(arrays: Sequence[Array], limits: bytes) -> Sequence[Array]:
    """Cut each free axis down to the least size in its class: (700, 3, 3) becomes (513, 3, 3)."""
    if not limits:
        return arrays
    remaining, corners = iter(limits), []
    for array in arrays:
        axes = zip(array.shape, islice(remaining, array.ndim), strict=True)
        cuts = [slice(least_in_class(n) if _is_free(n, limit) else n) for n, limit in axes]
        corners.append(array[tuple(cuts)] if cuts else array)
    return corners


def result_shapes(
    operation: Operation, inputs: Sequence[Stack], results: Sequence[Stack]
) -> list[tuple[int, ...]]:
    """Return each result's shape, with ~k in place of a free size that equals that of axis k.

    The axes are numbered through all the inputs. So (3, 3) @ (700, 3, 3) gives (~2, 3, 3).
    """
    limits = _limits(operation, [*inputs, *results])
    axes = zip(chain(*(stack.shape for stack in inputs)), chain(*limits), strict=False)
    sources = {size: ~k for k, (size, limit) in enumerate(axes) if _is_free(size, limit)}
    return [
        tuple(
            sources[size] if _is_free(size, limit) else size
            for size, limit in zip(stack.shape, own, strict=True)
        )
        for stack, own in zip(results, limits[len(inputs) :], strict=True)
    ]


def _is_free(size: int, limit: int) -> bool:
    return limit != FIXED and size > limit


def _limits(operation: Operation, stacks: Sequence[Stack]) -> list[list[int]]:
    """Return the limits of each stack. The batch axes are free, and a thin matrix's long side."""
    matrices = [stack.stacked[-2:] for stack in stacks]
    thickness, length = max(map(min, matrices)), max(map(max, matrices))
    is_thin = operation.free_axes == "batch and long sides" and thickness <= MAX_TABULATED
    is_empty = any(0 in stack.shape for stack in stacks)
    if operation.free_axes == "none" or is_empty or (length > MAX_SIDE and not is_thin):
        return [[FIXED] * stack.shape.rank for stack in stacks]

    # Only a batch has tables built for it, so a single product's side is free sooner.
    is_single = thickness <= MAX_SHORT and all(stack.stacked.rank == 2 for stack in stacks)
    long_above = MAX_SHORT if is_single else MAX_TABULATED
    limits = []
    for stack, matrix in zip(stacks, matrices, strict=True):
        rank = _batch_rank(stack)
        in_matrix = long_above if is_thin and max(matrix) > long_above else FIXED
        limits.append([MAX_SHORT] * rank + [in_matrix] * (stack.shape.rank - rank))
    return limits


def _batch_rank(stack: Stack) -> int:
    """Count the axes of the caller's shape that come before its matrix, vector or number."""
    in_use = [axis for axis, size in enumerate(stack.shape) if size != 1]
    n_sides = 2 - stack.stacked[-2:].count(1)
    return in_use[-n_sides] if n_sides else stack.shape.rank
