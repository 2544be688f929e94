"""The exercises on the shapes of products, and on the batch iterator."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pyadept.core.dtypes import Array
from pyadept.teach.course.declaration import PRODUCTS, Rule, Trial, exercise
from pyadept.teach.course.exercises.views import is_tuple
from pyadept.teach.course.library import mine
from pyadept.teach.course.snippets import snippets_for


@exercise(rule=Rule("Work from the shapes, and multiply no arrays.", f"{PRODUCTS} matmul_shapes"))
def product_shape() -> Iterator[Trial]:
    yield Trial(((3, 4), (4, 2)), (3, 2))
    yield Trial(((3, 4), (3, 2)), ValueError, "The inner sizes are 4 and 3.")
    yield Trial(((3, 1), (4, 2)), ValueError, "The inner sizes are 1 and 4.")
    kept = "Drop the promoted axis at the end."
    yield Trial(((5, 3, 4), (4,)), (5, 3), "b is a vector.", mistakes={kept: (5, 3, 1)})
    yield Trial(((4,), (5, 4, 2)), (5, 2), "a is a vector.", mistakes={kept: (5, 1, 2)})
    yield Trial(((4,), (4,)), (), mistakes={"Both axes were promoted, so both go.": (1,)})
    wrong: dict[str, Any] = {"Drop only the axes that you added.": lambda r: len(r) < 2}
    yield Trial(((1, 4), (4, 1)), (1, 1), mistakes=wrong)
    wrong = {"A batch axis of size 1 stretches.": ValueError}
    yield Trial(((1, 3, 4), (5, 4, 2)), (5, 3, 2), mistakes=wrong)
    wrong = {"Every batch axis broadcasts, and not only the last.": (2, 1, 3, 3, 2)}
    yield Trial(((2, 1, 3, 3, 4), (1, 2, 3, 4, 2)), (2, 2, 3, 3, 2), mistakes=wrong)
    yield Trial(((2, 2, 3, 3, 4), (3, 3, 4, 2)), ValueError, "In the batch, 2 meets 3.")
    yield Trial(((3, 4), (4, 2)), is_tuple)


def _ravel_unstretched(item: int, batch: tuple[int, ...], own: tuple[int, ...]) -> int:
    coords = np.unravel_index(item, batch)[len(batch) - len(own) :]
    return sum(int(at) * math.prod(own[axis + 1 :]) for axis, at in enumerate(coords))


def _ravel_by_batch(item: int, batch: tuple[int, ...], own: tuple[int, ...]) -> int:
    sizes = (1,) * (len(batch) - len(own)) + own
    return int(np.ravel_multi_index(tuple(np.mod(np.unravel_index(item, batch), sizes)), batch))


@exercise(
    rule=Rule(
        "Use only arithmetic on integers.",
        "unravel_index ravel_multi_index broadcast_to ndindex Indexer BatchIterator",
    ),
    mistakes={
        "That works only if no axis is stretched from size 1. Find the item's coordinates.": (
            lambda item, batch, own: item % math.prod(own)
        ),
        "Take coordinate 0 on a stretched axis.": _ravel_unstretched,
        "Build the strides from the operand's sizes, and not the batch's.": _ravel_by_batch,
    },
)
def source_matrix() -> Iterator[Trial]:
    for batch, own in [((2, 3), (2, 3)), ((2, 3), (3,)), ((2, 3), (2, 1)), ((2, 3, 2), (2, 1, 2))]:
        numbers = np.broadcast_to(np.arange(math.prod(own)).reshape(own), batch)
        for item, number in enumerate(numbers.ravel().tolist()):
            yield Trial((item, batch, own), number)


def _counting(*shape: int) -> Array:
    return np.arange(1.0, 1 + math.prod(shape)).reshape(shape)


@exercise(
    rule=Rule(
        "Use views and the backend's store_product. Copy no operand, and name no backend.",
        f"{PRODUCTS} to_numpy storage ListTensor CompiledTensor",
    )
)
def matmul() -> Iterator[Trial]:
    run = snippets_for("matmul", counting=lambda *s: mine.ListTensor.from_numpy(_counting(*s)))
    about = "counting(*shape) is a ListTensor that holds 1, 2, 3, …"
    shapes = [
        ((2, 3), (3, 2)), ((4, 2, 3), (4, 3, 2)), ((4, 2, 3), (3, 1)), ((2, 1, 2, 3), (3, 3, 2)),
        ((4, 2, 3), (3,)), ((3,), (4, 3, 2)), ((3,), (3,)), ((0, 2, 3), (3, 2)),
    ]  # fmt: skip
    for a, b in shapes:
        code = f"c = matmul(counting{a}, counting{b}); c and c.to_numpy()"
        product = np.asarray(_counting(*a) @ _counting(*b))
        wrong = {"Drop the promoted axes.": lambda c, rank=product.ndim: c.ndim > rank}
        yield run(code, product, about, mistakes=wrong)
    x = _counting(3, 3)
    views = "x = counting(3, 3); xt = x.view(x.indexer.permute((1, 0)))"
    column = "v = xt.view(xt.indexer.select((1,)))"
    yield run(f"{views}; matmul(xt, x).to_numpy()", x.T @ x, about)
    about = "v is a vector with stride 3 and offset 1."
    yield run(f"{views}; {column}; matmul(v, x).to_numpy()", x[:, 1] @ x, about)
    yield run(f"{views}; {column}; matmul(x, v).to_numpy()", x @ x[:, 1], about)
    yield run("matmul(counting(2, 3), counting(2, 3))", ValueError, "The inner sizes differ.")
