"""Writing HTML and SVG elements, so that text in them stays text."""


class Markup(str):
    """A string that is HTML or SVG already. Any other string is text, and gets escaped."""

    __slots__ = ()


def tag(name: str, /, *children: str, **attributes: object) -> Markup:
    """Return an element. An underscore in an attribute's name becomes a hyphen.

    >>> print(tag("text", "a < b", font_size=11))
    <text font-size="11">a &lt; b</text>
    """
    from html import escape  # only now, since it loads a table of all entities

    listed = ""
    for key, value in attributes.items():
        written = f"{value:.6g}" if isinstance(value, float) else str(value)
        listed += f' {key.replace("_", "-")}="{escape(written)}"'
    content = "".join(x if isinstance(x, Markup) else escape(x, quote=False) for x in children)
    return Markup(f"<{name}{listed}>{content}</{name}>")
