"""Functions of the block matrices that hold derivatives, from a factorization of their first block.

The corner of f([[A, E], [0, A]]) is the change in f(A). Nesting that `depth` times gives a matrix M
with 2**depth copies of A on its diagonal, and a derivative of that order in its corner.

If A is singular, then M has a defective zero eigenvalue, and no root. So f is applied only on the
invariant subspace of M's other eigenvalues, and is zero on the rest. That is f itself wherever the
zeros stay zero, so all derivatives are right along matrices of A's rank. For the root of
A = diag(4, 0), it takes the change [[a, b], [c, d]] to [[a/4, b/2], [c/2, 0]].
"""

import numpy as np

from pyadept.core.dtypes import Array, in_double
from pyadept.core.roots import NoRealResultError
from pyadept.reference.schur import SLACK, Triangular, triangular_form


def first_block(m: Array, depth: int) -> Array:
    """Return the A of each nested matrix."""
    n = m.shape[-1] >> depth
    return m[..., :n, :n]


def nested_form(m: Array, allows_singular: bool, depth: int) -> Triangular:
    """Reduce one nested matrix. Its first block decides where the eigenvalues belong."""
    if not depth:
        return triangular_form(m, allows_singular)
    # If the value needed a regular matrix, it found one. A second test might round the other way.
    form = triangular_form(first_block(m, depth), allows_singular, is_regular=not allows_singular)
    left, t, right, is_lifted, scale = form
    values, slack = t.diagonal(), SLACK * np.finfo(m.dtype).eps
    if m.dtype.kind == "f" and (abs(values.imag) <= -slack * values.real).any():
        raise NoRealResultError(())  # the least change can part a pair of negative eigenvalues
    factors = nested_factors(in_double(m) / scale, left, t, right)
    return Triangular(*factors, np.tile(is_lifted, 2**depth), scale)


def nested_factors(m: Array, left: Array, t: Array, right: Array) -> tuple[Array, Array, Array]:
    """Extend f(A) = left·f(t)·right to f(M) = U·f(T)·W. If `t` is upper triangular, then so is T.

    A is left·t·right, and right·left = I. A zero column of `left` and row of `right` is padding.
    """
    n = left.shape[-2]
    copies = np.eye(m.shape[-1] // n)
    changes = m * np.kron(1 - copies, np.ones((n, n)))
    left, t, right = (np.kron(copies, x) for x in (left, t, right))

    # Solve M·U = U·T and its mirror image, by tilting each factor into A's null space. Each step
    # settles one more diagonal of blocks.
    u, w = left, right
    for _ in range(len(copies) - 1):
        moved = changes @ u
        within = right @ moved
        u = left + (moved - left @ within) @ np.linalg.inv(t + within)
        moved = w @ changes
        within = moved @ left
        w = right + np.linalg.solve(t + within, moved - within @ right)
    overlap = np.eye(t.shape[-1]) + (w - right) @ (u - left)
    return u, t + right @ changes @ u, np.linalg.solve(overlap, w)
