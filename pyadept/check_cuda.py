"""Check and time the CUDA backend against the CPU's, and print a report for a bug tracker."""

import argparse
import os
import platform
import sys
import timeit
from collections.abc import Callable, Iterator, Sequence
from importlib import metadata
from typing import Any, NamedTuple

import numpy as np

from pyadept import linalg
from pyadept.backends.cpu import isa
from pyadept.backends.cpu.threads import get_num_threads
from pyadept.core.dtypes import KERNEL_DTYPES, Array, DType
from pyadept.ops.creation import asarray

#: The most that the GPU may differ from the CPU, in the units of `error_in_eps`.
TOLERANCE = 1000
PACKAGES = ("pyadept", "numpy", "cuda-core", "cuda-bindings", "torch")


class Case(NamedTuple):
    """A function, and how to make its operands from two stacks of normal random numbers."""

    name: str
    n: int
    function: Callable[..., Any]
    operands: Callable[[Array, Array], Sequence[Array]]


def _mixed_norms(a: Array, _: Array) -> list[Array]:
    """Return 1-norms from 0.01 to 30, which take every degree and some squarings."""
    scales = np.geomspace(30, 0.01, len(a)) / np.linalg.norm(a, 1, axis=(1, 2))
    return [a * scales[:, None, None]]


def _rate_matrices(a: Array, _: Array) -> list[Array]:
    rates = np.ceil(100 * abs(a))  # whole numbers, so that the rows sum to zero in every type
    return [rates - np.eye(a.shape[-1]) * rates.sum(-1, keepdims=True)]


def _one_overflow(a: Array, _: Array) -> list[Array]:
    triangles = np.triu(a.real)
    triangles[0, 0, 0] = 1000
    return [triangles]


def _well_conditioned(a: Array, b: Array) -> list[Array]:
    """Put the large entries on the antidiagonal, so that elimination has to pivot."""
    return [a + 4 * a.shape[-1] * np.eye(a.shape[-1])[::-1], b]


#: Between them these launch every kernel that computes. The sizes reach each shape of team.
CASES = [
    Case("a * b.mT + a", 4, lambda a, b: a * b.mT + a, lambda a, b: [a, b]),
    *(Case("matmul", n, linalg.matmul, lambda a, b: [a, b]) for n in (4, 16, 32, 70)),
    *(Case("expm", n, linalg.expm, _mixed_norms) for n in (2, 4, 6, 16, 32, 70)),
    *(Case("expm, rates", n, linalg.expm, _rate_matrices) for n in (6, 70)),
    Case("expm, overflow", 6, linalg.expm, _one_overflow),
    Case("expm_adjoint", 3, linalg.expm_adjoint, lambda a, b: [a, b]),
    *(Case("solve", n, linalg.solve, _well_conditioned) for n in (4, 32)),
]


def error_in_eps(result: Array, expected: Array) -> float:
    """Return the largest error in a stack, in machine epsilons of each matrix's largest entry.

    Infinities must match, and a NaN makes the error NaN.

    >>> error_in_eps(np.array([[[4 + 2.0**-49, np.inf]]]), np.array([[[4, np.inf]]]))
    2.0
    """
    errors = abs(np.subtract(result, expected, np.zeros_like(result), where=result != expected))
    largest = abs(expected).max((1, 2), where=np.isfinite(expected), initial=0, keepdims=True)
    return float((errors / largest).max() / np.finfo(expected.dtype).eps)


def seconds_on_gpu(function: Callable[..., Any], operands: Sequence[Any]) -> float:
    """Return the best time of a call and of waiting for the device. The first call may compile."""
    from pyadept.backends.cuda.runtime import synchronize

    def call() -> None:
        function(*operands)
        synchronize()

    return min(timeit.repeat(call, number=1, repeat=4))


def _software() -> Iterator[str]:
    yield f"Python {platform.python_version()} on {platform.platform()}"
    installed = (package for name in PACKAGES for package in metadata.distributions(name=name))
    yield ", ".join(dict.fromkeys(f"{package.name} {package.version}" for package in installed))
    yield f"CPU: {isa.NAME} kernels, threads: {get_num_threads()}"
    yield f"CUDA_VISIBLE_DEVICES: {os.environ.get('CUDA_VISIBLE_DEVICES', 'not set')}"


def _hardware() -> Iterator[str]:
    """Yield each fact as it is learnt, since the next may raise. So may the imports."""

    from pyadept.backends.cuda import compatibility, runtime

    yield f"Compiler: NVRTC {compatibility.compiler_version()}"
    device = runtime.gpu()
    yield f"Driver: for CUDA {compatibility.driver_version()}"
    yield f"GPU: {device.name}, {runtime.architecture()}, {runtime.memory_bytes() / 2**30:.1f} GiB"
    yield f"Multiprocessors: {device.properties.multiprocessor_count}"
    ratio = device.properties.single_to_double_precision_perf_ratio
    yield f"Peak float64 speed: 1/{ratio} of float32's"


def _measure(case: Case, dtype: DType, count: int) -> tuple[float, float, float]:
    """Return the error, and the seconds on the GPU and on the CPU."""
    real, imaginary = np.random.default_rng(0).standard_normal((2, 2, count, case.n, case.n))
    stacks = real + 1j * imaginary if dtype.kind == "c" else real
    on_cpu = [x.astype(dtype) for x in case.operands(*stacks)]
    on_gpu = [asarray(x, device="cuda") for x in on_cpu]
    result = case.function(*on_gpu).to_device("cpu").numpy()
    return (
        error_in_eps(result, case.function(*on_cpu)),
        seconds_on_gpu(case.function, on_gpu),
        min(timeit.repeat(lambda: case.function(*on_cpu), number=1, repeat=2)),
    )


def _check(case: Case, dtype: DType, mib: float) -> bool:
    """Print one row of the table, and return whether it passed."""
    count = max(1, int(mib * 2**20 / (case.n**2 * dtype.itemsize)))
    # The label goes out first, so that a crash or a hang shows where it happened.
    print(f"{case.name:<15}{dtype!s:<11}{case.n:>3}{count:>9}", end="", flush=True)
    try:
        error, gpu_seconds, cpu_seconds = _measure(case, dtype, count)
    except Exception as failure:  # the other rows may still tell something
        print(f"  FAILED {type(failure).__name__}: {failure}")
        return False
    passed = error <= TOLERANCE
    times = f"{1e3 * gpu_seconds:10.3f}{1e3 * cpu_seconds:10.3f}{cpu_seconds / gpu_seconds:9.1f}"
    print(f"{error:>9.3g}{times}  {'ok' if passed else 'FAILED'}")
    return passed


def main(arguments: Sequence[str] | None = None) -> int:
    """Print the report. Return 0 if all is well, 1 if a check failed, and 2 if none could run."""
    types = [*map(str, KERNEL_DTYPES)]
    parser = argparse.ArgumentParser("python -m pyadept.check_cuda", description=__doc__)
    parser.add_argument("--mib", type=float, default=16, help="the size of each operand (16)")
    parser.add_argument("--dtype", nargs="+", choices=types, default=types, help="(all four)")
    options = parser.parse_args(arguments)

    print(*_software(), sep="\n")
    try:
        for line in _hardware():
            print(line)
    except Exception as failure:
        print(f"\nNothing was checked. {type(failure).__name__}: {failure}")
        return 2

    print(f"\nError: the difference from the CPU in machine epsilons; up to {TOLERANCE} passes.")
    print("Times leave out compiling and transfers.\n")
    print("Function       Type         n    Batch    Error    GPU ms    CPU ms  CPU/GPU")
    passed = [_check(case, np.dtype(name), options.mib) for name in options.dtype for case in CASES]
    print(f"\n{sum(passed)} of {len(passed)} checks passed.")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
