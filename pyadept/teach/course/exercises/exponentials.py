"""The exercises of lessons 8 to 10, on ways to compute the exponential."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import sympy

from pyadept import linalg
from pyadept.core.dtypes import Array
from pyadept.teach import gallery
from pyadept.teach.course.declaration import PRODUCTS, Rule, Trial, exercise

EXPONENTIALS = "expm expm_multiply expm_frechet expm_adjoint matrix_exp funm"
EIGENVALUES = "eig eigh eigvals eigvalsh schur"


def _nearly(right: float, tolerance: float) -> Callable[[float], bool]:
    return lambda result: abs(result / right - 1) < tolerance


@exercise()
def exp_slope() -> Iterator[Trial]:
    cases = [
        (1.0, ""),
        (0.0, "The two points are equal."),
        (1e-9, "The two points are close."),
        (900.0, "The two points are far apart."),
    ]
    for gap, about in cases:
        case = gallery.defective(gap)
        (x, y), slope = case.a.diagonal().tolist(), float(case.exact[0, 1])
        is_close = _nearly(slope, 1e-5)
        mistakes = {
            "Where the two points meet, the slope is the derivative.": ZeroDivisionError,
            "A difference cancels. Factor out one exponential, and use math.expm1.": is_close,
            "Factor out the larger exponential, so that the rest cannot overflow.": OverflowError,
        }
        yield Trial((x, y), slope, about, mistakes=mistakes)
        yield Trial((y, x), slope, about, mistakes=mistakes)


def _without_row_axis(a: Array) -> Array:
    values, vectors = np.linalg.eigh(a)
    return np.asarray(vectors * np.exp(values) @ vectors.mT)


@exercise(
    rule=Rule(
        "Use np.linalg.eigh, and no inverse, solve or library exponential.",
        forbids=f"inv pinv solve {EXPONENTIALS}",
        requires="eigh",
    ),
    mistakes={
        "For a stack, give the eigenvalues a row axis with [..., None, :].": _without_row_axis
    },
)
def expm_symmetric() -> Iterator[Trial]:
    x = np.random.default_rng(0).standard_normal((4, 3, 3))
    stack, ones = x + x.mT, np.ones((4, 4))
    yield Trial((stack[0],), linalg.expm(stack[0]))
    yield Trial((stack,), linalg.expm(stack), "This is a stack of four.")
    yield Trial((ones,), linalg.expm(ones), "Three of the eigenvalues are equal.")


@exercise()
def pade_two() -> Iterator[Trial]:
    x = sympy.Symbol("x")
    taylor = (1 + x / 2 + x**2 / 8) / (1 - x / 2 + x**2 / 8)
    hint = "These are the series of exp(±x/2), which match only to x². Use the x³ term to find c."
    yield Trial((x,), (12 + 6 * x + x**2) / (12 - 6 * x + x**2), mistakes={hint: taylor})


@exercise()
def degree_nine() -> Iterator[Trial]:
    x = np.random.default_rng(0).standard_normal((3, 3))
    terms = [np.linalg.matrix_power(x, k) / math.factorial(k) for k in range(10)]
    mistakes = {"The term X⁹/9! is missing. It fits in the innermost bracket.": sum(terms[:9])}
    yield Trial((x,), sum(terms), products=4, mistakes=mistakes)


@exercise()
def quartic_weights() -> Iterator[Trial]:
    p, q, r, s = sympy.symbols("p q r s")
    b = q / 2 - p**2 / 8
    yield Trial((p, q, r, s), (p / 2, b, r - p * b, s - b**2))


@exercise()
def squarings_needed() -> Iterator[Trial]:
    yield Trial((10.0, 1.5), 3, mistakes={"Round up, not down.": 2})
    yield Trial((6.5, 1.5), 3, mistakes={"Round up, not to the nearest.": 2})
    yield Trial((6.0, 1.5), 2, "Two halvings land exactly on theta.")
    yield Trial((0.01, 1.5), 0, mistakes={"The count is never a negative number.": -7})
    yield Trial((0.0, 1.5), 0, mistakes={"Zero has no logarithm, and needs none.": ValueError})


@exercise()
def square_each() -> Iterator[Trial]:
    stack = np.random.default_rng(0).standard_normal((5, 2, 2))
    for counts in ([2, 2, 2, 2, 2], [0, 1, 1, 2, 3], [3, 0, 2, 1, 4]):
        powers = [np.linalg.matrix_power(x, 2**s) for x, s in zip(stack, counts, strict=True)]
        right, order = np.array(powers), np.argsort(counts)
        mistakes = {
            "The results are still sorted. Restore the order.": right[order],
            "Indexing by order is undone by argsort(order), not by order.": right[order][order],
        }
        is_sorted = counts == sorted(counts)
        yield Trial(
            (stack, np.array(counts)),
            right,
            products=max(counts),
            mistakes={} if is_sorted else mistakes,
        )


@exercise()
def error_after_squaring() -> Iterator[Trial]:
    s, u = sympy.symbols("s u", positive=True)
    mistakes = {
        "A squaring does not add u to the error. Expand (1 + δ)².": s * u,
        "That is exact. Keep only its term of first order in u.": (1 + u) ** (2**s) - 1,
    }
    yield Trial((s, u), 2**s * u, mistakes=mistakes)


@exercise(
    rule=Rule("Call no library's exponential or eigenvalues.", f"{EXPONENTIALS} {EIGENVALUES}"),
    part_rule=Rule(
        "Make each product with mine.multiply.",
        forbids=PRODUCTS,
        requires="mine.multiply",
    ),
)
def my_expm() -> Iterator[Trial]:
    hint = "Add the identity at the very end."
    yield Trial((np.zeros((2, 2)),), np.eye(2), mistakes={hint: np.zeros((2, 2))})

    small = gallery.rotation(0.9)
    hint = "The series is too short for this norm. Lesson 9 has each degree's threshold."
    is_truncated = {hint: lambda result: small.error(result) < 1e-3}
    yield Trial((small.a,), small.exact, "The norm is 0.9.", tolerance=1e-11, mistakes=is_truncated)
    for case in (gallery.rotation(), gallery.cancellation(), gallery.defective()):
        yield Trial((case.a,), case.exact, f"This is gallery.{case.name}().", tolerance=1e-11)

    hint = "The slow entry has stayed at 1. Square G = exp(X) − I without ever adding I to it."
    has_stayed = {hint: lambda result: result[0, 0] == 1}
    for case in (gallery.overscaling(), gallery.decay_chain()):
        about = f"This is gallery.{case.name}()."
        yield Trial((case.a,), case.exact, about, tolerance=1e-11, mistakes=has_stayed)

    spin = gallery.rotation(1.0)
    hint = "Here the 1 swamps the answer. Set d to 0 once an entry falls below ½."
    yield Trial(
        (spin.a - 50 * np.eye(2),),
        math.exp(-50) * spin.exact,
        "Every entry of this exponential is tiny.",
        tolerance=1e-11,
        mistakes={hint: lambda result: ((1 + result.diagonal()) - 1 == result.diagonal()).all()},
    )
