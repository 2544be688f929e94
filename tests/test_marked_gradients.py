"""An item that on_singular="nan" has marked spoils a gradient only if the loss uses it."""

from functools import partial

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from pyadept import linalg

#: The middle one is singular, in full and in either triangle.
STACK = np.array([[[2.0, 1], [1, 3]], [[0, 0], [0, -1]], [[4, -1], [-1, 1]]])
PIVOTS = np.array([[0, 1]] * 3, np.int32)


def marking(function):
    return partial(function, on_singular="nan")


#: Each takes a stack and a vector, and gives one result for each matrix.
FUNCTIONS = {
    "solve": marking(linalg.solve),
    "solve_triangular": marking(linalg.solve_triangular),
    "lu_solve": lambda a, b: marking(linalg.lu_solve)((a, PIVOTS[: len(a)]), b),
    "lu_factor, then lu_solve": lambda a, b: marking(linalg.lu_solve)(linalg.lu_factor(a), b),
    "cho_solve": lambda a, b: marking(linalg.cho_solve)((a, True), b),
    "cholesky, then cho_solve": lambda a, b: marking(linalg.cho_solve)(
        (marking(linalg.cholesky)(a), True), b
    ),
    "inv": lambda a, b: marking(linalg.inv)(a),
    "matrix_power": lambda a, b: marking(linalg.matrix_power)(a, -3),
    "logm": lambda a, b: marking(linalg.logm)(a),
    "sqrtm": lambda a, b: marking(linalg.sqrtm)(a),
    "fractional_matrix_power": lambda a, b: marking(linalg.fractional_matrix_power)(a, b[0]),
}


def loss(function, stack, kept, shared):
    """The shared parameters are a scale and the vector."""
    return (function(stack * shared[0], shared[1:])[kept] ** 3).sum()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_masked_item_is_as_good_as_absent(name):
    function, stack = FUNCTIONS[name], torch.from_numpy(STACK)
    shared = torch.tensor([1.5, 0.3, -2], dtype=torch.float64)
    masked, absent, used = (
        partial(loss, function, *case)
        for case in ((stack, [0, 2]), (stack[::2], [0, 1]), (stack, [0, 1]))
    )
    jacfwd, jacrev = torch.func.jacfwd, torch.func.jacrev
    assert_allclose(jacrev(masked)(shared), jacrev(absent)(shared))
    hessian = jacrev(jacrev(absent))(shared)
    assert hessian.isfinite().all()
    for outer, inner in ((jacrev, jacrev), (jacfwd, jacrev), (jacrev, jacfwd)):
        assert_allclose(outer(inner(masked))(shared), hessian, atol=1e-12)
    assert jacrev(used)(shared)[0].isnan()
    assert jacfwd(used)(shared)[0].isnan()


@pytest.mark.parametrize("name", ["lu_factor, then lu_solve", "cholesky, then cho_solve"])
def test_the_same_in_jax(name):
    shared, kept = np.array([1.5, 0.3, -2], "f4"), np.array([0, 2])
    masked = jax.grad(partial(loss, FUNCTIONS[name], jax.numpy.asarray(STACK, "f4"), kept))
    absent = partial(loss, FUNCTIONS[name], torch.from_numpy(STACK[::2]), [0, 1])
    assert_allclose(jax.jit(masked)(shared), torch.func.grad(absent)(torch.tensor(shared)), 1e-4)


def test_a_matrix_may_be_marked_for_only_some_of_its_powers():
    swap = torch.tensor([[0.0, 2], [1, 0]], requires_grad=True)
    p = torch.tensor([2, 0.5], requires_grad=True)
    linalg.fractional_matrix_power(swap, p, on_singular="nan")[0].trace().backward()
    assert_allclose(swap.grad, 2 * swap.detach().T)
    assert p.grad[1] == 0
