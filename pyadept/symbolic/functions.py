"""Functions that take plain numbers and symbolic ones alike, and leave no guard.

Python's own ``max`` compares its arguments, and ``math.sqrt`` asks for a float: both would guard.
"""

from typing import Any

from pyadept.symbolic.rules import RULES
from pyadept.symbolic.scalars import SymScalar, apply

type Number = float | SymScalar


def _call(rule: str, *operands: Number) -> Any:
    if not any(isinstance(x, SymScalar) for x in operands):
        return RULES[rule](*operands)
    result = apply(rule, *operands)
    if result is NotImplemented:
        raise TypeError(f"{rule} takes real numbers, but got {operands}.")
    return result


def sqrt(x: Number) -> Any:
    """Return the square root.

    >>> sqrt(4)
    2.0
    """
    return _call("sqrt", x)


def log2(x: Number) -> Any:
    """Return the logarithm to base 2.

    >>> log2(8)
    3.0
    """
    return _call("log2", x)


def ceil(x: Number) -> Any:
    """Round up to an integer.

    >>> ceil(2.5)
    3
    """
    return _call("ceil", x)


def floor(x: Number) -> Any:
    """Round down to an integer.

    >>> floor(2.5)
    2
    """
    return _call("floor", x)


def maximum(x: Number, y: Number) -> Any:
    """Return the larger of two numbers.

    >>> from pyadept.symbolic import ShapeEnv
    >>> maximum(2, 3), maximum(0, ShapeEnv().int("n"))
    (3, SymInt(Max(0, n)))
    """
    return _call("max", x, y)


def minimum(x: Number, y: Number) -> Any:
    """Return the smaller of two numbers.

    >>> minimum(2, 3)
    2
    """
    return _call("min", x, y)
