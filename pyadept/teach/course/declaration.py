"""How an exercise is declared: its trials, its rule, and the mistakes that it recognises."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

#: The libraries' ways to multiply matrices, for a Rule to forbid.
PRODUCTS = "@ matmul dot einsum tensordot matrix_power multi_dot"


@dataclass(frozen=True)
class Trial:
    """One call of a student's function, and what it should give.

    Parameters
    ----------
    arguments : tuple
    expected
        A number, an array, a SymPy formula, or a tuple of these; an exception class that the call
        must raise; or a function that takes the result and returns a complaint or None.
    about : str, optional
        What is special about this case. It is shown with every failure, so it states a fact
        about the arguments, and does not guess at the student's mistake.
    tolerance : float
        The error allowed, relative to the largest expected entry.
    entrywise : bool
        Hold each entry to the tolerance relative to itself.
    products : int, optional
        The most times that the call may use the operator ``@``.
    mistakes : dict, optional
        Hints, each with the wrong result that earns it: a value, an exception class, or a
        function that takes the result and returns a bool.
    probe : callable, optional
        Run ``probe(solution, *arguments)`` in place of ``solution(*arguments)``, to test a class.
    shown : str, optional
        The code to print for this trial, in place of the call.

    Examples
    --------
    >>> Trial((0,), ZeroDivisionError, "Zero has no reciprocal.").arguments
    (0,)
    """

    arguments: tuple[Any, ...]
    expected: Any
    about: str = ""
    _: KW_ONLY
    tolerance: float = 1e-12
    entrywise: bool = False
    products: int | None = None
    mistakes: Mapping[str, Any] = field(default_factory=dict)
    probe: Callable[..., Any] | None = None
    shown: str = ""


class Rule(NamedTuple):
    """A rule as the lesson states it, and the names of the library functions that it `forbids`.

    The names are separated by spaces, and may include ``@``. A rule also `requires` some, if the
    exercise is there to practise them. A part of the student's library is named as ``mine.NAME``.

    >>> Rule("Write the elimination yourself.", forbids="solve inv lstsq").forbids.split()
    ['solve', 'inv', 'lstsq']
    """

    statement: str
    forbids: str = ""
    requires: str = ""


Trials = Callable[[], Iterator[Trial]]


class Exercise(NamedTuple):
    """What `exercise` has registered under one name."""

    trials: Trials
    rule: Rule | None
    part_rule: Rule | None
    mistakes: Mapping[str, Callable[..., Any]]


EXERCISES: dict[str, Exercise] = {}


def exercise(
    name: str | None = None,
    *,
    rule: Rule | None = None,
    part_rule: Rule | None = None,
    mistakes: Mapping[str, Callable[..., Any]] | None = None,
) -> Callable[[Trials], Trials]:
    """Register a generator of trials, the easiest first, as an exercise for `check`.

    Parameters
    ----------
    name : str, optional
        The name of the student's function. By default it is the generator's.
    rule : Rule, optional
    part_rule : Rule, optional
        A further rule for a ``%%part`` cell, which has to build on the library's earlier parts.
    mistakes : dict, optional
        Hints, each with a wrong solution. A student whose function does what the wrong solution
        does, on every trial up to the one that fails, gets its hint.

    Examples
    --------
    >>> @exercise()
    ... def doubled():
    ...     yield Trial((2,), 4)
    >>> [trial.expected for trial in EXERCISES.pop("doubled").trials()]
    [4]
    """

    def register(trials: Trials) -> Trials:
        EXERCISES[name or trials.__name__] = Exercise(trials, rule, part_rule, mistakes or {})
        return trials

    return register
