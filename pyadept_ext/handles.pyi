from collections.abc import Callable
from typing import Any, TypeVar

_Route = TypeVar("_Route")

def through_host_arrays(
    call: Callable[..., Any],
    handle_class: type,
    host_class: type,
    as_array: Callable[[object], object],
    otherwise: _Route,
) -> _Route: ...
