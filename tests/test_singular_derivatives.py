"""Derivatives of roots and powers at singular matrices, against differences in 80 digits."""

import jax
import mpmath
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.func import grad, jacfwd, jvp

from pyadept import linalg
from pyadept.reference import last_resort
from tests.logarithms import orthogonal
from tests.oracles import random_stack


def power(a, p):
    return linalg.sqrtm(a) if p is None else linalg.fractional_matrix_power(a, p)


def exact_derivative(path, g, p, orders):
    """Differentiate Re Σ g∘(X·Y)ᵖ in t and in p, where X, Y = path(t) and Y·X is regular."""

    def loss(t, p):
        x, y = (mpmath.matrix(z.tolist()) for z in path(t))
        values, vectors = mpmath.eig(y * x)
        inner = vectors * mpmath.diag([value ** (p - 1) for value in values]) * vectors**-1
        return (np.array((x * inner * y).tolist()) * g.astype(object)).sum().real

    with mpmath.workdps(80):
        return float(mpmath.diff(loss, (0, p or 0.5), orders, h=mpmath.mpf(10) ** -12))


def low_rank(rng, dtype, n, rank, kind):
    """Return arrays, and a path t ↦ (X, Y) through them that works on any kind of array."""
    x, d, s = (random_stack(rng, shape, dtype) for shape in ((n, rank), (n, rank), (n, n)))
    x += 3 * np.eye(n, rank, dtype=dtype)
    weights = {
        "covariance": np.eye(n),
        "product": s @ s.conj().T / n + np.eye(n),
        "negative": -np.eye(n),
    }

    def path(t, x, d, conj_x, conj_d, weight):
        return x + d * t, (conj_x + conj_d * t).T @ weight

    return (x, d, x.conj(), d.conj(), weights[kind].astype(dtype)), path


def test_the_root_of_an_outer_product_in_each_framework_and_mode():
    """The root of x·xᵀ is x·xᵀ/‖x‖."""
    x, expected = np.array([[1], [2]], "f4"), np.array([[21], [12]]) / 5**1.5

    def loss(x):
        return linalg.sqrtm(x @ x.T).sum()

    for derivative in (grad, jacfwd):
        assert_allclose(derivative(loss)(torch.tensor(x)), expected, rtol=1e-6)
    for derivative in (jax.grad, jax.jacfwd):
        assert_allclose(jax.jit(derivative(loss))(x), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "kind", "n", "rank", "p"),
    [
        ("f8", "covariance", 5, 2, None),
        ("f4", "covariance", 4, 3, None),
        ("f4", "covariance", 5, 2, 0.2),
        ("c8", "covariance", 3, 1, 1.5),
        ("f8", "product", 4, 2, 0.3),
        ("f8", "product", 3, 1, 1.0),
        ("f4", "product", 5, 2, None),
        ("c16", "product", 4, 2, 2.0),
        ("c16", "negative", 3, 1, None),
    ],
)
def test_every_order_along_a_path_that_keeps_the_rank(rng, dtype, kind, n, rank, p):
    (arrays, path), g = low_rank(rng, dtype, n, rank, kind), random_stack(rng, (n, n), dtype)
    tensors, precise = [*map(torch.tensor, arrays)], [x.astype(object) for x in arrays]
    t = torch.zeros((), dtype=tensors[0].real.dtype)

    def loss(t, q):
        x, y = path(t, *tensors)
        return (power(x @ y, p and q) * torch.tensor(g)).real.sum()

    def forward_over_reverse(t, q):
        return jvp(lambda t: grad(loss)(t, q), (t,), (t + 1,))[1]

    def exact_path(t):
        x, y = path(t, *precise)
        return x, y + 1e-60j * x.T.conj() if kind == "negative" else y  # from above the axis

    derivatives = [((1, 0), grad(loss)), ((2, 0), forward_over_reverse)]
    if p:
        derivatives += [((1, 1), grad(grad(loss), 1)), ((2, 1), grad(grad(grad(loss, 1))))]
    else:
        derivatives += [((3, 0), grad(grad(grad(loss))))]
    for orders, derivative in derivatives:
        expected, size = exact_derivative(exact_path, g, p, orders), 10 ** (p or 0.5)
        limit = 200 * np.finfo(dtype).eps
        assert_allclose(derivative(t, t + (p or 0)), expected, rtol=limit, atol=limit * size)


def test_second_and_mixed_derivatives_in_jax(rng):
    (arrays, path), g = low_rank(rng, "f4", 4, 2, "covariance"), random_stack(rng, (4, 4), "f4")

    def loss(point):
        x, y = path(point[0], *map(jax.numpy.asarray, arrays))
        return (power(x @ y, point[1]) * g).sum()

    precise = [x.astype(object) for x in arrays]
    tt, tp, pp = (
        exact_derivative(lambda t: path(t, *precise), g, 0.75, (2 - k, k)) for k in range(3)
    )
    found = jax.jit(jax.hessian(loss))(np.array([0, 0.75], "f4"))
    assert_allclose(found, [[tt, tp], [tp, pp]], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("is_symmetric", [True, False])
def test_a_power_above_the_order_has_derivatives_in_every_direction(rng, is_symmetric):
    basis = np.eye(4) - 0.5 if is_symmetric else np.tri(4) @ np.tri(4).T
    a, (e, g) = basis * [0, 0, 1, 3] @ np.linalg.inv(basis).round(9), rng.normal(size=(2, 4, 4))

    def loss(t):
        return (power(torch.tensor(a) + t * torch.tensor(e), 3.9) * torch.tensor(g)).sum()

    def path(t):  # just off t = 0, where the oracle's eigenvalues must be distinct
        return a.astype(object) + e.astype(object) * (t + 1e-20), np.eye(4)

    found = grad(grad(grad(loss)))(torch.zeros((), dtype=torch.float64))
    assert_allclose(found, exact_derivative(path, g, 3.9, (3, 0)), rtol=1e-9)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("noise", [-100, -3, -1, 0, 1, 3, 10, 100])
def test_zero_eigenvalues_that_rounding_has_moved(rng, dtype, noise):
    """The trace of the root has the gradient X·(XᵀX)^(−1/2). Noise that is kept costs its root."""
    q, eps = orthogonal(rng, 5, count=(30,)), np.finfo(dtype).eps
    x, null = q[..., :2] * [1, 0.5], q[..., 2:]
    a = torch.tensor((x @ x.mT + noise * eps * null @ null.mT).astype(dtype), requires_grad=True)
    linalg.trace(linalg.sqrtm(a)).sum().backward()
    limit = 500 * eps if noise <= 0 else 5 * eps**0.5
    assert_allclose((a.grad + a.grad.mT).numpy() @ x, q[..., :2], atol=limit)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_frechet_distance_with_fewer_samples_than_dimensions(rng, dtype):
    x, y = torch.tensor((rng.standard_normal((2, 20, 4)) + 5 * np.eye(20, 4)).astype(dtype))

    def symmetric(x):
        root = linalg.sqrtm(x @ x.T)
        return linalg.sqrtm(root @ (y @ y.T) @ root).trace()

    expected = grad(lambda x: torch.linalg.svdvals(x.T @ y.double()).sum())(x.double())
    for loss in (symmetric, lambda x: linalg.sqrtm((x @ x.T) @ (y @ y.T)).trace()):
        assert_allclose(grad(loss)(x), expected, atol=1000 * np.finfo(dtype).eps)


@pytest.mark.parametrize("p", [None, 0.5])
def test_a_stack_of_mixed_ranks_leaves_out_only_what_is_infinite(monkeypatch, p):
    monkeypatch.setattr(last_resort, "nested_form", None)  # and it takes no Schur form
    a = torch.diag_embed(torch.tensor([[4.0, 0], [0, 0], [4, 1], [4, 1e-20]])).requires_grad_()
    power(a, p).sum().backward()
    expected = [
        [1 / 4, 1 / 2, 1 / 2, 0],
        [0] * 4,
        [1 / 4, 1 / 3, 1 / 3, 1 / 2],
        [1 / 4, 0.5, 0.5, 5e9],
    ]
    assert_allclose(a.grad.reshape(4, 4), expected, rtol=1e-5, atol=1e-12)
