"""The HTML5 tree of a page."""

from collections.abc import Iterator

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode


def parse_html(text: str) -> LexborNode:
    """The `html` element."""
    root = LexborHTMLParser(text, options=LexborDocumentOptions.WO_EVENTS).root
    assert root is not None  # the parser supplies one when the page has none
    return root


def attributes_of(node: LexborNode) -> dict[str, str]:
    return {name: value or "" for name, value in node.attributes.items()}


def is_inside(node: LexborNode, tag: str) -> bool:
    return any(ancestor.tag == tag for ancestor in ancestors_of(node))


def ancestors_of(node: LexborNode) -> Iterator[LexborNode]:
    while (parent := node.parent) is not None:
        yield parent
        node = parent


def squeeze(text: str) -> str:
    return " ".join(text.split())
