"""Routines written in Python. They run a chunk at a time, which keeps temporary stacks small."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pyadept.backends.cpu.blas_threads import one_blas_thread
from pyadept.backends.cpu.executor import NEW_RESULTS
from pyadept.backends.cpu.routine import (
    WAKE_NANOSECONDS,
    Operand,
    Routine,
    batch_of,
    blame_first,
    through_numpy,
)
from pyadept.backends.cpu.staging import Chunk, chunks_of, cuts_for, in_whole_stack
from pyadept.backends.cpu.threads import get_num_threads, share
from pyadept.core.derivative import Framework
from pyadept.core.dtypes import Array
from pyadept.core.errors import SingularMatrixError
from pyadept_ext.ranges import run_tasks

#: A formula's temporary stacks should stay in the cache. Smaller chunks need more Python calls.
FORMULA_BYTES = 1 << 19

#: More tasks even out the threads' loads, and each costs a wait for the GIL. Ctrl-C waits for one.
TASKS_PER_THREAD, MAX_TASK_NANOSECONDS = 8, 2_000_000

ON_NDARRAYS = Framework(np, NEW_RESULTS.run, lambda x: x)


def prepare_formula(
    formula: Callable[..., Any], operands: Sequence[Operand], **options: object
) -> Routine:
    """Prepare `formula(framework, *inputs, **options)`, which has one result.

    It calls other operations, and those share their work between threads.
    """
    function = partial(formula, ON_NDARRAYS, **options)
    length = FORMULA_BYTES // max(_item_bytes(operands[0]), 1)
    return _in_chunks("formula", operands, function, len(operands) - 1, length, _in_turn)


def prepare_lapack(function: Callable[[Array], Any], operands: Sequence[Operand]) -> Routine:
    """Prepare a function of NumPy's on one stack. Its loop uses one core, so share the batch."""
    length = task_length(operands[0], len(batch_of(operands)))
    return _in_chunks("lapack", operands, function, 1, length, side_by_side)


def task_length(a: Operand, count: int) -> int:
    """Return how many of `count` matrices a thread should hand to LAPACK at a time."""
    n_rows, n_cols = a.indexer.shape[-2:]
    nanoseconds = 1000 + n_rows * n_cols * (30 + min(n_rows, n_cols) / 8)  # rough; it cuts tasks
    even_share = math.ceil(count / (TASKS_PER_THREAD * get_num_threads()))
    duration = min(max(even_share * nanoseconds, WAKE_NANOSECONDS), MAX_TASK_NANOSECONDS)
    return max(round(duration / nanoseconds), 1)


def side_by_side(work: Callable[[Chunk], None], chunks: Sequence[Chunk]) -> None:
    """Share chunks between our threads, with BLAS held to one. Too few are left to its threads.

    Every thread sets that limit, since MKL and OpenMP builds keep a count for each thread.
    """
    n_threads = get_num_threads()
    if not 1 < n_threads <= len(chunks):
        return _in_turn(work, chunks)

    def take_chunks(_: None, ranges: object) -> None:
        with one_blas_thread(), np.errstate(all="ignore"):  # which is each thread's own too
            run_tasks(lambda number: work(chunks[number]), ranges)

    blame_first(partial(share, n_threads, True, take_chunks, None, len(chunks), 1))


def _in_turn(work: Callable[[Chunk], None], chunks: Sequence[Chunk]) -> None:
    for chunk in chunks:
        work(chunk)


def _item_bytes(a: Operand) -> int:
    return math.prod(a.indexer.shape[-2:]) * a.dtype.itemsize


def _in_chunks(
    kernel: str,
    operands: Sequence[Operand],
    function: Callable[..., Any],
    n_inputs: int,
    length: int,
    run: Callable[[Callable[[Chunk], None], Sequence[Chunk]], None],
) -> Routine:
    def fill(*arrays: Array) -> None:
        values = function(*arrays[:n_inputs])
        for k, value in enumerate(values if isinstance(values, tuple) else [values], n_inputs):
            arrays[k][...] = value.reshape(arrays[k].shape)

    def fill_chunk(arrays: Sequence[Array], chunk: Chunk) -> None:
        try:
            fill(*[array[cuts_for(array, chunk, 2)] for array in arrays])
        except SingularMatrixError as error:
            raise in_whole_stack(error, arrays[0], chunk, 2) from None

    def fill_all(*arrays: Array) -> None:
        batch = arrays[-1].shape[:-2]
        if math.prod(batch) <= length:
            return fill(*arrays)
        run(partial(fill_chunk, arrays), list(chunks_of(batch, max(length, 1))))

    if n_inputs == 1 and operands[0].indexer.shape.rank == 2:  # one matrix, where overhead shows
        return Routine(kernel, np.errstate(all="ignore")(fill))
    return through_numpy(kernel, operands, fill_all)
