"""Whole powers of a matrix, as Operations."""

from functools import lru_cache, partial

from pyadept.backends.cpu.whole_powers import prepare_matrix_power, steps_to_power
from pyadept.core.derivative import Framework, Value
from pyadept.core.dtypes import promoted
from pyadept.core.operation import Operation, Plan, Stack
from pyadept.core.properties import TensorProperties
from pyadept.core.singularity import OnSingular, singular_option
from pyadept.definitions.product import MATMUL
from pyadept.definitions.solvers import inv_operation, plan_square


def plan_matrix_power(n: int, x: TensorProperties) -> Plan:
    """Plan the power. Products keep integers, and an inverse does not."""
    plan, same = plan_square(x), Stack.of_matrices(promoted(x.dtype), x.shape)
    return plan if n < 0 else Plan((same,), (same,))


def matrix_power(framework: Framework, x: Value, n: int, on_singular: OnSingular) -> Value:
    """Raise x, or its inverse, to a power by repeated squaring."""
    xp, call = framework.xp, framework.call
    if n == 0:  # selecting none of x keeps its shape, and gives it a gradient of zero
        return xp.where(xp.zeros_like(x, dtype=xp.bool), x, xp.eye(x.shape[-1], dtype=x.dtype))
    if n == 1:
        return xp.astype(x, x.dtype, copy=True)
    if n < 0:
        return _power_of_inverse(framework, x, -n, on_singular)
    power = x
    for is_square in steps_to_power(n):
        power = call(MATMUL, (power, power if is_square else x))
    return power


def _power_of_inverse(framework: Framework, x: Value, n: int, on_singular: OnSingular) -> Value:
    xp, inverse = framework.xp, framework.call(inv_operation(on_singular), (x,))
    if on_singular != "nan":
        return matrix_power(framework, inverse, n, on_singular)
    # The marks go round the products, whose gradients would be NaN even if those are masked out.
    is_marked = xp.any(xp.isnan(inverse), axis=(-2, -1), keepdims=True)
    power = matrix_power(framework, xp.where(is_marked, 0.0, inverse), n, on_singular)
    return xp.where(is_marked, inverse, power)


@lru_cache(maxsize=32)
def matrix_power_operation(n: int, on_singular: OnSingular) -> Operation:
    """Return one power. A framework differentiates it product by product."""
    return Operation(
        "matrix_power",
        partial(plan_matrix_power, n),
        partial(prepare_matrix_power, matrix_power),
        options={"n": n, **singular_option(on_singular)},
        in_framework=partial(matrix_power, n=n, on_singular=on_singular),
    )
