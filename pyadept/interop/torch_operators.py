"""Registers the operator through which PyTorch's tracers and compilers see every Operation.

Its first argument names the Operation, as in ``torch.ops.pyadept.call("expm_frechet", [a, e])``.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from pyadept.core.dtypes import Array, promoted
from pyadept.core.operation import Operation
from pyadept.dispatch.operands import host_array
from pyadept.interop.frameworks import one_or_several, several
from pyadept.interop.names import name_of, operation_named
from pyadept.interop.torch_memory import (
    NUMPY_TYPES,
    TORCH_TYPES,
    check_devices,
    compute,
    properties_of,
)
from pyadept_ext.views import view_of

LIBRARY = torch.library.Library("pyadept", "DEF")
LIBRARY.define(
    "call(str operation, Tensor[] operands) -> Tensor[]",
    tags=[torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe],
)
CALL = torch.ops.pyadept.call.default


def call_operator(operation: Operation, operands: Sequence[object]) -> Any:
    """Run an operation through PyTorch's dispatcher, which shows it to whatever is tracing."""
    tensors = as_tensors(operands)
    check_devices(operation, tensors)  # these refuse with better advice than the dispatcher's
    for x in tensors:
        properties_of(x)
    return one_or_several(CALL(name_of(operation), tensors))


def as_tensors(operands: Sequence[object]) -> list[Tensor]:
    """Copy array-likes to tensors, so that a later change cannot spoil the backward pass.

    They go to the tensors' device. So does one number on the CPU, as in PyTorch's own functions.
    """
    device = next((x.device for x in operands if isinstance(x, Tensor) and not x.is_cpu), None)

    def as_tensor(x: Any) -> Tensor:
        if not isinstance(x, Tensor):
            return _constant(x).to(device)
        return x.to(device) if device and x.is_cpu and x.ndim == 0 else x

    return [as_tensor(x) for x in operands]


def _constant(x: object) -> Tensor:
    if isinstance(x, torch.SymFloat | torch.SymInt):  # a number that torch.compile lets vary
        return torch.ones((), dtype=torch.float64, device="cpu") * x
    array = host_array(x)
    return torch.from_numpy(array.astype(promoted(array.dtype), order="C"))


def operator_results(name: str, arrays: tuple[Array, ...]) -> list[Tensor]:
    """Compute the operator's results from its operands' memory."""
    results = several(compute(operation_named(name), arrays))
    # NumPy and PyTorch give an empty array different strides, and compiled code checks them.
    return [x if x.numel() else x.new_empty(x.shape) for x in results]


def _on_cpu(name: str, tensors: Sequence[Tensor]) -> list[Tensor]:
    return operator_results(name, tuple([view_of(x, NUMPY_TYPES) for x in tensors]))


def _on_cuda(name: str, tensors: Sequence[Tensor]) -> list[Tensor]:
    from pyadept.interop.torch_cuda import compute_in_order  # which needs a CUDA extra

    return compute_in_order(operation_named(name), tensors)


def _shapes_only(name: str, tensors: Sequence[Tensor]) -> list[Tensor]:
    """Return results without values, for meta and fake tensors. Sizes may be symbolic."""
    plan = operation_named(name).plan([properties_of(x) for x in tensors])
    like = next((x for x in tensors if x.is_meta), tensors[0])
    return [like.new_empty(tuple(x.shape), dtype=TORCH_TYPES[x.dtype]) for x in plan.results]


LIBRARY.impl(CALL, _on_cpu, "CPU")
LIBRARY.impl(CALL, _on_cuda, "CUDA")
torch.library.register_fake(CALL, _shapes_only, lib=LIBRARY)


# `vectorize=True` in torch.autograd hands a derivative a batch disguised as one tensor, on which
# views such as `x.mT` fail. But it loops over the batch for any operator that it does not know, if
# that has a fixed number of tensors. So this second operator runs a whole derivative.

WIDTH = 6  # the most operands, or results, that an Operation can have
_JOBS: dict[int, Callable[..., tuple[Tensor, ...]]] = {}

LIBRARY.define(
    f"job(int key, {', '.join(f'Tensor x{k}' for k in range(WIDTH))}) "
    f"-> ({', '.join(['Tensor'] * WIDTH)})"
)
LIBRARY.impl("job", lambda key, *tensors: _JOBS[key](*tensors), "CompositeImplicitAutograd")


def item_by_item(
    function: Callable[..., Sequence[Tensor | None]], tensors: Sequence[Tensor]
) -> tuple[Tensor | None, ...]:
    """Apply a function to each item of such batches, and return batches of its results."""
    filler = torch.zeros((), device=tensors[0].device)
    is_given: list[bool] = []

    def job(*items: Tensor) -> tuple[Tensor, ...]:
        results = function(*items[: len(tensors)])
        is_given[:] = [x is not None for x in results]
        return tuple(filler if x is None else x for x in [*results, *[None] * WIDTH][:WIDTH])

    _JOBS[id(job)] = job
    try:
        batches = torch.ops.pyadept.job(id(job), *[*tensors, *[filler] * WIDTH][:WIDTH])
    finally:
        del _JOBS[id(job)]
    return tuple(x if given else None for x, given in zip(batches, is_given, strict=False))
