"""Runs an Operation on the memory of PyTorch's CPU tensors, with no copy and no gradient."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, from_numpy

from pyadept.core.dtypes import NUMBER_TYPES, Array
from pyadept.core.operation import Operation
from pyadept.core.properties import Device, TensorProperties
from pyadept.dispatch.call import call
from pyadept.dispatch.operands import host_array
from pyadept_ext.views import view_of, views_of

#: The element types that both libraries have, which they call by the same names.
TORCH_TYPES = {
    dtype: getattr(torch, dtype.name)
    for dtype in map(np.dtype, NUMBER_TYPES)
    if hasattr(torch, dtype.name)
}
NUMPY_TYPES = {dtype: np.dtype(numpy_type.name) for numpy_type, dtype in TORCH_TYPES.items()}

CPU, GPU = torch.device("cpu"), torch.device("cuda", 0)

#: Returns operands as ndarrays, or None unless each tensor is a plain and dense one in memory.
arrays_in = partial(views_of, (Tensor, torch.nn.Parameter), NUMPY_TYPES, host_array)


def properties_of(x: Tensor) -> TensorProperties:
    """Describe a tensor to a planner, or raise a TypeError if the kernels could not read it."""
    if x.layout != torch.strided or x.is_nested or x.dtype not in NUMPY_TYPES:
        raise TypeError(
            f"pyadept cannot read this PyTorch tensor ({x.dtype}, {x.layout}). It takes dense "
            "tensors of the types that NumPy has: convert with x.to_dense() or x.float()."
        )
    return TensorProperties(x.shape, Device.CPU, NUMPY_TYPES[x.dtype])


def check_devices(operation: Operation, tensors: Sequence[Tensor]) -> None:
    """Raise unless the tensors are on one device, and the operation can run there."""
    devices = {x.device for x in tensors if not x.is_meta}
    if len(devices) > 1:
        names = " and ".join(sorted(map(str, devices)))
        raise ValueError(f"The tensors are on different devices, {names}. Move them to one.")
    for device in devices - {CPU}:
        if device != GPU:
            raise TypeError(
                f"pyadept takes PyTorch tensors on the CPU or on {GPU}, but this one is on "
                f"{device}. Move it with x.cpu(), or choose the GPU with CUDA_VISIBLE_DEVICES."
            )
        if operation.on_cuda is None:
            raise NotImplementedError(
                f"{operation.name} has no CUDA kernel. Move the operands with x.cpu()."
            )


def compute(operation: Operation, arrays: tuple[Array, ...]) -> Any:
    """Return the result, or a tuple of them, as new tensors."""
    result = call(operation, arrays)
    return tuple(map(from_numpy, result)) if type(result) is tuple else from_numpy(result)


def compute_into(operation: Operation, arrays: tuple[Array, ...], out: object) -> None:
    """Write the result to a tensor or an ndarray."""
    if not isinstance(out, Tensor):
        call(operation, arrays, out)
        return
    if out.is_conj() or out.is_neg():
        raise ValueError("out has a pending conjugation or negation. Pass a plain tensor.")
    steps = [stride for size, stride in zip(out.shape, out.stride(), strict=True) if size > 1]
    if 0 in steps and out.numel():
        raise ValueError("out is expanded, so its elements share memory. Pass out.clone().")
    call(operation, arrays, view_of(out, NUMPY_TYPES))
    torch.autograd.graph.increment_version(out)  # a graph that saved its old values must know
