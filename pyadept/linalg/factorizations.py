"""Factorizations of stacks of matrices, and determinants.

A matrix that holds NaN or infinity gives NaN, and affects no other.
"""

from typing import Generic, Literal, NamedTuple

from pyadept.core.singularity import OnNoValue
from pyadept.definitions.cholesky import cholesky_operation
from pyadept.definitions.decompositions import (
    EIG,
    EIGH,
    EIGVALS,
    EIGVALSH,
    SVDVALS,
    qr_operation,
    svd_operation,
)
from pyadept.definitions.determinant import DET, SLOGDET
from pyadept.dispatch.call import call
from pyadept.linalg.kinds import Kind, Like
from pyadept.linalg.numbers import as_number


class EigResult(NamedTuple, Generic[Kind]):
    """The eigenvalues, and the eigenvectors as columns."""

    eigenvalues: Kind
    eigenvectors: Kind


class QRResult(NamedTuple, Generic[Kind]):
    """Orthonormal columns `Q`, and upper triangular `R`."""

    Q: Kind
    R: Kind


class SlogdetResult(NamedTuple, Generic[Kind]):
    """The determinant as ``sign * exp(logabsdet)``."""

    sign: Kind
    logabsdet: Kind


class SVDResult(NamedTuple, Generic[Kind]):
    """The factors of ``U @ diag(S) @ Vh``, with `S` falling."""

    U: Kind
    S: Kind
    Vh: Kind


def cholesky(x: Like[Kind], /, *, upper: bool = False, on_singular: OnNoValue = "raise") -> Kind:
    """Return the lower triangular L with L·Lᴴ = x, for positive definite matrices.

    Parameters
    ----------
    x : array_like, shape (..., n, n)
        Only its lower triangle is read. As in PyTorch and JAX, its gradient is Hermitian.
    upper : bool
        Read the upper triangle instead, and return Lᴴ.
    on_singular : {"raise", "nan"}
        What to do with a matrix that is not positive definite: raise, or fill its factor with NaN
        and keep the others.

    Raises
    ------
    NotPositiveDefiniteError
        A :class:`SingularMatrixError` that names the first such matrix.
    FactorRangeError
        Another, for a matrix whose rows differ so much in size that L underflows. It follows
        `on_singular` too.

    Examples
    --------
    >>> cholesky([[4, 2], [2, 10]])
    array([[2., 0.],
           [1., 3.]])
    """
    factor: Kind = call(cholesky_operation(bool(upper), on_singular), (x,))
    return factor


def qr(x: Like[Kind], /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult[Kind]:
    """Factor each matrix as Q·R. With ``mode="complete"``, Q is square.

    >>> qr([[3.0], [4.0]]).R
    array([[-5.]])
    """
    return QRResult(*call(qr_operation(mode), (x,)))


def svd(x: Like[Kind], /, *, full_matrices: bool = True) -> SVDResult[Kind]:
    """Return each matrix's singular value decomposition. With `full_matrices`, U and Vh are square.

    >>> svd([[3.0], [4.0]]).S
    array([5.])
    """
    return SVDResult(*call(svd_operation(bool(full_matrices)), (x,)))


def svdvals(x: Like[Kind], /) -> Kind:
    """Return each matrix's singular values, the largest first.

    >>> svdvals([[1.0, 0.0], [0.0, -2.0]])
    array([2., 1.])
    """
    values: Kind = call(SVDVALS, (x,))
    return values


def eigh(x: Like[Kind], /) -> EigResult[Kind]:
    """Return the rising eigenvalues and the eigenvectors of symmetric or Hermitian matrices.

    Only the lower triangle is read. A vector's sign or phase follows a fixed rule, not NumPy's.

    >>> eigh([[2.0, 1.0], [1.0, 2.0]]).eigenvalues
    array([1., 3.])
    """
    return EigResult(*call(EIGH, (x,)))


def eigvalsh(x: Like[Kind], /) -> Kind:
    """Return the rising eigenvalues of symmetric or Hermitian matrices, from the lower triangle.

    >>> eigvalsh([[2.0, 1.0], [1.0, 2.0]])
    array([1., 3.])
    """
    values: Kind = call(EIGVALSH, (x,))
    return values


def eig(x: Like[Kind], /) -> EigResult[Kind]:
    """Return the eigenvalues and eigenvectors of square matrices, always as complex numbers.

    >>> eig([[2.0]])
    EigResult(eigenvalues=array([2.+0.j]), eigenvectors=array([[1.+0.j]]))
    """
    return EigResult(*call(EIG, (x,)))


def eigvals(x: Like[Kind], /) -> Kind:
    """Return the eigenvalues of square matrices, always as complex numbers.

    >>> eigvals([[2.0]])
    array([2.+0.j])
    """
    values: Kind = call(EIGVALS, (x,))
    return values


def det(x: Like[Kind], /) -> Kind:
    """Return each matrix's determinant. Its derivatives are right for singular matrices too.

    >>> print(det([[0.0, 1.0], [1.0, 0.0]]))
    -1.0
    """
    determinant: Kind = as_number(call(DET, (x,)))
    return determinant


def slogdet(x: Like[Kind], /) -> SlogdetResult[Kind]:
    """Return each determinant's sign and the logarithm of its size, which does not overflow.

    >>> print(*slogdet([[-1.0]]))
    -1.0 0.0
    """
    return SlogdetResult(*map(as_number, call(SLOGDET, (x,))))
