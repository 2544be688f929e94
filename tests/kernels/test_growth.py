"""Matrices on which partial pivoting fails, since their entries grow during elimination."""

import flint
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

from pyadept import linalg, reference
from pyadept.backends.cpu import solvers
from pyadept.linalg import SingularMatrixError, UnstableFactorsError
from tests.systems import (
    DTYPES,
    LAPACK_SIZE,
    backward_errors,
    gaussian,
    growing_families,
    through_factors,
    wilkinson,
)

dtypes = pytest.mark.parametrize("dtype", DTYPES)
LARGE = LAPACK_SIZE + LAPACK_SIZE % 2


@dtypes
@pytest.mark.parametrize("n", [10, 24, 60, LARGE])
def test_solutions_and_inverses_are_right(rng, dtype, n):
    a = growing_families(rng, n, dtype)[:: 3 if n == LARGE else 1]
    b = a @ gaussian(rng, (n, 2), dtype)
    for library in [linalg] if n > 24 else [linalg, reference]:
        assert backward_errors(a, library.solve(a, b), b).max() < 4 + n / 4
    if n < LARGE:
        exact = np.linalg.pinv(a.astype(complex))
        errors = abs(linalg.inv(a) - exact).max(axis=(1, 2)) / abs(exact).max(axis=(1, 2))
        assert np.all(errors < 2 * (n + np.linalg.cond(a)) * np.finfo(dtype).eps)


@dtypes
def test_determinants_are_right(rng, dtype):
    n = 24
    a = growing_families(rng, n, dtype)[1:4]
    with flint.ctx.workprec(400):
        exact = np.array([complex(flint.acb_mat(x.tolist()).det()) for x in a])
    tolerance = (n + np.linalg.cond(a)) * np.finfo(dtype).eps
    for library in (linalg, reference):
        assert np.all(abs(library.det(a) / exact - 1) < tolerance)


@dtypes
def test_a_large_determinant_is_right(rng, dtype):
    """That of Wright's matrix is det(I + Eᵐ), for its 2×2 block E and m = n/2 − 1."""
    a = growing_families(rng, LARGE, np.finfo(dtype).dtype)[3]
    expected = np.log1p(np.linalg.eigvalsh(-a[2:4, :2].astype(float)) ** (LARGE // 2 - 1)).sum()
    found = linalg.slogdet(a.astype(dtype))
    assert_allclose(found, (1, expected), rtol=0, atol=LARGE * np.finfo(dtype).eps)


@dtypes
@pytest.mark.parametrize("n", [10, 18])
def test_a_matrix_gets_the_same_bits_beside_one_that_grows(rng, dtype, n):
    a, b = gaussian(rng, (20, n, n), dtype), gaussian(rng, (n, 3), dtype)
    a[2::4], a[3, 1, 1] = growing_families(rng, n, dtype), np.nan
    x = linalg.solve(a, b)
    assert_array_equal([linalg.solve(matrix, b) for matrix in a], x)
    assert_array_equal(linalg.solve(a[2], b.T[:, :, None].repeat(9, axis=0))[::9, :, 0].T, x[2])
    assert_array_equal([linalg.det(matrix) for matrix in a], linalg.det(a))


@pytest.mark.parametrize("n", [30, LARGE])
def test_a_singular_matrix_that_grows_is_still_refused(n):
    a = np.array([np.eye(n), wilkinson(n)], "float32")
    a[1, :, -2] = a[1, :, -1] + a[1, :, 0]
    with pytest.raises(SingularMatrixError, match=r"Singular matrix at batch index \(1,\)"):
        linalg.solve(a, np.ones(n, a.dtype))


@dtypes
@pytest.mark.parametrize(("count", "n"), [(20, 26), (3, 60), (3, LARGE)])
def test_factors_that_have_grown_are_refused(rng, dtype, count, n):
    a, b = gaussian(rng, (count, n, n), dtype), gaussian(rng, (n, 1), dtype)
    a[1] = growing_families(rng, n, dtype)[1] * 2.0 ** rng.integers(-20, -10, n)
    factors = linalg.lu_factor(a)
    for library in [linalg] if n > 26 else [linalg, reference]:
        with pytest.raises(UnstableFactorsError, match=r"\(1,\): their entries grew"):
            library.lu_solve(factors, b)
    is_nan = np.isnan(linalg.lu_solve(factors, b, on_singular="nan")).all(axis=(1, 2))
    assert np.flatnonzero(is_nan).tolist() == [1]
    linalg.lu_solve(factors, b, on_singular="ignore")


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("n", [16, 128, 272])
def test_ordinary_matrices_keep_their_first_factors(rng, monkeypatch, dtype, n):
    """They include those that grow by n, and those in whose columns the entries rise steeply."""
    steps, g = abs(np.arange(n) - np.arange(n)[:, None]), gaussian(rng, (n, n), dtype)
    hadamard = np.kron(scipy.linalg.hadamard(16), np.eye(n // 16))
    a = np.array([g, np.linalg.qr(g).Q, hadamard, 0.7**steps, 3.0 * (steps == 0) - (steps == 1)])
    a, b = a.astype(dtype), gaussian(rng, (n, 1), dtype)
    x = through_factors(a, b)
    if n < LAPACK_SIZE:
        assert_array_equal(linalg.solve(a, b), x)
    else:
        monkeypatch.setattr(solvers, "_prepare_kernel", None)
        linalg.solve(a, b, on_singular="ignore")
