"""The exponential's derivative, against the corner of a block exponential in ball arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyadept as ad
from pyadept.definitions.exponential import FRECHET_AT_TIMES
from pyadept.dispatch.call import call
from pyadept.linalg import expm_adjoint, expm_frechet
from tests.backends import host, on
from tests.entrywise import birth, share_of_derivative_bound
from tests.oracles import DTYPES, error_in_roundoffs, exact_expm, random_stack


def derivative(a, e):
    return expm_frechet(a, e)[1]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 3])
def test_every_entry_is_within_its_bound(device, rng, dtype, n):
    a = random_stack(rng, (4, n, n), dtype, np.array([1e-9, 0.1, 3, 20]))
    e = random_stack(rng, a.shape, dtype)
    forward, back = on(device, derivative, a, e), on(device, expm_adjoint, a, e)
    for k in range(len(a)):
        assert share_of_derivative_bound(forward[k], a[k], e[k]) <= 1
        assert share_of_derivative_bound(back[k], a[k].T.conj(), e[k]) <= 1


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 3])
def test_every_entry_is_within_its_bound_at_given_times(device, rng, dtype, n):
    t = 2.0 ** np.array([-30, -3, 1, 5]) * (1j if "complex" in np.dtype(dtype).name else -1)
    a, e = random_stack(rng, (n, n), dtype, 1), random_stack(rng, (4, n, n), dtype)
    operands = tuple(ad.asarray(x, device=device) for x in (a, t, e))
    exponential, result = map(host, call(FRECHET_AT_TIMES, operands))
    for k, time in enumerate(t.astype(dtype)):
        assert error_in_roundoffs(exponential[k], exact_expm(time * a)) < 16 * (1 + abs(time))
        assert share_of_derivative_bound(result[k], time * a, time * e[k]) <= 1


def test_a_far_entry_after_a_short_time(device):
    result = on(device, derivative, 1e-4 * birth(6), np.outer(*np.eye(6)[:2]))
    assert_allclose(result[0, 5], 8.332638918649927e-19, rtol=1e-13)


@pytest.mark.parametrize("exponent", [-900, 900])
def test_the_size_of_the_direction_does_not_matter(device, rng, exponent):
    a, e = random_stack(rng, (2, 3, 3), "float64")
    scaled = on(device, derivative, a, np.ldexp(e, exponent))
    assert_array_equal(scaled, np.ldexp(on(device, derivative, a, e), exponent))


def test_the_operands_broadcast(device, rng):
    a, e = random_stack(rng, (2, 1, 3, 3), "float64"), random_stack(rng, (4, 3, 3), "float64")
    exponential, result = map(host, expm_frechet(*(ad.asarray(x, device=device) for x in (a, e))))
    assert error_in_roundoffs(exponential, exact_expm(a)) < 16
    assert result.shape == (2, 4, 3, 3)
    assert share_of_derivative_bound(result[1, 2], a[1, 0], e[2]) <= 1
    exponential, result = expm_frechet(*(ad.asarray(x, device=device) for x in (a, e[:0])))
    assert error_in_roundoffs(host(exponential), exact_expm(a)) < 16
    assert result.shape == (2, 0, 3, 3)


def test_zero_and_nan_stay_in_their_matrices(device, rng):
    a, e = random_stack(rng, (2, 4, 3, 3), "float64")
    e[0], e[1, 0, 0], a[2, 1, 0] = 0, np.nan, np.inf
    result = on(device, derivative, a, e)
    assert_array_equal(result[0], 0)
    assert np.isnan(result[1:3]).all()
    assert share_of_derivative_bound(result[3], a[3], e[3]) <= 1
