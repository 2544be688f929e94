"""Applying a ufunc to tensors, for the operators and the elementwise functions alike.

On a small tensor the overhead of `dispatch.elementwise` is several times the arithmetic, so CPU
tensors and numbers bypass it. If the ufunc refuses their shapes, our own rules explain why.
"""

import numpy as np

from pyadept.core.shape_rules import elementwise_shape
from pyadept.definitions.product import MATMUL
from pyadept.dispatch.call import call
from pyadept.dispatch.elementwise import elementwise
from pyadept.tensor.handle import Handle, handle_to, handle_to_array, plain, unwrap


def apply_unary[H: Handle](kind: type[H], ufunc: np.ufunc, x: object) -> H:
    """Return ``ufunc(x)``."""
    array = plain(x)
    if array is not None:
        return handle_to_array(kind, ufunc(array))
    return handle_to(kind, elementwise(ufunc.__name__, [unwrap(x)]))


def apply_binary[H: Handle](kind: type[H], ufunc: np.ufunc, x1: object, x2: object) -> H:
    """Return ``ufunc(x1, x2)``."""
    a, b = plain(x1), plain(x2)
    if a is not None and b is not None:
        try:
            return handle_to_array(kind, ufunc(a, b))
        except ValueError:
            pass
    return handle_to(kind, elementwise(ufunc.__name__, [unwrap(x1), unwrap(x2)]))


def apply_matmul[H: Handle](kind: type[H], x1: object, x2: object) -> H:
    """Return ``x1 @ x2``, from the library's own kernels."""
    product = call(MATMUL, (x1, x2))
    return product if type(product) is kind else handle_to(kind, product.impl)


def apply_in_place(ufunc: np.ufunc, x1: Handle, x2: object) -> None:
    """Store ``ufunc(x1, x2)`` in `x1`."""
    a, b = plain(x1), plain(x2)
    if a is None or b is None:
        elementwise(ufunc.__name__, [x1.impl, unwrap(x2)], out=x1.impl)
        return
    try:
        ufunc(a, b, a)
        return
    except ValueError as error:
        refusal = error
    # Dispatch must not run it again, since part of `x1` may have been written already.
    elementwise_shape(a.shape, np.shape(b), out=x1.impl.shape)
    raise refusal
