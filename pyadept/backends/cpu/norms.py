"""Chooses between our lanes and a formula for a matrix norm."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from pyadept.backends.cpu.formulas import prepare_formula
from pyadept.backends.cpu.isa import orthogonal
from pyadept.backends.cpu.routine import Operand, Routine, batch_of, kernel_arguments

#: Lanes take the Frobenius norm of matrices with up to this many entries. Then a formula is level.
MAX_ENTRIES = 1024


def prepare_norm(
    formula: Callable[..., Any], operands: Sequence[Operand], ord: float | str
) -> Routine:
    """Prepare the norm that `formula` computes."""
    a, n_entries = operands[0], math.prod(operands[0].indexer.shape[-2:])
    if ord != "fro" or not 0 < n_entries <= MAX_ENTRIES:
        return prepare_formula(formula, operands, ord=ord)
    nanoseconds = (20 + 3 * n_entries * a.planes) / a.lanes  # rough; it cuts ranges
    arguments = kernel_arguments(operands, batch_of(operands), nanoseconds, min_range=a.lanes)
    return Routine("lanes", orthogonal.NormKernel(*arguments))
