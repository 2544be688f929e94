"""How the work reaches the device: how many launches, waits and bytes it takes."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyadept as ad
from pyadept.backends.cuda import exponential
from pyadept.core.ladders import HUMP_NORM
from tests.oracles import random_stack


def cost_of(stand_in, work):
    """The launches and the waits for the device that a call makes."""
    before = np.array([stand_in.count("launches"), stand_in.count("waits")])
    work()
    return tuple([stand_in.count("launches"), stand_in.count("waits")] - before)


@pytest.mark.parametrize("n", [2, 8, 32])
def test_a_small_exponential_is_two_launches_and_no_wait(stand_in, rng, n):
    """The second only looks for matrices that have left the range."""
    a = ad.asarray(random_stack(rng, (3, n, n), "float64", np.array([1e-3, 1, 50])), device="cuda")
    times = ad.asarray([[0.5], [2.0]], device="cuda")
    assert cost_of(stand_in, lambda: ad.expm(a.mT)) == (2, 0)
    assert cost_of(stand_in, lambda: ad.expm(a, times)) == (2, 0)
    assert cost_of(stand_in, lambda: ad.expm(a, 0.5) @ a * 2)[1] == 0


def test_a_solve_waits_only_to_look_for_singular_matrices(stand_in):
    x = ad.asarray(np.eye(3), device="cuda")
    assert cost_of(stand_in, lambda: ad.linalg.solve(x, x)) == (1, 1)
    assert cost_of(stand_in, lambda: ad.linalg.solve(x, x, on_singular="nan")) == (1, 0)


def test_a_large_exponential_waits_once(stand_in, rng):
    a = ad.asarray(random_stack(rng, (33, 33), "complex128", 20), device="cuda")
    assert cost_of(stand_in, lambda: ad.expm(a))[1] == 1


def test_only_a_large_norm_pays_to_look_for_cancellation(stand_in):
    even = ad.asarray(np.full((33, 33), 1j / 33), device="cuda")  # no entry crowds out the rest
    half, below, above = (
        cost_of(stand_in, lambda a=even * (share * HUMP_NORM): ad.expm(a))[0]
        for share in (0.495, 0.99, 1.01)
    )
    assert below - half == 3  # one more squaring: a product, and a stage on each side of it
    assert above > below


def test_a_large_batch_of_large_matrices_goes_in_rounds(cuda, rng, monkeypatch):
    a = ad.asarray(random_stack(rng, (3, 33, 33), "complex128", np.array([9, 1, 4])), device=cuda)
    at_once = ad.expm(a).tolist()
    monkeypatch.setattr(exponential, "STACK_BYTES", 2 * a[0].nbytes)
    assert ad.expm(a).tolist() == at_once


def test_casting_does_not_expand_a_broadcast_operand(stand_in):
    rows = ad.broadcast_to(ad.asarray(np.ones(100, int), device="cuda"), (50, 100))
    column = ad.asarray(np.ones(100), device="cuda")
    before = stand_in.count("bytes_allocated")
    product = rows @ column
    assert stand_in.count("bytes_allocated") - before == column.nbytes + product.nbytes
    assert product.tolist() == [100] * 50


def test_any_thread_may_use_the_device(cuda, rng):
    a = rng.standard_normal((8, 5, 5))
    expected = ad.expm(ad.asarray(a, device=cuda)).tolist()
    with ThreadPoolExecutor(4) as pool:
        assert [*pool.map(lambda x: ad.expm(ad.asarray(x, device=cuda)).tolist(), a)] == expected


def test_a_pickle_comes_back_on_the_device(cuda):
    x = pickle.loads(pickle.dumps(ad.asarray([[1.0, 2.0]], device=cuda).T))
    assert x.device == "cuda"
    assert_array_equal(x.to_device("cpu"), [[1], [2]])
