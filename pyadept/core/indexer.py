"""Indexer: the map from coordinates to places in flat storage."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from numpy.lib.array_utils import normalize_axis_tuple

from pyadept.core.shape import Shape
from pyadept.core.shape_rules import check_broadcasts_to
from pyadept.core.view_rules import one_entry_per_axis, reshaped
from pyadept.drawing.stride_picture import stride_picture

#: A size, and the stride along it in each of some operands.
type Axis = tuple[int, tuple[int, ...]]


def row_major_strides(shape: Sequence[int]) -> tuple[int, ...]:
    """Return the strides that store the last axis contiguously and leave no gaps."""
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * max(shape[axis], 1)
    return tuple(strides)


def merge_axes(axes: Iterable[Axis]) -> list[Axis]:
    """Drop the axes of size 1, and join neighbours that one stride can walk in every operand.

    An outer stride of 6 only carries on where 3 steps of 2 stop, so these are 12 steps of 2:

    >>> merge_axes([(4, (6,)), (3, (2,))])
    [(12, (2,))]
    """
    merged: list[Axis] = []
    for size, strides in axes:
        if size != 1:
            carries_on = merged and merged[-1][1] == tuple([size * step for step in strides])
            outer_size = merged.pop()[0] if carries_on else 1
            merged.append((outer_size * size, strides))
    return merged


def _from_start(coord: int, axis: int, size: int) -> int:
    if not -size <= coord < size:
        raise IndexError(f"Index {coord} is outside axis {axis}, whose size is {size}.")
    return coord % size


@dataclass(frozen=True, slots=True, init=False)
class Indexer:
    """Finds element ``coords`` at ``offset + sum(coords[k] * strides[k])``.

    Strides and offsets count elements, not bytes. A view is another Indexer on the same storage.

    >>> indexer = Indexer((2, 3))
    >>> indexer.strides, indexer.idxravel((1, 2)), indexer.idxunravel(5)
    ((3, 1), 5, (1, 2))
    >>> indexer.broadcast_to((4, 2, 3)).strides
    (0, 3, 1)
    >>> indexer[1, ::-1]
    Indexer(shape=Shape(3), strides=(-1,), offset=5)
    """

    shape: Shape
    strides: tuple[int, ...]
    offset: int

    def __init__(
        self, shape: Iterable[int], strides: Iterable[int] | None = None, offset: int = 0
    ) -> None:
        shape = shape if isinstance(shape, Shape) else Shape(shape)
        steps = row_major_strides(shape) if strides is None else tuple(map(operator.index, strides))
        if len(steps) != shape.rank:
            raise ValueError(f"{shape} needs one stride for each axis, but got {steps}.")
        object.__setattr__(self, "shape", shape)
        object.__setattr__(self, "strides", steps)
        object.__setattr__(self, "offset", operator.index(offset))

    def __reduce__(self) -> tuple[object, ...]:
        # Loading goes through __init__, so a damaged pickle is checked like any other input.
        return Indexer, (tuple(self.shape), self.strides, self.offset)

    def _repr_html_(self) -> str:
        return str(stride_picture(self.shape, self.strides, self.offset, self.idxravel))

    @property
    def span(self) -> range:
        """The offsets from the lowest that this Indexer reaches to the highest."""
        if 0 in self.shape:
            return range(self.offset, self.offset)
        lowest = highest = self.offset
        for size, stride in zip(self.shape, self.strides, strict=True):
            if stride < 0:
                lowest += (size - 1) * stride
            else:
                highest += (size - 1) * stride
        return range(lowest, highest + 1)

    def check_inside(self, storage_size: int) -> None:
        """Raise a ValueError unless every element lies in a storage of this size."""
        span = self.span
        if span and (span.start < 0 or span.stop > storage_size):
            raise ValueError(
                f"{self} reaches offsets {span.start} to {span.stop - 1}, "
                f"outside a storage of {storage_size} elements."
            )

    def idxravel(self, coords: Sequence[int]) -> int:
        """Return the storage offset of the element at `coords`. Negatives count from the end."""
        if len(coords) != self.shape.rank:
            raise IndexError(f"{self.shape} needs {self.shape.rank} coordinates, got {coords}.")
        offset = self.offset
        for axis, (size, stride) in enumerate(zip(self.shape, self.strides, strict=True)):
            offset += _from_start(operator.index(coords[axis]), axis, size) * stride
        return offset

    def idxunravel(self, offset: int) -> tuple[int, ...]:
        """Return coordinates that `idxravel` maps to `offset`, with 0 on broadcast axes."""
        coords = self._find(operator.index(offset))
        if coords is None:
            raise IndexError(f"No element of {self} is stored at offset {offset}.")
        return coords

    def _find(self, offset: int) -> tuple[int, ...] | None:
        span = self.span
        if offset not in span:
            return None
        if span.stop - span.start == 1:
            return (0,) * self.shape.rank
        # Settle the longest stride first. Unless the axes interleave, that leaves one candidate.
        axis = max(range(self.shape.rank), key=lambda k: abs(self.strides[k]))
        stride = self.strides[axis]
        others = self.strides[:axis] + self.strides[axis + 1 :]
        rest = Indexer(self.shape.remove_dim(axis), others, self.offset)
        low, high = sorted((offset - end) // stride for end in (rest.span[0], rest.span[-1]))
        for coord in range(max(low, 0), min(high + 1, self.shape[axis])):
            found = rest._find(offset - coord * stride)
            if found is not None:
                return (*found[:axis], coord, *found[axis:])
        return None

    def __getitem__(self, key: object) -> "Indexer":
        """Index with integers, slices, None and ``...``, as NumPy does.

        A start moves the offset, a step multiplies the stride, and an integer drops its axis.
        """
        shape, strides, offset = [], [], self.offset
        axes = iter(range(self.shape.rank))
        for entry in one_entry_per_axis(key, self.shape.rank):
            if entry is None:
                shape.append(1)
                strides.append(0)
                continue
            axis = next(axes)
            if isinstance(entry, slice):
                kept = range(self.shape[axis])[entry] or range(0)
                offset += kept.start * self.strides[axis]
                shape.append(len(kept))
                strides.append(kept.step * self.strides[axis])
            else:
                offset += _from_start(entry, axis, self.shape[axis]) * self.strides[axis]
        return Indexer(shape, strides, offset)

    def permute(self, axes: Sequence[int]) -> "Indexer":
        """Reorder the axes, by reordering their sizes and strides.

        >>> Indexer((2, 3)).permute((1, 0))
        Indexer(shape=Shape(3, 2), strides=(1, 3), offset=0)
        """
        order = normalize_axis_tuple(tuple(axes), self.shape.rank, "axes")
        if len(order) != self.shape.rank:
            raise ValueError(f"axes must name every axis of {self.shape}, but is {tuple(axes)}.")
        return Indexer(
            [self.shape[k] for k in order], [self.strides[k] for k in order], self.offset
        )

    @property
    def mT(self) -> "Indexer":
        """The transpose of each matrix: the last two axes are exchanged."""
        return self.permute((*range(self.shape.rank - 2), -1, -2))

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> "Indexer":
        """Replace two axes with a last one that steps along both, so its stride is their sum.

        >>> Indexer((3, 4)).diagonal(offset=1)
        Indexer(shape=Shape(3), strides=(5,), offset=1)
        """
        pair = normalize_axis_tuple((axis1, axis2), self.shape.rank)
        stack = self.permute([*(k for k in range(self.shape.rank) if k not in pair), *pair])
        corner = stack[..., max(-offset, 0) :, max(offset, 0) :]
        return Indexer(
            (*corner.shape[:-2], min(corner.shape[-2:])),
            (*corner.strides[:-2], sum(corner.strides[-2:])),
            corner.offset,
        )

    def reshape(self, shape: int | Iterable[int]) -> "Indexer":
        """Return an Indexer for the same elements under another shape. One size may be -1.

        Raises a ValueError if no strides can do that, as after most transposes.

        >>> Indexer((4, 6))[:, ::2].reshape((-1, 2))
        Indexer(shape=Shape(6, 2), strides=(4, 2), offset=0)
        """
        target = reshaped(self.shape, shape)
        if target.numel == 0:
            return Indexer(target, None, self.offset)
        # From the last axis to the first, cut the new axes out of evenly spaced runs.
        runs = merge_axes(zip(self.shape, zip(self.strides), strict=True))
        strides: list[int] = []
        remaining, stride = 1, 1
        for size in reversed(target):
            if remaining == 1 and size != 1:
                remaining, (stride,) = runs.pop()
            if remaining % size:
                raise ValueError(f"No strides give {self} the shape {tuple(target)}: copy first.")
            strides.insert(0, stride)
            remaining, stride = remaining // size, stride * size
        return Indexer(target, strides, self.offset)

    def broadcast_to(self, shape: Iterable[int]) -> "Indexer":
        """Broadcast to a shape. New and size-1 axes get stride zero, which repeats elements."""
        shape = Shape(shape)
        check_broadcasts_to(self.shape, shape)
        kept = [
            0 if size == 1 else step for size, step in zip(self.shape, self.strides, strict=True)
        ]
        return Indexer(shape, [0] * (shape.rank - self.shape.rank) + kept, self.offset)

    def with_unit_axes(self, shape: Shape) -> "Indexer":
        """View as `shape`, which differs from this one only by axes of size 1."""
        steps = (step for size, step in zip(self.shape, self.strides, strict=True) if size != 1)
        return Indexer(shape, [0 if size == 1 else next(steps) for size in shape], self.offset)
