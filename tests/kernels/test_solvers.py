"""Shapes, types, layouts and bits of the square solvers."""

import tracemalloc

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from numpy.testing import assert_allclose, assert_array_equal

import pyadept as ad
from pyadept.backends.cpu import solvers
from pyadept.backends.cpu.routine import Routine, operands_of
from pyadept.backends.cpu.systems import Systems
from pyadept.core.operation import Operation
from pyadept.definitions.solvers import plan_solve
from pyadept.dispatch.call import call
from pyadept.linalg import lu_factor, lu_solve, solve, solve_triangular
from tests.systems import DTYPES, LAPACK_SIZE, assert_solves, gaussian, through_factors

SIZES = [1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 24, 31, 33, 64]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", SIZES)
def test_bits_do_not_depend_on_the_batch(rng, n_threads, dtype, n):
    a, b = gaussian(rng, (37, n, n), dtype), gaussian(rng, (37, n, 3), dtype)
    x, (lu, pivots) = solve(a, b), lu_factor(a)
    assert_solves(a, x, b)
    assert_array_equal(lu_solve((lu, pivots), b), x)
    for k in (0, 20, 36):
        assert_array_equal(solve(a[k], b[k]), x[k])
        assert_array_equal(solve(a[k], b[k, :, 1]), x[k, :, 1])
        assert_array_equal(solve(a[k], b)[k], x[k])
        assert_array_equal(solve(a, b[k])[k], x[k])
        assert_array_equal(lu_factor(a[k])[0], lu[k])
        assert_array_equal(lu_factor(a[k])[1], pivots[k])
    n_threads(1)
    assert_array_equal(solve(a, b), x)


@pytest.mark.parametrize("function", [solve, through_factors])
@pytest.mark.parametrize(("n", "repeats"), [(3, 1), (3, 3), (3, 21), (3, 101), (20, 5), (60, 9)])
def test_threads_agree_on_shared_matrices(rng, n_threads, function, n, repeats):
    count = 100_000 // (n * n * repeats) + 40
    a, b = rng.normal(size=(count, n, n)), rng.normal(size=(repeats, count, n, 1))
    n_threads(1)
    x = function(a, b)
    assert_array_equal(x, function(np.broadcast_to(a, (repeats, *a.shape)).copy(), b))
    n_threads(3)
    for _ in range(5):
        assert_array_equal(function(a, b), x)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("function", [solve, through_factors, solve_triangular])
@pytest.mark.parametrize("n", [1, 3, 8, 21])
def test_a_stack_of_columns_gets_the_bits_of_one_wide_side(rng, dtype, function, n):
    a, b = gaussian(rng, (n, n), dtype), gaussian(rng, (3, 1403, n, 2), dtype)
    for columns in (b[..., :1].copy(), b[..., :1], b[:, :1400:3, ::-1, 1:], b[::-1, :5, :, :1]):
        wide = function(a, columns.reshape(-1, n).T)
        assert_array_equal(function(a, columns), wide.T.reshape(columns.shape))


@pytest.mark.parametrize("function", [through_factors, solve_triangular])
def test_a_batch_of_large_factors_is_solved_in_rows(rng, n_threads, monkeypatch, function):
    n_threads(2)
    a = np.triu(gaussian(rng, (4, LAPACK_SIZE, LAPACK_SIZE), "float32")) + 64 * np.eye(LAPACK_SIZE)
    b = gaussian(rng, (LAPACK_SIZE, 1), "float64")
    monkeypatch.setattr("pyadept.backends.cpu.lapack.solve_each", None)
    assert_solves(a, function(a, b), b)


@given(
    mutually_broadcastable_shapes(num_shapes=2, max_dims=3, min_side=0, max_side=9),
    st.integers(0, 10),
    st.integers(0, 10),
    st.sampled_from(DTYPES),
    st.sampled_from([solve, through_factors]),
)
def test_both_operands_broadcast(shapes, n, n_cols, dtype, function):
    rng = np.random.default_rng(n)
    a = gaussian(rng, (*shapes.input_shapes[0], n, n), dtype)
    b = gaussian(rng, (*shapes.input_shapes[1], n, n_cols), dtype)
    x = function(a, b)
    assert (x.shape, x.dtype) == ((*shapes.result_shape, n, n_cols), dtype)
    assert_solves(a, x, b)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("function", [solve, through_factors])
@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((3, 3), (3, 3001)),
        ((20, 5, 5), (20, 5, 900)),
        ((70, 70), (2, 70, 131)),
        ((3, 150, 150), (150, 2)),
        ((LAPACK_SIZE,) * 2, (LAPACK_SIZE, 3)),
        ((2, 1, LAPACK_SIZE, LAPACK_SIZE), (3, LAPACK_SIZE, 2)),
    ],
)
def test_wide_and_large_systems(rng, dtype, function, a_shape, b_shape):
    a, b = gaussian(rng, a_shape, dtype), gaussian(rng, b_shape, dtype)
    assert_solves(a, function(a, b), b)
    assert_solves(a.mT, function(a.mT, np.asfortranarray(b)), b)


def test_b_is_a_vector_only_when_it_is_one_dimensional(rng):
    a = rng.normal(size=(3, 3, 3))
    assert solve(a, np.ones(3)).shape == (3, 3)
    assert solve(a, np.ones((3, 3))).shape == (3, 3, 3)
    with pytest.raises(ad.ShapeError, match=r"b\[\.\.\., None\]"):
        solve(rng.normal(size=(5, 3, 3)), np.ones((5, 3)))


@pytest.mark.parametrize(
    ("a", "b"), [((2, 3), (2,)), ((3,), (3,)), ((3, 3), ()), ((2, 3, 3), (4, 3, 1))]
)
def test_shapes_that_do_not_fit(a, b):
    with pytest.raises(ad.ShapeError):
        solve(np.ones(a), np.ones(b))


@pytest.mark.parametrize(
    ("a", "b", "result"),
    [("i8", "?", "f8"), ("f2", "f2", "f4"), ("f4", "f8", "f8"), ("f8", "c8", "c16")],
)
def test_types_promote(a, b, result):
    x = solve(np.array([[0, 2], [4, 0]], a), np.ones(2, b))
    assert_array_equal(x, np.array([0.25, 0.5], result), strict=True)


def _unaligned(x):
    moved = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    moved[...] = x
    return moved


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("function", [solve, through_factors, solve_triangular])
@pytest.mark.parametrize("shape", [(19, 5, 5), (2, 19, 19)])
@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        lambda x: x.mT.copy().mT,
        lambda x: np.flip(np.flip(x).copy()),
        lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
        lambda x: x.astype(x.dtype.newbyteorder()),
        _unaligned,
    ],
)
def test_layouts_give_the_result_of_a_clean_copy(rng, dtype, function, shape, layout):
    a, b = gaussian(rng, shape, dtype), gaussian(rng, shape, dtype)
    odd_a, odd_b = layout(a), layout(b)
    odd_a.flags.writeable = odd_b.flags.writeable = False
    assert_array_equal(function(odd_a, odd_b), function(a, b))
    assert_array_equal(odd_a, a)
    assert_array_equal(odd_b, b)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [1, 6, 19, 40, LAPACK_SIZE])
def test_factors_are_exchanged_with_scipy(rng, dtype, n):
    a, b = gaussian(rng, (n, n), dtype), gaussian(rng, (n, 2), dtype)
    ours, theirs = lu_factor(a), scipy.linalg.lu_factor(a)
    assert_array_equal(ours[1], theirs[1], strict=True)
    assert_solves(a, scipy.linalg.lu_solve(ours, b), b)
    assert_solves(a, lu_solve(theirs, b), b)


@pytest.mark.parametrize("dtype", ["i1", "u2", ">i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("count", [1, 20])
def test_any_pivots_in_range_are_followed(rng, dtype, count):
    lu, b = rng.normal(size=(5, 5)), rng.normal(size=(5, 2))
    pivots = rng.integers(0, 5, (count, 5))  # elimination never picks an earlier row, but these do
    x = lu_solve((np.broadcast_to(lu, (count, 5, 5)), pivots.astype(dtype)), b)
    assert_allclose(x, [scipy.linalg.lu_solve((lu, own), b) for own in pivots], rtol=1e-11)


@pytest.mark.parametrize(("count", "n"), [(1, 3), (5000, 3), (1, LAPACK_SIZE)])
@pytest.mark.parametrize(
    ("dtype", "excess"), [("i4", 0), ("i4", -1000), ("i8", 2**32 - 2), ("u8", 2**63)]
)
def test_pivots_out_of_range_are_refused(count, n, dtype, excess):
    lu, pivots = lu_factor(np.broadcast_to(np.eye(n), (count, n, n)))
    pivots = pivots.astype(dtype)
    pivots[-1, 1] = n + excess
    with pytest.raises(ValueError, match=f"from 0 to {n - 1}"):
        lu_solve((lu, pivots), np.ones(n))


def test_other_bad_arguments_are_named():
    a, b = np.eye(2), np.ones(2)
    with pytest.raises(TypeError, match="integers"):
        lu_solve((a, b), b)
    with pytest.raises(TypeError, match="pair"):
        lu_solve(a, b)
    with pytest.raises(ad.ShapeError, match="one entry for each row"):
        lu_solve((a, [0]), b)
    with pytest.raises(ad.ShapeError, match="square"):
        lu_factor(np.ones((2, 3)))
    with pytest.raises(ValueError, match="on_singular"):
        solve(a, b, on_singular="warn")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("unit_diagonal", [False, True])
@pytest.mark.parametrize(("count", "n"), [(21, 7), (2, 29), (1, LAPACK_SIZE)])
def test_a_triangular_solve_ignores_the_rest(rng, dtype, lower, unit_diagonal, count, n):
    a, b = gaussian(rng, (count, n, n), dtype) / n, gaussian(rng, (count, n, 3), dtype)
    used = np.tri(n, k=-1, dtype=bool) if lower else ~np.tri(n, dtype=bool)
    diagonal = np.eye(n, dtype=dtype) * (1 if unit_diagonal else 1 + a)
    triangle = np.where(used, a, diagonal)
    given = np.where(used if unit_diagonal else triangle != 0, triangle, np.nan)
    for matrices in (given, given.mT.copy().mT):
        x = solve_triangular(matrices, b, lower=lower, unit_diagonal=unit_diagonal)
        assert_solves(triangle, x, b)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_the_reference_agrees(rng, dtype):
    a, b = gaussian(rng, (4, 1, 6, 6), dtype), gaussian(rng, (3, 6, 2), dtype)
    lu, pivots = ad.reference.lu_factor(a)
    assert_allclose(lu, lu_factor(a)[0], atol=1e-13)
    assert_array_equal(pivots, lu_factor(a)[1], strict=True)
    for right in (b, b[0, :, 0]):
        assert_allclose(ad.reference.solve(a, right), solve(a, right), rtol=1e-10, strict=True)
    assert_allclose(ad.reference.solve_triangular(a, b), solve_triangular(a, b), rtol=1e-10)


def test_tensors_give_tensors(rng):
    a, b = rng.normal(size=(4, 3, 3)), rng.normal(size=3)
    for function in (solve, np.linalg.solve, through_factors):
        x = function(ad.asarray(a), b)
        assert isinstance(x, ad.Tensor)
        assert_array_equal(np.asarray(x), solve(a, b))


def test_inv_is_a_solve(rng):
    a = rng.normal(size=(9, 4, 4))
    inverse = np.asarray(ad.linalg.inv(ad.asarray(a)))
    assert_array_equal(inverse, solve(a, np.eye(4)))
    assert_allclose(inverse, np.linalg.inv(a), atol=1e-11, strict=True)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_shared_matrix_is_not_expanded(rng, dtype):
    a, b = rng.normal(size=(30, 30)).astype(dtype), np.ones((20_000, 30, 1))
    tracemalloc.start()
    x = solve(a, b)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes + 500_000


@pytest.mark.parametrize(
    ("own", "shown", "b_batch"),
    [
        ((), (40,), (40,)),  # a view that fits one chunk
        ((3, 1), (3, 400), (3, 400)),  # one that would take several
        ((300,), (300,), (4, 300)),  # several chunks of matrices, shared along the outer axis
    ],
)
def test_a_shared_matrix_that_needs_a_cast_is_factored_once(rng, own, shown, b_batch):
    counts = []

    def prepare_and_count(operands):
        kernel, fill = solvers.prepare_solve(operands, "raise")

        def count_and_fill(*arrays):
            systems = Systems(operands_of(*arrays))
            counts.append(len(systems.batch) // systems.repeats)
            fill(*arrays)

        return Routine(kernel, count_and_fill)

    a, b = gaussian(rng, (*own, 48, 48), "float32"), rng.normal(size=(*b_batch, 48, 1))
    x = call(
        Operation("counted", plan_solve, prepare_and_count),
        (np.broadcast_to(a, (*shown, 48, 48)), b),
    )
    assert sum(counts) == a[..., 0, 0].size
    assert_array_equal(x, solve(a.astype(float), b))


def test_the_first_singular_matrix_is_named_when_chunks_follow_shared_matrices():
    a = np.tile(np.eye(48, dtype=np.int8), (2, 1, 300, 1, 1))
    a[0, 0, 290] = a[1, 0, 5] = 0
    with pytest.raises(np.linalg.LinAlgError, match=r"\(0, 0, 290\)"):
        solve(np.broadcast_to(a, (2, 3, 300, 48, 48)), np.ones(48))
