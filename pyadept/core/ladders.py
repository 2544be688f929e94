"""Which schemes the exponential chooses from, and the constants of that choice."""

from typing import Literal, NamedTuple, get_args

import numpy as np

from pyadept.core.dtypes import DType
from pyadept.core.schemes import T1, T2, T4, T8, T12, T18, T21
from pyadept.core.taylor import Scheme

type Method = Literal["sastre", "bbc"]
METHODS: tuple[Method, ...] = get_args(Method.__value__)

#: Small powers may save this many squarings. More would let X grow until its products cancel.
MAX_SAVED_SQUARINGS = 2

#: Up to this 1-norm an exponential stays below 1/u, and so cannot magnify what has underflowed.
GROWTH_NORM = 16.0

#: Up to this 1-norm, a matrix can neither overflow nor pass over a hump that costs digits.
HUMP_NORM = 32.0

#: Above it, a square is formed again, more accurately, if a term is this much larger than it.
CANCELLATION = 2.0

#: Balancing stops after this many sweeps. A partial balance is still exact.
MAX_BALANCING_SWEEPS = 100

#: Balancing is tried only if an entry of t·a is this large, and another below `balance_below`.
BALANCE_ABOVE = 256.0


def balance_below(dtype: DType) -> float:
    """Return the share of the largest entry below which one off the diagonal calls for balancing.

    Scaling such a matrix to norm 1 would push that entry, or its products, into underflow.
    """
    limits = np.finfo(dtype)
    return float(limits.smallest_normal) / float(limits.epsneg) ** 2


class Rung(NamedTuple):
    """A scheme, and the largest 1-norm for which it is used."""

    scheme: Scheme
    theta: float


def check_method(method: object) -> None:
    """Raise a ValueError unless `method` names a ladder."""
    if method not in METHODS:
        raise ValueError(f"method must be 'sastre' or 'bbc', not {method!r}.")


def ladder(method: Method, dtype: DType) -> tuple[Rung, ...]:
    """Return the schemes of a method, from the cheapest to the one that large norms scale to.

    >>> [rung.scheme.degree for rung in ladder("sastre", np.dtype("float64"))]
    [1, 2, 4, 8, 12, 21]
    """
    check_method(method)
    is_double = np.finfo(dtype).bits == 64
    schemes = [T1, T2, T4, T8, T12]
    if method == "bbc":
        schemes.append(T18)
    elif is_double:
        # Not in single precision, where a theta near 4 loses digits at negative arguments.
        schemes.append(T21)
    return tuple(Rung(s, s.theta_double if is_double else s.theta_single) for s in schemes)


def derivative_ladder(dtype: DType) -> tuple[Rung, ...]:
    """Return the default ladder, made safe for the Fréchet derivative.

    Differentiating multiplies the first omitted term by degree + 1, so each theta shrinks to
    make up for it. Degree 1 is left out, since its derivative does not depend on the matrix.
    """
    return tuple(
        Rung(scheme, theta * (scheme.degree + 1) ** (-1 / scheme.degree))
        for scheme, theta in ladder("sastre", dtype)[1:]
    )
