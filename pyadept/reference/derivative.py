"""The derivative of the exponential: the same series and squarings, run on a Dual."""

import numpy as np
from numpy.typing import ArrayLike

from pyadept.core.dtypes import Array, floating
from pyadept.core.ladders import derivative_ladder
from pyadept.core.shape import Shape
from pyadept.core.shape_rules import derivative_shape
from pyadept.core.small_entries import entry_rules
from pyadept.reference.exponential import expm, expm_with_safeguards


@np.errstate(all="ignore")
def expm_frechet(a: ArrayLike, e: ArrayLike) -> tuple[Array, Array]:
    """Return exp(a), and its Fréchet derivative L(a, e) in the direction `e`.

    >>> expm_frechet([[0, 1], [0, 0]], [[1, 0], [0, 0]])[1].round(9).tolist()
    [[1.0, 0.5], [0.0, 0.0]]
    """
    a, e = np.asarray(a), np.asarray(e)
    shape, dtype = derivative_shape(Shape(a.shape), Shape(e.shape)), floating(a.dtype, e.dtype)
    rungs, rules = derivative_ladder(dtype), entry_rules(None, dtype, shape[-1])
    matrices, directions = np.broadcast_arrays(a.astype(dtype), e.astype(dtype))
    derivative, t = np.full(shape, np.nan, dtype), np.ones((), dtype)
    for k in np.ndindex(derivative.shape[:-2]):
        if derivative.size and np.isfinite(matrices[k]).all():
            derivative[k] = expm_with_safeguards(matrices[k], t, rungs, rules, directions[k])
    # The kernel keeps the value that it carried along. Calling `expm` reuses its special cases.
    return expm(a.astype(dtype)), derivative


def expm_adjoint(a: ArrayLike, g: ArrayLike) -> Array:
    """Return L(aᴴ, g), which turns a gradient with respect to exp(a) into one with respect to `a`.

    >>> expm_adjoint([[0, 1], [0, 0]], [[1, 0], [0, 0]]).round(9).tolist()
    [[1.0, 0.0], [0.5, 0.0]]
    """
    derivative_shape(Shape(np.shape(a)), Shape(np.shape(g)))  # names a bad shape as it was given
    return expm_frechet(np.asarray(a).conj().mT, g)[1]
