"""What goes in comes out, for every matrix function; and files stream through without a copy."""

import importlib.util
import itertools
import subprocess
import sys
import tracemalloc

import dask.array as da
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import pyadept as ad
from pyadept import linalg
from pyadept.interop.import_hooks import after_import
from tests.operations import OPERATIONS, several

KINDS = {ad.Tensor: ad.asarray, torch.Tensor: torch.from_numpy, da.Array: da.from_array}

rows = pytest.mark.parametrize("row", OPERATIONS.values(), ids=OPERATIONS)


class OtherArray:
    """Stands for every other library that NumPy can read."""

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


def test_every_matrix_function_has_a_row():
    def runs_an_operation(function):
        return "call" in getattr(getattr(function, "__code__", None), "co_names", ())

    names = {name for name in linalg.__all__ if runs_an_operation(getattr(linalg, name))}
    assert {"expm", "lstsq"} <= names <= OPERATIONS.keys()


@rows
@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__module__)
def test_a_kind_comes_back_out(rng, row, kind):
    arrays = row.operands(rng, [(4,)] * 2, m=4, n=3, k=2)
    expected = several(row.function(*arrays))
    for chosen in [range(len(arrays)), *([k] for k in range(len(arrays)))]:
        operands = [KINDS[kind](x) if k in chosen else x for k, x in enumerate(arrays)]
        for result, plain in zip(several(row.function(*operands)), expected, strict=True):
            assert type(result) is kind
            assert_array_equal(np.asarray(result), plain, strict=True)


@pytest.mark.parametrize("name", [name for name, row in OPERATIONS.items() if len(row.cores) > 1])
def test_kinds_do_not_mix(rng, name):
    a, *between, b = OPERATIONS[name].operands(rng, [(4,)] * 2, m=4, n=3, k=2)
    for first, second in itertools.permutations(KINDS.values(), 2):
        with pytest.raises(TypeError, match="no one kind"):
            OPERATIONS[name].function(first(a), *between, second(b))


@pytest.mark.filterwarnings("ignore:the matrix subclass")
@pytest.mark.parametrize(
    "convert", [np.ndarray.tolist, np.matrix, OtherArray, memoryview, pd.DataFrame]
)
def test_other_array_likes_give_an_ndarray(rng, convert):
    a = rng.standard_normal((3, 3))
    assert type(ad.expm(convert(a), 2)) is np.ndarray
    assert_array_equal(ad.expm(convert(a), 2), ad.expm(a, np.array(2.0)))


@pytest.mark.parametrize("convert", [torch.tensor, jnp.asarray, da.asarray])
def test_a_list_does_not_hide_an_array_that_numpy_would_flatten(convert):
    with pytest.raises(TypeError, match="stack"):
        ad.expm([[0.0, 1.0], [2.0, convert(3.0)]])
    with pytest.raises(TypeError, match="stack"):
        ad.expm(convert([[1.0]]), (convert(1.0),))


@pytest.mark.parametrize(
    ("columns", "dtype"),
    [
        ("Float64 Float64", "f8"),
        ("Float32 Float32", "f4"),
        ("Int64 Int64", "i8"),
        ("Int8 float32", "f4"),
        ("boolean boolean", "?"),
    ],
)
def test_a_nullable_frame_is_numbers(columns, dtype):
    a = np.array([[1, 1], [0, 1]], dtype)
    frame = pd.DataFrame(a).astype(dict(enumerate(columns.split())))
    assert_array_equal(ad.expm(frame), ad.expm(a), strict=True)
    assert_array_equal(ad.matmul(frame, frame[0]), a @ a[:, 0], strict=True)
    assert_array_equal(ad.matmul(ad.asarray(frame), frame), a @ a)


@pytest.mark.parametrize("dtype", ["Float64", "Int64", "boolean"])
def test_a_missing_entry_is_nan(dtype):
    frame = pd.DataFrame([[1, None], [0, 1]], dtype=dtype)
    assert_array_equal(ad.matmul(frame, [1, 1]), [np.nan, 1])
    assert_array_equal(ad.matmul(np.ones((1, 2)), frame[1]), [np.nan])


def test_a_frame_with_text_is_refused():
    with pytest.raises(TypeError, match="holds object"):
        ad.expm(pd.DataFrame({"a": [1, 2], "b": ["3", "4"]}).convert_dtypes())


def test_subclasses_keep_their_kind():
    assert ad.expm(torch.nn.Parameter(torch.eye(2))).requires_grad


def test_out_is_returned_and_counts_as_an_operand():
    for convert in (ad.asarray, torch.from_numpy):
        for a, out in itertools.permutations([convert(np.zeros((2, 2))), np.zeros((2, 2))]):
            assert ad.expm(a * 0, out=out) is out
            assert_array_equal(np.asarray(out), np.eye(2))
    with pytest.raises(TypeError, match="no one kind"):
        ad.expm(torch.eye(2), out=ad.eye(2))
    with pytest.raises(TypeError, match="out must be"):
        ad.expm(torch.eye(1), out=[[0.0]])


def test_the_optional_libraries_stay_unloaded():
    script = (
        "import sys, pyadept as ad; ad.expm([[1]], 2); ad.expm(ad.eye(2));"
        "assert not {'torch', 'jax', 'dask', 'pandas', 'xarray'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_hook_runs_once_its_module_is_imported(tmp_path, monkeypatch):
    (tmp_path / "awaited.py").write_text("value = 7")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])
    seen = []
    after_import("awaited", lambda module: seen.append(module.value))
    assert importlib.util.find_spec("awaited") and not seen
    module = importlib.reload(importlib.import_module("awaited"))
    after_import("awaited", seen.append)
    assert seen == [7, sys.modules.pop("awaited")]
    assert type(module.__loader__) is importlib.machinery.SourceFileLoader


@pytest.mark.parametrize(("stored", "written"), [("f8", "f8"), (">f8", "f4"), ("f8", None)])
@pytest.mark.parametrize("function", [ad.expm, lambda a, **out: ad.matmul(a, a, **out)])
def test_memory_mapped_files_stream(rng, tmp_path, function, stored, written):
    """`written` is None to overwrite the input."""
    block = rng.standard_normal((1000, 8, 8))
    a = np.memmap(tmp_path / "a", stored, "w+", shape=(100, *block.shape))
    a[:] = block
    out = a
    if written:
        a = np.memmap(tmp_path / "a", stored, "r", shape=a.shape)
        out = np.memmap(tmp_path / "out", written, "w+", shape=a.shape)
    tracemalloc.start()
    result = function(a, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result is out
    assert peak < a.nbytes / 4
    expected = function(block).astype(out.dtype)
    assert_allclose(out[::33], np.broadcast_to(expected, out[::33].shape), rtol=1e-12)


@pytest.mark.parametrize("nest", [lambda x: x, lambda x: [x], lambda x: ([np.eye(2)], (x,))])
def test_a_mask_is_never_dropped(nest):
    with pytest.raises(TypeError, match="mask"):
        ad.expm(nest(np.ma.masked_equal(np.eye(2), 0)))
