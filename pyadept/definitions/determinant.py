"""The determinant and its logarithm, as Operations."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pyadept.backends.cpu.factors import prepare_determinant
from pyadept.backends.cpu.formulas import prepare_formula
from pyadept.core.derivative import Framework, Gradients, Rule, Value
from pyadept.core.dtypes import Array, real_part
from pyadept.core.operation import Operation, Plan, Stack
from pyadept.core.properties import TensorProperties
from pyadept.definitions.decompositions import svd_operation
from pyadept.definitions.solvers import inv_operation, plan_square


def plan_det(x: TensorProperties) -> Plan:
    """Plan one number for each matrix."""
    (a,) = plan_square(x).inputs
    return Plan((a,), (Stack.of_numbers(a.dtype, a.shape[:-2]),))


def plan_slogdet(x: TensorProperties) -> Plan:
    """Plan a sign and a real logarithm for each matrix."""
    plan = plan_det(x)
    (sign,) = plan.results
    return plan._replace(results=(sign, sign._replace(dtype=real_part(sign.dtype))))


class DetRule(Rule):
    """Differentiates det(a), whose derivative by each entry is that entry's cofactor."""

    def push_forward(self, *tangents: Value) -> Value:
        a, da = self.cast(*self.saved, *tangents)
        return self.xp.sum(self.run(COFACTORS, a) * da, axis=(-2, -1))

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        (a,), (g,) = self.cast(*self.saved), cotangents
        return [self.xp.conj(self.run(COFACTORS, a)) * g[..., None, None]]


class CofactorRule(Rule):
    """Differentiates the cofactors with no inverse, so that singular matrices are right too.

    They are linear in each row of `a`, and those of row i do not depend on row i. So their change
    is a sum over i: put row i of `da` in its place, take the cofactors, and leave out row i.
    """

    def push_forward(self, *tangents: Value) -> Value:
        xp, (a, da) = self.xp, self.cast(*self.saved, *tangents)
        is_row = xp.eye(a.shape[-1], dtype=xp.bool)[:, :, None]
        scale = self.size_of(da) / self.size_of(a)  # a much smaller row would be lost in rounding
        rows = (da / scale)[..., None, :, :]
        terms = self.run(COFACTORS, xp.where(is_row, rows, a[..., None, :, :]))
        return xp.sum(xp.where(is_row, xp.zeros_like(terms), terms), axis=-3) * scale

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        # The map above is the determinant's second derivative, which is symmetric.
        return [self.xp.conj(self.push_forward(self.xp.conj(cotangents[0])))]


class SlogdetRule(Rule):
    """Differentiates log det(a), which changes by trace(a⁻¹·da). Its imaginary part is a phase."""

    @staticmethod
    def save(inputs: Sequence[Value], results: Sequence[Value]) -> Sequence[Value]:
        return inputs[0], results[0]

    def push_forward(self, *tangents: Value) -> Value:
        xp, (a, sign, da) = self.xp, self.cast(*self.saved, *tangents)
        change = xp.sum(self.run(inv_operation("ignore"), a).mT * da, axis=(-2, -1))
        if self.is_complex(a):
            return sign * 1j * xp.imag(change), xp.real(change)
        return xp.zeros_like(sign), change

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        xp, (a, sign), (g_sign, g) = self.xp, self.cast(*self.saved), cotangents
        if self.is_complex(a):
            g = g + 1j * xp.imag(xp.conj(sign) * g_sign)
        return [self.adjoint(self.run(inv_operation("ignore"), a)) * g[..., None, None]]


def cofactors(framework: Framework, a: Array) -> Array:
    """Return det(a)·a⁻ᵀ. In that product the errors of a tiny pivot cancel (Stewart, 1998).

    For a singular matrix, or if that leaves the range, use a = U·Σ·Vᴴ. Cofactors multiply as
    their matrices do, and those of Σ are products of all the singular values but one.
    """
    determinants = framework.call(DET_BY_ELIMINATION, (a,))
    result: Array = framework.call(inv_operation("nan"), (a,)).mT * determinants[..., None, None]
    is_normal = abs(determinants) >= np.finfo(a.dtype).smallest_normal
    if is_normal.all() and np.isfinite(result).all():
        return result
    has_failed = ~(is_normal & np.isfinite(result).all(axis=(-2, -1)))
    u, values, vh = framework.call(svd_operation(False), (a[has_failed],))
    others = np.where(np.eye(a.shape[-1], dtype=bool), 1, values[:, None, :]).prod(-1, dtype=float)
    weights = others * framework.call(DET, (u @ vh,))[:, None]
    result[has_failed] = (u.conj() * weights[:, None, :]) @ vh.conj()
    # A minor that keeps a row of zeros is exactly zero, where the above leaves rounding noise.
    is_zero_row = ~a.any(axis=-1, keepdims=True)
    return np.where(is_zero_row.sum(axis=-2, keepdims=True) > is_zero_row, 0, result)


DET = Operation("det", plan_det, prepare_determinant, derivative=DetRule)
#: Rounds as `inv` does, which the formulas for 2×2 and 3×3 do not.
DET_BY_ELIMINATION = Operation("det", plan_det, partial(prepare_determinant, by_elimination=True))
SLOGDET = Operation("slogdet", plan_slogdet, prepare_determinant, derivative=SlogdetRule)
COFACTORS = Operation(
    "cofactors", plan_square, partial(prepare_formula, cofactors), derivative=CofactorRule
)
