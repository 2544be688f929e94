"""Schur's triangular form, with the eigenvalues at zero and on the negative axis settled.

Rounding moves those eigenvalues a little, and a root or a logarithm jumps there. So this file
decides where they belong. It computes in double precision, but judges by the matrix's own type.
"""

import math
from typing import NamedTuple

import numpy as np

from pyadept.core.dtypes import Array, in_double
from pyadept.core.lapack import lapack_function
from pyadept.core.roots import NoLogarithmError, NoRealResultError, NoRootError
from pyadept.reference.roots import determinant_condition, invert, norm
from pyadept.reference.scaling import larger_part

#: In multiples of ε·‖A‖: how far one rounding of the matrix moves an eigenvalue, and how far the
#: computation that made the matrix may have. The second applies only where it averts an error.
NOISE, SLACK = 2, 256

DOUBLE_EPS, TINY = float(np.finfo(float).eps), float(np.finfo(float).tiny)

#: An angle too small to change anything but the side of the negative axis.
NUDGE = 1e-30

#: Near the ends of the range, a matrix is rescaled so that its norms and its noise are in range.
EXTREME, RESCALE = 2.0**900, 2.0**200


class Triangular(NamedTuple):
    """f(A) = left·f(scale·t)·right, where `t` is complex, upper triangular and regular.

    An eigenvalue that `is_lifted` counts as above the negative axis, although it came out below.
    """

    left: Array
    t: Array
    right: Array
    is_lifted: Array
    scale: float


def triangular_form(a: Array, allows_singular: bool, is_regular: bool = False) -> Triangular:
    """Reduce one finite matrix, or raise a NoPrincipalValueError with an empty index."""
    eps, is_real = float(np.finfo(a.dtype).eps), a.dtype.kind == "f"
    is_singular = not is_regular and bool(is_singular_to_rounding(a))
    if is_singular and not allows_singular:
        raise NoLogarithmError(())

    largest = larger_part(in_double(a)).max()
    scale = RESCALE if largest > EXTREME else 1 / RESCALE if largest < 1 / EXTREME else 1.0
    t, q, order, balance, mixed = balanced_schur(in_double(a) / scale)
    # Only the rows and columns that were `mixed` have been rounded. A triangular matrix has none.
    size = float(abs(t[mixed, mixed]).sum(axis=0).max(initial=0))
    unsure = unsure_of_side(t[mixed, mixed], size)

    left, right = q, q.conj().T
    radius = zero_radius(t, mixed, eps, size, count_zeros(a) if is_singular else 0)
    if allows_singular and (is_zero := abs(eigenvalues(t)) <= radius).any():
        left, t, right = without_zeros(t, q, is_zero, eps, is_exact=not size)
        unsure = [x for x in unsure if abs(x) > radius]

    if is_real and len(t):
        t, q, turned = with_half_turns(t, eps, size)
        if any(abs(x - turned).min(initial=np.inf) > SLACK * eps * size for x in unsure):
            raise NoRealResultError(())
        t, unitary = complex_form(t)
        left, right = left @ q @ unitary, (q @ unitary).conj().T @ right

    values = t.diagonal()
    is_on_axis = (abs(values.imag) <= NOISE * eps * size) | np.isin(values, unsure)
    is_lifted = is_on_axis & (values.real < 0) & np.signbit(values.imag) & (not is_real)
    back = np.argsort(order)
    left, right = (balance[:, None] * left)[back], (right / balance)[:, back]
    return Triangular(left, t, right, is_lifted, scale)


def is_singular_to_rounding(a: Array) -> Array:
    """Say of each matrix whether rounding its entries could have hidden a zero determinant."""
    has_zero = (a.diagonal(axis1=-2, axis2=-1) == 0).any(axis=-1)
    rounding, a = max(float(np.finfo(a.dtype).epsneg), 8 * DOUBLE_EPS), in_double(a)
    largest = np.maximum(larger_part(a).max(axis=-1, keepdims=True), TINY)
    scaled = np.ldexp(1.0, -np.frexp(largest)[1]) * a  # exact, and keeps the inverse in range
    is_regular = determinant_condition(scaled, invert(scaled)) * rounding < 1
    return np.where(is_triangular(a), has_zero, ~is_regular)


def count_zeros(a: Array) -> int:
    """Return the nullity of a singular matrix, whatever the scales of its rows and columns."""
    scaled = in_double(a)
    for axis in (1, 0):
        scaled = scaled / np.maximum(larger_part(scaled).max(axis, keepdims=True), TINY)
    values = np.linalg.svdvals(scaled)
    noise = NOISE * np.finfo(a.dtype).eps * np.sqrt(np.mean(values**2))
    return max(int((values <= noise).sum()), 1)


def is_triangular(a: Array) -> Array:
    """Say of each matrix whether it is upper or lower triangular."""
    return np.asarray(~np.triu(a, 1).any(axis=(-2, -1)) | ~np.tril(a, -1).any(axis=(-2, -1)))


def balanced_schur(a: Array) -> tuple[Array, Array, Array, Array, slice]:
    """Return T, Q, an order and scales D with A[order][:, order] = D·Q·T·Qᴴ·D⁻¹.

    The order isolates the eigenvalues that can be read off. Q mixes only the slice of the others.
    """
    t, low, high, record, _ = lapack_function("gebal", a)(a, scale=1, permute=1)
    mixed = slice(low, high + 1 if high > low else low)
    order, scales = np.arange(len(a)), np.ones(len(a))
    scales[low : high + 1] = record[low : high + 1]
    for k in (*range(len(a) - 1, high, -1), *range(low)):  # LAPACK's exchanges, counted from 1
        other = int(record[k]) - 1
        order[[k, other]] = order[[other, k]]

    q = np.eye(len(a), dtype=a.dtype)
    if high > low:
        from scipy.linalg import schur

        t[mixed, mixed], q[mixed, mixed] = schur(t[mixed, mixed], check_finite=False)
        t[:low, mixed] = t[:low, mixed] @ q[mixed, mixed]
        t[mixed, high + 1 :] = q[mixed, mixed].conj().T @ t[mixed, high + 1 :]
    return t, q, order, scales, mixed


def eigenvalues(t: Array) -> Array:
    """Read the eigenvalues off a Schur form. A real one holds a ± i·√(−bc) as [[a, b], [c, a]]."""
    values = t.diagonal().astype(complex)
    imaginary = np.sqrt(abs(t.diagonal(1))) * np.sqrt(abs(t.diagonal(-1)))
    values.imag[:-1] += imaginary
    values.imag[1:] -= imaginary
    return values


def unsure_of_side(t: Array, size: float) -> list[complex]:
    """Return the eigenvalues that Schur's rounding may have moved off the negative axis.

    A defective eigenvalue moves by √ε or more. It shows in that T − z·I stays singular to working
    precision all the way from there to the axis.
    """
    values = eigenvalues(t)
    below = values[(values.imag < 0) & (-values.imag < -values.real / 8)]
    if below.size and t.dtype.kind == "f":
        t = complex_form(t)[0]

    def is_nearly_eigenvalue(z: complex) -> bool:
        shifted = t - z * np.eye(len(t))
        distance = lapack_function("trcon", t)(shifted)[0] * norm(shifted)
        return bool(distance <= NOISE * DOUBLE_EPS * size)

    return [x for x in below if all(map(is_nearly_eigenvalue, (x.real, (x + x.real) / 2)))]


def zero_radius(t: Array, mixed: slice, eps: float, size: float, n_hidden: int) -> float:
    """Return the size up to which an eigenvalue stands for zero. Rounding hid `n_hidden` zeros."""
    values, radius = eigenvalues(t), 0.0
    slack = SLACK * eps * max(size, abs(values).max())
    if n_hidden and size:
        # Far from normal, a zero eigenvalue is inaccurate. The singular values still count them.
        noise, furthest = NOISE * DOUBLE_EPS * size, eps ** (2 / 3) * size
        nullity = (np.linalg.svdvals(t[mixed, mixed]) <= noise).sum()
        n_zeros = max(nullity, int(values.all()))  # at least one, unless an exact one was read off
        radius = np.sort(abs(values[mixed]))[:n_zeros].max(initial=noise)
        if radius > furthest:
            raise NoRootError(())
        least = np.sort(abs(values))[:n_hidden]
        radius, slack = least[least <= slack].max(initial=radius), max(slack, furthest)
    is_slightly_negative = (values.real < 0) & (abs(values) <= slack) & (t.dtype.kind == "f")
    return float(abs(values[is_slightly_negative]).max(initial=radius))


def without_zeros(
    t: Array, q: Array, is_zero: Array, eps: float, is_exact: bool
) -> tuple[Array, Array, Array]:
    """Split off the zero eigenvalues: f([[0, B], [0, C]]) = [[0, B·C⁻¹·f(C)], [0, f(C)]].

    If zero is defective, then either the first block is not zero, or rounding has left one of its
    eigenvalues in C, and B·C⁻¹ is huge.
    """
    (t, q), k = to_front(t, q, is_zero), is_zero.sum()
    coupling = t[:k, k:] @ invert(t[k:, k:])
    is_split = is_exact or abs(coupling).max(initial=0) <= eps**-0.5
    if not is_split or abs(t[:k, :k]).max() > eps ** (2 / 3) * norm(t):
        raise NoRootError(())
    return q[:, k:] + q[:, :k] @ coupling, t[k:, k:], q[:, k:].conj().T


def with_half_turns(t: Array, eps: float, size: float) -> tuple[Array, Array, Array]:
    """Pair up the negative eigenvalues of a real Schur form, as turns by just under π.

    Return the new form, the rotation that leads to it, and the eigenvalues that were paired.
    """
    t, q, done = t.copy(), np.eye(len(t)), 0
    while True:
        values = eigenvalues(t)
        slack = SLACK * eps * np.maximum(size, abs(values))
        is_new = np.arange(len(t)) >= done
        (negative,) = np.nonzero(is_new & (values.real < 0) & (values.imag == 0))
        if not negative.size:
            break
        value, slack = values[negative[0]].real, slack[negative[0]]
        is_equal = is_new & (abs(values - value) <= slack)
        t, q = to_front(t, q, is_equal | ~is_new)
        count = is_equal.sum()
        block = t[done : done + count, done : done + count]
        if count % 2 or abs(block - value * np.eye(count)).max() > slack:
            raise NoRealResultError(())
        mean, nudge = block.diagonal().mean(), max(-value * NUDGE, math.ulp(0))
        block[...] = np.kron(np.eye(count // 2), [[mean, -nudge], [nudge, mean]])
        done += count

    return t, q, clean_near_half_turns(t, eps, slack)


def clean_near_half_turns(t: Array, eps: float, slack: Array) -> Array:
    """Make the blocks that are rotations by nearly π exactly so, and return their eigenvalues.

    In [[a, b], [c, a]] with tiny b and c, the root would magnify the noise in b + c. It would do
    the same to the noise between two such blocks.
    """
    (k,) = np.nonzero(t.diagonal(-1))
    a, b, c = t[k, k], t[k, k + 1], t[k + 1, k]
    k = k[(abs(b) < -a * eps**0.25) & (abs(b + c) <= slack[k])]
    t[k, k + 1] = (t[k, k + 1] - t[k + 1, k]) / 2
    t[k + 1, k] = -t[k, k + 1]

    rows, block_of = np.concatenate([k, k + 1]), np.tile(k, 2)
    among = np.ix_(rows, rows)
    is_noise = (abs(t[among]) <= slack[rows]) & (block_of[:, None] != block_of)
    t[among] = np.where(is_noise, 0, t[among])
    return np.asarray(eigenvalues(t)[rows])


def complex_form(t: Array) -> tuple[Array, Array]:
    """Return Gᴴ·T·G and the unitary G that makes the 2×2 blocks of a real Schur form triangular."""
    (k,) = np.nonzero(t.diagonal(-1))
    b, c, g = t[k, k + 1], t[k + 1, k], np.eye(len(t), dtype=complex)
    g[k, k] = g[k + 1, k + 1] = np.sqrt(b / (b - c))
    g[k, k + 1] = g[k + 1, k] = 1j * np.sign(b) * np.sqrt(c / (c - b))
    triangle = np.triu(g.conj().T @ t @ g)
    # The blocks themselves are known exactly, and rounding there could cross the negative axis.
    np.fill_diagonal(triangle, eigenvalues(t))
    triangle[k, k + 1] = b + c
    return triangle, g


def to_front(t: Array, q: Array, chosen: Array) -> tuple[Array, Array]:
    """Reorder a Schur form, so that the chosen eigenvalues come first."""
    t, q, *_, failed = lapack_function("trsen", t)(chosen, t, q, job="N")
    if failed:
        raise np.linalg.LinAlgError("LAPACK could not separate two eigenvalues of a matrix.")
    return t, q
