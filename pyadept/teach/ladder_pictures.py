"""The pictures that `explain` draws for an exponential."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pyadept.core.dtypes import Array
from pyadept.core.ladders import Rung
from pyadept.drawing.markup import Markup, tag
from pyadept.drawing.sketch import (
    BLUE,
    GREEN,
    ORANGE,
    box,
    line,
    picture,
    pointer,
    text,
    text_width,
)
from pyadept.symbolic import Interval
from pyadept.teach.account import count
from pyadept.teach.decisions import Decisions, Group

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WIDTH = 560
MOST_BARS = 12
MOST_SQUARES = 12


def thresholds(rungs: Sequence[Rung], decisions: Decisions) -> Markup:
    """Draw the range of norms that each Taylor degree covers, and mark the matrices' norms."""
    step = WIDTH / (len(rungs) + 1)
    names = [(f"degree {s.degree}", count(s.products, "product")) for s, _ in rungs]
    names.append((names[-1][0], "+ squaring"))
    places = np.searchsorted([rung.theta for rung in rungs], decisions.norm[decisions.degree > 0])
    sizes = np.bincount(places, minlength=len(names)).tolist()

    parts = [text("1-norm", 0, 76, "start")]
    for k, (name, size) in enumerate(zip(names, sizes, strict=True)):
        colour = ORANGE if k == len(rungs) else BLUE
        parts.append(box(k * step, 28, step, 36, colour if size else None, *name))
        if size:
            label = f"{size:,}" if decisions.norm.ndim else f"norm {decisions.norm:.4g}"
            parts.append(pointer(label, (k + 0.5) * step, 26, WIDTH))
    for k, rung in enumerate(rungs, 1):
        parts += [line(k * step, 28, k * step, 69), text(f"{rung.theta:.3g}", k * step, 76)]
    label = "The norm against the thresholds at which the Taylor degree changes"
    if decisions.norm.ndim == 0:
        return picture(label, WIDTH, 90, parts)
    heading = text("Matrices by norm:", 0, 7, "start")
    return picture(label, WIDTH, 108, [heading, tag("g", *parts, transform="translate(0 18)")])


def products(series: int, squarings: int, saved: int) -> Markup:
    """Draw one square for each matrix product, and a dashed one for each that was saved."""
    kinds = [
        (series, BLUE, "for the polynomial"),
        (squarings, ORANGE, "for squaring"),
        (saved, None, "saved"),
    ]
    parts, x = [text("products", 0, 10, "start")], 66.0
    for number, colour, name in kinds:
        if number == 0:
            continue
        caption, drawn = f"{number} {name}", number if number <= MOST_SQUARES else 4
        parts += [box(x + 20 * k, 2, 16, 16, colour) for k in range(drawn)]
        if drawn < number:
            parts.append(text("…", x + 20 * drawn + 4, 10))
        parts.append(text(caption, x, 29, "start"))
        x += max(20 * drawn, text_width(caption)) + 16
    label = f"{series} products for the polynomial, {squarings} for squaring, and {saved} saved"
    return picture(label, WIDTH, 42, parts)


def groups(all_groups: Sequence[Group]) -> Markup:
    """Draw a bar for the number of matrices under each plan."""
    shown = largest_groups(all_groups, MOST_BARS)
    left = text_width(*map(plan_text, shown)) + 8
    scale = (WIDTH - left - 70) / max(group.size for group in shown)
    heading = "Matrices by final plan, after a look at their powers and their small entries:"
    parts = [text(heading, 0, 7, "start")]
    for k, group in enumerate(shown, 1):
        y, length = 18 * k, max(group.size * scale, 1.0)
        parts.append(text(plan_text(group), 0, y + 7, "start"))
        parts.append(box(left, y, length, 14, ORANGE if group.squarings else BLUE))
        parts.append(text(f"{group.size:,}", left + length + 6, y + 7, "start"))
    if rest := len(all_groups) - len(shown):
        parts.append(text(f"and {count(rest, 'smaller group')}", 0, 18 * len(shown) + 25, "start"))
    height = 18 * (len(shown) + bool(rest)) + 24
    return picture("The number of matrices for each degree and squarings", WIDTH, height, parts)


def interval(bounds: Interval, hint: float) -> Markup:
    """Draw the values of |t| that keep the plan, and the hint among them."""
    low, high = bounds
    is_bounded = high < Interval().high
    left, right = (120 if low else 0), (WIDTH - 120 if is_bounded else WIDTH)
    share = (hint - low) / (high - low) if is_bounded and high > low else 0.5
    parts = [
        box(left, 28, right - left, 22, GREEN, "the guards hold: same degree and squarings"),
        pointer(f"|t| = {hint:.6g}", left + share * (right - left), 26, WIDTH),
        text(f"{low:.6g}", left, 62, "middle" if low else "start"),
    ]
    if low:
        parts.append(box(0, 28, left, 22, None, "a guard fails"))
    if is_bounded:
        parts += [box(right, 28, 120, 22, None, "a guard fails"), text(f"{high:.6g}", right, 62)]
    return picture(f"The plan stays the same for {interval_text(bounds)}", WIDTH, 76, parts)


def hump(fractions: Array, curve: Array, steps: Array, ax: "Axes | None") -> "Axes":
    """Plot ‖exp(τ·t·A)‖ for τ up to 1, with a dot for the polynomial and for each squaring."""
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need Matplotlib: install pyadept's 'plot' extra.") from error
    if ax is None:
        ax = pyplot.subplots(figsize=(6, 3.4), layout="constrained")[1]
    ax.plot(fractions, curve, color=BLUE, label="‖exp(τ·t·A)‖₁")
    stops = np.exp2(np.arange(1.0 - len(steps), 1.0))
    ax.plot(stops[:1], steps[:1], "s", color=GREEN, label="after the polynomial", zorder=3)
    if len(steps) > 1:
        size = 6 if len(steps) < 40 else 2
        ax.plot(stops[1:], steps[1:], "o", color=ORANGE, ms=size, label="after each squaring")
    ax.set_xscale("log", base=2)
    drawn = curve[np.isfinite(curve) & (curve > 0)]
    if drawn.size and drawn.max() > 100:
        ax.set_yscale("log")
    ax.set(xlabel="τ, the fraction of the way (each squaring doubles it)", ylabel="1-norm")
    ax.legend()
    return ax


def largest_groups(all_groups: Sequence[Group], limit: int) -> list[Group]:
    """Return the largest few groups, in their own order."""
    return sorted(sorted(all_groups, key=lambda group: -group.size)[:limit])


def plan_text(group: Group) -> str:
    """Name a group's plan."""
    if group.degree == 0:
        return "no series"
    squarings = f", {count(group.squarings, 'squaring')}" if group.squarings else ""
    return f"degree {group.degree}{squarings}"


def interval_text(bounds: Interval) -> str:
    """Write an interval as bounds on |t|."""
    if bounds == Interval():
        return "every t"
    lower = f"{bounds.low:.6g} ≤ " if bounds.low else ""
    upper = f" ≤ {bounds.high:.6g}" if bounds.high < Interval().high else ""
    return f"{lower}|t|{upper}"
