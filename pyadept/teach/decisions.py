"""What the compiled exponential decided for each matrix, read from its own report."""

from typing import NamedTuple

import numpy as np

from pyadept.backends.cpu.exponential import REPORT_FIELDS
from pyadept.core.dtypes import Array, in_double
from pyadept.core.ladders import Method, ladder
from pyadept.core.shape import Shape
from pyadept.core.shape_rules import expm_shape
from pyadept.core.small_entries import SHORT_PATH
from pyadept.definitions.exponential import expm_with_report
from pyadept.dispatch.call import call
from pyadept.reference.scaling import one_norm

NOT_STORED = np.empty(0)


class Group(NamedTuple):
    """The matrices of a batch that got one degree and number of squarings; `size` counts them."""

    degree: int
    squarings: int
    size: int


class Decisions(NamedTuple):
    """The kernel's decisions, each as an array with the shape of the batch."""

    norm: Array
    degree: Array
    squarings_by_norm: Array
    squarings: Array
    products: Array
    is_diagonal: Array
    is_triangular: Array
    is_finite: Array
    is_balanced: Array
    block: Array
    # A pickle holds the fields in this order, and one from version 0.1.0 stops here.
    squarings_by_powers: Array = NOT_STORED
    products_for_entries: Array = NOT_STORED
    path_steps: Array = NOT_STORED
    is_generator: Array = NOT_STORED
    is_extended: Array = NOT_STORED

    def completed(self) -> "Decisions":
        """Fill in what an old pickle lacks. Its plan was for the norm alone."""
        if self.squarings_by_powers is not NOT_STORED:
            return self
        zero, never = np.zeros_like(self.degree), np.zeros_like(self.is_finite)
        return Decisions(*self[:-5], self.squarings, zero, zero, never, never)

    def groups(self) -> list[Group]:
        """Count the matrices under each plan, from the cheapest plan to the costliest."""
        base = int(self.squarings.max(initial=0)) + 1
        plans, sizes = np.unique(self.degree * base + self.squarings, return_counts=True)
        return [Group(*divmod(int(p), base), int(n)) for p, n in zip(plans, sizes, strict=True)]


def read_decisions(inputs: list[Array], method: Method, stop_after: int | None = None) -> Decisions:
    """Run the kernel on `a`, or on `a` and `t`, and return its report."""
    a, *times = inputs
    if a.shape[-1] == 0:  # no kernel runs; an empty matrix is as diagonal as [[0]] is
        a = np.zeros((*a.shape[:-2], 1, 1), a.dtype)
    _, report = call(expm_with_report(method, stop_after), (a, *times))
    fields = {
        name: report[..., k].astype(float if name == "norm" else bool if "is_" in name else int)
        for k, name in enumerate(REPORT_FIELDS)
    }

    # The kernel carries a matrix that needs no series as a zero, so it never measures that one.
    skipped = fields["is_diagonal"] | ~fields["is_finite"]
    if skipped.any():
        with np.errstate(all="ignore"):
            norms = one_norm(in_double(a)) * (abs(in_double(times[0])) if times else 1)
        fields["norm"] = np.where(skipped, norms, fields["norm"])
        fields["degree"] = np.where(skipped, 0, fields["degree"])

    rungs = ladder(method, report.dtype)
    series = sum((fields["degree"] == scheme.degree) * scheme.products for scheme, _ in rungs)
    products = np.asarray(series + fields["squarings"])
    series_by_norm = np.take([scheme.products for scheme, _ in rungs], fields.pop("rung_by_norm"))
    for_norm = series_by_norm + fields["squarings_by_powers"]
    steps = np.where(fields.pop("has_short_paths"), SHORT_PATH, a.shape[-1] - 1)
    return Decisions(
        products=products,
        products_for_entries=np.asarray(products - for_norm),
        path_steps=steps,
        **fields,
    )


def one_of(inputs: list[Array], index: tuple[int, ...]) -> list[Array]:
    """Return the matrix, and the time if there is one, at a place in the broadcast batch."""
    a, *times = inputs
    batch = expm_shape(Shape(a.shape), Shape(times[0].shape if times else ()))[:-2]
    matrix = np.broadcast_to(a, (*batch, *a.shape[-2:]))[index]
    return [matrix, *(np.asarray(np.broadcast_to(t, batch)[index]) for t in times)]


def costliest(decisions: Decisions) -> tuple[int, ...]:
    """Return the place of the matrix that takes the most products."""
    products = np.where(decisions.degree > 0, decisions.products, -1)
    return tuple(map(int, np.unravel_index(products.argmax(), products.shape)))
