"""Building HTML and SVG in which every string is text, unless it was built here."""

from collections.abc import Iterable
from html import escape


class Markup(str):
    """Already safe to put in a page."""


Content = str | Iterable["Content"] | None


def join(content: Content) -> Markup:
    if isinstance(content, str):
        return content if isinstance(content, Markup) else Markup(escape(content))
    return Markup("".join(map(join, content or ())))


def tag(name: str, /, *content: Content, **attributes: object) -> Markup:
    """`class_` is written "class", and `text_anchor` "text-anchor". None leaves one out."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    closing = "" if name == "meta" else f"{join(content)}</{name}>"
    return Markup(f"<{name}{written}>{closing}")
