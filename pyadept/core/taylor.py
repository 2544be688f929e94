"""A Taylor scheme as data, so that one evaluator on each device can run them all."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

#: A linear combination of named matrices: {"I": 1.0, "X2": 0.5} is I + X²/2.
type Combination = Mapping[str, float]


class Step(NamedTuple):
    """One matrix product: ``left @ right + addend``. The results are named Y1, Y2 and Y3."""

    left: Combination
    right: Combination
    addend: Combination = MappingProxyType({})


class Scheme(NamedTuple):
    """A polynomial that agrees with exp(X) − I up to X**degree.

    Form the first `n_powers` of X, X2 and X3, and run the steps. The polynomial is ``linear * X``
    plus the result of the last step.

    A theta is the largest 1-norm of X at which the truncated series is the exact exponential of
    a matrix within one unit roundoff of X.
    """

    degree: int
    theta_single: float
    theta_double: float
    n_powers: int
    steps: tuple[Step, ...] = ()
    linear: float = 1.0

    @property
    def products(self) -> int:
        """How many matrix products one evaluation takes."""
        return self.n_powers - 1 + len(self.steps)

    @property
    def names(self) -> tuple[str, ...]:
        """The matrices that an evaluation forms, in order."""
        powers = ("X", "X2", "X3")[: self.n_powers]
        return (*powers, *(f"Y{k + 1}" for k in range(len(self.steps))))
