"""The logarithm, the square root and fractional powers, as Operations."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Self

from pyadept.backends.cpu.half_turns import turn_by
from pyadept.backends.cpu.logarithm import prepare_function, prepare_iteration
from pyadept.core.derivative import Gradients, Rule, Value, corner_of
from pyadept.core.dtypes import floating, real_part
from pyadept.core.operation import Operation, Plan, Stack
from pyadept.core.properties import TensorProperties
from pyadept.core.roots import COUNTS
from pyadept.core.shape_rules import power_shape
from pyadept.core.singularity import OnNoValue, singular_option
from pyadept.definitions.fractional_powers import prepare_power
from pyadept.definitions.half_turns import QUARTER_TURNS, follow_turn
from pyadept.definitions.product import MATMUL
from pyadept.definitions.solvers import plan_square, solve_operation


def plan_function(a: TensorProperties) -> Plan:
    """Plan a function of each matrix."""
    return plan_square(a, "a")


def plan_power(a: TensorProperties, p: TensorProperties) -> Plan:
    """Plan a**p, which has the type of `a`."""
    if p.dtype.kind == "c":
        raise TypeError(
            f"p must be real, not {p.dtype}. For a complex power, use expm(logm(a), p)."
        )
    dtype = floating(a.dtype)
    powers = Stack.of_numbers(real_part(dtype), p.shape)
    return Plan(
        inputs=(Stack.of_matrices(dtype, a.shape), powers),
        results=(Stack.of_matrices(dtype, power_shape(a.shape, p.shape)),),
    )


def plan_logm_report(a: TensorProperties) -> Plan:
    """Plan log(a) with a second result, whose last axis holds the COUNTS."""
    plan = plan_function(a)
    report = Stack.of_vectors(real_part(plan.results[0].dtype), (*a.shape[:-2], len(COUNTS)))
    return plan._replace(results=(*plan.results, report))


class FunctionRule(Rule):
    """Differentiates f(a): its change in a direction e is the corner of f([[a, e], [0, a]]).

    No eigenvalue enters this, so repeated ones are like any others. Where the derivative does not
    exist, the larger matrix has no f, and the result is NaN.
    """

    @staticmethod
    def save(inputs: Sequence[Value], results: Sequence[Value]) -> Sequence[Value]:
        return *inputs, *results

    def push_forward(self, *tangents: Value) -> Value:
        a, da = self.cast(self.saved[0], tangents[0])
        return self.change(a, da)

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        (a,), (g,) = self.cast(self.saved[0]), cotangents
        # The usual L(aᴴ, g) would take the other side of the cut at a negative eigenvalue.
        return [self.adjoint(self.change(a, self.adjoint(g)))]

    def change(self, a: Value, e: Value) -> Value:
        """Return L(a, e). A plane that `a` turns by nearly π is flipped back first.

        Next to the jump, the larger matrix would magnify rounding errors by the square of the
        distance. The flipped matrix has no jump, and the turn has a derivative in closed form.
        """
        if self.is_complex(a):
            return self.value_and_change(a, e)[1]
        xp, times, p = self.xp, partial(self.run, MATMUL), self.exponent(a)
        turn = follow_turn(self, a, self.run(QUARTER_TURNS, a), e)
        flipped = a - 2 * times(a, turn.plane)
        e = e - 2 * (times(e, turn.plane) + times(a, turn.plane_change))
        value, change = self.value_and_change(flipped, e)
        if p is None:
            return change + math.pi * turn.quarter_change
        moved = times(value, turn_by(xp, p, turn.plane_change, turn.quarter_change))
        return change + times(change, turn_by(xp, p, turn.plane, turn.quarter)) + moved

    def value_and_change(self, a: Value, e: Value) -> tuple[Value, Value]:
        """Return f(a) and L(a, e) from the larger matrix. L is linear in `e`, which is rescaled."""
        n, a_size, e_size = a.shape[-1], self.size_of(a), self.size_of(e)
        wanted = a_size * self.shrinkage(a / a_size, e / e_size)
        larger = self.evaluate(self.blocks(a, e / e_size * wanted, a))
        return larger[..., :n, :n], corner_of(larger) / wanted * e_size

    def shrinkage(self, a: Value, e: Value) -> Value:
        """Return the factor for `e` that keeps the corner of the larger matrix's inverse in scale.

        That corner is −a⁻¹·e·a⁻¹. If it dwarfed the rest, the matrix would look far from normal,
        and take Schur's method. But `e` must stay well above the rounding errors in `a`.
        """
        xp, (a, e) = self.xp, map(self.framework.stop_gradient, (a, e))
        inverse = self.run(solve_operation("ignore"), a, xp.eye(a.shape[-1], dtype=a.dtype))
        corner = self.run(MATMUL, self.run(MATMUL, inverse, e), inverse)
        factor = self.size_of(inverse) / self.size_of(corner)
        least = float(xp.finfo(factor.dtype).eps) ** 0.4
        return xp.where(factor < 1, xp.clip(factor, least, None), 1.0)

    def exponent(self, a: Value) -> Value | None:
        """Return the p of f(a) = a**p as 1×1 matrices, or None for the logarithm."""
        return None if self.operation.name == "logm" else self.xp.full((), 0.5, dtype=a.dtype)

    def evaluate(self, a: Value) -> Value:
        """Return f(a), or NaN where there is none."""
        return self.run(function_operation(self.operation.name, "nan"), a)


class PowerRule(FunctionRule):
    """Differentiates a**p, which changes with `p` by a**p·log(a)."""

    def push_forward(self, *tangents: Value) -> Value:
        (dp,) = self.cast(tangents[1][..., None, None])
        # A matrix with no logarithm can still have a derivative while p stays fixed.
        return super().push_forward(*tangents) + self.weighted(dp, self.slope(dp))

    def pull_back(self, needed: Sequence[bool], *cotangents: Value) -> Gradients:
        xp, (g,) = self.xp, cotangents
        return (
            super().pull_back(needed, g)[0] if needed[0] else None,
            xp.sum(self.weighted(g, xp.conj(self.slope(g))), axis=(-2, -1)) if needed[1] else None,
        )

    def with_stand_ins(self) -> Self:
        # A matrix may be marked for only some of its powers. Every matrix has the power 1.
        xp, (_, p, result) = self.xp, self.saved
        a, _, finite = super().with_stand_ins().saved
        is_marked = xp.any(xp.isnan(result), axis=(-2, -1))
        return replace(self, saved=[a, xp.where(is_marked, xp.ones_like(p), p), finite])

    def change(self, a: Value, e: Value) -> Value:
        # Above p = 1, λᵖ is flat at 0. So the part of `e` within the null space changes nothing,
        # but it would give the larger matrix a defective zero eigenvalue.
        xp, p, times = self.xp, self.exponent(a), partial(self.run, MATMUL)
        null = self.null_projector(a, (p > 1) & (p != xp.round(p)))
        return super().change(a, e - times(times(null, e), null))

    def slope(self, weight: Value) -> Value:
        """Return the derivative in `p`, for the matrices whose `weight` is not zero.

        For p > 0, λᵖ·log λ tends to 0 with λ. So the zeros of a singular matrix may be replaced.
        A fourth root first takes its other eigenvalues well clear of zero.
        """
        xp, (a,), logm = self.xp, self.cast(self.saved[0]), function_operation("logm", "nan")
        log = self.run(logm, a)
        has_none = xp.any(xp.isnan(log), axis=(-2, -1), keepdims=True)
        is_used = xp.any(weight != 0, axis=(-2, -1), keepdims=True)
        is_singular = has_none & is_used & (self.exponent(a) > 0)
        root = self.power_where(is_singular, a, 0.25)
        regular = root + self.size_of(root) * self.null_projector(a, is_singular)
        log = xp.where(has_none & (is_singular | ~is_used), 4 * self.run(logm, regular), log)
        return self.run(MATMUL, self.saved[-1], log)

    def null_projector(self, a: Value, is_wanted: Value) -> Value:
        """Return the projector on the null space, or zero. λᵖ tends to 1 with p, unless λ = 0."""
        xp, identity = self.xp, self.xp.eye(a.shape[-1], dtype=a.dtype)
        null = identity - self.power_where(is_wanted, a, 2.0**-80)
        nullity = xp.abs(xp.sum(identity * null, axis=(-2, -1), keepdims=True))
        return xp.where(nullity > 0.5, null, 0.0)

    def power_where(self, is_wanted: Value, a: Value, p: float) -> Value:
        """Return a**p for the wanted matrices, and the identity for the others."""
        chosen = self.xp.where(is_wanted, a, self.xp.eye(a.shape[-1], dtype=a.dtype))
        return self.run(power_operation("nan"), chosen, p)

    def exponent(self, a: Value) -> Value:
        return self.xp.astype(self.saved[1][..., None, None], self.xp.real(a).dtype)

    def evaluate(self, a: Value) -> Value:
        return self.run(power_operation("nan"), a, self.saved[1])


@cache
def function_operation(name: str, on_singular: OnNoValue) -> Operation:
    """Return "logm" or "sqrtm"."""
    options = {"takes_logarithm": name == "logm", **singular_option(on_singular, OnNoValue)}
    return Operation(
        name, plan_function, prepare_function, options=options, derivative=FunctionRule
    )


@cache
def power_operation(on_singular: OnNoValue) -> Operation:
    """Return the fractional power."""
    return Operation(
        "fractional_matrix_power",
        plan_power,
        prepare_power,
        options=singular_option(on_singular, OnNoValue),
        derivative=PowerRule,
    )


#: This stops at the iteration, and gives NaN for the matrices that need more.
LOGM_WITH_REPORT = Operation(
    "logm_with_report", plan_logm_report, prepare_iteration, options={"takes_logarithm": True}
)
