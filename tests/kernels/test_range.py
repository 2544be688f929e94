"""Huge and tiny matrices. Scaling by a power of two is exact, so the results must scale alike."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyadept import linalg, reference
from pyadept.reference.scaling import times_power_of_two
from tests.systems import DTYPES, LAPACK_SIZE, gaussian, through_factors

dtypes = pytest.mark.parametrize("dtype", DTYPES)

#: Each takes a, a positive definite h and b. The number is the power of their scale in the result.
ELIMINATIONS = {
    "solve": (lambda a, h, b: linalg.solve(a, b), 0),
    "inv": (lambda a, h, b: linalg.inv(a), -1),
    "sign": (lambda a, h, b: linalg.slogdet(a).sign, 0),
}
OTHERS = {
    "Q": (lambda a, h, b: linalg.qr(a).Q, 0),
    "R": (lambda a, h, b: linalg.qr(a).R, 1),
    "eigh": (lambda a, h, b: linalg.eigh(h).eigenvalues, 1),
    "eigvals": (lambda a, h, b: np.sort(linalg.eigvals(h).real), 1),
    "svd": (lambda a, h, b: linalg.svd(a).S, 1),
    "lstsq": (lambda a, h, b: linalg.lstsq(a, b).solution, 0),
    "pinv": (lambda a, h, b: linalg.pinv(a), -1),
    "Frobenius": (lambda a, h, b: linalg.matrix_norm(b)[..., None], 1),
    "nuclear": (lambda a, h, b: linalg.matrix_norm(b, ord="nuc")[..., None], 1),
}


def operands(rng, count, n, dtype):
    """Well-conditioned matrices with norms just under 1, and right-hand sides."""
    left, right = np.linalg.qr(gaussian(rng, (2, count, n, n), dtype)).Q
    scaled = left * np.linspace(0.7, 0.99, n, dtype=left.real.dtype)
    return scaled @ right, scaled @ left.mT.conj(), scaled @ right[..., :1]


@dtypes
@pytest.mark.parametrize(
    ("count", "n", "functions"),
    [
        (17, 3, ELIMINATIONS | OTHERS),
        (1, 24, ELIMINATIONS | OTHERS),
        (1, LAPACK_SIZE, ELIMINATIONS),
    ],
    ids=["lanes", "one", "large"],
)
def test_results_scale_with_the_matrix(rng, dtype, count, n, functions):
    limits, given = np.finfo(dtype), operands(rng, count, n, dtype)
    exponents = [limits.maxexp, limits.minexp - 10]
    for k in exponents if n == LAPACK_SIZE else [*exponents, limits.minexp + 3]:
        scaled = [times_power_of_two(x, k) for x in given]
        near_one = [times_power_of_two(x, -k) for x in scaled]  # subnormal entries were rounded
        for name, (function, power) in functions.items():
            if k * power > limits.maxexp or (n == LAPACK_SIZE and power):
                continue
            expected, found = function(*near_one), times_power_of_two(function(*scaled), -k * power)
            spacing = np.ldexp(float(limits.smallest_subnormal), -k * power)
            tolerance = 8 * n * limits.eps * abs(expected).max() + 2 * spacing
            assert_allclose(found, expected, rtol=0, atol=tolerance, err_msg=f"{name}, 2**{k}")
        logs = linalg.slogdet(near_one[0]).logabsdet + n * k * np.log(2)
        assert_allclose(linalg.slogdet(scaled[0]).logabsdet, logs, rtol=4 * limits.eps)


@dtypes
@pytest.mark.parametrize(("count", "n"), [(17, 3), (1, 24)])
def test_cholesky_at_the_ends_of_the_normal_range(rng, dtype, count, n):
    limits, (_, h, b) = np.finfo(dtype), operands(rng, count, n, dtype)
    for k in (limits.maxexp, limits.minexp + 2):
        factor = linalg.cholesky(times_power_of_two(h, k))
        x = linalg.cho_solve((factor, True), times_power_of_two(b, k))
        assert_allclose(h @ x, b, rtol=0, atol=2 * n * limits.eps)


@dtypes
@pytest.mark.parametrize("function", [linalg.solve, through_factors, linalg.solve_triangular])
@pytest.mark.parametrize(("count", "n"), [(17, 2), (1, 2), (1, LAPACK_SIZE)])
def test_a_sum_may_overflow_on_the_way_to_a_solution(dtype, function, count, n):
    big, tiny = np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal
    a, x = np.tile(np.eye(n, dtype=dtype), (count, 1, 1)), np.zeros((n, 2), dtype)
    a[:, 0, :2], x[:2] = [4, -3], [[big, tiny], [big, tiny]]
    assert_allclose(function(a, x), np.broadcast_to(x, (count, n, 2)), rtol=1e-6)


@dtypes
@pytest.mark.parametrize(("count", "n"), [(17, 2), (17, 3), (9, 10), (1, 24), (1, LAPACK_SIZE)])
def test_rows_may_differ_by_more_than_the_range(rng, dtype, count, n):
    """The multipliers of the small rows would underflow."""
    # Pivots are taken in the order of the rows' sizes. For a positive definite h that is stable.
    limits, (_, h, b) = np.finfo(dtype), operands(rng, count, n, dtype)
    order, rising = rng.permutation(n), np.linspace(0, limits.maxexp - 16, n, dtype=int)
    a, shifts = h[:, order], (rising[::-1] - rising)[order, None]  # whose sum is 0
    uneven, sides = times_power_of_two(a, shifts), times_power_of_two(b, shifts)
    uneven[1::4], sides[1::4] = a[1::4], b[1::4]
    inverse = times_power_of_two(linalg.inv(uneven[0]), shifts.T)
    close = {"rtol": 0, "atol": 8 * n * limits.eps}
    for library in [linalg] if n > 24 else [linalg, reference]:
        assert_allclose(library.solve(uneven, sides), np.linalg.solve(a, b), **close)
    assert_allclose(inverse, np.linalg.inv(a[0]), **close)
    assert_allclose(linalg.det(uneven) / np.linalg.det(a), 1, **close)
    assert_array_equal(linalg.det(uneven), [linalg.det(matrix) for matrix in uneven])


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(("count", "n"), [(17, 3), (1, 24)])
def test_the_norm_may_overflow_where_the_result_does_not(rng, dtype, count, n):
    a = gaussian(rng, (count, n, n), dtype)
    a = 0.99 * np.sign(a.real) + 0.99j * np.sign(a.imag) if dtype == "complex128" else np.tanh(a)
    huge, close = times_power_of_two(a, 1024), {"rtol": 0, "atol": 1e-11}
    assert_array_equal(linalg.matrix_rank(huge), np.linalg.matrix_rank(a))
    assert_allclose(times_power_of_two(linalg.pinv(huge), 1024), linalg.pinv(a), **close)
    assert_allclose(linalg.lstsq(huge, huge).solution, linalg.lstsq(a, a).solution, **close)
    assert_allclose(abs(linalg.svd(huge).U[..., 0]), abs(linalg.svd(a).U[..., 0]), **close)


@dtypes
def test_large_factors_with_tiny_pivots_are_right(rng, dtype):
    """OpenBLAS multiplies by each pivot's reciprocal, which overflows here."""
    a = gaussian(rng, (LAPACK_SIZE, LAPACK_SIZE), dtype) + 64 * np.eye(LAPACK_SIZE, dtype=dtype)
    a[:, 5] = times_power_of_two(a[:, 5], np.finfo(dtype).minexp - 10)
    lu, _ = linalg.lu_factor(a)
    assert abs(np.tril(lu, -1)).max() < 0.2


@dtypes
@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (16, 8), (1, 1024), (33, 32)])
def test_frobenius_norms_beside_wild_matrices(rng, dtype, shape):
    a = gaussian(rng, (19, *shape), dtype)
    a[1], a[2, 0, 0], a[3, -1, -1] = 0, -np.inf, np.nan
    expected = np.sqrt((abs(a.astype(np.clongdouble)) ** 2).sum(axis=(1, 2)))
    for x in (a, a.mT, a[:, ::-1]):
        assert_allclose(linalg.matrix_norm(x), expected, rtol=4 * np.finfo(dtype).eps)
