"""The cost of a call itself: ragged lengths, lengths not seen before, and one tiny matrix."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import scipy.linalg

import pyadept as ad
from benchmarks.inputs import gaussian, norm_four
from benchmarks.race import Result, Table, describe, race_calls
from benchmarks.timing import format_seconds

N_LENGTHS = 1400


def _ragged(core: tuple[int, ...], step: int = 1) -> list[np.ndarray]:
    """Return one array for every `step`-th length, in a shuffled order."""
    lengths = np.random.default_rng(0).permutation(np.arange(1, N_LENGTHS + 1, step))
    return [gaussian((length, *core), "float64") for length in lengths]


def _for_each(function: Callable[[Any], Any], arrays: Sequence[Any]) -> Any:
    for array in arrays:
        result = function(array)
    return result


def _race_loops(ours: Callable[[Any], Any], peers: dict[str, Any], arrays: Sequence[Any]) -> Result:
    """Time a loop over the arrays. Each peer is a function and its conversion of an ndarray."""
    loops = {
        name: partial(_for_each, function, [*map(convert, arrays)])
        for name, (function, convert) in peers.items()
    }
    return race_calls(partial(_for_each, ours, arrays), loops)


def first_calls() -> None:
    """Each length comes once. The few that begin a class of lengths are planned in Python."""
    print("\nThe first call on a new length, from 9 to 200 (target 5 µs)")
    matrix = gaussian((3, 3), "float32")  # a type for which nothing has been prepared yet
    jobs: dict[str, tuple[Callable[[Any], Any], tuple[int, ...]]] = {
        "(k,3) @ (3,3)": (lambda a: ad.matmul(a, matrix), (3,)),
        "(k,3,3) @ (3,3)": (lambda a: ad.matmul(a, matrix), (3, 3)),
        "expm of (k,2,2)": (ad.expm, (2, 2)),
        "det of (k,3,3)": (ad.linalg.det, (3, 3)),
    }
    for label, (function, core) in jobs.items():
        times = []
        for a in [gaussian((length, *core), "float32") for length in range(9, 201)]:
            start = time.perf_counter()
            function(a)
            times.append(time.perf_counter() - start)
        median, mean = statistics.median(times), statistics.mean(times)
        print(f"  {label:<38} {format_seconds(median):>9}   mean {format_seconds(mean)}")


def ragged_products() -> None:
    """JAX is left out, since it compiles anew for each length."""
    matrix = gaussian((3, 3), "float64")
    peers: dict[str, Any] = {"NumPy": (lambda a: np.matmul(a, matrix), np.asarray)}
    if find_spec("torch"):
        import torch

        tensor = torch.from_numpy(matrix)
        peers["PyTorch"] = lambda a: torch.matmul(a, tensor), torch.from_numpy
    for shape, core, target in ("(k,3)", (3,), 0.7), ("(k,3,3)", (3, 3), 3):
        table = Table(f"{shape} @ (3,3), a loop over {N_LENGTHS:,} lengths", target)
        table.add("float64", _race_loops(lambda a: ad.matmul(a, matrix), peers, _ragged(core)))


def ragged_functions() -> None:
    """Other functions, on every 13th length."""
    table = Table("Other functions, a loop over lengths, against NumPy and SciPy")
    matrix, stacks = norm_four(3, "float64"), _ragged((3, 3), 13)
    pairs = {
        "inv of (k,3,3)": (ad.linalg.inv, np.linalg.inv, stacks),
        "eigvalsh of (k,3,3)": (ad.linalg.eigvalsh, np.linalg.eigvalsh, stacks),
        "expm of (k,3,3)": (ad.expm, scipy.linalg.expm, stacks[:20]),
        "expm at k times": (
            partial(ad.expm, matrix),
            lambda t: scipy.linalg.expm(t[:, None, None] * matrix),
            _ragged((), 13)[:20],
        ),
        "solve for (3,k)": (
            partial(ad.linalg.solve, matrix),
            partial(np.linalg.solve, matrix),
            [points.T for points in _ragged((3,), 13)],
        ),
    }
    for label, (ours, theirs, arrays) in pairs.items():
        table.add(label, _race_loops(ours, {"NumPy/SciPy": (theirs, np.asarray)}, arrays))


def tiny_calls() -> None:
    """One small matrix a call."""
    pairs = [[gaussian((n, n), "float64") for _ in range(2)] for n in (2, 3, 6)]
    table = Table("matmul, one tiny product of Tensors, against NumPy", 0.7)
    for pair in pairs:
        ours = partial(ad.matmul, *map(ad.asarray, pair))
        table.add(describe(*pair), race_calls(ours, {"NumPy": partial(np.matmul, *pair)}))
    if find_spec("torch"):
        import torch

        table = Table("matmul, one tiny product of PyTorch tensors, against PyTorch", 0.33)
        for pair in pairs:
            ours, theirs = (
                partial(matmul, *map(torch.from_numpy, pair))
                for matmul in (ad.matmul, torch.matmul)
            )
            table.add(describe(*pair), race_calls(ours, {"PyTorch": theirs}))


def main() -> None:
    """Run all of the above."""
    first_calls()
    ragged_products()
    ragged_functions()
    tiny_calls()
