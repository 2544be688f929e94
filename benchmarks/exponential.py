"""expm on batches and on single matrices."""

from functools import partial

import numpy as np

import pyadept as ad
from benchmarks.inputs import (
    DTYPES,
    codon_model,
    large_batch,
    mixed_norms,
    norm_four,
    sizes_between,
    sparse_generators,
)
from benchmarks.peers import installed_peers
from benchmarks.race import Table, describe, race, race_calls

BATCH_TARGETS = {(2, 4): 25, (5, 8): 20, (9, 16): 12, (17, 24): 10, (25, 64): 4, (65, 255): 2}
SPARSE_TARGETS = {(5, 5): 8, (6, 16): 4, (17, 64): 2}


def batches() -> None:
    """Large batches with mixed norms."""
    for (low, high), target in BATCH_TARGETS.items():
        table = Table(f"expm, large batch, n = {low}–{high}", target)
        for dtype in DTYPES:
            for n in sizes_between(low, high):
                a = mixed_norms(large_batch(n), n, dtype)
                result = race("expm", a)
                table.add(describe(a), result, f"{result.seconds / len(a) * 1e9:.1f} ns a matrix")


def sparse_batches() -> None:
    """Large batches of chains, whose far entries need the most extra work."""
    for (low, high), target in SPARSE_TARGETS.items():
        sizes = f"{low}–{high}" if low < high else low
        table = Table(f"expm, large batch of sparse generators, n = {sizes}", target)
        for dtype in ("float32", "float64"):
            for n in sizes_between(low, high):
                a = sparse_generators(large_batch(n), n, dtype)
                table.add(describe(a), race("expm", a))


def codons() -> None:
    """One codon model on many branches. The peers get the stack t·a ready made."""
    table = Table("expm(a, t), a 61-state codon model at 500 times")
    for dtype in ("float32", "float64"):
        a, t = codon_model().astype(dtype), np.geomspace(1e-3, 3, 500, dtype=dtype)
        peers = {
            peer.name: partial(peer.functions["expm"], peer.convert(t[:, None, None] * a))
            for peer in installed_peers()
        }
        table.add(describe(a), race_calls(partial(ad.expm, a, t), peers))


def single_matrices() -> None:
    """One matrix a call."""
    for (low, high), target in {(2, 8): 3, (9, 64): 2, (256, 499): 1.5, (500, 1000): 1.8}.items():
        table = Table(f"expm, one matrix, n = {low}–{high}", target)
        for dtype in DTYPES:
            for n in sizes_between(low, high, extra=1 if high <= 64 else 0):
                a = norm_four(n, dtype)
                table.add(describe(a), race("expm", a))


def structured_matrices() -> None:
    """One large matrix whose products need only be computed in part."""
    table = Table("expm, one triangular or Hermitian matrix, n = 700", 1.8)
    for dtype in DTYPES:
        a = norm_four(700, dtype)
        for name, matrix in {"triangular": np.triu(a), "Hermitian": a + a.T.conj()}.items():
            table.add(f"{describe(a)} {name}", race("expm", matrix))


def main() -> None:
    """Run all of the above."""
    batches()
    single_matrices()
    structured_matrices()
    sparse_batches()
    codons()
