"""Runs an Operation on the memory of PyTorch's CUDA tensors, with no copy and no gradient."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from pyadept.backends.cuda.array import DeviceArray, Storage
from pyadept.backends.cuda.executor import compute_on_device
from pyadept.core.dtypes import DType
from pyadept.core.indexer import Indexer
from pyadept.core.operation import Operation
from pyadept.interop.torch_memory import NUMPY_TYPES, TORCH_TYPES


def compute_in_order(operation: Operation, tensors: Sequence[Tensor]) -> list[Tensor]:
    """Compute after the work in PyTorch's current stream, and before whatever follows there."""
    tensors = [x.float() if x.dtype == torch.float16 else x for x in tensors]
    with torch.cuda.device(tensors[0].device):
        ours, theirs = torch.cuda.default_stream(), torch.cuda.current_stream()
        if ours == theirs:
            return compute(operation, tensors)
        if torch.cuda.is_current_stream_capturing():
            raise RuntimeError(
                "pyadept works in the default stream, so a CUDA graph cannot capture it. "
                "Call it outside the capture."
            )
        ours.wait_stream(theirs)
        try:
            return compute(operation, tensors)
        finally:
            theirs.wait_stream(ours)


def compute(operation: Operation, tensors: Sequence[Tensor]) -> list[Tensor]:
    """Queue an operation. Its results are ordinary tensors, from PyTorch's own pool of memory."""

    def allocate(shape: Iterable[int], dtype: DType) -> DeviceArray:
        return _array_of(tensors[0].new_empty(tuple(shape), dtype=TORCH_TYPES[dtype]))

    inputs = [_array_of(x) for x in tensors]
    results: Sequence[Any] = compute_on_device(operation, inputs, allocate=allocate)
    return [result.storage.owner for result in results]


def _array_of(x: Tensor) -> DeviceArray:
    indexer = Indexer(x.shape, x.stride())  # PyTorch has no negative strides
    return DeviceArray(Storage(x.data_ptr(), len(indexer.span), x), indexer, NUMPY_TYPES[x.dtype])
