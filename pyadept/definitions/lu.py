"""The LU factorization and its solve, as Operations."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from pyadept.backends.cpu.factors import prepare_lu_factor
from pyadept.backends.cpu.solvers import prepare_lu_solve
from pyadept.core.derivative import Gradients, Rule, Value
from pyadept.core.errors import shape_mismatch
from pyadept.core.operation import Operation, Plan, Stack
from pyadept.core.properties import TensorProperties
from pyadept.core.singularity import OnSingular, singular_option
from pyadept.definitions.product import MATMUL
from pyadept.definitions.solvers import plan_solve, plan_square, triangular_operation

PIVOT_DTYPE = np.dtype(np.int32)  # as SciPy's


def plan_lu_factor(a: TensorProperties) -> Plan:
    """Plan the factors, which share one matrix, and a row of pivots for each."""
    plan = plan_square(a, "a")
    return plan._replace(results=(*plan.results, Stack.of_vectors(PIVOT_DTYPE, a.shape[:-1])))


def plan_lu_solve(lu: TensorProperties, pivots: TensorProperties, b: TensorProperties) -> Plan:
    """Plan a solve with given factors."""
    plan, rows = plan_solve(lu, b), lu.shape.remove_dim(-1)
    if pivots.dtype.kind not in "iu":
        raise TypeError(f"The pivots must be integers, as lu_factor gives, not {pivots.dtype}.")
    if pivots.shape != rows:
        raise shape_mismatch(
            "The pivots must have one entry for each row of the factors.",
            [("rows of lu", rows, -1), ("pivots", pivots.shape, -1)],
            "Pass both parts of one result of lu_factor.",
        )
    # A cast to int32 could wrap a wild pivot into range. One to float64 leaves it wild.
    dtype = PIVOT_DTYPE if np.can_cast(pivots.dtype, PIVOT_DTYPE) else np.dtype(np.float64)
    matrices, right = plan.inputs
    return plan._replace(inputs=(matrices, Stack.of_vectors(dtype, rows), right))


class FactorsRule(Rule):
    """The steps that both rules take with P·a = L·U, where L and U share the matrix `lu`."""

    def unpack(self, lu: Value) -> tuple[Value, Value]:
        """Return L and U."""
        return self.xp.tril(lu, k=-1) + self.xp.eye(lu.shape[-1], dtype=lu.dtype), self.xp.triu(lu)

    def permutation(self, lu: Value, pivots: Value) -> Value:
        """Return P. A solve with L = U = I only exchanges rows, so give it the rows' numbers."""
        xp, n = self.xp, lu.shape[-1]
        identity = xp.broadcast_to(xp.eye(n, dtype=lu.dtype), lu.shape)
        rows = xp.astype(xp.arange(n), lu.dtype)
        order = self.run(lu_solve_operation("ignore"), identity, pivots, rows[:, None])
        return xp.astype(order == rows, lu.dtype)

    def substitute(self, triangle: Value, b: Value, *, lower: bool) -> Value:
        """Return T⁻¹·b."""
        return self.run(triangular_operation(lower, False, "ignore"), triangle, b)


class LuFactorRule(FactorsRule):
    """Differentiates P·a = L·U: F = L⁻¹·P·da·U⁻¹ is L⁻¹·dL below its diagonal, and else dU·U⁻¹."""

    @staticmethod
    def save(inputs: Sequence[Value], results: Sequence[Value]) -> Sequence[Value]:
        return results

    def push_forward(self, *tangents: Value) -> Value:
        xp, (lower, upper, marks) = self.xp, self.regular_factors()
        exchanged = self.run(MATMUL, self.permutation(*self.saved), *tangents)
        f = self.substitute(lower, exchanged, lower=True)
        f = self.substitute(upper.mT, f.mT, lower=True).mT
        change = self.run(MATMUL, lower, xp.tril(f, k=-1)) + self.run(MATMUL, xp.triu(f), upper)
        return change + marks, None

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        xp, (lower, upper, marks) = self.xp, self.regular_factors()
        g = cotangents[0] + xp.where(cotangents[0] != 0, marks, 0.0)
        f = xp.tril(self.run(MATMUL, self.adjoint(lower), xp.tril(g, k=-1)), k=-1)
        f = f + xp.triu(self.run(MATMUL, xp.triu(g), self.adjoint(upper)))
        f = self.adjoint(self.substitute(upper, self.adjoint(f), lower=False))
        f = self.substitute(self.adjoint(lower), f, lower=False)
        return [self.run(MATMUL, self.permutation(*self.saved).mT, f)]

    def regular_factors(self) -> tuple[Value, Value, Value]:
        """Return L and U, with I for singular ones, and NaN to mark those, as on_singular does."""
        xp, lu = self.xp, self.saved[0]
        identity = xp.eye(lu.shape[-1], dtype=lu.dtype)
        is_unusable = ~xp.isfinite(lu) | ((lu == 0) & (identity == 1))
        is_singular = xp.any(is_unusable, axis=(-2, -1), keepdims=True)
        marks = xp.where(is_singular, xp.nan, xp.zeros_like(identity))
        return *self.unpack(xp.where(is_singular, identity, lu)), marks


class LuSolveRule(FactorsRule):
    """Differentiates L·U·x = P·b: L·U·dx = P·db − dL·U·x − L·dU·x."""

    @staticmethod
    def save(inputs: Sequence[Value], results: Sequence[Value]) -> Sequence[Value]:
        return *inputs, *results

    def push_forward(self, *tangents: Value) -> Value:
        xp, (lu, pivots, b, x), (dlu, _, db) = self.xp, self.saved, tangents
        lu, x, dlu, db = self.cast(lu, self.as_columns(x), dlu, self.as_columns(db))
        lower, upper = self.unpack(lu)
        moved = self.run(MATMUL, xp.tril(dlu, k=-1), self.run(MATMUL, upper, x))
        moved = self.substitute(lower, moved, lower=True) + self.run(MATMUL, xp.triu(dlu), x)
        dx = self.run(self.operation, lu, pivots, db) - self.substitute(upper, moved, lower=False)
        return dx[..., 0] if b.ndim == 1 else dx

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        xp, (lu, pivots, b, x) = self.xp, self.saved
        lu, x, g = self.cast(lu, self.as_columns(x), self.as_columns(cotangents[0]))
        (lower, upper), for_lu = self.unpack(lu), None
        z = self.substitute(self.adjoint(upper), g, lower=True)
        y = self.substitute(self.adjoint(lower), z, lower=False)
        if needed[0]:
            for_lower = self.run(MATMUL, y, self.adjoint(self.run(MATMUL, upper, x)))
            for_lu = -xp.tril(for_lower, k=-1) - xp.triu(self.run(MATMUL, z, self.adjoint(x)))
        for_b = self.run(MATMUL, self.permutation(lu, pivots).mT, y)
        return for_lu, None, for_b[..., 0] if b.ndim == 1 else for_b

    def as_columns(self, x: Value) -> Value:
        """Add the last axis that a 1-D `b` and its solution lack."""
        return x[..., None] if self.saved[2].ndim == 1 else x


@cache
def lu_solve_operation(on_singular: OnSingular) -> Operation:
    """Return the solve that is given the factors and the pivots."""
    options = singular_option(on_singular)
    return Operation(
        "lu_solve",
        plan_lu_solve,
        prepare_lu_solve,
        options=options,
        derivative=LuSolveRule,
        free_axes="batch and long sides",
    )


LU_FACTOR = Operation("lu_factor", plan_lu_factor, prepare_lu_factor, derivative=LuFactorRule)
#: Returns factors that are out of range too, for `explain` to show.
UNCHECKED_LU_FACTOR = Operation(
    "lu_factor", plan_lu_factor, partial(prepare_lu_factor, raises=False)
)
