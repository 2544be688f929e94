"""The gradients of a sampled system: the steps of discretization.py, taken in reverse."""

import math
from typing import Any

import numpy as np

from pyadept.core.dtypes import Array
from pyadept.reference.discretization import Tape, integrals, is_finite, slow_arithmetics
from pyadept.reference.twofold import Twofold
from pyadept.reference.wide import Wide


@np.errstate(all="ignore")
def gradients(
    a: Array, dt: Array, q: Array, g_f: Array, g_q: Array, arithmetic: type[Twofold] | type[Wide]
) -> tuple[Array, Array]:
    """Return the gradients for dt·a and dt·q, from those for the transition and the noise.

    The noise of dx = w grows by dt·q, and that of dx = a·x + w by a further (dt·a)·(dt·q):

    >>> one = np.ones((1, 1, 1))
    >>> [x.item() for x in gradients(0 * one, np.array([3.0]), one, 0 * one, one, Twofold)]
    [3.0, 1.0]
    """
    tape, identity = Tape([], []), np.eye(a.shape[-1])
    integrals(a, dt, a, q, arithmetic, tape)

    def number(x: Array | float) -> Any:
        return arithmetic.of(np.asarray(x))

    # Carry the gradients for N + F·N·Fᴴ and for F² back to N and F. A finished system has F = 0.
    for_f, for_noise = number(g_f), number(g_q / 2 + g_q.conj().mT / 2)
    share = np.ones((len(a), 1, 1))  # of the short step in dt
    for f, noise, is_doubled in reversed(tape.doublings):
        f_adjoint, moved = f.conj().mT, for_noise @ f
        for_f = for_f @ f_adjoint + f_adjoint @ for_f + number(~is_doubled) * for_f
        for_f = for_f + number(2.0) * moved @ noise
        for_noise = for_noise + f_adjoint @ moved
        share[is_doubled] /= 2

    # The gradient of exp(X) is its derivative at Xᴴ: Horner's rule, with the product rule.
    x_adjoint = (number(share * dt[:, None, None]) * number(a)).conj().mT
    coefficients = [1 / math.factorial(k + 1) for k in range(len(tape.terms))]
    for_x = for_q = total = number(np.zeros_like(a))
    for coefficient in reversed(coefficients):
        total = total + number(coefficient * identity)
        for_x, total = x_adjoint @ for_x + for_f @ total, x_adjoint @ total

    for coefficient, noise in zip(coefficients, reversed(tape.terms), strict=True):
        for_q = for_q + number(coefficient) * for_noise
        for_x = for_x + number(2.0) * for_noise @ noise
        one_side = x_adjoint @ for_noise
        for_noise = one_side + one_side.conj().mT
    return (number(share) * for_x).to_floats(), (number(share) * for_q).to_floats()


@np.errstate(all="ignore")
def redo_gradients(
    a: Array, dt: Array, q: Array, g_f: Array, g_q: Array, for_a: Array, for_q: Array
) -> None:
    """Correct the gradients that are not finite, in place, unless an operand is not finite."""
    is_defined = is_finite(q) & is_finite(g_f) & is_finite(g_q)
    for is_suited, arithmetic in slow_arithmetics(a, dt):
        if (lost := is_suited & is_defined & ~(is_finite(for_a) & is_finite(for_q))).any():
            operands = a[lost], dt[lost], q[lost], g_f[lost], g_q[lost]
            for_a[lost], for_q[lost] = gradients(*operands, arithmetic)
