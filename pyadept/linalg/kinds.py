"""Tells type checkers what `call` does: the kind of array that goes in comes out."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from pyadept.core.dtypes import Array
from pyadept.tensor import Tensor


class TorchTensor(Protocol):
    """Matches PyTorch's tensors without importing them."""

    def is_conj(self) -> bool: ...


class JaxArray(Protocol):
    """Matches JAX's arrays without importing them."""

    def copy_to_host_async(self) -> None: ...


class DaskArray(Protocol):
    """Matches Dask's arrays without importing them."""

    def __dask_graph__(self) -> Any: ...


if TYPE_CHECKING:  # the standard TypeVar takes a default only from Python 3.13
    from typing_extensions import TypeVar

    Kind = TypeVar("Kind", bound=Array | Tensor | TorchTensor | JaxArray | DaskArray, default=Array)
else:
    from typing import TypeVar

    Kind = TypeVar("Kind")

#: An array of the call's kind, or something that mixes with every kind.
type Like[K] = K | Array | np.generic | complex | Sequence[Any]
