from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

def views_of(
    plain_classes: tuple[type, ...],
    numpy_types: dict[Any, np.dtype[Any]],
    as_array: Callable[[object], NDArray[Any]],
    operands: Sequence[object],
) -> tuple[NDArray[Any], ...] | None: ...
def view_of(tensor: object, numpy_types: dict[Any, np.dtype[Any]]) -> NDArray[Any]: ...
