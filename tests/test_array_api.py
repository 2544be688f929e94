"""The array API functions against NumPy's, which follow the same standard."""

import inspect
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import pyadept as ad
from pyadept.ops import elementwise
from tests.tensor_helpers import assert_same

UFUNCS = [name for name in vars(elementwise) if isinstance(getattr(np, name, None), np.ufunc)]

CALLS = """
arange(1, 9, 2); linspace(0, 1, 4, endpoint=False); eye(2, 3, k=1); full((2,), 1j); ones(2)
zeros((2, 0)); zeros_like(i); ones_like(x); full_like(i, 2); meshgrid(v, i, indexing="ij")
tril(x, k=-1); triu(x, k=1); astype(x, xp.int8); real(z); imag(z); round(x); clip(x, -0.5, v)
sum(x, axis=(0, 2), keepdims=True); prod(i, dtype=xp.float32); max(x, axis=1); min(x); mean(x)
var(x, axis=0, correction=1); std(x, correction=1); all(x > 0, axis=1); any(x > 0, axis=1)
count_nonzero(i, axis=0); cumulative_sum(x, axis=1, include_initial=True); cumulative_prod(v)
diff(v, n=2, prepend=v, append=v); argmax(x, axis=1); argmin(x); nonzero(x > 0); where(x > 0, x, 0)
searchsorted(i, 1, side="right", sorter=xp.argsort(i)); take(x, i, axis=1); sort(x, axis=1)
take_along_axis(v, i, axis=0); argsort(x, axis=0); unique_all(i); unique_counts(i); isin(i, 2)
unique_inverse(i); unique_values(i); reshape(x.mT, (6, -1)); permute_dims(x, (2, 0, 1))
moveaxis(x, (0, 1), (-1, 0)); expand_dims(x, (0, -2)); squeeze(x[:1], 0); flip(x); flip(x, axis=-1)
unstack(x, axis=1); broadcast_to(v, (2, 3)); broadcast_arrays(x, v); matrix_transpose(x)
concat([x, x], axis=1); concat([x, v], axis=None); stack([v, i], axis=-1); repeat(v, i)
tile(v, (2, 1)); roll(x, (1, 2), axis=(1, 2)); tensordot(x, x[0], axes=1); vecdot(z, x)
linalg.cholesky(spd, upper=True); linalg.qr(x); linalg.svd(x); linalg.svdvals(x); linalg.eigh(spd)
linalg.eigvalsh(spd); linalg.eig(z); linalg.eigvals(z); linalg.det(x); linalg.slogdet(x)
linalg.pinv(x, rtol=0.3); linalg.matrix_rank(x, rtol=0.3); linalg.outer(v, i)
linalg.cross(x, v); linalg.matrix_power(x, -2); linalg.diagonal(x, offset=1); linalg.trace(x)
linalg.vector_norm(x, axis=(1, 2), ord=1); linalg.matrix_norm(x, ord=2, keepdims=True)
"""


OWN_KERNELS = tuple(
    f"linalg.{name}"
    for name in ("cholesky", "qr", "svd", "eigh", "eigvalsh", "det", "slogdet", "pinv", "matrix_")
)


@pytest.mark.parametrize("call", CALLS.strip().replace("\n", "; ").split("; "))
def test_a_function_matches_numpy(call, rng):
    x = rng.normal(size=(2, 3, 3))
    arrays = {"x": x, "v": x[0, 0], "z": x + 1j * x.mT, "i": np.array([2, 0, 2]), "spd": x @ x.mT}
    tensors = {name: ad.asarray(array) for name, array in arrays.items()}
    ours, theirs = eval(f"xp.{call}", {"xp": ad}, tensors), eval(f"xp.{call}", {"xp": np}, arrays)
    assert getattr(ours, "_fields", None) == getattr(theirs, "_fields", None)
    pairs = zip(ours, theirs, strict=True) if isinstance(theirs, tuple) else [(ours, theirs)]
    for tensor, expected in pairs:
        if call.startswith(OWN_KERNELS):  # these round differently, and choose their own signs
            part = abs if call.startswith(("linalg.svd(", "linalg.eigh(")) else np.asarray
            assert type(tensor) is ad.Tensor
            assert_allclose(part(tensor.numpy()), part(expected), rtol=1e-9, strict=True)
        else:
            assert_same(tensor, expected)


@pytest.mark.parametrize("name", UFUNCS)
def test_an_elementwise_function_matches_numpy(name):
    ufunc = getattr(np, name)
    a = np.array([1, 2, 5]) if "bitwise" in name else np.array([-0.5, 0.25, 2.0], np.float32)
    operands = [a, a[::-1, None]][: ufunc.nin]
    with np.errstate(invalid="ignore"):
        assert_same(getattr(ad, name)(*map(ad.asarray, operands)), ufunc(*operands))


@pytest.mark.parametrize("module", [ad, ad.linalg, ad.random])
def test_every_function_has_its_name_a_docstring_and_types(module):
    for name in module.__all__:
        function = getattr(module, name)
        if inspect.isfunction(function):
            signature = inspect.signature(function)
            assert function.__name__ == name
            assert function.__doc__
            assert signature.return_annotation is not signature.empty
            assert all(x.annotation is not x.empty for x in signature.parameters.values())
            assert pickle.loads(pickle.dumps(function)) is function


@given(st.lists(st.sampled_from([-1.0, -0.0, 0.0, 2.0]), max_size=40), st.booleans())
def test_sorting_is_stable_in_both_directions(values, descending):
    order = sorted(range(len(values)), key=values.__getitem__, reverse=descending)
    x = ad.asarray(values, dtype=ad.float64)
    assert ad.argsort(x, descending=descending).tolist() == order
    assert str(ad.sort(x, descending=descending).tolist()) == str([values[k] for k in order])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, about the degrees of freedom
@pytest.mark.parametrize("spread", [ad.var, ad.std])
def test_a_spread_with_no_degrees_of_freedom_is_nan(spread):
    x = ad.asarray([[1, 2, 4], [0, 3, 9]], ad.float32)
    assert_same(spread(x, axis=0, correction=2), np.full(3, np.nan, "f4"))
    assert_same(spread(x, correction=6.5, keepdims=True), np.full((1, 1), np.nan, "f4"))
    assert ad.isfinite(spread(x, axis=1, correction=2.5)).all()


def test_eigenvalues_are_complex_even_when_they_are_real():
    assert ad.linalg.eigvals(ad.eye(2, dtype=ad.float32)).dtype == ad.complex64


def test_results_that_equal_the_operand_are_still_copies():
    x = ad.eye(2, dtype=ad.int64)
    for result in (
        ad.round(x),
        ad.linalg.matrix_power(x, 1),
        ad.clip(x),
        ad.astype(x, x.dtype),
        +x,
        ad.diff(x, n=0),
    ):
        assert not np.shares_memory(result, x)


def test_the_namespace_is_found_from_a_tensor():
    x = ad.ones(1)
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2025.12") is ad
    with pytest.raises(ValueError, match="1999"):
        x.__array_namespace__(api_version="1999.12")


@pytest.mark.parametrize("draw", [ad.random.normal, ad.random.uniform])
def test_a_seed_repeats_and_a_generator_moves_on(draw, rng):
    assert draw(4, seed=1).tolist() == draw(4, seed=1).tolist() != draw(4, seed=2).tolist()
    assert draw(4, seed=rng).tolist() != draw(4, seed=rng).tolist()
    assert draw((2, 3), dtype=ad.float32).properties == ((2, 3), "cpu", ad.float32)
    assert draw().shape == ()
    with pytest.raises(TypeError, match="int64"):
        draw(2, dtype=ad.int64)


@pytest.mark.parametrize("dtype", [ad.float64, ad.complex64])
def test_normal_has_the_moments_asked_for(dtype):
    x = ad.random.normal(40_000, mean=3, std=2, seed=0, dtype=dtype)
    assert abs(x.mean().item() - 3) < 0.05
    assert abs(x.std().item() - 2) < 0.05


def test_rounding_never_takes_uniform_to_its_upper_bound():
    assert ad.random.uniform(100_000, seed=0, dtype="float16").max().item() < 1
