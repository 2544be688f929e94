"""Determinants, Cholesky factors, eigenvectors, singular vectors and least squares."""

from functools import partial
from itertools import product

import numpy as np

import pyadept as ad
from benchmarks.checks import check
from benchmarks.inputs import DTYPES, gaussian, large_batch, rng
from benchmarks.peers import PYADEPT, installed_peers
from benchmarks.race import Result, Table, describe, race_calls, take_turns
from benchmarks.timing import best_seconds

TRIANGULAR, JACOBI = ("det", "slogdet", "cholesky", "cho_solve"), ("eigh", "svd", "lstsq")
OTHERS = ("qr", "eig", "inv", "pinv", "matrix_power")

#: The functions, the least and the greatest n, and the target.
BATCHES = [
    (TRIANGULAR, 2, 8, 4),
    (TRIANGULAR, 9, 64, 2),
    (TRIANGULAR, 65, 300, 1),
    (JACOBI, 2, 4, 8),
    (JACOBI, 5, 8, 4),
    (JACOBI, 9, 100, 1),
    (OTHERS, 2, 100, 1),
]

#: SciPy runs these in a Python loop, which is never the fastest way for a batch.
LOOPED_IN_SCIPY = ("cho_solve", "lstsq")


def operands(name: str, batch: tuple[int, ...], n: int, dtype: str) -> tuple[np.ndarray, ...]:
    """Return well-conditioned input whose determinant stays in range. A fit has 2n rows."""
    if name == "lstsq":
        return gaussian((*batch, 2 * n, n), dtype), gaussian((*batch, 2 * n, 1), dtype)
    a = gaussian((*batch, n, n), dtype)
    if name in ("det", "slogdet", "inv", "matrix_power"):
        return (np.linalg.qr(a).Q,)
    if name in ("cholesky", "cho_solve", "eigh"):
        a = a @ a.mT.conj() / n + np.eye(n, dtype=dtype)
    if name == "cho_solve":
        return np.linalg.cholesky(a), gaussian((*batch, n, 1), dtype)
    return (a,)


def race_checked(name: str, *arrays: np.ndarray) -> Result:
    """Time a function beside every peer for a batch, and beside NumPy/SciPy for one matrix."""
    ours = partial(PYADEPT.functions[name], *arrays)
    check(name, arrays, ours())
    peers = installed_peers()
    if arrays[0].ndim == 2:
        peers = peers[:1]
    elif name in LOOPED_IN_SCIPY:
        peers = peers[1:] or peers
    calls = {peer.name: partial(peer.functions[name], *map(peer.convert, arrays)) for peer in peers}
    return take_turns(ours, calls)


def small_determinants() -> None:
    """JAX has closed formulas here, so set both beside the time to read the matrices."""
    table = Table("det, large batch, n = 2 and 3", 4)
    for n, dtype in product((2, 3), DTYPES):
        (a,) = operands("det", (large_batch(n),), n, dtype)
        result = race_checked("det", a)
        reading = best_seconds(a.view(a.real.dtype).max) / ad.get_num_threads()
        of_memory = reading / result.seconds
        table.add(describe(a), result, f"{of_memory:.0%} of memory speed", of_memory >= 1 / 1.2)


def main() -> None:
    """Each function takes the upper end of each range in one type, and drawn sizes in two more."""
    for names, low, high, target in BATCHES:
        table = Table(f"{', '.join(names)}, large batch, n = {low}–{high}", target)
        for name in names:
            drawn = np.exp(rng.uniform(np.log(low), np.log(high), 2)).round().astype(int).tolist()
            for n, dtype in zip([*drawn, high], rng.permutation(DTYPES), strict=False):
                count = large_batch(n) // (1 if names == TRIANGULAR else 2)
                arrays = operands(name, (count,), n, str(dtype))
                table.add(f"{name} {describe(arrays[0])}", race_checked(name, *arrays))

    small_determinants()
    table = Table("factorizations, one matrix, n = 2–8, against NumPy", 1)
    for name in (*TRIANGULAR, *JACOBI, *OTHERS):
        arrays = operands(name, (), int(rng.integers(2, 9)), str(rng.choice(DTYPES)))
        table.add(f"{name} {describe(arrays[0])}", race_checked(name, *arrays))
    a = gaussian((4, 4), "float64")
    ours, theirs = (partial(library.linalg.matrix_norm, a) for library in (ad, np))
    table.add(f"matrix_norm {describe(a)}", race_calls(ours, {"NumPy/SciPy": theirs}))


if __name__ == "__main__":
    main()
