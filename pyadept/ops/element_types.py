"""The element types, which are NumPy's dtypes, and functions to cast and inspect them."""

import builtins
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from pyadept.core.dtypes import DType
from pyadept.dispatch.conversion import convert
from pyadept.ops.numpy_bridge import device_tensor
from pyadept.tensor import Tensor, wrap

type Kind = DType | str | tuple[DType | str, ...]

bool = np.dtype(np.bool)
int8 = np.dtype(np.int8)
int16 = np.dtype(np.int16)
int32 = np.dtype(np.int32)
int64 = np.dtype(np.int64)
uint8 = np.dtype(np.uint8)
uint16 = np.dtype(np.uint16)
uint32 = np.dtype(np.uint32)
uint64 = np.dtype(np.uint64)
float32 = np.dtype(np.float32)
float64 = np.dtype(np.float64)
complex64 = np.dtype(np.complex64)
complex128 = np.dtype(np.complex128)

STANDARD_DTYPES: tuple[DType, ...] = (
    *(bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64),
    *(float32, float64, complex64, complex128),
)


class FloatInfo(NamedTuple):
    """The limits of a floating-point type, as Python numbers."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    """The limits of an integer type."""

    bits: int
    max: int
    min: int
    dtype: DType


def astype(
    x: Tensor, dtype: DTypeLike, /, *, copy: builtins.bool = True, device: str | None = None
) -> Tensor:
    """Return a copy of another type. With ``copy=False``, `x` itself if nothing would change.

    >>> astype(Tensor([1.9]), int32)
    Tensor([1], dtype=int32)
    """
    source = device_tensor(x)
    result = convert(source, np.dtype(dtype), device, copy or None)
    return x if result is source and isinstance(x, Tensor) else wrap(result)


def result_type(*arrays_and_dtypes: Tensor | DTypeLike | complex) -> DType:
    """Return the type that arithmetic on these tensors, types and Python numbers gives.

    >>> result_type(float32, complex64, 2.0)
    dtype('complex64')
    """
    return np.result_type(*[x.dtype if isinstance(x, Tensor) else x for x in arrays_and_dtypes])


def can_cast(from_: Tensor | DTypeLike, to: DTypeLike, /) -> builtins.bool:
    """Say whether type promotion can turn one type into the other.

    >>> can_cast(int8, int32), can_cast(int32, int8)
    (True, False)
    """
    return np.can_cast(_dtype_of(from_), to)


def isdtype(dtype: DType, kind: Kind) -> builtins.bool:
    """Say whether a type is a given one, is of a named kind, or is any of a tuple of these.

    The kinds are "bool", "signed integer", "unsigned integer", "integral", "real floating",
    "complex floating" and "numeric".

    >>> isdtype(float32, ("integral", "real floating"))
    True
    """
    return np.isdtype(dtype, kind)


def finfo(type: Tensor | DTypeLike, /) -> FloatInfo:
    """Return the limits of a floating-point type, or of the parts of a complex one.

    >>> finfo(float32).eps == 2**-23
    True
    """
    info = np.finfo(_dtype_of(type))
    limits = (float(info.eps), float(info.max), float(info.min), float(info.smallest_normal))
    return FloatInfo(info.bits, *limits, info.dtype)


def iinfo(type: Tensor | DTypeLike, /) -> IntegerInfo:
    """Return the limits of an integer type.

    >>> iinfo(int8).max
    127
    """
    info = np.iinfo(_dtype_of(type))
    return IntegerInfo(info.bits, info.max, info.min, info.dtype)


def _dtype_of(x: Tensor | DTypeLike) -> DType:
    return x.dtype if isinstance(x, Tensor) else np.dtype(x)
