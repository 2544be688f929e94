"""Sharing device memory by DLPack and by __cuda_array_interface__."""

import ctypes
import gc
from collections import deque
from threading import Thread
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyadept as ad
from tests.cuda.fixtures import needs_hardware
from tests.oracles import DTYPES, random_stack


def by_dlpack(x):
    """Another library's array, which speaks only DLPack."""
    return SimpleNamespace(__dlpack__=x.__dlpack__, __dlpack_device__=x.__dlpack_device__)


def by_interface(x, **changes):
    """Another library's array, which speaks only the CUDA array interface."""
    return SimpleNamespace(owner=x, __cuda_array_interface__=x.__cuda_array_interface__ | changes)


def host(x):
    return x.to_device("cpu").numpy()


@pytest.mark.parametrize("protocol", [by_dlpack, by_interface])
@pytest.mark.parametrize("dtype", [*DTYPES, "int32"])
@pytest.mark.parametrize("key", [np.s_[...], np.s_[1:, ::2], np.s_[1, 2, 3, ...], np.s_[:0]])
def test_memory_is_shared(cuda, rng, protocol, dtype, key):
    values = random_stack(rng, (3, 4, 5), dtype)
    ours = ad.asarray(values, device=cuda)
    imported = ad.asarray(protocol(ours[key]), copy=False)
    assert (imported.device, imported.dtype) == ("cuda", dtype)
    assert_array_equal(host(imported), values[key], strict=True)
    imported[...] = values[key] = 7
    assert_array_equal(host(ours), values)


def test_a_reversed_view_is_shared_by_the_interface_and_copied_by_dlpack(cuda):
    x = ad.asarray([1.0, 2.0, 3.0], device=cuda)
    shared, copied = ad.asarray(by_interface(x[::-1])), ad.from_dlpack(by_dlpack(x[::-1]))
    x[0] = 0
    assert (shared.tolist(), copied.tolist()) == ([3, 2, 0], [3, 2, 1])
    with pytest.raises(BufferError, match="copy=False"):
        x[::-1].__dlpack__(copy=False)


def test_a_producer_on_the_gpu_is_asked_for_the_device_and_the_copy(cuda):
    x, requests = ad.asarray([1.0, 2.0], device=cuda), []

    def export(**options):
        requests.append((options.get("dl_device"), options.get("copy")))
        return x.__dlpack__(**options)

    producer = SimpleNamespace(__dlpack__=export, __dlpack_device__=x.__dlpack_device__)
    moved = ad.from_dlpack(producer, device="cpu")
    copied = ad.from_dlpack(producer, copy=True)
    shared = ad.from_dlpack(producer, device=cuda, copy=False)
    x[0] = 0
    assert requests == [((1, 0), None), (None, True), ((2, 0), False)]
    assert [y.device for y in (moved, copied, shared)] == ["cpu", "cuda", "cuda"]
    assert [y.tolist() for y in (moved, copied, shared)] == [[1, 2], [1, 2], [0, 2]]
    with pytest.raises(ValueError, match="Another device"):
        ad.from_dlpack(producer, device="cpu", copy=False)


def test_a_producer_on_the_host_reaches_the_gpu(cuda):
    half = by_dlpack(np.ones(2, np.float16))
    for x in (ad.from_dlpack(np.ones(2), device=cuda), ad.asarray(half, "float32", cuda)):
        assert (x.device, x.tolist()) == ("cuda", [1, 1])


def test_numpy_cannot_read_the_gpu_through_a_deque(cuda):
    with pytest.raises(TypeError, match="on the CPU"):
        np.stack(deque([ad.asarray([1.0], device=cuda)]))


def test_version_2_of_the_interface(cuda):
    older = by_interface(ad.asarray([1.0, 2.0], device=cuda), version=2)
    del older.__cuda_array_interface__["stream"]
    assert ad.asarray(older).tolist() == [1, 2]


def test_the_capsule_of_an_empty_view_names_the_gpu(cuda):
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    contents = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
    x = ad.asarray(np.ones((0, 3, 3)), device=cuda)
    for view in (x[:, 2], ad.asarray(by_interface(x))):
        capsule = view.__dlpack__()
        # A DLTensor starts with its address, and then has its device as two ints.
        device = (ctypes.c_int * 2).from_address(contents(capsule, b"dltensor") + 8)
        assert tuple(device) == view.__dlpack_device__()


def test_numpy_gets_a_copy_only_by_asking_for_the_host(cuda):
    x = ad.asarray([1.0, 2.0], device=cuda)
    assert np.from_dlpack(x, device="cpu").tolist() == [1, 2]
    with pytest.raises(BufferError, match="copied to the host"):
        np.from_dlpack(x, device="cpu", copy=False)


def test_two_imports_of_one_array_are_known_to_overlap(cuda, rng):
    values = rng.standard_normal((300, 2, 2))
    x = ad.asarray(values, device=cuda)
    ad.matmul(x, x, out=ad.asarray(by_interface(x[::-1])))
    assert_allclose(host(x)[::-1], values @ values, atol=1e-14)


def test_read_only_memory_stays_so(cuda):
    x = ad.asarray(np.eye(2), device=cuda)
    frozen = ad.asarray(by_interface(x, data=(x.__cuda_array_interface__["data"][0], True)))
    for tensor in (frozen, ad.from_dlpack(by_dlpack(frozen))):
        with pytest.raises(ValueError, match="read-only"):
            ad.expm(x, out=tensor)
    assert_array_equal(host(x), np.eye(2))


def test_a_misaligned_array_is_refused(cuda):
    x = ad.asarray(np.zeros(5), device=cuda)
    with pytest.raises(ValueError, match="multiples of 16 bytes"):
        ad.asarray(by_interface(x[1:], typestr="<c16", shape=(2,), strides=None))


@pytest.mark.parametrize("protocol", [by_dlpack, by_interface])
def test_memory_lives_as_long_as_its_last_user(stand_in, protocol):
    gc.collect()
    before = stand_in.count("bytes_in_use")
    imported = ad.asarray(protocol(ad.asarray(np.ones(100), device="cuda")))
    gc.collect()
    assert stand_in.count("bytes_in_use") == before + 800
    del imported
    assert stand_in.count("bytes_in_use") == before


def test_a_thread_that_never_used_the_device_can_free_memory(stand_in):
    gc.collect()
    before = stand_in.count("bytes_in_use")
    tensors = [ad.asarray(np.ones(100), device="cuda")]
    thread = Thread(target=tensors.clear)
    thread.start()
    thread.join()
    assert stand_in.count("bytes_in_use") == before


def test_the_producer_is_told_our_stream(cuda):
    x, streams = ad.asarray([1.0], device=cuda), []

    def export(**options):
        streams.append(options["stream"])
        return x.__dlpack__(**options)

    ad.from_dlpack(SimpleNamespace(__dlpack__=export, __dlpack_device__=x.__dlpack_device__))
    assert streams == [x.__cuda_array_interface__["stream"]] == [1]


def test_other_streams_are_put_in_order(stand_in):
    x = ad.asarray([1.0, 2.0], device="cuda")
    waits, orderings = stand_in.count("waits"), stand_in.count("stream_orderings")
    x.__dlpack__(stream=1)
    assert stand_in.count("waits") == waits
    x.__dlpack__(stream=0xABC)
    assert stand_in.count("waits") == waits + 1
    ad.asarray(by_interface(x, stream=0xABC))
    assert stand_in.count("stream_orderings") == orderings + 1


@needs_hardware
def test_pytorch_on_a_stream_of_its_own(cuda):
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        theirs = torch.zeros(200_000, 8, 8, device="cuda")
        for _ in range(100):  # still queued when the import is made
            theirs += 0.0078125
        ours = ad.asarray(theirs)
        result = torch.from_dlpack(ad.expm(ours))[-1].cpu().numpy()
    assert ours.__cuda_array_interface__["data"][0] == theirs.data_ptr()
    assert_allclose(result, np.eye(8) + np.expm1(8 * 0.78125) / 8, rtol=1e-5)


@needs_hardware
def test_a_conjugation_that_pytorch_has_put_off(cuda):
    torch = pytest.importorskip("torch")
    assert ad.asarray(torch.tensor([1j], device="cuda").conj()).tolist() == [-1j]


@needs_hardware
def test_cupy_on_a_stream_of_its_own(cuda):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        theirs = cupy.zeros((200_000, 8, 8))
        for _ in range(100):
            theirs += 0.0078125
        ours = ad.asarray(theirs)
        for take in (cupy.from_dlpack, cupy.asarray):
            assert take(ours).data.ptr == theirs.data.ptr
            assert_allclose(take(ours @ ours)[-1].get(), 8 * 0.78125**2)
