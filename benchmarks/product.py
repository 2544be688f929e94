"""matmul on batches and on single products."""

from benchmarks.inputs import DTYPES, gaussian, large_batch, sizes_between
from benchmarks.race import Table, describe, race
from benchmarks.timing import peak_flops, streaming_seconds


def square_batches() -> None:
    """Large batches, with the share of the machine's limits that we reach."""
    for (low, high), target in {(2, 4): 3, (5, 64): 1.5, (65, 256): 1}.items():
        table = Table(f"matmul, large batch, n = {low}–{high}", target)
        for dtype in DTYPES:
            for n in sizes_between(low, high, extra=2):
                a, b = (gaussian((large_batch(n), n, n), dtype) for _ in range(2))
                result = race("matmul", a, b)
                of_memory = streaming_seconds(a, b) / result.seconds
                flops = (8 if "complex" in dtype else 2) * a.size * n / result.seconds
                note = (
                    f"{of_memory:.0%} of memory speed, {flops / peak_flops(dtype):.0%} of BLAS peak"
                )
                table.add(describe(a), result, note, excused=of_memory >= 1 / 1.2)


def other_batches() -> None:
    """Layouts and shapes that have no target of their own."""
    table = Table("matmul, transposed, shared, rectangular, matrix-vector")
    for dtype in DTYPES:
        for n in (3, *sizes_between(8, 48, extra=0)):
            a, b = (gaussian((large_batch(n), n, n), dtype) for _ in range(2))
            variants = {
                "transposed": b.mT,
                "shared": b[0],
                "narrow": b[..., : n // 2 + 1].copy(),
                "vectors": b[..., :1].copy(),
            }
            for name, right in variants.items():
                table.add(f"{describe(a)} {name}", race("matmul", a, right))


def single_products() -> None:
    """One product a call, beside NumPy."""
    for title, target, sizes in (("tiny", 0.5, (2, 4, 7)), ("large", 0.95, (300, 1000))):
        table = Table(f"matmul, one {title} product, against NumPy", target)
        for dtype in DTYPES:
            for n in sizes:
                a, b = (gaussian((n, n), dtype) for _ in range(2))
                table.add(describe(a), race("matmul", a, b, only="NumPy/SciPy"))


def main() -> None:
    """Run all of the above."""
    square_batches()
    other_batches()
    single_products()
