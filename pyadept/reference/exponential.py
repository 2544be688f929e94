"""The matrix exponential, in steps that each act on a whole batch."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyadept.core.dtypes import Array, floating, in_double, real_part
from pyadept.core.ladders import GROWTH_NORM, HUMP_NORM, Method, Rung, ladder
from pyadept.core.shape import Shape
from pyadept.core.shape_rules import expm_shape
from pyadept.core.small_entries import EntryRules, entry_rules
from pyadept.core.taylor import Combination, Scheme
from pyadept.reference.cancellation import has_crowded_sums, times_itself
from pyadept.reference.dual import Dual, Matrices, value_of
from pyadept.reference.extended_range import expm_extended, has_left_range
from pyadept.reference.generators import closed_lines, conserve, has_drifted
from pyadept.reference.planner import Choice, plan
from pyadept.reference.scaling import (
    balancing_exponents,
    is_spread,
    larger_part,
    near_one,
    one_norm,
    times_power_of_two,
)
from pyadept.reference.small_entries import measure_reach, raise_derivative_plan, raise_plan


@np.errstate(all="ignore")
def expm(a: ArrayLike, t: ArrayLike | None = None, *, method: Method = "sastre") -> Array:
    """Return exp(t·a) for each matrix in a stack. The times broadcast against the batch axes.

    >>> expm([[0, 1], [0, 0]], t=3).tolist()
    [[1.0, 3.0], [0.0, 1.0]]
    """
    a, t = np.asarray(a), np.asarray(1 if t is None else t)
    shape, dtype = expm_shape(Shape(a.shape), Shape(t.shape)), floating(a.dtype)
    dtype = np.promote_types(dtype, np.complex64) if np.iscomplexobj(t) else dtype
    times, n = np.broadcast_to(in_double(t), shape[:-2]).ravel(), shape[-1]
    stack = np.broadcast_to(a, shape).astype(dtype, order="C").reshape(len(times), n, n)
    # The view lets a real time scale each part of a complex entry, since (∞ + 0i)·(1 + 0i) has NaN.
    parts = stack if np.iscomplexobj(t) else stack.view(real_part(dtype))
    ta = (times[:, None, None] * parts).astype(parts.dtype).view(dtype)

    has_upper, has_lower = np.triu(stack, 1).any((1, 2)), np.tril(stack, -1).any((1, 2))
    is_diagonal = ~has_upper & ~has_lower
    is_defined = np.isfinite(times) & (is_diagonal | np.isfinite(stack).all((1, 2)))
    needs_series = is_defined & ~is_diagonal

    rungs, rules = ladder(method, dtype), entry_rules(method, dtype, n)
    is_mild = one_norm(ta) <= (rules.conserve_above if rules else GROWTH_NORM)
    result = np.zeros_like(stack)
    result[needs_series & is_mild] = split_by_norm(ta[needs_series & is_mild], rungs, rules)
    for k in np.flatnonzero(needs_series & ~is_mild):
        result[k] = expm_with_safeguards(stack[k], times[k], rungs, rules)

    # A triangular matrix has its eigenvalues on the diagonal, so there exp is exact.
    triangular = ~has_upper | ~has_lower
    diagonal(result)[triangular] = np.exp(diagonal(ta)[triangular])
    result[~is_defined] = np.nan
    return result.reshape(shape)


def split_by_norm(stack: Array, rungs: Sequence[Rung], rules: EntryRules | None = None) -> Array:
    """Send each matrix to the cheapest scheme that is enough for it."""
    choices = [plan_matrix(matrix, rungs, rules) for matrix in stack]
    chosen = np.array([choice.rung for choice in choices])
    squarings = np.array([choice.squarings for choice in choices])
    result = np.empty_like(stack)
    for index, rung in enumerate(rungs):
        group = chosen == index
        if group.any():
            scaled = times_power_of_two(stack[group], -squarings[group, None, None])
            result[group] = sort_and_square(evaluate(rung.scheme, scaled), squarings[group])
    return result


def expm_with_safeguards(
    a: Array, t: Array, rungs: Sequence[Rung], rules: EntryRules | None, e: Array | None = None
) -> Array:
    """Return exp(t·a) for one matrix of any norm, or with a direction `e`, L(t·a, e) for t = 1.

    This is the same scaling and squaring, with a safeguard for each way in which a large norm can
    spoil it. scaling.py, generators.py, cancellation.py and extended_range.py explain one each.
    """
    # Write the balanced t·a as x · 2**exponent, since the product itself may be out of range.
    shifts = balancing_exponents(a[None], t)[0]
    (x, a_exponent), (unit_t, t_exponent) = near_one(times_power_of_two(a, shifts)), near_one(t)
    x, exponent = (unit_t * x).astype(a.dtype), a_exponent + t_exponent
    rung, _, squarings = plan_matrix(x, rungs, rules, exponent, for_derivative=e is not None)
    norm = float(np.ldexp(float(one_norm(x)), exponent))
    # Many squarings need care if a generator's sums must be kept, or if equal terms crowd a sum.
    is_long = rules and norm > rules.conserve_above and t.imag == 0
    lines = closed_lines(a if t.real > 0 else -a) if is_long else None
    is_crowded = rules and norm > rules.crowded_above and has_crowded_sums(x, rules)
    least, most = rules.crowded_steps if rules and is_crowded else (0, 0)

    x = times_power_of_two(x, exponent - squarings)[None]
    g: Any = x if e is None else Dual(x, times_power_of_two(e, shifts)[None])
    g = evaluate(rungs[rung].scheme, g)
    # The exponential is G + diag(d). Its `peak` shows how far an underflow may be magnified.
    value, d, peak = value_of(g), np.ones(x.shape[:-1], x.real.dtype), 1.0
    for done in range(squarings):
        if norm > HUMP_NORM:
            peak = max(peak, float(larger_part(value).max()))
        crowded = bool(least <= np.ldexp(float(one_norm(x[0])), done) < most)
        square(g, d, norm > HUMP_NORM, crowded)
        if lines:
            conserve(value[0], d[0], lines)
        if e is not None:  # e was not divided by 2**squarings along with x, lest it underflow
            g.derivative /= 2
    diagonal(value)[...] += d
    result = value[0] if e is None else g.derivative[0]

    # Start again in the extended range if the result overflowed, underflowed or drifted.
    growth, slices = max(peak * peak, float(larger_part(value).max())), np.ldexp(1.0, squarings)
    is_lost = has_left_range(
        np.array([value[0], result]), growth, slices, is_spread(a, t), bool(shifts.any())
    )
    if lines and rules:  # balanced lines do not sum to 1, so conserving them went wrong
        is_lost = is_lost or bool(shifts.any()) or has_drifted(a, value[0], lines, squarings, rules)
    if is_lost:
        return expm_extended(a, t, e, squarings, lines)
    return times_power_of_two(result, -shifts)


def plan_matrix(
    matrix: Array,
    rungs: Sequence[Rung],
    rules: EntryRules | None,
    exponent: int = 0,
    for_derivative: bool = False,
) -> Choice:
    """Plan exp(matrix · 2**exponent) for its norm, and with `rules` for its smallest entries."""
    norm, alpha, exponent = measure(matrix, exponent)
    choice = plan(norm, alpha, exponent, rungs)
    if rules is None:
        return choice
    if for_derivative:
        return raise_derivative_plan(choice, norm, exponent, matrix, rungs, rules)
    return raise_plan(choice, norm, exponent, measure_reach(matrix, rules), rungs, rules)


def measure(matrix: Array, exponent: int = 0) -> tuple[float, float, int]:
    """Return the norm, alpha and exponent that `plan` takes, for matrix · 2**exponent."""
    x, k = near_one(matrix)
    alpha = max(float(one_norm(x @ x)) ** (1 / 2), float(one_norm(x @ x @ x)) ** (1 / 3))
    in_norms = min(k + exponent, 512)  # the rest of the power stays apart, so no norm overflows
    return math.ldexp(one_norm(x), in_norms), math.ldexp(alpha, in_norms), k + exponent - in_norms


def evaluate(scheme: Scheme, x: Matrices) -> Matrices:
    """Return the scheme's approximation of exp(X) − I."""
    known: dict[str, Any] = {"I": np.eye(value_of(x).shape[-1], dtype=value_of(x).dtype), "X": x}
    for lower, higher in zip(scheme.names, scheme.names[1 : scheme.n_powers], strict=False):
        known[higher] = known[lower] @ x

    def combine(weights: Combination) -> Any:
        return sum((weights[name] * known[name] for name in reversed([*weights])), 0 * x)

    last: Matrices = 0 * x
    for name, step in zip(scheme.names[scheme.n_powers :], scheme.steps, strict=True):
        last = known[name] = combine(step.left) @ combine(step.right) + combine(step.addend)
    series: Matrices = scheme.linear * x + last
    return series


def sort_and_square(g: Array, squarings: Array) -> Array:
    """Return (I + G) ** (2 ** s), for each matrix G and its own s.

    Sorted by s, the matrices that still need work are always one slice at the end.
    """
    order = np.argsort(squarings)
    g, squarings = g[order], squarings[order]
    d = np.ones(g.shape[:-1], g.real.dtype)
    for done in range(squarings[-1]):
        unfinished = slice(np.searchsorted(squarings, done, side="right"), None)
        square(g[unfinished], d[unfinished])
    diagonal(g)[...] += d
    restored: Array = g[np.argsort(order)]
    return restored


def square(g: Matrices, d: Array, may_cancel: bool = False, crowded: bool = False) -> None:
    """Square G + diag(d) in place, where each d is 0 or 1, without ever adding the two.

    Adding would round away the small part of a diagonal entry near 1. Once an entry has decayed
    below one half, it is the 1 that would swamp it, so its d becomes 0.
    """
    g_diagonal = diagonal(value_of(g))
    new_d = (g_diagonal.real + d > 0.5).astype(d.dtype)
    g_diagonal += d - new_d
    d[:] = new_d
    product = times_itself(g, crowded) if may_cancel or crowded else g @ g
    g[:] = product + (d[:, :, None] + d[:, None, :]) * g


def diagonal(stack: Array) -> Array:
    """Return a writable view of each matrix's diagonal."""
    view: Array = np.einsum("...ii->...i", stack)
    return view
