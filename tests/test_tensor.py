"""Tensor's construction, operators, indexing and conversions, on the CPU and with CUDA."""

import copy
import operator
import pickle
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as hnp

import pyadept as ad
from tests.tensor_helpers import assert_same

BINARY = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "and_",
    "or_",
    "xor",
    "lshift",
    "rshift",
    "matmul",
]
COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]


@pytest.fixture
def make(device):
    return partial(ad.asarray, device=device)


def test_construction():
    assert_same(ad.Tensor([[1, 2]]), [[1, 2]])
    assert_same(ad.Tensor(2.5, "float32"), np.float32(2.5))
    assert_same(ad.asarray([ad.asarray(1.0), ad.asarray(2.0)]), [1.0, 2.0])
    assert ad.asarray([2**64 - 1, 1], dtype=ad.uint64).tolist() == [2**64 - 1, 1]
    assert ad.asarray(np.ones(2, np.longdouble), dtype=ad.float64).dtype == ad.float64


def test_creation_gives_only_types_that_a_tensor_can_hold():
    assert ad.zeros(2, dtype=">f8").dtype == ad.float64
    with pytest.raises(TypeError, match="object"):
        ad.zeros(2, dtype=object)


def test_memory_is_shared_unless_a_copy_is_asked_for():
    array = np.arange(6.0).reshape(2, 3).T
    x = ad.asarray(array, copy=False)
    assert ad.asarray(x) is x
    for shared in (x, ad.Tensor(array), ad.from_dlpack(array), x.numpy(), np.from_dlpack(x)):
        assert np.shares_memory(np.asarray(shared), array)
    copies = (ad.asarray(array, copy=True), ad.asarray(x, copy=True), ad.from_dlpack(x, copy=True))
    for separate in (*copies, np.array(x), x.copy(), copy.copy(x), copy.deepcopy(x)):
        assert not np.shares_memory(np.asarray(separate), array)
        np.testing.assert_array_equal(separate, array)


@pytest.mark.parametrize(
    "array", [np.arange(3, dtype=">f8"), np.ones(3, dtype=[("x", "f8"), ("flag", "u1")])["x"]]
)
def test_a_layout_that_no_indexer_describes_is_copied(array):
    assert_same(ad.asarray(array), array.astype(np.float64))
    assert ad.asarray(array).indexer == ad.Indexer((3,))
    with pytest.raises(ValueError, match="copy=False"):
        ad.asarray(array, copy=False)


@pytest.mark.parametrize("source", [[1], np.ones(2, "f4"), ad.ones(2, dtype=ad.float32)])
def test_copy_false_refuses_a_conversion(source):
    with pytest.raises(ValueError, match="copy"):
        ad.asarray(source, dtype=ad.float64, copy=False)


@pytest.mark.parametrize(
    "bad", [["a"], [None], np.ones(1, np.longdouble), np.ma.masked_array([1.0], [True])]
)
def test_what_is_not_plain_numbers_is_refused(bad):
    x = ad.ones(1)
    for attempt in (ad.asarray, ad.sin, ad.sum, x.__add__, x.__iadd__, x.__matmul__):
        with pytest.raises(TypeError):
            attempt(bad)
    with pytest.raises(TypeError):
        x[:] = bad
    assert x.tolist() == [1.0]


@pytest.mark.parametrize("name", BINARY + COMPARISONS)
def test_operators_match_numpy_for_every_kind_of_operand(name):
    function = getattr(operator, name)
    a, b = np.array([[5, 2], [3, 7]]), np.array([2, 3])
    x, y = ad.asarray(a), ad.asarray(b)
    for left, right in [(x, y), (x, b), (a, y), (x, b.tolist()), (a.tolist(), y)]:
        assert_same(function(left, right), function(a, b))
    if name != "matmul":
        for number in (3, np.int8(3)):
            assert_same(function(x, number), function(a, number))
            assert_same(function(number, x), function(number, a))


@pytest.mark.parametrize("name", BINARY)
def test_in_place_operators_write_through_a_view(name):
    function = getattr(operator, "i" + name.rstrip("_"))
    expected = np.arange(1, 7, dtype=float if name == "truediv" else int).reshape(2, 3)
    x = ad.asarray(expected, copy=True)
    view = x[:, 1:]
    assert function(view, view.T) is view
    function(expected[:, 1:], expected[:, 1:].T.copy())
    assert_same(x, expected)


def test_a_python_number_takes_the_tensors_precision(make):
    x = make(np.ones(2, np.float32))
    assert (x * 2.0).dtype == (2 - x).dtype == ad.float32
    assert (x * 1j).dtype == ad.complex64
    assert (x * np.float64(2)).dtype == (np.float64(2) * x).dtype == ad.float64


def test_an_in_place_operation_that_fails_halfway_is_not_applied_twice():
    array = np.array([2, 3])
    tensor = ad.asarray(array, copy=True)
    for x in (array, tensor):
        with pytest.raises(ValueError, match="negative"):
            x **= np.array([2, -1])
    assert_same(tensor, array)


def test_a_refused_in_place_operation_changes_nothing():
    x = ad.asarray([1, 2])
    with pytest.raises(TypeError):
        x += 0.5
    with pytest.raises(ad.ShapeError):
        x += ad.ones((3, 2), dtype=ad.int64)
    assert x.tolist() == [1, 2]


@pytest.mark.parametrize(
    "attempt",
    [
        lambda x: x + x.T,
        lambda x: np.ones(2) + x,
        lambda x: ad.maximum(x, x.T),
        lambda x: x @ x,
        lambda x: ad.broadcast_to(x, (2, 4)),
        lambda x: ad.broadcast_to(x, (3,)),
        lambda x: x.reshape(4, -1),
        lambda x: ad.squeeze(x, 0),
    ],
)
def test_shape_errors_show_the_shape(attempt):
    with pytest.raises(ad.ShapeError, match=r"\(2, 3\)"):
        attempt(ad.ones((2, 3)))


def test_unrelated_objects_are_left_to_python():
    x = ad.ones(2)
    assert (x == "text") is False
    with pytest.raises(TypeError, match="unsupported operand"):
        x + None
    with pytest.raises(TypeError, match="unhashable"):
        hash(x)


def test_masks_and_index_tensors():
    a = np.arange(12).reshape(3, 4)
    x = ad.asarray(a, copy=True)
    assert_same(x[x > 8], a[a > 8])
    assert_same(x[ad.asarray([2, 0]), 1:], a[[2, 0], 1:])
    assert_same(x[ad.asarray(1), ad.asarray(2) :], a[1, 2:])
    assert ad.zeros((0, 3))[ad.zeros((0, 3), dtype=ad.bool)].shape == (0,)
    assert (11 in x, x[0, 1] in x, 12 in x, None in x) == (True, True, False, False)
    x[x % 2 == 0] = -1
    assert_same(x, np.where(a % 2, a, -1))


def test_assignment_broadcasts_casts_and_may_overlap(make):
    x = make(np.zeros((2, 3)))
    x[0] = 1
    x[1] = make(np.array([4, 5, 6]))
    x[:, ::-1] = x
    element = x[0, 0, ...]
    element += np.float32(2)
    assert x.tolist() == [[3, 1, 1], [6, 5, 4]]
    x[0, 0], x[1, 2] = x[1, 2], x[0, 0]
    assert x.tolist() == [[4, 1, 1], [6, 5, 3]]


def test_a_number_that_does_not_fit_is_not_wrapped_around():
    x = ad.zeros(2, dtype=ad.int8)
    for value in (300, [1, 300], np.int64(300)):
        with pytest.raises(OverflowError):
            x[:] = value
    assert x.tolist() == [0, 0]


def test_python_values(make):
    x = make(np.array([[1, 2], [3, 4]]))
    assert (len(x), x.size, x.ndim, x.nbytes) == (2, 4, 2, 32)
    assert [row.tolist() for row in x] == x.tolist() == [[1, 2], [3, 4]]
    assert (int(x[0, 1]), float(x[1, 0]), complex(x[0, 0]), x[1:, 1:].item()) == (2, 3.0, 1, 4)
    assert "abc"[x[0, 1]] == "c"
    assert (f"{x[0, 1]:.2f}", round(x[0, 0] / 3, 2)) == ("2.00", 0.33)
    for attempt in (len, iter):
        with pytest.raises(TypeError):
            attempt(x[0, 0])
    with pytest.raises(TypeError):
        float(x[0])
    with pytest.raises(TypeError):
        operator.index(make(np.array(True)))
    with pytest.raises(ValueError, match="any"):
        bool(x)


@pytest.mark.parametrize(
    "name", ["sum", "prod", "mean", "std", "var", "min", "max", "argmin", "argmax", "all", "any"]
)
def test_reduction_methods(name, rng):
    a = rng.normal(size=(3, 4))
    assert_same(getattr(ad.asarray(a), name)(), getattr(a, name)())
    assert_same(getattr(ad.asarray(a), name)(1, keepdims=True), getattr(a, name)(1, keepdims=True))


@given(hnp.arrays(hnp.floating_dtypes(), hnp.array_shapes(min_dims=0, min_side=0)))
def test_pickle_keeps_the_values_and_names_no_internals(array):
    data = pickle.dumps(ad.asarray(array.T))
    assert_same(pickle.loads(data), array.T.astype(array.dtype.newbyteorder("=")))
    assert b"backends" not in data


def test_a_pickled_slice_leaves_the_rest_of_its_storage_behind():
    assert len(pickle.dumps(ad.zeros(100_000)[:2])) < 400


def test_ordinary_work_runs_with_cuda(cuda, rng):
    def work(xp, x):
        y = xp.reshape(xp.flip(x, axis=0).mT, (2, -1)) @ xp.broadcast_to(x[0, 0, :1], (12, 2))
        z = xp.squeeze(xp.moveaxis(xp.expand_dims(-xp.conj(y), axis=1), 1, 0), 0)
        z *= 2
        return xp.astype((1 - z) / (z + 3j), xp.complex64)

    a = rng.integers(1, 9, size=(2, 3, 4)) * (1 + 1j)
    result = work(ad, ad.asarray(a, device=cuda))
    assert result.device == "cuda"
    assert_same(result.to_device("cpu"), work(np, a))
    assert repr(ad.asarray([1, 2], device=cuda)) == "Tensor([1, 2], device='cuda')"
    assert pickle.loads(pickle.dumps(result)).properties == result.properties


@pytest.mark.parametrize(
    "attempt",
    [np.asarray, np.sin, np.sum, ad.sum, ad.sort, ad.linalg.trace, ad.Tensor.numpy, ad.Tensor.max],
)
def test_nothing_falls_back_to_the_host(cuda, attempt):
    with pytest.raises(TypeError, match=r"on cuda.*to_device"):
        attempt(ad.asarray(np.eye(2), device=cuda))


@pytest.mark.parametrize("host", [ad.ones(2), np.ones(2), [1.0, 1.0]])
def test_devices_do_not_mix(cuda, host):
    x = ad.asarray(np.ones(2), device=cuda)
    for function in (operator.add, operator.matmul):
        for operands in ((x, host), (host, x)):
            with pytest.raises(ValueError, match="different devices"):
                function(*operands)
    with pytest.raises(ValueError, match="different devices"):
        x[:] = host


def test_an_unknown_device_is_refused():
    with pytest.raises(ValueError, match="no device 'tpu'"):
        ad.zeros(2, device="tpu")


def test_arguments_go_by_position_as_in_numpy():
    x = ad.asarray([[1, 2], [3, 4]], ad.int8)
    assert x.dtype == ad.int8
    assert_same(x.sum(0, np.float32), np.float32([4, 6]))


@pytest.mark.parametrize("axes", [(), (None,), (1, 2, 0), ([1, 2, 0],), (np.argsort([2, 0, 1]),)])
def test_transpose_takes_its_axes_in_all_of_numpy_s_forms(make, axes):
    array = np.arange(24.0).reshape(2, 3, 4)
    assert make(array).transpose(*axes).tolist() == array.transpose(*axes).tolist()


def test_unstack_gives_views_even_of_single_elements():
    x = ad.zeros(2)
    ad.unstack(x)[1][...] = 5
    assert x.tolist() == [0, 5]


def test_a_symbol_is_no_operand():
    env = ad.ShapeEnv()
    with pytest.raises(TypeError, match=r"float\(x\)"):
        ad.ones(2) * env.float("t", hint=2.0)
    assert not env.guards


@pytest.mark.parametrize("order", "CFAK")
def test_ravel_and_flatten_take_all_of_numpy_s_orders_on_the_cpu(order):
    a = np.arange(24).reshape(2, 3, 4)
    for array in (a.T, a.transpose(1, 0, 2)):
        assert_same(ad.asarray(array).ravel(order), array.ravel(order))
        assert_same(ad.asarray(array).flatten(order), array.flatten(order))


def test_a_diagonal_is_read_only_on_the_cpu():
    with pytest.raises(ValueError, match="read-only"):
        ad.eye(2).diagonal()[0] = 5


def test_round():
    x = ad.asarray([0.5, 1.5, 26.125])
    assert_same(x.round(), [0.0, 2.0, 26.0])
    assert_same(x.round(-1), [0.0, 0.0, 30.0])
    assert_same(x[2].round(decimals=2), 26.12)
    assert x.round(1, out=x) is x
    assert_same(x, [0.5, 1.5, 26.1])


@pytest.mark.parametrize(
    "call",
    ["einsum('ij->j', x)", "kron(x, x)", "diag(x)", "block([x, x])", "allclose(x, x)", "cbrt(x)"],
)
def test_a_missing_function_points_to_numpy_s_which_works(call):
    a = np.arange(4.0).reshape(2, 2)
    with pytest.raises(AttributeError, match=rf"Use numpy\.{call.partition('(')[0]}\b"):
        eval(f"ad.{call}", {"ad": ad, "x": a})
    result, expected = (eval(f"np.{call}", {"np": np, "x": x}) for x in (ad.asarray(a), a))
    np.testing.assert_array_equal(result, expected)
    assert type(result) is (bool if "allclose" in call else ad.Tensor)


@pytest.mark.parametrize("name", ["identity", "fft", "isnat", "float_", "__wrapped__", "nonsense"])
def test_other_missing_names_get_the_plain_error(name):
    with pytest.raises(AttributeError, match=f"has no attribute '{name}'$"):
        getattr(ad, name)
