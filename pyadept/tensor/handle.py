"""Handle, the base class of Tensor, and the functions that wrap and unwrap one."""

from typing import Any

from numpy import asarray, ndarray, number

from pyadept.backends.contract import DeviceTensor
from pyadept.backends.cpu.tensor import CpuTensor
from pyadept.core.dtypes import check_numeric
from pyadept.dispatch.elementwise import PYTHON_NUMBERS

allocate = object.__new__


class Handle:
    """Points to a DeviceTensor. Tensor's operators and protocols are written against this."""

    __slots__ = ("__weakref__", "impl")

    #: The storage and its Indexer, on one device.
    impl: DeviceTensor


def handle_to[H: Handle](kind: type[H], impl: DeviceTensor) -> H:
    """Wrap a DeviceTensor, bypassing the constructor, whose overhead shows on small tensors."""
    handle = allocate(kind)
    handle.impl = impl
    return handle


def handle_to_array[H: Handle](kind: type[H], result: object) -> H:
    """Wrap an ndarray or a NumPy scalar as a CPU tensor, with no checks."""
    impl = allocate(CpuTensor)
    impl.array = asarray(result)
    handle = allocate(kind)
    handle.impl = impl
    return handle


def plain(value: object) -> Any:
    """Return an operand as a NumPy ufunc takes it, or None if it needs conversion or a GPU."""
    if isinstance(value, Handle):
        impl = value.impl
        return impl.array if type(impl) is CpuTensor else None
    if type(value) in PYTHON_NUMBERS:
        return value
    if type(value) is ndarray or isinstance(value, number):
        check_numeric(value.dtype)
        return value
    return None


def unwrap(value: object) -> Any:
    """Return a Tensor's DeviceTensor, and anything else as it is."""
    return value.impl if isinstance(value, Handle) else value


def to_host_arrays(value: Any, needed_by: str) -> Any:
    """Replace each Tensor, also inside lists and tuples, with the ndarray on its memory."""
    if isinstance(value, Handle):
        return value.impl.host_memory(needed_by)
    if type(value) in (list, tuple):
        return type(value)([to_host_arrays(item, needed_by) for item in value])
    return value


def has_handle(value: Any) -> bool:
    """Say whether `to_host_arrays` would find a Tensor to replace."""
    if type(value) in (list, tuple):
        return any(map(has_handle, value))
    return isinstance(value, Handle)
