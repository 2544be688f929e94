"""CpuTensor: the DeviceTensor whose storage is an ndarray."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy import ndarray, nditer
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from pyadept.backends.contract import DeviceTensor, exports_a_copy
from pyadept.backends.cpu.executor import compute_on_arrays
from pyadept.backends.cpu.layout import indexer_of
from pyadept.core.dtypes import Array, DType
from pyadept.core.indexer import Indexer
from pyadept.core.operation import Operation
from pyadept.core.properties import Device
from pyadept.core.shape import Shape
from pyadept.core.shape_rules import elementwise_shape
from pyadept.core.view_rules import Order, reshaped

_KEEP_AXES: Any = ("multi_index", "zerosize_ok")


class CpuTensor(DeviceTensor):
    """Holds an ndarray, and derives the Indexer on demand so that calls stay cheap.

    NumPy has the Indexer's rules for views in compiled form, so the views here ask NumPy.
    Tests hold the two together. When NumPy refuses a shape, the library's own rule says why.
    """

    __slots__ = ("array",)

    device = Device.CPU

    def __init__(self, array: Array) -> None:
        self.array = array

    @property
    def dtype(self) -> DType:
        return self.array.dtype

    @property
    def shape(self) -> Shape:
        return tuple.__new__(Shape, self.array.shape)  # NumPy has checked the sizes

    @property
    def rank(self) -> int:
        return self.array.ndim

    @property
    def indexer(self) -> Indexer:
        return indexer_of(self.array, _place_in_storage(self.array)[0])

    @classmethod
    def from_numpy(cls, array: Array) -> Self:
        return cls(array)

    def to_numpy(self) -> Array:
        return self.array

    def host_memory(self, needed_by: str) -> Array:
        return self.array

    @classmethod
    def from_foreign(cls, source: Any, /) -> Self:
        return cls(np.from_dlpack(source))

    def __dlpack__(self, **options: Any) -> Any:
        array = self.array
        if min(array.strides, default=0) < 0:
            if exports_a_copy(array.shape, array.strides, options.get("copy")):
                options["copy"] = True
            else:
                array = as_strided(array, strides=[abs(stride) for stride in array.strides])
        return array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.array.__dlpack_device__()

    def view(self, indexer: Indexer) -> Self:
        offset, storage_size = _place_in_storage(self.array)
        indexer.check_inside(storage_size)
        itemsize = self.array.itemsize
        # as_strided keeps the first element, so one stride first steps to the view's own.
        start = as_strided(self.array, (2,), ((indexer.offset - offset) * itemsize,))[1:]
        strides = [stride * itemsize for stride in indexer.strides]
        has_pointers = _owner(self.array).dtype.hasobject  # in the other fields of a record
        return type(self)(as_strided(start, indexer.shape, strides, writeable=not has_pointers))

    def index(self, key: Any) -> Self:
        """Index as NumPy does. Masks and arrays of indices give a copy, and the rest a view."""
        part = self.array[key]
        if type(part) is not ndarray:  # an ellipsis makes NumPy return a view, not a number
            part = self.array[(*key, ...) if isinstance(key, tuple) else (key, ...)]
        return type(self)(part)

    def permute(self, axes: Sequence[int]) -> Self:
        return type(self)(self.array.transpose(axes))

    def swap_axes(self, first: int, second: int) -> Self:
        return type(self)(self.array.swapaxes(first, second))

    def diagonal(self, offset: int, axis1: int, axis2: int) -> Self:
        return type(self)(self.array.diagonal(offset, axis1, axis2))

    def broadcast_to(self, shape: Sequence[int]) -> Self:
        # np.broadcast_to takes its view from this iterator too, but at three times the cost.
        try:
            (view,) = nditer(self.array, _KEEP_AXES, None, None, "C", "no", None, shape).itviews
            if view.shape == shape:
                return type(self)(view)
        except ValueError:
            pass  # the Indexer says why
        target = self.indexer.broadcast_to(shape).shape
        return type(self)(np.broadcast_to(self.array, target))

    def reshape(self, shape: int | Sequence[int], copy: bool | None = None) -> Self:
        try:
            if copy is None:  # passing a keyword triples NumPy's time
                return type(self)(self.array.reshape(shape))
            return type(self)(self.array.reshape(shape, copy=copy))
        except ValueError as error:
            refusal = error
        reshaped(self.shape, shape)
        raise refusal

    def ravel(self, order: Order, copy: bool = False) -> Self:
        return type(self)(self.array.flatten(order) if copy else self.array.ravel(order))

    def assign(self, source: Self, /) -> None:
        self.assign_at(..., source)

    def assign_at(self, key: Any, source: Self) -> None:
        self.array[key] = source.array

    def astype(self, dtype: DType) -> Self:
        return type(self)(self.array.astype(dtype, order="C"))

    def elementwise(self, name: str, *operands: Self | complex, out: Self | None = None) -> Self:
        arrays = [x.array if type(x) is CpuTensor else x for x in operands]
        try:
            result = getattr(np, name)(*arrays, out=None if out is None else out.array)
            return type(self)(np.asarray(result))
        except ValueError as error:
            refusal = error
        elementwise_shape(
            *[np.asarray(x).shape for x in arrays], out=None if out is None else out.shape
        )
        raise refusal

    @classmethod
    def compute(
        cls, operation: Operation, inputs: Sequence[Self], out: Self | None = None
    ) -> tuple[Self, ...]:
        arrays = [operand.array for operand in inputs]
        results = compute_on_arrays(operation, arrays, None if out is None else out.array)
        return tuple(map(cls, results))


def _owner(array: Array) -> Array:
    """Return the last ndarray in the chain of bases. Its memory is the array's storage."""
    owner, base = array, array.base
    while base is not None:
        if isinstance(base, ndarray):
            owner = base
        base = getattr(base, "base", None)
    return owner


def _place_in_storage(array: Array) -> tuple[int, int]:
    """Return the offset of the array's first element in its storage, and the storage's size."""
    owner = _owner(array)
    if owner.size == 0:
        return 0, 0
    low, high = byte_bounds(owner)
    first = array.__array_interface__["data"][0]
    offset = (first - low) // array.itemsize
    return offset, offset + (high - first) // array.itemsize
