"""Gaussian elimination with partial pivoting, and substitution, one row at a time."""

import numpy as np
from numpy.typing import ArrayLike

from pyadept.core.dtypes import Array, floating, in_double
from pyadept.core.errors import FactorRangeError, SingularMatrixError, UnstableFactorsError
from pyadept.core.growth import allowed_growth, allowed_stored_growth
from pyadept.core.shape import Shape
from pyadept.core.shape_rules import solve_shapes, square_size
from pyadept.core.slices import Pairing, for_each_slice
from pyadept.reference.growth import growth, has_gone_wrong, order_of_columns, shift_into_range
from pyadept.reference.scaling import larger_part, sum_of_parts, times_power_of_two
from pyadept.reference.singularity import is_singular
from pyadept.reference.uneven_rows import (
    even_out_rows,
    exchange_rows,
    has_lost_entries,
    needs_even_rows,
    triangles,
    units_of_columns,
)


@np.errstate(over="ignore", invalid="ignore")
def eliminate(a: ArrayLike) -> tuple[Array, Array]:
    """Factor each matrix as P·a = L·U. Return L below U, and the row that each step exchanged.

    >>> lu, pivots = eliminate([[1, 3], [2, 4]])
    >>> lu.tolist(), pivots.tolist()
    ([[2.0, 4.0], [0.5, 1.0]], [1, 1])
    """
    a = np.asarray(a)
    n = square_size("a", Shape(a.shape))
    factors, pivots = a.astype(floating(a.dtype)), np.zeros(a.shape[:-1], np.int32)
    for index in np.ndindex(a.shape[:-2]):
        lu = factors[index]
        for k in range(n):
            # Dividing by the largest entry keeps the multipliers small, and so the errors.
            pivot = pivots[index][k] = k + int(np.argmax(sum_of_parts(lu[k:, k])))
            lu[[k, pivot]] = lu[[pivot, k]]
            if lu[k, k] != 0:  # otherwise the rest of the column is zero already
                lu[k + 1 :, k] /= lu[k, k]
            lu[k + 1 :, k + 1 :] -= np.outer(lu[k + 1 :, k], lu[k, k + 1 :])
    return factors, pivots


@np.errstate(all="ignore")
def lu_factor(a: ArrayLike) -> tuple[Array, Array]:
    """Eliminate. If that loses a small row, take the pivots as if the rows were even.

    With D·a = L·U, the factors of `a` are D⁻¹·L·D and D⁻¹·U, unless those leave the range.
    Here the first row is larger only by its scale, and would wipe out the second:

    >>> a = [[2e20, 2e30], [1, 1]]
    >>> eliminate(a)[1].tolist(), lu_factor(a)[1].tolist()
    ([0, 1], [1, 1])
    """
    factors, pivots = eliminate(a)
    for index in np.ndindex(factors.shape[:-2]):
        matrix, lu = np.asarray(a)[index].astype(factors.dtype), factors[index]
        limit = allowed_stored_growth(len(lu), lu.dtype)
        if needs_even_rows(matrix, lu, pivots[index], limit):
            shifts = even_out_rows(matrix, units_of_columns(matrix))
            scaled, pivots[index] = eliminate(times_power_of_two(matrix, shifts))
            matrix, shifts = (exchange_rows(x, pivots[index]) for x in (matrix, shifts))
            in_l = np.tri(len(lu), k=-1, dtype=int)
            lu[...] = times_power_of_two(scaled, in_l * shifts.T - shifts)
            if not np.isfinite(lu).all() or has_lost_entries(matrix, *triangles(lu)):
                raise FactorRangeError(index)
        is_huge = np.finfo(lu.dtype).max / limit < larger_part(matrix).max(initial=0) < np.inf
        if is_huge and not np.isfinite(lu).all():
            raise FactorRangeError(index)
    return factors, pivots


@np.errstate(over="ignore", invalid="ignore")
def solve_triangular(
    a: ArrayLike, b: ArrayLike, *, lower: bool = False, unit_diagonal: bool = False
) -> Array:
    """Solve a·x = b by substitution: each unknown that is found leaves the other equations.

    >>> solve_triangular([[2, 0], [1, 4]], [2, 9], lower=True)
    array([1., 2.])
    """
    a, b = np.asarray(a), np.asarray(b)
    shapes, n = solve_shapes(Shape(a.shape), Shape(b.shape)), a.shape[-1]
    solution = np.empty(shapes.solution, floating(a.dtype, b.dtype))

    def substitute(pairing: Pairing, triangle: Array, right: Array) -> None:
        x = solution[pairing.index]
        x[...] = right
        for k in range(n) if lower else reversed(range(n)):
            if not unit_diagonal:
                if triangle[k, k] == 0:
                    raise SingularMatrixError(pairing.sources[0])
                x[k] /= triangle[k, k]
            unknown = slice(k + 1, n) if lower else slice(0, k)
            x[unknown] -= np.outer(triangle[unknown, k], x[k])

    for_each_slice(substitute, a, b.reshape(shapes.b))
    return solution.reshape(shapes.result)


def lu_solve(factors: tuple[ArrayLike, ArrayLike], b: ArrayLike) -> Array:
    """Solve L·U·x = P·b: exchange the rows of `b`, then solve with L and with U.

    >>> lu_solve(lu_factor([[1, 3], [2, 4]]), [4, 6])
    array([1., 1.])
    """
    lu, pivots, b = np.asarray(factors[0]), np.asarray(factors[1]), np.asarray(b)
    shapes = solve_shapes(Shape(lu.shape), Shape(b.shape))
    permuted = np.empty(shapes.solution, b.dtype)

    def exchange(pairing: Pairing, matrix: Array, right: Array) -> None:
        matrix, n = matrix.astype(floating(lu.dtype, b.dtype)), len(matrix)
        product = np.matmul(*triangles(in_double(matrix)))
        if growth(product, matrix) > allowed_stored_growth(n, matrix.dtype):
            raise UnstableFactorsError(pairing.sources[0])
        if is_singular(matrix):
            raise SingularMatrixError(pairing.sources[0])
        permuted[pairing.index] = exchange_rows(right, pivots[pairing.sources[0]])

    for_each_slice(exchange, lu, b.reshape(shapes.b), overwrites=[1])
    y = solve_triangular(lu, permuted, lower=True, unit_diagonal=True)
    return solve_triangular(lu, y).reshape(shapes.result)


def solve(a: ArrayLike, b: ArrayLike) -> Array:
    """Solve a·x = b. Each matrix is factored once, however many right-hand sides it meets.

    >>> solve([[0, 2], [4, 0]], [1, 1])
    array([0.25, 0.5 ])
    """
    a, b = np.asarray(a), np.asarray(b)
    shapes = solve_shapes(Shape(a.shape), Shape(b.shape))
    lu, pivots, order, shifts = _factor_stably(a.astype(floating(a.dtype, b.dtype)))
    sides = np.broadcast_to(b.reshape(shapes.b).astype(lu.dtype), shapes.solution)
    x = lu_solve((lu, pivots), times_power_of_two(sides, shifts))
    places = np.broadcast_to(np.argsort(order)[..., None], x.shape)  # of the unknowns
    return np.take_along_axis(x, places, axis=-2).reshape(shapes.result)


def _factor_stably(a: Array) -> tuple[Array, Array, Array, Array]:
    """Return the factors and pivots of 2**shifts·a[:, order], then the order and the shifts."""
    lu, pivots = eliminate(a)
    order = np.broadcast_to(np.arange(a.shape[-1]), pivots.shape).copy()
    shifts = np.zeros((*a.shape[:-1], 1), int)  # one for each row
    for index in np.ndindex(a.shape[:-2]):
        has_failed = has_gone_wrong(a[index], lu[index])
        has_lost = needs_even_rows(a[index], lu[index], pivots[index], allowed_growth(a.shape[-1]))
        if has_failed or has_lost:
            even = even_out_rows(a[index], units_of_columns(a[index]))
            shifts[index] = even if has_lost else shift_into_range(a[index])
            scaled = times_power_of_two(a[index], shifts[index])
            if has_failed:
                order[index] = order_of_columns(scaled)
            lu[index], pivots[index] = eliminate(scaled[:, order[index]])
    return lu, pivots, order, shifts


def det(a: ArrayLike) -> Array:
    """Multiply the diagonal of U. Each exchange of two rows or columns changes the sign.

    >>> print(det([[1, 3], [2, 4]]))
    -2.0
    """
    determinant: Array = _signed_diagonal(a).prod(axis=-1)
    return determinant


@np.errstate(divide="ignore")
def slogdet(a: ArrayLike) -> tuple[Array, Array]:
    """Return the determinant's sign, and the logarithm of its size, which cannot overflow.

    >>> print(*slogdet([[0, 1], [1, 0]]))
    -1.0 0.0
    """
    diagonal = _signed_diagonal(a)
    return np.sign(diagonal).prod(axis=-1), np.log(abs(diagonal)).sum(axis=-1)


def _signed_diagonal(a: ArrayLike) -> Array:
    a = np.asarray(a)
    lu, pivots, order, shifts = _factor_stably(a.astype(floating(a.dtype)))
    diagonal = times_power_of_two(np.linalg.diagonal(lu), -shifts[..., 0])
    overtaken = np.triu(order[..., :, None] > order[..., None, :]).sum(axis=-1)
    exchanges = (pivots != np.arange(lu.shape[-1])) + overtaken
    signed: Array = np.where(exchanges % 2, -diagonal, diagonal)
    return signed
