"""The exercises on compiled kernels, caches and the roofline."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import sympy

from pyadept.core.dtypes import Array
from pyadept.teach.course.comparison import fault_in
from pyadept.teach.course.declaration import PRODUCTS, Rule, Trial, exercise
from pyadept.teach.course.snippets import snippets_for


@exercise(
    rule=Rule(
        "Write the loops yourself, and run them under `with nogil`.",
        forbids=PRODUCTS,
        requires="nogil",
    )
)
def kernel() -> Iterator[Trial]:
    x = np.arange(36.0).reshape(6, 6)
    locked = x.copy()
    locked.flags.writeable = False
    run = snippets_for("kernel", x=x.copy(), locked=locked)

    def case(a: str, b: str, c: str = "np.full((6, 6), 9.0)") -> str:
        return f"c = {c}; kernel({a}, {b}, c); c"

    about = "x is a 6×6 matrix of float64."
    wrong: dict[str, Any] = {"Replace what is in c, and do not add to it.": x @ x + 9}
    yield run(case("x", "x"), x @ x, about, mistakes=wrong)
    wrong = {"::1 refuses a view whose rows have gaps or run backwards.": ValueError}
    code = case("x.T[:2]", "x[::-1, ::2]", "np.ones((3, 2)).T")
    yield run(code, x.T[:2] @ x[::-1, ::2], about, mistakes=wrong)
    wrong = {"Declare a and b const, since you only read them.": ValueError}
    yield run(case("locked", "locked"), x @ x, "locked is read-only.", mistakes=wrong)
    wrong = {"One function serves two element types if its type is fused.": ValueError}
    code = case("np.float32(x)", "np.float32(x)", "np.ones((6, 6), np.float32)")
    yield run(code, x @ x, about, mistakes=wrong)
    wrong = {
        "The running sum has too few digits. Give it the type of the elements.": lambda c: (
            np.allclose(c, x @ x / 21)
        )
    }
    yield run(case("x / 3", "x / 7"), x @ x / 21, about, mistakes=wrong)
    # Corners of larger arrays, so that a kernel with no checks stays inside its memory.
    about = "With bounds checks off, only your own check of the shapes prevents a stray access."
    for b, c in [(":2, :3", ":3, :3"), (":3, :3", ":2, :3"), (":3, :3", ":3, :2")]:
        yield run(case("x[:3, :3]", f"x[{b}]", f"np.ones((6, 6))[{c}]"), ValueError, about)


@exercise(
    "CompiledTensor",
    rule=Rule("Multiply with mine.kernel.", forbids=PRODUCTS, requires="kernel"),
)
def _compiled_tensor() -> Iterator[Trial]:
    m = np.arange(6.0).reshape(2, 3)
    run = snippets_for("CompiledTensor", m=m)
    x, about = "x = CompiledTensor.from_numpy(m)", f"m is {m.tolist()}."
    wrong = {"NumPy counts strides and offsets in bytes.": np.ndarray((2, 3), float, m, 0, (3, 1))}
    yield run(f"{x}; x.as_array()", m, about, mistakes=wrong)
    yield run(f"{x}; x.view(mine.Indexer((2, 2), (-1, 3), 2)).as_array()", m.T[:0:-1], about)
    yield run(f"{x}; np.shares_memory(x.as_array(), x.storage)", True, "It must be a view.")
    yield run(f"{x}; (mine.Tensor(x) @ mine.Tensor(x).T).to_numpy()", m @ m.T, about)


@exercise()
def blocked_order() -> Iterator[Trial]:
    def order(n: int, block: int) -> tuple[tuple[int, ...], ...]:
        entries = product(range(n), repeat=2)
        return tuple(sorted(entries, key=lambda at: (at[0] // block, at[1] // block)))

    yield Trial((2, 2), order(2, 2))
    yield Trial((4, 2), order(4, 2), mistakes={"Finish a block before the next.": order(4, 4)})
    wrong = {
        "The last blocks run past the edge. Cut them short with min.": order(4, 2),
        "The last blocks are smaller, but still have to be visited.": order(2, 2),
    }
    yield Trial((3, 2), order(3, 2), mistakes=wrong)
    yield Trial((3, 5), order(3, 5), "The block is larger than the matrix.")


@exercise(
    mistakes={
        "Two matrices are read and one is written.": (
            lambda n, count, size, peak, rate: count * max(2 * n**3 / peak, 2 * n**2 * size / rate)
        ),
        "Loading and computing overlap, so the slower one alone sets the time.": (
            lambda n, count, size, peak, rate: count * (2 * n**3 / peak + 3 * n**2 * size / rate)
        ),
        "Small products wait for memory.": lambda n, count, _, peak, __: count * 2 * n**3 / peak,
    }
)
def least_seconds() -> Iterator[Trial]:
    yield Trial((1000, 3, 8, 1e11, 1e10), 0.06, mistakes={"A product is 2n³ operations.": 0.03})
    yield Trial((4, 10**6, 8, 1e11, 1e10), 0.0384)
    wrong = {"An entry takes `itemsize` bytes.": 0.0384}
    yield Trial((4, 10**6, 4, 1e11, 1e10), 0.0192, mistakes=wrong)


@exercise()
def loads_per_update() -> Iterator[Trial]:
    r, s = sympy.symbols("r s", positive=True)
    wrong = {"That is multiply-adds for each load. Turn it over.": r * s / (r + s)}
    yield Trial((r, s), (r + s) / (r * s), mistakes=wrong)


@exercise()
def to_lanes() -> Iterator[Trial]:
    stack = np.arange(1.0, 49.0).reshape(8, 2, 3)

    def packed(count: int) -> Array:
        blocks = np.zeros((math.ceil(count / 4), 2, 3, 4))
        for k in range(count):
            blocks[k // 4, :, :, k % 4] = stack[k]
        return blocks

    def is_in_lanes(result: Array) -> str | None:
        if not result.flags.c_contiguous:
            return "returned a strided view, whose lanes are not neighbours in memory"
        return fault_in(result, packed(8), 0)

    about = "Entry (i, j) of matrix k belongs at [k // width, i, j, k % width]."
    wrong: dict[str, Any] = {
        "reshape alone moves nothing. Move an axis.": stack.reshape(2, 2, 3, 4)
    }
    yield Trial((stack, 4), packed(8), about, mistakes=wrong)
    yield Trial((stack[:6], 4), packed(6), "The last block has two spare lanes.")
    yield Trial((stack, 4), is_in_lanes)
