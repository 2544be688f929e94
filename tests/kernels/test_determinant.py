"""Determinants, against exact ones."""

import flint
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

from pyadept import linalg, reference
from tests.systems import DTYPES, LAPACK_SIZE, gaussian, whole_numbers

dtypes = pytest.mark.parametrize("dtype", DTYPES)


@dtypes
@pytest.mark.parametrize("n", [1, 2, 3, 5, 8, 9, 20])
def test_whole_numbers(rng, dtype, n):
    a = (whole_numbers(rng, (19, n, n), dtype) + 20 * np.eye(n, dtype=dtype))[:, rng.permutation(n)]
    with flint.ctx.workprec(300):
        exact = np.array([complex(flint.acb_mat(x.tolist()).det()) for x in a])
    tolerance = np.finfo(dtype).eps * (n + np.linalg.cond(a))
    for library in (linalg, reference):
        determinants, (signs, logs) = library.det(a), library.slogdet(a)
        assert (determinants.dtype, signs.dtype, logs.dtype) == (dtype, dtype, a.real.dtype)
        assert np.all(abs(determinants / exact - 1) <= tolerance)
        assert np.all(abs(signs - np.sign(exact)) <= tolerance)
        assert np.all(abs(logs - np.log(abs(exact))) <= tolerance + 2 * np.finfo(dtype).eps * logs)
    assert linalg.det(a[4]) == linalg.det(a)[4]
    assert type(linalg.det(a[4])) is np.dtype(dtype).type


@dtypes
@pytest.mark.parametrize("n", [2, 3])
def test_small_ones_are_as_accurate_as_lapack_s_near_rank_one(rng, dtype, n):
    """The rule of Sarrus would lose twice as many digits on these."""
    u, v = gaussian(rng, (2, 300, n, 1), dtype)
    a = u * v.mT + gaussian(rng, (300, n, n), dtype) * np.finfo(dtype).eps ** 0.4
    with flint.ctx.workprec(300):
        exact = np.array([complex(flint.acb_mat(x.tolist()).det()) for x in a])
    factors = [scipy.linalg.lu_factor(x)[0] for x in a]
    theirs = abs(np.diagonal(factors, 0, 1, 2).prod(axis=1) / exact) - 1
    ours = abs(linalg.det(a) / exact) - 1
    assert np.all(np.quantile(abs(ours), [0.5, 0.9]) < 1.5 * np.quantile(abs(theirs), [0.5, 0.9]))


@dtypes
@pytest.mark.parametrize("n", [2, 3])
def test_a_small_one_is_its_own_in_any_batch_and_layout(rng, dtype, n):
    a, big = gaussian(rng, (150, n, n), dtype), np.finfo(dtype).max ** 0.6
    a[[20, 21], -1], a[50, 1], a[70], a[90, 0, 1] = a[[20, 21], 0], a[50, 2 % n], 0, np.nan
    a[110] = np.array([[big, big], [big, big]] if n == 2 else np.diag([1 / big, big, big]))
    found = linalg.det(a)
    assert_allclose(
        found[[20, 21, 50, 70, 90, 110]], [0, 0, 0, 0, np.nan, big * (n == 3)], rtol=1e-6
    )
    assert_array_equal([linalg.det(x) for x in a], found)
    assert_array_equal(linalg.det(np.asfortranarray(a)), found)
    assert_array_equal(linalg.det(a[3::2]), found[3::2])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_logarithm_is_right_over_the_whole_range(rng, dtype):
    limits = np.finfo(dtype)
    sizes = 2 ** rng.uniform(limits.minexp - 20, limits.maxexp - 1, 500)
    x = np.array([*sizes, *rng.uniform(0.5, 2, 500), 1, 1 + limits.eps, limits.max], dtype)
    signs, logs = linalg.slogdet(-x[:, None, None])
    assert np.all(signs == -1)
    assert_allclose(logs, np.log(x.astype(np.longdouble)), rtol=2.5 * limits.eps)
    assert_array_equal(linalg.det(x[:, None, None]), x)


@dtypes
def test_only_the_result_has_to_be_in_range(dtype):
    big = np.finfo(dtype).max / 4
    diagonals = np.array(
        [[big, big, 1 / big, 3 / big], [big] * 4, [1 / big] * 4, [big, big, big, 0]]
    )
    a = (diagonals[..., None] * np.eye(4)).astype(dtype)
    assert_allclose(linalg.det(a), [3, np.inf, 0, 0], rtol=1e-6)
    signs, logs = linalg.slogdet(a)
    assert signs.tolist() == [1, 1, 1, 0]
    assert_allclose(logs, [np.log(3), 4 * np.log(big), -4 * np.log(big), -np.inf], rtol=1e-6)


@pytest.mark.parametrize("n", [3, 60, LAPACK_SIZE])
def test_nan_stays_in_its_matrix(rng, n):
    a = np.linalg.qr(gaussian(rng, (5, n, n), "f8")).Q
    expected = np.linalg.det(a)
    a[2, 0, -1] = expected[2] = np.nan
    assert_allclose(linalg.det(a), expected, rtol=1e-11)
    assert_allclose([linalg.det(x) for x in a], expected, rtol=1e-11)
    assert_allclose(linalg.slogdet(a).logabsdet, 0 * expected, atol=1e-11)
