"""Heat maps of matrices, as SVG. Zero is transparent, and colour deepens with magnitude."""

from collections.abc import Callable, Iterable

import numpy as np

from pyadept.core.dtypes import Array
from pyadept.drawing import sketch
from pyadept.drawing.markup import Markup, tag
from pyadept.drawing.sketch import CELL_HEIGHT, cell_width_for, picture, text, text_width

POSITIVE, NEGATIVE = sketch.ORANGE, sketch.BLUE
NOT_FINITE: dict[str, tuple[str, Callable[[Array], Array]]] = {
    "NaN": (sketch.PINK, np.isnan),
    "±∞": (sketch.GREEN, np.isinf),
}
SHADES = 16
DEEPEST = 0.75  # an opacity under which both black and white digits stay legible

MOST_NUMBERED_SIDE = 8
CAPTION_HEIGHT = 16


def largest_finite(matrices: Iterable[Array]) -> float:
    """Return the magnitude that gets the deepest colour."""
    values = _all_values(matrices)
    return float(np.abs(values[np.isfinite(values)]).max(initial=0.0))


def heat_map(matrix: Array, largest: float, caption: str, side: float) -> Markup:
    """Draw a real matrix about `side` pixels long, or with its numbers if it is small."""
    rows, columns = matrix.shape
    numbers = []
    if max(rows, columns) <= MOST_NUMBERED_SIDE:
        labels = {index: _short(value.item()) for index, value in np.ndenumerate(matrix)}
        cell_width, cell_height = cell_width_for(labels.values()), float(CELL_HEIGHT)
        for (i, j), label in labels.items():
            numbers.append(text(label, (j + 0.5) * cell_width, (i + 0.5) * cell_height))
    else:
        cell_width = cell_height = float(min(max(side // max(rows, columns), 3), 18))
        cell_width, cell_height = max(cell_width, 18 / columns), max(cell_height, 18 / rows)
    width, height = columns * cell_width, rows * cell_height

    scale = f"scale({cell_width:g} {cell_height:g})"
    cells = tag("g", *_cells(matrix, largest), transform=scale, shape_rendering="crispEdges")
    top = CAPTION_HEIGHT if caption else 0
    body = tag("g", cells, _frame(0, width, height), *numbers, transform=f"translate(0 {top})")
    return picture(
        f"Heat map of {rows} by {columns} values {caption}".strip(),
        max(width, text_width(caption)),
        height + top,
        [text(caption, 0, 6, "start"), body],
    )


def legend(matrices: Iterable[Array], largest: float) -> Markup:
    """Draw the scale, for the signs that occur, and a swatch for NaN or infinity if they do."""
    values = _all_values(matrices)
    finite = values[np.isfinite(values)]
    low = -largest if (finite < 0).any() else 0.0
    high = largest if (finite > 0).any() else 0.0
    parts, x = [], 0.0
    if low < high:
        x = text_width(_short(low)) + 6
        ramp = np.linspace(np.sign(low), np.sign(high), 25)[None, :]
        cells = tag("g", *_cells(ramp, 1.0), transform=f"translate({x:g} 0) scale(4 12)")
        parts += [text(_short(low), 0, 6, "start"), cells, _frame(x, 100, 12)]
        parts.append(text(_short(high), x + 106, 6, "start"))
        x += 124 + text_width(_short(high))
    for name, (colour, occurs) in NOT_FINITE.items():
        if occurs(values).any():
            parts.append(tag("rect", x=x, width=12, height=12, fill=colour, fill_opacity=DEEPEST))
            parts.append(text(name, x + 16, 6, "start"))
            x += 52
    if not parts:
        return Markup("")
    return picture(f"Colour scale from {_short(low)} to {_short(high)}", x, 12, parts)


def _cells(matrix: Array, largest: float) -> list[Markup]:
    """Draw the cells as one SVG path for each shade, which is far shorter than one per cell."""
    values = matrix.astype(np.float64)
    finite = np.where(np.isfinite(values), values, 0.0)
    # Whatever is not zero gets at least the faintest shade, so that structure shows.
    shades = np.sign(finite) * np.maximum(np.ceil(np.abs(finite) / (largest or 1.0) * SHADES), 1)
    layers = [
        (POSITIVE if shade > 0 else NEGATIVE, DEEPEST * abs(shade) / SHADES, shades == shade)
        for shade in np.unique(shades[shades != 0])
    ]
    layers += [(colour, DEEPEST, occurs(values)) for colour, occurs in NOT_FINITE.values()]
    return [
        tag("path", d=_squares(mask), fill=colour, fill_opacity=round(opacity, 2))
        for colour, opacity, mask in layers
        if mask.any()
    ]


def _all_values(matrices: Iterable[Array]) -> Array:
    return np.concat(list(matrices), axis=None, dtype=np.float64)


def _squares(mask: Array) -> str:
    return "".join(f"M{j} {i}h1v1h-1z" for i, j in np.argwhere(mask).tolist())


def _frame(x: float, width: float, height: float) -> Markup:
    return tag(
        "rect", x=x, width=width, height=height, fill="none", stroke="currentColor", opacity=0.4
    )


def _short(value: float) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
