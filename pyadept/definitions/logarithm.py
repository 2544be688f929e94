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

    No eigenvalue enters this, so repeated ones are like any others. For a singular matrix, see
    reference/nested.py. Where there is no derivative, the larger matrix has no f, and gives NaN.
    """

    @staticmethod
    def save(inputs: Sequence[Value], results: Sequence[Value]) -> Sequence[Value]:
        return *inputs, *results

    @property
    def depth(self) -> int:
        """How many derivatives the matrix holds already."""
        return int(self.operation.options.get("depth", 0))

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
        if self.is_complex(a) or self.depth:  # a nested matrix has been flipped already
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
        f = nested_operation(self.operation.name, self.depth + 1)
        larger = self.run(f, self.blocks(a, e / e_size * wanted, a), *self.saved[1:-1])
        return larger[..., :n, :n], corner_of(larger) / wanted * e_size

    def shrinkage(self, a: Value, e: Value) -> Value:
        """Return the factor for `e` that keeps the corner of the larger matrix's inverse in scale.

        That corner is −a⁻¹·e·a⁻¹. If it dwarfed the rest, the matrix would look far from normal,
        and take Schur's method. But `e` must stay well above the rounding errors in `a`.
        A singular `a` needs no factor, and one would cost its higher derivatives digits.
        """
        xp, (a, e) = self.xp, map(self.framework.stop_gradient, (a, e))
        inverse = self.run(solve_operation("ignore"), a, xp.eye(a.shape[-1], dtype=a.dtype))
        corner = self.run(MATMUL, self.run(MATMUL, inverse, e), inverse)
        factor = self.size_of(inverse) / self.size_of(corner)
        eps = float(xp.finfo(factor.dtype).eps)
        is_regular = xp.sum(xp.abs(a * inverse.mT), axis=(-2, -1), keepdims=True) < 1 / (8 * eps)
        return xp.where(is_regular & (factor < 1), xp.clip(factor, eps**0.4, None), 1.0)

    def exponent(self, a: Value) -> Value | None:
        """Return the p of f(a) = a**p as 1×1 matrices, or None for the logarithm."""
        return self.xp.full((), 0.5, dtype=a.dtype) if self.operation.name == "sqrtm" else None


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

    def slope(self, weight: Value) -> Value:
        """Return the derivative in `p`, for the matrices whose `weight` is not zero.

        For p > 0, λᵖ·log λ tends to 0 with λ. So the logarithm may skip zero eigenvalues.
        """
        xp, (a,) = self.xp, self.cast(self.saved[0])
        log = self.run(nested_operation("logm_on_range", self.depth), a)
        is_unused = xp.all(weight == 0, axis=(-2, -1), keepdims=True)
        return self.run(MATMUL, self.saved[-1], xp.where(xp.isnan(log) & is_unused, 0.0, log))

    def exponent(self, a: Value) -> Value:
        return self.xp.astype(self.saved[1][..., None, None], self.xp.real(a).dtype)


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


@cache
def nested_operation(name: str, depth: int) -> Operation:
    """Return one of the above, or "logm_on_range", for matrices that hold `depth` derivatives."""
    is_power = name == "fractional_matrix_power"
    plain = power_operation("nan") if is_power else function_operation(name, "nan")
    skips = {"takes_logarithm": True, "skips_zeros": True} if name == "logm_on_range" else {}
    return replace(plain, options={**plain.options, **skips, "depth": depth})


#: This stops at the iteration, and gives NaN for the matrices that need more.
LOGM_WITH_REPORT = Operation(
    "logm_with_report", plan_logm_report, prepare_iteration, options={"takes_logarithm": True}
)
