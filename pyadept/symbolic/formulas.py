"""Building and printing SymPy expressions. SymPy loads slowly, so this is imported on demand."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import sympy
from sympy.codegen.cfunctions import log2
from sympy.utilities.lambdify import implemented_function

from pyadept.symbolic.rules import RULES, Plain

type Expr = Any  # SymPy has no type annotations


class Iverson(sympy.Function):  # type: ignore[misc]
    """A condition as a number: [x > 0] is 1 where it holds, and 0 elsewhere."""

    is_integer = True
    is_nonnegative = True

    @classmethod
    def eval(cls, condition: Expr) -> Expr:
        return {sympy.true: sympy.S.One, sympy.false: sympy.S.Zero}.get(condition)

    def _sympystr(self, printer: Any) -> str:
        return f"[{printer.doprint(self.args[0])}]"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return rf"\left[{printer.doprint(self.args[0])}\right]" + (f"^{{{exp}}}" if exp else "")


def _mod(x: Expr, y: Expr) -> Expr:
    # SymPy 1.14 simplifies nested remainders wrongly: m*(n % 5) % 3 gains a square.
    return sympy.Mod(x, y, evaluate=not x.has(sympy.Mod))


_LOGIC = {"and": sympy.And, "or": sympy.Or, "not": sympy.Not}

#: The rules in which SymPy's spelling differs from Python's.
_SPELLINGS: dict[str, Callable[..., Expr]] = {
    "floordiv": lambda x, y: sympy.floor(x / y),
    "mod": _mod,
    "pow": operator.pow,
    "sqrt": sympy.sqrt,
    "log2": log2,
    "ceil": sympy.ceiling,
    "floor": sympy.floor,
    "trunc": lambda x: sympy.sign(x) * sympy.floor(abs(x)),
    "round": lambda x: sympy.floor(x + sympy.S.Half) - Iverson(sympy.Eq(_mod(x, 2), 0.5)),
    "float": operator.pos,
    "max": sympy.Max,
    "min": sympy.Min,
    "eq": sympy.Eq,
    "ne": sympy.Ne,
}


def symbol(name: str, kind: type[Plain]) -> Expr:
    """Return the SymPy symbol for an integer or a real number."""
    return sympy.Symbol(name, integer=True) if kind is int else sympy.Symbol(name, real=True)


def constant(value: Plain) -> Expr:
    """Return a number. NaN becomes a name, because SymPy refuses to compare with its own."""
    is_nan = isinstance(value, float) and math.isnan(value)
    return symbol("nan", float) if is_nan else sympy.sympify(value)


def apply(rule: str, *operands: Expr) -> Expr:
    """Apply a rule. Where exact arithmetic has no answer, as for ∞ − ∞, leave it unevaluated.

    Return None for a power whose exact coefficient could fill the memory, as in (2·t)**10**9.
    """
    if rule in _LOGIC:
        return _LOGIC[rule](*(sympy.Ne(x, 0) if _is_number(x) else x for x in operands))
    numbers = [x if _is_number(x) else Iverson(x) for x in operands]
    first, last = numbers[0], numbers[-1]
    is_high_power = rule == "pow" and last.is_Number and last.is_finite and abs(last) > 1024
    if is_high_power and not (first.is_Symbol or first.is_Add):
        return None
    try:
        result = _SPELLINGS.get(rule, RULES[rule])(*numbers)
    except (TypeError, ValueError, ZeroDivisionError):
        result = sympy.nan
    if not result.has(sympy.nan, sympy.zoo):
        return result
    unknown = sympy.Function(rule, real=True)(*numbers)
    return sympy.Ne(unknown, 0) if rule in ("eq", "ne", "lt", "le", "gt", "ge") else unknown


def _is_number(expr: Expr) -> bool:
    """Tell a number from a condition. The larger of two conditions is a number to SymPy."""
    return isinstance(expr, sympy.Expr)


def function(
    name: str, kind: type[Plain], compute: Callable[..., Plain], arguments: Sequence[Expr]
) -> Expr:
    """Return a call to an opaque SymPy function, which `compute` evaluates numerically."""
    call = implemented_function(name, compute)(*arguments)
    return sympy.Ne(call, 0, evaluate=False) if kind is bool else call


def fits(expr: Expr, size: float = math.inf, depth: float = math.inf) -> bool:
    """Say whether an expression's tree is within these limits, and has no enormous number."""
    level = [expr]
    while level:
        size, depth = size - len(level), depth - 1
        if size < 0 or depth < 0 or any(map(_is_enormous, level)):
            return False
        level = [argument for x in level for argument in x.args]
    return True


def _is_enormous(expr: Expr) -> bool:
    if expr.is_Rational:
        return bool(max(abs(expr.p), expr.q).bit_length() > 1100)
    return bool(expr.is_Float and not expr.is_zero and abs(float(expr)) in (0, math.inf))


def n_operations(expr: Expr) -> int:
    """Count the operations in an expression."""
    return int(sympy.count_ops(expr))


def claim(expr: Expr, value: Plain) -> Expr:
    """Return the statement that `expr` has this value."""
    if _is_number(expr):
        return sympy.Eq(expr, constant(+value))
    return expr if value else sympy.Not(expr)


def known_value(expr: Expr, kind: type[Plain]) -> Plain | None:
    """Return the value of an expression in which every symbol has cancelled, or else None."""
    return kind(expr) if expr.is_Number or expr in (sympy.true, sympy.false) else None


def contradict(assumed: Iterable[tuple[Expr, Plain]]) -> bool:
    """Say whether SymPy can show that these expressions never have these values together."""
    claims = [claim(expr, value) for expr, value in assumed if expr is not None]
    return sympy.And(*claims).simplify() is sympy.false


def text(expr: Expr) -> str:
    """Print an expression much as Python would spell it."""
    if isinstance(expr, sympy.Eq | sympy.Ne):
        return f"{text(expr.lhs)} {expr.rel_op} {text(expr.rhs)}"
    return str(sympy.sstr(expr, full_prec=False))


def latex(expr: Expr) -> str:
    """Print an expression for a notebook."""
    return f"${sympy.latex(expr)}$"
