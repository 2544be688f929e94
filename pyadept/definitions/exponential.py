"""The exponential and its derivative, as Operations."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pyadept.backends.cpu import exponential
from pyadept.core.derivative import Gradients, Rule, Value, corner_of
from pyadept.core.dtypes import floating, real_part
from pyadept.core.ladders import METHODS, Method
from pyadept.core.operation import Operation, Plan, Stack
from pyadept.core.properties import TensorProperties
from pyadept.core.shape import Shape
from pyadept.core.shape_rules import broadcast_axes, derivative_shape, expm_shape
from pyadept.definitions.product import MATMUL


def plan_expm(a: TensorProperties, t: TensorProperties | None = None) -> Plan:
    """Plan exp(t·a). The precision is that of `a`; `t` only decides between real and complex."""
    dtype = floating(a.dtype)
    shape = expm_shape(a.shape, Shape() if t is None else t.shape)
    times = []
    if t is not None:
        dtype = np.promote_types(dtype, np.complex64) if t.dtype.kind == "c" else dtype
        # A time in double precision stays so, since it may lie outside the range of `dtype`.
        of_times = np.promote_types(real_part(dtype), floating(t.dtype))
        times = [Stack.of_numbers(of_times, t.shape)]
    return Plan(
        inputs=(Stack.of_matrices(dtype, a.shape), *times),
        results=(Stack.of_matrices(dtype, shape),),
    )


def plan_expm_frechet(a: TensorProperties, e: TensorProperties) -> Plan:
    """Plan exp(a), which has the shape of `a`, and L(a, e), which has the broadcast shape."""
    dtype = floating(a.dtype, e.dtype)
    shape = derivative_shape(a.shape, e.shape)
    matrices = Stack.of_matrices(dtype, a.shape)
    return Plan(
        inputs=(matrices, Stack.of_matrices(dtype, e.shape)),
        results=(matrices, Stack.of_matrices(dtype, shape)),
    )


def plan_expm_adjoint(a: TensorProperties, g: TensorProperties) -> Plan:
    """Plan L(aᴴ, g)."""
    plan = plan_expm_frechet(a, g)
    return plan._replace(results=plan.results[1:])


def plan_frechet_at_times(a: TensorProperties, t: TensorProperties, e: TensorProperties) -> Plan:
    """Plan exp(t·a) and L(t·a, t·e), which both have the broadcast shape of all three."""
    plan = plan_expm(a, t)
    (at_times,) = plan.results
    result = Stack.of_matrices(at_times.dtype, derivative_shape(at_times.shape, e.shape))
    return Plan((*plan.inputs, Stack.of_matrices(result.dtype, e.shape)), (result, result))


def plan_expm_report(a: TensorProperties, t: TensorProperties | None = None) -> Plan:
    """Plan exp(t·a) with a second result, whose last axis holds REPORT_FIELDS."""
    plan = plan_expm(a, t)
    (result,) = plan.results
    shape = *result.shape[:-2], len(exponential.REPORT_FIELDS)
    report = Stack.of_vectors(real_part(result.dtype), shape)
    return plan._replace(results=(result, report))


class ExpmRule(Rule):
    """Differentiates exp(t·a), which changes by L(t·a, t·da) + dt·a·exp(t·a).

    L is the Fréchet derivative. Its kernel takes `t` apart from `a`, since t·a may overflow.
    """

    def push_forward(self, *tangents: Value) -> Value:
        a, da = self.cast(self.saved[0], tangents[0])
        if len(self.saved) == 1:
            return self.run(EXPM_FRECHET, a, da)
        exponential, by_a = self.framework.call(FRECHET_AT_TIMES, (a, self.saved[1], da))
        (by_t,) = self.cast(tangents[1][..., None, None] * self.run(MATMUL, a, exponential))
        return by_a + by_t

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        xp, (a,), (g,) = self.xp, self.cast(self.saved[0]), cotangents
        if len(self.saved) == 1:
            return [self.run(EXPM_ADJOINT, a, g)]
        t, for_a, for_t = xp.conj(self.saved[1]), None, None
        if needed[0]:
            adjoint, for_a = self.framework.call(FRECHET_AT_TIMES, (self.adjoint(a), t, g))
        else:
            adjoint = self.run(self.operation, self.adjoint(a), t)
        if needed[1]:  # ⟨a·exp(t·a), g⟩ = ⟨a, g·exp(t·a)ᴴ⟩, in the range of t's own type
            rates = xp.astype(xp.conj(a), xp.result_type(a.dtype, t.dtype))
            for_t = xp.sum(rates * self.run(MATMUL, g, adjoint), axis=(-2, -1))
        return for_a, for_t


class FrechetAtTimesRule(Rule):
    """Differentiates exp(t·a) and L(t·a, t·e) as the upper blocks of exp(t·[[a, e], [0, a]])."""

    def of_blocks(self) -> tuple[ExpmRule, Value]:
        """Return the rule for that exponential with `e` scaled to size 1, and the size."""
        a, t, e = self.saved
        a, e = self.cast(a, e)
        size = self.size_of(e)
        saved = self.blocks(a, e / size, a), t
        return ExpmRule(self.framework, EXPM["sastre"], saved, self.result_types), size

    def push_forward(self, *tangents: Value) -> Value:
        (rule, size), (da, de) = self.of_blocks(), self.cast(*tangents[::2])
        change, n = rule.push_forward(self.blocks(da, de / size, da), tangents[1]), da.shape[-1]
        return change[..., :n, :n], corner_of(change) * size

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        (rule, size), (g_exponential, g) = self.of_blocks(), cotangents
        upper = self.blocks(g_exponential, g * size, self.xp.zeros_like(g))
        blocks: Value
        blocks, for_t = rule.pull_back((True, needed[1]), upper)
        n = g.shape[-1]
        return blocks[..., :n, :n] + blocks[..., n:, n:], for_t, corner_of(blocks) / size


class FrechetRule(Rule):
    """Differentiates the pair exp(a), L(a, e), where L is linear in `e`."""

    def push_forward(self, *tangents: Value) -> Value:
        a, e, da, de = self.cast(*self.saved, *tangents)
        change = self.run(EXPM_FRECHET, a, de) + second_derivative(self, a, e, da)
        return self.run(EXPM_FRECHET, a, da), change

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        (a, e), (g_exponential, g), for_a = self.cast(*self.saved), cotangents, None
        if needed[0]:
            # exp(a) lacks the batch axes that only `e` has, so sum over those before adding.
            second = second_derivative(self, self.adjoint(a), self.adjoint(e), g)
            if axes := broadcast_axes(a.shape, second.shape):
                second = self.xp.sum(second, axis=axes, keepdims=True)
            for_a = self.run(EXPM_ADJOINT, a, g_exponential) + second
        return for_a, self.run(EXPM_ADJOINT, a, g) if needed[1] else None


class AdjointRule(Rule):
    """Differentiates L(aᴴ, e)."""

    def push_forward(self, *tangents: Value) -> Value:
        a, e, da, de = self.cast(*self.saved, *tangents)
        second = second_derivative(self, self.adjoint(a), e, self.adjoint(da))
        return self.run(EXPM_ADJOINT, a, de) + second

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        (a, e), (g,) = self.cast(*self.saved), cotangents
        return (
            self.adjoint(second_derivative(self, a, self.adjoint(e), g)) if needed[0] else None,
            self.run(EXPM_FRECHET, a, g) if needed[1] else None,
        )


def second_derivative(rule: Rule, a: Value, e: Value, d: Value) -> Value:
    """Return the derivative of L(a, e) in the direction `d`.

    L(a, e) is the corner of exp([[a, e], [0, a]]). It is linear in `e`, which is scaled to size 1
    so that it cannot add squarings.
    """
    xp, size = rule.xp, rule.size_of(e)
    matrix, direction = rule.blocks(a, e / size, a), rule.blocks(d, xp.zeros_like(d), d)
    return corner_of(rule.run(EXPM_FRECHET, matrix, direction)) * size


EXPM = {
    method: Operation(
        "expm",
        plan_expm,
        exponential.prepare_expm,
        options={"method": method},
        derivative=ExpmRule,
        on_cuda="pyadept.backends.cuda.exponential:expm",
    )
    for method in METHODS
}
EXPM_FRECHET = Operation(
    "expm_frechet",
    plan_expm_frechet,
    exponential.prepare_expm_frechet,
    derivative=FrechetRule,
    on_cuda="pyadept.backends.cuda.derivative:expm_frechet",
)
FRECHET_AT_TIMES = Operation(
    "expm_frechet_at_times",
    plan_frechet_at_times,
    exponential.prepare_frechet_at_times,
    derivative=FrechetAtTimesRule,
    on_cuda="pyadept.backends.cuda.derivative:frechet_at_times",
)
EXPM_ADJOINT = Operation(
    "expm_adjoint",
    plan_expm_adjoint,
    exponential.prepare_expm_adjoint,
    derivative=AdjointRule,
    on_cuda="pyadept.backends.cuda.derivative:expm_adjoint",
)


@lru_cache(maxsize=32)
def expm_with_report(method: Method, stop_after: int | None = None) -> Operation:
    """Return an exponential that also reports its decisions, and may leave squarings undone."""
    options = {"method": method, "stop_after": stop_after}
    prepare = exponential.prepare_expm_with_report
    return Operation("expm_with_report", plan_expm_report, prepare, options=options)
