"""expm on special values, and the promise that a matrix's result is its own."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyadept as ad
from pyadept.backends.cpu.executor import kernel_for
from pyadept.backends.cpu.exponential import REPORT_FIELDS
from pyadept.core.ladders import ladder
from pyadept.core.small_entries import entry_rules
from pyadept.definitions.exponential import EXPM, expm_with_report
from pyadept.dispatch.call import call
from pyadept.reference.exponential import plan_matrix
from tests.oracles import DTYPES, error_in_roundoffs, exact_expm, random_stack, roundoff

dtypes = pytest.mark.parametrize("dtype", DTYPES)
KERNEL_SHAPES = {"lanes": (40, 5), "rows": (2, 21), "blas": (1, 257)}
kernels = pytest.mark.parametrize(("count", "n"), KERNEL_SHAPES.values(), ids=KERNEL_SHAPES)


def in_corner(block, count, n, dtype):
    a = np.zeros((count, n, n), dtype)
    a[:, : len(block), : len(block)] = block
    return a


@dtypes
@pytest.mark.parametrize("kernel", KERNEL_SHAPES)
def test_the_shapes_here_reach_each_kernel(kernel, dtype):
    assert kernel_for(EXPM["sastre"], [in_corner([], *KERNEL_SHAPES[kernel], dtype)]) == kernel


@dtypes
@pytest.mark.parametrize("n", [*range(1, 18), 24, 31, 33, 64])
def test_same_bits_alone_and_in_any_batch(rng, dtype, n, n_threads):
    count = 700 if n < 10 else 40
    a = random_stack(rng, (count, n, n), dtype, 10 ** rng.uniform(-9, 2.2, count))
    a[1], a[2] = np.triu(a[1]), np.diag(a[2].diagonal())
    result = ad.expm(a)
    for k in range(12):
        assert ad.expm(a[k]).tobytes() == result[k].tobytes()
    order = rng.permutation(count)
    n_threads(3)
    assert ad.expm(a[order]).tobytes() == result[order].tobytes()


@dtypes
@pytest.mark.parametrize("n", [2, 3, 4, 5, 6, 9])
def test_same_bits_among_neighbours_that_are_alike(rng, dtype, n):
    """In order of norm most groups need no sorting, but those at each threshold do."""
    t, order = np.geomspace(1e-4, 100, 3001), rng.permutation(3001)
    m = random_stack(rng, (n, n), dtype, 1)
    a, e = (t[:, None, None] * m).astype(dtype), random_stack(rng, (3001, n, n), dtype, 1)
    for function, arrays in (ad.expm, [a]), (partial(ad.expm, m), [t]), (derivative, [a, e]):
        assert function(*[x[order] for x in arrays]).tobytes() == function(*arrays)[order].tobytes()


def derivative(a, e):
    return ad.linalg.expm_frechet(a, e)[1]


def test_neighbours_that_are_alike_stay_together(rng):
    """Sorting would part the matrices that need one squaring from those that need two."""
    a = random_stack(rng, (64, 4, 4), "float64", np.tile([3.0, 6.0], 32))
    report = call(expm_with_report("sastre"), (a,))[1]
    assert (np.diff(report[:, REPORT_FIELDS.index("block")]) >= 0).all()


@dtypes
def test_a_stack_of_numbers_gives_the_same_bits_in_any_direction(rng, dtype, monkeypatch):
    """Only on some processors does NumPy's exp depend on the strides, so look at those too."""
    a = 5 * random_stack(rng, (3, 7001, 1, 1), dtype)
    expected, out, exp = ad.expm(a), np.empty_like(a), np.exp

    def exp_of_contiguous(source, out):
        assert source.flags.c_contiguous
        assert out.flags.c_contiguous
        return exp(source, out)

    monkeypatch.setattr(np, "exp", exp_of_contiguous)
    for turn in (np.s_[::-1, ::-1], np.s_[:, ::-1], np.s_[:, ::2], np.s_[0, ::-3]):
        assert ad.expm(a[turn]).tobytes() == expected[turn].tobytes()
        assert ad.expm(a[turn].copy(), out=out[turn]).tobytes() == expected[turn].tobytes()


@dtypes
@kernels
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_matrix_that_is_not_finite_stays_alone(rng, dtype, count, n, bad):
    a = random_stack(rng, (count + 1, n, n), dtype, 3)
    clean = ad.expm(a)
    a[0, n - 1, 1] = bad
    result = ad.expm(a)
    assert np.isnan(result[0]).all()
    assert_array_equal(result[1:], clean[1:])


@dtypes
@kernels
def test_diagonal_matrices(dtype, count, n):
    diagonal = np.zeros(n, dtype)
    diagonal[:5] = [-np.inf, np.inf, 1e30, -3.25, np.nan]
    result = ad.expm(in_corner(np.diag(diagonal), count, n, dtype))[-1]
    with np.errstate(all="ignore"):
        assert_allclose(result.real, np.diag(np.exp(diagonal.real)), rtol=4 * roundoff(dtype))


@dtypes
@kernels
@pytest.mark.parametrize("rate", [1e3, 1e9])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_overflow_leaves_the_other_entries_right(dtype, count, n, rate, order):
    shuffle = np.ix_(order, order)
    block = np.array([[rate, 1, -9], [0, -1, 2], [0, 0, 0.5]])
    expected = np.eye(n)
    expected[0, :3] = [np.inf, np.inf, -np.inf]
    expected[1:3, 1:3] = exact_expm(block[1:, 1:])
    expected[:3, :3] = expected[shuffle]
    result = ad.expm(in_corner(block[shuffle], count, n, dtype))[-1]
    assert_allclose(result.real, expected, rtol=64 * roundoff(dtype))
    assert not np.isnan(result).any()


@dtypes
@kernels
def test_dense_overflow_is_infinite(rng, dtype, count, n):
    n = min(n, 70)  # still BLAS, given two threads; the extended range is slow on a dense matrix
    a = random_stack(rng, (count, n, n), dtype, 5) + 3000 * np.eye(n, dtype=dtype)
    assert np.isinf(ad.expm(a)).all()


@pytest.mark.parametrize("shape", [(0, 0), (3, 0, 0), (0, 3, 3), (2, 0, 1, 1)])
def test_empty(shape):
    assert ad.expm(np.zeros(shape)).shape == ad.reference.expm(np.zeros(shape)).shape == shape


@dtypes
@pytest.mark.parametrize("method", ["sastre", "bbc"])
@pytest.mark.parametrize("n", [2, 6, 20])
def test_the_kernel_decides_as_the_reference_does(rng, dtype, method, n):
    norms = 10 ** rng.uniform(-18, 3, 200)
    a = random_stack(rng, (200, n, n), dtype, norms)
    result, table = call(expm_with_report(method), (a,))
    report = dict(zip(REPORT_FIELDS, table.T, strict=True))
    rungs = ladder(method, dtype)
    choices = [plan_matrix(x, rungs, entry_rules(method, a.dtype, n)) for x in a]
    assert_allclose(report["norm"], norms, rtol=1e-5)
    assert_array_equal(report["rung_by_norm"], sum(norms > rung.theta for rung in rungs[:-1]))
    assert_array_equal(report["degree"], [rungs[choice.rung].scheme.degree for choice in choices])
    assert_array_equal(report["squarings"], [choice.squarings for choice in choices])
    assert_array_equal(result, ad.expm(a, method=method))


def test_stopping_early_shows_the_exponential_at_an_earlier_time():
    a = np.array([[-49.0, 24.0], [0.0, -31.0]])
    squarings = int(call(expm_with_report("sastre"), (a,))[1][REPORT_FIELDS.index("squarings")])
    for done in range(squarings + 1):
        partial, _ = call(expm_with_report("sastre", done), (a,))
        assert error_in_roundoffs(partial, exact_expm(a * 2.0 ** (done - squarings))) < 64


@pytest.mark.parametrize(
    ("a", "message"),
    [(1.0, "two axes"), (np.ones(3), "two axes"), (np.ones((4, 2, 3)), "matrices are 2×3")],
)
def test_bad_shapes(a, message):
    with pytest.raises(ValueError, match=message):
        ad.expm(a)


def test_bad_method():
    with pytest.raises(ValueError, match="'sastre' or 'bbc', not 'pade'"):
        ad.expm(np.eye(2), method="pade")
