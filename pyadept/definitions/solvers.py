"""Solves and the inverse, as Operations."""

from collections.abc import Sequence
from functools import cache

from pyadept.backends.cpu import solvers
from pyadept.core.derivative import Gradients, Rule, Value
from pyadept.core.dtypes import floating
from pyadept.core.operation import Operation, Plan, Stack
from pyadept.core.properties import TensorProperties
from pyadept.core.shape_rules import solve_shapes, square_size
from pyadept.core.singularity import OnSingular, singular_option
from pyadept.definitions.product import MATMUL


def plan_solve(a: TensorProperties, b: TensorProperties) -> Plan:
    """Plan a·x = b. A singular matrix is an error even if `b` has no columns, as in NumPy."""
    dtype = floating(a.dtype, b.dtype)
    shapes = solve_shapes(a.shape, b.shape)
    return Plan(
        inputs=(Stack.of_matrices(dtype, a.shape), Stack(dtype, b.shape, shapes.b)),
        results=(Stack(dtype, shapes.result, shapes.solution),),
        # Asking a symbolic size whether it is zero would leave a guard, so only ints are asked.
        checks_values=all(size != 0 for size in shapes.solution[:-1] if isinstance(size, int)),
    )


def plan_square(x: TensorProperties, name: str = "x") -> Plan:
    """Plan a function from square matrices to others like them."""
    square_size(name, x.shape)
    matrices = Stack.of_matrices(floating(x.dtype), x.shape)
    return Plan((matrices,), (matrices,))


class SolveRule(Rule):
    """Differentiates a solve: from a·x = b follows a·dx = db − da·x."""

    takes_vectors = True

    @staticmethod
    def save(inputs: Sequence[Value], results: Sequence[Value]) -> Sequence[Value]:
        return inputs[0], results[0]

    def push_forward(self, *tangents: Value) -> Value:
        a, x, da, db = self.cast(*self.saved, *tangents)
        return self.run(self.operation, a, db - self.run(MATMUL, self.part_read(da), x))

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        (a, x), (g,) = self.cast(*self.saved), cotangents
        for_b = self.solve_transposed(a, g)
        for_a = self.part_read(-self.run(MATMUL, for_b, self.adjoint(x))) if needed[0] else None
        return for_a, for_b

    def solve_transposed(self, a: Value, g: Value) -> Value:
        """Solve aᴴ·y = g. A nearly singular `a` keeps the verdict that it got for `x`."""
        return self.run(solve_operation("ignore"), self.adjoint(a), g)

    def part_read(self, a: Value) -> Value:
        """Keep the entries that the solve reads, since only they can matter."""
        return a


class TriangularRule(SolveRule):
    """Differentiates a triangular solve, whose transpose reads the other triangle."""

    def solve_transposed(self, a: Value, g: Value) -> Value:
        options = self.operation.options
        other_side = triangular_operation(**options | {"lower": not options["lower"]})
        return self.run(other_side, self.adjoint(a), g)

    def part_read(self, a: Value) -> Value:
        options = self.operation.options
        gap = int(options["unit_diagonal"])
        return self.xp.tril(a, k=-gap) if options["lower"] else self.xp.triu(a, k=gap)


class InverseRule(Rule):
    """Differentiates x = a⁻¹, which changes by −x·da·x."""

    @staticmethod
    def save(inputs: Sequence[Value], results: Sequence[Value]) -> Sequence[Value]:
        return results

    def push_forward(self, *tangents: Value) -> Value:
        return -self.run(MATMUL, self.saved[0], self.run(MATMUL, *tangents, self.saved[0]))

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        adjoint = self.adjoint(self.saved[0])
        return [-self.run(MATMUL, adjoint, self.run(MATMUL, *cotangents, adjoint))]


@cache
def solve_operation(on_singular: OnSingular) -> Operation:
    """Return the solve that factors its matrices itself."""
    return Operation(
        "solve",
        plan_solve,
        solvers.prepare_solve,
        options=singular_option(on_singular),
        derivative=SolveRule,
        on_cuda="pyadept.backends.cuda.solvers:solve",
        free_axes="batch and long sides",
    )


@cache
def triangular_operation(lower: bool, unit_diagonal: bool, on_singular: OnSingular) -> Operation:
    """Return the solve that reads one triangle of each matrix."""
    options = {"lower": lower, "unit_diagonal": unit_diagonal, **singular_option(on_singular)}
    return Operation(
        "solve_triangular",
        plan_solve,
        solvers.prepare_solve_triangular,
        options=options,
        derivative=TriangularRule,
        free_axes="batch and long sides",
    )


@cache
def inv_operation(on_singular: OnSingular) -> Operation:
    """Return the inverse."""
    return Operation(
        "inv",
        plan_square,
        solvers.prepare_inv,
        options=singular_option(on_singular),
        derivative=InverseRule,
        on_cuda="pyadept.backends.cuda.solvers:inv",
    )
