"""Large triangular, symmetric and Hermitian matrices, whose products are only partly computed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, stats

import pyadept as ad
from tests.entrywise import birth, with_zero_row_sums
from tests.oracles import error_in_roundoffs, random_stack

N = 261  # goes to BLAS, is halved twice, and has padding

STRUCTURES = {
    "upper": np.triu,
    "lower": np.tril,
    "symmetric": lambda a: a + a.T,
    "hermitian": lambda a: a + a.T.conj(),
    "skew": lambda a: a - a.T.conj(),
    "all but one entry": lambda a: a + a.T + np.eye(N, k=1) * (np.arange(N) == N - 1),
}


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize("structure", STRUCTURES)
def test_each_structure_at_several_times(rng, structure, dtype):
    a = STRUCTURES[structure](random_stack(rng, (N, N), dtype, 10)).astype(dtype)
    times = np.array([1e-3, 2j, 2] if dtype == "complex64" else [1e-3, 2], dtype)
    expected = [linalg.expm(t * a.astype(np.promote_types(dtype, float))) for t in times]
    assert error_in_roundoffs(ad.expm(a, times), expected) < 64


def test_a_symmetric_matrix_gives_an_exactly_symmetric_result(rng):
    a = random_stack(rng, (N, N), "float64", 10)
    result = ad.expm(a + a.T)
    assert_array_equal(result, result.T)


def test_a_long_chain_keeps_its_small_entries():
    poisson = stats.poisson.pmf(np.arange(120), 2.0)
    assert_allclose(ad.expm(birth(N), 2.0)[0, :120], poisson, rtol=1e-12)
    assert_allclose(ad.expm(birth(N).T, 2.0)[:120, 0], poisson, rtol=1e-12)


def test_a_symmetric_generator_reaches_the_uniform_distribution(rng):
    rates = np.triu(rng.random((N, N)), 1)
    assert_allclose(ad.expm(with_zero_row_sums(rates + rates.T), 1e9), 1 / N, rtol=1e-13)
