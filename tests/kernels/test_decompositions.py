"""eigh, svd and qr. Residuals are taken in higher precision, and small values checked exactly."""

import flint
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pyadept import linalg, reference
from tests.systems import DTYPES, gaussian

dtypes = pytest.mark.parametrize("dtype", DTYPES)
SHAPES = [
    (1, 1),
    (2, 2),
    (3, 3),
    (7, 7),
    (16, 16),
    (9, 4),
    (4, 9),
    (1, 5),
    (40, 3),
    (24, 16),
    (53, 53),
]


def hard_matrices(rng, m, n, dtype):
    """One stack with every hard kind, so that each also has the others as its neighbours."""
    k, limits, wide = min(m, n), np.finfo(dtype), np.result_type(dtype, float)
    left, right = (np.linalg.qr(gaussian(rng, (size, k), wide)).Q for size in (m, n))
    spectra = [
        np.geomspace(1, limits.eps / 100, k),
        1 + 10 * limits.eps * np.arange(k),
        1 + np.arange(k) // 2 % 2,
        np.arange(k) < k // 2,
    ]
    dense = gaussian(rng, (m, n), wide)
    rows, cols = (float(limits.eps) ** rng.uniform(0, 2, size) for size in ((m, 1), n))
    return np.array(
        [
            *(left * values @ (left if m == n else right).conj().T for values in spectra),
            *(dense * scale for scale in (1, rows, cols, rows * cols, 0)),
            dense * (float(limits.max) / 100 / max(m, n)),
            dense * float(limits.tiny) * 1000,
            dense * float(limits.tiny) ** rng.uniform(-0.9, 1, (m, n)),
            np.round(dense * 0.4),
            np.full((m, n), 0.3),
            np.eye(m, n),
        ],
        dtype,
    )


def residuals(a, left, values, right):
    """The norm of a − left·diag(values)·right, in roundings of the norm of a."""
    limits, k = np.finfo(a.dtype), values.shape[-1]
    size = abs(a).max(axis=(-2, -1), keepdims=True, initial=limits.tiny)
    a, left, values, right = (x.astype(np.clongdouble) for x in (a, left, values, right))
    error = a / size - left[..., :k] * (values[..., None, :] / size) @ right[..., :k, :]
    rounding = np.maximum(limits.eps * np.linalg.matrix_norm(a / size), limits.tiny)
    return np.linalg.matrix_norm(error) / rounding


def assert_factors(a, left, values, right):
    assert np.all(residuals(a, left, values, right) <= min(4 + values.shape[-1], 50))


def assert_orthonormal(columns):
    wide = columns.astype(np.clongdouble)
    error = wide.conj().mT @ wide - np.eye(columns.shape[-1])
    assert abs(error).max() <= (6 + columns.shape[-2] / 2) * np.finfo(columns.dtype).eps


@dtypes
@pytest.mark.parametrize("n", [1, 2, 3, 7, 16, 53])
def test_eigh_of_hard_matrices(rng, dtype, n):
    a = hard_matrices(rng, n, n, dtype)
    a = a / 2 + a.conj().mT / 2
    values, vectors = linalg.eigh(np.tril(a) + np.triu(np.full_like(a, np.nan), 1))
    assert (values.dtype, vectors.dtype) == (a.real.dtype, dtype)
    assert np.all(values[:, 1:] >= values[:, :-1])
    assert_factors(a, vectors, values, vectors.conj().mT)
    assert_orthonormal(vectors)
    limit = 4 * n * np.finfo(dtype).eps * abs(values).max(axis=-1, keepdims=True)
    assert np.all(abs(linalg.eigvalsh(a) - values) <= limit)


@dtypes
@pytest.mark.parametrize(("m", "n"), SHAPES)
@pytest.mark.parametrize("full", [False, True])
def test_svd_and_qr_of_hard_matrices(rng, dtype, m, n, full):
    a, k = hard_matrices(rng, m, n, dtype), min(m, n)
    u, values, vh = linalg.svd(a, full_matrices=full)
    assert (u.shape[1:], vh.shape[1:]) == (((m, m), (n, n)) if full else ((m, k), (k, n)))
    assert np.all(values[:, 1:] <= values[:, :-1]) and np.all(values >= 0)
    if k <= 50:
        assert_factors(a, u, values, vh)
    else:  # these are LAPACK's, whose error depends on its build, with our signs
        assert np.all(residuals(a, u, values, vh) <= residuals(a, *np.linalg.svd(a)) + 2)
    assert np.all(abs(linalg.svdvals(a) - values) <= 4 * k * np.finfo(dtype).eps * values[:, :1])

    q, r = linalg.qr(a, mode="complete" if full else "reduced")
    assert q.shape == u.shape and not np.tril(r, -1).any()
    assert_factors(a, q, np.ones((len(a), k)), r)
    for columns in (u, vh.mT, q):
        assert_orthonormal(columns)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_small_values_of_graded_matrices_keep_their_digits(rng, dtype):
    scales = np.geomspace(1, 1e-12, 5)[[2, 4, 0, 3, 1]]
    b = np.eye(5) + rng.uniform(-0.1, 0.1, (5, 5))
    graded, columns = (
        ((b + b.T) * np.outer(scales, scales)).astype(dtype),
        (b * scales).astype(dtype),
    )
    with flint.ctx.workprec(400):
        exact, other = (flint.arb_mat(x.tolist()) for x in (graded, columns))
        expected, squares = (
            np.sort([float(z.real) for z in x.eig(algorithm="approx")])
            for x in (exact, other.transpose() * other)
        )
    assert_allclose(linalg.eigvalsh(graded), expected, rtol=8 * np.finfo(dtype).eps)
    assert_allclose(linalg.svdvals(columns)[::-1], squares**0.5, rtol=8 * np.finfo(dtype).eps)


@given(st.sampled_from(DTYPES), st.integers(1, 6), st.integers(1, 6), st.integers(0, 99))
def test_the_kernels_agree_with_the_reference_and_with_numpy(dtype, m, n, seed):
    a = gaussian(np.random.default_rng(seed), (2, m, n), dtype)
    h, close = a @ a.conj().mT, {"atol": 100 * np.finfo(dtype).eps * m * n, "rtol": 0}
    for library in (reference, np.linalg):
        assert_allclose(linalg.eigvalsh(h), library.eigvalsh(h), **close, strict=True)
        assert_allclose(linalg.svdvals(a), library.svdvals(a), **close, strict=True)
        assert_array_equal(linalg.matrix_rank(a), library.matrix_rank(a))
        inverse = library.pinv(a)
        assert_allclose(linalg.pinv(a), inverse, atol=close["atol"] * abs(inverse).max() ** 2)
    for factors in (reference.qr(a), np.linalg.qr(a, mode="complete")):
        assert_allclose(linalg.qr(a, mode="complete").R, factors[1], atol=10 * close["atol"])
    u, values, vh = reference.svd(a)
    assert_allclose(u[..., :n] * values[:, None] @ vh[:, :m], a, **close)
    values, vectors = reference.eigh(h)
    assert_allclose(h @ vectors, vectors * values[:, None], **close)


@dtypes
@pytest.mark.parametrize("function", [linalg.eigh, linalg.svd])
@pytest.mark.parametrize("n", [3, 8])
def test_a_matrix_gets_the_same_numbers_alone(rng, dtype, function, n):
    a = hard_matrices(rng, n, n, dtype)
    for k, *together in zip(range(len(a)), *function(a), strict=True):
        for alone, same in zip(function(a[k]), together, strict=True):
            assert_array_equal(alone, same)


@dtypes
@pytest.mark.parametrize(("m", "n"), [(2, 2), (12, 12), (16, 10), (10, 16)])
def test_every_method_gives_a_vector_the_same_sign(rng, dtype, m, n):
    """The batch is in lanes, and one of the larger matrices alone goes to LAPACK."""
    a, k, tolerance = gaussian(rng, (16, m, n), dtype), min(m, n), np.finfo(dtype).eps ** 0.5
    h = a[:, :k, :k] + a[:, :k, :k].conj().mT
    (u, _, vh), vectors = linalg.svd(a), linalg.eigh(h).eigenvectors
    for library in (linalg, reference):
        alone = library.svd(a[0])
        assert_allclose(alone[0][:, :k], u[0, :, :k], atol=tolerance)
        assert_allclose(alone[2][:k], vh[0, :k], atol=tolerance)
        assert_allclose(library.eigh(h[0])[1], vectors[0], atol=tolerance)
    assert np.all(linalg.eigh(abs(h)).eigenvectors[..., -1] > 0)


@pytest.mark.parametrize("name", ["eigh", "eigvalsh", "eig", "eigvals", "svd", "qr", "pinv"])
@pytest.mark.parametrize(("n", "poison"), [(3, np.nan), (3, np.inf), (42, np.nan)])
def test_a_matrix_that_is_not_finite_stays_alone(rng, name, n, poison):
    def several(a):
        results = getattr(linalg, name)(a)
        return results if isinstance(results, tuple) else [results]

    a = rng.normal(size=(3, n, n))
    expected = several(a)
    a[1, 2, 0] = poison
    for result, clean in zip(several(a), expected, strict=True):
        assert np.isnan(result[1]).all()
        assert_array_equal(result[::2], clean[::2])
    assert linalg.matrix_rank(a).tolist() == [n, -1, n]


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (0, 2, 2), (2, 0, 0)])
def test_empty_axes(shape):
    names = ["svd", "svdvals", "qr", "pinv", "matrix_norm"]
    if shape[-1] == shape[-2]:
        names += ["eigh", "eigvalsh", "det", "slogdet", "cholesky", "inv"]
    for name in names:
        ours, theirs = (getattr(library, name)(np.ones(shape)) for library in (linalg, np.linalg))
        for pair in zip(ours, theirs, strict=True) if isinstance(ours, tuple) else [(ours, theirs)]:
            assert_array_equal(*pair, strict=True)
    assert_array_equal(linalg.matrix_rank(np.ones(shape)), np.zeros(shape[:-2], int))
