"""Every entry of the exponential and of its derivative, against ball arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import pyadept as ad
from pyadept.core.small_entries import entry_rules
from pyadept.linalg import expm_frechet
from pyadept.reference.cancellation import has_crowded_sums
from tests.entrywise import (
    FAMILIES,
    GENERATORS,
    birth,
    birth_and_death,
    comparison_matrix,
    draw,
    exact_entries,
    hidden_chain,
    hopping,
    leaking_cluster,
    share_of_bound,
    share_of_derivative_bound,
    share_of_generator_bound,
    stiff_network,
    with_zero_row_sums,
)
from tests.kernels.implementations import with_reference
from tests.oracles import DTYPES, roundoff

families, generators = st.sampled_from(FAMILIES), st.sampled_from(GENERATORS)
precisions, seeds = st.sampled_from(["float32", "float64"]), st.integers(0, 2**32)
#: Half of the times are where the degree and the first squarings change.
log_times = st.floats(-9, 1) | st.floats(-2, 1)


@with_reference("expm")
@given(families, precisions, st.integers(2, 26), log_times, seeds)
def test_each_entry_is_within_its_bound(expm, family, precision, n, log_time, seed):
    a = draw(family, np.random.default_rng(seed), n, 10**log_time, precision)
    result = expm(a)
    assert share_of_bound(result, a) <= 1
    if np.array_equal(a, comparison_matrix(a)):
        assert (result >= 0).all()


@with_reference("expm")
@given(families, precisions, st.integers(2, 12), log_times, st.sampled_from([1, -1, 1j]), seeds)
def test_times_keep_the_bound(expm, family, precision, n, log_time, phase, seed):
    a = draw(family, np.random.default_rng(seed), n, 1, precision)
    t = phase * 2.0 ** round(log_time * math.log2(10))  # so that t·a is exact
    assert share_of_bound(expm(a, [3 * t, t])[1], t * a) <= 1


@with_reference("expm_frechet", "expm_adjoint")
@given(families, precisions, st.integers(2, 11), log_times, seeds)
def test_the_derivative_keeps_the_bound(
    expm_frechet, expm_adjoint, family, precision, n, log_time, seed
):
    rng = np.random.default_rng(seed)
    a = draw(family, rng, n, 10**log_time, precision)
    e = np.zeros_like(a)
    e[(n - 1, 0) if seed % 2 else tuple(rng.integers(n, size=2))] = 2**-10
    exponential, derivative = expm_frechet(a, e)
    assert share_of_bound(exponential, a) <= 1
    assert share_of_derivative_bound(derivative, a, e) <= 1
    assert_array_equal(expm_adjoint(a.T.conj(), e), derivative)


@with_reference("expm")
@given(generators, precisions, st.integers(2, 22), st.floats(0, 19), st.integers(0, 1), seeds)
def test_a_generator_gives_a_stochastic_matrix(expm, family, precision, n, log_time, axis, seed):
    a = draw(family, np.random.default_rng(seed), n, 10**log_time, precision)
    a = a if axis == 1 else a.T
    result = expm(a)
    assert share_of_generator_bound(result, a, axis) <= 1
    assert 0 <= result.min() <= result.max() <= 1
    assert abs(result.sum(axis, float) - 1).max() <= 4 * n * roundoff(precision)


@with_reference("expm")
@given(generators, precisions, st.integers(2, 7), st.floats(0, 25), st.integers(0, 1), seeds)
def test_a_closed_class_stays_stochastic(expm, family, precision, n, log_time, axis, seed):
    rng = np.random.default_rng(seed)
    a = rng.random((n + 3, n + 3)).astype(precision) - 12 * np.eye(n + 3, dtype=precision)
    a[:n] = np.pad(draw(family, rng, n, 1, precision), [(0, 0), (0, 3)])
    order = rng.permutation(n + 3)
    shuffled, back = a[np.ix_(order, order)], np.ix_(*[np.argsort(order)] * 2)
    result = (expm(shuffled, 10**log_time) if axis else expm(shuffled.T, 10**log_time).T)[back]
    assert share_of_generator_bound(result[:n, :n], a[:n, :n], t=10**log_time) <= 1
    assert_allclose(result, exact_entries(a, 1, 10**log_time, range(n)), rtol=1e-4, atol=1e-30)


@with_reference("expm")
@pytest.mark.parametrize(("precision", "link"), [("f4", 1e30), ("f8", 1e290)])
def test_a_closed_class_in_a_matrix_that_is_balanced(expm, rng, precision, link):
    a = np.pad(draw(birth_and_death, rng, 3, 1, precision), (0, 2))
    a[3, 3:], a[4] = [-1, link], [1e-3, 0, 0, 0, -1]
    assert ad.explain(ad.expm, a, 1e20).is_balanced
    assert share_of_generator_bound(expm(a, 1e20)[:3, :3], a[:3, :3], t=1e20) <= 1


@with_reference("expm")
@pytest.mark.parametrize(("n", "own", "links"), [(64, -1, 0.01), (130, -1, 0.01), (250, 0, 1)])
@pytest.mark.parametrize("spread", [0, 1])
def test_long_sums_of_equal_terms(expm, rng, n, own, links, spread):
    """The matrix is own·I + link·(all ones), in units that may hide its equal entries."""
    units = 2.0 ** (spread * rng.integers(-1, 1, n))
    units = units / units[:, None]
    for norm in rng.uniform(200, 600, 1200 // n):
        link = links * norm / n
        a = (own * norm * np.eye(n) + link) * units
        decay = Fraction(a[0, 0]) - Fraction(link)  # exactly, since the exponential magnifies it
        kept = np.exp(float(decay)) * (1 + float(decay - Fraction(float(decay))))
        exact = kept * (np.eye(n) + np.expm1(n * link) / n) * units
        assert_allclose(expm(a), exact, rtol=12 * roundoff("f8") * (n + norm))


@pytest.mark.parametrize("n", [16, 48, 100])
def test_ordinary_matrices_are_not_taken_for_crowded_ones(rng, n):
    rules = entry_rules("sastre", np.dtype("f4"), n)
    noise, heat = rng.standard_normal((n, n)), np.eye(n, k=1) + np.eye(n, k=-1) - 2 * np.eye(n)
    for a in (noise, noise - n * np.eye(n) / 4, heat, birth_and_death(rng, n)):
        assert not has_crowded_sums(a.astype("f4"), rules)


@with_reference("expm")
@pytest.mark.parametrize(("precision", "time"), [("f8", 2.0**54), ("f8", 1e300), ("f4", 1e39)])
def test_a_cluster_that_has_nearly_drained(expm, rng, precision, time):
    leak = np.dtype(precision).type((60 if precision == "f4" else 500) / time)
    for rate in rng.uniform(0.1, 1, 1 if time > 1e100 else 6).astype(precision):
        a = leaking_cluster(4, rate, leak)
        assert share_of_generator_bound(expm(a, time), a, t=time) <= 0.1


@with_reference("expm")
@pytest.mark.parametrize(("precision", "decay"), [("f4", 50), ("f8", 500)])
def test_a_long_walk_to_ruin(expm, rng, precision, decay):
    """Each step has the same rounding error, and the chance of surviving magnifies their sum."""
    for down in rng.uniform(0.1, 1, 4):
        rates = down * (1.2 * np.eye(30, k=1) + np.eye(30, k=-1))
        rates[0] = 0
        a = with_zero_row_sums(rates.astype(precision))
        time = 2.0 ** round(math.log2(decay / abs(np.linalg.eigvals(a[1:, 1:])).min()))
        assert share_of_generator_bound(expm(a, time), a, t=time) <= 0.1


def test_small_probabilities_alone_are_no_reason_to_redo_a_generator(rng):
    queue = with_zero_row_sums(np.eye(40, k=1) + 30 * np.eye(40, k=-1))
    decays = with_zero_row_sums(np.diag(np.geomspace(1, 1e-12, 9), 1))
    for a in (queue, decays, birth_and_death(rng, 60)):
        assert not ad.explain(ad.expm, a, np.geomspace(1, 1e13, 40)).is_extended.any()


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_a_stochastic_matrix_minus_the_identity(rng, precision):
    """Near I, its rounding is a leak of many roundoffs of the rates, and is kept like any other."""
    p = rng.random((50, 5, 5)).astype(precision)
    identity = np.eye(5, dtype=precision)
    assert ad.explain(ad.expm, p / p.sum(-1, keepdims=True) - identity, 1e9).is_generator.all()

    u = roundoff(precision)
    a = np.array([[1 - 2**-10 - u, 2**-10], [2**-10, 1 - 2**-10 - u]], precision) - identity[:2, :2]
    assert_allclose(ad.expm(a, 1 / u).sum(1), np.exp(-1), rtol=0.01)
    assert_allclose(ad.expm(with_zero_row_sums(a), 1 / u), 0.5, rtol=4 * u)


@pytest.mark.parametrize("family", [birth_and_death, hidden_chain, hopping])
@pytest.mark.parametrize(("precision", "time"), [("float32", 3), ("float64", 0.2)])
def test_the_largest_size_with_the_whole_promise(rng, family, precision, time):
    a = draw(family, rng, 64, time, precision)
    assert share_of_bound(ad.expm(a), a) <= 1


@pytest.mark.parametrize(("n", "time"), [(70, 0.01), (150, 2.0), (260, 90.0)])
def test_a_long_chain_gives_the_poisson_distribution(n, time):
    expected = np.exp(-time) * np.cumprod([1, *(time / np.arange(1, n - 1))])
    tolerance = 16 * roundoff("f8") * (n + 2 * time)
    for result in (ad.expm(birth(n), time), ad.expm(-birth(n).T, -time).T):
        assert_allclose(result[0, :-1], expected, rtol=tolerance, atol=1e-290)


@pytest.mark.parametrize(("part", "time"), [(np.asarray, 1e-3), (np.real, 0.4)])
def test_a_large_matrix_of_mixed_signs_is_right_for_eight_steps(rng, part, time):
    a = part(draw(hopping, rng, 66, time, "float64"))
    is_near = abs(np.arange(66) - np.arange(66)[:, None]) <= 8
    assert share_of_bound(ad.expm(a), a, is_near) <= 1
    assert ad.explain(ad.expm, a).products < ad.explain(ad.expm, abs(a)).products


@pytest.mark.parametrize(("precision", "n"), [("f4", 6), ("f4", 9), ("f4", 17), ("f8", 14)])
def test_no_probability_turns_negative_on_its_way_through_underflow(rng, precision, n):
    times = np.geomspace(1e-12 if precision == "f4" else 1e-80, 1, 20_000)
    assert ad.expm(birth_and_death(rng, n).astype(precision), times).min() >= 0


@with_reference("expm_frechet")
def test_the_derivative_of_a_far_probability(expm_frechet):
    e = np.zeros((6, 6))
    e[0, 1] = 1
    assert_allclose(expm_frechet(1e-4 * birth(6), e)[1][0, 5], 8.332638918649927e-19, rtol=1e-14)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 3, 4, 5, 9, 17, 20, 21])
def test_same_bits_among_every_kind_of_neighbour(rng, dtype, n):
    times = 10 ** np.where(rng.random(96) < 0.7, rng.uniform(-6, 2, 96), rng.uniform(2, 18, 96))
    a = np.array([FAMILIES[k % len(FAMILIES)](rng, n) * t for k, t in enumerate(times)])
    a = (a if "complex" in dtype else a.real + a.imag).astype(dtype)
    a[::3] = a[::3].mT.copy()
    e = rng.standard_normal(a.shape).astype(dtype)
    together = [ad.expm(a), expm_frechet(a, e)[1], ad.expm(a[0] / times[0], times)]
    for k in range(0, 96, 5):
        alone = [ad.expm(a[k]), expm_frechet(a[k], e[k])[1], ad.expm(a[0] / times[0], times[k])]
        assert [x.tobytes() for x in alone] == [x[k].tobytes() for x in together]


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("rate", [0.1, 1 / 3, 0.7])
def test_many_equal_rates_make_a_generator(axis, rate):
    """Adding equal numbers repeats one rounding error, which must not pass for a leak."""
    a = np.full((300, 300), rate, "f4")
    a[:, 0] *= 2
    np.fill_diagonal(a, 0)
    np.fill_diagonal(a, -a.sum(1, float))
    assert ad.explain(ad.expm, a if axis else a.T).is_generator


def test_growth_alone_is_no_reason_to_redo_a_matrix():
    assert not ad.explain(ad.expm, np.eye(400, k=1) + np.eye(400, k=-1), 18.0).is_extended


@with_reference("expm_frechet")
def test_the_derivative_conserves_its_exponential_too(expm_frechet, rng):
    a = draw(stiff_network, rng, 5, 1e17, "float64")
    assert share_of_generator_bound(expm_frechet(a, np.eye(5))[0], a) <= 1


def test_the_published_algorithm_plans_for_the_norm_alone():
    account = ad.explain(ad.expm, birth(6), [1e-4, 100], method="bbc")
    assert (account.degree.tolist(), account.squarings.tolist()) == ([4, 18], [0, 8])
    assert not account.is_generator.any()
