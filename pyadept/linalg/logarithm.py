"""The way back from the exponential: the logarithm, the square root and fractional powers."""

from pyadept.core.singularity import OnNoValue
from pyadept.definitions.logarithm import function_operation, power_operation
from pyadept.dispatch.call import call
from pyadept.linalg.kinds import Kind, Like


def logm(a: Like[Kind], *, on_singular: OnNoValue = "raise") -> Kind:
    """Return the principal logarithm of each matrix, in place of :func:`scipy.linalg.logm`.

    Parameters
    ----------
    a : array_like, shape (..., n, n)
        Integers and booleans are taken as float64, and float16 as float32.
    on_singular : {"raise", "nan"}
        What to do with a matrix that has no logarithm of its own type: raise, or fill its result
        with NaN and keep the others.

    Returns
    -------
    array, shape (..., n, n)
        The X with ``expm(X) == a`` whose eigenvalues have imaginary parts in (−π, π]. It is real
        if `a` is. A real half turn gets one of its real logarithms, with eigenvalues ±iπ. A matrix
        that holds NaN or infinity gives NaN.

    Raises
    ------
    NoPrincipalValueError
        If a matrix is singular, or is real and has a negative eigenvalue that is no part of a half
        turn. For the second, pass ``a + 0j``.

    Examples
    --------
    >>> import numpy as np, pyadept as ad
    >>> ad.linalg.logm([[1, 2], [-1, -1]]) / (np.pi / 2)
    array([[ 1.,  2.],
           [-1., -1.]])
    >>> ad.linalg.logm([[[1.0]], [[-1.0]]], on_singular="nan").ravel()
    array([ 0., nan])
    """
    result: Kind = call(function_operation("logm", on_singular), (a,))
    return result


def sqrtm(a: Like[Kind], *, on_singular: OnNoValue = "raise") -> Kind:
    """Return the principal square root of each matrix, in place of :func:`scipy.linalg.sqrtm`.

    Parameters
    ----------
    a : array_like, shape (..., n, n)
    on_singular : {"raise", "nan"}
        As for :func:`logm`.

    Returns
    -------
    array, shape (..., n, n)
        The X with ``X @ X == a`` whose eigenvalues have no negative real part. It is real if `a`
        is. A singular covariance gets its root even if rounding has left it slightly indefinite.

    Raises
    ------
    NoPrincipalValueError
        If a matrix has a defective zero eigenvalue, as [[0, 1], [0, 0]] has; or is real and has a
        negative eigenvalue that is no part of a half turn. For the second, pass ``a + 0j``.

    Notes
    -----
    A singular matrix is differentiated along the matrices of its rank, so ``sqrtm(x @ x.mT)`` has
    its true gradient for a tall `x`. The infinite part, which would raise the rank, is left out.

    Examples
    --------
    >>> import pyadept as ad
    >>> ad.linalg.sqrtm([[4, 5], [0, 9]])
    array([[2., 1.],
           [0., 3.]])
    >>> ad.linalg.sqrtm([[2, 2], [2, 2]])
    array([[1., 1.],
           [1., 1.]])
    """
    result: Kind = call(function_operation("sqrtm", on_singular), (a,))
    return result


def fractional_matrix_power(
    a: Like[Kind], p: Like[Kind], *, on_singular: OnNoValue = "raise"
) -> Kind:
    """Return the principal power exp(p·log a), as :func:`scipy.linalg.fractional_matrix_power`.

    Parameters
    ----------
    a : array_like, shape (..., n, n)
    p : array_like
        Real powers, broadcast against the batch axes of `a`. A matrix that meets many powers has
        its logarithm taken once. The precision stays that of `a`.
    on_singular : {"raise", "nan"}
        As for :func:`logm`.

    Returns
    -------
    array, shape (..., n, n)
        Real if `a` is. Whole powers are multiplied out, so any matrix has those from 0 up.

    Raises
    ------
    NoPrincipalValueError
        For a fractional `p` where :func:`sqrtm` would raise, and for a negative `p` if the matrix
        is singular.

    Examples
    --------
    >>> import pyadept as ad
    >>> ad.linalg.fractional_matrix_power([[1, 6], [0, 1]], [1 / 3, -0.5])
    array([[[ 1.,  2.],
            [ 0.,  1.]],
    <BLANKLINE>
           [[ 1., -3.],
            [ 0.,  1.]]])
    """
    result: Kind = call(power_operation(on_singular), (a, p))
    return result
