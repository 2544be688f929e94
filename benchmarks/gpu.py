"""The CUDA backend beside PyTorch, JAX and CuPy. On a GPU, run: python -m benchmarks.gpu

Operands are on the device beforehand. A time is that of the call and of waiting for its result.
For a report that needs no checkout and no peer, run python -m pyadept.check_cuda.
"""

import argparse
import os
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import pyadept as ad
from benchmarks.inputs import DTYPES, gaussian, mixed_norms, sizes_between
from benchmarks.peers import Peer, installed_peers
from benchmarks.race import Result, Table, describe, print_summary
from pyadept.backends.cuda.runtime import gpu
from pyadept.check_cuda import TOLERANCE, error_in_eps, seconds_on_gpu

#: CuPy's exponential takes one matrix at a time, so its time for this many is scaled to the batch.
CUPY_SAMPLE = 50
#: How many results are compared with the CPU backend's.
CHECKED = 100
#: Drawing a whole operand would take longer than timing it, so a part is repeated this often.
REPEATS = 16


def gpu_peers() -> Iterator[Peer]:
    """Yield the installed libraries that can use the GPU. PyTorch and CuPy multiply by cuBLAS."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # or JAX takes most of the memory
    on_cpu = {peer.name: peer for peer in installed_peers()}
    if "PyTorch" in on_cpu:
        import torch

        if torch.cuda.is_available():
            yield on_cpu["PyTorch"]._replace(convert=partial(torch.as_tensor, device="cuda"))
    if "JAX" in on_cpu:
        import jax

        jax.config.update("jax_default_matmul_precision", "highest")  # true float32, like the rest
        if jax.default_backend() == "gpu":
            yield on_cpu["JAX"]
    if find_spec("cupy"):
        import cupy
        from cupyx.scipy.linalg import expm

        functions = {
            "matmul": cupy.matmul,
            "expm": lambda stack: [expm(a) for a in stack[:CUPY_SAMPLE]],
            "solve": cupy.linalg.solve,
        }
        yield Peer("CuPy", cupy.__version__, cupy.asarray, functions)


def race(table: Table, peers: list[Peer], operation: str, *operands: np.ndarray) -> None:
    """Add a row for a function of `pyadept.linalg`, after checking some of its results."""
    function = getattr(ad.linalg, operation)
    operands = tuple(np.tile(x, (REPEATS, 1, 1)) for x in operands)
    ours = [ad.asarray(x, device="cuda") for x in operands]
    result = function(*ours)
    expected = function(*(x[-CHECKED:] for x in operands))
    if not error_in_eps(result[-CHECKED:].to_device("cpu").numpy(), expected) <= TOLERANCE:
        raise RuntimeError(f"The GPU and the CPU disagree on {operation}, {describe(*operands)}.")

    times = {}
    for peer in peers:
        theirs = [*map(peer.convert, operands)]
        times[peer.name] = seconds_on_gpu(peer.functions[operation], theirs)
    if operation == "expm" and "CuPy" in times:
        times["CuPy"] *= max(1, len(operands[0]) / CUPY_SAMPLE)
    fastest = min(times, key=times.__getitem__)
    seconds = seconds_on_gpu(function, ours)
    traffic = (result.nbytes + sum(x.nbytes for x in operands)) / seconds
    row = Result(seconds, fastest, times[fastest])
    table.add(describe(*operands), row, f"{traffic / 1e9:.0f} GB/s")


def race_gradient(table: Table, sample: np.ndarray) -> None:
    """Add a row for the exponential of a PyTorch tensor, with its gradient."""
    import torch

    def gradient(expm: Callable[..., Any]) -> Any:
        return torch.autograd.grad(expm(a), a, weights)[0]

    a = torch.as_tensor(sample, device="cuda").repeat(REPEATS, 1, 1).requires_grad_()
    weights, functions = torch.randn_like(a), (ad.expm, torch.linalg.matrix_exp)
    ours, theirs = (gradient(f)[-CHECKED:].numpy(force=True) for f in functions)
    if not error_in_eps(ours, theirs) <= TOLERANCE:
        raise RuntimeError(f"The gradients disagree on {describe(a)}.")
    seconds, peer_seconds = (seconds_on_gpu(gradient, [f]) for f in functions)
    table.add(describe(a.numpy(force=True)), Result(seconds, "PyTorch", peer_seconds))


def main() -> None:
    """Print every table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=float, default=128, help="the size of each operand")
    nbytes = parser.parse_args().mib * 2**20 / REPEATS
    peers = list(gpu_peers())
    if not peers:
        raise SystemExit("Install PyTorch, JAX or CuPy with CUDA support, to compare with.")
    print(gpu().name, *(f"{peer.name} {peer.version}" for peer in peers), sep=", ")

    def stacks(sizes: list[int]) -> Iterator[tuple[int, int, str]]:
        for dtype in DTYPES:
            for n in sizes:
                yield max(1, int(nbytes // (n * n * np.dtype(dtype).itemsize))), n, dtype

    for title, target, sizes in [
        ("expm, n ≤ 16", 5, sorted({4, 8, *sizes_between(2, 16, extra=2)})),
        ("expm, n from 17 to 32", 2, sizes_between(17, 32)),
        ("expm, larger", None, [48, 256]),
    ]:
        table = Table(title, target)
        for count, n, dtype in stacks(sizes):
            race(table, peers, "expm", mixed_norms(count, n, dtype))

    for title, target, sizes in [
        ("matmul, n ≤ 8", 1, sizes_between(2, 8)),
        ("matmul, larger", None, [32, 1024]),
    ]:
        table = Table(title, target)
        for count, n, dtype in stacks(sizes):
            race(table, peers, "matmul", *gaussian((2, count, n, n), dtype))

    table = Table("solve")
    for count, n, dtype in stacks([4, 32]):
        a = gaussian((count, n, n), dtype) + 2 * n * np.eye(n, dtype=dtype)
        race(table, peers, "solve", a, gaussian((count, n, 1), dtype))

    if any(peer.name == "PyTorch" for peer in peers):
        table = Table("expm and its gradient on PyTorch tensors")
        for count, n, dtype in stacks([2, 4, 8, 16]):
            race_gradient(table, mixed_norms(max(1, count // 4), n, dtype))
    print_summary()


if __name__ == "__main__":
    main()
