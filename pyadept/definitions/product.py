"""The matrix product, as an Operation."""

from collections.abc import Sequence

from pyadept.backends.cpu.product import prepare_matmul
from pyadept.core.derivative import Gradients, Rule, Value
from pyadept.core.dtypes import promoted
from pyadept.core.operation import Operation, Plan, Stack
from pyadept.core.properties import TensorProperties
from pyadept.core.shape_rules import matmul_shapes


def plan_matmul(a: TensorProperties, b: TensorProperties) -> Plan:
    """Plan ``a @ b``, which keeps NumPy's result type."""
    dtype = promoted(a.dtype, b.dtype)
    shapes = matmul_shapes(a.shape, b.shape)
    return Plan(
        inputs=(Stack(dtype, a.shape, shapes.a), Stack(dtype, b.shape, shapes.b)),
        results=(Stack(dtype, shapes.result, shapes.product),),
    )


class MatmulRule(Rule):
    """Differentiates a·b, which changes by da·b + a·db."""

    takes_vectors = True

    def push_forward(self, *tangents: Value) -> Value:
        a, b, da, db = self.cast(*self.saved, *tangents)
        return self.run(self.operation, da, b) + self.run(self.operation, a, db)

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        (a, b), (g,) = self.cast(*self.saved), cotangents
        return (
            self.run(self.operation, g, self.adjoint(b)) if needed[0] else None,
            self.run(self.operation, self.adjoint(a), g) if needed[1] else None,
        )


MATMUL = Operation(
    "matmul",
    plan_matmul,
    prepare_matmul,
    derivative=MatmulRule,
    on_cuda="pyadept.backends.cuda.product:matmul",
    allows_longdouble=True,
    free_axes="batch and long sides",
)
