"""sqrtm, logm and fractional_matrix_power: on batches, on single matrices, and in memory."""

import sys
import tracemalloc
import warnings
from functools import partial

import numpy as np
import scipy.linalg

import pyadept as ad
from benchmarks.inputs import DTYPES, gaussian, large_batch, markov_generators, rng
from benchmarks.peers import installed_peers
from benchmarks.race import Result, Table, describe, take_turns
from tests.logarithms import errors_beside_scipy, orthogonal

POWER = 1 / 3

#: For each function and range of sizes, the speed to reach over the fastest peer.
TARGETS = {
    "sqrtm": {(2, 4): 8, (5, 16): 8, (17, 64): 4},
    "logm": {(2, 4): 500, (5, 16): 100, (17, 64): 15},
    "fractional_matrix_power": {(2, 4): 500, (5, 16): 100, (17, 64): 15},
}


def exponentials(count: int, n: int, dtype: str) -> np.ndarray:
    """Return exponentials of Gaussian matrices whose eigenvalues fill the unit disc."""
    return ad.expm(gaussian((count, n, n), dtype) / n**0.5)


def covariances(count: int, n: int, dtype: str, samples: float = 2) -> np.ndarray:
    """Return sample covariances from `samples`·n observations."""
    x = gaussian((count, n, int(samples * n)), dtype)
    return x @ x.mT.conj()


def transitions(count: int, n: int, dtype: str) -> np.ndarray:
    """Return the transition matrices of Markov chains."""
    return ad.expm(markov_generators(count, n, dtype))


def rotations(count: int, n: int, dtype: str) -> np.ndarray:
    """Return uniformly random rotations, or unitary matrices."""
    return orthogonal(rng, n, dtype, (count,)).astype(dtype)


def _race(name: str, a: np.ndarray) -> Result:
    """Time our whole stack. The peers loop over theirs, so a sample gives their time."""
    p = [POWER] if name == "fractional_matrix_power" else []
    ours = partial(getattr(ad.linalg, name), a, *p)
    sample = a[: max(len(a) // 10, 1) if name == "sqrtm" else 12]
    _check(name, sample, ours()[: len(sample)])
    peers = {
        peer.name: partial(peer.functions[name], peer.convert(sample), *p)
        for peer in installed_peers()
        if name in peer.functions
    }
    with warnings.catch_warnings(action="ignore"):  # SciPy warns of residuals in single precision
        result = take_turns(ours, peers)
    return result._replace(peer_seconds=result.peer_seconds * len(a) / len(sample))


def _check(name: str, a: np.ndarray, value: np.ndarray) -> None:
    """Undo the function. At zero and on the negative axis, SciPy's own value can be far off."""
    if name == "logm":
        back = scipy.linalg.expm(value)
    else:
        back = np.linalg.matrix_power(value, 2 if name == "sqrtm" else round(1 / POWER))
    np.testing.assert_allclose(back, a, atol=np.finfo(a.dtype).eps ** 0.5 * abs(a).max())


def large_batches() -> None:
    """Each type takes one size from the range, and one the range's upper end. Families rotate."""
    families = [exponentials, covariances, transitions]
    for name, targets in TARGETS.items():
        for (low, high), target in targets.items():
            table = Table(f"{name}, large batch, n = {low}–{high}", target)
            for dtype in DTYPES:
                n = high if dtype == "float64" else int(rng.integers(low, high + 1))
                families = families[1:] + families[:1]
                a = families[0](large_batch(n), n, dtype)
                table.add(describe(a), _race(name, a), families[0].__name__)


def hard_batches() -> None:
    """Eigenvalues near the negative axis, on it, and at zero."""
    table = Table("logm of uniformly random rotations", 300)
    for dtype in DTYPES[:2]:
        a = rotations(50_000, 3, dtype)
        table.add(describe(a), _race("logm", a))
    axes = gaussian((10_000, 3, 1), "float64")
    a = 2 * axes * axes.mT / (axes.mT @ axes) - np.eye(3)
    Table("logm of half turns").add(describe(a), _race("logm", a))

    for (low, high), sizes in {(5, 16): (6, 16), (17, 64): (37,)}.items():
        table = Table(f"sqrtm, hard batches, n = {low}–{high}", TARGETS["sqrtm"][low, high])
        for n in sizes:
            count = large_batch(n) // 4
            real, other = (gaussian((count, n, n), dtype) for dtype in ("float64", "complex128"))
            families = {
                "rotations": rotations(count, n, "float64"),
                "singular covariances": covariances(count, n, "float64", samples=0.5),
                "complex Gaussian": other,
                "indefinite Hermitian": other + other.mT.conj(),
                "negative eigenvalues": real + 0j,
            }
            for family, a in families.items():
                table.add(f"{describe(a)} {family}", _race("sqrtm", a))


def single_matrices() -> None:
    """One matrix a call."""
    table = Table("sqrtm, logm and powers of one matrix", 1)
    for name in TARGETS:
        for low, high in ((2, 17), (256, 420)):
            a = exponentials(1, int(rng.integers(low, high)), "float64")
            table.add(describe(a[0]), _race(name, a), name)


def memory() -> None:
    """Print the peak memory beyond the result, for two lengths of batch."""
    print("\nmemory beyond the result, for 3×3 rotations")
    for name in TARGETS:
        extras = []
        for count in (100_000, 400_000):
            a = rotations(count, 3, "float64")
            tracemalloc.start()
            result = getattr(ad.linalg, name)(a, *[POWER] * name.endswith("power"))
            extra = tracemalloc.get_traced_memory()[1] - result.nbytes
            tracemalloc.stop()
            extras.append(f"{extra / 1000:.0f} kB for {count:,}")
        print(f"  {name:<38} {', '.join(extras)}")


def accuracy() -> None:
    """Print the errors beside SciPy's, in unit roundoffs, as docs/logarithm.md has them."""
    for dtypes in (DTYPES[1::2], DTYPES[0::2]):
        columns = [errors_beside_scipy(name, dtypes, (3, 4, 5, 6, 8)) for name in TARGETS]
        print(f"\n| {' and '.join(dtypes)} | {' | '.join(TARGETS)} |\n" + "|---" * 4 + "|")
        for family in dict.fromkeys(row.family for row in columns[0]):
            errors = np.array([[x[1:] for x in rows if x.family == family] for rows in columns])
            means = np.exp(np.log(errors).mean(axis=1))
            print(f"| {family} |", *(f"{ours:.2g} / {theirs:.2g} |" for ours, theirs in means))
        ratios = np.array([[x.ours / x.scipy for x in rows] for rows in columns])
        print("| mean ratio |", *(f"{x:.2g} |" for x in np.exp(np.log(ratios).mean(axis=1))))
        print(f"| over 16×, of {ratios.shape[1]} |", *(f"{x} |" for x in (ratios > 16).sum(axis=1)))


def main() -> None:
    """Run the timings. `python -m benchmarks.logarithm accuracy` prints the errors instead."""
    large_batches()
    hard_batches()
    single_matrices()
    memory()


if __name__ == "__main__":
    accuracy() if sys.argv[1:] == ["accuracy"] else main()
