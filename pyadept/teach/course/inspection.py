"""Looking into a student's code: which library functions it names, and how often it uses @."""

import dis
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from inspect import getclosurevars, isclass, iscode, isfunction, unwrap
from types import CodeType, FrameType
from typing import Any

from pyadept.teach.course.library import mine

_LIBRARIES = {"numpy", "scipy", "pyadept", "pyadept_ext", "torch", "jax", "mpmath", "sympy"}


def is_library(module: str | None) -> bool:
    """Say whether the module of this name belongs to a numerical library."""
    return (module or "").partition(".")[0] in _LIBRARIES


def part_holding(definition: Any) -> str | None:
    """Return the name of the part of the student's library that defines this, if one does."""
    package, _, part = (getattr(definition, "__module__", None) or "").partition(".")
    return part if package == "my_adept" else None


def borrowed_names(definition: Any, seen: tuple[Any, ...] = ()) -> Iterator[str]:
    """Yield the names that a function or class takes from elsewhere, through its helpers too.

    A library function counts under its own name, whatever it was imported as. A matrix product
    counts as "@", and what comes from the student's library as "mine.NAME".
    """
    if isinstance(definition, partial):
        definition = definition.func
    elif isinstance(definition, property):
        definition = definition.fget
    elif isinstance(definition, classmethod | staticmethod):
        definition = definition.__func__
    if not callable(definition):
        return
    definition = unwrap(definition)
    if any(definition is other for other in seen):
        return
    seen = (*seen, definition)
    if part := part_holding(definition):
        yield f"mine.{part}"
    if getattr(definition, "__self__", None) is mine:
        yield f"mine.{definition.__name__}"
    elif is_library(getattr(definition, "__module__", None)):
        yield getattr(definition, "__name__", "")
    elif source := getattr(definition, "__globals__", {}).get("__source__"):  # a Cython cell
        yield from re.findall(r"\w+|(?<=[\w)\] ])@", re.sub(r"#.*", "", source))
    elif isclass(definition):
        for member in (*definition.__bases__, *vars(definition).values()):
            yield from borrowed_names(member, seen)
    elif isfunction(definition):
        for name, is_global in _names_in(definition.__code__):
            if is_global and name in definition.__globals__:
                yield from borrowed_names(definition.__globals__[name], seen)
            else:
                yield name
        held = (*getclosurevars(definition).nonlocals.values(), *(definition.__defaults__ or ()))
        for value in held:
            yield from borrowed_names(value, seen)
    else:
        yield getattr(definition, "__name__", "")


def _names_in(code: CodeType) -> Iterator[tuple[str, bool]]:
    """Yield each name in some code and its inner functions, and whether it is a global."""
    previous = None
    for step in dis.get_instructions(code):
        if step.opcode in dis.hasname:
            yield step.argval, step.opname == "LOAD_GLOBAL"
            if previous == "mine":
                yield f"mine.{step.argval}", False
        previous = step.argval
    if _places_of_products(code):
        yield "@", False
    for inner in filter(iscode, code.co_consts):
        yield from _names_in(inner)


@cache
def _places_of_products(code: CodeType) -> set[int]:
    steps = dis.get_instructions(code)
    return {s.offset for s in steps if s.opname == "BINARY_OP" and s.argrepr in ("@", "@=")}


@contextmanager
def counting_products() -> Iterator[list[int]]:
    """Give a list that gains a line number each time that code outside the libraries runs ``@``.

    It watches the instructions and not the arrays, so a copy or a conversion hides nothing.
    """
    lines: list[int] = []

    def watch(frame: FrameType, event: str, _: object) -> Callable[..., Any] | None:
        if event == "call":
            if is_library(frame.f_globals.get("__name__")):
                return None
            frame.f_trace = watch  # this has to come first
            frame.f_trace_opcodes = True
        elif event == "opcode" and frame.f_lasti in _places_of_products(frame.f_code):
            lines.append(frame.f_lineno)
        return watch

    previous = sys.gettrace()
    sys.settrace(watch)
    try:
        yield lines
    finally:
        sys.settrace(previous)
