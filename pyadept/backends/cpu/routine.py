"""Routine: an operation made ready for operands of one layout, and the ways to make one."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyadept.backends.cpu.isa import matmul
from pyadept.backends.cpu.layout import as_stack, indexer_of
from pyadept.backends.cpu.threads import share, working_alone
from pyadept.core.batch import BatchIterator
from pyadept.core.dtypes import Array, DType
from pyadept.core.errors import SingularMatrixError
from pyadept.core.indexer import Indexer
from pyadept_ext.launch import WAKE_NANOSECONDS as WAKE_NANOSECONDS


class Operand(NamedTuple):
    """A stack of matrices that a kernel can use as it is: aligned, and of the right type.

    The Indexer counts from the array's first element. A result's matrices are row-major.
    """

    dtype: DType
    indexer: Indexer

    @property
    def planes(self) -> int:
        """How many scalars one element takes."""
        return 2 if self.dtype.kind == "c" else 1

    @property
    def is_column_major(self) -> bool:
        """Whether neighbours in memory lie along a column, and not along a row."""
        return self.indexer.strides[-2] == 1 and self.indexer.strides[-1] != 1

    @property
    def transposed(self) -> "Operand":
        """The same storage, with each matrix transposed."""
        return Operand(self.dtype, self.indexer.mT)

    @property
    def lanes(self) -> int:
        """How many of its scalars fit one vector register."""
        return matmul.VECTOR_SIZE * self.planes // self.dtype.itemsize


class Routine(NamedTuple):
    """A function `fill(*inputs, *results)` that computes, and the name of its `kernel`.

    The batch may be longer than the one that it was prepared for, so `fill` must take the batch's
    shape from its arrays. Kernels and `through_numpy` do. See `lengths.py`.
    """

    kernel: str
    fill: Callable[..., object]


def operands_of(*arrays: Array) -> list[Operand]:
    """Describe ndarrays that a kernel can use as they are."""
    return [Operand(array.dtype, indexer_of(array)) for array in arrays]


def batch_of(operands: Sequence[Operand], reuse: int | None = None) -> BatchIterator:
    """Return the iterator over the operands' broadcast batch axes."""
    return BatchIterator([operand.indexer for operand in operands], reuse=reuse)


def kernel_arguments(
    operands: Sequence[Operand],
    batch: BatchIterator,
    item_nanoseconds: float,
    *,
    min_range: int = 1,
    threaded: bool = True,
) -> tuple[Any, ...]:
    """Return what every compiled Kernel takes first: operands, batch axes, and how to share them.

    `item_nanoseconds` is a rough cost of one item. It decides only how the batch is divided.
    Every range starts at a multiple of `min_range`. If that makes whole passes over the inner
    axes, such as whole chains, it still does when those axes are longer.
    """
    pairs = list(zip(operands, batch.indexers, strict=True))
    axes = [
        (k, batch.shape[k], [own.strides[k] * x.planes * (batch.shape[k] != 1) for x, own in pairs])
        for k in batch.order
    ]
    # Ranges of 16 items over axes (100, 8) are 2 passes over 1 whole axis.
    n_whole, min_passes = 0, min_range
    for _, size, _ in reversed(axes):
        if min_passes == 1 or size == 0 or min_passes % size:
            break
        n_whole, min_passes = n_whole + 1, min_passes // size
    walk = {
        "n_shared": batch.n_shared,
        "n_whole": n_whole,
        "min_passes": min_passes,
        "item_nanoseconds": item_nanoseconds,
    }
    return [*map(_in_scalars, operands)], axes, walk, share if threaded and len(batch) > 1 else None


def _in_scalars(operand: Operand) -> dict[str, int]:
    indexer, planes = operand.indexer, operand.planes
    return {
        "n_rows": indexer.shape[-2],
        "n_cols": indexer.shape[-1],
        "planes": planes,
        "row_stride": indexer.strides[-2] * planes,
        "col_stride": indexer.strides[-1] * planes,
        "batch_rank": indexer.shape.rank - 2,
        "offset": 0,  # the kernel measures these two
        "n_scalars": 0,
        "scalar": ord(_buffer_format(operand.dtype.kind, operand.dtype.itemsize // planes)),
    }


def _buffer_format(kind: str, size: int) -> str:
    """Name a scalar by its size. NumPy's letters vary: on Windows, l has 4 bytes and g has 8."""
    return ("fd" if kind in "fc" else "iq")[size == 8]


def through_numpy(
    kernel: str, operands: Sequence[Operand], function: Callable[..., object]
) -> Routine:
    """Make a Routine of a function that takes ndarrays, each shaped as a stack of matrices."""
    shapes = [operand.indexer.shape for operand in operands]

    @np.errstate(all="ignore")  # overflow gives infinity without a warning, as in the kernels
    def fill(*arrays: Array) -> None:
        function(*map(as_stack, arrays, shapes))

    return Routine(kernel, fill)


def blame_first(fill: Callable[..., object], *arrays: Array) -> None:
    """Run `fill`. If a matrix is singular, run it again on one thread, to report the first."""
    try:
        fill(*arrays)
        return
    except SingularMatrixError:
        pass
    with working_alone():
        fill(*arrays)
