"""A whole power of one matrix, whose products are all prepared beforehand."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyadept.backends.cpu.formulas import prepare_formula
from pyadept.backends.cpu.product import prepare_matmul
from pyadept.backends.cpu.routine import Operand, Routine
from pyadept.core.dtypes import Array


def steps_to_power(n: int) -> list[bool]:
    """Say of each product whether it is a square, or else a product with the base.

    Each binary digit after the first is a square, and then a product if it is 1. 5 is 101:

    >>> steps_to_power(5)  # (x²)²·x
    [True, True, False]
    """
    return [step == "0" for step in f"{n:b}"[1:].replace("1", "01")]


def prepare_matrix_power(
    formula: Callable[..., Any], operands: Sequence[Operand], n: int, **options: object
) -> Routine:
    """Prepare the formula. For one matrix its calls would take longer than the products."""
    base, clean = operands
    if n < 2 or base.indexer.shape.rank > 2:
        return prepare_formula(formula, operands, n=n, **options)
    square_base = prepare_matmul([base, base, clean])
    square, times_base = (prepare_matmul([clean, other, clean]).fill for other in (clean, base))
    steps = steps_to_power(n)[1:]

    def fill(x: Array, result: Array) -> None:
        spare = np.empty_like(result)  # the two take turns, and the last product lands in `result`
        power, spare = (spare, result) if len(steps) % 2 else (result, spare)
        square_base.fill(x, x, power)
        for is_square in steps:
            if is_square:
                square(power, power, spare)
            else:
                times_base(power, x, spare)
            power, spare = spare, power

    return Routine(square_base.kernel, fill)
