"""Making tensors. Each is filled on the host, and then moved to the device asked for."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from pyadept.dispatch.conversion import convert, import_foreign
from pyadept.ops.numpy_bridge import (
    device_tensor,
    from_host,
    on_host,
    several_with_numpy,
    with_numpy,
)
from pyadept.tensor import Tensor, unwrap, wrap

type ShapeLike = int | tuple[int, ...]


def asarray(
    obj: object,
    /,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    copy: bool | None = None,
) -> Tensor:
    """Return a Tensor with the values of an array, a number or nested lists.

    Parameters
    ----------
    obj : array_like
        May be another library's array, on the CPU or on a GPU.
    dtype : dtype, optional
    device : {"cpu", "cuda"}, optional
        Both default to those of `obj`.
    copy : bool, optional
        By default memory is shared whenever it can be. True always copies. False raises a
        ValueError where a copy is needed: for another type or device, for swapped bytes, and
        for strides that are no multiple of the item size.

    Examples
    --------
    >>> array = np.zeros(3)
    >>> asarray(array)[0] = 5
    >>> array
    array([5., 0., 0.])
    """
    impl = convert(unwrap(obj), dtype, device, copy)
    return obj if isinstance(obj, Tensor) and obj.impl is impl else wrap(impl)


def from_dlpack(x: object, /, *, device: str | None = None, copy: bool | None = None) -> Tensor:
    """Return a Tensor on the memory of any array that supports DLPack.

    `device` and `copy` are as for :func:`asarray`, and are passed on to the array's own library.
    So ``device="cpu"`` also takes an array from a device that pyadept does not support.

    >>> from_dlpack(np.arange(3))
    Tensor([0, 1, 2])
    """
    if isinstance(x, Tensor):
        return wrap(convert(x.impl, None, device, copy))
    return wrap(import_foreign(x, device, copy))


def _create(
    fill: Callable[..., Any], device: str | None, *arguments: object, **options: object
) -> Tensor:
    array = fill(*arguments, **options)
    if device is None and array.dtype.isnative:
        return from_host(array)
    return wrap(convert(array, device=device))


def _create_like(
    create: Callable[..., Tensor],
    x: Tensor,
    dtype: DTypeLike | None,
    device: str | None,
    *arguments: object,
) -> Tensor:
    like = device_tensor(x)
    dtype = like.dtype if dtype is None else dtype
    return create(like.shape, *arguments, dtype=dtype, device=device or like.device)


def empty(shape: ShapeLike, *, dtype: DTypeLike | None = None, device: str | None = None) -> Tensor:
    """Return a tensor whose elements are uninitialised.

    >>> empty((2, 3)).shape
    Shape(2, 3)
    """
    return _create(np.empty, device, shape, dtype)


def zeros(shape: ShapeLike, *, dtype: DTypeLike | None = None, device: str | None = None) -> Tensor:
    """Return a tensor of zeros.

    >>> zeros(2, dtype="float32")
    Tensor([0., 0.], dtype=float32)
    """
    return _create(np.zeros, device, shape, dtype)


def ones(shape: ShapeLike, *, dtype: DTypeLike | None = None, device: str | None = None) -> Tensor:
    """Return a tensor of ones.

    >>> ones((1, 2))
    Tensor([[1., 1.]])
    """
    return _create(np.ones, device, shape, dtype)


def full(
    shape: ShapeLike,
    fill_value: complex,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Tensor:
    """Return a tensor with one value everywhere.

    >>> full(2, 7)
    Tensor([7, 7])
    """
    return _create(np.full, device, shape, on_host(fill_value, "full"), dtype)


def empty_like(
    x: Tensor, /, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Tensor:
    """Return an uninitialised tensor with the shape, and by default the type and device, of `x`.

    >>> empty_like(Tensor([1, 2])).shape
    Shape(2)
    """
    return _create_like(empty, x, dtype, device)


def zeros_like(
    x: Tensor, /, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Tensor:
    """Return zeros with the shape, and by default the type and device, of `x`.

    >>> zeros_like(Tensor([1, 2]))
    Tensor([0, 0])
    """
    return _create_like(zeros, x, dtype, device)


def ones_like(x: Tensor, /, *, dtype: DTypeLike | None = None, device: str | None = None) -> Tensor:
    """Return ones with the shape, and by default the type and device, of `x`.

    >>> ones_like(Tensor([1, 2]))
    Tensor([1, 1])
    """
    return _create_like(ones, x, dtype, device)


def full_like(
    x: Tensor, /, fill_value: complex, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Tensor:
    """Return a constant tensor with the shape, and by default the type and device, of `x`.

    >>> full_like(Tensor([1.0, 2.0]), 7)
    Tensor([7., 7.])
    """
    return _create_like(full, x, dtype, device, fill_value)


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Tensor:
    """Return values `step` apart, from `start` up to but excluding `stop`, as ``range`` does.

    >>> arange(1, 7, 2)
    Tensor([1, 3, 5])
    """
    return _create(np.arange, device, *[on_host(x, "arange") for x in (start, stop, step)], dtype)


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    endpoint: bool = True,
) -> Tensor:
    """Return `num` evenly spaced values from `start` to `stop`.

    >>> linspace(0, 1, 3)
    Tensor([0. , 0.5, 1. ])
    """
    ends = [on_host(x, "linspace") for x in (start, stop)]
    return _create(np.linspace, device, *ends, num, dtype=dtype, endpoint=endpoint)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Tensor:
    """Return a matrix with ones on the `k`-th diagonal above the main one, and zeros elsewhere.

    >>> eye(2).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    return _create(np.eye, device, n_rows, n_cols, k, dtype)


def meshgrid(*arrays: Tensor, indexing: Literal["xy", "ij"] = "xy") -> tuple[Tensor, ...]:
    """Return the coordinates of a grid's points, one tensor for each of the vectors given.

    >>> [x.tolist() for x in meshgrid(Tensor([1, 2]), Tensor([7]))]
    [[[1, 2]], [[7, 7]]]
    """
    return several_with_numpy(np.meshgrid, *arrays, indexing=indexing)


def tril(x: Tensor, /, *, k: int = 0) -> Tensor:
    """Return a copy of each matrix with zeros above the `k`-th diagonal.

    >>> tril(ones((2, 2))).tolist()
    [[1.0, 0.0], [1.0, 1.0]]
    """
    return with_numpy(np.tril, x, k=k)


def triu(x: Tensor, /, *, k: int = 0) -> Tensor:
    """Return a copy of each matrix with zeros below the `k`-th diagonal.

    >>> triu(ones((2, 2))).tolist()
    [[1.0, 1.0], [0.0, 1.0]]
    """
    return with_numpy(np.triu, x, k=k)
