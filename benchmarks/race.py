"""Running one job through pyadept and every peer, and printing a row of the table."""

import csv
import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import pyadept as ad
from benchmarks.peers import installed_peers
from benchmarks.timing import best_seconds, format_seconds

N_TURNS = 3

#: Where the documentation reads its measurements from.
FIGURES = Path(__file__).parent.parent / "docs" / "data"


class Result(NamedTuple):
    """Our time beside the fastest peer's."""

    seconds: float
    peer: str
    peer_seconds: float

    @property
    def ratio(self) -> float:
        """How many times faster pyadept is."""
        return self.peer_seconds / self.seconds


def race_calls(ours: Callable[[], Any], peers: Mapping[str, Callable[[], Any]]) -> Result:
    """Time calls that compute the same thing, after checking that ours agrees with the first."""
    _check_agreement(ours(), next(iter(peers.values()))())
    return take_turns(ours, peers)


def take_turns(ours: Callable[[], Any], peers: Mapping[str, Callable[[], Any]]) -> Result:
    """Time ours and the fastest peer in turns, since the machine drifts. Return the median turn."""
    times = {name: best_seconds(call) for name, call in peers.items()}
    fastest = min(times, key=times.__getitem__)
    turns = [Result(best_seconds(ours), fastest, times[fastest])]
    while len(turns) < N_TURNS:
        peer_seconds = best_seconds(peers[fastest])
        turns.append(Result(best_seconds(ours), fastest, peer_seconds))
    return sorted(turns, key=lambda turn: turn.ratio)[N_TURNS // 2]


def race(
    operation: str,
    *operands: np.ndarray,
    convert: Callable[[np.ndarray], Any] = np.asarray,
    only: str | None = None,
) -> Result:
    """Time a function of `pyadept.linalg` beside every peer, or `only` one.

    `convert` gives our operands another kind.
    """
    peers = {
        peer.name: partial(peer.functions[operation], *map(peer.convert, operands))
        for peer in installed_peers()
        if only in (None, peer.name)
    }
    return race_calls(partial(getattr(ad.linalg, operation), *map(convert, operands)), peers)


def _check_agreement(ours: Any, theirs: Any) -> None:
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    tolerance = math.sqrt(np.finfo(ours.dtype).eps) * 10
    if not abs(ours - theirs).max() <= tolerance * abs(theirs).max():
        raise RuntimeError("pyadept and the first peer disagree.")


class Table:
    """Prints each row as it is measured, and keeps the ratios for the summary."""

    def __init__(self, title: str, target: float | None = None) -> None:
        self.title, self.target = title, target
        self.labels: list[str] = []
        self.ratios: list[float] = []
        self.misses = 0
        print(f"\n{title}" + (f" (target {target:g}×)" if target else ""), flush=True)
        TABLES.append(self)

    def add(self, label: str, result: Result, note: str = "", excused: bool = False) -> None:
        """Print a row. `excused` says that it meets the target's other condition."""
        missed = self.target is not None and result.ratio < self.target and not excused
        self.labels.append(label)
        self.ratios.append(result.ratio)
        self.misses += missed
        print(
            f"  {label:<38} {format_seconds(result.seconds):>9}   {result.peer:<11} "
            f"{format_seconds(result.peer_seconds):>9} {result.ratio:7.2f}×"
            f"{' MISS' if missed else '     '}  {note}".rstrip(),
            flush=True,
        )


TABLES: list[Table] = []


def print_summary() -> None:
    """Print one Markdown row for each table."""
    if TABLES:
        print("\n| Work | Target | Least | Geometric mean | Most | Misses |")
        print("|---" * 6 + "|")
    for table in TABLES:
        ratios = table.ratios
        figures = (min(ratios), statistics.geometric_mean(ratios), max(ratios))
        target = f"{table.target:g}×" if table.target else ""
        cells = " | ".join(f"{figure:.3g}×" for figure in figures)
        print(f"| {table.title} | {target} | {cells} | {table.misses} of {len(ratios)} |")


def save_rows(suite: str, tables: Sequence[Table]) -> None:
    """Write one suite's rows as a CSV file, from which the performance page is drawn."""
    with (FIGURES / f"speed-{suite}.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["work", "case", "ratio"])
        for table in tables:
            for label, ratio in zip(table.labels, table.ratios, strict=True):
                writer.writerow([table.title, label, f"{ratio:.3g}"])


def describe(*operands: np.ndarray) -> str:
    """Return a row's label, such as "float64 100×3×3"."""
    shapes = dict.fromkeys("×".join(map(str, x.shape)) for x in operands)
    return f"{operands[0].dtype} {', '.join(shapes)}"
