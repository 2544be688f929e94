from collections.abc import Callable
from typing import Any

def through_host_arrays[Route](
    call: Callable[..., Any],
    handle_class: type,
    host_class: type,
    as_array: Callable[[object], object],
    otherwise: Route,
) -> Route: ...
