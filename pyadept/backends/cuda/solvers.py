"""Linear systems: the host's side of solve.cu."""

import numpy as np

from pyadept.backends.cuda.array import DeviceArray
from pyadept.backends.cuda.elementwise import from_host, to_host
from pyadept.backends.cuda.launch import Grid, Walk, ceil_div, launch
from pyadept.backends.cuda.source import Module
from pyadept.core.errors import SingularMatrixError
from pyadept.core.growth import allowed_growth
from pyadept.core.singularity import MARGINS, OnSingular
from pyadept.core.slices import source_of

#: The largest n, and the most right-hand sides at once. Both fit shared memory in every type.
MAX_SIZE = 32

#: Scratch vectors for each system's multipliers and singularity test, as in singularity.cuh.
#: One more holds the order of its unknowns.
N_SPARE_VECTORS = 3


def solve(
    a: DeviceArray, b: DeviceArray, solution: DeviceArray, *, on_singular: OnSingular
) -> None:
    """Solve broadcast systems of one type into a stack that overlaps neither."""
    *batch, n, n_columns = solution.shape
    if n > MAX_SIZE:
        raise NotImplementedError(
            f"On the GPU, solve takes matrices up to {MAX_SIZE}×{MAX_SIZE}, but these are {n}×{n}. "
            "Move the operands with x.to_device('cpu')."
        )
    is_singular = DeviceArray.empty((*batch, 1, 1), np.dtype(bool))
    walk = Walk.over(a, b, solution, is_singular)
    # A b with no columns still gets a strip, so that a singular matrix is found.
    strip_width = min(max(n_columns, 1), MAX_SIZE)
    n_strips, width = ceil_div(max(n_columns, 1), strip_width), n + strip_width
    system_bytes = n * ((width | 1) + N_SPARE_VECTORS + 1) * solution.dtype.itemsize
    grid = Grid.of_teams(walk.n_items * n_strips, width, system_bytes)
    checks = on_singular != "ignore"
    words = [*walk.words, n, n_columns, n_strips, strip_width, checks, allowed_growth(n), *MARGINS]
    launch(Module("solve", solution.dtype), "solve", grid, words)

    if on_singular == "raise" and (flags := to_host(is_singular)).any():
        first = tuple(map(int, np.unravel_index(flags.argmax(), batch)))
        raise SingularMatrixError(source_of(first, a.shape[:-2]))


def inv(a: DeviceArray, inverse: DeviceArray, *, on_singular: OnSingular) -> None:
    """Solve a·x = I."""
    solve(a, from_host(np.eye(a.shape[-1], dtype=a.dtype)), inverse, on_singular=on_singular)
