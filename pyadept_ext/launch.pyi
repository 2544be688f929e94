from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

WAKE_NANOSECONDS: int

class Kernel:
    def __init__(
        self,
        operands: Sequence[Mapping[str, int]],
        axes: Sequence[tuple[int, int, Sequence[int]]],
        walk: Mapping[str, float],
        share: Callable[[int, bool, Callable[..., object], object, int, int], None] | None,
        **options: object,
    ) -> None: ...
    def __call__(self, *arrays: NDArray[Any]) -> None: ...
    def set_repeats(self, repeats: int) -> None: ...
