"""CudaTensor: the DeviceTensor whose storage is on the GPU."""

from collections.abc import Sequence
from typing import Any, Self

from pyadept.backends.contract import DeviceTensor
from pyadept.backends.cuda import exchange
from pyadept.backends.cuda.array import DeviceArray
from pyadept.backends.cuda.elementwise import apply_ufunc, assign, copy_of, from_host, to_host
from pyadept.backends.cuda.executor import compute_on_device
from pyadept.core.dtypes import Array, DType
from pyadept.core.indexer import Indexer
from pyadept.core.operation import Operation
from pyadept.core.properties import Device


class CudaTensor(DeviceTensor):
    """Holds a DeviceArray. Its methods queue work on the GPU, and only transfers wait for it."""

    __slots__ = ("array",)

    device = Device.CUDA

    def __init__(self, array: DeviceArray) -> None:
        self.array = array

    @property
    def dtype(self) -> DType:
        return self.array.dtype

    @property
    def indexer(self) -> Indexer:
        return self.array.indexer

    @classmethod
    def from_numpy(cls, array: Array) -> Self:
        return cls(from_host(array))

    def to_numpy(self) -> Array:
        return to_host(self.array)

    @classmethod
    def from_foreign(cls, source: Any, /) -> Self:
        return cls(exchange.import_array(source))

    def __dlpack__(self, **options: Any) -> Any:
        return exchange.export_dlpack(self.array, **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return exchange.DLPACK_GPU

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return exchange.array_interface(self.array)

    def view(self, indexer: Indexer) -> Self:
        indexer.check_inside(self.array.storage.size)
        return type(self)(self.array.view(indexer))

    def assign(self, source: Self, /) -> None:
        assign(self.array, source.array)

    def astype(self, dtype: DType) -> Self:
        return type(self)(copy_of(self.array, dtype))

    def elementwise(self, name: str, *operands: Self | complex, out: Self | None = None) -> Self:
        arrays = [x.array if isinstance(x, CudaTensor) else x for x in operands]
        return type(self)(apply_ufunc(name, arrays, None if out is None else out.array))

    @classmethod
    def compute(
        cls, operation: Operation, inputs: Sequence[Self], out: Self | None = None
    ) -> tuple[Self, ...]:
        arrays = [operand.array for operand in inputs]
        results = compute_on_device(operation, arrays, None if out is None else out.array)
        return tuple(map(cls, results))
