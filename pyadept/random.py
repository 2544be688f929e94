"""Seeded random tensors. The numbers are NumPy's, and the same on every device.

Each function takes a `seed`. An integer gives the same tensor every time. To draw several
different tensors repeatably, pass one :class:`numpy.random.Generator` to all the calls.
There is no global state: without a seed, every call is different.
"""

import numpy as np
from numpy.typing import DTypeLike

from pyadept.core.dtypes import DType
from pyadept.dispatch.conversion import element_type
from pyadept.ops.creation import ShapeLike, asarray
from pyadept.tensor import Tensor

__all__ = ["integers", "normal", "uniform"]

type Seed = int | np.random.Generator | None


def normal(
    shape: ShapeLike = (),
    *,
    mean: float = 0.0,
    std: float = 1.0,
    seed: Seed = None,
    dtype: DTypeLike = "float64",
    device: str | None = None,
) -> Tensor:
    """Draw from a normal distribution. A complex type splits the variance between its parts.

    >>> x = normal((2, 3), seed=0)
    >>> x.shape, x.tolist() == normal((2, 3), seed=0).tolist()
    (Shape(2, 3), True)
    """
    dtype = _checked(dtype, "fc", "normal draws real or complex floating-point numbers")
    generator = np.random.default_rng(seed)
    if dtype.kind == "c":
        real, imag = (generator.normal(0.0, std * 0.5**0.5, shape) for _ in range(2))
        return asarray(mean + real + 1j * imag, dtype=dtype, device=device)
    return asarray(generator.normal(mean, std, shape), dtype=dtype, device=device)


def uniform(
    shape: ShapeLike = (),
    *,
    low: float = 0.0,
    high: float = 1.0,
    seed: Seed = None,
    dtype: DTypeLike = "float64",
    device: str | None = None,
) -> Tensor:
    """Draw from the uniform distribution on [`low`, `high`).

    >>> all(2 <= x < 3 for x in uniform(5, low=2, high=3, seed=0))
    True
    """
    dtype = _checked(dtype, "f", "uniform draws real floating-point numbers")
    values = np.random.default_rng(seed).uniform(low, high, shape).astype(dtype, copy=False)
    largest = np.nextafter(dtype.type(high), dtype.type(low))  # rounding may have reached high
    return asarray(np.minimum(values, largest), device=device)


def integers(
    shape: ShapeLike = (),
    *,
    low: int = 0,
    high: int,
    seed: Seed = None,
    dtype: DTypeLike = "int64",
    device: str | None = None,
) -> Tensor:
    """Draw integers uniformly from `low` up to but excluding `high`.

    >>> set(integers(100, high=3, seed=0).tolist())
    {0, 1, 2}
    """
    dtype = _checked(dtype, "iu", "integers draws whole numbers")
    return asarray(np.random.default_rng(seed).integers(low, high, shape, dtype), device=device)


def _checked(dtype: DTypeLike, kinds: str, rule: str) -> DType:
    result = element_type(dtype)
    if result.kind not in kinds:
        raise TypeError(f"{rule}, so its dtype cannot be {result}.")
    return result
