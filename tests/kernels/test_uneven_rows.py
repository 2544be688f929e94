"""Matrices whose rows differ so much in size that partial pivoting loses the small ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyadept as ad
from pyadept import linalg, reference
from pyadept.linalg import FactorRangeError
from pyadept.reference.scaling import times_power_of_two
from tests.systems import DTYPES, LAPACK_SIZE, gaussian, through_factors

dtypes = pytest.mark.parametrize("dtype", DTYPES)

#: Lanes, rows and LAPACK.
sizes = pytest.mark.parametrize(("count", "n"), [(9, 2), (9, 11), (2, 50), (2, LAPACK_SIZE)])


def libraries(n):
    return [linalg, reference] if n < 50 else [linalg]


def distances(n):
    return abs(np.arange(n) - np.arange(n)[:, None])


def dominant(rng, pattern, dtype):
    """A well-conditioned matrix, whose entries off the diagonal are about 1/4 of the pattern."""
    phases = np.sign(gaussian(rng, pattern.shape, dtype))
    return np.where(np.eye(len(pattern)), 1, phases * pattern / 4).astype(dtype)


def graded(n, dtype, share):
    """Exponents for the rows, which rise evenly over this share of the type's range."""
    return (np.linspace(-share, share, n)[:, None] * np.finfo(dtype).maxexp).astype(int)


def among_identities(a, count):
    stack = np.tile(np.eye(len(a), dtype=a.dtype), (count, 1, 1))
    stack[1] = a
    return stack


@dtypes
@sizes
@pytest.mark.parametrize("share", [0.15, 0.75, -0.75])
def test_graded_sparse_matrices_are_solved(rng, dtype, count, n, share):
    """Rising rows swamp the first, and falling ones make the multipliers of a triangle vanish."""
    pattern = distances(n) == 1 if share > 0 else np.tri(n) / n
    a, shifts, x = dominant(rng, pattern, dtype), graded(n, dtype, share), np.ones((n, 1), dtype)
    stack, b = among_identities(times_power_of_two(a, shifts), count), a @ x
    logarithm = np.linalg.slogdet(a).logabsdet + shifts.sum() * np.log(2)
    close = {"rtol": 0, "atol": (500 + 4 * n) * np.finfo(dtype).eps}
    for library in libraries(n):
        assert_allclose(library.solve(stack, times_power_of_two(b, shifts))[1], x, **close)
    assert_allclose(linalg.slogdet(stack).logabsdet[1], logarithm, **close)
    assert_array_equal(linalg.solve(stack, b)[1], linalg.solve(stack[1], b))


@dtypes
@pytest.mark.parametrize(("count", "n"), [(9, 11), (2, 50), (2, LAPACK_SIZE)])
def test_a_graded_band_gets_factors_that_solve_it(rng, dtype, count, n):
    a, shifts = dominant(rng, distances(n) == 1, dtype), graded(n, dtype, 0.75)
    stack, x = among_identities(times_power_of_two(a, shifts), count), np.ones((n, 1), dtype)
    for library in libraries(n):
        found = library.lu_solve(library.lu_factor(stack), times_power_of_two(a @ x, shifts))
        assert_allclose(found[1], x, rtol=0, atol=20 * np.finfo(dtype).eps)


@dtypes
@pytest.mark.parametrize(("count", "n"), [(9, 3), (9, 11), (2, 50), (2, LAPACK_SIZE)])
def test_the_units_of_a_covariance_cost_no_digits(rng, dtype, count, n):
    """Each variable is tied to the next, whose unit is larger, and so offers the larger pivot."""
    half = dominant(rng, np.exp(-3.0 * (distances(n) - 1) ** 2), dtype)
    correlations, x = (half + half.conj().T) / 2, np.ones((n, 1), dtype)
    units = (np.arange(n)[:, None] % 12 - 6) * 5
    stack = among_identities(times_power_of_two(correlations, units + units.T), count)
    b, eps = times_power_of_two(correlations @ x, units), np.finfo(dtype).eps
    for library in libraries(n):
        assert_allclose(times_power_of_two(library.solve(stack, b)[1], units), x, rtol=500 * eps)
        found = library.lu_solve(library.lu_factor(stack), b)[1]
        assert_allclose(times_power_of_two(found, units), x, rtol=eps ** (2 / 3) * 4)
    logarithm = np.linalg.slogdet(correlations).logabsdet + 2 * units.sum() * np.log(2)
    assert_allclose(linalg.slogdet(stack).logabsdet[1], logarithm, rtol=20 * eps)
    assert_array_equal(linalg.solve(stack, b)[1], linalg.solve(stack[1], b))


@dtypes
@sizes
@pytest.mark.parametrize("corner", [[[2, 1], [1, 3]], [[1, 0], [1, 1]], [[1, 3], [2, 1]]])
@pytest.mark.parametrize("bits", [12, 60])
def test_factors_that_underflow_are_refused(dtype, count, n, corner, bits):
    """The multiplier is a subnormal that has lost 12 bits, or zero."""
    a, half = np.eye(n, dtype=dtype), (bits - np.finfo(dtype).minexp) // 2
    a[:2, :2] = times_power_of_two(np.array(corner, dtype), np.array([[half], [-half]]))
    a[1] /= 3
    stack, x = among_identities(a, count), np.arange(1, n + 1, dtype=dtype)
    for library in libraries(n):
        with pytest.raises(FactorRangeError, match=r"index \(1,\): the rows .* differ"):
            library.lu_factor(stack)
        assert_allclose(library.solve(a, a @ x), x, rtol=8 * np.finfo(dtype).eps)
    assert not ad.explain(linalg.solve, a, x).is_singular


@dtypes
@sizes
def test_factors_that_overflow_are_refused(dtype, count, n):
    a = np.eye(n, dtype=dtype)
    a[0, 1], a[1, 0] = 1, -1
    stack = among_identities(a * np.finfo(dtype).max, count)
    stack[0, 0, 0] = np.inf  # which is no error
    for library in libraries(n):
        with pytest.raises(FactorRangeError, match=r"index \(1,\).* U overflows"):
            library.lu_factor(stack)


@dtypes
@pytest.mark.parametrize("count", [2, 40])
def test_a_determinant_in_registers_is_not_swamped(dtype, count):
    a = np.array([[2, 2.0**60, 2.0**60], [1, 1, 0], [1, 0, 3]], dtype)
    found = linalg.det(among_identities(a, count))
    assert_allclose(found[:2], [1, 6 - 2.0**62], rtol=4 * np.finfo(dtype).eps)


@dtypes
def test_columns_cannot_hide_the_underflow_from_the_pivots(dtype):
    top = np.finfo(dtype).maxexp - 4
    a = times_power_of_two(np.array([[1, 1], [1, 3]], dtype), np.array([[60, top], [-top, -60]]))
    with pytest.raises(FactorRangeError):
        linalg.lu_factor(a)
    assert_allclose(linalg.slogdet(a), (1, np.log(2)), rtol=4 * np.finfo(dtype).eps)


@dtypes
@sizes
def test_harmless_underflow_is_not_refused(rng, dtype, count, n):
    shifts, x = graded(n, dtype, 0.75), np.ones((n, 1), dtype)
    kernel = dominant(rng, np.exp(-(distances(n) ** 2.0) * 6), dtype)
    triangle, band = (dominant(rng, p, dtype) for p in (np.tri(n).T / n, distances(n) == 1))
    for a, rows, columns in [
        (np.eye(n, dtype=dtype), -shifts, 0),
        (triangle, -shifts, 0),
        (band, 0, shifts),
        (band, 0, -shifts),
        (kernel, 0, 0),
        (kernel, 0, -shifts),
    ]:
        stack = among_identities(times_power_of_two(a, rows + np.transpose(columns)), count)
        found = through_factors(stack, times_power_of_two(a @ x, rows))[1]
        assert_allclose(times_power_of_two(found, columns), x, atol=50 * np.finfo(dtype).eps)
    repeated = np.exp(-(distances(n) ** 2.0)).astype(dtype) * 1000
    repeated[-1] = repeated[0]
    assert np.isfinite(linalg.lu_factor(repeated)[0]).all()


@dtypes
@pytest.mark.parametrize(("count", "n"), [(9, 2), (2, 50), (1, LAPACK_SIZE)])
@pytest.mark.parametrize("upper", [False, True])
def test_a_cholesky_factor_that_underflows_is_refused(dtype, count, n, upper):
    """For x = (1, 2), the second equation would give 3."""
    big, unit = 2.0 ** (np.finfo(dtype).maxexp - 8), 1j if "complex" in dtype else 1
    stack = np.tile(np.eye(n, dtype=dtype), (count, 1, 1))
    stack[:, :2, :2] = [[big, np.conj(unit) / big], [unit / big, 1]]  # which is harmless
    assert np.isfinite(linalg.cholesky(stack, upper=upper)).all()
    stack[-1, 1, 1] = 1 / big
    with pytest.raises(FactorRangeError, match=rf"\({count - 1},\)"):
        linalg.cholesky(stack, upper=upper)
    is_nan = np.isnan(linalg.cholesky(stack, upper=upper, on_singular="nan")).all(axis=(1, 2))
    assert np.flatnonzero(is_nan).tolist() == [count - 1]
    with pytest.raises(FactorRangeError):
        reference.cholesky(stack[-1, :2, :2])
