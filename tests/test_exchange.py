"""Awkward arrays on their way in and out: reversed, oddly contained, oddly typed, of many axes."""

from collections import UserList, deque, namedtuple
from types import SimpleNamespace

import dask.array as da
import ml_dtypes
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

import pyadept as ad
from pyadept import linalg
from tests.tensor_helpers import assert_same, shapes

A = np.array([[4.0, 1.0], [2.0, 3.0]])

TO_PYTORCH = [
    torch.tensor,
    torch.as_tensor,
    torch.from_dlpack,
    lambda x: torch.from_dlpack(x, copy=True),
    lambda x: torch.from_dlpack(x.__dlpack__()),
    torch.zeros(1, dtype=torch.float64).new_tensor,
]


@pytest.mark.parametrize("take", TO_PYTORCH)
@given(shape=shapes, data=st.data())
def test_pytorch_takes_every_view(take, shape, data):
    array = np.arange(float(np.prod(shape))).reshape(shape)
    key = data.draw(st.tuples(*map(st.slices, shape)))
    flips = data.draw(hnp.valid_tuple_axes(len(shape)))
    theirs = take(ad.flip(ad.asarray(array)[(*key, ...)], axis=flips))
    assert_array_equal(theirs.numpy(), np.flip(array[(*key, ...)], flips), strict=True)


@pytest.mark.parametrize("dtype", [None, torch.float32])
def test_pytorch_cannot_mistake_a_tensor_for_bytes(dtype):
    with pytest.raises(RuntimeError, match="buffer"):
        torch.asarray(ad.asarray(A), dtype=dtype)


def test_only_a_view_that_runs_backwards_is_copied():
    x = ad.zeros((2, 3))
    torch.from_dlpack(x[::-1])[...] = 1
    torch.from_dlpack(x[:1][::-1, ::2], copy=False)[...] = 2
    assert x.tolist() == [[2, 0, 2], [0, 0, 0]]
    assert torch.from_dlpack(x[::-1, :0], copy=False).shape == (2, 0)
    with pytest.raises(BufferError, match="copy=False"):
        torch.from_dlpack(x[::-1], copy=False)


def test_a_read_only_reversed_view_is_exported():
    x = ad.broadcast_to(ad.asarray(A[0])[::-1], (2, 2))
    assert torch.tensor(x).tolist() == [[1, 4], [1, 4]]


def producer(export, device=(1, 0)):
    return SimpleNamespace(__dlpack__=export, __dlpack_device__=lambda: device)


@pytest.mark.parametrize("take", [ad.from_dlpack, ad.asarray])
@pytest.mark.parametrize("copy", [None, False, True])
@pytest.mark.parametrize(("device", "dl_device"), [(None, None), ("cpu", (1, 0))])
def test_the_producer_is_asked_for_the_device_and_the_copy(take, copy, device, dl_device):
    requests = []

    def export(**options):
        requests.append((options["dl_device"], options["copy"]))
        return A.__dlpack__(**options)

    x = take(producer(export), device=device, copy=copy)
    assert requests == [(dl_device, copy)]
    assert_same(x, A)
    assert np.shares_memory(x, A) == (not copy)


def test_an_array_comes_from_a_device_that_only_its_producer_knows():
    def export(dl_device=None, **options):
        if dl_device != (1, 0) or options["copy"] is False:
            raise BufferError("out of reach")
        return A.__dlpack__(**options)

    on_rocm = producer(export, device=(10, 0))
    assert_same(ad.from_dlpack(on_rocm, device="cpu"), A)
    with pytest.raises(BufferError, match="out of reach"):
        ad.from_dlpack(on_rocm, device="cpu", copy=False)


@pytest.mark.parametrize("copy", [None, False, True])
def test_a_producer_that_takes_no_keywords(copy):
    x = ad.from_dlpack(producer(lambda stream=None: A.__dlpack__()), device="cpu", copy=copy)
    assert_same(x, A)
    assert np.shares_memory(x, A) == (not copy)


def test_a_copy_is_writable_even_from_an_unversioned_capsule():
    x = ad.from_dlpack(producer(lambda copy, **_: A.__dlpack__(copy=copy)), copy=True)
    x[0, 0] = 0
    assert (x[0, 0].item(), A[0, 0]) == (0, 4)


class Items:
    """A sequence that does not say so."""

    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index]


def object_array(items):
    return np.fromiter(items, object)


SEQUENCES = [deque, UserList, namedtuple("Pair", "a b")._make, type("List", (list,), {})]


@pytest.mark.parametrize("container", [*SEQUENCES, Items, object_array])
@pytest.mark.parametrize("join", [np.stack, np.concatenate, np.hstack, np.column_stack, ad.stack])
def test_tensors_are_joined_from_any_sequence(join, container):
    expected = np.asarray(join([A, 2 * A]))
    assert_same(join(container([ad.asarray(A), 2 * A])), expected)


def test_a_deque_beside_other_tensors():
    x, out = ad.asarray(A), ad.zeros((4, 2))
    assert np.concatenate(deque([x, x]), out=out) is out
    assert_same(out, np.concatenate([A, A]))
    assert_same(np.select(deque([x > 2]), deque([x])), np.select([A > 2], [A]))
    assert_same(np.ones(2, like=x), np.ones(2))


@pytest.mark.parametrize("container", SEQUENCES)
def test_any_sequence_is_an_operand_as_a_list_is(container):
    x = ad.asarray(A, copy=True)
    assert_same(x == container([4.0, 3.0]), np.equal(A, [4.0, 3.0]))
    assert_same(x @ container([1.0, 2.0]), A @ [1.0, 2.0])
    with pytest.raises(TypeError, match="mask"):
        ad.expm(container([np.ma.masked_array(A, A > 2)] * 2))
    with pytest.raises(TypeError, match="their own stack"):
        ad.expm([container([torch.tensor(A)] * 2)])


FOREIGN_TYPES = ["float8_e5m2", "float8_e4m3fn", "float4_e2m1fn", "bfloat16", "int4"]
USES = [
    ad.expm,
    ad.asarray,
    ad.sin,
    lambda x: ad.expm(A, x[0]),
    lambda x: ad.expm(A, out=x),
    lambda x: ad.expm(da.from_array(x)),
    lambda x: ad.matmul(A, x),
    lambda x: ad.matmul(torch.tensor(A), x),
    lambda x: linalg.solve(ad.asarray(A), x),
    lambda x: ad.asarray(A) + x,
    lambda x: ad.asarray(A) * x[0, 0],
    lambda x: ad.asarray(A).astype(x.dtype),
    lambda x: ad.zeros(2, dtype=x.dtype),
    lambda x: ad.explain(ad.expm, x),
]


@pytest.mark.parametrize("name", FOREIGN_TYPES)
def test_a_type_that_numpy_lacks_is_refused_by_name(name):
    x = A.astype(getattr(ml_dtypes, name))
    for use in USES:
        with pytest.raises(TypeError, match=f"holds {name}"):
            use(x)
    assert_same(ad.asarray(x, dtype=float), A)


@pytest.mark.parametrize("rank", [35, 64])
@pytest.mark.parametrize(
    "function",
    [
        ad.expm,
        lambda a: ad.expm(a, np.ones(a.shape[:-2], np.float16)),
        lambda a: ad.expm(a, out=np.empty(a.shape, complex)),
        lambda a: ad.expm(da.from_array(a)).compute(),
        lambda a: ad.explain(ad.expm, a, ad.ShapeEnv().float("t", 1.0)).result,
        lambda a: ad.matmul(a, A),
        lambda a: linalg.solve(a, [1, 2]),
        lambda a: linalg.expm_frechet(a, a)[1],
        linalg.expm_cond,
    ],
)
def test_a_cast_with_as_many_axes_as_numpy_allows(rng, function, rank):
    stack = rng.integers(0, 3, (2, 3, 2, 2)) + 5 * np.eye(2, dtype=int)
    result = function(stack.reshape(2, *[1] * (rank - 4), 3, 2, 2))
    assert result.shape[: rank - 2] == (2, *[1] * (rank - 4), 3)
    assert_array_equal(result.squeeze(), function(stack))


def test_a_large_tensor_of_64_axes_prints():
    text = str(ad.arange(2000).reshape(*[1] * 63, 2000))
    assert text.strip("[]").split() == ["0", "1", "2", "...", "1997", "1998", "1999"]
