"""Matrix norms, as Operations."""

from functools import cache, partial

import numpy as np

from pyadept.backends.cpu.formulas import prepare_formula
from pyadept.core.derivative import Framework, Value
from pyadept.core.dtypes import floating, real_part
from pyadept.core.norms import p_norm
from pyadept.core.operation import Operation, Plan, Stack
from pyadept.core.properties import TensorProperties
from pyadept.core.shape_rules import matrix_size
from pyadept.definitions.decompositions import SVDVALS

ORDERS = ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)


def plan_matrix_norm(x: TensorProperties) -> Plan:
    """Plan one real number for each matrix."""
    matrix_size("x", x.shape)
    dtype = floating(x.dtype)
    norms = Stack.of_numbers(real_part(dtype), x.shape[:-2])
    return Plan((Stack.of_matrices(dtype, x.shape),), (norms,))


def matrix_norm(framework: Framework, x: Value, ord: float | str) -> Value:
    """Take three norms from our singular values, and the sums of entries from the framework."""
    if ord == "fro":
        entries = framework.xp.reshape(x, (*x.shape[:-2], x.shape[-2] * x.shape[-1]))
        return p_norm(framework.xp, entries, axis=-1, keepdims=False, ord=2)
    if ord not in ("nuc", 2, -2) or 0 in x.shape[-2:]:
        return framework.xp.linalg.matrix_norm(x, ord=ord)
    values = framework.call(SVDVALS, (x,))
    return framework.xp.sum(values, axis=-1) if ord == "nuc" else values[..., 0 if ord == 2 else -1]


@cache
def matrix_norm_operation(ord: float | str) -> Operation:
    """Return one of the norms."""
    if ord not in ORDERS:
        raise ValueError(f"ord must be one of {ORDERS}, not {ord!r}.")
    ord = ORDERS[ORDERS.index(ord)]  # a NumPy integer could not be written in the operator's name
    return Operation(
        "matrix_norm",
        plan_matrix_norm,
        partial(prepare_formula, matrix_norm),
        options={"ord": ord},
        in_framework=partial(matrix_norm, ord=ord),
    )
