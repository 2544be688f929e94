"""check: run a student's function on an exercise's trials, and report the first that fails."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module
from itertools import islice
from linecache import getline
from pkgutil import iter_modules
from textwrap import fill
from traceback import walk_tb
from typing import Any, NamedTuple

import numpy as np

from pyadept.teach.course import exercises
from pyadept.teach.course.comparison import brief, fault_in
from pyadept.teach.course.declaration import EXERCISES, PRODUCTS, Exercise, Rule, Trial
from pyadept.teach.course.inspection import (
    borrowed_names,
    counting_products,
    is_library,
    part_holding,
)

for _module in iter_modules(exercises.__path__, f"{exercises.__name__}."):
    import_module(_module.name)

#: Other ways to multiply, which would escape a trial's count of ``@``.
_UNCOUNTED = set(PRODUCTS.split()) - {"@"}


@dataclass(frozen=True, repr=False)
class Verdict:
    """Whether a function `passed`, and a `message` for its author. It is true if it passed.

    >>> bool(Verdict(False, "Not yet."))
    False
    """

    passed: bool
    message: str

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join(
            fill(line, 88, break_long_words=False) for line in self.message.splitlines()
        )


def check(function: Callable[..., Any], exercise: str | None = None) -> Verdict:
    """Try your solution to one of the lessons' exercises. Its errors are reported, not raised.

    Parameters
    ----------
    function : callable
    exercise : str, optional
        The name that the lesson gives the function, if yours has another.

    Examples
    --------
    >>> def column_major_strides(shape):
    ...     return (shape[1], 1)
    >>> check(column_major_strides)
    Not yet: column_major_strides((2, 3))
    returned (3, 1), but should return (1, 2).
    Hint: These are the row-major strides. Start from the first axis.
    """
    name = exercise or getattr(function, "__name__", "")
    if name not in EXERCISES:
        raise ValueError(
            f"There is no exercise {name!r}. Keep the lesson's name for your function, or pass "
            f"one of these as `exercise`: {', '.join(EXERCISES)}."
        )
    task = EXERCISES[name]
    trials = list(task.trials())
    outcome = _run(function, trials[0])
    if outcome.result is None and not outcome.error:
        return Verdict(False, f"{name} is not written yet: it gives no result.")
    names = set(borrowed_names(function))
    rules = list(filter(None, [task.rule, task.part_rule if part_holding(function) else None]))
    if breach := _breach(names, rules, trials):
        return Verdict(False, f"Not yet: {name} {breach}")
    for done, trial in enumerate(trials):
        if done:
            outcome = _run(function, trial)
        if not (fault := _fault(outcome, trial)):
            continue
        call = trial.shown or f"{name}({', '.join(map(brief, trial.arguments))})"
        progress = f"After {done} of {len(trials)} trials" if done else "Not yet"
        lines = [f"{progress}: {call}", f"{fault}.", trial.about]
        if hint := _hint(function, task, done, trial, outcome):
            lines.append(f"Hint: {hint}")
        return Verdict(False, "\n".join(filter(None, lines)))
    for rule in rules:
        if missing := set(rule.requires.split()) - names:
            lack = f"{name} is right, but does not use `{min(missing)}`"
            return Verdict(False, f"Not yet: {lack}.\nThe rule: {rule.statement}")
    passed = f"all {len(trials)} trials" if len(trials) > 1 else "its trial"
    return Verdict(True, f"Correct: {name} passed {passed}.")


def _breach(names: set[str], rules: list[Rule], trials: list[Trial]) -> str | None:
    """Say which of the names in a student's code is against a rule, if any."""
    for rule in rules:
        if used := names & set(rule.forbids.split()):
            return f"uses `{min(used)}`.\nThe rule: {rule.statement}"
    if any(trial.products is not None for trial in trials) and (used := names & _UNCOUNTED):
        return f"uses `{min(used)}`.\nThe rule: Write each product with @, so that it is counted."
    return None


class _Outcome(NamedTuple):
    result: Any
    error: Exception | None
    products: int
    changed_arguments: bool


@np.errstate(all="ignore")
def _run(function: Callable[..., Any], trial: Trial) -> _Outcome:
    """Make one call, on copies of the trial's arrays."""
    arguments = [x.copy() if isinstance(x, np.ndarray) else x for x in trial.arguments]
    with ExitStack() as stack:
        products = [] if trial.products is None else stack.enter_context(counting_products())
        try:
            result = trial.probe(function, *arguments) if trial.probe else function(*arguments)
        except Exception as error:
            return _Outcome(None, error, len(products), False)
    changed = any(
        isinstance(before, np.ndarray) and before.tobytes() != after.tobytes()
        for before, after in zip(trial.arguments, arguments, strict=True)
    )
    return _Outcome(result, None, len(products), changed)


def _fault(outcome: _Outcome, trial: Trial) -> str | None:
    """Return what is wrong with one call, or None."""
    expected = trial.expected
    if outcome.error:
        if not isinstance(expected, type):
            return describe_error(outcome.error)
        wrong_kind = f"{describe_error(outcome.error)}, but should raise a {expected.__name__}"
        return None if isinstance(outcome.error, expected) else wrong_kind
    if isinstance(expected, type):
        return f"returned {brief(outcome.result)}, but should raise a {expected.__name__}"
    if outcome.result is None:
        return "returned None"
    if outcome.changed_arguments:
        return "changed one of its arguments. Work on a copy"
    if _is_judge(expected):
        try:
            fault: str | None = expected(outcome.result)
        except Exception:
            fault = f"returned {brief(outcome.result)}, which is not the kind of result asked for"
    else:
        fault = fault_in(outcome.result, expected, trial.tolerance, trial.entrywise)
    if not fault and trial.products is not None and outcome.products > trial.products:
        return f"is right, but used @ {outcome.products} times, where {trial.products} will do"
    return fault


def _is_judge(expected: Any) -> bool:
    """Tell a function of the result from a value. A SymPy symbol is callable, and is a value."""
    return callable(expected) and not hasattr(expected, "free_symbols")


def describe_error(error: Exception) -> str:
    """Name an error, and the last line of the student's own code that it passed through."""
    lines = [
        getline(frame.f_code.co_filename, number).strip()
        for frame, number in walk_tb(error.__traceback__)
        if not is_library(frame.f_globals.get("__name__"))
    ]
    place = f" at `{lines[-1]}`" if lines and lines[-1] else ""
    return f"raised {type(error).__name__}{place}: {str(error).rstrip('. ')}"


def _hint(
    function: Callable[..., Any], task: Exercise, done: int, failed: Trial, outcome: _Outcome
) -> str | None:
    """Return the hint of a known mistake that does what the function does, if there is one."""
    for hint, sign in failed.mistakes.items():
        if _shows(outcome, sign):
            return hint

    def agrees(hint: str, count: int | None) -> bool:
        ours = (_run(function, trial) for trial in islice(task.trials(), count))
        theirs = (_run(task.mistakes[hint], trial) for trial in task.trials())
        return all(map(_shows, ours, (type(x.error) if x.error else x.result for x in theirs)))

    suspects = [hint for hint in task.mistakes if agrees(hint, done + 1)]
    if len(suspects) > 1:  # the later trials may tell them apart
        suspects = [hint for hint in suspects if agrees(hint, None)]
    return suspects[0] if suspects else None


@np.errstate(all="ignore")
def _shows(outcome: _Outcome, sign: Any) -> bool:
    """Say whether an outcome is the given value or exception, or meets the given test."""
    if isinstance(sign, type) or outcome.error:
        return isinstance(sign, type) and isinstance(outcome.error, sign)
    try:
        if _is_judge(sign):
            return bool(sign(outcome.result))
        # Loosely, since the same mistake may round differently.
        return fault_in(outcome.result, sign, 1e-9) is None
    except Exception:  # a result that cannot even be compared is not that mistake
        return False
