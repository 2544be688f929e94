"""The JAX primitive that runs an Operation: at once, inside a compiled program, or under vmap."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

import jax
import numpy as np
from jax.dtypes import canonicalize_dtype
from jax.experimental.buffer_callback import Buffer, buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir
from jax.sharding import PartitionSpec

from pyadept.core.derivative import Value
from pyadept.core.operation import Operation
from pyadept.core.properties import Device, TensorProperties
from pyadept.dispatch.call import call
from pyadept.interop.frameworks import over_first_axis, several
from pyadept_ext.processor import with_subnormals

#: Its one parameter is the `operation`.
CALL = Primitive("pyadept")
CALL.multiple_results = True


def properties_of(x: Value) -> TensorProperties:
    """Describe an array, a tracer or an abstract value to a planner."""
    return TensorProperties(x.shape, Device.CPU, x.dtype)


def unsplit(abstract_value: Value) -> Any:
    """Return the sharding that puts all of an array on each of its devices, as a kernel needs."""
    return abstract_value.sharding.update(spec=PartitionSpec())


def host_memory(x: Value) -> Any:
    """Return a view of a JAX array's numbers. Other operands stay as they are."""
    if not isinstance(x, jax.Array):
        return x
    for device in x.devices():
        if device.platform != "cpu":
            _refuse_device(device.platform)
    return np.asarray(x)


def _refuse_device(place: str) -> NoReturn:
    raise TypeError(
        f"pyadept takes JAX arrays on the CPU, but this call is on {place}. "
        "Move the arrays with jax.device_put(x, jax.devices('cpu')[0])."
    )


def _at_once(*arrays: Value, operation: Operation) -> list[Value]:
    results = several(call(operation, tuple(map(host_memory, arrays))))
    # As with JAX's own functions, a result stays on a device that the user chose for an operand.
    chosen = (x.device for x in arrays if getattr(x, "committed", False) and len(x.devices()) == 1)
    return list(jax.device_put(results, next(chosen, None)))


def _shapes_only(*inputs: Value, operation: Operation) -> list[Value]:
    """Return the results' shapes and types. Unless JAX has 64 bits enabled, those have 32."""
    plan = operation.plan([properties_of(x) for x in inputs])
    # Results inherit from a type whether, inside shard_map, values differ between devices.
    like, whole = inputs[0], unsplit(inputs[0])
    return [
        like.update(tuple(x.shape), canonicalize_dtype(x.dtype), weak_type=False, sharding=whole)
        for x in plan.results
    ]


def _as_callback(*arrays: Value, operation: Operation) -> Any:
    """Make the compiled program call back into Python, with its own buffers for the results."""
    results = _shapes_only(*map(jax.typeof, arrays), operation=operation)
    # XLA has the processor flush tiny numbers to zero. A helper thread that started during such a
    # call would inherit that mode, and keep it for every later call, from NumPy too.
    return buffer_callback(partial(with_subnormals, _fill, operation), results)(*arrays)


def _fill(operation: Operation, _: object, results: Sequence[Buffer], *inputs: Buffer) -> None:
    view = Buffer.__array__  # np.asarray tries three other protocols first, at twice the cost
    arrays = tuple(map(view, inputs))
    if len(results) == 1:
        call(operation, arrays, view(results[0]))
    else:
        for target, result in zip(results, call(operation, arrays), strict=True):
            view(target)[...] = result


def _mapped(arrays: Sequence[Value], axes: Sequence[int | None], *, operation: Operation) -> Any:
    size = next(x.shape[axis] for x, axis in zip(arrays, axes, strict=True) if axis is not None)
    stacks = [
        jax.numpy.expand_dims(x, 0) if axis is None else jax.numpy.moveaxis(x, axis, 0)
        for x, axis in zip(arrays, axes, strict=True)
    ]
    run = partial(CALL.bind, operation=operation)
    results = over_first_axis(jax.numpy, run, operation, stacks, properties_of)
    is_mapped = [len(x) == size for x in results]
    return (
        [x if mapped else x[0] for x, mapped in zip(results, is_mapped, strict=True)],
        [0 if mapped else None for mapped in is_mapped],
    )


CALL.def_impl(_at_once)
CALL.def_abstract_eval(_shapes_only)
mlir.register_lowering(CALL, mlir.lower_fun(_as_callback), platform="cpu")
mlir.register_lowering(CALL, lambda *_, **__: _refuse_device("another device"))
batching.primitive_batchers[CALL] = _mapped
