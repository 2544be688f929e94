"""Small matrices that break well-known ways to exponentiate, each with its exact answer.

Every answer comes from a closed form, never from a matrix exponential routine, and is right to
a few units of rounding. The difficulties are classical: see Moler and Van Loan, SIAM Review 45
(2003), and Al-Mohy and Higham, SIAM J. Matrix Anal. Appl. 31 (2009). The entries are our choice.

>>> import pyadept as ad
>>> case = ad.gallery.defective()
>>> case.breaks
'the eigenvector method'
>>> case.error(ad.expm(case.a)) < 1e-15
True
"""

import math
from collections.abc import Sequence
from decimal import Context, Decimal, localcontext
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyadept.core.dtypes import Array
from pyadept.reference.scaling import one_norm


class HardMatrix(NamedTuple):
    """A float64 matrix `a`, its `exact` exponential, which method it `breaks`, and `why`."""

    name: str
    a: Array
    exact: Array
    breaks: str
    why: str

    def error(self, result: ArrayLike) -> float:
        """Return the relative error of a computed exponential, in the 1-norm.

        >>> rotation().error(2 * rotation().exact)
        1.0
        """
        result = np.asarray(result)
        if result.shape != self.exact.shape:
            raise ValueError(f"exp(a) has shape {self.exact.shape}, but got {result.shape}.")
        scale = abs(self.exact).max()  # some of these norms would overflow
        with np.errstate(over="ignore"):
            return float(
                one_norm(result / scale - self.exact / scale) / one_norm(self.exact / scale)
            )


def _case(name: str, a: ArrayLike, exact: ArrayLike, breaks: str, why: str) -> HardMatrix:
    matrix = np.array(a, float)
    if not np.isfinite(matrix).all():
        raise ValueError(f"The parameters of {name} must be finite.")
    return HardMatrix(name, matrix, np.array(exact, float), breaks, why)


def cancellation() -> HardMatrix:
    """Return a matrix with eigenvalues −3 and −51, whose Taylor terms dwarf their sum.

    >>> cancellation().a
    array([[-147.,   72.],
           [-192.,   93.]])
    """
    slow, fast = np.array([[-2, 1.5], [-4, 3]]), np.array([[3, -1.5], [4, -2]])  # projectors
    return _case(
        "cancellation",
        -3 * slow - 51 * fast,
        math.exp(-3) * slow + math.exp(-51) * fast,
        "the unscaled Taylor series",
        "The terms grow past 1e21 before they shrink, and must cancel to leave less than 1. "
        "Their rounding errors do not cancel.",
    )


def defective(gap: float = 0.0) -> HardMatrix:
    """Return a Jordan block, or with a `gap` between its eigenvalues, a matrix close to one.

    >>> defective().a
    array([[-1.,  1.],
           [ 0., -1.]])
    """
    second = -1.0 - gap
    return _case(
        "defective",
        [[-1.0, 1.0], [0.0, second]],
        _triangular(-1.0, 1.0, second),
        "the eigenvector method",
        "As the eigenvalues meet, so do the eigenvectors. The matrix V that holds them becomes "
        "singular, and V·exp(Λ)·V⁻¹ loses every digit.",
    )


def hump(coupling: float = 50.0) -> HardMatrix:
    """Return a stable matrix for which ‖exp(t·a)‖ rises to about coupling/4 before it decays.

    >>> hump().a
    array([[ -4., 200.],
           [  0.,  -8.]])
    """
    return _case(
        "hump",
        [[-4.0, 4 * coupling], [0.0, -8.0]],
        _triangular(-4.0, 4 * coupling, -8.0),
        "judging growth by the eigenvalues",
        "Both eigenvalues are negative, yet the norm first grows. Squaring has to cross that "
        "hump, where the rounding errors are large beside the final answer.",
    )


def overscaling(corner: float = 1e17) -> HardMatrix:
    """Return a matrix whose square is the identity, however large its norm.

    >>> overscaling().exact[0, 0].item()
    2.718281828459045
    """
    return _case(
        "overscaling",
        [[1.0, corner], [0.0, -1.0]],
        _triangular(1.0, corner, -1.0),
        "scaling by the norm, then plain squaring",
        "The corner asks for so many halvings that the diagonal becomes 1 + 2⁻ˢ, which rounds "
        "to 1. No squaring brings e back.",
    )


def decay_chain(rates: Sequence[float] = (0.05, 1e15, 1.0)) -> HardMatrix:
    """Return a chain in which each species decays into the next, and the last is stable.

    The `rates` must be positive and distinct. Column j of the exponential says what has become of
    species j after one unit of time.

    >>> decay_chain([math.log(2)]).exact
    array([[0.5, 0. ],
           [0.5, 1. ]])
    """
    rates = [*map(float, rates), 0.0]
    if len(set(rates)) < len(rates) or not all(0 < rate < math.inf for rate in rates[:-1]):
        raise ValueError(f"The rates must be positive, finite and distinct, not {rates[:-1]}.")
    return _case(
        "decay_chain",
        np.diag(rates[:-1], -1) - np.diag(rates),
        _bateman(rates),
        "scaling by the norm, then plain squaring",
        "The fastest rate sets the scaling. Scaled that far, the slow rates vanish beside the 1 "
        "on the diagonal, and the first species never decays.",
    )


def fast_mixing(forward: float = 900.0, back: float = 700.0) -> HardMatrix:
    """Return the generator of a two-state Markov chain with these positive rates.

    >>> fast_mixing().exact
    array([[0.4375, 0.5625],
           [0.4375, 0.5625]])
    """
    total = forward + back
    if not (forward > 0 and back > 0 and total < math.inf):
        raise ValueError(f"The rates must be positive with a finite sum, not {forward} and {back}.")
    steady = np.array([[back, forward], [back, forward]]) / total
    return _case(
        "fast_mixing",
        [[-forward, forward], [back, -back]],
        math.exp(-total) * np.eye(2) - math.expm1(-total) * steady,
        "the closed form for 2×2 matrices",
        "That formula multiplies exp(−800), which underflows, by cosh(800), which overflows. "
        "The answer is an ordinary table of probabilities.",
    )


def rotation(angle: float = 100.0) -> HardMatrix:
    """Return the generator of a plane rotation.

    >>> rotation(math.pi / 2).exact.round(12)
    array([[ 0., -1.],
           [ 1.,  0.]])
    """
    cos, sin = math.cos(angle), math.sin(angle)
    return _case(
        "rotation",
        [[0, -angle], [angle, 0]],
        [[cos, -sin], [sin, cos]],
        "Euler's method, (I + A/m)ᵐ",
        "Each step lengthens every vector a little, so the result spirals outward. Even a good "
        "method errs in proportion to the angle: that is the problem's condition number.",
    )


def far_units(exponent: int = 600) -> HardMatrix:
    """Return [[−1, 1], [1, −1]] after one coordinate's unit has changed by 2**exponent.

    >>> far_units(2).a
    array([[-1.  ,  4.  ],
           [ 0.25, -1.  ]])
    """
    units = np.array([[1, 2.0**exponent], [2.0**-exponent, 1]])
    a = np.array([[-1, 1], [1, -1]])
    return _case(
        "far_units",
        a * units,
        (np.eye(2) - math.expm1(-2) / 2 * a) * units,
        "scaling without balancing",
        "Dividing by the norm makes the small entry underflow to 0, although its product with "
        "the large one is 1 and shapes the whole answer.",
    )


def cases() -> dict[str, HardMatrix]:
    """Return the whole gallery by name, with the default parameters.

    >>> list(cases())[:3]
    ['cancellation', 'defective', 'hump']
    """
    makers = (
        cancellation,
        defective,
        hump,
        overscaling,
        decay_chain,
        fast_mixing,
        rotation,
        far_units,
    )
    return {make.__name__: make() for make in makers}


def _triangular(first: float, corner: float, second: float) -> list[list[float]]:
    """Return exp([[first, corner], [0, second]]), with a divided difference that cannot cancel."""
    gap = abs(first - second)
    slope = math.exp(max(first, second)) * (-math.expm1(-gap) / gap if gap else 1.0)
    return [[math.exp(first), corner * slope], [0.0, math.exp(second)]]


def _bateman(rates: Sequence[float]) -> Array:
    """Evaluate Bateman's formula. Each rate close to another may cancel 17 digits, so add them."""
    exact = np.zeros((len(rates), len(rates)))
    with localcontext(Context(prec=40 + 17 * len(rates))):
        k = list(map(Decimal, rates))
        decayed = [(-rate).exp() for rate in k]
        for last, first in zip(*np.tril_indices(len(k)), strict=True):
            path = range(first, last + 1)
            terms = (decayed[i] / math.prod(k[j] - k[i] for j in path if j != i) for i in path)
            exact[last, first] = math.prod(k[first:last]) * sum(terms)
    return exact
