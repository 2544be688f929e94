"""Shape, Indexer and TensorProperties, and views on every device against NumPy's."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyadept as ad
from tests.tensor_helpers import assert_same, numpy_view, shapes, view_steps


def test_shape_is_an_immutable_tuple():
    shape = ad.Shape(2, 3, 4)
    assert (shape.rank, shape.numel, shape.dim(-1)) == (3, 24, 4)
    assert {shape: "found"}[2, 3, 4] == "found"
    assert shape.add_dim(-1) == (2, 3, 4, 1)
    assert shape.remove_dim(1) == (2, 4)
    assert ad.Shape().numel == 1
    assert ad.Shape(2**20, 2**20, 2**30).numel == 2**70
    assert type(pickle.loads(pickle.dumps(shape))) is ad.Shape
    with pytest.raises(AttributeError):
        shape.rank = 2


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: ad.Shape(2, -1), ValueError),
        (lambda: ad.Shape(2.0), TypeError),
        (lambda: ad.Shape(2).dim(1), IndexError),
        (lambda: ad.BatchIterator([]), ValueError),
        (lambda: ad.BatchIterator([ad.Indexer((2, 2))], core_rank=-1), ValueError),
        (lambda: ad.for_each_slice(print), ValueError),
        (lambda: ad.Indexer((2, 3), (1,)), ValueError),
        (lambda: ad.Indexer((2, 3)).idxravel((2, 0)), IndexError),
        (lambda: ad.Indexer((2, 3)).idxravel((0,)), IndexError),
        (lambda: ad.Indexer((2,), (2,)).idxunravel(1), IndexError),
        (lambda: ad.Indexer((2, 3))[0, 0, 0], IndexError),
        (lambda: ad.Indexer((2, 3))[..., ...], IndexError),
        (lambda: ad.Indexer((2, 3))[True], IndexError),
        (lambda: ad.Indexer((2, 3))[[0, 1]], IndexError),
        (lambda: ad.Indexer((2, 3))[-3], IndexError),
        (lambda: ad.Indexer((2, 3)).permute((0, 0)), ValueError),
        (lambda: ad.Indexer((2, 3)).permute((0,)), ValueError),
        (lambda: ad.Indexer((2, 3)).reshape((4, -1)), ad.ShapeError),
        (lambda: ad.Indexer((2, 3)).reshape((-1, -1, 6)), ad.ShapeError),
        (lambda: ad.Indexer((0,)).reshape((0, -1)), ad.ShapeError),
        (lambda: ad.Indexer((2, 3)).broadcast_to((2, 4)), ad.ShapeError),
    ],
)
def test_bad_input_is_refused(make, error):
    with pytest.raises(error):
        make()


def test_mT_exchanges_the_last_two_axes():
    assert ad.Indexer((5, 2, 3), (6, -3, 1), 3).mT == ad.Indexer((5, 3, 2), (6, 1, -3), 3)


def test_properties_describe_a_tensor():
    properties = ad.zeros((2, 3), dtype=ad.float32).properties
    assert properties == ad.TensorProperties(ad.Shape(2, 3), "cpu", ad.float32)
    assert properties.nbytes == 24


def assert_describes(indexer, array, storage):
    assert indexer.shape == array.shape
    if array.size:
        assert indexer.offset * 8 == array.ctypes.data - storage.ctypes.data
        for size, ours, theirs in zip(array.shape, indexer.strides, array.strides, strict=True):
            assert size == 1 or ours * 8 == theirs  # one element has no spacing to compare


@settings(max_examples=300)
@given(shapes, st.data())
def test_chains_of_views_match_numpy(cuda, shape, data):
    storage = np.arange(math.prod(shape), dtype=np.int64)
    array = storage.reshape(shape)
    tensors = [ad.asarray(array).impl, ad.asarray(array, device=cuda).impl]
    for _ in range(4):
        kind, argument = data.draw(view_steps(array.shape))
        view = numpy_view(array, kind, argument)
        if view is None:
            for tensor in tensors:
                assert_same(ad.Tensor(tensor.reshape(argument)), array.reshape(argument))
                with pytest.raises(ValueError, match="copy"):
                    tensor.reshape(argument, copy=False)
            continue
        array = view
        tensors = [getattr(tensor, kind)(argument) for tensor in tensors]
        for tensor in tensors:
            assert_describes(tensor.indexer, array, storage)
            assert_same(ad.Tensor(tensor), array)
            assert_same(ad.Tensor(tensor.view(tensor.indexer)), array)
    indexer = tensors[1].indexer
    for coords, place in list(np.ndenumerate(array))[:20]:  # each element holds its own offset
        assert indexer.idxravel(coords) == place
        assert array[indexer.idxunravel(place)] == place


@given(st.lists(st.tuples(st.integers(1, 3), st.integers(-6, 6)), max_size=3), st.integers(-3, 14))
def test_a_hand_made_indexer_is_taken_exactly_if_it_stays_inside(axes, offset):
    indexer = ad.Indexer([size for size, _ in axes], [stride for _, stride in axes], offset)
    places = np.array([indexer.idxravel(coords) for coords in np.ndindex(indexer.shape)])
    part = ad.arange(12)[7:3:-2]  # the storage is still all twelve
    if places.min() >= 0 and places.max() < 12:
        assert_same(part.view(indexer), places.reshape(indexer.shape))
    else:
        with pytest.raises(ValueError, match="outside a storage of 12"):
            part.view(indexer)


@pytest.mark.parametrize("stride", [2**61, 2**64, -(2**63)])
def test_strides_that_would_wrap_around_are_refused(stride):
    with pytest.raises(ValueError, match="outside"):
        ad.arange(4).view(ad.Indexer((9,), (stride,)))


def test_an_empty_storage_has_no_elements_to_view():
    with pytest.raises(ValueError, match="outside"):
        ad.zeros((0, 3)).view(ad.Indexer(()))


def test_a_view_cannot_write_where_the_array_may_not():
    frozen = np.zeros(3)
    frozen.flags.writeable = False
    beside_pointers = np.zeros(3, dtype=[("x", float), ("name", object)])["x"]
    for array in (frozen, beside_pointers):
        with pytest.raises(ValueError, match="read-only"):
            ad.asarray(array).view(ad.Indexer((2,)))[1] = 1.0


def test_a_damaged_indexer_pickle_is_refused():
    data = pickle.dumps(ad.Indexer((2, 3), (3, 1)), protocol=0)
    assert pickle.loads(data) == ad.Indexer((2, 3))
    with pytest.raises(ValueError, match="one stride"):
        pickle.loads(data.replace(b"I1\n", b""))
    with pytest.raises(ValueError, match="outside"):
        ad.zeros(6).view(pickle.loads(data.replace(b"I1\n", b"I1000\n")))


@pytest.mark.parametrize("protocol", range(2, 6))
def test_a_tensor_pickle_that_claims_more_elements_is_refused(protocol):
    data = pickle.dumps(ad.zeros((7, 9)), protocol)
    assert data.count(b"K\x07K\x09") == 1
    with pytest.raises(ValueError, match="size"):
        pickle.loads(data.replace(b"K\x07K\x09", b"K\x77K\x09"))


def test_properties_take_plain_values_and_check_them():
    properties = ad.TensorProperties([2, 3], "cpu", "float32")
    assert (properties.shape.rank, properties.dtype.itemsize, properties.nbytes) == (2, 4, 24)
    assert pickle.loads(pickle.dumps(properties)) == properties
    with pytest.raises(ValueError, match="no device"):
        ad.TensorProperties((2, 3), "gpu", "float32")


@pytest.mark.parametrize("convert", [np.array, ad.asarray])
def test_arrays_give_sizes(convert):
    assert (ad.Shape(convert(3)), ad.Shape(convert([3, 4]))) == ((3,), (3, 4))
