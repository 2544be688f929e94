"""The exponential's condition number."""

import tracemalloc

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import pyadept as ad
from pyadept.linalg import expm_cond
from tests.oracles import DTYPES, random_stack, roundoff

# SciPy's own expm_cond, the oracle here, calls it.
pytestmark = pytest.mark.filterwarnings("ignore:numpy.isfortran is deprecated")

sizes = pytest.mark.parametrize("n", [3, 18])  # one exact and one estimated


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [1, 2, 3, 6, 8])
def test_agrees_with_scipy(rng, dtype, n):
    a = random_stack(rng, (2, 2, n, n), dtype, np.array([[1e-9, 0.3], [4, 40]]))
    expected = [[scipy.linalg.expm_cond(x.astype(complex)) for x in row] for row in a]
    result = expm_cond(a)
    assert result.dtype == np.finfo(dtype).dtype
    assert_allclose(result, expected, rtol=max(1e-11, 2 * roundoff(dtype)))


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("norm", [0.1, 60])
@pytest.mark.parametrize("form", [np.asarray, np.triu, lambda a: a - a.conj().T])
def test_the_estimate_is_close_and_from_below(rng, dtype, norm, form):
    a = form(random_stack(rng, (17, 17), dtype, norm))
    assert 1 - 1e-4 <= expm_cond(a) / scipy.linalg.expm_cond(a) <= 1 + 1e-10


def test_a_large_normal_matrix(rng):
    """There ‖K‖ is the exponential of the largest eigenvalue."""
    a = random_stack(rng, (90, 90), "f8", 30)
    a += a.T
    values = np.linalg.eigvalsh(a)
    expected = np.linalg.norm(values) / np.linalg.norm(np.exp(values - values.max()))
    assert_allclose(expm_cond(a), expected, rtol=1e-5)


@sizes
@pytest.mark.parametrize("c", [0, 1e-200, 2, -3000, 3000, -1e200, 5j])
def test_a_multiple_of_the_identity_has_its_own_size(n, c):
    assert_allclose(expm_cond(c * np.eye(n)), abs(c), rtol=1e-12)


@sizes
@pytest.mark.parametrize("shift", [-2000, 2000])
def test_where_the_exponential_is_out_of_range(rng, n, shift):
    a = random_stack(rng, (n, n), "f8", 5)
    moved = a + shift * np.eye(n)
    expected = scipy.linalg.expm_cond(a) * np.linalg.norm(moved) / np.linalg.norm(a)
    assert_allclose(expm_cond(moved), expected, rtol=1e-5)


@sizes
def test_an_answer_out_of_range_is_infinite(n):
    a = np.zeros((n, n))
    a[0, 1] = 1e200
    assert expm_cond(a) == np.inf


@sizes
def test_each_result_is_its_matrix_s_own(rng, n):
    a = random_stack(rng, (5, n, n), "f8")
    alone = [expm_cond(x) for x in a]
    a[0, 1, 2], a[1, 0, 0] = np.nan, np.inf
    assert_array_equal(expm_cond(a), [np.nan, np.nan, *alone[2:]])


@sizes
def test_any_layout(rng, n):
    a = random_stack(rng, (2, 3, n, n), "f8")
    for view in (np.asfortranarray(a), a[::-1, :, ::-1], a.astype(">f8"), a[0, 0].T):
        assert_array_equal(expm_cond(view), expm_cond(np.array(view, "f8", order="C")))


def test_empty_input():
    assert expm_cond(np.zeros((0, 3, 3))).shape == (0,)
    assert_array_equal(expm_cond(np.zeros((2, 0, 0))), [0, 0])


def test_kinds():
    assert type(expm_cond([[1, 2], [3, 4]])) is np.float64
    assert type(expm_cond(ad.eye(2))) is ad.Tensor
    with pytest.raises(ad.ShapeError, match="square"):
        expm_cond(np.ones((2, 3)))


def test_a_long_batch_needs_little_memory(rng):
    a = random_stack(rng, (4000, 6, 6), "f8")
    tracemalloc.start()
    result = expm_cond(a)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(a) * 6**4 * 8 / 4
    assert_allclose(result[-1], scipy.linalg.expm_cond(a[-1]), rtol=1e-11)
