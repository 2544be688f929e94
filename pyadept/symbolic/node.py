"""SymNode: one step of a computation on symbols."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property, partial
from importlib import import_module
from typing import Any

from pyadept.symbolic.rules import RULES, Plain
from pyadept.symbolic.spelling import as_latex, exact_text, number_text, spell

#: Up to this many of a node's symbols are kept on it. More would fill memory in a long sum.
_FEW_SYMBOLS = 16


class SymbolicError(ValueError):
    """A symbolic value cannot be used in this way.

    >>> from pyadept.symbolic import ShapeEnv
    >>> float(ShapeEnv().float("t"))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    pyadept.symbolic.node.SymbolicError: The value of t is needed, but t has no hint...
    """


def formulas() -> Any:
    """Return the module that wraps SymPy, importing both on first use."""
    return import_module("pyadept.symbolic.formulas")


@dataclass(eq=False, repr=False)
class SymNode:
    """An expression, the environment of its symbols, and perhaps a hint: its value in this run.

    A node is a symbol, a constant, or a rule applied to other nodes. `expr` is the SymPy
    expression, which is simplified as if arithmetic were exact. Values come from replaying the
    rules instead, so they round and fail just as the plain computation would.

    >>> from pyadept.symbolic import ShapeEnv
    >>> node = (2 * ShapeEnv().int("n", hint=3) + 1).node
    >>> node.expr, node.hint, node.evaluate({"n": 10})
    (2*n + 1, 7, 21)
    """

    env: Any  # first, so that a pickle meets it before the operands: see ShapeEnv.__getstate__
    kind: type[Plain]
    hint: Plain | None
    name: str = ""  # of the symbol, or of the rule if there are operands; a constant has none
    operands: tuple["SymNode", ...] = ()

    def __post_init__(self) -> None:
        self.env.adopt(self)

    @classmethod
    def apply(cls, rule: str, *operands: "SymNode | Plain") -> "SymNode":
        """Apply a rule to nodes and plain numbers, of which at least one is a node."""
        env = next(x.env for x in operands if isinstance(x, SymNode))
        nodes = tuple(x if isinstance(x, SymNode) else cls(env, type(x), x) for x in operands)
        if any(node.env is not env for node in nodes):
            raise SymbolicError(
                f"{' and '.join(map(str, nodes))} come from different ShapeEnvs, so no one list "
                "of guards could cover them. Make all the symbols with one ShapeEnv."
            )
        # Use 1 for a missing hint: the result's type is right, though its value is not.
        value = RULES[rule](*(x.kind(1) if x.hint is None else x.hint for x in nodes))
        is_hinted = all(node.hint is not None for node in nodes)
        return cls(env, type(value), value if is_hinted else None, rule, nodes)

    # Walking the graph. It can be too deep to recurse on, and as a tree exponentially large.

    def _walk(self, is_done: Callable[["SymNode"], bool]) -> Iterator["SymNode"]:
        """Yield the nodes that are not done, operands first. The caller makes each one done."""
        stack = [self]
        while stack:
            node = stack.pop()
            if is_done(node):
                continue
            if waiting := [x for x in node.operands if not is_done(x)]:
                stack += [node, *reversed(waiting)]
            else:
                yield node

    def fold[T](self, step: Callable[..., T], done: dict["SymNode", T]) -> T:
        """Return ``step(node, *results for its operands)``, and keep each result in `done`."""
        for node in self._walk(done.__contains__):
            done[node] = step(node, *(done[x] for x in node.operands))
        return done[self]

    def derive[T](self, step: Callable[..., T]) -> T:
        """Like `fold`, but cache each result on its node, so that it is computed only once."""
        for node in self._walk(lambda node: step in node._derived):
            node._derived[step] = step(node, *(x._derived[step] for x in node.operands))
        result: T = self._derived[step]
        return result

    @cached_property
    def _derived(self) -> dict[object, Any]:
        return {}

    @property
    def fingerprint(self) -> bytes:
        """A hash that two nodes share if they apply the same operations in the same order."""
        return self.derive(_fingerprint)

    @property
    def symbols(self) -> list["SymNode"]:
        """The symbols that the node is computed from."""
        found = self.derive(_few_symbols)
        if found is None:
            found = {}
            self.fold(lambda *_: None, found)
        return [node for node in found if node.name and not node.operands]

    # Values

    def evaluate(self, values: Mapping[str, Plain]) -> Any:
        """Replay the computation with new values for some symbols, and hints for the rest."""
        return self.replay(self.env.bind(values))

    def replay(self, given: Mapping["SymNode", Plain]) -> Any:
        """Replay the computation with new values for any of its nodes."""
        outcome = self.outcome(dict(given))
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def outcome(self, known: dict["SymNode", Any]) -> Any:
        """Evaluate the node, returning an error instead of raising it. `known` caches each step."""
        return self.fold(_outcome, known)

    def missing_hint(self) -> SymbolicError:
        """Return the error for a node that has no hint, naming a symbol that is the cause."""
        node = next(symbol for symbol in self.symbols if symbol.hint is None)
        return SymbolicError(
            f"The value of {self} is needed, but {node} has no hint. Give it one, as in "
            f"env.{node.kind.__name__}({node.name!r}, hint=...)."
        )

    # Formulas

    @property
    def short_expr(self) -> Any:
        """The SymPy expression if it is short enough to read, and else None."""
        return self.derive(_short_expr)

    @property
    def expr(self) -> Any:
        """The SymPy expression. Where that would be too large, it is `as_function`."""
        expr = self.derive(_long_expr)
        return self.as_function() if expr is None else expr

    def as_function(self) -> Any:
        """Return a SymPy function of the node's symbols, which `evalf` computes by replaying."""
        symbols = self.symbols

        def compute(*values: Any) -> Any:
            return +self.replay({x: x.kind(v) for x, v in zip(symbols, values, strict=True)})

        name = f"formula_{self.fingerprint.hex()[:12]}"
        return formulas().function(name, self.kind, compute, [x.short_expr for x in symbols])

    def latex(self) -> str:
        """Return the formula for a notebook."""
        expr = self.short_expr
        return as_latex(spell(self)) if expr is None else str(formulas().latex(expr))

    def __str__(self) -> str:
        expr = self.short_expr
        return spell(self) if expr is None else str(formulas().text(expr))

    def __repr__(self) -> str:
        return f"SymNode({self}, hint={number_text(self.hint)})"

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        SymNode.__init__(self, *(state[field.name] for field in fields(self)))


def _outcome(node: SymNode, *operands: Any) -> Any:
    for operand in operands:
        if isinstance(operand, Exception):
            return operand
    if not operands:
        return node.missing_hint() if node.hint is None else node.hint
    try:
        return RULES[node.name](*operands)
    except (ArithmeticError, TypeError, ValueError) as error:
        return error


def _fingerprint(node: SymNode, *operands: bytes) -> bytes:
    from hashlib import blake2b  # only now, since it loads OpenSSL

    header = f"{node.name} {'' if node.name else exact_text(node.hint)} ".encode()
    return blake2b(header + b"".join(operands), digest_size=16).digest()


def _few_symbols(
    node: SymNode, *operands: dict[SymNode, None] | None
) -> dict[SymNode, None] | None:
    if not operands:
        return {node: None} if node.name else {}
    found = {symbol: None for symbols in operands for symbol in symbols or ()}
    return None if None in operands or len(found) > _FEW_SYMBOLS else found


def _express(node: SymNode, *operands: Any, size: int, depth: int) -> Any:
    """Return a node's SymPy expression, or None if it or an operand's exceeds the limits.

    SymPy recurses on a formula as a tree, so it must never be shown a large one.
    """
    if any(x is None for x in operands):
        return None
    if operands:
        expr = formulas().apply(node.name, *operands)
    elif node.name:
        expr = formulas().symbol(node.name, node.kind)
    else:
        expr = formulas().constant(node.hint)
    return expr if expr is not None and formulas().fits(expr, size, depth) else None


_short_expr = partial(_express, size=150, depth=16)
_long_expr = partial(_express, size=2000, depth=120)
