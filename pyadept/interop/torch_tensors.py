"""Runs an Operation on PyTorch's tensors, as one node of its autograd graph.

Ordinary CPU tensors go straight to their memory. CUDA tensors, and whatever PyTorch is tracing, go
through an operator, which is always right, but takes longer than a small batch does.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any

import array_api_compat.torch as xp
import torch
from torch import Tensor, is_grad_enabled
from torch.autograd import forward_ad
from torch.overrides import has_torch_function

from pyadept.core.derivative import Framework, Rule
from pyadept.core.dtypes import KERNEL_DTYPES, floating
from pyadept.core.operation import Operation
from pyadept.interop.frameworks import (
    missing_derivative,
    one_or_several,
    over_first_axis,
    several,
    with_vectors_as_matrices,
)
from pyadept.interop.names import operation_named
from pyadept.interop.torch_memory import (
    CPU,
    NUMPY_TYPES,
    TORCH_TYPES,
    arrays_in,
    check_devices,
    compute,
    compute_into,
    properties_of,
)
from pyadept.interop.torch_operators import (
    CALL,
    LIBRARY,
    as_tensors,
    call_operator,
    item_by_item,
    operator_results,
)

# PyTorch has no public way to do these things.
_active_transforms = torch._C._functorch.get_interpreter_stack  # those of torch.func, or None
_count_dispatch_modes = torch._C._len_torch_dispatch_stack  # its tracers are such modes
_is_tracing = torch._C._is_tracing  # ONNX's old tracer; the public test is slower
_is_vectorized = torch._C._functorch.is_legacy_batchedtensor
_below_autograd = torch._C._AutoDispatchBelowAutograd
_set_forward_mode = forward_ad._set_fwd_grad_enabled


def call_on(operation: Operation, operands: Sequence[object], out: object = None) -> Any:
    """Return the result, or a tuple of them, as PyTorch tensors."""
    if out is not None:
        return _call_into(operation, operands, out)
    if _active_transforms():
        return _apply(TransformableNode, operation, as_tensors(operands))
    if _is_recorded(operands):
        return call_operator(operation, operands)
    if _any_tracked(operands):
        return _apply(Node, operation, as_tensors(operands))
    arrays = arrays_in(operands)
    return call_operator(operation, operands) if arrays is None else compute(operation, arrays)


# array-api-compat's conj has no rule for vmap, which would warn and take the items one by one.
_FUNCTIONS = SimpleNamespace(**vars(xp) | {"conj": lambda x: x.conj().resolve_conj()})
_PYTORCH = Framework(_FUNCTIONS, call_on, Tensor.detach)


def _is_recorded(operands: Sequence[object]) -> bool:
    """Say whether a tracer, a mode or a subclass is watching what happens to these tensors."""
    return bool(_count_dispatch_modes() or has_torch_function(operands) or _is_tracing())


def _run(operation: Operation, tensors: Sequence[Tensor]) -> Any:
    arrays = None if _is_recorded(tensors) else arrays_in(tensors)
    return call_operator(operation, tensors) if arrays is None else compute(operation, arrays)


def _any_tracked(operands: Sequence[object]) -> bool:
    """Say whether any operand needs a gradient or has a tangent."""
    in_forward = forward_ad._current_level >= 0
    for x in operands:
        if isinstance(x, Tensor) and (
            (x.requires_grad and is_grad_enabled())
            or (in_forward and forward_ad.unpack_dual(x).tangent is not None)
        ):
            return True
    return False


def _apply(node: Any, operation: Operation, tensors: Sequence[Tensor]) -> Any:
    """Run an operation that is being differentiated or mapped."""
    if operation.rewrite:
        return operation.rewrite(call_on, *tensors)
    rule = operation.derivative
    if rule is None:
        return _apply_without_rule(node, operation, tensors)
    if not (rule.takes_vectors and any(x.ndim == 1 for x in tensors)):
        return node.apply(operation, *tensors)

    def run(*matrices: Tensor) -> Sequence[Tensor]:
        return several(node.apply(operation, *matrices))

    return one_or_several(with_vectors_as_matrices(run, operation, tensors, properties_of))


def _apply_without_rule(node: Any, operation: Operation, tensors: Sequence[Tensor]) -> Any:
    check_devices(operation, tensors)
    plan = operation.plan([properties_of(x) for x in tensors])
    transforms = {transform.key().name for transform in _active_transforms() or ()}
    # An outer transform's gradient does not show on the tensors, so any but vmap may need one.
    if operation.in_framework and transforms != {"Vmap"}:
        dtype = TORCH_TYPES[floating(*[NUMPY_TYPES[x.dtype] for x in tensors])]
        wide = [x if NUMPY_TYPES[x.dtype] in KERNEL_DTYPES else x.to(dtype) for x in tensors]
        return operation.in_framework(_PYTORCH, *wide)
    if not transforms and any(result.dtype.kind in "fc" for result in plan.results):
        raise missing_derivative(operation.name, "x.detach()")
    return node.apply(operation, *tensors)


def _call_into(operation: Operation, operands: Sequence[object], out: Any) -> object:
    if _active_transforms() or _any_tracked((*operands, out)):
        raise RuntimeError(
            "out= cannot carry a derivative, but an argument takes part in autograd. "
            "Leave out unset, or detach the arguments."
        )
    if not _is_recorded((*operands, out)) and (arrays := arrays_in((*operands, out))):
        compute_into(operation, arrays[:-1], out)
    else:
        tensors, target = as_tensors(operands), torch.as_tensor(out)
        check_devices(operation, [*tensors, target])
        operation.plan([properties_of(x) for x in tensors], properties_of(target))
        target.copy_(call_operator(operation, tensors))
    return out


def _remember(ctx: Any, operation: Operation, inputs: Sequence[Tensor], output: Any) -> Any:
    """Keep what the derivative needs, and return the output."""
    results = output if type(output) is tuple else (output,)
    ctx.call = operation, [x.dtype for x in inputs], [x.dtype for x in results]
    saved = operation.derivative.save(inputs, results) if operation.derivative else ()
    ctx.save_for_backward(*saved)
    if forward_ad._current_level >= 0 or _active_transforms():
        ctx.save_for_forward(*saved)
        ctx.shapes, ctx.device = [x.shape for x in inputs], results[0].device
    return output


def _rule(operation: Operation, saved: Sequence[Tensor], result_types: Sequence[Any]) -> Rule:
    if operation.derivative is None:
        raise missing_derivative(operation.name, "x.detach()")
    return operation.derivative(_PYTORCH, operation, saved, result_types)


def _constants_on(device: torch.device) -> Any:
    """Return a context in which a rule's new tensors are made on this device."""
    return nullcontext() if device == CPU else device


class Node(torch.autograd.Function):  # type: ignore[misc]
    """One operation in the graph. Its Rule calls operations again, which gives every order."""

    @staticmethod
    def forward(ctx: Any, operation: Operation, *inputs: Tensor) -> Any:
        return _remember(ctx, operation, inputs, _run(operation, inputs))

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        if any(map(_is_vectorized, cotangents)):
            return None, *item_by_item(lambda *g: Node.backward(ctx, *g)[1:], cotangents)
        operation, input_types, result_types = ctx.call
        rule = _rule(operation, ctx.saved_tensors, result_types)
        with _constants_on(cotangents[0].device):
            gradients = [*rule.gradients(ctx.needs_input_grad[1:], *cotangents)]
        # PyTorch sums over broadcast axes and casts by itself, but not from complex to real.
        for k, g in enumerate(gradients):
            if g is not None and g.is_complex() and not input_types[k].is_complex:
                gradients[k] = g.real
        return None, *gradients

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> Any:
        operation, input_types, result_types = ctx.call
        if not any(dtype.is_floating_point or dtype.is_complex for dtype in result_types):
            return (None,) * len(result_types)
        # PyTorch turns forward mode off in here, which would make jvp of jvp silently zero.
        with _set_forward_mode(True), _constants_on(ctx.device):
            primals = [forward_ad.unpack_dual(x, level=0).primal for x in ctx.saved_tensors]
            changes = [
                torch.zeros(shape, dtype=dtype) if dx is None else dx  # integers have none
                for dx, shape, dtype in zip(tangents, ctx.shapes, input_types, strict=True)
            ]
            rule = _rule(operation, primals, result_types)
            if any(map(_is_vectorized, changes)):
                return item_by_item(lambda *dx: several(rule.changes(*dx)), changes)
            return rule.changes(*changes)


class TransformableNode(Node):
    """The same node in the form that torch.func needs, for which PyTorch charges more per call."""

    @staticmethod
    def forward(operation: Operation, *inputs: Tensor) -> Any:  # type: ignore[override]
        return _run(operation, inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        _remember(ctx, inputs[0], inputs[1:], output)

    @staticmethod
    def vmap(info: Any, in_dims: Any, operation: Operation, *inputs: Tensor) -> Any:
        stacks = [
            x.unsqueeze(0) if axis is None else x.movedim(axis, 0)
            for x, axis in zip(inputs, in_dims[1:], strict=True)
        ]

        def run(*aligned: Tensor) -> Sequence[Tensor]:
            return several(call_on(operation, aligned))

        results = over_first_axis(xp, run, operation, stacks, properties_of)
        return one_or_several([x.expand(info.batch_size, *x.shape[1:]) for x in results]), 0


def _with_autograd(name: str, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """Run the operator, and put it in the autograd graph if an operand is tracked."""
    if _any_tracked(tensors):
        return list(several(_apply(Node, operation_named(name), tensors)))
    if not _is_recorded(tensors) and (arrays := arrays_in(tensors)):
        return operator_results(name, arrays)
    with _below_autograd():
        return list(CALL(name, tensors))


def _with_transforms(name: str, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """Run the operator inside torch.func, where only an exported program calls it."""
    return list(several(call_on(operation_named(name), tensors)))


LIBRARY.impl(CALL, _with_autograd, "Autograd")
LIBRARY.impl(CALL, _with_transforms, "FuncTorchDynamicLayerFrontMode")
