"""The matrix exponential: the host's side of the three expm_*.cu files."""

from functools import lru_cache

import numpy as np

from pyadept.backends.cuda.array import DeviceArray
from pyadept.backends.cuda.elementwise import as_type, to_host
from pyadept.backends.cuda.launch import MAX_SHARED_BYTES, Grid, Walk, ceil_div, launch
from pyadept.backends.cuda.product import matmul
from pyadept.backends.cuda.source import MAX_THREADS, N_STEPS, STATE_BYTES, SURVEY_BYTES, Module
from pyadept.core.dtypes import DType, real_part
from pyadept.core.ladders import METHODS, Method, ladder
from pyadept.core.small_entries import MAX_LEVELS, entry_rules

#: Large matrices go through in chunks, so that each of the nine work arrays has about this size.
STACK_BYTES = 2**26

#: Enough blocks to fill a large GPU, when it only looks for matrices that have left the range.
MAX_EXTENDED_BLOCKS = 256

_INT = np.dtype(np.int32)


def expm(*stacks: DeviceArray, method: Method) -> DeviceArray:
    """Take a, perhaps t, and a stack for exp(t·a). Return each matrix's Record, as an int."""
    a, *times, result = stacks
    n, dtype = result.shape[-1], result.dtype
    t = as_type(times[0], np.promote_types(dtype, float)) if times else None
    walk = Walk.over(a, t, result)
    records = DeviceArray.empty((walk.n_items,), _INT)
    words = [*walk.words, *_rules(method, dtype, n), METHODS.index(method), n, records.address]
    if module := fused_module(n, dtype):
        side, team_bytes = _team(n, module)
        grid = Grid.of_teams(walk.n_items, side * side, team_bytes)
        launch(module, "expm", grid, [*words, side, team_bytes])
    else:
        per_round = max(1, STACK_BYTES // (n * n * dtype.itemsize))
        for first in range(0, walk.n_items, per_round):
            _in_stages(words, range(walk.n_items)[first : first + per_round], n, dtype, method)
    _redo_lost(walk, records, n, dtype)
    return records


@lru_cache(maxsize=256)
def _rules(method: Method, dtype: DType, n: int) -> list[int]:
    """Return the words of the struct EntryRules in expm_entries.cuh."""
    numbers = np.zeros(6 + 2 * MAX_LEVELS)
    if rules := entry_rules(method, dtype, n):
        numbers[:3] = rules.least_budget, rules.largest_scaled_norm, rules.largest_diagonal
        numbers[3:6] = rules.conserve_above, rules.crowded_above, rules.crowded_halvings
        numbers[6:] = rules.limits + rules.short_limits
    words: list[int] = numbers.view(np.int64).tolist()
    return words


def _redo_lost(walk: Walk, records: DeviceArray, n: int, dtype: DType) -> None:
    """Queue the kernel that computes again each matrix that overflowed or underflowed."""
    side = n * dtype.itemsize // real_part(dtype).itemsize
    doubles = 3 * (2 * side + 1) * side  # for each block
    records_per_turn = min(ceil_div(16 * MAX_THREADS, n * n), MAX_THREADS)
    n_blocks = min(
        ceil_div(walk.n_items, records_per_turn),
        ceil_div(STACK_BYTES, 8 * doubles),
        MAX_EXTENDED_BLOCKS,
    )
    workspace = DeviceArray.empty((n_blocks, doubles), np.dtype(float))
    words = [*walk.words, n, n_blocks, records_per_turn, records.address, workspace.address]
    grid = Grid(n_blocks, MAX_THREADS, MAX_THREADS * _INT.itemsize)
    launch(Module("expm_extended", dtype), "redo_lost", grid, words)


def fused_module(n: int, dtype: DType) -> Module | None:
    """Return the build of the fused kernel for n×n matrices, or None if they do not fit a block.

    A thread holds up to seven tiles in its 255 registers of four bytes, and that limits the tile.

    >>> fused_module(4, np.dtype("float64"))
    Module(name='expm_fused', dtype=dtype('float64'), tile=4, alone=True)
    """
    is_widest = dtype == np.complex128
    if n <= (3 if is_widest else 4):
        return Module("expm_fused", dtype, tile=n, alone=True)
    # Large tiles need fewer reads for each product, but up to n = 6 they are mostly padding.
    module = Module("expm_fused", dtype, tile=2 if is_widest or n <= 6 else 4)
    side, team_bytes = _team(n, module)
    return module if side * side <= MAX_THREADS and team_bytes <= MAX_SHARED_BYTES else None


def _team(n: int, module: Module) -> tuple[int, int]:
    """Return the side of a team's square of threads, and its bytes of shared memory."""
    if module.alone:
        return 1, 0
    side, itemsize = ceil_div(n, module.tile), module.dtype.itemsize
    padded = side * module.tile
    # Two factors, the ones and the marks. An odd total staggers the teams' banks.
    vectors = ceil_div(padded * (real_part(module.dtype).itemsize + _INT.itemsize), itemsize)
    return side, ((2 * padded * (padded + 1) + vectors) | 1) * itemsize


def _in_stages(words: list[int], items: range, n: int, dtype: DType, method: Method) -> None:
    """Exponentiate a chunk of large matrices, with one kernel launch for each stage or product."""
    count = len(items)
    *terms, left, right, product = (DeviceArray.empty((count, n, n), dtype) for _ in range(9))
    x, square, cube, *_, g = terms
    states = DeviceArray.empty((count, STATE_BYTES), np.dtype(np.uint8))
    counts, marks = DeviceArray.empty((3, count), _INT), DeviceArray.empty((count, n), _INT)
    squarings = [counts.view(counts.indexer[row]) for row in range(3)]
    ones = DeviceArray.empty((count, n), real_part(dtype))
    sizes = DeviceArray.empty((count, n, 3), real_part(dtype))
    workspace = (states, *squarings, marks, ones, sizes, *terms, left, right)
    fixed = [*words, items.start, count, *(array.address for array in workspace)]

    def run(stage: str, grid: Grid, step: int = 0) -> None:
        launch(
            Module("expm_stages", dtype), stage, grid, [*fixed, step, g.address, product.address]
        )

    by_matrix = Grid(count, MAX_THREADS, MAX_THREADS * SURVEY_BYTES)
    by_row, by_entry = Grid.of_threads(count * n), Grid.of_threads(count * n * n)
    run("normalise", by_matrix)
    matmul(x, x, square)
    matmul(square, x, cube)
    run("choose_plan", by_matrix)
    run("scale_powers", by_entry)

    most_steps = max(len(rung.scheme.steps) for rung in ladder(method, dtype))
    for step in range(N_STEPS - most_steps, N_STEPS):
        run("form_factors", by_entry, step)
        matmul(left, right, product)
        run("add_product", by_entry, step)

    most_squarings, most_checked, most_conserved = to_host(counts).max(axis=1)  # the only wait
    for step in range(most_squarings):
        run("begin_squaring", by_row, step)
        matmul(g, g, product)
        if step < most_checked:
            run("measure_rows", by_row, step)
            run("judge_cancellation", by_matrix, step)
        run("end_squaring", by_entry, step)
        g, product = product, g
        if step < most_conserved:
            run("conserve_lines", by_row, step)
    run("check_range", by_matrix)
    run("finish", by_entry)
