"""matmul against NumPy. Small whole numbers make every product exact."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

import pyadept as ad
from tests.oracles import DTYPES

dtypes = pytest.mark.parametrize("dtype", DTYPES)
implementations = pytest.mark.parametrize(
    "matmul", [ad.matmul, ad.reference.matmul], ids=["ad", "ref"]
)
NUMERIC = ["?", "i1", "u1", "i2", "u4", "i8", "u8", "f2", *DTYPES]


def whole_numbers(rng, shape, dtype):
    parts = rng.integers(-4, 5, (2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def check(a, b, matmul=ad.matmul):
    assert_array_equal(matmul(a, b), np.matmul(a, b), strict=True)


@implementations
@given(
    shapes=hnp.mutually_broadcastable_shapes(signature=np.matmul.signature, min_side=0, max_side=4),
    types=st.tuples(st.sampled_from(NUMERIC), st.sampled_from(NUMERIC)),
)
def test_numpy_shape_and_type_rules(matmul, shapes, types):
    rng = np.random.default_rng(0)
    check(*map(whole_numbers, [rng] * 2, shapes.input_shapes, types), matmul)


@dtypes
@pytest.mark.parametrize("n_rows", [*range(1, 18), 33])
def test_every_tile_and_tail(rng, dtype, n_rows):
    for n_cols in (*range(1, 35), 47, 48, 49, 64, 65, 81):
        n_inner = rng.integers(1, 40)
        check(
            whole_numbers(rng, (3, n_rows, n_inner), dtype),
            whole_numbers(rng, (3, n_inner, n_cols), dtype),
        )


def laid_out(rng, batch, n_rows, n_cols, dtype, layout):
    if layout == "shared":
        return whole_numbers(rng, (n_rows, n_cols), dtype)
    if layout == "transposed":
        return whole_numbers(rng, (*batch, n_cols, n_rows), dtype).mT
    if layout == "strided":
        return whole_numbers(rng, (*batch, n_rows, 2 * n_cols), dtype)[::-1, ..., ::-1, ::2]
    return whole_numbers(rng, (*batch, n_rows, n_cols), dtype)


LAYOUTS = ["plain", "shared", "transposed", "strided"]


@dtypes
@pytest.mark.parametrize("b_layout", LAYOUTS)
def test_every_tiny_right_factor(rng, dtype, b_layout):
    for n_rows, n_inner, n_cols in itertools.product((1, 3, 9), range(1, 7), range(1, 7)):
        a = whole_numbers(rng, (150, n_rows, n_inner), dtype)
        check(a, laid_out(rng, (150,), n_inner, n_cols, dtype, b_layout))


@pytest.mark.parametrize("a_layout", LAYOUTS)
@pytest.mark.parametrize("b_layout", LAYOUTS)
@given(
    dtype=st.sampled_from(DTYPES),
    sizes=st.tuples(*[st.integers(1, 4) | st.integers(1, 40)] * 3),
    count=st.integers(1, 70),
)
def test_layouts(a_layout, b_layout, dtype, sizes, count):
    rng = np.random.default_rng(count)
    check(
        laid_out(rng, (2, count), *sizes[:2], dtype, a_layout),
        laid_out(rng, (count,), *sizes[1:], dtype, b_layout),
    )


@dtypes
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((30011, 2, 2), (30011, 2, 2)),
        ((9001, 3, 3), (9001, 3, 1)),
        ((9001, 4, 4), (4,)),
        ((300, 170), (170, 200)),
        ((2, 1, 260, 260), (2, 260, 260)),
        ((3, 1, 190, 185), (2, 185, 200)),
        ((5000, 3), (3, 3)),
        ((3, 5000), (5000, 2)),
        ((70000,), (70000,)),
        ((3, 0), (0, 4)),
    ],
)
def test_long_batches_and_large_products(rng, dtype, a, b):
    check(whole_numbers(rng, a, dtype), whole_numbers(rng, b, dtype))


@dtypes
@pytest.mark.parametrize("n", [2, 3, 9, 200])
def test_nan_and_overflow_stay_in_their_matrix(rng, dtype, n):
    a = whole_numbers(rng, (20 if n < 100 else 4, n, n), dtype)
    clean = a @ a
    a[1, 0, 0], a[2] = np.nan, np.finfo(dtype).max
    result = ad.matmul(a, a)
    assert np.isnan(result[1, 0]).all()
    assert np.isposinf(result[2].real).all()
    assert_array_equal(result[1, 1:, 1:], clean[1, 1:, 1:])
    assert_array_equal(np.delete(result, [1, 2], 0), np.delete(clean, [1, 2], 0))


@implementations
class TestFaultsOfTheOriginal:
    def test_every_batch_axis_broadcasts(self, matmul, rng):
        for a, b in [((1, 3, 4), (5, 4, 2)), ((2, 1, 3, 3, 4), (1, 2, 3, 4, 2))]:
            check(whole_numbers(rng, a, "f8"), whole_numbers(rng, b, "f8"), matmul)

    def test_every_batch_axis_is_checked(self, matmul):
        with pytest.raises(ValueError, match="do not broadcast") as error:
            matmul(np.ones((2, 2, 3, 3, 4)), np.ones((3, 3, 4, 2)))
        assert str(error.value).splitlines()[1:5] == [
            "  a: (2, 2, 3, 3, 4)",
            "         ^",
            "  b:    (3, 3, 4, 2)",
            "         ^",
        ]

    def test_two_vectors_give_a_scalar(self, matmul):
        assert matmul(np.ones(3), np.ones(3)).shape == ()


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [((), (2,), "scalar"), ((2, 3), (4, 2), "3 columns and b has 4 rows"), ((2,), (3,), "inner")],
)
def test_bad_shapes(a, b, message):
    with pytest.raises(ValueError, match=message):
        ad.matmul(np.ones(a), np.ones(b))


@dtypes
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("m", "n"), [(1, 1), (5, 1), (1, 2), (3, 11)])
def test_a_sum_in_halves_takes_every_term_once(rng, dtype, layout, m, n):
    for k in (65, 128, 129, 257, 385, 513, 1025, 3001):
        check(laid_out(rng, (7,), m, k, dtype, layout), laid_out(rng, (2, 7), k, n, dtype, layout))


@pytest.mark.parametrize("dtype", ["longdouble", "clongdouble"])
def test_longdouble_keeps_its_digits(dtype):
    epsilon = np.finfo(dtype).eps
    a, b = np.array([[[1, epsilon]]] * 3, dtype), np.ones(2)
    expected = np.full((3, 1), 1 + epsilon, dtype)
    assert_array_equal(ad.matmul(a, b), expected, strict=True)
    assert_array_equal(ad.matmul(b.tolist(), a.mT), expected, strict=True)
    for right in (b, [1, 1]):
        assert_array_equal(ad.matmul(a, right, out=np.empty_like(expected)), expected)
    assert ad.matmul(b, b, out=np.empty((), dtype)) == 2
    with pytest.raises(TypeError, match="longdouble"):  # a Tensor could not hold the result
        ad.matmul(ad.asarray(b), a.mT)
