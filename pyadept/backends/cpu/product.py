"""Chooses the kernel for a matrix product."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from pyadept.backends.cpu.formulas import TASKS_PER_THREAD, side_by_side
from pyadept.backends.cpu.isa import matmul
from pyadept.backends.cpu.routine import Operand, Routine, batch_of, kernel_arguments, through_numpy
from pyadept.backends.cpu.shuffles import prepare_shuffles
from pyadept.backends.cpu.staging import Chunk, chunks_of, cuts_for
from pyadept.backends.cpu.threads import get_num_threads
from pyadept.core.dtypes import KERNEL_DTYPES, Array

#: Past this many real multiplications, a product is worth BLAS's threads, unless the batch is
#: long enough to keep ours busy.
MAX_WORK_ALONE = 100**3

#: The tiles run down all of B for every few rows of A, so both have to stay in the cache.
MAX_TILED_ENTRIES, MAX_TILED_BYTES = 256**2, 640 * 1024

#: With narrower registers than AVX-512's, BLAS is faster once all matrices are this large. On two
#: Zen 3 cores the tiles reached 0.7 to 0.9 of its speed there.
MIN_BYTES_FOR_BLAS = 128 * 1024

#: NumPy gets this many multiplications at a time, or one product, so that Ctrl-C is prompt.
WORK_PER_CALL = 1 << 25


def prepare_matmul(operands: Sequence[Operand]) -> Routine:
    """Prepare a·b. Our kernels take small products, and NumPy large ones and other types."""
    if library := library_for(operands):
        return through_numpy(library, operands, _multiply_in_chunks)
    if shuffles := prepare_shuffles(operands, _nanoseconds(operands)):
        return shuffles
    a, b, c = operands
    n_entries = min(math.prod(x.indexer.shape[-2:]) for x in operands)
    if matmul.VECTOR_SIZE < 64 and n_entries * a.dtype.itemsize >= MIN_BYTES_FOR_BLAS:
        return through_numpy("blas", operands, _multiply_side_by_side)
    if b.indexer.shape[-1] == 1 and a.is_column_major:
        # A column-major matrix times a vector: as xᵀ·Aᵀ, the tiles run along A's memory.
        fill = prepare_tiles([b.transposed, a.transposed, c.transposed]).fill
        return Routine("tiles", lambda a, b, c: fill(b, a, c))
    return prepare_tiles(operands)


def library_for(operands: Sequence[Operand], is_chain: bool = False) -> str | None:
    """Return "numpy" or "blas" for a product that our kernels do not take, and else None."""
    a, b, c = operands
    (n_rows, n_inner), n_cols = a.indexer.shape[-2:], b.indexer.shape[-1]
    if a.dtype not in KERNEL_DTYPES or n_inner == 0:
        return "numpy"
    work = n_rows * n_inner * n_cols * a.planes**2
    n_entries = n_inner * max(n_rows, n_cols)
    is_large = n_entries > min(MAX_TILED_ENTRIES, MAX_TILED_BYTES // a.dtype.itemsize)
    is_alone = is_chain or math.prod(c.indexer.shape[:-2]) < get_num_threads()
    return "blas" if is_large or (is_alone and work > MAX_WORK_ALONE) else None


def _nanoseconds(operands: Sequence[Operand]) -> float:
    a, b, _ = operands
    (n_rows, n_inner), n_cols = a.indexer.shape[-2:], b.indexer.shape[-1]
    n_bytes = (n_rows * n_inner + n_inner * n_cols + n_rows * n_cols) * a.dtype.itemsize
    n_packs = n_rows * n_inner * n_cols * a.planes**2 / a.lanes
    overhead, packs_per_nanosecond, bytes_per_nanosecond = 0.5, 6, 80  # rough; they cut ranges
    return overhead + n_packs / packs_per_nanosecond + n_bytes / bytes_per_nanosecond


def prepare_tiles(
    operands: Sequence[Operand], n_chains: int = 0, length: int = 1, accumulates: bool = False
) -> Routine:
    """Prepare the tiled product, or groups of `n_chains` chains whose links take turns."""
    arguments = kernel_arguments(
        operands, batch_of(operands), _nanoseconds(operands), min_range=max(n_chains, 1) * length
    )
    kernel = matmul.MatmulKernel(*arguments, n_chains=n_chains, accumulates=accumulates)
    return Routine("tiles", kernel)


def _multiply_in_chunks(a: Array, b: Array, c: Array) -> None:
    """Multiply a long batch piece by piece, since NumPy sees Ctrl-C only between calls."""
    work = c.shape[-2] * a.shape[-1] * c.shape[-1]
    if c.ndim == 2 or c.size * a.shape[-1] <= WORK_PER_CALL:
        np.matmul(a, b, out=c)
        return
    for chunk in chunks_of(c.shape[:-2], max(WORK_PER_CALL // work, 1)):
        _multiply_chunk((a, b, c), chunk)


def _multiply_side_by_side(a: Array, b: Array, c: Array) -> None:
    """Give each of our threads whole products, which beats sharing each one between BLAS's."""
    work, batch = c.shape[-2] * a.shape[-1] * c.shape[-1], c.shape[:-2]
    even_share = math.prod(batch) // (TASKS_PER_THREAD * get_num_threads())
    length = min(WORK_PER_CALL // work, even_share)
    side_by_side(partial(_multiply_chunk, (a, b, c)), [*chunks_of(batch, max(length, 1))])


def _multiply_chunk(arrays: Sequence[Array], chunk: Chunk) -> None:
    np.matmul(*(array[cuts_for(array, chunk, 2)] for array in arrays))
