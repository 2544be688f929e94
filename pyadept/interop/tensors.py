"""Runs an Operation on pyadept's own Tensors."""

from collections.abc import Sequence
from typing import Any

from pyadept.backends.cpu.tensor import CpuTensor
from pyadept.core.operation import Operation
from pyadept.dispatch.call import call
from pyadept.dispatch.operands import host_array, on_one_device
from pyadept.tensor import Tensor, unwrap, wrap
from pyadept_ext.handles import through_host_arrays


def _call_on_device(operation: Operation, operands: Sequence[object], out: object) -> Any:
    """Return the result, or a tuple of them, as Tensors on the operands' device."""
    tensors = on_one_device([unwrap(x) for x in (operands if out is None else (*operands, out))])
    results = tensors[0].compute(operation, tensors[: len(operands)], *tensors[len(operands) :])
    if out is not None:
        return out
    return wrap(results[0]) if len(results) == 1 else tuple(map(wrap, results))


#: CPU Tensors hand their ndarrays to `call`, which saves the overhead of `compute`.
call_on = through_host_arrays(call, Tensor, CpuTensor, host_array, _call_on_device)
