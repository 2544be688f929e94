"""Transfers, copies, casts and arithmetic: the host's side of elementwise.cu."""

import warnings
from collections.abc import Sequence

import numpy as np

from pyadept.backends.cuda.array import NUMBER_BYTES, DeviceArray
from pyadept.backends.cuda.launch import Grid, Walk, launch
from pyadept.backends.cuda.runtime import download, upload
from pyadept.backends.cuda.source import STORAGE_DTYPES, UFUNCS, Module
from pyadept.core.dtypes import KERNEL_DTYPES, Array, DType, promoted
from pyadept.core.shape import Shape
from pyadept.core.shape_rules import check_broadcasts_to, elementwise_shape

_ANY_BUILD = Module("elementwise", np.dtype(np.float64))  # for kernels that do not use T


def from_host(host: Array) -> DeviceArray:
    """Return a contiguous copy on the device."""
    array = DeviceArray.empty(host.shape, promoted(host.dtype))
    host = np.ascontiguousarray(host, array.dtype)
    if host.size == 1:
        number = np.frombuffer(host.tobytes().ljust(NUMBER_BYTES, b"\0"), np.int64)
        launch(_ANY_BUILD, "store_number", Grid(1, 1), [array.address, *number])
    else:
        upload(host, array.address)
    return array


def to_host(array: DeviceArray) -> Array:
    """Return a contiguous copy on the host, once the queued work is done."""
    host = np.empty(array.shape, array.dtype)
    dense = array if array.is_contiguous else copy_of(array, array.dtype)
    download(dense.address, host)
    return host


def copy_of(array: DeviceArray, dtype: DType) -> DeviceArray:
    """Return a contiguous copy of the given type."""
    result = DeviceArray.empty(array.shape, dtype)
    assign(result, array)
    return result


def as_type(array: DeviceArray, dtype: DType) -> DeviceArray:
    """Cast an operand if it needs it, without expanding the axes along which it is broadcast."""
    if array.dtype == dtype:
        return array
    distinct = tuple(slice(1 if stride == 0 else None) for stride in array.indexer.strides)
    cast = copy_of(array.view(array.indexer[distinct]), dtype)
    return cast.view(cast.indexer.broadcast_to(array.shape))


def assign(target: DeviceArray, source: DeviceArray) -> None:
    """Do ``target[...] = source`` by NumPy's rules."""
    target.check_writable()
    extra_axes = source.shape.rank - target.shape.rank
    if extra_axes > 0 and set(source.shape[:extra_axes]) == {1}:
        source = source.with_unit_axes(Shape(source.shape[extra_axes:]))
    check_broadcasts_to(source.shape, target.shape)
    if source.dtype.kind == "c" and target.dtype.kind not in "cb":
        message = "Casting complex values to real discards the imaginary part"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=2)
    dtype = next((x.dtype for x in (source, target) if x.dtype in KERNEL_DTYPES), None)
    if dtype is None:
        _run(_ANY_BUILD, "copy_integers", "positive", [source], target)
    else:
        _run(Module("elementwise", dtype), "apply_ufunc", "positive", [source], target)


def apply_ufunc(
    name: str, operands: Sequence[DeviceArray | complex], out: DeviceArray | None
) -> DeviceArray:
    """Apply the NumPy ufunc of this name, with NumPy's broadcasting and promotion."""
    if name not in UFUNCS:
        raise NotImplementedError(
            f"{name} has no CUDA kernel: the elementwise functions on the GPU are "
            f"{', '.join(UFUNCS)}. Move the tensor with x.to_device('cpu')."
        )
    dtype = np.result_type(*(x.dtype if isinstance(x, DeviceArray) else x for x in operands))
    if name == "divide" and dtype.kind in "biu":
        dtype = np.dtype(np.float64)
    check_kernel_type(name, dtype)
    arrays = [x if isinstance(x, DeviceArray) else from_host(np.array(x, dtype)) for x in operands]
    shape = elementwise_shape(*(x.shape for x in arrays), out=None if out is None else out.shape)
    if out is None:
        out = DeviceArray.empty(shape, dtype)
    else:
        out.check_writable()
        if not np.can_cast(dtype, out.dtype, "same_kind"):
            raise TypeError(f"{name} gives {dtype}, which a tensor of {out.dtype} cannot hold.")
    _run(Module("elementwise", dtype), "apply_ufunc", name, arrays, out)
    return out


def check_kernel_type(name: str, dtype: DType) -> None:
    """Raise a TypeError unless the GPU computes in this type."""
    if dtype not in KERNEL_DTYPES:
        raise TypeError(
            f"On the GPU, {name} computes in {', '.join(map(str, KERNEL_DTYPES))}, but not in "
            f"{dtype}. Convert with x.astype(float), or move the tensor with x.to_device('cpu')."
        )


def _run(
    module: Module, kernel: str, ufunc: str, inputs: Sequence[DeviceArray], out: DeviceArray
) -> None:
    # Threads run in no order, so an input may share memory with `out` only element for element.
    safe = [
        copy_of(x, x.dtype) if x.may_overlap(out) and not _same_elements(x, out) else x
        for x in inputs
    ]
    x, y = safe[0], safe[-1]
    walk = Walk.over(x, y, out, core_rank=0)
    codes = [*(STORAGE_DTYPES.index(array.dtype) for array in (x, y, out)), UFUNCS.index(ufunc)]
    launch(module, kernel, Grid.of_threads(walk.n_items), walk.words + codes)


def _same_elements(x: DeviceArray, y: DeviceArray) -> bool:
    return (x.address, x.indexer, x.dtype) == (y.address, y.indexer, y.dtype)
