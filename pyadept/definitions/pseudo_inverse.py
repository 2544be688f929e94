"""The pseudo-inverse and the rank, as Operations. Like `lstsq`, they use double precision."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pyadept.backends.cpu.formulas import prepare_formula
from pyadept.backends.cpu.least_squares import NO_RANK
from pyadept.core.derivative import Framework, Gradients, Rule, Value
from pyadept.core.dtypes import Array, floating, in_double
from pyadept.core.growth import SUM_BITS
from pyadept.core.operation import Operation, Plan, Stack
from pyadept.core.properties import TensorProperties
from pyadept.core.shape import Shape
from pyadept.core.shape_rules import broadcast_shapes, matrix_size
from pyadept.definitions.decompositions import SVDVALS, svd_operation
from pyadept.definitions.least_squares import DOUBLE, RANK_DTYPE
from pyadept.definitions.product import MATMUL


def plan_matrix_rank(x: TensorProperties, rtol: TensorProperties | None = None) -> Plan:
    """Plan one count for each matrix and tolerance, which broadcast."""
    matrix_size("x", x.shape)
    inputs, batch = [Stack.of_matrices(floating(x.dtype), x.shape)], Shape(x.shape[:-2])
    if rtol is not None:
        if rtol.dtype.kind == "c":
            raise TypeError(f"rtol must be real, not {rtol.dtype}.")
        inputs.append(Stack.of_numbers(DOUBLE, rtol.shape))
        batch = broadcast_shapes({"batch axes of x": batch, "rtol": rtol.shape})
    return Plan(tuple(inputs), (Stack.of_numbers(RANK_DTYPE, batch),))


def plan_pinv(x: TensorProperties, rtol: TensorProperties | None = None) -> Plan:
    """Plan one transposed matrix for each matrix and tolerance."""
    plan = plan_matrix_rank(x, rtol)
    shape = Shape(*plan.results[0].shape, x.shape[-1], x.shape[-2])
    return plan._replace(results=(Stack.of_matrices(floating(x.dtype), shape),))


def matrix_rank(framework: Framework, a: Array, rtol: Array | None = None) -> Array:
    """Count the singular values above rtol times the largest."""
    values = framework.call(SVDVALS, (in_double(a),))[..., None, :]
    if np.isinf(values).any():
        return matrix_rank(framework, a * _shrinking(values), rtol)
    rank = (values > _tolerance(a, rtol) * values[..., :1]).sum(axis=-1)
    return np.asarray(np.where(np.isnan(values[..., :1]).any(axis=-1), NO_RANK, rank))


def pinv(framework: Framework, a: Array, rtol: Array | None = None) -> Array:
    """Return V·Σ⁻¹·Uᴴ, with zero in place of the inverse of each singular value that is small."""
    u, values, vh = framework.call(svd_operation(False), (in_double(a),))
    values = values[..., None, :]
    if np.isinf(values).any():
        return pinv(framework, a * _shrinking(values), rtol) * _shrinking(values)
    counts = values > _tolerance(a, rtol) * values[..., :1]
    inverse: Array = framework.call(MATMUL, (u / np.where(counts, values, np.inf), vh)).conj().mT
    return inverse


def _shrinking(values: Array) -> Array:
    """Return a factor for each matrix, which is below 1 if its largest value has overflowed."""
    return np.where(np.isinf(values[..., :1]), 2.0**-SUM_BITS, 1)


def _tolerance(a: Array, rtol: Array | None) -> Array | float:
    return max(a.shape[-2:]) * float(np.finfo(a.dtype).eps) if rtol is None else rtol


class PseudoInverseRule(Rule):
    """Differentiates x = a⁺ while the rank of `a` stays the same (Golub and Pereyra, 1973).

    dx = −x·da·x + x·xᴴ·daᴴ·(I − a·x) + (I − x·a)·daᴴ·xᴴ·x. Its adjoint is the same map for aᴴ.
    """

    @staticmethod
    def save(inputs: Sequence[Value], results: Sequence[Value]) -> Sequence[Value]:
        return *results, *inputs

    def push_forward(self, *tangents: Value) -> Value:
        return self.change(*self.cast(*self.saved[:2], tangents[0]))

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        x, a = map(self.adjoint, self.cast(*self.saved[:2]))
        return self.change(x, a, *cotangents), *map(self.xp.zeros_like, self.saved[2:])

    def change(self, x: Value, a: Value, da: Value) -> Value:
        """Return dx. No product is larger than `a`, which may be very tall or very wide."""
        if a.shape[-2] < a.shape[-1]:
            return self.change(x.mT, a.mT, da.mT).mT
        times, xh, dah = partial(self.run, MATMUL), self.adjoint(x), self.adjoint(da)
        beyond_columns = times(times(x, xh), dah - times(times(dah, a), x))
        free = times(times(dah, xh), x)
        return beyond_columns + free - times(times(x, a), free) - times(times(x, da), x)


MATRIX_RANK = Operation("matrix_rank", plan_matrix_rank, partial(prepare_formula, matrix_rank))
PINV = Operation("pinv", plan_pinv, partial(prepare_formula, pinv), derivative=PseudoInverseRule)
