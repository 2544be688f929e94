"""The rules that turn operands' shapes into a result's shape. They never look at data."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from numpy.exceptions import AxisError

from pyadept.core.errors import shape_mismatch
from pyadept.core.shape import Shape, sizes_agree, stretches


def broadcast_shapes(shapes: Mapping[str, Shape], core_rank: int = 0) -> Shape:
    """Broadcast named shapes together, leaving out the last `core_rank` axes of each.

    Align the shapes on the right. Sizes on one axis must agree, but 1 or none fits any size.

    >>> broadcast_shapes({"a": Shape(5, 1, 3, 4), "b": Shape(7, 4, 2)}, core_rank=2)
    Shape(5, 7)
    """
    rank = max((shape.rank for shape in shapes.values()), default=0)
    result = []
    for axis in range(-rank, -core_rank):
        size, owner = 1, ""
        for name, shape in shapes.items():
            if shape.rank < -axis or stretches(shape[axis]):
                continue
            if owner and not sizes_agree(size, shape[axis]):
                raise shape_mismatch(
                    f"The {'batch axes' if core_rank else 'shapes'} do not broadcast: "
                    f"sizes {size} and {shape[axis]} differ, and neither is 1.",
                    [(owner, shapes[owner], axis), (name, shape, axis)],
                    "To pair each with each, give one operand a new axis of size 1 by "
                    "indexing it with None.",
                )
            size, owner = shape[axis], name
        result.append(size)
    return Shape(result)


def check_broadcasts_to(shape: Shape, target: Shape) -> None:
    """Raise a ShapeError unless `shape` can be broadcast to `target`."""
    for axis in range(-shape.rank, 0):
        if target.rank < -axis or shape[axis] not in (1, target[axis]):
            raise shape_mismatch(
                "The shape does not broadcast to the target.",
                [("shape", shape, axis), ("target", target, max(axis, -target.rank))],
                "Broadcasting only adds axes on the left and stretches axes of size 1.",
            )


def broadcast_axes(shape: Sequence[int], full: Sequence[int]) -> tuple[int, ...]:
    """Return the axes of `full` that broadcasting `shape` has added or stretched from size 1.

    A gradient is summed over these. An added axis of size 1 needs no sum, and is left out.

    >>> broadcast_axes((3, 1), (5, 3, 4))
    (0, 2)
    """
    padded = (1,) * (len(full) - len(shape)) + tuple(shape)
    return tuple(axis for axis, size in enumerate(padded) if size != full[axis])


def elementwise_shape(*shapes: Iterable[int], out: Shape | None = None) -> Shape:
    """Broadcast the shapes of the operands x1, x2, …, and check that `out` has room for that."""
    shape = broadcast_shapes({f"x{k}": Shape(x) for k, x in enumerate(shapes, 1)})
    if out is not None:
        check_broadcasts_to(shape, out)
    return shape


def matrix_size(name: str, shape: Shape) -> tuple[int, int]:
    """Return m and n for a stack of m×n matrices, or raise a ShapeError."""
    if shape.rank < 2:
        raise shape_mismatch(
            f"{name} must be a matrix or a stack of them, so it needs two axes or more.",
            [(name, shape, -1)],
            "Add the missing axes by indexing with None.",
        )
    return shape[-2], shape[-1]


def square_size(name: str, shape: Shape) -> int:
    """Return n for a stack of n×n matrices, or raise a ShapeError."""
    if shape.rank < 2:
        raise shape_mismatch(
            f"{name} must be a square matrix or a stack of them, so it needs two axes or more.",
            [(name, shape, -1)],
            "To treat each number as a 1×1 matrix, index it with [..., None, None].",
        )
    if not sizes_agree(shape[-2], shape[-1]):
        raise shape_mismatch(
            f"{name} must be square, but its matrices are {shape[-2]}×{shape[-1]}.",
            [(name, shape, -1)],
            "The last two axes are the matrix. Move batch axes to the front with moveaxis.",
        )
    return shape[-1]


class ProductShapes(NamedTuple):
    """The shapes in a product: operands and product as stacks, and the caller's result."""

    a: Shape
    b: Shape
    product: Shape
    result: Shape


def matmul_shapes(a: Shape, b: Shape) -> ProductShapes:
    """Apply the rules of ``a @ b``: promote vectors, broadcast, drop the promoted axes.

    >>> matmul_shapes(Shape(5, 3, 4), Shape(4))
    ProductShapes(a=Shape(5, 3, 4), b=Shape(4, 1), product=Shape(5, 3, 1), result=Shape(5, 3))
    """
    b_inner_axis = -1 if b.rank == 1 else -2
    inner_axes = [("a", a, -1), ("b", b, b_inner_axis)]
    if a.rank == 0 or b.rank == 0:
        raise shape_mismatch(
            "matmul needs vectors or matrices, but one operand is a scalar.",
            inner_axes,
            "To scale by a number, use * instead of @.",
        )
    if not sizes_agree(a[-1], b[b_inner_axis]):
        raise shape_mismatch(
            f"matmul needs equal inner sizes, but a has {a[-1]} columns "
            f"and b has {b[b_inner_axis]} rows.",
            inner_axes,
            "Transpose an operand with .mT, or, if b is a stack of vectors, use b[..., None].",
        )
    left = a.add_dim(0) if a.rank == 1 else a
    right = b.add_dim(1) if b.rank == 1 else b
    batch = broadcast_shapes({"a": left, "b": right}, core_rank=2)
    product = result = Shape(*batch, left[-2], right[-1])
    if a.rank == 1:
        result = result.remove_dim(-2)
    if b.rank == 1:
        result = result.remove_dim(-1)
    return ProductShapes(left, right, product, result)


class SolveShapes(NamedTuple):
    """The shapes in a solve: right-hand side and solution as stacks, and the caller's result."""

    b: Shape
    solution: Shape
    result: Shape


def solve_shapes(a: Shape, b: Shape) -> SolveShapes:
    """Apply the rules of a·x = b for a square `a`. Only a 1-D `b` is a vector.

    >>> solve_shapes(Shape(5, 3, 3), Shape(3))
    SolveShapes(b=Shape(3, 1), solution=Shape(5, 3, 1), result=Shape(5, 3))
    """
    square_size("a", a)
    return lstsq_shapes(a, b)


def lstsq_shapes(a: Shape, b: Shape) -> SolveShapes:
    """Apply the shape rules of a·x = b for a rectangular `a`."""
    b_row_axis = -1 if b.rank == 1 else -2
    row_axes = [("a", a, -min(a.rank, 2)), ("b", b, b_row_axis)]
    if a.rank < 2 or b.rank == 0:
        raise shape_mismatch(
            "a must be a matrix or a stack of them, and b must be at least a vector.",
            row_axes,
            "Add the missing axes by indexing with None.",
        )
    if not sizes_agree(a[-2], b[b_row_axis]):
        raise shape_mismatch(
            f"a and b need the same number of rows, but a has {a[-2]} and b has {b[b_row_axis]}.",
            row_axes,
            "b is a vector only when it is 1-D. If it is a stack of vectors, use b[..., None].",
        )
    right = b.add_dim(1) if b.rank == 1 else b
    solution = Shape(*broadcast_shapes({"a": a, "b": right}, core_rank=2), a[-1], right[-1])
    return SolveShapes(right, solution, solution.remove_dim(-1) if b.rank == 1 else solution)


def chain_axis(a: Shape, axis: int) -> int:
    """Return the position of the batch axis along which a running product goes."""
    square_size("a", a)
    if not (0 <= axis < a.rank - 2 or -a.rank <= axis < -2):
        raise AxisError(
            f"axis {axis} is not a batch axis of shape {tuple(a)}, whose last two are the matrix. "
            "Stack the factors along an axis before those."
        )
    return axis % a.rank


def expm_shape(a: Shape, t: Shape, name: str = "t") -> Shape:
    """Return the shape of exp(t·a), where `t` broadcasts against the batch axes of `a`."""
    n = square_size("a", a)
    return Shape(*broadcast_shapes({"batch axes of a": Shape(a[:-2]), name: t}), n, n)


def power_shape(a: Shape, p: Shape) -> Shape:
    """Return the shape of a**p, which is exp(p·log a)."""
    return expm_shape(a, p, "p")


def derivative_shape(a: Shape, direction: Shape) -> Shape:
    """Return the shape of the derivative at `a` in a direction, or of its adjoint."""
    n = square_size("a", a)
    if not sizes_agree(square_size("the direction", direction), n):
        raise shape_mismatch(
            "The direction must have the size of the matrix.",
            [("a", a, -1), ("direction", direction, -1)],
            f"Pass {n}×{n} directions.",
        )
    return Shape(*broadcast_shapes({"a": a, "direction": direction}, core_rank=2), n, n)
