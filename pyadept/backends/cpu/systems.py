"""Describes a batch of linear systems and the steps that solve it, for our kernels or LAPACK."""

from collections.abc import Sequence
from typing import NamedTuple

from pyadept.backends.cpu.isa import solve
from pyadept.backends.cpu.routine import Operand, batch_of
from pyadept.core.errors import SingularMatrixError, UnstableFactorsError
from pyadept.core.singularity import OnSingular
from pyadept.core.slices import source_of

#: How a solve uses one triangle of a matrix: UNUSED, with a UNIT diagonal, or with its OWN.
Diagonal = solve.Diagonal


class Steps(NamedTuple):
    """Whether to factor first, which triangles to solve with, and what a singular matrix does."""

    factors: bool
    lower: Diagonal
    upper: Diagonal
    on_singular: OnSingular
    is_cholesky: bool = False  #: the one triangle in use stands for its adjoint too


class Systems:
    """The items of a solve, ordered so that each matrix serves `repeats` of them in a row.

    The operands are the matrices, their pivots if they come factored, B and X.
    """

    def __init__(self, operands: Sequence[Operand]) -> None:
        self.batch = batch_of(operands, reuse=0)
        self.own_batch = operands[0].indexer.shape[:-2]
        # Repeated factors could come with pivots that vary. Those are different matrices.
        matrices, pivots = self.batch.indexers[0], self.batch.indexers[-3]
        axes = zip(self.batch.shape, matrices.strides, pivots.strides, strict=True)
        pivots_vary = any(size > 1 and own == 0 and other != 0 for size, own, other in axes)
        self.repeats = 1 if pivots_vary else self.batch.repeats

    def matrix_of(self, item: int) -> tuple[int, ...]:
        """Return the index of an item's matrix in its own stack."""
        return source_of(self.batch.coords(item), self.own_batch)

    def singular_error(self, item: int, has_grown: bool) -> SingularMatrixError:
        """Build the error for an item whose matrix is singular, or whose factors have grown."""
        return (UnstableFactorsError if has_grown else SingularMatrixError)(self.matrix_of(item))
