"""Chooses between lanes, rows and BLAS for a kernel on square matrices, by a model of its cost."""

import math
from typing import NamedTuple

from pyadept.backends.cpu.blas import find_gemm
from pyadept.backends.cpu.routine import Operand
from pyadept.backends.cpu.threads import get_num_threads

#: Our own tiles take every matrix up to here, so that its bits never depend on its batch.
ALWAYS_IN_TILES = 64

#: In a batch that keeps every thread busy, they take matrices up to here. Then BLAS wins.
MAX_IN_TILES = 256

#: Past this size a workspace in lanes no longer fits the first cache, and is this much slower.
MAX_IN_FIRST_CACHE, CACHE_PENALTY = 12, 1.25

#: A step is one operation on a Pack, such as a multiply-add.
STEPS_PER_NANOSECOND = 7


class CostModel(NamedTuple):
    """A rough count of a kernel's work on one matrix. It only ranks layouts and cuts ranges."""

    products: float
    #: Passes over the matrix that are no products, such as sums and norms.
    other_steps: float
    #: The nanoseconds that do not depend on the size.
    overhead_in_lanes: float
    overhead_in_rows: float
    #: Past this size a block of lanes outgrows the cache, however much padding rows would need.
    max_in_lanes: int
    #: How many blocks' worth of lanes a batch leaves empty, if not just the end of the last block.
    wasted_blocks: int = 0

    def nanoseconds(self, a: Operand, in_lanes: bool) -> float:
        """Estimate the time of one matrix."""
        n = a.indexer.shape[-1]
        packs = a.planes * n * (n / a.lanes if in_lanes else math.ceil(n / a.lanes))
        steps = packs * (self.products * n * a.planes + self.other_steps)
        overhead = self.overhead_in_lanes if in_lanes else self.overhead_in_rows
        return steps / STEPS_PER_NANOSECOND + overhead

    def choose_kernel(self, a: Operand, count: int) -> str:
        """Return "lanes", "rows" or "blas" for a batch of `count` matrices."""
        n, n_empty = a.indexer.shape[-1], self.wasted_blocks * a.lanes or -count % a.lanes
        in_lanes = self.nanoseconds(a, True) * (count + n_empty)
        if n > MAX_IN_FIRST_CACHE:
            in_lanes *= CACHE_PENALTY
        if n <= self.max_in_lanes and count > 1 and in_lanes < self.nanoseconds(a, False) * count:
            return "lanes"
        if n <= ALWAYS_IN_TILES or (n <= MAX_IN_TILES and count >= get_num_threads()):
            return "rows"
        return "blas" if find_gemm(a.dtype) else "rows"
