"""cumulative_matmul against a Python loop. Signed permutations make every product exact."""

import tracemalloc
from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import broadcastable_shapes
from numpy.testing import assert_array_equal

from pyadept import reference
from pyadept.backends.cpu import chain
from pyadept.linalg import cumulative_matmul
from tests.oracles import DTYPES


def signed_permutations(rng, batch, n, dtype):
    units = [1, -1, 1j] if np.dtype(dtype).kind == "c" else [1, -1]
    matrices = np.eye(n)[np.argsort(rng.random((*batch, n)))]
    return (matrices * rng.choice(units, (*batch, n, 1))).astype(dtype)


def looped(a, axis=-3, side="left"):
    step = (lambda total, new: new @ total) if side == "left" else np.matmul
    return np.stack(list(accumulate(np.moveaxis(a, axis, 0), step)), axis)


def moved(a, state, axis=-3, side="left"):
    """The states of a loop, stacked with the chain axis as far from the end as it is in `a`."""
    states = []
    for factor in np.moveaxis(a, axis, 0):
        state = factor @ state if side == "left" else state @ factor
        states.append(state)
    return np.stack(states, axis % a.ndim - a.ndim)


@given(
    dtype=st.sampled_from([*DTYPES, "i8", ">f8"]),
    batch=st.lists(st.integers(1, 5), min_size=1, max_size=3),
    n=st.integers(1, 5) | st.integers(1, 40),
    side=st.sampled_from(["left", "right"]),
    transposed=st.booleans(),
    data=st.data(),
)
def test_against_a_loop(dtype, batch, n, side, transposed, data):
    a = signed_permutations(np.random.default_rng(n), batch, n, dtype)
    a = a.mT[::-1] if transposed else a
    axis = data.draw(st.integers(0, len(batch) - 1)) - data.draw(st.sampled_from([0, a.ndim]))
    assert_array_equal(cumulative_matmul(a, axis=axis, side=side), looped(a, axis, side))


@pytest.mark.parametrize(("batch", "n"), [((7, 3001), 4), ((3001, 7), 3), ((4,), 170)])
def test_long_chains_on_many_threads_and_large_factors(rng, n_threads, batch, n):
    n_threads(3)
    a = signed_permutations(rng, batch, n, "c16")
    assert_array_equal(cumulative_matmul(a), looped(a), strict=True)


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_broadcast_factor_gives_its_powers(side):
    a = np.broadcast_to(np.array([[1.0, 0.0], [1.0, 1.0]]).T, (50, 2, 2))
    assert_array_equal(cumulative_matmul(a, side=side)[:, 0, 1], np.arange(1, 51))


@pytest.mark.parametrize("shape", [(0, 2, 2), (3, 0, 2, 2), (0, 3, 2, 2), (3, 0, 0)])
def test_empty(shape):
    assert cumulative_matmul(np.ones(shape)).shape == shape


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((2, 2), {}, "not a batch axis"),
        ((3, 2, 2), {"axis": -1}, "not a batch axis"),
        ((3, 2, 2), {"axis": 1}, "not a batch axis"),
        ((3, 2, 4), {}, "square"),
        ((3, 2, 2), {"side": "top"}, "'left' or 'right'"),
    ],
)
def test_bad_input(shape, options, message):
    with pytest.raises(ValueError, match=message):
        cumulative_matmul(np.ones(shape), **options)


@settings(max_examples=200)
@given(
    dtypes=st.tuples(*[st.sampled_from([*DTYPES, "i2", ">f8"])] * 2),
    batch=st.lists(st.integers(1, 5), min_size=1, max_size=3),
    n=st.integers(1, 5) | st.integers(1, 40),
    k=st.integers(0, 1) | st.integers(0, 20),
    side=st.sampled_from(["left", "right"]),
    transposed=st.booleans(),
    data=st.data(),
)
def test_a_state_against_a_loop(dtypes, batch, n, k, side, transposed, data):
    rng = np.random.default_rng(n)
    a = signed_permutations(rng, batch, n, dtypes[0])
    a = a.mT[::-1] if transposed else a
    axis = data.draw(st.integers(0, len(batch) - 1)) - data.draw(st.sampled_from([0, a.ndim]))
    others = data.draw(broadcastable_shapes(np.moveaxis(a, axis, 0).shape[1:-2], max_dims=3))
    state = rng.integers(-9, 9, (*others, n, k)).astype(dtypes[1])
    state = state if side == "left" else state.mT
    result = cumulative_matmul(a, axis=axis, side=side, initial=state)
    assert_array_equal(result, moved(a, state, axis, side), strict=True)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(("n", "order"), [(3, "C"), (3, "F"), (150, "C"), (300, "C")])
def test_a_vector_stays_a_vector(rng, axis, side, n, order):
    a, vector = signed_permutations(rng, (2, 3), n, "f8").copy(order), rng.random(n)
    state = vector[:, None] if side == "left" else vector[None]
    expected = moved(a, state, axis, side).reshape(2, 3, n)
    assert_array_equal(cumulative_matmul(a, axis=axis, side=side, initial=vector), expected)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
@pytest.mark.parametrize(("n", "k"), [(32, 2), (37, 3), (64, 4), (43, 7), (128, 8), (127, 4)])
def test_a_state_of_a_few_columns(rng, dtype, n, k):
    unit = 1j if np.dtype(dtype).kind == "c" else 1
    a, state = (
        (rng.integers(-2, 3, shape) + unit * rng.integers(-2, 3, shape)).astype(dtype)
        for shape in ((2, 2, n, n), (2, n, k))
    )
    expected = np.stack([a[0] @ state, a[1] @ (a[0] @ state)])
    assert_array_equal(cumulative_matmul(a, axis=0, initial=state), expected, strict=True)


@pytest.mark.parametrize(("batch", "axis"), [((40, 1009), 0), ((1009, 40), 1), ((40, 1), 0)])
def test_many_states_on_many_threads(rng, n_threads, batch, axis):
    n_threads(3)
    a, state = signed_permutations(rng, batch, 3, "f8"), rng.random((1009, 3, 1))
    assert_array_equal(cumulative_matmul(a, axis=axis, initial=state), moved(a, state, axis))


@pytest.mark.parametrize("n_matrices", [1, 3, 15])
def test_factors_are_cast_in_chunks_that_may_cut_a_chain(rng, monkeypatch, n_matrices):
    monkeypatch.setattr(chain, "CHUNK_BYTES", n_matrices * 4 * 4 * 8)
    a, state = signed_permutations(rng, (3, 1, 7), 4, "f4"), rng.random((3, 2, 4, 2))
    assert_array_equal(cumulative_matmul(a, initial=state), moved(a, state), strict=True)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_long_chain_is_neither_expanded_nor_cast_whole(dtype):
    a = np.broadcast_to(np.roll(np.eye(32, dtype=dtype), 1, axis=0), (20_001, 32, 32))
    tracemalloc.start()
    states = cumulative_matmul(a, initial=np.arange(32.0))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_array_equal(states[-1], np.roll(np.arange(32), 20_001))
    assert peak - states.nbytes < 10e6


@pytest.mark.parametrize("running", [cumulative_matmul, reference.cumulative_matmul])
def test_a_chain_too_short_for_a_product_comes_back_as_it_is(running):
    one_factor = np.array([[[np.inf, 1], [0, 1]]])  # a product with the identity would give NaN
    for a in (one_factor, one_factor[:0]):
        assert_array_equal(running(a), a, strict=True)


@pytest.mark.parametrize("state_shape", [None, (3,), (2, 1, 3, 2)])
def test_the_reference_agrees(rng, state_shape):
    a, state = rng.integers(-3, 3, (2, 4, 3, 3)), state_shape and rng.integers(-3, 3, state_shape)
    expected = reference.cumulative_matmul(a, initial=state)
    assert_array_equal(cumulative_matmul(a, initial=state), expected, strict=True)


@pytest.mark.parametrize("shape", [(0, 2, 2), (3, 0, 2, 2), (0, 3, 2, 2), (3, 0, 0)])
def test_a_state_on_empty_axes(shape):
    assert cumulative_matmul(np.ones(shape), initial=np.ones(shape[-1])).shape == shape[:-1]


@pytest.mark.parametrize(
    ("shape", "side", "message"),
    [
        ((), "left", "a vector of 2 entries"),
        ((3,), "left", "a vector of 2 entries"),
        ((4, 2), "left", "that many rows"),
        ((2, 4), "right", "that many columns"),
        ((5, 2, 1), "left", "do not broadcast"),
    ],
)
def test_a_bad_state(shape, side, message):
    with pytest.raises(ValueError, match=message):
        cumulative_matmul(np.ones((4, 5, 2, 2)), side=side, initial=np.ones(shape))
