"""DeviceTensor: what a device must provide for a Tensor to live on it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from numpy.lib.array_utils import normalize_axis_index

from pyadept.core.dtypes import Array, DType
from pyadept.core.indexer import Indexer
from pyadept.core.operation import Operation
from pyadept.core.properties import Device, TensorProperties
from pyadept.core.shape import Shape
from pyadept.core.view_rules import Order, reshaped

DLPACK_HOST = (1, 0)  # kDLCPU in dlpack.h, and the device's number


class DeviceTensor(ABC):
    """Flat storage on one device, and an Indexer into it. A Tensor is a handle to one of these."""

    __slots__ = ()

    device: ClassVar[Device]

    @property
    @abstractmethod
    def dtype(self) -> DType:
        """The element type."""

    @property
    @abstractmethod
    def indexer(self) -> Indexer:
        """Where each element is in the storage."""

    @property
    def shape(self) -> Shape:
        """The sizes of the axes."""
        return self.indexer.shape

    @property
    def rank(self) -> int:
        """The number of axes."""
        return self.shape.rank

    @property
    def properties(self) -> TensorProperties:
        """The shape, device and element type."""
        return TensorProperties(self.shape, self.device, self.dtype)

    @classmethod
    @abstractmethod
    def from_numpy(cls, array: Array) -> Self:
        """Bring a host array to this device. Only the CPU shares its memory."""

    @abstractmethod
    def to_numpy(self) -> Array:
        """Bring the elements to the host. Only the CPU shares its memory."""

    def host_memory(self, needed_by: str) -> Array:
        """Return an ndarray on this very storage, for work that only NumPy can do."""
        raise TypeError(
            f"{needed_by} needs a tensor on the CPU, but this one is on {self.device}. "
            "Move it with x.to_device('cpu')."
        )

    @classmethod
    @abstractmethod
    def from_foreign(cls, source: Any, /) -> Self:
        """Share the memory of another library's array, which is already on this device."""

    @abstractmethod
    def __dlpack__(self, **options: Any) -> Any:
        """Export the memory as a DLPack capsule, or a copy where `exports_a_copy` says so."""

    @abstractmethod
    def __dlpack_device__(self) -> tuple[int, int]:
        """Return DLPack's code for the kind of device, and the device's number."""

    @abstractmethod
    def view(self, indexer: Indexer) -> Self:
        """Look at the same storage through another Indexer, which must stay inside it."""

    def index(self, key: Any) -> Self:
        """Return the view that integers, slices, None and ``...`` select."""
        return self.view(self.indexer[key])

    def permute(self, axes: Sequence[int]) -> Self:
        """Return a view with the axes in another order."""
        return self.view(self.indexer.permute(axes))

    def swap_axes(self, first: int, second: int) -> Self:
        """Return a view with two axes exchanged."""
        axes = list(range(self.rank))
        first, second = (normalize_axis_index(axis, self.rank) for axis in (first, second))
        axes[first], axes[second] = axes[second], axes[first]
        return self.permute(axes)

    def diagonal(self, offset: int, axis1: int, axis2: int) -> Self:
        """Return a view of the diagonals of the matrices that lie along two axes."""
        return self.view(self.indexer.diagonal(offset, axis1, axis2))

    def broadcast_to(self, shape: Sequence[int]) -> Self:
        """Return a view that repeats the elements along new and size-1 axes."""
        return self.view(self.indexer.broadcast_to(shape))

    def reshape(self, shape: int | Sequence[int], copy: bool | None = None) -> Self:
        """Return a view under another shape, or a copy if no strides fit and `copy` allows."""
        target = reshaped(self.shape, shape)
        if not copy:
            try:
                return self.view(self.indexer.reshape(target))
            except ValueError:
                if copy is False:
                    raise
        return self.astype(self.dtype).reshape(target, copy=False)

    def ravel(self, order: Order, copy: bool = False) -> Self:
        """Return the elements as a contiguous vector: a view if possible, unless `copy` is set."""
        if order not in ("C", "F"):
            raise ValueError(f"On {self.device} the order must be 'C' or 'F', not {order!r}.")
        ordered = self if order == "C" else self.permute(range(self.rank)[::-1])
        flat = ordered.reshape(-1, copy or None)
        return flat if flat.indexer.strides == (1,) else flat.astype(flat.dtype)

    @abstractmethod
    def assign(self, source: Self, /) -> None:
        """Copy `source`, broadcast and cast, into this tensor. The two may overlap."""

    def assign_at(self, key: Any, source: Self) -> None:
        """Copy `source` into the part that `key` selects."""
        self.index(key).assign(source)

    @abstractmethod
    def astype(self, dtype: DType) -> Self:
        """Return a contiguous copy of the given type."""

    @abstractmethod
    def elementwise(self, name: str, *operands: Self | complex, out: Self | None = None) -> Self:
        """Apply the NumPy ufunc of this name, with NumPy's broadcasting and promotion.

        `operands` lists all of them, in order; `self` only selects the device.
        """

    @classmethod
    @abstractmethod
    def compute(
        cls, operation: Operation, inputs: Sequence[Self], out: Self | None = None
    ) -> tuple[Self, ...]:
        """Run a matrix function as `operation.plan` describes, and return its results.

        `out` receives the only result. It may have any layout and may overlap an input.
        """


def exports_a_copy(shape: Sequence[int], strides: Sequence[int], copy: bool | None) -> bool:
    """Say whether a DLPack export has to copy, or raise a BufferError if that is forbidden.

    DLPack allows negative strides, but PyTorch aborts the process when it is given one. On an
    axis that is never stepped along, the exporter drops the sign instead of copying.
    """
    axes = zip(shape, strides, strict=True)
    runs_backwards = 0 not in shape and any(size > 1 and stride < 0 for size, stride in axes)
    if runs_backwards and copy is False:
        raise BufferError("A reversed view needs a copy to be exported, but copy=False.")
    return runs_backwards or bool(copy)
