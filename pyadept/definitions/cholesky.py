"""The Cholesky factorization and its solve, as Operations."""

from collections.abc import Sequence
from functools import cache

from pyadept.backends.cpu.factors import prepare_cholesky
from pyadept.backends.cpu.solvers import prepare_cho_solve
from pyadept.core.derivative import Gradients, Rule, Value
from pyadept.core.operation import Operation
from pyadept.core.singularity import OnNoValue, OnSingular, singular_option
from pyadept.definitions.product import MATMUL
from pyadept.definitions.solvers import (
    SolveRule,
    plan_solve,
    plan_square,
    triangular_operation,
)


class CholeskyRule(Rule):
    """Differentiates a = L·Lᴴ. As in PyTorch and JAX, a change in `a` is taken to be Hermitian.

    L⁻¹·da·L⁻ᴴ = L⁻¹·dL + (L⁻¹·dL)ᴴ, and the first term is lower triangular with a real diagonal.
    So it is the lower half of the left side.
    """

    @staticmethod
    def save(inputs: Sequence[Value], results: Sequence[Value]) -> Sequence[Value]:
        return results

    def push_forward(self, *tangents: Value) -> Value:
        factor, (da,) = self.as_lower(self.saved[0]), self.cast(*tangents)
        inner = self.lower_half(self.solve_on_both_sides(factor, True, da))
        return self.as_lower(self.run(MATMUL, factor, inner))

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        upper, g = self.adjoint(self.as_lower(self.saved[0])), self.as_lower(cotangents[0])
        inner = self.lower_half(self.run(MATMUL, upper, self.xp.tril(g)))
        return [self.solve_on_both_sides(upper, False, inner)]

    def as_lower(self, factor: Value) -> Value:
        """Turn an upper factor into the lower one, or back."""
        return self.adjoint(factor) if self.operation.options["upper"] else factor

    def lower_half(self, x: Value) -> Value:
        """Keep the lower triangle, with half of the diagonal."""
        return (self.xp.tril(x) + self.xp.tril(x, k=-1)) / 2

    def solve_on_both_sides(self, triangle: Value, lower: bool, x: Value) -> Value:
        """Return the Hermitian part of T⁻¹·x·T⁻ᴴ."""
        solve = triangular_operation(lower, False, "ignore")
        y = self.run(solve, triangle, self.adjoint(self.run(solve, triangle, x)))
        return (y + self.adjoint(y)) / 2


class CholeskySolveRule(SolveRule):
    """Differentiates a solve with a = L·Lᴴ, given L or Lᴴ: da = dL·Lᴴ + L·dLᴴ."""

    def push_forward(self, *tangents: Value) -> Value:
        c, x, dc, db = self.cast(*self.saved, *tangents)
        factor, change = self.lower_factor(c), self.lower_factor(dc)
        moved = self.times_both(change, factor, x) + self.times_both(factor, change, x)
        return self.run(self.operation, c, db - moved)

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        (c, x), (g,) = self.cast(*self.saved), cotangents
        for_b = self.run(self.operation, c, g)  # a is its own adjoint
        if not needed[0]:
            return None, for_b
        factor = self.lower_factor(c)
        for_c = -self.xp.tril(self.times_both(for_b, x, factor) + self.times_both(x, for_b, factor))
        return for_c if self.operation.options["lower"] else self.adjoint(for_c), for_b

    def lower_factor(self, c: Value) -> Value:
        """Return L, from the triangle that the solve reads."""
        return self.xp.tril(c if self.operation.options["lower"] else self.adjoint(c))

    def times_both(self, x: Value, y: Value, z: Value) -> Value:
        """Return x·yᴴ·z."""
        return self.run(MATMUL, x, self.run(MATMUL, self.adjoint(y), z))


@cache
def cholesky_operation(upper: bool, on_singular: OnNoValue) -> Operation:
    """Return the factorization that reads and returns one triangle."""
    options = {"upper": upper, **singular_option(on_singular, OnNoValue)}
    return Operation(
        "cholesky", plan_square, prepare_cholesky, options=options, derivative=CholeskyRule
    )


@cache
def cho_solve_operation(lower: bool, on_singular: OnSingular) -> Operation:
    """Return the solve that is given a Cholesky factor."""
    options = {"lower": lower, **singular_option(on_singular)}
    return Operation(
        "cho_solve",
        plan_solve,
        prepare_cho_solve,
        options=options,
        derivative=CholeskySolveRule,
        free_axes="batch and long sides",
    )
