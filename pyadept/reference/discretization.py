"""Sampling a linear system: Taylor series for a short step, which is then doubled."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyadept.core.doubling import DoublingRules, doubling_rules
from pyadept.core.dtypes import Array, floating, real_part
from pyadept.reference.exponential import diagonal, expm
from pyadept.reference.generators import closed_lines, conserve
from pyadept.reference.scaling import larger_part, one_norm, sum_of_parts
from pyadept.reference.twofold import Twofold
from pyadept.reference.wide import Wide


@np.errstate(all="ignore")
def discretize(
    a: ArrayLike, dt: ArrayLike, *, b: ArrayLike | None = None, q: ArrayLike | None = None
) -> tuple[Array, Array | None, Array | None]:
    """Return the transition, the input matrix and the noise of x' = a·x + b·u + w after dt.

    A pushed mass has moved by dt²/2, and a shaken one has a variance of dt³/3:

    >>> _, b, q = discretize([[0, 1], [0, 0]], 3, b=[[0], [1]], q=[[0, 0], [0, 1]])
    >>> b.round(12).tolist(), q.round(12).tolist()
    ([[4.5], [3.0]], [[9.0, 4.5], [4.5, 3.0]])
    """
    given = [np.asarray(x) for x in (a, b, q) if x is not None]
    dtype, n = floating(*(x.dtype for x in given)), given[0].shape[-1]
    batch = np.broadcast_shapes(np.shape(dt), *(x.shape[:-2] for x in given))

    def stack(x: ArrayLike | None) -> Array:
        x = np.zeros((n, n), dtype) if x is None else np.asarray(x, dtype)
        return np.broadcast_to(x, batch + x.shape[-2:]).reshape(np.prod(batch, dtype=int), n, -1)

    times = np.broadcast_to(np.asarray(dt, real_part(dtype)), batch).ravel()
    systems = stack(a), times, stack(b), stack(q)
    b_d, q_d = integrals(*systems)
    redo_lost(*systems, b_d, q_d)
    return (
        expm(systems[0], times).reshape(*batch, n, n),
        None if b is None else b_d.reshape(*batch, n, -1),
        None if q is None else q_d.reshape(*batch, n, n),
    )


class Tape(NamedTuple):
    """What `integrals` records for its gradients."""

    terms: list[Any]  #: the noise before each step of Horner's rule
    doublings: list[tuple[Any, Any, Array]]  #: F, the noise, and which systems are doubled


def integrals(
    a: Array,
    dt: Array,
    b: Array,
    q: Array,
    arithmetic: type[Twofold] | type[Wide] | None = None,
    tape: Tape | None = None,
) -> tuple[Array, Array]:
    """Return the input matrix and the noise for stacks with one batch axis.

    In the ordinary `arithmetic`, a system whose products cancel gets NaN.
    """
    number: Callable[[Array], Any] = arithmetic.of if arithmetic else np.asarray
    floats: Callable[[Any], Array] = arithmetic.to_floats if arithmetic else np.asarray
    rules = doubling_rules(a.dtype, a.shape[-1], for_gradient=tape is not None)
    identity, half = np.eye(a.shape[-1], dtype=dt.dtype), number(np.asarray(0.5, dt.dtype))

    doublings = count_doublings(a, dt, rules)[:, None, None]
    step = number(np.ldexp(dt[:, None, None], -doublings))
    x, short_q = step * number(a), step * number(q)

    # Horner's rule for Σ Xᵏ/(k + 1)!, and for Σ Lᵏ(step·Q)/(k + 1)! with L(Y) = X·Y + Y·Xᴴ.
    phi = noise = number(np.zeros_like(a))
    for k in range(rules.degree, -1, -1):
        if tape:
            tape.terms.append(noise)
        coefficient = np.asarray(1 / math.factorial(k + 1), dt.dtype)
        phi = x @ phi + number(coefficient * identity)
        one_side = x @ noise + number(coefficient / 2) * short_q
        noise = one_side + one_side.conj().mT
    g, d, phi = x @ phi, identity, step * phi

    # The transition is F = G + D. As in expm, D is 1 on the diagonal until that has decayed.
    safeguards = None if arithmetic else Safeguards(a, dt, rules)
    for done in range(doublings.max(initial=0)):
        new_d = identity * (floats(g).real + d > 0.5)
        g, d = g + number(d - new_d), new_d
        f = (g + number(d)) * number((done < doublings).astype(dt.dtype))  # 0 once it is finished
        if tape:
            tape.doublings.append((f, noise, done < doublings))
        phi = phi + f @ phi
        noise = noise + f @ noise @ f.conj().mT
        g = f @ g + g @ number(d)
        if safeguards:
            safeguards.restore_sums(g, d)
            cancels = safeguards.has_cancelled(f) & (done < doublings.ravel())
            phi[cancels] = noise[cancels] = np.nan

    q_d = floats(half * noise + half * noise.conj().mT).astype(a.dtype)
    for matrix, count in zip(q_d, doublings.ravel(), strict=True):
        keep_definite(matrix, count, rules)
    return floats(phi @ number(b)).astype(a.dtype), q_d


class Safeguards:
    """Watches over the two kinds of system that lose digits with each doubling."""

    def __init__(self, a: Array, dt: Array, rules: DoublingRules) -> None:
        is_long = one_norm(a) * abs(dt) > rules.conserve_above
        self.lines = {k: closed_lines(np.sign(dt[k]) * a[k]) for k in np.flatnonzero(is_long)}
        self.rules, self.sizes = rules, np.zeros_like(dt)

    def restore_sums(self, g: Array, d: Array) -> None:
        """Keep the transitions of Markov generators stochastic."""
        for k, lines in self.lines.items():
            if lines is not None:
                conserve(g[k], d[k].diagonal(), lines)

    def has_cancelled(self, f: Array) -> Array:
        """Say which F are far smaller than the square of the size of the F before.

        The size is the largest √|F[i, j]·F[j, i]|, which does not depend on the units.
        """
        terms, before = sum_of_parts(f) * sum_of_parts(f).mT, self.sizes
        self.sizes = np.sqrt(terms.max(axis=(-2, -1), initial=self.rules.least_size**2))
        return np.asarray(before**2 > self.rules.cancellation * self.sizes)


def count_doublings(a: Array, dt: Array, rules: DoublingRules) -> Array:
    """Return how often the norm of dt·a, padded for the small entries, must be halved."""
    n = a.shape[-1]
    size = np.log2(one_norm(a / (2 * n))) + np.log2(2 * n)  # all in logarithms, lest it overflow
    weakest = np.log2(larger_part(a)[:, ~np.eye(n, dtype=bool)].min(axis=1, initial=np.inf))
    bits = np.ceil(np.maximum(size - weakest, 0) + np.log2(2 / rules.theta))
    norm = size + np.log2(abs(dt))
    for_weak_links = norm + np.floor(bits * rules.weak_link_cost) + 1
    for_long_paths = np.logaddexp2(norm, np.log2(rules.path_length))
    log_steps = np.fmin(for_weak_links, for_long_paths) - np.log2(rules.theta)
    counts = np.where(np.isfinite(log_steps), np.maximum(np.floor(log_steps) + 1, 0), 0)
    return np.asarray(counts, int)


def keep_definite(noise: Array, doublings: int, rules: DoublingRules) -> None:
    """Raise the diagonal by a few roundoffs, if only rounding has cost the Cholesky factor."""
    if not np.isfinite(noise).all() or has_cholesky_factor(noise, -rules.margin):
        return
    largest = min(np.ldexp(rules.margin * rules.shift_growth**2, doublings), rules.max_shift)
    shift = 2 * rules.margin
    while not has_cholesky_factor(noise, shift - rules.margin):
        shift *= rules.shift_growth
        if shift > largest:
            return
    diagonal(noise)[...] *= 1 + shift


def has_cholesky_factor(noise: Array, shift: float) -> bool:
    """Say whether the states that have a variance have a factor, with the diagonal so raised."""
    reached = np.flatnonzero(noise.diagonal())
    matrix = noise[np.ix_(reached, reached)]
    diagonal(matrix)[...] *= 1 + shift
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    return True


@np.errstate(all="ignore")
def redo_lost(a: Array, dt: Array, b: Array, q: Array, b_d: Array, q_d: Array) -> None:
    """Correct the results that are not finite, in place. Such an operand gives NaN throughout."""
    is_defined = is_finite(a) & np.isfinite(dt)
    has_b, has_q = is_defined & is_finite(b), is_defined & is_finite(q)
    for is_suited, arithmetic in slow_arithmetics(a, dt):
        lost_b, lost_q = is_suited & has_b & ~is_finite(b_d), is_suited & has_q & ~is_finite(q_d)
        if (lost := lost_b | lost_q).any():
            new_b, new_q = integrals(a[lost], dt[lost], b[lost], q[lost], arithmetic)
            b_d[lost_b], q_d[lost_q] = new_b[lost_b[lost]], new_q[lost_q[lost]]
    b_d[~has_b], q_d[~has_q] = np.nan, np.nan


def slow_arithmetics(a: Array, dt: Array) -> Iterator[tuple[Array, type[Twofold] | type[Wide]]]:
    """Yield the arithmetics to try in turn, each with the finite systems that it suits.

    A system that has cancelled needs more digits. If one mode has overflowed, ∞·0 has spread NaN
    to the others, and it needs a wider range.
    """
    is_defined, growth = is_finite(a) & np.isfinite(dt), np.full(len(a), np.inf)
    growth[is_defined] = (np.linalg.eigvals(a[is_defined]).real * dt[is_defined, None]).max(axis=1)
    yield 2 * growth < np.log(np.finfo(np.float64).max), Twofold
    yield is_defined, Wide


def is_finite(stack: Array) -> Array:
    """Say of each matrix whether all of its entries are finite."""
    return np.asarray(np.isfinite(stack).all(axis=(-2, -1)))
