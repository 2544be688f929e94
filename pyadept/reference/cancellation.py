"""Squaring a matrix whose square is far smaller than the terms that make it up, or is crowded."""

import math

import numpy as np

from pyadept.core.dtypes import Array
from pyadept.core.ladders import CANCELLATION
from pyadept.core.small_entries import ROWS_COMPARED, EntryRules
from pyadept.reference.dual import Dual, Matrices, value_of
from pyadept.reference.scaling import larger_part, one_norm, sum_of_parts, times_power_of_two


def times_itself(g: Matrices, crowded: bool = False) -> Matrices:
    """Return G @ G for each matrix, with extra digits where its terms cancel or crowd."""
    products: Matrices = g @ g
    for k, matrix in enumerate(value_of(g)):
        if crowded or has_cancelled(matrix, value_of(products)[k]):
            products[k] = accurate_product(g[k], g[k])
    return products


def has_cancelled(g: Array, square: Array) -> bool:
    """Say whether G @ G is much smaller than its terms, by two measures of a matrix's size.

    One is the largest entry. The other, the largest √|G[i, j]·G[j, i]|, does not depend on the
    units, and so ignores a large corner that meets only small factors.
    """
    largest = [larger_part(x).max() for x in (g, square)]
    unit_free = [np.sqrt((sum_of_parts(x) * sum_of_parts(x).T).max()) for x in (g, square)]
    return all(CANCELLATION * (new + old) < old * old < np.inf for old, new in (largest, unit_free))


def has_crowded_sums(a: Array, rules: EntryRules) -> bool:
    """Say whether the squarings will add up many terms that all round the same way.

    An error on the diagonal is magnified most, so look at the terms A[i, j]·A[j, i] of (A²)[j, j].
    Two are a *tie* if they differ by a few roundoffs of the largest square at most. Terms that are
    too small to change a rounding, even after the squarings have let them grow, do not count.

    >>> from pyadept.core.small_entries import entry_rules
    >>> rules, links = entry_rules("sastre", np.dtype(float), 16), np.full((16, 16), 0.001)
    >>> [has_crowded_sums(x - np.eye(16), rules) for x in (links, links.cumsum(axis=0))]
    [True, False]
    """
    sizes, roundoff = sum_of_parts(a) / larger_part(a).max(), np.finfo(a.dtype).epsneg
    terms, gaps = sizes * sizes.T, np.full_like(sizes, np.inf)
    for back in range(1, ROWS_COMPARED + 1):
        gaps[back:] = np.minimum(gaps[back:], abs(terms[back:] - terms[:-back]))
    can_round = terms > roundoff / (4 * rules.crowded_steps[1]) ** 2
    ties = (can_round & (gaps < 4 * roundoff)).sum(axis=0).max()
    is_dominated = larger_part(a).max() > rules.dominance * one_norm(a)
    return bool(ties > (rules.crowd if is_dominated else rules.even_crowd))


def accurate_product(x: Matrices, y: Matrices) -> Matrices:
    """Return x @ y with extra digits. The product of the high parts has no rounding error."""
    n_terms = len(value_of(y))
    (x_high, x_low), (y_high, y_low) = split(x, n_terms), split(y, n_terms)
    product: Matrices = x_high @ y_high + (x_high @ y_low + x_low @ y)
    return product


def split(x: Matrices, n_terms: int) -> tuple[Matrices, Matrices]:
    """Return high and low parts, where a sum of `n_terms` products of high parts is exact."""
    if isinstance(x, Dual):  # the product rule doubles the terms
        high, low = zip(split(x.value, 2 * n_terms), split(x.derivative, 2 * n_terms), strict=True)
        return Dual(*high), Dual(*low)
    n_terms *= 2 if np.iscomplexobj(x) else 1
    digits = math.floor((np.finfo(x.dtype).nmant + 1 - math.log2(n_terms)) / 2)
    shift = digits - math.frexp(larger_part(x).max())[1]
    rounded = times_power_of_two(np.round(times_power_of_two(x, shift)), -shift)
    return rounded, x - rounded
