"""The library's exceptions, and the messages that show their cause."""

from collections.abc import Sequence

from numpy.linalg import LinAlgError


class ShapeError(ValueError):
    """The shapes of the operands do not fit the operation.

    >>> import pyadept as ad
    >>> ad.expm(ad.ones((2, 3)))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    pyadept.core.errors.ShapeError: a must be square, but its matrices are 2×3...
    """


class SingularMatrixError(LinAlgError):
    """A matrix is singular to working precision. `index` is its place in its own stack.

    >>> print(SingularMatrixError((2, 0)))  # doctest: +ELLIPSIS
    Singular matrix at batch index (2, 0): ...
    """

    def __init__(self, index: Sequence[int]) -> None:
        self.index = tuple(map(int, index))
        super().__init__(self.index)

    @property
    def place(self) -> str:
        """The words that say where the matrix is, if it is in a stack."""
        return f" at batch index {self.index}" if self.index else ""

    def __str__(self) -> str:
        return (
            f"Singular matrix{self.place}: to working precision, there is no unique solution. "
            "Use lstsq for a best fit, on_singular='nan' to mark it and go on, "
            "or on_singular='ignore' to solve it all the same."
        )


class NotPositiveDefiniteError(SingularMatrixError):
    """A matrix has no Cholesky factor. `index` is its place in its own stack.

    >>> print(NotPositiveDefiniteError((2,)))  # doctest: +ELLIPSIS
    Matrix is not positive definite at batch index (2,): ...
    """

    def __str__(self) -> str:
        return (
            f"Matrix is not positive definite{self.place}: to working precision, it has an "
            "eigenvalue that is zero or negative. Add a small multiple of the identity, or use "
            "on_singular='nan' to mark it and go on."
        )


class UnstableFactorsError(SingularMatrixError):
    """LU factors have grown too much to give a right solution. `index` is their place.

    >>> print(UnstableFactorsError((2,)))  # doctest: +ELLIPSIS
    Unstable LU factors at batch index (2,): ...
    """

    def __str__(self) -> str:
        return (
            f"Unstable LU factors{self.place}: their entries grew so much during elimination that "
            "rounding has spoilt the solution. Pass the matrix itself to solve, which can exchange "
            "columns too. Or use on_singular='nan' to mark it and go on, or on_singular='ignore' "
            "to solve it all the same."
        )


class FactorRangeError(SingularMatrixError):
    """An LU or Cholesky factor needs an entry out of its type's range. `index` is its place.

    >>> print(FactorRangeError((2,)))  # doctest: +ELLIPSIS
    Factors out of range at batch index (2,): ...
    """

    def __str__(self) -> str:
        return (
            f"Factors out of range{self.place}: the rows of the matrix differ so much in size that "
            "L underflows or overflows, or they are so large that U overflows. Solutions would be "
            "wrong. Scale the matrix, or pass it to solve or slogdet, which scale it themselves."
        )


def pivot_out_of_range(n: int, pivot: float) -> ValueError:
    """Build the error for a pivot that names no row of an n×n matrix."""
    return ValueError(
        f"The pivots must be rows from 0 to {n - 1}, but one is {pivot:.0f}. "
        "LAPACK and PyTorch count from 1, so subtract 1 from theirs."
    )


def shape_mismatch(
    problem: str, shapes: Sequence[tuple[str, Sequence[object], int]], advice: str
) -> ShapeError:
    """Build an error that prints shapes right-aligned, with the axis at fault marked in each.

    Each of `shapes` is an operand's name, its shape, and the negative index of that axis.

    >>> print(shape_mismatch("No fit.", [("a", (10, 3, 4), -1), ("b", (5, 2), -2)], "Try b.mT."))
    No fit.
      a: (10, 3, 4)
                 ^
      b:     (5, 2)
              ^
    Try b.mT.
    """
    rank = max(len(shape) for _, shape, _ in shapes)
    widths = [
        max(len(str(shape[axis])) for _, shape, _ in shapes if len(shape) >= -axis)
        for axis in range(-rank, 0)
    ]
    name_width = max(len(name) for name, _, _ in shapes)
    lines = [problem]
    for name, shape, fault in shapes:
        cells = [str(shape[axis]).rjust(widths[axis]) for axis in range(-len(shape), 0)]
        text = f"({', '.join(cells)})".rjust(sum(widths) + 2 * rank)
        lines.append(f"  {name.rjust(name_width)}: {text}")
        if shape:
            to_the_right = sum(width + 2 for width in widths[rank + fault + 1 :]) + 1
            lines.append(("^" * widths[fault]).rjust(len(lines[-1]) - to_the_right))
    return ShapeError("\n".join([*lines, advice]))
