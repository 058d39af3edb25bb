"""The HTML5 tree of a page."""

from collections.abc import Iterator
from itertools import chain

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


def lies_in(element: LexborNode, known: dict[int, bool]) -> bool:
    """Whether it is, or lies in, an element whose `mem_id` is True in `known`.

    The answer is noted there for the ancestors too, so that many deep elements cost one climb.
    """
    path = []
    for node in chain([element], ancestors_of(element)):
        if node.mem_id in known:
            break
        path.append(node.mem_id)
    verdict = known.get(node.mem_id, False)
    known.update(dict.fromkeys(path, verdict))
    return verdict


def squeeze(text: str) -> str:
    return " ".join(text.split())
