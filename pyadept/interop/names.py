"""Names an Operation in text, and finds it by that name, in another process too."""

import inspect
import itertools
import json
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from importlib import import_module

from pyadept import definitions
from pyadept.core.operation import Operation

_NAMED: dict[str, Operation] = {}


def name_of(operation: Operation) -> str:
    """Return an operation's name, followed by its options.

    >>> from pyadept.definitions.solvers import solve_operation
    >>> print(name_of(solve_operation("nan")))
    solve {"on_singular": "nan"}
    """
    name = _spelled(operation)
    _NAMED[name] = operation
    return name


def operation_named(name: str) -> Operation:
    """Return the operation that has this name."""
    if name not in _NAMED:
        _NAMED[name] = find_defined(name)
    return _NAMED[name]


def find_defined(name: str) -> Operation:
    """Find an operation among those that `pyadept.definitions` holds or can make."""
    function, _, options = name.partition(" ")
    arguments = {"name": function, **json.loads(options or "{}")}
    for module in pkgutil.iter_modules(definitions.__path__, "pyadept.definitions."):
        for value in vars(import_module(module.name)).values():
            for candidate in _candidates(value, arguments):
                if isinstance(candidate, Operation) and _spelled(candidate) == name:
                    return candidate
    raise ValueError(f"This version of pyadept has no operation {name}.")


def _spelled(operation: Operation) -> str:
    options = f" {json.dumps(operation.options, sort_keys=True)}" if operation.options else ""
    return operation.name + options


def _candidates(value: object, arguments: Mapping[str, object]) -> Iterator[object]:
    """Yield a constant, the entries of a table, or what a cached factory makes of the arguments."""
    if isinstance(value, dict):
        yield from value.values()
    elif callable(value) and _is_factory(value):
        # A parameter that is no option may be a switch between two names.
        keys = inspect.signature(value).parameters
        choices = [[arguments[key]] if key in arguments else [False, True] for key in keys]
        for chosen in itertools.product(*choices):
            with suppress(TypeError, ValueError):  # they were meant for another factory
                yield value(*chosen)
    else:
        yield value


def _is_factory(function: Callable[..., object]) -> bool:
    is_cached = hasattr(function, "cache_info")
    return is_cached and inspect.signature(function).return_annotation is Operation
