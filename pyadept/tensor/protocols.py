"""The protocols through which NumPy and other libraries take a Tensor."""

import inspect
from collections.abc import Callable, Collection, Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pyadept.core.dtypes import NUMBER_TYPES, Array
from pyadept.definitions.product import MATMUL
from pyadept.dispatch.call import call
from pyadept.dispatch.conversion import convert
from pyadept.dispatch.operands import host_array, refuse_foreign
from pyadept.tensor.handle import Handle, handle_to, has_handle, to_host_arrays
from pyadept.tensor.ufuncs import apply_binary, apply_matmul

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
OPERATORS = (np.add, np.subtract, np.multiply, np.divide)


class Protocols(Handle):
    """Exchange with other libraries. None of these moves data between devices unasked."""

    __slots__ = ()

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        """Return pyadept, as the array API namespace of this tensor."""
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(f"pyadept follows the array API {API_VERSIONS}, not {api_version!r}.")
        return import_module("pyadept")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        # A view, so that setting the ndarray's shape or flags cannot change the tensor's.
        return np.asarray(self.impl.host_memory("NumPy").view(), dtype, copy=copy)

    def __buffer__(self, flags: int, /) -> memoryview:
        # `torch.asarray` asks for bare bytes: it would flatten the tensor, and misread its type.
        if not flags & inspect.BufferFlags.ND:
            raise BufferError("A Tensor is not a row of bytes. Pass memoryview(x) for its memory.")
        return self.impl.host_memory("The buffer protocol").data

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Export the memory as a DLPack capsule."""
        return self.impl.__dlpack__(
            stream=stream, max_version=max_version, dl_device=dl_device, copy=copy
        )

    def __dlpack_device__(self, /) -> tuple[int, int]:
        """Return DLPack's code for the kind of device, and the device's number."""
        return self.impl.__dlpack_device__()

    @property
    def __cuda_array_interface__(self) -> Any:
        # On the CPU this raises AttributeError, which is how consumers learn that there is none.
        return self.impl.__cuda_array_interface__  # type: ignore[attr-defined]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        outs = options.get("out", ())
        for operand in (*inputs, *outs):
            if isinstance(operand, np.ndarray):
                host_array(operand)  # refuses a masked array
            elif not isinstance(operand, Handle):
                refuse_foreign(operand)
        if ufunc is np.matmul and method == "__call__" and options.keys() <= {"out"}:
            return call(MATMUL, inputs, *outs) if outs else apply_matmul(type(self), *inputs)
        is_reflected = method == "__call__" and not options and not isinstance(inputs[0], Handle)
        if is_reflected and ufunc in OPERATORS:  # as ``np.float64(2) * x`` arrives, on any device
            return apply_binary(type(self), ufunc, *inputs)
        return self._call_numpy(getattr(ufunc, method), ufunc.__name__, inputs, options)

    def __array_function__(
        self,
        function: Callable[..., Any],
        types: Collection[type],
        args: tuple[Any, ...],
        options: Mapping[str, Any],
    ) -> Any:
        if not all(issubclass(kind, Handle | np.ndarray) for kind in types):
            return NotImplemented
        if function in (np.linalg.solve, np.linalg.matmul):  # these have kernels of our own
            return getattr(self.__array_namespace__().linalg, function.__name__)(*args, **options)
        if not has_handle([args, *options.values()]):
            # The tensors are in some other container, such as a deque, so the function would call
            # back here without end. NumPy's code beneath its dispatch reads them by `__array__`.
            function = inspect.unwrap(function)
        return self._call_numpy(function, function.__name__, args, options)

    def _call_numpy(
        self,
        function: Callable[..., Any],
        name: str,
        args: tuple[Any, ...],
        options: Mapping[str, Any],
    ) -> Any:
        needed_by = f"numpy.{name}"
        plain_options = {key: to_host_arrays(value, needed_by) for key, value in options.items()}
        result = function(*to_host_arrays(args, needed_by), **plain_options)
        out = options.get("out")
        if out is None:
            return self._to_tensors(result)
        if not isinstance(out, tuple):
            return out
        results = result if len(out) > 1 else (result,)
        filled = [
            self._to_tensors(y) if x is None else x for x, y in zip(out, results, strict=True)
        ]
        return tuple(filled) if len(out) > 1 else filled[0]

    def _to_tensors(self, result: Any) -> Any:
        """Wrap the numeric arrays in what NumPy returned, and keep its lists and tuples."""
        if type(result) is np.ndarray or isinstance(result, np.generic):
            is_numeric = result.dtype.type in NUMBER_TYPES
            return handle_to(type(self), convert(result)) if is_numeric else result
        if isinstance(result, list | tuple):
            rebuild = getattr(result, "_make", type(result))  # a named tuple has _make
            return rebuild([self._to_tensors(item) for item in result])
        return result
