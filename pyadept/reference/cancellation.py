"""Squaring a matrix whose square is far smaller than the terms that make it up, or is crowded."""

import math

import numpy as np

from pyadept.core.dtypes import Array
from pyadept.core.ladders import CANCELLATION
from pyadept.core.small_entries import EntryRules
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


def is_crowded(x: Array, g: Array, rules: EntryRules) -> bool:
    """Say whether squaring G, which stands for exp(X), adds many terms that round the same way.

    They do if they are small beside one large term, or if they are equal.
    """
    sizes, norm = larger_part(g), one_norm(x)
    can_round = sizes > sizes.max() * np.sqrt(np.finfo(g.dtype).epsneg) / 4
    is_dominated = larger_part(x).max() > rules.dominance * norm
    has_small_terms = is_dominated and can_round.sum(axis=0).max() > rules.crowd
    is_tie = can_round[1:] & (abs(sizes[1:] - sizes[:-1]) < rules.tie * sizes[:-1])
    has_equal_terms = is_tie.sum(axis=0).max() > rules.crowd_of_ties
    is_magnified = rules.crowded_steps[0] <= norm < rules.crowded_steps[1]
    return bool(is_magnified and (has_small_terms or has_equal_terms))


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
