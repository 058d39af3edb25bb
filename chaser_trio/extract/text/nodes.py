"""The visible tree, from which text, tables, Markdown and the main content are all read.

It is never deeper than `MAX_DEPTH`, whatever the page, so code that reads it may recurse.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import squeeze

MAX_DEPTH = 128
MAX_HEADING_LENGTH = 500  # where one is repeated: in a trail of headings, or as a key

HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
LISTS = frozenset({"ul", "ol", "menu", "dir"})
BLOCKS = HEADINGS | LISTS | {
    "address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details",
    "dialog", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header",
    "hgroup", "hr", "html", "legend", "li", "main", "nav", "option", "p", "pre", "search",
    "section", "summary", "table", "tbody", "td", "tfoot", "th", "thead", "tr",
}  # fmt: skip

_STRUCK_STYLE = re.compile(r"text-decoration(?:-line)?\s*:[^;]{0,80}line-through", re.IGNORECASE)

Attributes = Mapping[str, str | None]


class Node:
    """An element, made from `source` in the HTML tree. A `pre` or a `math` holds one text.

    `is_block` is also true of an inline element around a block, such as the link around a card.
    """

    __slots__ = ("attrs", "children", "is_block", "source", "tag")

    def __init__(
        self, tag: str, attrs: Attributes, children: list[Child], source: LexborNode | None = None
    ) -> None:
        self.tag = tag
        self.attrs = attrs
        self.children = children
        self.source = source
        self.is_block = tag in BLOCKS

    def elements(self) -> list[Node]:
        """The children that are not text."""
        return [child for child in self.children if not isinstance(child, str)]

    def descendants(self) -> Iterator[Node]:
        """The elements inside, in document order."""
        waiting = self.children[::-1]
        while waiting:
            if not isinstance(node := waiting.pop(), str):
                yield node
                waiting += node.children[::-1]


Child = Node | str


def is_struck(element: Node | LexborNode) -> bool:
    """Whether a line runs through it: by its tag, its style, a utility class or Amazon's mark."""
    attrs = element.attrs
    if element.tag in ("del", "s", "strike") or "data-a-strike" in attrs:
        return True
    classes, style = attrs.get("class"), attrs.get("style")
    if classes and "line-through" in classes:
        return not {"line-through", "text-decoration-line-through"}.isdisjoint(classes.split())
    return bool(style and _STRUCK_STYLE.search(style))


def plain_text(children: Iterable[Child]) -> str:
    """The words, with single spaces, and one wherever a line would break."""
    parts: list[str] = []
    _gather(children, parts)
    return squeeze("".join(parts))


def _gather(children: Iterable[Child], parts: list[str]) -> None:
    for child in children:
        if isinstance(child, str):
            parts.append(child)
        elif child.is_block or child.tag == "br":
            parts.append(" ")
            _gather(child.children, parts)
            parts.append(" ")
        else:
            _gather(child.children, parts)
