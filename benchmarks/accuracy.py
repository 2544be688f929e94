"""Each library's error on the hard matrices, and on the smallest entries of drawn ones.

It needs the `test` dependency group. The figures go to CSV files, which the documentation shows.
"""

import csv
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

from benchmarks.peers import PYADEPT, Peer, installed_peers
from benchmarks.race import FIGURES
from tests import entrywise
from tests.oracles import HARD_CASES, HardCase, error_in_roundoffs

PRECISIONS = ("float32", "float64")

#: A function's name, its operands, and how much of its bound a result uses.
Trial = tuple[str, tuple[np.ndarray, ...], Callable[[np.ndarray], float]]


def error(library: Peer, case: HardCase) -> float:
    """Return the relative error in unit roundoffs: at least one half, and infinity for NaN."""
    with warnings.catch_warnings(action="ignore"):
        result = library.functions["expm"](library.convert(case.a))
        measured = error_in_roundoffs(np.asarray(result, case.a.dtype), case.expected)
    return max(measured, 0.5)


def hard_cases(libraries: list[Peer]) -> None:
    """Print a summary, and write every error."""
    errors = {x.name: [error(x, case) for case in HARD_CASES] for x in libraries}
    tolerances = np.array([case.tolerance for case in HARD_CASES])
    for name, own in errors.items():
        print(f"  {name:<12} within tolerance on {sum(own <= tolerances)} of {len(own)}")
    ours, *theirs = errors.values()
    ratios = np.array(ours) / np.min(theirs, axis=0)
    print(
        f"  our error over the best peer's: median {np.median(ratios):.2f}, worst {max(ratios):.0f}"
    )

    with (FIGURES / "accuracy.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["case", "kind", "tolerance", *errors])
        for case, *row in zip(HARD_CASES, *errors.values(), strict=True):
            writer.writerow([case.name, case.kind, case.tolerance, *(f"{x:.3g}" for x in row)])


def exponentials(rng: np.random.Generator) -> Iterator[Trial]:
    """Every family, at times from 1e-9 to 6."""
    times = (1e-9, 1e-4, 0.02, 0.7, 6)
    for family, precision, n, t in product(entrywise.FAMILIES, PRECISIONS, (3, 6, 12, 26), times):
        a = entrywise.draw(family, rng, n, t, precision)
        yield "expm", (a,), partial(entrywise.share_of_bound, a=a)


def long_times(rng: np.random.Generator) -> Iterator[Trial]:
    """Generators, at times from 50 to 1e19."""
    times = (50, 1e4, 1e8, 1e13, 1e19)
    for family, precision, n, t in product(entrywise.GENERATORS, PRECISIONS, (3, 6, 12, 26), times):
        a = entrywise.draw(family, rng, n, t, precision)
        yield "expm", (a,), partial(entrywise.share_of_generator_bound, a=a)


def derivatives(rng: np.random.Generator) -> Iterator[Trial]:
    """Every family, towards one entry."""
    times = (1e-9, 1e-4, 0.02, 0.7, 6)
    for family, precision, n, t in product(entrywise.FAMILIES, PRECISIONS, (3, 6, 12), times):
        a = entrywise.draw(family, rng, n, t, precision)
        e = np.zeros_like(a)
        e[tuple(rng.integers(n, size=2))] = 1
        yield "expm_frechet", (a, e), partial(entrywise.share_of_derivative_bound, a=a, e=e)


def share_used(library: Peer, trial: Trial) -> float:
    """Return how much of its bound the library's worst entry uses."""
    name, operands, measure = trial
    with warnings.catch_warnings(action="ignore"):
        result = library.functions[name](*map(library.convert, operands))
        return measure(np.asarray(result if name == "expm" else result[1], operands[0].dtype))


def small_entries(libraries: list[Peer]) -> None:
    """Count the matrices that each library gets right in every entry."""
    groups = {
        "Exponentials, times 1e-9 to 6": exponentials,
        "Generators, times 50 to 1e19": long_times,
        "Derivatives": derivatives,
    }
    with (FIGURES / "entries.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["group", "cases", "our worst share", *(x.name for x in libraries)])
        for title, trials in groups.items():
            drawn = trials(np.random.default_rng(0))
            shares = np.array([[share_used(x, trial) for x in libraries] for trial in drawn])
            row = [title, len(shares), f"{shares[:, 0].max():.2f}", *(shares <= 1).sum(axis=0)]
            print(" ", *row, sep="  ")
            writer.writerow(row)


def main() -> None:
    """Run both comparisons."""
    libraries = [PYADEPT, *installed_peers()]
    hard_cases(libraries)
    small_entries(libraries)
