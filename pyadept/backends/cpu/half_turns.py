"""Rotations and poses that turn one plane by nearly π, where roots and logarithms jump.

Let J be a quarter turn in that plane, and P = −J² the projector on it. Then A = B·exp(π·J), where
the flipped matrix B = A − 2·A·P barely turns the plane, and commutes with J. So log A = log B + π·J
and Aᵖ = Bᵖ·exp(p·π·J), in which nothing is ill-conditioned. For diag(−1, −1, 1), B is the identity.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pyadept.backends.cpu.solvers import prepare_solve
from pyadept.backends.cpu.unfinished import fill_with, largest_entries, products
from pyadept.core.derivative import Framework, Value
from pyadept.core.dtypes import Array, in_double
from pyadept.reference.schur import SLACK

#: A turn by π − δ has the nearness 1/(δ² + SHIFT). The least that counts is that of δ = 0.14.
SHIFT, MIN_NEARNESS = 1e-3, 50

#: These single out the plane that is nearest, unless the next is within about 0.01 radians of it.
SQUARINGS, NEWTON_STEPS = 5, 5


def by_flipping(
    function: Callable[[Array, Any], Array], a: Array, p: Array | float | None
) -> Array:
    """Return aᵖ, or log a if `p` is None, from that function of B. NaN marks the other matrices."""
    is_turn, quarter = _find_turns(a)
    result = np.full_like(a, np.nan)
    if is_turn.any():
        a, plane = in_double(a[is_turn]), -products(quarter, quarter)
        p = None if p is None else in_double(np.broadcast_to(p, (len(result), 1, 1))[is_turn])
        value = function(a - 2 * products(a, plane), p)
        turn = np.pi * quarter if p is None else products(value, turn_by(np, p, plane, quarter))
        result[is_turn] = value + turn
    return result


def turn_by(xp: Any, p: Value, plane: Value, quarter: Value) -> Value:
    """Return exp(p·π·J) − I, which is linear in P and J. For a whole p, the sine is exactly 0."""
    whole = xp.round(p)
    sign, angle = 1 - 2 * (whole % 2), math.pi * (p - whole)
    return (sign * xp.cos(angle) - 1) * plane + sign * xp.sin(angle) * quarter


def quarter_turns(_: Framework, a: Array) -> Array:
    """Return J for each matrix that has such a plane, and zero for any other."""
    stack = a.reshape(-1, *a.shape[-2:])
    is_turn, quarter = _find_turns(stack)
    result = np.zeros(stack.shape, a.dtype)
    result[is_turn] = quarter
    return result.reshape(a.shape)


def _find_turns(a: Array) -> tuple[Array, Array]:
    """Return which matrices turn a plane rigidly by nearly π, and J for those.

    Rounding shears the plane a little. J leaves that out, so it is the J of an exact rotation.
    """
    if a.dtype.kind == "c" or not a.size:
        return np.zeros(len(a), bool), a[:0]
    tolerance, a = SLACK * np.finfo(a.dtype).eps, np.array(a, float, order="C")
    # A pose may scale lengths too. Its translation is in either its last column or its last row.
    a /= np.minimum(_length(a[:, 0]), _length(a[:, :, 0]))
    is_turn, plane = _nearest_planes(a)
    a = a[is_turn]
    u, w = _pivot(plane)
    v, z = _pivot(plane - u * w)
    plane, quarter = u * w + v * z, v * w - u * z

    cosine, sine = _traces(products(a, plane)) / 2, -_traces(products(a, quarter)) / 2
    is_rigid = cosine[:, 0, 0] < 0
    for matrix, x, y in ((a, u, v), (a, v, -u), (a.mT, z.mT, w.mT), (a.mT, w.mT, -z.mT)):
        error = largest_entries(products(matrix, x) - cosine * x - sine * y)
        is_rigid &= error <= tolerance * largest_entries(products(abs(matrix), abs(x) + abs(y)))
    is_turn[is_turn] = is_rigid
    return is_turn, np.where(sine < 0, -quarter, quarter)[is_rigid]


def _nearest_planes(a: Array) -> tuple[Array, Array]:
    """Return which matrices have eigenvalues near −1, and P for the pair that is nearest.

    (A + A⁻¹ + (2 + SHIFT)·I)⁻¹ has the nearness of each plane as a double eigenvalue, so its
    powers tend to a multiple of P.
    """
    identity, nearness = np.eye(a.shape[-1]), np.empty_like(a)
    quadratic = products(a, a) + (2 + SHIFT) * a + identity
    fill_with(prepare_solve, quadratic, a, nearness, on_singular="ignore")
    is_near = _traces(nearness)[:, 0, 0] > 2 * MIN_NEARNESS
    plane = nearness[is_near]
    for _ in range(SQUARINGS if len(plane) else 0):
        plane = products(plane, plane)
        plane *= 2 / _traces(plane)
    for _ in range(NEWTON_STEPS if len(plane) else 0):  # towards P² = P
        plane = products(products(plane, plane), 3 * identity - 2 * plane)
    return is_near, plane


def _pivot(projector: Array) -> tuple[Array, Array]:
    """Return a column u and a row w with w·u = 1, for which P − u·w projects on one axis fewer."""
    each, k = np.arange(len(projector)), np.einsum("kii->ki", projector).argmax(axis=1)
    root = np.sqrt(projector[each, k, k])[:, None, None]
    return projector[each, :, k][:, :, None] / root, projector[each, k][:, None] / root


def _traces(stack: Array) -> Array:
    return np.asarray(np.einsum("kii", stack)[:, None, None])


def _length(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ki,ki->k", vectors, vectors))[:, None, None])
