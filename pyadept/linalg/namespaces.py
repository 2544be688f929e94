"""Runs a function in the array API namespace of its operands' own library.

This serves functions that take axis arguments, and so are not Operations on stacks of matrices.
They take and refuse the same operands as `call`, and the kind of array that goes in comes out.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from pyadept.core.dtypes import KERNEL_DTYPES, DType, check_numeric, promoted
from pyadept.dispatch.call import check_containers, common_kind
from pyadept.dispatch.operands import host_array, is_torch_tensor
from pyadept.ops.numpy_bridge import from_host
from pyadept.tensor import Tensor

_PLAIN = frozenset({ndarray, Tensor})
_KERNEL_TYPES = frozenset(KERNEL_DTYPES)
_KERNEL_TYPE_NAMES = tuple(dtype.name for dtype in KERNEL_DTYPES)


def run_in_namespace(
    in_numpy: Callable[..., Any], portable: Callable[..., Any], *operands: Any, **options: Any
) -> Any:
    """Run NumPy's function on ndarrays and Tensors, and ``portable(xp, ...)`` on other kinds.

    `portable` gets a library's namespace, and its arrays cast to NumPy's common type.
    """
    # The commonest operands bypass the general checks, whose overhead shows on small arrays.
    for x in operands:
        if type(x) is not ndarray or x.dtype not in _KERNEL_TYPES:
            break
    else:
        return in_numpy(*operands, **options)
    if _PLAIN.issuperset(map(type, operands)):
        return _run_in_numpy(in_numpy, operands, options)

    kind = common_kind([*map(type, operands)])
    check_containers(operands)
    if kind in ("numpy", "pyadept"):
        return _run_in_numpy(in_numpy, operands, options)
    xp, arrays = _namespace_and_arrays(kind, operands)
    return portable(xp, *_in_common_type(xp, arrays), **options)


def as_type(xp: Any, x: Any, dtype: Any) -> Any:
    """Return an array in a type of NumPy's or of its own library's."""
    return xp.astype(x, own_type(xp, dtype), copy=False)


def own_type(xp: Any, dtype: Any) -> Any:
    """Return a library's counterpart of a NumPy type. A type of its own stays as it is."""
    if xp.__name__.endswith("torch"):
        return dtype if isinstance(dtype, xp.dtype) else getattr(xp, np.dtype(dtype).name)
    return xp.result_type(np.empty(0, dtype))  # JAX narrows 64-bit types, unless they are enabled


def _run_in_numpy(
    function: Callable[..., Any], operands: Sequence[Any], options: dict[str, Any]
) -> Any:
    arrays, has_tensor = [], False
    for x in operands:
        if isinstance(x, Tensor):
            arrays.append(x.impl.host_memory(function.__name__))
            has_tensor = True
        else:
            arrays.append(host_array(x))
    result = function(*arrays, **options)
    return from_host(result) if has_tensor else result


def _namespace_and_arrays(kind: str, operands: Sequence[Any]) -> tuple[Any, list[Any]]:
    """Return the namespace of a kind, and each operand as an array of that kind or an ndarray."""
    if kind == "torch":
        import array_api_compat.torch as xp

        if any(is_torch_tensor(x) and str(x.layout) != "torch.strided" for x in operands):
            raise TypeError("pyadept works on dense arrays. Convert a sparse one with to_dense().")
        return xp, [x if is_torch_tensor(x) else host_array(x) for x in operands]

    from array_api_compat import array_namespace

    if kind == "dask.array":
        from pyadept.interop.dask_arrays import as_lazy

        arrays = list(map(as_lazy, operands))
    else:
        arrays = [x if common_kind([type(x)]) == kind else host_array(x) for x in operands]
    return array_namespace(*[x for x in arrays if not isinstance(x, ndarray)]), arrays


def _in_common_type(xp: Any, arrays: list[Any]) -> list[Any]:
    """Return the library's arrays, all in the type that NumPy promotes them to."""
    names = [str(x.dtype).removeprefix("torch.") for x in arrays]
    own = [x for x in arrays if not isinstance(x, ndarray)]
    if len(own) == len(arrays) and len(set(names)) == 1 and names[0] in _KERNEL_TYPE_NAMES:
        return arrays  # the usual case, in which a cast would only add overhead
    dtype = promoted(*map(_numpy_type, names))
    device = own[0].device if is_torch_tensor(own[0]) else None
    return [
        # A copy, since PyTorch takes no reversed or read-only memory.
        xp.asarray(x.astype(dtype, order="C"), device=device)
        if isinstance(x, ndarray)
        else as_type(xp, x, dtype)
        for x in arrays
    ]


def _numpy_type(name: str) -> DType:
    try:
        dtype = np.dtype(name)
    except TypeError:
        raise TypeError(
            f"pyadept computes with numbers of NumPy's own types, but this array holds {name}. "
            "Convert it to float32 first."
        ) from None
    check_numeric(dtype)
    return dtype
