"""Tiny entries, long times and the ends of the range, on each device."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag

import pyadept as ad
from tests.backends import on
from tests.backends.test_expm import EACH_PATH, embedded
from tests.entrywise import (
    FAMILIES,
    GENERATORS,
    OUT_OF_RANGE,
    assert_right_to_the_ends_of_the_range,
    birth,
    draw,
    exact_entries,
    leaking_cluster,
    share_of_bound,
    share_of_generator_bound,
    with_zero_row_sums,
)
from tests.oracles import roundoff

RATES = np.array([[-3.0, 1, 2], [3, -4, 1], [1, 5, -6]])


@pytest.mark.parametrize(
    ("dtype", "n", "time", "state", "expected", "tolerance"),
    [
        ("float64", 6, 1e-4, 5, 8.332638918649927e-23, 1e-14),
        ("float64", 26, 0.7, 23, 5.2572e-27, 1e-5),
        ("float32", 4, 1e-4, 3, 1.66654e-13, 1e-5),
    ],
)
def test_many_jumps_in_a_short_time(device, dtype, n, time, state, expected, tolerance):
    result = on(device, ad.expm, birth(n).astype(dtype), t=time)
    assert_allclose(result[0, state], expected, rtol=tolerance)


@pytest.mark.parametrize(("dtype", "h"), [("float64", 1e-4), ("float32", 0.01)])
def test_the_noise_of_a_short_step_has_a_cholesky_factor(device, dtype, h):
    a, q = np.eye(3, k=1), np.diag([0, 0, 1])
    blocks = on(device, ad.expm, np.block([[a, q], [0 * a, -a.T]]).astype(dtype), t=h)
    noise = blocks[:3, 3:] @ blocks[:3, :3].T
    assert_allclose(noise[0, 0], h**5 / 20, rtol=64 * roundoff(dtype))
    assert (np.linalg.cholesky(noise).diagonal() > 0).all()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("dtype", "n"), [*EACH_PATH, ("float64", 22)])
def test_each_family(device, rng, family, dtype, n):
    precision = np.finfo(dtype).dtype
    a = np.array(
        [draw(family, rng, n, t, precision) for t in ([0.4] if n > 32 else [1e-3, 0.4, 5])]
    )
    a = a.astype(np.promote_types(a.dtype, dtype))
    assert max(map(share_of_bound, on(device, ad.expm, a), a)) <= 1


@pytest.mark.parametrize("family", GENERATORS)
@pytest.mark.parametrize(("dtype", "n"), EACH_PATH)
def test_generators_at_long_times(device, rng, family, dtype, n):
    rows, columns = (draw(family, rng, n, t, np.finfo(dtype).dtype) for t in (1e6, 1e3))
    results = on(device, ad.expm, np.array([rows, columns.T], dtype))
    assert share_of_generator_bound(results[0], rows) <= 1
    assert share_of_generator_bound(results[1].T, columns) <= 1


@pytest.mark.parametrize("time", [2.0**57, 1e300])
@pytest.mark.parametrize("sign", [1, -1])
def test_equilibrium_at_any_time(device, time, sign):
    result = on(device, ad.expm, sign * RATES, t=sign * time)
    assert_allclose(result, [np.array([19, 16, 9]) / 44] * 3, rtol=16 * roundoff("f8"))


@pytest.mark.parametrize(("dtype", "time"), [("float64", 2.0**330), ("float32", 2.0**110)])
def test_rounding_does_not_pile_up_at_equilibrium(device, dtype, time):
    a = with_zero_row_sums((0.512 * np.eye(16, k=1) + np.eye(16, k=-1)).astype(dtype))
    assert share_of_generator_bound(on(device, ad.expm, a, t=time), a * 2**20) <= 1


@pytest.mark.parametrize(
    ("dtype", "n", "gap", "decay"),
    [("f8", 4, 45, 500), ("f8", 16, 20, 500), ("f4", 16, 30, 60), ("f8", 54, 10, 500)],
)
@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_the_chance_of_still_being_in_a_cluster(device, rng, dtype, n, gap, decay, turn):
    """Equal rates make every rounding fall the same way, and the decay magnifies their drift."""
    leak = np.dtype(dtype).type(2.0**-gap)
    rates = rng.uniform(1 / n, 2 / n, 1600 // n if device == "cpu" else 1 + 16 // n).astype(dtype)
    a = np.array([turn(leaking_cluster(n, rate, leak)) for rate in rates])
    staying = on(device, ad.expm, a, t=decay / leak)[:, :-1, :-1]
    assert_allclose(staying, np.exp(-decay) / (n - 1), rtol=16 * roundoff(dtype) * (n + decay))


def test_a_thousand_squarings_add_no_error(device, rng):
    a = np.array([leaking_cluster(6, rate, 2.0**-990) for rate in rng.uniform(1, 2, 4)])
    staying = on(device, ad.expm, a, t=500 * 2.0**990)[:, :-1, :-1]
    assert_allclose(staying, np.exp(-500) / 5, rtol=roundoff("f8") * 500)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_times_beyond_the_range_of_the_matrix(device, dtype):
    times = np.array([1e300, np.finfo(float).max, 1e39, 1e-300, 0])
    results = on(device, ad.expm, RATES.astype(dtype), times)
    assert results.dtype == dtype
    assert_allclose(results[:3], np.broadcast_to([19, 16, 9], (3, 3, 3)) / 44, rtol=3e-7)
    assert_array_equal(results[3:], [np.eye(3)] * 2)


@pytest.mark.parametrize(("size", "time"), [(2e37, 1e-60), (2e37, 1e-42), (1e-40, 3e39)])
@pytest.mark.parametrize("part", [np.asarray, np.triu])
@pytest.mark.parametrize("phase", [1, 1j])
def test_a_time_and_a_matrix_at_opposite_ends_of_the_range(device, size, time, part, phase):
    a = (part(RATES) * size).astype("f4")
    result = on(device, ad.expm, a, t=phase * time)
    assert_allclose(result, exact_entries(a.astype(float) * (phase * time)), rtol=4e-6)


@pytest.mark.parametrize(("dtype", "n"), EACH_PATH)
@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
@pytest.mark.parametrize("time", [1e15, 1e20])
def test_a_closed_class_in_a_matrix_that_leaks(device, dtype, n, turn, time):
    """State 0 leaks, or else enters the class. Any further states only leak."""
    a = -np.eye(max(n, 4))
    a[0, :2], a[1:4, 1:4] = [-0.4, 0.1], RATES / 10
    expected = np.zeros_like(a)
    expected[:4, 1:4] = np.outer([0.25, 1, 1, 1], [19, 16, 9]) / 44
    result = turn(on(device, ad.expm, turn(a).astype(dtype), t=time))
    assert_allclose(result, expected, rtol=16 * 4 * roundoff(dtype))


@pytest.mark.parametrize(("dtype", "n"), EACH_PATH)
@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_a_line_that_leads_to_a_leak_is_not_closed(device, dtype, n, turn):
    a = birth(4)
    a[3, 3] = -1
    a = embedded(turn(a), max(n, 4), dtype)
    assert share_of_bound(on(device, ad.expm, a, t=16), 16 * a) <= 1


def test_a_slow_leak_beside_a_rate_that_is_out_of_its_range(device):
    a = np.array([[-1e30, 1e30, 0], [1e30, -1e30, 0], [0, 0, -(2.0**-100)]], "f4")
    expected = block_diag(np.full((2, 2), 0.5), np.exp(-1))
    assert_allclose(on(device, ad.expm, a, t=2.0**100), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "n", "decay", "share"),
    [("f4", 16, 40, 0.1), ("f8", 20, 600, 1e-3), ("f4", 48, 60, 0.1), ("f8", 64, 600, 1e-3)],
)
def test_many_weak_equal_links_beside_a_strong_decay(device, rng, dtype, n, decay, share):
    decays = decay * rng.uniform(0.4, 1, (60 if device == "cpu" else 2, 1, 1))
    a = np.where(np.eye(n), -decays, share * decays / n).astype(dtype)
    own, link = a[:, :1, :1].astype(float), a[:, :1, 1:2].astype(float)
    exact = np.exp(own) * np.exp(-link) * (np.eye(n) + np.expm1(n * link) / n)
    assert (abs(on(device, ad.expm, a) / exact - 1) <= 16 * roundoff(dtype) * (n - own)).all()


def test_a_decay_that_scales_to_the_threshold(device):
    a = np.full((8, 8), 2.0**-8)
    np.fill_diagonal(a, -430.6545566452639)
    assert share_of_bound(on(device, ad.expm, a), a) <= 1


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_a_small_leak_among_many_rates_is_kept(device, turn):
    a = np.ones((64, 64), "f4")
    np.fill_diagonal(a, -63.00014)
    left = on(device, ad.expm, turn(a), t=8192)[0].sum()
    assert abs(left - np.exp(8192 * (63 + float(a[0, 0])))) < 0.1


def test_long_paths_count_past_64_where_the_promise_says_so(device):
    poisson = np.exp(-0.7) * np.prod(0.7 / np.arange(1, 41))
    assert_allclose(on(device, ad.expm, birth(70), t=0.7 + 0j)[0, 40], poisson, rtol=1e-13)
    hops = -0.01j * (np.eye(65, k=1) + np.eye(65, k=-1))
    hops[0, 30] = hops[30, 0] = -1e-200j  # so that it is one step away
    assert_allclose(
        on(device, ad.expm, hops)[0, 30].real, -np.prod(0.01 / np.arange(1, 31)), rtol=1e-4
    )


@pytest.mark.parametrize(("dtype", "n"), EACH_PATH)
@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_a_leak_is_kept(device, dtype, n, turn):
    leak = 256 * roundoff(dtype)  # 43 roundoffs of the largest rate
    a = embedded(turn(RATES - leak * np.eye(3)), n, dtype)
    left = turn(on(device, ad.expm, a, t=1 / leak))[0].sum()
    assert abs(left - np.exp(-1)) < 0.05


@pytest.mark.parametrize("name", OUT_OF_RANGE)
@pytest.mark.parametrize("n", [4, 7, "large"])
def test_squarings_that_leave_the_range(device, name, n):
    a = OUT_OF_RANGE[name]
    n = {4: 65, 8: 53, 16: 33}[a.itemsize] if n == "large" else n
    if n > 32 and device == "cuda" and np.log2(abs(a).max()) > 130:
        pytest.skip("hundreds of large squarings take the stand-in too long")
    result = on(device, ad.expm, embedded(a, n, a.dtype))
    corner = result[: len(a), : len(a)]
    assert_right_to_the_ends_of_the_range(corner, a)
    assert_array_equal(result, block_diag(corner, np.eye(n - len(a))))


def test_only_some_of_a_long_batch_leave_the_range(device):
    growth = np.where(np.arange(700) % 97 == 0, 1e4, 0.0)
    result = on(device, ad.expm, growth[:, None, None] * np.eye(2) + [[0, 2], [-2, 0]])
    turn = np.array([[np.cos(2), np.sin(2)], [-np.sin(2), np.cos(2)]])
    assert_allclose(result, np.where(growth > 0, np.inf, 1)[:, None, None] * turn, rtol=1e-14)


def test_a_closed_class_in_a_matrix_that_is_balanced(device):
    a = np.pad(RATES, (0, 2)).astype("f4")
    a[3, 3:], a[4] = [-1, 1e30], [1e-3, 0, 0, 0, -1]
    assert_allclose(on(device, ad.expm, a, t=1e20)[0, :3], np.array([19, 16, 9]) / 44, rtol=1e-6)


def test_a_long_walk_to_ruin(device):
    rates = 0.3 * (1.2 * np.eye(30, k=1) + np.eye(30, k=-1))
    rates[0] = 0
    a = with_zero_row_sums(rates.astype("f4"))
    time = 2.0 ** np.round(np.log2(50 / abs(np.linalg.eigvals(a[1:, 1:])).min()))
    assert share_of_generator_bound(on(device, ad.expm, a, t=time), a, t=time) <= 0.1
