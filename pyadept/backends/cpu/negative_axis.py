"""Whole stacks with eigenvalues on the negative axis, where the iteration cannot converge.

Schur's method settles these too, but one at a time. The eigenvalues alone settle most of them.
"""

from collections.abc import Callable

import numpy as np

from pyadept.backends.cpu.decompositions import prepare_eig
from pyadept.backends.cpu.unfinished import fill_with, largest_entries
from pyadept.core.dtypes import Array, in_double
from pyadept.reference.schur import DOUBLE_EPS, NOISE, is_triangular

#: A spectrum is turned only if it leaves a gap of this many radians below the axis.
CLEARANCE = 0.01


@np.errstate(all="ignore")
def by_turning(iterate: Callable[[Array], Array], a: Array, p: float | None = None) -> Array:
    """Return log A = log(e^(−iφ)·A) + iφ·I, or the like for Aᵖ, for finite complex matrices.

    The turn φ takes the eigenvalues off the axis, and none across it. A Hermitian matrix has real
    ones, so a quarter turn does that.
    """
    turn, is_other = np.full((len(a), 1, 1), 0.5j * np.pi), largest_entries(a - a.mT.conj()) != 0
    if is_other.any():
        turn[is_other] = 1j * _centring_angles(a[is_other])
    turned = iterate((a * np.exp(-turn)).astype(a.dtype, order="C"))
    if p is None:
        return np.asarray(turned + turn * np.eye(a.shape[-1]))
    return np.asarray(turned * np.exp(turn * p))


def _centring_angles(a: Array) -> Array:
    """Return the angle in the middle of each spectrum, or 0 if that leaves no gap at the axis."""
    values = np.ascontiguousarray(_eigenvalues(a).T)  # NumPy is slow along a short last axis
    rounding = NOISE * max(float(np.finfo(a.dtype).eps), 16 * DOUBLE_EPS) * ~is_triangular(a)
    noise = rounding * abs(values).max(axis=0)
    is_lifted = (values.real < 0) & np.signbit(values.imag) & (-values.imag <= noise)
    angles = np.angle(values) + 2 * np.pi * is_lifted
    low, high = angles.min(axis=0)[:, None, None], angles.max(axis=0)[:, None, None]
    # An eigenvalue just below the axis may be there by rounding, as only Schur's method can tell.
    is_clear = (low > CLEARANCE - np.pi) & (high - low < 2 * np.pi - CLEARANCE)
    return np.asarray(np.where(is_clear, (high + low) / 2, 0))


def has_lone_negative_eigenvalue(a: Array) -> Array:
    """Find the finite matrices that clearly have no real root, logarithm or fractional power."""
    if a.dtype.kind == "c" or not len(a):
        return np.zeros(len(a), bool)
    values = _eigenvalues(a)
    clearly = np.finfo(a.dtype).eps ** 0.5 * abs(a).sum(axis=1).max(axis=1, keepdims=True)
    n_near = (abs(values[:, None] - values[:, :, None]) <= clearly[:, None]).sum(axis=2)
    return np.asarray(((values.imag == 0) & (values.real < -clearly) & (n_near == 1)).any(axis=1))


def _eigenvalues(a: Array) -> Array:
    """Real arithmetic is faster, and leaves a real eigenvalue exactly on its axis."""
    values, is_real = np.empty(a.shape[:-1], complex), largest_entries(a.imag) == 0
    for chosen, matrices in ((is_real, a.real[is_real]), (~is_real, a[~is_real])):
        found = np.empty((len(matrices), 1, a.shape[-1]), complex)
        fill_with(prepare_eig, in_double(matrices), found)
        values[chosen] = found[:, 0]
    return values
