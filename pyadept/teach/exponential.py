"""The account of an exponential."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pyadept.core.dtypes import Array
from pyadept.core.ladders import MAX_SAVED_SQUARINGS, Method, ladder
from pyadept.definitions.exponential import expm_with_report
from pyadept.dispatch.call import call
from pyadept.drawing.markup import Markup
from pyadept.linalg import expm
from pyadept.reference.scaling import one_norm
from pyadept.teach import ladder_pictures
from pyadept.teach.account import Explanation, Fact, count
from pyadept.teach.decisions import Decisions, costliest, one_of
from pyadept.teach.time_bounds import TimeBounds

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_GROUPS_LISTED = 8


def _decision(name: str) -> Any:
    """Make an attribute that is a Python number for one matrix, and an array for a batch."""
    return property(lambda self: x if (x := getattr(self.decisions, name)).ndim else x.item())


@dataclass(repr=False, eq=False, kw_only=True)
class ExpmExplanation(Explanation):
    """What :func:`pyadept.expm` decided. In a batch, each decision is an array over the batch.

    Attributes
    ----------
    norm
        The 1-norm of t·a, after balancing if there was any.
    degree
        Of the Taylor polynomial. It is 0 for a matrix that is diagonal or not finite.
    squarings, squarings_by_norm, squarings_by_powers
        How many were done, how many the norm alone asked for, and how many of those were left
        after a look at the norms of A² and A³.
    products
        The matrix products of the polynomial and the squarings together. When one matrix meets
        many times, the kernel may form its powers only once; they are counted for each time.
    products_for_entries
        Those of the products that are there only to get the smallest entries right.
    is_diagonal, is_triangular, is_finite, is_balanced
        The special cases.
    is_generator
        Whether it is a Markov generator, or has a closed class, at a time so long that its sums
        were restored.
    is_extended
        Whether it was computed again with an exponent for each entry, after overflow, underflow
        or a generator's drift. `products` does not count that work.
    block
        Matrices with the same number here shared the SIMD lanes.
    groups
        How many matrices got each degree and number of squarings.
    thresholds
        For each degree, the largest norm that it covers.
    interval, formulas
        With a symbolic `t`: the values of ``abs(t)`` that keep the plan, and the planner's
        formulas for the costliest matrix. Otherwise None.

    Examples
    --------
    >>> import pyadept as ad
    >>> account = ad.explain(ad.expm, [[1.0, 100.0], [0.0, -1.0]])
    >>> account.degree, account.squarings_by_norm, account.squarings, account.products
    (21, 6, 4, 9)
    """

    method: Method
    inputs: list[Array]
    decisions: Decisions
    bounds: TimeBounds | None = None

    norm = _decision("norm")
    degree = _decision("degree")
    squarings_by_norm = _decision("squarings_by_norm")
    squarings_by_powers = _decision("squarings_by_powers")
    squarings = _decision("squarings")
    products = _decision("products")
    products_for_entries = _decision("products_for_entries")
    is_diagonal = _decision("is_diagonal")
    is_triangular = _decision("is_triangular")
    is_finite = _decision("is_finite")
    is_balanced = _decision("is_balanced")
    is_generator = _decision("is_generator")
    is_extended = _decision("is_extended")
    block = _decision("block")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.thresholds = {
            scheme.degree: theta for scheme, theta in ladder(self.method, self.dtype)
        }
        self.groups = self.decisions.groups()
        self.interval = self.bounds.interval if self.bounds else None
        self.formulas = self.bounds.formulas if self.bounds else None

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, decisions=state["decisions"].completed())

    def steps(self, *index: int) -> Array:
        """Return one matrix after the polynomial and after each squaring, as the kernel has it.

        Entry k is exp(t·a / 2**(s − k)). In a batch, `index` picks the matrix; the default is
        the one that takes the most products.

        >>> import pyadept as ad
        >>> ad.explain(ad.expm, [[0.0, 6.0], [0.0, 0.0]], t=4).steps()[:, 0, 1]
        array([ 6., 12., 24.])
        """
        inputs, squarings = self._pick(index)
        stops = (expm_with_report(self.method, done) for done in range(squarings + 1))
        return np.array([call(stop, tuple(inputs))[0] for stop in stops])

    def plot_hump(self, *index: int, ax: "Axes | None" = None) -> "Axes":
        """Plot ‖exp(τ·t·a)‖ up to τ = 1, with a dot for each of `steps`. This needs Matplotlib.

        Where the curve rises above its end, the squarings' rounding errors are magnified.
        """
        (a, *times), squarings = self._pick(index)
        fractions = np.exp2(np.linspace(-min(squarings + 2, 1022), 0, 201))
        with np.errstate(all="ignore"):
            curve = one_norm(expm(a, fractions * (times[0] if times else 1), method=self.method))
            dots = one_norm(self.steps(*index))
        return ladder_pictures.hump(fractions, curve, dots, ax)

    def _pick(self, index: tuple[int, ...]) -> tuple[list[Array], int]:
        if self.shape.numel == 0:
            raise ValueError(f"The result is empty, with {self.shape}, so there are no steps.")
        index = index or costliest(self.decisions)
        if len(index) != self.batch.rank:
            raise IndexError(f"Give one index for each axis of the batch {tuple(self.batch)}.")
        return one_of(self.inputs, index), int(self.decisions.squarings[index])

    def facts(self) -> list[Fact]:
        if self.batch.numel == 0:
            return super().facts()
        facts = self._batch_facts() if self.batch.rank else self._matrix_facts()
        facts += [*self._entry_facts(), *self._special_cases(), *self._time_facts()]
        return [*facts, *super().facts()]

    def _matrix_facts(self) -> list[Fact]:
        norm = f"{self.norm:.4g}"
        if self.degree == 0:
            return [("norm", norm), ("products", "0, since no series is needed")]
        theta, s = self.thresholds[self.degree], self.squarings
        if self.squarings_by_norm > 0:
            degree = f"{self.degree}, the highest; the norm is past its threshold, {theta:.4g}"
            saved = self.squarings_by_norm - self.squarings_by_powers
            squarings = (
                f"{s}: the norm asks for {self.squarings_by_norm}, and the norms of A² and A³ "
                f"save {saved} of a possible {MAX_SAVED_SQUARINGS}"
            )
        else:
            degree = f"{self.degree}, the cheapest whose threshold, {theta:.4g}, covers the norm"
            squarings = f"{s}: the norm asks for none" if s else "0"
        if added := s - self.squarings_by_powers:
            squarings += f"; small entries add {added}"
        if self.products_for_entries > added:
            degree = f"{self.degree}, raised for the sake of small entries"
        products = f"{self.products}: {self.products - s} for the polynomial, {s} for squaring"
        return [
            ("norm", norm),
            ("degree", degree),
            ("squarings", squarings),
            ("products", products),
        ]

    def _batch_facts(self) -> list[Fact]:
        norms = self.norm[self.is_finite]
        facts = [("norm", f"from {norms.min():.4g} to {norms.max():.4g}")] if norms.size else []
        largest = ladder_pictures.largest_groups(self.groups, MAX_GROUPS_LISTED)
        lines = [f"{_matrices(g.size)}: {ladder_pictures.plan_text(g)}" for g in largest]
        if rest := self.batch.numel - sum(group.size for group in largest):
            others = count(len(self.groups) - len(largest), "smaller group")
            lines.append(f"{_matrices(rest)} in {others}")
        facts.append(("groups", "\n".join(lines)))
        if self.kernel == "lanes":
            sizes = np.unique(self.block, return_counts=True)[1]
            blocks = f"{count(len(sizes), 'block')} of up to {_matrices(int(sizes.max()))}"
            facts.append(("blocks", f"sorted by cost, and packed into {blocks}"))
        total, saved = self.products.sum(), self._saved_squarings().sum()
        products = (
            f"{total:,} in all, from {self.products.min()} to {self.products.max()} each; "
            f"the norms of A² and A³ saved {count(saved, 'squaring')}"
        )
        return [*facts, ("products", products)]

    def _saved_squarings(self) -> Array:
        saved: Array = self.decisions.squarings_by_norm - self.decisions.squarings
        return saved.clip(min=0)

    def _entry_facts(self) -> list[Fact]:
        extra = self.decisions.products_for_entries
        if not extra.any():
            return []
        work = count(extra.sum(), "more product")
        if extra.ndim:
            work += f" on {_matrices(int((extra > 0).sum()))}"
        steps = count(self.decisions.path_steps[extra > 0].max(), "step")
        why = (
            f"An entry of the result may be up to {steps} away and far below the norm. Each step "
            "uses up one term of the series, and a large diagonal costs digits in it"
        )
        return [("entries", f"{work} than the norm needs. {why}")]

    def _special_cases(self) -> list[Fact]:
        d = self.decisions
        cases = [
            ("diagonal", d.is_diagonal, "the result is exp of each diagonal entry"),
            (
                "triangular",
                d.is_triangular & (d.degree > 0),
                "the result's diagonal is replaced with exp of the input's",
            ),
            ("balanced", d.is_balanced, "rescaled by powers of two, so that no entry underflows"),
            ("generator", d.is_generator, "its sums are restored to 1 after each squaring"),
            (
                "extended",
                d.is_extended,
                "overflow, underflow or drift was at work, so it was redone in an extended range",
            ),
            ("not finite", ~d.is_finite & ~d.is_diagonal, "the result is NaN"),
        ]
        return [
            (label, f"{_matrices(which.sum())}: {story}" if which.ndim else story)
            for label, which, story in cases
            if which.any()
        ]

    def _time_facts(self) -> list[Fact]:
        if self.interval is None:
            return []
        text = f"the same plan for {ladder_pictures.interval_text(self.interval)}"
        if self.decisions.is_balanced.any():
            text = f"only |t| = {self.interval.low:.6g} is covered, since balancing depends on t"
        return [("interval", text)]

    def pictures(self) -> list[Markup]:
        if not self.decisions.degree.any():
            return []
        pictures = [ladder_pictures.thresholds(ladder(self.method, self.dtype), self.decisions)]
        if self.batch.rank:
            pictures.append(ladder_pictures.groups(self.groups))
        else:
            saved = int(self._saved_squarings())
            series = self.products - self.squarings
            pictures.append(ladder_pictures.products(series, self.squarings, saved))
        if self.interval is not None:
            pictures.append(ladder_pictures.interval(self.interval, abs(self.inputs[1].item())))
        return pictures


class ExpmShapeExplanation(Explanation):
    """The account of an exponential with no data. It counts one product for each matrix."""

    def _cost_text(self) -> str:
        return (
            f"{count(self.operations, 'operation')} for each product, on "
            f"{count(self.bytes, 'byte')}\nThe norm decides how many products there are: a few "
            "for the polynomial, and one more each time that it doubles."
        )


def _matrices(number: int) -> str:
    return count(number, "matrix", "matrices")
