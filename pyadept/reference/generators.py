"""Keeping the exponential of a Markov generator stochastic.

Each squaring doubles the error in a row's sum, so after 53 of them no digit would be left.
Restoring the sums gives the exponential of the generator that the user meant: the one within
rounding of the input that conserves exactly.

A *line* is a row or a column. It is *closed* if it sums to zero, and so do all that it leads to.
All the lines of a generator are closed. So are those of a closed class in a matrix that leaks.
"""

from typing import NamedTuple

import numpy as np

from pyadept.core.dtypes import Array
from pyadept.core.small_entries import GENERATOR_ROUNDOFFS, ROWS_COMPARED, EntryRules
from pyadept.reference.scaling import off_diagonal


class Lines(NamedTuple):
    """Which rows are closed, if the axis to sum along is 1, or which columns, if it is 0."""

    axis: int
    is_closed: Array


def common_sign(matrix: Array) -> int:
    """Return 1 or −1 if a matrix is real and no entry off its diagonal has the other sign, or 0."""
    rates = off_diagonal(matrix.real)
    return 0 if matrix.imag.any() else int((rates > 0).any()) - int((rates < 0).any())


def closed_lines(matrix: Array) -> Lines | None:
    """Return the closed rows, or the closed columns if they hold more rates, or None if no rate.

    Here states 0 and 1 exchange, and state 3 leaks. State 2 sums to zero, but leads to state 3.

    >>> rates = np.array([[-1.0, 1, 0, 0], [2, -2, 0, 0], [1, 0, -4, 3], [0, 0, 1, -2]])
    >>> closed_lines(rates)
    Lines(axis=1, is_closed=array([ True,  True, False, False]))
    >>> closed_lines(rates.T).axis, closed_lines(rates - 1e-12 * np.eye(4))
    (0, None)
    """
    found, most_held = None, 0
    for axis in (1, 0) if common_sign(matrix) == 1 else ():
        rows = matrix.real if axis == 1 else matrix.real.T
        rates, diagonal = off_diagonal(rows), rows.diagonal()
        counts = np.count_nonzero(rates, axis=1)
        allowed = (GENERATOR_ROUNDOFFS + 2 * np.sqrt(counts)) * np.finfo(rows.dtype).epsneg
        is_closed = abs(rates.sum(axis=1) + diagonal) <= allowed * abs(diagonal)
        newly_open = ~is_closed
        while newly_open.any():
            newly_open = is_closed & rates[:, newly_open].any(axis=1)
            is_closed &= ~newly_open
        if counts[is_closed].sum() > most_held:
            found, most_held = Lines(axis, is_closed), counts[is_closed].sum()
    return found


def conserve(g: Array, d: Array, lines: Lines) -> None:
    """Make each closed line of G + diag(d) sum to 1, in place.

    Where d is 1, the diagonal of G becomes minus the rest of its row, which keeps a small chance
    of leaving exact. Where d is 0 that would cancel, so the row is divided by its sum.
    """
    rows = g if lines.axis == 1 else g.T
    rest, own = off_diagonal(rows.real).sum(axis=1), rows.real.diagonal()
    sums = np.where(lines.is_closed & (d == 0), rest + own, 1)
    np.fill_diagonal(rows, np.where(lines.is_closed & (d == 1), -rest, own))
    rows /= sums[:, None]


def has_drifted(a: Array, p: Array, lines: Lines, squarings: int, rules: EntryRules) -> bool:
    """Say whether the squarings from A to P may have piled up more rounding than is promised.

    Take states that mix fast and are left at a slow rate λ. Once they have mixed, each squaring
    makes the same rounding errors, and so changes λ by the same few roundoffs. The chance of
    still being there is exp(−λt), whose relative error is that of λ times the *decay* λt.

    If the way out is a walk over equal states, each of its steps adds the same error to λ. A walk
    that is left at the rate λ gets no further than about √(‖A‖/λ) steps.
    """
    p = p.real
    counted = lines.is_closed & (p.diagonal() >= np.finfo(p.dtype).tiny)
    own = p.diagonal()[counted, None]
    terms = p[counted] / own * (p.T[counted] / own)  # of (P²)[i, i], over P[i, i]²
    # One more squaring would multiply a diagonal entry by about exp(−λt).
    change = np.fmin.reduce(terms.sum(axis=1) * own[:, 0], initial=1)
    decay = max(-np.log(max(change, np.finfo(p.dtype).tiny)), 1)
    before = np.pad(terms[:, :-1], [(0, 0), (1, 0)])
    is_tie = (abs(terms - 1) < rules.tie) | (abs(terms - before) < rules.tie * before)
    ties = is_tie.sum(axis=1).max(initial=0)
    waiting = squarings - np.floor(np.log2(decay))  # the squarings before the decay sets in
    drift = (rules.drift + rules.drift_per_tie * ties) * (waiting + rules.decaying_squarings)
    steps = min(count_equal_steps(a, rules), np.exp2(waiting / 2 - 1))
    error = (drift + rules.drift_per_step * steps) * decay
    can_mix = np.triu(p, 1).any() and np.tril(p, -1).any()
    is_over = can_mix and error > rules.promise * (len(p) + decay)
    return bool(is_over or squarings > rules.max_plain_squarings)


def count_equal_steps(a: Array, rules: EntryRules) -> int:
    """Count the diagonal entries that tie with one of those just before them."""
    rates = abs(a.diagonal())
    is_tie = abs(rates[:, None] - rates) < rules.tie * rates
    return int(np.triu(np.tril(is_tie, -1), -ROWS_COMPARED).any(axis=1).sum())
