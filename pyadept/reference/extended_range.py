"""The fallback after overflow or underflow: every entry gets an exponent of its own.

In exp([[-1000, 1e200, 0], [0, -1000, 1e200], [0, 0, -1000]]) the corner is 2.5e-35, but on the
way there it passes 1e393, while the diagonal falls to 1e-434. No change of units can hold both.
Numbers of the form mantissa · 2**exponent can, and they also give each infinity its right sign.

Each mantissa also has a tail of further digits, so that a thousand squarings lose nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from pyadept.core.dtypes import Array, in_double
from pyadept.reference.cancellation import split
from pyadept.reference.generators import Lines
from pyadept.reference.scaling import larger_part, near_one

DOUBLE = np.finfo(np.float64)


class Extended(NamedTuple):
    """The numbers (mantissas + tails) · 2**exponents. An exponent is a float, and −∞ for a zero."""

    mantissas: Array
    tails: Array
    exponents: Array


def has_left_range(
    result: Array, growth: float, slices: float, is_spread: bool, is_balanced: bool
) -> bool:
    """Say whether a result has overflowed, or has an entry that underflow may have spoilt.

    What underflows is less than the smallest normal number. The squarings magnify that by their
    `growth`, and by their number of time `slices` once it is too large to pass for rounding.
    """
    limits, sizes = np.finfo(result.dtype), larger_part(result).astype(float)
    gain = growth * (slices if slices * limits.epsneg > 1 else 1)
    doubtful, smallest = gain * float(limits.tiny), sizes[sizes > 0].min(initial=np.inf)
    # A zero is exact, unless it may be a lost entry of the input or a product of two small ones.
    has_lost_zero = (sizes == 0).any() and (is_spread or smallest**2 < doubtful)
    is_at_risk = is_balanced or gain * float(limits.epsneg) > 1
    return not np.isfinite(sizes).all() or (is_at_risk and (smallest < doubtful or has_lost_zero))


def expm_extended(
    a: Array, t: Array, e: Array | None, squarings: int, lines: Lines | None
) -> Array:
    """Return exp(t·a) or L(t·a, t·e), given the plan's squarings, and a generator's lines."""
    n, (unit_t, t_exponent) = len(a), near_one(t)
    x = a if e is None else np.block([[a, e], [0 * a, a]])  # L is the corner of its exponential
    x = in_double(x) * (unit_t / 4)  # a quarter cannot overflow
    side = len(x)
    if np.iscomplexobj(x):  # complex numbers multiply like these blocks
        x = np.block([[x.real, -x.imag], [x.imag, x.real]])

    # Halve until exp(X) − I = X + X²/2 to rounding. That is half of what a squaring makes of X.
    # The norm is below 2**(squarings + 3), and a path has up to len(x) steps.
    halvings = math.ceil(max(squarings + 3, math.log2(len(x))) + (DOUBLE.nmant + 1) / 2)
    d = np.ones(len(x))
    is_closed = np.resize(lines.is_closed if lines else False, len(x))
    g = extend(x, 0, t_exponent + 2 - halvings)
    for done in range(-1, halvings):
        g = square(g, d, shift=-1 if done < 0 else 0)
        choose_identity(g, d, is_closed)
        if lines:
            conserve(g, lines)

    columns = (to_floats(g) + np.diag(d))[:, side - n : side]
    result: Array = columns[:n].astype(a.dtype)
    if np.iscomplexobj(a):
        result.imag = columns[side : side + n]
    return result


def extend(high: Array, low: Array | float, exponents: Array | float) -> Extended:
    """Return (high + low) · 2**exponents. An exponent stops short of where two would overflow."""
    x = high + low
    mantissas, shifts = np.frexp(x)
    exponents = np.where(x == 0, -np.inf, np.minimum(1.0 * shifts + exponents, DOUBLE.max / 4))
    return Extended(mantissas, np.ldexp(high - x + low, -shifts), exponents)


def scaled(x: Array, exponents: Array) -> Array:
    """Return x · 2**exponents, with zero or infinity past the ends of the range."""
    values: Array = np.ldexp(x, np.clip(exponents, -3000, 3000).astype(int))
    return values


def to_floats(g: Extended) -> Array:
    """Round to ordinary numbers."""
    return scaled(g.mantissas + g.tails, g.exponents)


def square(g: Extended, d: Array, shift: int) -> Extended:
    """Return 2**shift · (G² + D·G + G·D), with each sum in the units of its largest term."""
    high, low, top = np.empty((3, *g.mantissas.shape))
    for i, (row, tails, exponents) in enumerate(zip(*g, strict=True)):
        # Row i of D·G + G·D is one more term of each sum.
        cross = extend((d[i] + d) * row, (d[i] + d) * tails, exponents)
        units = np.vstack([exponents[:, None] + g.exponents, cross.exponents])
        top[i] = units.max(axis=0, initial=-DOUBLE.max / 4)
        y = scaled(np.vstack([g.mantissas, cross.mantissas]), units - top[i])
        y_tails = scaled(np.vstack([g.tails, cross.tails]), units - top[i])
        (x_high, x_low), (y_high, y_low) = split(np.append(row, 1), len(y)), split(y, len(y))
        high[i] = x_high @ y_high
        low[i] = x_high @ (y_low + y_tails) + (x_low + np.append(tails, 0)) @ y
    return extend(high, low, top + shift)


def choose_identity(g: Extended, d: Array, is_closed: Array) -> None:
    """Choose d as an ordinary squaring does, except that a closed line does without its 1."""
    own = to_floats(g).diagonal()
    new_d = (own + d > 0.5) & ~is_closed
    (moved,) = np.nonzero((new_d != d) & np.isfinite(own))
    for part, new in zip(g, extend((own + (d - new_d))[moved], 0, 0), strict=True):
        part[moved, moved] = new
    d[:] = new_d


def conserve(g: Extended, lines: Lines) -> None:
    """Divide each closed line by its sum, 1 + excess, which changes only the tails."""
    n = len(lines.is_closed)
    for start in range(0, len(g.mantissas), n):  # the blocks on the diagonal are the generator's
        block = (part[start : start + n, start : start + n] for part in g)
        mantissas, tails, exponents = (part if lines.axis == 1 else part.T for part in block)
        for i in np.flatnonzero(lines.is_closed):
            excess = math.fsum([-1, *scaled(np.array([mantissas[i], tails[i]]), exponents[i]).flat])
            tails[i] -= excess * mantissas[i]
