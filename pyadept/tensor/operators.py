"""Tensor's operators. Each family is stated once, and each operator names its ufunc."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self

import numpy as np

from pyadept.core.dtypes import Array
from pyadept.definitions.product import MATMUL
from pyadept.dispatch.call import call
from pyadept.dispatch.operands import is_sequence, refuse_foreign
from pyadept.tensor.handle import Handle
from pyadept.tensor.ufuncs import apply_binary, apply_in_place, apply_matmul, apply_unary

type TensorLike = Handle | Array | np.generic | complex | Sequence[Any]


class Operator(Protocol):
    """How a method for a binary operator looks to a type checker."""

    def __get__[H: Handle](self, instance: H, owner: type, /) -> Callable[[TensorLike], H]: ...


_OPERAND_TYPES = (Handle, int, float, complex, np.ndarray, np.generic)


def _is_operand(value: object) -> bool:
    """Say whether an operator takes this value. If not, Python asks the value itself."""
    if isinstance(value, _OPERAND_TYPES) or is_sequence(type(value)):
        return True
    refuse_foreign(value)
    return False


def _unary[H: Handle](name: str) -> Callable[[H], H]:
    ufunc = getattr(np, name)

    def operator(self: H) -> H:
        return apply_unary(type(self), ufunc, self)

    return operator


def _binary(name: str, *, reflected: bool = False) -> Operator:
    ufunc = getattr(np, name)

    def operator(self: Handle, other: TensorLike) -> Any:
        if not _is_operand(other):
            return NotImplemented
        if reflected:
            return apply_binary(type(self), ufunc, other, self)
        return apply_binary(type(self), ufunc, self, other)

    return operator


def _in_place(name: str) -> Operator:
    ufunc = getattr(np, name)

    def operator(self: Handle, other: TensorLike) -> Any:
        if not _is_operand(other):
            return NotImplemented
        apply_in_place(ufunc, self, other)
        return self

    return operator


def _arithmetic(name: str) -> tuple[Operator, Operator, Operator]:
    """Return the methods for ``x + y``, ``y + x`` and ``x += y``."""
    return _binary(name), _binary(name, reflected=True), _in_place(name)


class Operators(Handle):
    """Arithmetic, comparisons and ``@``, with NumPy's broadcasting and type promotion."""

    __slots__ = ()

    __neg__ = _unary("negative")
    __pos__ = _unary("positive")
    __abs__ = _unary("absolute")
    __invert__ = _unary("invert")

    __eq__ = _binary("equal")  # type: ignore[assignment]
    __ne__ = _binary("not_equal")  # type: ignore[assignment]
    __lt__ = _binary("less")
    __le__ = _binary("less_equal")
    __gt__ = _binary("greater")
    __ge__ = _binary("greater_equal")

    __add__, __radd__, __iadd__ = _arithmetic("add")
    __sub__, __rsub__, __isub__ = _arithmetic("subtract")
    __mul__, __rmul__, __imul__ = _arithmetic("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic("floor_divide")
    __mod__, __rmod__, __imod__ = _arithmetic("remainder")
    __pow__, __rpow__, __ipow__ = _arithmetic("power")
    __and__, __rand__, __iand__ = _arithmetic("bitwise_and")
    __or__, __ror__, __ior__ = _arithmetic("bitwise_or")
    __xor__, __rxor__, __ixor__ = _arithmetic("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _arithmetic("left_shift")
    __rshift__, __rrshift__, __irshift__ = _arithmetic("right_shift")

    def __matmul__(self, other: TensorLike) -> Self:
        if isinstance(other, Handle) or _is_operand(other):  # the first test saves a call
            return apply_matmul(type(self), self, other)
        return NotImplemented

    def __rmatmul__(self, other: TensorLike) -> Self:
        if not _is_operand(other):
            return NotImplemented
        return apply_matmul(type(self), other, self)

    def __imatmul__(self, other: TensorLike) -> Self:
        if not _is_operand(other):
            return NotImplemented
        call(MATMUL, (self, other), self)
        return self
