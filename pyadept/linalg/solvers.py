"""Linear systems and least squares, on broadcast stacks."""

from typing import Generic, NamedTuple

import numpy as np

from pyadept.core.singularity import OnSingular
from pyadept.definitions.cholesky import cho_solve_operation
from pyadept.definitions.least_squares import lstsq_operation
from pyadept.definitions.lu import LU_FACTOR, lu_solve_operation
from pyadept.definitions.pseudo_inverse import MATRIX_RANK, PINV
from pyadept.definitions.solvers import inv_operation, solve_operation, triangular_operation
from pyadept.dispatch.call import call
from pyadept.linalg.kinds import Kind, Like
from pyadept.linalg.numbers import as_number


class LstsqResult(NamedTuple, Generic[Kind]):
    """What :func:`lstsq` returns, in the order of :func:`numpy.linalg.lstsq`."""

    solution: Kind
    residuals: Kind
    rank: Kind
    singular_values: Kind


def solve(a: Like[Kind], b: Like[Kind], *, on_singular: OnSingular = "raise") -> Kind:
    """Solve a·x = b by elimination with partial pivoting, as :func:`numpy.linalg.solve` does.

    The rare matrix whose entries grow in that elimination is solved with complete pivoting, and
    one whose small rows would be lost is solved with its rows scaled.

    Parameters
    ----------
    a : array_like, shape (..., n, n)
    b : array_like, shape (..., n, k) or (n,)
        The batch axes broadcast, and a matrix that serves many right-hand sides is factored
        once. `b` is a vector only when it is 1-D.
    on_singular : {"raise", "nan", "ignore"}
        What to do with a matrix that is singular to working precision: raise, fill its solution
        with NaN and keep the others, or solve it like any other. The last gives the huge solution
        that inverse iteration wants, or infinity or NaN if a pivot is exactly zero. A matrix whose
        condition number, with its columns scaled, is under 0.01/ε does not count as singular.

    Returns
    -------
    array, shape (..., n, k) or (..., n)

    Raises
    ------
    SingularMatrixError
        A :class:`numpy.linalg.LinAlgError` that names the first singular matrix of `a`.

    Examples
    --------
    >>> import pyadept as ad
    >>> ad.linalg.solve([[0, 2], [4, 0]], [1, 1])
    array([0.25, 0.5 ])
    >>> ad.linalg.solve([[[0, 2], [4, 0]], [[1, 2], [2, 4]]], [1, 1], on_singular="nan")
    array([[0.25, 0.5 ],
           [ nan,  nan]])
    """
    result: Kind = call(solve_operation(on_singular), (a, b))
    return result


def inv(x: Like[Kind], /, *, on_singular: OnSingular = "raise") -> Kind:
    """Return each matrix's inverse. To apply one, :func:`solve` is faster and more accurate.

    `on_singular` is as for :func:`solve`.

    >>> inv([[4.0]])
    array([[0.25]])
    """
    inverse: Kind = call(inv_operation(on_singular), (x,))
    return inverse


def lu_factor(a: Like[Kind]) -> tuple[Kind, Kind]:
    """Factor each matrix as P·a = L·U, in the form of :func:`scipy.linalg.lu_factor`.

    A singular matrix has factors too, with a zero or a rounding error on the diagonal of U.
    It is :func:`lu_solve` that refuses them. If large rows would swamp a small one, the pivots are
    taken as if the rows were even, and then differ from SciPy's.

    Parameters
    ----------
    a : array_like, shape (..., n, n)

    Returns
    -------
    lu : array, shape (..., n, n)
        U on and above the diagonal, and L below it. The diagonal of L is 1, and is not stored.
    pivots : array of int32, shape (..., n)
        Step k exchanged row k with row ``pivots[k]``, counted from 0.

    Raises
    ------
    FactorRangeError
        A :class:`SingularMatrixError` for the first matrix whose factors the type cannot hold.
        :func:`solve` gets such a matrix right.

    Examples
    --------
    >>> import pyadept as ad
    >>> lu, pivots = ad.linalg.lu_factor([[1, 3], [2, 4]])
    >>> lu
    array([[2. , 4. ],
           [0.5, 1. ]])
    >>> pivots
    array([1, 1], dtype=int32)
    """
    lu, pivots = call(LU_FACTOR, (a,))
    return lu, pivots


def lu_solve(
    factors: tuple[Like[Kind], Like[Kind]], b: Like[Kind], *, on_singular: OnSingular = "raise"
) -> Kind:
    """Solve a·x = b, given the factors of `a`.

    Parameters
    ----------
    factors : (lu, pivots)
        From :func:`lu_factor` or :func:`scipy.linalg.lu_factor`. The pivots may have any integer
        type. One that is out of range raises a ValueError.
    b, on_singular
        As for :func:`solve`.

    Raises
    ------
    UnstableFactorsError
        A :class:`SingularMatrixError` for factors whose entries have grown so much that the
        solution would be wrong. :func:`solve` gets such a matrix right.

    Examples
    --------
    >>> import pyadept as ad
    >>> factors = ad.linalg.lu_factor([[1, 3], [2, 4]])
    >>> ad.linalg.lu_solve(factors, [4, 6])
    array([1., 1.])
    """
    if not (isinstance(factors, (tuple, list)) and len(factors) == 2):
        raise TypeError("factors must be the pair (lu, pivots) that lu_factor returns.")
    result: Kind = call(lu_solve_operation(on_singular), (*factors, b))
    return result


def cho_solve(
    factor: tuple[Like[Kind], bool], b: Like[Kind], *, on_singular: OnSingular = "raise"
) -> Kind:
    """Solve a·x = b, given the Cholesky factor of `a`, as :func:`scipy.linalg.cho_solve` does.

    Parameters
    ----------
    factor : (c, lower)
        The factor, and whether it is the lower triangle of `c`. The other triangle is ignored.
        Pass ``(cholesky(a), True)``, or the result of :func:`scipy.linalg.cho_factor`.
    b, on_singular
        As for :func:`solve`. A factor is singular only if its diagonal holds a zero.

    Examples
    --------
    >>> import pyadept as ad
    >>> ad.linalg.cho_solve((ad.linalg.cholesky([[4, 2], [2, 10]]), True), [6, 12])
    array([1., 1.])
    """
    c, lower = factor if isinstance(factor, (tuple, list)) and len(factor) == 2 else (None, None)
    if isinstance(lower, np.ndarray) and lower.dtype == bool and lower.all() == lower.any():
        lower = lower.all()  # SciPy's cho_factor gives a flag for each matrix of a stack
    if not isinstance(lower, (int, np.bool)):
        raise TypeError("factor must be the pair (c, lower), such as (cholesky(a), True).")
    result: Kind = call(cho_solve_operation(bool(lower), on_singular), (c, b))
    return result


def solve_triangular(
    a: Like[Kind],
    b: Like[Kind],
    *,
    lower: bool = False,
    unit_diagonal: bool = False,
    on_singular: OnSingular = "raise",
) -> Kind:
    """Solve a·x = b for a triangular `a`, as :func:`scipy.linalg.solve_triangular` does.

    Parameters
    ----------
    a, b, on_singular
        As for :func:`solve`. A triangle is singular only if its diagonal holds a zero.
    lower : bool
        Use the lower triangle rather than the upper. The other one is ignored.
    unit_diagonal : bool
        Take the diagonal to be 1, whatever it holds.

    Examples
    --------
    >>> import pyadept as ad
    >>> ad.linalg.solve_triangular([[2, 0], [1, 4]], [2, 9], lower=True)
    array([1., 2.])
    """
    result: Kind = call(triangular_operation(bool(lower), bool(unit_diagonal), on_singular), (a, b))
    return result


def lstsq(a: Like[Kind], b: Like[Kind], rcond: float | None = None) -> LstsqResult[Kind]:
    """Find the x that minimises ‖b − a·x‖, and the smallest such x if there are several.

    This is :func:`numpy.linalg.lstsq` for broadcast stacks. Like NumPy, it computes in double
    precision, and rounds the results to the operands' type.

    Parameters
    ----------
    a : array_like, shape (..., m, n)
    b : array_like, shape (..., m, k) or (m,)
    rcond : float, optional
        Singular values up to `rcond` times the largest count as zero. The default is max(m, n)
        times the machine epsilon of float64, for every type. Raise it to the relative error of
        `a` if its columns may be dependent within that error. As in NumPy, a value that is not
        strictly between 0 and 1 stands for double precision's roundoff.

    Returns
    -------
    solution : array, shape (..., n, k) or (..., n)
    residuals : array, shape (..., k) or (...)
        ‖b − a·x‖² for each column, whatever the shape and the rank of `a`.
    rank : array of int64, shape (...)
    singular_values : array, shape (..., min(m, n))
        All four have the broadcast batch axes. A matrix that is not finite has rank −1 and NaN
        for the rest. A column of `b` that is not finite gives NaN in that column only.

    Examples
    --------
    The line that best fits three points:

    >>> import pyadept as ad
    >>> fit = ad.linalg.lstsq([[1, 0], [1, 1], [1, 2]], [1, 2, 6])
    >>> fit.solution.round(12), int(fit.rank)
    (array([0.5, 2.5]), 2)
    """
    operation = lstsq_operation(None if rcond is None else float(rcond))
    return LstsqResult(*call(operation, (a, b)))


def pinv(x: Like[Kind], /, *, rtol: Like[Kind] | None = None) -> Kind:
    """Return each matrix's pseudo-inverse. `rtol` is as for :func:`matrix_rank`.

    >>> pinv([[2.0, 0.0]]).tolist()
    [[0.5], [0.0]]
    """
    inverse: Kind = call(PINV, (x,) if rtol is None else (x, rtol))
    return inverse


def matrix_rank(x: Like[Kind], /, *, rtol: Like[Kind] | None = None) -> Kind:
    """Count each matrix's singular values above `rtol` times the largest.

    `rtol` broadcasts against the batch axes. By default it is the longer side times the type's
    machine epsilon. A matrix that is not finite has rank −1.

    >>> print(matrix_rank([[1.0, 2.0], [2.0, 4.0]]))
    1
    """
    rank: Kind = as_number(call(MATRIX_RANK, (x,) if rtol is None else (x, rtol)))
    return rank
