from collections.abc import Callable
from typing import Any, Protocol

FIXED: int
MAX_SHORT: int
MAX_TABULATED: int

class _Call(Protocol):
    def __call__(self, operation: Any, operands: tuple[Any, ...], out: Any = None) -> Any: ...

class LayoutCache:
    def __init__(
        self,
        find_limits: Callable[..., bytes],
        prepare: Callable[..., tuple[Callable[..., object], list[Any]]],
    ) -> None: ...
    def run(self, operation: object, arrays: tuple[object, ...]) -> Any: ...

def least_in_class(size: int) -> int: ...
def make_call(
    new_results: LayoutCache, into_out: LayoutCache, route_for: Callable[..., Any]
) -> _Call: ...
