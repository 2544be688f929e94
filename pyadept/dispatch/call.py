"""`call`, through which every matrix function runs. The kind of array that goes in comes out."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from importlib import import_module
from itertools import chain
from types import NoneType
from typing import Any

from numpy import asarray, ndarray

from pyadept.backends.cpu.executor import INTO_OUT, NEW_RESULTS, compute_on_arrays
from pyadept.core.dtypes import check_numeric
from pyadept.core.operation import Operation
from pyadept.dispatch.operands import (
    as_ndarray,
    is_labelled,
    is_sequence,
    is_subclass_of,
    refuse_lazy,
    refuse_masked_and_sparse,
)
from pyadept_ext.cache import make_call

#: Takes the arguments of `call`, when they are of one kind.
type Route = Callable[[Operation, tuple[Any, ...], Any], Any]

#: For each module that has an array class which comes back out: the class, and the module whose
#: `call_on` is the Route for it. `pyadept.interop` fills this in.
ADAPTERS: dict[str, tuple[str, str]] = {}

MAX_RANK = 64  # NumPy's limit


def _route(types: tuple[type, ...]) -> Route:
    """Choose the adapter, from the types of `out` and the operands."""
    out_type = types[0]
    if _kind_of(out_type) == "numpy" and not issubclass(out_type, ndarray | NoneType):
        raise TypeError(f"out must be an ndarray or a Tensor, not {out_type.__name__}.")
    kind = common_kind(types)
    route: Route = (
        _call_on_array_likes if kind == "numpy" else import_module(ADAPTERS[kind][1]).call_on
    )
    return partial(_call_on_containers, route) if any(map(_is_container, types)) else route


#: `call(operation, operands, out=None)` returns the result, or a tuple of them, in the operands'
#: kind. Plain ndarrays go straight to their routine, and all else takes its Route.
call = make_call(NEW_RESULTS, INTO_OUT, _route)


def common_kind(types: Sequence[type]) -> str:
    """Return the kind of the result for operands of these types, or refuse them."""
    for cls in types:
        refuse_masked_and_sparse(cls)
    kinds = set(map(_kind_of, types)) - {"numpy"}
    if len(kinds) > 1:
        raise TypeError(
            f"The arrays come from {' and '.join(sorted(kinds))}, so the result has no one kind. "
            "Convert them to one of these first. NumPy arrays and numbers mix with any."
        )
    (kind,) = kinds or {"numpy"}
    return kind


def _kind_of(cls: type) -> str:
    for module, (name, _) in ADAPTERS.items():
        if is_subclass_of(cls, module, name):
            return module
    # JAX's tracers claim to be its arrays, but their classes do not.
    return "jax" if is_subclass_of(cls, "jax.core", "Tracer") else "numpy"


def _is_container(cls: type) -> bool:
    return is_sequence(cls) or is_labelled(cls)


def _call_on_containers(
    route: Route, operation: Operation, operands: tuple[Any, ...], out: object
) -> Any:
    check_containers(operands)
    return route(operation, operands, out)


def check_containers(operands: Sequence[Any]) -> None:
    """Look inside, where NumPy would compute a Dask array, or drop a tangent or a mask."""
    if containers := [x for x in operands if _is_container(type(x))]:
        _check_nested(containers)


def _check_nested(items: Sequence[Any]) -> None:
    """Check one level of nesting at a time, with no Python loop over the numbers."""
    for _ in range(MAX_RANK + 1):
        nested = _check_item_types(frozenset(map(type, items)))
        if not nested:
            return
        if labelled := set(filter(is_labelled, nested)):
            refuse_lazy([x for x in items if type(x) in labelled])
            nested -= labelled
        items = [*chain.from_iterable([x for x in items if type(x) in nested])]


@lru_cache(maxsize=256)
def _check_item_types(types: frozenset[type]) -> frozenset[type]:
    """Refuse what a list may not hold, and return the types that are containers themselves."""
    for cls in types:
        refuse_masked_and_sparse(cls)
        if (kind := _kind_of(cls)) not in ("numpy", "pyadept"):
            raise TypeError(f"A list holds {kind} arrays. Join them with their own stack().")
    return frozenset(filter(_is_container, types))


def _call_on_array_likes(operation: Operation, operands: tuple[Any, ...], out: object) -> Any:
    arrays = tuple(map(as_ndarray, operands))
    if out is None and (result := NEW_RESULTS.run(operation, arrays)) is not None:
        return result
    # Without `out`, the one reason to be here is an operand that does not hold numbers.
    target = [] if out is None else [asarray(out)]
    for array in (*arrays, *target):
        check_numeric(array.dtype, operation.allows_longdouble)
    compute_on_arrays(operation, arrays, *target)
    return out
