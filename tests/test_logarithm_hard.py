"""Roots, logarithms and powers: accuracy beside SciPy's, the cut, zero, and the errors."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import pyadept as ad
from pyadept import linalg
from pyadept.backends.cpu import logarithm, staging
from pyadept.core.roots import NoLogarithmError, NoRealResultError, NoRootError
from pyadept.reference import last_resort
from tests.kernels.implementations import with_reference
from tests.logarithms import errors_beside_scipy, exact, orthogonal, rigid_motion, rotation
from tests.oracles import DTYPES, error_in_roundoffs, random_stack

dtypes = pytest.mark.parametrize("dtype", DTYPES)
real_dtypes = pytest.mark.parametrize("dtype", DTYPES[:2])
all_three = with_reference("logm", "sqrtm", "fractional_matrix_power")


def similar(rng, core):
    """An integer matrix with the given Jordan form, and the basis that makes it so."""
    lower, upper = rng.integers(-1, 2, (2, *core.shape))
    basis = (np.eye(len(core)) + np.tril(lower, -1)) @ (np.eye(len(core)) + np.triu(upper, 1))
    return basis @ core @ np.linalg.inv(basis).round(), basis


@pytest.mark.parametrize("name", ["sqrtm", "logm", "fractional_matrix_power"])
def test_the_errors_are_no_larger_than_scipy_s(name):
    rows = errors_beside_scipy(name, DTYPES, sizes=(3, 4, 5))
    ours, theirs = np.array([(row.ours, row.scipy) for row in rows]).T
    assert np.log(ours / theirs).mean() < 0
    assert (ours > 16 * theirs).mean() <= 0.02
    assert (ours < 200 * theirs).all()


@all_three
@real_dtypes
@pytest.mark.parametrize("n", [2, 3, 4, 7])
def test_half_turns_get_real_results(rng, logm, sqrtm, fractional_matrix_power, dtype, n):
    q = orthogonal(rng, n)
    turns = [rotation(rng, n, np.pi - gap * np.finfo(dtype).eps) for gap in (0, 0, 0, 1, 5, 30)]
    signs = np.where(np.arange(n) < n // 2 * 2, -1, 1)
    turns = np.array([*turns, np.diag(signs), q * signs @ q.T], dtype)
    logs = logm(turns)
    assert error_in_roundoffs(logs, -logs.mT) < 40
    assert_allclose(np.linalg.norm(logs, 2, axis=(1, 2)), np.pi, rtol=100 * np.finfo(dtype).eps)

    motions = np.array([rigid_motion(rng, n + 1, np.pi, 10.0**k) for k in range(-2, 6)], dtype)
    for a in (turns, motions):
        assert error_in_roundoffs(ad.expm(logm(a)), a) < 60
        assert error_in_roundoffs(sqrtm(a) @ sqrtm(a), a) < 60
        assert error_in_roundoffs(fractional_matrix_power(a, 0.25), ad.expm(logm(a) / 4)) < 60


@real_dtypes
@pytest.mark.parametrize("n", [3, 4, 6])
def test_a_stack_of_half_turns_needs_no_schur_form(monkeypatch, rng, dtype, n):
    monkeypatch.setattr(last_resort, "nested_form", None)
    a = np.array([rigid_motion(rng, n, np.pi, 10.0**k) for k in range(-3, 7)], dtype)
    log = linalg.logm(a)
    assert not log[:, -1].any()
    assert error_in_roundoffs(ad.expm(log), a) < 40
    assert error_in_roundoffs(linalg.sqrtm(a), ad.expm(log / 2)) < 40
    p = np.array([[-1.25], [0.3], [2.5]])
    assert error_in_roundoffs(linalg.fractional_matrix_power(a, p), ad.expm(log, p)) < 100


@real_dtypes
def test_a_half_turn_has_one_sense_in_any_batch_and_function(rng, dtype):
    a = np.array([rigid_motion(rng, 4, np.pi, 1) for _ in range(40)], dtype)
    a[0, :3, :3] = np.full((3, 3), 2 / 3) - np.eye(3)
    log = linalg.logm(a)
    assert_array_equal(log, [linalg.logm(np.asfortranarray(x)) for x in a])
    assert error_in_roundoffs(linalg.fractional_matrix_power(a, 0.5), linalg.sqrtm(a)) < 40


@pytest.mark.parametrize("a", [[[-1, 1e-9], [0, -1]], np.diag([-1 - 1e-9, -1 + 1e-9, 1]), [[-3]]])
def test_the_trace_of_a_half_turn_is_not_enough(a):
    with pytest.raises(NoRealResultError):
        linalg.logm(a)


@pytest.mark.parametrize("dtype", ["f4", "c8"])
def test_all_the_zeros_of_a_product_of_covariances_are_found(rng, dtype):
    """One that was taken for a small eigenvalue would cost the fifth root 4%."""
    x, y = random_stack(rng, (2, 20, 8, 1), dtype) + 2
    a = (x @ x.mT.conj()) @ (y @ y.mT.conj())
    expected = a * np.trace(a, axis1=1, axis2=2)[:, None, None] ** -0.8
    assert error_in_roundoffs(linalg.fractional_matrix_power(a, 0.2), expected) < 40


@dtypes
@pytest.mark.parametrize(("n", "rank"), [(3, 2), (7, 4), (13, 12), (27, 11), (70, 66), (5, 9)])
def test_a_covariance_in_mixed_units_keeps_each_variance(rng, dtype, n, rank):
    count = 300 // n
    x = random_stack(rng, (count, n, rank), dtype) * 10 ** rng.uniform(-5, 5, (count, n, 1))
    a = (x @ x.mT.conj()).astype(dtype)
    root, cube_root = linalg.sqrtm(a), linalg.fractional_matrix_power(a, 1 / 3)
    deviations = np.linalg.norm(x, axis=-1, keepdims=True)
    errors = abs(root @ root - a) / deviations / deviations.mT
    limit, errors = (100, errors) if rank < n else (150, linalg.diagonal(errors))
    assert errors.max() < limit * np.finfo(dtype).eps
    assert error_in_roundoffs(cube_root @ cube_root @ cube_root, a) < 400
    assert_array_equal(linalg.sqrtm(a[3]), root[3])


@dtypes
def test_a_covariance_whose_small_variances_are_noise(dtype):
    eps = np.finfo(dtype).eps
    a = np.array([[4, eps, 0], [eps, eps**3, eps], [0, eps, -eps]], dtype)
    assert_allclose(linalg.sqrtm(a), np.diag([2, 0, 0]), atol=2 * eps**0.5)
    assert_array_equal(linalg.sqrtm(a).imag, 0)


def test_pairs_of_negative_eigenvalues_need_not_be_neighbours():
    a = np.diag([-1.0, -4, 9, -1, -4])
    assert_allclose(linalg.sqrtm(a) @ linalg.sqrtm(a), a, atol=1e-14)


@with_reference("sqrtm", "fractional_matrix_power")
@dtypes
@pytest.mark.parametrize(("n", "rank"), [(2, 1), (3, 2), (8, 3)])
def test_singular_covariances(rng, sqrtm, fractional_matrix_power, dtype, n, rank):
    q = orthogonal(rng, n, dtype, (20,))
    values = rng.uniform(0.5, 2, (20, 1, n)) * (np.arange(n) < rank)
    values[::2, :, -1] = -10 * np.finfo(dtype).eps * (np.dtype(dtype).kind == "f")

    def power(p):
        return q * np.maximum(values, 0) ** p @ q.mT.conj()

    a = (q * values @ q.mT.conj()).astype(dtype)
    root = sqrtm(a)
    assert error_in_roundoffs(root @ root, a) < 100
    assert_allclose(root, power(0.5), atol=2 * np.finfo(dtype).eps ** 0.5)
    assert error_in_roundoffs(fractional_matrix_power(a, 1.5), power(1.5)) < 100


@with_reference("sqrtm")
@dtypes
def test_a_zero_eigenvalue_has_a_root_unless_it_is_defective(rng, sqrtm, dtype):
    for _ in range(15):
        core = np.diag([0, 0, 0, 1, 4])
        a, basis = similar(rng, core)
        expected = basis @ np.sqrt(core) @ np.linalg.inv(basis)
        assert error_in_roundoffs(sqrtm(a.astype(dtype)), expected) < 2000
        core[0, 1] = 1
        for defective in (core, core[:2, :2], np.eye(3, k=1)):
            with pytest.raises(NoRootError, match="no principal square root"):
                sqrtm(similar(rng, defective)[0].astype(dtype))


@with_reference("logm", "sqrtm")
@dtypes
def test_matrices_whose_norm_overflows(logm, sqrtm, dtype):
    unit = 2.0 ** (np.finfo(dtype).maxexp - 2)
    for a in np.array([[[3, 2], [-2, 3]], [[3, 2], [2, 3]], [[-3, 2], [-2, -3]]], dtype):
        assert error_in_roundoffs(logm(a * unit), logm(a) + np.log(unit) * np.eye(2)) < 16
        assert error_in_roundoffs(sqrtm(a * unit), sqrtm(a) * unit**0.5) < 16
    singular = np.full((2, 2), 2, dtype)
    assert error_in_roundoffs(sqrtm(singular * unit), singular / 2 * unit**0.5) < 16


def test_the_tiny_eigenvalues_of_a_triangle_are_exact():
    assert_array_equal(linalg.sqrtm(np.diag([4, 2.0**-200, 0])), np.diag([2, 2.0**-100, 0]))
    assert_array_equal(linalg.sqrtm(np.zeros((3, 3))), np.zeros((3, 3)))
    assert_allclose(linalg.logm(np.diag([1e-200, 1e200])), np.diag(np.log([1e-200, 1e200])))
    assert linalg.logm([[-1 - 1e-30j]]).imag == pytest.approx(-np.pi)


@all_three
@pytest.mark.parametrize("dtype", DTYPES[2:])
def test_the_negative_axis_belongs_to_the_upper_side(
    rng, logm, sqrtm, fractional_matrix_power, dtype
):
    jordan = np.diag([-1, -1, 4]) + np.diag([1, 0], k=1)
    for core in [np.diag([-1, -1, 4]), np.diag([-1, -4, 2]), jordan] * 3:
        a = similar(rng, core)[0].astype(dtype)
        assert error_in_roundoffs(logm(a), exact("logm", a)) < 1000
        assert error_in_roundoffs(sqrtm(a), exact("sqrtm", a)) < 1000
        assert error_in_roundoffs(fractional_matrix_power(a, 0.25), exact("power", a, 0.25)) < 1000
    assert logm(np.array([[complex(-1, -0.0)]], dtype)).imag == pytest.approx(np.pi)


@with_reference("logm")
def test_an_ill_conditioned_negative_eigenvalue_keeps_its_side(rng, logm):
    q = orthogonal(rng, 3, "c16", (40,))
    a = q @ np.array([[-1, 100, 0], [0, 1, 0], [0, 0, 2]]) @ q.mT.conj()
    assert_allclose(np.trace(logm(a), axis1=1, axis2=2).imag, np.pi)


@all_three
@real_dtypes
@pytest.mark.parametrize(
    "core", [[[-1, 0], [0, 2]], [[-1, 0], [0, -2]], [[-1, 1], [0, -1]], -np.eye(3), [[-3]]]
)
def test_no_real_result(rng, logm, sqrtm, fractional_matrix_power, dtype, core):
    for _ in range(4):
        a = similar(rng, np.array(core))[0].astype(dtype)
        for function, p in ((logm, []), (sqrtm, []), (fractional_matrix_power, [0.5])):
            with pytest.raises(NoRealResultError, match="Pass a complex array"):
                function(a, *p)
            assert np.isnan(function(a, *p, on_singular="nan")).all()


@with_reference("logm", "fractional_matrix_power")
@dtypes
@pytest.mark.parametrize("a", [[[2, -4], [1, -2]], [[0]], np.arange(1, 10).reshape(3, 3) / 7])
def test_no_logarithm(logm, fractional_matrix_power, dtype, a):
    a = np.array(a, dtype)
    with pytest.raises(NoLogarithmError, match="no logarithm"):
        logm(a)
    for p in (-0.5, -2):
        with pytest.raises(NoLogarithmError, match="no negative power"):
            fractional_matrix_power(a, p)


@pytest.mark.parametrize("dtype", ["f8", "i4"])
@pytest.mark.parametrize("p", [None, 0.5, [[[0.5]], [[1.5]]]])
def test_an_error_names_the_first_matrix_and_nan_keeps_the_rest(monkeypatch, dtype, p):
    monkeypatch.setattr(staging, "CHUNK_BYTES", 3000)
    function, powers = (linalg.logm, []) if p is None else (linalg.fractional_matrix_power, [p])
    a = np.tile(np.array([[2, 1], [1, 3]], dtype), (3, 211, 1, 1))
    a[1, 200] = a[2, 5] = [[0, 1], [1, 0]]
    with pytest.raises(np.linalg.LinAlgError, match=r"batch index \(1, 200\)") as caught:
        function(a, *powers)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.index) == (NoRealResultError, (1, 200))
    is_nan = np.isnan(function(a, *powers, on_singular="nan"))
    assert (is_nan == (a[..., :1, :1] == 0)).all()


@with_reference("fractional_matrix_power")
def test_whole_powers_need_no_logarithm(fractional_matrix_power):
    swap, nilpotent = np.array([[0, 2], [1, 0]]), np.eye(2, k=1)
    powers = [-3, -1, 0, 1, 2, 7]
    expected = [np.linalg.matrix_power(swap, p) for p in powers]
    assert_array_equal(fractional_matrix_power(swap, powers), expected)
    assert_array_equal(
        fractional_matrix_power(nilpotent, [0, 1, 2]), [np.eye(2), nilpotent, 0 * nilpotent]
    )
    mixed = fractional_matrix_power(swap, [2, 0.5, np.nan, np.inf], on_singular="nan")
    assert np.isnan(mixed).all(axis=(1, 2)).tolist() == [False, True, True, True]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_powers_lose_nothing_to_a_large_logarithm(rng, dtype):
    a, values = rotation(rng, 3, 1).astype(dtype), np.array([3e-3, 0.7, 2e3], dtype)
    for p, scale in ((0.3125, 2.0**-90), (-0.75, 2.0**90), (1.25, 1e20)):
        expected = exact("power", a * scale, p)
        assert error_in_roundoffs(linalg.fractional_matrix_power(a * scale, p), expected) < 8
    diagonal = linalg.fractional_matrix_power(np.diag(values), 10.5).diagonal()
    assert_allclose(diagonal, values.astype(float) ** 10.5, rtol=4 * np.finfo(dtype).eps)


def test_small_eigenvalues_of_a_regular_covariance_are_not_taken_for_zeros():
    a = scipy.linalg.pascal(8).astype("f4")
    assert error_in_roundoffs(linalg.sqrtm(a), exact("sqrtm", a)) < 200


def test_powers_broadcast_and_keep_the_type_of_the_matrix(rng):
    a = np.array([rotation(rng, 3, angle) for angle in (1, np.pi, 2)], "f4")
    p = np.linspace(-1, 2, 7)[:, None]
    result = linalg.fractional_matrix_power(a, p)
    assert (result.shape, result.dtype) == ((7, 3, 3, 3), "f4")
    assert error_in_roundoffs(result, ad.expm(linalg.logm(a), p)) < 40


@pytest.mark.parametrize("dtype", ["f8", "c8"])
@pytest.mark.parametrize(("n", "kernel"), [(259, "blas"), (260, "lapack")])
def test_large_matrices(monkeypatch, rng, dtype, n, kernel):
    monkeypatch.setattr(logarithm, "MAX_IN_KERNEL", 259)
    x = random_stack(rng, (n, n), dtype) / 20
    a = ad.expm(x)
    assert ad.explain(linalg.logm, a).kernel == kernel
    assert error_in_roundoffs(linalg.logm(a), x) < 100
    assert error_in_roundoffs(linalg.sqrtm(a), ad.expm(x / 2)) < 100


def test_a_large_singular_product_of_covariances(rng):
    x, y = rng.standard_normal((2, 260, 100))
    a = (x @ x.T) @ (y @ y.T)
    root = linalg.sqrtm(a)
    assert error_in_roundoffs(root @ root, a) < 2000
    assert root.trace() == pytest.approx(scipy.linalg.svdvals(x.T @ y).sum(), rel=1e-12)


def test_memory_does_not_grow_with_the_batch():
    a = np.broadcast_to([[[2.0, 1], [1, 2]], [[1, 1], [1, 1]]], (250_000, 2, 2, 2)).copy()
    for function, p in ((linalg.sqrtm, []), (linalg.fractional_matrix_power, [0.5])):
        tracemalloc.start()
        result = function(a, *p)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak - result.nbytes < 2 * staging.CHUNK_BYTES < result.nbytes


def test_bad_arguments():
    with pytest.raises(ad.ShapeError, match="must be square"):
        linalg.logm(np.ones((2, 3)))
    with pytest.raises(ad.ShapeError, match=r" p: +\(4\)"):
        linalg.fractional_matrix_power(np.ones((3, 2, 2)), np.ones(4))
    with pytest.raises(TypeError, match="p must be real"):
        linalg.fractional_matrix_power(np.eye(2), 1j)
    with pytest.raises(ValueError, match="'raise' or 'nan'"):
        linalg.sqrtm(np.eye(2), on_singular="ignore")


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0)])
def test_empty_stacks(shape):
    a = np.ones(shape)
    results = linalg.logm(a), linalg.sqrtm(a), linalg.fractional_matrix_power(a, 0.5)
    assert {x.shape for x in (*results, ad.explain(linalg.logm, a).result)} == {shape}


def test_explain_counts_the_work(rng):
    turns = np.array([rotation(rng, 3, angle) for angle in (1e-9, 2, np.pi - 1e-5, np.pi)])
    account = ad.explain(linalg.logm, turns)
    assert_array_equal(account.result, linalg.logm(turns))
    work = account.work
    assert work.roots[:3].tolist() == [0, 1, 2]
    assert (work.corrections[:3] > 0).tolist() == [False, False, True]
    assert work.gave_up.tolist() == [False, False, False, True]
    assert "0 to 2, to bring" in repr(account)
    assert "on 1 matrix" in account._repr_html_()

    least = ad.explain(linalg.logm, ad.Shape(3, 3))
    assert least.operations == ad.explain(linalg.logm, turns[0]).operations
    assert "at least" in repr(least)
