"""The derivative rules need only the array API: here they run on NumPy, with no framework."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyadept.core.derivative import Framework
from pyadept.dispatch.call import call
from tests.framework_cases import has_rule, last_call, operands_of
from tests.operations import rows_with, several

NUMPY = Framework(np, call, lambda x: x)


@pytest.mark.parametrize("name", list(filter(has_rule, rows_with(has_derivative=True))))
@pytest.mark.parametrize("dtype", ["f8", "c16"])
@np.errstate(invalid="ignore")  # as in the frameworks: a rule may compute a NaN and not select it
def test_forward_is_the_difference_quotient_and_reverse_is_its_adjoint(rng, name, dtype):
    (operation, inputs), (_, others) = (
        last_call(name, *operands_of(name, rng, dtype, [(2,)], m=4, n=3, k=2)) for _ in range(2)
    )
    tangents = list(map(np.subtract, others, inputs))
    results = several(call(operation, inputs))
    saved = operation.derivative.save(inputs, results)
    rule = operation.derivative(NUMPY, operation, saved, [x.dtype for x in results])

    def moved(step):
        pairs = zip(inputs, tangents, strict=True)
        return several(call(operation, tuple(x + step * dx for x, dx in pairs)))

    changes = several(rule.push_forward(*tangents))
    changes = [0 * x if dx is None else dx for x, dx in zip(results, changes, strict=True)]
    for change, after, before in zip(changes, moved(1e-7), moved(-1e-7), strict=True):
        assert_allclose(change, (after - before) / 2e-7, atol=1e-6 * abs(change).max())

    cotangents = [x[::-1] for x in results]
    gradients = rule.pull_back([True] * len(inputs), *cotangents)
    forward = sum(map(np.vdot, cotangents, changes))
    reverse = sum(np.sum(np.conj(g) * dx) for g, dx in zip(gradients, tangents, strict=True))
    assert_allclose(reverse.real, forward.real, rtol=1e-10)
