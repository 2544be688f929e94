"""Derivatives of roots, logarithms and powers, where formulas through eigenvalues break down."""

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.func import grad, jvp

import pyadept as ad
from pyadept import linalg
from pyadept.backends.cpu import logarithm
from tests.logarithms import exact, orthogonal, rigid_motion, rotation
from tests.oracles import error_in_roundoffs, random_stack


def change(function, a, e):
    return jvp(function, (torch.from_numpy(a),), (torch.from_numpy(e),))[1].numpy()


@pytest.mark.parametrize("size", [1e-200, 1, 1e200])
def test_repeated_eigenvalues(rng, size):
    a, e = 4 * np.eye(3), size * rng.standard_normal((3, 3))
    assert error_in_roundoffs(change(linalg.sqrtm, a, e), e / 4) < 8
    assert error_in_roundoffs(change(linalg.logm, a, e), e / 4) < 8
    assert (
        error_in_roundoffs(change(lambda x: linalg.fractional_matrix_power(x, 1.5), a, e), 3 * e)
        < 16
    )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_logarithm_s_derivative_inverts_the_exponential_s(rng, dtype):
    jordan = 2 * np.eye(4) + np.eye(4, k=1)
    for a, limit in (
        (jordan, 50),
        (1e-12 * jordan, 500),
        (rigid_motion(rng, 4, 2, 10), 500),
    ):
        a, e = a.astype(dtype), random_stack(rng, (4, 4), dtype)
        back = linalg.expm_frechet(linalg.logm(a), change(linalg.logm, a, e))[1]
        assert error_in_roundoffs(back, e) < limit


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("gap", [0.1, 0.01, 0.001])
def test_near_a_half_turn_only_the_conditioning_costs_digits(rng, dtype, gap):
    a, e = rotation(rng, 3, np.pi - gap).astype(dtype), random_stack(rng, (3, 3), dtype)
    expected = exact("logm", np.block([[a, e], [0 * a, a]]))[:3, 3:]
    assert error_in_roundoffs(change(linalg.logm, a, e), expected) < 16 / gap


def test_long_translations_need_no_schur_form(monkeypatch, rng):
    monkeypatch.delattr(logarithm, "schur_logarithm")
    a = np.array([rigid_motion(rng, 4, 2, 100) for _ in range(20)])
    assert np.isfinite(change(linalg.logm, a, rng.standard_normal(a.shape))).all()


def test_a_negative_eigenvalue_keeps_its_side_in_both_modes(rng):
    a, (e, g) = np.array([[1, 2], [3, -4]]) + 0j, random_stack(rng, (2, 2, 2), "c16")
    root, forward = linalg.sqrtm(a), change(linalg.sqrtm, a, e)
    assert_allclose(root @ forward + forward @ root, e, atol=1e-13)
    x = torch.from_numpy(a).requires_grad_()
    linalg.sqrtm(x).backward(torch.from_numpy(g))
    assert np.vdot(x.grad.numpy(), e) == pytest.approx(np.vdot(g, forward))


def test_third_derivatives_in_the_power(rng):
    log = rng.standard_normal((3, 3)) / 2
    a, p = torch.from_numpy(ad.expm(log)), torch.tensor(0.3, dtype=torch.float64)
    third = grad(grad(grad(lambda p: linalg.fractional_matrix_power(a, p).sum())))(p)
    assert third.item() == pytest.approx((ad.expm(0.3 * log) @ log @ log @ log).sum(), rel=1e-12)


def test_a_whole_power_has_a_derivative_without_a_logarithm(rng):
    a, e = np.array([[1.0, 2], [2, 4]]), rng.standard_normal((2, 2))
    assert_allclose(change(lambda x: linalg.fractional_matrix_power(x, 2), a, e), a @ e + e @ a)


@pytest.mark.parametrize("function", [linalg.sqrtm, linalg.logm])
def test_where_there_is_no_derivative_only_that_matrix_gets_nan(rng, function):
    """The least change can part a pair of negative eigenvalues, and leave no real result."""
    q = orthogonal(rng, 4)
    a = np.array([-np.eye(4), q * [-9, -9, 1, 2] @ q.T, q * [9, 9, 1, 2] @ q.T])
    a = torch.from_numpy(a).requires_grad_()
    function(a).backward(torch.from_numpy(random_stack(rng, a.shape, "f8")))
    assert a.grad.isnan().any(dim=(1, 2)).tolist() == [True, True, False]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("p", [None, 0.5, -1.3, 2])
def test_a_half_turn_has_a_derivative_along_rigid_motions(rng, dtype, p):
    """A change of its twist is the oracle, since exp(p·twist) has no jump."""
    function = linalg.logm if p is None else lambda x: linalg.fractional_matrix_power(x, p)
    a = np.array([rigid_motion(rng, 4, angle, 1) for angle in [np.pi] * 9 + [2]])
    a[0] = np.diag([-1, 1, -1, 1])
    a, (d, g) = a.astype(dtype), rng.standard_normal((2, *a.shape))
    d[:, :3, :3], d[:, 3] = d[:, :3, :3] - d[:, :3, :3].mT, 0
    twist = linalg.logm(a).astype(float)
    e = linalg.expm_frechet(twist, d)[1]
    expected = d if p is None else linalg.expm_frechet(p * twist, p * d)[1]
    tolerance = 100 * np.finfo(dtype).eps
    assert_allclose(change(function, a, e.astype(dtype)), expected, atol=tolerance)

    x = torch.from_numpy(a).requires_grad_()
    function(x).backward(torch.from_numpy(g.astype(dtype)))
    pairs = (x.grad.numpy() * e).sum(axis=(1, 2)), (g * expected).sum(axis=(1, 2))
    assert_allclose(*pairs, atol=4 * tolerance)


def twists(rng, n, angle=None):
    """Twists of n − 1 dimensions that turn one plane by an angle, or random changes of twists."""
    x = rng.standard_normal((8, n, n))
    if angle is not None:
        angles, q = [angle, 0, 2, 0][: n - 2], orthogonal(rng, n - 1, count=(8,))
        x[:, :-1, :-1] = q @ np.diag(angles, k=-1) @ q.mT
    x[:, :-1, :-1] -= x[:, :-1, :-1].mT
    x[:, -1] = 0
    return x


#: Rotations, poses, and poses that act on rows or that scale lengths.
KINDS = {
    "rotation": lambda x: x[:, :-1, :-1],
    "pose": lambda x: x,
    "transposed": lambda x: x.mT,
    "similarity": lambda x: x + np.diag([0.7] * (x.shape[-1] - 1) + [0]),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("dtype", "n", "gap"), [("f4", 4, 0.01), ("f4", 6, 1e-4), ("f8", 3, 1e-6), ("f8", 4, 1e-11)]
)
def test_the_gradient_for_a_twist_next_to_a_half_turn(rng, kind, dtype, n, gap):
    """log(exp(x)) is x. The gradient for the pose is of size 1/gap, and has to be rounded."""
    x, d = (KINDS[kind](y).astype(dtype) for y in (twists(rng, n, np.pi - gap), twists(rng, n)))
    g, eps = random_stack(rng, x.shape, dtype), np.finfo(dtype).eps
    assert_allclose(change(lambda x: linalg.logm(ad.expm(x)), x, d), d, atol=50 * eps / gap)
    gradient = grad(lambda x: (linalg.logm(ad.expm(x)) * torch.tensor(g)).sum())(torch.tensor(x))
    assert_allclose(((gradient.numpy() - g) * d).sum(axis=(1, 2)), 0, atol=100 * eps / gap)


def test_the_angle_of_a_rotation_has_an_exact_gradient_in_jax(rng):
    axes = twists(rng, 4, 1)[:, :3, :3].astype("f4")

    def angles(angle):
        return (linalg.logm(ad.expm(angle[:, None, None] * axes)) * axes).sum() / 2

    near = np.pi - np.geomspace(0.1, 1e-5, 8, dtype="f4")
    assert_allclose(jax.jit(jax.grad(angles))(near), 1, rtol=2e-6)


@pytest.mark.parametrize(("dtype", "n"), [("f4", 4), ("f8", 3), ("f8", 6)])
@pytest.mark.parametrize("p", [None, 0.3])
def test_higher_derivatives_at_a_half_turn(rng, dtype, n, p):
    a, d, g = ad.expm(twists(rng, n, np.pi)), twists(rng, n), rng.standard_normal((8, n, n))
    a, d, g = (torch.tensor(y.astype(dtype)) for y in (a, d, g))
    x = linalg.logm(a)  # the sense of the turn is the logarithm's to choose

    def ours(t):
        moved = ad.expm(x + t * d)
        moved = a + (moved - moved.detach())
        return (g * (linalg.fractional_matrix_power(moved, p) if p else linalg.logm(moved))).sum()

    def expected(t):
        return (g * (ad.expm(p * (x + t * d)) if p else x + t * d + 0 * t**3)).sum()

    zero = torch.zeros((), dtype=x.dtype)
    for outer in (grad, torch.func.jacfwd, lambda f: grad(grad(f))):
        pair = (outer(grad(f))(zero) for f in (ours, expected))
        assert_allclose(*pair, atol=1e4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
@pytest.mark.parametrize("is_hermitian", [True, False])
def test_a_singular_matrix_s_power_has_a_derivative_in_p_and_above_1_in_a(rng, dtype, is_hermitian):
    values, p = np.array([0, 0, 0.5, 3]), np.array([0.3, 1, 1.5, 2])[:, None, None]
    basis = np.eye(4) - 0.5 if is_hermitian else np.tri(4) @ np.tri(4).T
    basis = basis * 1j ** np.arange(4)[:, None] if dtype == "c16" else basis
    inverse, (e, g) = np.linalg.inv(basis).round(9), random_stack(rng, (2, 4, 4, 4), dtype)
    a = torch.tensor((basis * values @ inverse).astype(dtype))
    powers, limit = torch.tensor(p.ravel(), dtype=a.real.dtype), 1e4 * np.finfo(dtype).eps

    def loss(p):
        return (linalg.fractional_matrix_power(a, p) * torch.tensor(g)).real.sum()

    logs = np.log(np.where(values, values, 1))
    for order, derivative in ((1, grad(loss)), (2, grad(lambda p: grad(loss)(p).sum()))):
        expected = (basis * (values**p * logs**order) @ inverse * g).real.sum(axis=(1, 2))
        assert_allclose(derivative(powers), expected, rtol=limit, atol=limit)

    gaps = values[:, None] - values
    slopes = np.where(gaps, (values[:, None] ** 1.5 - values**1.5) / (gaps + (gaps == 0)), 0)
    expected = basis @ ((slopes + np.diag(1.5 * values**0.5)) * (inverse @ e @ basis)) @ inverse
    found = change(
        lambda x: linalg.fractional_matrix_power(x, 1.5), a.expand(4, 4, 4).numpy().copy(), e
    )
    assert_allclose(found, expected, atol=limit * abs(expected).max())
