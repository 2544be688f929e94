"""Explanation: the base class of the reports that `explain` returns, and their display."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from textwrap import fill
from typing import Any

from pyadept.core.costs import Cost
from pyadept.core.operation import Plan
from pyadept.core.shape import Shape
from pyadept.drawing.markup import Markup, tag
from pyadept.symbolic import Guard, SymScalar

#: A label, and a sentence or a few short lines.
type Fact = tuple[str, str]

KERNEL_DESCRIPTIONS = {
    "lanes": "one matrix in each SIMD lane",
    "rows": "one matrix at a time, its rows in SIMD vectors",
    "tiles": "one product at a time, in register tiles",
    "shuffles": "whole tiny matrices in SIMD vectors, paired up by shuffles",
    "blas": "one matrix at a time, by BLAS",
    "lapack": "one matrix at a time, by LAPACK",
    "numpy": "NumPy's own loop",
    "none": "there is nothing to compute",
}


@dataclass(repr=False, eq=False, kw_only=True)
class Explanation:
    """A report on one call. Print it, or leave it as a notebook cell's value for a picture.

    Attributes
    ----------
    result
        What the function returned. With no data, the Shape that it would have.
    shape, dtype
        Of the result.
    operations, bytes
        Real additions and multiplications, and the size of the operands and the result together.
    kernel, instruction_set
        The code that ran. None with no data.
    guards
        What has been assumed about the operands' symbols.

    Examples
    --------
    >>> import pyadept as ad
    >>> account = ad.explain(ad.matmul, [[1.0, 2.0]], [3.0, 4.0])
    >>> account.result, account.operations, account.bytes
    (array([11.]), 4, 40)
    """

    name: str
    plan: Plan
    cost: Cost
    result: Any = None
    kernel: str | None = None
    instruction_set: str | None = None
    guards: list[Guard] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.shape, self.dtype = self.plan.results[0].shape, self.plan.results[0].dtype
        self.operations, self.bytes = self.cost

    @property
    def batch(self) -> Shape:
        """The batch axes after broadcasting."""
        return Shape(self.plan.results[0].stacked[:-2])

    @property
    def title(self) -> str:
        """The call in one line."""
        operands = " and ".join(shape_text(stack.shape) for stack in self.plan.inputs)
        return f"{self.name} in {self.dtype}, from shape {operands} to {shape_text(self.shape)}"

    def facts(self) -> list[Fact]:
        """Return the report as pairs of a label and its text."""
        facts = [("cost", self._cost_text())]
        if self.guards:
            facts.append(("assumes", "\n".join(guard.condition for guard in self.guards)))
        if self.kernel is not None:
            description = KERNEL_DESCRIPTIONS.get(self.kernel, "")
            ours = self.kernel in ("lanes", "rows", "tiles", "shuffles")
            built = f", compiled for {self.instruction_set}" if ours else ""
            facts.append(("kernel", f"{self.kernel}: {description}{built}"))
        return facts

    def _cost_text(self) -> str:
        return f"{count(self.operations, 'operation')} on {count(self.bytes, 'byte')}"

    def pictures(self) -> list[Markup]:
        """Return the report's drawings, each as SVG."""
        return []

    def __repr__(self) -> str:
        lines = [self.title]
        for label, text in self.facts():
            for line in text.splitlines():
                lines.append(
                    fill(line, 88, initial_indent=f"  {label:11}", subsequent_indent=" " * 13)
                )
                label = ""
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        cell = "text-align:left;vertical-align:top;padding:2px 14px 2px 0;white-space:pre-line"
        rows = [
            tag("tr", tag("th", label, style=cell), tag("td", text, style=cell))
            for label, text in self.facts()
        ]
        pictures = [tag("div", picture, style="margin:8px 0") for picture in self.pictures()]
        table = tag("table", *rows, style="color:inherit")
        return str(tag("div", tag("p", tag("b", self.title)), *pictures, table))


def shape_text(shape: Sequence[object]) -> str:
    """Print a shape as a tuple, with symbols by name."""
    return f"({', '.join(map(str, shape))}{',' if len(shape) == 1 else ''})"


def count(number: Any, noun: str, plural: str | None = None) -> str:
    """Format a count with its noun, as in "1 matrix" and "2*n matrices"."""
    plural = plural or f"{noun}s"
    if isinstance(number, SymScalar):
        return f"{number} {plural}"
    return f"{round(number):,} {noun if round(number) == 1 else plural}"


def is_many(number: Any) -> bool:
    """Say whether a number may be above 1, without leaving a guard on a formula."""
    return isinstance(number, SymScalar) or number > 1
