"""The number or the address that an element stands for."""

import re
from decimal import Decimal

from selectolax.lexbor import LexborNode

from chaser_trio.extract.text.images import source_of
from chaser_trio.extract.text.nodes import is_struck, plain_text
from chaser_trio.extract.text.prose import text_of
from chaser_trio.extract.text.visible import visible_tree

AMBIGUOUS = "ambiguous number"

_POINTING = ":is(a[href],img,[src]:not(script),[poster],[style*='url('])"
_BACKGROUND = re.compile(r"""url\(\s*["']?([^"')]+)""")
_NO_ADDRESS = re.compile(r"\s*(?:#?\s*\Z|javascript:|data:)", re.IGNORECASE)
_DIGIT = re.compile(r"\d")


def number_of(source: LexborNode | str, language: str | None) -> tuple[Decimal | None, bool]:
    """The number, and whether there are digits that give none."""
    from chaser_trio.extract.values.numbers import machine_number
    from chaser_trio.extract.values.prices import number_in

    if isinstance(source, str):
        text = source
    else:
        name = "value" if source.tag in ("data", "input", "meter", "progress") else "content"
        text = source.attrs.sget(name)
        if (marked_up := machine_number(text)) is not None:
            return marked_up, False
        text = text or _current_text(source)
    number = number_in(text, language)
    return number, number is None and bool(_DIGIT.search(text))


def address_of(element: LexborNode) -> str | None:
    """As it is written, in the element or else in the first one inside that has any."""
    if element.tag == "meta":
        return element.attrs.sget("content")
    return _own_address(element) or next(
        filter(None, map(_own_address, element.css(_POINTING))), None
    )


def is_address(reference: str) -> bool:
    """Whether it leads anywhere, which a script, inline data and a bare `#` do not."""
    return not _NO_ADDRESS.match(reference)


def _own_address(element: LexborNode) -> str | None:
    if element.tag == "img":
        return source_of(element)
    written = [element.attrs.sget(name) for name in ("href", "xlink:href", "src", "poster")]
    written += _BACKGROUND.findall(element.attrs.sget("style"))
    return next(filter(is_address, written), None)


def _current_text(element: LexborNode) -> str:
    """Without what is struck out, unless that has the only number."""
    if struck := {node.mem_id for node in element.css("*") if is_struck(node)}:
        text = plain_text(visible_tree(element, struck).children)
        if _DIGIT.search(text):
            return text
    return text_of(element)
