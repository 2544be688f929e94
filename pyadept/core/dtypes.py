"""Which element types pyadept takes, and which type each operation computes in."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type DType = np.dtype[Any]
type Array = NDArray[Any]

KERNEL_DTYPES = tuple(map(np.dtype, ("float32", "float64", "complex64", "complex128")))

#: NumPy's own numbers. `dtype.kind` cannot tell: ml_dtypes gives its float8_e5m2 the kind "f".
NUMBER_TYPES = frozenset(
    np.dtype(code).type for code in "?" + np.typecodes["AllInteger"] + np.typecodes["AllFloat"]
)


def check_numeric(dtype: DType, allows_longdouble: bool = False) -> None:
    """Raise a TypeError for anything but numbers, and for longdouble unless it is allowed."""
    if dtype.type not in NUMBER_TYPES:
        raise TypeError(
            f"pyadept computes with numbers of NumPy's own types, but this array holds {dtype}. "
            "Convert it first, for example with numpy.asarray(x, dtype=float)."
        )
    if dtype.char in "gG" and not allows_longdouble:
        double = "complex128" if dtype.kind == "c" else "float64"
        raise TypeError(
            f"pyadept has no kernels for longdouble ({dtype}), and will not drop digits silently. "
            f"Convert with x.astype('{double}') if double precision is enough."
        )


def promoted(*dtypes: DType) -> DType:
    """Return NumPy's result type for these operands, which is in the machine's byte order."""
    return np.result_type(*dtypes)


def floating(*dtypes: DType) -> DType:
    """Return the kernel type for these operands: integers go to float64, float16 to float32."""
    dtype = promoted(*dtypes)
    return np.promote_types(dtype, np.float32) if dtype.kind in "fc" else np.dtype(np.float64)


def real_part(dtype: DType) -> DType:
    """Return the real type of the same precision."""
    return np.finfo(dtype).dtype


def in_double(a: Array) -> Array:
    """Return a copy in float64 or complex128."""
    return a.astype(np.promote_types(a.dtype, np.float64))
