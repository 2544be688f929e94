"""Tensor: the handle that users hold. Its methods forward to a DeviceTensor.

Properties, views and copies are here. Operators, protocols and Python values have a module each.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pyadept.backends.contract import DeviceTensor
from pyadept.core.dtypes import Array, DType
from pyadept.core.errors import ShapeError
from pyadept.core.indexer import Indexer
from pyadept.core.properties import Device, TensorProperties
from pyadept.core.shape import Shape
from pyadept.core.view_rules import Order, squeezing_key
from pyadept.dispatch.conversion import convert
from pyadept.dispatch.elementwise import assign
from pyadept.tensor.handle import Handle, allocate, handle_to_array, to_host_arrays, unwrap
from pyadept.tensor.operators import Operators, TensorLike
from pyadept.tensor.protocols import Protocols
from pyadept.tensor.ufuncs import apply_unary
from pyadept.tensor.values import Values

__all__ = ["Tensor", "TensorLike", "unwrap", "wrap"]


def _numpy_method(name: str) -> Callable[..., "Tensor"]:
    def method(self: "Tensor", *arguments: Any, **options: Any) -> "Tensor":
        reduction = getattr(self.impl.host_memory(f".{name}()"), name)
        return wrap(convert(unwrap(reduction(*arguments, **options))))

    method.__name__ = name
    method.__doc__ = f"Return :func:`numpy.{name}` over some axes, or all, as a Tensor."
    return method


class Tensor(Operators, Protocols, Values):
    """An n-dimensional array on the CPU or a GPU, following the Python array API standard.

    A Tensor is a handle to a DeviceTensor: flat storage, and an Indexer that finds each element
    in it. Slicing, transposing and broadcasting make a new Indexer and share the storage.

    Parameters
    ----------
    data : array_like
        As for :func:`asarray`: an array's memory is shared whenever it can be.
    dtype : dtype, optional
    device : {"cpu", "cuda"}, optional

    Examples
    --------
    >>> x = Tensor([[1.0, 2.0], [3.0, 4.0]])
    >>> x @ x.T + 1
    Tensor([[ 6., 12.],
            [12., 26.]])
    >>> x[:, 1].indexer
    Indexer(shape=Shape(2), strides=(2,), offset=1)
    """

    __slots__ = ()

    def __init__(
        self, data: object, dtype: DTypeLike | None = None, device: str | None = None
    ) -> None:
        self.impl = convert(unwrap(data), dtype, device)

    @property
    def shape(self) -> Shape:
        """The sizes of the axes."""
        return self.impl.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self.impl.rank

    @property
    def size(self) -> int:
        """The number of elements."""
        return self.impl.shape.numel

    @property
    def dtype(self) -> DType:
        """The element type."""
        return self.impl.dtype

    @property
    def device(self) -> Device:
        """Where the storage is: "cpu" or "cuda"."""
        return self.impl.device

    @property
    def nbytes(self) -> int:
        """The size in bytes of a contiguous copy."""
        return self.impl.properties.nbytes

    @property
    def properties(self) -> TensorProperties:
        """The shape, device and element type together."""
        return self.impl.properties

    @property
    def indexer(self) -> Indexer:
        """Where each element is in the storage."""
        return self.impl.indexer

    # Views

    def __getitem__(self, key: object) -> "Tensor":
        part = self.impl.index(_plain_key(key))
        if part.rank or any(entry is ... for entry in (key if type(key) is tuple else [key])):
            return wrap(part)
        return wrap(part.astype(part.dtype))  # one element is a copy, so that swapping two works

    def __setitem__(self, key: object, value: TensorLike) -> None:
        assign(self.impl, _plain_key(key), unwrap(value))

    def __len__(self) -> int:
        if self.impl.rank == 0:
            raise TypeError("A tensor with no axes has no length. Its value is x.item().")
        return self.impl.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: TensorLike) -> bool:
        return to_host_arrays(value, "x in y") in self.impl.host_memory("x in y")

    @property
    def T(self) -> "Tensor":
        """The transpose of a matrix, as a view. For a stack of matrices use `mT`."""
        if self.impl.rank != 2:
            raise ShapeError(
                f".T transposes one matrix, but the shape is {tuple(self.shape)}. Use .mT for a "
                "stack of matrices, or .transpose() to reverse all the axes."
            )
        return wrap(self.impl.swap_axes(0, 1))

    @property
    def mT(self) -> "Tensor":
        """A view with the last two axes exchanged."""
        if self.impl.rank < 2:
            raise ShapeError(f".mT needs two axes or more, but the shape is {tuple(self.shape)}.")
        return wrap(self.impl.swap_axes(-2, -1))

    def transpose(self, *axes: Any) -> "Tensor":
        """Return a view with the axes in the given order, or else reversed."""
        order = axes[0] if len(axes) == 1 and not isinstance(axes[0], int | np.integer) else axes
        is_given = order is not None and len(order) > 0
        return wrap(self.impl.permute(order if is_given else range(self.impl.rank)[::-1]))

    def swapaxes(self, axis1: int, axis2: int) -> "Tensor":
        """Return a view with two axes exchanged."""
        return wrap(self.impl.swap_axes(axis1, axis2))

    def squeeze(self, axis: int | Sequence[int] | None = None) -> "Tensor":
        """Return a view without these axes of size 1, or else without all axes of size 1."""
        return wrap(self.impl.index(squeezing_key(self.impl.shape, axis)))

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> "Tensor":
        """Return a view of the diagonal, which is read-only on the CPU, as in NumPy.

        The matrices lie along the *first* two axes by default. For a stack of matrices, use
        :func:`pyadept.linalg.diagonal`.
        """
        return wrap(self.impl.diagonal(offset, axis1, axis2))

    def ravel(self, order: Order = "C") -> "Tensor":
        """Return the elements as a contiguous vector: a view if they are contiguous already."""
        return wrap(self.impl.ravel(order))

    def reshape(self, *shape: Any, copy: bool | None = None) -> "Tensor":
        """Return the elements under another shape: a view if strides allow, else a copy."""
        return wrap(self.impl.reshape(shape[0] if len(shape) == 1 else shape, copy))

    def view(self, indexer: Indexer) -> "Tensor":
        """Look at this tensor's storage through any Indexer that stays inside it.

        >>> Tensor([0, 1, 2, 3]).view(Indexer((3, 2), strides=(1, 1))).tolist()
        [[0, 1], [1, 2], [2, 3]]
        """
        if not isinstance(indexer, Indexer):
            raise TypeError(
                f"view takes an Indexer, not a {type(indexer).__name__}. "
                "To change the shape use reshape, and to change the type use astype."
            )
        return wrap(self.impl.view(indexer))

    # Copies

    def astype(self, dtype: DTypeLike, /, *, copy: bool = True) -> "Tensor":
        """Return a copy of another type. With ``copy=False``, the same type gives this tensor."""
        impl = convert(self.impl, np.dtype(dtype), copy=copy or None)
        return self if impl is self.impl else wrap(impl)

    def to_device(self, device: str, /, *, stream: None = None) -> "Tensor":
        """Return a copy on another device, or this tensor if it is there already."""
        if stream is not None:
            raise ValueError("pyadept does not take a stream for transfers. Leave it as None.")
        return self if Device(device) == self.device else wrap(convert(self.impl, device=device))

    def copy(self) -> "Tensor":
        """Return a contiguous copy on the same device."""
        return wrap(self.impl.astype(self.dtype))

    def flatten(self, order: Order = "C") -> "Tensor":
        """Return a copy of the elements as a vector."""
        return wrap(self.impl.ravel(order, copy=True))

    def conj(self) -> "Tensor":
        """Return the complex conjugate."""
        return apply_unary(Tensor, np.conjugate, self)

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> "Tensor":
        return self.copy()

    def __reduce__(self) -> tuple[object, ...]:
        # No strides or offsets are stored, so no damage to a pickle can reach outside a storage.
        return Tensor, (self.impl.to_numpy(), None, str(self.device))

    # NumPy's most used methods, with NumPy's arguments. They need the tensor on the CPU.

    sum = _numpy_method("sum")
    prod = _numpy_method("prod")
    mean = _numpy_method("mean")
    std = _numpy_method("std")
    var = _numpy_method("var")
    min = _numpy_method("min")
    max = _numpy_method("max")
    argmin = _numpy_method("argmin")
    argmax = _numpy_method("argmax")
    all = _numpy_method("all")
    any = _numpy_method("any")

    def round(self, decimals: int = 0, out: "Tensor | None" = None) -> "Tensor":
        """Return the elements rounded to some decimal places. Halves go to the even neighbour."""
        rounded: Tensor = self._call_numpy(np.round, "round", (self, decimals), {"out": out})
        return rounded

    @property
    def real(self) -> "Tensor":
        """The real parts, as a view."""
        return handle_to_array(Tensor, self.impl.host_memory(".real").real)

    @property
    def imag(self) -> "Tensor":
        """The imaginary parts, as a view if the tensor is complex."""
        return handle_to_array(Tensor, self.impl.host_memory(".imag").imag)

    def numpy(self) -> Array:
        """Return an ndarray on the same memory. The tensor must be on the CPU."""
        return self.__array__()


def wrap(impl: DeviceTensor) -> Tensor:
    """Return a Tensor on a DeviceTensor, as ``Tensor(impl)`` does but with no checks."""
    tensor = allocate(Tensor)
    tensor.impl = impl
    return tensor


def _plain_key(key: object) -> object:
    if type(key) is tuple:
        for entry in key:
            if isinstance(entry, Handle):
                return to_host_arrays(key, "Indexing with a tensor")
    return key.impl.host_memory("Indexing with a tensor") if isinstance(key, Handle) else key
