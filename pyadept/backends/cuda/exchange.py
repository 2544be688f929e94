"""Sharing device memory with other libraries, by DLPack and by ``__cuda_array_interface__``.

Whoever imports an array must not read it before the exporter's queued work is done. Both
protocols arrange that by naming a stream.
"""

from types import SimpleNamespace
from typing import Any

from cuda.core import Buffer
from cuda.core.utils import StridedMemoryView

from pyadept.backends.contract import DLPACK_HOST, exports_a_copy
from pyadept.backends.cuda.array import DeviceArray, Storage, check_storable
from pyadept.backends.cuda.elementwise import copy_of, to_host
from pyadept.backends.cuda.runtime import DEVICE_NUMBER, gpu, synchronize
from pyadept.core.indexer import Indexer

#: DLPack's kind of device, and the device's number.
DLPACK_GPU = (2, DEVICE_NUMBER)
#: How both protocols spell the legacy default stream, and how DLPack says "do not wait".
OUR_STREAM, NO_WAIT = 1, -1


def import_array(source: Any) -> DeviceArray:
    """Return a view of another library's GPU array. Its queued work runs before any of ours."""
    gpu()
    if hasattr(source, "__dlpack__"):
        # Shown a PyTorch tensor, cuda.core takes a shortcut that misses a pending conjugation.
        methods = {name: getattr(source, name) for name in ("__dlpack__", "__dlpack_device__")}
        view = StridedMemoryView.from_dlpack(SimpleNamespace(**methods), OUR_STREAM)
    else:
        # cuda.core takes only version 3, which adds nothing to version 2 but an optional stream.
        interface = source.__cuda_array_interface__ | {"version": 3}
        proxy = SimpleNamespace(owner=source, __cuda_array_interface__=interface)
        view = StridedMemoryView.from_cuda_array_interface(proxy, OUR_STREAM)
    indexer, dtype = Indexer(view.shape, view.strides), view.dtype
    check_storable(dtype)
    span = indexer.span
    if span and view.device_id != DEVICE_NUMBER:
        raise ValueError(
            f"The array is on GPU {view.device_id}, but pyadept uses only GPU {DEVICE_NUMBER}. "
            "Choose which one that is with CUDA_VISIBLE_DEVICES."
        )
    if view.ptr % dtype.itemsize:
        raise ValueError(
            f"The GPU can read {dtype} only at multiples of {dtype.itemsize} bytes, and this "
            "array starts elsewhere. Copy it in its own library first."
        )
    storage = Storage(view.ptr + span.start * dtype.itemsize, len(span), view, view.readonly)
    return DeviceArray(storage, Indexer(indexer.shape, indexer.strides, -span.start), dtype)


def export_dlpack(
    array: DeviceArray,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """Return a capsule that the consumer may use at once on its `stream`."""
    if dl_device not in (None, DLPACK_GPU):
        if dl_device != DLPACK_HOST or copy is False:
            raise BufferError(
                f"A tensor on DLPack device {DLPACK_GPU} can be shared there or copied to the "
                f"host, but the request was dl_device={dl_device} with copy={copy}."
            )
        return to_host(array).__dlpack__(max_version=max_version)
    # cuda.core finds the device from the address, and an empty view's may be in no allocation.
    if exports_a_copy(array.shape, array.indexer.strides, copy) or array.shape.numel == 0:
        array = copy_of(array, array.dtype)
    if stream not in (None, OUR_STREAM, NO_WAIT):
        synchronize()
    view = StridedMemoryView.from_buffer(
        Buffer.from_handle(array.address, len(array.extent), owner=array.storage),
        tuple(array.shape),
        tuple(map(abs, array.indexer.strides)),
        dtype=array.dtype,
        is_readonly=array.storage.is_read_only,
    )
    return view.__dlpack__(max_version=max_version)


def array_interface(array: DeviceArray) -> dict[str, Any]:
    """Return version 3 of the CUDA array interface, whose consumer waits for the named stream."""
    return {
        "version": 3,
        "shape": tuple(array.shape),
        "typestr": array.dtype.str,
        "strides": tuple(stride * array.dtype.itemsize for stride in array.indexer.strides),
        "data": (array.address if array.shape.numel else 0, array.storage.is_read_only),
        "stream": OUR_STREAM,
    }
