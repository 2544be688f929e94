"""The checker's advice in lessons 7 to 13: mistakes, broken rules and other right answers."""

import pytest

from pyadept.teach.course import check
from tests.course_tools import TASKS, attempt, define

#: An exercise, an edit that turns its solution into a likely mistake, and what the checker says.
MISTAKES = [
    ("back_substitute", "b.astype(float)", "b", "changed one of its arguments"),
    ("back_substitute", "b.astype(float)", "b.copy()", "b.astype(float)"),
    ("back_substitute", "reversed(range(len(x)))", "range(len(x))", "should have 1.0"),
    ("determinant", "(-1) ** exchanges * ", "", "changes the sign"),
    ("refined_solve", "range(steps)", "range(0)", "as wrong as before"),
    ("refined_solve", "range(steps)", "range(1)", "refined its solution already"),
    ("my_solve", "k + np.argmax(abs(rows[k:, k]))", "k", "largest in absolute value"),
    ("my_solve", "abs(rows[k:, k])", "rows[k:, k]", "largest in absolute value"),
    ("my_solve", "x.reshape(np.shape(b))", "x.squeeze()", "one column"),
    ("exp_slope", "-math.expm1(-gap)", "(1 - math.exp(-gap))", "cancels"),
    ("exp_slope", " if gap else 1.0", "", "the slope is the derivative"),
    (
        "exp_slope",
        "max(x, y)) * (-math.expm1(-gap)",
        "min(x, y)) * (math.expm1(gap)",
        "cannot overflow",
    ),
    ("expm_symmetric", "[..., None, :]", "", "row axis"),
    ("pade_two", "/ 12", "/ 8", "Use the x³ term"),
    ("degree_nine", "x3 = x2 @ x", "x3 = x @ x @ x", "used @ 5 times"),
    ("degree_nine", " + x3 / factorial(9)", "", "is missing"),
    ("quartic_weights", "r - 2 * a * b", "r - a * b", "item [2]"),
    ("squarings_needed", "max(norm / theta, 1)", "norm / theta", "never a negative"),
    ("squarings_needed", "math.ceil", "round", "not to the nearest"),
    ("square_each", "stack[np.argsort(order)]", "stack[order]", "argsort(order)"),
    ("square_each", "stack[np.argsort(order)]", "stack", "Restore the order"),
    ("square_each", "unfinished @ unfinished", "[x @ x for x in unfinished]", "used @ 10 times"),
    ("error_after_squaring", "2**s", "s", "Expand"),
    ("my_expm", "return g + np.diag(d)", "return g", "Add the identity"),
    ("my_expm", "range(2, 19)", "range(2, 9)", "too short"),
    ("my_expm", "> 0.5", "> np.inf", "without ever adding I"),
    ("my_expm", "> 0.5", "> -np.inf", "swamps the answer"),
    ("my_expm", "mine.multiply(g, g)", "g @ g", "Make each product with mine.multiply"),
    ("my_expm", "mine.multiply", "np.matmul", "uses `matmul`"),
    (
        "my_expm",
        "mine.multiply",
        "(lambda x, y: np.multiply(x.T[..., None], y[:, None]).sum(0))",
        "does not use `mine.multiply`",
    ),
    ("steps_away", "(a != 0)", "(a.T != 0)", "from the row to the column"),
    ("steps_away", "(a != 0)", "(a > 0)", "opposite signs"),
    ("share_kept", "slices**2", "slices**2 / 6", "Divide it by the true corner"),
    ("fewest_squarings", "* factorial(steps) - 1", "- 1 / factorial(steps)", "should return 2"),
    ("square_with_derivative", "x @ e + e @ x", "2 * x @ e", "do not commute"),
    ("inverse_adjoint", ".T", "", "transposes each factor"),
    ("inverse_adjoint", "-y", "y", "Check the sign"),
    ("my_expm_gradient", "a.T", "a", "goes forwards"),
    ("my_expm_gradient", " or 1.0", "", "Here g is zero"),
    ("triangular_root", "reversed(range(j))", "range(j)", "Go up each column"),
    ("newton_gain", "q / p", "p / q", "scales the rows"),
    ("my_logm", "2 ** (roots + 1)", "2", "once for each root"),
    (
        "my_logm",
        "(y + mine.my_solve(z, identity))",
        "(y + mine.my_solve(y, a))",
        "from 1 to about 3000",
    ),
]


@pytest.mark.parametrize(("name", "right", "wrong", "advice"), MISTAKES)
def test_a_likely_mistake_gets_its_own_advice(name, right, wrong, advice):
    verdict = attempt(name, right, wrong)
    assert not verdict.passed
    assert advice in verdict.message


@pytest.mark.parametrize(
    ("name", "arguments", "shortcut"),
    [
        ("back_substitute", "lu, b", "np.linalg.solve(np.triu(lu), b)"),
        ("determinant", "lu, pivots", "np.linalg.det(np.triu(lu))"),
        ("my_solve", "a, b", "np.linalg.inv(a) @ b"),
        ("expm_symmetric", "a", "scipy.linalg.expm(a)"),
        ("my_expm", "a", "scipy.linalg.expm(a)"),
        ("my_expm_gradient", "a, g", "scipy.linalg.expm_frechet(a.T, g)[1]"),
        ("triangular_root", "t", "scipy.linalg.sqrtm(t)"),
        ("my_logm", "a", "scipy.linalg.logm(a)"),
    ],
)
def test_a_library_call_breaks_the_rule(name, arguments, shortcut):
    code = f"import numpy as np, scipy.linalg\ndef {name}({arguments}): return {shortcut}"
    assert "The rule:" in check(define(name, code), name).message


@pytest.mark.parametrize(
    ("name", "ours", "theirs"),
    [
        ("pade_two", "(1 + x / 2 + x**2 / 12) /", "(12 + 6 * x + x * x) / 12 /"),
        (
            "refined_solve",
            'ad.linalg.lu_solve(factors, b, on_singular="ignore")',
            "np.linalg.solve(a, b)",
        ),
        ("my_expm", "mine.multiply", "(times := mine.multiply)"),
        ("share_kept", "(slices - 1) * (slices - 2) / slices**2", "1 - 3 / slices + 2 / slices**2"),
        ("inverse_adjoint", "-y.T @ g @ y.T", "-(y @ g.T @ y).T"),
        ("my_logm", "> 0.4", "> 0.1"),
    ],
)
def test_another_right_answer_passes(name, ours, theirs):
    verdict = attempt(name, ours, theirs)
    assert verdict.passed, verdict


BUILT_ON = [("my_expm", "multiply"), ("my_expm_gradient", "my_expm"), ("my_logm", "my_solve")]


@pytest.mark.parametrize(("name", "tool"), BUILT_ON)
def test_an_earlier_part_counts_under_another_name(name, tool):
    code = TASKS[name].code.replace(f"mine.{tool}(", "tool(") + f"\ntool = mine.{tool}"
    verdict = check(define(name, code), name)
    assert verdict.passed, verdict


@pytest.mark.parametrize(("name", "tool"), BUILT_ON[1:])
def test_a_copy_of_an_earlier_part_does_not_count(name, tool):
    code = TASKS[tool].code + TASKS[name].code.replace(f"mine.{tool}(", f"{tool}(")
    assert f"does not use `mine.{tool}`" in check(define(name, code), name).message


def test_an_exponential_that_is_no_part_may_multiply_with_numpy():
    """The first release's notebooks ask for this function, and have no `mine`."""
    notebook = {"__name__": "__main__"}
    exec(TASKS["my_expm"].code.replace("mine.multiply", "np.matmul"), notebook)
    assert check(notebook["my_expm"])
