"""Runs an Operation on DeviceArrays: plan, cast, launch, and deliver to `out`."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pkgutil import resolve_name

from pyadept.backends.cuda.array import DeviceArray
from pyadept.backends.cuda.elementwise import as_type, assign, check_kernel_type
from pyadept.core.dtypes import DType
from pyadept.core.operation import Operation, Plan
from pyadept.core.properties import Device, TensorProperties
from pyadept.core.shape import Shape


def compute_on_device(
    operation: Operation,
    inputs: Sequence[DeviceArray],
    out: DeviceArray | None = None,
    allocate: Callable[[Shape, DType], DeviceArray] = DeviceArray.empty,
) -> list[DeviceArray]:
    """Queue an operation, and return the arrays that will hold its results."""
    plan, kernel = _plan(
        operation, tuple(map(_properties, inputs)), None if out is None else _properties(out)
    )
    if out is not None:
        out.check_writable()
    # The kernels read and write one type, and may read an input after writing part of the result.
    if out is None or out.dtype != plan.results[0].dtype or any(map(out.may_overlap, inputs)):
        results = [allocate(wanted.shape, wanted.dtype) for wanted in plan.results]
    else:
        results = [out]

    if plan.checks_values or any(result.shape.numel for result in results):
        stacks = [
            as_type(x, stack.dtype).with_unit_axes(stack.stacked)
            for x, stack in zip([*inputs, *results], plan.inputs + plan.results, strict=True)
        ]
        kernel(*stacks, **operation.options)
    if out is None or results[0] is out:
        return results
    assign(out, results[0])
    return [out]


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
