"""The products, diagonals and norms that take axes give NumPy's results in every kind of array."""

import itertools

import dask
import dask.array as da
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import pyadept as ad

#: x and y have shape (2, 3, 3), and v has shape (3,).
CALLS = [
    "vecdot(x, y)",
    "vecdot(v, y, axis=-1)",
    "vecdot(x, y[0], axis=-2)",
    "tensordot(x, y[0])",
    "tensordot(x, y, axes=([-1, 0], [1, -3]))",
    "tensordot(v, x, axes=0)",
    "outer(v, y[0, 0, 1:])",
    "cross(x, v)",
    "cross(x, y[0], axis=-2)",
    "matrix_transpose(x[:, 1:])",
    "diagonal(x, offset=-1)",
    "trace(x, offset=1)",
    "vector_norm(x)",
    "vector_norm(x, axis=1, ord=1)",
    "vector_norm(x, axis=(-1, 0), ord=0, keepdims=True)",
    "vector_norm(x, axis=(1, 2), ord=float('inf'))",
    "vector_norm(v[0])",
    "vector_norm(x[:0], axis=1, ord=float('-inf'))",
]

KINDS = {
    np.ndarray: np.asarray,
    ad.Tensor: ad.asarray,
    torch.Tensor: torch.from_numpy,
    da.Array: lambda x: da.from_array(x, chunks=2),
    jax.Array: jnp.asarray,
}

calls = pytest.mark.parametrize("call", CALLS)
kinds = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__module__)


@pytest.fixture(autouse=True)
def double_precision_in_jax():
    with jax.enable_x64(True):
        yield


def as_function(call, linalg=ad.linalg):
    return eval(f"lambda x, y, v: linalg.{call}", {"linalg": linalg})


def operands(rng, dtypes):
    """Whole numbers, so that sums are exact in any order, and large enough to overflow int8."""
    drawn = [rng.integers(0, 20, (2, *shape)) for shape in [(2, 3, 3), (2, 3, 3), (3,)]]
    return [
        (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)
        for (real, imag), dtype in zip(drawn, dtypes, strict=True)
    ]


def refuse_to_compute(*args, **options):
    pytest.fail("A Dask array was computed.")


def check(kind, function, arguments, expected):
    with dask.config.set(scheduler=refuse_to_compute):
        result = function(*arguments)
    assert isinstance(result, type(expected) if kind is np.ndarray else kind)
    if kind is da.Array:
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        result = result.compute(scheduler="sync")
    assert_allclose(np.asarray(result), expected, rtol=1e-6, strict=True)


@calls
@kinds
@pytest.mark.parametrize("dtypes", [("c16", "f4", "i2"), ("i1", "i1", "u1"), ("u4", "?", "f4")])
def test_a_kind_comes_back_with_numpy_s_values_and_type(rng, call, kind, dtypes):
    arrays = operands(rng, dtypes)
    expected = as_function(call, np.linalg)(*arrays)
    check(kind, as_function(call), map(KINDS[kind], arrays), expected)


@kinds
@pytest.mark.parametrize("name", ["vecdot", "outer", "cross"])
def test_lists_and_ndarrays_of_any_layout_mix_with_a_kind(kind, name):
    v, w = np.array([1, 2, 4], "f4"), np.array([5, 3, 7], ">f8")[::-1]
    w.flags.writeable = False
    ours, numpy_s = getattr(ad.linalg, name), getattr(np.linalg, name)
    check(kind, ours, (KINDS[kind](v), w), numpy_s(v, w))
    check(kind, ours, ([1j, 2, 3], KINDS[kind](v)), numpy_s([1j, 2, 3], v))


@given(data=st.data(), offset=st.integers(-7, 7))
def test_a_diagonal_crosses_uneven_dask_blocks(data, offset):
    sizes = st.lists(st.integers(1, 3), min_size=1, max_size=3).map(tuple)
    chunks = data.draw(st.tuples(sizes, sizes, sizes))
    shape = tuple(map(sum, chunks))
    x = np.arange(np.prod(shape)).reshape(shape)
    result = ad.linalg.diagonal(da.from_array(x, chunks), offset=offset)
    assert_array_equal(result.compute(scheduler="sync"), np.linalg.diagonal(x, offset=offset))


@calls
def test_pytorch_differentiates_and_compiles(rng, call):
    tensors = [torch.tensor(x + 1, requires_grad=True) for x in operands(rng, ["f8"] * 3)]
    function = as_function(call)
    compiled = torch.compile(function, backend="eager", fullgraph=True)
    assert torch.equal(compiled(*tensors), function(*tensors))
    if "ord=" not in call:  # the other norms have corners
        assert torch.autograd.gradcheck(function, tensors, fast_mode=True)


def test_jax_traces_and_keeps_its_default_precision():
    def energy(v):
        return ad.linalg.trace(ad.linalg.outer(v, v)) + ad.vecdot([1.0, 2.0], v)

    with jax.enable_x64(False):
        gradients = jax.jit(jax.vmap(jax.grad(energy)))(jnp.eye(2))
    assert_array_equal(np.asarray(gradients), np.float32([[3, 2], [1, 4]]), strict=True)


@pytest.mark.parametrize("kind", [torch.Tensor, da.Array, jax.Array])
def test_the_largest_entry_of_an_empty_vector_is_zero(kind):
    x = KINDS[kind](np.ones((3, 0)))
    check(kind, lambda x: ad.linalg.vector_norm(x, axis=1, ord=np.inf), [x], np.zeros(3))


def test_trace_takes_numpy_s_types_and_the_library_s_own():
    for dtype in (np.float64, "f8", torch.float64):
        assert ad.linalg.trace(torch.eye(2), dtype=dtype).dtype == torch.float64


@kinds
@pytest.mark.parametrize(
    "call",
    [
        "vecdot(x, v[:1])",
        "vecdot(x, y[0, :2])",
        "vecdot(x, v, axis=-2)",
        "tensordot(x, y[:1], axes=1)",
        "tensordot(x, y, axes=([1, 2], [1]))",
        "outer(x[0], v)",
        "cross(x[..., :2], v[:2])",
        "cross(x, y[0, :2])",
        "matrix_transpose(v)",
        "diagonal(v)",
        "trace(v)",
        "vector_norm(x, axis=(0, -3))",
        "vector_norm(x, axis=3)",
    ],
)
def test_shapes_that_numpy_refuses_are_refused(rng, kind, call):
    with pytest.raises((ValueError, IndexError)):
        as_function(call)(*map(KINDS[kind], operands(rng, ["f8"] * 3)))


@kinds
@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (np.ma.masked_equal([1, 0], 0), "mask"),
        ([np.ma.masked_equal([1, 0], 0)], "mask"),
        (scipy.sparse.eye_array(2), "dense"),
        (["1", "2"], "numbers"),
        (np.ones(2, object), "numbers"),
        ([torch.ones(2)], "stack"),
    ],
)
def test_operands_that_matrix_functions_refuse_are_refused(kind, bad, reason):
    with pytest.raises(TypeError, match=reason):
        ad.linalg.vecdot(KINDS[kind](np.ones(2)), bad)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (da.ma.masked_equal(da.eye(2), 0), "mask"),
        (torch.eye(2).to_sparse(), "dense"),
        (torch.eye(2, dtype=torch.bfloat16), "bfloat16"),
        (jnp.eye(2, dtype=jnp.bfloat16), "bfloat16"),
    ],
)
def test_other_libraries_unusual_arrays_are_refused(bad, reason):
    with pytest.raises(TypeError, match=reason):
        ad.linalg.trace(bad)


def test_kinds_do_not_mix():
    for first, second in itertools.permutations([*KINDS.values()][1:], 2):
        with pytest.raises(TypeError, match="no one kind"):
            ad.linalg.outer(first(np.ones(2)), second(np.ones(2)))


@pytest.mark.parametrize("name", ["matmul", "matrix_transpose", "tensordot", "vecdot"])
def test_the_top_level_has_the_same_functions(name):
    assert getattr(ad, name) is getattr(ad.linalg, name)


@kinds
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("ord", [2, 3, -1, 400])
def test_a_norm_that_is_in_range_is_found(kind, dtype, ord):
    limits = np.finfo(dtype)
    # JAX takes subnormal numbers for zero.
    smallest = limits.tiny * 4 if kind is jax.Array else limits.tiny / 64
    sizes = np.array([limits.max / 5.5, limits.max**0.6, 1, limits.tiny**0.6, smallest, 0])
    x = (sizes[:, None] * [3, -4j if "complex" in dtype else -4]).astype(dtype)
    expected = sizes * 4 * (1 + 0.75**ord) ** (1 / ord)
    with np.errstate(divide="ignore"):  # NumPy warns of zero to a negative power
        found = np.asarray(ad.linalg.vector_norm(KINDS[kind](x), axis=1, ord=ord))
    assert found.dtype == limits.dtype
    assert_allclose(found, expected, rtol=4 * limits.eps, atol=float(limits.smallest_subnormal))
    frobenius = np.asarray(ad.linalg.matrix_norm(KINDS[kind](x[:, None])))
    assert_allclose(frobenius, 5 * sizes, rtol=4 * limits.eps)


@pytest.mark.parametrize("norm", [ad.linalg.vector_norm, ad.linalg.matrix_norm])
@pytest.mark.parametrize("size", [1e-250, 1, 1e250])
def test_a_norm_has_the_same_gradient_at_any_scale(norm, size):
    x = np.array([[3.0, 0.0, -4.0]]) * size
    tracked = torch.tensor(x, requires_grad=True)
    norm(tracked).backward()
    for gradient in (tracked.grad, jax.jit(jax.grad(norm))(x)):
        assert_allclose(gradient, [[0.6, 0, -0.8]], rtol=1e-15)
