"""Raising a plan until every entry of the exponential is right, however small.

Either of two arguments can show that a plan is enough:

- **Paths.** It has terms to spare on the longest path that an n×n matrix can have. That needs no
  look at the matrix, and `pyadept.core.small_entries` has it as a table of norms.
- **Floor.** Its truncation error is negligible even beside the smallest entry of the result. This
  is far cheaper for a dense matrix, whose entries are all one step away.

Like the planner, `raise_plan` has no ``if`` on the norm, so that it runs on symbols too.
"""

import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pyadept.core.dtypes import Array
from pyadept.core.ladders import Rung
from pyadept.core.small_entries import MAX_LEVELS, EntryRules
from pyadept.reference.cancellation import has_crowded_sums
from pyadept.reference.generators import common_sign
from pyadept.reference.planner import Choice, halvings
from pyadept.reference.scaling import larger_part, near_one, off_diagonal, one_norm
from pyadept.symbolic.functions import Number, floor, log2, maximum, minimum


class Floor(NamedTuple):
    """A lower bound on the entries of exp(X), for any multiple X of one matrix.

    Off the diagonal, none is below `share`·‖X‖^(steps − 1) times the largest entry of X.
    `shrinkage` is ‖X³‖ / ‖X‖³, or 1 if that is not known: high powers are smaller by it.
    """

    steps: int
    share: float
    shrinkage: float


class Reach(NamedTuple):
    """The two arguments for one matrix: its table of norms by paths, and its floors."""

    limits: Sequence[float]
    floors_for_degree: list[Floor]
    floors_for_squarings: list[Floor]
    has_powers_first: bool
    diagonal: float  #: the largest |Re A[i, i]|, over the norm
    is_crowded: bool


def measure_reach(matrix: Array, rules: EntryRules, weights: Sequence[float] = (1, 1)) -> Reach:
    """Measure a matrix's floors, and pick its table of paths. `weights` discount X² and X³."""
    # For a complex time, the CPU measures a and not t·a. The floors then differ by up to √2.
    x = near_one(matrix)[0]
    x = x / (one_norm(x) or 1)
    square, cube, norm = x @ x, x @ x @ x, rules.largest_scaled_norm
    shrinkage = min(float(one_norm(cube)), 1)

    # An empty triangle stays exactly zero, so it has no error to hide.
    upper = np.triu(np.ones(x.shape, bool), 1)
    counted = (upper & matrix[upper].any()) | (upper.T & matrix[upper.T].any())
    series = larger_part(x) + weights[0] * norm / 2 * larger_part(square)
    series += weights[1] * norm**2 / 6 * larger_part(cube)
    smallest = np.array([y[counted].min(initial=np.inf) for y in (larger_part(x), series)])
    shares = smallest / larger_part(x).max()
    one_step, three_steps = np.where(shares < np.finfo(x.dtype).tiny, 0, np.minimum(shares, 1))
    floors = [
        Floor(1, float(one_step), shrinkage),
        Floor(3, float(three_steps) / norm**2, shrinkage),
    ]

    n, has_zeros = len(x), one_step == 0
    links = larger_part(off_diagonal(x)) / larger_part(x).max()
    has_weak_link = ((links > 0) & (links < rules.weak_link)).any()
    needs_long_paths = n <= rules.all_paths_up_to or common_sign(x) or has_weak_link
    has_short_paths = has_zeros and not needs_long_paths
    has_powers_first = n > rules.powers_first_above and has_zeros
    for_degree = floors if has_powers_first else [floors[0]._replace(shrinkage=1)]
    return Reach(
        rules.short_limits if has_short_paths else rules.limits,
        [each for each in for_degree if each.share > 0],
        [each for each in floors if each.share > 0],
        has_powers_first,
        float(abs(x.real.diagonal()).max()),
        has_crowded_sums(x, rules),
    )


def raise_plan(
    choice: Choice,
    norm: Number,
    exponent: int,
    reach: Reach,
    rungs: Sequence[Rung],
    rules: EntryRules,
) -> Choice:
    """Raise the planner's choice for a matrix whose 1-norm is norm · 2**exponent."""
    unit, top = 2.0**-exponent, len(rungs) - 1
    rung = 0
    for lower, by_paths in zip(rungs[:top], reach.limits, strict=False):
        by_floors = [largest_norm(lower, each, rules) for each in reach.floors_for_degree]
        rung += norm > unit * min(lower.theta, max([by_paths, *by_floors]))

    limits = filter(math.isfinite, reach.limits[top:])
    needed = maximum(choice.squarings_by_norm, sum(norm > unit * limit for limit in limits))
    log_norm = log2(maximum(norm, sys.float_info.min)) + exponent
    for each in reach.floors_for_squarings:
        excess = excess_bits(log_norm, rungs[top], each, rules)
        gain = rungs[top].scheme.degree - each.steps  # the bits that each squaring wins
        needed = minimum(needed, floor(excess / gain) + 1)
    needed = maximum(needed, halvings_for_diagonal(norm, exponent, reach, rules))
    return Choice(rung, choice.squarings_by_norm, maximum(choice.squarings, needed))


def raise_derivative_plan(
    choice: Choice, norm: float, exponent: int, a: Array, rungs: Sequence[Rung], rules: EntryRules
) -> Choice:
    """Raise a plan until it is enough for L(A, E) too, whose entries have a path on each side of E.

    Their floor is ∫ τ·(1 − τ) dτ = 1/6 of the square of the exponential's. Terms that grow like τ²
    or τ³ on both sides give 1/30 or 1/140 instead, so they are discounted.
    """
    (rung, by_norm, squarings), top = choice, len(rungs) - 1
    log_norm = math.log2(max(norm, 1e-100)) + exponent  # the bound keeps ‖X‖² from underflow

    def reach_after(halvings: int) -> Reach:
        """With only one time to serve, the floors can be measured at the norm of X itself."""
        log_x = min(log_norm - halvings, math.log2(rules.largest_scaled_norm))
        weights = math.sqrt(6 / 30), math.sqrt(6 / 140)
        return measure_reach(a, rules._replace(largest_scaled_norm=2**log_x), weights)

    def is_below(bound: Floor) -> bool:
        """Say whether the current plan's errors in exp(A) and in L are negligible by one floor."""
        m, theta, x = rungs[rung].scheme.degree, rungs[rung].theta, 2 ** (log_norm - squarings)
        # The derivative's theta has shrunk, which leaves the exponential a factor m + 1 to spare.
        excess = excess_bits(log_norm, rungs[rung], bound, rules) - squarings * (m - bound.steps)
        # In single precision the kernel's `error` can underflow to 0, and it stops a step sooner.
        error = (x / theta) ** (m - 2) * bound.shrinkage ** ((m - 2) // 3)
        entry = (bound.share * x ** (bound.steps - 1) * theta) ** 2 / 6
        budget = max(rules.least_budget, rules.budget * np.ldexp(norm, exponent))
        return bool(excess <= math.log2(m + 1) and error <= budget * entry)

    # Floors that choose the degree are measured before any halving, as in the kernel.
    reach = reach_after(0)
    reach = reach if reach.has_powers_first else reach_after(squarings)
    while squarings < by_norm or norm > reach.limits[min(rung + squarings, MAX_LEVELS - 1)]:
        floors = reach.floors_for_degree if rung < top else reach.floors_for_squarings
        if any(map(is_below, floors)):
            break
        rung, squarings = (rung + 1, 0) if rung < top else (top, squarings + 1)
    return Choice(
        rung, by_norm, max(squarings, halvings_for_diagonal(norm, exponent, reach, rules))
    )


def halvings_for_diagonal(norm: Number, exponent: int, reach: Reach, rules: EntryRules) -> Any:
    """Count the halvings after which the diagonal neither cancels in the series nor crowds it."""
    count = halvings(norm * reach.diagonal, rules.largest_diagonal, exponent)
    if math.isfinite(rules.crowded_above):
        is_long = norm > 2.0**-exponent * rules.crowded_above
        count += (1 + reach.is_crowded * rules.crowded_halvings) * is_long
    return count


def excess_bits(log_norm: Number, rung: Rung, bound: Floor, rules: EntryRules) -> Any:
    """Return log2 of the smallest entry's truncation error over its budget, with no squarings.

    By the definition of theta, the error is one roundoff of X's largest entry at ‖X‖ = theta,
    and it falls like ‖Xᵐ‖ for a polynomial of degree m.
    """
    m, log_shrinkage = rung.scheme.degree, math.log2(max(bound.shrinkage, sys.float_info.min))
    error = m * (log_norm - math.log2(rung.theta)) + m // 3 * log_shrinkage
    entry = math.log2(bound.share) + (bound.steps - 1) * log_norm
    budget = maximum(math.log2(rules.least_budget), math.log2(rules.budget) + log_norm)
    return error - entry - budget


def largest_norm(rung: Rung, bound: Floor, rules: EntryRules) -> float:
    """Return the norm, up to theta, at which a scheme's excess with no squarings is zero."""
    slope = rung.scheme.degree + 1 - bound.steps
    excess = max(excess_bits(math.log2(rung.theta), rung, bound, rules), 0)
    return float(rung.theta * 2.0 ** (-excess / slope)) if slope > 0 else 0.0
