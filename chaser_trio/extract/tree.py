"""The HTML5 tree of a page."""

from collections.abc import Iterator

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from chaser_trio.extract.nesting import check_nesting


def parse_html(text: str) -> LexborNode:
    """The `html` element. Raises `Skip` if the page would take too long to parse."""
    html = text.encode(errors="replace")
    check_nesting(html)
    root = LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS).root
    assert root is not None  # the parser supplies one when the page has none
    return root


def attributes_of(node: LexborNode) -> dict[str, str]:
    return {name: value or "" for name, value in node.attributes.items()}


def ancestors_of(node: LexborNode) -> Iterator[LexborNode]:
    while (parent := node.parent) is not None:
        yield parent
        node = parent


def squeeze(text: str) -> str:
    return " ".join(text.split())
