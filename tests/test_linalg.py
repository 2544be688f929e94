"""The functions that are built from others, and those that share LAPACK between threads."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyadept as ad
from pyadept import linalg, reference
from tests.operations import OPERATIONS, several
from tests.systems import DTYPES, gaussian, whole_numbers


@pytest.mark.parametrize("n", [0, 1, 2, 3, 10, 13, -1, -6])
@pytest.mark.parametrize("dtype", ["int64", "float32", "complex128"])
def test_matrix_power(rng, n, dtype):
    a = (rng.integers(0, 2, (5, 3, 3)) + 3 * np.eye(3)).astype(dtype)
    expected, power = np.linalg.matrix_power(a, n), linalg.matrix_power(a, n)
    for result in (power, reference.matrix_power(a, n)):
        assert_allclose(result, expected, atol=1e-5 * abs(expected).max(), strict=True)
    assert not np.shares_memory(power, a)


@pytest.mark.parametrize("power", [linalg.matrix_power, reference.matrix_power])
def test_the_first_power_takes_no_product(power):
    a = np.array([[np.inf, 1], [0, 1]])  # a product with the identity would give NaN
    assert_array_equal(power(a, 1), a)


def test_a_negative_power_names_the_singular_matrix():
    a = np.tile(np.eye(2), (3, 20_000, 1, 1))
    a[2, 19_000] = 1
    with pytest.raises(linalg.SingularMatrixError, match=r"\(2, 19000\)"):
        linalg.matrix_power(a, -2)
    assert np.isnan(linalg.matrix_power(a, -2, on_singular="nan")).sum() == 4
    with pytest.raises(TypeError, match="integer"):
        linalg.matrix_power(a, 0.5)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("m", "n"), [(2, 2), (3, 3), (3, 8), (9, 6)])
def test_exact_ranks_are_found(rng, dtype, m, n):
    for rank in range(min(m, n)):
        a = whole_numbers(rng, (500, m, rank), dtype) @ whole_numbers(rng, (500, rank, n), dtype)
        exact = np.linalg.matrix_rank(a.astype(complex), rtol=1e-10)
        assert_array_equal(linalg.matrix_rank(a), exact)
        assert_array_equal(linalg.lstsq(a, np.ones(m, dtype)).rank, exact)
        assert_allclose(a @ linalg.pinv(a) @ a, a, atol=1e5 * np.finfo(dtype).eps * abs(a).max())


def test_rtol_broadcasts_against_the_batch():
    a, rtol = np.diag([1, 1e-2, 1e-4]), np.array([[0.1], [1e-3], [0]])
    assert linalg.matrix_rank([a, a], rtol=rtol).tolist() == [[1, 1], [2, 2], [3, 3]]
    assert_allclose(linalg.pinv(a, rtol=rtol)[1, 0], np.diag([1, 100, 0]))
    with pytest.raises(TypeError, match="real"):
        linalg.pinv(a, rtol=1j)
    with pytest.raises(ad.ShapeError, match="two axes"):
        linalg.matrix_rank([1, 2])


@pytest.mark.parametrize("ord", ["fro", "nuc", None, 1, -1, 2, -2, np.inf, -np.inf])
def test_matrix_norm(rng, ord):
    a = gaussian(rng, (2, 3, 4), "complex64")
    for x, keepdims in ((a, False), (a[0], False), (a[0], True)):
        ours, theirs = (m.matrix_norm(x, ord=ord, keepdims=keepdims) for m in (linalg, np.linalg))
        assert_allclose(ours, theirs, rtol=1e-5, strict=True)
        assert type(ours) is type(theirs)
    with pytest.raises(ValueError, match="ord must"):
        linalg.matrix_norm(a, ord=3)


@pytest.mark.parametrize("name", ["eig", "eigh", "svd", "qr", "lstsq"])
def test_threads_share_lapack_and_agree_with_one(rng, name):
    row, before = OPERATIONS[name], ad.get_num_threads()
    operands, results = row.operands(rng, [(5, 3)] * 2, m=110, n=110, k=2), []
    try:
        for count in (1, 3):
            ad.set_num_threads(count)
            results.append(several(row.function(*operands)))
    finally:
        ad.set_num_threads(before)
    for alone, shared in zip(*results, strict=True):
        assert_allclose(abs(alone), abs(shared), atol=1e-8)


@pytest.mark.parametrize(
    "name", ["det", "cholesky", "svd", "eig", "lstsq", "pinv", "matrix_power", "matrix_norm"]
)
def test_memory_beyond_the_result_does_not_grow(rng, name):
    row, extras = OPERATIONS[name], []
    for count in (150_000, 450_000):
        operands = row.operands(rng, [(count,)] * 2, "f4", m=2, n=2, k=2)
        tracemalloc.start()
        results = several(row.function(*operands))
        extras.append(tracemalloc.get_traced_memory()[1] - sum(x.nbytes for x in results))
        tracemalloc.stop()
    assert extras[1] < extras[0] * 1.5 + 1e6
