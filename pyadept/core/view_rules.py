"""Normalising the arguments of views: index keys, and shapes that contain -1."""

import math
import operator
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Literal

from numpy.lib.array_utils import normalize_axis_tuple

from pyadept.core.errors import ShapeError
from pyadept.core.shape import Shape

#: NumPy's orders of elements: by rows, by columns, whichever is contiguous, and as in memory.
type Order = Literal["C", "F", "A", "K"]


def one_entry_per_axis(key: object, rank: int) -> list[int | slice | None]:
    """Expand an index key, so that each axis has an integer or a slice. None adds an axis.

    >>> one_entry_per_axis((..., None, 0), rank=2)
    [slice(None, None, None), None, 0]
    """
    entries = [_checked(entry) for entry in (key if isinstance(key, tuple) else (key,))]
    if entries.count(...) > 1:
        raise IndexError("An index can hold only one ellipsis (...).")
    if ... not in entries:
        entries.append(...)
    named = len(entries) - entries.count(None) - 1
    if named > rank:
        raise IndexError(f"The index names {named} axes, but there are only {rank}.")
    gap = entries.index(...)
    return entries[:gap] + [slice(None)] * (rank - named) + entries[gap + 1 :]


def _checked(entry: Any) -> Any:
    if entry is None or entry is ... or isinstance(entry, slice):
        return entry
    if not isinstance(entry, bool):  # to NumPy a bool is a mask, not a position
        try:
            return operator.index(entry)
        except TypeError:
            pass
    raise IndexError(
        f"A view takes integers, slices, None and ..., not a {type(entry).__name__}. "
        "Masks and arrays of indices make a copy, and need a tensor on the CPU."
    )


def as_axes(axis: Any) -> tuple[int, ...]:
    """Return one axis, or a sequence of them, as a tuple."""
    if type(axis) is int:
        return (axis,)
    return tuple(map(operator.index, axis if isinstance(axis, Sequence) else [axis]))


def squeezing_key(shape: Shape, axis: int | Sequence[int] | None) -> tuple[int | slice, ...]:
    """Return the index key that drops these axes of size 1, or all such axes.

    >>> squeezing_key(Shape(1, 3), None)
    (0, slice(None, None, None))
    """
    if axis is None:
        return tuple([0 if size == 1 else slice(None) for size in shape])
    axes = as_axes(axis)
    key = key_for_axes(shape.rank, axes, 0)
    for k in axes:
        if shape[k] != 1:
            raise ShapeError(f"Only an axis of size 1 can go, but axis {k} of {shape} is not one.")
    return key


@lru_cache  # checking axes costs more than making the view
def key_for_axes[Entry](
    rank: int, axes: tuple[int, ...], entry: Entry
) -> tuple[Entry | slice, ...]:
    """Return the index key that has `entry` at these axes, and takes the whole of the others.

    >>> key_for_axes(2, (-1,), None)
    (slice(None, None, None), None)
    """
    chosen = normalize_axis_tuple(axes, rank)
    return tuple(entry if axis in chosen else slice(None) for axis in range(rank))


def reshaped(shape: Shape, requested: int | Iterable[int]) -> Shape:
    """Return the requested shape with its -1 filled in, if it holds as many elements as `shape`.

    >>> reshaped(Shape(2, 6), (3, -1))
    Shape(3, 4)
    """
    asked = tuple(
        map(operator.index, requested if isinstance(requested, Iterable) else [requested])
    )
    known = math.prod(size for size in asked if size != -1)
    fill = shape.numel // known if asked.count(-1) == 1 and known > 0 else -1
    sizes = [fill if size == -1 else size for size in asked]
    if any(size < 0 for size in sizes) or math.prod(sizes) != shape.numel:
        raise ShapeError(
            f"The {shape.numel} elements of shape {tuple(shape)} do not fill the shape {asked}. "
            "The sizes must have the same product; one of them may be -1, to be worked out."
        )
    return Shape(sizes)
