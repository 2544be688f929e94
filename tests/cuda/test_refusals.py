"""What the CUDA backend cannot do, it says, and it never turns to the host instead."""

import numpy as np
import pytest

import pyadept as ad


@pytest.mark.parametrize("count", [2**40, 2**62])
def test_running_out_of_memory_leaves_the_device_usable(cuda, count):
    one = ad.asarray(np.eye(2), device=cuda)
    with pytest.raises(MemoryError, match=r"GPU is out of memory.* MiB"):
        ad.expm(ad.broadcast_to(one, (count, 2, 2)))
    assert (one + one).tolist() == [[2, 0], [0, 2]]


@pytest.mark.parametrize("function", [ad.matmul, ad.expm, ad.add])
@pytest.mark.parametrize("on_host", [np.asarray, ad.asarray])
def test_mixed_devices(cuda, function, on_host):
    here, there = on_host(np.eye(2)), ad.asarray(np.eye(2), device=cuda)
    for operands in [(here, there), (there, here)]:
        with pytest.raises(ValueError, match="different devices"):
            function(*operands)


def test_out_on_another_device(cuda):
    x = ad.asarray(np.eye(2), device=cuda)
    with pytest.raises(ValueError, match="different devices"):
        ad.expm(x, out=np.empty((2, 2)))
    with pytest.raises(ValueError, match="different devices"):
        ad.expm(np.eye(2), out=x)


@pytest.mark.parametrize("work", [ad.sin, ad.sum, np.asarray, lambda x: x**2, lambda x: x < 1])
def test_other_functions_say_how_to_reach_the_cpu(cuda, work):
    with pytest.raises((NotImplementedError, TypeError), match=r"to_device\('cpu'\)"):
        work(ad.asarray(np.eye(2), device=cuda))


@pytest.mark.parametrize("name", ["solve_triangular", "lstsq"])
def test_matrix_functions_that_have_no_kernel(cuda, name):
    x = ad.asarray(np.eye(2), device=cuda)
    with pytest.raises(NotImplementedError, match=f"{name} has no CUDA kernel"):
        getattr(ad.linalg, name)(x, x)


def test_types_without_kernels(cuda):
    counts = ad.asarray([[1, 2], [3, 4]], device=cuda)
    for work in (ad.matmul, ad.add):
        with pytest.raises(TypeError, match="not in int64"):
            work(counts, counts)
    with pytest.raises(TypeError, match="cannot hold float16"):
        ad.asarray(np.ones(2, np.float16), device=cuda)


def test_a_view_cannot_leave_its_storage(cuda):
    with pytest.raises(ValueError, match="storage"):
        ad.asarray(np.ones(4), device=cuda).view(ad.Indexer((5,)))


def test_a_walk_past_the_limit(cuda):
    cube = ad.asarray(np.ones(34), device=cuda).view(ad.Indexer((2,) * 33, strides=(1,) * 33))
    with pytest.raises(ValueError, match="32 axes at most"):
        cube[...] = 0


def test_a_system_past_the_limit(cuda):
    x = ad.asarray(np.eye(33), device=cuda)
    with pytest.raises(NotImplementedError, match=r"up to 32×32, but these are 33×33"):
        ad.linalg.solve(x, x)
