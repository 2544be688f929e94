"""What to do with a singular matrix, and the thresholds that reference/singularity.py explains."""

from typing import Any, Literal, NamedTuple, get_args

type OnSingular = Literal["raise", "nan", "ignore"]

#: The choices where there is nothing to compute all the same: no Cholesky factor, or no logarithm.
type OnNoValue = Literal["raise", "nan"]


def singular_option(on_singular: OnSingular, choices: Any = OnSingular) -> dict[str, object]:
    """Check the argument, and return it as an Operation's option."""
    if on_singular not in get_args(choices.__value__):
        *others, last = map(repr, get_args(choices.__value__))
        raise ValueError(f"on_singular must be {', '.join(others)} or {last}, not {on_singular!r}.")
    return {"on_singular": on_singular}


class Margins(NamedTuple):
    """How near to singular a matrix must be to fail each test, in multiples of ε."""

    #: For the screen, which picks the matrices that the other two tests look at.
    screen: int
    #: For 1/κ. It stays well under 100, so that a matrix with κ < 0.01/ε is never refused, although
    #: κ is taken from the rounded factors.
    condition: int
    #: For the relative change in each row that makes the matrix singular. Elimination leaves an
    #: exactly singular matrix of up to 30 rows within about 2ε, 99 times in 100.
    rounding: int


MARGINS = Margins(screen=64, condition=32, rounding=8)
