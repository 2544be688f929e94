"""Elementwise functions. Most are generated from the NumPy ufunc of the same name."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from pyadept.ops.numpy_bridge import device_tensor, with_numpy
from pyadept.tensor import Tensor, TensorLike, wrap
from pyadept.tensor.ufuncs import apply_binary, apply_unary


class Unary(Protocol):
    """The signature of a function of each element."""

    def __call__(self, x: Tensor, /) -> Tensor: ...


class Binary(Protocol):
    """The signature of a function of each pair of elements."""

    def __call__(self, x1: TensorLike, x2: TensorLike, /) -> Tensor: ...


_UNARY_DOC = """Return {meaning}, for each element of `x`.

Parameters
----------
x : Tensor

Returns
-------
Tensor
    Of the shape of `x`. The type and special cases are those of :obj:`numpy.{ufunc}`.
"""

_BINARY_DOC = """Return {meaning}, for each pair of elements.

Parameters
----------
x1, x2 : Tensor or number
    They broadcast together. A Python number takes the precision of the tensor.

Returns
-------
Tensor
    Of the broadcast shape. The type and special cases are those of :obj:`numpy.{ufunc}`.
"""


def _unary(name: str, meaning: str) -> Unary:
    ufunc = getattr(np, name)

    def function(x: Tensor, /) -> Tensor:
        return apply_unary(Tensor, ufunc, x)

    return _named(function, name, _UNARY_DOC.format(meaning=meaning, ufunc=ufunc.__name__))


def _binary(name: str, meaning: str) -> Binary:
    ufunc = getattr(np, name)

    def function(x1: TensorLike, x2: TensorLike, /) -> Tensor:
        return apply_binary(Tensor, ufunc, x1, x2)

    return _named(function, name, _BINARY_DOC.format(meaning=meaning, ufunc=ufunc.__name__))


def _named[Function: Callable[..., Tensor]](function: Function, name: str, doc: str) -> Function:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


# Arithmetic
abs = _unary("abs", "the absolute value")
conj = _unary("conj", "the complex conjugate")
negative = _unary("negative", "``-x``")
positive = _unary("positive", "``+x``")
reciprocal = _unary("reciprocal", "``1 / x``")
sign = _unary("sign", "``x / abs(x)``, or 0 at 0")
sqrt = _unary("sqrt", "the square root")
square = _unary("square", "``x * x``")
add = _binary("add", "``x1 + x2``")
subtract = _binary("subtract", "``x1 - x2``")
multiply = _binary("multiply", "``x1 * x2``")
divide = _binary("divide", "``x1 / x2``")
floor_divide = _binary("floor_divide", "``x1 // x2``")
remainder = _binary("remainder", "``x1 % x2``, which has the sign of `x2`")
pow = _binary("pow", "``x1 ** x2``")
hypot = _binary("hypot", "the square root of ``x1**2 + x2**2``, without needless overflow")

# Exponentials and logarithms
exp = _unary("exp", "``e**x`` (the exponential of a matrix is :func:`expm`)")
expm1 = _unary("expm1", "``exp(x) - 1``, accurate near 0")
log = _unary("log", "the natural logarithm")
log1p = _unary("log1p", "``log(1 + x)``, accurate near 0")
log2 = _unary("log2", "the logarithm to base 2")
log10 = _unary("log10", "the logarithm to base 10")
logaddexp = _binary("logaddexp", "``log(exp(x1) + exp(x2))``, without needless overflow")

# Circular and hyperbolic functions, in radians
sin = _unary("sin", "the sine")
cos = _unary("cos", "the cosine")
tan = _unary("tan", "the tangent")
asin = _unary("asin", "the inverse sine")
acos = _unary("acos", "the inverse cosine")
atan = _unary("atan", "the inverse tangent")
atan2 = _binary("atan2", "the angle of the point ``(x2, x1)``, from -π to π")
sinh = _unary("sinh", "the hyperbolic sine")
cosh = _unary("cosh", "the hyperbolic cosine")
tanh = _unary("tanh", "the hyperbolic tangent")
asinh = _unary("asinh", "the inverse hyperbolic sine")
acosh = _unary("acosh", "the inverse hyperbolic cosine")
atanh = _unary("atanh", "the inverse hyperbolic tangent")

# Rounding, and the parts of a floating-point number
ceil = _unary("ceil", "the nearest whole number that is not smaller")
floor = _unary("floor", "the nearest whole number that is not larger")
trunc = _unary("trunc", "the nearest whole number towards zero")
isfinite = _unary("isfinite", "whether it is neither infinite nor NaN")
isinf = _unary("isinf", "whether it is infinite")
isnan = _unary("isnan", "whether it is NaN")
signbit = _unary("signbit", "whether the sign bit is set")
copysign = _binary("copysign", "the magnitude of `x1` with the sign of `x2`")
nextafter = _binary("nextafter", "the next floating-point number from `x1` towards `x2`")

# Comparisons
equal = _binary("equal", "``x1 == x2``")
not_equal = _binary("not_equal", "``x1 != x2``")
less = _binary("less", "``x1 < x2``")
less_equal = _binary("less_equal", "``x1 <= x2``")
greater = _binary("greater", "``x1 > x2``")
greater_equal = _binary("greater_equal", "``x1 >= x2``")
maximum = _binary("maximum", "the larger, or NaN if either is NaN")
minimum = _binary("minimum", "the smaller, or NaN if either is NaN")

# Logic and bits
logical_not = _unary("logical_not", "whether it is false")
logical_and = _binary("logical_and", "whether both are true")
logical_or = _binary("logical_or", "whether either is true")
logical_xor = _binary("logical_xor", "whether exactly one is true")
bitwise_invert = _unary("bitwise_invert", "``~x``")
bitwise_and = _binary("bitwise_and", "``x1 & x2``")
bitwise_or = _binary("bitwise_or", "``x1 | x2``")
bitwise_xor = _binary("bitwise_xor", "``x1 ^ x2``")
bitwise_left_shift = _binary("bitwise_left_shift", "``x1 << x2``")
bitwise_right_shift = _binary("bitwise_right_shift", "``x1 >> x2``")


# The four that are not ufuncs in NumPy


def real(x: Tensor, /) -> Tensor:
    """Return the real parts, as a view.

    >>> real(Tensor([1 + 2j]))
    Tensor([1.])
    """
    return wrap(device_tensor(x)).real


def imag(x: Tensor, /) -> Tensor:
    """Return the imaginary parts, as a view if `x` is complex.

    >>> imag(Tensor([1 + 2j]))
    Tensor([2.])
    """
    return wrap(device_tensor(x)).imag


def round(x: Tensor, /) -> Tensor:
    """Return the nearest whole numbers. Halves go to the even one.

    >>> round(Tensor([0.5, 1.5, 1.6]))
    Tensor([0., 2., 2.])
    """
    return with_numpy(np.round, x)


def clip(x: Tensor, /, min: TensorLike | None = None, max: TensorLike | None = None) -> Tensor:
    """Return `x` with each element moved into the interval from `min` to `max`.

    >>> clip(Tensor([1, 5, 9]), 2, 8)
    Tensor([2, 5, 8])
    """
    return with_numpy(np.clip, x, min, max)
