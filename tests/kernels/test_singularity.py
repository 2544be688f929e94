"""Which matrices count as singular, at every size and in every kernel."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pyadept.linalg import SingularMatrixError, lu_factor, solve, solve_triangular
from pyadept.reference.singularity import is_singular
from tests.systems import (
    DTYPES,
    LAPACK_SIZE,
    assert_solves,
    gaussian,
    singular_families,
    through_factors,
    with_condition,
)

dtypes = pytest.mark.parametrize("dtype", DTYPES)


def is_refused(a, function=solve, b_batch=()):
    x = function(a, np.zeros((*b_batch, a.shape[-1], 1), a.dtype), on_singular="nan")
    return np.isnan(x).all(axis=(-2, -1))


@dtypes
def test_98_in_100_are_caught_at_every_size(rng, dtype):
    for n in range(2, 31):
        for name, a in singular_families(rng, 50, n, dtype).items():
            assert is_refused(a).mean() >= 0.98, (n, name)


@dtypes
@pytest.mark.parametrize("function", [solve, through_factors])
@pytest.mark.parametrize("n", [70, LAPACK_SIZE])
def test_large_matrices_get_the_same_tests(rng, dtype, function, n):
    families = singular_families(rng, 1, n, dtype)
    for name in ("rank n - 1", "equal columns", "generator"):
        assert is_refused(families[name], function).all(), name
    a = with_condition(rng, 1, n, dtype, 0.01 / np.finfo(dtype).eps)
    assert not is_refused(a, function).any()
    graded = np.geomspace(1, 1e-25, n)[:, None] * (gaussian(rng, (n, n), dtype) + n * np.eye(n))
    graded = graded.astype(dtype)
    assert_allclose(function(graded, graded.sum(axis=1)), 1, rtol=n * np.finfo(dtype).eps)


@given(st.sampled_from(DTYPES), st.integers(2, 40), st.integers(0, 1000))
def test_no_matrix_under_the_promised_condition_is_refused(dtype, n, seed):
    rng = np.random.default_rng(seed)
    a = with_condition(rng, 4, n, dtype, 0.01 / np.finfo(dtype).eps)
    assert not is_refused(a * (10 ** rng.uniform(-12, 12, n)).astype(dtype)).any()


def test_growth_in_the_factors_does_not_make_a_matrix_singular():
    """Wilkinson's matrix, with two columns that double at each step: their difference is lost."""
    n, rng = 26, np.random.default_rng(0)
    a = np.tile(np.eye(n) - np.tri(n, k=-1), (50, 1, 1)).astype("float32")
    a[..., -2:] = rng.uniform(0.5, 1, (50, n, 2))
    is_promised = np.linalg.cond(a) < 0.01 / np.finfo("float32").eps
    assert is_promised.sum() > 10
    assert not is_refused(a[is_promised]).any()


@dtypes
def test_an_upper_triangle_is_singular_only_with_a_zero(dtype):
    a = scipy.linalg.pascal(50, "upper", exact=False).astype(dtype)
    assert_array_equal(solve(a, a[:, -1]), np.eye(50)[-1])


@dtypes
@pytest.mark.parametrize("n", [2, 3, 4, 7, 9, 17])
def test_a_close_verdict_is_the_same_in_every_kernel(rng, dtype, n):
    """The condition numbers lie on both sides of the line, so that a changed bit could show."""
    conditions = np.geomspace(0.02, 20, 12) / np.finfo(dtype).eps
    a = np.concatenate([with_condition(rng, 1, n, dtype, c)[:, 0] for c in conditions])
    verdicts, lu = is_refused(a), lu_factor(a)[0]
    assert 0 < verdicts.sum() < len(a)
    assert_array_equal([is_refused(matrix) for matrix in a], verdicts)
    assert_array_equal(is_refused(a[::-1].mT.copy().mT)[::-1], verdicts)
    assert_array_equal(is_refused(a, b_batch=(70, 1))[-1], verdicts)
    assert_array_equal(is_refused(a, through_factors), verdicts)
    assert_array_equal([is_singular(factors) for factors in lu], verdicts)


@pytest.mark.parametrize("function", [solve, through_factors])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize(("count", "n"), [(20, 3), (20, 12), (1, 12), (1, LAPACK_SIZE)])
def test_ignore_solves_what_would_be_refused(rng, function, dtype, count, n):
    a, b = np.tile(np.eye(n, dtype=dtype), (count, 1, 1)), gaussian(rng, (n, 1), dtype)
    a[:, :2, :2] = [[1, 1], [1, 1 + np.finfo(dtype).eps]]
    with pytest.raises(SingularMatrixError):
        function(a, b)
    assert_solves(a, function(a, b, on_singular="ignore"), b)


@pytest.mark.parametrize("function", [solve, through_factors, solve_triangular])
@pytest.mark.parametrize("n", [3, LAPACK_SIZE])
def test_ignore_gives_no_finite_answer_after_a_zero_pivot(function, n):
    x = function(np.diag(np.arange(n)), np.ones(n), on_singular="ignore")
    assert not np.isfinite(x[0])
