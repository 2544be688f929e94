"""The gallery's answers are exact, and each matrix breaks what it says it breaks."""

import numpy as np
import pytest

import pyadept as ad
from pyadept import gallery
from tests.oracles import exact_expm

CASES = list(gallery.cases().values())
VARIANTS = [
    gallery.defective(1e-9),
    gallery.defective(-3.0),
    gallery.hump(1e6),
    gallery.overscaling(1e4),
    gallery.decay_chain([1.0, 1.0 + 2**-52, 1.0 - 2**-52, 30.0]),
    gallery.decay_chain([]),
    gallery.fast_mixing(1e-9, 0.25),
    gallery.rotation(1e6),
    gallery.far_units(-30),
]


@pytest.mark.parametrize("case", CASES + VARIANTS, ids=lambda case: case.name)
def test_every_entry_is_exact(case):
    np.testing.assert_allclose(case.exact, exact_expm(case.a, 4000), rtol=1e-15, atol=1e-300)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_expm_is_not_broken(case):
    assert case.error(ad.expm(case.a)) < 1e-12


def series(a, terms=250):
    total = term = np.eye(len(a))
    for k in range(1, terms):
        term = term @ a / k
        total = total + term
    return total


def eigenvectors(a):
    values, vectors = np.linalg.eig(a)
    return vectors * np.exp(values) @ np.linalg.inv(vectors)


def plain_squaring(a):
    s = max(0, int(np.ceil(np.log2(np.linalg.norm(a, 1)))))
    return np.linalg.matrix_power(series(np.ldexp(a, -s)), 2**s)


def closed_form(a):
    mean = np.trace(a) / 2
    centred = a - mean * np.eye(2)
    root = np.sqrt(-np.linalg.det(centred))
    return np.exp(mean) * (np.cosh(root) * np.eye(2) + np.sinh(root) / root * centred)


def euler(a):
    return np.linalg.matrix_power(np.eye(2) + a / 10_000, 10_000)


@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("cancellation", series),
        ("defective", eigenvectors),
        ("overscaling", plain_squaring),
        ("decay_chain", plain_squaring),
        ("fast_mixing", closed_form),
        ("rotation", euler),
        ("far_units", plain_squaring),
    ],
)
def test_the_named_method_fails_here_but_not_on_an_easy_matrix(name, method):
    easy, case = gallery.fast_mixing(0.1, 0.2), gallery.cases()[name]
    assert easy.error(method(easy.a)) < 1e-4
    with np.errstate(all="ignore"):
        assert not case.error(method(case.a)) < 1e-3


def test_the_hump_is_as_high_as_stated():
    norms = np.linalg.norm(ad.expm(gallery.hump(400).a, np.linspace(0, 1, 200)), 1, axis=(1, 2))
    assert norms.max() == pytest.approx(100, rel=0.01)
    assert norms[-1] < norms.max() / 10


@pytest.mark.parametrize(
    "call",
    [
        lambda: gallery.decay_chain([1, 1]),
        lambda: gallery.decay_chain([1, -2]),
        lambda: gallery.fast_mixing(0, 0),
        lambda: gallery.fast_mixing(1e308, 1e308),
        lambda: gallery.overscaling(np.inf),
        lambda: gallery.hump().error(np.ones(2)),
    ],
)
def test_bad_parameters_are_refused(call):
    with pytest.raises(ValueError, match=r"must be|has shape"):
        call()
