from typing import Any

import numpy as np
from numpy.typing import NDArray

def view_of(tensor: object, numpy_types: dict[Any, np.dtype[Any]]) -> NDArray[Any]: ...
