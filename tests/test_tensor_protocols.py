"""A Tensor in the hands of NumPy and the other libraries that people already use."""

import json
import operator
import os
import subprocess
import sys

import dask.array as da
import einops.array_api
import numpy as np
import pytest
import scipy.special
import torch
from matplotlib.figure import Figure

import pyadept as ad
from tests.tensor_helpers import assert_same

A = np.array([[4.0, 1.0], [2.0, 3.0]])


def test_ufuncs_and_their_methods_return_tensors():
    x = ad.asarray(A)
    assert_same(np.sin(x), np.sin(A))
    assert_same(np.add.reduce(x, axis=None), 10.0)
    assert_same(np.multiply.outer(x, A), np.multiply.outer(A, A))
    assert_same(scipy.special.expit(x), scipy.special.expit(A))
    assert_same(np.divmod(x, 3)[1], A % 3)


def test_out_and_where():
    x, out, array = ad.asarray(A), ad.zeros((2, 2)), A.copy()
    assert np.add(x, 1, out=out, where=x > 2) is out
    assert out.tolist() == [[5, 0], [0, 4]]
    assert np.divmod(x, 3, out=(None, out))[1] is out
    assert np.cumsum(x, axis=0, out=out) is out
    assert np.matmul(x, x, out=out) is out
    assert_same(out, A @ A)
    array += x
    assert type(array) is np.ndarray
    np.testing.assert_array_equal(array, 2 * A)


def test_numpy_functions_return_tensors_in_their_usual_containers():
    x = ad.asarray(A)
    assert_same(np.concatenate([x, A]), np.concatenate([A, A]))
    assert_same(np.linalg.qr(x).R, np.linalg.qr(A).R)
    assert_same(np.split(x, 2)[1], A[1:])
    assert_same(np.einsum("ii", x), 7.0)
    assert np.shape(x) == (2, 2)
    assert np.allclose(x, A) is True


@pytest.mark.parametrize("function", [np.matmul, np.linalg.matmul])
def test_products_reach_the_backend(cuda, function):
    x = ad.asarray(A, device=cuda)  # which NumPy itself cannot read
    result = function(x, x[0])
    assert result.device == "cuda"
    np.testing.assert_allclose(result.tolist(), function(A, A[0]), rtol=1e-15)


def test_the_buffer_protocol_shares_memory():
    x = ad.zeros((2, 3))
    memoryview(x.T)[2, 1] = 5.0
    assert x[1, 2].item() == 5.0
    assert np.frombuffer(memoryview(x))[-1] == 5.0
    with pytest.raises(BufferError, match=r"memoryview\(x\)"):
        np.frombuffer(x)


def test_numpys_solve_on_tensors_is_ours(rng):
    a, b = rng.normal(size=(2, 50, 9, 9))
    ours = ad.linalg.solve(a, b)
    assert not np.array_equal(ours, np.linalg.solve(a, b))  # the two round differently
    assert_same(np.linalg.solve(ad.asarray(a), b), ours)


def test_an_object_with_nothing_but_dlpack_is_shared():
    class Exporter:
        __dlpack__, __dlpack_device__ = A.__dlpack__, A.__dlpack_device__

    assert np.shares_memory(ad.asarray(Exporter()), A)


def test_pytorch_shares_memory_both_ways():
    x, theirs = ad.zeros((2, 3)), torch.zeros(2, 3)
    torch.from_dlpack(x.T)[2, 1] = 5
    ad.from_dlpack(theirs.T)[2, 1] = 5
    ad.asarray(theirs, copy=False)[0, 0] = 1
    assert x.tolist() == [[0, 0, 0], [0, 0, 5]]
    assert theirs.tolist() == [[1, 0, 0], [0, 0, 5]]


@pytest.mark.parametrize("take", [ad.asarray, ad.from_dlpack])
def test_what_pytorch_keeps_outside_memory_is_not_lost(take):
    conjugate = torch.tensor([1 + 2j]).conj()
    for lazy in (conjugate, conjugate.imag):
        assert take(lazy).tolist() == lazy.tolist()
        with pytest.raises(ValueError, match="copy=False"):
            take(lazy, copy=False)
    with pytest.raises((RuntimeError, BufferError), match="detach"):
        take(torch.ones(1, requires_grad=True))


@pytest.mark.parametrize("foreign", [torch.tensor(A), da.from_array(A)])
@pytest.mark.parametrize(
    "function",
    [operator.add, operator.eq, operator.matmul, operator.imul, ad.add, ad.isin, np.add],
)
def test_other_libraries_arrays_do_not_mix(function, foreign):
    with pytest.raises(TypeError, match=r"ad\.asarray"):
        function(ad.asarray(A, copy=True), foreign)


@pytest.mark.parametrize("function", [operator.add, operator.mul, operator.eq, operator.matmul])
def test_pytorch_on_the_left_does_not_mix_either(function):
    with pytest.raises(TypeError):
        function(torch.tensor(A), ad.asarray(A))


def test_dask_keeps_tensors_as_its_chunks():
    assert_same((da.from_array(ad.asarray(A), chunks=1) + 1).sum(axis=0).compute(), A.sum(0) + 2)


def test_einops():
    a = np.arange(24.0).reshape(2, 3, 4)
    assert_same(einops.array_api.rearrange(ad.asarray(a), "b i j -> j (b i)"), a.reshape(6, 4).T)
    assert_same(einops.array_api.reduce(ad.asarray(a), "b i j -> i", "max"), a.max((0, 2)))


def test_matplotlib():
    axes = Figure().subplots()
    t = ad.linspace(0, 1, 3)
    (line,) = axes.plot(t, t**2)
    image = axes.imshow(ad.asarray(A))
    axes.scatter(t, t, c=t)
    counts, _, _ = axes.hist(t, bins=2)
    axes.figure.draw_without_rendering()
    assert line.get_xydata().tolist() == [[0, 0], [0.5, 0.25], [1, 1]]
    assert image.get_array().tolist() == A.tolist()
    assert counts.tolist() == [1, 2]


SCIPY_AND_SKLEARN = """
import json, numpy as np, pyadept as ad, scipy.special, scipy.stats, sklearn
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

sklearn.set_config(array_api_dispatch=True)
jobs = [
    lambda x, y: scipy.special.softmax(x, axis=1),
    lambda x, y: scipy.stats.zscore(x),
    lambda x, y: PCA(2, svd_solver="full").fit(x).transform(x),
    lambda x, y: LinearDiscriminantAnalysis().fit(x, y).predict_proba(x),
]
x, y = np.random.default_rng(0).normal(size=(30, 4)), np.arange(30) % 3
results = [(job(ad.asarray(x), ad.asarray(y)), job(x, y)) for job in jobs]
print(json.dumps([[type(a).__name__, a.tolist(), b.tolist()] for a, b in results]))
"""


def test_scipy_and_scikit_learn_keep_tensors():
    # SciPy reads its switch once, on import, so this needs a process of its own.
    output = subprocess.check_output(
        [sys.executable, "-c", SCIPY_AND_SKLEARN], env={**os.environ, "SCIPY_ARRAY_API": "1"}
    )
    for kind, ours, theirs in json.loads(output):
        assert kind == "Tensor"
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-13)
