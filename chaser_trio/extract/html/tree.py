"""The HTML5 tree of a page."""

from collections.abc import Iterator

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from chaser_trio.extract.html.nesting import check_nesting


def parse_html(markup: str | bytes) -> LexborNode:
    """The `html` element of text or valid UTF-8. Raises `Skip` if it would take too long."""
    html = markup.encode(errors="replace") if isinstance(markup, str) else markup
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
