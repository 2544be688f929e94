"""The matrix exponential."""

from pyadept.core.dtypes import Array
from pyadept.core.ladders import Method, check_method
from pyadept.definitions.exponential import EXPM
from pyadept.dispatch.call import call
from pyadept.linalg.kinds import Kind, Like


def expm(
    a: Like[Kind],
    t: Like[Kind] | None = None,
    *,
    method: Method = "sastre",
    out: Kind | Array | None = None,
) -> Kind:
    """Return exp(t·a) for a matrix or a stack of them, in place of :func:`scipy.linalg.expm`.

    Parameters
    ----------
    a : array_like, shape (..., n, n)
        Integers and booleans are taken as float64, and float16 as float32.
    t : array_like, optional
        Real or complex times, broadcast against the batch axes of `a`. The stack t·a is never
        built, and the precision stays that of `a`, though `t` may lie outside that type's range.
    method : {"sastre", "bbc"}
        The Taylor polynomials to choose from. Keep the default. It ends with the scheme of Sastre,
        Ibáñez and Defez, which reaches degree 21 in five products, and it adds products where small
        entries need them. "bbc" has PyTorch's polynomials, by Bader, Blanes and Casas, which reach
        degree 18 in five. It is there for comparison, and is accurate only in norm.
    out : ndarray or Tensor, optional
        Receives the result. It may have any layout and may overlap `a`.

    Returns
    -------
    array, shape (..., n, n)
        Of the operands' kind. Overflow gives infinity. A matrix that holds NaN or infinity gives
        NaN, unless it is diagonal; its neighbours in the batch are not affected.

    Notes
    -----
    Each matrix gets its own Taylor degree and number of squarings. The identity is kept apart
    from the rest while squaring, so a large norm does not erase slow modes. Up to n = 64 a matrix
    gets the same bits alone, in any batch and with any number of threads. The workspace is seven
    matrices for each thread, or ten when one matrix meets many times.

    Small entries are right too. For a rate, decay or compartment matrix, each entry has a relative
    error of at most 16·(n + ‖t·a‖₁) roundoffs, and a Markov generator gives a stochastic matrix
    at any time. The accuracy page has the bounds for other matrices.

    Examples
    --------
    >>> import numpy as np, pyadept as ad
    >>> spin = np.array([[0.0, -1.0], [1.0, 0.0]])
    >>> ad.expm(spin * np.pi / 3).round(3)
    array([[ 0.5  , -0.866],
           [ 0.866,  0.5  ]])
    >>> ad.expm(spin, t=np.linspace(0, 1, 50)).shape
    (50, 2, 2)
    """
    if method != "sastre":
        check_method(method)
    result: Kind = call(EXPM[method], (a,) if t is None else (a, t), out)
    return result
