"""The batch iterator: which matrices of several broadcast stacks belong together."""

import math
from collections.abc import Iterator, Sequence

from pyadept.core.indexer import Indexer, merge_axes
from pyadept.core.shape import Shape
from pyadept.core.shape_rules import broadcast_shapes


class BatchIterator:
    """Walks any number of broadcast stacks in step, without expanding any of them.

    Each operand is given by its Indexer, whose last `core_rank` axes are one slice. Item `i` is
    the storage offset of the `i`-th slice in every operand. It is computed from `i` alone, so
    threads can share the batch by taking ranges of items.

    Here two 2×2 matrices meet each of three others:

    >>> pairs = BatchIterator([Indexer((2, 1, 2, 2)), Indexer((3, 2, 2))])
    >>> pairs.shape, list(pairs)
    (Shape(2, 3), [(0, 0), (0, 4), (0, 8), (4, 0), (4, 4), (4, 8)])

    With `reuse=k`, the items that share a slice of operand `k` come one after another, in runs
    of `repeats`, so that work on that slice is done once:

    >>> pairs = BatchIterator([Indexer((2, 1, 2, 2)), Indexer((3, 2, 2))], reuse=1)
    >>> pairs.repeats, list(pairs)
    (2, [(0, 0), (4, 0), (0, 4), (4, 4), (0, 8), (4, 8)])
    """

    def __init__(
        self, operands: Sequence[Indexer], *, core_rank: int = 2, reuse: int | None = None
    ) -> None:
        if not operands or core_rank < 0:
            raise ValueError("A batch needs at least one stack, and a core_rank of 0 or more.")
        shapes = {f"operand {k}": operand.shape for k, operand in enumerate(operands)}
        for name, shape in shapes.items():
            if shape.rank < core_rank:
                raise ValueError(f"{name} has {shape}, but one slice has {core_rank} axes.")
        #: The broadcast batch shape.
        self.shape = broadcast_shapes(shapes, core_rank)
        #: For each operand, the Indexer that takes batch coordinates to the start of a slice.
        self.indexers = tuple(self._batch_axes(operand, core_rank) for operand in operands)
        axes = range(self.shape.rank)
        shared = [] if reuse is None else [k for k in axes if self.indexers[reuse].strides[k] == 0]
        #: The batch axes, from the slowest to the fastest.
        self.order = (*(k for k in axes if k not in shared), *shared)
        #: How many of the fastest axes use one slice of the reused operand again.
        self.n_shared = len(shared)
        #: How many items in a row share a slice of the reused operand.
        self.repeats = math.prod(self.shape[k] for k in shared)

    def _batch_axes(self, operand: Indexer, core_rank: int) -> Indexer:
        rank = operand.shape.rank - core_rank
        own = Indexer(operand.shape[:rank], operand.strides[:rank], operand.offset)
        return own.broadcast_to(self.shape)

    def __len__(self) -> int:
        return self.shape.numel

    def coords(self, item: int) -> tuple[int, ...]:
        """Return the batch coordinates of an item."""
        if not 0 <= item < self.shape.numel:
            raise IndexError(f"There is no item {item} in a batch of {self.shape.numel}.")
        coords = [0] * self.shape.rank
        for axis in reversed(self.order):
            item, coords[axis] = divmod(item, self.shape[axis])
        return tuple(coords)

    def __getitem__(self, item: int) -> tuple[int, ...]:
        coords = self.coords(item)
        return tuple(indexer.idxravel(coords) for indexer in self.indexers)

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        return map(self.__getitem__, range(len(self)))

    def loops(self) -> tuple[Shape, list[tuple[int, ...]]]:
        """Return the fewest nested loops that make this walk: sizes, and each operand's strides.

        This is the form in which kernels walk the batch. There is always at least one loop.

        >>> BatchIterator([Indexer((5, 6, 2, 2)), Indexer((2, 2))]).loops()
        (Shape(30), [(4,), (0,)])
        """
        axes = [(self.shape[k], tuple([x.strides[k] for x in self.indexers])) for k in self.order]
        one_item = (1, (0,) * len(self.indexers))
        sizes, steps = zip(*(merge_axes(axes) or [one_item]), strict=True)
        return Shape(sizes), list(zip(*steps, strict=True))
