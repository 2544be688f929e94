"""The matrix functions on PyTorch tensors. Finite differences are the oracle for derivatives."""

from functools import partial

import numpy as np
import pytest
import scipy.linalg
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.testing import assert_close

import pyadept as ad
from pyadept import linalg
from pyadept.definitions.exponential import expm_with_report
from pyadept.dispatch.call import call
from tests.entrywise import birth, share_of_derivative_bound
from tests.framework_cases import has_rule
from tests.operations import OPERATIONS, rows_with, several
from tests.oracles import error_in_roundoffs, exact_expm, random_stack

#: A function, and its operands' shapes: every row that has a derivative, and then special shapes.
DIFFERENTIABLE = {
    name: (row.on_any_input, row.shapes([(2, 1), (2,)], m=3, n=2, k=1))
    for name, row in rows_with(has_derivative=True).items()
} | {
    "expm of 3×3": (ad.expm, [(2, 3, 3)]),
    "expm of 1×1": (ad.expm, [(2, 1, 1)]),
    "expm at one time": (ad.expm, [(2, 2, 2), ()]),
    "expm at many times": (ad.expm, [(2, 2), (3,)]),
    "expm_frechet, one matrix": (linalg.expm_frechet, [(2, 2), (2, 2, 2)]),
    "expm_frechet, one direction": (linalg.expm_frechet, [(2, 2, 2), (2, 2)]),
    "matrix times vector": (ad.matmul, [(2, 2, 3), (3,)]),
    "vector times matrix": (ad.matmul, [(3,), (2, 3, 2)]),
    "vector times vector": (ad.matmul, [(3,), (3,)]),
    "chain of one": (linalg.cumulative_matmul, [(1, 2, 2)]),
    "chain on the right": (partial(linalg.cumulative_matmul, axis=0, side="right"), [(3, 2, 2, 2)]),
    "solve for a vector": (linalg.solve, [(2, 3, 3), (3,)]),
    "one upper triangle": (linalg.solve_triangular, [(2, 2), (2, 2, 3)]),
    "a triangle and a vector": (OPERATIONS["unit lower triangle"].function, [(2, 3, 3), (3,)]),
}
WITHOUT_RULE = [row.function for name, row in OPERATIONS.items() if not has_rule(name)]
differentiable = pytest.mark.parametrize(
    ("function", "shapes"), DIFFERENTIABLE.values(), ids=DIFFERENTIABLE
)


def tensor(rng, shape, dtype="f8", grad=False):
    values = rng.standard_normal((2, *shape))
    values = values[0] + 1j * values[1] if np.dtype(dtype).kind == "c" else values[0]
    return torch.from_numpy(np.array(values, dtype)).requires_grad_(grad)


def last(results):
    """The last result that has a derivative."""
    return [x for x in several(results) if "int" not in str(x.dtype)][-1]


@differentiable
@pytest.mark.parametrize("dtypes", ["f8 f8", "c16 c16", "f8 c16", "c16 f8"])
def test_first_and_second_derivatives(rng, function, shapes, dtypes):
    def inexact(*inputs):  # gradcheck miscounts results that follow an integer one
        results = several(function(*inputs))
        return tuple(x for x in results if x.is_floating_point() or x.is_complex())

    is_mixed = len(set(dtypes.split())) > 1
    inputs = [tensor(rng, s, d, True) for s, d in zip(shapes, dtypes.split(), strict=False)]
    torch.manual_seed(0)
    assert gradcheck(inexact, inputs, check_forward_ad=True, fast_mode=is_mixed)
    assert gradgradcheck(inexact, inputs, check_fwd_over_rev=True, fast_mode=True)


@differentiable
def test_torch_func_agrees_with_autograd(rng, function, shapes):
    def loss(*inputs):
        return last(function(*inputs)).sin().sum()

    inputs, func = tuple(tensor(rng, shape) for shape in shapes), torch.func
    every = tuple(range(len(inputs)))
    gradient = torch.autograd.functional.jacobian(loss, inputs)
    hessian = torch.autograd.functional.hessian(loss, inputs)
    for inner in (func.jacrev, func.jacfwd):
        assert_close(inner(loss, every)(*inputs), gradient)
        for outer in (func.jacrev, func.jacfwd):
            assert_close(outer(inner(loss, every), every)(*inputs), hessian)


@differentiable
def test_complex_gradients_under_vmap(rng, function, shapes):
    """A step with no rule for vmap would warn."""
    gradient = torch.func.grad(lambda *inputs: last(function(*inputs)).sin().sum().real)
    stacks = [tensor(rng, (2, *shape), "c16") for shape in shapes]
    assert_close(torch.func.vmap(gradient)(*stacks)[1], gradient(*(x[1] for x in stacks)))


@differentiable
def test_vmap_over_each_operand(rng, function, shapes):
    for k, shape in enumerate(shapes):
        inputs = [tensor(rng, s) for s in shapes]

        def with_kth(x, before=inputs[:k], after=inputs[k + 1 :]):
            return function(*before, x, *after)

        many = tensor(rng, (*shape, 4))
        mapped = torch.func.vmap(with_kth, in_dims=-1)(many)
        for i in range(4):
            one = tuple(x[i] for x in mapped) if isinstance(mapped, tuple) else mapped[i]
            assert_close(one, with_kth(many[..., i]))


@differentiable
def test_values_do_not_depend_on_tracking(rng, function, shapes):
    inputs = [tensor(rng, shape, "f4", True) for shape in shapes]
    expected = last(function(*[x.detach().numpy() for x in inputs]))
    tracked = last(function(*inputs))
    with torch.no_grad():
        untracked = last(function(*inputs))
    assert (tracked.requires_grad, untracked.requires_grad) == (True, False)
    if function in WITHOUT_RULE:  # PyTorch's own functions computed it
        assert_close(tracked, untracked)
    else:
        assert_array_equal(tracked.detach().numpy(), expected, strict=True)
    assert_array_equal(untracked.numpy(), expected, strict=True)


@pytest.mark.parametrize("shape", [(0, 2, 2), (2, 0, 0)])
def test_empty_axes_have_gradients(shape):
    a = torch.zeros(shape, requires_grad=True)
    (gradient,) = torch.autograd.grad(ad.expm(a, 2.0).square().sum(), a, create_graph=True)
    assert torch.autograd.grad(gradient.sum(), a)[0].shape == shape


@pytest.mark.parametrize("t", [2, 0.5, [1, 2], np.array([0.5, 1], ">f8")[::-1], torch.arange(2)])
def test_constant_times_of_any_kind(rng, t):
    a = tensor(rng, (3, 3), grad=True)
    assert gradcheck(lambda a: ad.expm(a, t), a, check_forward_ad=True)


def test_a_constant_matrix_and_mixed_precisions(rng):
    a, t = random_stack(rng, (3, 3), "f4"), tensor(rng, (), grad=True)
    result = ad.expm(a, t)
    result.sum().backward()
    assert (result.dtype, t.grad.dtype) == (torch.float32, torch.float64)
    assert_allclose(t.grad.item(), (a @ exact_expm(t.item() * a)).sum(), rtol=1e-4)


@pytest.mark.parametrize(("t", "weight"), [(1e8, 1), (1e36, 1), (1e60, 1e-30), (1e300, 1)])
def test_a_generator_s_gradient_at_equilibrium(t, weight):
    """P[0, 1] grows with a[0, 0] at the rate t·π₀·π₁, which can leave the range of floats."""
    a = torch.tensor([[-0.1, 0.1], [0.2, -0.2]], dtype=torch.float32, requires_grad=True)
    (weight * ad.expm(a, t)[0, 1]).backward()
    assert_close(a.grad[0, 0], torch.tensor(weight * t * 2 / 9, dtype=float).float())


@pytest.mark.parametrize(("dtype", "t"), [(torch.float32, 1e300), (torch.float64, 1e308)])
def test_the_gradients_of_a_branching_ratio_at_the_end_of_time(dtype, t):
    """State 0 decays to 1 at the rate p and to 2 at the rate q, so P[0, 1] = p / (p + q)."""
    a = torch.tensor([[-40, 10, 30], [0, 0, 0], [0, 0, 0]], dtype=dtype, requires_grad=True)
    t = torch.tensor(t, dtype=float, requires_grad=True)
    ad.expm(a, t)[0, 1].backward()
    assert_allclose(a.grad[0, :2], [10 / 40**2, 1 / 40], rtol=1e-6)
    assert t.grad == 0


@pytest.mark.parametrize("n", [2, 20])
@pytest.mark.parametrize("unit", [1, 1j])
@pytest.mark.parametrize(("exponent", "weight"), [(130, 2.0**-40), (-110, 2.0**40), (20, 1)])
def test_the_unit_of_time_does_not_matter(rng, n, unit, exponent, weight):
    """Rates of 2⁻¹³⁰ and a time of 2¹³⁰ make an ordinary float32 exponential."""
    a, g, e = (tensor(rng, (9, n, n), "f4") for _ in range(3))
    a = (a * 2**10).round() / 2**10  # few enough bits to be exact where it is subnormal

    def derivatives(dtype, scale):
        rates = (a.double() / scale).to(dtype).requires_grad_()
        t = torch.tensor(scale * unit, dtype=torch.complex128 if unit == 1j else float)
        loss = weight * (ad.expm(rates, t.requires_grad_()) * g).sum().real
        for_a, for_t = torch.autograd.grad(loss, (rates, t))
        change = torch.func.jvp(lambda x: ad.expm(x, t), (rates,), (weight * e.to(dtype),))[1]
        return for_a.double() / scale, change.to(torch.complex128) / scale, for_t * scale

    expected, found = derivatives(torch.float64, 1), derivatives(torch.float32, 2.0**exponent)
    for right, result in zip(expected, found, strict=True):
        assert (result - right).abs().max() <= 1e-4 * right.abs().max()


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_the_size_of_the_cotangent_does_not_matter(rng, size):
    a, g, h = tensor(rng, (4, 4), grad=True), tensor(rng, (4, 4)), tensor(rng, (4, 4))

    def derivatives(size):
        (first,) = torch.autograd.grad(ad.expm(a), a, g * size, create_graph=True)
        return first.detach() / size, torch.autograd.grad(first, a, h)[0] / size

    first, second = derivatives(size)
    adjoint = a.detach().numpy().T
    exact = exact_expm(np.block([[adjoint, g.numpy()], [0 * adjoint, adjoint]]))[:4, 4:]
    assert error_in_roundoffs(first.numpy(), exact) <= 32
    assert error_in_roundoffs(second.numpy(), derivatives(1)[1].numpy()) <= 32


def test_lazy_conjugates_and_negations_are_resolved(rng):
    a = tensor(rng, (3, 3), "c16")
    assert a.conj().is_conj() and a.conj().imag.is_neg()
    assert_array_equal(ad.expm(a.mH).numpy(), ad.expm(a.numpy().conj().T))
    assert_array_equal(ad.expm(a.conj().imag).numpy(), ad.expm(-a.numpy().imag))


def test_an_operand_is_not_copied():
    huge = torch.zeros(1, 1).expand(10**7, 10**7)
    assert ad.matmul(huge, torch.zeros(10**7, 0)).shape == (10**7, 0)


def test_an_operation_without_a_derivative_says_so():
    def function(a):
        return call(expm_with_report("sastre"), (a,))[0].sum()

    a = torch.eye(2)
    assert torch.func.vmap(function)(a[None]) == function(a)
    refusal = pytest.raises(NotImplementedError, match="no derivative for")
    with refusal:
        function(a.clone().requires_grad_())
    with refusal, forward_ad.dual_level():
        function(forward_ad.make_dual(a, a))
    with refusal:
        torch.func.jvp(function, (a,), (a,))
    with refusal:
        torch.func.grad(function)(a)


@pytest.mark.parametrize("grad", [False, True])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (torch.Tensor.to_sparse, "to_dense"),
        (torch.Tensor.bfloat16, "bfloat16"),
    ],
)
def test_unreadable_tensors(change, message, grad):
    with pytest.raises(TypeError, match=message):
        ad.expm(change(torch.eye(2)).requires_grad_(grad))


@pytest.mark.parametrize(
    "function", [ad.expm, lambda a: ad.expm(a, out=a), lambda a: ad.expm(a, a)]
)
def test_an_operand_can_still_be_resized(function):
    a = torch.eye(2)
    function(a)
    assert a.resize_(50, 50).shape == (50, 50)


def test_pytorch_s_own_functions_get_a_type_that_they_take():
    a = torch.tensor([[2, 1], [1, 2]])
    assert_close(linalg.eigvalsh(a.half().requires_grad_()), torch.tensor([1.0, 3.0]))
    assert_close(torch.func.grad(lambda t: t * linalg.eigvalsh(a)[1])(torch.ones(())).item(), 3.0)


def test_an_outer_gradient_reaches_pytorch_s_own_functions(rng):
    def inner(a, function):
        return torch.func.grad(lambda t: (t * torch.func.vmap(function)(a)).square().sum())(a[0, 0])

    a = tensor(rng, (2, 3, 3))
    ours, theirs = (
        torch.func.jacrev(inner)(a + a.mT, module.eigvalsh) for module in (linalg, torch.linalg)
    )
    assert_close(ours, theirs)


def test_a_tensor_whose_storage_was_freed_is_refused():
    a = torch.eye(2)
    a.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="has been freed"):
        ad.expm(a)


def test_a_gradient_that_has_no_memory():
    a = torch.eye(2, requires_grad=True)
    ad.expm(a).sgn().sum().backward()  # PyTorch hands on a tensor that only stands for zeros
    assert not a.grad.any()


def test_out(rng):
    a, out = tensor(rng, (3, 3)), torch.empty(3, 3, dtype=torch.float64).T
    assert ad.expm(a, out=out) is out
    assert_close(out, ad.expm(a))
    with pytest.raises(RuntimeError, match="cannot carry a derivative"):
        ad.expm(a.clone().requires_grad_(), out=out)
    with pytest.raises(RuntimeError, match="cannot carry a derivative"):
        ad.expm(a, out=out.clone().requires_grad_())
    with pytest.raises(ValueError, match="pending conjugation"):
        ad.expm(a, out=tensor(rng, (3, 3), "c16").conj())


def test_autograd_notices_overwritten_values(rng):
    weight, saved = tensor(rng, (3, 3), grad=True), tensor(rng, (3, 3))
    loss = ad.matmul(weight, saved).sum()
    ad.expm(saved, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_an_expanded_out_is_refused():
    row = torch.zeros(2)
    with pytest.raises(ValueError, match="share memory"):
        ad.expm(torch.eye(2), out=row.expand(2, 2))
    assert not row.any()


def test_explain_keeps_the_graph():
    a = torch.tensor([[0, 4j], [4j, 0]], dtype=torch.complex128, requires_grad=True)
    account = ad.explain(ad.expm, a.conj())
    assert (account.norm, account.squarings) == (4, 2)
    (gradient,) = torch.autograd.grad(account.result.real.trace(), a)
    assert_close(gradient, torch.autograd.grad(ad.expm(a.conj()).real.trace(), a)[0])


@pytest.mark.parametrize("on_singular", ["raise", "nan", "ignore"])
def test_the_backward_pass_keeps_the_verdict_on_a_matrix(on_singular):
    a = torch.tensor(scipy.linalg.pascal(70, "upper", exact=False))
    b = a[:, -1].clone().requires_grad_()
    with pytest.raises(linalg.SingularMatrixError):  # only the transpose is rounded by elimination
        linalg.solve(a.mT, b)
    linalg.solve(a, b, on_singular=on_singular).sum().backward()
    assert b.grad.isfinite().all()


def test_only_a_singular_matrix_gets_nan_gradients():
    a = torch.tensor([[[1, 1], [1, 1 + 2**-52]], [[2, 0], [0, 4]]], dtype=torch.float64)
    b = torch.ones(2, 2, 1, dtype=torch.float64, requires_grad=True)
    linalg.solve(a, b, on_singular="nan").sum().backward()
    assert_array_equal(b.grad[..., 0], [[np.nan, np.nan], [0.5, 0.25]])


@pytest.mark.parametrize(("dtype", "n"), [("float32", 4), ("float64", 6), ("float64", 12)])
def test_the_gradient_of_a_far_log_probability(dtype, n):
    a, t = torch.tensor(birth(n).astype(dtype), requires_grad=True), torch.tensor(2.0**-13)
    probability = ad.expm(a, t.requires_grad_())[0, -1]
    probability.log().backward()
    assert t.grad.item() == pytest.approx((n - 1) / t.item(), rel=1e-4)  # it grows like t**(n − 1)

    corner = np.zeros((n, n), dtype)
    corner[0, -1] = 1
    gradient = (a.grad * probability / t).detach().numpy()
    assert share_of_derivative_bound(gradient, birth(n).T * t.item(), corner) <= 1
