"""Derivatives that the shared tests cannot reach: of Hermitian input, vectors and hard cases."""

from functools import partial

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from pyadept import linalg

dtypes = pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def check(function, *inputs):
    inputs = [x.requires_grad_() for x in inputs]
    assert gradcheck(function, inputs, check_forward_ad=True, check_batched_forward_grad=False)
    assert gradgradcheck(function, inputs, check_fwd_over_rev=True, fast_mode=True)


def gram(x):
    return x @ x.mH + torch.eye(x.shape[-1])


def weighted(vectors, weights):
    """Σ weight·v·vᴴ, in which the sign of a vector cancels."""
    return vectors * weights[..., None, :] @ vectors.mH


ON_A_SQUARE = {
    "cholesky": lambda x: linalg.cholesky(gram(x)),
    "upper cholesky": lambda x: linalg.cholesky(gram(x), upper=True),
    "upper cho_solve": lambda x: linalg.cho_solve((gram(x), False), x[0, 0]),
    "eigh": lambda x: tuple(linalg.eigh(gram(x))),
    "eigvalsh": lambda x: linalg.eigvalsh(gram(x)),
    "eig": lambda x: weighted(linalg.eig(x)[1], linalg.eig(x)[0].abs()),
    "eigvals": lambda x: linalg.eigvals(x).abs().sum(-1),
    "svd": lambda x: (*linalg.svd(x), *linalg.svd(x[..., :2], full_matrices=False)),
    "lu": lambda x: linalg.lu_solve(linalg.lu_factor(x), x[0, 0]),
    "expm_cond": linalg.expm_cond,
    "pinv with rtol": partial(linalg.pinv, rtol=1e-9),
    **{f"norm {p}": partial(linalg.matrix_norm, ord=p) for p in ("nuc", 2, -2, 1)},
    **{f"power {n}": lambda x, n=n: linalg.matrix_power(x, n) for n in (-2, 0, 1)},
}


@dtypes
@pytest.mark.parametrize("function", ON_A_SQUARE.values(), ids=ON_A_SQUARE)
def test_first_and_second_derivatives(function, dtype):
    x = torch.randn(2, 3, 3, dtype=dtype)
    assert_close(function(x.clone().requires_grad_()), function(x))
    check(function, x)


@dtypes
@pytest.mark.parametrize("name", ["cholesky", "eigvalsh"])
def test_the_gradient_of_a_hermitian_matrix_is_pytorchs(name, dtype):
    a = gram(torch.randn(4, 4, dtype=dtype))
    ours, theirs = (
        torch.func.grad(lambda x, m=module: getattr(m, name)(x).real.sin().sum())(a)
        for module in (linalg, torch.linalg)
    )
    assert_close(ours, (theirs + theirs.mH) / 2)  # the rest of it moves `a` off the Hermitian


@dtypes
@pytest.mark.parametrize("rank", [0, 1, 2])
def test_a_singular_determinant_has_every_derivative(rank, dtype):
    a = (torch.randn(3, rank, dtype=dtype) * 3).real.round().to(dtype)
    a = a @ a.mT * (1j if dtype.is_complex else 1)
    check(linalg.det, a)

    def expanded(x):
        return (x[0] * torch.linalg.cross(x[1], x[2])).sum()

    if not dtype.is_complex:
        third = [torch.func.jacrev(torch.func.hessian(f))(a) for f in (linalg.det, expanded)]
        assert_close(*third)


@dtypes
@pytest.mark.parametrize(("a", "b"), [((2, 4, 2), (4,)), ((2, 4), (3, 2, 2)), ((3, 3), (3, 1))])
def test_every_result_of_a_fit(a, b, dtype):
    def fit(a, b):
        solution, residuals, _, values = linalg.lstsq(a, b)
        return solution, residuals, values

    check(fit, torch.randn(a, dtype=dtype), torch.randn(b, dtype=dtype))


def test_repeated_singular_values_do_not_spoil_the_solution():
    check(
        lambda a, b: linalg.lstsq(a, b).solution, torch.eye(3, 2).double(), torch.ones(3).double()
    )


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
@pytest.mark.parametrize("name", ["eigh", "eigvalsh", "eig", "eigvals", "svd", "qr", "pinv"])
def test_a_tracked_matrix_that_is_not_finite_spoils_no_other(name, bad):
    def results_and_gradient(a):
        results = getattr(linalg, name)(a.requires_grad_())
        results = results if isinstance(results, tuple) else (results,)
        sum(x[0].abs().sum() for x in results).backward()
        return *results, a.grad

    clean = gram(torch.randn(2, 3, 3))
    spoilt = clean.clone()
    spoilt[1, 2, 0] = bad
    ours, expected = results_and_gradient(spoilt), results_and_gradient(clean)
    assert_close([x[0] for x in ours], [x[0] for x in expected])
    assert all(x[1].isnan().all() for x in ours[:-1])


def test_tracking_changes_no_value():
    lower = torch.tensor([[2.0, torch.nan], [1, 2]], requires_grad=True)
    assert_close(linalg.eigvalsh(lower), torch.tensor([1.0, 3]))
    years = torch.tensor([[2000.0, 1], [2001, 1], [2002, 1]], requires_grad=True)
    assert linalg.pinv(years, rtol=1e-12).equal(linalg.pinv(years.detach(), rtol=1e-12))
    assert linalg.lstsq(years, torch.tensor([0, 1e30, 0])).residuals == torch.inf


@dtypes
@pytest.mark.parametrize(("m", "n"), [(5, 3), (3, 4)])
def test_a_pseudo_inverse_of_low_rank(m, n, dtype):
    factors = torch.randn(m, 2, dtype=dtype), torch.randn(2, n, dtype=dtype)
    check(lambda x, y: linalg.pinv(x @ y, rtol=[1e-9, 1e-10]), *factors)


def test_a_tracked_matrix_has_a_rank():
    assert linalg.matrix_rank(torch.ones(2, 2, requires_grad=True)) == 1
