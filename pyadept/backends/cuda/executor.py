"""Runs an Operation on DeviceArrays: plan, cast, launch, and deliver to `out`."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pkgutil import resolve_name

import numpy as np

from pyadept.backends.cuda import exponential
from pyadept.backends.cuda.array import DeviceArray
from pyadept.backends.cuda.elementwise import assign, check_kernel_type, copy_of
from pyadept.core.dtypes import DType
from pyadept.core.ladders import Method
from pyadept.core.operation import Operation, Plan
from pyadept.core.properties import Device, TensorProperties


def expm(*stacks: DeviceArray, method: Method) -> None:
    """Take the inputs and then the result, as every Operation's `on_cuda` does."""
    a, *times, result = stacks
    t = _as_type(times[0], np.promote_types(result.dtype, float)) if times else None
    exponential.expm(a, t, result, method)


def compute_on_device(
    operation: Operation, inputs: Sequence[DeviceArray], out: DeviceArray | None = None
) -> DeviceArray:
    """Queue an operation, and return the array that will hold its result."""
    plan, kernel = _plan(
        operation, tuple(map(_properties, inputs)), None if out is None else _properties(out)
    )
    (wanted,) = plan.results
    if out is not None:
        out.check_writable()
    # The kernels read and write one type, and may read an input after writing part of the result.
    if out is None or out.dtype != wanted.dtype or any(map(out.may_overlap, inputs)):
        result = DeviceArray.empty(wanted.shape, wanted.dtype)
    else:
        result = out

    if wanted.shape.numel or plan.checks_values:
        stacks = [
            _as_type(x, stack.dtype).with_unit_axes(stack.stacked)
            for x, stack in zip(inputs, plan.inputs, strict=True)
        ]
        kernel(*stacks, result.with_unit_axes(wanted.stacked), **operation.options)
    if out is None or result is out:
        return result
    assign(out, result)
    return out


@lru_cache(maxsize=256)
def _plan(
    operation: Operation, inputs: tuple[TensorProperties, ...], out: TensorProperties | None
) -> tuple[Plan, Callable[..., None]]:
    if operation.on_cuda is None:
        raise NotImplementedError(
            f"{operation.name} has no CUDA kernel. Move the operands with x.to_device('cpu')."
        )
    plan = operation.plan(inputs, out)
    check_kernel_type(operation.name, plan.results[0].dtype)
    return plan, resolve_name(operation.on_cuda)


def _properties(array: DeviceArray) -> TensorProperties:
    return TensorProperties(array.shape, Device.CUDA, array.dtype)


def _as_type(array: DeviceArray, dtype: DType) -> DeviceArray:
    """Cast an operand if it needs it, without expanding the axes along which it is broadcast."""
    if array.dtype == dtype:
        return array
    distinct = tuple(slice(1 if stride == 0 else None) for stride in array.indexer.strides)
    cast = copy_of(array.view(array.indexer[distinct]), dtype)
    return cast.view(cast.indexer.broadcast_to(array.shape))
