"""An adapter for each kind of array that a matrix function gives back.

Each is loaded only when its library is in use, so that importing pyadept stays cheap.
"""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

from pyadept.dispatch.call import ADAPTERS
from pyadept.interop.import_hooks import after_import

ADAPTERS["pyadept"] = "Tensor", "pyadept.interop.tensors"
ADAPTERS["torch"] = "Tensor", "pyadept.interop.torch_tensors"
ADAPTERS["jax"] = "Array", "pyadept.interop.jax_arrays"
ADAPTERS["dask.array"] = "Array", "pyadept.interop.dask_arrays"


def register_with_torch(functions: Iterable[Callable[..., Any]]) -> None:
    """Register our operators once PyTorch is imported, and these functions once its compiler is.

    Waiting for a first call would be too late. That call may be one that is being compiled, and
    a saved program names the operators without making any.
    """

    def with_compiler(_: object) -> None:
        import_module("pyadept.interop.torch_compiler").keep_whole(functions)

    def with_torch(_: object) -> None:
        import_module("pyadept.interop.torch_tensors")
        after_import("torch._dynamo", with_compiler)

    after_import("torch", with_torch)
