"""discretize, and chains on a state, with PyTorch's derivatives and on Dask's arrays."""

import tracemalloc
from functools import partial

import dask.array as da
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from pyadept.linalg import cumulative_matmul, discretize
from tests.sampled_systems import SYSTEMS, exact_input, exact_noise
from tests.test_lengths import noting_plans


def sampled(names, a, dt, *others):
    step = discretize(a, dt, **dict(zip(names, others, strict=True)))
    return tuple(x for x in step if x is not None)


def chain(a, initial, **options):
    return (cumulative_matmul(a, initial=initial, **options),)


CASES = {
    "a": (partial(sampled, ""), [(2, 2), (2,)]),
    "b": (partial(sampled, "b"), [(2, 2), (), (2, 2, 3)]),
    "q": (partial(sampled, "q"), [(2, 3, 3), (), (3, 3)]),
    "b and q": (partial(sampled, "bq"), [(2, 2), (2, 1), (2, 1), (2, 2, 2)]),
    "a vector b": (partial(sampled, "bq"), [(2, 2), (2,), (2,), (2, 2)]),
    "chain on a vector": (chain, [(3, 2, 2), (2,)]),
    "one step": (chain, [(1, 2, 2), (2, 2)]),
    "one chain on many states": (chain, [(2, 1, 3, 2, 2), (2, 1, 2, 2, 1)]),
    "many chains on a row": (partial(chain, axis=0, side="right"), [(3, 2, 1, 2, 2), (2,)]),
    "chains on their own rows": (partial(chain, axis=0, side="right"), [(3, 2, 2, 2), (2, 3, 2)]),
}
cases = pytest.mark.parametrize(("function", "shapes"), CASES.values(), ids=CASES)


def tensors(function, shapes, dtype=torch.float64):
    torch.manual_seed(0)
    has_dt = getattr(function, "func", None) is sampled
    types = [torch.float64 if has_dt and k == 1 else dtype for k in range(len(shapes))]
    return [torch.randn(s, dtype=t, requires_grad=True) for s, t in zip(shapes, types, strict=True)]


@cases
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
def test_three_orders_of_derivatives(function, shapes, dtype):
    def gradients(*inputs):
        loss = sum((x * x).sum().real for x in function(*inputs))
        return torch.autograd.grad(loss, inputs, create_graph=True)

    inputs = tensors(function, shapes, dtype)
    assert gradcheck(function, inputs, check_forward_ad=True, check_batched_forward_grad=False)
    assert gradgradcheck(function, inputs, check_fwd_over_rev=True, fast_mode=True)
    assert gradgradcheck(gradients, inputs, fast_mode=True)


@cases
def test_each_operand_alone_and_under_torch_func(function, shapes):
    def loss(*inputs):
        return sum(x.sin().sum() for x in function(*inputs))

    inputs = tensors(function, shapes)
    plain = [x.detach() for x in inputs]
    for k, gradient in enumerate(torch.autograd.grad(loss(*inputs), inputs)):
        assert_close(torch.func.grad(loss, k)(*plain), gradient)
        assert_close(torch.func.jacfwd(loss, k)(*plain), gradient)
        twice = [torch.stack([x, x]) if j == k else x for j, x in enumerate(plain)]
        axes = tuple(0 if j == k else None for j in range(len(plain)))
        assert_close(torch.func.vmap(loss, axes)(*twice)[1], loss(*plain))


@cases
def test_dask_is_lazy_and_agrees(function, shapes):
    arrays = [x.detach().numpy() for x in tensors(function, shapes)]
    lazy = function(*(da.from_array(x, 1) for x in arrays))
    for x, expected in zip(lazy, function(*arrays), strict=True):
        assert (type(x), x.shape) == (da.Array, expected.shape)
        assert_allclose(x.compute(scheduler="sync"), expected, rtol=1e-12, strict=True)


@pytest.mark.parametrize("name", ["Matérn 5/2", "stiff", "Singer", "unstable", "constant jerk"])
@pytest.mark.parametrize("dt", [1e-9, 1.0, 100.0, 1e4])
def test_derivatives_on_hard_systems(name, dt):
    """The logarithm of the smallest variance and of the input's gain, as each rate is scaled."""
    a, q = SYSTEMS[name]
    b = q[:, -1:]

    def exact(a, dt):
        return np.array([exact_noise(a, dt, q)[0, 0], exact_input(a, dt, b)[0, 0]])

    def logarithms(scales, time_scale):
        step = discretize(torch.tensor(a) * scales, dt * time_scale, b=b, q=q)
        return torch.stack([step.q[0, 0], step.b[0, 0]]).log()

    nudge, expected = 2.0**-26, np.zeros((2, *a.shape))
    for i, j in zip(*np.nonzero(a), strict=True):
        change = np.zeros_like(a)
        change[i, j] = nudge * a[i, j]
        expected[:, i, j] = np.log(exact(a + change, dt) / exact(a - change, dt)) / (2 * nudge)
    in_time = np.log(exact(a, dt * (1 + nudge)) / exact(a, dt * (1 - nudge))) / (2 * nudge)
    ones = torch.ones(a.shape, dtype=torch.float64), torch.ones((), dtype=torch.float64)
    for jacobian in (torch.func.jacrev, torch.func.jacfwd):
        for_a, for_dt = jacobian(logarithms, (0, 1))(*ones)
        assert_allclose(for_a, expected, rtol=1e-7, atol=1e-7)
        assert_allclose(for_dt, in_time, rtol=1e-7, atol=1e-7)


def entry_gradients(name, a, dt, b, q, index):
    """The gradients of one entry's real part for all four operands, as ndarrays."""
    inputs = [torch.tensor(x, requires_grad=True) for x in (a, np.asarray(dt, a.real.dtype), b, q)]
    result = getattr(discretize(*inputs[:2], b=inputs[2], q=inputs[3]), name)
    return [x.numpy() for x in torch.autograd.grad(result[index].real, inputs)]


@pytest.mark.parametrize(("dtype", "dt"), [("f4", 300), ("f8", 1e4), ("c16", 3e3)])
@pytest.mark.parametrize(("name", "exact"), [("b", exact_input), ("q", exact_noise)])
def test_the_gradients_of_a_system_whose_doublings_cancel(rng, dtype, dt, name, exact):
    """In working precision alone, the noise's have no right digit."""
    turn = (np.eye(3) - 2 / 3) * np.exp(1j * rng.random((3, 1)) if dtype == "c16" else 0)
    a, one = (turn @ np.eye(3, k=1) @ turn.conj().T).astype(dtype), np.eye(3, dtype=dtype)
    stack = np.stack([-one, a, a / 64])  # these need fewer doublings, and one is not redone
    for_a, _, for_b, for_q = entry_gradients(name, stack, dt, one, one, (1, 0, 1))

    # The change of a result is a block of the result for the state (dx, x).
    da, change = rng.standard_normal((2, 3, 3))
    larger, zero = np.block([[a, da], [0 * a, a]]), 0 * one
    if name == "b":
        expected = exact(larger, dt, np.vstack([change, one]))[0, 1]
    else:
        corner = exact(larger, dt, np.block([[zero, change / 2], [change.T / 2, one]]))[:3, 3:]
        expected = corner[0, 1] + corner[1, 0]
    terms = np.real([for_a[1] * da, (for_b if name == "b" else for_q) * change])
    assert abs(terms.sum() - expected.real) < 200 * np.finfo(dtype).eps * abs(terms).sum()
    alone = exact(a, dt, change if name == "b" else (change + change.T) / 2)[0, 1].real
    assert abs(terms[1].sum() - alone) < 200 * np.finfo(dtype).eps * abs(terms[1]).sum()
    assert not for_a[::2].any()


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
@pytest.mark.parametrize("name", ["a", "b", "q"])
def test_a_mode_that_overflows_leaves_the_others_their_gradients(dtype, name):
    a, one = np.array([[1e3, 0], [0, -0.5]], dtype), np.eye(2, dtype=dtype)
    for_a, for_dt, *others = entry_gradients(name, a, 2, one, one, (1, 1))
    expected = entry_gradients(name, a[1:, 1:], 2, one[1:, 1:], one[1:, 1:], (0, 0))
    found = [for_a[1:, 1:], for_dt, *(x[1:, 1:] for x in others)]
    for x, y in zip(found, expected, strict=True):
        assert_allclose(x, y, rtol=50 * np.finfo(dtype).eps)
    assert not for_a[0].any()


def test_a_rate_that_overflows_is_infinite_and_has_its_sign():
    a = torch.tensor([[0.5, -1, 0], [0, 0.5, 0], [0, 0, -1 / 256]])
    step = partial(sampled, "bq", a)
    dt, b, q = (
        torch.tensor(256.0),
        torch.tensor([0.0, -0.5, 1]),
        torch.diag(torch.tensor([0, 1, 1.0])),
    )
    for_a, for_b, for_q = torch.func.jvp(lambda dt: step(dt, b, q), (dt,), (dt / 256,))[1]
    inf, decay = np.inf, np.exp(-1)
    assert_allclose(for_a, [[inf, -inf, 0], [0, inf, 0], [0, 0, -decay / 256]], rtol=1e-5)
    assert_allclose(for_b, [inf, -inf, decay], rtol=1e-5)
    assert_allclose(for_q, [[inf, -inf, 0], [-inf, inf, 0], [0, 0, decay**2]], rtol=1e-5)


@pytest.mark.parametrize("name", ["a", "b", "q"])
def test_systems_are_redone_in_a_batch_of_any_length(name):
    a, one = np.diag([1e3, -0.5]), np.eye(2)
    expected = entry_gradients(name, a, 2, one, one, (1, 1))[0]
    entry_gradients(name, np.stack([a] * 9), 2, one, one, (8, 1, 1))
    with noting_plans() as planned:
        for_a = entry_gradients(name, np.stack([-one] * 12 + [a]), 2, one, one, (12, 1, 1))[0]
    assert planned == []
    assert_allclose(for_a[12], expected, rtol=1e-14)


@pytest.mark.parametrize(("count", "n"), [(40, 5), (3, 19), (1, 70)])
@pytest.mark.parametrize(("dtype", "rtol"), [(torch.float32, 1e-3), (torch.complex128, 1e-11)])
def test_reverse_mode_is_the_adjoint_of_forward_mode_in_every_kernel(count, n, dtype, rtol):
    torch.manual_seed(0)
    a, q, da_, dq, g = torch.randn(5, count, n, n, dtype=dtype) / n
    dt = torch.logspace(1, -2, count)
    inputs = a.requires_grad_(), q.requires_grad_()

    def noise(a, q):
        return discretize(a, dt, q=q).q

    change = torch.func.jvp(noise, inputs, (da_, dq))[1]
    for_a, for_q = torch.autograd.grad(noise(*inputs), inputs, g)
    terms = (for_a.conj() * da_ + for_q.conj() * dq).real
    errors = terms.sum((1, 2)) - (g.conj() * change).real.sum((1, 2))
    assert (errors.abs() <= rtol * terms.norm(dim=(1, 2))).all()


@pytest.mark.parametrize(("count", "n"), [(7, 5), (1, 140), (1, 300)])
def test_a_chain_has_the_gradients_of_a_loop(count, n):
    a, state = tensors(chain, [(4, count, n, n), (count, n, 1)])
    states = [state]
    for factor in a / n:
        states.append(factor @ states[-1])
    ours = cumulative_matmul(a / n, axis=0, initial=state)
    gradients = (
        torch.autograd.grad(x.sin().sum(), (a, state)) for x in (ours, torch.stack(states[1:]))
    )
    assert_close(*gradients)


def test_states_that_share_a_chain_share_its_gradient():
    a, states = tensors(chain, [(10, 64, 64), (200, 64, 1)])
    tracemalloc.start()
    cumulative_matmul(a, initial=states).sum().backward()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 200 * a.nbytes / 10


def test_a_chain_of_no_steps_has_a_gradient_of_zero():
    a, state = tensors(chain, [(0, 2, 2), (2,)])
    cumulative_matmul(a, initial=state).sum().backward()
    assert (a.grad.shape, state.grad.tolist()) == (a.shape, [0, 0])
