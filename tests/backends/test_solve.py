"""Linear systems, judged by their residuals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal

import pyadept as ad
from tests.backends import LAYOUTS, host, on
from tests.oracles import DTYPES, random_stack, roundoff
from tests.systems import (
    backward_errors,
    gaussian,
    growing_families,
    singular_families,
    with_condition,
)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("n", "k"), [(1, 1), (2, 1), (3, 70), (7, 7), (17, 2), (32, 1), (32, 33)])
def test_the_backward_error_is_small(device, rng, dtype, n, k):
    a, b = random_stack(rng, (3, 1, n, n), dtype), random_stack(rng, (5, n, k), dtype)
    x = on(device, ad.linalg.solve, a, b)
    assert (x.dtype, x.shape) == (dtype, (3, 5, n, k))
    residual = abs(a.astype(complex) @ x - b).max(axis=-2)
    assert (residual <= 8 * roundoff(dtype) * (abs(a) @ abs(x)).max(axis=-2)).all()


@given(shapes=arrays.mutually_broadcastable_shapes(signature="(n,n),(n,k?)->(n,k?)", min_side=0))
def test_vectors_empty_axes_and_broadcasting(device, shapes):
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal(shape) for shape in shapes.input_shapes)
    a += 9 * np.eye(a.shape[-1])
    assert_allclose(on(device, ad.linalg.solve, a, b), np.linalg.solve(a, b), 0, 1e-14, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [12, 32])
def test_growth_costs_no_digits(device, rng, dtype, n):
    a = gaussian(rng, (10, n, n), dtype)
    a[::2] = growing_families(rng, n, dtype)
    b = a @ gaussian(rng, (n, 2), dtype)
    x = on(device, ad.linalg.solve, a, b)
    assert backward_errors(a, x, b).max() < 4 + n / 4
    assert_array_equal(x[1::2], on(device, ad.linalg.solve, a[1::2], b[1::2]))


@pytest.mark.parametrize("dtype", DTYPES)
def test_entries_at_the_ends_of_the_range(device, dtype):
    sizes = np.array([np.finfo(dtype).max, 1, 8 * np.finfo(dtype).smallest_subnormal], dtype)
    a = np.array([[1, 0.75], [-0.75, 1]], dtype) * sizes[:, None, None]
    x = on(device, ad.linalg.solve, a, np.array([[0.25], [1]], dtype) * sizes[:, None, None])
    assert_allclose(x[..., 0], [[-0.32, 0.76]] * 3, rtol=8 * roundoff(dtype))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 7])
def test_rows_so_far_apart_that_a_multiplier_would_underflow(device, rng, dtype, n):
    a = gaussian(rng, (3, n, n), dtype) + n * np.eye(n, dtype=dtype)
    x = gaussian(rng, (3, n, 1), dtype)
    scales = np.ones((3, n, 1), dtype)
    scales[1, 0], scales[1, -1] = 2.0 ** (np.finfo(dtype).maxexp // 4 * np.array([3, -3]))
    result = on(device, ad.linalg.solve, scales * a, scales * (a @ x))
    assert_allclose(result, x, rtol=0, atol=200 * roundoff(dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_small_rows_of_a_sparse_matrix_are_not_lost(device, dtype):
    """Rising rows swamp the first, and falling ones make the multipliers of a triangle vanish."""
    band, top = np.eye(12) + (np.eye(12, k=1) + np.eye(12, k=-1)) / 7, np.finfo(dtype).maxexp
    a = np.array([band, band, np.tril(band)], dtype)
    exponents = [np.zeros(12), np.linspace(0, top // 2, 12), np.repeat([top - 9, 9 - top], 6)]
    scales = np.exp2(np.floor(exponents))[..., None].astype(dtype)
    x = on(device, ad.linalg.solve, scales * a, scales * a.sum(axis=-1, keepdims=True))
    assert_allclose(x, 1, rtol=20 * roundoff(dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_units_of_a_covariance_cost_no_digits(device, rng, dtype):
    points, units = rng.uniform(0, 12, (20, 12, 1)), 2.0 ** rng.integers(-20, 20, (20, 12, 1))
    correlations = (np.exp(-((points - points.mT) ** 2)) + np.eye(12)).astype(dtype)
    a, b = units * correlations * units.mT, units * correlations.sum(axis=-1, keepdims=True)
    x = on(device, ad.linalg.solve, a.astype(dtype), b.astype(dtype))
    assert_allclose(x * units, 1, rtol=128 * 12 * roundoff(dtype))


def test_rows_are_exchanged(device, rng):
    assert_allclose(on(device, ad.linalg.solve, [[1e-20, 1], [1, 1]], [1, 2]), [1, 1], 1e-15)
    order = rng.permutation(32)
    assert_array_equal(on(device, ad.linalg.solve, np.eye(32)[order], order), np.arange(32))


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_system_gets_the_same_bits_in_any_layout_and_batch(device, rng, layout):
    a, b = rng.standard_normal((2, 50, 5, 5))
    together = host(ad.linalg.solve(*(layout(ad.asarray(x, device=device)) for x in (a, b))))
    assert_array_equal(together, on(device, ad.linalg.solve, a, b))
    assert_array_equal(together[-1], on(device, ad.linalg.solve, a[-1], b[-1]))


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_singular_matrix_is_named_or_gives_nan(device, dtype):
    a, b = np.tile(np.eye(3, dtype=dtype), (2, 40, 1, 1)), np.ones(3, dtype)
    a[1, 37, 2] = a[1, 37, 0] = [0.3, 0.7, 0.1]
    with pytest.raises(np.linalg.LinAlgError, match=r"1, 37"):
        on(device, ad.linalg.solve, a, b)
    expected = np.ones((2, 40, 3))
    expected[1, 37] = np.nan
    assert_array_equal(on(device, ad.linalg.solve, a, b, on_singular="nan").real, expected)


def test_nan_stays_in_its_system(device):
    x = on(device, ad.linalg.solve, [[[0, 1], [np.nan, 1]], [[2, 0], [0, 4]]], [1.0, 1.0])
    assert np.isnan(x[0]).any()
    assert x[1].tolist() == [0.5, 0.25]


@pytest.mark.parametrize("n_columns", [0, 40])
def test_the_error_counts_within_the_stack_of_matrices(device, n_columns):
    a, b = np.stack([np.eye(2), np.ones((2, 2)), np.zeros((2, 2))]), np.ones((4, 1, 2, n_columns))
    for matrices, index in [(a, (1,)), (a[:, None, None], (1, 0, 0)), (a[1], ())]:
        with pytest.raises(np.linalg.LinAlgError) as caught:
            on(device, ad.linalg.solve, matrices, b)
        assert caught.value.index == index
    with pytest.raises(np.linalg.LinAlgError):
        on(device, ad.linalg.solve, a[1], b[0, 0])


def is_refused(device, a):
    x = on(device, ad.linalg.solve, a, np.zeros(a.shape[-1], a.dtype), on_singular="nan")
    return np.isnan(x).all(axis=-1)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "a", [[[1, 2], [3, 6]], [[1, 2, 3], [4, 5, 6], [7, 8, 9]], [[-0.3, 0.3], [0.7, -0.7]]]
)
def test_rounding_does_not_hide_a_singular_matrix(device, dtype, a):
    a = np.array(a, dtype)
    with pytest.raises(ad.linalg.SingularMatrixError):
        on(device, ad.linalg.solve, a, np.ones(len(a), dtype))
    with pytest.raises(ad.linalg.SingularMatrixError):
        on(device, ad.linalg.inv, a)
    assert np.isnan(on(device, ad.linalg.inv, a, on_singular="nan")).all()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 5, 30])
def test_singular_matrices_are_caught(device, rng, dtype, n):
    for name, a in singular_families(rng, 10, n, dtype).items():
        assert is_refused(device, a).all(), name


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 5, 30])
def test_ill_conditioned_matrices_are_not_refused(device, rng, dtype, n):
    a = with_condition(rng, 10, n, dtype, 0.01 / np.finfo(dtype).eps)
    assert not is_refused(device, a * (10 ** rng.uniform(-9, 9, n)).astype(dtype)).any()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 6, 13])
@pytest.mark.parametrize("part", [np.copy, np.triu, np.tril, lambda a: a * np.eye(a.shape[-1])])
def test_rows_of_any_scale_are_solved(device, rng, dtype, n, part):
    a, x = part(gaussian(rng, (40, n, n), dtype) / n + 2 * np.eye(n)), np.ones((40, n, 1))
    a = (10 ** rng.uniform(-12, 12, (40, n, 1)) * a).astype(dtype)
    solved = on(device, ad.linalg.solve, a, (a @ x).astype(dtype))
    # The scales choose the pivots, so a row may grow 128-fold, but most grow far less.
    errors = abs(solved - x).max(axis=1) / roundoff(dtype)
    assert np.median(errors) < 1000
    assert errors.max() < 128 * 4 * n


@pytest.mark.parametrize("dtype", DTYPES)
def test_inverse_iteration_gets_its_huge_answer(device, dtype):
    a = np.array([[1, 1], [1, 1 + np.finfo(dtype).eps]], dtype)
    assert is_refused(device, a)
    x = on(device, ad.linalg.solve, a, np.array([0, 1], dtype), on_singular="ignore")
    assert_array_equal(x * np.finfo(dtype).eps, [-1, 1])
    x = on(device, ad.linalg.solve, np.ones((2, 2), dtype), np.array([0, 1]), on_singular="ignore")
    assert not np.isfinite(x).any()
