"""The exercises of lesson 7, on elimination."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pyadept import linalg
from pyadept.core.dtypes import Array
from pyadept.teach.course.declaration import Rule, Trial, exercise

SOLVERS = "solve inv pinv lstsq solve_triangular lu lu_factor lu_solve qr svd tensorsolve"


def _is_integer(result: Array) -> bool:
    return np.asarray(result).dtype.kind == "i"


@exercise(rule=Rule("Write the loop yourself, with no library solver.", SOLVERS))
def back_substitute() -> Iterator[Trial]:
    rng = np.random.default_rng(0)
    upper = np.array([[2.0, 1.0], [0.0, 4.0]])
    hint = "Find the last unknown first, and take it out of the equations above."
    yield Trial(
        (upper, np.array([4.0, 8.0])), np.array([1.0, 2.0]), mistakes={hint: np.array([2, 2])}
    )
    lu, x = rng.standard_normal((5, 5)) + 4 * np.eye(5), rng.standard_normal(5)
    yield Trial((np.triu(lu), np.triu(lu) @ x), x)
    yield Trial((lu, np.triu(lu) @ x), x, "Here L is stored below the diagonal.")
    advice = "Start from b.astype(float)."
    yield Trial(
        (upper, np.array([1, 1])),
        np.array([0.375, 0.25]),
        "Here b holds integers.",
        mistakes={
            f"An array of integers rounds what is stored in it. {advice}": _is_integer,
            f"An array of integers cannot take fractions. {advice}": TypeError,
        },
    )


def _diagonal_product(lu: Array, _pivots: Array) -> Any:
    return np.linalg.diagonal(lu).prod(axis=-1)


@exercise(
    rule=Rule("Do not call a library's determinant.", "det slogdet"),
    mistakes={"Each exchange of two rows changes the sign.": _diagonal_product},
)
def determinant() -> Iterator[Trial]:
    cases: list[tuple[Any, str]] = [
        ([[4, 1], [2, 3]], "No rows were exchanged."),
        ([[1, 3], [2, 4]], "One step exchanged rows."),
        ([[0, 0, 2], [3, 0, 0], [0, 5, 0]], "Two steps exchanged rows."),
        (np.random.default_rng(0).standard_normal((6, 3, 3)), "This is a stack of six."),
    ]
    for a, about in cases:
        yield Trial(linalg.lu_factor(a), np.asarray(np.linalg.det(a)), about)


@exercise()
def refined_solve() -> Iterator[Trial]:
    wilkinson = np.eye(60) - np.tri(60, k=-1)
    wilkinson[:, -1] = 1
    x = np.random.default_rng(0).standard_normal(60)
    b = wilkinson @ x

    def is_unrefined(result: Array) -> str | None:
        if not abs(result - x)[:10].max() < 1e-9:
            return "returned a vector that elimination does not give"
        return None if abs(result - x).max() > 1e-3 else "has refined its solution already"

    yield Trial((wilkinson, b, 0), is_unrefined, "The matrix is Wilkinson's, with n = 60.")
    hint = "The solution is as wrong as before. Add the correction, from the residual b − a @ x."
    unimproved = {hint: lambda result: is_unrefined(result) is None}
    for steps in (1, 2):
        yield Trial((wilkinson, b, steps), x, tolerance=1e-10, mistakes=unimproved)


@exercise(rule=Rule("Use no library solver or factorisation.", SOLVERS))
def my_solve() -> Iterator[Trial]:
    rng = np.random.default_rng(0)
    yield Trial((np.array([[6.0, 7.0], [2.0, 1.0]]), np.array([20.0, 4.0])), np.array([1.0, 2.0]))
    hint = "Bring up the row whose entry is largest in absolute value, and exchange b's rows too."
    for below in (1.0, -1.0):
        a = np.array([[1e-20, 1.0], [below, 1.0]])
        yield Trial(
            (a, a @ [1.0, 1.0]),
            np.ones(2),
            "The first diagonal entry is tiny.",
            mistakes={hint: np.array([0.0, 1.0])},
        )
    whole = np.array([[1, 1, 1], [1, 1, 2], [1, 2, 2]])
    about = "The entries are integers, and the first step leaves a 0 on the diagonal."
    yield Trial((whole, np.array([1, 2, 2])), np.array([0.0, 0.0, 1.0]), about)
    yield Trial((2 * whole, np.array([1, 2, 2])), np.array([0.0, 0.0, 0.5]), about)
    a, x = rng.standard_normal((6, 6)), rng.standard_normal((6, 3))
    yield Trial((a, a @ x[:, 0]), x[:, 0])
    yield Trial((a, a @ x), x, "Here b has three columns.")
    yield Trial((a, a @ x[:, :1]), x[:, :1], "Here b is a matrix with one column.")
