"""Making a DeviceTensor of the type and on the device asked for, with no needless copy."""

from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pyadept.backends.contract import DLPACK_HOST, DeviceTensor
from pyadept.backends.cpu.layout import has_whole_strides
from pyadept.backends.cpu.tensor import CpuTensor
from pyadept.core.dtypes import DType, check_numeric
from pyadept.core.properties import Device
from pyadept.dispatch.operands import host_array, is_torch_tensor

DLPACK_GPU_MEMORY = (2, 13)  # kDLCUDA and kDLCUDAManaged


def backend_for(device: str) -> type[DeviceTensor]:
    """Return a device's DeviceTensor class. CUDA is optional, so it is loaded on first use."""
    if Device(device) is Device.CPU:
        return CpuTensor
    backend: type[DeviceTensor] = import_module("pyadept.backends.cuda.tensor").CudaTensor
    return backend


def element_type(dtype: DTypeLike) -> DType:
    """Return a type that a tensor can hold: numeric, and in the machine's byte order."""
    result = np.dtype(dtype)
    check_numeric(result)
    return result if result.isnative else result.newbyteorder("=")


def convert(
    source: object,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    copy: bool | None = None,
) -> DeviceTensor:
    """Convert an array-like to a DeviceTensor. With `copy` None, memory is shared if it can be."""
    wanted = None if dtype is None else element_type(dtype)
    if isinstance(source, (CpuTensor, DeviceTensor)):  # the exact class is the quicker check
        tensor = source
    elif _is_on_gpu(source) or (hasattr(source, "__dlpack__") and not hasattr(source, "__array__")):
        # An upload comes after any cast, since the GPU holds fewer types.
        tensor = import_foreign(source, device if device == Device.CPU else None, copy)
        copy = False if copy is False else None
    else:
        tensor = _from_host(source, wanted, copy)
        copy = False if copy is False else None  # if one was demanded, it has been made

    if wanted is not None and wanted != tensor.dtype:
        _check_may_copy(copy, "Another element type")
        tensor, copy = tensor.astype(wanted), None
    if device is not None and Device(device) != tensor.device:
        _check_may_copy(copy, "Another device")
        tensor, copy = backend_for(device).from_numpy(tensor.to_numpy()), None
    return tensor.astype(tensor.dtype) if copy else tensor


def import_foreign(source: Any, device: str | None, copy: bool | None) -> DeviceTensor:
    """Import another library's array. A DLPack producer is passed `device` and `copy`."""
    source = _with_values_in_memory(source, copy)
    home = Device.CUDA if _is_on_gpu(source) else Device.CPU
    if hasattr(source, "__dlpack__") and (device is not None or copy is not None):
        # Every producer should reach the host, but few reach a GPU from elsewhere: we upload.
        place = home if device is None or Device(device) is Device.CUDA else Device.CPU
        wishes: dict[str, object] = {"copy": copy}
        if device is not None:
            wishes["dl_device"] = DLPACK_HOST if place is Device.CPU else source.__dlpack_device__()
        try:
            tensor = backend_for(place).from_foreign(_asking(source, wishes))
        except TypeError:
            pass  # a producer from before the standard of 2023 takes neither keyword
        except BufferError:
            if copy is False and place is home:
                raise  # otherwise `convert` makes the copy or the move, or says why it may not
        else:
            # A copy is the caller's to write to, but NumPy takes JAX's as read-only.
            is_locked = isinstance(tensor, CpuTensor) and not tensor.array.flags.writeable
            return convert(tensor, None, device, None if copy and not is_locked else copy)
    return convert(backend_for(home).from_foreign(source), None, device, copy)


def _asking(source: Any, wishes: dict[str, object]) -> object:
    """Return a stand-in for a DLPack producer, which adds keywords to a backend's request."""
    return SimpleNamespace(
        __dlpack__=lambda **request: source.__dlpack__(**request | wishes),
        __dlpack_device__=lambda: source.__dlpack_device__(),
    )


def _from_host(source: object, dtype: DType | None, copy: bool | None) -> CpuTensor:
    if is_torch_tensor(source):  # its __array__ shares, but takes no `copy`
        source = np.asarray(_with_values_in_memory(source, copy))
    array = host_array(source, dtype, copy)
    if not (array.dtype.isnative and has_whole_strides(array)):
        _check_may_copy(copy, "An array with swapped bytes, or strides of partial elements,")
        array = array.astype(element_type(array.dtype), order="C")
    # A view, so that setting the shape of the caller's ndarray cannot change the tensor's.
    return CpuTensor(array.view() if array is source else array)


def _is_on_gpu(source: Any) -> bool:
    if hasattr(source, "__dlpack_device__"):
        return source.__dlpack_device__()[0] in DLPACK_GPU_MEMORY
    return hasattr(source, "__cuda_array_interface__")


def _with_values_in_memory(source: Any, copy: bool | None) -> object:
    """Resolve PyTorch's lazy conjugation and negation, which no exchange protocol carries."""
    if is_torch_tensor(source) and (source.is_conj() or source.is_neg()):
        _check_may_copy(copy, "A PyTorch tensor with a pending conjugation or negation")
        return source.resolve_conj().resolve_neg()
    return source


def _check_may_copy(copy: bool | None, reason: str) -> None:
    if copy is False:
        raise ValueError(f"{reason} needs a copy, but copy=False forbids one.")
